//! Values that are known only to lie at or beyond a bound.

use super::composite::Form;
use super::special::ln_1m_exp;
use super::{Distribution, cox};
use crate::number::{Entrywise, Real, Scalar};
use rvfl_lang::{FAR, Family};

/// What the last two arguments are.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Censoring {
    /// The lower and upper bounds to which values are moved.
    Bounds,
    /// Whether the true value is at most this one, and whether it is more.
    Conditions,
    /// The value that the true one is above, and that which it is at most. If they are equal, it is known.
    Interval,
}

/// The arguments are the inner distribution's, and two more.
#[derive(Debug, Clone)]
pub(super) struct Censored {
    pub inner: Distribution,
    pub by: Censoring,
}

/// The log density, of the value and the arguments: for a censored value, that of its whole tail.
impl Entrywise for Censored {
    fn at<S: Scalar>(&self, operands: &[S]) -> S {
        let [x, ref arguments @ .., left, right] = *operands else {
            unreachable!("there is a value and two bounds or conditions")
        };
        let [at_most, above] = match self.by {
            Censoring::Interval => return self.between(left, right, arguments),
            Censoring::Bounds => [
                (x.value() <= left.value()).then_some(left),
                (x.value() >= right.value()).then(|| self.inner.just_below(right)),
            ],
            Censoring::Conditions => [left, right].map(|holds| (holds.value() != 0.0).then_some(x)),
        };
        match (at_most, above) {
            (Some(bound), _) => self.inner.log_tails(bound, arguments)[0],
            (_, Some(bound)) => self.inner.log_tails(bound, arguments)[1],
            _ => self.inner.log_density(x, arguments),
        }
    }
}

impl Censored {
    pub fn log_density<T: Real>(&self, x: T, arguments: &[T]) -> T {
        // Entry by entry, each of Cox's many arguments would cost a pass of its own.
        if let (Form::Family(Family::Cox), Censoring::Conditions, [inner @ .., left, right]) =
            (&self.inner.form, self.by, arguments)
            && left.all(|holds| holds == 0.0)
            && x.all(|time| time >= 0.0)
        {
            return cox::right_censored(x, inner, right.clone());
        }
        T::entrywise(self, &[&[x], arguments].concat())
    }
    fn between<S: Scalar>(&self, low: S, high: S, arguments: &[S]) -> S {
        let log_tails = |end: S| self.inner.log_tails(end, arguments);
        match [low, high].map(Scalar::value) {
            [from, to] if from == to => self.inner.log_density(low, arguments),
            [from, to] if from <= -FAR && to >= FAR => S::from(0.0),
            [_, to] if to >= FAR => log_tails(low)[1],
            [from, _] if from <= -FAR => log_tails(high)[0],
            _ => {
                // The smaller tails keep their digits.
                let (from, to) = (log_tails(low), log_tails(high));
                let [whole, part] = if to[0].value() < from[1].value() {
                    [to[0], from[0]]
                } else {
                    [from[1], to[1]]
                };
                if part.value() == f64::NEG_INFINITY {
                    whole
                } else {
                    whole + ln_1m_exp(part - whole)
                }
            }
        }
    }
}
