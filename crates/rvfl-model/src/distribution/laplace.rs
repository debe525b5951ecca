//! `Laplace(location, scale)`: the asymmetric one at the median, with half the scale.

use super::asymmetric_laplace::AsymmetricLaplace;
use super::{Numerics, unpack};
use crate::number::{Real, Scalar};
use rvfl_core::random::Rng;

pub(super) struct Laplace;

fn at_median<S: Scalar>(arguments: &[S]) -> [S; 3] {
    [arguments[0], arguments[1] * 0.5, S::from(0.5)]
}

impl Numerics for Laplace {
    fn log_density<T: Real>(&self, x: T, arguments: &[T]) -> T {
        let [location, scale] = unpack(arguments);
        -(scale.clone() * 2.0).ln() - (x - location).abs() / scale
    }

    fn tails<S: Scalar>(&self, x: S, arguments: &[S]) -> [S; 2] {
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
