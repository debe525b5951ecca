//! Scores likelihoods without fitting each, which would multiply the time. One ridge regression on
//! the tuned features gives each row a prediction that did not see it, and each is scored on those.

use rvfl_core::stats::{mean, sd};
use rvfl_lang::Family;
use rvfl_linalg::Matrix;
use rvfl_model::distribution::Numerics;
use rvfl_model::features::{LeftOut, Response};

/// Where more rows than this share one value, a likelihood that can narrow on them has an unbounded
/// density there. It would win any score, and its fit would collapse onto that value.
const MOST_TIED: f64 = 0.5;

fn share_of_commonest(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted.chunk_by(|a, b| a == b).map(<[f64]>::len).max().unwrap_or(0) as f64 / values.len() as f64
}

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
        let LeftOut { residuals, inflations } = response.left_out(self.features)?;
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
    fn best_over<const N: usize>(
        &self,
        family: Family,
        grid: &[f64],
        arguments: impl Fn(usize, f64) -> [f64; N],
    ) -> Vec<f64> {
        let at = |&free: &f64| -> Vec<f64> {
            let rows = self.targets.iter().enumerate();
            rows.map(|(row, &target)| family.log_density(target, &arguments(row, free))).collect()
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
                    [means[row], even(row, factor)]
                }),
            ),
            (
                "robust",
                self.best_over(Family::StudentT, &factors, |row, factor| {
                    [3.0, means[row], even(row, factor)]
                }),
            ),
            (
                "heteroscedastic",
                self.best_over(Family::Normal, &factors, |row, factor| {
                    [means[row], even(row, factor) * log_sizes[row].exp()]
                }),
            ),
        ];
        if share_of_commonest(self.targets) > MOST_TIED {
            scores.truncate(1);
        }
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
                    [(correction * raw[row]).ln(), shape]
                }),
            ));
        }
        let leverages: Vec<f64> =
            inflations.iter().map(|inflation| 1.0 - 1.0 / inflation).collect();
        Some(Verdict { scores, leverage: mean(&leverages) })
    }
}
