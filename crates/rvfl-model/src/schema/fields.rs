//! Lays each process out on the training rows, and on an update's.

use super::{Schema, Training, site_labels};
use crate::field::{Domain, Field, Places};
use rvfl_core::{Result, fail};
use rvfl_data::{Levels, Source, Steps, Table};
use rvfl_lang::{Process, ProcessKind, Program};
use std::collections::HashSet;

/// The most times that one process may have. Its draws then take a few gigabytes.
pub(crate) const MAX_KNOTS: usize = 1_000_000;

impl Training<'_> {
    /// The groups must be in the schema.
    pub(super) fn add_fields(&mut self) -> Result<()> {
        for (index, process) in self.program.processes.iter().enumerate() {
            let group = &self.schema.groups[&process.grouping];
            let field =
                Field::new(self.program, index, self.domain(process)?, group, group.levels.len())?;
            self.schema.fields.push(field.into());
        }
        Ok(())
    }

    /// Fails unless the data have exactly the tables that the model names.
    pub(super) fn check_tables(&self) -> Result<()> {
        let given = &self.data.roles().tables;
        if let Some(name) = self.program.tables.iter().find(|name| !given.contains_key(*name)) {
            fail!(
                Usage,
                "the model needs the table `{name}`; give it by --table {name}=FILE, or `Data::with_side_table`"
            );
        }
        match given.keys().find(|name| !self.program.tables.contains(name)) {
            Some(name) => {
                fail!(Usage, "the model has no `table {name};`, so it has no use for that table")
            }
            None => Ok(()),
        }
    }

    fn domain(&self, process: &Process) -> Result<Domain> {
        let header = &self.program.columns[process.grouping.first()].header;
        let levels = &self.schema.groups[&process.grouping].table;
        let Some(table) = process.kind.table() else {
            return Ok(Domain::Times(Steps::new(
                levels.numbers(header)?,
                self.survey.column(header)?.notation.is_date(),
            )));
        };
        let (name, roles) = (&self.program.tables[table], self.data.roles());
        let labels_in = |rows: &Table| -> Result<Levels> {
            let values = &rows.column(header)?.values;
            Ok(Levels::new(
                (0..rows.len()).filter(|&row| !values.is_missing(row)).map(|row| values.label(row)),
            ))
        };
        Ok(Domain::Places(match process.kind {
            ProcessKind::Covariance(_) => {
                Places::of_covariance(name, &roles.tables[name], header, &labels_in(levels)?)?
            }
            // Rows without a target have areas too.
            _ => Places::of_borders(
                name,
                &roles.tables[name],
                header,
                labels_in(&roles.whole.clone().map_or_else(|| self.data.table(), Ok)?)?,
            )?,
        }))
    }
}

impl Schema {
    /// With the times in these rows, where its processes lack them and their sites are known. `None` if it has them all.
    pub fn with_times(&self, program: &Program, rows: &Table) -> Result<Option<Self>> {
        let mut extended = self.clone();
        let mut has_grown = false;
        for (index, process) in
            program.processes.iter().enumerate().filter(|(_, own)| own.kind.table().is_none())
        {
            let (old, field) = (&self.groups[&process.grouping], &self.fields[index]);
            let known: HashSet<String> =
                site_labels(program, process.grouping, &old.table)?.into_iter().collect();
            let sites = site_labels(program, process.grouping, rows)?;
            let group = old.extended(
                program,
                process.grouping,
                &rows.filter(|row| known.contains(&sites[row])),
            )?;
            has_grown |= group.levels.len() > old.levels.len();
            extended.fields[index] =
                Field::new(program, index, field.domain.clone(), &group, field.first_levels)?
                    .into();
            extended.groups.insert(process.grouping, group.into());
        }
        Ok(has_grown.then_some(extended))
    }
}
