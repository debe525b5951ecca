//! How surprising each row is, and how much it moves the fit.

use super::predictive::Predictive;
use super::{Purpose, Subject};
use crate::{Data, Fit, Result};
use rayon::prelude::*;
use rvfl_core::stats::{median, normal_quantile};
use rvfl_data::{Source, Table};

/// In sds of a Normal, which goes further in 0.27% of its rows.
const OUTLIER: f64 = 3.0;

/// One row beside its prediction. A training row's prediction is as if it had been left out.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Residual {
    /// The target, or its position in [`Fit::classes`] unless the fit [predicts numbers](Fit::predicts_numbers).
    pub observed: f64,
    /// The predicted mean, or the median where there is none. For a class it is that class's probability.
    pub mean: f64,
    /// The first less the second. For a class it is the probability of any other.
    pub residual: f64,
    /// The predictive probability of a value as far out on either side, or of a class as unlikely.
    pub tail: f64,
    /// Whether it lies more than three sds from the bulk of the rows. A likelihood that expects such rows still has them.
    pub is_outlier: bool,
    /// For a training row, how far it moves its own fitted mean, in sds of that mean (DFFITS).
    pub influence: Option<f64>,
}

/// A row's distance from its prediction, in sds of the sound rows.
#[derive(Clone, Copy)]
struct Distance {
    sds: f64,
    /// Whether its distribution is continuous there, so that sound rows' distances are Normal.
    is_continuous: bool,
}

impl Fit {
    /// One for each row of `data`, and `None` where the target is missing.
    pub fn residuals(&self, data: &Data) -> Result<Vec<Option<Residual>>> {
        let data = &self.one_step().linked(data)?;
        let is_training =
            self.1.leaves_out || self.leaving_out().is_ok() && self.was_trained_on(data)?;
        let (target, event) =
            (self.only_target()?, self.schema().targets[self.only_target()?].event);
        let judge = |with: &Predictive, without: &Predictive, observed: f64| {
            let influence = is_training.then(|| influence(with, without, observed, event));
            let (mean, tail) = match self.predicts_numbers() {
                true => (without.point(), two_sided_tail(without, observed)),
                false => class_tail(&without.class_probabilities(event), class_of(observed, event)),
            };
            (
                Residual { observed, mean, residual: 0.0, tail, is_outlier: false, influence },
                distance(without, observed, || tail),
            )
        };
        let rows = self.judge_rows(target, &data.table()?, is_training, judge)?;
        let unit = if is_training {
            bulk_sd(rows.iter().flatten().map(|(_, distance)| *distance))
        } else {
            1.0
        };
        let residual = |(row, observed): (Option<(Residual, Distance)>, f64)| {
            let (row, distance) = row.filter(|_| !observed.is_nan())?;
            let residual =
                if self.predicts_numbers() { observed - row.mean } else { 1.0 - row.mean };
            Some(Residual { observed, residual, is_outlier: distance.is_beyond(unit), ..row })
        };
        Ok(rows.into_iter().zip(self.observations(data)?).map(residual).collect())
    }

    /// Among these training rows, if the likelihood has a bulk and expects some rows far from it.
    pub(crate) fn count_outliers(&self, table: &Table) -> Result<usize> {
        let judge = |_: &Predictive, without: &Predictive, observed: f64| {
            distance(without, observed, || two_sided_tail(without, observed))
        };
        let rows = self.judge_rows(0, table, true, judge)?;
        let unit = bulk_sd(rows.iter().flatten().copied());
        Ok(rows.iter().flatten().filter(|row| row.is_beyond(unit)).count())
    }

    /// Calls `judge(prediction, prediction without the row, observed)` for each row that has the target.
    fn judge_rows<T: Send>(
        &self,
        target: usize,
        table: &Table,
        is_training: bool,
        judge: impl Fn(&Predictive, &Predictive, f64) -> T + Sync,
    ) -> Result<Vec<Option<T>>> {
        self.require_uncertainty()?;
        let block = |block: Table| {
            let with = self.forecast(
                &block,
                Subject::Recorded(target),
                if is_training { Purpose::LeaveOneOut } else { Purpose::Marginal },
            )?;
            let without = if is_training {
                self.left_out(with.clone(), target, &block)?
            } else {
                with.clone()
            };
            let observed = self.observed(target, &block)?;
            Ok((0..block.len())
                .map(|row| {
                    (!observed[row].is_nan())
                        .then(|| judge(&with[row], &without[row], observed[row]))
                })
                .collect())
        };
        let blocks: Vec<Result<Vec<Option<T>>>> = table
            .blocks(self.block_rows(table))
            .collect::<Vec<_>>()
            .into_par_iter()
            .map(block)
            .collect();
        Ok(blocks.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }
}

impl Distance {
    fn is_beyond(self, unit: f64) -> bool {
        self.sds > OUTLIER * if self.is_continuous { unit } else { 1.0 }
    }
}

/// From the bulk's centre if the likelihood has heavy tails, and otherwise the Normal score of the row's `tail`.
fn distance(predictive: &Predictive, observed: f64, tail: impl FnOnce() -> f64) -> Distance {
    let sds = predictive.core().map_or_else(
        || -normal_quantile(0.5 * tail().max(f64::MIN_POSITIVE)),
        |[centre, sd]| (observed - centre).abs() / sd,
    );
    Distance { sds, is_continuous: !predictive.has_mass_at(observed) }
}

/// By the median distance. Outliers widen a Normal likelihood, and would hide one another behind it.
fn bulk_sd(distances: impl Iterator<Item = Distance>) -> f64 {
    /// From fewer, the median is off by more than a sixth.
    const LEAST_ROWS: usize = 50;
    let continuous: Vec<f64> =
        distances.filter(|own| own.is_continuous).map(|own| own.sds).collect();
    Some(continuous)
        .filter(|all| all.len() >= LEAST_ROWS)
        .map(|all| median(all) / normal_quantile(0.75))
        .filter(|sd| sd.is_normal())
        .unwrap_or(1.0)
}

/// A censored row is known only to lie on one side of its value.
fn two_sided_tail(predictive: &Predictive, observed: f64) -> f64 {
    let [less, at_most] = predictive.probabilities_below(observed);
    let above = match predictive.has_mass_at(observed) {
        true => 1.0 - less,
        // The upper tail itself keeps its digits.
        false => predictive.tails(predictive.scale.restore(observed))[1],
    };
    let [is_left, is_right] = predictive.censoring();
    (2.0 * f64::min(if is_right { 1.0 } else { at_most }, if is_left { 1.0 } else { above }))
        .min(1.0)
}

/// A Bernoulli observes whether the class is its event.
fn class_of(observed: f64, event: Option<usize>) -> usize {
    event.map_or(observed as usize, |event| if observed == 1.0 { event } else { 1 - event })
}

/// The class's probability, and that of all classes as unlikely.
fn class_tail(probabilities: &[f64], class: usize) -> (f64, f64) {
    (
        probabilities[class],
        probabilities.iter().filter(|&&own| own <= probabilities[class]).sum::<f64>().min(1.0),
    )
}

fn influence(with: &Predictive, without: &Predictive, observed: f64, event: Option<usize>) -> f64 {
    let means = with.component_means(event).arguments;
    if means.cols() == 1 {
        return (with.arguments[(0, 0)] - without.arguments[(0, 0)]).abs()
            / with.latent_variance.sqrt().max(f64::MIN_POSITIVE);
    }
    let means = means.row(if means.rows() > 1 { observed as usize } else { 0 });
    let left_out =
        without.probabilities.as_ref().map_or(f64::NAN, |shares| rvfl_linalg::dot(shares, &means));
    (rvfl_core::stats::mean(&means) - left_out).abs()
        / rvfl_core::stats::sd(&means).max(f64::MIN_POSITIVE)
}
