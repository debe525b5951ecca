//! Reads from a table what a model of its series needs.

use super::structure::{Outline, Sizes};
use crate::timeline::Timeline;
use crate::{Data, Result};
use rvfl_core::stats::{mean, sd};
use rvfl_data::{Source, Steps, Table};
use std::collections::HashMap;

/// The mean length of a month, in days.
const MONTH: f64 = 30.436_875;
/// A season's cost is quadratic in its period. Bare numbers may count weeks of a year, but dates have the calendar's inputs
/// for anything longer than its months.
const LONGEST_PERIOD: [usize; 2] = [53, 12];
/// Beside processes, a map's cost is its rows times its features squared. So many rows afford all its usual hundred nodes.
const FULLY_MAPPED_ROWS: usize = 2_000;
const USUAL_NODES: usize = 100;
/// A long series' grown node makes up for the rest.
const FEWEST_NODES: usize = 20;
/// A map that reads the sites has a link for each, so their number times the rows is held to this.
const MOST_SITE_ENTRIES: usize = 500_000;
/// In days: the time of day, the week and the year.
const TURNS: [f64; 3] = [1.0, 7.0, 12.0 * MONTH];
/// A log that wanders faster has an sd of 1 within a dozen steps, and the target's mean is then all in its upper tail.
const LARGEST_LOG_CHANGE: f64 = 0.3;

impl Outline {
    /// `None` if the target never changes. Every row of the `table` has a target.
    pub fn new(
        data: &Data,
        table: &Table,
        target: &str,
        timeline: Timeline,
    ) -> Result<Option<Self>> {
        let (steps, runs) = (timeline.steps(table)?, timeline.runs(table)?);
        let (times, targets) = (table.numbers(&timeline.time)?, table.numbers(target)?);
        let changes = |values: &[f64]| -> Vec<(i64, f64)> {
            let of_pair = |&[earlier, later]: &[usize; 2]| {
                (steps.position(times[later]) as i64, values[later] - values[earlier])
            };
            runs.iter().flat_map(|run| run.array_windows()).map(of_pair).collect()
        };
        let is_date = table.column(&timeline.time)?.notation.is_date();
        let longest = (table.len() / runs.len() / 2).min(LONGEST_PERIOD[usize::from(is_date)]);
        let period = match is_date {
            true => calendar_period(&steps),
            false => clearest_period(&changes(targets), longest),
        };
        let period = period.filter(|period| (2..=longest).contains(period));
        let sizes = |values: Vec<f64>| {
            let (centre, spread) = (mean(&values), sd(&values));
            // An exact line or season has no other change, and the priors still need a size.
            let change =
                unseasonal_change(&changes(&values), period.unwrap_or(1)).max(1e-3 * spread);
            Sizes { mean: centre, sd: spread, change }
        };
        let (centre, spread) = (mean(targets), sd(targets));
        if spread <= 0.0 {
            return Ok(None);
        }
        let roles = data.roles();
        let taken = timeline.clone().columns();
        let is_taken = |name: &String| {
            name == target
                || taken
                    .iter()
                    .chain(&roles.weights)
                    .chain(&roles.ignored)
                    .any(|other| other == name)
        };
        let others: Vec<String> = table
            .columns
            .iter()
            .filter(|column| !column.is_index && !is_taken(&column.name))
            .map(|column| column.name.clone())
            .collect();
        let has_others = !others.is_empty();
        let has_calendar = is_date && !steps.is_in_months && (has_others || steps.length < MONTH);
        let is_periodic = has_calendar && !has_others && table.len() > FULLY_MAPPED_ROWS;
        let span = rvfl_core::stats::sorted(times.to_vec());
        let is_shown = |turn: &f64| {
            let is_season = period.is_some_and(|period| {
                (period as f64 * steps.length - turn).abs() < 0.5 * steps.length
            });
            is_periodic
                && !is_season
                && 2.0 * steps.length < *turn
                && 2.0 * turn <= span[span.len() - 1] - span[0]
        };
        let inputs = [
            (has_others, "x"),
            (has_calendar && !is_periodic, "calendar(date)"),
            (
                has_others
                    && !timeline.sites.is_empty()
                    && runs.len() * table.len() <= MOST_SITE_ENTRIES,
                "site",
            ),
        ];
        Ok(Some(Self {
            sites: runs.len(),
            others,
            middle: mean(times),
            step: steps.length * if steps.is_in_months { MONTH } else { 1.0 },
            period,
            turns: TURNS.into_iter().filter(is_shown).collect(),
            inputs: inputs.into_iter().filter_map(|(has, text)| has.then_some(text)).collect(),
            nodes: (table.len() > FULLY_MAPPED_ROWS).then(|| {
                (USUAL_NODES.pow(2) * FULLY_MAPPED_ROWS / table.len()).isqrt().max(FEWEST_NODES)
            }),
            standardised: Sizes {
                mean: 0.0,
                ..sizes(targets.iter().map(|y| (y - centre) / spread).collect())
            },
            logged: targets
                .iter()
                .all(|&y| y > 0.0)
                .then(|| sizes(targets.iter().map(|y| y.ln()).collect()))
                .filter(|logged| logged.change < LARGEST_LOG_CHANGE),
            timeline,
        }))
    }
}

/// The steps in a year of months, in a week of days or in a day of hours.
fn calendar_period(steps: &Steps) -> Option<usize> {
    let turn = match steps.length {
        _ if steps.is_in_months => 12.0,
        1.0.. => 7.0,
        _ => 1.0,
    };
    let period = turn / steps.length;
    ((period - period.round()).abs() < 1e-6).then_some(period.round() as usize)
}

/// Where times are bare numbers, the period whose means explain the changes best, by BIC.
fn clearest_period(changes: &[(i64, f64)], longest: usize) -> Option<usize> {
    let count = changes.len() as f64;
    let criterion = |period: usize| {
        2.0 * count * unseasonal_change(changes, period).ln() + period as f64 * count.ln()
    };
    (1..=longest).min_by(|&a, &b| criterion(a).total_cmp(&criterion(b)))
}

/// The root mean square of the changes, less what their place in the period explains.
fn unseasonal_change(changes: &[(i64, f64)], period: usize) -> f64 {
    let mut by_place = HashMap::<i64, Vec<f64>>::new();
    changes.iter().for_each(|&(position, change)| {
        by_place.entry(position.rem_euclid(period as i64)).or_default().push(change)
    });
    let means: HashMap<i64, f64> =
        by_place.iter().map(|(&place, own)| (place, mean(own))).collect();
    let overall = mean(&changes.iter().map(|(_, change)| *change).collect::<Vec<_>>());
    let square = |&(position, change): &(i64, f64)| {
        (change - means[&position.rem_euclid(period as i64)] + overall).powi(2)
    };
    mean(&changes.iter().map(square).collect::<Vec<_>>()).sqrt()
}
