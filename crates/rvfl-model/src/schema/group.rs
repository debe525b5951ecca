//! A column whose levels have parameters, and the columns that describe each level.

use super::Schema;
use crate::eval::{Space, headers_read};
use rvfl_core::Result;
use rvfl_core::fail;
use rvfl_data::{Levels, Table};
use rvfl_lang::{Axis, NodeId, Program};

#[derive(Debug, Clone)]
pub struct Group {
    pub levels: Levels,
    /// One row for each level, with the columns that its priors and values read.
    pub table: Table,
}

/// Every node that is computed once for each level of `column`.
pub fn level_roots(program: &Program, column: usize) -> Vec<NodeId> {
    let axis = Axis::Levels(column);
    let parameters = program.parameters.iter().filter(|parameter| parameter.shape.axis == axis);
    let values = (0..program.nodes.len()).filter(|&node| program.nodes[node].shape.axis == axis);
    values.chain(parameters.flat_map(|parameter| parameter.prior.arguments())).collect()
}

impl Group {
    pub fn new(
        program: &Program,
        schema: &Schema,
        column: usize,
        levels: Levels,
        rows: &Table,
    ) -> Result<Self> {
        let name = &program.columns[column].header;
        let labels = &rows.complete(name)?.values;
        let indices = levels.indices(labels);
        let mut firsts = vec![0; levels.len()];
        indices.iter().enumerate().rev().for_each(|(row, &level)| firsts[level] = row);
        let mut described = Table { columns: Vec::new(), ..rows.clone() };
        for header in
            headers_read(program, schema, &level_roots(program, column), Space::Unconstrained)
        {
            let read = rows.column(header)?;
            let (_, codes) = read.values.coded();
            if let Some(row) =
                (0..rows.len()).find(|&row| codes[row] != codes[firsts[indices[row]]])
            {
                fail!(
                    Data,
                    "`{header}` describes the levels of `{name}`, so it must be constant within each, but for `{}` it differs between {} and {}; for a value per row, index the parameter, as in `a[{}]`",
                    labels.label(row),
                    rows.place(firsts[indices[row]]),
                    rows.place(row),
                    program.columns[column].name
                );
            }
            described.columns.push(read.clone().into());
        }
        Ok(Self { levels, table: described.take(firsts.into_iter()) })
    }
}
