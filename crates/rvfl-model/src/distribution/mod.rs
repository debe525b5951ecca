//! Distributions: one file for each family, and [`Distribution`] for their compositions.

mod asymmetric_laplace;
mod bernoulli;
mod beta;
mod binomial;
mod categorical;
mod cauchy;
mod censored;
mod composite;
mod cox;
mod custom;
mod flat;
mod gamma;
mod half;
mod incomplete;
mod inverse_gamma;
mod laplace;
mod log_normal;
mod moments;
mod negative_binomial;
mod normal;
mod ordered;
mod poisson;
mod quadrature;
mod recursion;
mod skew_normal;
mod special;
mod student_t;
#[cfg(test)]
mod tests;
mod truncated;
mod tweedie;
mod uniform;
mod weibull;
mod zeros;

pub use composite::{Distribution, log_density};
pub use ordered::log_probabilities as ordered_log_probabilities;

use crate::number::{Entrywise, Real, Scalar};
use rvfl_core::random::Rng;
use rvfl_lang::Family;

/// The numerics of one family. Arguments come in the order of the language's table, and are valid
/// wherever the log density is not NaN. No derivative is written here: the numbers carry them.
pub trait Numerics {
    /// The log density at values in the support.
    fn log_density<T: Real>(&self, x: T, arguments: &[T]) -> T;

    /// Whether all of `x` is in the support.
    fn supports<T: Real>(&self, _x: &T, _arguments: &[T]) -> bool {
        true
    }

    /// The probabilities of at most `x` and of more, each accurate where it is small.
    fn tails<S: Scalar>(&self, x: S, arguments: &[S]) -> [S; 2];

    fn sample(&self, arguments: &[f64], rng: &mut Rng) -> f64;

    /// The mean and the variance; NaN for one that does not exist.
    fn moments(&self, arguments: &[f64]) -> [f64; 2];

    /// A value in the bulk, and the bulk's rough width.
    fn bulk(&self, arguments: &[f64]) -> [f64; 2] {
        let [mean, variance] = self.moments(arguments);
        [mean, variance.sqrt()]
    }

    /// The log of the mean of exp(t·x), for a target observed as `log(y)`; NaN if it is infinite.
    fn cumulant(&self, _t: f64, _arguments: &[f64]) -> f64 {
        f64::NAN
    }

    /// The argument that shifts the distribution, on the scale where its support is the real line.
    fn location(&self) -> Option<usize> {
        None
    }

    /// The logs of [`Self::tails`].
    fn log_tails<S: Scalar>(&self, x: S, arguments: &[S]) -> [S; 2] {
        self.tails(x, arguments).map(|tail| tail.ln())
    }
}

/// Evaluates `$work` with `$numerics` bound to the family's own.
macro_rules! dispatch {
    ($family:expr, $numerics:ident => $work:expr) => {
        dispatch!($family, $numerics => $work;
            Normal: normal::Normal,
            StudentT: student_t::StudentT,
            Laplace: laplace::Laplace,
            Cauchy: cauchy::Cauchy,
            AsymmetricLaplace: asymmetric_laplace::AsymmetricLaplace,
            Gamma: gamma::Gamma,
            GammaByMean: gamma::GammaByMean,
            InverseGamma: inverse_gamma::InverseGamma,
            Exponential: gamma::Exponential,
            LogNormal: log_normal::LogNormal,
            HalfNormal: half::HalfNormal,
            HalfCauchy: half::HalfCauchy,
            HalfStudentT: half::HalfStudentT,
            Weibull: weibull::Weibull,
            Uniform: uniform::Uniform,
            Correlation: beta::Correlation,
            Beta: beta::Beta,
            BetaByMean: beta::BetaByMean,
            Flat: flat::Flat { positive: false },
            HalfFlat: flat::Flat { positive: true },
            Bernoulli: bernoulli::Bernoulli,
            Binomial: binomial::Binomial,
            BetaBinomial: binomial::BetaBinomial,
            Poisson: poisson::Poisson,
            NegativeBinomial: negative_binomial::NegativeBinomial,
            SkewNormal: skew_normal::SkewNormal,
            Tweedie: tweedie::Tweedie,
            Cox: cox::Cox
        )
    };
    ($family:expr, $numerics:ident => $work:expr; $($variant:ident: $own:expr),+) => {
        match $family {
            $(Family::$variant => {
                let $numerics = $own;
                $work
            })+
        }
    };
}

impl Numerics for Family {
    /// Minus infinity outside the support.
    fn log_density<T: Real>(&self, x: T, arguments: &[T]) -> T {
        if self.supports(&x, arguments) {
            return dispatch!(self, own => own.log_density(x, arguments));
        }
        T::entrywise(&WhereSupported(*self), &[&[x], arguments].concat())
    }

    fn supports<T: Real>(&self, x: &T, arguments: &[T]) -> bool {
        dispatch!(self, own => own.supports(x, arguments))
    }

    fn tails<S: Scalar>(&self, x: S, arguments: &[S]) -> [S; 2] {
        dispatch!(self, own => own.tails(x, arguments))
    }

    fn sample(&self, arguments: &[f64], rng: &mut Rng) -> f64 {
        dispatch!(self, own => own.sample(arguments, rng))
    }

    fn moments(&self, arguments: &[f64]) -> [f64; 2] {
        dispatch!(self, own => own.moments(arguments))
    }

    fn bulk(&self, arguments: &[f64]) -> [f64; 2] {
        dispatch!(self, own => own.bulk(arguments))
    }

    fn cumulant(&self, t: f64, arguments: &[f64]) -> f64 {
        dispatch!(self, own => own.cumulant(t, arguments))
    }

    fn location(&self) -> Option<usize> {
        dispatch!(self, own => own.location())
    }

    fn log_tails<S: Scalar>(&self, x: S, arguments: &[S]) -> [S; 2] {
        dispatch!(self, own => own.log_tails(x, arguments))
    }
}

/// A family's log density, for values of which only some are in its support.
#[derive(Clone)]
struct WhereSupported(Family);

impl Entrywise for WhereSupported {
    fn at<S: Scalar>(&self, operands: &[S]) -> S {
        let (x, arguments) = (operands[0], &operands[1..]);
        match self.0.supports(&x, arguments) {
            true => self.0.log_density(x, arguments),
            false => S::from(f64::NEG_INFINITY),
        }
    }
}

#[inline]
fn unpack<T: Clone, const N: usize>(arguments: &[T]) -> [T; N] {
    std::array::from_fn(|index| arguments[index].clone())
}

/// A draw from a `rand_distr` distribution, or NaN if its arguments were refused.
fn draw<E>(distribution: Result<impl rand_distr::Distribution<f64>, E>, rng: &mut Rng) -> f64 {
    distribution.map_or(f64::NAN, |distribution| distribution.sample(rng))
}
