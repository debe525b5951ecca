//! A family or a user's distribution, or a composition of those, over one flat list of arguments.

use super::censored::{Censored, Censoring};
use super::custom::Custom;
use super::truncated::Truncated;
use super::zeros::WithZeros;
use super::{Numerics, categorical, ordered};
use crate::number::{Entrywise, Real, Scalar, Tensor};
use rand::RngExt;
use rvfl_core::random::Rng;
use rvfl_lang::{FAR, Family, Law, Support};
use std::sync::Arc;

/// The log density of each entry and draw of `x` under any law.
pub fn log_density<T: Tensor>(law: &Law, x: T, arguments: &[T]) -> T {
    match (Distribution::new(law), arguments) {
        (Some(distribution), _) => distribution.log_density(x, arguments),
        (None, [predictor, cuts]) => {
            ordered::log_density(&x.array(), predictor.clone(), cuts.clone())
        }
        (None, _) => categorical::log_density(&x.array(), arguments[0].clone()),
    }
}

/// The numerics of a [`Law`] of one number. Arguments are in the order of [`Law::arguments`], and any
/// beyond those are ignored.
#[derive(Debug, Clone)]
pub struct Distribution {
    pub(super) form: Form,
    pub arity: usize,
    pub support: Support,
}

#[derive(Debug, Clone)]
pub(super) enum Form {
    Family(Family),
    Custom(Custom),
    Mixture(Arc<[Distribution; 2]>),
    Truncated(Arc<Truncated>),
    Censored(Arc<Censored>),
    WithZeros(Arc<WithZeros>),
}

impl Distribution {
    /// `None` for a Categorical or an ordered logistic, which have an argument that is not one number, and for a process.
    pub fn new(law: &Law) -> Option<Self> {
        let censored =
            |inner, by| Some(Form::Censored(Arc::new(Censored { inner: Self::new(inner)?, by })));
        let form = match law {
            Law::Family(family, _) => Form::Family(*family),
            Law::Custom(custom, _) => Form::Custom(Custom(custom.clone())),
            Law::Mixture(_, first, second) => {
                Form::Mixture(Arc::new([Self::new(first)?, Self::new(second)?]))
            }
            Law::Truncated(inner, ..) => Form::Truncated(Arc::new(Truncated(Self::new(inner)?))),
            Law::Censored(inner, ..) => censored(inner, Censoring::Bounds)?,
            Law::CensoredWhere(inner, ..) => censored(inner, Censoring::Conditions)?,
            Law::CensoredBetween(inner, ..) => censored(inner, Censoring::Interval)?,
            Law::WithZeros(zeros, _, inner) => {
                Form::WithZeros(Arc::new(WithZeros { zeros: *zeros, inner: Self::new(inner)? }))
            }
            Law::Categorical(_) | Law::Ordered(..) | Law::Process { .. } => return None,
        };
        Some(Self { form, arity: law.arguments().len(), support: law.support() })
    }

    pub fn of(family: Family) -> Self {
        Self { form: Form::Family(family), arity: family.arity(), support: family.support() }
    }

    pub fn is_discrete(&self) -> bool {
        self.support.is_discrete()
    }

    pub fn is_normal(&self) -> bool {
        matches!(self.form, Form::Family(Family::Normal))
    }

    /// Whether each argument is valid within an interval of its own, whatever the others are.
    pub fn has_separate_domains(&self) -> bool {
        matches!(self.form, Form::Family(_)) && self.support != Support::Interval
    }

    pub fn has_mass_at_zero(&self) -> bool {
        matches!(self.form, Form::WithZeros(_) | Form::Family(Family::Tweedie))
    }

    /// Whether its CDF takes a sum or an integral of the density, which is slow.
    pub fn has_numerical_tails(&self) -> bool {
        match &self.form {
            Form::Family(family) => {
                matches!(family, Family::SkewNormal | Family::Tweedie | Family::Cox)
            }
            Form::Custom(_) => true,
            Form::Mixture(parts) => parts.iter().any(Self::has_numerical_tails),
            Form::Truncated(own) => own.0.has_numerical_tails(),
            Form::Censored(own) => own.inner.has_numerical_tails(),
            Form::WithZeros(own) => own.inner.has_numerical_tails(),
        }
    }

    /// The distribution before censoring, and the bounds to which its values are moved.
    pub fn uncensored(&self, arguments: &[f64]) -> (&Self, [f64; 2]) {
        const NONE: [f64; 2] = [f64::NEG_INFINITY, f64::INFINITY];
        match &self.form {
            Form::Censored(own) if own.by == Censoring::Bounds => {
                (&own.inner, self.last_two(arguments))
            }
            Form::Censored(own) => (&own.inner, NONE),
            _ => (self, NONE),
        }
    }

    /// Whether a row is left-censored, and whether it is right-censored, by a condition. Within an interval it is both.
    pub fn conditions(&self, arguments: &[f64]) -> [bool; 2] {
        match &self.form {
            Form::Censored(own) if own.by == Censoring::Conditions => {
                self.last_two(arguments).map(|own| own != 0.0)
            }
            Form::Censored(own) if own.by == Censoring::Interval => {
                let [low, high] = self.last_two(arguments);
                [low < high && high < FAR, low < high && low > -FAR]
            }
            _ => [false; 2],
        }
    }

    pub(super) fn last_two(&self, arguments: &[f64]) -> [f64; 2] {
        super::unpack(&arguments[self.arity - 2..])
    }

    /// The value whose upper tail is the probability of at least `x`.
    pub fn just_below<S: Scalar>(&self, x: S) -> S {
        if self.is_discrete() { S::from(x.value().ceil() - 1.0) } else { x }
    }

    pub fn log_density<T: Real>(&self, x: T, arguments: &[T]) -> T {
        let arguments = &arguments[..self.arity];
        match &self.form {
            Form::Family(family) => family.log_density(x, arguments),
            Form::Truncated(own) => own.log_density(x, arguments),
            Form::Custom(own) => T::entrywise(own, &[&[x], arguments].concat()),
            Form::WithZeros(own) => own.log_density(x, arguments),
            Form::Censored(own) => own.log_density(x, arguments),
            Form::Mixture(parts) => {
                let (first, second) = arguments[1..].split_at(parts[0].arity);
                let first = parts[0].log_density(x.clone(), first);
                let second = parts[1].log_density(x, second);
                T::entrywise(&LogMix, &[arguments[0].clone(), first, second])
            }
        }
    }

    /// The positions of the arguments that are locations.
    pub fn locations(&self) -> Vec<usize> {
        match &self.form {
            Form::Family(family) => family.location().into_iter().collect(),
            Form::Censored(own) => own.inner.locations(),
            Form::Truncated(own) => own.0.locations(),
            Form::Custom(_) | Form::WithZeros(_) => Vec::new(),
            Form::Mixture(parts) => {
                let second =
                    parts[1].locations().into_iter().map(|position| position + parts[0].arity);
                parts[0]
                    .locations()
                    .into_iter()
                    .chain(second)
                    .map(|position| position + 1)
                    .collect()
            }
        }
    }

    /// The probabilities of at most `x` and of more, before any censoring.
    pub fn tails<S: Scalar>(&self, x: S, arguments: &[S]) -> [S; 2] {
        let arguments = &arguments[..self.arity];
        match &self.form {
            Form::Family(family) => family.tails(x, arguments),
            Form::Custom(own) => own.tails(x, arguments),
            Form::Truncated(own) => own.log_tails(x, arguments).map(|tail| tail.exp()),
            Form::Censored(own) => own.inner.tails(x, arguments),
            Form::WithZeros(own) => own.tails(x, arguments),
            Form::Mixture(parts) => mixed(parts, arguments, |part, own| part.tails(x, own)),
        }
    }

    pub(super) fn log_tails<S: Scalar>(&self, x: S, arguments: &[S]) -> [S; 2] {
        let arguments = &arguments[..self.arity];
        match &self.form {
            Form::Family(family) => family.log_tails(x, arguments),
            Form::Truncated(own) => own.log_tails(x, arguments),
            _ => self.tails(x, arguments).map(|tail| tail.ln()),
        }
    }

    /// As [`super::Numerics::bulk`]. Censoring and added zeros are left out.
    pub fn bulk(&self, arguments: &[f64]) -> [f64; 2] {
        let arguments = &arguments[..self.arity];
        match &self.form {
            Form::Family(family) => family.bulk(arguments),
            Form::Custom(own) => own.0.bulk(arguments),
            Form::Truncated(own) => own.bulk(arguments),
            Form::Censored(own) => own.inner.bulk(arguments),
            Form::WithZeros(own) => own.inner.bulk(&arguments[1..]),
            Form::Mixture(parts) => mixed(parts, arguments, Self::bulk),
        }
    }

    /// Whether it expects some values far from the rest.
    pub fn is_robust(&self) -> bool {
        matches!(self.form, Form::Family(Family::StudentT | Family::Cauchy) | Form::Mixture(_))
            && self.support == Support::Real
    }

    /// If it [is robust](Self::is_robust), the mean and the sd of a Normal that is like its ordinary values.
    pub fn core(&self, arguments: &[f64]) -> Option<[f64; 2]> {
        self.is_robust().then(|| match &self.form {
            // The quartiles agree, to first order in 1 / nu (Fisher 1925).
            Form::Family(Family::StudentT) => {
                [arguments[1], arguments[2] * (1.0 + 0.4 / arguments[0])]
            }
            Form::Mixture(parts) => {
                let (first, second) = arguments[1..].split_at(parts[0].arity);
                let (part, own) =
                    if arguments[0] >= 0.5 { (&parts[0], first) } else { (&parts[1], second) };
                part.core(own).unwrap_or_else(|| part.bulk(own))
            }
            _ => self.bulk(arguments),
        })
    }

    pub fn sample(&self, arguments: &[f64], rng: &mut Rng) -> f64 {
        let arguments = &arguments[..self.arity];
        match &self.form {
            Form::Family(family) => family.sample(arguments, rng),
            Form::Custom(own) => own.sample(arguments, rng),
            Form::Truncated(own) => own.sample(arguments, rng),
            Form::WithZeros(own) => own.sample(arguments, rng),
            Form::Censored(_) => {
                let (inner, [lower, upper]) = self.uncensored(arguments);
                let value = inner.sample(arguments, rng);
                if value.is_nan() { value } else { value.max(lower).min(upper) }
            }
            Form::Mixture(parts) if rng.random::<f64>() < arguments[0] => {
                parts[0].sample(&arguments[1..], rng)
            }
            Form::Mixture(parts) => parts[1].sample(&arguments[1 + parts[0].arity..], rng),
        }
    }
}

/// The average of `measure(part, its arguments)` over a mixture's parts.
pub(super) fn mixed<S: Scalar>(
    parts: &[Distribution; 2],
    arguments: &[S],
    measure: impl Fn(&Distribution, &[S]) -> [S; 2],
) -> [S; 2] {
    let first = measure(&parts[0], &arguments[1..]);
    let second = measure(&parts[1], &arguments[1 + parts[0].arity..]);
    std::array::from_fn(|i| arguments[0] * first[i] + (-arguments[0] + 1.0) * second[i])
}

/// ln(weight · eᵃ + (1 − weight) · eᵇ), of the weight, a and b.
#[derive(Clone)]
struct LogMix;

impl Entrywise for LogMix {
    fn at<S: Scalar>(&self, operands: &[S]) -> S {
        let [weight, first, second] = super::unpack(operands);
        match first.value().max(second.value()) {
            _ if !(0.0..=1.0).contains(&weight.value()) => S::from(f64::NAN),
            f64::NEG_INFINITY => S::from(f64::NEG_INFINITY),
            top => {
                (weight * (first - top).exp() + (-weight + 1.0) * (second - top).exp()).ln() + top
            }
        }
    }
}
