//! `Cauchy(location, scale)`.

use super::special::by_side;
use super::{Memo, Numerics, draw, scored, unpack};
use crate::random::Rng;
use std::f64::consts::PI;

pub(super) struct Cauchy;

impl Numerics for Cauchy {
    fn log_density(&self, x: f64, arguments: &[f64], slopes: &mut [f64], memo: &mut Memo) -> f64 {
        let [location, scale] = unpack(arguments);
        let z = (x - location) / scale;
        let pull = 2.0 * z / ((1.0 + z * z) * scale);
        scored(
            -memo.ln(PI * scale) - (z * z).ln_1p(),
            [-pull, pull, pull * z - 1.0 / scale],
            slopes,
        )
    }

    fn curvature(&self, x: f64, arguments: &[f64], out: &mut [f64]) {
        let [location, scale] = unpack(arguments);
        out.copy_from_slice(&[
            2.0 / (scale * scale + (x - location).powi(2)),
            0.5 / (scale * scale),
        ]);
    }

    fn tails(&self, x: f64, arguments: &[f64]) -> [f64; 2] {
        let gap = x - arguments[0];
        by_side(gap, arguments[1].atan2(gap.abs()) / PI)
    }

    fn sample(&self, arguments: &[f64], rng: &mut Rng) -> f64 {
        draw(rand_distr::Cauchy::new(arguments[0], arguments[1]), rng)
    }

    fn moments(&self, _: &[f64]) -> [f64; 2] {
        [f64::NAN; 2]
    }

    fn bulk(&self, arguments: &[f64]) -> [f64; 2] {
        unpack(arguments)
    }

    fn location(&self) -> Option<usize> {
        Some(0)
    }
}
