//! Corrects a guide's global scales from chains that started at its draws.

use super::chains::{Chains, Reference};
use super::verdict::TOLERATED_SHIFT;
use crate::random::Rng;
use crate::stats::{mean, sd};
use crate::{Options, Result};
use rvfl_linalg::Matrix;

/// What longer chains showed.
pub(super) struct Corrected {
    /// From all their draws.
    pub best: Correction,
    /// From the earlier draws alone, so that the later ones can judge it.
    pub judged: Correction,
    pub later: Reference,
}

/// Runs the chains on. If `is_patient`, those that have come far are given longer to settle.
pub(super) fn correct(
    chains: &mut Chains,
    is_patient: bool,
    options: &Options,
    rng: &mut Rng,
) -> Result<Corrected> {
    let scales = chains.scales;
    let (mut pooled, mut length) = (chains.run([4, 14], options, rng)?.noise, 14);
    if is_patient && Correction::from_noise(&pooled, scales).is_large() {
        length = 26;
        pooled = chains.run([6, length], options, rng)?.noise;
    }
    let (judged, later) =
        (Correction::from_noise(&pooled, scales), chains.run([0, length], options, rng)?);
    pooled.append(later.noise.values());
    Ok(Corrected { best: Correction::from_noise(&pooled, scales), judged, later })
}

/// A shift and a stretch of the noise behind each global scale.
///
/// Where the weights are not quite Gaussian, the ELBO's best scales are biased: a Student-t's scale
/// comes out too large, for one. The chains show by how much, and the scales are few enough to
/// correct from them. The weights follow through the transport.
pub(super) struct Correction(Vec<[f64; 2]>);

impl Correction {
    /// Whether it is larger than the noise in the draws that it came from.
    pub fn is_clear(&self, reference: &Reference) -> bool {
        let is_off = |[shift, stretch]: &[f64; 2]| {
            shift.abs().max(stretch.ln().abs() * 2.0_f64.sqrt()) > 2.5 / reference.worth.sqrt()
        };
        self.0.iter().any(is_off)
    }

    /// Whether the chains came so far that they were probably still on their way.
    fn is_large(&self) -> bool {
        self.0.iter().any(|[shift, _]| shift.abs() > TOLERATED_SHIFT)
    }

    pub fn from_noise(noise: &Matrix, scales: usize) -> Self {
        Self(
            (0..scales)
                .map(|scale| noise.row(scale))
                .map(|values| [mean(&values), sd(&values)])
                .collect(),
        )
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
