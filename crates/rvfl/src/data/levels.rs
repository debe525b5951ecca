//! The labels that a column had in training, and how later cells are matched to them.

use super::{MISSING, Values};
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use unicode_normalization::UnicodeNormalization;

/// The index of a label that training never saw, or of a missing one.
pub(crate) const UNSEEN: usize = usize::MAX;

/// Sorted labels: by value if all are numbers, else as text.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Levels(pub Vec<String>);

impl Levels {
    pub fn new(labels: impl IntoIterator<Item = String>) -> Self {
        let mut labels: Vec<String> = labels.into_iter().collect();
        labels.sort();
        if labels.iter().all(|label| label.parse::<f64>().is_ok()) {
            let value = |label: &String| label.parse::<f64>().unwrap_or_default();
            labels.sort_by(|a, b| value(a).total_cmp(&value(b)));
        }
        Self(labels)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Each row's level: the exact label, or else the one that differs only in case or in how a
    /// number is written.
    pub fn indices(&self, values: &Values) -> Vec<usize> {
        let (labels, codes) = values.coded();
        let exact: HashMap<&str, usize> = self.0.iter().map(String::as_str).zip(0..).collect();
        let mut loose = None;
        let mut find = |label: &String| {
            exact.get(label.as_str()).copied().or_else(|| {
                let loose = loose.get_or_insert_with(|| self.by_loose_form());
                loose.get(&loose_form(label)).copied()
            })
        };
        let found: Vec<usize> = labels.iter().map(|label| find(label).unwrap_or(UNSEEN)).collect();
        codes
            .iter()
            .map(|&code| if code == MISSING { UNSEEN } else { found[code as usize] })
            .collect()
    }

    pub fn index(&self, label: &str) -> usize {
        self.indices(&Values::text([label]))[0]
    }

    fn by_loose_form(&self) -> HashMap<String, usize> {
        let mut forms = HashMap::new();
        for (index, label) in self.0.iter().enumerate() {
            forms.entry(loose_form(label)).and_modify(|shared| *shared = UNSEEN).or_insert(index);
        }
        forms
    }
}

/// A label without what typing and saving leave to chance: case, Unicode form, inner spacing,
/// control characters and a final full stop.
pub(crate) fn fold(label: &str) -> String {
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
        _ => fold(label),
    }
}
