//! `Normal(mean, sd)`.

use super::special::{LN_SQRT_TAU, log_normal_tails, normal_tails};
use super::{Memo, Numerics, scored, unpack};
use crate::random::Rng;

pub(super) struct Normal;

impl Numerics for Normal {
    #[inline(always)]
    fn log_density(&self, x: f64, arguments: &[f64], slopes: &mut [f64], memo: &mut Memo) -> f64 {
        let [mean, sd] = unpack(arguments);
        let z = (x - mean) / sd;
        scored(
            -0.5 * z * z - memo.ln(sd) - LN_SQRT_TAU,
            [-z / sd, z / sd, (z * z - 1.0) / sd],
            slopes,
        )
    }

    fn curvature(&self, _: f64, arguments: &[f64], out: &mut [f64]) {
        let precision = arguments[1].powi(-2);
        out.copy_from_slice(&[precision, 2.0 * precision]);
    }

    fn tails(&self, x: f64, arguments: &[f64]) -> [f64; 2] {
        normal_tails((x - arguments[0]) / arguments[1])
    }

    fn log_tails(&self, x: f64, arguments: &[f64]) -> [f64; 2] {
        log_normal_tails((x - arguments[0]) / arguments[1])
    }

    fn sample(&self, arguments: &[f64], rng: &mut Rng) -> f64 {
        arguments[0] + arguments[1] * crate::random::normal(rng)
    }

    fn moments(&self, arguments: &[f64]) -> [f64; 2] {
        [arguments[0], arguments[1].powi(2)]
    }

    fn cumulant(&self, t: f64, arguments: &[f64]) -> f64 {
        t * arguments[0] + 0.5 * (t * arguments[1]).powi(2)
    }

    fn location(&self) -> Option<usize> {
        Some(0)
    }
}
