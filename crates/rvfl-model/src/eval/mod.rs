//! Evaluates a program's nodes: as plain numbers, with Jacobians, or under autodiff.

mod frame;
mod layout;
mod linear;

pub use frame::{Features, Frame, headers_read};
pub use layout::{Columns, Layout};
pub use linear::{Linear, Slope};

use crate::number::{Array, Elementwise, Tensor};
use rvfl_lang::{Axis, NodeId, Op, Program};
use std::sync::Arc;

/// Something that the language's operations can be carried out on.
pub trait Value: Elementwise + From<Array> {
    /// The features times these weights.
    fn dot(&self, features: &Features) -> Self;
    /// The entries at these indices, and zero for an unseen level.
    fn gather(&self, indices: &Arc<[usize]>) -> Self;
}

impl<T: Tensor> Value for T {
    fn dot(&self, features: &Features) -> Self {
        let kept = features.kept.as_ref().map(|kept| self.pick(kept));
        kept.as_ref().unwrap_or(self).mapped_by(&features.matrix)
    }

    fn gather(&self, indices: &Arc<[usize]>) -> Self {
        self.pick(indices)
    }
}

/// Whether parameters are given as the model has them, or mapped to the real line.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Space {
    Model,
    Unconstrained,
}

/// Computes nodes on demand, each once, in one frame.
pub struct Evaluator<'a, V> {
    program: &'a Program,
    frame: &'a Frame,
    parameters: &'a [V],
    space: Space,
    known: Vec<Option<V>>,
}

impl<'a, V: Value> Evaluator<'a, V> {
    pub fn new(program: &'a Program, frame: &'a Frame, parameters: &'a [V], space: Space) -> Self {
        Self { program, frame, parameters, space, known: vec![None; program.nodes.len()] }
    }

    /// Fixes a node's value before anything has used it.
    pub fn set(&mut self, node: NodeId, value: V) {
        self.known[node] = Some(value);
    }

    pub fn values(&mut self, nodes: &[NodeId]) -> Vec<V> {
        nodes.iter().map(|&node| self.value(node)).collect()
    }

    pub fn value(&mut self, node: NodeId) -> V {
        let is_given = |node: NodeId| {
            self.known[node].is_some()
                || self.frame.fixed.contains_key(&node)
                || (self.space == Space::Model && self.program.parameter_at(node).is_some())
        };
        for needed in self.program.ancestors(&[node], is_given) {
            if self.known[needed].is_none() {
                self.known[needed] = Some(self.compute(needed));
            }
        }
        self.operand(node).clone()
    }

    fn operand(&self, node: NodeId) -> &V {
        self.known[node].as_ref().expect("operands are computed first")
    }

    fn compute(&self, node: NodeId) -> V {
        if let Some(fixed) = self.frame.fixed.get(&node) {
            return fixed.clone().into();
        }
        match self.program.nodes[node].op {
            Op::Number(bits) => Array::from(f64::from_bits(bits)).into(),
            Op::Parameter(index, _) if self.space == Space::Model => self.parameter(index),
            Op::Unconstrained(index) => self.parameter(index),
            // Levels were already picked, at the parameters.
            Op::Parameter(_, inner) | Op::OwnLevel(inner) => self.operand(inner).clone(),
            Op::Unary(function, a) => self.operand(a).unary(function),
            Op::Binary(operator, a, b) => self.operand(a).binary(operator, self.operand(b)),
            Op::Dot(map, weights) => self.operand(weights).dot(&self.frame.features[&map]),
            Op::Column(_) | Op::Target | Op::Compare(..) | Op::Splice => {
                unreachable!("the frame holds the columns")
            }
        }
    }

    fn parameter(&self, index: usize) -> V {
        match self.program.parameters[index].shape.axis {
            Axis::Levels(column) => self.parameters[index].gather(&self.frame.levels[&column]),
            _ => self.parameters[index].clone(),
        }
    }
}
