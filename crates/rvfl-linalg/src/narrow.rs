//! A large matrix times a few columns, as in every gradient of a density.
//!
//! A general product first copies the large matrix into a layout of its own, which at these shapes
//! takes longer than the arithmetic. These kernels read it once, where it lies.

use faer::{MatMut, MatRef};
use pulp::{Arch, Simd, WithSimd};
use std::array::from_fn;
use std::ops::Range;

/// With more columns than this on the right, the copy pays for itself.
const MOST_COLUMNS: usize = 20;
/// Rows at a time, so that the narrow matrices stay in the first-level cache.
const TILE_ROWS: usize = 640;
const CONTIGUOUS: &str = "`suits` has checked the strides";

/// Whether the shapes and layouts suit [`add_product`].
pub(crate) fn suits(out: MatRef<'_, f64>, left: MatRef<'_, f64>, right: MatRef<'_, f64>) -> bool {
    right.ncols() <= MOST_COLUMNS
        && out.row_stride() == 1
        && right.row_stride() == 1
        && (left.row_stride() == 1 || left.col_stride() == 1)
}

/// Adds `factor` times the product of `left` and `right` to `out`.
pub(crate) fn add_product(
    out: MatMut<'_, f64>,
    left: MatRef<'_, f64>,
    right: MatRef<'_, f64>,
    factor: f64,
) {
    Arch::new().dispatch(Product { out, left, right, factor });
}

struct Product<'a> {
    out: MatMut<'a, f64>,
    left: MatRef<'a, f64>,
    right: MatRef<'a, f64>,
    factor: f64,
}

#[inline(always)]
fn column(matrix: MatRef<'_, f64>, col: usize) -> &[f64] {
    matrix.col(col).try_as_col_major().expect(CONTIGUOUS).as_slice()
}

#[inline(always)]
fn add_products<S: Simd, const K: usize>(
    simd: S,
    mut sum: S::f64s,
    a: &[S::f64s; K],
    b: &[S::f64s; K],
) -> S::f64s {
    for k in 0..K {
        sum = simd.mul_add_e_f64s(a[k], b[k], sum);
    }
    sum
}

impl WithSimd for Product<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        // A single row is contiguous both ways, but fills a vector only along its length.
        let is_one_row = self.left.nrows() == 1 && self.left.col_stride() == 1;
        if self.left.row_stride() == 1 && !is_one_row {
            let rows = self.left.nrows();
            let tile = rows.div_ceil(rows.div_ceil(TILE_ROWS).max(1)).next_multiple_of(16);
            for first in (0..rows).step_by(tile.max(1)) {
                let (rows, mut done) = (first..rows.min(first + tile), 0);
                if S::REGISTER_COUNT >= 32 {
                    done = self.combine::<S, 6>(simd, &rows, done);
                }
                done = self.combine::<S, 4>(simd, &rows, done);
                self.combine::<S, 1>(simd, &rows, done);
            }
        } else {
            let mut row = 0;
            while row + 4 <= self.left.nrows() {
                self.project::<S, 4>(simd, row);
                row += 4;
            }
            for row in row..self.left.nrows() {
                self.project::<S, 1>(simd, row);
            }
        }
    }
}

impl Product<'_> {
    /// For contiguous columns on the left: adds multiples of `K` of them at a time to `rows` of the
    /// result, from column `first`. Returns the first column that is left over.
    #[inline(always)]
    fn combine<S: Simd, const K: usize>(
        &mut self,
        simd: S,
        rows: &Range<usize>,
        mut first: usize,
    ) -> usize {
        while first + K <= self.left.ncols() {
            let mut col = 0;
            while col < self.right.ncols() {
                col += match self.right.ncols() - col {
                    4.. if S::REGISTER_COUNT >= 32 => self.sums::<S, K, 4>(simd, rows, first, col),
                    2.. => self.sums::<S, K, 2>(simd, rows, first, col),
                    _ => self.sums::<S, K, 1>(simd, rows, first, col),
                };
            }
            first += K;
        }
        first
    }

    /// `K` columns into `N` of the result, with the multipliers kept in registers. Returns `N`.
    #[inline(always)]
    fn sums<S: Simd, const K: usize, const N: usize>(
        &mut self,
        simd: S,
        rows: &Range<usize>,
        first: usize,
        col: usize,
    ) -> usize {
        let sources: [_; K] =
            from_fn(|k| S::as_simd_f64s(&column(self.left, first + k)[rows.clone()]));
        let mut amounts = [[simd.splat_f64s(0.0); K]; N];
        for (amounts, col) in amounts.iter_mut().zip(col..) {
            for (amount, row) in amounts.iter_mut().zip(first..) {
                *amount = simd.splat_f64s(self.factor * self.right[(row, col)]);
            }
        }
        let mut columns = self.out.as_mut().subcols_mut(col, N).col_iter_mut();
        let mut sums: [_; N] = from_fn(|_| {
            let column = columns.next().and_then(|column| column.try_as_col_major_mut());
            S::as_mut_simd_f64s(&mut column.expect(CONTIGUOUS).as_slice_mut()[rows.clone()])
        });
        let length = sources[0].0.len();
        assert!(sources.iter().all(|(whole, _)| whole.len() == length));
        assert!(sums.iter().all(|(whole, _)| whole.len() == length));
        for i in 0..length {
            let values: [_; K] = from_fn(|k| sources[k].0[i]);
            for n in 0..N {
                sums[n].0[i] = add_products(simd, sums[n].0[i], &values, &amounts[n]);
            }
        }
        if !sources[0].1.is_empty() {
            let mut values = [simd.splat_f64s(0.0); K];
            for k in 0..K {
                values[k] = simd.partial_load_f64s(sources[k].1);
            }
            for ((_, rest), amounts) in sums.iter_mut().zip(&amounts) {
                let total = add_products(simd, simd.partial_load_f64s(rest), &values, amounts);
                simd.partial_store_f64s(rest, total);
            }
        }
        N
    }

    /// For contiguous rows on the left: `K` of them, from `row`, against every column on the right.
    #[inline(always)]
    fn project<S: Simd, const K: usize>(&mut self, simd: S, row: usize) {
        let mut col = 0;
        while col < self.right.ncols() {
            col += match self.right.ncols() - col {
                4.. if S::REGISTER_COUNT >= 32 => self.dots::<S, K, 4>(simd, row, col),
                2.. => self.dots::<S, K, 2>(simd, row, col),
                _ => self.dots::<S, K, 1>(simd, row, col),
            };
        }
    }

    /// A `K` by `N` tile of inner products, kept in registers. Returns `N`.
    #[inline(always)]
    fn dots<S: Simd, const K: usize, const N: usize>(
        &mut self,
        simd: S,
        row: usize,
        col: usize,
    ) -> usize {
        let lefts: [_; K] = from_fn(|k| S::as_simd_f64s(column(self.left.transpose(), row + k)));
        let rights: [_; N] = from_fn(|n| S::as_simd_f64s(column(self.right, col + n)));
        let length = lefts[0].0.len();
        let whole_lefts: [_; K] = from_fn(|k| &lefts[k].0[..length]);
        let whole_rights: [_; N] = from_fn(|n| &rights[n].0[..length]);
        let mut sums = [[simd.splat_f64s(0.0); N]; K];
        if !lefts[0].1.is_empty() {
            let mut rests = [simd.splat_f64s(0.0); N];
            for n in 0..N {
                rests[n] = simd.partial_load_f64s(rights[n].1);
            }
            for k in 0..K {
                let left = simd.partial_load_f64s(lefts[k].1);
                for n in 0..N {
                    sums[k][n] = simd.mul_f64s(left, rests[n]);
                }
            }
        }
        for i in 0..length {
            for k in 0..K {
                for n in 0..N {
                    sums[k][n] =
                        simd.mul_add_e_f64s(whole_lefts[k][i], whole_rights[n][i], sums[k][n]);
                }
            }
        }
        for (k, sums) in sums.iter().enumerate() {
            for (n, &sum) in sums.iter().enumerate() {
                self.out[(row + k, col + n)] += self.factor * simd.reduce_sum_f64s(sum);
            }
        }
        N
    }
}
