//! Adam (Kingma and Ba 2015) and Adagrad (Duchi, Hazan and Singer 2011), climbing.

use crate::Optimizer;

const MOMENTUM: f64 = 0.8;
const SQUARE_MEMORY: f64 = 0.98;

pub(super) struct Climber {
    kind: Optimizer,
    rate: f64,
    /// Gradients much smaller than this are not scaled up.
    floor: f64,
    steps: i32,
    mean: Vec<f64>,
    squares: Vec<f64>,
}

impl Climber {
    pub fn new(kind: Optimizer, rate: f64, floor: f64, size: usize) -> Self {
        Self { kind, rate, floor, steps: 0, mean: vec![0.0; size], squares: vec![0.0; size] }
    }

    /// Adagrad slows down by itself.
    pub fn slow_down(&mut self) {
        if self.kind == Optimizer::Adam {
            self.rate *= 0.7;
        }
    }

    pub fn step(&mut self, parameters: &mut [f64], gradient: &[f64]) {
        self.steps = self.steps.saturating_add(1);
        let (mean_bias, square_bias) =
            (1.0 - MOMENTUM.powi(self.steps), 1.0 - SQUARE_MEMORY.powi(self.steps));
        for (((parameter, &slope), mean), square) in
            parameters.iter_mut().zip(gradient).zip(&mut self.mean).zip(&mut self.squares)
        {
            let (direction, size) = match self.kind {
                Optimizer::Adam => {
                    *mean = MOMENTUM * *mean + (1.0 - MOMENTUM) * slope;
                    *square = SQUARE_MEMORY * *square + (1.0 - SQUARE_MEMORY) * slope * slope;
                    (*mean / mean_bias, *square / square_bias)
                }
                Optimizer::Adagrad => {
                    *square += slope * slope;
                    (slope, *square)
                }
            };
            *parameter += self.rate * direction / (size.sqrt() + self.floor);
        }
    }
}
