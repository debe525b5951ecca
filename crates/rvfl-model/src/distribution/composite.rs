//! A family, or a mixture or censoring of families, over one flat list of arguments.

use super::censored::{self, Censored};
use super::zeros::WithZeros;
use super::{Numerics, categorical};
use crate::number::{Entrywise, Real, Scalar, Tensor};
use rand::RngExt;
use rvfl_core::random::Rng;
use rvfl_lang::{Family, Law, Support};
use std::sync::Arc;

/// The log density of each entry and draw of `x` under any law.
pub fn log_density<T: Tensor>(law: &Law, x: T, arguments: &[T]) -> T {
    match Distribution::new(law) {
        Some(distribution) => distribution.log_density(x, arguments),
        None => categorical::log_density(&x.array(), arguments[0].clone()),
    }
}

/// The numerics of a [`Law`] of one number. Arguments are in the order of [`Law::arguments`].
#[derive(Debug, Clone)]
pub struct Distribution {
    form: Form,
    pub arity: usize,
    pub is_discrete: bool,
}

#[derive(Debug, Clone)]
enum Form {
    Family(Family),
    Mixture(Arc<[Distribution; 2]>),
    Censored(Arc<Censored>),
    WithZeros(Arc<WithZeros>),
}

impl Distribution {
    /// `None` for a Categorical, whose one argument is not a single number.
    pub fn new(law: &Law) -> Option<Self> {
        let form = match law {
            Law::Family(family, _) => Form::Family(*family),
            Law::Mixture(_, first, second) => {
                Form::Mixture(Arc::new([Self::new(first)?, Self::new(second)?]))
            }
            Law::Censored(inner, ..) => Form::Censored(Arc::new(Censored(Self::new(inner)?))),
            Law::WithZeros(zeros, _, inner) => {
                Form::WithZeros(Arc::new(WithZeros { zeros: *zeros, inner: Self::new(inner)? }))
            }
            Law::Categorical(_) => return None,
        };
        let is_discrete = matches!(law.support(), Support::Count | Support::Class);
        Some(Self { form, arity: law.arguments().len(), is_discrete })
    }

    pub fn of(family: Family) -> Self {
        let is_discrete = matches!(family.support(), Support::Count | Support::Class);
        Self { form: Form::Family(family), arity: family.arity(), is_discrete }
    }

    pub fn is_normal(&self) -> bool {
        matches!(self.form, Form::Family(Family::Normal))
    }

    pub fn has_mass_at_zero(&self) -> bool {
        matches!(self.form, Form::WithZeros(_))
    }

    /// The distribution before censoring, and the bounds.
    pub fn uncensored(&self, arguments: &[f64]) -> (&Self, [f64; 2]) {
        match &self.form {
            Form::Censored(inner) => {
                (&inner.0, [arguments[self.arity - 2], arguments[self.arity - 1]])
            }
            _ => (self, [f64::NEG_INFINITY, f64::INFINITY]),
        }
    }

    /// Sums `part(family, its arguments)` over the families inside, each weighted by its share.
    /// Censoring and added zeros are left out.
    pub(super) fn average<S: Scalar, const N: usize>(
        &self,
        arguments: &[S],
        part: &impl Fn(Family, &[S]) -> [S; N],
    ) -> [S; N] {
        match &self.form {
            Form::Family(family) => part(*family, &arguments[..self.arity]),
            Form::Censored(inner) => inner.0.average(arguments, part),
            Form::WithZeros(own) => own.inner.average(&arguments[1..], part),
            Form::Mixture(parts) => {
                let first = parts[0].average(&arguments[1..], part);
                let second = parts[1].average(&arguments[1 + parts[0].arity..], part);
                std::array::from_fn(|i| arguments[0] * first[i] + (-arguments[0] + 1.0) * second[i])
            }
        }
    }

    pub fn log_density<T: Real>(&self, x: T, arguments: &[T]) -> T {
        match &self.form {
            Form::Family(family) => family.log_density(x, arguments),
            Form::WithZeros(own) => {
                T::entrywise(&**own, &[&[x], &arguments[..self.arity]].concat())
            }
            Form::Censored(inner) => {
                T::entrywise(&**inner, &[&[x], &arguments[..self.arity]].concat())
            }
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
            Form::Censored(inner) => inner.0.locations(),
            Form::WithZeros(_) => Vec::new(),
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
        match &self.form {
            Form::WithZeros(own) => own.tails(x, arguments),
            _ => self.average(arguments, &|family, arguments| family.tails(x, arguments)),
        }
    }

    pub(super) fn log_tails<S: Scalar>(&self, x: S, arguments: &[S]) -> [S; 2] {
        match &self.form {
            Form::Family(family) => family.log_tails(x, arguments),
            _ => self.tails(x, arguments).map(|tail| tail.ln()),
        }
    }

    /// As [`super::Numerics::bulk`].
    pub fn bulk(&self, arguments: &[f64]) -> [f64; 2] {
        self.average(arguments, &|family, arguments| family.bulk(arguments))
    }

    pub fn sample(&self, arguments: &[f64], rng: &mut Rng) -> f64 {
        match &self.form {
            Form::Family(family) => family.sample(arguments, rng),
            Form::WithZeros(own) => own.sample(arguments, rng),
            Form::Censored(inner) => {
                let (value, [lower, upper]) =
                    (inner.0.sample(arguments, rng), self.uncensored(arguments).1);
                if value.is_nan() { value } else { value.max(lower).min(upper) }
            }
            Form::Mixture(parts) if rng.random::<f64>() < arguments[0] => {
                parts[0].sample(&arguments[1..], rng)
            }
            Form::Mixture(parts) => parts[1].sample(&arguments[1 + parts[0].arity..], rng),
        }
    }

    /// The means of v − `origin` and of its square, where v is the value or, if `exponentiate`, its
    /// exponential. One that does not exist is not finite.
    pub fn moments_about(&self, origin: f64, exponentiate: bool, arguments: &[f64]) -> [f64; 2] {
        if let Form::WithZeros(own) = &self.form {
            return own.moments_about(origin, arguments);
        }
        let bounds = self.uncensored(arguments).1;
        self.average(arguments, &|family, arguments| {
            let [mean, variance] = if exponentiate {
                let [once, twice] = [1.0, 2.0].map(|t| family.cumulant(t, arguments));
                [once.exp(), (2.0 * once).exp() * (twice - 2.0 * once).exp_m1()]
            } else {
                family.moments(arguments)
            };
            let whole = [mean - origin, variance + (mean - origin).powi(2)];
            if bounds.iter().all(|bound| bound.is_infinite()) {
                return whole;
            }
            let is_bounded = bounds[1].is_finite()
                && (bounds[0].is_finite() || exponentiate || family.support() != Support::Real);
            let censored = censored::moments(
                family,
                arguments,
                bounds,
                &|x| if exponentiate { x.exp() } else { x } - origin,
            );
            std::array::from_fn(|i| {
                if is_bounded || whole[i].is_finite() { censored[i] } else { f64::NAN }
            })
        })
    }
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
