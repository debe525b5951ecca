//! Weighted means and scatter of rows that arrive in blocks.

use crate::product::add_lower_gram;
use crate::{Eigen, Matrix, add_scaled, dot};
use serde::{Deserialize, Serialize};
use std::sync::OnceLock;

/// All that a sum of squares needs to know about a set of rows.
///
/// The scatter is kept about the mean, so a column's offset costs no digits.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Moments {
    weight: f64,
    means: Vec<f64>,
    /// Only the lower triangle is kept up.
    #[serde(with = "crate::stored::triangle")]
    scatter: Matrix,
}

impl Moments {
    /// Of no rows yet.
    pub fn new(width: usize) -> Self {
        Self { weight: 0.0, means: vec![0.0; width], scatter: Matrix::zeros(width, width) }
    }

    /// The number of columns, if the parts agree on it.
    pub fn width(&self) -> Option<usize> {
        (self.means.len() == self.scatter.rows()).then_some(self.means.len())
    }

    /// Takes in a block of rows, and leaves it centred and weighted.
    pub fn add(&mut self, rows: &mut Matrix, weights: &[f64]) {
        let weight: f64 = weights.iter().sum();
        if weight == 0.0 {
            return;
        }
        let roots: Vec<f64> = weights.iter().map(|weight| weight.sqrt()).collect();
        let means = vec![OnceLock::new(); rows.cols()];
        rows.change_columns(&|col, entries| {
            // Measured from the first entry, a constant column's mean is exact.
            let first = entries[0];
            entries.iter_mut().for_each(|entry| *entry -= first);
            let shift = dot(entries, weights) / weight;
            entries
                .iter_mut()
                .zip(&roots)
                .for_each(|(entry, root)| *entry = (*entry - shift) * root);
            means[col].get_or_init(|| first + shift);
        });
        add_lower_gram(self.scatter.faer_mut(), rows.view().0);
        self.absorb(
            weight,
            &means.into_iter().filter_map(OnceLock::into_inner).collect::<Vec<f64>>(),
        );
    }

    /// Takes in the rows behind `other`.
    pub fn merge(&mut self, other: &Self) {
        if other.weight > 0.0 {
            add_scaled(self.scatter.values_mut(), 1.0, other.scatter.values());
            self.absorb(other.weight, &other.means);
        }
    }

    /// The between-groups term of Chan, Golub and LeVeque's pairwise update.
    fn absorb(&mut self, weight: f64, means: &[f64]) {
        let gaps: Vec<f64> = means.iter().zip(&self.means).map(|(new, old)| new - old).collect();
        let share = weight / (self.weight + weight);
        let between = self.weight * share;
        self.scatter.change_columns(&|col, entries| {
            add_scaled(&mut entries[col..], between * gaps[col], &gaps[col..])
        });
        add_scaled(&mut self.means, share, &gaps);
        self.weight += weight;
    }

    /// Of only these columns, given in increasing order.
    pub fn pick(&self, cols: &[usize]) -> Self {
        let means = cols.iter().map(|&col| self.means[col]).collect();
        Self { weight: self.weight, means, scatter: self.scatter.pick_cols(cols).pick_rows(cols) }
    }

    /// One column's weighted sum of squares about its mean.
    pub fn scatter(&self, col: usize) -> f64 {
        self.scatter[(col, col)]
    }

    /// One entry of the diagonal of [`Self::raw`].
    pub fn sum_of_squares(&self, col: usize) -> f64 {
        self.raw_entry(col, col)
    }

    /// One entry of [`Self::raw`].
    pub fn raw_entry(&self, i: usize, j: usize) -> f64 {
        self.scatter[(i.max(j), i.min(j))] + self.weight * (self.means[i] * self.means[j])
    }

    /// Σ weight · row · row'.
    pub fn raw(&self) -> Matrix {
        let mut raw = Matrix::zeros(self.means.len(), self.means.len());
        self.add_raw_to(&mut raw, 1.0);
        raw.mirror();
        raw
    }

    /// Σ weight · (row · `direction`)², from the centred form.
    pub fn quadratic(&self, direction: &[f64]) -> f64 {
        let column = |(col, entry): (usize, &f64)| {
            let below = dot(&self.scatter.col(col)[col + 1..], &direction[col + 1..]);
            entry * (self.scatter[(col, col)] * entry + 2.0 * below)
        };
        let scatter: f64 = direction.iter().enumerate().map(column).sum();
        scatter.max(0.0) + self.weight * dot(&self.means, direction).powi(2)
    }

    pub(crate) fn add_raw_to(&self, lower: &mut Matrix, factor: f64) {
        lower.change_columns(&|col, entries| {
            add_scaled(&mut entries[col..], factor, &self.scatter.col(col)[col..]);
            add_scaled(
                &mut entries[col..],
                factor * self.weight * self.means[col],
                &self.means[col..],
            );
        });
    }

    /// Rows whose Gram matrix is `factor` times [`Self::raw`].
    pub(crate) fn root(&self, factor: f64) -> Matrix {
        let size = self.means.len();
        let lengths: Vec<f64> = (0..size).map(|i| self.scatter[(i, i)].sqrt()).collect();
        let correlation = |i: usize, j: usize| match lengths[i] * lengths[j] {
            0.0 => 0.0,
            product => self.scatter[(i, j)] / product,
        };
        let rounding = 4.0 * size as f64 * f64::EPSILON;
        let mut root = match Eigen::new(&Matrix::from_fn(size, size, correlation)) {
            Some(eigen) => eigen.root(&|value| if value > rounding { factor * value } else { 0.0 }),
            None => Matrix::from_fn(size, size, |_, _| f64::NAN),
        };
        root.change_columns(&|col, entries| {
            entries.iter_mut().for_each(|entry| *entry *= lengths[col])
        });
        let mean_row =
            Matrix::from_fn(1, size, |_, col| (factor * self.weight).sqrt() * self.means[col]);
        Matrix::stacked(&[&mean_row, &root])
    }
}
