//! Yardsticks written straight on faer. Each gives its better time of one thread and all threads.

use crate::timed;
use anyhow::Result;
use faer::linalg::matmul::matmul;
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::{Accum, Mat, Par};
use std::hint::black_box;

fn scattered(rows: usize, cols: usize) -> Mat<f64> {
    Mat::from_fn(rows, cols, |i, j| ((i * 31 + j * 17 + i * j) as f64).sin())
}

fn best_time(mut work: impl FnMut(Par)) -> Result<f64> {
    [Par::Seq, Par::rayon(0)].into_iter().try_fold(f64::INFINITY, |best, threads| {
        let (seconds, ()) = timed(|| {
            work(threads);
            Ok(())
        })?;
        Ok(best.min(seconds))
    })
}

/// A Student-t regression's log density, less its constant, and the gradient by the weights, the
/// log scale and the degrees of freedom.
pub fn gradient(rows: usize, nodes: usize, draws: usize) -> Result<f64> {
    let (features, weights, targets) =
        (scattered(rows, nodes), scattered(nodes, draws), scattered(rows, 1));
    let (mut slopes, mut gradient) = (Mat::zeros(rows, draws), Mat::zeros(nodes, draws));
    best_time(|threads| {
        let (nu, scale, prior_precision) = black_box((4.0, 0.5, 0.1));
        matmul(&mut slopes, Accum::Replace, &features, &weights, 1.0, threads);
        for draw in 0..draws {
            let (mut value, mut by_scale, mut by_nu) = (0.0, 0.0, 0.0);
            for (slope, target) in
                slopes.col_as_slice_mut(draw).iter_mut().zip(targets.col_as_slice(0))
            {
                let z: f64 = (target - *slope) / scale;
                let (spread, weight) = ((z * z / nu).ln_1p(), (nu + 1.0) / (nu + z * z));
                value -= 0.5 * (nu + 1.0) * spread;
                by_scale += weight * z * z - 1.0;
                by_nu += 0.5 * (weight * z * z / nu - spread);
                *slope = weight * z / scale;
            }
            black_box((value, by_scale, by_nu));
        }
        matmul(&mut gradient, Accum::Replace, features.transpose(), &slopes, 1.0, threads);
        faer::zip!(&mut gradient, &weights)
            .for_each(|faer::unzip!(slope, weight)| *slope -= prior_precision * weight);
        black_box(&gradient);
    })
}

/// The lower triangle of H'H, summed over blocks of the closed form's size.
pub fn gram(rows: usize, nodes: usize) -> Result<f64> {
    use BlockStructure::{Rectangular, TriangularLower};
    const BLOCK_ROWS: usize = 4_096;
    let (block, mut sum) = (scattered(BLOCK_ROWS, nodes), Mat::zeros(nodes, nodes));
    best_time(|threads| {
        for first in (0..rows).step_by(BLOCK_ROWS) {
            let (block, out) = (block.subrows(0, BLOCK_ROWS.min(rows - first)), sum.as_mut());
            triangular::matmul(
                out,
                TriangularLower,
                Accum::Add,
                block.transpose(),
                Rectangular,
                block,
                Rectangular,
                1.0,
                threads,
            );
        }
    })
}
