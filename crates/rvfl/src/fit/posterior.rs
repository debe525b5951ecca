//! The three forms that a posterior takes. Nothing downstream knows which engine made one.

use crate::Result;
use crate::density::Density;
use crate::engine::closed_form::Statistics;
use crate::error::fail;
use crate::random::{Rng, matched_noise, stream};
use rvfl_linalg::{Lower, Matrix};
use serde::{Deserialize, Serialize};
use std::borrow::Cow;

/// Predictions average over at most this many draws.
pub(crate) const PREDICTIVE_DRAWS: usize = 1_200;
/// About the most numbers that stored draws may take.
const STORED_NUMBERS: usize = 2_000_000;

/// Values are the model's own, laid out by [`crate::eval::Layout`].
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) enum Posterior {
    Point(Vec<f64>),
    Gaussian(Box<Gaussian>),
    /// One per column.
    Draws(Matrix),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Gaussian {
    /// Coordinates that are not active are fixed at theirs.
    pub mean: Vec<f64>,
    pub active: Vec<usize>,
    /// The active coordinates' covariance is this matrix's transpose times itself.
    pub root: Lower,
    /// Kept so that more rows can be added.
    pub statistics: Statistics,
}

/// Noise for as many draws as a posterior of this size keeps, in sets with matched moments.
pub(crate) fn posterior_noise(size: usize, rng: &mut Rng) -> Matrix {
    let mut noise = matched_noise(
        size,
        (STORED_NUMBERS / size.max(1) / 2).clamp(100, PREDICTIVE_DRAWS / 2) * 2,
        rng,
    );
    for _ in 0..if size <= 200 { 3 } else { 0 } {
        noise.append(matched_noise(size, PREDICTIVE_DRAWS, rng).values());
    }
    noise
}

impl Posterior {
    pub fn from_draws(density: &Density, unconstrained: &Matrix) -> Result<Self> {
        let draws = density.constrain(unconstrained);
        match draws.values().iter().position(|value| !value.is_finite()) {
            Some(position) => {
                let name = density.schema.coordinate_name(density.program, position % draws.rows());
                fail!(
                    Numerical,
                    "the draws of `{name}` overflow, since the data say little about it and its prior is very vague; tighten the prior"
                )
            }
            None => Ok(Self::Draws(draws)),
        }
    }

    /// Draws, one per column; a point is its own only draw.
    pub fn draws(&self, seed: u64) -> Cow<'_, Matrix> {
        match self {
            Self::Point(point) => Cow::Owned(Matrix::column(point.clone())),
            Self::Draws(draws) => Cow::Borrowed(draws),
            Self::Gaussian(gaussian) => {
                let noise = posterior_noise(gaussian.active.len(), &mut stream(seed, "draws", 0));
                let shifts = gaussian.root.matrix().t().times(noise.view());
                let mut draws =
                    Matrix::from_fn(gaussian.mean.len(), noise.cols(), |i, _| gaussian.mean[i]);
                draws.change_columns(&|draw, point| {
                    gaussian
                        .active
                        .iter()
                        .zip(shifts.col(draw))
                        .for_each(|(&i, shift)| point[i] += shift)
                });
                Cow::Owned(draws)
            }
        }
    }

    pub fn mean(&self) -> Vec<f64> {
        match self {
            Self::Point(point) => point.clone(),
            Self::Gaussian(gaussian) => gaussian.mean.clone(),
            Self::Draws(draws) => draws.mean_column(),
        }
    }
}
