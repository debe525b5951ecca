//! A table bound to a program: everything that some nodes read from its rows.

use super::{Evaluator, Space};
use crate::features::Role;
use crate::number::Array;
use crate::schema::Schema;
use rvfl_core::Result;
use rvfl_core::fail;
use rvfl_data::{Table, listed};
use rvfl_lang::{Axis, Constant, NodeId, Op, Program};
use rvfl_linalg::{Blocked, Precision};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// A feature map's output, a row for each row of the table.
#[derive(Debug, Clone)]
pub struct Features {
    pub matrix: Arc<Blocked>,
    /// Which of the map's features the columns are, if some were pruned.
    pub kept: Option<Arc<[usize]>>,
}

impl Features {
    /// The column that holds one of the map's features, unless it was pruned.
    pub fn column_of(&self, feature: usize) -> Option<usize> {
        match &self.kept {
            Some(kept) => kept.binary_search(&feature).ok(),
            None => (feature < self.matrix.cols()).then_some(feature),
        }
    }
}

/// The rows are a table's, or one for each level of a column.
#[derive(Debug, Clone, Default)]
pub struct Frame {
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
pub fn headers_read<'a>(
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
    /// For one use, with each map's features in one piece.
    pub fn bind(
        program: &Program,
        schema: &Schema,
        table: &Table,
        roots: &[NodeId],
        space: Space,
    ) -> Result<Self> {
        Self::bind_as(program, schema, table, roots, space, Role::New, None)
    }

    /// Given a `precision`, features are kept in it, in blocks that threads can share.
    pub fn bind_as(
        program: &Program,
        schema: &Schema,
        table: &Table,
        roots: &[NodeId],
        space: Space,
        role: Role,
        precision: Option<Precision>,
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
                        levels.position(label),
                        levels.indices(&table.complete(header(*column))?.values),
                    );
                    found
                        .into_iter()
                        .map(|level| f64::from(comparison.holds(level, wanted)))
                        .collect()
                }
                (Op::Parameter(..) | Op::Unconstrained(_), Axis::Levels(column))
                    if !frame.levels.contains_key(&column) =>
                {
                    let levels = schema.groups[&column]
                        .levels
                        .indices(&table.complete(header(column))?.values);
                    frame.levels.insert(column, levels.into());
                    continue;
                }
                (&Op::Dot(map, _), _) if !frame.features.contains_key(&map) => {
                    frame.features.insert(map, schema.maps[map].features(table, role, precision)?);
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
