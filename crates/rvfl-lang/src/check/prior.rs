//! Declares a parameter: its axes, its prior and its map from the real line.

use super::law::{Place, distribution_call};
use super::{Binding, Checker};
use crate::diagnostic::{Checked, error};
use crate::syntax::{Declared, Expr, Statement};
use crate::{Axis, Binary, Law, NodeId, Op, Parameter, ProcessKind, Shape, Support, Unary};
use proc_macro2::Span;

/// The ends of a support; `None` where it has none.
type Bounds = [Option<NodeId>; 2];

impl Checker<'_> {
    pub(super) fn prior(
        &mut self,
        declared: &[Declared],
        law: &Expr,
        statement: &Statement,
    ) -> Checked<()> {
        // First, so that `y ~ …` is told about `observe` before anything else.
        if let Some(known) = declared.iter().find(|own| self.names.contains_key(&own.name.text)) {
            return self.declare(&known.name, Binding::Target);
        }
        let call = distribution_call(law)?;
        let is_built_in = self.registry.law(&call.name.text).is_none();
        match (call.name.text.as_str(), declared) {
            ("LKJ", [only]) if is_built_in && only.axes.is_empty() => {
                self.lkj(&only.name, call, statement)
            }
            ("MultiNormal", [_, _, ..]) => self.multi_normal(declared, call, statement),
            (_, [Declared { name, axes }])
                if let [length] = &axes[..]
                    && length.text.parse::<f64>().is_ok()
                    && self.lookup(&length.text).is_none() =>
            {
                self.vector(name, length, law, statement)
            }
            ("Dirichlet", [Declared { name, axes }]) if is_built_in => {
                self.simplex_over(name, self.declared_shape(axes)?, call, statement)
            }
            (prior, [Declared { name, axes }])
                if is_built_in && ProcessKind::NAMES.contains(&prior) =>
            {
                self.process(name, self.declared_shape(axes)?, call, statement)
            }
            (_, [Declared { name, axes }]) => {
                let shape = self.declared_shape(axes)?;
                let prior = self.law(law, &mut Place::Prior(shape))?;
                let value = match shape.axis.map().is_some_and(|map| self.monotone.contains(&map)) {
                    true => self.positive_weights(&name.text, shape, prior, statement, law.span)?,
                    false => self.parameter(&name.text, shape, prior, statement, law.span)?,
                };
                self.declare(name, Binding::Value(value))
            }
            _ => error(
                law.span,
                "several parameters can share only the prior `MultiNormal(means, sds, rho)`",
            ),
        }
    }

    /// Adds one to the program, and returns its value.
    pub(super) fn parameter(
        &mut self,
        name: &str,
        shape: Shape,
        prior: Law,
        statement: &Statement,
        span: Span,
    ) -> Checked<NodeId> {
        let bounds = self.bounds(&prior, span)?;
        self.parameter_within(name, shape, prior, bounds, statement, span)
    }

    /// As [`Self::parameter`], between bounds that need not be its prior's.
    pub(super) fn parameter_within(
        &mut self,
        name: &str,
        shape: Shape,
        prior: Law,
        bounds: Bounds,
        statement: &Statement,
        span: Span,
    ) -> Checked<NodeId> {
        let index = self.program.parameters.len();
        let free = self.node(Op::Unconstrained(index), shape);
        let (constrained, log_jacobian) = match (shape.axis, bounds) {
            (Axis::Thresholds, [None, None]) => (
                self.node(Op::Increasing(free), shape),
                Some(self.node(Op::AllButFirst(free), shape)),
            ),
            (Axis::Thresholds, _) => {
                return error(
                    span,
                    "thresholds need a prior on the whole line, such as `Normal(0, 5)`",
                );
            }
            (_, [None, None]) => (free, None),
            (_, [Some(low), Some(high)]) => self.squash(free, low, high, span)?,
            (_, [Some(low), None]) => (self.beyond(low, Binary::Add, free, span)?, Some(free)),
            (_, [None, Some(high)]) => {
                (self.beyond(high, Binary::Subtract, free, span)?, Some(free))
            }
        };
        let value = self.node(Op::Parameter(index, constrained), shape);
        self.program.parameters.push(Parameter {
            name: name.to_owned(),
            shape,
            prior,
            value,
            log_jacobian,
            statement: statement.text.clone(),
        });
        Ok(value)
    }

    pub(super) fn bounds(&mut self, law: &Law, span: Span) -> Checked<Bounds> {
        Ok(match (law, law.support()) {
            (Law::Truncated(inner, lower, upper), _) => {
                let mut bounds = self.bounds(inner, span)?;
                for (own, (given, tighter)) in
                    bounds.iter_mut().zip([(*lower, Binary::Max), (*upper, Binary::Min)])
                {
                    if !self.program.constant(given).is_some_and(f64::is_infinite) {
                        *own = Some(
                            own.map_or(Ok(given), |own| self.binary(tighter, own, given, span))?,
                        );
                    }
                }
                if let [Some(low), Some(high)] = bounds.map(|own| self.program.constant(own?))
                    && low >= high
                {
                    return error(span, "the distribution has no values between these bounds");
                }
                bounds
            }
            (Law::Mixture(_, first, second), _) => {
                let [first, second] = [self.bounds(first, span)?, self.bounds(second, span)?];
                let mut wider = |side: usize, pick: fn(f64, f64) -> f64| {
                    let end = pick(
                        self.program.constant(first[side]?)?,
                        self.program.constant(second[side]?)?,
                    );
                    Some(self.number(end))
                };
                [wider(0, f64::min), wider(1, f64::max)]
            }
            (Law::Family(_, ends), Support::Interval) => [Some(ends[0]), Some(ends[1])],
            (_, Support::Unit) => [0.0, 1.0].map(|end| Some(self.number(end))),
            (_, Support::Positive) => [Some(self.number(0.0)), None],
            _ => [None, None],
        })
    }

    /// bound ± exp(free).
    fn beyond(&mut self, bound: NodeId, side: Binary, free: NodeId, span: Span) -> Checked<NodeId> {
        let distance = self.unary(Unary::Exp, free);
        match (side, self.program.constant(bound)) {
            (Binary::Add, Some(0.0)) => Ok(distance),
            _ => self.binary(side, bound, distance, span),
        }
    }

    /// low + (high − low)·sigmoid(free), and the log of its derivative.
    fn squash(
        &mut self,
        free: NodeId,
        low: NodeId,
        high: NodeId,
        span: Span,
    ) -> Checked<(NodeId, Option<NodeId>)> {
        let width = self.binary(Binary::Subtract, high, low, span)?;
        let share = self.unary(Unary::Sigmoid, free);
        let offset = self.binary(Binary::Multiply, width, share, span)?;
        let mut log_jacobian = self.unary(Unary::Log, width);
        for side in [free, self.unary(Unary::Negate, free)] {
            let penalty = self.unary(Unary::Softplus, side);
            log_jacobian = self.binary(Binary::Subtract, log_jacobian, penalty, span)?;
        }
        Ok((self.binary(Binary::Add, low, offset, span)?, Some(log_jacobian)))
    }
}
