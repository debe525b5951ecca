//! How well a fit predicts rows whose target is known.

use super::predictive::Predictive;
use super::ranking::Ranking;
use super::{Purpose, Subject, check_probability};
use crate::{Data, Fit, Result};
use rayon::prelude::*;
use rvfl_core::fail;
use rvfl_core::stats::{Running, arg_max};
use rvfl_data::{Labelled, Source, Table};
use rvfl_model::schema::Target;

/// Row-weighted scores in the target's own units. One that does not apply is `None`.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[non_exhaustive]
pub struct Scores {
    /// How many rows had a target.
    pub rows: usize,
    /// The root mean squared error of the predictive mean, or of the median where there is no mean.
    /// Like the next two, it leaves out rows that a condition censors.
    pub rmse: Option<f64>,
    /// One minus the mean squared error over the target's variance.
    pub r2: Option<f64>,
    /// One minus the errors' variance over the target's.
    pub explained_variance: Option<f64>,
    /// The mean log predictive density per row; that of several targets is summed.
    pub log_likelihood: Option<f64>,
    /// The share of targets inside their central interval. A censored row counts by its chance.
    pub coverage: Option<f64>,
    /// The share of rows whose most probable class is right.
    pub accuracy: Option<f64>,
    /// The area under the ROC curve. For more than two classes, it is the mean of each one's against the rest.
    pub auc: Option<f64>,
    /// The mean squared error of the event's probability or, for more than two classes, the sum of each one's.
    pub brier: Option<f64>,
}

/// What one row adds to the scores.
struct Judged {
    log_density: f64,
    /// The target, and it less its prediction; `None` if it is a class or censored.
    number: Option<[f64; 2]>,
    /// The chance that the target is inside its interval.
    covered: Option<f64>,
    /// The probability of each class, and the position of the observed one if it is among them.
    class: Option<(Vec<f64>, Option<usize>)>,
}

impl Judged {
    fn new(predictive: &Predictive, observed: f64, target: &Target, level: f64) -> Self {
        let (is_class, values) = (!target.classes.is_empty(), &predictive.class_values);
        let position = match (values, target.event) {
            (Some(values), _) => values.iter().position(|value| *value == observed),
            (_, Some(event)) => Some(if observed == 1.0 { event } else { 1 - event }),
            _ => Some(observed as usize),
        };
        let is_number = !is_class || values.is_some();
        let y = target.scale.restore(observed);
        Self {
            log_density: predictive.log_density(observed),
            number: (is_number && predictive.censoring() == [false; 2])
                .then(|| [y, y - predictive.point()]),
            covered: is_number.then(|| chance_of_cover(predictive, observed, level)),
            class: is_class.then(|| (predictive.class_probabilities(target.event), position)),
        }
    }
}

fn brier(probabilities: &[f64], observed: usize) -> f64 {
    let errors = probabilities
        .iter()
        .enumerate()
        .map(|(class, probability)| (probability - f64::from(class == observed)).powi(2));
    errors.skip(usize::from(probabilities.len() == 2)).sum()
}

fn chance_of_cover(predictive: &Predictive, observed: f64, level: f64) -> f64 {
    let (lower, upper) = (0.5 - 0.5 * level, 0.5 + 0.5 * level);
    let [less, at_most] = predictive.probabilities_below(observed);
    // The probabilities between which a censored value's own is uniform.
    let [from, to] = match predictive.censoring() {
        [true, _] => [0.0, at_most],
        [_, true] => [at_most, 1.0],
        _ => return f64::from(at_most >= lower && less < upper),
    };
    (to.min(upper) - from.max(lower)).max(0.0) / (to - from).max(f64::MIN_POSITIVE)
}

/// The sums behind [`Scores`]. Those of different rows merge.
#[derive(Debug, Clone, Default)]
pub(crate) struct Tally {
    rows: usize,
    targets: Running,
    errors: Running,
    covered: Running,
    right: Running,
    brier: Running,
    ranking: Ranking,
    /// A sum, since one impossible row would turn a running mean into NaN.
    log_likelihood: f64,
    /// Of the rows in that; a baseline has none.
    weight: f64,
}

impl Tally {
    pub fn merged(mut self, other: &Self) -> Self {
        self.ranking.merge(&other.ranking);
        Self {
            ranking: self.ranking,
            brier: self.brier.merged(other.brier),
            rows: self.rows + other.rows,
            targets: self.targets.merged(other.targets),
            errors: self.errors.merged(other.errors),
            covered: self.covered.merged(other.covered),
            right: self.right.merged(other.right),
            log_likelihood: self.log_likelihood + other.log_likelihood,
            weight: self.weight + other.weight,
        }
    }

    pub fn scores(&self) -> Scores {
        let Self { rows, targets, errors, covered, right, brier, log_likelihood, weight, .. } =
            *self;
        let squared_error = errors.variance() + errors.mean.powi(2);
        let explained = |unexplained: f64| {
            (targets.most > targets.least).then(|| 1.0 - unexplained / targets.variance())
        };
        let share = |hits: Running| (hits.weight > 0.0).then_some(hits.mean.min(1.0));
        Scores {
            rows,
            rmse: (errors.weight > 0.0).then(|| squared_error.sqrt()),
            r2: explained(squared_error),
            explained_variance: explained(errors.variance()),
            log_likelihood: (weight > 0.0).then(|| log_likelihood / weight),
            coverage: share(covered),
            accuracy: share(right),
            auc: self.ranking.area(),
            brier: (brier.weight > 0.0).then_some(brier.mean),
        }
    }
}

impl Fit {
    /// Those of the chosen targets that `data` has a column for. One alone must have it.
    fn scored_targets(&self, data: &Data) -> Result<Vec<usize>> {
        let chosen = self.chosen_targets()?;
        let is_present =
            |&target: &usize| data.head().column(&self.schema().targets[target].name).is_ok();
        let present: Vec<usize> = chosen.clone().filter(is_present).collect();
        Ok(if present.is_empty() { chosen.collect() } else { present })
    }

    /// As a forecast takes it: ordered numbers are themselves, whether training had them or not.
    pub(super) fn observed(&self, target: usize, table: &Table) -> Result<Vec<f64>> {
        let own = &self.schema().targets[target];
        match own.class_values() {
            Some(_) => Ok(table.numbers(&own.name)?.to_vec()),
            None => self.schema().observe(self.program(), target, table),
        }
    }

    pub(super) fn check_scorable(&self) -> Result<()> {
        if self.program().row_factors().next().is_some() {
            fail!(
                Model,
                "a `factor` on each row leaves the predictive density unknown, so this model has no scores or leave-one-out"
            );
        }
        Ok(())
    }

    /// Judges the rows of `data` that have a target, block by block, and hands `collect` the answers
    /// of `ask(distribution, observed)` in order, each with its row's weight. Returns their number.
    fn judge<T: Send>(
        &self,
        target: usize,
        data: &Data,
        purpose: Purpose,
        ask: &(dyn Fn(&Predictive, f64) -> T + Sync),
        collect: &mut dyn FnMut(T, f64),
    ) -> Result<usize> {
        self.check_scorable()?;
        let data = &self.scored(data)?;
        let targets = vec![self.schema().targets[target].name.as_str()];
        let (rows, mut count) = (Labelled { targets, ..self.schema().labelled(data) }, 0);
        let block = |table: Table| {
            let forecast = self.forecast(&table, Subject::Recorded(target), purpose)?;
            let answers = forecast
                .iter()
                .zip(self.observed(target, &table)?)
                .map(|(row, observed)| ask(row, observed));
            Ok(answers.zip(table.row_weights(rows.weights)?).collect::<Vec<_>>())
        };
        rows.for_each(&mut |table| {
            count += table.len();
            let blocks: Vec<Table> = table.blocks(self.block_rows(table)).collect();
            for answers in blocks.into_par_iter().map(block).collect::<Vec<Result<_>>>() {
                answers?.into_iter().for_each(|(answer, weight)| collect(answer, weight));
            }
            Ok(())
        })?;
        Ok(count)
    }

    /// As [`Self::judge`] for each chosen target, in an order that every fit of them shares.
    pub(super) fn judge_all<T: Send>(
        &self,
        data: &Data,
        purpose: Purpose,
        ask: &(dyn Fn(&Predictive, f64) -> T + Sync),
        collect: &mut dyn FnMut(T, f64),
    ) -> Result<()> {
        let (mut targets, mut count) = (self.scored_targets(data)?, 0);
        targets.sort_by_key(|&target| &self.schema().targets[target].name);
        for target in targets {
            count += self.judge(target, data, purpose, ask, collect)?;
        }
        if count == 0 { Err(data.head().no_rows()) } else { Ok(()) }
    }

    /// Scores the rows of `data` that have a target, with intervals at this `level`, such as 0.9.
    /// Several targets have only a log likelihood in common; see [`Self::score_each`]. [`Self::warnings_on`] says
    /// whether the rows are like those trained on.
    pub fn score(&self, data: &Data, level: f64) -> Result<Scores> {
        let (all, _) = self.tallies(data, level)?;
        if all.rows == 0 { Err(data.head().no_rows()) } else { Ok(all.scores()) }
    }

    /// As [`Self::score`], for each of the [`Self::targets`] that some row of `data` has.
    pub fn score_each(&self, data: &Data, level: f64) -> Result<Vec<(String, Scores)>> {
        let (_, each) = self.tallies(data, level)?;
        Ok(each.into_iter().map(|(name, tally)| (name, tally.scores())).collect())
    }

    /// That of all the chosen targets, and that of each one that some row has.
    pub(crate) fn tallies(&self, data: &Data, level: f64) -> Result<(Tally, Vec<(String, Tally)>)> {
        check_probability("level", level)?;
        let data = &self.scored(data)?;
        let targets = self.scored_targets(data)?;
        let mut each = Vec::new();
        for &target in &targets {
            let tally = self.tally(target, data, level)?;
            each.extend(
                (tally.rows > 0).then(|| (self.program().target_name(target).to_owned(), tally)),
            );
        }
        if self.chosen_targets()?.len() == 1 {
            return Ok((each.first().map(|(_, tally)| tally.clone()).unwrap_or_default(), each));
        }
        let names = targets.iter().map(|&target| self.schema().targets[target].name.as_str());
        let labelled = Labelled { targets: names.collect(), ..self.schema().labelled(data) };
        let log_likelihood = each.iter().map(|(_, tally)| tally.log_likelihood).sum();
        let mut all = Tally { log_likelihood, ..Tally::default() };
        labelled.for_each(&mut |table| {
            all.rows += table.len();
            all.weight += table.row_weights(labelled.weights)?.iter().sum::<f64>();
            Ok(())
        })?;
        Ok((all, each))
    }

    fn tally(&self, target: usize, data: &Data, level: f64) -> Result<Tally> {
        let ask = |predictive: &Predictive, observed: f64| {
            Judged::new(predictive, observed, &self.schema().targets[target], level)
        };
        let mut tally = Tally::default();
        tally.rows = self.judge(target, data, Purpose::Marginal, &ask, &mut |row, weight| {
            if let Some([y, error]) = row.number {
                tally.targets.add(y, weight);
                tally.errors.add(error, weight);
            }
            if let Some((probabilities, observed)) = row.class {
                tally.right.add(f64::from(observed == Some(arg_max(&probabilities))), weight);
                if let Some(observed) = observed.filter(|_| self.has_uncertainty()) {
                    tally.brier.add(brier(&probabilities, observed), weight);
                    tally.ranking.add(&probabilities, observed, weight);
                }
            }
            if self.has_uncertainty() {
                row.covered.into_iter().for_each(|chance| tally.covered.add(chance, weight));
                tally.log_likelihood += weight * row.log_density;
                tally.weight += weight;
            }
        })?;
        Ok(tally)
    }

    /// Each row's weight: from the column that `data` names, or else the one that the fit was trained
    /// with, or else 1.
    pub fn row_weights(&self, data: &Data) -> Result<Vec<f64>> {
        self.reread(data).table()?.row_weights(self.schema().labelled(data).weights)
    }

    /// Each row's target in the form that [simulated ones](crate::JointDraws::observations) have. It is NaN
    /// in a row that does not count, for want of the target or of a positive weight.
    pub fn observations(&self, data: &Data) -> Result<Vec<f64>> {
        let (target, table) =
            (&self.schema().targets[self.only_target()?], self.reread(data).table()?);
        let position =
            |class: usize| if class == rvfl_data::UNSEEN { f64::NAN } else { class as f64 };
        let values = match self.predicts_numbers() {
            true => table.numbers(&target.name)?.to_vec(),
            false => target.class_indices(&table)?.into_iter().map(position).collect(),
        };
        let weights = table.row_weights(self.schema().labelled(data).weights)?;
        Ok(values
            .into_iter()
            .zip(weights)
            .map(|(value, weight)| if weight > 0.0 { value } else { f64::NAN })
            .collect())
    }

    /// For each row that has the target and a positive weight, whether a condition censors it on the
    /// left and whether one does on the right.
    pub fn censoring(&self, data: &Data) -> Result<Vec<[bool; 2]>> {
        let mut rows = Vec::new();
        self.judge(
            self.only_target()?,
            data,
            Purpose::Marginal,
            &|own, _| own.censoring(),
            &mut |own, _| rows.push(own),
        )?;
        Ok(rows)
    }
}
