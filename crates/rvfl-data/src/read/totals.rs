//! Finds the rows that only add up, or average, the rows above them.

use crate::{Table, Values};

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
    fn add(&mut self, numbers: &[f64]) {
        for number in numbers.iter().filter(|own| !own.is_nan()) {
            self.sum += number;
            self.count += 1.0;
            self.largest = self.largest.max(number.abs());
        }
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

/// Each column's tallies over the blocks so far.
#[derive(Debug, Clone, Default)]
pub(super) struct Totals {
    overall: Vec<Tally>,
    /// Since the last row that had a claim, for subtotals.
    recent: Vec<Tally>,
}

impl Totals {
    /// The positions of such rows in the next block.
    pub fn find(&mut self, table: &Table) -> Vec<usize> {
        let width = table.columns.len();
        self.overall.resize(width, Tally::default());
        self.recent.resize(width, Tally::default());
        let columns = || {
            table.columns.iter().enumerate().filter_map(|(position, column)| match &column.values {
                Values::Numbers(numbers) if !column.notation.is_date() => {
                    Some((position, &numbers[..]))
                }
                _ => None,
            })
        };
        let mut found = Vec::new();
        let mut tallied = 0;
        for (row, claim) in claims(table) {
            let mut present = 0;
            let mut agreeing = 0;
            for (position, numbers) in columns() {
                let tallies = [&mut self.overall[position], &mut self.recent[position]];
                let agrees = tallies.map(|tally| {
                    tally.add(&numbers[tallied..row]);
                    tally.bears_out(claim, numbers[row])
                });
                present += usize::from(!numbers[row].is_nan());
                agreeing += usize::from(agrees.contains(&true));
            }
            let has_gaps = table.columns.iter().any(|column| column.values.is_missing(row));
            let is_total = match claim {
                Claim::Sum => agreeing > 0,
                Claim::Mean | Claim::None => 2 * agreeing > present && (agreeing > 1 || has_gaps),
            };
            found.extend(is_total.then_some(row));
            tallied = row + usize::from(is_total);
            if claim != Claim::None {
                self.recent.fill(Tally::default());
            }
        }
        for (position, numbers) in columns() {
            self.overall[position].add(&numbers[tallied..]);
            self.recent[position].add(&numbers[tallied..]);
        }
        found
    }
}

/// The rows that could be totals, in order.
fn claims(table: &Table) -> std::collections::BTreeMap<usize, Claim> {
    let mut claims: std::collections::BTreeMap<_, _> =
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
