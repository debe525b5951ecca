//! `AsymmetricLaplace(location, scale, quantile)`, whose log density is minus the pinball loss
//! over the scale (Yu and Moyeed 2001). Its `quantile` lies at `location`.

use super::special::by_side;
use super::{Numerics, draw, unpack};
use crate::number::{Real, Scalar};
use rvfl_core::random::Rng;

pub(super) struct AsymmetricLaplace;

impl Numerics for AsymmetricLaplace {
    fn log_density<T: Real>(&self, x: T, arguments: &[T]) -> T {
        let [location, scale, q] = unpack(arguments);
        let z = (x - location) / scale.clone();
        let pinball = z.abs() * 0.5 + z * (q.clone() - 0.5);
        q.ln() + (-q).ln_1p() - scale.ln() - pinball
    }

    fn tails<S: Scalar>(&self, x: S, arguments: &[S]) -> [S; 2] {
        let [location, scale, q] = unpack(arguments);
        let z = (x - location) / scale;
        let rest = -q + 1.0;
        by_side(
            z.value(),
            if z.value() < 0.0 { q * (rest * z).exp() } else { rest * (-q * z).exp() },
        )
    }

    fn sample(&self, arguments: &[f64], rng: &mut Rng) -> f64 {
        let [location, scale, q] = unpack(arguments);
        location
            + scale
                * (draw(rand_distr::Exp::new(q), rng) - draw(rand_distr::Exp::new(1.0 - q), rng))
    }

    fn moments(&self, arguments: &[f64]) -> [f64; 2] {
        let [location, scale, q] = unpack(arguments);
        let (right, left) = (scale / q, scale / (1.0 - q));
        [location + right - left, right * right + left * left]
    }

    fn bulk(&self, arguments: &[f64]) -> [f64; 2] {
        [arguments[0], self.moments(arguments)[1].sqrt()]
    }

    fn cumulant(&self, t: f64, arguments: &[f64]) -> f64 {
        let [location, scale, q] = unpack(arguments);
        t * location - (-t * scale / q).ln_1p() - (t * scale / (1.0 - q)).ln_1p()
    }

    fn location(&self) -> Option<usize> {
        Some(0)
    }
}
