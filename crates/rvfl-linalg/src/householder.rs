//! Householder's reduction of a symmetric matrix to tridiagonal form (Golub and Van Loan, 8.3.1).
//!
//! It is half the time of a closed-form fit, and bound by memory traffic. This version makes one
//! pass over the triangle for each reflection, on aligned groups of columns.

use crate::{add_scaled, dot};
use faer::{ColRef, Mat, MatMut};
use pulp::{Arch, Simd, WithSimd};
use std::array::from_fn;

/// The matrix is padded to a multiple of this, and its diagonal tiles of this size are kept whole.
const TILE: usize = 8;
/// Columns that share each load of the vectors.
const GROUP: usize = 4;
/// From this many columns, a pass takes long enough to share between two threads.
const SHARED_FROM: usize = 320;

/// The diagonal, and the entries just below it. The first axis stays where it is.
pub(crate) fn tridiagonalize(size: usize, entry: impl Fn(usize, usize) -> f64) -> [Vec<f64>; 2] {
    let padded = size.next_multiple_of(TILE);
    let mut matrix = Mat::<f64>::zeros(padded, padded);
    for col in 0..size {
        (col / TILE * TILE..size).for_each(|row| matrix[(row, col)] = entry(row, col));
    }
    // The matrix still awaits the last reflection's update, minus (u w' + w u').
    let mut vectors = Mat::<f64>::zeros(padded, 5);
    let mut columns = vectors.col_iter_mut().map(|column| column.try_as_col_major_mut());
    let [mut u, mut w, mut v, mut product, spare] =
        from_fn(|_| columns.next().flatten().expect("there are five columns").as_slice_mut());
    let (mut diagonal, mut below) = (Vec::new(), Vec::new());
    for step in 0..size {
        v.fill(0.0);
        v[step..].copy_from_slice(&matrix.col_as_slice(step)[step..]);
        add_scaled(&mut v[step..], -w[step], &u[step..]);
        add_scaled(&mut v[step..], -u[step], &w[step..]);
        diagonal.push(std::mem::take(&mut v[step]));
        if step + 1 == size {
            break;
        }
        below.push(reflect(&mut v[step + 1..]));
        product.fill(0.0);
        let first = (step + 1) / GROUP * GROUP;
        let sweep = |matrix, first, product| {
            Arch::new().dispatch(Sweep { matrix, first, u, w, v, product })
        };
        let rest = matrix.subcols_mut(first, padded - first);
        if padded - first < SHARED_FROM {
            sweep(rest, first, product);
        } else {
            // The first 29% of a triangle's columns hold half of it.
            let split = ((padded - first) * 29 / 100).next_multiple_of(GROUP);
            let (left, right) = rest.split_at_col_mut(split);
            spare.fill(0.0);
            let (own, other) = (&mut *product, &mut *spare);
            rayon::join(|| sweep(left, first, own), || sweep(right, first + split, other));
            add_scaled(product, 1.0, spare);
        }
        product[..=step].fill(0.0);
        let overlap = dot(v, product);
        add_scaled(product, -0.5 * overlap, v);
        (u, w, v, product) = (v, product, u, w);
    }
    [diagonal, below]
}

/// Turns x into the v for which (I − v v') x lies along the first axis, and returns that entry.
fn reflect(x: &mut [f64]) -> f64 {
    let length = ColRef::from_slice(x).norm_l2().copysign(x[0]);
    if length.abs() < f64::MIN_POSITIVE {
        x.fill(0.0);
        return 0.0;
    }
    let scale = 1.0 / (length * (1.0 + x[0] / length).sqrt());
    x[0] += length;
    x.iter_mut().for_each(|entry| *entry *= scale);
    -length
}

/// Applies the waiting update from column `first` on, and multiplies the result by `v`.
struct Sweep<'a> {
    /// Only the columns to sweep.
    matrix: MatMut<'a, f64>,
    first: usize,
    u: &'a [f64],
    w: &'a [f64],
    v: &'a [f64],
    product: &'a mut [f64],
}

impl WithSimd for Sweep<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { mut matrix, first, u, w, v, product } = self;
        for col in (first..first + matrix.ncols()).step_by(GROUP) {
            let top = col / TILE * TILE;
            let mut own = [[simd.splat_f64s(0.0); 3]; GROUP];
            for (own, col) in own.iter_mut().zip(col..) {
                *own =
                    [simd.splat_f64s(-u[col]), simd.splat_f64s(-w[col]), simd.splat_f64s(v[col])];
            }
            let (sums, _) = S::as_mut_simd_f64s(&mut product[top..]);
            let length = sums.len();
            let [u, w, v] = [u, w, v].map(|vector| &S::as_simd_f64s(&vector[top..]).0[..length]);
            let mut columns = matrix.as_mut().subcols_mut(col - first, GROUP).col_iter_mut();
            let columns: [_; GROUP] = from_fn(|_| {
                let column = columns.next().and_then(|column| column.try_as_col_major_mut());
                let column = column.expect("the columns are contiguous").as_slice_mut();
                &mut S::as_mut_simd_f64s(&mut column[top..]).0[..length]
            });
            let mut dots = [simd.splat_f64s(0.0); GROUP];
            for i in 0..length {
                let mut sum = sums[i];
                for (k, [own_u, own_w, own_v]) in own.into_iter().enumerate() {
                    let entry = simd.mul_add_e_f64s(w[i], own_u, columns[k][i]);
                    let entry = simd.mul_add_e_f64s(u[i], own_w, entry);
                    columns[k][i] = entry;
                    dots[k] = simd.mul_add_e_f64s(entry, v[i], dots[k]);
                    sum = simd.mul_add_e_f64s(entry, own_v, sum);
                }
                // The diagonal tile holds its own mirror image, which the dots have counted.
                if i >= TILE / S::F64_LANES {
                    sums[i] = sum;
                }
            }
            for (entry, dot) in product[col..].iter_mut().zip(dots) {
                *entry += simd.reduce_sum_f64s(dot);
            }
        }
    }
}
