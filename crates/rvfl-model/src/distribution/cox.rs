//! `Cox(log_hazard, typical, last, weights…)`: proportional hazards with a smooth baseline.
//!
//! Up to the `last` training time, the baseline hazard is a Bernstein polynomial (Osman and Ghosh 2012) in
//! u = ln(1 + t / `typical`), and its integral there is 1. Beyond, the hazard stays as it ended.

use super::Numerics;
use super::quadrature::{self, Integrand};
use super::special::ln_1m_exp;
use crate::number::{Entrywise, Real, Scalar};
use rand::RngExt;
use rvfl_core::random::Rng;
use rvfl_lang::Support;

#[derive(Clone)]
pub(super) struct Cox;

/// The hazard at `time`, and its integral up to there.
fn hazards<S: Scalar>(time: S, arguments: &[S]) -> [S; 2] {
    let [log_hazard, typical, last, ref weights @ ..] = *arguments else {
        unreachable!("there are three and the weights")
    };
    let within = if time.value() < last.value() { time } else { last };
    let span = (last / typical).ln_1p();
    let position = (within / typical).ln_1p() / span;
    // The integral's Bernstein coefficients are the weights' running sums. De Casteljau's steps leave two points, which give its
    // value and its slope.
    let mut points = [S::from(0.0); rvfl_lang::MAX_ARGUMENTS];
    (0..weights.len()).for_each(|weight| points[weight + 1] = points[weight] + weights[weight]);
    let factor = log_hazard.exp() / points[weights.len()];
    for count in (2..=weights.len()).rev() {
        (0..count).for_each(|point| {
            points[point] = points[point] + (points[point + 1] - points[point]) * position
        });
    }
    let rise = points[1] - points[0];
    let hazard = factor * rise * weights.len() as f64 / (span * (typical + within));
    [hazard, factor * (points[0] + rise * position) + hazard * (time - within)]
}

/// When the cumulative hazard reaches this level.
fn time_of(level: f64, arguments: &[f64]) -> f64 {
    quadrature::first_value([arguments[1]; 2], false, |time| {
        time > 0.0 && hazards(time, arguments)[1] >= level
    })
}

impl Entrywise for Cox {
    fn at<S: Scalar>(&self, operands: &[S]) -> S {
        let [hazard, cumulative] = hazards(operands[0], &operands[1..]);
        hazard.ln() - cumulative
    }
}

impl Numerics for Cox {
    fn log_density<T: Real>(&self, x: T, arguments: &[T]) -> T {
        T::entrywise(self, &[&[x], arguments].concat())
    }

    fn supports<T: Real>(&self, x: &T, _: &[T]) -> bool {
        x.all(|x| x >= 0.0)
    }

    fn tails<S: Scalar>(&self, x: S, arguments: &[S]) -> [S; 2] {
        self.log_tails(x, arguments).map(|tail| tail.exp())
    }

    fn log_tails<S: Scalar>(&self, x: S, arguments: &[S]) -> [S; 2] {
        if x.value() <= 0.0 {
            return [f64::NEG_INFINITY, 0.0].map(S::from);
        }
        let log_survival = -hazards(x, arguments)[1];
        [ln_1m_exp(log_survival), log_survival]
    }

    fn sample(&self, arguments: &[f64], rng: &mut Rng) -> f64 {
        time_of(rng.sample(rand_distr::Exp1), arguments)
    }

    /// By quadrature up to the last time. What survives that is exponential.
    fn moments(&self, arguments: &[f64]) -> [f64; 2] {
        let last = arguments[2];
        let [hazard, cumulative] = hazards(last, arguments);
        let (survival, rest) = ((-cumulative).exp(), hazard.recip());
        let mut sums =
            [last + rest, (last + rest).powi(2) + rest * rest].map(|moment| survival * moment);
        let integrand = Integrand {
            log_density: |time| self.log_density(time, arguments),
            support: Support::Positive,
            ends: [0.0, f64::INFINITY],
            bulk: self.bulk(arguments).map(|own| own.min(last)),
            panel: quadrature::FINE_PANEL,
        };
        for node in integrand.nodes([0.0, last]) {
            let mass = node.weight * node.log_density.exp();
            sums = [sums[0] + mass * node.x, sums[1] + mass * node.x * node.x];
        }
        [sums[0], sums[1] - sums[0] * sums[0]]
    }

    fn bulk(&self, arguments: &[f64]) -> [f64; 2] {
        [time_of(std::f64::consts::LN_2, arguments); 2]
    }
}
