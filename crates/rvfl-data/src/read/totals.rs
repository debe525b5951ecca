//! Finds the rows that only add up, or average, the rows above them.

use crate::{Table, Values};
use rayon::prelude::*;
use std::collections::BTreeMap;
use std::ops::Range;

const SUM_WORDS: [&str; 10] =
    ["total", "totals", "subtotal", "sum", "summe", "gesamt", "totale", "totaal", "somme", "suma"];
const MEAN_WORDS: [&str; 5] = ["mean", "average", "avg", "mittelwert", "moyenne"];
/// Of a total's size. The cells above it may have been rounded after it was taken.
const TOLERANCE: f64 = 0.005;

/// What a row's label calls it.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Claim {
    Sum,
    Mean,
    /// It is only the last row.
    None,
}

#[derive(Debug, Clone, Copy, Default)]
struct Tally {
    sum: f64,
    count: f64,
    largest: f64,
}

impl Tally {
    fn of(numbers: &[f64]) -> Self {
        let present = numbers.iter().filter(|own| !own.is_nan());
        present.fold(Self::default(), |all, &sum| {
            all.plus(Self { sum, count: 1.0, largest: sum.abs() })
        })
    }

    fn plus(self, more: Self) -> Self {
        let largest = if more.largest > self.largest { more.largest } else { self.largest };
        Self { sum: self.sum + more.sum, count: self.count + more.count, largest }
    }

    fn bears_out(&self, claim: Claim, value: f64) -> bool {
        let is_near = |expected: f64| (value - expected).abs() < TOLERANCE * expected.abs();
        match claim {
            Claim::Sum => is_near(self.sum) && value.abs() > self.largest,
            Claim::Mean => is_near(self.sum / self.count) && value.abs() < self.largest,
            // A series that doubles is nearly its own sum, at twice its largest term.
            Claim::None => is_near(self.sum) && value.abs() > 3.0 * self.largest,
        }
    }
}

#[derive(Debug, Clone, Copy, Default)]
struct Tallies {
    overall: Tally,
    /// Since the last row that had a claim, for subtotals.
    recent: Tally,
}

/// Each column's tallies over the blocks so far.
#[derive(Debug, Clone, Default)]
pub(super) struct Totals(Vec<Tallies>);

impl Totals {
    /// The positions of such rows in the next block.
    pub fn find(&mut self, table: &Table) -> Vec<usize> {
        let columns: Vec<&[f64]> = table
            .columns
            .iter()
            .map(|column| match &column.values {
                Values::Numbers(numbers) if !column.notation.is_date() => &numbers[..],
                _ => &[],
            })
            .collect();
        self.0.resize(columns.len(), Tallies::default());
        let mut found = Vec::new();
        let mut tallied = 0;
        let claims = claims(table);
        for (&row, &claim) in &claims {
            self.add(&columns, tallied..row);
            let cells = self
                .0
                .iter()
                .zip(&columns)
                .filter_map(|(tallies, own)| Some((tallies, *own.get(row)?)));
            let present = cells.filter(|(_, value)| !value.is_nan());
            let agrees = |(own, value): &(&Tallies, f64)| {
                [own.overall, own.recent].iter().any(|own| own.bears_out(claim, *value))
            };
            let agreeing = present.clone().filter(agrees).count();
            let has_gaps = table.columns.iter().any(|column| column.values.is_missing(row));
            let is_total = match claim {
                Claim::Sum => agreeing > 0,
                Claim::Mean | Claim::None => {
                    2 * agreeing > present.count() && (agreeing > 1 || has_gaps)
                }
            };
            found.extend(is_total.then_some(row));
            tallied = row + usize::from(is_total);
            if claim != Claim::None {
                self.0.iter_mut().for_each(|own| own.recent = Tally::default());
            }
        }
        self.add(&columns, tallied..table.len());
        // Where most rows with such a label are no totals, it is a name, and a few agree by chance.
        if 2 * found.len() < claims.values().filter(|claim| **claim != Claim::None).count() {
            found.retain(|row| row + 1 == table.len());
        }
        found
    }

    fn add(&mut self, columns: &[&[f64]], rows: Range<usize>) {
        let pairs =
            self.0.par_iter_mut().zip(columns).with_min_len(crate::columns_per_task(rows.len()));
        pairs.for_each(|(own, numbers)| {
            let more = Tally::of(numbers.get(rows.clone()).unwrap_or_default());
            *own = Tallies { overall: own.overall.plus(more), recent: own.recent.plus(more) };
        });
    }
}

/// The rows that could be totals, in order.
fn claims(table: &Table) -> BTreeMap<usize, Claim> {
    let mut claims: BTreeMap<_, _> =
        table.len().checked_sub(1).map(|last| (last, Claim::None)).into_iter().collect();
    for column in table.columns.iter() {
        let Values::Text { labels, codes } = &column.values else { continue };
        let has = |label: &str, words: &[&str]| {
            label
                .split([' ', ':', '-'])
                .any(|own| words.iter().any(|word| own.eq_ignore_ascii_case(word)))
        };
        let claim = |label: &String| match () {
            () if has(label, &SUM_WORDS) => Some(Claim::Sum),
            () => has(label, &MEAN_WORDS).then_some(Claim::Mean),
        };
        let by_label: Vec<Option<Claim>> = labels.iter().map(claim).collect();
        let of_row = |(row, code): (usize, &u32)| Some((row, (*by_label.get(*code as usize)?)?));
        let own: Vec<_> = codes.iter().enumerate().filter_map(of_row).collect();
        // "Average" is also a grade, but then it is not alone.
        let is_grade = own.iter().filter(|(_, claim)| *claim == Claim::Mean).count() > 1;
        claims.extend(own.into_iter().filter(|(_, claim)| !is_grade || *claim == Claim::Sum));
    }
    claims
}
