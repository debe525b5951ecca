//! Adds nodes to the graph, folding constants and sharing equal expressions.

use super::Checker;
use crate::diagnostic::{Checked, error};
use crate::{Axis, Binary, NodeId, Op, Shape, Unary};
use proc_macro2::Span;

/// Why the density may not read a value, and the token that is the cause.
#[derive(Clone, Copy)]
pub(super) struct Restriction {
    pub span: Span,
    pub reason: &'static str,
    /// Whether a `factor` may read it all the same.
    pub spares_factors: bool,
}

impl Checker<'_> {
    pub(super) fn node(&mut self, op: Op, shape: Shape) -> NodeId {
        if let Some(&known) = self.interned.get(&op) {
            return known;
        }
        let node = self.program.push(op.clone(), shape);
        let inherited = op.operands().filter_map(|operand| self.restrictions.get(&operand));
        if let Some(&strictest) = inherited.min_by_key(|own| own.spares_factors) {
            self.restrictions.insert(node, strictest);
        }
        self.interned.insert(op, node);
        node
    }

    /// Keeps the density from reading `node`, or anything that is later computed from it.
    pub(super) fn restrict(&mut self, node: NodeId, restriction: Restriction) {
        if self.restrictions.get(&node).is_none_or(|own| own.spares_factors) {
            self.restrictions.insert(node, restriction);
        }
    }

    pub(super) fn admit_to_density(&self, node: NodeId) -> Checked<()> {
        self.restrictions.get(&node).map_or(Ok(()), |own| error(own.span, own.reason))
    }

    pub(super) fn admit_to_factor(&self, node: NodeId) -> Checked<()> {
        match self.restrictions.get(&node) {
            Some(own) if own.spares_factors => Ok(()),
            _ => self.admit_to_density(node),
        }
    }

    /// The value repeated to fill `axis`, if that is by feature and level and the value by only one.
    pub(super) fn repeated(&mut self, node: NodeId, axis: Axis) -> NodeId {
        let shape = self.shape(node);
        let is_dot = |own: NodeId| matches!(self.program.nodes[own].op, Op::Dot(..));
        match axis {
            Axis::Curves(map, grouping)
                if shape.axis.is_part_of(axis)
                    && !self.program.ancestors(&[node], |_| false).into_iter().any(is_dot) =>
            {
                self.node(Op::Repeat(node, map, grouping), Shape { axis, ..shape })
            }
            _ => node,
        }
    }

    pub(super) fn shape(&self, node: NodeId) -> Shape {
        self.program.nodes[node].shape
    }

    pub(super) fn number(&mut self, value: f64) -> NodeId {
        self.node(Op::Number(value.to_bits()), Shape::SCALAR)
    }

    /// Whether the node is a number, known now or spliced in later.
    pub(super) fn is_constant(&self, node: NodeId) -> bool {
        self.shape(node) == Shape::SCALAR && !self.program.nodes[node].is_random
    }

    pub(super) fn unary(&mut self, function: Unary, a: NodeId) -> NodeId {
        match (function, &self.program.nodes[a].op) {
            (_, &Op::Number(bits)) => self.number(function.apply(f64::from_bits(bits))),
            // Undoing a link here keeps saturated logits and rates exact.
            (Unary::Log, &Op::Unary(Unary::Exp, inner))
            | (Unary::Logit, &Op::Unary(Unary::Sigmoid, inner)) => inner,
            (Unary::Logit, &Op::Unary(Unary::NormalCdf, inner)) => {
                self.unary(Unary::ProbitToLogit, inner)
            }
            _ => self.node(Op::Unary(function, a), self.shape(a)),
        }
    }

    pub(super) fn binary(
        &mut self,
        operator: Binary,
        a: NodeId,
        b: NodeId,
        span: Span,
    ) -> Checked<NodeId> {
        if let (Some(a), Some(b)) = (self.program.constant(a), self.program.constant(b)) {
            return Ok(self.number(operator.apply(a, b)));
        }
        let a = self.repeated(a, self.shape(b).axis);
        let b = self.repeated(b, self.shape(a).axis);
        let (left, right) = (self.shape(a), self.shape(b));
        let Some(shape) = left.joined(right) else {
            let advice =
                self.advice_for_rows(if left.axis == Axis::Rows { right.axis } else { left.axis });
            let (left, right) = (self.describe(left.axis), self.describe(right.axis));
            return error(
                span,
                format!("the shapes differ: {left} on the left, {right} on the right{advice}"),
            );
        };
        Ok(self.node(Op::Binary(operator, a, b), shape))
    }
}
