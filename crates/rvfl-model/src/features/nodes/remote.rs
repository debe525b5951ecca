//! Nodes that are zero wherever there were training rows. The data say nothing of their weights, so
//! the prior's variance returns in gaps and beyond the data, and the mean does not move.

use super::cones::squared_distances;
use super::{Activation, Layer, Metric};

use rvfl_linalg::{Matrix, Precision};

#[derive(Debug, Clone)]
pub struct Remote {
    pub metric: Metric,
    /// Balls of this radius around the columns of `centres` hold the training rows.
    pub radius: f64,
    pub centres: Matrix,
    /// The distance over which the function changes by about its own sd.
    pub length: f64,
    /// Random Fourier features of the projected row.
    pub waves: Layer,
}

impl Remote {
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
