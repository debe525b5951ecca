//! One column of numbers or of text.

use indexmap::IndexSet;
use rvfl_core::random::scramble;
use std::sync::Arc;

/// The code of a missing label.
pub const MISSING: u32 = u32::MAX;

#[derive(Debug, Clone)]
pub struct Column {
    pub name: String,
    pub values: Values,
    /// Why the reader could not be sure of this column. It matters only once the column is used.
    pub doubt: Option<Doubt>,
    /// Whether its numbers were read from dates, as days since 1970.
    pub is_date: bool,
}

impl Column {
    pub fn new(name: String, values: Values) -> Self {
        Self { name, values, doubt: None, is_date: false }
    }
}

#[derive(Debug, Clone)]
pub enum Values {
    /// NaN is missing.
    Numbers(Vec<f64>),
    Text {
        labels: Arc<Vec<String>>,
        codes: Vec<u32>,
    },
}

#[derive(Debug, Clone, PartialEq)]
pub enum Doubt {
    /// It looks like numbers that cannot all be read; using it as an input is this error.
    Unreadable(String),
    /// It holds dates or times that are not in ISO form, so `x` leaves it out.
    Dates,
}

impl Values {
    /// Labels lose their surrounding spaces, and an empty one is missing.
    pub fn text<S: AsRef<str>>(cells: impl IntoIterator<Item = S>) -> Self {
        let mut labels = IndexSet::<String>::new();
        let code = |cell: S| match cell.as_ref().trim() {
            "" => MISSING,
            label => {
                labels.get_index_of(label).unwrap_or_else(|| labels.insert_full(label.to_owned()).0)
                    as u32
            }
        };
        let codes = cells.into_iter().map(code).collect();
        Self::Text { labels: Arc::new(labels.into_iter().collect()), codes }
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Numbers(numbers) => numbers.len(),
            Self::Text { codes, .. } => codes.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn is_missing(&self, row: usize) -> bool {
        match self {
            Self::Numbers(numbers) => numbers[row].is_nan(),
            Self::Text { codes, .. } => codes[row] == MISSING,
        }
    }

    /// The cell as text; empty if it is missing.
    pub fn label(&self, row: usize) -> String {
        match self {
            _ if self.is_missing(row) => String::new(),
            // Adding zero turns −0 into 0.
            Self::Numbers(numbers) => (numbers[row] + 0.0).to_string(),
            Self::Text { labels, codes } => labels[codes[row] as usize].clone(),
        }
    }

    /// Labels, and each row's position among them. Numbers are written out.
    pub fn coded(&self) -> (Arc<Vec<String>>, Vec<u32>) {
        match self {
            Self::Text { labels, codes } => (labels.clone(), codes.clone()),
            Self::Numbers(_) => Self::text((0..self.len()).map(|row| self.label(row))).coded(),
        }
    }

    /// A hash of each cell. It ignores case, since formats differ on `True` and `true`.
    pub fn hashes(&self) -> Vec<u64> {
        match self {
            Self::Numbers(numbers) => numbers.iter().map(|own| scramble(own.to_bits())).collect(),
            Self::Text { labels, codes } => {
                let hash = |&code: &u32| {
                    let bytes = labels.get(code as usize).into_iter().flat_map(|own| own.bytes());
                    bytes
                        .fold(0, |hash, byte| scramble(hash ^ u64::from(byte.to_ascii_lowercase())))
                };
                codes.iter().map(hash).collect()
            }
        }
    }

    pub fn take(&self, rows: impl Iterator<Item = usize>) -> Self {
        match self {
            Self::Numbers(numbers) => Self::Numbers(rows.map(|row| numbers[row]).collect()),
            Self::Text { labels, codes } => {
                Self::Text { labels: labels.clone(), codes: rows.map(|row| codes[row]).collect() }
            }
        }
    }

    pub fn joined(parts: &[&Self]) -> Self {
        let numbers = parts
            .iter()
            .map(|part| if let Self::Numbers(numbers) = part { Some(&numbers[..]) } else { None });
        match numbers.collect::<Option<Vec<_>>>() {
            Some(numbers) => Self::Numbers(numbers.concat()),
            None => {
                Self::text(parts.iter().flat_map(|part| (0..part.len()).map(|row| part.label(row))))
            }
        }
    }
}
