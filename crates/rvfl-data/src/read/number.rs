//! Reads one cell as a number or a missing value.

use crate::Unit;

const MISSING_WORDS: [&str; 8] = ["", "?", "NA", "NaN", "N/A", "#N/A", "null", "<NA>"];
const UNITS: [char; 5] = ['%', '$', '€', '£', '¥'];
const GROUP_SEPARATORS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '’'];

pub(crate) fn is_missing(cell: &str) -> bool {
    MISSING_WORDS.iter().any(|word| cell.eq_ignore_ascii_case(word))
}

pub(super) fn looks_numeric(cell: &str) -> bool {
    parse(cell, '.').or_else(|| parse(cell, ',')).is_some()
}

/// The per cent or currency sign that a cell carries.
pub(super) fn unit(cell: &str) -> Option<Unit> {
    let sign = cell.chars().find(|c| UNITS.contains(c))?;
    Some(if sign == '%' { Unit::PerCent } else { Unit::Currency(sign) })
}

/// A finite number written with this decimal mark, perhaps with grouped thousands and a unit.
#[inline]
pub(super) fn parse(cell: &str, decimal: char) -> Option<f64> {
    match cell.parse::<f64>() {
        Ok(number) if decimal == '.' || !cell.contains('.') => Some(number),
        _ => parse_with_comma(cell, decimal).or_else(|| parse_dressed(cell, decimal)),
    }
    .filter(|number| number.is_finite())
}

fn parse_with_comma(cell: &str, decimal: char) -> Option<f64> {
    (decimal == ',' && !cell.contains('.')).then(|| cell.replacen(',', ".", 1).parse().ok())?
}

fn parse_dressed(cell: &str, decimal: char) -> Option<f64> {
    if !cell.bytes().any(|byte| byte.is_ascii_digit()) {
        return None;
    }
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

/// The decimal mark, if the cell is a number under only one.
pub(super) fn telling_mark(cell: &str) -> Option<char> {
    if !cell.contains(['.', ',']) || is_ambiguous(cell) {
        return None;
    }
    match (parse(cell, '.'), parse(cell, ',')) {
        (Some(_), None) => Some('.'),
        (None, Some(_)) => Some(','),
        _ => None,
    }
}

/// Whether a cell's one mark could as well group thousands, as in `1.250` or `$1,250`.
pub(super) fn is_ambiguous(cell: &str) -> bool {
    let digits = cell.trim_matches(|c: char| !c.is_ascii_digit() && !matches!(c, '.' | ','));
    digits.split_once(['.', ',']).is_some_and(|(whole, rest)| {
        let is_digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
        rest.len() == 3
            && (1..=3).contains(&whole.len())
            && !whole.starts_with('0')
            && is_digits(whole)
            && is_digits(rest)
    })
}

/// A number's text and the word after it, as in `196.4 kg` or `21°C`.
pub(super) fn split_word(cell: &str) -> Option<(&str, &str)> {
    /// Longer ones are remarks.
    const LONGEST_UNIT: usize = 12;
    let (digits, word) = cell.split_at(cell.find(|c: char| c.is_alphabetic() || c == '°')?);
    (word.chars().count() <= LONGEST_UNIT && looks_numeric(digits.trim_end()))
        .then(|| (digits.trim_end(), word))
}

/// The largest size among the finite numbers.
pub(crate) fn largest(numbers: &[f64]) -> f64 {
    numbers.iter().filter(|own| own.is_finite()).fold(0.0, |largest, own| own.abs().max(largest))
}

/// The numbers among a user's codes for a missing value.
pub(crate) fn numeric_codes(codes: &[String]) -> Vec<f64> {
    codes.iter().filter_map(|code| parse(code, '.').or_else(|| parse(code, ','))).collect()
}
