//! Times as numbers of steps. The step is the commonest gap, by the calendar.

use crate::read::{civil_days, civil_time};
use jiff::ToSpan;
use jiff::civil::Date;
use rvfl_core::stats::{median, sorted};

/// The first or the last working day of a month moves by up to this many days.
const DRIFT_IN_MONTH: i8 = 4;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Steps {
    /// The time at position 0.
    pub origin: f64,
    /// In the times' own units, or in months.
    pub length: f64,
    pub is_in_months: bool,
}

impl Steps {
    /// Times that were rounded for printing, such as 1959.0833, miss their step by up to this share of it.
    pub const ROUNDING: f64 = 0.02;

    /// Of these times, in any order and with any repeats. Dates are in days since 1970.
    pub fn new(times: &[f64], is_date: bool) -> Self {
        let mut times = sorted(times.to_vec());
        times.dedup();
        let origin = times.first().copied().unwrap_or(0.0);
        let months = is_date.then(|| months(&times)).flatten();
        Self {
            origin,
            length: commonest_gap(months.as_ref().unwrap_or(&times)),
            is_in_months: months.is_some(),
        }
    }

    /// A time in the units of the step's length.
    pub fn in_own_units(&self, time: f64) -> f64 {
        match self.is_in_months {
            true => civil_time(time).map_or(f64::NAN, |time| month_number(time.date())),
            false => time,
        }
    }

    pub fn position(&self, time: f64) -> f64 {
        let position = (self.in_own_units(time) - self.in_own_units(self.origin)) / self.length;
        if (position - position.round()).abs() < Steps::ROUNDING {
            position.round() + 0.0
        } else {
            position
        }
    }

    pub fn time(&self, position: f64) -> f64 {
        if !self.is_in_months {
            return self.origin + position * self.length;
        }
        let later = || {
            let origin = civil_time(self.origin)?;
            let later = origin
                .checked_add(0.months().try_months((position * self.length) as i64).ok()?)
                .ok()?;
            Some(if origin == origin.last_of_month() { later.last_of_month() } else { later })
        };
        later().map_or(f64::NAN, civil_days)
    }
}

/// A date's day of the month, and how many days of that month are left.
pub fn day_of_month(days: f64) -> Option<[i8; 2]> {
    let date = civil_time(days).filter(|_| !days.is_nan())?.date();
    Some([date.day(), date.days_in_month() - date.day()])
}

fn month_number(date: Date) -> f64 {
    12.0 * f64::from(date.year()) + f64::from(date.month())
}

/// That of each of these increasing dates, if each has its own month and all keep to one part of it.
fn months(dates: &[f64]) -> Option<Vec<f64>> {
    let months: Vec<f64> = dates
        .iter()
        .map(|&date| Some(month_number(civil_time(date)?.date())))
        .collect::<Option<_>>()?;
    let days: Vec<[i8; 2]> = dates.iter().filter_map(|&date| day_of_month(date)).collect();
    let drift = |end: usize| {
        Some(days.iter().map(|day| day[end]).max()? - days.iter().map(|day| day[end]).min()?)
    };
    let keeps_its_day = drift(0)?.min(drift(1)?) <= DRIFT_IN_MONTH;
    (keeps_its_day && months.len() > 1 && months.is_sorted_by(|a, b| a < b)).then_some(months)
}

/// Between these increasing values: the shortest of the commonest, or the median if none is common.
fn commonest_gap(values: &[f64]) -> f64 {
    /// Among gaps at random, about one in a hundred falls within the rounding of another.
    const COMMON_SHARE: f64 = 0.1;
    let gaps = sorted(values.windows(2).map(|pair| pair[1] - pair[0]).collect());
    let like = |gap: f64| {
        gaps.partition_point(|&other| other < gap)
            ..gaps.partition_point(|&other| other <= gap * (1.0 + Steps::ROUNDING))
    };
    let Some(commonest) =
        gaps.iter().rev().map(|&gap| like(gap)).max_by_key(ExactSizeIterator::len)
    else {
        return 1.0;
    };
    if (commonest.len() as f64) < COMMON_SHARE * gaps.len() as f64 {
        return median(gaps);
    }
    let rough = rvfl_core::stats::mean(&gaps[commonest]);
    // The whole span has the least rounding in it.
    let is_regular =
        gaps.iter().all(|gap| (gap / rough - (gap / rough).round()).abs() < Steps::ROUNDING);
    if is_regular {
        gaps.iter().sum::<f64>() / gaps.iter().map(|gap| (gap / rough).round()).sum::<f64>()
    } else {
        rough
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn days(year: i16, month: i8, day: i8) -> f64 {
        civil_days(Date::constant(year, month, day).into())
    }

    #[test]
    fn the_ends_of_quarters_are_one_step_apart() {
        let ends = [days(2020, 6, 30), days(2020, 9, 30), days(2020, 12, 31), days(2021, 6, 30)];
        let steps = Steps::new(&ends, true);
        assert_eq!(ends.map(|end| steps.position(end)), [0.0, 1.0, 2.0, 4.0]);
        assert_eq!(steps.time(3.0), days(2021, 3, 31));
    }

    #[test]
    fn four_weeks_are_not_a_month() {
        let dates: Vec<f64> =
            (0..10).map(|step| days(2020, 1, 25) + 28.0 * f64::from(step)).collect();
        assert_eq!(
            Steps::new(&dates, true),
            Steps { origin: dates[0], length: 28.0, is_in_months: false }
        );
    }

    #[test]
    fn rounded_times_keep_whole_positions_far_from_the_origin() {
        let time = |step: i32| ((1959.0 + f64::from(step) / 12.0) * 1e3).round() / 1e3;
        let steps =
            Steps::new(&(0..400).filter(|step| step % 7 != 3).map(time).collect::<Vec<_>>(), false);
        assert_eq!(steps.position(time(500)), 500.0);
    }
}
