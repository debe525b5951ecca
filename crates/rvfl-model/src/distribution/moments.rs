//! The first two moments of any [`Distribution`].

use super::composite::{Form, mixed};
use super::quadrature::{self, Integrand, Node};
use super::{Distribution, Numerics};
use crate::number::Entrywise;
use rvfl_lang::Support;

const WHOLE_LINE: [f64; 2] = [f64::NEG_INFINITY, f64::INFINITY];

impl Distribution {
    /// The means of v − `origin` and of its square, where v is the value or, if `exponentiate`, its
    /// exponential. One that does not exist is not finite.
    pub fn moments_about(&self, origin: f64, exponentiate: bool, arguments: &[f64]) -> [f64; 2] {
        let arguments = &arguments[..self.arity];
        let summed = |nodes: Vec<Node>| {
            let mut sums = [0.0; 2];
            for node in nodes {
                let mass = node.weight * node.log_density.exp();
                let value = if exponentiate { node.x.exp() } else { node.x } - origin;
                if mass > 0.0 {
                    sums = [sums[0] + mass * value, sums[1] + mass * value * value];
                }
            }
            sums
        };
        // With a side left open, a moment exists only if the whole distribution's does.
        let where_they_exist = |sums: [f64; 2], whole: &Self, [lower, upper]: [f64; 2]| {
            let is_bounded_below =
                lower.is_finite() || exponentiate || whole.support != Support::Real;
            if upper.is_finite() && is_bounded_below {
                return sums;
            }
            let whole = whole.moments_about(origin, exponentiate, arguments);
            std::array::from_fn(|i| if whole[i].is_finite() { sums[i] } else { f64::NAN })
        };
        match &self.form {
            Form::Family(family) => {
                let [mean, variance] = if exponentiate {
                    let [once, twice] = [1.0, 2.0].map(|t| family.cumulant(t, arguments));
                    [once.exp(), (2.0 * once).exp() * (twice - 2.0 * once).exp_m1()]
                } else {
                    family.moments(arguments)
                };
                [mean - origin, variance + (mean - origin).powi(2)]
            }
            Form::Custom(_) => summed(self.nodes(WHOLE_LINE, arguments)),
            Form::WithZeros(own) => own.moments_about(origin, arguments),
            Form::Mixture(parts) => {
                mixed(parts, arguments, |part, own| part.moments_about(origin, exponentiate, own))
            }
            Form::Truncated(own) => where_they_exist(
                summed(self.nodes(WHOLE_LINE, arguments)),
                &own.0,
                self.last_two(arguments),
            ),
            Form::Censored(_) => match self.uncensored(arguments) {
                (inner, WHOLE_LINE) => inner.moments_about(origin, exponentiate, arguments),
                (inner, bounds) => {
                    where_they_exist(summed(inner.censored_nodes(bounds, arguments)), inner, bounds)
                }
            },
        }
    }

    /// Those between the bounds, and one at each for the tail beyond it.
    fn censored_nodes(&self, [lower, upper]: [f64; 2], arguments: &[f64]) -> Vec<Node> {
        let last = self.just_below(upper);
        let mut nodes = self
            .nodes([if self.is_discrete() { lower.floor() + 1.0 } else { lower }, last], arguments);
        for (side, (x, edge)) in [(lower, lower), (upper, last)].into_iter().enumerate() {
            if x.is_finite() {
                nodes.push(Node { x, weight: self.tails(edge, arguments)[side], log_density: 0.0 });
            }
        }
        nodes
    }

    /// Quadrature nodes for the values in `range`.
    fn nodes(&self, range: [f64; 2], arguments: &[f64]) -> Vec<Node> {
        let arguments = &arguments[..self.arity];
        let scaled = |nodes: Vec<Node>, log_factor: f64| {
            nodes
                .into_iter()
                .map(move |node| Node { log_density: node.log_density + log_factor, ..node })
        };
        match &self.form {
            Form::Custom(own) => own.integrand(arguments).nodes(range),
            Form::Mixture(parts) => {
                let (first, second) = arguments[1..].split_at(parts[0].arity);
                let first = scaled(parts[0].nodes(range, first), arguments[0].ln());
                first
                    .chain(scaled(parts[1].nodes(range, second), (-arguments[0]).ln_1p()))
                    .collect()
            }
            Form::Truncated(own) => {
                let [lower, upper] = self.last_two(arguments);
                let nodes = own.0.nodes([range[0].max(lower), range[1].min(upper)], arguments);
                scaled(nodes, -own.at(arguments)).collect()
            }
            _ => Integrand {
                log_density: |x| self.log_density(x, arguments),
                support: self.support,
                ends: quadrature::ends(self.support, arguments),
                bulk: self.bulk(arguments),
                panel: quadrature::COARSE_PANEL,
            }
            .nodes(range),
        }
    }
}
