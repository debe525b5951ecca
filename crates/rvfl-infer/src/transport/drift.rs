//! How the weights' mean moves with each global scale, beyond what a Gaussian model explains.

use super::Transport;
use crate::density::{Density, differentiate};
use rvfl_core::random::{paired_noise, stream};
use rvfl_linalg::{Matrix, add_scaled, dot};
use rvfl_model::number::{Array, Taped};
use rvfl_model::plan::Scale;

/// The slopes of steep rows, as at a class boundary or an outlier, vary widely between draws.
const WORK: usize = 8_000_000;
/// The curvature is seldom further from the truth than this.
const LARGEST_SHARE: f64 = 1.5;
/// In a scale's unconstrained coordinate.
const LONGEST_STEP: f64 = 0.5;

impl Transport {
    /// Sets the drifts and the shifts, which must be zero so far.
    pub(super) fn measure_drifts(&mut self, density: &Density) {
        let weights = self.drifts.rows();
        if self.drifts.values().is_empty() {
            return;
        }
        let mut drifts = Matrix::zeros(weights, self.offset.len());
        let mut shifts = Matrix::zeros(self.size(), self.offset.len());
        let count = density.draws_for(WORK, 2..=32);
        let rng = &mut stream(0, "drift", 0);
        let [first, second] =
            [0; 2].map(|_| Array::from(paired_noise(weights, count, rng)) * self.safe_width);
        let sds = self.spread.global_sds();
        // Correlations are many, and their effect on the weights is that of a Gaussian prior.
        for (index, scale) in
            density.plan.globals.iter().enumerate().filter(|(_, scale)| !scale.is_correlation)
        {
            let needed = |noise: &Array, drift: &[f64]| {
                self.needed(density, (index, scale), sds[index].min(LONGEST_STEP), noise, drift)
            };
            let none = vec![0.0; weights];
            let direction = needed(&first, &none);
            // Other draws say how far to go that way. A drift that is mostly noise, or that overshoots, would
            // pin its scale, since any change in that would then spoil the weights.
            let [before, after] =
                [&none, &direction].map(|drift| dot(&direction, &needed(&second, drift)));
            let share = (before / (before - after)).clamp(0.0, LARGEST_SHARE);
            let drift = Matrix::column(direction.iter().map(|part| share * part).collect());
            match (drift.is_finite(), scale.is_linear) {
                (false, _) => {}
                (true, false) => drifts.col_mut(index).copy_from_slice(drift.values()),
                (true, true) => {
                    shifts.col_mut(index).copy_from_slice(self.points_at(&[], &drift).values());
                    add_scaled(shifts.col_mut(index), -1.0, &self.origin());
                }
            }
        }
        self.drifts = drifts.into();
        self.shifts =
            density.plan.globals.iter().any(|scale| scale.is_linear).then(|| shifts.into());
    }

    /// The Newton step that the weights' noise needs beyond `drift`, per unit of one scale, from a `step` in that
    /// on either side of the centre.
    fn needed(
        &self,
        density: &Density,
        (index, scale): (usize, &Scale),
        step: f64,
        noise: &Array,
        drift: &[f64],
    ) -> Vec<f64> {
        let [(behind, from), (ahead, to)] =
            [-step, step].map(|step| {
                let changes = Array::from_fn([self.scale_count(), 1, 1], |other, _, _| {
                    if other == index { step } else { 0.0 }
                });
                let amount = if scale.is_linear { step.exp_m1() } else { step };
                let moved = noise.clone() + Array::column(drift.to_vec()) * amount;
                let found = differentiate(&moved.into_matrix(), |noise| {
                    density.log_density(&self.map(Taped::from(changes.clone()), noise).points)
                });
                (Array::column(found.gradients.mean_column()), amount)
            });
        ((ahead - behind) / (to - from)).into_values()
    }
}
