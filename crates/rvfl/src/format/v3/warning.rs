//! A warning, as its code, its column and its words.

use crate::{Finding, WarningKind};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Warning {
    code: String,
    column: Option<String>,
    text: String,
}

impl Warning {
    pub fn new(warning: &crate::Warning) -> Self {
        Self {
            code: WarningKind::of(warning).code().into(),
            column: warning.values().column().map(String::from),
            text: warning.to_string(),
        }
    }

    pub fn convert(self) -> crate::Warning {
        let kind = WarningKind::from_code(&self.code).unwrap_or(WarningKind::Other);
        Finding::Recorded { kind, column: self.column, text: self.text }.into()
    }
}
