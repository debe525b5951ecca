//! Evaluates a program's nodes: as plain numbers, with Jacobians, or under autodiff.

mod evaluators;
mod frame;
mod layout;
mod linear;
mod recurrence;
mod stencil;

pub use evaluators::Evaluators;
pub use frame::{Features, Frame, grouping_read, headers_read, in_frame};
pub use layout::{Columns, Layout};
pub use linear::{Linear, Slope};
pub use recurrence::Feedback;
pub use stencil::Stencil;

use crate::distribution::Distribution;
use crate::number::{Array, Elementwise, Tensor};
use frame::{EntryMap, leaves_frame};
use rvfl_lang::{Axis, Binary, Family, NodeId, Op, Program, Unary};
use rvfl_linalg::Matrix;
use std::sync::Arc;

/// Something that the language's operations can be carried out on.
pub trait Value: Elementwise + From<Array> {
    /// The features times these weights.
    fn dot(&self, features: &Features) -> Self;
    /// The entries at these indices, and zero for an unseen level.
    fn gather(&self, indices: &Arc<[usize]>) -> Self;
    /// The sum of the entries, weighted by one row of a matrix.
    fn total(&self, weights: &Arc<Matrix>) -> Self;
    /// For each row, a weighted sum of a few entries.
    fn combined(&self, stencil: &Arc<Stencil>) -> Self;
    /// Of the first operand, with the others as arguments.
    fn log_density(family: Family, operands: &[Self]) -> Self;
    /// The sum over classes.
    fn class_sum(&self) -> Self;
    /// Its numbers alone.
    fn plain(&self) -> Array;
    /// One of some recurrences, given each one's value with all of them `held`.
    fn fed_back(held: &[Self], feedback: &Arc<Feedback>, recurrence: usize) -> Self;
}

impl<T: Tensor> Value for T {
    fn dot(&self, features: &Features) -> Self {
        let kept = features.kept.as_ref().map(|kept| self.pick(kept));
        kept.as_ref().unwrap_or(self).mapped_by(&features.matrix)
    }

    fn gather(&self, indices: &Arc<[usize]>) -> Self {
        self.pick(indices)
    }

    fn total(&self, weights: &Arc<Matrix>) -> Self {
        self.mapped_by(weights)
    }

    fn combined(&self, stencil: &Arc<Stencil>) -> Self {
        self.mapped_by(stencil)
    }

    fn log_density(family: Family, operands: &[Self]) -> Self {
        Distribution::of(family).log_density(operands[0].clone(), &operands[1..])
    }

    fn class_sum(&self) -> Self {
        let [entries, _, draws] = self.dims();
        self.sum_to([entries, 1, draws])
    }

    fn plain(&self) -> Array {
        self.array()
    }

    fn fed_back(held: &[Self], feedback: &Arc<Feedback>, recurrence: usize) -> Self {
        let (values, feedback) = (feedback.values[recurrence].clone(), feedback.clone());
        Self::custom(held, values, move |operand, gradient| {
            feedback.solve_transposed(gradient, recurrence, operand)
        })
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

    pub fn value(&mut self, root: NodeId) -> V {
        let mut pending = vec![root];
        while let Some(&node) = pending.last() {
            if self.known[node].is_some() {
                pending.pop();
            } else if let Some(operand) = self.missing_operand(node) {
                pending.push(operand);
            } else if let (Op::Recurrent(_), Some(recurrences)) =
                (&self.program.nodes[node].op, &self.frame.recurrences)
            {
                recurrences.solve(self).into_iter().for_each(|(node, value)| self.set(node, value));
            } else {
                self.known[node] = Some(self.compute(node));
            }
        }
        self.operand(root).clone()
    }

    fn missing_operand(&self, node: NodeId) -> Option<NodeId> {
        let is_given = self.frame.fixed.contains_key(&node)
            || leaves_frame(self.program, node)
            || (self.space == Space::Model && self.program.parameter_at(node).is_some());
        self.program.nodes[node]
            .op
            .operands()
            .find(|&operand| !is_given && self.known[operand].is_none())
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
            Op::Dot(map, weights) if !self.frame.entry_maps.contains_key(&node) => {
                self.operand(weights).dot(&self.frame.features[&map])
            }
            // Whoever has the training rows must `set` it.
            Op::Reduce(..) if self.program.is_row_total(node) => Array::from(f64::NAN).into(),
            Op::Dot(_, a) | Op::Repeat(a, ..) | Op::Reduce(_, a) | Op::Process(_, a) => {
                self.mapped(node, a)
            }
            Op::Spectrum(map, length) => self.frame.spectra[&map].sds(self.operand(length)),
            Op::Lag(a, _) => self.moved_to(&self.frame.inner[&node]).value(a),
            Op::Otherwise(value, first, rows) => {
                let part = |node: NodeId, is_first: bool| {
                    let is_own = self
                        .frame
                        .earlier_rows
                        .iter()
                        .map(|&earlier| f64::from((earlier < rows) == is_first));
                    self.operand(node)
                        .binary(Binary::Multiply, &Array::column(is_own.collect()).into())
                };
                part(value, false).binary(Binary::Add, &part(first, true))
            }
            Op::Entries(_, ref entries) => {
                Array::column(entries.iter().copied().map(f64::from_bits).collect()).into()
            }
            Op::LogDensity(family, ref operands) => V::log_density(
                family,
                &operands.iter().map(|&a| self.operand(a).clone()).collect::<Vec<_>>(),
            ),
            Op::ClassSum(a) => self.operand(a).class_sum(),
            // A baseline's features may be any text, and are fitted as they stand.
            Op::Statistic(..) => Array::from(f64::NAN).into(),
            Op::Recurrent(_) => unreachable!("recurrences are solved together"),
            Op::Increasing(free) => self.increasing(self.operand(free)),
            Op::AllButFirst(a) => {
                self.operand(a).binary(Binary::Multiply, &self.all_but_first().into())
            }
            Op::Column(_)
            | Op::OrElse(..)
            | Op::Target
            | Op::TargetIs(_)
            | Op::Compare(..)
            | Op::Splice => {
                unreachable!("the frame holds the columns")
            }
        }
    }

    fn parameter(&self, index: usize) -> V {
        match self.program.parameters[index].shape.axis {
            Axis::Levels(grouping) => self.parameters[index].gather(&self.frame.levels[&grouping]),
            _ => self.parameters[index].clone(),
        }
    }

    /// Applies a node's [`EntryMap`].
    fn mapped(&self, node: NodeId, operand: NodeId) -> V {
        let value = match self.frame.inner.get(&node) {
            Some(frame) => self.moved_to(frame).value(operand),
            None => self.operand(operand).clone(),
        };
        match &self.frame.entry_maps[&node] {
            EntryMap::Gather(indices) => value.gather(indices),
            EntryMap::Total(weights) => value.total(weights),
            EntryMap::Stencil(stencil) => value.combined(stencil),
        }
    }

    /// In another frame, keeping the scalars that are known.
    fn moved_to(&self, frame: &'a Frame) -> Self {
        let nodes = self.known.iter().zip(&self.program.nodes);
        let known = nodes
            .map(|(own, node)| own.as_ref().filter(|_| node.shape.axis == Axis::Scalar).cloned());
        Self { frame, known: known.collect(), ..*self }
    }

    /// 0 for the first threshold, and 1 for the others.
    fn all_but_first(&self) -> Array {
        Array::from_fn([self.frame.thresholds, 1, 1], |entry, _, _| f64::from(entry > 0))
    }

    /// Running sums of the first entry and of the others' exponentials.
    fn increasing(&self, free: &V) -> V {
        let later = self.all_but_first();
        let first = free.binary(Binary::Multiply, &later.map(|own| 1.0 - own).into());
        let later = V::from(later);
        let gaps = free
            .binary(Binary::Multiply, &later)
            .unary(Unary::Exp)
            .binary(Binary::Multiply, &later);
        let count = self.frame.thresholds;
        let running_sums = Matrix::from_fn(count, count, |row, col| f64::from(col <= row));
        first.binary(Binary::Add, &gaps).dot(&Features::of(running_sums))
    }
}
