//! Places the nodes that are zero near the training rows.

use crate::centres::between_neighbours;
use rand::RngExt;
use rvfl_core::random::{Rng, noise};
use rvfl_core::stats::{arg_max, evenly_spaced, largest, quantile, sorted, variance};
use rvfl_linalg::{Matrix, Precision};
use rvfl_model::features::{Activation, Layer, Metric, Remote, squared_distances};
use std::f64::consts::{FRAC_PI_2, TAU};

/// Enough balls to leave a gap of a tenth of the range uncovered in two dimensions.
const MOST_CENTRES: usize = 200;
/// Multiply-adds for placing them. With many inputs, more balls would barely be smaller.
const MOST_WORK: usize = 50_000_000;
/// Pairs of a cosine and a sine. A few let distant places vary independently.
const PAIRS: usize = 4;

/// A centre lies between rows, and so may be far from a lone one. That must not swell every ball.
const COVERED_SHARE: f64 = 0.99;

/// Rows enough to measure how fast a fit changes.
const PROBES: usize = 300;

/// Far from the `encoded` rows, the nodes' squares sum to that of `amplitude`. They rise as fast as `fit` changes.
pub fn place(
    metric: Metric,
    encoded: &Matrix,
    fit: impl Fn(&Matrix) -> Matrix,
    amplitude: f64,
    rng: &mut Rng,
) -> Remote {
    let probes = encoded.pick_rows(&evenly_spaced(encoded.rows(), PROBES).collect::<Vec<_>>());
    let length = length(&metric.project(&probes), &fit(&probes));
    let points = metric.project(encoded);
    // With half as many balls as rows, a point between neighbours is still inside one.
    let affordable = (MOST_WORK / points.values().len().max(1)).clamp(1, MOST_CENTRES);
    let (rows, radius) = cover(&points, affordable.min(points.rows().div_ceil(2)));
    let centres = between_neighbours(&points, &points, &rows, rng).t().to_matrix();
    let squares = squared_distances(&points, &centres, Precision::Double).t().to_matrix();
    let nearest =
        squares.columns().map(|squares| squares.iter().copied().fold(f64::INFINITY, f64::min));
    let radius = radius.max(quantile(&sorted(nearest.collect()), COVERED_SHARE).max(0.0).sqrt());
    let frequencies = noise(metric.dimension(), PAIRS, rng);
    let phases: Vec<f64> = (0..PAIRS).map(|_| rng.random_range(0.0..TAU)).collect();
    let weights = Matrix::from_fn(1 + metric.dimension(), 2 * PAIRS, |row, node| match row {
        0 => phases[node / 2] + FRAC_PI_2 * (node % 2) as f64,
        _ => frequencies[(row - 1, node / 2)] / length,
    });
    let gains = vec![amplitude / (PAIRS as f64).sqrt(); 2 * PAIRS];
    let waves = Layer { activation: Activation::Cos, weights, gains };
    Remote { metric, radius, centres, length, waves }
}

/// Rows by farthest-point traversal (Gonzalez 1985), and the radius at which they cover the rest.
fn cover(points: &Matrix, count: usize) -> (Vec<usize>, f64) {
    let lengths: Vec<f64> =
        squared_distances(points, &Matrix::zeros(points.cols(), 1), Precision::Double)
            .into_values();
    let mut nearest = vec![f64::INFINITY; points.rows()];
    let mut rows = Vec::new();
    for _ in 0..count {
        let farthest = arg_max(&nearest);
        let centre = points.row(farthest);
        let products = points.view().apply(&centre);
        for ((least, length), product) in nearest.iter_mut().zip(&lengths).zip(products) {
            // Rounded up, so that equal distances on a grid rank alike in any units.
            let square = ((length + lengths[farthest] - 2.0 * product) * 1e9 + 1.0).round() / 1e9;
            *least = least.min(square);
        }
        rows.push(farthest);
    }
    (rows, largest(nearest).max(0.0).sqrt())
}

/// The fit's sd over its slope from each point to the nearest other, and at most the cones' width of 1.
fn length(points: &Matrix, fitted: &Matrix) -> f64 {
    let distances = squared_distances(points, &points.t().to_matrix(), Precision::Double);
    let mut runs = 0.0;
    let mut rises = 0.0;
    for (point, squares) in distances.columns().enumerate() {
        // Rounded, so that equal distances rank alike in any units.
        let rank = |other: &usize| (1e9 * squares[*other]).round() as i64;
        let others = (0..squares.len()).filter(|other| rank(other) > 0);
        let Some(nearest) = others.min_by_key(rank) else { continue };
        runs += squares[nearest];
        rises += fitted.columns().map(|own| (own[point] - own[nearest]).powi(2)).sum::<f64>();
    }
    let spread: f64 = fitted.columns().map(variance).sum();
    Some((spread * runs / rises).sqrt())
        .filter(|own| own.is_normal())
        .map_or(1.0, |own| own.min(1.0))
}
