//! Bayesian ridge regression with the noise level profiled out: the stand-in for the real model
//! that feature maps are tuned against.

use super::Response;
use rvfl_linalg::{Lower, Matrix, Tridiagonal, dot};
use std::borrow::Cow;

/// Below this share of the targets' energy, a residual is rounding error.
const RESIDUAL_FLOOR: f64 = 1e-12;

pub(crate) struct Ridge {
    /// L⁻¹, where LL' = H'WH + penalty · I.
    inverse_root: Lower,
    pub coefficients: Matrix,
    /// The weighted squared residuals plus the penalty, over all outputs.
    misfit: f64,
    pub log_evidence: f64,
}

fn rooted<'a>(values: &'a Matrix, response: &Response) -> Cow<'a, Matrix> {
    let mut rooted = Cow::Borrowed(values);
    if response.weights.iter().any(|&weight| weight != 1.0) {
        rooted
            .to_mut()
            .scale_rows(&response.weights.iter().map(|weight| weight.sqrt()).collect::<Vec<_>>());
    }
    rooted
}

fn log_evidence(
    response: &Response,
    misfit: f64,
    log_determinant: f64,
    width: usize,
    penalty: f64,
) -> f64 {
    -0.5 * response.targets.cols() as f64
        * (response.count * misfit.ln() + log_determinant - width as f64 * penalty.ln())
}

/// The largest log evidence over a grid of penalties, and that penalty.
pub(crate) fn best_evidence(features: &Matrix, response: &Response) -> (f64, f64) {
    let (width, mut both) = (features.cols(), features.clone());
    both.append(response.targets.values());
    let gram = rooted(&both, response).view().gram();
    let reduce = |output: usize| {
        let place = |i: usize| if i < width { i } else { width + output };
        Tridiagonal::new(width + 1, |i, j| gram[(place(i), place(j))])
    };
    let reduced: Vec<Tridiagonal> = (0..response.targets.cols()).map(reduce).collect();
    let trace = |range: std::ops::Range<usize>| {
        range.map(|i| gram[(i, i)]).sum::<f64>() + f64::MIN_POSITIVE
    };
    let (signal, energy) = (trace(0..width), trace(width..both.cols()));
    let at = |penalty: f64| {
        let terms =
            reduced.iter().map(|reduced| reduced.ridge(penalty)).collect::<Option<Vec<_>>>()?;
        let misfit = (energy - terms.iter().map(|terms| terms.explained).sum::<f64>())
            .max(RESIDUAL_FLOOR * energy);
        Some((log_evidence(response, misfit, terms[0].log_determinant, width, penalty), penalty))
    };
    let best = (0..80)
        .filter_map(|step| at(signal * 1.4_f64.powi(-step)))
        .max_by(|a, b| a.0.total_cmp(&b.0));
    best.unwrap_or((f64::NEG_INFINITY, signal))
}

impl Ridge {
    pub fn new(features: &Matrix, response: &Response, penalty: f64) -> Option<Self> {
        let (features, targets) = (rooted(features, response), rooted(&response.targets, response));
        let mut gram = features.view().gram();
        (0..gram.rows()).for_each(|i| gram[(i, i)] += penalty);
        let factor = Lower::cholesky(gram)?;
        let half_solved = factor.solve(features.t().times(targets.view()));
        let energy = dot(targets.values(), targets.values()) + f64::MIN_POSITIVE;
        let misfit =
            (energy - dot(half_solved.values(), half_solved.values())).max(RESIDUAL_FLOOR * energy);
        let log_evidence = log_evidence(
            response,
            misfit,
            2.0 * factor.log_determinant(),
            features.cols(),
            penalty,
        );
        Some(Self {
            inverse_root: factor.inverse(),
            coefficients: factor.solve_transposed(half_solved),
            misfit,
            log_evidence,
        })
    }

    pub fn residuals(&self, features: &Matrix, response: &Response) -> Matrix {
        let mut residuals = response.targets.clone();
        residuals.add_product(-1.0, features.view(), self.coefficients.view());
        residuals
    }

    /// Each row's leave-one-out residuals, and their variance over the noise's.
    pub fn left_out(&self, features: &Matrix, response: &Response) -> (Matrix, Vec<f64>) {
        let (mut residuals, variances) = (
            self.residuals(features, response),
            self.inverse_root.squared_lengths(features.view()),
        );
        let growths: Vec<f64> = variances
            .iter()
            .zip(&response.weights)
            .map(|(variance, weight)| 1.0 / (1.0 - weight.min(1.0) * variance).max(1e-9))
            .collect();
        residuals.scale_rows(&growths);
        (
            residuals,
            variances
                .iter()
                .zip(growths)
                .map(|(variance, growth)| 1.0 + variance * growth)
                .collect(),
        )
    }

    /// The share of each feature's weight that the data determine, at a penalty of 1.
    pub fn determined(&self) -> Vec<f64> {
        self.inverse_root.matrix().columns().map(|column| 1.0 - dot(column, column)).collect()
    }

    /// The derivative of the log evidence by each entry of the features.
    pub fn gradient(&self, features: &Matrix, response: &Response) -> Matrix {
        let outputs = response.targets.cols() as f64;
        let mut gradient = Matrix::zeros(features.rows(), features.cols());
        gradient.add_product(
            -outputs,
            features.view(),
            self.inverse_root.matrix().view().gram().view(),
        );
        gradient.add_product(
            outputs * response.count / self.misfit,
            self.residuals(features, response).view(),
            self.coefficients.t(),
        );
        gradient.scale_rows(&response.weights);
        gradient
    }
}
