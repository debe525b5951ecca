//! burn's tensors as the [`Tensor`] that guides and densities are written over.
//!
//! Arithmetic, the elementary functions, sums, slices and the guide's products are burn's own
//! operations. Custom ones supply what it lacks or passes through `f32`: the large constant products,
//! log-gamma and the special CDFs, powers, and the logistic functions. Constants stay out of the graph.
//!
//! Every backward pass in the process waits for the others' locks. No pull-back may therefore wait
//! on the thread pool, where it could pick up another pass and wait for itself.

use burn::tensor::{DType, TensorData, TensorPrimitive};
use burn_autodiff::Autodiff;
use burn_autodiff::checkpoint::base::Checkpointer;
use burn_autodiff::checkpoint::strategy::NoCheckpointing;
use burn_autodiff::grads::Gradients;
use burn_autodiff::ops::{Backward, Ops, OpsKind};
use burn_ndarray::NdArrayTensor;
use rvfl_lang::{Binary, MAX_ARGUMENTS, Unary};
use rvfl_model::number::{self, Array, Dims, Elementwise, Entrywise, Real, Tensor};
use std::ops::Range;
use std::sync::Arc;

/// The backend that ADVI runs on.
type Cpu = burn_ndarray::NdArray<f64>;

/// burn's axes are ours reversed: draws, classes, entries.
type Burn<B> = burn::tensor::Tensor<B, 3>;
type Tracked = Burn<Autodiff<Cpu>>;

#[derive(Debug, Clone)]
pub enum Traced {
    Constant(Array),
    Tracked(Tracked),
}

fn to_burn(array: Array) -> Burn<Cpu> {
    let [entries, classes, draws] = array.dims;
    let data = TensorData::new(array.into_values(), [draws, classes, entries]);
    Burn::from_data(data, (&Default::default(), DType::F64))
}

/// `into_data` would copy a shared tensor one index at a time, which takes up to half of a step.
fn from_burn(tensor: Burn<Cpu>) -> Array {
    let [draws, classes, entries] = tensor.dims();
    let NdArrayTensor::F64(storage) = tensor.into_primitive().tensor() else {
        unreachable!("tensors are made as f64")
    };
    let view = storage.view();
    let values = match view.as_slice() {
        Some(values) => values.to_vec(),
        None => {
            let mut values = Vec::with_capacity(view.len());
            view.rows().into_iter().for_each(|lane| values.extend(lane));
            values
        }
    };
    Array::new([entries, classes, draws], values)
}

impl Traced {
    /// A tensor to differentiate by.
    pub fn leaf(values: Array) -> Self {
        Self::Tracked(Burn::from_inner(to_burn(values)).require_grad())
    }

    /// The gradient of this tensor's sum by `leaf`. This also frees the graph.
    pub fn backward(self, leaf: &Self) -> Array {
        let mut gradients = self.into_burn().sum().backward();
        let gradient = leaf.clone().into_burn().grad_remove(&mut gradients);
        gradient.map_or_else(|| Array::from(0.0).expanded(leaf.dims()), from_burn)
    }

    fn into_burn(self) -> Tracked {
        match self {
            Self::Constant(array) => Burn::from_inner(to_burn(array)),
            Self::Tracked(tensor) => tensor,
        }
    }

    /// Applies one of burn's operations, or the same one to a constant.
    fn either(
        &self,
        plain: impl FnOnce(&Array) -> Array,
        tracked: impl FnOnce(Tracked) -> Tracked,
    ) -> Self {
        match self {
            Self::Constant(array) => Self::Constant(plain(array)),
            Self::Tracked(tensor) => Self::Tracked(tracked(tensor.clone())),
        }
    }
}

impl From<Array> for Traced {
    fn from(array: Array) -> Self {
        Self::Constant(array)
    }
}

impl From<f64> for Traced {
    fn from(value: f64) -> Self {
        Self::Constant(value.into())
    }
}

impl Elementwise for Traced {
    fn unary(&self, function: Unary) -> Self {
        let own: fn(Tracked) -> _ = match function {
            Unary::Negate => Burn::neg,
            Unary::Exp => Burn::exp,
            Unary::Log if self.all(|x| x != 0.0) => Burn::log,
            Unary::Log1p => Burn::log1p,
            Unary::Sqrt => Burn::sqrt,
            Unary::Abs => Burn::abs,
            Unary::Tanh => Burn::tanh,
            Unary::Sin => Burn::sin,
            Unary::Cos => Burn::cos,
            Unary::InverseSqrt => |tensor| tensor.sqrt().recip(),
            Unary::Log
            | Unary::Sigmoid
            | Unary::Softplus
            | Unary::Logit
            | Unary::LnGamma
            | Unary::NormalCdf
            | Unary::ProbitToLogit => {
                return number::unary_by_rule(self, function);
            }
        };
        self.either(|array| array.unary(function), own)
    }

    fn binary(&self, operator: Binary, other: &Self) -> Self {
        if let (Self::Constant(left), Self::Constant(right)) = (self, other) {
            return Self::Constant(left.binary(operator, right));
        }
        // burn has no empty tensors.
        let dims = number::broadcast([self.dims(), other.dims()]);
        if dims.contains(&0) {
            return Self::Constant(Array::new(dims, Vec::new()));
        }
        let own = match operator {
            Binary::Add => Burn::add,
            Binary::Subtract => Burn::sub,
            Binary::Multiply => Burn::mul,
            Binary::Divide => Burn::div,
            Binary::Power | Binary::Min | Binary::Max | Binary::Compare(_) => {
                return number::binary_by_rule(self, operator, other);
            }
        };
        Self::Tracked(own(self.clone().into_burn(), other.clone().into_burn()))
    }
}

rvfl_model::operators!([] Traced);

impl Real for Traced {
    fn all(&self, test: impl Fn(f64) -> bool) -> bool {
        self.array().all(test)
    }

    fn entrywise(function: &impl Entrywise, operands: &[Self]) -> Self {
        number::entrywise_by_duals(function, operands)
    }
}

impl Tensor for Traced {
    fn dims(&self) -> Dims {
        match self {
            Self::Constant(array) => array.dims,
            Self::Tracked(tensor) => [2, 1, 0].map(|axis| tensor.dims()[axis]),
        }
    }

    fn array(&self) -> Array {
        match self {
            Self::Constant(array) => array.clone(),
            Self::Tracked(tensor) => from_burn(tensor.clone().inner()),
        }
    }

    fn sum_to(&self, dims: Dims) -> Self {
        let own = self.dims();
        let summed = (0..3).filter(|&axis| dims[axis] != own[axis]);
        self.either(
            |array| array.sum_to(dims),
            |tensor| summed.fold(tensor, |sum, axis| sum.sum_dim(2 - axis)),
        )
    }

    fn reshape(&self, dims: Dims) -> Self {
        self.either(
            |array| array.reshape(dims),
            |tensor| tensor.reshape([dims[2], dims[1], dims[0]]),
        )
    }

    fn entries(&self, range: Range<usize>) -> Self {
        match range.len() {
            length if length == self.dims()[0] => self.clone(),
            0 => Self::Constant(self.array().entries(range)),
            length => self.either(
                |array| array.entries(range.clone()),
                |tensor| tensor.narrow(2, range.start, length),
            ),
        }
    }

    fn matmul(&self, vectors: &Self) -> Self {
        let ([rows, cols, _], draws) = (self.dims(), vectors.dims()[2]);
        let product =
            vectors.clone().into_burn().reshape([1, draws, cols]).matmul(self.clone().into_burn());
        Self::Tracked(product.reshape([draws, 1, rows]))
    }

    fn custom(
        operands: &[Self],
        result: Array,
        pull_back: impl Fn(usize, &Array) -> Array + Send + Sync + 'static,
    ) -> Self {
        let tracked: Vec<usize> =
            (0..operands.len()).filter(|&own| matches!(operands[own], Self::Tracked(_))).collect();
        let record = match tracked.len() {
            _ if result.values().is_empty() => return Self::Constant(result),
            0 => return Self::Constant(result),
            1 => record::<1>,
            2..=4 => record::<4>,
            _ => record::<{ 1 + MAX_ARGUMENTS }>,
        };
        let parents = tracked.iter().map(|&own| operands[own].clone().into_burn()).collect();
        let dims: Vec<Dims> = operands.iter().map(Self::dims).collect();
        let to_parents = move |gradient: &Array| {
            tracked.iter().map(|&own| pull_back(own, gradient).summed(dims[own])).collect()
        };
        Self::Tracked(record(parents, result, PullBack(Arc::new(to_parents))))
    }
}

/// From the gradient by a custom operation's result to that by each of its parents in the graph.
#[derive(Clone)]
struct PullBack(Arc<ToParents>);

type ToParents = dyn Fn(&Array) -> Vec<Array> + Send + Sync;

impl std::fmt::Debug for PullBack {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("PullBack")
    }
}

#[derive(Debug)]
struct Custom;

impl<const N: usize> Backward<Cpu, N> for Custom {
    type State = PullBack;

    fn backward(self, ops: Ops<PullBack, N>, gradients: &mut Gradients, _: &mut Checkpointer) {
        let gradient = TensorPrimitive::Float(gradients.consume::<Cpu>(&ops.node));
        let pulled = ops.state.0(&from_burn(Burn::<Cpu>::from_primitive(gradient)));
        for (pulled, parent) in pulled.into_iter().zip(ops.parents.into_iter().flatten()) {
            gradients.register::<Cpu>(parent.id, to_burn(pulled).into_primitive().tensor());
        }
    }
}

/// burn fixes the number of parents at compile time, so the last is repeated to fill it.
fn record<const N: usize>(parents: Vec<Tracked>, result: Array, pull_back: PullBack) -> Tracked {
    let parents: Vec<_> =
        parents.into_iter().map(|parent| parent.into_primitive().tensor()).collect();
    let nodes = std::array::from_fn(|slot| parents[slot.min(parents.len() - 1)].node.clone());
    let result = to_burn(result).into_primitive().tensor();
    let operation = Backward::<Cpu, N>::prepare::<NoCheckpointing>(Custom, nodes).compute_bound();
    Burn::from_primitive(TensorPrimitive::Float(match operation.stateful() {
        OpsKind::Tracked(operation) => operation.finish(pull_back, result),
        OpsKind::UnTracked(operation) => operation.finish(result),
    }))
}
