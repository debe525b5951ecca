//! Bayesian ridge regression with the noise level profiled out: the cheap pilot of the real model
//! that feature maps are tuned against, and that `auto` judges by.

use super::Response;
use rvfl_core::pass;
use rvfl_linalg::{Gram, Matrix, Partition, Precision, Ridge, Root, Tridiagonal, dot};

/// Below this share of the targets' energy, a residual is rounding error.
const RESIDUAL_FLOOR: f64 = 1e-12;
/// Penalties are tried from the features' whole energy down to 10⁻¹² of it, 40% apart.
const PENALTIES: i32 = 80;

pub struct Pilot {
    /// Of (H'WH + penalty · I)⁻¹.
    root: Root,
    pub coefficients: Matrix,
    /// The weighted squared residuals plus the penalty, over all outputs.
    pub misfit: f64,
    /// Of H'WH / penalty + I.
    log_determinant: f64,
}

/// A penalty, and the log evidence there.
#[derive(Debug, Clone, Copy)]
pub struct Penalty {
    pub value: f64,
    pub log_evidence: f64,
}

/// Each row's leave-one-out residuals, and their variance over the noise's.
pub struct LeftOut {
    pub residuals: Matrix,
    pub inflations: Vec<f64>,
}

impl Response {
    /// The Gram matrix of the features with the targets beside them.
    pub fn gram(&self, features: &Matrix, precision: Precision) -> Gram {
        let blocks = pass::ranges(features.rows(), pass::gram_block_rows(features.cols()));
        let over = |rows: std::ops::Range<usize>| {
            let both = Matrix::beside(
                features.view().rows(rows.clone()),
                self.targets.view().rows(rows.clone()),
            );
            Gram::of(both, &self.weights[rows], precision)
        };
        let width = features.cols() + self.targets.cols();
        pass::sum(blocks, over).unwrap_or_else(|| Gram::new(Partition::dense(width)))
    }

    fn log_evidence(&self, misfit: f64, log_determinant: f64) -> f64 {
        -0.5 * self.targets.cols() as f64 * (self.count * misfit.ln() + log_determinant)
    }

    /// The penalty with most evidence, on a grid.
    pub fn best_penalty(&self, gram: &Gram) -> Penalty {
        let moments = &gram.dense;
        let width = moments.width() - self.targets.cols();
        let reduce = |output: usize| {
            let place = |i: usize| if i < width { i } else { width + output };
            Tridiagonal::new(width + 1, |i, j| moments.raw_entry(place(i), place(j)))
        };
        let reduced: Vec<Tridiagonal> = (0..self.targets.cols()).map(reduce).collect();
        let [signal, energy] =
            [0..width, width..moments.width()].map(|columns| energy(gram, columns));
        let at = |value: f64| {
            let terms =
                reduced.iter().map(|reduced| reduced.ridge(value)).collect::<Option<Vec<_>>>()?;
            let explained: f64 = terms.iter().map(|terms| terms.explained).sum();
            let misfit = (energy - explained).max(RESIDUAL_FLOOR * energy);
            let log_determinant = terms[0].log_determinant - width as f64 * value.ln();
            Some(Penalty { value, log_evidence: self.log_evidence(misfit, log_determinant) })
        };
        let tried = (0..PENALTIES).filter_map(|step| at(signal * 1.4_f64.powi(-step)));
        let best = tried.max_by(|a, b| a.log_evidence.total_cmp(&b.log_evidence));
        best.unwrap_or(Penalty { value: signal, log_evidence: f64::NEG_INFINITY })
    }

    /// The log evidence of these features, at their best penalty.
    pub fn evidence_for(&self, features: &Matrix) -> f64 {
        self.best_penalty(&self.gram(features, Precision::Double)).log_evidence
    }

    /// Leave-one-out on these features, at their best penalty.
    pub fn left_out(&self, features: &Matrix) -> Option<LeftOut> {
        let gram = self.gram(features, Precision::Double);
        Some(Pilot::new(&gram, self, self.best_penalty(&gram).value)?.left_out(features, self))
    }
}

fn energy(gram: &Gram, columns: std::ops::Range<usize>) -> f64 {
    columns.map(|column| gram.dense.sum_of_squares(column)).sum::<f64>() + f64::MIN_POSITIVE
}

impl Pilot {
    /// `gram` is from [`Response::gram`].
    pub fn new(gram: &Gram, response: &Response, penalty: f64) -> Option<Self> {
        let outputs = response.targets.cols();
        let width = gram.dense.width() - outputs;
        let penalties = vec![penalty; width];
        let ridge =
            Ridge::solve(&[(1.0, gram)], &penalties, Partition::dense(width), outputs).ok()?;
        let explained = |(output, mean): (usize, &[f64])| -> f64 {
            mean.iter()
                .enumerate()
                .map(|(i, weight)| weight * gram.dense.raw_entry(i, width + output))
                .sum()
        };
        let energy = energy(gram, width..width + outputs);
        let misfit = energy - ridge.mean.columns().enumerate().map(explained).sum::<f64>();
        Some(Self {
            misfit: misfit.max(RESIDUAL_FLOOR * energy),
            log_determinant: ridge.log_determinant - width as f64 * penalty.ln(),
            coefficients: ridge.mean,
            root: ridge.root,
        })
    }

    /// At a penalty of 1, given the weighted squared residuals. They keep digits that
    /// [`Self::misfit`] loses to a Gram matrix in single precision.
    pub fn log_evidence(&self, response: &Response, squared_residuals: f64) -> f64 {
        let misfit =
            squared_residuals + dot(self.coefficients.values(), self.coefficients.values());
        response.log_evidence(misfit.max(RESIDUAL_FLOOR * response.count), self.log_determinant)
    }

    pub fn residuals(&self, features: &Matrix, response: &Response) -> Matrix {
        let mut residuals = response.targets.clone();
        residuals.add_product(-1.0, features.view(), self.coefficients.view());
        residuals
    }

    pub fn left_out(&self, features: &Matrix, response: &Response) -> LeftOut {
        let variances = self.root.dense_row_variances(features.view());
        let growth =
            |(variance, weight): (&f64, &f64)| 1.0 / (1.0 - weight.min(1.0) * variance).max(1e-9);
        let growths: Vec<f64> = variances.iter().zip(&response.weights).map(growth).collect();
        let mut residuals = self.residuals(features, response);
        residuals.scale_rows(&growths);
        let inflations = variances
            .iter()
            .zip(growths)
            .map(|(variance, growth)| 1.0 + variance * growth)
            .collect();
        LeftOut { residuals, inflations }
    }

    /// The share of each feature's weight that the data determine, at a penalty of 1.
    pub fn determined(&self) -> Vec<f64> {
        self.root.variances().iter().map(|variance| 1.0 - variance).collect()
    }

    /// Of the coefficients, over the noise's variance.
    pub fn covariance(&self) -> Matrix {
        self.root.dense().view().gram()
    }
}
