//! `mean(v)` and `sum(v)` over the training rows. They are found for each posterior draw while the
//! rows are at hand, and kept with the fit. So are the last values of each recurrence.

use crate::Result;
use rayon::prelude::*;
use rvfl_core::Context;
use rvfl_core::pass::Merge;
use rvfl_data::{Labelled, Past, Source, Table};
use rvfl_infer::posterior::Posterior;
use rvfl_lang::{NodeId, Op, Program, Reduction};
use rvfl_model::eval::{Evaluator, Frame, Space};
use rvfl_model::features::Role;
use rvfl_model::number::{Array, Tensor};
use rvfl_model::plan::Plan;
use rvfl_model::schema::Series;
use std::collections::BTreeMap;

/// With thousands of draws, a block's values then take a few megabytes.
const BLOCK_ROWS: usize = 128;

/// Each has one entry, for each class and draw. A recurrence has one too, with the last rows of training for classes.
#[derive(Debug, Clone, Default)]
pub(crate) struct RowTotals(pub BTreeMap<NodeId, Array>);

struct WeightedSum {
    sum: Array,
    weight: f64,
}

impl Merge for WeightedSum {
    fn merge(&mut self, more: Self) {
        self.sum = self.sum.clone() + more.sum;
        self.weight += more.weight;
    }
}

impl RowTotals {
    pub fn new(
        plan: &Plan,
        posterior: &Posterior,
        rows: &Labelled,
        count: usize,
        context: &Context,
    ) -> Result<Self> {
        let (program, mut totals) = (&plan.program, Self::default());
        let parameters =
            std::sync::LazyLock::new(|| plan.layout.arrays(&posterior.draws(plan, context.seed)));
        for node in (0..program.nodes.len()).filter(|&node| program.is_row_total(node)) {
            let Op::Reduce(reduction, operand) = &program.nodes[node].op else { continue };
            let parameters: &[Array] = &parameters;
            let over = |table: Table| {
                let frame = Frame::bind(program, &plan.schema, &table, &[*operand], Space::Model)?;
                let weights = plan.schema.row_weights(&table, rows.weights)?;
                let weight = weights.iter().sum();
                let terms = totals.evaluator(program, &frame, parameters).value(*operand)
                    * Array::column(weights);
                Ok(WeightedSum { sum: terms.sum_to([1, terms.dims[1], terms.dims[2]]), weight })
            };
            let found = rows.sum(BLOCK_ROWS, count, context, over)?;
            let WeightedSum { sum, weight } =
                found.unwrap_or(WeightedSum { sum: 0.0.into(), weight: 0.0 });
            totals.0.insert(node, if *reduction == Reduction::Mean { sum / weight } else { sum });
        }
        if let Some(past) =
            rows.data.head().past.as_ref().filter(|_| !program.recurrences.is_empty())
        {
            totals.add_last_values(plan, past, &parameters)?;
        }
        Ok(totals)
    }

    fn add_last_values(&mut self, plan: &Plan, past: &Past, parameters: &[Array]) -> Result<()> {
        /// Every row is evaluated under each of so many at a time.
        const DRAWS: usize = 32;
        let program = &plan.program;
        let last = past
            .whole
            .as_ref()
            .clone()
            .linked(past.positions.clone())
            .take(Series::last_of(program, &past.positions).into_iter());
        let sources: Vec<NodeId> =
            program.recurrences.iter().map(|recurrence| recurrence.source).collect();
        let frame = Frame::bind_as(
            program,
            &plan.schema,
            &last,
            &sources,
            Space::Model,
            Role::Training,
            None,
        )?;
        let draws: Vec<usize> = (0..parameters[0].dims[2]).collect();
        let of_draws = |draws: &[usize]| {
            let picked: Vec<Array> =
                parameters.iter().map(|parameter| parameter.pick_draws(draws)).collect();
            let values = Evaluator::new(program, &frame, &picked, Space::Model).values(&sources);
            values
                .into_iter()
                .map(|values| values.expanded([last.len(), 1, draws.len()]))
                .collect::<Vec<_>>()
        };
        let parts: Vec<Vec<Array>> = draws.par_chunks(DRAWS).map(of_draws).collect();
        for (index, recurrence) in program.recurrences.iter().enumerate() {
            let values = parts.iter().flat_map(|part| part[index].values()).copied().collect();
            self.0.insert(recurrence.value, Array::new([1, last.len(), draws.len()], values));
        }
        Ok(())
    }

    /// Under some of the draws.
    pub fn pick(&self, draws: &[usize]) -> Self {
        Self(self.0.iter().map(|(&node, total)| (node, total.pick_draws(draws))).collect())
    }

    /// One that knows these totals. The parameters must be their first draws.
    pub fn evaluator<'a>(
        &self,
        program: &'a Program,
        frame: &'a Frame,
        parameters: &'a [Array],
    ) -> Evaluator<'a, Array> {
        let mut evaluator = Evaluator::new(program, frame, parameters, Space::Model);
        let draws = parameters.iter().map(|own| own.dims[2]).min().unwrap_or(1);
        for (&node, total) in self.0.iter().filter(|(node, _)| program.is_row_total(**node)) {
            evaluator.set(
                node,
                Array::from_fn([1, total.dims[1], draws], |_, class, draw| {
                    total.at(0, class, draw)
                }),
            );
        }
        evaluator
    }
}
