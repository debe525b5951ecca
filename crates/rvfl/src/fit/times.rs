//! Makes room in a fit's processes for the times of an update.

use super::{Fit, Record, Relevance};
use crate::{Data, Result};
use rvfl_infer::Memory;
use rvfl_infer::closed_form::Statistics;
use rvfl_lang::Axis;
use rvfl_linalg::{Gram, Matrix, Sparse};
use rvfl_model::plan::Plan;

impl Fit {
    /// What it remembers of its rows, for a plan that has these rows' times too. Its posterior is not of that plan, so it is only
    /// for updating. `None` if there is no new time.
    pub(super) fn with_times_of(&self, data: &Data) -> Result<Option<Self>> {
        if self.program().times().next().is_none() {
            return Ok(None);
        }
        let Some(schema) =
            self.schema().with_times(self.program(), &self.schema().labelled(data).table()?)?
        else {
            return Ok(None);
        };
        let (plan, record) = (Plan::new(self.0.model.program.clone(), schema)?, &self.0.record);
        let memory = Memory {
            rows: record.memory.rows.clone().filter(|kept| kept.tangent.is_none()),
            expansion: None,
            statistics: record
                .memory
                .statistics
                .as_ref()
                .and_then(|statistics| embedded(statistics, self.plan(), &plan)),
        };
        let relevance = Relevance::Measured(self.input_summaries().to_vec());
        Ok(Some(Self::assemble(
            self.0.model.clone(),
            plan.into(),
            Record { memory, relevance, ..record.clone() },
        )))
    }
}

/// The old rows read none of the new weights, whose sums are then zero. `None` if some of those are dense.
fn embedded(statistics: &Statistics, old: &Plan, new: &Plan) -> Option<Statistics> {
    let (from, to) = (&old.linear.as_ref().ok()?.columns, &new.linear.as_ref().ok()?.columns);
    let dense = Some(from.partition.dense).filter(|&dense| dense == to.partition.dense)?;
    let knots: Vec<_> = old
        .schema
        .fields
        .iter()
        .zip(&new.schema.fields)
        .map(|(old, new)| old.knots_in(new))
        .collect();
    let moved = |&coordinate: &usize| {
        let parameter = old.layout.owner(coordinate);
        let entry = coordinate - old.layout.range(parameter).start;
        let entry = match old.program.parameters[parameter].shape.axis {
            Axis::Knots(process) => knots[process][entry]?,
            axis => {
                let [before, after] = [old, new].map(|plan| {
                    axis.grouping().map_or(1, |grouping| plan.schema.level_count(grouping))
                });
                entry / before * after + entry % before
            }
        };
        to.position(new.layout.range(parameter).start + entry)?.checked_sub(dense)
    };
    let columns: Vec<Option<usize>> = from.coordinates[dense..].iter().map(moved).collect();
    let Gram { dense: moments, sparse, cross } = &statistics.gram;
    let mut wider = Matrix::zeros(cross.rows(), to.partition.sparse);
    for (column, values) in columns.iter().zip(cross.columns()) {
        column.iter().for_each(|&column| wider.col_mut(column).copy_from_slice(values));
    }
    let entries = sparse
        .entries()
        .filter_map(|(row, col, value)| Some((columns[row]?, columns[col]?, value)));
    let gram = Gram {
        dense: moments.clone(),
        sparse: Sparse::new(wider.cols(), wider.cols(), entries),
        cross: wider,
    };
    Some(Statistics { gram, ..*statistics })
}
