//! `Bernoulli(logit)`.

use super::{Memo, Numerics, scored};
use crate::random::Rng;
use rand::RngExt;
use rvfl_lang::Unary::{Sigmoid, Softplus};

pub(super) struct Bernoulli;

impl Numerics for Bernoulli {
    #[inline(always)]
    fn log_density(&self, x: f64, arguments: &[f64], slopes: &mut [f64], _: &mut Memo) -> f64 {
        let sign = 2.0 * x - 1.0;
        let against = -sign * arguments[0];
        scored(-Softplus.apply(against), [0.0, sign * Sigmoid.apply(against)], slopes)
    }

    fn curvature(&self, _: f64, arguments: &[f64], out: &mut [f64]) {
        out[0] = self.moments(arguments)[1];
    }

    fn tails(&self, x: f64, arguments: &[f64]) -> [f64; 2] {
        match x {
            ..0.0 => [0.0, 1.0],
            1.0.. => [1.0, 0.0],
            _ => [Sigmoid.apply(-arguments[0]), Sigmoid.apply(arguments[0])],
        }
    }

    fn sample(&self, arguments: &[f64], rng: &mut Rng) -> f64 {
        f64::from(rng.random::<f64>() < Sigmoid.apply(arguments[0]))
    }

    fn moments(&self, arguments: &[f64]) -> [f64; 2] {
        let p = Sigmoid.apply(arguments[0]);
        [p, p * Sigmoid.apply(-arguments[0])]
    }

    fn location(&self) -> Option<usize> {
        Some(0)
    }
}
