//! `Weibull(shape, log_scale)`, whose cumulative hazard is (x / scale)^shape.

use super::special::ln_1m_exp;
use super::{Numerics, draw, unpack};
use crate::number::{Real, Scalar};
use rvfl_core::random::Rng;

pub(super) struct Weibull;

impl Numerics for Weibull {
    fn log_density<T: Real>(&self, x: T, arguments: &[T]) -> T {
        let [shape, log_scale] = unpack(arguments);
        let log = x.ln();
        let log_hazard = (log.clone() - log_scale) * shape.clone();
        log_hazard.clone() - log_hazard.exp() - log + shape.ln()
    }

    fn supports<T: Real>(&self, x: &T, _: &[T]) -> bool {
        x.all(|x| x > 0.0)
    }

    fn tails<S: Scalar>(&self, x: S, arguments: &[S]) -> [S; 2] {
        self.log_tails(x, arguments).map(|tail| tail.exp())
    }

    fn log_tails<S: Scalar>(&self, x: S, arguments: &[S]) -> [S; 2] {
        if x.value() <= 0.0 {
            return [f64::NEG_INFINITY, 0.0].map(S::from);
        }
        let log_survival = -((x.ln() - arguments[1]) * arguments[0]).exp();
        [ln_1m_exp(log_survival), log_survival]
    }

    fn sample(&self, arguments: &[f64], rng: &mut Rng) -> f64 {
        draw(rand_distr::Weibull::new(arguments[1].exp(), arguments[0]), rng)
    }

    fn moments(&self, arguments: &[f64]) -> [f64; 2] {
        let [shape, log_scale] = unpack(arguments);
        let [first, second] = [1.0, 2.0].map(|power: f64| libm::lgamma(1.0 + power / shape));
        let mean = (log_scale + first).exp();
        [mean, mean * mean * (second - 2.0 * first).exp_m1()]
    }

    fn bulk(&self, arguments: &[f64]) -> [f64; 2] {
        let scale = arguments[1].exp();
        [scale, scale / arguments[0]]
    }
}
