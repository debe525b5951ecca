//! The labels that a column had in training, and how later cells are matched to them.

use super::{MISSING, Values};
use indexmap::IndexSet;
use std::collections::HashMap;
use std::sync::OnceLock;
use unicode_normalization::UnicodeNormalization;

/// The index of a label that training never saw, or of a missing one.
pub const UNSEEN: usize = usize::MAX;

/// Sorted labels: by value if all are numbers, else as text.
#[derive(Debug, Clone, Default)]
pub struct Levels {
    labels: IndexSet<String>,
    by_loose_form: OnceLock<HashMap<String, usize>>,
}

impl FromIterator<String> for Levels {
    /// Keeps their order.
    fn from_iter<I: IntoIterator<Item = String>>(labels: I) -> Self {
        Self { labels: labels.into_iter().collect(), by_loose_form: OnceLock::new() }
    }
}

impl std::ops::Index<usize> for Levels {
    type Output = String;

    fn index(&self, level: usize) -> &String {
        &self.labels[level]
    }
}

impl Levels {
    pub fn new(labels: impl IntoIterator<Item = String>) -> Self {
        let mut labels: Vec<String> = labels.into_iter().collect();
        // An accent sorts alike whether or not it is a character of its own.
        labels.sort_by_cached_key(|label| (label.nfc().collect::<String>(), label.clone()));
        if labels.iter().all(|label| label.parse::<f64>().is_ok()) {
            let value = |label: &String| label.parse::<f64>().unwrap_or_default();
            labels.sort_by(|a, b| value(a).total_cmp(&value(b)));
        }
        labels.into_iter().collect()
    }

    pub fn len(&self) -> usize {
        self.labels.len()
    }

    pub fn is_empty(&self) -> bool {
        self.labels.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &String> {
        self.labels.iter()
    }

    /// Each row's level. The cost follows the rows, however many labels the column has elsewhere.
    pub fn indices(&self, values: &Values) -> Vec<usize> {
        let (labels, codes) = values.coded();
        let mut found = HashMap::from([(MISSING, UNSEEN)]);
        let level =
            |code| *found.entry(code).or_insert_with(|| self.position(&labels[code as usize]));
        codes.into_iter().map(level).collect()
    }

    /// The exact label, or else the one that differs only in case or in how a number is written.
    pub fn position(&self, label: &str) -> usize {
        let loosely = || self.by_loose_form().get(&loose_form(label)).copied();
        self.labels.get_index_of(label.trim()).or_else(loosely).unwrap_or(UNSEEN)
    }

    fn by_loose_form(&self) -> &HashMap<String, usize> {
        self.by_loose_form.get_or_init(|| {
            let mut forms = HashMap::new();
            for (index, label) in self.iter().enumerate() {
                forms
                    .entry(loose_form(label))
                    .and_modify(|shared| *shared = UNSEEN)
                    .or_insert(index);
            }
            forms
        })
    }
}

/// A label without what typing and saving leave to chance: case, Unicode form, inner spacing,
/// control characters and a final full stop.
pub fn fold(label: &str) -> String {
    let visible: String = label.nfkc().filter(|c| c.is_whitespace() || !c.is_control()).collect();
    visible.split_whitespace().collect::<Vec<_>>().join(" ").trim_end_matches('.').to_lowercase()
}

/// Longer numerals are identifiers, which a float would merge.
const EXACT_DIGITS: usize = 15;

fn loose_form(label: &str) -> String {
    match label.parse::<f64>() {
        Ok(number) if number.is_finite() && label.len() <= EXACT_DIGITS => {
            (number + 0.0).to_string()
        }
        // Formats 1 and 2 have a `float32` as its exact binary value.
        Ok(number) if f64::from(number as f32) == number && label.contains('.') => {
            (number as f32).to_string()
        }
        _ => fold(label),
    }
}
