//! The weights' Gaussian with its whole precision, factored again at each draw of the scales.
//!
//! No one basis diagonalises the priors of two learned scales. The diagonal alone is close near the
//! centre, but leaves a funnel wherever a second scale nears zero. This is exact for a Gaussian model.

use super::Gain;
use super::correlated::CorrelatedPrior;
use rvfl_linalg::{Lower, Matrix, add_scaled};
use rvfl_model::number::{Array, Tensor};
use std::sync::Arc;

/// A draw's cost is cubic in the weights: about 0.2 ms for this many.
pub(super) const MOST_WEIGHTS: usize = 100;

/// A part of the density, as a quadratic in the basis.
pub(super) struct Source {
    pub precision: Matrix,
    /// Its gradient at the centre.
    pub pull: Vec<f64>,
}

impl Source {
    pub fn none(size: usize) -> Self {
        Self { precision: Matrix::zeros(size, size), pull: vec![0.0; size] }
    }

    pub fn add(&mut self, factor: f64, other: &Self) {
        add_scaled(self.precision.values_mut(), factor, other.precision.values());
        add_scaled(&mut self.pull, factor, &other.pull);
    }
}

/// The weights' log density, as sources whose strengths follow the scales.
pub(super) struct Sources {
    pub all: Vec<Source>,
    /// For each of the first sources, how the log of its strength grows with each scale.
    pub exponents: Vec<Vec<f64>>,
    /// Those that give the rest, in order.
    pub correlated: Vec<CorrelatedPrior>,
}

pub(super) struct Coupled {
    /// A row for each source that has any.
    exponents: Arc<Matrix>,
    correlated: Vec<CorrelatedPrior>,
    /// A column for each source.
    precisions: Arc<Matrix>,
    pulls: Arc<Matrix>,
    /// They only undo a model's own non-centring.
    pub gains: Vec<Gain>,
}

/// Amounts of each basis vector, and the log volume that the map from noise gives them.
pub(super) struct Amounts<T> {
    pub values: T,
    pub log_determinant: T,
}

impl Coupled {
    pub fn new(sources: Sources, gains: Vec<Gain>) -> Self {
        let Sources { all, exponents, correlated } = sources;
        let columns = |part: fn(&Source) -> &[f64]| {
            Matrix::new(
                part(&all[0]).len(),
                all.len(),
                all.iter().flat_map(part).copied().collect(),
            )
        };
        Self {
            exponents: Arc::new(Matrix::from_fn(exponents.len(), exponents[0].len(), |i, j| {
                exponents[i][j]
            })),
            precisions: Arc::new(columns(|own| own.precision.values())),
            pulls: Arc::new(columns(|own| &own.pull)),
            correlated,
            gains,
        }
    }

    /// In the units of [`crate::density::Density::work`].
    pub fn work(&self) -> usize {
        let size = self.pulls.rows();
        size * size * (size + 50 + self.pulls.cols() / 2)
    }

    /// The scales have these `changes`, and so their values in `points`.
    pub fn amounts<T: Tensor>(&self, changes: &T, points: &T, noise: T) -> Amounts<T> {
        let size = self.pulls.rows();
        let mut strengths = vec![changes.mapped_by(&self.exponents).exp()];
        strengths.extend(self.correlated.iter().flat_map(|own| own.strengths(points)));
        let strengths = T::stack(&strengths);
        let both = gaussian(
            strengths.mapped_by(&self.precisions),
            strengths.mapped_by(&self.pulls),
            noise,
        );
        Amounts { values: both.entries(0..size), log_determinant: both.entries(size..size + 1) }
    }
}

/// One draw's P = LL', with its mean P⁻¹b.
struct Factored {
    factor: Lower,
    mean: Vec<f64>,
}

impl Factored {
    fn whiten(&self, vector: &[f64]) -> Vec<f64> {
        self.factor.solve(Matrix::column(vector.to_vec())).into_values()
    }

    fn colour(&self, vector: Vec<f64>) -> Vec<f64> {
        self.factor.solve_transposed(Matrix::column(vector)).into_values()
    }

    /// The gradient by P, from those by the draw and by its log volume (Murray 2016, section 3).
    fn by_precision(&self, noise: &[f64], by_draw: &[f64], by_volume: f64) -> Vec<f64> {
        let white = self.whiten(by_draw);
        let size = noise.len();
        let inner = Matrix::from_fn(size, size, |i, j| {
            let product = noise[i.max(j)] * white[i.min(j)];
            0.5 * (product + if i == j { by_volume } else { 0.0 })
        });
        let outer =
            self.factor.solve_transposed(self.factor.solve_transposed(inner).t().to_matrix());
        let solved = self.colour(white);
        Matrix::from_fn(size, size, |i, j| -outer[(i, j)] - solved[i] * self.mean[j]).into_values()
    }
}

/// For each draw, P⁻¹b + L⁻ᵀz and then −log det L. They are NaN where P is not positive definite.
fn gaussian<T: Tensor>(precisions: T, pulls: T, noise: T) -> T {
    let [entries, given, z] = [&precisions, &pulls, &noise].map(T::array);
    let [size, _, draws] = z.dims;
    let factored = |draw: usize| {
        let factor = Lower::cholesky(Matrix::new(size, size, entries.lane(0, draw).to_vec()))?;
        let mean =
            factor.solve_transposed(factor.solve(Matrix::column(given.lane(0, draw).to_vec())));
        Some(Factored { factor, mean: mean.into_values() })
    };
    let all: Vec<Option<Factored>> = (0..draws).map(factored).collect();
    let result = by_draw(&all, size + 1, |own, draw| {
        let mut values = own.colour(z.lane(0, draw).to_vec());
        add_scaled(&mut values, 1.0, &own.mean);
        values.push(-own.factor.log_determinant());
        values
    });
    T::custom(&[precisions, pulls, noise], result, move |operand, gradient| {
        let length = if operand == 0 { size * size } else { size };
        by_draw(&all, length, |own, draw| {
            let (by_draw, by_volume) = gradient.lane(0, draw).split_at(size);
            match operand {
                0 => own.by_precision(z.lane(0, draw), by_draw, by_volume[0]),
                1 => own.colour(own.whiten(by_draw)),
                _ => own.whiten(by_draw),
            }
        })
    })
}

fn by_draw(
    all: &[Option<Factored>],
    length: usize,
    of: impl Fn(&Factored, usize) -> Vec<f64>,
) -> Array {
    let entries = |(draw, own): (usize, &Option<Factored>)| {
        own.as_ref().map_or_else(|| vec![f64::NAN; length], |own| of(own, draw))
    };
    Array::new([length, 1, all.len()], all.iter().enumerate().flat_map(entries).collect())
}
