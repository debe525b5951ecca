//! `Poisson(log_rate)`.

use super::special::{gamma_tails, ln_gamma};
use super::{Memo, Numerics, draw, scored};
use crate::random::Rng;

pub(super) struct Poisson;

impl Numerics for Poisson {
    #[inline(always)]
    fn log_density(&self, x: f64, arguments: &[f64], slopes: &mut [f64], _: &mut Memo) -> f64 {
        let (log_rate, rate) = (arguments[0], arguments[0].exp());
        // A rate of zero is allowed, for zero inflation.
        let log_density = if x == 0.0 { -rate } else { x * log_rate - rate - ln_gamma(x + 1.0) };
        scored(log_density, [0.0, x - rate], slopes)
    }

    fn curvature(&self, _: f64, arguments: &[f64], out: &mut [f64]) {
        out[0] = arguments[0].exp();
    }

    fn tails(&self, x: f64, arguments: &[f64]) -> [f64; 2] {
        if x < 0.0 {
            return [0.0, 1.0];
        }
        let [above, at_most] = gamma_tails(x.floor() + 1.0, arguments[0].exp());
        [at_most, above]
    }

    fn sample(&self, arguments: &[f64], rng: &mut Rng) -> f64 {
        match arguments[0].exp() {
            0.0 => 0.0,
            rate => draw(rand_distr::Poisson::new(rate), rng),
        }
    }

    fn moments(&self, arguments: &[f64]) -> [f64; 2] {
        [arguments[0].exp(); 2]
    }

    fn location(&self) -> Option<usize> {
        Some(0)
    }
}
