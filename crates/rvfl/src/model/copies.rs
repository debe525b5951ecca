//! Rows that are copied or weighted where chance could not have repeated them.

use super::Resolved;
use crate::{Finding, Result};
use rvfl_data::Source;
use rvfl_model::schema::Training;

/// A mean weight within this factor of 1 changes too little to speak of.
const NEGLIGIBLE: f64 = 1.1;
/// With fewer distinct rows than this for each feature, a fit can pass through much of their noise.
const ROWS_PER_FEATURE: usize = 4;

/// `auto` rescales such rows to their effective number. Any other model keeps them, with a warning.
pub(super) fn allow_for(model: &Resolved, training: &mut Training) -> Result<()> {
    let is_auto = model.choice.is_some();
    if !is_auto && training.schema.width() == 0 || training.schema.weight_unit.is_some() {
        return Ok(());
    }
    let repeats = training.repeats()?;
    let weight = repeats.mean_weight;
    let rows = repeats.firsts.len();
    let has_weights = training.schema.weights.is_some();
    let finding =
        |is_rescaled| Finding::CopiedRows { mean_weight: weight, has_weights, is_rescaled };
    if !repeats.is_continuous || training.data.roles().weight_kind.is_some() {
        return Ok(());
    }
    if is_auto && weight.max(weight.recip()) > NEGLIGIBLE {
        training.schema.weight_unit = Some(repeats.weight_unit);
        training.warnings.push(finding(true).into());
    } else if weight > NEGLIGIBLE && rows < ROWS_PER_FEATURE * training.schema.width() {
        training.warnings.push(finding(false).into());
    }
    Ok(())
}
