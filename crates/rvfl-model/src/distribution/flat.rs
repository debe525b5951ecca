//! `Flat()` and `HalfFlat()`, which have a density but no probabilities.

use super::Numerics;
use crate::number::{Real, Scalar};
use rvfl_core::random::Rng;

pub(super) struct Flat {
    pub positive: bool,
}

impl Numerics for Flat {
    fn log_density<T: Real>(&self, _: T, _: &[T]) -> T {
        T::from(0.0)
    }

    fn tails<S: Scalar>(&self, _: S, _: &[S]) -> [S; 2] {
        [S::from(f64::NAN); 2]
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
