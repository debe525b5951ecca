//! Declares a parameter: its axes, its prior and its map from the real line.

use super::law::Place;
use super::{Binding, Checker};
use crate::diagnostic::{Checked, error};
use crate::syntax::{Expr, Name};
use crate::{Axis, Binary, Law, NodeId, Op, Parameter, Shape, Support, Unary};
use proc_macro2::Span;

impl Checker {
    pub(super) fn parameter(
        &mut self,
        name: &Name,
        axes: &[Name],
        law: &Expr,
        statement: &str,
    ) -> Checked<()> {
        // Declared first, so that `y ~ …` is told about `observe` before anything else.
        if self.names.contains_key(&name.text) {
            return self.declare(name, Binding::Target);
        }
        let shape = self.declared_shape(axes)?;
        let prior = self.law(law, &mut Place::Prior(shape))?;
        let index = self.program.parameters.len();
        let free = self.node(Op::Unconstrained(index), shape);
        let (constrained, log_jacobian) = match (prior.support(), self.bounds(&prior)) {
            (_, Some((low, high))) => self.squash(free, low, high, law.span)?,
            (Support::Positive, _) => (self.unary(Unary::Exp, free), Some(free)),
            _ => (free, None),
        };
        let value = self.node(Op::Parameter(index, constrained), shape);
        let (name_text, statement) = (name.text.clone(), statement.to_owned());
        self.program.parameters.push(Parameter {
            name: name_text,
            shape,
            prior,
            value,
            log_jacobian,
            statement,
        });
        self.declare(name, Binding::Value(value))
    }

    pub(super) fn declared_shape(&self, axes: &[Name]) -> Checked<Shape> {
        let mut shape = Shape::SCALAR;
        for name in axes {
            if name.text == "classes" && !self.names.contains_key("classes") && !shape.classes {
                shape.classes = true;
                continue;
            }
            let axis = match self.resolve(&name.text, name.span)? {
                Binding::Map(map) => Axis::Features(map),
                Binding::Column(column) => Axis::Levels(column),
                _ => {
                    return error(
                        name.span,
                        format!(
                            "`{}` is not a feature map, a `data` column or `classes`",
                            name.text
                        ),
                    );
                }
            };
            if std::mem::replace(&mut shape.axis, axis) != Axis::Scalar {
                return error(
                    name.span,
                    "a parameter can have one feature map or one column, and `classes`; for a slope that varies by group write `b[group] * column`",
                );
            }
        }
        Ok(shape)
    }

    /// The ends of a bounded prior's support.
    fn bounds(&mut self, law: &Law) -> Option<(NodeId, NodeId)> {
        match law {
            Law::Family(family, ends) if family.support() == Support::Interval => {
                Some((ends[0], ends[1]))
            }
            Law::Family(family, _) if family.support() == Support::Unit => {
                Some((self.number(0.0), self.number(1.0)))
            }
            Law::Mixture(_, first, second) => {
                let (first, second) = (self.bounds(first)?, self.bounds(second)?);
                let constant = |node| self.program.constant(node);
                let low = constant(first.0)?.min(constant(second.0)?);
                let high = constant(first.1)?.max(constant(second.1)?);
                Some((self.number(low), self.number(high)))
            }
            _ => None,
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
