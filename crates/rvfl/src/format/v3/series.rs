//! Processes and lags. A field is laid out again from its group's levels.

use super::arrays::Arrays;
use super::map::Input;
use super::schema::{Table, labels};
use crate::format::{MISFIT, Read};
use rvfl_lang::{self as lang, Grouping, ProcessKind, Program};
use rvfl_model::features::Encoder;
use rvfl_model::field::{self, Domain, Places, Relation};
use rvfl_model::schema::Schema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Default, Serialize, Deserialize)]
pub struct Statements {
    tables: Vec<String>,
    time: Vec<usize>,
    /// Each one's kind, its grouping's columns, its parameter and its node.
    processes: Vec<(Kind, Vec<usize>, usize, usize)>,
    /// Each one's source, rows, first value and node.
    recurrences: Vec<[usize; 4]>,
    /// By column, the node that computes it.
    formulas: BTreeMap<usize, usize>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Kind {
    Walk,
    SlopeWalk,
    DampedSlope,
    Autoregressive,
    Seasonal(usize),
    Neighbours(usize, bool),
    Covariance(usize),
}

/// A covariance is the array `fieldI.covariance`, and pairs of neighbours are `fieldI.pairs`.
#[derive(Serialize, Deserialize)]
pub struct Field {
    first_levels: usize,
    steps: Option<Steps>,
    places: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct Steps {
    origin: f64,
    length: f64,
    is_in_months: bool,
}

/// A reservoir's arrays are `reservoirI.input` and `reservoirI.recurrent`.
#[derive(Serialize, Deserialize)]
pub struct Series {
    steps: Steps,
    usual_gap: f64,
    last_rows: Table,
    stand_in: Table,
    /// By map: the inputs and the leak.
    reservoirs: BTreeMap<usize, (Vec<Input>, f64)>,
}

impl Statements {
    pub fn new(program: &Program) -> Self {
        let process = |own: &lang::Process| {
            let kind = match own.kind {
                ProcessKind::Walk => Kind::Walk,
                ProcessKind::SlopeWalk => Kind::SlopeWalk,
                ProcessKind::DampedSlope => Kind::DampedSlope,
                ProcessKind::Autoregressive => Kind::Autoregressive,
                ProcessKind::Seasonal(period) => Kind::Seasonal(period),
                ProcessKind::Neighbours(table, is_scaled) => Kind::Neighbours(table, is_scaled),
                ProcessKind::Covariance(table) => Kind::Covariance(table),
            };
            (kind, own.grouping.columns().collect(), own.parameter, own.value)
        };
        Self {
            tables: program.tables.clone(),
            time: program.time.into_iter().flat_map(Grouping::columns).collect(),
            processes: program.processes.iter().map(process).collect(),
            recurrences: program
                .recurrences
                .iter()
                .map(|own| [own.source, own.rows, own.first, own.value])
                .collect(),
            formulas: program
                .columns
                .iter()
                .enumerate()
                .filter_map(|(column, own)| Some((column, own.formula?)))
                .collect(),
        }
    }

    pub fn add_to(self, program: &mut Program) -> Read<()> {
        for (kind, columns, parameter, value) in self.processes {
            let kind = match kind {
                Kind::Walk => ProcessKind::Walk,
                Kind::SlopeWalk => ProcessKind::SlopeWalk,
                Kind::DampedSlope => ProcessKind::DampedSlope,
                Kind::Autoregressive => ProcessKind::Autoregressive,
                Kind::Seasonal(period) => ProcessKind::Seasonal(period),
                Kind::Neighbours(table, is_scaled) => ProcessKind::Neighbours(table, is_scaled),
                Kind::Covariance(table) => ProcessKind::Covariance(table),
            };
            program.processes.push(lang::Process {
                kind,
                grouping: Grouping::new(&columns).ok_or(MISFIT)?,
                parameter,
                value,
            });
        }
        for (column, formula) in self.formulas {
            program.columns.get_mut(column).ok_or(MISFIT)?.formula = Some(formula);
        }
        program.recurrences = self
            .recurrences
            .into_iter()
            .map(|[source, rows, first, value]| lang::Recurrence { source, rows, first, value })
            .collect();
        (program.tables, program.time) = (self.tables, Grouping::new(&self.time));
        Ok(())
    }
}

impl Steps {
    fn new(&rvfl_data::Steps { origin, length, is_in_months }: &rvfl_data::Steps) -> Self {
        Self { origin, length, is_in_months }
    }

    fn convert(self) -> Read<rvfl_data::Steps> {
        let Self { origin, length, is_in_months } = self;
        Ok((origin.is_finite() && length.is_normal() && length > 0.0)
            .then_some(rvfl_data::Steps { origin, length, is_in_months })
            .ok_or(MISFIT)?)
    }
}

impl Field {
    pub fn new(field: &field::Field, index: usize, arrays: &mut Arrays) -> Self {
        let (steps, places) = match &field.domain {
            Domain::Times(steps) => (Some(Steps::new(steps)), Vec::new()),
            Domain::Places(places) => {
                match &places.relation {
                    Relation::Neighbours(pairs) => {
                        arrays.put_indices(format!("field{index}.pairs"), pairs.as_flattened())
                    }
                    Relation::Covariance(matrix) => {
                        arrays.put(format!("field{index}.covariance"), matrix)
                    }
                }
                (None, labels(&places.labels))
            }
        };
        Self { first_levels: field.first_levels, steps, places }
    }

    /// The schema must have its groups.
    pub fn convert(
        self,
        program: &Program,
        schema: &Schema,
        index: usize,
        arrays: &mut Arrays,
    ) -> Read<field::Field> {
        let process = program.processes.get(index).ok_or(MISFIT)?;
        let places = |relation| {
            Domain::Places(Places { labels: self.places.into_iter().collect(), relation })
        };
        let domain = match process.kind {
            ProcessKind::Neighbours(..) => places(Relation::Neighbours(
                arrays.take_indices(&format!("field{index}.pairs"))?.as_chunks().0.to_vec(),
            )),
            ProcessKind::Covariance(_) => {
                places(Relation::Covariance(arrays.take(&format!("field{index}.covariance"))?))
            }
            _ => Domain::Times(self.steps.ok_or(MISFIT)?.convert()?),
        };
        let group = schema
            .groups
            .get(&process.grouping)
            .filter(|group| group.table.is_consistent())
            .ok_or(MISFIT)?;
        Ok(field::Field::new(program, index, domain, group, self.first_levels)?)
    }
}

impl Series {
    pub fn new(series: &rvfl_model::schema::Series, arrays: &mut Arrays) -> Self {
        let reservoir = |(&map, own): (&usize, &rvfl_model::features::Reservoir)| {
            arrays.put(format!("reservoir{map}.input"), &own.input_weights);
            arrays.put(format!("reservoir{map}.recurrent"), &own.recurrent_weights);
            (map, (own.encoder.inputs.iter().map(Input::new).collect(), own.leak))
        };
        Self {
            reservoirs: series.reservoirs.iter().map(reservoir).collect(),
            steps: Steps::new(&series.steps),
            usual_gap: series.usual_gap,
            last_rows: Table::new(&series.last_rows, "last", arrays),
            stand_in: Table::new(&series.stand_in, "stand-in", arrays),
        }
    }

    pub fn convert(
        self,
        program: &Program,
        arrays: &mut Arrays,
    ) -> Read<rvfl_model::schema::Series> {
        let reservoir = |(map, (inputs, leak)): (usize, (Vec<Input>, f64))| -> Read<_> {
            let reservoir = rvfl_model::features::Reservoir {
                name: program.maps.get(map).ok_or(MISFIT)?.name.clone(),
                encoder: Encoder { inputs: inputs.into_iter().map(Input::convert).collect() },
                input_weights: arrays.take(&format!("reservoir{map}.input"))?,
                recurrent_weights: arrays.take(&format!("reservoir{map}.recurrent"))?,
                leak,
            };
            Ok((map, Some(reservoir).filter(|own| own.is_consistent()).ok_or(MISFIT)?))
        };
        let series = rvfl_model::schema::Series {
            reservoirs: self.reservoirs.into_iter().map(reservoir).collect::<Read<_>>()?,
            steps: self.steps.convert()?,
            usual_gap: self.usual_gap,
            last_rows: self.last_rows.convert("last", arrays)?,
            stand_in: self.stand_in.convert("stand-in", arrays)?,
        };
        let (last, stand_in) = (&series.last_rows, &series.stand_in);
        let agrees = last.is_consistent()
            && stand_in.is_consistent()
            && stand_in.len() == 1
            && last.names().eq(stand_in.names());
        Ok(agrees.then_some(series).ok_or(MISFIT)?)
    }
}
