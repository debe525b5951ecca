//! A table bound to a program: everything that some nodes read from its rows.

use super::recurrence::Recurrences;
use super::{Evaluator, Space, Stencil};
use crate::features::{Hilbert, Role};
use crate::number::Array;
use crate::schema::{Schema, group_labels};
use rvfl_core::{Error, Result, fail, listed};
use rvfl_data::{Levels, Table, UNSEEN};
use rvfl_lang::{Axis, Constant, Grouping, NodeId, Op, Program, Reduction, Shape};
use rvfl_linalg::{Blocked, Matrix, Precision};
use std::collections::btree_map::Entry;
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
    pub fn of(matrix: Matrix) -> Self {
        Self { matrix: Arc::new(Blocked::new(matrix, Precision::Double)), kept: None }
    }

    /// The column that holds one of the map's features, unless it was pruned.
    pub fn column_of(&self, feature: usize) -> Option<usize> {
        match &self.kept {
            Some(kept) => kept.binary_search(&feature).ok(),
            None => (feature < self.matrix.cols()).then_some(feature),
        }
    }
}

/// The constant linear map that a node applies to its operand's entries.
#[derive(Debug, Clone)]
pub enum EntryMap {
    /// Each entry of the result is the operand's at this index.
    Gather(Arc<[usize]>),
    /// A weighted sum, with the weights in one row.
    Total(Arc<Matrix>),
    Stencil(Arc<Stencil>),
}

/// The rows are a table's, or one for each level of a grouping.
#[derive(Debug, Clone, Default)]
pub struct Frame {
    pub len: usize,
    pub role: Role,
    /// Row-wise nodes that depend on no parameter.
    pub fixed: BTreeMap<NodeId, Array>,
    /// Each row's level.
    pub levels: BTreeMap<Grouping, Arc<[usize]>>,
    pub features: BTreeMap<usize, Features>,
    pub entry_maps: BTreeMap<NodeId, EntryMap>,
    /// For a node that reads all of a grouping's levels, or earlier rows, the frame of its operand.
    pub inner: BTreeMap<NodeId, Frame>,
    /// The length of the `thresholds` axis.
    pub thresholds: usize,
    /// The basis of each `gp`.
    pub spectra: BTreeMap<usize, Arc<Hilbert>>,
    /// How many rows of its series come before each, if they are linked.
    pub earlier_rows: Vec<usize>,
    pub recurrences: Option<Box<Recurrences>>,
}

/// Whether a node's operand is computed in some other frame than its own.
pub(super) fn leaves_frame(program: &Program, node: NodeId) -> bool {
    program.inner_levels(node).is_some()
        || program.is_row_total(node)
        || program.nodes[node].op.is_lag()
}

/// The nodes that are computed in the same frame as `roots`, operands first.
pub fn in_frame(program: &Program, roots: &[NodeId], space: Space) -> Vec<NodeId> {
    let is_parameter = |node| space == Space::Model && program.parameter_at(node).is_some();
    program.ancestors(roots, |node| is_parameter(node) || leaves_frame(program, node))
}

/// The grouping in which a node needs each row's level.
pub fn grouping_read(program: &Program, node: NodeId) -> Option<Grouping> {
    match (&program.nodes[node].op, program.nodes[node].shape.axis) {
        (Op::Parameter(..) | Op::Unconstrained(_) | Op::Process(..), Axis::Levels(grouping)) => {
            Some(grouping)
        }
        (&Op::Dot(_, weights), _) => program.nodes[weights].shape.axis.grouping(),
        _ => None,
    }
}

/// The columns of a table that `roots` read.
pub fn headers_read<'a>(
    program: &'a Program,
    schema: &'a Schema,
    roots: &[NodeId],
    space: Space,
) -> BTreeSet<&'a str> {
    let mut headers = BTreeSet::new();
    let header = |column: usize| program.columns[column].header.as_str();
    for node in in_frame(program, roots, space) {
        headers.extend(
            grouping_read(program, node).into_iter().flat_map(Grouping::columns).map(header),
        );
        match program.nodes[node].op {
            Op::Column(column) | Op::Compare(column, ..) | Op::OrElse(column, _) => {
                headers.extend([header(column)])
            }
            Op::Target | Op::TargetIs(_) => {
                headers.extend(schema.targets.get(program.y()).map(|own| own.name.as_str()))
            }
            Op::Dot(map, _) => headers.extend(schema.maps[map].encoder.names()),
            _ => {}
        }
    }
    headers
}

impl Frame {
    /// Whether a row has a level that training never saw.
    pub fn has_new_level(&self, row: usize) -> bool {
        self.levels.values().any(|levels| levels[row] == UNSEEN)
    }

    pub fn has_curves(&self) -> bool {
        self.entry_maps.values().any(|map| matches!(map, EntryMap::Stencil(_)))
    }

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
        let mut frame = Self::bind_nodes(program, schema, table, roots, space, role, precision)?;
        if in_frame(program, roots, space)
            .into_iter()
            .any(|node| matches!(program.nodes[node].op, Op::Recurrent(_)))
        {
            let past = table.past.as_ref().ok_or_else(unlinked)?;
            frame.recurrences =
                Some(Recurrences::bind(program, schema, past, roots, space, role)?.into());
        }
        Ok(frame)
    }

    /// All but the recurrences.
    pub(super) fn bind_nodes(
        program: &Program,
        schema: &Schema,
        table: &Table,
        roots: &[NodeId],
        space: Space,
        role: Role,
        precision: Option<Precision>,
    ) -> Result<Self> {
        let earlier_rows = table.past.iter().flat_map(|past| past.earlier_rows()).collect();
        let mut frame = Self {
            len: table.len(),
            role,
            thresholds: schema.thresholds(),
            earlier_rows,
            ..Self::default()
        };
        for id in in_frame(program, roots, space) {
            let node = &program.nodes[id];
            if let Some(grouping) = grouping_read(program, id)
                && !frame.levels.contains_key(&grouping)
            {
                let labels = group_labels(program, grouping, table)?;
                frame
                    .levels
                    .insert(grouping, schema.groups[&grouping].levels.indices(&labels).into());
            }
            if let Some(grouping) = program.inner_levels(id) {
                let operands: Vec<NodeId> = node.op.operands().collect();
                frame.inner.insert(
                    id,
                    Self::bind(program, schema, &schema.groups[&grouping].table, &operands, space)?,
                );
            }
            if let Some(map) = entry_map(program, schema, id) {
                frame.entry_maps.insert(id, map);
            }
            match node.op {
                Op::Dot(map, _) if let Some(grouping) = grouping_read(program, id) => {
                    let features = schema.maps[map].matrix(table, role)?;
                    let curves = Stencil::of_curves(
                        features,
                        &frame.levels[&grouping],
                        schema.level_count(grouping),
                    );
                    frame.entry_maps.insert(id, EntryMap::Stencil(curves.into()));
                }
                Op::Dot(map, _) if let Entry::Vacant(place) = frame.features.entry(map) => {
                    place.insert(schema.maps[map].features(table, role, precision)?);
                }
                Op::Process(process, _) => {
                    let stencil = schema.fields[process].stencil(program, table)?;
                    frame.entry_maps.insert(id, EntryMap::Stencil(stencil.into()));
                }
                Op::Spectrum(map, _) => frame
                    .spectra
                    .extend(schema.maps[map].hilbert().map(|basis| (map, basis.clone()))),
                Op::Lag(operand, rows) => {
                    let earlier = table.lagged(rows).ok_or_else(unlinked)?;
                    frame.inner.insert(
                        id,
                        Self::bind_as(
                            program,
                            schema,
                            &earlier,
                            &[operand],
                            space,
                            role,
                            precision,
                        )?,
                    );
                }
                _ => {}
            }
            if node.shape.axis != Axis::Rows || node.is_random {
                continue;
            }
            let computed = || {
                Evaluator::<Array>::new(program, &frame, &[], space)
                    .value(id)
                    .expanded([table.len(), 1, 1])
                    .into_values()
            };
            let fixed = read(program, schema, table, &node.op)?.unwrap_or_else(computed);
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

fn unlinked() -> Error {
    Error::Usage("a `lag` has a value only for the rows of a table, in order of time".into())
}

/// The values of an operation that reads the table itself.
fn read(program: &Program, schema: &Schema, table: &Table, op: &Op) -> Result<Option<Vec<f64>>> {
    let header = |column: usize| program.columns[column].header.as_str();
    let numbers = |name: &str| table.complete(name).and_then(|_| table.numbers(name));
    let y = || schema.target(program.y()).map(|target| target.name.as_str());
    Ok(Some(match op {
        Op::Column(column) => numbers(header(*column))?.to_vec(),
        &Op::OrElse(column, fill) if table.find(header(column)).is_none() => {
            vec![f64::from_bits(fill); table.len()]
        }
        &Op::OrElse(column, fill) => table
            .numbers(header(column))?
            .iter()
            .map(|&value| if value.is_nan() { f64::from_bits(fill) } else { value })
            .collect(),
        Op::Target => numbers(y()?)?.to_vec(),
        Op::TargetIs(label) => {
            let wanted = Levels::new([label.clone()]);
            let found = wanted.indices(&table.complete(y()?)?.values);
            found.into_iter().map(|level| f64::from(level != UNSEEN)).collect()
        }
        Op::Compare(column, comparison, Constant::Number(constant)) => {
            let constant = program.constant(*constant).expect("the checker allows only constants");
            numbers(header(*column))?
                .iter()
                .map(|&value| f64::from(comparison.holds(value, constant)))
                .collect()
        }
        Op::Compare(column, comparison, Constant::Text(label)) => {
            let levels = &schema.compared[column];
            let wanted = levels.position(label);
            let found = levels.indices(&table.complete(header(*column))?.values);
            found.into_iter().map(|level| f64::from(comparison.holds(level, wanted))).collect()
        }
        _ => return Ok(None),
    }))
}

/// That of a node which repeats or sums entries.
fn entry_map(program: &Program, schema: &Schema, node: NodeId) -> Option<EntryMap> {
    let shape = |node: NodeId| -> Shape { program.nodes[node].shape };
    match &program.nodes[node].op {
        &Op::Repeat(operand, map, grouping) => {
            let levels = schema.level_count(grouping);
            let is_by_feature = shape(operand).axis == Axis::Features(map);
            let source = |entry: usize| if is_by_feature { entry / levels } else { entry % levels };
            Some(EntryMap::Gather((0..schema.size(shape(node))[0]).map(source).collect()))
        }
        Op::Reduce(reduction, operand) if !program.is_row_total(node) => {
            let [entries, _] = schema.size(shape(*operand));
            let mut weights = vec![0.0; entries];
            match reduction {
                Reduction::Sum => weights.fill(1.0),
                Reduction::Mean => weights.fill(1.0 / entries as f64),
                Reduction::Entry(labels) => schema
                    .entry(shape(*operand).axis, labels)
                    .into_iter()
                    .for_each(|own| weights[own] = 1.0),
            }
            Some(EntryMap::Total(Arc::new(Matrix::new(1, entries, weights))))
        }
        _ => None,
    }
}
