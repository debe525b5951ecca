//! Tells whether a `smooth` has too few features, from the pattern that it leaves in the rows' scores.

use super::Plan;
use crate::distribution::log_density;
use crate::eval::{Evaluator, Space};
use crate::number::{Array, Taped, Tensor};
use rvfl_core::Result;
use rvfl_core::stats::sd;
use rvfl_data::Table;
use rvfl_lang::{NodeId, Op};
use rvfl_linalg::Matrix;

/// Cells for each of the smooth's features. The first sees detail just beyond the basis, and the second far finer.
const CELLS_PER_NODE: [usize; 2] = [1, 4];
/// A smooth that is flexible enough passes this many standard errors once in thousands of fits.
const STANDARD_ERRORS: f64 = 4.0;

impl Plan {
    /// Whether rows that lie together in the inputs of a smooth of so many `nodes` would move it the same way, when the
    /// parameters have these values.
    pub fn is_too_stiff(
        &self,
        map: usize,
        nodes: usize,
        parameters: &[Array],
        table: &Table,
    ) -> Result<bool> {
        let Some(inputs) = self.schema.maps[map].smooth_inputs(table)? else { return Ok(false) };
        let mut is_too_stiff = false;
        for node in (0..self.program.nodes.len())
            .filter(|&node| matches!(self.program.nodes[node].op, Op::Dot(read, _) if read == map))
        {
            let scores = self.scores(node, parameters, table)?;
            is_too_stiff |= CELLS_PER_NODE
                .iter()
                .any(|cells| is_patterned(&inputs, &scores, cells * nodes, nodes));
        }
        Ok(is_too_stiff)
    }

    /// The slope of each row's log likelihood in one of its values.
    fn scores(&self, node: NodeId, parameters: &[Array], table: &Table) -> Result<Vec<f64>> {
        let program = &*self.program;
        let rows = self.schema.rows(program, table, None, Space::Model, None)?;
        let mut scores = vec![0.0; table.len()];
        let constants: Vec<Taped> = parameters.iter().cloned().map(Taped::from).collect();
        for (observation, observed) in program.observations.iter().zip(&rows.observed) {
            let arguments = observation.law.arguments();
            if !program.ancestors(&arguments, |_| false).contains(&node)
                || !rows.frame.inner.is_empty()
            {
                continue;
            }
            let value = Evaluator::new(program, &rows.frame, parameters, Space::Model).value(node);
            let [_, slopes] = Taped::differentiate(value, |value| {
                let mut evaluator = Evaluator::new(program, &rows.frame, &constants, Space::Model);
                evaluator.set(node, value);
                log_density(
                    &observation.law,
                    Array::column(observed.clone()).into(),
                    &evaluator.values(&arguments),
                )
                .totals()
            });
            for ((score, slope), observed) in scores.iter_mut().zip(slopes.lane(0, 0)).zip(observed)
            {
                *score += if observed.is_nan() { 0.0 } else { *slope };
            }
        }
        Ok(scores)
    }
}

/// A score test of a constant in each of about `count` cells. Each cell's sum is standardised by its own squares, so
/// uneven noise does no harm.
fn is_patterned(inputs: &Matrix, scores: &[f64], count: usize, nodes: usize) -> bool {
    let mut cells = vec![(0..scores.len()).collect::<Vec<usize>>()];
    for _ in 0..count.next_power_of_two().ilog2() {
        cells = cells
            .into_iter()
            .flat_map(|cell| halves(inputs, cell))
            .filter(|cell| !cell.is_empty())
            .collect();
    }
    let squared_z = |cell: &Vec<usize>| {
        let (sum, squares) = cell.iter().fold((0.0, 0.0), |(sum, squares), &row| {
            (sum + scores[row], squares + scores[row].powi(2))
        });
        if squares > 0.0 { sum * sum / squares } else { 0.0 }
    };
    let freedom = cells.len() as f64;
    // With no more distinct inputs than features, further ones would add nothing.
    cells.len() > nodes
        && cells.iter().map(squared_z).sum::<f64>()
            > freedom + STANDARD_ERRORS * (2.0 * freedom).sqrt()
}

/// Splits rows at the median of the input in which they spread most. Equal values stay together.
fn halves(inputs: &Matrix, mut rows: Vec<usize>) -> [Vec<usize>; 2] {
    let spread = |input: &&[f64]| sd(&rows.iter().map(|&row| input[row]).collect::<Vec<_>>());
    let input = inputs
        .columns()
        .max_by(|a, b| spread(a).total_cmp(&spread(b)))
        .expect("a smooth has an input");
    rows.sort_by(|&a, &b| input[a].total_cmp(&input[b]));
    let median = input[rows[(rows.len() - 1) / 2]];
    let upper = rows.split_off(rows.partition_point(|&row| input[row] <= median));
    [rows, upper]
}
