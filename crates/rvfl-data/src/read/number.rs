//! Reads one cell as a number, a date or a missing value.

const MISSING_WORDS: [&str; 8] = ["", "?", "NA", "NaN", "N/A", "#N/A", "null", "<NA>"];
const UNITS: [char; 5] = ['%', '$', '€', '£', '¥'];
const GROUP_SEPARATORS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '’'];

pub(super) fn is_missing(cell: &str) -> bool {
    MISSING_WORDS.iter().any(|word| cell.eq_ignore_ascii_case(word))
}

pub(super) fn looks_numeric(cell: &str) -> bool {
    parse(cell, '.').or_else(|| parse(cell, ',')).is_some()
}

/// The per cent or currency sign that a cell carries.
pub(super) fn unit(cell: &str) -> Option<char> {
    cell.chars().find(|c| UNITS.contains(c))
}

/// A finite number written with this decimal mark, perhaps with grouped thousands and a unit.
#[inline]
pub(super) fn parse(cell: &str, decimal: char) -> Option<f64> {
    match cell.parse::<f64>() {
        Ok(number) if decimal == '.' || !cell.contains('.') => Some(number),
        _ => parse_dressed(cell, decimal),
    }
    .filter(|number| number.is_finite())
}

fn parse_dressed(cell: &str, decimal: char) -> Option<f64> {
    let cell = cell.replace('−', "-");
    let is_dressing = |c: char| UNITS.contains(&c) || c.is_whitespace();
    let bare = cell.trim_matches(is_dressing);
    let (sign, digits) = bare.split_at(usize::from(bare.starts_with(['-', '+'])));
    let digits = digits.trim_start_matches(UNITS);
    let (whole, fraction) = digits
        .split_once(decimal)
        .map_or((digits, None), |(whole, fraction)| (whole, Some(fraction)));
    let other_mark = if decimal == '.' { ',' } else { '.' };
    let groups: Vec<&str> =
        whole.split(|c| c == other_mark || GROUP_SEPARATORS.contains(&c)).collect();
    let is_digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    let is_grouped = (1..=3).contains(&groups[0].len())
        && !groups[0].starts_with('0')
        && groups[1..].iter().all(|group| group.len() == 3 && is_digits(group));
    if groups.len() > 1 && !is_grouped {
        return None;
    }
    format!(
        "{sign}{}{}",
        groups.concat(),
        fraction.map_or_else(String::new, |digits| format!(".{digits}"))
    )
    .parse()
    .ok()
}

/// Days since 1970 of `2024-03-01`, perhaps with a time of day.
pub(super) fn iso_days(cell: &str) -> Option<f64> {
    const SECONDS_PER_DAY: f64 = 86_400.0;
    if cell.as_bytes().get(4) != Some(&b'-') {
        return None;
    }
    let in_utc = |time: jiff::civil::DateTime| jiff::tz::Offset::UTC.to_timestamp(time).ok();
    let instant = cell.parse::<jiff::Timestamp>().ok().or_else(|| in_utc(cell.parse().ok()?))?;
    Some(instant.as_millisecond() as f64 / 1e3 / SECONDS_PER_DAY)
}

/// Whether a cell is written like a date or a time of day, in any order of its parts.
pub(super) fn is_date_like(cell: &str) -> bool {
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
    let is_month = |part: &str| {
        part.len() >= 3 && MONTHS.iter().any(|month| month.starts_with(&part.to_lowercase()))
    };
    let is_number = |part: &str| part.len() <= 4 && part.bytes().all(|byte| byte.is_ascii_digit());
    let is_suffix = |part: &str| ["am", "pm"].contains(&part.to_lowercase().as_str());
    let parts: Vec<&str> =
        cell.split(['/', '-', '.', ':', ' ', ',']).filter(|part| !part.is_empty()).collect();
    let (numbers, months) = (
        parts.iter().filter(|part| is_number(part)).count(),
        parts.iter().filter(|part| is_month(part)).count(),
    );
    let is_complete =
        numbers + months + parts.iter().filter(|part| is_suffix(part)).count() == parts.len();
    iso_days(cell).is_some()
        || is_complete
            && numbers > 0
            && (numbers > 2 || months > 0 || numbers == 2 && cell.contains(':'))
}
