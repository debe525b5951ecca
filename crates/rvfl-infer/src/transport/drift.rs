//! How the weights' mean moves with each global scale, beyond what a Gaussian model explains.

use super::Transport;
use super::build::finite;
use crate::density::{Density, differentiate};
use rvfl_core::random::{paired_noise, stream};
use rvfl_linalg::{Matrix, dot};
use rvfl_model::number::{Array, Taped, Tensor};

/// The slopes of steep rows, as at a class boundary or an outlier, vary widely between draws.
const WORK: usize = 8_000_000;
/// The curvature is seldom further from the truth than this.
const LARGEST_SHARE: f64 = 1.5;

impl Transport {
    /// A column for each scale. The present ones must be zero.
    pub(super) fn measure_drifts(&self, density: &Density) -> Matrix {
        let weights = self.drifts.rows();
        let mut drifts = Matrix::zeros(weights, self.offset.len());
        if drifts.values().is_empty() {
            return drifts;
        }
        let count = density.draws_for(WORK, 2..=32);
        let rng = &mut stream(0, "drift", 0);
        let [first, second] =
            [0; 2].map(|_| Array::from(paired_noise(weights, count, rng)) * self.safe_width);

        for (scale, sd) in self.spread.global_sds().into_iter().enumerate() {
            let needed = |noise: &Array, drift: &[f64]| {
                self.needed(density, scale, sd.min(0.5), noise, drift)
            };
            let none = vec![0.0; weights];
            let drift = needed(&first, &none);
            // Other draws say how far to go that way. A drift that is mostly noise, or that overshoots, would
            // pin its scale, since any change in that would then spoil the weights.
            let [before, after] = [&none, &drift].map(|own| dot(&drift, &needed(&second, own)));
            let share = (before / (before - after)).clamp(0.0, LARGEST_SHARE);
            drifts
                .col_mut(scale)
                .copy_from_slice(&finite(drift.iter().map(|own| share * own).collect()));
        }
        drifts
    }

    /// The Newton step that the weights need beyond `drift`, per unit of one scale, from a `step` in that
    /// on either side of the centre.
    fn needed(
        &self,
        density: &Density,
        scale: usize,
        step: f64,
        noise: &Array,
        drift: &[f64],
    ) -> Vec<f64> {
        let [(behind, from), (ahead, to)] = [-step, step].map(|step| {
            let changes =
                Array::from_fn(
                    [self.scale_count(), 1, 1],
                    |own, _, _| if own == scale { step } else { 0.0 },
                );
            let amount = self.drift_amounts(changes.entries(0..self.offset.len())).values()[scale];
            let sds = self.conditional(&changes).sds;
            let moved = noise.clone() + Array::column(drift.to_vec()) * amount / sds.clone();
            let found = differentiate(&moved.into_matrix(), |noise| {
                density.log_density(&self.map(Taped::from(changes.clone()), noise).points)
            });
            (sds * Array::column(found.gradients.mean_column()), amount)
        });
        ((ahead - behind) / (to - from)).into_values()
    }
}
