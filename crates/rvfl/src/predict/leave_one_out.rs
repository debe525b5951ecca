//! Leave-one-out predictive densities from a single fit.

use super::Purpose;
use super::predictive::Predictive;
use crate::{Data, Fit, Result};
use rvfl_core::fail;
use rvfl_core::psis;
use rvfl_core::stats::{LN_SQRT_TAU, Running, log_sum_exp};
use rvfl_data::Source;
use rvfl_infer::posterior::Posterior;

/// Above this tail shape, a row's importance sampling is unreliable.
const LARGEST_SHAPE: f64 = 0.7;

/// How well each training row is predicted from the others.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct LeaveOneOut {
    /// The expected log predictive density: the weighted sum of `pointwise`.
    pub elpd: f64,
    /// Its standard error.
    pub standard_error: f64,
    /// The log density of each row that has a target. One copy of a weighted row is left out.
    /// Several targets follow one another in the order of their columns' names.
    pub pointwise: Vec<f64>,
    /// Reasons to doubt the estimate.
    pub warnings: Vec<String>,
    pub(crate) weights: Vec<f64>,
}

/// The weighted sum, and its standard error.
pub(crate) fn total(values: impl Iterator<Item = f64>, weights: &[f64]) -> (f64, f64) {
    let mut running = Running::default();
    values.zip(weights).for_each(|(value, &weight)| running.add(value, weight));
    (
        running.mean * running.weight,
        (running.weight * running.variance() * running.weight / (running.weight - 1.0).max(1.0))
            .sqrt(),
    )
}

impl Fit {
    /// Leave-one-out on the training rows: exact for the closed form at its fitted precisions, and
    /// by Pareto-smoothed importance sampling otherwise.
    pub fn leave_one_out(&self, data: &Data) -> Result<LeaveOneOut> {
        let posterior = &self.0.record.posterior;
        if matches!(posterior, Posterior::Point(_)) {
            fail!(
                Model,
                "`{}` was fitted as a point estimate, and leave-one-out needs a posterior; score it on held-out rows",
                self.0.model.name
            );
        }
        if !self.was_trained_on(data)? {
            fail!(
                Data,
                "leave-one-out needs the rows that the fit was trained on, and these are not they; score other rows instead"
            );
        }
        let ask =
            if matches!(posterior, Posterior::ClosedForm(_)) { exact } else { importance_sampled };
        let (mut pointwise, mut weights, mut doubtful) = (Vec::new(), Vec::new(), 0);
        self.judge_all(
            data,
            Purpose::LeaveOneOut,
            &ask,
            &mut |(log_density, is_doubtful), weight| {
                pointwise.push(log_density);
                weights.push(weight);
                doubtful += usize::from(is_doubtful);
            },
        )?;
        let mut warnings = Vec::new();
        if doubtful > 0 {
            warnings.push(format!("leave-one-out is unreliable for {doubtful} of {} rows, which weigh too much in the fit; cross-validate instead", pointwise.len()));
        }
        if self.schema().maps.iter().any(|map| map.is_tuned) {
            warnings.push("the features were tuned on these rows, so leave-one-out is optimistic; cross-validation tunes them again in each fold".into());
        }
        if self.schema().weight_unit.is_some() {
            warnings.push("rows are copied or weighted, and only one copy of each is left out, so leave-one-out is optimistic; cross-validation keeps copies together".into());
        }
        let (elpd, standard_error) = total(pointwise.iter().copied(), &weights);
        Ok(LeaveOneOut { elpd, standard_error, pointwise, warnings, weights })
    }

    pub(crate) fn was_trained_on(&self, data: &Data) -> Result<bool> {
        self.chosen_targets()?;
        let (rows, mut digest) = (self.schema().labelled(data), 0_u64);
        if rows.targets.len() > 1
            && rows.targets.iter().any(|name| data.head().column(name).is_err())
        {
            return Ok(false);
        }
        rows.for_each(&mut |table| {
            digest = digest.wrapping_add(rows.digest(table)?);
            Ok(())
        })?;
        Ok(digest == self.0.record.digest)
    }
}

/// Takes one observation back out of a Gaussian posterior.
fn exact(predictive: &Predictive, observed: f64) -> (f64, bool) {
    let [mean, sd] = [0, 1].map(|argument| predictive.arguments[(argument, 0)]);
    let variance = predictive.latent_variance;
    let noise = sd * sd - variance;
    let kept = 1.0 - variance / noise;
    let (sound, residual) = (kept.max(1e-12), observed - mean);
    (
        -0.5 * (residual * residual / (sound * noise) + (noise / sound).ln()) - LN_SQRT_TAU
            + predictive.scale.log_jacobian(observed),
        kept < 1e-9,
    )
}

fn importance_sampled(predictive: &Predictive, observed: f64) -> (f64, bool) {
    let log_densities = &predictive.log_densities(observed);
    let mut log_weights: Vec<f64> = log_densities.iter().map(|log_density| -log_density).collect();
    let shape = psis::smooth(&mut log_weights);
    let weighted: Vec<f64> =
        log_weights.iter().zip(log_densities).map(|(weight, density)| weight + density).collect();
    (
        log_sum_exp(&weighted) - log_sum_exp(&log_weights),
        shape.is_some_and(|shape| shape > LARGEST_SHAPE),
    )
}
