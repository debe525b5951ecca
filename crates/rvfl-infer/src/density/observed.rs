//! One target's values, of which some rows may have none.

use rvfl_lang::{Axis, Law, Program};
use rvfl_model::distribution::log_density;
use rvfl_model::eval::Evaluator;
use rvfl_model::number::{Array, Tensor};
use std::sync::Arc;

#[derive(Clone)]
pub(super) struct Observed {
    /// Those that are present.
    values: Array,
    gaps: Option<Gaps>,
}

#[derive(Clone)]
struct Gaps {
    /// The row of each value.
    rows: Arc<[usize]>,
    /// Each row's place among the values; out of range if it has none.
    places: Arc<[usize]>,
}

impl Observed {
    /// NaN is a missing value.
    pub fn new(by_row: Vec<f64>) -> Self {
        if !by_row.iter().any(|value| value.is_nan()) {
            return Self { values: Array::column(by_row), gaps: None };
        }
        let rows: Arc<[usize]> = (0..by_row.len()).filter(|&row| !by_row[row].is_nan()).collect();
        let mut places = vec![usize::MAX; by_row.len()];
        rows.iter().enumerate().for_each(|(place, &row)| places[row] = place);
        Self {
            values: Array::column(by_row).pick(&rows),
            gaps: Some(Gaps { rows, places: places.into() }),
        }
    }

    /// 1 for each row that has a value, else 0.
    pub fn presence(&self) -> Array {
        self.gaps.as_ref().map_or(1.0.into(), |gaps| self.values.map(|_| 1.0).pick(&gaps.places))
    }

    /// That of each row; 0 where there is no value, whatever the law's arguments are there.
    pub fn log_density<T: Tensor>(
        &self,
        program: &Program,
        law: &Law,
        evaluator: &mut Evaluator<T>,
    ) -> T {
        let nodes = law.arguments();
        let mut arguments = evaluator.values(&nodes);
        let Some(Gaps { rows, places }) = &self.gaps else {
            return log_density(law, T::from(self.values.clone()), &arguments);
        };
        if rows.is_empty() {
            return Array::column(vec![0.0; places.len()]).into();
        }
        for (argument, &node) in arguments.iter_mut().zip(&nodes) {
            if program.nodes[node].shape.axis == Axis::Rows {
                *argument = argument.pick(rows);
            }
        }
        log_density(law, T::from(self.values.clone()), &arguments).pick(places)
    }
}
