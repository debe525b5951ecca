//! Weighted points of a few scales, with Gaussian weights at each.

use super::GaussianBlock;

use rvfl_core::stats::arg_max;
use rvfl_linalg::Matrix;

/// All coordinates are unconstrained. The points are those of [`Self::cubature`], in the standard
/// normal noise behind the scales.
#[derive(Debug, Clone)]
pub struct Mixture {
    /// The scales' coordinates.
    pub scales: Vec<usize>,
    /// A basis for the weights, which all points share.
    pub blocks: Vec<GaussianBlock>,
    /// For each point, the scales and the weights' means.
    pub centres: Matrix,
    /// For each point, the weights' sd along each basis vector, block after block.
    pub sds: Matrix,
    /// Draws of the scales, which keep their skew and tails.
    pub scale_draws: Matrix,
    /// The noise behind each of those, in pairs of opposite sign.
    pub scale_noise: Matrix,
}

impl Mixture {
    pub const SCALE_DRAWS: usize = super::PREDICTIVE_DRAWS;

    /// At √3 the rule matches a normal's fourth moment. With more than three axes it must reach
    /// further, to keep the origin's weight from going negative.
    fn radius(scales: usize) -> f64 {
        (scales.max(3) as f64).sqrt()
    }

    /// The origin, then a point on either side of it along each axis (Julier and Uhlmann 1997).
    pub fn cubature(scales: usize) -> Matrix {
        Matrix::from_fn(scales, 1 + 2 * scales, |axis, point| {
            match point.checked_sub(1 + 2 * axis) {
                Some(0) => -Self::radius(scales),
                Some(1) => Self::radius(scales),
                _ => 0.0,
            }
        })
    }

    /// Of each point.
    pub fn probabilities(&self) -> Vec<f64> {
        let scales = self.scales.len();
        let mut probabilities = vec![0.5 / scales.max(3) as f64; 1 + 2 * scales];
        probabilities[0] = 1.0 - scales as f64 / scales.max(3) as f64;
        probabilities
    }

    /// The centres, and the first again with each scale at its largest draw.
    pub(super) fn extremes(&self) -> Matrix {
        let mut extreme = self.centres.col(0).to_vec();
        for (scale, &coordinate) in self.scales.iter().enumerate() {
            let draws = self.scale_draws.row(scale);
            extreme[coordinate] = draws[arg_max(&draws)];
        }
        let mut points = self.centres.clone();
        points.append(&extreme);
        points
    }

    /// Joint draws, at these draws of the scales and with this white noise for the weights. Given a draw of the scales, the weights' means and log sds are interpolated
    /// between the points: by a parabola along each axis, continued by its tangent.
    pub(super) fn draws(&self, picks: &[usize], noise: &Matrix) -> Matrix {
        let radius = Self::radius(self.scales.len());

        let mut blend = Matrix::zeros(self.centres.cols(), picks.len());
        blend.change_columns(&|draw, shares| {
            shares[0] = 1.0;
            for (axis, noise) in self.scale_noise.col(picks[draw]).iter().enumerate() {
                let t = noise / radius;
                let bend = if t.abs() < 1.0 { t * t } else { 2.0 * t.abs() - 1.0 };
                shares[1 + 2 * axis] = 0.5 * (bend - t);
                shares[2 + 2 * axis] = 0.5 * (bend + t);
                shares[0] -= bend;
            }
        });
        let log_sds =
            Matrix::from_fn(self.sds.rows(), self.sds.cols(), |i, j| self.sds[(i, j)].ln());
        let mut amounts = log_sds.view().times(blend.view());

        amounts.change_columns(&|draw, amounts| {
            rvfl_linalg::exp_in_place(amounts, 1.0);
            amounts.iter_mut().zip(noise.col(draw)).for_each(|(amount, noise)| *amount *= noise);
        });

        let mut points = self.centres.view().times(blend.view());
        let mut first = 0;
        for block in &self.blocks {
            let width = block.columns.coordinates.len();
            block.displace(&mut points, &amounts.view().rows(first..first + width).to_matrix());
            first += width;
        }
        points.change_columns(&|draw, point| {
            self.scales
                .iter()
                .zip(self.scale_draws.col(picks[draw]))
                .for_each(|(&own, value)| point[own] = *value)
        });
        points
    }
}
