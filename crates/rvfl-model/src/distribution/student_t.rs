//! `StudentT(nu, location, scale)`.

use super::special::{beta_tails, by_side, ln_gamma_ratio, normal_tails};
use super::{Numerics, draw, unpack};
use crate::number::{Real, Scalar};
use rvfl_core::random::Rng;
use rvfl_core::stats::LN_SQRT_TAU;

/// Beyond this the tails equal the Normal's to better than the incomplete beta computes them.
const NEARLY_NORMAL: f64 = 1e7;

pub(super) struct StudentT;

impl Numerics for StudentT {
    fn log_density<T: Real>(&self, x: T, arguments: &[T]) -> T {
        let [nu, location, scale] = unpack(arguments);
        let constant = ln_gamma_ratio(nu.clone() * 0.5, T::from(0.5)) - scale.ln() - LN_SQRT_TAU;
        let spread = ((x - location).squared() / (scale.squared() * nu.clone())).ln_1p();
        spread * ((nu + 1.0) * -0.5) + constant
    }

    fn tails<S: Scalar>(&self, x: S, arguments: &[S]) -> [S; 2] {
        let [nu, location, scale] = unpack(arguments);
        let z = (x - location) / scale;
        if nu.value() > NEARLY_NORMAL || z.value().is_infinite() {
            return normal_tails(z);
        }
        let total = nu + z.squared();
        let [outside, _] = beta_tails(nu * 0.5, S::from(0.5), nu / total, z.squared() / total);
        by_side(z.value(), outside * 0.5)
    }

    fn sample(&self, arguments: &[f64], rng: &mut Rng) -> f64 {
        arguments[1] + arguments[2] * draw(rand_distr::StudentT::new(arguments[0]), rng)
    }

    fn moments(&self, arguments: &[f64]) -> [f64; 2] {
        let [nu, location, scale] = unpack(arguments);
        [
            if nu > 1.0 { location } else { f64::NAN },
            if nu > 2.0 { scale * scale * nu / (nu - 2.0) } else { f64::NAN },
        ]
    }

    fn bulk(&self, arguments: &[f64]) -> [f64; 2] {
        [arguments[1], arguments[2]]
    }

    fn location(&self) -> Option<usize> {
        Some(1)
    }
}
