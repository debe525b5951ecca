//! Adds nodes to the graph, folding constants and sharing equal expressions.

use super::Checker;
use crate::diagnostic::{Checked, error};
use crate::{Axis, Binary, NodeId, Op, Shape, Unary};
use proc_macro2::Span;

impl Checker {
    pub(super) fn node(&mut self, op: Op, shape: Shape) -> NodeId {
        if let Some(&known) = self.interned.get(&op) {
            return known;
        }
        let node = self.program.push(op.clone(), shape);
        self.interned.insert(op, node);
        node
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
