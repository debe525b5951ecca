//! Values that are known only to lie at or beyond a bound.

use super::Distribution;
use crate::number::{Entrywise, Scalar};

/// What the last two arguments are.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Censoring {
    /// The lower and upper bounds to which values are moved.
    Bounds,
    /// Whether the true value is at most this one, and whether it is more.
    Conditions,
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
