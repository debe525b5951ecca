//! Plain values over three axes, with broadcasting.

use super::{Elementwise, Entrywise, Real, Tensor};
use rvfl_lang::{Binary, Unary};
use rvfl_linalg::{Matrix, View, add_scaled, exp_each, ln_1p_each, ln_each};
use std::ops::Range;
use std::sync::Arc;

/// Entries, classes and draws; an axis of length 1 broadcasts.
pub type Dims = [usize; 3];

/// Numbers with entries varying fastest, then classes, then draws. Cloning is cheap.
#[derive(Debug, Clone)]
pub struct Array {
    pub dims: Dims,
    values: Arc<Vec<f64>>,
}

pub fn broadcast(all: impl IntoIterator<Item = Dims>) -> Dims {
    all.into_iter().fold([1; 3], |a, b| {
        std::array::from_fn(|axis| if a[axis] == 1 { b[axis] } else { a[axis] })
    })
}

/// Every class and draw, in storage order.
pub fn lanes([_, classes, draws]: Dims) -> impl Iterator<Item = (usize, usize)> {
    (0..draws).flat_map(move |draw| (0..classes).map(move |class| (class, draw)))
}

/// Where a class and draw start among the values.
#[inline]
fn offset(dims: Dims, class: usize, draw: usize) -> usize {
    dims[0] * (class.min(dims[1] - 1) + dims[1] * draw.min(dims[2] - 1))
}

impl From<f64> for Array {
    fn from(value: f64) -> Self {
        Self::new([1; 3], vec![value])
    }
}

/// The columns are draws.
impl From<Matrix> for Array {
    fn from(matrix: Matrix) -> Self {
        Self::new([matrix.rows(), 1, matrix.cols()], matrix.into_values())
    }
}

impl Array {
    pub fn new(dims: Dims, values: Vec<f64>) -> Self {
        assert_eq!(dims.iter().product::<usize>(), values.len());
        Self { dims, values: Arc::new(values) }
    }

    pub fn column(values: Vec<f64>) -> Self {
        Self::new([values.len(), 1, 1], values)
    }

    pub fn from_fn(dims: Dims, mut value: impl FnMut(usize, usize, usize) -> f64) -> Self {
        Self::from_lanes(dims, |class, draw, values| {
            values.extend((0..dims[0]).map(|entry| value(entry, class, draw)))
        })
    }

    /// `append(class, draw, values)` adds the entries of one class and draw.
    #[inline]
    fn from_lanes(dims: Dims, mut append: impl FnMut(usize, usize, &mut Vec<f64>)) -> Self {
        let mut values = Vec::with_capacity(dims.iter().product());
        lanes(dims).for_each(|(class, draw)| append(class, draw, &mut values));
        Self::new(dims, values)
    }

    pub fn values(&self) -> &[f64] {
        &self.values
    }

    pub fn into_values(self) -> Vec<f64> {
        Arc::unwrap_or_clone(self.values)
    }

    pub fn pick_draws(&self, draws: &[usize]) -> Self {
        let [entries, classes, _] = self.dims;
        Self::from_fn([entries, classes, draws.len()], |entry, class, own| {
            self.at(entry, class, draws[own])
        })
    }

    /// A column for each class and draw.
    pub fn into_matrix(self) -> Matrix {
        Matrix::new(self.dims[0], self.dims[1] * self.dims[2], self.into_values())
    }

    /// As [`Self::into_matrix`].
    pub fn view(&self) -> View<'_> {
        View::of(&self.values, self.dims[0], self.dims[1] * self.dims[2])
    }

    /// The entries of one class and draw.
    #[inline]
    pub fn lane(&self, class: usize, draw: usize) -> &[f64] {
        &self.values[offset(self.dims, class, draw)..][..self.dims[0]]
    }

    #[inline]
    pub fn at(&self, entry: usize, class: usize, draw: usize) -> f64 {
        self.values[offset(self.dims, class, draw) + entry.min(self.dims[0] - 1)]
    }

    /// One entry's value in each draw.
    pub fn draws(&self, entry: usize, class: usize) -> Vec<f64> {
        (0..self.dims[2]).map(|draw| self.at(entry, class, draw)).collect()
    }

    /// The same classes and draws, with new entries: the columns of a product with [`Self::view`].
    pub fn with_entries(&self, entries: Matrix) -> Self {
        Self::new([entries.rows(), self.dims[1], self.dims[2]], entries.into_values())
    }

    pub(super) fn through(&self, change: impl FnOnce(View<'_>) -> Matrix) -> Self {
        self.with_entries(change(self.view()))
    }

    pub fn map(&self, change: impl Fn(f64) -> f64) -> Self {
        Self::new(self.dims, self.values.iter().map(|&value| change(value)).collect())
    }

    pub fn zip(&self, other: &Self, combine: impl Fn(f64, f64) -> f64) -> Self {
        let append = |a: &[f64], b: &[f64], values: &mut Vec<f64>| match (a, b) {
            (&[a], b) => values.extend(b.iter().map(|&b| combine(a, b))),
            (a, &[b]) => values.extend(a.iter().map(|&a| combine(a, b))),
            (a, b) => values.extend(a.iter().zip(b).map(|(&a, &b)| combine(a, b))),
        };
        let dims = broadcast([self.dims, other.dims]);
        if self.dims == other.dims || self.dims == [1; 3] || other.dims == [1; 3] {
            let mut values = Vec::new();
            append(&self.values, &other.values, &mut values);
            return Self::new(dims, values);
        }
        Self::from_lanes(dims, |class, draw, values| {
            append(self.lane(class, draw), other.lane(class, draw), values)
        })
    }

    pub(super) fn apply(&self, function: Unary) -> Self {
        let by_kernel = |kernel: fn(&[f64]) -> Vec<f64>| Self::new(self.dims, kernel(&self.values));
        match function {
            Unary::Exp => by_kernel(exp_each),
            Unary::Log => by_kernel(ln_each),
            Unary::Log1p => by_kernel(ln_1p_each),
            Unary::Negate => self.map(|x| -x),
            Unary::Sigmoid => self.map(|x| -x).exp().map(|odds| 1.0 / (1.0 + odds)),
            Unary::Softplus => {
                self.map(|x| -x.abs()).exp().ln_1p().zip(self, |excess, x| x.max(0.0) + excess)
            }
            _ => self.map(|x| function.apply(x)),
        }
    }

    /// The derivative of `function` at each entry, where it has these `results`.
    pub fn slopes(&self, function: Unary, results: &Self) -> Self {
        match function {
            Unary::Softplus => self.apply(Unary::Sigmoid),
            Unary::Log1p => self.map(|x| Unary::Log1p.slope(x, 0.0)),
            _ => self.zip(results, |x, result| function.slope(x, result)),
        }
    }

    /// The operator is picked outside the loops, so that they vectorise.
    pub(super) fn combine(&self, operator: Binary, other: &Self) -> Self {
        match operator {
            Binary::Add => self.zip(other, |a, b| a + b),
            Binary::Subtract => self.zip(other, |a, b| a - b),
            Binary::Multiply => self.zip(other, |a, b| a * b),
            Binary::Divide => self.zip(other, |a, b| a / b),
            _ => self.zip(other, |a, b| operator.apply(a, b)),
        }
    }

    /// The sum with an array of the same size, in place where nothing else holds this one.
    pub(super) fn plus(mut self, other: &Self) -> Self {
        add_scaled(Arc::<Vec<f64>>::make_mut(&mut self.values), 1.0, &other.values);
        self
    }

    /// Sums over the axes along which `dims` would broadcast.
    pub fn summed(self, dims: Dims) -> Self {
        if dims == self.dims {
            return self;
        }
        let mut sums = vec![0.0; dims.iter().product()];
        for (class, draw) in lanes(self.dims) {
            match &mut sums[offset(dims, class, draw)..][..dims[0]] {
                [sum] => *sum += rvfl_linalg::sum(self.lane(class, draw)),
                sums => add_scaled(sums, 1.0, self.lane(class, draw)),
            }
        }
        Self::new(dims, sums)
    }

    /// Broadcast to `dims`.
    pub fn expanded(&self, dims: Dims) -> Self {
        if dims == self.dims {
            return self.clone();
        }
        Self::from_lanes(dims, |class, draw, values| match self.lane(class, draw) {
            &[only] => values.resize(values.len() + dims[0], only),
            lane => values.extend_from_slice(lane),
        })
    }

    pub(super) fn reshaped(&self, dims: Dims) -> Self {
        assert_eq!(dims.iter().product::<usize>(), self.values.len());
        Self { dims, values: self.values.clone() }
    }

    /// `append(lane, values)` adds the `length` entries that take the place of each lane.
    fn with_lanes(&self, length: usize, append: impl Fn(&[f64], &mut Vec<f64>)) -> Self {
        Self::from_lanes([length, self.dims[1], self.dims[2]], |class, draw, values| {
            append(self.lane(class, draw), values)
        })
    }

    pub(super) fn slice(&self, range: Range<usize>) -> Self {
        self.with_lanes(range.len(), |lane, values| values.extend_from_slice(&lane[range.clone()]))
    }

    /// The entries from place `first` on, among `length` that are otherwise zero.
    pub(super) fn padded(&self, first: usize, length: usize) -> Self {
        self.with_lanes(length, |lane, values| {
            let start = values.len();
            values.resize(start + length, 0.0);
            values[start + first..][..lane.len()].copy_from_slice(lane);
        })
    }

    pub(super) fn stacked(parts: &[Self]) -> Self {
        let [_, classes, draws] = parts[0].dims;
        let length = parts.iter().map(|part| part.dims[0]).sum();
        Self::from_lanes([length, classes, draws], |class, draw, values| {
            parts.iter().for_each(|part| values.extend_from_slice(part.lane(class, draw)))
        })
    }

    pub(super) fn gathered(&self, indices: &[usize]) -> Self {
        self.with_lanes(indices.len(), |lane, values| {
            values.extend(indices.iter().map(|&index| lane.get(index).copied().unwrap_or(0.0)))
        })
    }

    /// The transpose of [`Self::gathered`]: adds each entry to the one that it came from.
    pub(super) fn scattered(&self, indices: &[usize], length: usize) -> Self {
        self.with_lanes(length, |lane, values| {
            let start = values.len();
            values.resize(start + length, 0.0);
            let pairs = indices.iter().zip(lane).filter(|(index, _)| **index < length);
            pairs.for_each(|(index, value)| values[start + index] += value);
        })
    }
}

impl Elementwise for Array {
    fn unary(&self, function: Unary) -> Self {
        self.apply(function)
    }

    fn binary(&self, operator: Binary, other: &Self) -> Self {
        self.combine(operator, other)
    }
}

crate::operators!([] Array);

impl Real for Array {
    fn all(&self, test: impl Fn(f64) -> bool) -> bool {
        self.values.iter().all(|&value| test(value))
    }

    fn entrywise(function: &impl Entrywise, operands: &[Self]) -> Self {
        super::entrywise_by_duals(function, operands)
    }
}

impl Tensor for Array {
    fn dims(&self) -> Dims {
        self.dims
    }

    fn array(&self) -> Array {
        self.clone()
    }

    fn custom(_: &[Self], result: Array, _: impl Fn(usize, &Array) -> Array) -> Self {
        result
    }
}
