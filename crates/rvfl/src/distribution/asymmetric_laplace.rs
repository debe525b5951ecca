//! `AsymmetricLaplace(location, scale, quantile)`, whose log density is minus the pinball loss
//! over the scale (Yu and Moyeed 2001). Its `quantile` lies at `location`.

use super::special::by_side;
use super::{Memo, Numerics, draw, scored, unpack};
use crate::random::Rng;

pub(super) struct AsymmetricLaplace;

impl Numerics for AsymmetricLaplace {
    fn log_density(&self, x: f64, arguments: &[f64], slopes: &mut [f64], memo: &mut Memo) -> f64 {
        let [location, scale, q] = unpack(arguments);
        let [constant, _] = memo.get([scale, q], || [q.ln() + (-q).ln_1p() - scale.ln(), 0.0]);
        let z = (x - location) / scale;
        let tilt = if z < 0.0 { q - 1.0 } else { q };
        let by_quantile = 1.0 / q - 1.0 / (1.0 - q) - z;
        scored(
            constant - tilt * z,
            [-tilt / scale, tilt / scale, (tilt * z - 1.0) / scale, by_quantile],
            slopes,
        )
    }

    fn curvature(&self, _: f64, arguments: &[f64], out: &mut [f64]) {
        let [_, scale, q] = unpack(arguments);
        out.copy_from_slice(&[
            q * (1.0 - q) / (scale * scale),
            scale.powi(-2),
            q.powi(-2) + (1.0 - q).powi(-2),
        ]);
    }

    fn tails(&self, x: f64, arguments: &[f64]) -> [f64; 2] {
        let [location, scale, q] = unpack(arguments);
        let z = (x - location) / scale;
        by_side(z, if z < 0.0 { q * ((1.0 - q) * z).exp() } else { (1.0 - q) * (-q * z).exp() })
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
