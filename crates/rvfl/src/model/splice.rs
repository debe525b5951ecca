//! Joins the text of a `model!` with the values of its Rust expressions.

#![expect(missing_docs, reason = "only `model!` calls it")]

use super::{Kind, Model};
use crate::{Distribution, FeatureMap, Parts};

/// Takes one value for each gap between the pieces, in order.
#[must_use]
pub struct Splicer {
    pieces: std::slice::Iter<'static, &'static str>,
    source: String,
    parts: Parts,
    fault: Option<String>,
}

impl Splicer {
    pub fn new(pieces: &'static [&'static str]) -> Self {
        Self { pieces: pieces.iter(), source: String::new(), parts: Parts::new(), fault: None }
            .fill("")
    }

    /// Writes a value's text, and the piece after it.
    fn fill(mut self, text: &str) -> Self {
        self.source.extend([text, self.pieces.next().copied().unwrap_or_default()]);
        self
    }

    pub fn number(mut self, value: f64) -> Self {
        if !value.is_finite() {
            let before = self.source.lines().last().unwrap_or_default().trim();
            self.fault.get_or_insert(format!(
                "the Rust value after `{before}` is {value}, not a finite number"
            ));
        }
        self.fill(&if value.is_sign_negative() {
            format!("({value:?})")
        } else {
            format!("{value:?}")
        })
    }

    pub fn distribution(mut self, distribution: impl Distribution) -> Self {
        let name = self.parts.add_distribution(distribution);
        self.fill(&name)
    }

    pub fn feature_map(mut self, map: impl FeatureMap) -> Self {
        let name = self.parts.add_feature_map(map);
        self.fill(&name)
    }

    pub fn model(self) -> Model {
        let parsed = match self.fault {
            Some(fault) => Err(fault),
            None => Model::parse_with(&self.source, &self.parts).map_err(|error| error.to_string()),
        };
        parsed.unwrap_or_else(|message| Model {
            name: "model".into(),
            source: self.source,
            kind: Kind::Invalid(message),
        })
    }
}
