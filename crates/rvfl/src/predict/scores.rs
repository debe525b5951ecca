//! How well a fit predicts rows whose target is known.

use super::predictive::Predictive;
use super::{Purpose, Subject, check_probability};
use crate::{Data, Fit, Result};
use rayon::prelude::*;
use rvfl_core::fail;
use rvfl_core::stats::{Running, arg_max};
use rvfl_data::Table;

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

impl Fit {
    /// Judges the rows of `data` that have a target, block by block, and hands `collect` the answers
    /// of `ask(distribution, observed)` in order, each with its row's weight.
    pub(super) fn judge<T: Send>(
        &self,
        data: &Data,
        purpose: Purpose,
        ask: &(dyn Fn(&Predictive, f64) -> T + Sync),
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
            let forecast = self.forecast(&table, Subject::Target, purpose)?;
            let observation = self.program().observation.as_ref().expect("a forecast needs one");
            let observed = self.schema().observed()?.observe(&table, observation)?;
            let answers = forecast.iter().zip(observed).map(|(row, observed)| ask(row, observed));
            Ok(answers.zip(table.row_weights(rows.weights)?).collect::<Vec<_>>())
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
        let ask = |predictive: &Predictive, observed: f64| {
            let log_density = predictive.log_density(observed);
            if is_class {
                let guess = arg_max(&predictive.class_probabilities(target.event));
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
            let y = target.scale.restore(observed);
            let [less, at_most] = predictive.probabilities_below(observed);
            let is_covered = at_most >= 0.5 - 0.5 * level && less < 0.5 + 0.5 * level;
            [
                y,
                y - predictive.moments().0.unwrap_or_else(|| predictive.quantile(0.5)),
                log_density,
                f64::from(is_covered),
            ]
        };
        let (mut totals, mut log_likelihood) = ([Running::default(); 3], 0.0);
        let rows = self.judge(
            data,
            Purpose::Marginal,
            &ask,
            &mut |[y, error, log_density, hit], weight| {
                totals
                    .iter_mut()
                    .zip([y, error, hit])
                    .for_each(|(total, value)| total.add(value, weight));
                log_likelihood += weight * log_density;
            },
        )?;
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
        self.judge(
            data,
            Purpose::Marginal,
            &Predictive::log_density,
            &mut |log_density, weight| rows.extend([(log_density, weight)]),
        )?;
        Ok(rows)
    }
}
