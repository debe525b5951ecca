//! Input relevance: how much a map's fitted output changes when one input is shuffled. That is
//! Sobol's total effect, so it counts interactions too.

use super::Fit;
use indexmap::IndexMap;
use rand::seq::SliceRandom;
use rayon::prelude::*;
use rvfl_core::random::stream;
use rvfl_lang::{Axis, Op};
use rvfl_linalg::Matrix;
use rvfl_model::eval::{Evaluator, Space, Value};
use rvfl_model::number::Array;

/// Multiply-adds that relevance aims to cost, about a tenth of a second, and the most that it may.
const USUAL_WORK: usize = 3_000_000_000;
const MOST_WORK: usize = 40_000_000_000;
const LEAST_ROWS: usize = 32;

impl Fit {
    /// Each input's share, for the first `dot` whose weights all rows share.
    pub(super) fn relevances(&self, index: usize) -> Option<Vec<f64>> {
        let (record, program) = (&self.0.record, self.program());
        let map = &self.pruned_schema().maps[index];
        let weights = program.nodes.iter().find_map(|node| match node.op {
            Op::Dot(_, weights) if program.nodes[weights].shape.axis == Axis::Features(index) => {
                Some(weights)
            }
            _ => None,
        })?;
        let parameters =
            self.plan().layout.split(&Array::column(record.posterior.mean(self.plan())));
        let weights = Evaluator::new(
            program,
            self.plan().frames.of(Axis::Features(index)),
            &parameters,
            Space::Model,
        )
        .value(weights);
        let mut slots = IndexMap::<&str, Vec<usize>>::new();
        for (input, range) in map.encoder.inputs.iter().zip(map.encoder.ranges()) {
            slots.entry(&input.name).or_default().extend(range);
        }
        let work_per_row = 1 + slots.len() * map.work();
        if LEAST_ROWS * work_per_row > MOST_WORK {
            return None;
        }
        let rows = record.sample.len().min(LEAST_ROWS.max(USUAL_WORK / work_per_row));
        let mut order: Vec<usize> = (0..record.sample.len()).collect();
        order.shuffle(&mut stream(record.seed, "relevance", index));
        let encoded =
            map.encoder.encode(&record.sample.take(order[..rows].iter().copied())).ok()?;
        let output =
            |encoded: Matrix| -> Array { weights.dot(&map.wrap(map.apply(&encoded, None))) };
        let intact = output(encoded.clone());
        let effect = |slots: Vec<usize>| {
            let mut shuffled = encoded.clone();
            slots.into_iter().for_each(|slot| shuffled.col_mut(1 + slot).rotate_left(1));
            output(shuffled)
                .zip(&intact, |changed, intact| (changed - intact).powi(2))
                .values()
                .iter()
                .sum::<f64>()
        };
        let effects: Vec<f64> =
            slots.into_values().collect::<Vec<_>>().into_par_iter().map(effect).collect();
        let total = Some(effects.iter().sum::<f64>()).filter(|total| total.is_normal())?;
        Some(effects.iter().map(|effect| effect / total).collect())
    }
}
