//! Where each parameter lies in one flat vector.

use crate::number::{Array, Tensor};
use rvfl_linalg::{Matrix, Partition};
use std::ops::Range;

/// Parameters follow one another as declared; within one, entries vary fastest, then classes.
#[derive(Debug, Clone)]
pub struct Layout {
    /// Each parameter's entries and classes.
    pub sizes: Vec<[usize; 2]>,
    starts: Vec<usize>,
}

impl Layout {
    pub fn new(sizes: Vec<[usize; 2]>) -> Self {
        let mut starts = vec![0];
        sizes.iter().for_each(|[entries, classes]| {
            starts.push(starts[starts.len() - 1] + entries * classes)
        });
        Self { sizes, starts }
    }

    /// The number of coordinates.
    pub fn size(&self) -> usize {
        self.starts[self.sizes.len()]
    }

    pub fn range(&self, parameter: usize) -> Range<usize> {
        self.starts[parameter]..self.starts[parameter + 1]
    }

    /// The parameter that a coordinate belongs to.
    pub fn owner(&self, coordinate: usize) -> usize {
        self.starts.partition_point(|&start| start <= coordinate) - 1
    }

    /// Cuts points, one for each draw, into a tensor for each parameter.
    pub fn split<T: Tensor>(&self, points: &T) -> Vec<T> {
        let part = |(parameter, &[entries, classes]): (usize, &[usize; 2])| {
            let flat = points.entries(self.range(parameter));
            if classes == 1 { flat } else { flat.reshape([entries, classes, points.dims()[2]]) }
        };
        self.sizes.iter().enumerate().map(part).collect()
    }

    /// As [`Self::split`], for points in the columns of a matrix.
    pub fn arrays(&self, points: &Matrix) -> Vec<Array> {
        let part = |(parameter, &[entries, classes]): (usize, &[usize; 2])| {
            let values = points.view().rows(self.range(parameter)).to_matrix().into_values();
            Array::new([entries, classes, points.cols()], values)
        };
        self.sizes.iter().enumerate().map(part).collect()
    }

    /// Writes one parameter's values into points.
    pub fn write(&self, parameter: usize, values: &Array, points: &mut Matrix) {
        let [entries, classes] = self.sizes[parameter];
        let values = values.expanded([entries, classes, points.cols()]);
        for (draw, own) in values.values().chunks(entries * classes).enumerate() {
            points.col_mut(draw)[self.range(parameter)].copy_from_slice(own);
        }
    }
}

/// Some coordinates of the parameter vector, as the columns of a design.
#[derive(Debug, Clone)]
pub struct Columns {
    pub coordinates: Vec<usize>,
    pub partition: Partition,
    positions: Vec<Option<u32>>,
}

impl Columns {
    pub fn new(coordinates: Vec<usize>, partition: Partition, layout: &Layout) -> Self {
        let mut positions = vec![None; layout.size()];
        for (position, &coordinate) in (0..).zip(&coordinates) {
            positions[coordinate] = Some(position);
        }
        Self { coordinates, partition, positions }
    }

    pub fn position(&self, coordinate: usize) -> Option<usize> {
        self.positions[coordinate].map(|position| position as usize)
    }
}
