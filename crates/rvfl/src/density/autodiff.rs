//! The language's operations on burn tensors, so that burn-autodiff gives the gradient.
//!
//! Sums, differences and products of two tensors are burn's own. The rest are custom operations:
//! some of burn's pass through `f32` or overflow, and it has no log-gamma. Each recorded operation
//! costs microseconds, so constants stay out of the graph, and a chain of elementwise functions of
//! one tensor is fused into the operation that reads it.
//!
//! Every backward pass in the process waits for the others' locks. No pull-back may therefore use
//! the thread pool, where it could pick up another pass and wait for itself.

use super::Scored;
use super::score::Score;
use crate::eval::{Array, Features, Value};
use burn::tensor::backend::Backend;
use burn::tensor::{DType, Tensor, TensorData, TensorPrimitive};
use burn_autodiff::Autodiff;
use burn_autodiff::checkpoint::base::Checkpointer;
use burn_autodiff::checkpoint::strategy::NoCheckpointing;
use burn_autodiff::grads::Gradients;
use burn_autodiff::ops::{Backward, Ops, OpsKind};
use rvfl_lang::{Binary, Law, MAX_ARGUMENTS, Unary};
use std::cell::OnceCell;
use std::rc::Rc;
use std::sync::Arc;

/// The backend that carries the tensors.
pub(super) type Cpu = burn_ndarray::NdArray<f64>;

/// A value over entries, classes and draws, and how it depends on a tensor in the graph.
#[derive(Debug, Clone)]
pub(super) struct Traced<B: Backend> {
    value: Array,
    /// `None` for a constant.
    source: Option<Rc<Source<B>>>,
    /// The elementwise derivative by the source; `None` where that is 1.
    slope: Option<Array>,
}

/// A leaf joins the graph only when an operation reads it.
#[derive(Debug)]
struct Source<B: Backend> {
    value: Array,
    tensor: OnceCell<Tensor<Autodiff<B>, 3>>,
}

impl<B: Backend> Source<B> {
    fn tensor(&self) -> Tensor<Autodiff<B>, 3> {
        let leaf = || Tensor::from_inner(to_tensor(self.value.clone())).require_grad();
        self.tensor.get_or_init(leaf).clone()
    }
}

fn to_tensor<B: Backend>(array: Array) -> Tensor<B, 3> {
    let [entries, classes, draws] = array.dims;
    Tensor::from_data(
        TensorData::new(array.into_values(), [draws, classes, entries]),
        (&Default::default(), DType::F64),
    )
}

fn to_array<B: Backend>(tensor: Tensor<B, 3>) -> Array {
    let [draws, classes, entries] = tensor.dims();
    Array::new(
        [entries, classes, draws],
        tensor.into_data().into_vec().expect("tensors are made as f64"),
    )
}

/// The gradient by each leaf of the sum of every term's entries, each times its weight.
pub(super) fn differentiate<B: Backend>(
    terms: &[(Traced<B>, Array)],
    leaves: &[Traced<B>],
) -> Vec<Option<Array>> {
    // Only the gradient of the sum is wanted, so its value is left at zero.
    let zero = Array::scalar(0.0);
    let add = |sum: Traced<B>, more: &[(Traced<B>, Array)]| {
        let terms = std::iter::once((sum, Array::scalar(1.0))).chain(more.iter().cloned());
        let (operands, weights): (Vec<_>, Vec<_>) = terms.unzip();
        let values: Vec<Array> = operands.iter().map(|operand| operand.value.clone()).collect();
        Traced::custom(&operands, zero.clone(), move |term, _| {
            values[term].zip(&weights[term], |_, weight| weight)
        })
    };
    let sum = terms.chunks(MAX_ARGUMENTS).fold(Traced::constant(&zero), add);
    let mut gradients = sum.source.map(|source| source.tensor().backward());
    let gradient = |leaf: &Traced<B>| {
        leaf.source.as_ref()?.tensor.get()?.grad_remove(gradients.as_mut()?).map(to_array)
    };
    leaves.iter().map(gradient).collect()
}

/// From the gradient by an operation's result to that by each of its parents in the graph.
#[derive(Clone)]
struct PullBack(Arc<ByParent>);

type ByParent = dyn Fn(&Array) -> Vec<Array> + Send + Sync;

impl std::fmt::Debug for PullBack {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("PullBack")
    }
}

#[derive(Debug)]
struct Custom;

impl<B: Backend, const N: usize> Backward<B, N> for Custom {
    type State = PullBack;

    fn backward(self, ops: Ops<PullBack, N>, gradients: &mut Gradients, _: &mut Checkpointer) {
        let gradient = TensorPrimitive::Float(gradients.consume::<B>(&ops.node));
        let pulled = ops.state.0(&to_array(Tensor::<B, 3>::from_primitive(gradient)));
        for (pulled, parent) in pulled.into_iter().zip(ops.parents.into_iter().flatten()) {
            gradients.register::<B>(parent.id, to_tensor::<B>(pulled).into_primitive().tensor());
        }
    }
}

/// burn fixes the number of parents at compile time, so the last is repeated to fill it.
fn record<B: Backend, const N: usize>(
    parents: &[&Rc<Source<B>>],
    value: Array,
    pull_back: PullBack,
) -> Tensor<Autodiff<B>, 3> {
    let nodes: Vec<_> =
        parents.iter().map(|parent| parent.tensor().into_primitive().tensor().node).collect();
    let nodes = std::array::from_fn(|slot| nodes[slot.min(nodes.len() - 1)].clone());
    let result = to_tensor::<B>(value).into_primitive().tensor();
    let operation = Backward::<B, N>::prepare::<NoCheckpointing>(Custom, nodes).compute_bound();
    Tensor::from_primitive(TensorPrimitive::Float(match operation.stateful() {
        OpsKind::Tracked(operation) => operation.finish(pull_back, result),
        OpsKind::UnTracked(operation) => operation.finish(result),
    }))
}

impl<B: Backend> Traced<B> {
    /// A value to differentiate by.
    pub fn leaf(value: &Array) -> Self {
        Self::from_source(value.clone(), OnceCell::new())
    }

    fn from_source(value: Array, tensor: OnceCell<Tensor<Autodiff<B>, 3>>) -> Self {
        Self { source: Some(Rc::new(Source { value: value.clone(), tensor })), value, slope: None }
    }

    /// `pull_back(operand, gradient by the result)` gives the gradient by that operand.
    fn custom(
        operands: &[Self],
        value: Array,
        pull_back: impl Fn(usize, &Array) -> Array + Send + Sync + 'static,
    ) -> Self {
        let (mut parents, mut routes) = (Vec::new(), Vec::new());
        for (position, operand) in operands.iter().enumerate() {
            let Some(source) = &operand.source else { continue };
            parents.push(source);
            routes.push((position, operand.slope.clone(), source.value.dims));
        }
        let record = match parents.len() {
            0 => return Self::constant(&value),
            1 => record::<B, 1>,
            2..=4 => record::<B, 4>,
            _ => record::<B, { 1 + MAX_ARGUMENTS }>,
        };
        let to_parents = move |gradient: &Array| {
            let route = |(position, slope, dims): &(usize, Option<Array>, _)| {
                chained(pull_back(*position, gradient), slope).sum_to(*dims)
            };
            routes.iter().map(route).collect()
        };
        let tensor = record(&parents, value.clone(), PullBack(Arc::new(to_parents)));
        Self::from_source(value, tensor.into())
    }

    fn custom_unary(
        &self,
        value: Array,
        pull_back: impl Fn(&Array) -> Array + Send + Sync + 'static,
    ) -> Self {
        Self::custom(std::slice::from_ref(self), value, move |_, gradient| pull_back(gradient))
    }

    /// The value as a tensor of its own, with any fused chain recorded.
    fn tensor(&self) -> Tensor<Autodiff<B>, 3> {
        match &self.source {
            None => Tensor::from_inner(to_tensor(self.value.clone())),
            Some(source) if self.slope.is_none() => source.tensor(),
            Some(_) => self.custom_unary(self.value.clone(), Array::clone).tensor(),
        }
    }
}

fn chained(outer: Array, inner: &Option<Array>) -> Array {
    inner.iter().fold(outer, |outer, inner| outer.times(inner))
}

impl<B: Backend> Value for Traced<B> {
    fn constant(array: &Array) -> Self {
        Self { value: array.clone(), source: None, slope: None }
    }

    fn unary(&self, function: Unary) -> Self {
        let value = self.value.unary(function);
        let slope = self.source.as_ref().map(|_| {
            chained(self.value.zip(&value, |x, value| function.slope(x, value)), &self.slope)
        });
        Self { value, source: self.source.clone(), slope }
    }

    fn binary(&self, operator: Binary, other: &Self) -> Self {
        let (value, values) =
            (self.value.binary(operator, &other.value), [self.value.clone(), other.value.clone()]);
        let partial =
            move |side: usize| values[0].zip(&values[1], |a, b| operator.slopes(a, b)[side]);
        if let (Some(ours), Some(theirs)) = (&self.source, &other.source)
            && !Rc::ptr_eq(ours, theirs)
        {
            let tensor = match operator {
                Binary::Add => self.tensor() + other.tensor(),
                Binary::Subtract => self.tensor() - other.tensor(),
                Binary::Multiply => self.tensor() * other.tensor(),
                Binary::Divide | Binary::Power => {
                    let operands = [self.clone(), other.clone()];
                    return Self::custom(&operands, value, move |side, gradient| {
                        gradient.times(&partial(side))
                    });
                }
            };
            return Self::from_source(value, tensor.into());
        }
        let sides = [self, other].into_iter().enumerate();
        let slope = sides
            .filter(|(_, operand)| operand.source.is_some())
            .map(|(side, operand)| chained(partial(side), &operand.slope))
            .reduce(|first, second| first.binary(Binary::Add, &second));
        Self { value, source: self.source.clone().or_else(|| other.source.clone()), slope }
    }

    fn dot(&self, features: &Features) -> Self {
        let matrix = features.matrix.clone();
        self.custom_unary(self.value.dot(features), move |gradient| {
            gradient.with_entries(matrix.t().times_on_this_thread(gradient.view()))
        })
    }

    fn gather(&self, indices: &Arc<[usize]>) -> Self {
        let (length, indices) = (self.value.dims[0], indices.clone());
        self.custom_unary(self.value.gather(&indices), move |gradient| {
            gradient.scatter(&indices, length)
        })
    }
}

impl<B: Backend> Scored for Traced<B> {
    fn score(law: &Law, operands: &[Self], weights: &Array) -> Self {
        let values: Vec<Array> = operands.iter().map(|operand| operand.value.clone()).collect();
        let wanted: Vec<bool> = operands.iter().map(|operand| operand.source.is_some()).collect();
        let Score { totals, slopes } = Score::new(law, &values, weights, &wanted);
        Self::custom(operands, totals, move |operand, gradient| slopes[operand].times(gradient))
    }

    fn array(&self) -> &Array {
        &self.value
    }
}
