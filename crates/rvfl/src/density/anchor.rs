//! Minibatch estimates of the density with a control variate (Johnson and Zhang's SVRG).
//!
//! A plain minibatch gradient has noise of √(rows / batch) posterior sds. Subtracting the same
//! batch's error at a nearby point, where all rows were summed once, removes nearly all of it.

use super::{Density, Evaluation};
use crate::Result;
use crate::data::Table;
use rvfl_linalg::{Matrix, add_scaled, dot};

/// The row-wise statements' total and gradient at one point.
#[derive(Debug, Clone)]
pub(crate) struct Anchor {
    point: Vec<f64>,
    rows: Evaluation,
}

impl Anchor {
    pub fn new(density: &Density, point: Vec<f64>) -> Self {
        Self {
            rows: density.evaluate_sites(
                &Matrix::column(point.clone()),
                &density.split_sites(&density.sites).0,
            ),
            point,
        }
    }

    /// An unbiased estimate of `density` from a random batch of its rows, exact at the anchor.
    pub fn estimate<'a>(&self, density: &Density<'a>, batch: Table) -> Result<Density<'a>> {
        let row_factor = density.table.len() as f64 / batch.len() as f64;
        let mut estimate = density.on(batch, row_factor)?;
        let mut error = self.clone();
        error.rows.add(-1.0, &Self::new(&estimate, self.point.clone()).rows);
        estimate.correction = Some(error).filter(|error| error.rows.is_finite(0));
        Ok(estimate)
    }

    /// The tangent plane's height at each point.
    pub(super) fn extend(&self, points: &Matrix) -> Evaluation {
        let slope = self.rows.gradients.col(0);
        let height = |point: &[f64]| {
            let mut gap = point.to_vec();
            add_scaled(&mut gap, -1.0, &self.point);
            self.rows.values[0] + dot(slope, &gap)
        };
        Evaluation {
            values: points.columns().map(height).collect(),
            gradients: Matrix::from_fn(points.rows(), points.cols(), |i, _| slope[i]),
        }
    }
}
