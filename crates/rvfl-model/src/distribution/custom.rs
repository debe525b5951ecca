//! A user's distribution. All but its log density is found by summing or integrating that.

use super::quadrature::{self, Integrand};
use crate::number::{Entrywise, Scalar};
use rand::RngExt;
use rvfl_core::random::Rng;
use rvfl_lang::{CustomLaw, MAX_ARGUMENTS, Support};
use std::sync::Arc;

#[derive(Debug, Clone)]
pub(super) struct Custom(pub Arc<dyn CustomLaw>);

impl Custom {
    fn log_density<S: Scalar>(&self, x: S, arguments: &[S]) -> S {
        let is_supported = match self.0.support() {
            Support::Positive => x.value() > 0.0,
            Support::Unit => x.value() > 0.0 && x.value() < 1.0,
            Support::Count => x.value() >= 0.0,
            _ => true,
        };
        if !is_supported {
            return S::from(f64::NEG_INFINITY);
        }
        let mut operands = [[0.0; 2]; 1 + MAX_ARGUMENTS];
        for (own, given) in operands.iter_mut().zip([&x].into_iter().chain(arguments)) {
            *own = [given.value(), given.slope()];
        }
        let count = 1 + arguments.len();
        if operands.iter().all(|[_, slope]| *slope == 0.0) {
            return S::from(self.0.log_density(&operands.map(|[value, _]| value)[..count]));
        }
        let [value, slope] = self.0.log_density_and_slope(&operands[..count]);
        S::with_slope(value, slope)
    }

    pub fn integrand<'a>(&'a self, arguments: &'a [f64]) -> Integrand<impl Fn(f64) -> f64 + 'a> {
        let support = self.0.support();
        Integrand {
            log_density: move |x| self.log_density(x, arguments),
            ends: quadrature::ends(support, arguments),
            bulk: self.0.bulk(arguments),
            panel: quadrature::FINE_PANEL,
            support,
        }
    }

    /// The tail that points away from the bulk is summed, and the other is the rest.
    pub fn tails<S: Scalar>(&self, x: S, arguments: &[S]) -> [S; 2] {
        let values: Vec<f64> = arguments.iter().map(|own| own.value()).collect();
        let integrand = self.integrand(&values);
        let is_discrete = integrand.support.is_discrete();
        let side = if x.value() < integrand.bulk[0] { -1.0 } else { 1.0 };
        let range = match side < 0.0 {
            true => [f64::NEG_INFINITY, x.value()],
            false if is_discrete => [x.value().floor() + 1.0, f64::INFINITY],
            false => [x.value(), f64::INFINITY],
        };
        let has_slopes = arguments.iter().any(|own| own.slope() != 0.0);
        let mut outer = S::from(0.0);
        for node in integrand.nodes(range) {
            let log_density = match has_slopes {
                true => self.log_density(S::from(node.x), arguments),
                false => S::from(node.log_density),
            };
            outer = outer + log_density.exp() * node.weight;
        }
        if x.slope() != 0.0 && !is_discrete {
            let density = (integrand.log_density)(x.value()).exp();
            outer = outer + S::with_slope(0.0, -side * density * x.slope());
        }
        super::special::by_side(side, outer)
    }

    pub fn sample(&self, arguments: &[f64], rng: &mut Rng) -> f64 {
        let level: f64 = rng.random();
        let is_reached = |x: f64| self.tails(x, arguments)[0] > level;
        quadrature::first_value(self.0.bulk(arguments), self.0.support().is_discrete(), is_reached)
    }
}

/// The log density, of the value and the arguments.
impl Entrywise for Custom {
    fn at<S: Scalar>(&self, operands: &[S]) -> S {
        self.log_density(operands[0], &operands[1..])
    }
}
