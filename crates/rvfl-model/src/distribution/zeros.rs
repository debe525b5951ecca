//! `ZeroInflated(p, counts)` and `Hurdle(p, positive)`: a mass at zero beside another distribution.

use super::Distribution;
use crate::number::{Entrywise, Scalar};
use rand::RngExt;
use rvfl_core::random::Rng;
use rvfl_lang::Unary::{Sigmoid, Softplus};
use rvfl_lang::Zeros;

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
        match self.zeros == Zeros::Hurdle && self.inner.is_discrete {
            true => log_rest - self.inner.log_tails(S::from(0.0), &arguments[1..])[1],
            false => log_rest,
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
        if value != 0.0 || self.zeros == Zeros::Inflated || !self.inner.is_discrete {
            return value;
        }
        // Rejection could take for ever where zeros are the rule, so the tail is inverted instead.
        let tail = |count: f64| self.inner.tails(count, &arguments[1..])[1];
        let level = rng.random::<f64>() * tail(0.0);
        let mut bracket = [0.0, 1.0];
        while tail(bracket[1]) > level {
            bracket = [bracket[1], 2.0 * bracket[1]];
        }
        while bracket[1] - bracket[0] > 1.0 && bracket[1] < 1e15 {
            let middle = (0.5 * (bracket[0] + bracket[1])).floor();
            bracket[usize::from(tail(middle) <= level)] = middle;
        }
        bracket[1]
    }

    /// As [`Distribution::moments_about`].
    pub fn moments_about(&self, origin: f64, arguments: &[f64]) -> [f64; 2] {
        let share = self.log_share(arguments).exp();
        let inner = self.inner.moments_about(origin, false, &arguments[1..]);
        let at_zero = [-origin, origin * origin];
        std::array::from_fn(|own| share * inner[own] + (1.0 - share) * at_zero[own])
    }
}

/// The log density, of the value and the arguments.
impl Entrywise for WithZeros {
    fn at<S: Scalar>(&self, operands: &[S]) -> S {
        let (x, arguments) = (operands[0], &operands[1..]);
        let log_chance = -(-arguments[0]).unary(Softplus);
        match self.zeros {
            Zeros::Hurdle if x.value() == 0.0 => log_chance,
            Zeros::Inflated if x.value() == 0.0 => {
                let inner = self.inner.log_density(x, &arguments[1..]);
                log_chance + (inner - arguments[0]).unary(Softplus)
            }
            _ => self.log_share(arguments) + self.inner.log_density(x, &arguments[1..]),
        }
    }
}
