//! The log density of one statement over all its entries, with its derivatives.

use crate::distribution::Distribution;
use crate::eval::{Array, Dims, broadcast, lanes};
use crate::stats::softmax;
use rvfl_lang::{Law, MAX_ARGUMENTS};

/// A total for each draw, and its derivatives by each operand, in that operand's shape but with
/// a value for every draw.
pub(crate) struct Score {
    pub totals: Array,
    pub slopes: Vec<Array>,
}

/// Calls `visit(entry, class, draw, log density, slopes)` for every entry. The operands are the
/// value and then the law's arguments; there is a slope for each.
#[inline]
fn for_each_entry(
    mut distribution: Distribution,
    operands: &[Array],
    mut visit: impl FnMut([usize; 3], f64, &[f64]),
) {
    let dims = broadcast(operands.iter().map(|operand| operand.dims));
    let (mut values, mut slopes) = ([0.0; 1 + MAX_ARGUMENTS], [0.0; 1 + MAX_ARGUMENTS]);
    for (class, draw) in lanes(dims) {
        let lanes: Vec<_> = operands.iter().map(|operand| operand.lane(class, draw)).collect();
        for entry in 0..dims[0] {
            values.iter_mut().zip(&lanes).for_each(|(value, lane)| *value = lane.at(entry));
            let log_density = distribution.log_density(values[0], &values[1..], &mut slopes);
            visit([entry, class, draw], log_density, &slopes);
        }
    }
}

/// Calls `visit(row, draw, log density, class probabilities)` for every row of a Categorical.
fn for_each_row(
    observed: &Array,
    logits: &Array,
    mut visit: impl FnMut(usize, usize, f64, &[f64]),
) {
    let [_, classes, draws] = logits.dims;
    let mut probabilities = vec![0.0; classes];
    for draw in 0..draws {
        for (row, &class) in observed.values().iter().enumerate() {
            probabilities
                .iter_mut()
                .enumerate()
                .for_each(|(class, logit)| *logit = logits.at(row, class, draw));
            let log_density = probabilities[class as usize] - softmax(&mut probabilities);
            visit(row, draw, log_density, &probabilities);
        }
    }
}

/// The log density of each entry and draw, summed over classes.
pub(crate) fn pointwise(law: &Law, operands: &[Array]) -> Array {
    let [entries, _, draws] = broadcast(operands.iter().map(|operand| operand.dims));
    let mut values = vec![0.0; entries * draws];
    match Distribution::new(law) {
        Some(distribution) => {
            for_each_entry(distribution, operands, |[entry, _, draw], value, _| {
                values[entry + entries * draw] += value
            })
        }
        None => for_each_row(&operands[0], &operands[1], |row, draw, value, _| {
            values[row + entries * draw] = value
        }),
    }
    Array::new([entries, 1, draws], values)
}

impl Score {
    /// `weights` has one value, or one for each entry. Slopes are found only where `wanted`.
    pub fn new(law: &Law, operands: &[Array], weights: &Array, wanted: &[bool]) -> Self {
        let draws = broadcast(operands.iter().map(|operand| operand.dims))[2];
        let shape = |(operand, &wanted): (&Array, &bool)| {
            if wanted { [operand.dims[0], operand.dims[1], draws] } else { [0; 3] }
        };
        let shapes: Vec<Dims> = operands.iter().zip(wanted).map(shape).collect();
        let mut sums: Vec<Vec<f64>> =
            shapes.iter().map(|dims| vec![0.0; dims.iter().product()]).collect();
        let (mut totals, weights) = (vec![0.0; draws], weights.lane(0, 0));
        let mut add = |operand: usize, [entry, class, draw]: [usize; 3], slope: f64| {
            let dims = shapes[operand];
            sums[operand][Array::offset(dims, class, draw) + entry.min(dims[0] - 1)] += slope;
        };
        let followed: Vec<usize> = (0..operands.len()).filter(|&operand| wanted[operand]).collect();
        match Distribution::new(law) {
            Some(distribution) => {
                for_each_entry(distribution, operands, |place, log_density, slopes| {
                    let weight = weights.at(place[0]);
                    totals[place[2]] += weight * log_density;
                    followed
                        .iter()
                        .for_each(|&operand| add(operand, place, weight * slopes[operand]));
                })
            }
            None => {
                for_each_row(&operands[0], &operands[1], |row, draw, log_density, probabilities| {
                    let (weight, observed) = (weights.at(row), operands[0].values()[row] as usize);
                    totals[draw] += weight * log_density;
                    for (class, probability) in
                        probabilities.iter().enumerate().filter(|_| wanted[1])
                    {
                        add(
                            1,
                            [row, class, draw],
                            weight * (f64::from(class == observed) - probability),
                        );
                    }
                })
            }
        }
        let slopes =
            shapes.into_iter().zip(sums).map(|(dims, sums)| Array::new(dims, sums)).collect();
        Self { totals: Array::new([1, 1, draws], totals), slopes }
    }
}
