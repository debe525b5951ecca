//! The levels that have parameters, and the columns that describe each level.

use super::Schema;
use crate::eval::{Space, headers_read};
use rvfl_core::{Result, fail};
use rvfl_data::{Levels, Survey, Table, Values};
use rvfl_lang::{Axis, Grouping, NodeId, Program};
use std::borrow::Cow;
use std::collections::BTreeMap;

/// Joins the labels of combined columns. A comma would confuse `a,b` and `c` with `a` and `b,c`.
const SEPARATOR: &str = "\u{241f}";

#[derive(Debug, Clone)]
pub struct Group {
    pub levels: Levels,
    /// One row for each level, with the columns that its priors and values read.
    pub table: Table,
}

/// Every node that is computed once for each level of a grouping.
pub fn level_roots(program: &Program, grouping: Grouping) -> Vec<NodeId> {
    let axis = Axis::Levels(grouping);
    let nodes = 0..program.nodes.len();
    let values = nodes.clone().filter(|&node| program.nodes[node].shape.axis == axis);
    let readers = nodes.filter(|&node| program.inner_levels(node) == Some(grouping));
    let parameters = program.parameters.iter().filter(|parameter| parameter.shape.axis == axis);
    values
        .chain(readers.flat_map(|node| program.nodes[node].op.operands()))
        .chain(parameters.flat_map(|parameter| parameter.prior.arguments()))
        .collect()
}

/// A label from [`group_labels`], as people read it.
pub fn shown_label(label: &str) -> String {
    label.replace(SEPARATOR, ",")
}

/// Each row's label in a grouping.
pub fn group_labels<'a>(
    program: &Program,
    grouping: Grouping,
    table: &'a Table,
) -> Result<Cow<'a, Values>> {
    let values = |column: usize| Ok(&table.complete(&program.columns[column].header)?.values);
    let columns: Vec<&Values> = grouping.columns().map(values).collect::<Result<_>>()?;
    let joined = |row| columns.iter().map(|own| own.label(row)).collect::<Vec<_>>().join(SEPARATOR);
    Ok(match columns[..] {
        [only] => Cow::Borrowed(only),
        _ => Cow::Owned(Values::text((0..table.len()).map(joined))),
    })
}

/// Those that occur, ordered by their first column, then by the next.
fn levels(
    program: &Program,
    grouping: Grouping,
    survey: &Survey,
    rows: &Table,
    labels: &Values,
) -> Result<Levels> {
    let mut ranks = Vec::new();
    for header in grouping.columns().map(|column| &program.columns[column].header) {
        ranks.push(survey.column(header)?.levels()?.indices(&rows.column(header)?.values));
    }
    let (texts, codes) = labels.coded();
    let mut is_seen = vec![false; texts.len()];
    let mut sorted = BTreeMap::<Vec<usize>, String>::new();
    for (row, code) in codes.into_iter().map(|code| code as usize).enumerate() {
        if !std::mem::replace(&mut is_seen[code], true) {
            sorted.insert(ranks.iter().map(|own| own[row]).collect(), texts[code].clone());
        }
    }
    Ok(sorted.into_values().collect())
}

impl Group {
    /// A level as the summary lists it.
    pub fn label(&self, level: usize) -> String {
        shown_label(&self.levels[level])
    }

    /// The level with these labels, one for each column.
    pub fn position(&self, labels: &[String]) -> usize {
        self.levels.position(&labels.join(SEPARATOR))
    }

    pub fn new(
        program: &Program,
        schema: &Schema,
        grouping: Grouping,
        survey: &Survey,
        rows: &Table,
    ) -> Result<Self> {
        let labels = group_labels(program, grouping, rows)?;
        let levels = levels(program, grouping, survey, rows, &labels)?;
        let indices = levels.indices(&labels);
        let mut firsts = vec![0; levels.len()];
        indices.iter().enumerate().rev().for_each(|(row, &level)| firsts[level] = row);
        let mut described = Table { columns: Default::default(), ..rows.clone() };
        for header in
            headers_read(program, schema, &level_roots(program, grouping), Space::Unconstrained)
        {
            let read = rows.column(header)?;
            let (_, codes) = read.values.coded();
            if let Some(row) =
                (0..rows.len()).find(|&row| codes[row] != codes[firsts[indices[row]]])
            {
                fail!(
                    Data,
                    "`{header}` describes the levels of {}, so it must be constant within each, but for `{}` it differs between {} and {}; for a value per row, index the parameter, as in `a[{}]`",
                    program.grouping_name(grouping),
                    shown_label(&labels.label(row)),
                    rows.place(firsts[indices[row]]),
                    rows.place(row),
                    program.grouping_index(grouping)
                );
            }
            described.columns.push(read.clone().into());
        }
        Ok(Self { levels, table: described.take(firsts.into_iter()) })
    }
}
