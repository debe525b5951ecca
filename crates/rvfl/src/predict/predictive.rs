//! One row's predictive distribution: a mixture of the likelihood over draws, or over the nodes of
//! a quadrature rule.

use rand::RngExt;
use rand::distr::weighted::WeightedIndex;
use rvfl_core::random::Rng;
use rvfl_core::stats::{
    Running, log_sum_exp, mean, normal_quantile, quantile, sd, softmax, sorted,
};
use rvfl_lang::{Family, Law, Support};
use rvfl_linalg::{Matrix, add_scaled, dot};
use rvfl_model::distribution::Distribution;
use rvfl_model::schema::Scale;
use std::sync::Arc;

/// Among many draws, a quantile is first found from this many, then polished on all.
const ROUGH_DRAWS: usize = 24;
const MAX_ITERATIONS: usize = 200;

#[derive(Debug, Clone)]
pub(crate) struct Predictive {
    /// Without one, each column is a plain value or the classes' logits.
    pub distribution: Option<Distribution>,
    /// A column for each component.
    pub arguments: Matrix,
    /// Of the components; `None` for draws, which are equally likely.
    pub probabilities: Option<Vec<f64>>,
    pub scale: Scale,
    /// What the weights add to a Normal's variance, where that is found exactly.
    pub latent_variance: f64,
    /// For ordered classes that are numbers. Such a target is observed as its number.
    pub class_values: Option<Arc<[f64]>>,
    /// The share of a plain value's draws that were left out, since it has no value under them.
    pub undefined: f64,
    pub support: crate::fit::Support,
}

impl Predictive {
    /// With equally likely components.
    pub fn new(distribution: Option<Distribution>, arguments: Matrix, scale: Scale) -> Self {
        Self {
            distribution,
            arguments,
            probabilities: None,
            scale,
            latent_variance: 0.0,
            class_values: None,
            undefined: 0.0,
            support: crate::fit::Support::ALL,
        }
    }

    /// For ordered classes that are numbers, each number with its probability, lowest first.
    fn numbered_classes(&self) -> Option<Vec<(f64, f64)>> {
        let mut classes: Vec<_> = self
            .class_values
            .as_ref()?
            .iter()
            .copied()
            .zip(self.class_probabilities(None))
            .collect();
        classes.sort_by(|a, b| a.0.total_cmp(&b.0));
        Some(classes)
    }

    /// Leaves out the draws under which a plain value is not finite, unless that is all of them.
    pub fn drop_undefined(&mut self) {
        if self.distribution.is_some() || self.arguments.is_finite() {
            return;
        }
        let defined: Vec<f64> =
            self.arguments.values().iter().copied().filter(|value| value.is_finite()).collect();
        if !defined.is_empty() {
            self.undefined = 1.0 - defined.len() as f64 / self.arguments.cols() as f64;
            self.arguments = Matrix::new(1, defined.len(), defined);
        }
    }

    /// The mean or, where there is none, the median.
    pub fn point(&self) -> f64 {
        self.moments().0.unwrap_or_else(|| self.quantile(0.5))
    }

    /// Whether a condition censors this row on the left, and whether one does on the right.
    pub fn censoring(&self) -> [bool; 2] {
        self.distribution.as_ref().map_or([false; 2], |own| own.conditions(self.arguments.col(0)))
    }
    /// Turns Normal components into Student-t ones, whose scales are `stretch` times the sds.
    pub fn studentize(&mut self, nu: f64, stretch: f64) {
        let student = |normal: &[f64]| [nu, normal[0], stretch * normal[1]];
        let arguments = self.arguments.columns().flat_map(student).collect();
        self.arguments = Matrix::new(3, self.arguments.cols(), arguments);
        self.distribution = Distribution::new(&Law::Family(Family::StudentT, vec![0; 3]));
    }

    /// The first `count` components' arguments, each with its probability.
    fn components(&self, count: usize) -> impl Iterator<Item = (f64, &[f64])> {
        let probability = move |own: usize| {
            self.probabilities.as_ref().map_or(1.0 / count as f64, |all| all[own])
        };
        (0..count).map(move |own| (probability(own), self.arguments.col(own)))
    }

    fn all(&self) -> impl Iterator<Item = (f64, &[f64])> {
        self.components(self.arguments.cols())
    }

    /// `is_likelihood` also asks that the arguments suit the distribution.
    pub fn is_valid(&self, is_likelihood: bool) -> bool {
        let Some(distribution) = self.distribution.as_ref().filter(|_| is_likelihood) else {
            return self.arguments.is_finite();
        };
        let is_valid = |arguments: &[f64]| {
            let [typical, width] = distribution.bulk(arguments);
            let typical = if distribution.is_discrete() { typical.round() } else { typical };
            typical.is_finite()
                && width.is_finite()
                && !distribution.log_density(typical, arguments).is_nan()
        };
        if !distribution.has_separate_domains() {
            return self.arguments.columns().all(is_valid);
        }
        // The total order puts any NaN at one end too.
        (0..self.arguments.rows()).all(|argument| {
            let order = |a: &&[f64], b: &&[f64]| a[argument].total_cmp(&b[argument]);
            [self.arguments.columns().min_by(order), self.arguments.columns().max_by(order)]
                .into_iter()
                .flatten()
                .all(is_valid)
        })
    }

    /// The mean and sd in the target's units, where they exist.
    pub fn moments(&self) -> (Option<f64>, Option<f64>) {
        if let Some(classes) = self.numbered_classes() {
            let mean: f64 = classes.iter().map(|(value, probability)| probability * value).sum();
            let variance: f64 = classes
                .iter()
                .map(|(value, probability)| probability * (value - mean).powi(2))
                .sum();
            return (Some(mean), Some(variance.sqrt()));
        }
        let Some(distribution) = &self.distribution else {
            return (
                Some(self.support.nearest(mean(self.arguments.values()))),
                Some(sd(self.arguments.values())),
            );
        };
        // Moments are taken about a nearby value, so that an offset costs no digits.
        let first = self.arguments.col(0);
        let [lower, upper] = distribution.uncensored(first).1;
        let typical = distribution.bulk(first)[0].max(lower).min(upper);
        let origin = if self.scale.log { typical.exp() } else { typical };
        let [shift, square] = self.all().fold([0.0; 2], |sums, (probability, arguments)| {
            let own = distribution.moments_about(origin, self.scale.log, arguments);
            [sums[0] + probability * own[0], sums[1] + probability * own[1]]
        });
        let finite = |value: f64| value.is_finite().then_some(value);
        let sd = finite(square - shift * shift)
            .map(|variance| self.scale.scale * variance.max(0.0).sqrt());
        (
            finite(self.scale.shift + self.scale.scale * (origin + shift))
                .map(|mean| self.support.nearest(mean)),
            sd,
        )
    }

    /// The mean under each component, as plain values in the target's units. Classes that are not numbers
    /// have the event's probability, or a row for each one's.
    pub fn component_means(&self, event: Option<usize>) -> Self {
        let mut means = Vec::with_capacity(self.arguments.cols());
        for arguments in self.arguments.columns() {
            match (&self.distribution, &self.class_values, event) {
                (_, Some(values), _) => {
                    means.push(dot(values, &self.classes_under(arguments, None)))
                }
                (None, ..) => means.extend(self.classes_under(arguments, None)),
                (Some(distribution), _, Some(_)) => {
                    means.push(distribution.tails(0.0, arguments)[1].min(1.0))
                }
                (Some(distribution), _, None) => {
                    let [mean, _] = distribution.moments_about(0.0, self.scale.log, arguments);
                    means.push(self.scale.shift + self.scale.scale * mean);
                }
            }
        }
        let draws = self.arguments.cols();
        Self::new(None, Matrix::new(means.len() / draws, draws, means), Scale::IDENTITY)
    }

    /// The probabilities of at most `y`, in the target's units, and of more.
    pub fn tails(&self, y: f64) -> [f64; 2] {
        let split = |weighted: &mut dyn Iterator<Item = (f64, f64)>| {
            let mut tails = [0.0; 2];
            weighted.for_each(|(value, probability)| tails[usize::from(value > y)] += probability);
            tails.map(|own| own / (tails[0] + tails[1]))
        };
        match (self.numbered_classes(), &self.distribution) {
            _ if y < self.support.0[0] => [0.0, 1.0],
            _ if y >= self.support.0[1] => [1.0, 0.0],
            (Some(classes), _) => split(&mut classes.into_iter()),
            (None, None) => split(&mut self.all().map(|(probability, own)| (own[0], probability))),
            (None, Some(distribution)) => {
                let (inner, [lower, upper]) = distribution.uncensored(self.arguments.col(0));
                match self.scale.observe(y) {
                    x if x.is_nan() || x < lower || x == f64::NEG_INFINITY => [0.0, 1.0],
                    x if x >= upper => [1.0, 0.0],
                    x => {
                        [0, 1].map(|side| self.tail(inner, x, side, self.arguments.cols()).min(1.0))
                    }
                }
            }
        }
    }

    /// At `y` in the target's units, which may lie outside the support. `None` for a plain value's draws.
    pub fn log_density_at(&self, y: f64) -> Option<f64> {
        let Some(distribution) = &self.distribution else {
            return self.class_values.as_ref().map(|_| self.log_density(y));
        };
        let x = self.scale.observe(y);
        let (inner, [lower, upper]) = distribution.uncensored(self.arguments.col(0));
        let is_possible = x.is_finite()
            && (lower..=upper).contains(&x)
            && (!inner.is_discrete() || x.fract() == 0.0)
            && match inner.support {
                Support::Positive | Support::Count => x >= 0.0,
                Support::Unit => (0.0..=1.0).contains(&x),
                _ => true,
            };
        Some(
            Some(x)
                .filter(|_| is_possible)
                .map(|x| self.log_density(x))
                .filter(|own| !own.is_nan())
                .unwrap_or(f64::NEG_INFINITY),
        )
    }

    /// Under each component, in the target's units.
    pub fn log_densities(&self, observed: f64) -> Vec<f64> {
        let class = match &self.class_values {
            Some(values) => values.iter().position(|value| *value == observed),
            None => Some(observed as usize),
        };
        // A probability is the same in any units.
        let jacobian =
            if self.has_mass_at(observed) { 0.0 } else { self.scale.log_jacobian(observed) };
        let of = |arguments: &[f64]| match &self.distribution {
            Some(distribution) => distribution.log_density(observed, arguments) + jacobian,
            None => {
                class.map_or(f64::NEG_INFINITY, |class| arguments[class] - log_sum_exp(arguments))
            }
        };
        self.arguments.columns().map(of).collect()
    }

    pub fn log_density(&self, observed: f64) -> f64 {
        let mut terms = self.log_densities(observed);
        terms
            .iter_mut()
            .zip(self.all())
            .for_each(|(term, (probability, _))| *term += probability.ln());
        log_sum_exp(&terms)
    }

    /// Whether [`Self::log_density`] is a probability at this value.
    pub fn has_mass_at(&self, observed: f64) -> bool {
        let Some(distribution) = &self.distribution else { return true };
        let (inner, [lower, upper]) = distribution.uncensored(self.arguments.col(0));
        inner.is_discrete()
            || inner.has_mass_at_zero() && observed == 0.0
            || !(lower < observed && observed < upper)
            || self.censoring() != [false; 2]
    }

    /// The log probability that the target rounds to this value, if that is a whole number. `None` also
    /// where a condition censors it.
    pub fn log_probability_of_whole(&self, observed: f64) -> Option<f64> {
        /// What scaling the target and back may lose.
        const ROUNDING: f64 = 1e-9;
        let y = self.scale.restore(observed);
        if (y - y.round()).abs() > ROUNDING * y.abs().max(1.0) || self.censoring() != [false; 2] {
            return None;
        }
        if self.distribution.as_ref().is_none_or(Distribution::is_discrete) {
            return Some(self.log_density(observed));
        }
        let [from, to] = [y - 0.5, y + 0.5].map(|own| self.tails(own));
        // The smaller tails keep their digits. Where even they underflow, the density will do.
        let probability = if to[0] < 0.5 { to[0] - from[0] } else { from[1] - to[1] };
        Some(if probability.is_normal() { probability.ln() } else { self.log_density(observed) })
    }

    /// Under one component. `event` is a Bernoulli's.
    fn classes_under(&self, arguments: &[f64], event: Option<usize>) -> Vec<f64> {
        let Some(distribution) = &self.distribution else {
            let mut logits = arguments.to_vec();
            softmax(&mut logits);
            return logits;
        };
        let mut tails = distribution.tails(0.0, arguments);
        tails.rotate_left(usize::from(event == Some(0)));
        tails.to_vec()
    }

    pub fn class_probabilities(&self, event: Option<usize>) -> Vec<f64> {
        let mut sums =
            vec![0.0; if self.distribution.is_some() { 2 } else { self.arguments.rows() }];
        self.all().for_each(|(probability, own)| {
            add_scaled(&mut sums, probability, &self.classes_under(own, event))
        });
        // Rounding may carry a sum past 1.
        sums.into_iter().map(|sum| sum.min(1.0)).collect()
    }

    /// The probabilities of less than `observed`, and of at most that.
    pub fn probabilities_below(&self, observed: f64) -> [f64; 2] {
        if let Some(classes) = self.numbered_classes() {
            let total = |holds: fn(&f64, &f64) -> bool| {
                classes.iter().filter(|own| holds(&own.0, &observed)).map(|own| own.1).sum()
            };
            return [total(f64::lt), total(f64::le)];
        }
        let Some(distribution) = &self.distribution else { return [f64::NAN; 2] };
        let (inner, [lower, upper]) = distribution.uncensored(self.arguments.col(0));
        let cdf = |x: f64| self.tail(inner, x, 0, self.arguments.cols());
        let at_most = cdf(observed);
        let less = match inner.is_discrete() {
            true => cdf(observed - 1.0),
            false if observed == 0.0 && inner.has_mass_at_zero() => 0.0,
            false => at_most,
        };
        let [least, most] = self.support.0.map(|y| self.scale.observe(y));
        [
            if observed <= lower.max(least) { 0.0 } else { less },
            if observed >= upper.min(most) { 1.0 } else { at_most },
        ]
    }

    fn tail(&self, distribution: &Distribution, x: f64, side: usize, count: usize) -> f64 {
        self.components(count)
            .map(|(probability, own)| probability * distribution.tails(x, own)[side])
            .sum()
    }

    /// In the target's units.
    pub fn quantile(&self, probability: f64) -> f64 {
        self.support.nearest(self.unbounded_quantile(probability))
    }

    fn unbounded_quantile(&self, probability: f64) -> f64 {
        if let Some(classes) = self.numbered_classes() {
            let mut total = 0.0;
            let reaching = classes.iter().find(|(_, own)| {
                total += own;
                total >= probability
            });
            return reaching.unwrap_or(&classes[classes.len() - 1]).0;
        }
        let Some(distribution) = &self.distribution else {
            return quantile(&sorted(self.arguments.values().to_vec()), probability);
        };
        let (inner, [lower, upper]) = distribution.uncensored(self.arguments.col(0));
        let count = self.arguments.cols();
        if inner.has_mass_at_zero() && self.tail(inner, 0.0, 0, count) >= probability {
            return 0.0;
        }
        if self.probabilities.is_none()
            && let Some(x) = inner.quantile_by_recursion(&self.arguments, probability)
        {
            return self.scale.restore(x.max(lower).min(upper));
        }
        let [typical, width] = match self.probabilities {
            None => inner.bulk(self.arguments.col(0)),
            Some(_) => self.bulk(inner),
        };
        let mut x = typical + width * normal_quantile(probability);
        if self.probabilities.is_none() && count >= ROUGH_DRAWS {
            x = self.solve(inner, probability, x, width, ROUGH_DRAWS);
        }
        if !(inner.is_normal() && count == 1) {
            x = self.solve(inner, probability, x, width, count);
        }
        self.scale.restore(x.max(lower).min(upper))
    }

    /// A value in the bulk, as the model observes it.
    pub fn typical(&self) -> f64 {
        self.distribution
            .as_ref()
            .map_or_else(|| self.point(), |distribution| self.bulk(distribution)[0])
    }

    /// As [`Distribution::core`], of all components together.
    pub fn core(&self) -> Option<[f64; 2]> {
        let distribution = self.distribution.as_ref()?;
        let merge = |all: Running, (probability, own): (f64, &[f64])| {
            let [centre, sd] = distribution.core(own)?;
            Some(all.merged(Running::from_moments(probability, centre, sd * sd)))
        };
        self.all().try_fold(Running::default(), merge).map(|all| [all.mean, all.variance().sqrt()])
    }

    /// A typical value and a rough width, of all components together.
    fn bulk(&self, distribution: &Distribution) -> [f64; 2] {
        let bulks = || self.all().map(|(probability, own)| (probability, distribution.bulk(own)));
        let centre: f64 = bulks().map(|(probability, [own, _])| probability * own).sum();
        let square = |(probability, [own, width]): (f64, [f64; 2])| {
            probability * ((own - centre).powi(2) + width * width)
        };
        [centre, bulks().map(square).sum::<f64>().sqrt()]
    }

    /// Newton's method on the first `count` components, kept inside a bracket. For counts, the
    /// least whole number with at least this probability at or below it.
    fn solve(
        &self,
        distribution: &Distribution,
        probability: f64,
        start: f64,
        width: f64,
        count: usize,
    ) -> f64 {
        let is_count = distribution.is_discrete();
        let least = if distribution.support == Support::Integer { f64::NEG_INFINITY } else { 0.0 };
        let mut low = if is_count { least - 1.0 } else { f64::NEG_INFINITY };
        let mut high = f64::INFINITY;
        let mut x = if is_count { start.round().max(least) } else { start };
        let mut reach = if is_count { width.max(1.0) } else { width };
        for _ in 0..MAX_ITERATIONS {
            let excess = match probability < 0.5 {
                true => self.tail(distribution, x, 0, count) - probability,
                false => 1.0 - probability - self.tail(distribution, x, 1, count),
            };
            *(if excess < 0.0 { &mut low } else { &mut high }) = x;
            let density: f64 = self
                .components(count)
                .map(|(share, own)| share * distribution.log_density(x, own).exp())
                .sum();
            // One count less would fall short by this count's own probability.
            if is_count && (high - low <= 1.0 || (0.0..density).contains(&excess)) {
                return high;
            }
            let newton = x - (excess / density).clamp(-reach, reach);
            reach *= 2.0;
            // The error of a Newton step is about the square of the one before.
            let is_close = excess.abs() < 1e-3 * probability.min(1.0 - probability);
            if !is_count && is_close && (low..=high).contains(&newton) {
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

    /// A value in the target's units, under one of its draws.
    pub fn sample(&self, draw: usize, rng: &mut Rng) -> f64 {
        if let Some(values) = &self.class_values {
            return values[self.sample_class(draw, None, rng)];
        }
        let arguments = self.arguments.col(draw % self.arguments.cols());
        self.support.nearest(self.distribution.as_ref().map_or(arguments[0], |distribution| {
            self.scale.restore(distribution.sample(arguments, rng))
        }))
    }

    /// As [`Self::sample`], for a class.
    pub fn sample_class(&self, draw: usize, event: Option<usize>, rng: &mut Rng) -> usize {
        let probabilities =
            self.classes_under(self.arguments.col(draw % self.arguments.cols()), event);
        rng.sample(WeightedIndex::new(probabilities).expect("the probabilities were checked"))
    }
}
