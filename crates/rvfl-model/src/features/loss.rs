//! What pilots and trees are judged by: squared error for a number, and log loss for classes.

use crate::features::Response;
use rvfl_core::optimize::{Search, maximize};
use rvfl_core::stats::softmax;

use rvfl_linalg::{Matrix, add_scaled};

/// One row's loss, by one of its scores.
#[derive(Clone, Copy)]
pub struct Derivatives {
    pub slope: f64,
    pub curvature: f64,
}

/// Turns a least-squares fit of class indicators into logits (Platt 1999).
pub struct Calibration {
    pub slope: f64,
    offsets: Vec<f64>,
}

impl Calibration {
    pub fn apply(&self, predictions: &Matrix) -> Matrix {
        Matrix::from_fn(predictions.rows(), predictions.cols(), |row, output| {
            self.slope * predictions[(row, output)] + self.offsets[output]
        })
    }
}

/// Two classes have one score, the log odds of the second.
fn probabilities(scores: &Matrix, row: usize, chances: &mut [f64]) {
    chances[0] = 0.0;
    let scored = chances.len() - scores.cols();
    chances[scored..].iter_mut().enumerate().for_each(|(own, logit)| *logit = scores[(row, own)]);
    softmax(chances);
}

impl Response {
    /// Calls `visit(row, loss)` with the weighted loss of each of these rows.
    pub fn for_each_loss(
        &self,
        scores: &Matrix,
        rows: impl IntoIterator<Item = usize>,
        mut visit: impl FnMut(usize, f64),
    ) {
        let mut chances = vec![0.0; self.classes];
        for row in rows {
            let loss = match self.labels.get(row) {
                None => (scores[(row, 0)] - self.targets[(row, 0)]).powi(2),
                Some(&label) => {
                    probabilities(scores, row, &mut chances);
                    -chances[label].max(f64::EPSILON).ln()
                }
            };
            visit(row, self.weights[row] * loss);
        }
    }

    /// Calls `visit(row, output, derivatives)`, for half the squared error or for the log loss.
    pub fn for_each_derivative(
        &self,
        scores: &Matrix,
        rows: impl IntoIterator<Item = usize>,
        mut visit: impl FnMut(usize, usize, Derivatives),
    ) {
        let mut chances = vec![0.0; self.classes];
        for row in rows {
            let weight = self.weights[row];
            let Some(&label) = self.labels.get(row) else {
                let slope = weight * (scores[(row, 0)] - self.targets[(row, 0)]);
                visit(row, 0, Derivatives { slope, curvature: weight });
                continue;
            };
            probabilities(scores, row, &mut chances);
            for (output, class) in (self.classes - scores.cols()..self.classes).enumerate() {
                let chance = chances[class];
                let slope = weight * (chance - f64::from(class == label));
                visit(
                    row,
                    output,
                    Derivatives { slope, curvature: weight * chance * (1.0 - chance) },
                );
            }
        }
    }

    pub fn total_loss(&self, scores: &Matrix, rows: impl IntoIterator<Item = usize>) -> f64 {
        let mut total = 0.0;
        self.for_each_loss(scores, rows, |_, loss| total += loss);
        total
    }

    /// A total loss over `count` rows as a log likelihood, up to a constant, so that one threshold
    /// serves numbers and classes.
    pub fn log_likelihood(&self, total_loss: f64, count: f64) -> f64 {
        match self.classes {
            0 => -0.5 * count * (total_loss + f64::EPSILON).ln(),
            _ => -total_loss,
        }
    }

    /// The share of the tuning's and the pool's budgets that pays. One class says about a quarter as
    /// much as a number.
    pub fn share_of_budget(&self) -> f64 {
        if self.classes == 0 { 1.0 } else { (0.25 * self.targets.cols() as f64).min(1.0) }
    }

    /// Over all rows.
    pub fn score(&self, scores: &Matrix) -> f64 {
        self.log_likelihood(self.total_loss(scores, 0..scores.rows()), self.count)
    }

    /// The weighted mean over rows and outputs.
    pub fn mean_square(&self, residuals: &Matrix) -> f64 {
        let of_output = |own: &[f64]| -> f64 {
            own.iter().zip(&self.weights).map(|(own, weight)| weight * own * own).sum()
        };
        residuals.columns().map(of_output).sum::<f64>()
            / (self.weights.iter().sum::<f64>() * residuals.cols() as f64)
    }

    /// The log likelihood of least squares, even for classes, up to a constant.
    pub fn least_squares_score(&self, residuals: &Matrix) -> f64 {
        -0.5 * self.count * (self.mean_square(residuals) + f64::EPSILON).ln()
    }

    pub fn residuals(&self, predictions: &Matrix) -> Matrix {
        let mut residuals = self.targets.clone();
        add_scaled(residuals.values_mut(), -1.0, predictions.values());
        residuals
    }

    /// The scores of a model with no inputs.
    pub fn constant_scores(&self) -> Matrix {
        let mut counts = vec![0.5; self.classes];
        self.labels.iter().zip(&self.weights).for_each(|(&label, weight)| counts[label] += weight);
        Matrix::from_fn(self.targets.rows(), self.targets.cols(), |_, output| match counts[..] {
            [] => 0.0,
            [first, second] => (second / first).ln(),
            _ => counts[output].ln(),
        })
    }

    /// Numbers need none.
    pub fn calibration(&self, predictions: &Matrix) -> Calibration {
        /// Of the log slope's Normal prior, which keeps it finite where classes are separable.
        const LOG_SLOPE_SD: f64 = 1.0;
        let constant = self.constant_scores().row(0);
        let at = |point: &[f64]| {
            let mut offsets = constant.clone();
            add_scaled(&mut offsets, 1.0, &point[1..]);
            Calibration { slope: point[0].exp(), offsets }
        };
        let start = vec![0.0; 1 + predictions.cols()];
        if self.classes == 0 {
            return at(&start);
        }
        let mut objective = |point: &[f64]| {
            let calibration = at(point);
            let mut gradient: Vec<f64> =
                point.iter().map(|own| -own / LOG_SLOPE_SD.powi(2)).collect();
            let mut value = 0.5 * rvfl_linalg::dot(&gradient, point);
            let scores = calibration.apply(predictions);
            value -= self.total_loss(&scores, 0..scores.rows());
            self.for_each_derivative(&scores, 0..scores.rows(), |row, output, own| {
                gradient[0] -= own.slope * calibration.slope * predictions[(row, output)];
                gradient[1 + output] -= own.slope;
            });
            Ok((value, gradient))
        };
        let search = Search { evaluations: 25, tolerance: 0.1, longest_step: 1.0 };
        at(&maximize(&mut objective, start.clone(), &search).map_or(start, |best| best.point))
    }
}
