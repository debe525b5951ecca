//! `Beta(a, b)`.

use super::special::{beta_tails, digamma, ln_gamma, trigamma};
use super::{Memo, Numerics, draw, impossible, scored, unpack};
use crate::random::Rng;

pub(super) struct Beta;

impl Numerics for Beta {
    fn log_density(&self, x: f64, arguments: &[f64], slopes: &mut [f64], _: &mut Memo) -> f64 {
        let [a, b] = unpack(arguments);
        if x <= 0.0 || x >= 1.0 {
            return impossible::<3>(slopes);
        }
        let (log_x, log_rest, both) = (x.ln(), (-x).ln_1p(), digamma(a + b));
        let log_density =
            (a - 1.0) * log_x + (b - 1.0) * log_rest + ln_gamma(a + b) - ln_gamma(a) - ln_gamma(b);
        let by_x = (a - 1.0) / x - (b - 1.0) / (1.0 - x);
        scored(log_density, [by_x, log_x + both - digamma(a), log_rest + both - digamma(b)], slopes)
    }

    fn curvature(&self, _: f64, arguments: &[f64], out: &mut [f64]) {
        let [a, b] = unpack(arguments);
        out.copy_from_slice(&[trigamma(a) - trigamma(a + b), trigamma(b) - trigamma(a + b)]);
    }

    fn tails(&self, x: f64, arguments: &[f64]) -> [f64; 2] {
        let x = x.clamp(0.0, 1.0);
        beta_tails(arguments[0], arguments[1], x, 1.0 - x)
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
