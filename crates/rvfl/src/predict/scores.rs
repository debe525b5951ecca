//! How well a fit predicts rows whose target is known.

use super::forecast::Forecast;
use super::{Subject, check_probability};
use crate::data::Table;
use crate::density::pointwise;
use crate::error::fail;
use crate::eval::Array;
use crate::stats::{Running, arg_max, log_sum_exp};
use crate::{Data, Fit, Result};
use rayon::prelude::*;

/// Row-weighted scores in the target's own units. One that does not apply is `None`.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[non_exhaustive]
pub struct Scores {
    /// How many rows had a target.
    pub rows: usize,
    /// The root mean squared error of the predictive mean, or of the median where there is no mean.
    pub rmse: Option<f64>,
    /// One minus the mean squared error over the target's variance.
    pub r2: Option<f64>,
    /// One minus the errors' variance over the target's.
    pub explained_variance: Option<f64>,
    /// The mean log predictive density per row.
    pub log_likelihood: Option<f64>,
    /// The share of targets inside their central interval.
    pub coverage: Option<f64>,
    /// The share of rows whose most probable class is right.
    pub accuracy: Option<f64>,
}

/// A block of rows with known targets, and the forecast for them.
pub(super) struct Judged {
    pub table: Table,
    pub forecast: Forecast,
    pub observed: Vec<f64>,
    /// Each row's log density under each draw, in the target's units.
    pub log_densities: Vec<Vec<f64>>,
}

impl Fit {
    /// Judges the rows of `data` that have a target, block by block, and hands `collect` the answers
    /// of `ask` in order, each with its row's weight.
    pub(super) fn judge<T: Send>(
        &self,
        data: &Data,
        ask: &(dyn Fn(&Judged, usize) -> T + Sync),
        collect: &mut dyn FnMut(T, f64),
    ) -> Result<usize> {
        if self.program().row_factors().next().is_some() {
            fail!(
                Model,
                "a `factor` on each row leaves the predictive density unknown, so this model has no scores or leave-one-out"
            );
        }
        let (rows, mut count) = (self.schema().labelled(data), 0);
        let block = |table: Table| {
            let forecast = self.forecast(&table, Subject::Target)?;
            let (target, observation) = (
                self.schema().observed()?,
                self.program().observation.as_ref().expect("a forecast needs one"),
            );
            let observed = target.observe(&table, observation)?;
            let operands = [
                &[Array::column(observed.clone())],
                &forecast.arguments[..observation.law.arguments().len()],
            ]
            .concat();
            let all = pointwise(&observation.law, &operands);
            let of_row = |(row, &observed): (usize, &f64)| {
                (0..all.dims[2])
                    .map(|draw| all.at(row, 0, draw) + target.scale.log_jacobian(observed))
                    .collect()
            };
            let judged = Judged {
                log_densities: observed.iter().enumerate().map(of_row).collect(),
                table,
                forecast,
                observed,
            };
            Ok((0..judged.table.len())
                .map(|row| ask(&judged, row))
                .zip(judged.table.row_weights(rows.weights)?)
                .collect::<Vec<_>>())
        };
        rows.for_each(&mut |table| {
            count += table.len();
            for answers in table
                .blocks(self.block_rows())
                .collect::<Vec<_>>()
                .into_par_iter()
                .map(block)
                .collect::<Vec<Result<_>>>()
            {
                answers?.into_iter().for_each(|(answer, weight)| collect(answer, weight));
            }
            Ok(())
        })?;
        if count == 0 {
            fail!(Data, "there are no rows to score: none has both a target and a positive weight");
        }
        Ok(count)
    }

    /// Scores the rows of `data` that have a target, with intervals at this `level`, such as 0.9.
    pub fn score(&self, data: &Data, level: f64) -> Result<Scores> {
        check_probability("level", level)?;
        let (target, is_class) = (self.schema().observed()?, !self.classes().is_empty());
        // The target, its error, its log density, and whether it was covered or classified right.
        let ask = |judged: &Judged, row: usize| {
            let (observed, log_density) = (judged.observed[row], judged.log_density(row));
            if is_class {
                let guess = arg_max(&judged.forecast.probabilities(row, target.event));
                return [
                    0.0,
                    0.0,
                    log_density,
                    f64::from(
                        target.event.map_or(guess as f64, |event| f64::from(guess == event))
                            == observed,
                    ),
                ];
            }
            let (mixture, y) = (judged.forecast.row(row), target.scale.restore(observed));
            let [less, at_most] = mixture.probabilities_below(observed);
            let is_covered = at_most >= 0.5 - 0.5 * level && less < 0.5 + 0.5 * level;
            [
                y,
                y - mixture.moments().0.unwrap_or_else(|| mixture.quantile(0.5)),
                log_density,
                f64::from(is_covered),
            ]
        };
        let (mut totals, mut log_likelihood) = ([Running::default(); 3], 0.0);
        let rows = self.judge(data, &ask, &mut |[y, error, log_density, hit], weight| {
            totals
                .iter_mut()
                .zip([y, error, hit])
                .for_each(|(total, value)| total.add(value, weight));
            log_likelihood += weight * log_density;
        })?;
        let ([targets, errors, hits], is_bayesian) = (totals, self.has_uncertainty());
        let squared_error = errors.variance() + errors.mean.powi(2);
        let explained = |unexplained: f64| {
            (targets.most > targets.least).then(|| 1.0 - unexplained / targets.variance())
        };
        Ok(Scores {
            rows,
            rmse: (!is_class).then(|| squared_error.sqrt()),
            r2: explained(squared_error),
            explained_variance: explained(errors.variance()),
            log_likelihood: is_bayesian.then(|| log_likelihood / targets.weight),
            coverage: (is_bayesian && !is_class).then_some(hits.mean),
            accuracy: is_class.then_some(hits.mean),
        })
    }

    /// The log predictive density and the weight of each row that has a target.
    pub(crate) fn log_densities(&self, data: &Data) -> Result<(Vec<f64>, Vec<f64>)> {
        let mut rows = (Vec::new(), Vec::new());
        self.judge(data, &Judged::log_density, &mut |log_density, weight| {
            rows.extend([(log_density, weight)])
        })?;
        Ok(rows)
    }
}

impl Judged {
    fn log_density(&self, row: usize) -> f64 {
        log_sum_exp(&self.log_densities[row]) - (self.log_densities[row].len() as f64).ln()
    }
}
