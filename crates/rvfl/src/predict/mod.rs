//! Predictions, scores and leave-one-out.

mod forecast;
mod leave_one_out;
mod new_levels;
mod novelty;
mod predictive;
mod quadrature;
mod row;
mod scores;

pub(crate) use forecast::Forecaster;
pub use leave_one_out::LeaveOneOut;
pub(crate) use leave_one_out::{RowScore, RowScores, total};
pub(crate) use novelty::Novelty;
pub use row::RowPredictor;
pub use scores::Scores;

use crate::{Data, Fit, Result};
use forecast::{Purpose, Subject};
use predictive::Predictive;
use rayon::prelude::*;
use rvfl_core::fail;
use rvfl_core::random::stream;
use rvfl_core::stats::arg_max;
use rvfl_data::{Levels, Source, Table, UNSEEN, listed};
use rvfl_lang::{Axis, did_you_mean};

/// Beyond this many numbers, forecasts are made again for each question instead of kept.
const KEPT_NUMBERS: usize = 16_000_000;

/// A central interval of a predictive distribution.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Interval {
    /// The lower end.
    pub lower: f64,
    /// The upper end.
    pub upper: f64,
}

impl Interval {
    /// Whether the value lies inside, ends included.
    pub fn contains(&self, value: f64) -> bool {
        (self.lower..=self.upper).contains(&value)
    }
}

/// Predictive distributions, one for each row of a table, in the target's own units.
#[derive(Debug, Clone)]
pub struct Prediction {
    fit: Fit,
    subject: Subject,
    blocks: Vec<(Table, Option<Vec<Predictive>>)>,
    means: Vec<Option<f64>>,
    sds: Vec<Option<f64>>,
    probabilities: Vec<Vec<f64>>,
    warnings: Vec<String>,
}

impl Fit {
    /// Predicts the target. Columns are matched by name, and the target need not be among them.
    /// Of several targets, choose one with [`Self::for_target`].
    pub fn predict(&self, data: &Data) -> Result<Prediction> {
        Prediction::new(self, &self.reread(data).table()?, Subject::Target(self.only_target()?))
    }

    /// Predicts a `let`, without noise and on the scale where the model has it. One with a value
    /// for each class is named like `logits[setosa]`.
    pub fn predict_value(&self, name: &str, data: &Data) -> Result<Prediction> {
        let (program, (stem, label)) = (self.program(), name.split_once('[').unwrap_or((name, "")));
        let names = || program.lets.iter().map(|(name, _)| name.as_str());
        let Some(&(_, node)) = program.lets.iter().find(|(known, _)| known == stem) else {
            fail!(
                Usage,
                "the model has no `let` value called `{stem}`; it has {}{}",
                listed(names()),
                did_you_mean(stem, names())
            );
        };
        let shape = program.nodes[node].shape;
        let classes =
            shape.classes.then(|| self.schema().classes().iter().cloned().collect::<Levels>());
        let class = match classes
            .map(|classes| classes.position(label.strip_suffix(']').unwrap_or(label)))
        {
            _ if shape.axis == Axis::Thresholds => fail!(
                Usage,
                "`{stem}` has a value for each threshold, not each row; the summary lists it"
            ),
            _ if shape.axis.map().is_some() => fail!(
                Usage,
                "`{stem}` has a value for each feature, not each row; the summary lists it"
            ),
            Some(UNSEEN) => fail!(
                Usage,
                "`{stem}` has a value for each class; name one, as in `{stem}[{}]`",
                self.schema().classes()[0]
            ),
            None if stem != name => fail!(Usage, "`{stem}` has no classes to pick from"),
            class => class.unwrap_or(0),
        };
        Prediction::new(self, &self.reread(data).table()?, Subject::Value(node, class))
    }

    /// For each row, a simulated target under each of the first `count` draws.
    pub(crate) fn simulate(&self, table: &Table, count: usize, seed: u64) -> Result<Vec<Vec<f64>>> {
        Prediction::new(self, table, Subject::Target(self.only_target()?))?.draws(count, seed)
    }
}

impl Prediction {
    fn new(fit: &Fit, table: &Table, subject: Subject) -> Result<Self> {
        // With no rows to bind, nothing else would notice that this is the wrong table.
        if table.is_empty() {
            fit.columns().into_iter().try_for_each(|name| table.column(name).map(|_| ()))?;
        }
        let mut novelty = Novelty::default();
        novelty.add(fit.program(), fit.schema(), table)?;
        let (blocks, warnings) = (
            table.blocks(fit.block_rows()).map(|block| (block, None)).collect(),
            novelty.warnings(),
        );
        let mut prediction = Self {
            fit: fit.clone(),
            subject,
            blocks,
            means: Vec::new(),
            sds: Vec::new(),
            probabilities: Vec::new(),
            warnings,
        };
        let (is_class, is_number, event) =
            (prediction.is_class(), prediction.is_number(), prediction.event());
        let share = KEPT_NUMBERS / prediction.blocks.len().max(1);
        let describe = |(block, kept): &mut (Table, Option<Vec<Predictive>>)| {
            let forecast = fit.forecast(block, subject, Purpose::Marginal)?;
            let describe = |row: &Predictive| {
                let moments = if is_number { row.moments() } else { (None, None) };
                (moments, if is_class { row.class_probabilities(event) } else { Vec::new() })
            };
            let rows: Vec<_> = forecast.iter().map(describe).collect();
            let numbers: usize = forecast.iter().map(|row| row.arguments.values().len()).sum();
            *kept = (numbers <= share && is_number).then_some(forecast);
            Ok(rows)
        };
        for block in prediction.blocks.par_iter_mut().map(describe).collect::<Vec<Result<_>>>() {
            for ((mean, sd), probabilities) in block? {
                prediction.means.push(mean);
                prediction.sds.push(sd.filter(|_| fit.has_uncertainty()));
                prediction.probabilities.push(probabilities);
            }
        }
        Ok(prediction)
    }

    fn is_class(&self) -> bool {
        matches!(self.subject, Subject::Target(_)) && !self.fit.classes().is_empty()
    }

    /// Ordered classes can be both.
    fn is_number(&self) -> bool {
        !self.is_class() || self.fit.predicts_numbers()
    }

    /// The class that a Bernoulli counts as 1.
    fn event(&self) -> Option<usize> {
        if let Subject::Target(target) = self.subject {
            self.fit.schema().targets[target].event
        } else {
            None
        }
    }

    fn require_uncertainty(&self) -> Result<()> {
        if !self.fit.has_uncertainty() {
            fail!(
                Usage,
                "`{}` is a point estimate with no posterior, so it gives no intervals or probabilities",
                self.fit.0.model.name
            );
        }
        Ok(())
    }

    /// Calls `answer(distribution, row's number)` for each row.
    fn map_rows<T: Send>(
        &self,
        purpose: Purpose,
        answer: &(dyn Fn(&Predictive, usize) -> T + Sync),
    ) -> Result<Vec<T>> {
        let block = |(table, kept): &(Table, Option<Vec<Predictive>>)| {
            let answers = |rows: &[Predictive]| -> Vec<T> {
                let numbered = rows.par_iter().zip(&table.places[..]).with_min_len(32);
                numbered.map(|(row, [number, _])| answer(row, *number as usize)).collect()
            };
            match kept.as_ref().filter(|_| purpose == Purpose::Marginal) {
                Some(rows) => Ok(answers(rows)),
                None => Ok(answers(&self.fit.forecast(table, self.subject, purpose)?)),
            }
        };
        let blocks = self.blocks.par_iter().map(block).collect::<Result<Vec<Vec<T>>>>()?;
        Ok(blocks.into_iter().flatten().collect())
    }

    /// Each row's mean; `None` where it does not exist, as for a Cauchy or a class.
    pub fn means(&self) -> &[Option<f64>] {
        &self.means
    }

    /// Each row's sd; `None` where it does not exist, and for a baseline.
    pub fn sds(&self) -> &[Option<f64>] {
        &self.sds
    }

    /// One number for each row: the mean or, where that does not exist, the median.
    pub fn points(&self) -> Result<Vec<f64>> {
        match self.means.iter().copied().collect() {
            Some(means) => Ok(means),
            None => Ok(self
                .quantiles(0.5)?
                .into_iter()
                .zip(&self.means)
                .map(|(median, mean)| mean.unwrap_or(median))
                .collect()),
        }
    }

    /// Each row's predictive quantile.
    pub fn quantiles(&self, probability: f64) -> Result<Vec<f64>> {
        Ok(self.several_quantiles([probability])?.into_iter().map(|[quantile]| quantile).collect())
    }

    /// For each row, the central interval that holds this share of its predictive distribution.
    pub fn intervals(&self, level: f64) -> Result<Vec<Interval>> {
        check_probability("level", level)?;
        Ok(self
            .several_quantiles([0.5 - 0.5 * level, 0.5 + 0.5 * level])?
            .into_iter()
            .map(|[lower, upper]| Interval { lower, upper })
            .collect())
    }

    fn several_quantiles<const N: usize>(&self, probabilities: [f64; N]) -> Result<Vec<[f64; N]>> {
        probabilities
            .iter()
            .try_for_each(|&probability| check_probability("probability", probability))?;
        if !self.is_number() {
            fail!(Usage, "classes have probabilities, not quantiles");
        }
        self.require_uncertainty()?;
        self.map_rows(Purpose::Marginal, &|row, _| {
            probabilities.map(|probability| row.quantile(probability))
        })
    }

    /// For each row, the probability of each of [`Fit::classes`].
    pub fn probabilities(&self) -> Result<&[Vec<f64>]> {
        self.require_uncertainty()?;
        self.class_scores()
    }

    /// Each row's most probable class.
    pub fn classes(&self) -> Result<Vec<&str>> {
        Ok(self
            .class_scores()?
            .iter()
            .map(|scores| self.fit.classes()[arg_max(scores)].as_str())
            .collect())
    }

    fn class_scores(&self) -> Result<&[Vec<f64>]> {
        if !self.is_class() {
            fail!(Usage, "this prediction is of a number, not a class");
        }
        Ok(&self.probabilities)
    }

    /// For each row, `count` draws from its predictive distribution. A class is drawn as its
    /// position in [`Fit::classes`], unless the fit [predicts numbers](Fit::predicts_numbers).
    pub fn draws(&self, count: usize, seed: u64) -> Result<Vec<Vec<f64>>> {
        self.require_uncertainty()?;
        let (is_class, event) = (!self.is_number(), self.event());
        self.map_rows(Purpose::Draws, &|row, number| {
            let rng = &mut stream(seed, "predictive", number);
            let draw = |draw: usize| match is_class {
                true => row.sample_class(draw, event, rng) as f64,
                false => row.sample(draw, rng),
            };
            (0..count).map(draw).collect()
        })
    }

    /// Notes on rows that are unlike the training rows: far outside them, or with new labels.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

pub(crate) fn check_probability(name: &str, value: f64) -> Result<()> {
    if !(value > 0.0 && value < 1.0) {
        fail!(Usage, "the {name} must be between 0 and 1, as in 0.9, but it is {value}");
    }
    Ok(())
}
