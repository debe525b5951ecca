//! `Flat()` and `HalfFlat()`, which have a density but no probabilities.

use super::{Memo, Numerics, scored};
use crate::random::Rng;

pub(super) struct Flat {
    pub positive: bool,
}

impl Numerics for Flat {
    fn log_density(&self, _: f64, _: &[f64], slopes: &mut [f64], _: &mut Memo) -> f64 {
        scored(0.0, [0.0], slopes)
    }

    fn curvature(&self, _: f64, _: &[f64], _: &mut [f64]) {}

    fn tails(&self, _: f64, _: &[f64]) -> [f64; 2] {
        [f64::NAN; 2]
    }

    fn sample(&self, _: &[f64], _: &mut Rng) -> f64 {
        f64::NAN
    }

    fn moments(&self, _: &[f64]) -> [f64; 2] {
        [f64::NAN; 2]
    }

    fn bulk(&self, _: &[f64]) -> [f64; 2] {
        [f64::from(self.positive), 1.0]
    }
}
