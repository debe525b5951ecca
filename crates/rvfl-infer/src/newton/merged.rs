//! Rows that a model cannot tell apart count once, with the sum of their weights. A poll of many people is then its cells.

use crate::memory::columns_of;
use rvfl_core::Result;
use rvfl_core::random::scramble;
use rvfl_data::Table;
use rvfl_model::plan::Plan;
use std::collections::HashMap;

/// With more of the rows left than this, weighting them costs as much as is saved.
const MOST_LEFT: f64 = 0.9;

/// The distinct rows with their weights, unless that is nearly all of them.
pub(super) fn merged(
    plan: &Plan,
    table: &Table,
    weights: &[f64],
) -> Result<Option<(Table, Vec<f64>)>> {
    let mut hashes = vec![0; table.len()];
    for column in columns_of(plan, table)?.columns.iter() {
        hashes
            .iter_mut()
            .zip(column.values.hashes())
            .for_each(|(hash, word)| *hash = scramble(*hash ^ word));
    }
    let mut positions = HashMap::new();
    let (mut firsts, mut sums) = (Vec::new(), Vec::new());
    for (row, hash) in hashes.into_iter().enumerate() {
        let position = *positions.entry(hash).or_insert_with(|| {
            firsts.push(row);
            sums.push(0.0);
            sums.len() - 1
        });
        sums[position] += weights[row];
    }
    let is_worthwhile = (firsts.len() as f64) < MOST_LEFT * table.len() as f64;
    Ok(is_worthwhile.then(|| (table.take(firsts.into_iter()), sums)))
}
