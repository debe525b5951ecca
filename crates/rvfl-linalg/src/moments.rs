//! Weighted means and scatter of rows that arrive in blocks.

use crate::{Eigen, Matrix, Precision, add_scaled, dot};
use std::sync::OnceLock;

/// All that a sum of squares needs to know about a set of rows.
///
/// The scatter is kept about the mean, so a column's offset costs no digits.
#[derive(Debug, Clone)]
pub struct Moments {
    weight: f64,
    means: Vec<f64>,
    /// Only the lower triangle is kept up.
    scatter: Matrix,
}

/// The weights of a block of rows.
struct Centring<'a> {
    weights: &'a [f64],
    roots: Vec<f64>,
    total: f64,
}

impl<'a> Centring<'a> {
    /// `None` if the rows weigh nothing.
    fn new(weights: &'a [f64]) -> Option<Self> {
        let total: f64 = weights.iter().sum();
        (total != 0.0).then(|| Self {
            weights,
            roots: weights.iter().map(|weight| weight.sqrt()).collect(),
            total,
        })
    }

    /// Centres a column and multiplies it by the weights' roots. Returns its mean.
    fn apply(&self, entries: &mut [f64]) -> f64 {
        // Measured from the first entry, a constant column's mean is exact.
        let first = entries[0];
        entries.iter_mut().for_each(|entry| *entry -= first);
        let shift = dot(entries, self.weights) / self.total;
        entries
            .iter_mut()
            .zip(&self.roots)
            .for_each(|(entry, root)| *entry = (*entry - shift) * root);
        first + shift
    }
}

impl Moments {
    /// Of no rows yet.
    pub fn new(width: usize) -> Self {
        Self { weight: 0.0, means: vec![0.0; width], scatter: Matrix::zeros(width, width) }
    }

    /// `None` if the sizes disagree.
    pub fn from_parts(weight: f64, means: Vec<f64>, scatter: Matrix) -> Option<Self> {
        let agrees = [scatter.rows(), scatter.cols()] == [means.len(); 2];
        agrees.then_some(Self { weight, means, scatter })
    }

    /// The number of columns.
    pub fn width(&self) -> usize {
        self.means.len()
    }

    /// Takes in a block of rows.
    pub fn add(&mut self, mut rows: Matrix, weights: &[f64], precision: Precision) {
        if precision == Precision::Single {
            return self.add_in_single(rows.columns(), weights);
        }
        let Some(centring) = Centring::new(weights).filter(|_| self.width() > 0) else { return };
        let means = vec![OnceLock::new(); rows.cols()];
        rows.change_columns(&|col, entries| {
            means[col].get_or_init(|| centring.apply(entries));
        });
        self.scatter.add_lower_gram(rows.view());
        self.absorb(
            centring.total,
            &means.into_iter().filter_map(OnceLock::into_inner).collect::<Vec<f64>>(),
        );
    }

    /// As [`Self::add`], from columns that are only read. They are centred before they are rounded.
    pub fn add_in_single<'a>(&mut self, columns: impl Iterator<Item = &'a [f64]>, weights: &[f64]) {
        let Some(centring) = Centring::new(weights).filter(|_| self.width() > 0) else { return };
        let mut entries = vec![0.0; weights.len()];
        let mut rows = Vec::with_capacity(weights.len() * self.width());
        let mut means = Vec::new();
        for column in columns {
            entries.copy_from_slice(column);
            means.push(centring.apply(&mut entries));
            rows.extend(entries.iter().copied().map(crate::product::rounded));
        }
        self.scatter.add_lower_gram_of_single(&rows);
        self.absorb(centring.total, &means);
    }

    pub(crate) fn scale(&mut self, factor: f64) {
        self.weight *= factor;
        self.scatter.values_mut().iter_mut().for_each(|entry| *entry *= factor);
    }

    /// Rounds the scatter to single precision, which halves it when saved.
    pub fn round(&mut self) {
        self.scatter.values_mut().iter_mut().for_each(|entry| *entry = f64::from(*entry as f32));
    }

    /// Takes in the rows behind `other`.
    pub fn merge(&mut self, other: &Self) {
        if other.weight > 0.0 {
            self.scatter.change_columns(&|col, entries| {
                add_scaled(&mut entries[col..], 1.0, &other.scatter.col(col)[col..])
            });
            self.absorb(other.weight, &other.means);
        }
    }

    /// The between-groups term of Chan, Golub and LeVeque's pairwise update.
    fn absorb(&mut self, weight: f64, means: &[f64]) {
        let gaps: Vec<f64> = means.iter().zip(&self.means).map(|(new, old)| new - old).collect();
        let share = weight / (self.weight + weight);
        let between = self.weight * share;
        if between > 0.0 {
            self.scatter.change_columns(&|col, entries| {
                add_scaled(&mut entries[col..], between * gaps[col], &gaps[col..])
            });
        }
        add_scaled(&mut self.means, share, &gaps);
        self.weight += weight;
    }

    /// Of only these columns, given in increasing order.
    pub fn pick(&self, cols: &[usize]) -> Self {
        let means = cols.iter().map(|&col| self.means[col]).collect();
        Self { weight: self.weight, means, scatter: self.scatter.pick_cols(cols).pick_rows(cols) }
    }

    /// The total weight of the rows.
    pub fn weight(&self) -> f64 {
        self.weight
    }

    /// Each column's weighted mean.
    pub fn means(&self) -> &[f64] {
        &self.means
    }

    /// The lower triangle of the weighted sums of products about the means.
    pub fn scatter(&self) -> &Matrix {
        &self.scatter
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
