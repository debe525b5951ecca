//! `NegativeBinomial(log_mean, shape)`, with variance mean + mean² / shape.

use super::gamma::Gamma;
use super::poisson::Poisson;
use super::special::{beta_tails, ln_gamma, ln_gamma_ratio};
use super::{Memo, Numerics, scored, unpack};
use crate::random::Rng;

/// With less relative excess variance than this, the tails are taken as the Poisson's.
const NEARLY_POISSON: f64 = 1e-7;

pub(super) struct NegativeBinomial;

impl Numerics for NegativeBinomial {
    #[inline(always)]
    fn log_density(&self, x: f64, arguments: &[f64], slopes: &mut [f64], _: &mut Memo) -> f64 {
        let [log_mean, shape] = unpack(arguments);
        let mean = log_mean.exp();
        let ([ratio, ratio_slope], excess) = (ln_gamma_ratio(shape, x), (mean / shape).ln_1p());
        let log_density = ratio - ln_gamma(x + 1.0) + x * log_mean - (x + shape) * excess;
        let by_shape = ratio_slope - excess + (x + shape) * mean / (shape * (shape + mean));
        scored(log_density, [0.0, shape * (x - mean) / (shape + mean), by_shape], slopes)
    }

    fn curvature(&self, _: f64, arguments: &[f64], out: &mut [f64]) {
        let (mean, shape) = (arguments[0].exp(), arguments[1]);
        let share = mean / (mean + shape);
        out.copy_from_slice(&[shape * share, 0.5 * (share / shape).powi(2)]);
    }

    fn tails(&self, x: f64, arguments: &[f64]) -> [f64; 2] {
        let (mean, shape) = (arguments[0].exp(), arguments[1]);
        if x < 0.0 || mean / shape < NEARLY_POISSON {
            return Poisson.tails(x, arguments);
        }
        beta_tails(shape, x.floor() + 1.0, shape / (shape + mean), mean / (shape + mean))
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
