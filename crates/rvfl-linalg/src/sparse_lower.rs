//! A sparse Cholesky factor L of a matrix whose rows and columns are reordered, and solves with it.

use crate::{Entry, Matrix, Sparse, View, add_scaled};
use std::ops::Range;
use std::sync::Arc;

/// Right-hand sides that share one reading of the factor.
const LANES: usize = 8;

/// Where a factor's entries lie.
#[derive(Debug)]
pub(crate) struct Pattern {
    /// The matrix's column behind each of the factor's.
    pub order: Vec<usize>,
    /// The reverse.
    pub pivots: Vec<usize>,
    pub starts: Vec<usize>,
    /// In each column they increase from the diagonal.
    pub rows: Vec<usize>,
}

impl Pattern {
    pub fn new(order: Vec<usize>, starts: Vec<usize>, rows: Vec<usize>) -> Self {
        let mut pivots = vec![0; order.len()];
        order.iter().enumerate().for_each(|(pivot, &column)| pivots[column] = pivot);
        Self { order, pivots, starts, rows }
    }

    pub fn size(&self) -> usize {
        self.order.len()
    }

    /// A column's entries under its diagonal.
    pub fn below(&self, col: usize) -> Range<usize> {
        self.starts[col] + 1..self.starts[col + 1]
    }

    pub fn is_full(&self, col: usize) -> bool {
        self.below(col).len() == self.size() - col - 1
    }
}

/// Vectors on the matrix's side keep its order. White ones, on the other side, have the factor's.
#[derive(Debug, Clone)]
pub struct SparseLower {
    pub(crate) pattern: Arc<Pattern>,
    pub(crate) values: Vec<f64>,
}

impl SparseLower {
    /// From what [`Self::order`] and [`Self::entries`] gave; `None` if they are of no factor.
    pub fn from_parts(order: Vec<usize>, lower: &Sparse) -> Option<Self> {
        let mut sorted = order.clone();
        sorted.sort_unstable();
        let has_pivot =
            |col| lower.col(col).next().is_some_and(|(row, pivot)| row == col && pivot > 0.0);
        let is_factor = lower.rows() == lower.cols()
            && sorted.into_iter().eq(0..lower.cols())
            && (0..lower.cols()).all(has_pivot);
        let (starts, rows) = (lower.0.col_ptr().to_vec(), lower.0.row_idx().to_vec());
        is_factor.then(|| Self {
            pattern: Pattern::new(order, starts, rows).into(),
            values: lower.values().to_vec(),
        })
    }

    /// The matrix's column behind each of the factor's.
    pub fn order(&self) -> &[usize] {
        &self.pattern.order
    }

    /// Column after column.
    pub fn entries(&self) -> impl Iterator<Item = Entry> {
        let Pattern { starts, rows, .. } = &*self.pattern;
        let of_column = move |col: usize| {
            (starts[col]..starts[col + 1]).map(move |entry| (rows[entry], col, self.values[entry]))
        };
        (0..self.size()).flat_map(of_column)
    }

    /// The number of columns.
    pub fn size(&self) -> usize {
        self.pattern.size()
    }

    /// One entry of the diagonal.
    pub fn pivot(&self, col: usize) -> f64 {
        self.values[self.pattern.starts[col]]
    }

    /// The log of the product of the diagonal.
    pub fn log_determinant(&self) -> f64 {
        (0..self.size()).map(|col| self.pivot(col).ln()).sum()
    }

    fn below(&self, col: usize) -> impl Iterator<Item = (usize, f64)> {
        let range = self.pattern.below(col);
        self.pattern.rows[range.clone()].iter().copied().zip(self.values[range].iter().copied())
    }

    /// L⁻¹ `right`.
    pub fn solve(&self, right: View<'_>) -> Matrix {
        if right.width() > 2 { self.forward::<LANES>(right) } else { self.forward::<1>(right) }
    }

    /// L'⁻¹ `white`.
    pub fn solve_transposed(&self, white: View<'_>) -> Matrix {
        if white.width() > 2 { self.backward::<LANES>(white) } else { self.backward::<1>(white) }
    }

    fn forward<const N: usize>(&self, right: View<'_>) -> Matrix {
        by_lanes::<N>(right, [&|i| self.pattern.order[i], &|i| i], |lanes| {
            for col in 0..self.size() {
                let known = lanes[col].map(|entry| entry / self.pivot(col));
                lanes[col] = known;
                for (row, value) in self.below(col) {
                    lanes[row]
                        .iter_mut()
                        .zip(known)
                        .for_each(|(entry, known)| *entry -= value * known);
                }
            }
        })
    }

    fn backward<const N: usize>(&self, white: View<'_>) -> Matrix {
        by_lanes::<N>(white, [&|i| i, &|i| self.pattern.order[i]], |lanes| {
            for col in (0..self.size()).rev() {
                let mut rest = lanes[col];
                for (row, value) in self.below(col) {
                    rest.iter_mut()
                        .zip(lanes[row])
                        .for_each(|(entry, known)| *entry -= value * known);
                }
                lanes[col] = rest.map(|entry| entry / self.pivot(col));
            }
        })
    }

    /// Calls `visit(column, row, value)` on the entries of L⁻¹ `right`. They lie on the paths from those of `right` to
    /// the root of the elimination tree (Gilbert 1994), so the others cost nothing.
    pub(crate) fn solve_sparse(&self, right: &Sparse, mut visit: impl FnMut(usize, usize, f64)) {
        let mut work = vec![0.0; self.size()];
        let mut is_reached = vec![false; self.size()];
        let mut reached = Vec::new();
        for column in 0..right.cols() {
            for (row, value) in right.col(column) {
                work[self.pattern.pivots[row]] = value;
                let mut next = Some(self.pattern.pivots[row]);
                while let Some(col) =
                    next.filter(|&col| !std::mem::replace(&mut is_reached[col], true))
                {
                    reached.push(col);
                    next = self.below(col).next().map(|(parent, _)| parent);
                }
            }
            reached.sort();
            for col in reached.drain(..) {
                let known = std::mem::take(&mut work[col]) / self.pivot(col);
                is_reached[col] = false;
                if self.pattern.is_full(col) {
                    add_scaled(&mut work[col + 1..], -known, &self.values[self.pattern.below(col)]);
                } else {
                    self.below(col).for_each(|(row, value)| work[row] -= value * known);
                }
                visit(column, col, known);
            }
        }
    }
}

/// Changes `N` columns at a time. `places` says from which row each position is read, and to which it is written.
fn by_lanes<const N: usize>(
    columns: View<'_>,
    [from, to]: [&dyn Fn(usize) -> usize; 2],
    change: impl Fn(&mut [[f64; N]]),
) -> Matrix {
    let mut changed = Matrix::zeros(columns.height(), columns.width());
    let mut lanes = vec![[0.0; N]; columns.height()];
    for first in (0..columns.width()).step_by(N) {
        let cols = first..columns.width().min(first + N);
        for (position, lane) in lanes.iter_mut().enumerate() {
            let row = from(position);
            cols.clone().zip(lane).for_each(|(col, entry)| *entry = columns.0[(row, col)]);
        }
        change(&mut lanes);
        for (position, lane) in lanes.iter().enumerate() {
            let row = to(position);
            cols.clone().zip(lane).for_each(|(col, entry)| changed[(row, col)] = *entry);
        }
    }
    changed
}
