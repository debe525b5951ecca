//! `NegativeBinomial(log_mean, shape)`, with variance mean + mean² / shape.

use super::gamma::Gamma;
use super::poisson::Poisson;
use super::special::{beta_tails, ln_gamma, ln_gamma_ratio, times_log};
use super::{Numerics, unpack};
use crate::number::{Real, Scalar};
use rvfl_core::random::Rng;

/// With less relative excess variance than this, the tails are taken as the Poisson's.
const NEARLY_POISSON: f64 = 1e-7;

pub(super) struct NegativeBinomial;

impl Numerics for NegativeBinomial {
    fn log_density<T: Real>(&self, x: T, arguments: &[T]) -> T {
        let [log_mean, shape] = unpack(arguments);
        let excess = (log_mean.exp() / shape.clone()).ln_1p();
        let constant = ln_gamma_ratio(shape.clone(), x.clone()) - ln_gamma(x.clone() + 1.0);
        times_log(x.clone(), log_mean) - (x + shape) * excess + constant
    }

    fn tails<S: Scalar>(&self, x: S, arguments: &[S]) -> [S; 2] {
        let (mean, shape) = (arguments[0].exp(), arguments[1]);
        if x.value() < 0.0 || (mean / shape).value() < NEARLY_POISSON {
            return Poisson.tails(x, arguments);
        }
        let above = S::from(x.value().floor() + 1.0);
        beta_tails(shape, above, shape / (shape + mean), mean / (shape + mean))
    }

    fn sample(&self, arguments: &[f64], rng: &mut Rng) -> f64 {
        let [log_mean, shape] = unpack(arguments);
        Poisson.sample(&[log_mean + Gamma.sample(&[shape, shape], rng).ln()], rng)
    }

    fn moments(&self, arguments: &[f64]) -> [f64; 2] {
        let mean = arguments[0].exp();
        [mean, mean + mean * mean / arguments[1]]
    }

    fn location(&self) -> Option<usize> {
        Some(0)
    }
}
