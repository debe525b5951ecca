//! Decides what each column holds, and converts its cells.

use super::Reader;
use super::cells::Cells;
use super::layout::Layout;
use super::number::{self, is_date_like, iso_days, looks_numeric, unit};
use crate::{Column, Doubt, MISSING, Table, Values, fold};
use csv::StringRecord;
use rayon::prelude::*;
use std::collections::HashMap;
use std::sync::Arc;

/// Cells examined to tell numbers and dates from labels.
const EXAMINED_CELLS: usize = 2_000;
/// Whole numbers with more digits do not survive as floats.
const EXACT_DIGITS: usize = 15;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Kind {
    Empty,
    Numbers,
    IsoDates,
    OtherDates,
    Text,
}

/// What the first block showed of one column.
struct Plan {
    position: usize,
    kind: Kind,
    /// `None` while no cell has settled it.
    decimal: Option<char>,
    /// The spelling in use for each label, by its folded form.
    spellings: HashMap<String, String>,
}

pub(super) struct Typing {
    reader: Reader,
    plans: Option<Vec<Plan>>,
    pub notes: Vec<String>,
}

impl Typing {
    pub fn new(reader: &Reader, format_decimal: Option<char>) -> Self {
        let reader = Reader { decimal: reader.decimal.or(format_decimal), ..reader.clone() };
        Self { reader, plans: None, notes: Vec::new() }
    }

    pub fn table(&mut self, cells: &Cells, layout: &Layout) -> Table {
        let mut plans = self.plans.take().unwrap_or_else(|| self.plan(cells, layout));
        let places = Arc::new(cells.places.clone());
        let mut table = Table { columns: Vec::new(), places, origin: Some(layout.origin.clone()) };
        let names = &layout.names;
        let convert = |plan: &mut Plan| {
            self.convert(plan, &names[plan.position], &cells.columns[plan.position], &table)
        };
        let (columns, notes): (Vec<_>, Vec<_>) = plans.par_iter_mut().map(convert).unzip();
        table.columns = columns.into_iter().map(Arc::new).collect();
        self.notes.extend(notes.into_iter().flatten());
        self.plans = Some(plans);
        table
    }

    fn is_missing(&self, cell: &str) -> bool {
        number::is_missing(cell) || self.reader.missing.iter().any(|code| code == cell)
    }

    fn present<'a>(&self, cells: &'a StringRecord) -> impl Iterator<Item = &'a str> {
        cells.iter().filter(|cell| !self.is_missing(cell))
    }

    fn plan(&self, cells: &Cells, layout: &Layout) -> Vec<Plan> {
        let names = &layout.names;
        let plan = |(position, column): (usize, &StringRecord)| {
            let is_forced = self
                .reader
                .text
                .iter()
                .any(|name| name.trim().eq_ignore_ascii_case(&names[position]));
            let kind = if is_forced { Kind::Text } else { self.kind(column) };
            let shown =
                || self.present(column).find_map(telling_mark).filter(|_| kind == Kind::Numbers);
            Plan {
                position,
                kind,
                decimal: self.reader.decimal.or_else(shown),
                spellings: HashMap::new(),
            }
        };
        let mut plans: Vec<Plan> = cells.columns.par_iter().enumerate().map(plan).collect();
        plans.retain(|plan| plan.kind != Kind::Empty || !layout.unnamed[plan.position]);
        // A column whose own cells leave the mark open follows the others, if they agree.
        let marks: Vec<char> = plans.iter().filter_map(|plan| plan.decimal).collect();
        let shared = marks.first().copied().filter(|first| marks.iter().all(|mark| mark == first));
        plans.iter_mut().for_each(|plan| plan.decimal = plan.decimal.or(shared));
        plans
    }

    fn kind(&self, cells: &StringRecord) -> Kind {
        let mut examined: Vec<&str> =
            self.present(cells).step_by(1 + cells.len() / EXAMINED_CELLS).collect();
        let is_common = |cells: &[&str], test: fn(&str) -> bool| {
            2 * cells.iter().filter(|cell| test(cell)).count() >= cells.len()
        };
        if examined.is_empty() {
            return Kind::Empty;
        }
        if examined
            .iter()
            .all(|cell| cell.len() > EXACT_DIGITS && cell.bytes().all(|byte| byte.is_ascii_digit()))
        {
            return Kind::Text;
        }
        if is_common(&examined, looks_numeric) {
            return Kind::Numbers;
        }
        if is_common(&examined, |cell| iso_days(cell).is_some()) {
            return Kind::IsoDates;
        }
        if is_common(&examined, is_date_like) {
            return Kind::OtherDates;
        }
        // One word for "missing" may outnumber the values, but not their distinct spellings.
        examined.sort_unstable();
        examined.dedup();
        let words = examined.iter().filter(|cell| !looks_numeric(cell)).count();
        if examined.len() > 10 * words { Kind::Numbers } else { Kind::Text }
    }

    /// The column, and a note if something was done to it.
    fn convert(
        &self,
        plan: &mut Plan,
        name: &str,
        cells: &StringRecord,
        table: &Table,
    ) -> (Column, Option<String>) {
        let is_date = plan.kind == Kind::IsoDates;
        let column = |values, doubt| Column { name: name.to_owned(), values, doubt, is_date };
        let (numbers, note) = match plan.kind {
            Kind::Empty | Kind::Numbers => (self.numbers(plan.decimal, cells), None),
            Kind::IsoDates => {
                let read = |(row, cell)| {
                    if self.is_missing(cell) {
                        Ok(f64::NAN)
                    } else {
                        iso_days(cell).ok_or((row, Fault::Stray))
                    }
                };
                (
                    cells.iter().enumerate().map(read).collect(),
                    Some(format!("read the dates in `{name}` as days since 1970-01-01")),
                )
            }
            Kind::OtherDates => return (column(self.text(cells), Some(Doubt::Dates)), None),
            Kind::Text if self.reader.keep_case => return (column(self.text(cells), None), None),
            Kind::Text => {
                let (values, merged) = merge_case(self.text(cells), &mut plan.spellings);
                let note = merged.map(|[odd, usual]| format!("in `{name}`, read labels that differ only in case or spacing as one, such as `{odd}` and `{usual}`; --keep-case keeps them apart"));
                return (column(values, None), note);
            }
        };
        match numbers {
            Ok(numbers) => (column(Values::Numbers(numbers), None), note),
            Err((row, fault)) => {
                let (cell, place) = (&cells[row], table.place(row));
                let message = match fault {
                    Fault::Stray => format!(
                        "column `{name}` holds numbers, but {place} has `{cell}`; correct it, add --na \"{cell}\" if it means missing, or --text \"{name}\" if the column holds labels"
                    ),
                    Fault::Ambiguous => format!(
                        "`{cell}` in column `{name}`, {place}, could have a decimal comma or grouped thousands; settle it with --decimal , or --decimal ."
                    ),
                    Fault::Unit => format!(
                        "column `{name}` mixes units: {place} has `{cell}`; write all its values alike"
                    ),
                };
                (column(self.text(cells), Some(Doubt::Unreadable(message))), None)
            }
        }
    }

    fn text(&self, cells: &StringRecord) -> Values {
        Values::text(cells.iter().map(|cell| if self.is_missing(cell) { "" } else { cell }))
    }

    fn numbers(
        &self,
        decimal: Option<char>,
        cells: &StringRecord,
    ) -> Result<Vec<f64>, (usize, Fault)> {
        let mark = decimal.unwrap_or('.');
        let codes: Vec<f64> = self
            .reader
            .missing
            .iter()
            .filter_map(|code| number::parse(code, '.').or_else(|| number::parse(code, ',')))
            .collect();
        let first_unit = self.present(cells).next().and_then(unit);
        let is_plain = |cell: &str| {
            first_unit.is_none()
                && cell.is_ascii()
                && !cell.starts_with(['$', '-'])
                && !cell.ends_with(['%', '$'])
        };
        let read = |(row, cell): (usize, &str)| match number::parse(cell, mark) {
            Some(number) if codes.contains(&number) => Ok(f64::NAN),
            Some(_) if decimal.is_none() && cell.contains(',') => Err((row, Fault::Ambiguous)),
            Some(_) if !is_plain(cell) && unit(cell) != first_unit => Err((row, Fault::Unit)),
            Some(number) => Ok(number),
            None if self.is_missing(cell) => Ok(f64::NAN),
            None => Err((row, Fault::Stray)),
        };
        cells.iter().enumerate().map(read).collect()
    }
}

enum Fault {
    Stray,
    Ambiguous,
    Unit,
}

/// The decimal mark, if the cell is a number under only one.
fn telling_mark(cell: &str) -> Option<char> {
    if !cell.contains(['.', ',']) {
        return None;
    }
    match (number::parse(cell, '.'), number::parse(cell, ',')) {
        (Some(_), None) => Some('.'),
        (None, Some(_)) => Some(','),
        _ => None,
    }
}

/// Gives labels that differ only in case their most frequent spelling; returns one changed pair.
fn merge_case(
    values: Values,
    spellings: &mut HashMap<String, String>,
) -> (Values, Option<[String; 2]>) {
    const REMEMBERED: usize = 100_000;
    let (labels, codes) = values.coded();
    let mut counts = vec![0_usize; labels.len()];
    codes.iter().filter(|&&code| code != MISSING).for_each(|&code| counts[code as usize] += 1);
    let mut by_count: Vec<usize> = (0..labels.len()).collect();
    by_count.sort_by_key(|&code| std::cmp::Reverse(counts[code]));
    if spellings.len() > REMEMBERED {
        spellings.clear();
    }
    let (mut chosen, mut merged) = (labels.to_vec(), None);
    for code in by_count {
        chosen[code] =
            spellings.entry(fold(&labels[code])).or_insert_with(|| labels[code].clone()).clone();
        if chosen[code] != labels[code] {
            merged.get_or_insert_with(|| [labels[code].clone(), chosen[code].clone()]);
        }
    }
    match merged {
        None => (values, None),
        Some(_) => (
            Values::text(
                codes.iter().map(|&code| chosen.get(code as usize).map_or("", String::as_str)),
            ),
            merged,
        ),
    }
}
