//! How the training rows were read.

use super::names::Named;
use crate::format::Read;
use rvfl_data::{DateOrder, Numerals};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Serialize, Deserialize)]
pub struct Conventions {
    /// Each with the largest size of its numbers.
    columns: BTreeMap<String, (Notation, f64)>,
    missing: Vec<String>,
    is_format_1: bool,
    /// Of the columns whose times stated a zone. Version 2 lacks this.
    #[serde(default)]
    clocks: BTreeMap<String, Clock>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Clock {
    Named(String),
    /// In seconds east of UTC.
    Offsets(Vec<i32>),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Notation {
    Numbers { decimal: Option<char>, unit: Option<Unit> },
    Dates(Option<String>),
    Labels { keeps_case: bool, keeps_na: bool },
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Unit {
    PerCent,
    Points,
    Currency(char),
    Word(String),
}

impl Conventions {
    pub fn new(own: &rvfl_data::Conventions) -> Self {
        let unit = |own: rvfl_data::Unit| match own {
            rvfl_data::Unit::PerCent => Unit::PerCent,
            rvfl_data::Unit::Points => Unit::Points,
            rvfl_data::Unit::Currency(sign) => Unit::Currency(sign),
            rvfl_data::Unit::Word(word) => Unit::Word(word),
        };
        let notation = |own: &rvfl_data::Notation| match own.clone() {
            rvfl_data::Notation::Numbers(own) => {
                Notation::Numbers { decimal: own.decimal, unit: own.unit.map(unit) }
            }
            rvfl_data::Notation::Dates(order) => Notation::Dates(order.map(|own| own.word())),
            rvfl_data::Notation::UnorderedDates => {
                Notation::Labels { keeps_case: false, keeps_na: false }
            }
            rvfl_data::Notation::Labels { keeps_case, keeps_na } => {
                Notation::Labels { keeps_case, keeps_na }
            }
        };
        let columns = own
            .columns
            .iter()
            .map(|(name, own)| (name.clone(), (notation(&own.notation), own.largest)));
        let clock = |(name, convention): (&String, &rvfl_data::Convention)| {
            let clock = match convention.clock.clone()? {
                rvfl_data::Clock::Named(zone) => Clock::Named(zone),
                rvfl_data::Clock::Offsets(offsets) => Clock::Offsets(offsets.into_iter().collect()),
            };
            Some((name.clone(), clock))
        };
        Self {
            clocks: own.columns.iter().filter_map(clock).collect(),
            columns: columns.collect(),
            missing: own.missing.clone(),
            is_format_1: own.is_format_1,
        }
    }

    pub fn convert(mut self) -> Read<rvfl_data::Conventions> {
        let unit = |own: Unit| match own {
            Unit::PerCent => rvfl_data::Unit::PerCent,
            Unit::Points => rvfl_data::Unit::Points,
            Unit::Currency(sign) => rvfl_data::Unit::Currency(sign),
            Unit::Word(word) => rvfl_data::Unit::Word(word),
        };
        let column = |(name, (notation, largest))| {
            let notation = match notation {
                Notation::Numbers { decimal, unit: own } => {
                    rvfl_data::Notation::Numbers(Numerals { decimal, unit: own.map(unit) })
                }
                Notation::Dates(order) => rvfl_data::Notation::Dates(
                    order.as_deref().map(DateOrder::from_word).transpose()?,
                ),
                Notation::Labels { keeps_case, keeps_na } => {
                    rvfl_data::Notation::Labels { keeps_case, keeps_na }
                }
            };
            let clock = self.clocks.remove(&name).map(|clock| match clock {
                Clock::Named(zone) => rvfl_data::Clock::Named(zone),
                Clock::Offsets(offsets) => rvfl_data::Clock::Offsets(offsets.into_iter().collect()),
            });
            Ok((name, rvfl_data::Convention { notation, largest, clock }))
        };
        let columns = self.columns.into_iter().map(column).collect::<Read<_>>()?;
        Ok(rvfl_data::Conventions { columns, missing: self.missing, is_format_1: self.is_format_1 })
    }
}
