//! One row's predictive distribution: the likelihood, averaged over posterior draws.

use crate::distribution::{Distribution, normal_quantile};
use crate::random::Rng;
use crate::schema::Scale;
use crate::stats::{mean, quantile, sd, sorted};
use rvfl_lang::MAX_ARGUMENTS;
use rvfl_linalg::Matrix;

/// A quantile is first found from this many draws, then polished on all.
const ROUGH_DRAWS: usize = 24;
const MAX_ITERATIONS: usize = 200;

pub(crate) struct Mixture {
    /// Without one, each draw is just its value.
    pub distribution: Option<Distribution>,
    /// A column for each draw.
    pub arguments: Matrix,
    pub scale: Scale,
}

impl Mixture {
    /// The mean and sd in the target's units, where they exist.
    pub fn moments(&self) -> (Option<f64>, Option<f64>) {
        let Some(distribution) = &self.distribution else {
            return (Some(mean(self.arguments.values())), Some(sd(self.arguments.values())));
        };
        // Moments are taken about a nearby value, so that an offset costs no digits.
        let (first, [lower, upper]) =
            (self.arguments.col(0), distribution.uncensored(self.arguments.col(0)).1);
        let typical = distribution.bulk(first)[0].max(lower).min(upper);
        let origin = if self.scale.log { typical.exp() } else { typical };
        let sums = self
            .arguments
            .columns()
            .map(|arguments| distribution.moments_about(origin, self.scale.log, arguments));
        let [shift, square] = sums
            .fold([0.0; 2], |sum, part| [sum[0] + part[0], sum[1] + part[1]])
            .map(|sum| sum / self.arguments.cols() as f64);
        let finite = |value: f64| value.is_finite().then_some(value);
        let sd = finite(square - shift * shift)
            .map(|variance| self.scale.scale * variance.max(0.0).sqrt());
        (finite(self.scale.shift + self.scale.scale * (origin + shift)), sd)
    }

    /// The probabilities of less than `observed`, and of at most that.
    pub fn probabilities_below(&self, observed: f64) -> [f64; 2] {
        let Some(distribution) = &self.distribution else { return [f64::NAN; 2] };
        let (inner, [lower, upper]) = distribution.uncensored(self.arguments.col(0));
        let at_most = self.tail(inner, observed, 0, self.arguments.cols());
        let less = if inner.is_discrete {
            self.tail(inner, observed - 1.0, 0, self.arguments.cols())
        } else {
            at_most
        };
        [if observed <= lower { 0.0 } else { less }, if observed >= upper { 1.0 } else { at_most }]
    }

    fn tail(&self, distribution: &Distribution, x: f64, side: usize, draws: usize) -> f64 {
        self.arguments
            .columns()
            .take(draws)
            .map(|arguments| distribution.tails(x, arguments)[side])
            .sum::<f64>()
            / draws as f64
    }

    /// In the target's units.
    pub fn quantile(&self, probability: f64) -> f64 {
        let Some(distribution) = &self.distribution else {
            return quantile(&sorted(self.arguments.values().to_vec()), probability);
        };
        let (inner, [lower, upper]) = distribution.uncensored(self.arguments.col(0));
        let (draws, [typical, width]) = (self.arguments.cols(), inner.bulk(self.arguments.col(0)));
        let mut x = typical + width * normal_quantile(probability);
        if !(inner.is_normal() && draws == 1) {
            for draws in [ROUGH_DRAWS, draws].into_iter().filter(|&used| used <= draws) {
                x = self.solve(inner, probability, x, width, draws);
            }
        }
        self.scale.restore(x.max(lower).min(upper))
    }

    /// Newton's method on the first `draws`, kept inside a bracket. For counts, the least whole
    /// number with at least this probability at or below it.
    fn solve(
        &self,
        distribution: &Distribution,
        probability: f64,
        start: f64,
        width: f64,
        draws: usize,
    ) -> f64 {
        let (is_count, mut dense, mut slopes) =
            (distribution.is_discrete, distribution.clone(), [0.0; 1 + MAX_ARGUMENTS]);
        let (mut low, mut high) = (if is_count { -1.0 } else { f64::NEG_INFINITY }, f64::INFINITY);
        let (mut x, mut reach) = (
            if is_count { start.round().max(0.0) } else { start },
            if is_count { width.max(1.0) } else { width },
        );
        for _ in 0..MAX_ITERATIONS {
            let excess = if probability < 0.5 {
                self.tail(distribution, x, 0, draws) - probability
            } else {
                1.0 - probability - self.tail(distribution, x, 1, draws)
            };
            *(if excess < 0.0 { &mut low } else { &mut high }) = x;
            let density = self
                .arguments
                .columns()
                .take(draws)
                .map(|arguments| dense.log_density(x, arguments, &mut slopes).exp())
                .sum::<f64>()
                / draws as f64;
            let newton = x - (excess / density).clamp(-reach, reach);
            reach *= 2.0;
            if is_count && high - low <= 1.0 {
                return high;
            }
            // The error of a Newton step is about the square of the one before.
            if !is_count
                && excess.abs() < 1e-3 * probability.min(1.0 - probability)
                && (low..=high).contains(&newton)
            {
                return newton;
            }
            let next = if is_count { newton.ceil().min(high - 1.0).max(low + 1.0) } else { newton };
            x = match next {
                _ if low < next && next < high => next,
                _ if (high - low).is_finite() => 0.5 * (low + high),
                _ => x - reach.copysign(excess),
            };
        }
        x
    }

    /// A value in the target's units, under one draw.
    pub fn sample(&self, draw: usize, rng: &mut Rng) -> f64 {
        let arguments = self.arguments.col(draw % self.arguments.cols());
        self.distribution.as_ref().map_or(arguments[0], |distribution| {
            self.scale.restore(distribution.sample(arguments, rng))
        })
    }
}
