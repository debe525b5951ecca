//! `Gamma(shape, rate)`, and `Exponential(rate)`, which has shape 1.

use super::special::{gamma_tails, ln_1m_exp, ln_gamma};
use super::{Numerics, draw, unpack};
use crate::number::{Real, Scalar};
use rvfl_core::random::Rng;

pub(super) struct Gamma;

impl Numerics for Gamma {
    fn log_density<T: Real>(&self, x: T, arguments: &[T]) -> T {
        let [shape, rate] = unpack(arguments);
        let constant = shape.clone() * rate.ln() - ln_gamma(shape.clone());
        (shape - 1.0) * x.ln() - rate * x + constant
    }

    fn supports<T: Real>(&self, x: &T, _: &[T]) -> bool {
        x.all(|x| x > 0.0)
    }

    fn tails<S: Scalar>(&self, x: S, arguments: &[S]) -> [S; 2] {
        gamma_tails(arguments[0], arguments[1] * x)
    }

    fn sample(&self, arguments: &[f64], rng: &mut Rng) -> f64 {
        draw(rand_distr::Gamma::new(arguments[0], 1.0 / arguments[1]), rng)
    }

    fn moments(&self, arguments: &[f64]) -> [f64; 2] {
        let [shape, rate] = unpack(arguments);
        [shape / rate, shape / (rate * rate)]
    }

    fn cumulant(&self, t: f64, arguments: &[f64]) -> f64 {
        -arguments[0] * (-t / arguments[1]).ln_1p()
    }
}

pub(super) struct Exponential;

impl Numerics for Exponential {
    fn log_density<T: Real>(&self, x: T, arguments: &[T]) -> T {
        arguments[0].ln() - arguments[0].clone() * x
    }

    fn supports<T: Real>(&self, x: &T, _: &[T]) -> bool {
        x.all(|x| x >= 0.0)
    }

    fn tails<S: Scalar>(&self, x: S, arguments: &[S]) -> [S; 2] {
        self.log_tails(x, arguments).map(|tail| tail.exp())
    }

    fn log_tails<S: Scalar>(&self, x: S, arguments: &[S]) -> [S; 2] {
        let log_survival = if x.value() > 0.0 { -arguments[0] * x } else { S::from(0.0) };
        [ln_1m_exp(log_survival), log_survival]
    }

    fn sample(&self, arguments: &[f64], rng: &mut Rng) -> f64 {
        draw(rand_distr::Exp::new(arguments[0]), rng)
    }

    fn moments(&self, arguments: &[f64]) -> [f64; 2] {
        Gamma.moments(&[1.0, arguments[0]])
    }

    fn cumulant(&self, t: f64, arguments: &[f64]) -> f64 {
        Gamma.cumulant(t, &[1.0, arguments[0]])
    }
}

/// Of the shape and the log of the mean.
pub(super) struct GammaByMean;

fn usual<T: Real>(arguments: &[T]) -> [T; 2] {
    let [shape, log_mean] = unpack(arguments);
    [shape.clone(), shape * (-log_mean).exp()]
}

impl Numerics for GammaByMean {
    fn log_density<T: Real>(&self, x: T, arguments: &[T]) -> T {
        Gamma.log_density(x, &usual(arguments))
    }

    fn supports<T: Real>(&self, x: &T, arguments: &[T]) -> bool {
        Gamma.supports(x, arguments)
    }

    fn tails<S: Scalar>(&self, x: S, arguments: &[S]) -> [S; 2] {
        Gamma.tails(x, &usual(arguments))
    }

    fn sample(&self, arguments: &[f64], rng: &mut Rng) -> f64 {
        Gamma.sample(&usual(arguments), rng)
    }

    fn moments(&self, arguments: &[f64]) -> [f64; 2] {
        Gamma.moments(&usual(arguments))
    }

    fn cumulant(&self, t: f64, arguments: &[f64]) -> f64 {
        Gamma.cumulant(t, &usual(arguments))
    }
}
