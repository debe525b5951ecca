//! A constant matrix in single precision, packed for products with a few columns.
//!
//! A gradient reads the features twice and does little with each entry, so the layout decides its
//! speed. Rows are cut into panels, each of which is read straight through, in whole vectors.

use crate::View;
use pulp::{Arch, Simd, WithSimd};
use std::array::from_fn;

/// Two of the widest vectors.
pub(crate) const PANEL: usize = 32;

#[derive(Debug, Clone)]
pub(crate) struct Panels {
    pub rows: usize,
    pub cols: usize,
    /// Panel after panel, and column after column within each. The last is padded with zeros.
    entries: Vec<f32>,
}

impl From<View<'_>> for Panels {
    fn from(view: View<'_>) -> Self {
        let (rows, cols) = view.0.shape();
        let mut entries = vec![0.0; rows.next_multiple_of(PANEL) * cols];
        for col in 0..cols {
            let column =
                view.0.col(col).try_as_col_major().expect("the columns are contiguous").as_slice();
            for (panel, piece) in column.chunks(PANEL).enumerate() {
                let own = entries[(panel * cols + col) * PANEL..].iter_mut();
                own.zip(piece).for_each(|(out, entry)| *out = crate::product::rounded(*entry));
            }
        }
        Self { rows, cols, entries }
    }
}

impl Panels {
    #[inline]
    pub fn at(&self, row: usize, col: usize) -> f32 {
        self.entries[(row / PANEL * self.cols + col) * PANEL + row % PANEL]
    }

    /// Times `right`, which is given row after row with `width` columns. The product comes column
    /// after column, each padded to whole panels.
    pub fn times(&self, right: &[f32], width: usize) -> Vec<f32> {
        let mut out = vec![0.0; self.rows.next_multiple_of(PANEL) * width];
        Arch::new().dispatch(Forward { left: self, right, width, out: &mut out });
        out
    }

    /// The transpose times `right`, whose columns are padded to whole panels.
    pub fn transposed_times(&self, right: &[f32], width: usize) -> Vec<f32> {
        let mut out = vec![0.0; self.cols * width];
        Arch::new().dispatch(Transposed { left: self, right, width, out: &mut out });
        out
    }
}

struct Forward<'a> {
    left: &'a Panels,
    right: &'a [f32],
    width: usize,
    out: &'a mut [f32],
}

impl WithSimd for Forward<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        for panel in 0..self.left.rows.div_ceil(PANEL) {
            let mut col = 0;
            while col < self.width {
                col += match self.width - col {
                    8.. if S::REGISTER_COUNT >= 32 => self.tile::<S, 8>(simd, panel, col),
                    4.. => self.tile::<S, 4>(simd, panel, col),
                    _ => self.tile::<S, 1>(simd, panel, col),
                };
            }
        }
    }
}

impl Forward<'_> {
    /// One panel times `N` columns, two vectors of rows at a time. Returns `N`.
    #[inline(always)]
    fn tile<S: Simd, const N: usize>(&mut self, simd: S, panel: usize, col: usize) -> usize {
        let vectors = PANEL / S::F32_LANES;
        let size = self.left.cols * PANEL;
        let (entries, _) = S::as_simd_f32s(&self.left.entries[panel * size..][..size]);
        let height = self.out.len() / self.width;
        for first in (0..vectors).step_by(2) {
            let mut sums = [[simd.splat_f32s(0.0); 2]; N];
            for (left, right) in
                entries.chunks_exact(vectors).zip(self.right.chunks_exact(self.width))
            {
                let (left, right) = ([left[first], left[first + 1]], &right[col..col + N]);
                for n in 0..N {
                    let factor = simd.splat_f32s(right[n]);
                    sums[n] = from_fn(|own| simd.mul_add_e_f32s(left[own], factor, sums[n][own]));
                }
            }
            for (n, sums) in sums.iter().enumerate() {
                let (out, _) = S::as_mut_simd_f32s(
                    &mut self.out[(col + n) * height + panel * PANEL..][..PANEL],
                );
                out[first..first + 2].copy_from_slice(sums);
            }
        }
        N
    }
}

struct Transposed<'a> {
    left: &'a Panels,
    right: &'a [f32],
    width: usize,
    out: &'a mut [f32],
}

impl WithSimd for Transposed<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let whole = self.left.cols / 4 * 4;
        for first in (0..whole).step_by(4) {
            self.strip::<S, 4>(simd, first);
        }
        for first in whole..self.left.cols {
            self.strip::<S, 1>(simd, first);
        }
    }
}

impl Transposed<'_> {
    #[inline(always)]
    fn strip<S: Simd, const K: usize>(&mut self, simd: S, first: usize) {
        let mut col = 0;
        while col < self.width {
            col += match self.width - col {
                4.. if S::REGISTER_COUNT >= 32 => self.tile::<S, K, 4>(simd, first, col),
                2.. => self.tile::<S, K, 2>(simd, first, col),
                _ => self.tile::<S, K, 1>(simd, first, col),
            };
        }
    }

    /// The inner products of `K` of the matrix's columns with `N` on the right. Returns `N`.
    #[inline(always)]
    fn tile<S: Simd, const K: usize, const N: usize>(
        &mut self,
        simd: S,
        first: usize,
        col: usize,
    ) -> usize {
        let vectors = PANEL / S::F32_LANES;
        let height = self.right.len() / self.width;
        let (entries, _) = S::as_simd_f32s(&self.left.entries);
        let rights: [_; N] =
            from_fn(|n| S::as_simd_f32s(&self.right[(col + n) * height..][..height]).0);
        let mut sums = [[simd.splat_f32s(0.0); N]; K];
        for panel in 0..height / PANEL {
            let left = &entries[(panel * self.left.cols + first) * vectors..][..K * vectors];
            let rights: [_; N] = from_fn(|n| &rights[n][panel * vectors..][..vectors]);
            for vector in 0..vectors {
                for k in 0..K {
                    for n in 0..N {
                        sums[k][n] = simd.mul_add_e_f32s(
                            left[k * vectors + vector],
                            rights[n][vector],
                            sums[k][n],
                        );
                    }
                }
            }
        }
        for (k, sums) in sums.iter().enumerate() {
            for (n, &sum) in sums.iter().enumerate() {
                self.out[first + k + (col + n) * self.left.cols] = simd.reduce_sum_f32s(sum);
            }
        }
        N
    }
}
