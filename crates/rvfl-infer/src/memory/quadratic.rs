//! An expansion, ready to evaluate.

use super::{Departure, Expansion};
use crate::density::Evaluation;
use rvfl_linalg::{Gram, Matrix, Operator, View, add_scaled, dot};
use rvfl_model::number::{Array, Tensor};
use rvfl_model::plan::Plan;
use std::sync::Arc;

pub struct Quadratic {
    pub expansion: Expansion,
    curvature: Arc<Curvature>,
}

struct Curvature {
    /// Each block's coordinates and Gram matrix.
    blocks: Vec<(Vec<usize>, Box<dyn Operator>)>,
    diagonal: Vec<f64>,
    scales: Vec<usize>,
    by_scales: Matrix,
}

impl Quadratic {
    pub fn new(plan: &Plan, expansion: Expansion) -> Self {
        let blocks = plan.blocks.iter().zip(&expansion.grams);
        let curvature = Curvature {
            blocks: blocks
                .map(|(block, gram)| {
                    (block.columns.coordinates.clone(), Box::new(gram.operator()) as _)
                })
                .collect(),
            diagonal: expansion.diagonal.clone(),
            scales: plan.globals.iter().map(|scale| scale.coordinates.start).collect(),
            by_scales: expansion.by_scales.clone(),
        };
        Self { expansion, curvature: curvature.into() }
    }

    /// For each draw of `points`.
    pub fn at<T: Tensor>(&self, points: &T) -> T {
        let constant = |values: &[f64]| T::from(Array::column(values.to_vec()));
        let changes = points.clone() - constant(&self.expansion.point);
        let mean_slope =
            constant(&self.expansion.gradient) - changes.mapped_by(&self.curvature) * 0.5;
        (changes * mean_slope).totals() + self.expansion.value
    }

    pub fn evaluate(&self, point: &[f64]) -> Evaluation {
        crate::density::differentiate(&Matrix::column(point.to_vec()), |point| self.at(&point))
    }

    /// H times each column.
    pub fn times(&self, directions: &Matrix) -> Matrix {
        self.curvature.apply(directions.view())
    }

    /// d'Hd for each column.
    pub fn squared_distances(&self, points: &Matrix) -> Vec<f64> {
        let mut changes = points.clone();
        changes.change_columns(&|_, change| add_scaled(change, -1.0, &self.expansion.point));
        self.times(&changes)
            .columns()
            .zip(changes.columns())
            .map(|(product, change)| dot(product, change))
            .collect()
    }

    pub fn departure_at(&self, point: &[f64]) -> Departure {
        let Departure { squared, half_gradient: before } = &self.expansion.departure;
        let mut change = point.to_vec();
        add_scaled(&mut change, -1.0, &self.expansion.point);
        let mut half_gradient = self.times(&Matrix::column(change.clone())).values().to_vec();
        add_scaled(&mut half_gradient, 1.0, before);
        Departure {
            squared: squared + dot(&change, before) + dot(&change, &half_gradient),
            half_gradient,
        }
    }

    /// Roughly the multiply-adds in one draw's value.
    pub fn work(&self) -> usize {
        let of_block = |gram: &Gram| gram.dense.width().pow(2) + 2 * gram.cross.values().len();
        self.expansion.grams.iter().map(of_block).sum()
    }
}

impl Operator for Curvature {
    fn apply(&self, directions: View<'_>) -> Matrix {
        let of_scales = self.by_scales.apply_transposed(directions);
        let directions = directions.to_matrix();
        let mut products = directions.clone();
        products.scale_rows(&self.diagonal);
        let from_scales = self.by_scales.apply(directions.pick_rows(&self.scales).view());
        add_scaled(products.values_mut(), 1.0, from_scales.values());
        for (coordinates, gram) in &self.blocks {
            for (draw, part) in
                gram.apply(directions.pick_rows(coordinates).view()).columns().enumerate()
            {
                coordinates.iter().zip(part).for_each(|(&i, entry)| products[(i, draw)] += entry);
            }
        }
        // By symmetry, a scale's whole row is its column.
        for (draw, part) in of_scales.columns().enumerate() {
            self.scales.iter().zip(part).for_each(|(&i, entry)| products[(i, draw)] = *entry);
        }
        products
    }

    fn apply_transposed(&self, directions: View<'_>) -> Matrix {
        self.apply(directions)
    }
}

impl Expansion {
    /// Takes in earlier rows, whose expansion is moved to this one's point.
    pub(crate) fn add(&mut self, earlier: &Quadratic) {
        let Evaluation { values, gradients } = earlier.evaluate(&self.point);
        self.departure = earlier.departure_at(&self.point);
        let earlier = &earlier.expansion;
        self.value += values[0];
        add_scaled(&mut self.gradient, 1.0, gradients.values());
        self.grams.iter_mut().zip(&earlier.grams).for_each(|(gram, more)| gram.add_gram(more));
        add_scaled(&mut self.diagonal, 1.0, &earlier.diagonal);
        add_scaled(self.by_scales.values_mut(), 1.0, earlier.by_scales.values());
        self.weight += earlier.weight;
        self.roughness += earlier.weight / self.weight * (earlier.roughness - self.roughness);
    }
}
