//! The target, the levels, and small tables.

use super::arrays::Arrays;
use super::map::Map;
use crate::format::{MISFIT, Read};
use rvfl_data::{Levels, Values};
use rvfl_linalg::Matrix;

use rvfl_model::schema::{self, Group, Scale};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Serialize, Deserialize)]
pub struct Schema {
    target: Option<Target>,
    weights: Option<String>,
    weight_unit: Option<f64>,
    /// By column: its levels, and a row that describes each.
    groups: BTreeMap<usize, (Vec<String>, Table)>,
    /// By column: the labels of one that is compared with text.
    compared: BTreeMap<usize, Vec<String>>,
    maps: Vec<Map>,
}

#[derive(Serialize, Deserialize)]
struct Target {
    name: String,
    shift: f64,
    scale: f64,
    log: bool,
    classes: Vec<String>,
    event: Option<usize>,
}

/// Column I is the array `PREFIX.I`: numbers, or positions among its labels with −1 for none.
#[derive(Serialize, Deserialize)]
pub struct Table {
    columns: Vec<(String, Option<Vec<String>>)>,
}

pub fn labels(levels: &Levels) -> Vec<String> {
    levels.iter().cloned().collect()
}

impl Schema {
    pub fn new(schema: &schema::Schema, arrays: &mut Arrays) -> Self {
        let target = |own: &schema::Target| Target {
            name: own.name.clone(),
            shift: own.scale.shift,
            scale: own.scale.scale,
            log: own.scale.log,
            classes: own.classes.clone(),
            event: own.event,
        };
        let group = |(&column, own): (&usize, &Group)| {
            (
                column,
                (labels(&own.levels), Table::new(&own.table, &format!("group{column}"), arrays)),
            )
        };
        Self {
            target: schema.target.as_ref().map(target),
            weights: schema.weights.clone(),
            weight_unit: schema.weight_unit,
            groups: schema.groups.iter().map(group).collect(),
            compared: schema
                .compared
                .iter()
                .map(|(&column, levels)| (column, labels(levels)))
                .collect(),
            maps: schema
                .maps
                .iter()
                .enumerate()
                .map(|(index, map)| Map::new(map, &format!("map{index}"), arrays))
                .collect(),
        }
    }

    pub fn convert(self, arrays: &mut Arrays) -> Read<schema::Schema> {
        let target = |Target { name, shift, scale, log, classes, event }| schema::Target {
            name,
            scale: Scale { shift, scale, log },
            classes,
            event,
        };
        let group = |(column, (levels, table)): (usize, (Vec<String>, Table))| {
            let table = table.convert(&format!("group{column}"), arrays)?;
            Ok((column, Group { levels: levels.into_iter().collect(), table }))
        };
        Ok(schema::Schema {
            target: self.target.map(target),
            weights: self.weights,
            weight_unit: self.weight_unit,
            groups: self.groups.into_iter().map(group).collect::<Read<_>>()?,
            compared: self
                .compared
                .into_iter()
                .map(|(column, own)| (column, own.into_iter().collect()))
                .collect(),
            maps: self
                .maps
                .into_iter()
                .enumerate()
                .map(|(index, map)| map.convert(&format!("map{index}"), arrays))
                .collect::<Read<_>>()?,
        })
    }
}

impl Table {
    pub fn new(table: &rvfl_data::Table, prefix: &str, arrays: &mut Arrays) -> Self {
        arrays.put(
            format!("{prefix}.places"),
            &Matrix::from_fn(2, table.len(), |part, row| f64::from(table.places[row][part])),
        );
        let column = |(index, column): (usize, &std::sync::Arc<rvfl_data::Column>)| {
            let (numbers, labels) = match &column.values {
                Values::Numbers(numbers) => (numbers.clone(), None),
                text => {
                    // Only the labels that these rows use.
                    let (labels, codes) =
                        Values::text((0..table.len()).map(|row| text.label(row))).coded();
                    (
                        codes.into_iter().map(|code| f64::from(code.cast_signed())).collect(),
                        Some(labels.to_vec()),
                    )
                }
            };
            arrays.put_column(format!("{prefix}.{index}"), &numbers);
            (column.name.clone(), labels)
        };
        Self { columns: table.columns.iter().enumerate().map(column).collect() }
    }

    pub fn convert(self, prefix: &str, arrays: &mut Arrays) -> Read<rvfl_data::Table> {
        let places = Some(arrays.take(&format!("{prefix}.places"))?)
            .filter(|places| places.rows() == 2)
            .ok_or(MISFIT)?;
        let column = |(index, (name, labels)): (usize, (String, Option<Vec<String>>))| {
            let numbers = arrays.take_column(&format!("{prefix}.{index}"))?;
            let values = match labels {
                None => Values::Numbers(numbers),
                Some(labels) => Values::Text {
                    labels: labels.into(),
                    codes: numbers.iter().map(|&code| (code as i32).cast_unsigned()).collect(),
                },
            };
            Ok(rvfl_data::Column::new(name, values).into())
        };
        Ok(rvfl_data::Table {
            columns: self.columns.into_iter().enumerate().map(column).collect::<Read<_>>()?,
            places: places
                .columns()
                .map(|place| [place[0] as u32, place[1] as u32])
                .collect::<Vec<_>>()
                .into(),
            origin: None,
        })
    }
}
