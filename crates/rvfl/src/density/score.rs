//! The log density of one statement over all its entries, with its derivatives.

use crate::distribution::Distribution;
use crate::eval::{Array, broadcast, lanes};
use rvfl_lang::Law;
use rvfl_linalg::{Matrix, add_scaled, dot, exp_in_place};

/// A total for each draw, and its derivatives by each operand, in that operand's shape but with
/// a value for every draw.
pub(crate) struct Score {
    pub totals: Array,
    pub slopes: Vec<Array>,
}

/// Calls `visit(class, draw, table)` for each class and draw. The table has a row for each entry: its
/// log density, then a slope for each operand. The operands are the value and the law's arguments.
fn for_each_lane(law: &Law, operands: &[Array], visit: &mut dyn FnMut(usize, usize, &Matrix)) {
    let dims = broadcast(operands.iter().map(|operand| operand.dims));
    let mut table = Matrix::zeros(dims[0], 1 + operands.len());
    let Some(mut distribution) = Distribution::new(law) else {
        return for_each_class(&operands[0], &operands[1], &mut table, visit);
    };
    for (class, draw) in lanes(dims) {
        let lanes: Vec<_> = operands.iter().map(|operand| operand.lane(class, draw)).collect();
        distribution.log_densities(&lanes, &mut table);
        visit(class, draw, &table);
    }
}

/// A Categorical's lanes. A row's log density is counted under its own class.
fn for_each_class(
    observed: &Array,
    logits: &Array,
    table: &mut Matrix,
    visit: &mut dyn FnMut(usize, usize, &Matrix),
) {
    let (rows, [_, classes, draws]) = (table.rows(), logits.dims);
    for draw in 0..draws {
        let mut tops = vec![f64::NEG_INFINITY; rows];
        for lane in (0..classes).map(|class| logits.lane(class, draw)) {
            tops.iter_mut().enumerate().for_each(|(row, top)| *top = top.max(lane.at(row)));
        }
        let gaps =
            Matrix::from_fn(rows, classes, |row, class| logits.at(row, class, draw) - tops[row]);
        let (mut odds, mut sums) = (gaps.clone(), vec![0.0; rows]);
        exp_in_place(odds.values_mut(), 1.0);
        odds.columns().for_each(|odds| add_scaled(&mut sums, 1.0, odds));
        for class in 0..classes {
            for (row, &own) in observed.values().iter().enumerate() {
                let is_own = own == class as f64;
                table[(row, 0)] = if is_own { gaps[(row, class)] - sums[row].ln() } else { 0.0 };
                table[(row, 2)] = f64::from(is_own) - odds[(row, class)] / sums[row];
            }
            visit(class, draw, table);
        }
    }
}

/// The log density of each entry and draw, summed over classes.
pub(crate) fn pointwise(law: &Law, operands: &[Array]) -> Array {
    let [entries, _, draws] = broadcast(operands.iter().map(|operand| operand.dims));
    let mut sums = Matrix::zeros(entries, draws);
    for_each_lane(law, operands, &mut |_, draw, table| {
        add_scaled(sums.col_mut(draw), 1.0, table.col(0))
    });
    Array::new([entries, 1, draws], sums.into_values())
}

impl Score {
    /// `weights` has one value, or one for each entry. Slopes are found only where `wanted`.
    pub fn new(law: &Law, operands: &[Array], weights: &Array, wanted: &[bool]) -> Self {
        let [entries, _, draws] = broadcast(operands.iter().map(|operand| operand.dims));
        let blank = |(operand, &wanted): (&Array, &bool)| {
            let dims = if wanted { [operand.dims[0], operand.dims[1], draws] } else { [0; 3] };
            (dims, vec![0.0; dims.iter().product()])
        };
        let mut slopes: Vec<_> = operands.iter().zip(wanted).map(blank).collect();
        let (mut totals, weights) = (vec![0.0; draws], weights.lane(0, 0));
        let weights: Vec<f64> = (0..entries).map(|entry| weights.at(entry)).collect();
        for_each_lane(law, operands, &mut |class, draw, table| {
            totals[draw] += dot(&weights, table.col(0));
            for (operand, (dims, sums)) in
                slopes.iter_mut().enumerate().filter(|(operand, _)| wanted[*operand])
            {
                let own = table.col(1 + operand);
                match &mut sums[Array::offset(*dims, class, draw)..][..dims[0]] {
                    [shared] => *shared += dot(&weights, own),
                    sums => sums
                        .iter_mut()
                        .zip(&weights)
                        .zip(own)
                        .for_each(|((sum, weight), slope)| *sum += weight * slope),
                }
            }
        });
        let slopes = slopes.into_iter().map(|(dims, sums)| Array::new(dims, sums)).collect();
        Self { totals: Array::new([1, 1, draws], totals), slopes }
    }
}
