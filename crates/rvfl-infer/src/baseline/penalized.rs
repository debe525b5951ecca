//! Ridge and LASSO read-outs with a 3-fold line search: equations (4) and (34) of Scardapane, Wang
//! and Uncini. Both work from the folds' moments alone.

use super::Baseline;
use rand::seq::SliceRandom;
use rayon::prelude::*;
use rvfl_core::Result;
use rvfl_core::fail;
use rvfl_core::random::Rng;
use rvfl_core::stats::arg_max;
use rvfl_data::Table;
use rvfl_linalg::{Gram, Matrix, Partition, Precision, Ridge, add_scaled, dot};
use rvfl_model::features::{FittedMap, Response};

const FOLDS: usize = 3;
const LARGEST_EXPONENT: i32 = 10;
const MAX_SWEEPS: usize = 2_500;
/// Sweeps stop when one gains less than this share of the target's energy.
const LEAST_GAIN: f64 = 1e-9;

/// The weights, a column for each output, and the chosen penalty's power of two.
pub(super) fn fit(
    baseline: Baseline,
    map: &FittedMap,
    table: &Table,
    response: &Response,
    rng: &mut Rng,
) -> Result<(Matrix, i32)> {
    if table.len() < FOLDS {
        fail!(Data, "the line search needs at least {FOLDS} rows, but there are {}", table.len());
    }
    let (width, outputs) = (map.width(), response.targets.cols());
    let mut order: Vec<usize> = (0..table.len()).collect();
    order.shuffle(rng);
    let mut folds = vec![(Gram::new(Partition::dense(width + outputs)), 0.0); FOLDS];
    for (rows, fold) in order.chunks(table.len().div_ceil(FOLDS).min(2048)).zip((0..FOLDS).cycle())
    {
        let mut design =
            map.matrix(&table.take(rows.iter().copied()), rvfl_model::features::Role::Training)?;
        let part = response.take(rows);
        design.append(part.targets.values());
        folds[fold].0.add(design.into(), &part.weights, Precision::Double);
        folds[fold].1 += part.count;
    }
    let least = if let Baseline::Lasso { least_exponent } = baseline {
        i32::from(least_exponent)
    } else {
        -LARGEST_EXPONENT
    };
    let exponents: Vec<i32> = (least.min(LARGEST_EXPONENT)..=LARGEST_EXPONENT).rev().collect();
    // The weights at each penalty, from all folds but one.
    let path = |left_out: usize, exponents: &[i32]| {
        let mut sum = Gram::new(Partition::dense(width + outputs));
        let mut count = 0.0;
        for (part, rows) in
            folds.iter().enumerate().filter(|(fold, _)| *fold != left_out).map(|(_, part)| part)
        {
            sum.add_gram(part);
            count += rows;
        }
        let (gram, mut weights) = (sum.dense.raw(), Matrix::zeros(width, outputs));
        let at = |&exponent: &i32| {
            match baseline {
                Baseline::Ridge => weights = ridge(&sum, width, 2.0_f64.powi(exponent)),
                _ => weights.change_columns(&|output, weights| {
                    lasso(&gram, width + output, count * 2.0_f64.powi(exponent), weights)
                }),
            }
            weights.clone()
        };
        exponents.iter().map(at).collect::<Vec<Matrix>>()
    };
    let fold_scores = |fold: usize| {
        let error = |weights: &Matrix, output: usize| {
            let direction: Vec<f64> = weights
                .col(output)
                .iter()
                .copied()
                .chain((0..outputs).map(|other| -f64::from(other == output)))
                .collect();
            folds[fold].0.quadratic(&direction, &[])
        };
        path(fold, &exponents)
            .iter()
            .map(|weights| -(0..outputs).map(|output| error(weights, output)).sum::<f64>())
            .collect::<Vec<_>>()
    };
    let mut scores = vec![0.0; exponents.len()];
    (0..FOLDS)
        .into_par_iter()
        .map(fold_scores)
        .collect::<Vec<_>>()
        .iter()
        .for_each(|fold| add_scaled(&mut scores, 1.0, fold));
    let best = arg_max(&scores);
    // Coordinate descent needs the warm starts along the path.
    let first = if baseline == Baseline::Ridge { best } else { 0 };
    Ok((path(FOLDS, &exponents[first..=best]).swap_remove(best - first), exponents[best]))
}

fn ridge(gram: &Gram, width: usize, penalty: f64) -> Matrix {
    let outputs = gram.dense.width() - width;
    let ridge =
        Ridge::solve(&[(1.0, gram)], &vec![penalty; width], Partition::dense(width), outputs);
    // A penalty lost in rounding fits nothing, so the search passes it over.
    ridge.map_or_else(|_| Matrix::zeros(width, outputs), |ridge| ridge.mean)
}

/// Minimises ½‖Hw − y‖² + penalty · ‖w‖₁ from the given weights (Friedman et al. 2010).
fn lasso(gram: &Matrix, target: usize, penalty: f64, weights: &mut [f64]) {
    let mut slopes: Vec<f64> =
        (0..weights.len()).map(|i| gram[(i, target)] - dot(gram.col(i), weights)).collect();
    for _ in 0..MAX_SWEEPS {
        let mut gain = 0.0;
        for i in (0..weights.len()).filter(|&i| gram[(i, i)] > 0.0) {
            let free = slopes[i] + gram[(i, i)] * weights[i];
            let change = (free.abs() - penalty).max(0.0).copysign(free) / gram[(i, i)] - weights[i];
            if change != 0.0 {
                weights[i] += change;
                add_scaled(&mut slopes, -change, gram.col(i));
                gain += gram[(i, i)] * change * change;
            }
        }
        if gain <= LEAST_GAIN * gram[(target, target)] {
            return;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lasso_meets_its_optimality_conditions() {
        let gram = rvfl_core::random::noise(30, 9, &mut rvfl_core::random::stream(0, "test", 0))
            .view()
            .gram();
        let mut weights = [0.0; 8];
        lasso(&gram, 8, 3.0, &mut weights);
        assert!(weights.contains(&0.0) && weights.iter().any(|weight| *weight != 0.0));
        for (i, weight) in weights.iter().enumerate() {
            let slope = gram[(i, 8)] - dot(gram.col(i), &weights);
            assert!(if *weight == 0.0 {
                slope.abs() <= 3.0
            } else {
                (slope - 3.0_f64.copysign(*weight)).abs() < 1e-3
            });
        }
    }

    #[test]
    fn ridge_matches_a_hand_solution() {
        // H = [1, 2]', y = [1, 2]: 5 / (5 + 1).
        assert!(
            (ridge(
                &Gram::of(
                    Matrix::new(2, 2, vec![1.0, 2.0, 1.0, 2.0]),
                    &[1.0; 2],
                    Precision::Double
                ),
                1,
                1.0
            )[(0, 0)]
                - 5.0 / 6.0)
                .abs()
                < 1e-14
        );
    }
}
