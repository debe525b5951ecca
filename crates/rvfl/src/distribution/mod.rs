//! Distributions: one file for each family, and [`Distribution`] for their compositions.

mod asymmetric_laplace;
mod bernoulli;
mod beta;
mod cauchy;
mod censored;
mod composite;
mod flat;
mod gamma;
mod half;
mod inverse_gamma;
mod laplace;
mod log_normal;
mod negative_binomial;
mod normal;
mod poisson;
mod special;
mod student_t;
#[cfg(test)]
mod tests;
mod uniform;

pub(crate) use composite::Distribution;
pub(crate) use special::{LN_SQRT_TAU, normal_quantile};

use crate::eval::Lane;
use crate::random::Rng;
use rvfl_lang::Family;
use rvfl_linalg::Matrix;

/// The most arguments that one family takes.
const MOST_IN_A_FAMILY: usize = 3;

/// The numerics of one family. Arguments come in the order of the language's table, and are valid
/// wherever the log density is not NaN.
pub(crate) trait Numerics: Sync {
    /// The log density at `x`. Writes its derivative by `x` to `slopes[0]`, then one per argument.
    fn log_density(&self, x: f64, arguments: &[f64], slopes: &mut [f64], memo: &mut Memo) -> f64;

    /// [`Self::log_density`] for each row of `out`, which gets the log density and then the slopes.
    /// The lanes are the values and then the arguments. Each family has its own inlined copy.
    fn log_densities(&self, lanes: &[Lane], out: &mut Matrix, memo: &mut Memo) {
        tabulate::<{ 1 + MOST_IN_A_FAMILY }>(lanes, out, |values, slopes| {
            self.log_density(values[0], &values[1..], slopes, memo)
        });
    }

    /// For each argument, a positive stand-in for minus the second derivative of the log density:
    /// the Fisher information, or less where `x` is an outlier that the family discounts.
    fn curvature(&self, x: f64, arguments: &[f64], out: &mut [f64]);

    /// The probabilities of at most `x` and of more, each accurate where it is small.
    fn tails(&self, x: f64, arguments: &[f64]) -> [f64; 2];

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
    fn log_tails(&self, x: f64, arguments: &[f64]) -> [f64; 2] {
        self.tails(x, arguments).map(f64::ln)
    }
}

pub(crate) fn numerics(family: Family) -> &'static dyn Numerics {
    match family {
        Family::Normal => &normal::Normal,
        Family::StudentT => &student_t::StudentT,
        Family::Laplace => &laplace::Laplace,
        Family::Cauchy => &cauchy::Cauchy,
        Family::AsymmetricLaplace => &asymmetric_laplace::AsymmetricLaplace,
        Family::Gamma => &gamma::Gamma,
        Family::InverseGamma => &inverse_gamma::InverseGamma,
        Family::Exponential => &gamma::Exponential,
        Family::LogNormal => &log_normal::LogNormal,
        Family::HalfNormal => &half::HalfNormal,
        Family::HalfCauchy => &half::HalfCauchy,
        Family::Uniform => &uniform::Uniform,
        Family::Beta => &beta::Beta,
        Family::Flat => &flat::Flat { positive: false },
        Family::HalfFlat => &flat::Flat { positive: true },
        Family::Bernoulli => &bernoulli::Bernoulli,
        Family::Poisson => &poisson::Poisson,
        Family::NegativeBinomial => &negative_binomial::NegativeBinomial,
    }
}

/// Remembers the last normalising constant, which seldom changes from one row to the next.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Memo {
    key: [f64; 2],
    value: [f64; 2],
}

impl Default for Memo {
    fn default() -> Self {
        Self { key: [f64::NAN; 2], value: [f64::NAN; 2] }
    }
}

impl Memo {
    #[inline]
    fn get(&mut self, key: [f64; 2], compute: impl FnOnce() -> [f64; 2]) -> [f64; 2] {
        if key != self.key {
            *self = Self { key, value: compute() };
        }
        self.value
    }

    #[inline]
    fn ln(&mut self, scale: f64) -> f64 {
        self.get([scale, 0.0], || [scale.ln(), 0.0])[0]
    }
}

/// Fills each row of `out` from that entry of at most `N` lanes.
#[inline(always)]
fn tabulate<const N: usize>(
    lanes: &[Lane],
    out: &mut Matrix,
    mut log_density: impl FnMut(&[f64; N], &mut [f64; N]) -> f64,
) {
    let (padded, rows): ([Lane; N], _) =
        (std::array::from_fn(|lane| lanes[lane.min(lanes.len() - 1)]), out.rows());
    let (values, slopes) = out.values_mut().split_at_mut(rows);
    for (row, value) in values.iter_mut().enumerate() {
        let mut own = [0.0; N];
        *value = log_density(&padded.map(|lane| lane.at(row)), &mut own);
        for lane in (0..N).filter(|&lane| lane < lanes.len()) {
            slopes[row + rows * lane] = own[lane];
        }
    }
}

/// Writes the slopes and returns the log density.
#[inline]
fn scored<const N: usize>(log_density: f64, slopes: [f64; N], out: &mut [f64]) -> f64 {
    out[..N].copy_from_slice(&slopes);
    log_density
}

/// The log density outside the support.
fn impossible<const N: usize>(out: &mut [f64]) -> f64 {
    scored(f64::NEG_INFINITY, [0.0; N], out)
}

#[inline]
fn unpack<const N: usize>(arguments: &[f64]) -> [f64; N] {
    std::array::from_fn(|index| arguments[index])
}

/// A draw from a `rand_distr` distribution, or NaN if its arguments were refused.
fn draw<E>(distribution: Result<impl rand_distr::Distribution<f64>, E>, rng: &mut Rng) -> f64 {
    distribution.map_or(f64::NAN, |distribution| distribution.sample(rng))
}
