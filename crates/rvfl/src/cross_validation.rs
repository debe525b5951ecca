//! Cross-validation. Everything, feature tuning included, is fitted again in each fold.

use crate::predict::Tally;
use crate::{
    Data, Engine, Error, Finding, Model, Options, Progress, Result, Scores, Stage, Warning,
};
use indexmap::{IndexMap, IndexSet};
use rand::RngExt;
use rand::seq::SliceRandom;
use rayon::prelude::*;
use rvfl_core::fail;
use rvfl_core::random::stream;
use rvfl_core::stats::sd;
use rvfl_data::{Labelled, Repeats, Roles, Source, Table};
use std::sync::atomic::{AtomicUsize, Ordering};

/// How rows are dealt into folds.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Split {
    /// Shuffled, and stratified if the target is a class. Copies of a row stay together. A model with a `lag`, and
    /// `series`, are split forward instead.
    #[default]
    Random,
    /// In order of the model's time, or else of the table: each fold is predicted from the rows before it.
    Forward,
    /// Rows with the same value in this column stay together.
    Group(String),
}

/// Settings for a cross-validation: by default 10 random folds, once, with 90% intervals.
#[derive(Debug, Clone)]
#[must_use]
pub struct CrossValidation {
    folds: usize,
    repeats: usize,
    split: Split,
    level: f64,
}

/// The outcome of a cross-validation.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct FoldScores {
    /// The scores of all the held-out predictions together.
    pub mean: Scores,
    /// The sds over the folds.
    pub sd: Scores,
    /// Each fold of each repeat.
    pub folds: Vec<Scores>,
    /// The engine that most folds used.
    pub engine: Engine,
    /// The model that most folds used; under `auto` they may differ.
    pub model: String,
    /// How the rows were dealt.
    pub split: Split,
    /// Whether every fold's fit converged.
    pub converged: bool,
    /// The folds' distinct warnings.
    pub warnings: Vec<Warning>,
    /// For a model with several targets, each one's name and its own outcome.
    pub targets: Vec<(String, FoldScores)>,
}

impl Default for CrossValidation {
    fn default() -> Self {
        Self { folds: 10, repeats: 1, split: Split::Random, level: 0.9 }
    }
}

const MAX_FITS: usize = 1_000_000;

impl CrossValidation {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// The number of folds.
    pub fn folds(self, folds: usize) -> Self {
        Self { folds, ..self }
    }

    /// How often to deal the folds and draw the features afresh.
    pub fn repeats(self, repeats: usize) -> Self {
        Self { repeats, ..self }
    }

    /// How to deal the folds.
    pub fn split(self, split: Split) -> Self {
        Self { split, ..self }
    }

    /// The level of the intervals whose coverage is scored.
    pub fn level(self, level: f64) -> Self {
        Self { level, ..self }
    }

    /// Fits and scores the folds in parallel.
    pub fn run(&self, model: &Model, data: &Data, options: &Options) -> Result<FoldScores> {
        let total = self.folds.saturating_mul(self.repeats);
        if self.folds < 2 || !(1..=MAX_FITS).contains(&total) {
            fail!(
                Usage,
                "cross-validation needs at least 2 folds and 1 repeat, and at most {MAX_FITS} fits in all"
            );
        }
        crate::predict::check_probability("level", self.level)?;
        // A formula is compiled again in each fold, for the levels and the scales of that.
        let (written, given) = (model.compiled(data)?, model);
        let (model, data, left_out) = &written;
        let targets = model.targets(data)?;
        let Some(target) = targets.first() else {
            fail!(
                Model,
                "the model has no `observe` statement, so there is nothing to cross-validate"
            )
        };
        let table = Labelled {
            data,
            targets: targets.iter().map(String::as_str).collect(),
            weights: data.roles().weights.as_deref(),
        }
        .table()?;
        let model = model.for_folds(data, options)?;
        if model.forecasts() && self.split == Split::Random {
            let mut scores = self.clone().split(Split::Forward).run(
                if given.is_formula() { given } else { &model },
                data,
                options,
            )?;
            scores.warnings.extend(left_out.clone());
            return Ok(scores);
        }
        let time = model.time(data)?.filter(|_| self.split == Split::Forward);
        let strata = model.has_classes(data)?.then_some(target.as_str());
        let units =
            time.map_or_else(|| self.units(&table, target, data), |time| ranks(&table, &time))?;
        let (whole, model) = (data.table()?, if given.is_formula() { given } else { &model });
        let deals = (0..self.repeats)
            .map(|repeat| self.deal(&table, &units, strata, options.context.seed, repeat))
            .collect::<Result<Vec<_>>>()?;
        // The folds' own progress would interleave, but they must still notice a cancellation.
        let (outer, finished) =
            (options.context.callback.clone(), std::sync::Arc::new(AtomicUsize::new(0)));
        let counter = finished.clone();
        let quiet = options.clone().on_progress(move |_| {
            let progress = Progress::new(Stage::Folds, counter.load(Ordering::Relaxed), total);
            outer
                .as_ref()
                .map_or(std::ops::ControlFlow::Continue(()), |callback| callback(progress))
        });
        let run_fold = |index: usize| {
            let (deal, fold) = (&deals[index / self.folds], index % self.folds);
            let is_training = |row: usize| {
                if self.split == Split::Forward { deal[row] <= fold } else { deal[row] != fold }
            };
            let is_test =
                |row: usize| deal[row] == fold + usize::from(self.split == Split::Forward);
            let options = quiet.clone().seed(stream(options.context.seed, "fold", index).random());
            let fit = model
                .fit_with(&data.with_table(table.filter(is_training)).within(&whole), &options)?;
            // A class with one row cannot be both trained on and tested.
            let mut is_known = vec![true; table.len()];
            for target in fit.schema().targets.iter().filter(|own| !own.classes.is_empty()) {
                let values = &table.column(&target.name)?.values;
                for (row, class) in target.levels().indices(values).into_iter().enumerate() {
                    is_known[row] &= class != rvfl_data::UNSEEN || values.is_missing(row);
                }
            }
            let test = table.filter(|row| is_test(row) && is_known[row]);
            let mut warnings: Vec<Warning> =
                fit.warnings().iter().chain(left_out).cloned().collect();
            warnings.extend(
                (test.len() < (0..table.len()).filter(|&row| is_test(row)).count())
                    .then(|| Finding::UnscoredClasses.into()),
            );
            let (tally, mut by_target) = fit.tallies(&data.with_table(test), self.level)?;
            by_target.retain(|_| targets.len() > 1);
            options.context.report(
                Stage::Folds,
                finished.fetch_add(1, Ordering::Relaxed),
                total,
            )?;
            let (choice, converged) =
                ((fit.diagnostics().engine, fit.0.model.name.clone()), fit.diagnostics().converged);
            Ok(Fold { tally, by_target, choice, converged, warnings })
        };
        // One fold to a thread at a time: a thread that waits inside a fit must not start another.
        Ok(FoldScores::new(&in_turns(total, run_fold)?, &self.split))
    }

    /// For each row, a number that it shares with those that must be in its fold.
    fn units(&self, table: &Table, target: &str, data: &Data) -> Result<Vec<u32>> {
        match &self.split {
            Split::Group(column) => return Ok(table.complete(column)?.values.coded().1),
            Split::Forward => return Ok((0..table.len() as u32).collect()),
            Split::Random => {}
        }
        let Roles { weights, ignored, .. } = data.roles();
        let is_input =
            |name: &&str| *name != target && !weights.iter().chain(ignored).any(|own| own == name);
        let repeats = Repeats::new(
            table,
            table
                .columns
                .iter()
                .filter(|column| !column.is_index)
                .map(|column| column.name.as_str())
                .filter(is_input),
            Some(target),
            None,
        )?;
        let unit =
            |row: usize| if repeats.are_copies { repeats.firsts[repeats.groups[row]] } else { row };
        Ok((0..table.len()).map(|row| unit(row) as u32).collect())
    }

    /// Each row's fold. A forward split has one more, the first, which is only trained on.
    fn deal(
        &self,
        table: &Table,
        units: &[u32],
        strata: Option<&str>,
        seed: u64,
        repeat: usize,
    ) -> Result<Vec<usize>> {
        let rng = &mut stream(seed, "folds", repeat);
        let what =
            if matches!(self.split, Split::Group(_)) { "groups" } else { "rows with a target" };
        let mut sizes = std::collections::BTreeMap::<u32, usize>::new();
        units.iter().for_each(|unit| *sizes.entry(*unit).or_default() += 1);
        let parts = self.folds + usize::from(self.split == Split::Forward);
        if sizes.len() < parts {
            fail!(
                Data,
                "{} folds need at least {parts} {what}, but there are {}",
                self.folds,
                sizes.len()
            );
        }
        let mut order: Vec<u32> = sizes.keys().copied().collect();
        order.shuffle(rng);
        match (&self.split, strata) {
            (Split::Forward, _) => {
                return Ok(units.iter().map(|&rank| rank as usize * parts / sizes.len()).collect());
            }
            (Split::Random, Some(target)) => {
                let classes = table.column(target)?.values.coded().1;
                order.sort_by_key(|&row| classes[row as usize]);
            }
            _ => {}
        }
        let (mut loads, mut fold_of) = (vec![0; parts], std::collections::HashMap::new());
        for unit in order {
            let lightest = (0..parts).min_by_key(|&fold| loads[fold]).unwrap_or(0);
            loads[lightest] += sizes[&unit];
            fold_of.insert(unit, lightest);
        }
        Ok(units.iter().map(|unit| fold_of[unit]).collect())
    }
}

/// Each row's place among the distinct times.
fn ranks(table: &Table, time: &str) -> Result<Vec<u32>> {
    let times = table.complete(time).and_then(|_| table.numbers(time))?;
    let mut distinct = rvfl_core::stats::sorted(times.to_vec());
    distinct.dedup();
    Ok(times.iter().map(|time| distinct.partition_point(|other| other < time) as u32).collect())
}

/// What is kept of one fold's fit.
#[derive(Clone)]
struct Fold {
    tally: Tally,
    by_target: Vec<(String, Tally)>,
    /// The engine and the model's name.
    choice: (Engine, String),
    converged: bool,
    warnings: Vec<Warning>,
}

impl FoldScores {
    fn new(results: &[Fold], split: &Split) -> Self {
        const POLLED: usize = 100;
        let choices = || results.iter().take(POLLED).map(|fold| &fold.choice);
        let uses = |choice: &&(Engine, String)| choices().filter(|other| other == choice).count();
        let (engine, model) = choices().max_by_key(uses).expect("there are folds").clone();
        let warnings: IndexSet<&Warning> = results.iter().flat_map(|fold| &fold.warnings).collect();
        let folds: Vec<Scores> = results.iter().map(|fold| fold.tally.scores()).collect();
        let mut by_target = IndexMap::<&String, Vec<Fold>>::new();
        for fold in results {
            for (name, tally) in &fold.by_target {
                by_target.entry(name).or_default().push(Fold {
                    tally: tally.clone(),
                    by_target: Vec::new(),
                    ..fold.clone()
                });
            }
        }
        Self {
            targets: by_target
                .into_iter()
                .map(|(name, own)| (name.clone(), Self::new(&own, split)))
                .collect(),
            mean: results
                .iter()
                .map(|fold| &fold.tally)
                .fold(Tally::default(), Tally::merged)
                .scores(),
            sd: spread(&folds),
            folds,
            engine,
            model,
            split: split.clone(),
            converged: results.iter().all(|fold| fold.converged),
            warnings: warnings.into_iter().cloned().collect(),
        }
    }
}

/// Runs jobs on as many threads as there are, and returns their results or the first job's error.
fn in_turns<T: Send>(count: usize, job: impl Fn(usize) -> Result<T> + Sync) -> Result<Vec<T>> {
    let next = AtomicUsize::new(0);
    let worker = |_| {
        let claim = || Some(next.fetch_add(1, Ordering::Relaxed)).filter(|index| *index < count);
        let run = |index| (index, job(index).inspect_err(|_| next.store(count, Ordering::Relaxed)));
        std::iter::from_fn(claim).map(run).collect::<Vec<_>>()
    };
    let mut results: Vec<(usize, Result<T, Error>)> =
        (0..rayon::current_num_threads()).into_par_iter().flat_map_iter(worker).collect();
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

/// The sd of each score, over the folds that have it.
fn spread(folds: &[Scores]) -> Scores {
    let of = |score: fn(&Scores) -> Option<f64>| {
        Some(folds.iter().filter_map(score).collect::<Vec<_>>())
            .filter(|values| !values.is_empty())
            .map(|values| sd(&values))
    };
    Scores {
        rows: folds.iter().map(|fold| fold.rows).sum(),
        rmse: of(|fold| fold.rmse),
        r2: of(|fold| fold.r2),
        explained_variance: of(|fold| fold.explained_variance),
        log_likelihood: of(|fold| fold.log_likelihood),
        coverage: of(|fold| fold.coverage),
        accuracy: of(|fold| fold.accuracy),
        auc: of(|fold| fold.auc),
        brier: of(|fold| fold.brier),
    }
}
