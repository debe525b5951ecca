//! The weights' Gaussian with its whole precision, by a sparse Cholesky factor at each value of the scales. Crossed
//! and nested groups cost what their fill-in costs.

use super::precision::RowSums;
use super::{Displacement, Parts};
use rvfl_linalg::{
    Analysis, Entry, Gram, Matrix, Operator, Partition, Ridge, Sparse, SparseLower, add_scaled,
};
use rvfl_model::number::{Array, Tensor};
use rvfl_model::plan::Plan;
use std::ops::Range;
use std::sync::Arc;

pub struct Exact {
    analysis: Analysis,
    /// From the strengths to the entries of the precision's upper triangle.
    assembly: Sparse,
    /// From the strengths to the gradient at the centre.
    pulls: Sparse,
    /// From the precision's coordinates to all of the model's.
    basis: Arc<Sparse>,
    log_volume: f64,
}

/// At one value of the strengths.
pub struct Factored {
    lower: SparseLower,
    mean: Matrix,
}

/// A basis for a block's dense weights, with its log determinant. It whitens those with fixed priors, among which an
/// intercept and a year may be too collinear to factor. The others keep their own coordinates, since a precision that
/// grows without bound costs no digits only on the diagonal.
fn dense_basis(plan: &Plan, rows: &RowSums, of_priors: &[f64]) -> (Sparse, f64) {
    let (coordinates, dense) = (&rows.columns.coordinates, rows.columns.partition.dense);
    let is_fixed =
        |&column: &usize| !plan.follows_scales(&plan.terms[plan.layout.owner(coordinates[column])]);
    let (fixed, others): (Vec<usize>, Vec<usize>) = (0..dense).partition(is_fixed);
    let partition = Partition::dense(fixed.len());
    let grams: Vec<Gram> = rows
        .grams
        .iter()
        .map(|gram| Gram { dense: gram.dense.pick(&fixed), ..Gram::new(partition) })
        .collect();
    let diagonal: Vec<f64> = fixed
        .iter()
        .map(|&column| rows.diagonal[column] + of_priors[coordinates[column]])
        .collect();
    let Ok(ridge) = Ridge::solve(
        &grams.iter().map(|gram| (1.0, gram)).collect::<Vec<_>>(),
        &diagonal,
        partition,
        0,
    ) else {
        return (Sparse::diagonal(&vec![1.0; dense]), 0.0);
    };
    let mut entries: Vec<Entry> = others.into_iter().map(|column| (column, column, 1.0)).collect();
    for (&weight, amounts) in fixed.iter().zip(ridge.root.dense().columns()) {
        entries.extend(
            fixed.iter().zip(amounts).map(|(&direction, &amount)| (weight, direction, amount)),
        );
    }
    entries.retain(|(.., amount)| *amount != 0.0);
    (Sparse::new(dense, dense, entries), -0.5 * ridge.log_determinant)
}

impl Exact {
    /// The least [work](Self::work) that it could have, which is known before anything is built.
    pub fn least_work(plan: &Plan) -> usize {
        plan.blocks.iter().map(|block| Analysis::least_work(block.columns.partition)).sum()
    }

    /// Unless the rows' `pull` on each coordinate is given, the centre is taken to be the mean.
    pub fn new(plan: &Plan, blocks: &[&RowSums], pull: Option<Vec<f64>>, parts: &Parts) -> Self {
        let mut of_priors = vec![0.0; plan.size()];
        for (row, col, value) in parts.0.iter().flat_map(|part| part.precision_at_centre()) {
            of_priors[row] += if row == col { value } else { 0.0 };
        }
        let (mut basis, mut entries) = (Vec::new(), Vec::<(usize, Entry)>::new());
        let mut diagonal = vec![0.0; plan.size()];
        let (mut size, mut log_volume) = (0, 0.0);
        for rows in blocks {
            let coordinates = &rows.columns.coordinates;
            let (dense, log_determinant) = dense_basis(plan, rows, &of_priors);
            let sparse = (dense.cols()..coordinates.len()).map(|column| (column, column, 1.0));
            basis.extend(
                dense
                    .entries()
                    .chain(sparse)
                    .map(|(row, col, amount)| (coordinates[row], size + col, amount)),
            );
            let upper = rows.grams.iter().flat_map(|gram| gram.upper_in(&dense));
            entries.extend(upper.map(|(row, col, value)| (0, (size + row, size + col, value))));
            coordinates
                .iter()
                .zip(&rows.diagonal)
                .for_each(|(&coordinate, &value)| diagonal[coordinate] = value);
            size += coordinates.len();
            log_volume += log_determinant;
        }
        let basis = Sparse::new(plan.size(), size, basis);
        let directions = basis.t();
        entries.extend(
            directions
                .scaled(|coordinate| diagonal[coordinate])
                .times(&basis)
                .entries()
                .map(|entry| (0, entry)),
        );
        let parts = parts.along(&directions);
        for (first, part) in parts.numbered() {
            entries.extend(
                part.precision().into_iter().map(|(strength, entry)| (first + strength, entry)),
            );
        }
        entries.retain(|(_, (row, col, _))| row <= col);

        let upper = Sparse::new(size, size, entries.iter().map(|(_, entry)| *entry));
        let place = |(strength, (row, col, value))| {
            (upper.position(row, col).expect("it was just added"), strength, value)
        };
        let pulls = parts.pulls(
            size,
            pull.map(|pull| directions.apply(Matrix::column(pull).view()).into_values()),
        );
        Self {
            assembly: Sparse::new(
                upper.values().len(),
                pulls.cols(),
                entries.into_iter().map(place),
            ),
            analysis: Analysis::new(upper),
            pulls,
            basis: basis.into(),
            log_volume,
        }
    }

    /// That of one factorisation, in the units of [`crate::density::Density::work`]. Its gradient takes twice as much.
    pub fn work(&self) -> usize {
        const OVERHEAD: usize = 10_000;
        OVERHEAD + self.analysis.work()
    }

    /// `None` where the precision is not positive definite, to within rounding.
    pub fn factor(&self, strengths: &[f64]) -> Option<Factored> {
        let strengths = Matrix::column(strengths.to_vec());
        let lower = self.analysis.factor(self.assembly.apply(strengths.view()).values()).ok()?;
        let mean =
            lower.solve_transposed(lower.solve(self.pulls.apply(strengths.view()).view()).view());
        Some(Factored { lower, mean })
    }

    /// The change in each coordinate from the centre to the mean.
    pub fn mean(&self, factored: &Factored) -> Matrix {
        self.basis.apply(factored.mean.view())
    }

    /// That of a root of the covariance.
    pub fn log_determinant(&self, factored: &Factored) -> f64 {
        self.log_volume - factored.lower.log_determinant()
    }

    /// Its gradient by the strengths, from the inverse's entries on the factor's pattern.
    pub fn log_determinant_gradient(&self, factored: &Factored) -> Vec<f64> {
        let none = Matrix::zeros(factored.lower.size(), 0);
        let by_entries = self.analysis.gradient(&factored.lower, -1.0, [&none, &none]);
        self.assembly.apply_transposed(Matrix::column(by_entries).view()).into_values()
    }

    /// The mean plus L⁻ᵀ `noise`. Each draw of the strengths serves an equal run of the noise's. The result is NaN where
    /// there is no factor.
    pub fn displace<T: Tensor>(self: &Arc<Self>, strengths: T, noise: T) -> Displacement<T> {
        let (given, white) = (strengths.array(), noise.array());
        let [size, _, draws] = white.dims;
        let length = draws / given.dims[2];
        let run = move |draw: usize| -> Range<usize> { draw * length..(draw + 1) * length };
        let draw = |draw: usize| {
            let factored = self.factor(given.lane(0, draw))?;
            let offsets = factored.lower.solve_transposed(white.view().cols(run(draw)));
            Some((factored, offsets))
        };
        let all: Vec<Option<(Factored, Matrix)>> = (0..given.dims[2]).map(draw).collect();
        let result = of_each(&all, [size + 1, 1, draws], |_, factored, offsets| {
            let log_determinant = self.log_determinant(factored);
            let draw = |offsets| {
                Iterator::zip(factored.mean.values().iter(), offsets)
                    .map(|(mean, offset): (&f64, &f64)| mean + offset)
                    .chain([log_determinant])
            };
            offsets.columns().flat_map(draw).collect()
        });
        let exact = self.clone();
        let both = T::custom(&[strengths, noise], result, move |operand, gradient| {
            of_each(&all, [given.dims, white.dims][operand], |draw, factored, offsets| {
                let by_noise = factored.lower.solve(gradient.view().rows(0..size).cols(run(draw)));
                let by_log_determinant = run(draw).map(|draw| gradient.at(size, 0, draw)).sum();
                match operand {
                    0 => exact.by_strengths(factored, offsets, &by_noise, by_log_determinant),
                    _ => by_noise.into_values(),
                }
            })
        });
        Displacement {
            values: both.entries(0..size).mapped_by(&self.basis),
            log_determinant: both.entries(size..size + 1),
        }
    }

    fn by_strengths(
        &self,
        factored: &Factored,
        offsets: &Matrix,
        by_noise: &Matrix,
        by_log_determinant: f64,
    ) -> Vec<f64> {
        let Factored { lower, mean } = factored;
        let mut by_entries =
            self.analysis.gradient(lower, -by_log_determinant, [offsets, by_noise]);
        let by_pull = lower.solve_transposed(
            by_noise
                .view()
                .times_on_this_thread(Matrix::column(vec![1.0; by_noise.cols()]).view())
                .view(),
        );
        let product = |row: usize, col: usize| by_pull[(row, 0)] * mean[(col, 0)];
        for (slope, (row, col, _)) in by_entries.iter_mut().zip(self.analysis.upper().entries()) {
            *slope -= product(row, col) + if row == col { 0.0 } else { product(col, row) };
        }
        let mut gradient =
            self.assembly.apply_transposed(Matrix::column(by_entries).view()).into_values();
        add_scaled(&mut gradient, 1.0, self.pulls.apply_transposed(by_pull.view()).values());
        gradient
    }
}

/// Joins the `values` for each draw of the strengths.
fn of_each(
    all: &[Option<(Factored, Matrix)>],
    dims: [usize; 3],
    values: impl Fn(usize, &Factored, &Matrix) -> Vec<f64>,
) -> Array {
    let of_draw = |(draw, found): (usize, &Option<(Factored, Matrix)>)| match found {
        Some((factored, offsets)) => values(draw, factored, offsets),
        None => vec![f64::NAN; dims[0] * dims[2] / all.len()],
    };
    Array::new(dims, all.iter().enumerate().map(of_draw).collect::<Vec<_>>().concat())
}
