//! Adam (Kingma and Ba 2015) and Adagrad (Duchi, Hazan and Singer 2011), climbing.

use crate::Optimizer;

/// Adam's β₁ and β₂. They are short, since an ascent from the Newton start has tens of steps.
const MOMENTUM: f64 = 0.8;
const SQUARE_MEMORY: f64 = 0.98;
/// What is left of Adam's step size after each window of steps.
const DECAY: f64 = 0.7;

#[derive(Debug, Clone, Copy)]
pub struct Settings {
    pub kind: Optimizer,
    pub rate: f64,
    /// Gradients much smaller than this are not scaled up.
    pub epsilon: f64,
    /// No entry of a gradient counts for more, so that one wild draw cannot stall later steps.
    pub clip: f64,
}

pub struct State {
    settings: Settings,
    /// The length of a unit step in each parameter.
    units: Vec<f64>,
    steps: i32,
    mean: Vec<f64>,
    squares: Vec<f64>,
}

impl State {
    pub fn new(settings: Settings, units: Vec<f64>) -> Self {
        Self {
            settings,
            steps: 0,
            mean: vec![0.0; units.len()],
            squares: vec![0.0; units.len()],
            units,
        }
    }

    /// Adagrad slows down by itself.
    pub fn slow_down(&mut self) {
        if self.settings.kind == Optimizer::Adam {
            self.settings.rate *= DECAY;
        }
    }

    pub fn step(&mut self, parameters: &mut [f64], gradient: &[f64]) {
        let Settings { kind, rate, epsilon, clip } = self.settings;
        self.steps = self.steps.saturating_add(1);
        let mean_bias = 1.0 - MOMENTUM.powi(self.steps);
        let square_bias = 1.0 - SQUARE_MEMORY.powi(self.steps);
        for (i, parameter) in parameters.iter_mut().enumerate() {
            let slope = (gradient[i] / self.units[i]).clamp(-clip, clip);
            let (direction, square) = match kind {
                Optimizer::Adam => {
                    self.mean[i] = MOMENTUM * self.mean[i] + (1.0 - MOMENTUM) * slope;
                    self.squares[i] =
                        SQUARE_MEMORY * self.squares[i] + (1.0 - SQUARE_MEMORY) * slope * slope;
                    (self.mean[i] / mean_bias, self.squares[i] / square_bias)
                }
                Optimizer::Adagrad => {
                    self.squares[i] += slope * slope;
                    (slope, self.squares[i])
                }
            };
            *parameter += rate * self.units[i] * direction / (square.sqrt() + epsilon);
        }
    }
}
