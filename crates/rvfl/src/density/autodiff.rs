//! The language's operations on burn tensors, so that burn-autodiff gives the gradient.
//!
//! Sums, differences and products are burn's own. The rest are custom operations: some of burn's
//! pass through `f32` or overflow, it has no log-gamma, and faer multiplies matrices faster.

use super::Summable;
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
use std::sync::Arc;

/// The backend that carries the tensors.
pub(super) type Cpu = burn_ndarray::NdArray<f64>;

/// A value over entries, classes and draws. Each recorded operation costs microseconds, so
/// constants stay out of the graph.
#[derive(Debug, Clone)]
pub(super) struct Traced<B: Backend> {
    /// `None` for a constant.
    tensor: Option<Tensor<Autodiff<B>, 3>>,
    /// The values, unless burn computed them.
    known: Option<Array>,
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

/// Sums the draws' totals and returns them with the gradient by each parameter.
pub(super) fn differentiate<B: Backend>(
    parameters: Vec<Array>,
    total: impl FnOnce(&[Traced<B>]) -> Traced<B>,
) -> (Array, Vec<Option<Array>>) {
    let leaf = |array: Array| Traced {
        tensor: Some(Tensor::from_inner(to_tensor::<B>(array.clone())).require_grad()),
        known: Some(array),
    };
    let leaves: Vec<Traced<B>> = parameters.into_iter().map(leaf).collect();
    // A graph is freed by its backward pass, so every leaf has to be part of it.
    let join = |sum: Traced<B>, unused: &[Traced<B>]| {
        let operands = [std::slice::from_ref(&sum), unused].concat();
        Traced::custom(&operands, sum.array(), |operand, gradient| {
            (operand == 0).then(|| gradient.clone())
        })
    };
    let total = leaves.chunks(MAX_ARGUMENTS).fold(total(&leaves), join);
    let mut gradients = total.tensor().backward();
    (
        total.array(),
        leaves.iter().map(|leaf| leaf.tensor().grad_remove(&mut gradients).map(to_array)).collect(),
    )
}

/// From the gradient by an operation's result to that by one of its operands.
#[derive(Clone)]
struct PullBack(Arc<ByOperand>);

type ByOperand = dyn Fn(usize, &Array) -> Option<Array> + Send + Sync;

impl std::fmt::Debug for PullBack {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("PullBack")
    }
}

#[derive(Debug)]
struct Custom;

impl<B: Backend, const N: usize> Backward<B, N> for Custom {
    /// With the positions of the operands that are not constants.
    type State = (PullBack, Vec<usize>);

    fn backward(self, ops: Ops<Self::State, N>, gradients: &mut Gradients, _: &mut Checkpointer) {
        let gradient = to_array(Tensor::<B, 3>::from_primitive(TensorPrimitive::Float(
            gradients.consume::<B>(&ops.node),
        )));
        let (PullBack(pull_back), operands) = ops.state;
        for (operand, parent) in operands.into_iter().zip(ops.parents) {
            if let Some(parent) = parent
                && let Some(pulled) = pull_back(operand, &gradient)
            {
                gradients
                    .register::<B>(parent.id, to_tensor::<B>(pulled).into_primitive().tensor());
            }
        }
    }
}

impl<B: Backend> Traced<B> {
    fn custom(
        operands: &[Self],
        value: Array,
        pull_back: impl Fn(usize, &Array) -> Option<Array> + Send + Sync + 'static,
    ) -> Self {
        let followed: Vec<usize> =
            (0..operands.len()).filter(|&operand| operands[operand].tensor.is_some()).collect();
        let record = match followed.len() {
            0 => return Self::constant(&value),
            1 => Self::record::<1>,
            2..=4 => Self::record::<4>,
            _ => Self::record::<{ 1 + MAX_ARGUMENTS }>,
        };
        record(operands, value, (PullBack(Arc::new(pull_back)), followed))
    }

    /// burn fixes the number of operands at compile time, so the last is repeated to fill it.
    fn record<const N: usize>(
        operands: &[Self],
        value: Array,
        state: (PullBack, Vec<usize>),
    ) -> Self {
        let nodes = std::array::from_fn(|slot| {
            operands[state.1[slot.min(state.1.len() - 1)]].tensor().into_primitive().tensor().node
        });
        let result = to_tensor::<B>(value.clone()).into_primitive().tensor();
        let recorded = match Backward::<B, N>::prepare::<NoCheckpointing>(Custom, nodes)
            .compute_bound()
            .stateful()
        {
            OpsKind::Tracked(operation) => operation.finish(state, result),
            OpsKind::UnTracked(operation) => operation.finish(result),
        };
        Self {
            tensor: Some(Tensor::from_primitive(TensorPrimitive::Float(recorded))),
            known: Some(value),
        }
    }

    fn tensor(&self) -> Tensor<Autodiff<B>, 3> {
        self.tensor.clone().unwrap_or_else(|| Tensor::from_inner(to_tensor(self.array())))
    }

    fn array(&self) -> Array {
        // burn copies a shared tensor out one index at a time, but hands a fresh one over whole.
        self.known.clone().unwrap_or_else(|| to_array(self.tensor().inner().neg().neg()))
    }

    fn custom_unary(
        &self,
        value: Array,
        pull_back: impl Fn(&Array) -> Array + Send + Sync + 'static,
    ) -> Self {
        Self::custom(std::slice::from_ref(self), value, move |_, gradient| {
            Some(pull_back(gradient))
        })
    }
}

impl<B: Backend> Value for Traced<B> {
    fn constant(array: &Array) -> Self {
        Self { tensor: None, known: Some(array.clone()) }
    }

    fn unary(&self, function: Unary) -> Self {
        let operand = self.array();
        let value = operand.unary(function);
        self.custom_unary(value.clone(), move |gradient| {
            gradient.times(&operand.zip(&value, |x, value| function.slope(x, value)))
        })
    }

    fn binary(&self, operator: Binary, other: &Self) -> Self {
        let is_constant = self.tensor.is_none() && other.tensor.is_none();
        let tensor = match operator {
            Binary::Add if !is_constant => self.tensor() + other.tensor(),
            Binary::Subtract if !is_constant => self.tensor() - other.tensor(),
            Binary::Multiply if !is_constant => self.tensor() * other.tensor(),
            _ => {
                let operands = [self.array(), other.array()];
                let value = operands[0].binary(operator, &operands[1]);
                return Self::custom(
                    &[self.clone(), other.clone()],
                    value,
                    move |side, gradient| {
                        let slope =
                            operands[0].zip(&operands[1], |a, b| operator.slopes(a, b)[side]);
                        Some(gradient.times(&slope).sum_to(operands[side].dims))
                    },
                );
            }
        };
        Self { tensor: Some(tensor), known: None }
    }

    fn dot(&self, features: &Features) -> Self {
        let matrix = features.matrix.clone();
        self.custom_unary(self.array().dot(features), move |gradient| {
            Array::new(
                [matrix.cols(), gradient.dims[1], gradient.dims[2]],
                matrix.t().times(gradient.view()).into_values(),
            )
        })
    }

    fn gather(&self, indices: &Arc<[usize]>) -> Self {
        let (operand, indices) = (self.array(), indices.clone());
        self.custom_unary(operand.gather(&indices), move |gradient| {
            gradient.scatter(&indices, operand.dims[0])
        })
    }
}

impl<B: Backend> Summable for Traced<B> {
    fn score(law: &Law, operands: &[Self], weights: &Array) -> Self {
        let arrays: Vec<Array> = operands.iter().map(Self::array).collect();
        let wanted: Vec<bool> = operands.iter().map(|operand| operand.tensor.is_some()).collect();
        let Score { totals, slopes } = Score::new(law, &arrays, weights, &wanted);
        Self::custom(operands, totals, move |operand, gradient| {
            Some(slopes[operand].times(gradient))
        })
    }

    fn add_up(terms: &[Self]) -> Self {
        let add = |sum: Self, more: &[Self]| {
            let operands = [&[sum], more].concat();
            let arrays: Vec<Array> = operands.iter().map(Self::array).collect();
            Self::custom(&operands, Array::add_up(&arrays), move |operand, gradient| {
                Some(gradient.clone().sum_to(arrays[operand].dims))
            })
        };
        terms.chunks(MAX_ARGUMENTS).fold(Self::constant(&Array::scalar(0.0)), add)
    }

    fn sum(&self, weights: &Array) -> Self {
        let (operand, weights) = (self.array(), weights.clone());
        self.custom_unary(operand.sum(&weights), move |gradient| {
            operand.zip(&weights.times(gradient), |_, slope| slope)
        })
    }
}
