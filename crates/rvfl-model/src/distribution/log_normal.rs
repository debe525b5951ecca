//! `LogNormal(log_mean, log_sd)`.

use super::Numerics;
use super::normal::Normal;
use crate::number::{Real, Scalar};
use rvfl_core::random::Rng;

pub(super) struct LogNormal;

fn ln_or_least<S: Scalar>(x: S) -> S {
    if x.value() > 0.0 { x.ln() } else { S::from(f64::NEG_INFINITY) }
}

impl Numerics for LogNormal {
    fn log_density<T: Real>(&self, x: T, arguments: &[T]) -> T {
        let log = x.ln();
        Normal.log_density(log.clone(), arguments) - log
    }

    fn supports<T: Real>(&self, x: &T, _: &[T]) -> bool {
        x.all(|x| x > 0.0)
    }

    fn tails<S: Scalar>(&self, x: S, arguments: &[S]) -> [S; 2] {
        Normal.tails(ln_or_least(x), arguments)
    }

    fn log_tails<S: Scalar>(&self, x: S, arguments: &[S]) -> [S; 2] {
        Normal.log_tails(ln_or_least(x), arguments)
    }

    fn sample(&self, arguments: &[f64], rng: &mut Rng) -> f64 {
        Normal.sample(arguments, rng).exp()
    }

    fn moments(&self, arguments: &[f64]) -> [f64; 2] {
        let mean = Normal.cumulant(1.0, arguments).exp();
        [mean, mean * mean * arguments[1].powi(2).exp_m1()]
    }

    fn bulk(&self, arguments: &[f64]) -> [f64; 2] {
        let median = arguments[0].exp();
        [median, median * arguments[1]]
    }

    fn location(&self) -> Option<usize> {
        Some(0)
    }
}
