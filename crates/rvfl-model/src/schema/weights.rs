//! Whether row weights are frequencies or sampling weights.

use super::Training;
use rvfl_core::stats::{mean, weight_unit};
use rvfl_core::{Finding, Result};
use rvfl_data::{Repeats, Source, WeightKind};

/// A frequency table repeats its inputs for each outcome, or has few cells. With more rows than this that nearly all
/// differ in their inputs, it is a table of individuals.
const MOST_CELLS: usize = 100;
/// An individual may be recorded a few times, but not this often on average.
const MOST_COPIES: f64 = 10.0;

impl Training<'_> {
    /// Rescales sampling weights to their effective number of rows.
    pub(super) fn settle_weights(&mut self) -> Result<()> {
        let Some(column) = self.schema.weights.clone() else { return Ok(()) };
        let weights = self.survey.sample.row_weights(Some(&column))?;
        let stated = self.data.roles().weight_kind;
        let is_sampling = match stated {
            Some(kind) => kind == WeightKind::Sampling,
            None => !self.could_be_counts(&column, &weights)?,
        };
        if is_sampling {
            let unit = weight_unit(&weights);
            self.schema.weight_unit = Some(unit);
            self.survey.rescale(unit);
            let effective_rows = self.survey.column(&column)?.numbers.weight;
            self.warnings.extend(
                stated
                    .is_none()
                    .then(|| Finding::SamplingWeights { column, effective_rows }.into()),
            );
        }
        Ok(())
    }

    fn could_be_counts(&self, column: &str, weights: &[f64]) -> Result<bool> {
        let by_inputs = Repeats::new(&self.survey.sample, self.input_names()?, None, None)?;
        let are_individuals =
            weights.len() > MOST_CELLS && 10 * by_inputs.firsts.len() > 8 * weights.len();
        Ok(!(self.survey.column(column)?.has_fractions
            || are_individuals && mean(weights) > MOST_COPIES))
    }
}
