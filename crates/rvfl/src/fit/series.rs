//! What a fit says of its rows in order of time: their residuals' autocorrelation, and the times that come next.

use super::Fit;
use crate::timeline::Timeline;
use crate::{Data, Finding, Result, Warning};
use rvfl_core::fail;
use rvfl_core::stats::mean;
use rvfl_data::{Column, Source, Table, Values};
use rvfl_lang::ProcessKind;
use rvfl_linalg::dot;

impl Fit {
    /// The column of times, then any that tell series apart: those that the model names or, failing that, those by which the rows
    /// of `data` are a series. Empty if there are none.
    pub fn time_columns(&self, data: &Data) -> Result<Vec<String>> {
        Ok(self
            .timeline(&self.reread(data))?
            .map(|timeline| timeline.columns())
            .unwrap_or_default())
    }

    pub(crate) fn timeline(&self, data: &Data) -> Result<Option<Timeline>> {
        let program = self.program();
        let Some(time) = program.times().max_by_key(|time| time.columns().count()) else {
            let targets: Vec<&str> =
                self.schema().targets.iter().map(|target| target.name.as_str()).collect();
            return Timeline::find(data, &targets);
        };
        let mut headers = time.columns().map(|column| program.columns[column].header.clone());
        Ok(headers.next().map(|time| Timeline { time, sites: headers.collect() }))
    }

    /// The names of the model's processes in time, each of which can be [predicted](Self::predict_value) as a `let` can.
    pub fn components(&self) -> Vec<&str> {
        let in_time =
            self.program().processes.iter().filter(|process| process.kind.table().is_none());
        in_time.map(|process| self.program().parameters[process.parameter].name.as_str()).collect()
    }

    /// Whether the model has a `lag` or a `reservoir`.
    pub fn reads_its_past(&self) -> bool {
        self.program().series().is_some()
    }

    /// For each series in `data`, a row for each of so many `steps` after its last. They have only the
    /// [time columns](Self::time_columns).
    pub fn next_times(&self, data: &Data, steps: usize) -> Result<Data> {
        let data = self.reread(data);
        let Some(timeline) = self.timeline(&data)? else {
            fail!(Data, "the rows are not a series, so no time comes next")
        };
        let table = data.table()?;
        let (spacing, times) = (timeline.steps(&table)?, table.numbers(&timeline.time)?);
        let lasts: Vec<usize> =
            timeline.runs(&table)?.iter().filter_map(|run| run.last().copied()).collect();
        let later = |&last: &usize| {
            (1..=steps).map(move |step| spacing.time(spacing.position(times[last]) + step as f64))
        };
        let later = Values::from(lasts.iter().flat_map(later).collect::<Vec<_>>());
        let rows = || lasts.iter().flat_map(|&last| std::iter::repeat_n(last, steps));
        let mut columns: Vec<Column> = vec![table.column(&timeline.time)?.with_values(later)];
        for site in &timeline.sites {
            columns.push(table.column(site)?.take(rows()));
        }
        let places =
            (1..=(lasts.len() * steps) as u32).map(|row| [row, row]).collect::<Vec<_>>().into();
        Ok(Data::new().with_table(Table {
            columns: columns.into_iter().map(Into::into).collect(),
            places,
            ..Table::default()
        }))
    }

    /// The correlation of the residuals with those 1, 2, … `lags` rows earlier in their series. Empty if the rows are not a series.
    pub fn autocorrelations(&self, data: &Data, lags: usize) -> Result<Vec<f64>> {
        let data = self.one_step().scored(data)?;
        let Some(timeline) = self.timeline(&data)? else { return Ok(Vec::new()) };
        let residuals = self.residuals_in_order(&data, &timeline, usize::MAX)?;
        Ok((1..=lags).map_while(|lag| autocorrelation(&residuals, lag)).collect())
    }

    /// For each series, up to the `most` rows in all. Where a time has several rows, theirs are averaged.
    fn residuals_in_order(
        &self,
        data: &Data,
        timeline: &Timeline,
        most: usize,
    ) -> Result<Vec<Vec<f64>>> {
        let table = self.schema().labelled(data).table()?;
        let mut runs = timeline.runs(&table)?;
        let mut left = most;
        for run in &mut runs {
            run.drain(..run.len().saturating_sub(left));
            left -= run.len();
        }
        let rows = data.with_table(table.take(runs.concat().into_iter()));
        let (observed, predicted) = (self.observations(&rows)?, self.predict(&rows)?.points()?);
        let mut residuals =
            observed.iter().zip(predicted).map(|(observed, predicted)| observed - predicted);
        let times = table.numbers(&timeline.time)?;
        let mut of_run = |run: &Vec<usize>| {
            let at_times = run.chunk_by(|&a, &b| times[a] == times[b]);
            at_times
                .map(|rows| mean(&residuals.by_ref().take(rows.len()).collect::<Vec<_>>()))
                .collect()
        };
        Ok(runs.iter().map(&mut of_run).collect())
    }

    /// On the training rows, if they are a series whose residuals are clearly alike.
    pub(crate) fn autocorrelation_warning(&self, training: &Data) -> Option<Warning> {
        /// They give a correlation to 0.02.
        const JUDGED_ROWS: usize = 2_000;
        /// It makes a mean's interval a quarter too short.
        const NOTABLE: f64 = 0.3;
        /// Noise passes this once in 30,000 fits.
        const STANDARD_ERRORS: f64 = 4.0;
        // Such a process has taken up whatever successive rows share.
        let wanders = self
            .program()
            .processes
            .iter()
            .any(|own| matches!(own.kind, ProcessKind::Walk | ProcessKind::Autoregressive));
        let is_judged = !wanders
            && !training.is_streamed()
            && self.predicts_numbers()
            && self.targets().len() == 1;
        let timeline = is_judged.then(|| self.timeline(training))?.ok()??;
        let residuals = self.residuals_in_order(training, &timeline, JUDGED_ROWS).ok()?;
        let count: usize = residuals.iter().map(Vec::len).sum();
        let least = NOTABLE.max(STANDARD_ERRORS / (count as f64).sqrt());
        let correlation =
            autocorrelation(&residuals, 1).filter(|&correlation| correlation > least)?;
        Some(Finding::Autocorrelated { column: timeline.time, correlation }.into())
    }
}

/// Pooled over the series. `None` if none is so long, or nothing varies.
fn autocorrelation(series: &[Vec<f64>], lag: usize) -> Option<f64> {
    let centre = mean(&series.concat());
    let centred: Vec<Vec<f64>> =
        series.iter().map(|own| own.iter().map(|value| value - centre).collect()).collect();
    let products = |lag: usize| {
        centred
            .iter()
            .filter(|own| own.len() > lag)
            .map(|own| dot(&own[lag..], &own[..own.len() - lag]))
            .reduce(|a, b| a + b)
    };
    Some(products(lag)? / products(0)?).filter(|correlation| correlation.is_finite())
}
