//! A function of many points at once, with or without its gradient, shared between threads.

use rayon::prelude::*;
use rvfl_core::pass::Merge;
use rvfl_linalg::{Matrix, add_scaled};
use rvfl_model::number::{Array, Taped};

/// Values, and gradients in the matching columns.
#[derive(Debug, Clone)]
pub struct Evaluation {
    pub values: Vec<f64>,
    pub gradients: Matrix,
}

impl Evaluation {
    pub fn add(&mut self, factor: f64, other: &Self) {
        add_scaled(&mut self.values, factor, &other.values);
        add_scaled(self.gradients.values_mut(), factor, other.gradients.values());
    }

    pub fn is_finite(&self, point: usize) -> bool {
        self.values[point].is_finite()
            && self.gradients.col(point).iter().all(|slope| slope.is_finite())
    }
}

impl Merge for Evaluation {
    fn merge(&mut self, more: Self) {
        self.add(1.0, &more);
    }
}

/// Eight draws repay one reading of large features, and more than sixteen crowd the cache.
fn groups(points: &Matrix) -> Vec<Matrix> {
    points.column_groups(points.cols().div_ceil(2).clamp(8, 16))
}

/// `function` gives one value for each draw.
pub fn differentiate(points: &Matrix, function: impl Fn(Taped) -> Taped + Sync) -> Evaluation {
    of_groups(groups(points), points.rows(), function)
}

/// As [`differentiate`], but even a few points are shared between two threads.
pub fn differentiate_in_halves(
    points: &Matrix,
    function: impl Fn(Taped) -> Taped + Sync,
) -> Evaluation {
    of_groups(points.column_groups(points.cols().div_ceil(2).clamp(1, 16)), points.rows(), function)
}

fn of_groups(
    groups: Vec<Matrix>,
    size: usize,
    function: impl Fn(Taped) -> Taped + Sync,
) -> Evaluation {
    let of_group = |group: Matrix| Taped::differentiate(group.into(), &function);
    let mut evaluation = Evaluation { values: Vec::new(), gradients: Matrix::zeros(size, 0) };
    for [values, gradients] in groups.into_par_iter().map(of_group).collect::<Vec<_>>() {
        evaluation.values.extend(values.values());
        gradients
            .into_matrix()
            .columns()
            .for_each(|gradient| evaluation.gradients.append(gradient));
    }
    evaluation
}

/// As [`differentiate`], for the values alone.
pub fn evaluate(points: &Matrix, function: impl Fn(Array) -> Array + Sync) -> Vec<f64> {
    groups(points)
        .into_par_iter()
        .flat_map_iter(|group| function(group.into()).into_values())
        .collect()
}
