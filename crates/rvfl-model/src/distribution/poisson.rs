//! `Poisson(log_rate)`.

use super::special::{gamma_tails, ln_gamma, times_log};
use super::{Numerics, draw, unpack};
use crate::number::{Real, Scalar};
use rvfl_core::random::Rng;

pub(super) struct Poisson;

impl Numerics for Poisson {
    fn log_density<T: Real>(&self, x: T, arguments: &[T]) -> T {
        let [log_rate] = unpack(arguments);
        times_log(x.clone(), log_rate.clone()) - log_rate.exp() - ln_gamma(x + 1.0)
    }

    fn tails<S: Scalar>(&self, x: S, arguments: &[S]) -> [S; 2] {
        if x.value() < 0.0 {
            return [0.0, 1.0].map(S::from);
        }
        let [above, at_most] = gamma_tails(S::from(x.value().floor() + 1.0), arguments[0].exp());
        [at_most, above]
    }

    fn sample(&self, arguments: &[f64], rng: &mut Rng) -> f64 {
        match arguments[0].exp() {
            0.0 => 0.0,
            // Beyond the sampler's limit, the skew is under a billionth.
            rate if rate > rand_distr::Poisson::<f64>::MAX_LAMBDA => {
                rate * (1.0 + draw(rand_distr::Normal::new(0.0, rate.sqrt().recip()), rng))
            }
            rate => draw(rand_distr::Poisson::new(rate), rng),
        }
    }

    fn moments(&self, arguments: &[f64]) -> [f64; 2] {
        [arguments[0].exp(); 2]
    }

    fn location(&self) -> Option<usize> {
        Some(0)
    }
}

#[test]
fn a_rate_beyond_the_samplers_limit_still_gives_a_count() {
    let count = Poisson.sample(&[50.0], &mut rvfl_core::random::stream(0, "test", 0));
    assert!((count / 50_f64.exp() - 1.0).abs() < 1e-9);
}
