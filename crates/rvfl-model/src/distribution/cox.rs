//! `Cox(log_hazard, typical, last, weights…)`: proportional hazards with a smooth baseline.
//!
//! Up to the `last` training time, the baseline hazard is a Bernstein polynomial (Osman and Ghosh 2012) in
//! u = ln(1 + t / `typical`), and its integral there is 1. Beyond, the hazard stays as it ended.

use super::Numerics;
use super::quadrature::{self, Integrand};
use super::special::ln_1m_exp;
use crate::number::{Real, Scalar};
use rand::RngExt;
use rvfl_core::random::Rng;
use rvfl_lang::{Binary, Support};

pub(super) struct Cox;

/// The Bernstein polynomial with these coefficients, by Horner's rule.
fn bernstein<T: Real>(coefficients: &[T], position: &T) -> T {
    let (degree, rest) = (coefficients.len() - 1, -position.clone() + 1.0);
    let (mut sum, mut power) = (coefficients[0].clone(), T::from(1.0));
    for (order, coefficient) in coefficients.iter().enumerate().skip(1) {
        power = power * position.clone() * ((degree + 1 - order) as f64 / order as f64);
        sum = sum * rest.clone() + coefficient.clone() * power.clone();
    }
    sum
}

/// The hazard at `time`, and its integral up to there.
fn hazards<T: Real>(time: T, arguments: &[T]) -> [T; 2] {
    let [log_hazard, typical, last, weights @ ..] = arguments else {
        unreachable!("there are three and the weights")
    };
    let within = time.binary(Binary::Min, last);
    let span = (last.clone() / typical.clone()).ln_1p();
    let position = (within.clone() / typical.clone()).ln_1p() / span.clone();
    // The integral's coefficients are the weights' running sums.
    let mut sums = vec![T::from(0.0)];
    weights.iter().for_each(|weight| sums.push(sums[sums.len() - 1].clone() + weight.clone()));
    let factor = log_hazard.exp() / sums[weights.len()].clone();
    let slope = T::from(weights.len() as f64) / (span * (typical.clone() + within.clone()));
    let hazard = factor.clone() * bernstein(weights, &position) * slope;
    [hazard.clone(), factor * bernstein(&sums, &position) + hazard * (time - within)]
}

/// For all rows at once, where `is_censored` is 1 or 0.
pub(super) fn right_censored<T: Real>(time: T, arguments: &[T], is_censored: T) -> T {
    let [hazard, cumulative] = hazards(time, arguments);
    hazard.ln() * (-is_censored + 1.0) - cumulative
}

/// When the cumulative hazard reaches this level.
fn time_of(level: f64, arguments: &[f64]) -> f64 {
    quadrature::first_value([arguments[1]; 2], false, |time| {
        time > 0.0 && hazards(time, arguments)[1] >= level
    })
}

impl Numerics for Cox {
    fn log_density<T: Real>(&self, x: T, arguments: &[T]) -> T {
        right_censored(x, arguments, T::from(0.0))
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
