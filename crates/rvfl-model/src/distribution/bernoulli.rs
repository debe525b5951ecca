//! `Bernoulli(logit)`.

use super::Numerics;
use crate::number::{Real, Scalar};
use rand::RngExt;
use rvfl_core::random::Rng;
use rvfl_lang::Unary::{Sigmoid, Softplus};

pub(super) struct Bernoulli;

impl Numerics for Bernoulli {
    fn log_density<T: Real>(&self, x: T, arguments: &[T]) -> T {
        let against = (x * -2.0 + 1.0) * arguments[0].clone();
        -against.unary(Softplus)
    }

    fn tails<S: Scalar>(&self, x: S, arguments: &[S]) -> [S; 2] {
        match x.value() {
            ..0.0 => [0.0, 1.0].map(S::from),
            1.0.. => [1.0, 0.0].map(S::from),
            _ => [-arguments[0], arguments[0]].map(|logit| logit.unary(Sigmoid)),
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
