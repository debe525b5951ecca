//! A distribution given that its value lies between two bounds, which are included.

use super::special::ln_1m_exp;
use super::{Distribution, quadrature};
use crate::number::{Entrywise, Real, Scalar};
use rand::RngExt;
use rvfl_core::random::Rng;

/// Rejection is tried so often before the CDF is inverted, which costs about as much.
const TRIES: usize = 100;

/// The arguments are the inner distribution's, then the bounds.
#[derive(Debug, Clone)]
pub(super) struct Truncated(pub Distribution);

impl Truncated {
    pub fn log_density<T: Real>(&self, x: T, arguments: &[T]) -> T {
        let (own, bounds) = arguments.split_at(self.0.arity);
        let within = T::entrywise(&LogIndicator, &[std::slice::from_ref(&x), bounds].concat());
        self.0.log_density(x, own) - T::entrywise(self, arguments) + within
    }

    /// The log of the inner probability of more than `from` and at most `to`.
    fn log_mass<S: Scalar>(&self, [from, to]: [S; 2], arguments: &[S]) -> S {
        if from.value() >= to.value() {
            return S::from(f64::NEG_INFINITY);
        }
        let [from, to] = [from, to].map(|x| match x.value() {
            f64::NEG_INFINITY => [f64::NEG_INFINITY, 0.0].map(S::from),
            f64::INFINITY => [0.0, f64::NEG_INFINITY].map(S::from),
            _ => self.0.log_tails(x, arguments),
        });
        // Small tails are subtracted, never two probabilities near 1.
        let [whole, excess] =
            if from[0].value() < from[1].value() { [to[0], from[0]] } else { [from[1], to[1]] };
        if excess.value() == f64::NEG_INFINITY { whole } else { whole + ln_1m_exp(excess - whole) }
    }

    /// The bounds as [`Self::log_mass`] takes them.
    fn range<S: Scalar>(&self, arguments: &[S]) -> [S; 2] {
        let [lower, upper] = super::unpack(&arguments[self.0.arity..]);
        [self.0.just_below(lower), upper]
    }

    pub fn log_tails<S: Scalar>(&self, x: S, arguments: &[S]) -> [S; 2] {
        let [from, to] = self.range(arguments);
        match x.value() {
            x if x <= from.value() => [f64::NEG_INFINITY, 0.0].map(S::from),
            x if x >= to.value() => [0.0, f64::NEG_INFINITY].map(S::from),
            _ => {
                let kept = self.at(arguments);
                [[from, x], [x, to]].map(|range| self.log_mass(range, arguments) - kept)
            }
        }
    }

    /// The inner bulk, moved strictly inside the bounds.
    pub fn bulk(&self, arguments: &[f64]) -> [f64; 2] {
        let [lower, upper] = super::unpack(&arguments[self.0.arity..]);
        let [centre, width] = self.0.bulk(arguments);
        let width = width.min(upper - lower);
        [centre.max(lower + 0.5 * width).min(upper - 0.5 * width), width]
    }

    pub fn sample(&self, arguments: &[f64], rng: &mut Rng) -> f64 {
        let [lower, upper] = super::unpack(&arguments[self.0.arity..]);
        let mut tries = (0..TRIES).map(|_| self.0.sample(arguments, rng));
        tries.find(|value| (lower..=upper).contains(value)).unwrap_or_else(|| {
            let log_level = rng.random::<f64>().ln();
            let is_reached = |x: f64| self.log_tails(x, arguments)[0] > log_level;
            quadrature::first_value(self.bulk(arguments), self.0.is_discrete(), is_reached)
                .min(upper)
        })
    }
}

/// The log of the probability that is kept, of the arguments.
impl Entrywise for Truncated {
    fn at<S: Scalar>(&self, arguments: &[S]) -> S {
        self.log_mass(self.range(arguments), arguments)
    }
}

/// Zero for a value between two bounds, else minus infinity.
#[derive(Clone)]
struct LogIndicator;

impl Entrywise for LogIndicator {
    fn at<S: Scalar>(&self, operands: &[S]) -> S {
        let [x, lower, upper] = super::unpack(operands).map(S::value);
        S::from(if (lower..=upper).contains(&x) { 0.0 } else { f64::NEG_INFINITY })
    }
}
