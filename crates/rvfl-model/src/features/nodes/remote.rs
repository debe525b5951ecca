//! Nodes that are zero wherever there were training rows. The data say nothing of their weights, so
//! the prior's variance returns in gaps and beyond the data, and the mean does not move.

use super::cones::squared_distances;
use super::{Activation, Layer, Metric};
use rand::RngExt;
use rvfl_core::random::{Rng, noise};
use rvfl_core::stats::{arg_max, largest};
use rvfl_linalg::{Matrix, Precision};
use std::f64::consts::{FRAC_PI_2, TAU};

/// Enough balls to leave a gap of a tenth of the range uncovered in two dimensions.
const MOST_CENTRES: usize = 200;
/// Multiply-adds for placing them. With many inputs, more balls would barely be smaller.
const MOST_WORK: usize = 50_000_000;
/// Pairs of a cosine and a sine. A few let distant places vary independently.
const PAIRS: usize = 4;

#[derive(Debug, Clone)]
pub struct Remote {
    pub metric: Metric,
    /// Balls of this radius around the columns of `centres` hold every training row.
    pub radius: f64,
    pub centres: Matrix,
    /// The distance over which the function changes by about its own sd.
    pub length: f64,
    /// Random Fourier features of the projected row.
    pub waves: Layer,
}

impl Remote {
    /// Far from the `encoded` rows, the nodes' squares sum to that of `amplitude`.
    pub fn new(
        metric: Metric,
        encoded: &Matrix,
        length: f64,
        amplitude: f64,
        rng: &mut Rng,
    ) -> Self {
        let points = metric.project(encoded);
        // With half as many balls as rows, a point between neighbours is still inside one.
        let affordable = (MOST_WORK / points.values().len().max(1)).clamp(1, MOST_CENTRES);
        let (centres, radius) = cover(&points, affordable.min(points.rows().div_ceil(2)));
        let frequencies = noise(metric.dimension(), PAIRS, rng);
        let phases: Vec<f64> = (0..PAIRS).map(|_| rng.random_range(0.0..TAU)).collect();
        let weights = Matrix::from_fn(1 + metric.dimension(), 2 * PAIRS, |row, node| match row {
            0 => phases[node / 2] + FRAC_PI_2 * (node % 2) as f64,
            _ => frequencies[(row - 1, node / 2)] / length,
        });
        let gains = vec![amplitude / (PAIRS as f64).sqrt(); 2 * PAIRS];
        let waves = Layer { activation: Activation::Cos, weights, gains };
        Self { metric, radius, centres, length, waves }
    }

    pub(super) fn apply(&self, encoded: &Matrix) -> Matrix {
        let points = self.metric.project(encoded);
        let mut nearest = vec![f64::INFINITY; points.rows()];
        for squares in squared_distances(&points, &self.centres, Precision::Double).columns() {
            nearest.iter_mut().zip(squares).for_each(|(least, own)| *least = least.min(*own));
        }
        let envelope =
            |square: f64| ((square.max(0.0).sqrt() - self.radius).max(0.0) / self.length).tanh();
        let inputs = Matrix::beside(encoded.view().cols(0..1), points.view());
        let mut nodes = inputs.view().times(self.waves.weights.view());
        nodes.change_columns(&|node, sums| {
            self.waves.activation.apply(sums, self.waves.gains[node]);
        });
        nodes.scale_rows(&nearest.into_iter().map(envelope).collect::<Vec<_>>());
        nodes
    }

    pub(super) fn is_consistent(&self, width: usize) -> bool {
        self.metric.is_consistent(width)
            && self.centres.rows() == self.metric.dimension()
            && self.waves.activation == Activation::Cos
            && self.waves.is_consistent(self.metric.dimension())
    }
}

/// Centres by farthest-point traversal (Gonzalez 1985), and the radius at which they cover the rows.
fn cover(points: &Matrix, count: usize) -> (Matrix, f64) {
    let lengths: Vec<f64> =
        squared_distances(points, &Matrix::zeros(points.cols(), 1), Precision::Double)
            .into_values();
    let mut nearest = vec![f64::INFINITY; points.rows()];
    let mut centres = Matrix::zeros(points.cols(), 0);
    for _ in 0..count {
        let farthest = arg_max(&nearest);
        let centre = points.row(farthest);
        let products = points.view().apply(&centre);
        for ((least, length), product) in nearest.iter_mut().zip(&lengths).zip(products) {
            // Rounded up, so that equal distances on a grid rank alike in any units.
            let square = ((length + lengths[farthest] - 2.0 * product) * 1e9 + 1.0).round() / 1e9;
            *least = least.min(square);
        }
        centres.append(&centre);
    }
    (centres, largest(nearest).max(0.0).sqrt())
}
