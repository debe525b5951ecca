//! `HalfNormal(scale)` and `HalfCauchy(scale)`: distributions centred on zero and folded there.

use super::cauchy::Cauchy;
use super::normal::Normal;
use super::{Memo, Numerics, impossible, scored};
use crate::random::Rng;
use std::f64::consts::{FRAC_2_PI, LN_2};

fn folded_log_density(
    whole: &impl Numerics,
    x: f64,
    scale: f64,
    slopes: &mut [f64],
    memo: &mut Memo,
) -> f64 {
    if x < 0.0 {
        return impossible::<2>(slopes);
    }
    let mut inner = [0.0; 3];
    let log_density = whole.log_density(x, &[0.0, scale], &mut inner, memo);
    scored(log_density + LN_2, [inner[0], inner[2]], slopes)
}

fn folded_tails(whole: &impl Numerics, x: f64, scale: f64) -> [f64; 2] {
    let above = 2.0 * whole.tails(x.max(0.0), &[0.0, scale])[1];
    [1.0 - above, above]
}

pub(super) struct HalfNormal;

impl Numerics for HalfNormal {
    fn log_density(&self, x: f64, arguments: &[f64], slopes: &mut [f64], memo: &mut Memo) -> f64 {
        folded_log_density(&Normal, x, arguments[0], slopes, memo)
    }

    fn curvature(&self, _: f64, arguments: &[f64], out: &mut [f64]) {
        out[0] = 2.0 * arguments[0].powi(-2);
    }

    fn tails(&self, x: f64, arguments: &[f64]) -> [f64; 2] {
        folded_tails(&Normal, x, arguments[0])
    }

    fn sample(&self, arguments: &[f64], rng: &mut Rng) -> f64 {
        Normal.sample(&[0.0, arguments[0]], rng).abs()
    }

    fn moments(&self, arguments: &[f64]) -> [f64; 2] {
        [arguments[0] * FRAC_2_PI.sqrt(), arguments[0].powi(2) * (1.0 - FRAC_2_PI)]
    }

    fn cumulant(&self, t: f64, arguments: &[f64]) -> f64 {
        let reach = t * arguments[0];
        LN_2 + 0.5 * reach * reach + Normal.log_tails(reach, &[0.0, 1.0])[0]
    }
}

pub(super) struct HalfCauchy;

impl Numerics for HalfCauchy {
    fn log_density(&self, x: f64, arguments: &[f64], slopes: &mut [f64], memo: &mut Memo) -> f64 {
        folded_log_density(&Cauchy, x, arguments[0], slopes, memo)
    }

    fn curvature(&self, _: f64, arguments: &[f64], out: &mut [f64]) {
        out[0] = 0.5 * arguments[0].powi(-2);
    }

    fn tails(&self, x: f64, arguments: &[f64]) -> [f64; 2] {
        folded_tails(&Cauchy, x, arguments[0])
    }

    fn sample(&self, arguments: &[f64], rng: &mut Rng) -> f64 {
        Cauchy.sample(&[0.0, arguments[0]], rng).abs()
    }

    fn moments(&self, _: &[f64]) -> [f64; 2] {
        [f64::NAN; 2]
    }

    fn bulk(&self, arguments: &[f64]) -> [f64; 2] {
        [arguments[0]; 2]
    }
}
