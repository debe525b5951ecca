//! `Gamma(shape, rate)`, and `Exponential(rate)`, which has shape 1.

use super::special::{digamma, gamma_tails, ln_gamma, trigamma};
use super::{Memo, Numerics, draw, impossible, scored, unpack};
use crate::random::Rng;

pub(super) struct Gamma;

impl Numerics for Gamma {
    fn log_density(&self, x: f64, arguments: &[f64], slopes: &mut [f64], memo: &mut Memo) -> f64 {
        let [shape, rate] = unpack(arguments);
        if x <= 0.0 {
            return impossible::<3>(slopes);
        }
        let [constant, constant_slope] =
            memo.get([shape, 0.0], || [ln_gamma(shape), digamma(shape)]);
        let log_scaled = rate.ln() + x.ln();
        let log_density = shape * log_scaled - x.ln() - rate * x - constant;
        scored(
            log_density,
            [(shape - 1.0) / x - rate, log_scaled - constant_slope, shape / rate - x],
            slopes,
        )
    }

    fn curvature(&self, _: f64, arguments: &[f64], out: &mut [f64]) {
        let [shape, rate] = unpack(arguments);
        out.copy_from_slice(&[trigamma(shape), shape / (rate * rate)]);
    }

    fn tails(&self, x: f64, arguments: &[f64]) -> [f64; 2] {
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
    fn log_density(&self, x: f64, arguments: &[f64], slopes: &mut [f64], memo: &mut Memo) -> f64 {
        let rate = arguments[0];
        if x < 0.0 {
            return impossible::<2>(slopes);
        }
        scored(memo.ln(rate) - rate * x, [-rate, 1.0 / rate - x], slopes)
    }

    fn curvature(&self, _: f64, arguments: &[f64], out: &mut [f64]) {
        out[0] = arguments[0].powi(-2);
    }

    fn tails(&self, x: f64, arguments: &[f64]) -> [f64; 2] {
        let log_survival = -arguments[0] * x.max(0.0);
        [-log_survival.exp_m1(), log_survival.exp()]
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
