//! `LogNormal(log_mean, log_sd)`.

use super::normal::Normal;
use super::{Memo, Numerics, impossible};
use crate::random::Rng;

pub(super) struct LogNormal;

impl Numerics for LogNormal {
    fn log_density(&self, x: f64, arguments: &[f64], slopes: &mut [f64], memo: &mut Memo) -> f64 {
        if x <= 0.0 {
            return impossible::<3>(slopes);
        }
        let log_density = Normal.log_density(x.ln(), arguments, slopes, memo);
        slopes[0] = (slopes[0] - 1.0) / x;
        log_density - x.ln()
    }

    fn curvature(&self, x: f64, arguments: &[f64], out: &mut [f64]) {
        Normal.curvature(x.ln(), arguments, out);
    }

    fn tails(&self, x: f64, arguments: &[f64]) -> [f64; 2] {
        Normal.tails(x.max(0.0).ln(), arguments)
    }

    fn log_tails(&self, x: f64, arguments: &[f64]) -> [f64; 2] {
        Normal.log_tails(x.max(0.0).ln(), arguments)
    }

    fn sample(&self, arguments: &[f64], rng: &mut Rng) -> f64 {
        Normal.sample(arguments, rng).exp()
    }

    fn moments(&self, arguments: &[f64]) -> [f64; 2] {
        let mean = Normal.cumulant(1.0, arguments).exp();
        [mean, mean * mean * arguments[1].powi(2).exp_m1()]
    }

    fn bulk(&self, arguments: &[f64]) -> [f64; 2] {
        let median = arguments[0].exp();
        [median, median * arguments[1]]
    }

    fn location(&self) -> Option<usize> {
        Some(0)
    }
}
