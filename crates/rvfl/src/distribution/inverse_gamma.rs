//! `InverseGamma(shape, scale)`: one over a Gamma whose rate is `scale`.

use super::gamma::Gamma;
use super::{Memo, Numerics, impossible, unpack};
use crate::random::Rng;

pub(super) struct InverseGamma;

impl Numerics for InverseGamma {
    fn log_density(&self, x: f64, arguments: &[f64], slopes: &mut [f64], memo: &mut Memo) -> f64 {
        if x <= 0.0 {
            return impossible::<3>(slopes);
        }
        let log_density = Gamma.log_density(1.0 / x, arguments, slopes, memo);
        slopes[0] = -(slopes[0] / x + 2.0) / x;
        log_density - 2.0 * x.ln()
    }

    fn curvature(&self, x: f64, arguments: &[f64], out: &mut [f64]) {
        Gamma.curvature(1.0 / x, arguments, out);
    }

    fn tails(&self, x: f64, arguments: &[f64]) -> [f64; 2] {
        let [above, below] = Gamma.tails(1.0 / x.max(f64::MIN_POSITIVE), arguments);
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
