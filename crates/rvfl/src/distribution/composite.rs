//! A family, or a mixture or censoring of families, over one flat list of arguments.

use super::{Memo, censored, numerics, tabulate};
use crate::eval::Lane;
use crate::random::Rng;
use rand::RngExt;
use rvfl_lang::{Family, Law, MAX_ARGUMENTS, Support};
use rvfl_linalg::Matrix;

/// The numerics of a [`Law`] of one number. Arguments are in the order of [`Law::arguments`].
#[derive(Debug, Clone)]
pub(crate) struct Distribution {
    form: Form,
    pub arity: usize,
    pub is_discrete: bool,
}

#[derive(Debug, Clone)]
enum Form {
    Family(Family, Memo),
    Mixture(Box<[Distribution; 2]>),
    Censored(Box<Distribution>),
}

impl Distribution {
    /// `None` for a Categorical, whose one argument is not a single number.
    pub fn new(law: &Law) -> Option<Self> {
        let form = match law {
            Law::Family(family, _) => Form::Family(*family, Memo::default()),
            Law::Mixture(_, first, second) => {
                Form::Mixture(Box::new([Self::new(first)?, Self::new(second)?]))
            }
            Law::Censored(inner, ..) => Form::Censored(Box::new(Self::new(inner)?)),
            Law::Categorical(_) => return None,
        };
        let is_discrete = matches!(law.support(), Support::Count | Support::Class);
        Some(Self { form, arity: law.arguments().len(), is_discrete })
    }

    pub fn of(family: Family) -> Self {
        let is_discrete = matches!(family.support(), Support::Count | Support::Class);
        Self { form: Form::Family(family, Memo::default()), arity: family.arity(), is_discrete }
    }

    pub fn is_normal(&self) -> bool {
        matches!(self.form, Form::Family(Family::Normal, _))
    }

    /// The distribution before censoring, and the bounds.
    pub fn uncensored(&self, arguments: &[f64]) -> (&Self, [f64; 2]) {
        match &self.form {
            Form::Censored(inner) => (inner, [arguments[inner.arity], arguments[inner.arity + 1]]),
            _ => (self, [f64::NEG_INFINITY, f64::INFINITY]),
        }
    }

    /// Sums `part(family, its arguments)` over the families inside, each weighted by its share.
    pub(super) fn average<const N: usize>(
        &self,
        arguments: &[f64],
        part: &impl Fn(Family, &[f64]) -> [f64; N],
    ) -> [f64; N] {
        match &self.form {
            Form::Family(family, _) => part(*family, &arguments[..self.arity]),
            Form::Censored(inner) => inner.average(arguments, part),
            Form::Mixture(parts) => {
                let first = parts[0].average(&arguments[1..], part);
                let second = parts[1].average(&arguments[1 + parts[0].arity..], part);
                std::array::from_fn(|i| arguments[0] * first[i] + (1.0 - arguments[0]) * second[i])
            }
        }
    }

    /// As [`super::Numerics::log_density`].
    #[inline]
    pub fn log_density(&mut self, x: f64, arguments: &[f64], slopes: &mut [f64]) -> f64 {
        match &mut self.form {
            Form::Family(family, memo) => numerics(*family).log_density(x, arguments, slopes, memo),
            Form::Mixture(parts) => mixture_log_density(parts, x, arguments, slopes).0,
            Form::Censored(inner) => censored::log_density(inner, x, arguments, slopes),
        }
    }

    /// As [`super::Numerics::log_densities`].
    pub fn log_densities(&mut self, lanes: &[Lane], out: &mut Matrix) {
        match &mut self.form {
            Form::Family(family, memo) => numerics(*family).log_densities(lanes, out, memo),
            _ => tabulate::<{ 1 + MAX_ARGUMENTS }>(lanes, out, |values, slopes| {
                self.log_density(values[0], &values[1..], slopes)
            }),
        }
    }

    /// As [`super::Numerics::curvature`]; a mixture's parts count by their responsibility for `x`.
    pub fn curvature(&mut self, x: f64, arguments: &[f64], out: &mut [f64]) {
        match &mut self.form {
            Form::Family(family, _) => {
                numerics(*family).curvature(x, arguments, &mut out[..self.arity])
            }
            Form::Censored(inner) => {
                out[inner.arity..self.arity].fill(0.0);
                inner.curvature(x, arguments, out);
            }
            Form::Mixture(parts) => {
                let (_, shares) =
                    mixture_log_density(parts, x, arguments, &mut [0.0; 1 + MAX_ARGUMENTS]);
                out[0] = 1.0 / (arguments[0] * (1.0 - arguments[0]));
                let mut start = 1;
                for (part, share) in parts.iter_mut().zip(shares) {
                    let own = &mut out[start..start + part.arity];
                    part.curvature(x, &arguments[start..], own);
                    own.iter_mut()
                        .for_each(|entry| *entry = if share > 0.0 { *entry * share } else { 0.0 });
                    start += part.arity;
                }
            }
        }
    }

    /// The positions of the arguments that are locations.
    pub fn locations(&self) -> Vec<usize> {
        match &self.form {
            Form::Family(family, _) => numerics(*family).location().into_iter().collect(),
            Form::Censored(inner) => inner.locations(),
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
    pub fn tails(&self, x: f64, arguments: &[f64]) -> [f64; 2] {
        self.average(arguments, &|family, arguments| numerics(family).tails(x, arguments))
    }

    pub(super) fn log_tails(&self, x: f64, arguments: &[f64]) -> [f64; 2] {
        match &self.form {
            Form::Family(family, _) => numerics(*family).log_tails(x, arguments),
            _ => self.tails(x, arguments).map(f64::ln),
        }
    }

    /// As [`super::Numerics::bulk`].
    pub fn bulk(&self, arguments: &[f64]) -> [f64; 2] {
        self.average(arguments, &|family, arguments| numerics(family).bulk(arguments))
    }

    pub fn sample(&self, arguments: &[f64], rng: &mut Rng) -> f64 {
        match &self.form {
            Form::Family(family, _) => numerics(*family).sample(arguments, rng),
            Form::Censored(inner) => {
                let (value, [lower, upper]) =
                    (inner.sample(arguments, rng), self.uncensored(arguments).1);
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
        let bounds = self.uncensored(arguments).1;
        self.average(arguments, &|family, arguments| {
            let [mean, variance] = if exponentiate {
                let [once, twice] = [1.0, 2.0].map(|t| numerics(family).cumulant(t, arguments));
                [once.exp(), (2.0 * once).exp() * (twice - 2.0 * once).exp_m1()]
            } else {
                numerics(family).moments(arguments)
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

/// The log density, and each part's responsibility for `x`.
fn mixture_log_density(
    parts: &mut [Distribution; 2],
    x: f64,
    arguments: &[f64],
    slopes: &mut [f64],
) -> (f64, [f64; 2]) {
    let (weight, split) = (arguments[0], 1 + parts[0].arity);
    // Each part writes its slope by x just before its own arguments' slopes: the second goes first.
    let second = parts[1].log_density(x, &arguments[split..], &mut slopes[split..]);
    let second_by_x = slopes[split];
    let first = parts[0].log_density(x, &arguments[1..], &mut slopes[1..]);
    let top = first.max(second);
    let relative = [(first - top).exp(), (second - top).exp()];
    let total = weight * relative[0] + (1.0 - weight) * relative[1];
    let shares = [weight * relative[0] / total, (1.0 - weight) * relative[1] / total];
    slopes[0] = shares[0] * slopes[1] + shares[1] * second_by_x;
    slopes[1] = (relative[0] - relative[1]) / total;
    slopes[2..=split].iter_mut().for_each(|slope| *slope *= shares[0]);
    slopes[split + 1..=split + parts[1].arity].iter_mut().for_each(|slope| *slope *= shares[1]);
    let log_density = match top {
        _ if !(0.0..=1.0).contains(&weight) => f64::NAN,
        f64::NEG_INFINITY => top,
        _ => top + total.ln(),
    };
    (log_density, shares)
}
