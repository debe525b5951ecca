//! `Tweedie(log_mean, dispersion, power)`, for a power between 1 and 2: a Poisson number of Gamma amounts. Its variance is
//! dispersion · mean^power. The density is summed outwards from its largest term (Dunn and Smyth 2005).

use super::special::gamma_tails;
use super::{Numerics, draw, unpack};
use crate::number::{Entrywise, Real, Scalar};
use rvfl_core::random::Rng;

/// Terms are summed over so many of their sds on each side, and this many more, which a small count's skew needs.
const REACH: f64 = 9.0;

#[derive(Clone)]
pub(super) struct Tweedie;

/// The Poisson's rate, and each Gamma's shape and rate.
struct Compound<S> {
    events: S,
    shape: S,
    rate: S,
}

impl<S: Scalar> Compound<S> {
    /// `None` if the arguments are impossible.
    fn new(arguments: &[S]) -> Option<Self> {
        let [log_mean, dispersion, power] = unpack(arguments);
        let (above, below) = (power - 1.0, -power + 2.0);
        [above, below, dispersion].iter().all(|own| own.value() > 0.0).then(|| Self {
            events: (log_mean * below).exp() / (dispersion * below),
            shape: below / above,
            rate: (-log_mean * above).exp() / (dispersion * above),
        })
    }

    fn log_chance(&self, count: f64) -> S {
        self.events.ln() * count - self.events - libm::lgamma(count + 1.0)
    }
}

/// The counts from 1 up that matter, and the stride between them. A smooth summand sampled twice in each of its `finest`
/// sds sums as exactly as if none were skipped.
fn counts(centre: f64, sd: f64, finest: f64) -> (impl Iterator<Item = f64> + Clone, f64) {
    /// For the wild arguments that a search may try.
    const MOST: f64 = 2_000.0;
    let reach = REACH * (sd + 1.0);
    let stride = (0.5 * finest).max(2.0 * reach / MOST).floor().max(1.0);
    let stride = if centre > reach { stride } else { 1.0 };
    let first = (centre - reach).round().max(1.0);
    let steps = ((centre + reach - first) / stride).min(MOST) as usize;
    ((0..=steps).map(move |step| first + stride * step as f64), stride)
}

impl Entrywise for Tweedie {
    fn at<S: Scalar>(&self, operands: &[S]) -> S {
        let [x, _, dispersion, power] = unpack(operands);
        let Some(compound) = Compound::new(&operands[1..]) else { return S::from(f64::NAN) };
        if x.value() == 0.0 {
            return -compound.events;
        }
        let (dispersion, power) = (dispersion.value(), power.value());
        let peak = x.value().powf(2.0 - power) / (dispersion * (2.0 - power));
        let sd = (peak * (power - 1.0)).sqrt();
        let log_amount = (compound.rate * x).ln();
        let term = |count: f64| {
            compound.log_chance(count) + compound.shape * count * log_amount
                - (compound.shape * count).ln_gamma()
        };
        let (counts, stride) = counts(peak, sd, sd);
        let terms: Vec<S> = counts.map(term).collect();
        let top = terms.iter().map(|term| term.value()).fold(f64::NEG_INFINITY, f64::max);
        let sum = terms.into_iter().fold(S::from(0.0), |sum, term| sum + (term - top).exp());
        (sum * stride).ln() + top - compound.rate * x - x.ln()
    }
}

impl Numerics for Tweedie {
    fn log_density<T: Real>(&self, x: T, arguments: &[T]) -> T {
        T::entrywise(self, &[&[x], arguments].concat())
    }

    fn supports<T: Real>(&self, x: &T, _: &[T]) -> bool {
        x.all(|x| x >= 0.0)
    }

    fn tails<S: Scalar>(&self, x: S, arguments: &[S]) -> [S; 2] {
        let Some(compound) = Compound::new(arguments) else { return [S::from(f64::NAN); 2] };
        if x.value() < 0.0 {
            return [0.0, 1.0].map(S::from);
        }
        let events = compound.events.value();
        let (counts, stride) =
            counts(events, events.sqrt(), (events / (1.0 + compound.shape.value())).sqrt());
        counts.fold([(-compound.events).exp(), S::from(0.0)], |sums, count| {
            let (chance, tails) = (
                compound.log_chance(count).exp() * stride,
                gamma_tails(compound.shape * count, compound.rate * x),
            );
            [sums[0] + chance * tails[0], sums[1] + chance * tails[1]]
        })
    }

    fn sample(&self, arguments: &[f64], rng: &mut Rng) -> f64 {
        let Some(Compound { events, shape, rate }) = Compound::new(arguments) else {
            return f64::NAN;
        };
        match draw(rand_distr::Poisson::new(events), rng) {
            0.0 => 0.0,
            count => draw(rand_distr::Gamma::new(count * shape, rate.recip()), rng),
        }
    }

    fn moments(&self, arguments: &[f64]) -> [f64; 2] {
        let [log_mean, dispersion, power] = unpack(arguments);
        [log_mean.exp(), dispersion * (log_mean * power).exp()]
    }
}
