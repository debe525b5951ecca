//! Where each parameter lies in one flat vector.

use super::Array;
use rvfl_linalg::Matrix;
use std::ops::Range;

/// Parameters follow one another as declared; within one, entries vary fastest, then classes.
#[derive(Debug, Clone)]
pub(crate) struct Layout {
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

    pub fn len(&self) -> usize {
        self.starts[self.sizes.len()]
    }

    pub fn range(&self, parameter: usize) -> Range<usize> {
        self.starts[parameter]..self.starts[parameter + 1]
    }

    /// The parameter that a coordinate belongs to.
    pub fn owner(&self, coordinate: usize) -> usize {
        self.starts.partition_point(|&start| start <= coordinate) - 1
    }

    /// Cuts points, one per column, into an array for each parameter.
    pub fn split(&self, points: &Matrix) -> Vec<Array> {
        let array = |(parameter, &[entries, classes]): (usize, &[usize; 2])| {
            let values = points.view().rows(self.range(parameter)).to_matrix().into_values();
            Array::new([entries, classes, points.cols()], values)
        };
        self.sizes.iter().enumerate().map(array).collect()
    }

    /// Writes one parameter's values into points.
    pub fn write(&self, parameter: usize, values: &Array, points: &mut Matrix) {
        let entries = self.sizes[parameter][0];
        for draw in 0..points.cols() {
            let slots = points.col_mut(draw)[self.range(parameter)].chunks_mut(entries.max(1));
            for (class, slots) in slots.enumerate() {
                let lane = values.lane(class, draw);
                slots.iter_mut().enumerate().for_each(|(entry, slot)| *slot = lane.at(entry));
            }
        }
    }
}
