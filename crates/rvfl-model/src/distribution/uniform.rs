//! `Uniform(low, high)`.

use super::{Numerics, unpack};
use crate::number::{Real, Scalar};
use rand::RngExt;
use rvfl_core::random::Rng;

pub(super) struct Uniform;

impl Numerics for Uniform {
    fn log_density<T: Real>(&self, x: T, arguments: &[T]) -> T {
        let [low, high] = unpack(arguments);
        // The product with zero gives each value a density of its own.
        x * 0.0 - (high - low).ln()
    }

    fn supports<T: Real>(&self, x: &T, arguments: &[T]) -> bool {
        let [low, high] = unpack(arguments);
        ((x.clone() - low) * (high - x.clone())).all(|product| product >= 0.0)
    }

    fn tails<S: Scalar>(&self, x: S, arguments: &[S]) -> [S; 2] {
        let [low, high] = unpack(arguments);
        let share = |part: S| match part / (high - low) {
            share if (0.0..=1.0).contains(&share.value()) => share,
            share => S::from(share.value().clamp(0.0, 1.0)),
        };
        [x - low, high - x].map(share)
    }

    fn sample(&self, arguments: &[f64], rng: &mut Rng) -> f64 {
        arguments[0] + (arguments[1] - arguments[0]) * rng.random::<f64>()
    }

    fn moments(&self, arguments: &[f64]) -> [f64; 2] {
        let [low, high] = unpack(arguments);
        [0.5 * (low + high), (high - low).powi(2) / 12.0]
    }

    fn cumulant(&self, t: f64, arguments: &[f64]) -> f64 {
        let reach = t * (arguments[1] - arguments[0]);
        t * arguments[1] + (-(-reach).exp_m1() / reach).ln()
    }
}
