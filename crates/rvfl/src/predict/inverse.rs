//! Calibration: the posterior of one input, given a row's target and its other inputs.

use super::{Purpose, Subject, check_probability};
use crate::{Data, Finding, Fit, Interval, Result, Warning};
use rayon::prelude::*;
use rvfl_core::stats::{Running, largest, sorted};
use rvfl_core::{fail, listed};
use rvfl_data::{Column, Table};

/// Points in each pass over the range. The first is even, and each later one goes where the mass is.
const POINTS: usize = 64;
const REFINEMENTS: usize = 3;

/// What [`Fit::invert`] found.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Inversion {
    /// One for each row, and `None` where the target is missing.
    pub rows: Vec<Option<Inverse>>,
    /// Of readings that lie beyond the curve.
    pub warnings: Vec<Warning>,
}

/// The posterior of one row's input.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Inverse {
    /// Its mean.
    pub mean: f64,
    /// Its standard deviation.
    pub sd: f64,
    /// Its median.
    pub median: f64,
    /// Its central interval.
    pub interval: Interval,
}

impl Fit {
    /// Reads the fit backwards, as a calibration curve is: the value of `column` behind each row's target. It includes the
    /// reading's own noise. The prior is flat over the training range.
    pub fn invert(&self, column: &str, data: &Data, level: f64) -> Result<Inversion> {
        check_probability("level", level)?;
        self.require_uncertainty()?;
        self.require_independent_rows("an inverse")?;
        self.check_scorable()?;
        let target = self.only_target()?;
        let Some(column) = self.columns().into_iter().find(|own| own.eq_ignore_ascii_case(column))
        else {
            fail!(
                Usage,
                "predictions do not depend on `{column}`; they read {}",
                listed(self.columns())
            )
        };
        let profiled = self
            .0
            .record
            .profiles
            .0
            .get(column)
            .map(|profile| [profile.numbers.least, profile.numbers.most]);
        let range = self.encoded_range(column).or(profiled);
        let Some(range) =
            range.filter(|[least, most]| least < most && self.levels_of(column).is_none())
        else {
            fail!(
                Usage,
                "only a number that varied in training can be inverted, and the fit has no range of `{column}`"
            )
        };
        let mut table = self.table_of(data)?;
        table.columns.retain(|own| !own.name.eq_ignore_ascii_case(column));
        let observed = self.observed(target, &table)?;
        let of_row = |row: usize| {
            let reading = Reading {
                fit: self,
                target,
                row: table.take([row].into_iter()),
                column,
                observed: observed[row],
            };
            (!observed[row].is_nan()).then(|| reading.invert(range, level)).transpose()
        };
        let found: Vec<Option<(Inverse, bool)>> =
            (0..table.len()).into_par_iter().map(of_row).collect::<Result<_>>()?;
        let beyond: Vec<usize> =
            (0..found.len()).filter(|&row| matches!(found[row], Some((_, true)))).collect();
        let warning = beyond.first().map(|&row| {
            Finding::BeyondCurve {
                column: column.into(),
                rows: beyond.len(),
                place: table.place(row),
            }
            .into()
        });
        Ok(Inversion {
            rows: found.into_iter().map(|row| Some(row?.0)).collect(),
            warnings: Vec::from_iter(warning),
        })
    }
}

struct Reading<'a> {
    fit: &'a Fit,
    target: usize,
    /// Without the column.
    row: Table,
    column: &'a str,
    observed: f64,
}

/// A value of the input, the reading's log density there, and whether the curve is above the reading.
type Point = (f64, f64, bool);

impl Reading<'_> {
    /// Also says whether the reading is beyond the curve.
    fn invert(&self, [least, most]: [f64; 2], level: f64) -> Result<(Inverse, bool)> {
        let shares = || (0..=POINTS).map(|point| point as f64 / POINTS as f64);
        // Doses often span decades, with the curve's rise in the first.
        let near_least = shares().map(|share| share.powi(6));
        let mut points = self.at(sorted(
            shares().chain(near_least).map(|share| least + (most - least) * share).collect(),
        ))?;
        for _ in 0..REFINEMENTS {
            // A cell counts by its higher end, which may hide a peak.
            let cumulative = Cumulative::new(&points, f64::max);
            points.extend(self.at(
                shares().map(|share| cumulative.quantile(share).clamp(least, most)).collect(),
            )?);
            points.sort_by(|a, b| a.0.total_cmp(&b.0));
        }
        let cumulative = Cumulative::new(&points, f64::midpoint);
        if !cumulative.total().is_normal() {
            fail!(
                Data,
                "no value of `{}` in its training range could give the target in {}",
                self.column,
                self.row.place(0)
            );
        }
        let mut moments = Running::default();
        for [(from, below), (to, through)] in cumulative.0.array_windows() {
            moments = moments.merged(Running::from_moments(
                through - below,
                from.midpoint(*to),
                (to - from).powi(2) / 12.0,
            ));
        }
        let [lower, median, upper] =
            [0.5 - 0.5 * level, 0.5, 0.5 + 0.5 * level].map(|share| cumulative.quantile(share));
        let is_beyond =
            self.fit.predicts_numbers() && points.iter().all(|point| point.2 == points[0].2);
        Ok((
            Inverse {
                mean: moments.mean,
                sd: moments.variance().sqrt(),
                median,
                interval: Interval { lower, upper },
            },
            is_beyond,
        ))
    }

    fn at(&self, inputs: Vec<f64>) -> Result<Vec<Point>> {
        let mut table = self.row.take(std::iter::repeat_n(0, inputs.len()));
        table.columns.push(Column::new(self.column.into(), inputs.clone().into()).into());
        let rows = self.fit.forecast(&table, Subject::Recorded(self.target), Purpose::Marginal)?;
        let point = |(input, row): (f64, &super::Predictive)| {
            (input, row.log_density(self.observed), row.typical() > self.observed)
        };
        Ok(inputs.into_iter().zip(&rows).map(point).collect())
    }
}

/// Each value, with the mass up to it.
struct Cumulative(Vec<(f64, f64)>);

impl Cumulative {
    /// `height` gives a cell's from those at its ends.
    fn new(points: &[Point], height: fn(f64, f64) -> f64) -> Self {
        let top = largest(points.iter().map(|point| point.1));
        let mut knots = vec![(points[0].0, 0.0)];
        for [from, to] in points.array_windows() {
            let mass = (to.0 - from.0) * height((from.1 - top).exp(), (to.1 - top).exp());
            knots.push((to.0, knots[knots.len() - 1].1 + mass));
        }
        Self(knots)
    }

    fn total(&self) -> f64 {
        self.0[self.0.len() - 1].1
    }

    fn quantile(&self, share: f64) -> f64 {
        let mass = share * self.total();
        let upper = self.0.partition_point(|knot| knot.1 < mass).clamp(1, self.0.len() - 1);
        let (from, to) = (self.0[upper - 1], self.0[upper]);
        if to.1 > from.1 {
            from.0 + (to.0 - from.0) * (mass - from.1) / (to.1 - from.1)
        } else {
            from.0
        }
    }
}
