//! `StudentT(nu, location, scale)`.

use super::special::{LN_SQRT_TAU, beta_tails, by_side, ln_1p, ln_gamma_ratio, normal_tails};
use super::{Memo, Numerics, draw, scored, unpack};
use crate::random::Rng;

/// Beyond this the tails equal the Normal's to better than the incomplete beta computes them.
const NEARLY_NORMAL: f64 = 1e7;

pub(super) struct StudentT;

impl Numerics for StudentT {
    #[inline(always)]
    fn log_density(&self, x: f64, arguments: &[f64], slopes: &mut [f64], memo: &mut Memo) -> f64 {
        let [nu, location, scale] = unpack(arguments);
        let [constant, constant_slope] = memo.get([nu, scale], || {
            let [ratio, slope] = ln_gamma_ratio(0.5 * nu, 0.5);
            [ratio - scale.ln() - LN_SQRT_TAU, 0.5 * slope]
        });
        let z = (x - location) / scale;
        let ratio = z * z / nu;
        let (spread, weight) = (ln_1p(ratio), (1.0 + 1.0 / nu) / (1.0 + ratio));
        let pull = weight * z / scale;
        let by_nu = constant_slope + 0.5 * (weight * ratio - spread);
        scored(
            constant - 0.5 * (nu + 1.0) * spread,
            [-pull, by_nu, pull, pull * z - 1.0 / scale],
            slopes,
        )
    }

    fn curvature(&self, x: f64, arguments: &[f64], out: &mut [f64]) {
        let [nu, location, scale] = unpack(arguments);
        let reweighted = (nu + 1.0) / (nu * scale * scale + (x - location).powi(2));
        // The first has the Fisher information's limits for small and for large nu.
        out.copy_from_slice(&[
            3.5 / (nu * (nu + 1.87)).powi(2),
            reweighted,
            2.0 * nu / ((nu + 3.0) * scale * scale),
        ]);
    }

    fn tails(&self, x: f64, arguments: &[f64]) -> [f64; 2] {
        let [nu, location, scale] = unpack(arguments);
        let z = (x - location) / scale;
        if nu > NEARLY_NORMAL || z.is_infinite() {
            return normal_tails(z);
        }
        by_side(z, 0.5 * beta_tails(0.5 * nu, 0.5, nu / (nu + z * z), z * z / (nu + z * z))[0])
    }

    fn sample(&self, arguments: &[f64], rng: &mut Rng) -> f64 {
        arguments[1] + arguments[2] * draw(rand_distr::StudentT::new(arguments[0]), rng)
    }

    fn moments(&self, arguments: &[f64]) -> [f64; 2] {
        let [nu, location, scale] = unpack(arguments);
        [
            if nu > 1.0 { location } else { f64::NAN },
            if nu > 2.0 { scale * scale * nu / (nu - 2.0) } else { f64::NAN },
        ]
    }

    fn bulk(&self, arguments: &[f64]) -> [f64; 2] {
        [arguments[1], arguments[2]]
    }

    fn location(&self) -> Option<usize> {
        Some(1)
    }
}
