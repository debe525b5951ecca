//! One column of numbers or of text.

use crate::read::numeric_codes;
use crate::{Notation, Zoned};
use rvfl_core::random::scramble;
use std::sync::Arc;

/// The code of a missing label.
pub const MISSING: u32 = u32::MAX;

type IndexSet<T> = indexmap::IndexSet<T, foldhash::fast::RandomState>;

#[derive(Debug, Clone)]
pub struct Column {
    pub name: String,
    pub values: Values,
    /// Why the reader could not be sure of this column. It matters only once the column is used.
    pub doubt: Option<Doubt>,
    pub notation: Notation,
    /// What the reader converted or merged in it.
    pub notes: Vec<String>,
    /// Its labels from lowest to highest, if its source states that.
    pub order: Option<Arc<[String]>>,
    /// Whether its source calls it the table's index, which is no part of `x`.
    pub is_index: bool,
    pub zoned: Option<Zoned>,
}

impl Column {
    pub fn new(name: String, values: Values) -> Self {
        let notation = match values {
            Values::Numbers(_) => Notation::default(),
            Values::Text { .. } => Notation::LABELS,
        };
        Self {
            name,
            values,
            doubt: None,
            notation,
            notes: Vec::new(),
            order: None,
            is_index: false,
            zoned: None,
        }
    }

    /// For other rows, or for the same ones if they have no zone.
    pub fn with_values(&self, values: Values) -> Self {
        Self {
            name: self.name.clone(),
            values,
            doubt: self.doubt.clone(),
            notation: self.notation.clone(),
            notes: self.notes.clone(),
            order: self.order.clone(),
            is_index: self.is_index,
            zoned: None,
        }
    }

    pub fn take(&self, rows: impl Iterator<Item = usize> + Clone) -> Self {
        let zoned = |zoned: &Zoned| Zoned {
            name: zoned.name.clone(),
            offsets: rows.clone().map(|row| zoned.offsets[row]).collect(),
        };
        Self { zoned: self.zoned.as_ref().map(zoned), ..self.with_values(self.values.take(rows)) }
    }

    /// One under another. There is at least one.
    pub(crate) fn joined(parts: &[&Self]) -> Self {
        let values: Vec<&Values> = parts.iter().map(|part| &part.values).collect();
        let doubts = || parts.iter().filter_map(|part| part.doubt.as_ref());
        let doubt =
            doubts().find(|doubt| matches!(doubt, Doubt::Unreadable(_))).or(doubts().next());
        let offsets = |part: &&Self| {
            part.zoned
                .as_ref()
                .map_or_else(|| vec![None; part.values.len()], |zoned| zoned.offsets.clone())
        };
        let zoned = parts.iter().find_map(|part| part.zoned.as_ref()).map(|first| Zoned {
            name: first.name.clone(),
            offsets: parts.iter().flat_map(offsets).collect(),
        });
        Self { doubt: doubt.cloned(), zoned, ..parts[0].with_values(Values::joined(&values)) }
    }

    /// With the values that these codes spell made missing; `None` if there are no codes.
    pub(crate) fn without(&self, codes: &[String]) -> Option<Self> {
        codes.first()?;
        let values = match &self.values {
            Values::Numbers(numbers) => {
                let codes = numeric_codes(codes);
                let kept = |&number: &f64| if codes.contains(&number) { f64::NAN } else { number };
                numbers.iter().map(kept).collect::<Vec<_>>().into()
            }
            text => {
                text.relabelled(
                    |label| if codes.iter().any(|code| code == label) { "" } else { label },
                )
            }
        };
        Some(Self { zoned: self.zoned.clone(), ..self.with_values(values) })
    }

    #[cfg(feature = "parquet")]
    pub(crate) fn as_labels(&self) -> Self {
        let values = match &self.values {
            Values::Numbers(days) if self.notation.is_date() => {
                Values::text(days.iter().map(|&own| crate::read::iso_text(own)))
            }
            values => {
                let (labels, codes) = values.coded();
                Values::Text { labels, codes }
            }
        };
        Self {
            order: self.order.clone(),
            is_index: self.is_index,
            ..Self::new(self.name.clone(), values)
        }
    }
}

/// Floats of our own, or those of an Arrow array.
#[derive(Debug, Clone)]
pub enum Numbers {
    Owned(Vec<f64>),
    #[cfg(feature = "arrow")]
    Arrow(arrow_buffer::ScalarBuffer<f64>),
}

impl std::ops::Deref for Numbers {
    type Target = [f64];

    #[inline]
    fn deref(&self) -> &[f64] {
        match self {
            Self::Owned(numbers) => numbers,
            #[cfg(feature = "arrow")]
            Self::Arrow(numbers) => numbers,
        }
    }
}

impl From<Vec<f64>> for Values {
    fn from(numbers: Vec<f64>) -> Self {
        Self::Numbers(Numbers::Owned(numbers))
    }
}

#[derive(Debug, Clone)]
pub enum Values {
    /// NaN is missing.
    Numbers(Numbers),
    Text {
        labels: Arc<Vec<String>>,
        codes: Vec<u32>,
    },
}

#[derive(Debug, Clone, PartialEq)]
pub enum Doubt {
    /// It looks like numbers that cannot all be read; using it as an input is this error.
    Unreadable(String),
    /// It holds times, or dates in an unknown order, so `x` leaves it out.
    Dates,
    /// Its dates are not in ISO form, but can be read in only one order. Only `rvfl(x)` takes it unasked.
    LocalDates,
}

/// Nearly every cell has nothing to trim, which its two ends show at once.
#[inline]
pub(crate) fn trimmed(text: &str) -> &str {
    let is_bare = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_graphic);
    if is_bare(text.as_bytes().first()) && is_bare(text.as_bytes().last()) {
        text
    } else {
        text.trim()
    }
}

impl Values {
    /// Labels lose their surrounding spaces, and an empty one is missing.
    pub fn text<S: AsRef<str>>(cells: impl IntoIterator<Item = S>) -> Self {
        let mut labels = IndexSet::<String>::default();
        let code = |cell: S| match trimmed(cell.as_ref()) {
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
            Self::Numbers(numbers) => rows.map(|row| numbers[row]).collect::<Vec<_>>().into(),
            Self::Text { labels, codes } => {
                Self::Text { labels: labels.clone(), codes: rows.map(|row| codes[row]).collect() }
            }
        }
    }

    /// Labels with each one replaced, where an empty one is missing. Numbers stay as they are.
    pub(crate) fn relabelled<'a>(&'a self, change: impl Fn(&'a str) -> &'a str) -> Self {
        let Self::Text { labels, codes } = self else { return self.clone() };
        let (labels, new_codes) = Self::text(labels.iter().map(|label| change(label))).coded();
        let recode = |&code: &u32| new_codes.get(code as usize).copied().unwrap_or(MISSING);
        Self::Text { labels, codes: codes.iter().map(recode).collect() }
    }

    pub fn joined(parts: &[&Self]) -> Self {
        let numbers = parts
            .iter()
            .map(|part| if let Self::Numbers(numbers) = part { Some(&numbers[..]) } else { None });
        if let Some(numbers) = numbers.collect::<Option<Vec<_>>>() {
            return numbers.concat().into();
        }
        let mut all = IndexSet::<String>::default();
        let mut joined = Vec::with_capacity(parts.iter().map(|part| part.len()).sum());
        for (labels, codes) in parts.iter().map(|part| part.coded()) {
            // Only the labels in use are kept, in the order in which they occur.
            let mut new_codes = vec![MISSING; labels.len()];
            joined.extend(codes.into_iter().map(|code| match new_codes.get_mut(code as usize) {
                None => MISSING,
                Some(new @ &mut MISSING) => {
                    *new = all.insert_full(labels[code as usize].clone()).0 as u32;
                    *new
                }
                Some(new) => *new,
            }));
        }
        Self::Text { labels: Arc::new(all.into_iter().collect()), codes: joined }
    }
}
