//! Reads one cell as a date or a time, in days since 1970.

use crate::DateOrder;
use jiff::SignedDuration;
use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::temporal::Pieces;

const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);

pub(crate) const MILLISECONDS_PER_DAY: f64 = 86_400_000.0;
const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const SEPARATORS: [char; 5] = ['/', '-', '.', ' ', ','];

/// Every format goes through this, so that one instant is one float.
pub(crate) fn days(milliseconds: i64) -> f64 {
    milliseconds as f64 / 1e3 / (MILLISECONDS_PER_DAY / 1e3)
}

pub(crate) fn civil_days(time: DateTime) -> f64 {
    days(time.duration_since(EPOCH).as_millis() as i64)
}

pub(crate) fn civil_time(days: f64) -> Option<DateTime> {
    EPOCH
        .checked_add(SignedDuration::from_millis((days * MILLISECONDS_PER_DAY).round() as i64))
        .ok()
}

/// The date, with its time unless that is midnight; empty if it is missing.
pub fn iso_text(days: f64) -> String {
    match civil_time(days) {
        Some(time) if time.time() == Time::midnight() && !days.is_nan() => time.date().to_string(),
        _ => iso_time_text(days),
    }
}

/// As [`iso_text`], with any time.
pub(crate) fn iso_time_text(days: f64) -> String {
    match civil_time(days) {
        _ if days.is_nan() => String::new(),
        Some(time) => time.to_string(),
        None => days.to_string(),
    }
}

/// Exactly `2024-03-01`.
pub(super) fn bare_days(cell: &[u8]) -> Option<f64> {
    let &[y1, y2, y3, y4, b'-', m1, m2, b'-', d1, d2] = cell else { return None };
    let pair = |tens: u8, ones: u8| {
        Some((char::from(tens).to_digit(10)? * 10 + char::from(ones).to_digit(10)?) as i8)
    };
    let year = 100 * i16::from(pair(y1, y2)?) + i16::from(pair(y3, y4)?);
    let date = Date::new(year, pair(m1, m2)?, pair(d1, d2)?).ok()?;
    Some(days(date.duration_since(Date::constant(1970, 1, 1)).as_secs() * 1_000))
}

/// `2024-03-01`, perhaps with a time of day and an offset. The time is that of its own clock.
pub(super) fn iso_days(cell: &str) -> Option<f64> {
    let pieces = iso_pieces(cell)?;
    Some(civil_days(pieces.date().to_datetime(pieces.time().unwrap_or_default())))
}

/// That of an ISO time which states one, in seconds east of UTC.
pub(super) fn iso_offset(cell: &str) -> Option<i32> {
    let time = cell.get("2024-03-01T".len()..)?;
    time.contains(['Z', 'z', '+', '-'])
        .then(|| iso_pieces(cell))??
        .to_numeric_offset()
        .map(|offset| offset.seconds())
}

fn iso_pieces(cell: &str) -> Option<Pieces<'_>> {
    (cell.as_bytes().get(4) == Some(&b'-')).then(|| Pieces::parse(cell).ok())?
}

/// An ISO date, or one in this order, perhaps with a time of day.
pub(super) fn parse(cell: &str, order: Option<DateOrder>) -> Option<f64> {
    iso_days(cell).or_else(|| {
        let time_start = cell.find(':').map(|colon| cell[..colon].rfind(' ').unwrap_or(0));
        let (date, time) = cell.split_at(time_start.unwrap_or(cell.len()));
        Some(civil_days(local_date(date, order?)?.to_datetime(time_of_day(time.trim())?)))
    })
}

fn time_of_day(text: &str) -> Option<Time> {
    let formats = ["%H:%M", "%H:%M:%S%.f", "%I:%M %p", "%I:%M:%S %p"];
    match text {
        "" => Some(Time::midnight()),
        _ => formats.iter().find_map(|format| Time::strptime(format, text).ok()),
    }
}

/// From 1, for an English month's name or its first three letters or more.
fn month(part: &str) -> Option<i8> {
    let is_named =
        |name: &&str| name.get(..part.len()).is_some_and(|start| start.eq_ignore_ascii_case(part));
    (part.len() >= 3).then(|| MONTHS.iter().position(is_named))?.map(|index| index as i8 + 1)
}

fn local_date(text: &str, order: DateOrder) -> Option<Date> {
    let parts: Vec<&str> = text.split(SEPARATORS).filter(|part| !part.is_empty()).collect();
    // A month's name or a whole year in front settles the order.
    let [year, named_month, day] = match (&parts[..], order) {
        (&[month, year], _) if year.len() == 4 => [year, month, "1"],
        (&[year, month], _) if year.len() == 4 => [year, month, "1"],
        (&[year, month, day], _) if year.len() == 4 => [year, month, day],
        (&[name, day, year], _) if month(name).is_some() => [year, name, day],
        (&[day, name, year], _) if month(name).is_some() => [year, name, day],
        (&[day, month, year], DateOrder::DayMonthYear) => [year, month, day],
        (&[month, day, year], DateOrder::MonthDayYear) => [year, month, day],
        (&[year, month, day], DateOrder::YearMonthDay) if day.len() <= 2 => [year, month, day],
        _ => return None,
    };
    let year = match (year.len(), year.parse::<i16>().ok()?) {
        // The century of a short year, as POSIX has it.
        (2, short @ ..69) => short + 2000,
        (2, short) => short + 1900,
        (4, year) => year,
        _ => return None,
    };
    Date::new(year, month(named_month).or_else(|| named_month.parse().ok())?, day.parse().ok()?)
        .ok()
}

/// The order under which all these cells are dates, unless another would make them other dates.
pub(super) fn only_order<'a>(cells: impl Iterator<Item = &'a str> + Clone) -> Option<DateOrder> {
    let orders = [DateOrder::DayMonthYear, DateOrder::MonthDayYear, DateOrder::YearMonthDay];
    let read = |order| cells.clone().map(move |cell| parse(cell, Some(order)));
    let mut possible = orders.into_iter().filter(|&order| read(order).all(|days| days.is_some()));
    let first = possible.next()?;
    possible.all(|other| read(other).eq(read(first))).then_some(first)
}

/// Whether a cell is written like a date or a time of day, in any order of its parts.
pub(super) fn is_date_like(cell: &str) -> bool {
    let is_number = |part: &str| part.len() <= 4 && part.bytes().all(|byte| byte.is_ascii_digit());
    let is_suffix = |part: &str| ["am", "pm"].iter().any(|own| own.eq_ignore_ascii_case(part));
    let parts =
        || cell.split(|c| c == ':' || SEPARATORS.contains(&c)).filter(|part| !part.is_empty());
    let numbers = parts().filter(|part| is_number(part)).count();
    let months = parts().filter(|part| month(part).is_some()).count();
    let is_complete =
        numbers + months + parts().filter(|part| is_suffix(part)).count() == parts().count();
    iso_days(cell).is_some()
        || is_complete
            && numbers > 0
            && (numbers > 2 || months > 0 || numbers == 2 && cell.contains(':'))
}
