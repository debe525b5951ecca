//! Cones, exp(−distance) from a centre: nodes rough enough for kinks and edges.

use rvfl_linalg::{Lower, Matrix, Precision, add_scaled, cone_in_place};

/// How many earlier cones each is made independent of. More changed no loss measurably.
const NEIGHBOURS: usize = 20;
/// Keeps the regression on the neighbours solvable where centres coincide.
const JITTER: f64 = 1e-4;

/// A distance between rows: the Euclidean one after [`Self::project`].
#[derive(Debug, Clone, Default)]
pub struct Metric {
    /// For each of the leading encoded inputs.
    pub scales: Vec<f64>,
    /// A column for each further coordinate, the most telling first.
    pub directions: Matrix,
}

impl Metric {
    pub fn dimension(&self) -> usize {
        self.scales.len() + self.directions.cols()
    }

    /// The scaled inputs, then their components along the directions.
    pub fn project(&self, encoded: &Matrix) -> Matrix {
        let inputs = encoded.view().cols(1..1 + self.scales.len());
        let mut points = Matrix::beside(inputs, inputs.times(self.directions.view()).view());
        for (column, scale) in self.scales.iter().enumerate() {
            points.col_mut(column).iter_mut().for_each(|value| *value *= scale);
        }
        points
    }

    pub(super) fn is_consistent(&self, width: usize) -> bool {
        self.scales.len() <= width && self.directions.rows() == self.scales.len()
    }
}

/// From each row of `points` to each column of `centres`, by one matrix product. Rounding may leave
/// one slightly negative.
pub fn squared_distances(points: &Matrix, centres: &Matrix, precision: Precision) -> Matrix {
    let mut lengths = vec![0.0; points.rows()];
    for coordinate in points.columns() {
        lengths.iter_mut().zip(coordinate).for_each(|(sum, value)| *sum += value * value);
    }
    let mut distances = Matrix::zeros(points.rows(), centres.cols());
    distances.set_product(0..centres.cols(), points.view(), centres.view(), precision);
    distances.change_columns(&|centre, products| {
        let own: f64 = centres.col(centre).iter().map(|value| value * value).sum();
        for (product, length) in products.iter_mut().zip(&lengths) {
            *product = own + length - 2.0 * *product;
        }
    });
    distances
}

/// Each node is one cone less its regression on the nearest earlier ones (Vecchia 1988). Independent
/// weights then give about the Gaussian process with the cones' kernel, and any leading nodes give a
/// coarser version of it.
#[derive(Debug, Clone)]
pub struct Cones {
    pub metric: Metric,
    /// A column for each, after projection.
    pub centres: Matrix,
    /// Each node's factor on some of the cones.
    pub nodes: Vec<Vec<(usize, f64)>>,
}

impl Cones {
    /// Centred on these encoded rows.
    pub fn new(metric: Metric, rows: &Matrix) -> Self {
        let points = metric.project(rows);
        let centres = points.t().to_matrix();
        let mut kernel = squared_distances(&points, &centres, Precision::Double);
        cone_in_place(kernel.values_mut());
        let nodes = (0..centres.cols()).map(|centre| innovation(&kernel, centre)).collect();
        Self { metric, centres, nodes }
    }

    /// The cones themselves.
    pub fn plain(&self, encoded: &Matrix, precision: Precision) -> Matrix {
        let mut values = squared_distances(&self.metric.project(encoded), &self.centres, precision);
        values.change_runs(0..values.cols(), &|_, values| cone_in_place(values));
        values
    }

    /// For each column of `weights` on the nodes, the function's gradient by the inputs at each row.
    pub fn gradients(&self, encoded: &Matrix, weights: &Matrix) -> Vec<Matrix> {
        /// Closer to a tip than this, a cone has no direction to speak of.
        const TIP: f64 = 3e-3;
        let points = self.metric.project(encoded);
        let mut slopes = squared_distances(&points, &self.centres, Precision::Double);
        let distances: Vec<f64> = slopes.values().iter().map(|own| own.max(0.0).sqrt()).collect();
        cone_in_place(slopes.values_mut());
        for (slope, distance) in slopes.values_mut().iter_mut().zip(distances) {
            *slope = if distance > TIP { *slope / distance } else { 0.0 };
        }
        let inputs = self.metric.scales.len();
        let gradient = |weights: &[f64]| {
            let mut heights = vec![0.0; self.centres.cols()];
            for (node, weight) in self.nodes.iter().zip(weights) {
                node.iter().for_each(|&(centre, factor)| heights[centre] += factor * weight);
            }
            // Σ height · slope · (centre − point), then back through the projection.
            let mut weighted = self.centres.t().to_matrix();
            weighted.scale_rows(&heights);
            let mut by_point = slopes.view().times(weighted.view());
            let mut pull = points.clone();
            pull.scale_rows(&slopes.view().apply(&heights));
            add_scaled(by_point.values_mut(), -1.0, pull.values());
            let along = by_point.view().cols(inputs..by_point.cols());
            let mut by_input = along.times(self.metric.directions.t());
            for (input, scale) in self.metric.scales.iter().enumerate() {
                add_scaled(by_input.col_mut(input), *scale, by_point.col(input));
            }
            by_input
        };
        weights.columns().map(gradient).collect()
    }

    pub(super) fn pick(&self, nodes: &[usize]) -> Option<Self> {
        let nodes: Vec<_> = nodes.iter().map(|&node| self.nodes[node].clone()).collect();
        let last = nodes.iter().flatten().map(|(centre, _)| *centre).max()?;
        let centres = self.centres.view().cols(0..last + 1).to_matrix();
        Some(Self { metric: self.metric.clone(), centres, nodes })
    }

    pub(super) fn is_consistent(&self, width: usize) -> bool {
        self.metric.is_consistent(width)
            && self.centres.rows() == self.metric.dimension()
            && self.nodes.iter().flatten().all(|(centre, _)| *centre < self.centres.cols())
    }
}

/// The factors that leave what a centre's nearest predecessors do not predict, at unit variance.
fn innovation(kernel: &Matrix, centre: usize) -> Vec<(usize, f64)> {
    // Rounded, so that equal distances on a grid rank alike in any units.
    let remoteness = |&other: &usize| (-(kernel[(other, centre)] * 1e7).round() as i64, other);
    let mut members: Vec<usize> = (0..centre).collect();
    if centre > NEIGHBOURS {
        members.select_nth_unstable_by_key(NEIGHBOURS, remoteness);
        members.truncate(NEIGHBOURS);
    }
    members.push(centre);
    let size = members.len();
    let among = Matrix::from_fn(size, size, |i, j| {
        kernel[(members[i], members[j])] + JITTER * f64::from(i == j)
    });
    let Some(factor) = Lower::cholesky(among) else { return Vec::new() };
    let last = Matrix::from_fn(size, 1, |i, _| f64::from(i + 1 == size));
    members.into_iter().zip(factor.solve_transposed(last).into_values()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::features::Basis;
    use rvfl_core::random::{noise, stream};

    /// The rows, and cones on the first `count` of them.
    fn cones(count: usize) -> (Matrix, Basis) {
        let rng = &mut stream(0, "test", 0);
        let metric = Metric { scales: vec![0.3, 0.1, 0.5], directions: noise(3, 1, rng) };
        let encoded = noise(30, 4, rng);
        let cones = Cones::new(metric, &encoded.view().rows(0..count).to_matrix());
        (encoded, Basis { cones: Some(cones), ..Basis::default() })
    }

    #[test]
    fn independent_weights_give_the_kernel_at_the_centres() {
        let (encoded, basis) = cones(NEIGHBOURS);
        let covariance = basis.apply(&encoded, Precision::Double).t().gram();
        let points = basis.cones.unwrap().metric.project(&encoded);
        for (i, j) in (0..NEIGHBOURS).flat_map(|i| (0..30).map(move |j| (i, j))) {
            let square: f64 = points.columns().map(|own| (own[i] - own[j]).powi(2)).sum();
            assert!((covariance[(i, j)] - (-square.sqrt()).exp()).abs() < 2e-3);
        }
    }

    #[test]
    fn gradients_match_finite_differences() {
        let (encoded, basis) = cones(10);
        let weights = noise(10, 1, &mut stream(1, "test", 0));
        let found = basis.cones.as_ref().unwrap().gradients(&encoded, &weights).remove(0);
        for input in 0..3 {
            let [ahead, behind] = [1e-5, -1e-5].map(|step| {
                let mut moved = encoded.clone();
                moved.col_mut(1 + input).iter_mut().for_each(|value| *value += step);
                basis.apply(&moved, Precision::Double).view().apply(weights.values())
            });
            for row in 10..30 {
                assert!((found[(row, input)] - (ahead[row] - behind[row]) / 2e-5).abs() < 1e-3);
            }
        }
    }
}
