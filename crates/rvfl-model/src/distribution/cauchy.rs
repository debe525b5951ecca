//! `Cauchy(location, scale)`.

use super::special::by_side;
use super::{Numerics, draw, unpack};
use crate::number::{Real, Scalar};
use rvfl_core::random::Rng;
use std::f64::consts::PI;

pub(super) struct Cauchy;

impl Numerics for Cauchy {
    fn log_density<T: Real>(&self, x: T, arguments: &[T]) -> T {
        let [location, scale] = unpack(arguments);
        let z = (x - location) / scale.clone();
        -(scale * PI).ln() - z.squared().ln_1p()
    }

    fn tails<S: Scalar>(&self, x: S, arguments: &[S]) -> [S; 2] {
        let z = (x - arguments[0]) / arguments[1];
        // Far out, the angle's complement would cancel.
        let angle = match z.value().abs() {
            1.0.. => (S::from(1.0) / z.abs()).atan(),
            _ => -z.abs().atan() + 0.5 * PI,
        };
        by_side(z.value(), angle / PI)
    }

    fn sample(&self, arguments: &[f64], rng: &mut Rng) -> f64 {
        draw(rand_distr::Cauchy::new(arguments[0], arguments[1]), rng)
    }

    fn moments(&self, _: &[f64]) -> [f64; 2] {
        [f64::NAN; 2]
    }

    fn bulk(&self, arguments: &[f64]) -> [f64; 2] {
        unpack(arguments)
    }

    fn location(&self) -> Option<usize> {
        Some(0)
    }
}
