//! One pass over the rows, which leaves all that the closed form needs. H is never held whole.

use super::structure::{Spread, Structure};
use crate::data::{Labelled, Table, UNSEEN};
use crate::error::fail;
use crate::eval::{Array, Columns, Evaluator, Layout, Linear, Space};
use crate::schema::Schema;
use crate::{Options, Result, Stage};
use rayon::prelude::*;
use rvfl_lang::Program;
use rvfl_linalg::{Matrix, Moments};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

const BLOCK_ROWS: usize = 4096;
/// The rows that one thread takes at a time, so that their features stay in its cache.
const PIECE_ROWS: usize = 512;
/// Up to this many weights, each thread can afford a square matrix of its own.
const NARROW: usize = 700;

/// Sufficient statistics; those of two sets of rows add.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Statistics {
    /// Of the design's rows with the response beside them, weighted by any known noise precision.
    pub moments: Moments,
    /// The sum of the row weights.
    pub count: f64,
    /// What known noise sds and the target's transform add to the log evidence.
    pub log_constant: f64,
}

/// A model in closed form, on one schema.
pub(crate) struct Regression<'a> {
    pub program: &'a Program,
    pub schema: &'a Schema,
    pub structure: &'a Structure,
    pub layout: Layout,
    /// The weights' coordinates.
    pub columns: Columns,
    /// Weights at their prior means, which is where the design is expanded, and precisions at 1.
    pub origin: Vec<f64>,
}

impl<'a> Regression<'a> {
    pub fn new(program: &'a Program, schema: &'a Schema, structure: &'a Structure) -> Self {
        let layout = schema.layout(program);
        let mut origin = vec![1.0; layout.len()];
        structure
            .weights
            .iter()
            .for_each(|weight| origin[layout.range(weight.parameter)].fill(weight.mean));
        let columns = Columns::new(
            structure.weights.iter().flat_map(|weight| layout.range(weight.parameter)).collect(),
            &layout,
        );
        Self { program, schema, structure, layout, columns, origin }
    }

    /// `expected` is the number of rows, for progress.
    pub fn gather(
        &self,
        rows: &Labelled,
        expected: usize,
        options: &Options,
    ) -> Result<Statistics> {
        let (mut statistics, mut done) = (self.blank(), 0);
        // Narrow blocks are summed apart, one to a thread. The order of the sums is the rows' own.
        let is_apart = self.columns.len() <= NARROW && expected > PIECE_ROWS;
        let (block_rows, at_once) = match is_apart {
            true => (
                expected.div_ceil(2).clamp(PIECE_ROWS, BLOCK_ROWS),
                4 * rayon::current_num_threads(),
            ),
            false => (BLOCK_ROWS, 1),
        };
        let apart = |block: &Table| -> Result<Statistics> {
            let mut own = self.blank();
            for piece in block.blocks(PIECE_ROWS) {
                self.add(&mut own, &piece, rows.weights)?;
            }
            Ok(own)
        };
        rows.for_each(&mut |table| {
            let mut blocks = table.blocks(block_rows).peekable();
            while blocks.peek().is_some() {
                let wave: Vec<Table> = blocks.by_ref().take(at_once).collect();
                options.report(Stage::Rows, done, expected.max(done))?;
                done += wave.iter().map(Table::len).sum::<usize>();
                if is_apart {
                    for own in wave.par_iter().map(apart).collect::<Vec<_>>() {
                        statistics.merge(&own?);
                    }
                } else {
                    self.add(&mut statistics, &wave[0], rows.weights)?;
                }
            }
            Ok(())
        })?;
        if !(0..=self.columns.len())
            .all(|column| statistics.moments.sum_of_squares(column).is_finite())
        {
            fail!(Numerical, "the model's inputs or target are too large to square; rescale them");
        }
        Ok(statistics)
    }

    fn blank(&self) -> Statistics {
        Statistics { moments: Moments::new(self.columns.len() + 1), count: 0.0, log_constant: 0.0 }
    }

    fn add(&self, statistics: &mut Statistics, table: &Table, weights: Option<&str>) -> Result<()> {
        let rows = self.schema.rows(self.program, table, weights, Space::Model)?;
        for (column, levels) in &rows.frame.levels {
            if let Some(row) = levels.iter().position(|&level| level == UNSEEN) {
                fail!(
                    Data,
                    "{} has a new level of `{}`, which would need a parameter of its own; fit the model again on all rows",
                    table.place(row),
                    self.program.columns[*column].header
                );
            }
        }
        let parameters = Linear::parameters(&self.layout, &self.origin, |parameter| {
            self.structure.has_weight(parameter)
        });
        let mut evaluator = Evaluator::new(self.program, &rows.frame, &parameters, Space::Model);
        let mean = evaluator.value(self.structure.mean);
        let sds = if let Spread::Known(sd) = self.structure.noise {
            evaluator.value(sd).value
        } else {
            Array::scalar(1.0)
        };
        let (scale, mut precisions, mut responses) =
            (self.schema.observed()?.scale, rows.weights, rows.observed);
        for (row, (weight, response)) in precisions.iter_mut().zip(&mut responses).enumerate() {
            let sd = sds.at(row, 0, 0);
            if sd <= 0.0 {
                fail!(
                    Data,
                    "the sd of the likelihood must be positive, but it is {sd} in {}",
                    table.place(row)
                );
            }
            statistics.count += *weight;
            statistics.log_constant += *weight * (scale.log_jacobian(*response) - sd.ln());
            *weight /= sd * sd;
            *response -= mean.value.at(row, 0, 0);
        }
        // With the frame gone, features that are the whole design can be taken without a copy.
        drop(rows.frame);
        let mut design: Matrix = match mean.features_alone(&self.layout, &self.columns) {
            Some(features) => {
                drop(mean);
                Arc::unwrap_or_clone(features)
            }
            None => mean.jacobian(table.len(), 0, &self.layout, &self.columns),
        };
        design.append(&responses);
        statistics.moments.add(&mut design, &precisions);
        Ok(())
    }
}

impl Statistics {
    pub fn merge(&mut self, other: &Self) {
        self.moments.merge(&other.moments);
        self.count += other.count;
        self.log_constant += other.log_constant;
    }
}
