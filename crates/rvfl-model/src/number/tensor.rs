//! Arrays that may remember how they were made.

use super::{Array, Dims, Dual, Entrywise, Real, broadcast, lanes};
use rvfl_lang::{Binary, MAX_ARGUMENTS, Unary};
use rvfl_linalg::{Matrix, Operator};
use std::ops::Range;
use std::sync::Arc;

/// An [`Array`], perhaps in an autodiff graph. Every operation has a default in terms of
/// [`Self::custom`], which a backend replaces with its own where it has one.
pub trait Tensor: Real + From<Array> {
    fn dims(&self) -> Dims;

    /// The values, cut off from any graph.
    fn array(&self) -> Array;

    /// Records an operation. `pull_back(operand, gradient by the result)` gives the gradient by
    /// that operand, before any sum over the axes along which it was broadcast.
    fn custom(
        operands: &[Self],
        result: Array,
        pull_back: impl Fn(usize, &Array) -> Array + Send + Sync + 'static,
    ) -> Self;

    /// Sums over the axes along which `dims` would broadcast.
    fn sum_to(&self, dims: Dims) -> Self {
        let own = self.dims();
        linear(self, self.array().summed(dims), move |gradient| gradient.expanded(own))
    }

    /// The sum of each draw's entries and classes.
    fn totals(&self) -> Self {
        self.sum_to([1, 1, self.dims()[2]])
    }

    fn reshape(&self, dims: Dims) -> Self {
        let own = self.dims();
        linear(self, self.array().reshaped(dims), move |gradient| gradient.reshaped(own))
    }

    /// Only these entries.
    fn entries(&self, range: Range<usize>) -> Self {
        let (first, length) = (range.start, self.dims()[0]);
        linear(self, self.array().slice(range), move |gradient| gradient.padded(first, length))
    }

    /// The entries of each part in turn. The parts have the same classes and draws.
    fn stack(parts: &[Self]) -> Self {
        // A backend fixes the most operands that one operation may have.
        if parts.len() > MAX_ARGUMENTS {
            return Self::stack(&parts.chunks(MAX_ARGUMENTS).map(Self::stack).collect::<Vec<_>>());
        }
        let arrays: Vec<Array> = parts.iter().map(Self::array).collect();
        let lengths: Vec<usize> = arrays.iter().map(|array| array.dims[0]).collect();
        Self::custom(parts, Array::stacked(&arrays), move |part, gradient| {
            let first = lengths[..part].iter().sum();
            gradient.slice(first..first + lengths[part])
        })
    }

    /// The entries at these indices, and zero for one that is out of range.
    fn pick(&self, indices: &Arc<[usize]>) -> Self {
        let (length, indices) = (self.dims()[0], indices.clone());
        let picked = self.array().gathered(&indices);
        linear(self, picked, move |gradient| gradient.scattered(&indices, length))
    }

    /// A constant linear map of the entries.
    fn mapped_by(&self, operator: &Arc<impl Operator + ?Sized + 'static>) -> Self {
        let operator = operator.clone();
        let image = self.array().through(|columns| operator.apply(columns));
        linear(self, image, move |gradient| {
            gradient.through(|columns| operator.apply_transposed(columns))
        })
    }

    /// Takes `self`'s entries as the rows of a matrix and its classes as the columns, and
    /// multiplies each draw of `vectors` by it.
    fn matmul(&self, vectors: &Self) -> Self {
        let (matrix, right) = (self.array(), vectors.array());
        let product = right.with_entries(matrix.view().times_on_this_thread(right.view()));
        Self::custom(&[self.clone(), vectors.clone()], product, move |operand, gradient| {
            match operand {
                0 => {
                    let outer: Matrix = gradient.view().times_on_this_thread(right.view().t());
                    Array::new(matrix.dims, outer.into_values())
                }
                _ => right.with_entries(matrix.view().t().times_on_this_thread(gradient.view())),
            }
        })
    }
}

/// Records a linear function of one tensor, given its transpose.
fn linear<T: Tensor>(
    operand: &T,
    result: Array,
    transposed: impl Fn(&Array) -> Array + Send + Sync + 'static,
) -> T {
    T::custom(std::slice::from_ref(operand), result, move |_, gradient| transposed(gradient))
}

/// Records one of the language's functions, with the derivative that the language gives it.
pub fn unary_by_rule<T: Tensor>(operand: &T, function: Unary) -> T {
    let given = operand.array();
    let result = given.apply(function);
    linear(operand, result.clone(), move |gradient| match function {
        Unary::Negate => -gradient.clone(),
        Unary::Exp => gradient.clone() * result.clone(),
        _ => given.slopes(function, &result) * gradient.clone(),
    })
}

/// As [`unary_by_rule`], for an operator.
pub fn binary_by_rule<T: Tensor>(left: &T, operator: Binary, right: &T) -> T {
    let sides = [left.array(), right.array()];
    let result = sides[0].combine(operator, &sides[1]);
    // A sum's derivative needs neither side, so they need not be kept for it.
    let is_sum = matches!(operator, Binary::Add | Binary::Subtract);
    let [a, b] = sides.map(|side| if is_sum { Array::from(0.0) } else { side });
    T::custom(&[left.clone(), right.clone()], result, move |side, gradient| {
        let gradient = gradient.clone();
        match (operator, side) {
            (Binary::Add, _) | (Binary::Subtract, 0) => gradient,
            (Binary::Subtract, _) => -gradient,
            (Binary::Multiply, 0) => gradient * b.clone(),
            (Binary::Multiply, _) => gradient * a.clone(),
            (Binary::Divide, 0) => gradient / b.clone(),
            (Binary::Divide, _) => (gradient * a.clone()).summed(b.dims) / -b.squared(),
            _ => gradient * a.zip(&b, |a, b| operator.slopes(a, b)[side]),
        }
    })
}

/// Records an [`Entrywise`] function, whose derivatives come from dual numbers.
pub fn entrywise_by_duals<T: Tensor>(function: &impl Entrywise, operands: &[T]) -> T {
    let arrays: Vec<Array> = operands.iter().map(T::array).collect();
    let result = tabulate(&arrays, |entries| function.at(entries));
    let function = function.clone();
    T::custom(operands, result, move |operand, gradient| {
        let mut duals = [Dual::from(0.0); 1 + MAX_ARGUMENTS];
        duals[operand].slope = 1.0;
        let slopes = tabulate(&arrays, |entries| {
            duals.iter_mut().zip(entries).for_each(|(dual, entry)| dual.value = *entry);
            function.at(&duals[..entries.len()]).slope
        });
        // What has no effect on the result passes nothing on, even where its slope is not finite.
        slopes.zip(gradient, |slope, gradient| if gradient == 0.0 { 0.0 } else { slope * gradient })
    })
}

/// Counts repeat, so where they are all that varies along the entries, each is computed once.
fn tabulate(arrays: &[Array], mut function: impl FnMut(&[f64]) -> f64) -> Array {
    /// Larger counts are seldom equal.
    const REMEMBERED: usize = 128;
    let dims = broadcast(arrays.iter().map(|array| array.dims));
    let varying: Vec<usize> = (0..arrays.len()).filter(|&own| arrays[own].dims[0] != 1).collect();
    let mut values = Vec::with_capacity(dims.iter().product());
    for (class, draw) in lanes(dims) {
        let own_lanes: Vec<&[f64]> = arrays.iter().map(|array| array.lane(class, draw)).collect();
        let mut operands: Vec<f64> =
            own_lanes.iter().map(|lane| lane.first().copied().unwrap_or(0.0)).collect();
        let mut known = [None; REMEMBERED];
        values.extend((0..dims[0]).map(|entry| {
            varying.iter().for_each(|&own| operands[own] = own_lanes[own][entry]);
            let slot = match varying[..] {
                [only] if f64::from(operands[only] as u8) == operands[only] => {
                    known.get_mut(operands[only] as usize)
                }
                _ => None,
            };
            match slot {
                Some(slot) => *slot.get_or_insert_with(|| function(&operands)),
                None => function(&operands),
            }
        }));
    }
    Array::new(dims, values)
}
