//! Climbs the global scales' marginal, with the weights following through the transport.

use super::Transport;
use crate::density::Density;
use crate::stats::{largest, mean};
use rvfl_linalg::{Eigen, Matrix, add_scaled, dot};

/// The most that one round may change a scale's unconstrained coordinate.
const TRUST_RADIUS: f64 = 2.5;
const NEWTON_STEPS: usize = 6;
const LARGEST_SD: f64 = 2.0;

/// Moves the transport's origin to the best global scales by Newton's method, and sets their spread
/// from the curvature there. Returns whether that is near where it started.
pub(super) fn fit_scales(density: &Density, transport: &mut Transport, noise: &Matrix) -> bool {
    const SECANT: f64 = 0.5;
    let count = transport.offset.len();
    let probe = |transport: &Transport, scales: &[f64]| {
        let evaluation = transport.evaluate(density, &transport.standard(scales, noise));
        (mean(&evaluation.values), evaluation.gradients.mean_column()[..count].to_vec())
    };
    for _ in 0..NEWTON_STEPS * usize::from(count > 0) {
        let (value, gradient) = probe(transport, &[]);
        let beside = |scale: usize| {
            probe(
                transport,
                &(0..count)
                    .map(
                        |other| if other == scale { SECANT.copysign(gradient[scale]) } else { 0.0 },
                    )
                    .collect::<Vec<_>>(),
            )
            .1
        };
        let besides: Vec<Vec<f64>> = (0..count).map(beside).collect();
        let secant =
            |i: usize, j: usize| (gradient[i] - besides[j][i]) / SECANT.copysign(gradient[j]);
        let Some(eigen) =
            Eigen::new(&Matrix::from_fn(count, count, |i, j| 0.5 * (secant(i, j) + secant(j, i))))
        else {
            transport.spread.root.values_mut().iter_mut().for_each(|entry| *entry *= 0.1);
            transport.spread.log_determinant += count as f64 * 0.1_f64.ln();
            continue;
        };
        let mut root = transport.spread.root.view().times(eigen.vectors.view());
        let (mut step, mut length, mut rescaling) = (vec![0.0; count], 0.0, 0.0_f64);
        for (axis, curvature) in eigen.values.iter().enumerate() {
            let sd = curvature
                .abs()
                .sqrt()
                .recip()
                .min(LARGEST_SD / dot(root.col(axis), root.col(axis)).sqrt());
            let amount = sd * dot(eigen.vectors.col(axis), &gradient);
            add_scaled(&mut step, sd * amount, eigen.vectors.col(axis));
            root.col_mut(axis).iter_mut().for_each(|entry| *entry *= sd);
            (length, rescaling) = (amount.hypot(length), rescaling.max(sd.ln().abs()));
            transport.spread.log_determinant += sd.ln();
        }
        let change = transport.spread.root.view().apply(&step);
        let room =
            |(offset, change): (&f64, &f64)| (TRUST_RADIUS.copysign(*change) - offset) / change;
        let limit = transport.offset.iter().zip(&change).map(room).fold(f64::INFINITY, f64::min);
        transport.spread.root = root;
        let start = transport.offset.clone();
        let mut value_at = |share: f64| {
            transport.offset =
                start.iter().zip(&change).map(|(start, change)| start + share * change).collect();
            let mapped = transport.forward(&transport.standard(&[], noise));
            mean(&density.values(&mapped.points)) + mean(&mapped.log_determinants)
        };
        let share = if length < 0.3 {
            limit.min(1.0)
        } else {
            line_search(value_at(0.0), limit, &mut value_at)
        };
        transport.offset =
            start.iter().zip(&change).map(|(start, change)| start + share * change).collect();
        if !value.is_finite() || share >= limit || (length * share < 0.5 && rescaling < 0.7) {
            break;
        }
    }
    let sds = transport.spread.global_sds();
    largest(transport.offset.iter().zip(sds).map(|(offset, sd)| offset.abs() / sd.max(0.03))) < 1.0
}

/// A multiple of the Newton step, at most `limit`, that does better than `start`.
fn line_search(start: f64, limit: f64, value_at: &mut dyn FnMut(f64) -> f64) -> f64 {
    let mut share = limit.min(1.0);
    let mut value = value_at(share);
    if value > start {
        // Far from the peak, a log scale's Newton step is only ever about a half.
        while value > start + 20.0 && share < limit {
            let further = value_at(limit.min(2.0 * share));
            if further.is_nan() || further <= value {
                break;
            }
            (share, value) = (limit.min(2.0 * share), further);
        }
        return share;
    }
    (1..8)
        .map(|halvings| share * 0.4_f64.powi(halvings))
        .find(|&share| value_at(share) > start)
        .unwrap_or(0.0)
}
