//! Predictions for a typical level of a column, whose effects are at their prior mean.

use crate::{Data, Fit, Result};
use rvfl_core::fail;
use rvfl_core::listed;
use rvfl_data::{Column, Levels, Source, Table, Values};
use rvfl_lang::TermFactor;
use rvfl_model::features::Coding;
use rvfl_model::schema::TYPICAL;

impl Fit {
    /// The same fit, which predicts and draws as if every row had a typical level of these columns: one
    /// whose effects are at their prior mean. It does not need the columns. Scores still use them.
    pub fn with_typical(&self, columns: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        let mut fit = self.clone();
        let mut grouped: Vec<&str> = self.grouping_columns().collect();
        grouped.sort_unstable();
        grouped.dedup();
        for name in columns {
            let is_meant = |own: &&rvfl_lang::Column| {
                [own.name.as_str(), &own.header].contains(&name.as_ref())
            };
            match self
                .program()
                .columns
                .iter()
                .find(is_meant)
                .filter(|own| grouped.contains(&own.header.as_str()))
            {
                Some(column) => fit.1.typical.push(column.header.clone()),
                None => fail!(
                    Usage,
                    "the model has no effects by `{}`; it has them by {}",
                    name.as_ref(),
                    listed(&grouped)
                ),
            }
        }
        Ok(fit)
    }

    fn grouping_columns(&self) -> impl Iterator<Item = &str> {
        let columns = self.schema().groups.keys().flat_map(|grouping| grouping.columns());
        let columns =
            columns.filter(|&column| self.program().times().all(|time| time.first() != column));
        columns.map(|column| self.program().columns[column].header.as_str())
    }

    /// All the rows, as predictions take them.
    pub(crate) fn table_of(&self, data: &Data) -> Result<Table> {
        let mut table = self.linked(data)?.table()?;
        // A target is predicted without the others that share its noise, whether or not the table has them.
        let others = (0..self.program().observations.len())
            .filter(|&target| self.program().shares_noise(target) && Some(target) != self.1.target);
        others.for_each(|target| {
            table.columns.retain(|column| column.name != self.schema().targets[target].name)
        });
        Ok(self.with_typical_levels(table))
    }

    pub(super) fn with_typical_levels(&self, mut table: Table) -> Table {
        for name in &self.1.typical {
            // Each row is a level of its own, since a level's prior may read the row's other columns.
            let labels = Values::text((0..table.len()).map(|row| format!("{TYPICAL}{row}")));
            match table.columns.positions(name) {
                &[position] => table = table.with_values(position, labels),
                _ => table.columns.push(Column::new(name.clone(), labels).into()),
            }
        }
        table
    }

    /// The label that the model's `labels(column, reference = …)` names.
    pub(crate) fn reference_of(&self, column: &str) -> Option<&str> {
        let program = self.program();
        program.maps.iter().flat_map(|map| &map.terms).flatten().find_map(|factor| match factor {
            TermFactor::Labels(read, reference, _)
                if program.columns[*read].header.eq_ignore_ascii_case(column) =>
            {
                reference.as_deref()
            }
            _ => None,
        })
    }

    /// The labels that a column had in training, if the model reads it as labels alone or in a map.
    pub(crate) fn levels_of(&self, column: &str) -> Option<&Levels> {
        let (program, schema) = (self.program(), self.schema());
        let is_it = |own: usize| {
            program.columns.get(own).is_some_and(|own| own.header.eq_ignore_ascii_case(column))
        };
        let is_time = program.times().any(|time| is_it(time.first()));
        let grouped =
            schema.groups.iter().filter(|(grouping, _)| grouping.columns().all(is_it) && !is_time);
        let compared =
            schema.compared.iter().filter(|(own, _)| is_it(**own)).map(|(_, levels)| levels);
        let inputs = schema
            .maps
            .iter()
            .flat_map(|map| &map.encoder.inputs)
            .filter(|input| input.name == column);
        let encoded = inputs.filter_map(|input| match &input.coding {
            Coding::Labels { levels, .. } | Coding::Position { levels } => Some(levels),
            _ => None,
        });
        grouped.map(|(_, group)| &group.levels).chain(compared).chain(encoded).next()
    }
}
