//! Plain values over three axes, with broadcasting.

use super::{Features, Value};
use rvfl_lang::{Binary, Unary};
use rvfl_linalg::{Matrix, View, add_scaled};
use std::sync::Arc;

/// Entries, classes and draws; an axis of length 1 broadcasts.
pub(crate) type Dims = [usize; 3];

/// Numbers with entries varying fastest, then classes, then draws.
#[derive(Debug, Clone)]
pub(crate) struct Array {
    pub dims: Dims,
    values: Arc<Vec<f64>>,
}

/// One class and draw of an array.
#[derive(Clone, Copy)]
pub(crate) struct Lane<'a>(&'a [f64]);

impl Lane<'_> {
    #[inline]
    pub fn at(self, entry: usize) -> f64 {
        self.0[entry.min(self.0.len() - 1)]
    }
}

pub(crate) fn broadcast(all: impl IntoIterator<Item = Dims>) -> Dims {
    all.into_iter().fold([1; 3], |a, b| {
        std::array::from_fn(|axis| if a[axis] == 1 { b[axis] } else { a[axis] })
    })
}

/// Every class and draw, in storage order.
pub(crate) fn lanes([_, classes, draws]: Dims) -> impl Iterator<Item = (usize, usize)> {
    (0..draws).flat_map(move |draw| (0..classes).map(move |class| (class, draw)))
}

impl Array {
    pub fn new(dims: Dims, values: Vec<f64>) -> Self {
        assert_eq!(dims.iter().product::<usize>(), values.len());
        Self { dims, values: Arc::new(values) }
    }

    pub fn scalar(value: f64) -> Self {
        Self::new([1; 3], vec![value])
    }

    pub fn column(values: Vec<f64>) -> Self {
        Self::new([values.len(), 1, 1], values)
    }

    pub fn from_fn(dims: Dims, mut value: impl FnMut(usize, usize, usize) -> f64) -> Self {
        let mut values = Vec::with_capacity(dims.iter().product());
        for (class, draw) in lanes(dims) {
            values.extend((0..dims[0]).map(|entry| value(entry, class, draw)));
        }
        Self::new(dims, values)
    }

    pub fn values(&self) -> &[f64] {
        &self.values
    }

    pub fn into_values(self) -> Vec<f64> {
        Arc::unwrap_or_clone(self.values)
    }

    /// Where a class and draw start among the values.
    #[inline]
    pub fn offset(dims: Dims, class: usize, draw: usize) -> usize {
        dims[0] * (class.min(dims[1] - 1) + dims[1] * draw.min(dims[2] - 1))
    }

    #[inline]
    pub fn lane(&self, class: usize, draw: usize) -> Lane<'_> {
        Lane(&self.values[Self::offset(self.dims, class, draw)..][..self.dims[0]])
    }

    #[inline]
    pub fn at(&self, entry: usize, class: usize, draw: usize) -> f64 {
        self.lane(class, draw).at(entry)
    }

    /// A column for each class and draw.
    pub fn view(&self) -> View<'_> {
        View::of(&self.values, self.dims[0], self.dims[1] * self.dims[2])
    }

    /// The same classes and draws, with new entries: the columns of a product with [`Self::view`].
    pub fn with_entries(&self, entries: Matrix) -> Self {
        Self::new([entries.rows(), self.dims[1], self.dims[2]], entries.into_values())
    }

    pub fn map(&self, change: impl Fn(f64) -> f64) -> Self {
        Self::new(self.dims, self.values.iter().map(|&value| change(value)).collect())
    }

    pub fn zip(&self, other: &Self, combine: impl Fn(f64, f64) -> f64) -> Self {
        let dims = broadcast([self.dims, other.dims]);
        let mut values = Vec::with_capacity(dims.iter().product());
        for (class, draw) in lanes(dims) {
            match (self.lane(class, draw).0, other.lane(class, draw).0) {
                (&[a], b) => values.extend(b.iter().map(|&b| combine(a, b))),
                (a, &[b]) => values.extend(a.iter().map(|&a| combine(a, b))),
                (a, b) => values.extend(a.iter().zip(b).map(|(&a, &b)| combine(a, b))),
            }
        }
        Self::new(dims, values)
    }

    pub fn times(&self, other: &Self) -> Self {
        self.zip(other, |a, b| a * b)
    }

    /// Sums over the axes along which `dims` would broadcast.
    pub fn sum_to(self, dims: Dims) -> Self {
        if dims == self.dims {
            return self;
        }
        let mut sums = vec![0.0; dims.iter().product()];
        for (class, draw) in lanes(self.dims) {
            let (lane, start) = (self.lane(class, draw).0, Self::offset(dims, class, draw));
            match &mut sums[start..][..dims[0]] {
                [sum] => *sum += lane.iter().sum::<f64>(),
                sums => add_scaled(sums, 1.0, lane),
            }
        }
        Self::new(dims, sums)
    }

    /// The reverse of [`Value::gather`]: adds each entry to the one of `length` that it came from.
    pub fn scatter(&self, indices: &[usize], length: usize) -> Self {
        let dims = [length, self.dims[1], self.dims[2]];
        let mut sums = vec![0.0; dims.iter().product()];
        for (class, draw) in lanes(dims) {
            let sums = &mut sums[Self::offset(dims, class, draw)..][..length];
            indices
                .iter()
                .zip(self.lane(class, draw).0)
                .for_each(|(&index, value)| sums[index] += value);
        }
        Self::new(dims, sums)
    }
}

impl Value for Array {
    fn constant(array: &Array) -> Self {
        array.clone()
    }

    fn unary(&self, function: Unary) -> Self {
        self.map(|x| function.apply(x))
    }

    fn binary(&self, operator: Binary, other: &Self) -> Self {
        self.zip(other, |a, b| operator.apply(a, b))
    }

    fn dot(&self, features: &Features) -> Self {
        let weights = features.kept.as_ref().map_or_else(|| self.clone(), |kept| self.gather(kept));
        self.with_entries(features.matrix.view().times(weights.view()))
    }

    fn gather(&self, indices: &Arc<[usize]>) -> Self {
        let pick = |entry: usize, class, draw| {
            self.lane(class, draw).0.get(indices[entry]).copied().unwrap_or(0.0)
        };
        Self::from_fn([indices.len(), self.dims[1], self.dims[2]], pick)
    }
}
