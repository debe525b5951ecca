//! Guesses what each column of text holds. This is done once for a file, from its first block.

use super::Reader;
use super::cells::{Cell, Cells, Stored};
use super::date::{self, is_date_like, iso_days};
use super::layout::Heading;
use super::number::{self, looks_numeric, split_word, telling_mark};
use crate::{Notation, Numerals, Unit};
use rayon::prelude::*;
use std::collections::HashSet;

/// Cells examined to tell numbers and dates from labels.
const EXAMINED_CELLS: usize = 2_000;
/// Whole numbers with more digits do not survive as floats.
const EXACT_DIGITS: usize = 15;
/// Up to this many whole amounts, such as doses in `mg`, are as likely to be meant as labels.
const MOST_AMOUNTS_AS_LABELS: usize = 12;

/// How one column is read.
#[derive(Debug, Clone)]
pub(super) struct Plan {
    pub heading: Heading,
    pub notation: Notation,
}

/// Columns with neither a name nor a value are left out.
pub(super) fn plans(cells: &Cells, headings: &[Heading], reader: &Reader) -> Vec<Plan> {
    let plan = |heading: &Heading| {
        let notation = guess(cells, heading, reader);
        let notation = notation.or_else(|| heading.is_named.then(Notation::default))?;
        Some(Plan { heading: heading.clone(), notation })
    };
    let mut plans: Vec<Plan> = headings.par_iter().filter_map(plan).collect();
    let mut marks: Vec<&mut Option<char>> = Vec::new();
    for plan in &mut plans {
        if let Notation::Numbers(numerals) = &mut plan.notation {
            marks.push(&mut numerals.decimal);
        }
    }
    // A column whose own cells leave the mark open follows the others, if they agree.
    let shown: HashSet<char> = marks.iter().filter_map(|mark| **mark).collect();
    let shared = reader.decimal.or(shown.iter().next().copied().filter(|_| shown.len() == 1));
    marks.into_iter().for_each(|mark| *mark = mark.or(shared));
    plans
}

/// `None` if the column has no values.
fn guess(cells: &Cells, heading: &Heading, reader: &Reader) -> Option<Notation> {
    let labels = Notation::Labels { keeps_case: reader.keep_case, keeps_na: reader.keep_na };
    if reader.forces_text(&heading.name) {
        return Some(labels);
    }
    let present =
        |step| cells.column(heading.field, step).filter(|cell| !reader.is_missing(cell.text));
    let mut examined: Vec<Cell> = present(1 + cells.len() / EXAMINED_CELLS).collect();
    if examined.len() < EXAMINED_CELLS / 4 {
        examined = present(1).take(EXAMINED_CELLS).collect();
    }
    if examined.is_empty() {
        return None;
    }
    let texts = present(1).filter(|cell| cell.stored.is_none()).map(|cell| cell.text);
    let is_common = |test: &dyn Fn(&Cell) -> bool| {
        2 * examined.iter().filter(|cell| test(cell)).count() >= examined.len()
    };
    let distinct: HashSet<&str> = examined.iter().map(|cell| cell.text).collect();
    let is_worksheet = cells.chunks.iter().any(|chunk| !chunk.stored.is_empty());
    if are_codes(&examined, is_worksheet) {
        return Some(labels);
    }
    let numerals = |word: Option<&str>| {
        // Whole numbers show no mark, and are common enough to pass over quickly.
        let marked = cells.marked(heading.field).filter(|text| !reader.is_missing(text));
        let bare = marked
            .map(|text| word.and_then(|word| text.strip_suffix(word)).map_or(text, str::trim_end));
        let unit =
            word.map(|word| Unit::Word(word.into())).or_else(|| number::unit(examined[0].text));
        Notation::Numbers(Numerals {
            decimal: reader.decimal.or_else(|| bare.clone().find_map(telling_mark)),
            unit,
        })
    };
    if is_common(&|cell| looks_numeric(cell.text)) {
        return Some(numerals(None));
    }
    if is_common(&|cell| {
        matches!(cell.stored, Some(Stored::Date(_))) || iso_days(cell.text).is_some()
    }) {
        // A worksheet has dates as text wherever it could not read them itself.
        let local = examined.iter().map(|cell| cell.text).filter(|text| iso_days(text).is_none());
        return Some(Notation::Dates(
            reader.dates.or_else(|| local.clone().next().and(date::only_order(local))),
        ));
    }
    if is_common(&|cell| is_date_like(cell.text)) {
        let order = reader.dates.or_else(|| date::only_order(texts));
        return Some(order.map_or(Notation::UnorderedDates, |order| Notation::Dates(Some(order))));
    }
    if let Some(word) = unit_word(&distinct) {
        return Some(numerals(Some(word)));
    }
    // One word for "missing" may outnumber the values, but not their distinct spellings.
    let words = distinct.iter().filter(|text| !looks_numeric(text)).count();
    Some(if distinct.len() > 10 * words { numerals(None) } else { labels })
}

/// Whether these are digits that name things: too many for a float, or kept as text in a worksheet for
/// the sake of their leading zeros.
fn are_codes(cells: &[Cell], is_worksheet: bool) -> bool {
    let is_digits =
        |cell: &Cell| cell.stored.is_none() && cell.text.bytes().all(|byte| byte.is_ascii_digit());
    let is_padded = |cell: &Cell| cell.text.len() > 1 && cell.text.starts_with('0');
    cells.iter().all(is_digits)
        && (cells.iter().all(|cell| cell.text.len() > EXACT_DIGITS)
            || is_worksheet && cells.iter().any(is_padded))
}

/// The usual unit of cells that are measurements, such as `196.4 kg`.
fn unit_word<'a>(distinct: &HashSet<&'a str>) -> Option<&'a str> {
    let amounts: Vec<(&str, &str)> = distinct.iter().filter_map(|text| split_word(text)).collect();
    let mut words: Vec<&str> = amounts.iter().map(|(_, word)| *word).collect();
    words.sort_unstable();
    let usual = words.chunk_by(|a, b| a == b).max_by_key(|run| run.len())?;
    // Codes such as `12A` and `12B` have no fractions, so only measurements can be in mixed units.
    let has_fractions =
        2 * amounts.iter().filter(|(digits, _)| digits.contains(['.', ','])).count()
            > amounts.len();
    let are_measured =
        usual.len() == distinct.len() || has_fractions && 10 * amounts.len() > 9 * distinct.len();
    (are_measured && distinct.len() > MOST_AMOUNTS_AS_LABELS).then_some(usual[0])
}
