//! A table bound to a program: everything that some nodes read from its rows.

use super::{Array, Evaluator, Space};
use crate::Result;
use crate::data::{Table, listed};
use crate::error::fail;
use crate::schema::Schema;
use rvfl_lang::{Axis, Constant, NodeId, Op, Program};
use rvfl_linalg::Matrix;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// A feature map's output, a row for each row of the table.
#[derive(Debug, Clone)]
pub(crate) struct Features {
    pub matrix: Arc<Matrix>,
    /// Which of the map's features the columns are, if some were pruned.
    pub kept: Option<Arc<[usize]>>,
}

/// The rows are a table's, or one for each level of a column.
#[derive(Debug, Clone, Default)]
pub(crate) struct Frame {
    pub len: usize,
    /// Row-wise nodes that depend on no parameter.
    pub fixed: BTreeMap<NodeId, Array>,
    /// Each row's level, by column.
    pub levels: BTreeMap<usize, Arc<[usize]>>,
    pub features: BTreeMap<usize, Features>,
}

fn ancestors(program: &Program, roots: &[NodeId], space: Space) -> Vec<NodeId> {
    program.ancestors(roots, |node| space == Space::Model && program.parameter_at(node).is_some())
}

/// The columns of a table that `roots` read.
pub(crate) fn headers_read<'a>(
    program: &'a Program,
    schema: &'a Schema,
    roots: &[NodeId],
    space: Space,
) -> BTreeSet<&'a str> {
    let mut headers = BTreeSet::new();
    for node in ancestors(program, roots, space) {
        match (&program.nodes[node].op, program.nodes[node].shape.axis) {
            (&(Op::Column(column) | Op::Compare(column, ..)), _)
            | (Op::Parameter(..), Axis::Levels(column)) => {
                headers.insert(program.columns[column].header.as_str());
            }
            (Op::Target, _) => {
                headers.extend(schema.target.iter().map(|target| target.name.as_str()))
            }
            (&Op::Dot(map, _), _) => headers.extend(schema.maps[map].encoder.names()),
            _ => {}
        }
    }
    headers
}

impl Frame {
    pub fn bind(
        program: &Program,
        schema: &Schema,
        table: &Table,
        roots: &[NodeId],
        space: Space,
    ) -> Result<Self> {
        let mut frame = Self { len: table.len(), ..Self::default() };
        let header = |column: usize| program.columns[column].header.as_str();
        let numbers = |name: &str| table.complete(name).and_then(|_| table.numbers(name));
        for id in ancestors(program, roots, space) {
            let node = &program.nodes[id];
            let fixed = match (&node.op, node.shape.axis) {
                (&Op::Column(column), _) => numbers(header(column))?.to_vec(),
                (Op::Target, _) => numbers(&schema.observed()?.name)?.to_vec(),
                (&Op::Compare(column, comparison, Constant::Number(constant)), _) => {
                    let constant =
                        program.constant(constant).expect("the checker allows only constants");
                    numbers(header(column))?
                        .iter()
                        .map(|&value| f64::from(comparison.holds(value, constant)))
                        .collect()
                }
                (Op::Compare(column, comparison, Constant::Text(label)), _) => {
                    let levels = &schema.compared[column];
                    let (wanted, found) = (
                        levels.index(label),
                        levels.indices(&table.complete(header(*column))?.values),
                    );
                    found
                        .into_iter()
                        .map(|level| f64::from(comparison.holds(level, wanted)))
                        .collect()
                }
                (Op::Parameter(..), Axis::Levels(column))
                    if !frame.levels.contains_key(&column) =>
                {
                    let levels = schema.groups[&column]
                        .levels
                        .indices(&table.complete(header(column))?.values);
                    frame.levels.insert(column, levels.into());
                    continue;
                }
                (&Op::Dot(map, _), _) if !frame.features.contains_key(&map) => {
                    frame.features.insert(map, schema.maps[map].features(table)?);
                    continue;
                }
                (_, Axis::Rows) if !node.is_random => {
                    Evaluator::<Array>::new(program, &frame, &[], space).value(id).into_values()
                }
                _ => continue,
            };
            if let Some(row) = fixed.iter().position(|value| !value.is_finite()) {
                let columns = listed(headers_read(program, schema, &[id], space));
                fail!(
                    Data,
                    "the model's arithmetic on {columns} gives {} in {}",
                    fixed[row],
                    table.place(row)
                );
            }
            frame.fixed.insert(id, Array::column(fixed));
        }
        Ok(frame)
    }
}
