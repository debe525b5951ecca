//! `Binomial(trials, logit)` and `BetaBinomial(trials, logit of the mean, precision)`.

use super::beta::{self, BetaByMean};
use super::special::{beta_tails, by_side, ln_gamma, ln_gamma_ratio, times_log};
use super::{Numerics, unpack};
use crate::number::{Real, Scalar};
use rand::RngExt;
use rvfl_core::random::Rng;
use rvfl_lang::Unary::{Logit, Sigmoid, Softplus};

pub(super) struct Binomial;

/// The tails at a value that is below every count, or not below any.
fn tails_beyond<S: Scalar>(x: S, trials: S) -> Option<[S; 2]> {
    let is_above = x.value() >= trials.value();
    (is_above || x.value() < 0.0).then(|| [is_above, !is_above].map(|own| f64::from(own).into()))
}

impl Numerics for Binomial {
    fn log_density<T: Real>(&self, x: T, arguments: &[T]) -> T {
        let [trials, logit] = unpack(arguments);
        let failures = trials.clone() - x.clone();
        let ways =
            ln_gamma(trials + 1.0) - ln_gamma(x.clone() + 1.0) - ln_gamma(failures.clone() + 1.0);
        let [of_success, of_failure] = [-logit.clone(), logit].map(|own| -own.unary(Softplus));
        times_log(x, of_success) + times_log(failures, of_failure) + ways
    }

    fn supports<T: Real>(&self, x: &T, arguments: &[T]) -> bool {
        (arguments[0].clone() - x.clone()).all(|failures| failures >= 0.0)
    }

    fn tails<S: Scalar>(&self, x: S, arguments: &[S]) -> [S; 2] {
        let [trials, logit] = unpack(arguments);
        tails_beyond(x, trials).unwrap_or_else(|| {
            let count = x.value().floor();
            let [success, failure] = [logit, -logit].map(|own| own.unary(Sigmoid));
            beta_tails(trials - count, S::from(count + 1.0), failure, success)
        })
    }

    fn sample(&self, arguments: &[f64], rng: &mut Rng) -> f64 {
        let binomial = rand_distr::Binomial::new(arguments[0] as u64, Sigmoid.apply(arguments[1]));
        binomial.map_or(f64::NAN, |own| rng.sample(own) as f64)
    }

    fn moments(&self, arguments: &[f64]) -> [f64; 2] {
        let [trials, logit] = unpack(arguments);
        let mean = trials * Sigmoid.apply(logit);
        [mean, mean * Sigmoid.apply(-logit)]
    }

    fn location(&self) -> Option<usize> {
        Some(1)
    }
}

pub(super) struct BetaBinomial;

impl Numerics for BetaBinomial {
    /// The binomial's, and a correction that vanishes as the precision grows.
    fn log_density<T: Real>(&self, x: T, arguments: &[T]) -> T {
        let [trials, _, precision] = unpack(arguments);
        let [a, b] = beta::usual(&arguments[1..]);
        let correction = ln_gamma_ratio(a, x.clone())
            + ln_gamma_ratio(b, trials.clone() - x.clone())
            - ln_gamma_ratio(precision, trials);
        Binomial.log_density(x, arguments) + correction
    }

    fn supports<T: Real>(&self, x: &T, arguments: &[T]) -> bool {
        Binomial.supports(x, arguments)
    }

    fn tails<S: Scalar>(&self, x: S, arguments: &[S]) -> [S; 2] {
        let [trials, logit, precision] = unpack(arguments);
        tails_beyond(x, trials).unwrap_or_else(|| {
            let count = x.value().floor();
            let side = count + 0.5 - trials.value() * Sigmoid.apply(logit.value());
            let outer = match side < 0.0 {
                true => lower_tail(count, [trials, logit, precision]),
                false => lower_tail(trials.value() - count - 1.0, [trials, -logit, precision]),
            };
            by_side(side, outer)
        })
    }

    fn sample(&self, arguments: &[f64], rng: &mut Rng) -> f64 {
        let logit = Logit.apply(BetaByMean.sample(&arguments[1..], rng));
        Binomial.sample(&[arguments[0], logit], rng)
    }

    fn moments(&self, arguments: &[f64]) -> [f64; 2] {
        let [trials, _, precision] = unpack(arguments);
        let [mean, variance] = Binomial.moments(arguments);
        [mean, variance * (precision + trials) / (precision + 1.0)]
    }

    fn location(&self) -> Option<usize> {
        Some(1)
    }
}

/// Sums a beta-binomial's probabilities from `last` down, each from the one above it.
fn lower_tail<S: Scalar>(last: f64, arguments: [S; 3]) -> S {
    let (trials, [a, b]) = (arguments[0], beta::usual(&arguments[1..]));
    let mut term = BetaBinomial.log_density(S::from(last), &arguments).exp();
    let mut sum = term;
    for count in (1..=last as u64).rev().map(|count| count as f64) {
        term = term * (trials - count + b) * count / ((trials - count + 1.0) * (a + (count - 1.0)));
        sum = sum + term;
        // With a below 1, the probabilities rise again towards zero.
        if a.value() >= 1.0 && term.magnitude() <= f64::EPSILON * sum.value() {
            break;
        }
    }
    sum
}
