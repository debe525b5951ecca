//! Predictions, scores and leave-one-out.

mod covariance;
mod descriptions;
mod determination;
#[cfg(feature = "onnx")]
mod export;
mod forecast;
mod function;
mod inverse;
mod joint;
mod leave_one_out;
mod means;
mod new_levels;
mod novelty;
mod predictive;
mod quadrature;
mod ranking;
mod residuals;
mod row;
mod scores;
mod shift;
mod stepping;
mod typical;

pub use covariance::Moments;
pub(crate) use forecast::{Forecaster, Parameters, Subject};
pub use function::DrawnFunction;
pub use inverse::{Inverse, Inversion};
pub use joint::JointDraws;
pub(crate) use joint::check_size;
pub use leave_one_out::LeaveOneOut;
pub(crate) use leave_one_out::{RowScore, RowScores, total};
pub(crate) use means::Means;
pub(crate) use novelty::Novelty;
pub use residuals::Residual;
pub use row::RowPredictor;
pub use scores::Scores;
pub(crate) use scores::Tally;
pub(crate) use shift::{Profile, Profiles};

use crate::{Data, Finding, Fit, Result, Warning};
use forecast::Purpose;
use predictive::Predictive;
use rayon::prelude::*;
use rvfl_core::fail;
use rvfl_model::features::Role;

use rvfl_core::listed;
use rvfl_core::stats::{arg_max, largest, quantile, sorted};
use rvfl_data::{Levels, Source, Table, UNSEEN};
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
    pub(crate) fn of_draws(draws: Vec<f64>, level: f64) -> Self {
        let draws = sorted(draws);
        let [lower, upper] =
            [0.5 - 0.5 * level, 0.5 + 0.5 * level].map(|share| quantile(&draws, share));
        Self { lower, upper }
    }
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
    warnings: Vec<Warning>,
}

impl Fit {
    /// Predicts the target. Columns are matched by name, and the target need not be among them.
    /// Of several targets, choose one with [`Self::for_target`].
    pub fn predict(&self, data: &Data) -> Result<Prediction> {
        Prediction::new(self, &self.table_of(data)?, Subject::Target(self.only_target()?))
    }

    /// Predicts the function: the target's mean given the parameters, in its own units and without noise.
    /// For two classes that is the event's probability, and for a symmetric likelihood its centre.
    pub fn predict_mean(&self, data: &Data) -> Result<Prediction> {
        Prediction::new(self, &self.table_of(data)?, self.mean_subject()?)
    }

    /// For each row, the central interval at this `level` of the probability of each of [`Self::classes`].
    pub fn probability_intervals(&self, data: &Data, level: f64) -> Result<Vec<Vec<Interval>>> {
        check_probability("level", level)?;
        self.require_uncertainty()?;
        let target = self.only_target()?;
        if self.predicts_numbers() {
            fail!(
                Usage,
                "the target is a number, so it has a mean and not probabilities; ask `predict_mean`"
            );
        }
        let of_row = |probabilities: &Predictive, _| {
            let of_class = |class| Interval::of_draws(probabilities.arguments.row(class), level);
            match self.schema().targets[target].event {
                None => (0..self.classes().len()).map(of_class).collect(),
                Some(event) => {
                    let Interval { lower, upper } = of_class(0);
                    let mut both = vec![Interval { lower: 1.0 - upper, upper: 1.0 - lower }];
                    both.insert(event, Interval { lower, upper });
                    both
                }
            }
        };
        self.map_under(
            self.predictive_parameters(),
            &self.table_of(data)?,
            Subject::Mean(target),
            Role::Function,
            of_row,
        )
    }

    fn mean_subject(&self) -> Result<Subject> {
        let target = self.only_target()?;
        if !self.predicts_numbers() && self.schema().targets[target].event.is_none() {
            fail!(Usage, "these classes have probabilities, not a mean; ask for a `let` instead");
        }
        Ok(Subject::Mean(target))
    }

    /// Predicts a `let`, without noise and on the scale where the model has it. One with a value
    /// for each class is named like `logits[setosa]`.
    pub fn predict_value(&self, name: &str, data: &Data) -> Result<Prediction> {
        Prediction::new(self, &self.table_of(data)?, self.value_subject(name)?)
    }

    fn value_subject(&self, name: &str) -> Result<Subject> {
        let (program, (stem, label)) = (self.program(), name.split_once('[').unwrap_or((name, "")));
        let names = || program.lets.iter().map(|(name, _)| name.as_str());
        let processes = program
            .processes
            .iter()
            .map(|own| (&program.parameters[own.parameter].name, own.value));
        let lets = program.lets.iter().map(|(name, node)| (name, *node));
        let Some((_, node)) = lets.chain(processes).find(|(known, _)| *known == stem) else {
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
        Ok(Subject::Value(node, class))
    }

    /// The [warnings](Prediction::warnings) that a prediction of these rows would have.
    pub fn warnings_on(&self, data: &Data) -> Result<Vec<Warning>> {
        let mut scrutiny = Scrutiny::default();
        self.linked(data)?.for_each_block(|block| {
            scrutiny.add(self, &self.with_typical_levels(block.head().clone()))
        })?;
        Ok(scrutiny.warnings(self))
    }

    pub(crate) fn novelty_warnings(&self, table: &Table) -> Result<Vec<Warning>> {
        let mut scrutiny = Scrutiny::default();
        scrutiny.add(self, table)?;
        Ok(scrutiny.warnings(self))
    }
}

/// How some rows differ from the training rows, one by one and as a whole.
#[derive(Default)]
struct Scrutiny {
    novelty: Novelty,
    profiles: Profiles,
    without_past: Option<Finding>,
}

impl Scrutiny {
    fn add(&mut self, fit: &Fit, table: &Table) -> Result<()> {
        fit.check_new_descriptions(table)?;
        let lacking = fit.rows_without_past(table);
        self.without_past = lacking
            .first()
            .map(|&row| Finding::NoPast { rows: lacking.len(), place: table.place(row) });
        if Profiles::can_judge(table) {
            self.profiles.add(1.0, fit.0.record.profiles.like(table));
        }
        self.novelty.add(fit.program(), fit.schema(), table)
    }

    fn warnings(self, fit: &Fit) -> Vec<Warning> {
        [
            self.novelty.warnings(),
            fit.0.record.profiles.shifts(&self.profiles),
            Vec::from_iter(self.without_past.map(Warning::from)),
        ]
        .concat()
    }
}

impl Prediction {
    fn new(fit: &Fit, table: &Table, subject: Subject) -> Result<Self> {
        // With no rows to bind, nothing else would notice that this is the wrong table.
        if table.is_empty() {
            fit.columns().into_iter().try_for_each(|name| table.column(name).map(|_| ()))?;
        }
        let warnings = fit.novelty_warnings(table)?;
        let blocks = table.blocks(fit.block_rows(table)).map(|block| (block, None)).collect();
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
                (
                    moments,
                    if is_class { row.class_probabilities(event) } else { Vec::new() },
                    row.undefined,
                )
            };
            let rows: Vec<_> = forecast.iter().map(describe).collect();
            let numbers: usize = forecast.iter().map(|row| row.arguments.values().len()).sum();
            *kept = (numbers <= share && is_number).then_some(forecast);
            Ok(rows)
        };
        let mut undefined = Vec::new();
        for block in prediction.blocks.par_iter_mut().map(describe).collect::<Vec<Result<_>>>() {
            for ((mean, sd), probabilities, share) in block? {
                prediction.means.push(mean);
                prediction.sds.push(sd.filter(|_| fit.has_uncertainty()));
                prediction.probabilities.push(probabilities);
                undefined.extend((share > 0.0).then_some(share));
            }
        }
        if let Subject::Value(node, _) = subject
            && !undefined.is_empty()
        {
            let name = fit
                .program()
                .lets
                .iter()
                .find(|(_, named)| *named == node)
                .map_or("", |(name, _)| name)
                .into();
            let rows = Some(undefined.len());
            prediction
                .warnings
                .push(Finding::UndefinedDraws { name, share: largest(undefined), rows }.into());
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

    fn table(&self) -> Table {
        Table::joined(&self.blocks.iter().map(|(table, _)| table.clone()).collect::<Vec<_>>())
    }

    /// Calls `answer(distribution, position)` for each row of a prediction of numbers.
    fn map_rows<T: Send>(
        &self,
        answer: &(dyn Fn(&Predictive, usize) -> T + Sync),
    ) -> Result<Vec<T>> {
        if !self.is_number() {
            fail!(Usage, "classes have probabilities, not quantiles or densities");
        }
        self.fit.require_uncertainty()?;
        let advance = |end: &mut usize, (table, _): &(Table, _)| {
            Some(std::mem::replace(end, *end + table.len()))
        };
        let starts: Vec<usize> = self.blocks.iter().scan(0, advance).collect();
        let block = |((table, kept), start): (&(Table, Option<Vec<Predictive>>), usize)| {
            let answers = |rows: &[Predictive]| -> Vec<T> {
                rows.par_iter()
                    .enumerate()
                    .with_min_len(32)
                    .map(|(row, own)| answer(own, start + row))
                    .collect()
            };
            match kept {
                Some(rows) => Ok(answers(rows)),
                None => Ok(answers(&self.fit.forecast(table, self.subject, Purpose::Marginal)?)),
            }
        };
        let blocks =
            self.blocks.par_iter().zip(starts).map(block).collect::<Result<Vec<Vec<T>>>>()?;
        Ok(blocks.into_iter().flatten().collect())
    }

    /// As [`Self::map_rows`], with one of `values` for each row.
    fn map_values<T: Send>(
        &self,
        values: &[f64],
        answer: fn(&Predictive, f64) -> T,
    ) -> Result<Vec<T>> {
        if values.len() != self.means.len() {
            fail!(Usage, "there are {} values for {} rows", values.len(), self.means.len());
        }
        if let Some(row) = values.iter().position(|value| value.is_nan()) {
            fail!(Usage, "the value for row {} is not a number", row + 1);
        }
        self.map_rows(&|own, row| answer(own, values[row]))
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
        self.map_rows(&|row, _| probabilities.map(|probability| row.quantile(probability)))
    }

    /// For each row, the probability of at most its own one of `values`.
    pub fn cdfs(&self, values: &[f64]) -> Result<Vec<f64>> {
        self.map_values(values, |row, value| row.tails(value)[0])
    }

    /// For each row, the probability of more than `threshold`.
    pub fn exceedances(&self, threshold: f64) -> Result<Vec<f64>> {
        self.map_values(&vec![threshold; self.means.len()], |row, value| row.tails(value)[1])
    }

    /// For each row, the log density of its own one of `values`, or a count's log probability.
    pub fn log_densities(&self, values: &[f64]) -> Result<Vec<f64>> {
        match self.map_values(values, Predictive::log_density_at)?.into_iter().collect() {
            Some(densities) => Ok(densities),
            None => fail!(
                Usage,
                "this value is known only by its draws, so it has a CDF but no density"
            ),
        }
    }

    /// Why some of the [means](Self::means) or [sds](Self::sds) of numbers do not exist, if so.
    pub fn absent_moments(&self) -> Option<String> {
        let absent = |moments: &[Option<f64>]| moments.iter().filter(|own| own.is_none()).count();
        let moments = match (absent(&self.means), absent(&self.sds)) {
            _ if !self.is_number() || !self.fit.has_uncertainty() => return None,
            (0, 0) => return None,
            (0, rows) => format!("the sd of {rows}"),
            (rows, _) => format!("the mean and the sd of {rows}"),
        };
        Some(format!(
            "the tails are too heavy for {moments} of the rows to exist (a Student-t needs `nu` above 1 for a mean and above 2 for an sd, in every draw); medians and intervals are not affected"
        ))
    }

    /// For each row, the probability of each of [`Fit::classes`].
    pub fn probabilities(&self) -> Result<&[Vec<f64>]> {
        self.fit.require_uncertainty()?;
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

    /// For each row, `count` draws from its predictive distribution. They are [joint](JointDraws): the
    /// rows' draws at one position share their parameters. A class is drawn as its position in
    /// [`Fit::classes`], unless the fit [predicts numbers](Fit::predicts_numbers).
    pub fn draws(&self, count: usize, seed: u64) -> Result<Vec<Vec<f64>>> {
        let mut rows = self.fit.joint_draws(count.max(1), seed)?.of(&self.table(), self.subject)?;
        rows.iter_mut().for_each(|draws| draws.truncate(count));
        Ok(rows)
    }

    /// Notes on rows that are unlike the training rows, on columns that have shifted, and on draws that leave a `let` undefined.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }
}

pub(crate) fn check_probability(name: &str, value: f64) -> Result<()> {
    if !(value > 0.0 && value < 1.0) {
        fail!(Usage, "the {name} must be between 0 and 1, as in 0.9, but it is {value}");
    }
    Ok(())
}
