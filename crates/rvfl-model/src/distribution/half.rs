//! `HalfNormal(scale)`, `HalfCauchy(scale)` and `HalfStudentT(nu, scale)`: distributions centred on
//! zero and folded there.

use super::cauchy::Cauchy;
use super::normal::Normal;
use super::special::ln_gamma_ratio;
use super::student_t::StudentT;
use super::{Numerics, unpack};
use crate::number::{Real, Scalar};
use rvfl_core::random::Rng;
use std::f64::consts::{FRAC_2_PI, LN_2};

fn folded_log_density<T: Real>(whole: &impl Numerics, x: T, scale: &T) -> T {
    whole.log_density(x, &[T::from(0.0), scale.clone()]) + LN_2
}

fn folded_tails<S: Scalar>(whole: &impl Numerics, x: S, scale: S) -> [S; 2] {
    let zero = S::from(0.0);
    let above = whole.tails(if x.value() > 0.0 { x } else { zero }, &[zero, scale])[1] * 2.0;
    [-above + 1.0, above]
}

pub(super) struct HalfNormal;

impl Numerics for HalfNormal {
    fn log_density<T: Real>(&self, x: T, arguments: &[T]) -> T {
        folded_log_density(&Normal, x, &arguments[0])
    }

    fn supports<T: Real>(&self, x: &T, _: &[T]) -> bool {
        x.all(|x| x >= 0.0)
    }

    fn tails<S: Scalar>(&self, x: S, arguments: &[S]) -> [S; 2] {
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
    fn log_density<T: Real>(&self, x: T, arguments: &[T]) -> T {
        folded_log_density(&Cauchy, x, &arguments[0])
    }

    fn supports<T: Real>(&self, x: &T, _: &[T]) -> bool {
        x.all(|x| x >= 0.0)
    }

    fn tails<S: Scalar>(&self, x: S, arguments: &[S]) -> [S; 2] {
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

pub(super) struct HalfStudentT;

fn centred<T: Real>(arguments: &[T]) -> [T; 3] {
    [arguments[0].clone(), T::from(0.0), arguments[1].clone()]
}

impl Numerics for HalfStudentT {
    fn log_density<T: Real>(&self, x: T, arguments: &[T]) -> T {
        StudentT.log_density(x, &centred(arguments)) + LN_2
    }

    fn supports<T: Real>(&self, x: &T, _: &[T]) -> bool {
        x.all(|x| x >= 0.0)
    }

    fn tails<S: Scalar>(&self, x: S, arguments: &[S]) -> [S; 2] {
        let x = if x.value() > 0.0 { x } else { S::from(0.0) };
        let above = StudentT.tails(x, &centred(arguments))[1] * 2.0;
        [-above + 1.0, above]
    }

    fn sample(&self, arguments: &[f64], rng: &mut Rng) -> f64 {
        StudentT.sample(&centred(arguments), rng).abs()
    }

    fn moments(&self, arguments: &[f64]) -> [f64; 2] {
        let [nu, scale] = unpack(arguments);
        let [zero, square] = StudentT.moments(&centred(arguments));
        let excess = ln_gamma_ratio(0.5 * nu, 0.5).exp() * nu / (nu - 1.0);
        let mean = zero + scale * FRAC_2_PI.sqrt() * excess;
        [mean, square - mean * mean]
    }

    fn bulk(&self, arguments: &[f64]) -> [f64; 2] {
        [arguments[1]; 2]
    }
}
