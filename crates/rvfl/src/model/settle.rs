//! Completes a program with what only its training rows tell: their statistics, and which inputs have missing values.

use super::Resolved;
use crate::{Data, Result};
use rvfl_core::fail;
use rvfl_core::stats::Running;
use rvfl_data::{Labelled, Source};
use rvfl_lang::{Constant, NodeId, Op, Program, Statistic, TargetTransform};
use rvfl_model::schema::{Schema, target_names, with_row_labels};

impl Resolved {
    /// Also returns the rows, numbered if the program now has a value for each.
    pub(super) fn settled(self, data: &Data) -> Result<(Self, Data)> {
        let mut program = self.program.as_ref().clone();
        let targets = target_names(&program, data)?;
        let rows = Labelled {
            data,
            targets: targets.iter().map(String::as_str).collect(),
            weights: data.roles().weights.as_deref(),
        };
        for node in 0..program.nodes.len() {
            let Op::Statistic(statistic, operand) = program.nodes[node].op else { continue };
            let values = summary(&program, operand, &rows)?;
            if values.width() <= 0.0 && statistic != Statistic::Mean {
                let columns = program
                    .columns_in(operand)
                    .into_iter()
                    .map(|column| &program.columns[column].header);
                fail!(
                    Data,
                    "the model scales by the spread of {}, but the training rows have none",
                    rvfl_core::listed(
                        columns
                            .chain(targets.first().filter(|_| program.nodes[operand].uses_target))
                    )
                );
            }
            program.nodes[node].op = Op::Number(f64::to_bits(match statistic {
                Statistic::Mean => values.mean,
                Statistic::Sd => values.spread(),
                Statistic::Least => values.least,
                Statistic::Most => values.most,
            }));
        }
        for target in 0..program.observations.len() {
            impute(&mut program, target, &rows)?;
        }
        let data =
            if program.row_column().is_some() { with_row_labels(data, "")? } else { data.clone() };
        Ok((Self { program: program.into(), ..self }, data))
    }
}

/// Of a node that reads only columns. A plain column may have missing values, which do not count.
fn summary(program: &Program, node: NodeId, rows: &Labelled) -> Result<Running> {
    let mut schema = Schema::default();
    for own in &program.nodes {
        if let Op::Compare(column, _, Constant::Text(label)) = &own.op {
            let levels = schema.compared.entry(*column).or_default();
            *levels = levels.iter().chain([label]).cloned().collect();
        }
    }
    let mut running = Running::default();
    rows.for_each(&mut |table| {
        let values = match program.nodes[node].op {
            Op::Column(column) => table.numbers(&program.columns[column].header)?.to_vec(),
            Op::Target => table.numbers(rows.targets[program.y()])?.to_vec(),
            _ => schema.known(program, node, table)?.into_values(),
        };
        let known = values
            .into_iter()
            .zip(table.row_weights(rows.weights)?)
            .filter(|(value, _)| !value.is_nan());
        known.for_each(|(value, weight)| running.add(value, weight));
        Ok(())
    })?;
    Ok(running)
}

/// If the target is also an input, and some rows lack it.
fn impute(program: &mut Program, target: usize, rows: &Labelled) -> Result<()> {
    let Some(column) =
        program.observations[target].column.filter(|&column| program.density_reads(column))
    else {
        return Ok(());
    };
    let header = program.columns[column].header.clone();
    let mut is_complete = true;
    rows.for_each(&mut |table| {
        is_complete &= table.complete(&header).is_ok();
        Ok(())
    })?;
    if is_complete {
        return Ok(());
    }
    let node = program
        .nodes
        .iter()
        .position(|node| node.op == Op::Column(column))
        .expect("the density reads it");
    let known = summary(program, node, rows)?;
    let scaling = match program.observations[target].transform {
        TargetTransform::Standardize => [known.mean, known.spread()],
        TargetTransform::MinMax => [known.least, known.width()],
        TargetTransform::Identity | TargetTransform::Log => [0.0, 1.0],
    };
    program.impute(target, scaling).or_else(|obstacle| {
        fail!(
            Model,
            "`{header}` has missing values, which cannot be unknowns of this model: {obstacle}"
        )
    })
}
