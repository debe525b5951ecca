//! Scores likelihoods without fitting each, which would multiply the time. One ridge regression on
//! the tuned features gives each row a prediction that did not see it, and each is scored on those.

use crate::distribution::Distribution;
use crate::features::{Response, Ridge, best_evidence};
use crate::stats::{mean, sd};
use rvfl_lang::Family;
use rvfl_linalg::Matrix;

#[derive(Default)]
pub(super) struct Verdict {
    /// Each candidate's log density for each row, `gaussian` first.
    pub scores: Vec<(&'static str, Vec<f64>)>,
    /// A row's mean say in its own fitted value.
    pub leverage: f64,
}

pub(super) struct Judge<'a> {
    pub features: &'a Matrix,
    pub targets: &'a [f64],
    pub weights: Vec<f64>,
}

impl Judge<'_> {
    /// Leave-one-out predictions of `values`, and their variances over the noise's.
    fn predict(&self, values: &[f64]) -> Option<(Vec<f64>, Vec<f64>)> {
        let centre = mean(values);
        let response = Response::plain(
            Matrix::column(values.iter().map(|value| value - centre).collect()),
            self.weights.clone(),
        );
        let (residuals, inflations) =
            Ridge::new(self.features, &response, best_evidence(self.features, &response).1)?
                .left_out(self.features, &response);
        Some((
            values
                .iter()
                .zip(residuals.values())
                .map(|(value, residual)| value - residual)
                .collect(),
            inflations,
        ))
    }

    /// Each row's log density under `family`, at the best of a grid for one free argument.
    fn best_over(
        &self,
        family: Family,
        grid: &[f64],
        arguments: impl Fn(usize, f64) -> Vec<f64>,
    ) -> Vec<f64> {
        let mut distribution = Distribution::of(family);
        let at = |&free: &f64| {
            (0..self.targets.len())
                .map(|row| {
                    distribution.log_density(
                        self.targets[row],
                        &arguments(row, free),
                        &mut [0.0; 4],
                    )
                })
                .collect::<Vec<_>>()
        };
        grid.iter().map(at).max_by(|a, b| mean(a).total_cmp(&mean(b))).unwrap_or_default()
    }

    pub fn score(&self, is_count: bool) -> Option<Verdict> {
        let (means, inflations) = self.predict(self.targets)?;
        let residuals: Vec<f64> = self
            .targets
            .iter()
            .zip(&means)
            .zip(&inflations)
            .map(|((y, mean), inflation)| (y - mean) / inflation.sqrt())
            .collect();
        let typical = Some(sd(&residuals)).filter(|typical| *typical > 1e-9 * sd(self.targets))?;
        let factors: Vec<f64> = (-40..=12).map(|step| 1.1_f64.powi(step)).collect();
        let even = |row: usize, factor: f64| factor * typical * inflations[row].sqrt();
        let (log_sizes, _) = self.predict(
            &residuals
                .iter()
                .map(|residual| (residual.abs() / typical + 0.15).ln())
                .collect::<Vec<_>>(),
        )?;
        let mut scores = vec![
            (
                "gaussian",
                self.best_over(Family::Normal, &factors, |row, factor| {
                    vec![means[row], even(row, factor)]
                }),
            ),
            (
                "robust",
                self.best_over(Family::StudentT, &factors, |row, factor| {
                    vec![3.0, means[row], even(row, factor)]
                }),
            ),
            (
                "heteroscedastic",
                self.best_over(Family::Normal, &factors, |row, factor| {
                    vec![means[row], even(row, factor) * log_sizes[row].exp()]
                }),
            ),
        ];
        if is_count {
            let (logs, _) = self.predict(
                &self.targets.iter().map(|count| (count + 1.0).ln()).collect::<Vec<_>>(),
            )?;
            let raw: Vec<f64> = logs.iter().map(|log| (log.exp() - 0.7).max(0.1)).collect();
            let (correction, shapes) = (
                mean(self.targets) / mean(&raw),
                (-4..16).map(|step| 1.6_f64.powi(step)).collect::<Vec<_>>(),
            );
            scores.push((
                "count",
                self.best_over(Family::NegativeBinomial, &shapes, |row, shape| {
                    vec![(correction * raw[row]).ln(), shape]
                }),
            ));
        }
        let leverages: Vec<f64> =
            inflations.iter().map(|inflation| 1.0 - 1.0 / inflation).collect();
        Some(Verdict { scores, leverage: mean(&leverages) })
    }
}
