//! `Normal(mean, sd)`.

use super::special::{log_normal_tails, normal_tails};
use super::{Numerics, unpack};
use crate::number::{Real, Scalar};
use rvfl_core::random::Rng;
use rvfl_core::stats::LN_SQRT_TAU;

pub(super) struct Normal;

impl Numerics for Normal {
    fn log_density<T: Real>(&self, x: T, arguments: &[T]) -> T {
        let [mean, sd] = unpack(arguments);
        let z = (x - mean) / sd.clone();
        z.squared() * -0.5 - (sd.ln() + LN_SQRT_TAU)
    }

    fn tails<S: Scalar>(&self, x: S, arguments: &[S]) -> [S; 2] {
        normal_tails((x - arguments[0]) / arguments[1])
    }

    fn log_tails<S: Scalar>(&self, x: S, arguments: &[S]) -> [S; 2] {
        log_normal_tails((x - arguments[0]) / arguments[1])
    }

    fn sample(&self, arguments: &[f64], rng: &mut Rng) -> f64 {
        arguments[0] + arguments[1] * rvfl_core::random::normal(rng)
    }

    fn moments(&self, arguments: &[f64]) -> [f64; 2] {
        [arguments[0], arguments[1].powi(2)]
    }

    fn cumulant(&self, t: f64, arguments: &[f64]) -> f64 {
        t * arguments[0] + 0.5 * (t * arguments[1]).powi(2)
    }

    fn location(&self) -> Option<usize> {
        Some(0)
    }
}
