//! Identical rows, and whether chance can explain them.

use crate::Table;
use indexmap::IndexMap;
use rvfl_core::Result;
use rvfl_core::random::scramble;
use rvfl_core::stats::{mean, weight_unit};
use std::collections::HashSet;

/// Where this share of the distinct rows is told apart by the inputs alone or the target alone,
/// independent rows would almost never agree in both.
const NEARLY_ALL: f64 = 0.8;
/// Whole numbers with fewer values than this are counts or grades, which do repeat.
const MANY_VALUES: usize = 20;

/// A table's rows, grouped by their inputs and target. A row's weight counts as repeats of it.
#[derive(Debug, Clone)]
pub struct Repeats {
    /// Each row's position among the distinct ones.
    pub groups: Vec<usize>,
    /// Where each distinct row first occurs.
    pub firsts: Vec<usize>,
    /// The total weight over the number of distinct rows.
    pub mean_weight: f64,
    /// The total weight over the distinct rows' effective number.
    pub weight_unit: f64,
    /// Whether a repeat would be a copy, and not a second observation.
    pub are_copies: bool,
    /// Whether that is so, and the target is continuous.
    pub is_continuous: bool,
}

impl Repeats {
    pub fn new<'a>(
        table: &Table,
        inputs: impl IntoIterator<Item = &'a str>,
        target: Option<&str>,
        weights: Option<&str>,
    ) -> Result<Self> {
        let mut of_inputs = vec![0; table.len()];
        for name in inputs {
            let pairs = of_inputs.iter_mut().zip(table.column(name)?.values.hashes());
            pairs.for_each(|(hash, own)| *hash = scramble(*hash ^ own));
        }
        let of_target = match target {
            Some(name) => table.column(name)?.values.hashes(),
            None => vec![0; table.len()],
        };
        let mut firsts = IndexMap::new();
        let group = |row: usize| {
            let entry = firsts.entry([of_inputs[row], of_target[row]]);
            let position = entry.index();
            entry.or_insert(row);
            position
        };
        let groups: Vec<usize> = (0..table.len()).map(group).collect();
        let mut totals = vec![0.0; firsts.len()];
        groups
            .iter()
            .zip(table.row_weights(weights)?)
            .for_each(|(&group, weight)| totals[group] += weight);

        let [inputs, targets] =
            [of_inputs, of_target].map(|hashes| hashes.into_iter().collect::<HashSet<_>>().len());
        let are_copies = inputs.max(targets) as f64 > NEARLY_ALL * firsts.len() as f64;
        let numbers = target.and_then(|name| table.numbers(name).ok());
        let is_fine = |numbers: &[f64]| {
            targets >= MANY_VALUES || numbers.iter().any(|own| own.fract() != 0.0)
        };
        Ok(Self {
            groups,
            mean_weight: mean(&totals),
            weight_unit: weight_unit(&totals),
            firsts: firsts.into_values().collect(),
            are_copies,
            is_continuous: are_copies && targets > 2 && numbers.is_some_and(is_fine),
        })
    }
}
