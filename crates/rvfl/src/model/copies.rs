//! Rows that are copied or weighted where chance could not have repeated them.

use super::Resolved;
use crate::Result;
use rvfl_model::schema::Training;

/// A mean weight within this factor of 1 changes too little to speak of.
const NEGLIGIBLE: f64 = 1.1;
/// With fewer distinct rows than this for each feature, a fit can pass through much of their noise.
const ROWS_PER_FEATURE: usize = 4;

/// `auto` makes such rows count once on average. Any other model keeps them, with a warning.
pub(super) fn allow_for(model: &Resolved, training: &mut Training) -> Result<()> {
    let is_auto = model.choice.is_some();
    if !is_auto && training.schema.width() == 0 {
        return Ok(());
    }
    let repeats = training.repeats()?;
    let weight = repeats.mean_weight;
    let rows = repeats.firsts.len();
    let cause = if training.schema.weights.is_some() { "weights and copies" } else { "copies" };
    let finding = format!(
        "with their {cause}, the distinct rows count {} times on average, which chance does not explain for a continuous target",
        rvfl_core::figure(weight, None)
    );
    if !repeats.is_continuous {
        return Ok(());
    }
    if is_auto && weight.max(weight.recip()) > NEGLIGIBLE {
        training.schema.weight_unit = Some(weight);
        training.warnings.push(format!(
            "{finding}; `auto` rescaled them to count once, and a named --model would not"
        ));
    } else if weight > NEGLIGIBLE && rows < ROWS_PER_FEATURE * training.schema.width() {
        training.warnings.push(format!(
            "{finding}; the features may interpolate their noise, and intervals will be too narrow; remove the copies, rescale the weights to a mean of 1, or use `auto`"
        ));
    }
    Ok(())
}
