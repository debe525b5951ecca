//! `SkewNormal(location, scale, shape)`, whose density is 2 φ(z) Φ(shape · z) / scale (Azzalini 1985).

use super::quadrature::GAUSS_LEGENDRE;
use super::special::{by_side, log_normal_tails};
use super::{Numerics, unpack};
use crate::number::{Entrywise, Real, Scalar};
use rand::RngExt;
use rand_distr::StandardNormal;
use rvfl_core::random::Rng;
use rvfl_core::stats::LN_SQRT_TAU;
use std::f64::consts::{FRAC_2_PI, LN_2, PI};

pub(super) struct SkewNormal;

#[derive(Clone)]
struct LogNormalCdf;

impl Entrywise for LogNormalCdf {
    fn at<S: Scalar>(&self, operands: &[S]) -> S {
        log_normal_tails(operands[0])[0]
    }
}

/// Below −`distance`. It is Φ − 2T with Owen's T, written as one integral so that nothing cancels:
/// that of exp(−distance² cosh² v / 2) / (π cosh v), over v above asinh(shape).
fn outer_tail<S: Scalar>(distance: S, shape: S) -> S {
    /// The integral stops where the integrand has fallen by so many nats.
    const NEGLIGIBLE: f64 = 36.0;
    /// With four nodes each, they give nine digits.
    const PANELS: [f64; 2] = [24.0, 4.0];
    /// At zero the integrand would lose its slope.
    const LEAST_DISTANCE: f64 = 1e-12;
    if distance.value().is_infinite() {
        return S::from(0.0);
    }
    let distance = distance + LEAST_DISTANCE;
    let end = (1.0 + shape.value().max(0.0).powi(2) + 2.0 * NEGLIGIBLE / distance.value().powi(2))
        .sqrt()
        .acosh();
    let sign = shape.value().signum();
    let start = (shape * sign + (shape.squared() + 1.0).sqrt()).ln() * sign;
    let start = if start.value() < -end { S::from(-end) } else { start };
    let panels = (PANELS[1] * (end - start.value())).ceil().max(PANELS[0]);
    let half = (-start + end) / (2.0 * panels);
    let mut sum = S::from(0.0);
    for (panel, (offset, weight)) in
        (0..panels as usize).flat_map(|panel| GAUSS_LEGENDRE.map(|node| (panel, node)))
    {
        let growth = (start + half * (2.0 * panel as f64 + 1.0 + offset)).exp();
        let cosh = (growth + S::from(1.0) / growth) * 0.5;
        sum = sum + ((distance * cosh).squared() * -0.5).exp() / cosh * weight;
    }
    sum * half / PI
}

impl Numerics for SkewNormal {
    fn log_density<T: Real>(&self, x: T, arguments: &[T]) -> T {
        let [location, scale, shape] = unpack(arguments);
        let z = (x - location) / scale.clone();
        T::entrywise(&LogNormalCdf, &[z.clone() * shape]) - z.squared() * 0.5 - scale.ln()
            + (LN_2 - LN_SQRT_TAU)
    }

    fn tails<S: Scalar>(&self, x: S, arguments: &[S]) -> [S; 2] {
        let [location, scale, shape] = unpack(arguments);
        let z = (x - location) / scale;
        let side = z.value().signum();
        by_side(side, outer_tail(z * side, shape * -side))
    }

    fn sample(&self, arguments: &[f64], rng: &mut Rng) -> f64 {
        let [location, scale, shape] = unpack(arguments);
        let [folded, plain]: [f64; 2] = std::array::from_fn(|_| rng.sample(StandardNormal));
        location + scale * (shape * folded.abs() + plain) / shape.hypot(1.0)
    }

    fn moments(&self, arguments: &[f64]) -> [f64; 2] {
        let [location, scale, shape] = unpack(arguments);
        let shift = FRAC_2_PI.sqrt() * shape / shape.hypot(1.0);
        [location + scale * shift, scale * scale * (1.0 - shift * shift)]
    }

    fn cumulant(&self, t: f64, arguments: &[f64]) -> f64 {
        let [location, scale, shape] = unpack(arguments);
        location * t
            + 0.5 * (scale * t).powi(2)
            + LN_2
            + log_normal_tails(scale * t * shape / shape.hypot(1.0))[0]
    }

    fn location(&self) -> Option<usize> {
        Some(0)
    }
}
