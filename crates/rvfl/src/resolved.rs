//! The one program that a model has become, which is what a fit keeps of it.

use crate::presets::PRESETS;
use crate::{Baseline, Error, Parts, Result};
use rvfl_core::FORMULA_HEADING;
use rvfl_lang::Program;
use std::sync::Arc;

pub(crate) const FORMULA: &str = "formula";
pub(crate) const SERIES: &str = "series";
pub(crate) const SERIES_HEADING: &str = "// A series: a level that wanders, with a trend and seasons as far as the evidence asks. Closed form.";

#[derive(Debug, Clone)]
pub(crate) struct Resolved {
    pub name: String,
    pub source: String,
    pub program: Arc<Program>,
    pub baseline: Option<Baseline>,
    /// Why `auto` chose it.
    pub choice: Option<String>,
}

impl Resolved {
    pub fn parse(name: &str, source: &str) -> Result<Self> {
        Self::parse_with(name, source, &Parts::new())
    }

    pub fn parse_with(name: &str, source: &str, parts: &Parts) -> Result<Self> {
        let program = Arc::new(
            rvfl_lang::check_text(source, name, &parts.registry)
                .map_err(|text| Error::Model(text.into()))?,
        );
        Ok(Self {
            name: name.to_owned(),
            source: source.to_owned(),
            program,
            baseline: None,
            choice: None,
        })
    }

    /// Whether it is one of the presets, under whatever name.
    pub fn is_preset(&self) -> bool {
        self.is_series() || PRESETS.iter().any(|(_, source)| *source == self.source)
    }

    pub fn is_series(&self) -> bool {
        self.name == SERIES && self.source.starts_with(SERIES_HEADING)
    }

    pub fn is_formula(&self) -> bool {
        self.name == FORMULA && self.source.starts_with(FORMULA_HEADING)
    }
}
