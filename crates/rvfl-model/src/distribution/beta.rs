//! `Beta(a, b)`.

use super::special::{beta_tails, ln_gamma};
use super::{Numerics, draw, unpack};
use crate::number::{Real, Scalar};
use rvfl_core::random::Rng;

pub(super) struct Beta;

impl Numerics for Beta {
    fn log_density<T: Real>(&self, x: T, arguments: &[T]) -> T {
        let [a, b] = unpack(arguments);
        let constant = ln_gamma(a.clone() + b.clone()) - ln_gamma(a.clone()) - ln_gamma(b.clone());
        (a - 1.0) * x.ln() + (b - 1.0) * (-x).ln_1p() + constant
    }

    fn supports<T: Real>(&self, x: &T, _: &[T]) -> bool {
        x.all(|x| x > 0.0 && x < 1.0)
    }

    fn tails<S: Scalar>(&self, x: S, arguments: &[S]) -> [S; 2] {
        beta_tails(arguments[0], arguments[1], x, -x + 1.0)
    }

    fn sample(&self, arguments: &[f64], rng: &mut Rng) -> f64 {
        draw(rand_distr::Beta::new(arguments[0], arguments[1]), rng)
    }

    fn moments(&self, arguments: &[f64]) -> [f64; 2] {
        let [a, b] = unpack(arguments);
        let mean = a / (a + b);
        [mean, mean * (1.0 - mean) / (a + b + 1.0)]
    }
}
