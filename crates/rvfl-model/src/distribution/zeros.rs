//! `ZeroInflated(p, counts)` and `Hurdle(p, positive)`: a mass at zero beside another distribution.

use super::Distribution;
use super::truncated::Truncated;
use crate::number::{Entrywise, Real, Scalar};
use rand::RngExt;
use rvfl_core::random::Rng;
use rvfl_lang::Unary::{Sigmoid, Softplus};
use rvfl_lang::{Binary, Comparison, Zeros};

/// The arguments are the logit of p, then the inner distribution's.
#[derive(Debug, Clone)]
pub(super) struct WithZeros {
    pub zeros: Zeros,
    pub inner: Distribution,
}

impl WithZeros {
    /// The log of the factor on the inner distribution's probabilities above zero.
    fn log_share<S: Scalar>(&self, arguments: &[S]) -> S {
        let log_rest = -arguments[0].unary(Softplus);
        match self.zeros == Zeros::Hurdle && self.inner.is_discrete() {
            true => log_rest - self.inner.log_tails(S::from(0.0), &arguments[1..])[1],
            false => log_rest,
        }
    }

    pub fn log_density<T: Real>(&self, x: T, arguments: &[T]) -> T {
        match self.zeros {
            // The inner density is the costly part, and is taken for all values at once.
            Zeros::Inflated => {
                let inner = self.inner.log_density(x.clone(), &arguments[1..]);
                let logit = arguments[0].clone();
                // At a zero the inner term cancels, which is harmless only while it is moderate.
                if inner.all(|own| own > -1e4) && logit.all(|own| own.abs() < 1e4) {
                    let is_zero = x.binary(Binary::Compare(Comparison::Equal), &0.0.into());
                    return is_zero * (logit.clone() - inner.clone()).unary(Softplus) + inner
                        - logit.unary(Softplus);
                }
                T::entrywise(&Inflated, &[x, logit, inner])
            }
            Zeros::Hurdle => T::entrywise(self, &[&[x], arguments].concat()),
        }
    }

    pub fn tails<S: Scalar>(&self, x: S, arguments: &[S]) -> [S; 2] {
        if x.value() < 0.0 {
            return [0.0, 1.0].map(S::from);
        }
        let above = self.log_share(arguments).exp() * self.inner.tails(x, &arguments[1..])[1];
        [-above + 1.0, above]
    }

    pub fn sample(&self, arguments: &[f64], rng: &mut Rng) -> f64 {
        if rng.random::<f64>() < Sigmoid.apply(arguments[0]) {
            return 0.0;
        }
        let value = self.inner.sample(&arguments[1..], rng);
        if value != 0.0 || self.zeros == Zeros::Inflated || !self.inner.is_discrete() {
            return value;
        }
        let above_zero = [&arguments[1..=self.inner.arity], &[1.0, f64::INFINITY]].concat();
        Truncated(self.inner.clone()).sample(&above_zero, rng)
    }

    /// As [`Distribution::moments_about`].
    pub fn moments_about(&self, origin: f64, arguments: &[f64]) -> [f64; 2] {
        let share = self.log_share(arguments).exp();
        let inner = self.inner.moments_about(origin, false, &arguments[1..]);
        let at_zero = [-origin, origin * origin];
        std::array::from_fn(|own| share * inner[own] + (1.0 - share) * at_zero[own])
    }
}

/// A hurdle's log density, of the value and the arguments.
impl Entrywise for WithZeros {
    fn at<S: Scalar>(&self, operands: &[S]) -> S {
        let (x, arguments) = (operands[0], &operands[1..]);
        match x.value() {
            0.0 => -(-arguments[0]).unary(Softplus),
            _ => self.log_share(arguments) + self.inner.log_density(x, &arguments[1..]),
        }
    }
}

/// A zero-inflated log density, of the value, the logit of p and the inner log density.
#[derive(Clone)]
struct Inflated;

impl Entrywise for Inflated {
    fn at<S: Scalar>(&self, operands: &[S]) -> S {
        let [x, logit, inner] = super::unpack(operands);
        match x.value() {
            0.0 => (inner - logit).unary(Softplus) - (-logit).unary(Softplus),
            _ => inner - logit.unary(Softplus),
        }
    }
}
