//! Tells whether a table's rows are a series, or a panel of series.

use crate::{Data, Result};
use rvfl_data::{Column, Doubt, Source, Steps, Table, Values};
use std::collections::BTreeMap;

/// Evenly spaced numbers may as well be doses, so they count as times only under one of these names.
const TIME_NAMES: [&str; 10] =
    ["time", "t", "date", "year", "quarter", "month", "week", "day", "period", "timestamp"];
/// Fewer times show no dynamics.
const LEAST_TIMES: usize = 12;
/// Working days fill 0.71 of their steps. Dates that fill under half are of events.
const LEAST_FILLED: f64 = 0.5;

#[derive(Debug, Clone)]
pub(crate) struct Timeline {
    pub time: String,
    /// The columns that tell series apart.
    pub sites: Vec<String>,
}

impl Timeline {
    /// By a column with one row for each time, or with one for each time and each label of another.
    pub fn find(data: &Data, targets: &[&str]) -> Result<Option<Self>> {
        let (head, roles) = (data.head(), data.roles());
        let is_input = |column: &&Column| {
            !targets.contains(&column.name.as_str())
                && !roles.weights.iter().chain(&roles.ignored).any(|name| *name == column.name)
                && !column.is_index
        };
        let is_complete = |column: &&Column| head.complete(&column.name).is_ok();
        let inputs = || head.columns.iter().map(|column| &**column).filter(is_input);
        let is_time = |column: &&Column| {
            let has_numbers = matches!(
                (&column.values, &column.doubt),
                (Values::Numbers(_), None | Some(Doubt::LocalDates))
            );
            has_numbers
                && (column.notation.is_date()
                    || TIME_NAMES.iter().any(|name| name.eq_ignore_ascii_case(&column.name)))
        };
        let mut times: Vec<&Column> = inputs().filter(is_time).filter(is_complete).collect();
        if times.is_empty() || data.is_streamed() {
            return Ok(None);
        }
        times.sort_by_key(|column| !column.notation.is_date());
        let labels = inputs()
            .filter(|column| matches!(column.values, Values::Text { .. }))
            .filter(is_complete);
        for sites in [Vec::new()].into_iter().chain(labels.map(|column| vec![column.name.clone()]))
        {
            for time in &times {
                let timeline = Self { time: time.name.clone(), sites: sites.clone() };
                if timeline.is_regular(head)? {
                    return Ok(Some(timeline));
                }
            }
        }
        Ok(None)
    }

    pub fn is_regular(&self, table: &Table) -> Result<bool> {
        let (runs, times) = (self.runs(table)?, table.numbers(&self.time)?);
        if table.len() < LEAST_TIMES * runs.len().max(1)
            || runs.iter().flat_map(|run| run.array_windows()).any(|&[a, b]| times[a] == times[b])
        {
            return Ok(false);
        }
        let steps = self.steps(table)?;
        let span = |run: &Vec<usize>| {
            1.0 + steps.position(times[run[run.len() - 1]]) - steps.position(times[run[0]])
        };
        Ok(times.iter().all(|&time| steps.position(time).fract() == 0.0)
            && table.len() as f64 >= LEAST_FILLED * runs.iter().map(span).sum::<f64>())
    }

    pub fn columns(self) -> Vec<String> {
        [vec![self.time], self.sites].concat()
    }

    pub fn steps(&self, table: &Table) -> Result<Steps> {
        Ok(Steps::new(table.numbers(&self.time)?, table.column(&self.time)?.notation.is_date()))
    }

    /// Each series' rows, in order of time.
    pub fn runs(&self, table: &Table) -> Result<Vec<Vec<usize>>> {
        let times = table.complete(&self.time).and_then(|_| table.numbers(&self.time))?;
        let codes = self
            .sites
            .iter()
            .map(|site| Ok(table.column(site)?.values.coded().1))
            .collect::<Result<Vec<_>>>()?;
        let mut runs = BTreeMap::<Vec<u32>, Vec<usize>>::new();
        (0..table.len()).for_each(|row| {
            runs.entry(codes.iter().map(|codes| codes[row]).collect()).or_default().push(row)
        });
        runs.values_mut().for_each(|run| run.sort_by(|&a, &b| times[a].total_cmp(&times[b])));
        Ok(runs.into_values().collect())
    }
}
