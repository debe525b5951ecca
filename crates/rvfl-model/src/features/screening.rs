//! Leaves out inputs that can tell a map nothing, and warns of those that look like mistakes.

use super::Request;
use rvfl_core::{Finding, Result, Unusable, Warning, fail};
use rvfl_data::{ColumnSurvey, Doubt};
use rvfl_lang::MapKind;

/// With fewer rows, a column may well have a different value in each.
const ROWS_TO_SPOT_IDENTIFIERS: usize = 30;

impl Request<'_> {
    /// Returns the warnings.
    pub fn screen(&mut self) -> Result<Vec<Warning>> {
        let mut warnings: Vec<Warning> = Vec::new();
        let mut kept = Vec::new();
        let is_named = |name: &str| {
            let mut named =
                self.program.columns.iter().filter_map(|own| self.survey.sample.find(&own.header));
            named.any(|own| own.name == name)
        };
        for &column in &self.inputs {
            let name = &column.name;
            let left_out = match column.doubt {
                Some(Doubt::Dates) => Some(Unusable::UnclearDates),
                Some(Doubt::LocalDates) if self.map.kind != MapKind::Tuned && !is_named(name) => {
                    Some(Unusable::LocalDates)
                }
                _ if column.numbers.weight == 0.0 && column.labels.is_empty() => {
                    Some(Unusable::Empty)
                }
                _ if column.is_text && self.is_identifier(column) => Some(Unusable::Identifier),
                _ => None,
            };
            match left_out {
                Some(reason) => {
                    warnings.push(Finding::InputLeftOut { column: name.clone(), reason }.into())
                }
                None => kept.push(column),
            }
            // A daily series has each of its dates once.
            if !column.is_text && !column.notation.is_date() && self.is_identifier(column) {
                warnings.push(Finding::Identifier { column: name.clone() }.into());
            }
        }
        let is_design = self.map.kind.is_design();
        if let Some(column) = self.calendars.iter().find(|column| !column.notation.is_date()) {
            fail!(Data, "`calendar` needs dates, and `{}` does not hold any", column.name);
        }
        if kept.is_empty()
            && self.map.terms.is_empty()
            && self.calendars.is_empty()
            && !(self.map.options.bias && is_design)
        {
            let reasons: String = warnings.iter().map(|warning| format!("; {warning}")).collect();
            fail!(Data, "the feature map `{}` has no input columns{reasons}", self.map.name);
        }
        self.inputs = kept;
        Ok(warnings)
    }

    fn is_identifier(&self, column: &ColumnSurvey) -> bool {
        let sample = &self.survey.sample;
        let is_candidate = column.is_text || !column.has_fractions && column.missing == 0.0;
        let Some(sampled) = sample
            .column(&column.name)
            .ok()
            .filter(|_| is_candidate && sample.len() >= ROWS_TO_SPOT_IDENTIFIERS)
        else {
            return false;
        };
        if column.is_text {
            let mut codes = sampled.values.coded().1;
            codes.sort_unstable();
            codes.dedup();
            return 10 * codes.len() > 9 * sample.len();
        }
        // Measured whole numbers would repeat, unless their range dwarfs the row count.
        let numbers =
            rvfl_core::stats::sorted(sample.numbers(&column.name).unwrap_or_default().to_vec());
        let is_dense = column.numbers.width() < (sample.len() as f64).powi(2) / 20.0;
        is_dense && numbers.windows(2).all(|pair| pair[0] < pair[1])
    }
}
