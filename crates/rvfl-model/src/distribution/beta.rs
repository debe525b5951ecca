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

/// Of the logit of the mean, and the precision a + b.
pub(super) struct BetaByMean;

pub(super) fn usual<T: Real>(arguments: &[T]) -> [T; 2] {
    let [logit, precision] = unpack(arguments);
    [logit.clone(), -logit].map(|own| precision.clone() * own.unary(rvfl_lang::Unary::Sigmoid))
}

impl Numerics for BetaByMean {
    fn log_density<T: Real>(&self, x: T, arguments: &[T]) -> T {
        Beta.log_density(x, &usual(arguments))
    }

    fn supports<T: Real>(&self, x: &T, arguments: &[T]) -> bool {
        Beta.supports(x, arguments)
    }

    fn tails<S: Scalar>(&self, x: S, arguments: &[S]) -> [S; 2] {
        Beta.tails(x, &usual(arguments))
    }

    fn sample(&self, arguments: &[f64], rng: &mut Rng) -> f64 {
        Beta.sample(&usual(arguments), rng)
    }

    fn moments(&self, arguments: &[f64]) -> [f64; 2] {
        Beta.moments(&usual(arguments))
    }
}

/// A symmetric Beta stretched between two bounds: the arguments are low, high and the shape.
pub(super) struct Correlation;

impl Numerics for Correlation {
    fn log_density<T: Real>(&self, x: T, arguments: &[T]) -> T {
        let [low, high, shape] = unpack(arguments);
        let width = high - low.clone();
        Beta.log_density((x - low) / width.clone(), &[shape.clone(), shape]) - width.ln()
    }

    fn supports<T: Real>(&self, x: &T, arguments: &[T]) -> bool {
        let [low, high] = unpack(arguments);
        Beta.supports(&((x.clone() - low.clone()) / (high - low)), &[])
    }

    fn tails<S: Scalar>(&self, x: S, arguments: &[S]) -> [S; 2] {
        let [low, high, shape] = unpack(arguments);
        beta_tails(shape, shape, (x - low) / (high - low), (high - x) / (high - low))
    }

    fn sample(&self, arguments: &[f64], rng: &mut Rng) -> f64 {
        let [low, high, shape] = unpack(arguments);
        low + (high - low) * Beta.sample(&[shape; 2], rng)
    }

    fn moments(&self, arguments: &[f64]) -> [f64; 2] {
        let [low, high, shape] = unpack(arguments);
        [0.5 * (low + high), (high - low).powi(2) * Beta.moments(&[shape; 2])[1]]
    }
}
