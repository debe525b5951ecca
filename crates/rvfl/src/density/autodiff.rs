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

/// A tensor over draws, classes and entries whose operations are recorded.
#[derive(Debug, Clone)]
pub(super) struct Traced<B: Backend> {
    tensor: Tensor<Autodiff<B>, 3>,
    is_constant: bool,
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
    let leaf = |array| Traced {
        tensor: Tensor::from_inner(to_tensor::<B>(array)).require_grad(),
        is_constant: false,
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
    let mut gradients = total.tensor.backward();
    (
        total.array(),
        leaves.iter().map(|leaf| leaf.tensor.grad_remove(&mut gradients).map(to_array)).collect(),
    )
}

/// From the gradient by an operation's result to that by one of its operands.
#[derive(Clone)]
struct PullBack(Arc<dyn Fn(usize, &Array) -> Option<Array> + Send + Sync>);

impl std::fmt::Debug for PullBack {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("PullBack")
    }
}

#[derive(Debug)]
struct Custom;

impl<B: Backend, const N: usize> Backward<B, N> for Custom {
    /// With the number of operands that are not padding.
    type State = (PullBack, usize);

    fn backward(self, ops: Ops<Self::State, N>, gradients: &mut Gradients, _: &mut Checkpointer) {
        let gradient = to_array(Tensor::<B, 3>::from_primitive(TensorPrimitive::Float(
            gradients.consume::<B>(&ops.node),
        )));
        let (PullBack(pull_back), operands) = ops.state;
        for (operand, parent) in ops.parents.into_iter().enumerate().take(operands) {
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
        let state = (PullBack(Arc::new(pull_back)), operands.len());
        match operands.len() {
            _ if operands.iter().all(|operand| operand.is_constant) => Self::constant(&value),
            1 => Self::record::<1>(operands, value, state),
            2..=4 => Self::record::<4>(operands, value, state),
            _ => Self::record::<{ 1 + MAX_ARGUMENTS }>(operands, value, state),
        }
    }

    /// burn fixes the number of operands at compile time, so the last is repeated to fill it.
    fn record<const N: usize>(operands: &[Self], value: Array, state: (PullBack, usize)) -> Self {
        let node = |index: usize| {
            operands[index.min(operands.len() - 1)].tensor.clone().into_primitive().tensor().node
        };
        let value = to_tensor::<B>(value).into_primitive().tensor();
        let recorded =
            match Backward::<B, N>::prepare::<NoCheckpointing>(Custom, std::array::from_fn(node))
                .compute_bound()
                .stateful()
            {
                OpsKind::Tracked(operation) => operation.finish(state, value),
                OpsKind::UnTracked(operation) => operation.finish(value),
            };
        Self {
            tensor: Tensor::from_primitive(TensorPrimitive::Float(recorded)),
            is_constant: false,
        }
    }

    fn array(&self) -> Array {
        to_array(self.tensor.clone().inner())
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
        Self { tensor: Tensor::from_inner(to_tensor(array.clone())), is_constant: true }
    }

    fn unary(&self, function: Unary) -> Self {
        let operand = self.array();
        let value = operand.unary(function);
        self.custom_unary(value.clone(), move |gradient| {
            gradient.times(&operand.zip(&value, |x, value| function.slope(x, value)))
        })
    }

    fn binary(&self, operator: Binary, other: &Self) -> Self {
        let (a, b) = (self.tensor.clone(), other.tensor.clone());
        let tensor = match operator {
            Binary::Add => a + b,
            Binary::Subtract => a - b,
            Binary::Multiply => a * b,
            Binary::Divide | Binary::Power => {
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
        Self { tensor, is_constant: self.is_constant && other.is_constant }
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
        let wanted: Vec<bool> = operands.iter().map(|operand| !operand.is_constant).collect();
        let Score { totals, slopes } = Score::new(law, &arrays, weights, &wanted);
        Self::custom(operands, totals, move |operand, gradient| {
            Some(slopes[operand].times(gradient))
        })
    }

    fn sum(&self, weights: &Array) -> Self {
        let (operand, weights) = (self.array(), weights.clone());
        self.custom_unary(operand.sum(&weights), move |gradient| {
            operand.zip(&weights.times(gradient), |_, slope| slope)
        })
    }
}
