//! Input relevance: how much a map's fitted output changes when one input is shuffled. That is
//! Sobol's total effect, so it counts interactions too.

use super::{Fit, InputSummary};
use indexmap::IndexMap;
use rand::seq::SliceRandom;
use rayon::prelude::*;
use rvfl_core::random::stream;
use rvfl_core::stats::evenly_spaced;
use rvfl_data::Table;
use rvfl_lang::{Axis, MapKind, Op};
use rvfl_linalg::Matrix;
use rvfl_model::eval::{Evaluator, Space, Value};
use rvfl_model::number::Array;
use rvfl_model::plan::Plan;
use std::collections::{HashMap, HashSet};

/// Multiply-adds that relevance aims to cost, about a tenth of a second, and the most that it may.
const USUAL_WORK: usize = 3_000_000_000;
const MOST_WORK: u64 = 40_000_000_000;
const LEAST_ROWS: usize = 32;

/// Enough rows for a share to a few points, and few enough cells to hold beside a fit.
const MOST_ROWS: usize = 256;
const MOST_CELLS: usize = 100_000;

/// Measuring takes a tenth of a second, so it waits until it is wanted. A saved fit has only the result.
#[derive(Clone)]
pub(crate) enum Relevance {
    /// Some rows to measure it on, with the columns that feature maps read.
    Pending(Table),
    /// For each map.
    Measured(Vec<Vec<InputSummary>>),
}

impl Relevance {
    pub fn on(plan: &Plan, rows: &Table) -> Self {
        let inputs: HashSet<&str> =
            plan.schema.maps.iter().flat_map(|map| map.encoder.names()).collect();
        let mut rows = rows.clone();
        rows.columns.retain(|column| inputs.contains(column.name.as_str()));
        let most = (MOST_CELLS / rows.columns.len().max(1)).clamp(2, MOST_ROWS);
        Self::Pending(rows.take(evenly_spaced(rows.len(), most)))
    }
}

impl Fit {
    /// After an update, given the rows that are at hand. Where they are too few, the earlier shares stand.
    pub(super) fn relevance_after(&self, rows: Option<&Table>) -> Relevance {
        match rows.filter(|rows| rows.len() >= LEAST_ROWS) {
            Some(rows) => Relevance::on(self.plan(), rows),
            None => Relevance::Measured(self.input_summaries().to_vec()),
        }
    }

    /// For each map.
    pub(crate) fn input_summaries(&self) -> &[Vec<InputSummary>] {
        let rows = match &self.0.record.relevance {
            Relevance::Measured(inputs) => return inputs,
            Relevance::Pending(rows) => rows,
        };
        // It is measured outside the cell, since a thread that waits on the pool may come back here.
        self.0.inputs.get().unwrap_or_else(|| {
            let inputs =
                (0..self.program().maps.len()).map(|map| self.inputs_of(map, rows)).collect();
            self.0.inputs.get_or_init(|| inputs)
        })
    }

    fn inputs_of(&self, map: usize, rows: &Table) -> Vec<InputSummary> {
        // A reservoir remembers, so its rows cannot be shuffled one by one.
        if let Some(reservoir) =
            self.schema().series.as_ref().and_then(|series| series.reservoirs.get(&map))
        {
            return reservoir
                .encoder
                .names()
                .map(|name| InputSummary { name: name.into(), relevance: None })
                .collect();
        }
        let shares = self.relevances(map, rows);
        let input = |(input, name): (usize, &str)| InputSummary {
            name: name.to_owned(),
            relevance: shares.as_ref().map(|shares| shares[input]),
        };
        let mut inputs: Vec<InputSummary> =
            self.schema().maps[map].encoder.names().enumerate().map(input).collect();
        if self.program().maps[map].kind == MapKind::Tuned {
            // Its own order of inputs does not follow the table's.
            let places: HashMap<&str, usize> = rows.names().zip(0..).collect();
            inputs.sort_by_key(|input| places.get(input.name.as_str()).copied());
        }
        inputs
    }

    /// Each input's share, for the first `dot` whose weights all rows share.
    fn relevances(&self, index: usize, sample: &Table) -> Option<Vec<f64>> {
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
        if LEAST_ROWS as u64 * work_per_row as u64 > MOST_WORK {
            return None;
        }
        let rows = sample.len().min(LEAST_ROWS.max(USUAL_WORK / work_per_row));
        let mut order: Vec<usize> = (0..sample.len()).collect();
        order.shuffle(&mut stream(record.seed, "relevance", index));
        let encoded = map.encoder.encode(&sample.take(order[..rows].iter().copied())).ok()?;
        let output = |encoded: Matrix| -> Array { weights.dot(&map.wrap(map.apply(&encoded))) };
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
