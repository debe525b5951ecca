//! Corrects a guide's global scales from chains that started at its draws.

use super::verdict::TOLERATED_SHIFT;
use crate::density::Density;
use rvfl_core::stats::{mean, sd};
use rvfl_linalg::Matrix;

/// A shift and a stretch of the noise behind each global scale.
///
/// Where the weights are not quite Gaussian, the ELBO's best scales are biased: a Student-t's scale
/// comes out too large, for one. The chains show by how much, and the scales are few enough to
/// correct from them. The weights follow through the transport.
#[derive(Debug, Default)]
pub struct Correction(Vec<[f64; 2]>);

impl Correction {
    /// From the chains' draws of the noise.
    pub(super) fn new(noise: &Matrix, density: &Density) -> Self {
        let scales = (0..density.plan.globals.len()).map(|scale| noise.row(scale));
        Self(scales.map(|values| [mean(&values), sd(&values)]).collect())
    }

    /// Whether it is 2.5 standard errors from none, in draws that are `worth` so many.
    pub(super) fn is_clear(&self, worth: f64) -> bool {
        let size =
            |[shift, stretch]: &[f64; 2]| shift.abs().max(stretch.ln().abs() * 2.0_f64.sqrt());
        self.0.iter().any(|own| size(own) > 2.5 / worth.sqrt())
    }

    /// Without what chance explains, in draws that are `worth` so many: nothing within two standard
    /// errors is kept, and nearly all that lies far beyond (the garrote of Breiman 1995).
    pub(super) fn denoised(self, worth: f64) -> Self {
        let shrink =
            |value: f64, variance: f64| value * (1.0 - 4.0 * variance / value.powi(2)).max(0.0);
        let own = |[shift, stretch]: [f64; 2]| {
            [shrink(shift, 1.0 / worth), shrink(stretch.ln(), 0.5 / worth).exp()]
        };
        Self(self.0.into_iter().map(own).collect())
    }

    /// Whether the chains came so far that they were probably still on their way.
    pub(super) fn is_large(&self) -> bool {
        self.0.iter().any(|[shift, _]| shift.abs() > TOLERATED_SHIFT)
    }

    pub fn apply(&self, noise: &Matrix) -> Matrix {
        let mut corrected = noise.clone();
        corrected.change_columns(&|_, draw| {
            draw.iter_mut()
                .zip(&self.0)
                .for_each(|(value, [shift, stretch])| *value = shift + stretch * *value)
        });
        corrected
    }
}
