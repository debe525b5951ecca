//! A date's place in the calendar, as inputs.

use super::{Coding, Input, Slot};
use rvfl_data::ColumnSurvey;

const DAYS_IN_YEAR: f64 = 365.2425;
const DAYS_IN_MONTH: f64 = DAYS_IN_YEAR / 12.0;
/// With fewer turns than this, a season cannot be told from a trend.
const LEAST_TURNS: f64 = 1.5;
/// A single day of the month is seen once a turn, so it needs more of them.
const LEAST_MONTHS: f64 = 3.0;

/// The time of day, the weekday, the day of the month and the season, as far as a column of dates shows them.
pub fn inputs(column: &ColumnSurvey) -> Vec<Input> {
    let span = if column.notation.is_date() { column.numbers.width() } else { 0.0 };
    // In a monthly series, the day says nothing that the month does not.
    let has_days = column.numbers.weight > 2.0 * span / DAYS_IN_MONTH;
    let cycles =
        [(has_days, 7.0, 1.0), (true, DAYS_IN_YEAR, 0.0), (column.has_fractions, 1.0, 0.0)];
    let shown = cycles
        .into_iter()
        .filter(|&(is_shown, period, _)| is_shown && span >= LEAST_TURNS * period);
    let mut inputs: Vec<Input> =
        shown.map(|(_, period, step)| Input::cycle(&column.name, period, step)).collect();
    if has_days && span >= LEAST_MONTHS * DAYS_IN_MONTH {
        let slot = Slot {
            fill: 0.5 * DAYS_IN_MONTH,
            shift: 0.5 * DAYS_IN_MONTH,
            scale: DAYS_IN_MONTH / 12.0_f64.sqrt(),
        };
        inputs.push(Input {
            name: column.name.clone(),
            coding: Coding::DayOfMonth,
            slots: vec![slot; 2],
        });
    }
    inputs
}
