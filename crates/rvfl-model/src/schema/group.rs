//! The levels that have parameters, and the columns that describe each level.

use super::Schema;
use crate::eval::{Space, headers_read};
use rvfl_core::stats::sorted;
use rvfl_core::{Result, fail};
use rvfl_data::{Levels, Survey, Table, UNSEEN, Values, iso_text};
use rvfl_lang::{Axis, Grouping, NodeId, Program};
use std::borrow::Cow;
use std::collections::BTreeMap;

/// Joins the labels of combined columns. A comma would confuse `a,b` and `c` with `a` and `b,c`.
const SEPARATOR: &str = "\u{241f}";

/// Starts the label of a typical level. Unicode sets it aside, so no table has it.
pub const TYPICAL: char = '\u{fdd0}';

#[derive(Debug, Clone)]
pub struct Group {
    pub levels: Levels,
    /// One row for each level, with the columns that its priors and values read.
    pub table: Table,
    /// For each of its columns, whether its labels are days since 1970.
    pub dated: Vec<bool>,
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

/// Each row's label in the columns after a grouping's time or place, which is empty if it has no others.
pub fn site_labels(program: &Program, grouping: Grouping, table: &Table) -> Result<Vec<String>> {
    let labels = grouping.sites().map(|sites| group_labels(program, sites, table)).transpose()?;
    Ok((0..table.len())
        .map(|row| labels.as_ref().map(|labels| labels.label(row)).unwrap_or_default())
        .collect())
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
    for column in grouping.columns() {
        let header = &program.columns[column].header;
        ranks.push(if program.times().any(|time| time.first() == column) {
            let times = sorted(rows.numbers(header)?.to_vec());
            rows.numbers(header)?
                .iter()
                .map(|time| times.partition_point(|other| other < time))
                .collect()
        } else {
            survey.column(header)?.levels()?.indices(&rows.column(header)?.values)
        });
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
        let shown = |(part, label): (usize, &str)| match label.parse() {
            Ok(days) if self.dated.get(part) == Some(&true) => iso_text(days),
            _ => label.to_owned(),
        };
        self.levels[level].split(SEPARATOR).enumerate().map(shown).collect::<Vec<_>>().join(",")
    }

    /// A level's label in one of the grouping's columns.
    pub fn part(&self, level: usize, part: usize) -> &str {
        self.levels[level].split(SEPARATOR).nth(part).unwrap_or_default()
    }

    /// The level with these labels, one for each column.
    pub fn position(&self, labels: &[String]) -> usize {
        match self.levels.position(&labels.join(SEPARATOR)) {
            UNSEEN => (0..self.levels.len())
                .find(|&level| self.label(level) == labels.join(","))
                .unwrap_or(UNSEEN),
            level => level,
        }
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
        let mut described = Table { columns: Default::default(), past: None, ..rows.clone() };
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
        let is_dated = |column: usize| {
            rows.find(&program.columns[column].header).is_some_and(|own| own.notation.is_date())
        };
        Ok(Self {
            levels,
            table: described.take(firsts.into_iter()),
            dated: grouping.columns().map(is_dated).collect(),
        })
    }

    /// With the further levels of these rows after its own.
    pub fn extended(&self, program: &Program, grouping: Grouping, rows: &Table) -> Result<Self> {
        let labels = group_labels(program, grouping, rows)?;
        let mut added = BTreeMap::new();
        for (row, _) in self
            .levels
            .indices(&labels)
            .into_iter()
            .enumerate()
            .filter(|(_, level)| *level == UNSEEN)
        {
            added.entry(labels.label(row)).or_insert(row);
        }
        let mut added: Vec<(String, usize)> = added.into_iter().collect();
        added.sort_by_key(|(_, row)| *row);
        let columns = self.table.names().map(|name| Ok(rows.column(name)?.clone().into()));
        let described = Table { columns: columns.collect::<Result<_>>()?, ..rows.clone() };
        Ok(Self {
            table: Table::joined(&[
                self.table.clone(),
                described.take(added.iter().map(|(_, row)| *row)),
            ]),
            levels: self
                .levels
                .iter()
                .cloned()
                .chain(added.into_iter().map(|(label, _)| label))
                .collect(),
            dated: self.dated.clone(),
        })
    }
}
