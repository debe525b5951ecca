//! Section V-A's repeated 10-fold cross-validation, with section V-E's junk rows if wanted.

use super::methods::Method;
use crate::datasets::{Junk, fold, load, range, spoil, with_ranges_of};
use crate::papers::{Settings, each};
use crate::tally::median;
use anyhow::{Context, Result};
use rvfl::{Data, Fit};
use std::time::Instant;

pub const FOLDS: usize = 10;
const TIMED_FOLDS: usize = 3;

/// What one fold's fit achieved on its held-out rows.
pub struct Outcome {
    pub r2: f64,
    pub explained_variance: f64,
    /// Of the target scaled to [0, 1].
    pub squared_error: f64,
    /// Of 90% intervals; a baseline has none.
    pub coverage: Option<f64>,
    pub percent_removed: f64,
    pub is_trustworthy: bool,
}

/// What a fit is given beside a fold's training rows.
#[derive(Clone, Copy)]
pub enum Extra {
    Nothing,
    /// The range of each input over the whole table, as when it is scaled before it is split.
    Ranges,
    JunkRows,
}

pub struct Protocol {
    name: &'static str,
    data: Data,
    runs: usize,
    extra: Extra,
}

impl Protocol {
    pub fn new(settings: &Settings, name: &'static str, extra: Extra) -> Result<Self> {
        let data = load(&settings.data, &format!("{name}.csv"))?;
        Ok(Self { name, data, runs: settings.trials(FOLDS), extra })
    }

    pub fn run(&self, method: &Method) -> Result<Vec<Outcome>> {
        let target = self.data.names().last().copied().context("the table has no columns")?;
        let targets = range(&self.data.numbers(target)?);
        each(self.name, self.runs, |run| {
            let (training, test) = self.split(run)?;
            let fit = fit(method, &training, run)?;
            let (scores, map) = (fit.score(&test, 0.9)?, &fit.summary().maps[0]);
            let rmse = scores.rmse.context("no RMSE")?;
            Ok(Outcome {
                r2: scores.r2.context("no R²")?,
                explained_variance: scores.explained_variance.context("no explained variance")?,
                squared_error: (rmse / (targets.end() - targets.start())).powi(2),
                coverage: scores.coverage,
                percent_removed: 100.0 * (1.0 - map.active as f64 / map.features as f64),
                is_trustworthy: fit.diagnostics().trustworthy,
            })
        })
    }

    /// The median time of a fit. These fits run one at a time, so that each has every core.
    pub fn seconds(&self, method: &Method) -> Result<f64> {
        let time = |run: usize| {
            let ((training, _), start) = (self.split(run)?, Instant::now());
            fit(method, &training, run)?;
            Ok(start.elapsed().as_secs_f64())
        };
        Ok(median((0..self.runs.min(TIMED_FOLDS)).map(time).collect::<Result<_>>()?))
    }

    fn split(&self, run: usize) -> Result<(Data, Data)> {
        let (training, test) = fold(&self.data, run % FOLDS, FOLDS, (run / FOLDS) as u64)?;
        let training = match self.extra {
            Extra::Nothing => training,
            Extra::Ranges => with_ranges_of(&self.data, &training)?,
            Extra::JunkRows => spoil(&training, Junk::ExtraRows, run as u64)?,
        };
        Ok((training, test))
    }
}

fn fit(method: &Method, training: &Data, run: usize) -> Result<Fit> {
    Ok(method.model.fit_with(training, &method.options.clone().seed(run as u64))?)
}
