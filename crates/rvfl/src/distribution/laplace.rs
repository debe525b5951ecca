//! `Laplace(location, scale)`: the asymmetric one at the median, with half the scale.

use super::asymmetric_laplace::AsymmetricLaplace;
use super::{Memo, Numerics, scored};
use crate::random::Rng;

pub(super) struct Laplace;

fn at_median(arguments: &[f64]) -> [f64; 3] {
    [arguments[0], 0.5 * arguments[1], 0.5]
}

impl Numerics for Laplace {
    fn log_density(&self, x: f64, arguments: &[f64], slopes: &mut [f64], memo: &mut Memo) -> f64 {
        let mut inner = [0.0; 4];
        let log_density = AsymmetricLaplace.log_density(x, &at_median(arguments), &mut inner, memo);
        scored(log_density, [inner[0], inner[1], 0.5 * inner[2]], slopes)
    }

    fn curvature(&self, _: f64, arguments: &[f64], out: &mut [f64]) {
        out.fill(arguments[1].powi(-2));
    }

    fn tails(&self, x: f64, arguments: &[f64]) -> [f64; 2] {
        AsymmetricLaplace.tails(x, &at_median(arguments))
    }

    fn sample(&self, arguments: &[f64], rng: &mut Rng) -> f64 {
        AsymmetricLaplace.sample(&at_median(arguments), rng)
    }

    fn moments(&self, arguments: &[f64]) -> [f64; 2] {
        AsymmetricLaplace.moments(&at_median(arguments))
    }

    fn cumulant(&self, t: f64, arguments: &[f64]) -> f64 {
        AsymmetricLaplace.cumulant(t, &at_median(arguments))
    }

    fn location(&self) -> Option<usize> {
        Some(0)
    }
}
