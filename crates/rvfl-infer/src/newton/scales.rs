//! Climbs the global scales' marginal, with the weights following through the transport.

use crate::density::Density;
use crate::transport::Transport;
use rayon::prelude::*;
use rvfl_core::stats::largest;
use rvfl_linalg::{Eigen, Matrix, add_scaled, dot};
use rvfl_model::number::{Array, Taped};

/// The most that one round may change a scale's unconstrained coordinate.
const TRUST_RADIUS: f64 = 2.5;
const MAX_STEPS: usize = 6;
/// A flatter marginal than this is left to the guide's skew and tails.
const LARGEST_SD: f64 = 2.0;
/// How far apart, in sds, the gradients are that give the curvature.
const SECANT: f64 = 0.5;

/// A smaller gain in the ELBO may be chance in the fixed draws.
pub(super) const CLEAR_GAIN: f64 = 2.0;

/// Moves the transport's origin to the best global scales by Newton's method, and sets their spread
/// from the curvature there. Returns how many sds they moved.
pub(super) fn fit(density: &Density, transport: &mut Transport, noise: &Matrix) -> f64 {
    let count = transport.offset.len();
    for _ in 0..MAX_STEPS * usize::from(count > 0) {
        let Some(Quadratic { value, gradient, curvature }) =
            Quadratic::measure(density, transport, noise)
        else {
            transport.spread.stretch(&Matrix::diagonal(&vec![0.1; count]));
            continue;
        };
        // Each principal axis becomes one sd long, and the step is then the gradient along it.
        let mut axes = curvature.vectors;
        let mut rescaling = 0.0_f64;
        for (axis, value) in curvature.values.iter().enumerate() {
            let unconstrained = transport.spread.root.view().apply(axes.col(axis));
            let sd = value
                .abs()
                .sqrt()
                .recip()
                .min(LARGEST_SD / dot(&unconstrained, &unconstrained).sqrt());
            axes.col_mut(axis).iter_mut().for_each(|entry| *entry *= sd);
            rescaling = rescaling.max(sd.ln().abs());
        }
        let step = axes.t().apply(&gradient);
        let length = dot(&step, &step).sqrt();
        transport.spread.stretch(&axes);
        let change = transport.spread.root.view().apply(&step);

        let start = transport.offset.clone();
        let room =
            |(offset, change): (&f64, &f64)| (TRUST_RADIUS.copysign(*change) - offset) / change;
        let limit = start.iter().zip(&change).map(room).fold(f64::INFINITY, f64::min);
        let move_to = |transport: &mut Transport, share: f64| {
            transport.offset.clone_from(&start);
            add_scaled(&mut transport.offset, share, &change);
        };
        let mut value_at = |share: f64| {
            move_to(transport, share);
            elbo(density, transport, noise)
        };
        let share =
            if length < 0.3 { limit.min(1.0) } else { line_search(value, limit, &mut value_at) };
        move_to(transport, share);
        if share >= limit || (length * share < 0.5 && rescaling < 0.7) {
            break;
        }
    }
    // A change of 3% in a scale matters to nothing else, however well the scale is known.
    let sds = transport.spread.global_sds();
    largest(transport.offset.iter().zip(sds).map(|(offset, sd)| offset.abs() / sd.max(0.03)))
}

/// Looks for a higher peak at the edge of the trust region, along each scale. A few rows that only
/// large weights can fit give their scale a second mode, which no step from the first would find.
/// Returns whether it moved there.
pub(super) fn leave_local_mode(
    density: &Density,
    transport: &mut Transport,
    noise: &Matrix,
) -> bool {
    let start = transport.offset.clone();
    let mut best = start.clone();
    let mut to_beat = elbo(density, transport, noise) + CLEAR_GAIN;
    for scale in 0..start.len() {
        for edge in [-TRUST_RADIUS, TRUST_RADIUS] {
            transport.offset.clone_from(&start);
            transport.offset[scale] = edge;
            let value = elbo(density, transport, noise);
            if value > to_beat {
                to_beat = value;
                best.clone_from(&transport.offset);
            }
        }
    }
    transport.offset = best;
    transport.offset != start
}

/// With the scales at the transport's origin, and the weights drawn around it.
pub(super) fn elbo(density: &Density, transport: &Transport, noise: &Matrix) -> f64 {
    transport
        .mean_log_density(density, Array::column(vec![0.0; transport.scale_count()]), noise)
        .values()[0]
}

/// The weights follow the scales only roughly, so rounds tend to cover a fixed share of the way that
/// is left. Where a move is a fraction of the last, this goes to the end of that geometric series
/// (Aitken's method). Returns the move to compare the next with.
pub(super) fn extrapolate(offset: &mut [f64], last: &[f64]) -> Vec<f64> {
    /// A slower series is only followed this far, since its ratio is too uncertain.
    const LARGEST_RATIO: f64 = 0.6;
    let mut moves = offset.to_vec();
    for ((own, next), last) in offset.iter_mut().zip(&mut moves).zip(last) {
        let ratio = *own / last;
        if (0.0..1.0).contains(&ratio) {
            *own /= 1.0 - ratio.min(LARGEST_RATIO);
            *next = f64::NAN;
        }
    }
    moves
}

/// The ELBO about the origin, in the scales' standard coordinates.
struct Quadratic {
    value: f64,
    gradient: Vec<f64>,
    curvature: Eigen,
}

impl Quadratic {
    /// `None` if it is not finite.
    fn measure(density: &Density, transport: &Transport, noise: &Matrix) -> Option<Self> {
        let count = transport.offset.len();
        let at = |moved: usize, step: f64| {
            let scales = Array::from_fn([transport.scale_count(), 1, 1], |scale, _, _| {
                step * f64::from(scale == moved)
            });
            Taped::differentiate(scales, |scales| {
                transport.mean_log_density(density, scales, noise)
            })
            .map(Array::into_values)
        };
        let [value, mut gradient] = at(0, 0.0);
        gradient.truncate(count);
        // Each secant looks uphill, where the step will go.
        let step = |scale: usize| SECANT.copysign(gradient[scale]);
        let beside: Vec<[Vec<f64>; 2]> =
            (0..count).into_par_iter().map(|scale| at(scale, step(scale))).collect();
        let secant = |i: usize, j: usize| (gradient[i] - beside[j][1][i]) / step(j);
        let curvature =
            Eigen::new(&Matrix::from_fn(count, count, |i, j| 0.5 * (secant(i, j) + secant(j, i))))?;
        Some(Self { value: value[0], gradient, curvature })
    }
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
            share = limit.min(2.0 * share);
            value = further;
        }
        return share;
    }
    let mut shorter = (1..8).map(|cuts| share * 0.4_f64.powi(cuts));
    shorter.find(|&share| value_at(share) > start).unwrap_or(0.0)
}
