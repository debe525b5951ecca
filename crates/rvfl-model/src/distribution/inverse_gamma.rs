//! `InverseGamma(shape, scale)`: one over a Gamma whose rate is `scale`.

use super::gamma::Gamma;
use super::{Numerics, unpack};
use crate::number::{Real, Scalar};
use rvfl_core::random::Rng;

pub(super) struct InverseGamma;

impl Numerics for InverseGamma {
    fn log_density<T: Real>(&self, x: T, arguments: &[T]) -> T {
        Gamma.log_density(T::from(1.0) / x.clone(), arguments) - x.ln() * 2.0
    }

    fn supports<T: Real>(&self, x: &T, _: &[T]) -> bool {
        x.all(|x| x > 0.0)
    }

    fn tails<S: Scalar>(&self, x: S, arguments: &[S]) -> [S; 2] {
        if x.value() <= 0.0 {
            return [0.0, 1.0].map(S::from);
        }
        let [above, below] = Gamma.tails(S::from(1.0) / x, arguments);
        [below, above]
    }

    fn sample(&self, arguments: &[f64], rng: &mut Rng) -> f64 {
        1.0 / Gamma.sample(arguments, rng)
    }

    fn moments(&self, arguments: &[f64]) -> [f64; 2] {
        let [shape, scale] = unpack(arguments);
        let mean = if shape > 1.0 { scale / (shape - 1.0) } else { f64::NAN };
        [mean, if shape > 2.0 { mean * mean / (shape - 2.0) } else { f64::NAN }]
    }

    fn bulk(&self, arguments: &[f64]) -> [f64; 2] {
        let [shape, scale] = unpack(arguments);
        [scale / shape, scale / shape.powf(1.5)]
    }
}
