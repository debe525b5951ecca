//! The target, the levels, and small tables.

use super::arrays::Arrays;
use super::map::Map;
use super::series::{Field, Series};
use crate::format::{MISFIT, Read};
use rvfl_data::{Levels, Values};
use rvfl_lang::{Grouping, Program};
use rvfl_linalg::Matrix;

use rvfl_model::schema::{self, Scale};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::sync::Arc;

#[derive(Serialize, Deserialize)]
pub struct Schema {
    targets: Vec<Target>,
    weights: Option<String>,
    weight_unit: Option<f64>,
    groups: Vec<Group>,
    /// By column: the labels of one that is compared with text.
    compared: BTreeMap<usize, Vec<String>>,
    maps: Vec<Map>,
    /// Version 2 has neither of these.
    #[serde(default)]
    fields: Vec<Field>,
    #[serde(default)]
    series: Option<Series>,
}

#[derive(Serialize, Deserialize)]
struct Target {
    name: String,
    shift: f64,
    scale: f64,
    log: bool,
    classes: Vec<String>,
    event: Option<usize>,
    is_ordered: bool,
}

#[derive(Serialize, Deserialize)]
struct Group {
    columns: Vec<usize>,
    /// The labels of several columns are joined by U+241F.
    levels: Vec<String>,
    /// A row that describes each level.
    table: Table,
    /// Whether each column holds dates.
    #[serde(default)]
    dated: Vec<bool>,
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
            is_ordered: own.is_ordered,
        };
        let group = |(index, (grouping, own)): (usize, (&Grouping, &Arc<schema::Group>))| Group {
            columns: grouping.columns().collect(),
            levels: labels(&own.levels),
            dated: own.dated.clone(),
            table: Table::new(&own.table, &format!("group{index}"), arrays),
        };
        Self {
            targets: schema.targets.iter().map(target).collect(),
            weights: schema.weights.clone(),
            weight_unit: schema.weight_unit,
            groups: schema.groups.iter().enumerate().map(group).collect(),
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
            fields: schema
                .fields
                .iter()
                .enumerate()
                .map(|(index, field)| Field::new(field, index, arrays))
                .collect(),
            series: schema.series.as_ref().map(|series| Series::new(series, arrays)),
        }
    }

    pub fn convert(self, program: &Program, arrays: &mut Arrays) -> Read<schema::Schema> {
        let target = |Target { name, shift, scale, log, classes, event, is_ordered }| {
            schema::Target { name, scale: Scale { shift, scale, log }, classes, event, is_ordered }
        };
        let group = |(index, Group { columns, levels, table, dated })| {
            let table = table.convert(&format!("group{index}"), arrays)?;
            let group = schema::Group { levels: levels.into_iter().collect(), table, dated };
            Ok((Grouping::new(&columns).ok_or(MISFIT)?, Arc::new(group)))
        };
        let mut schema = schema::Schema {
            targets: self.targets.into_iter().map(target).collect(),
            weights: self.weights,
            weight_unit: self.weight_unit,
            groups: self.groups.into_iter().enumerate().map(group).collect::<Read<_>>()?,
            compared: self
                .compared
                .into_iter()
                .map(|(column, own)| (column, own.into_iter().collect()))
                .collect(),
            maps: self
                .maps
                .into_iter()
                .enumerate()
                .map(|(index, map)| map.convert(program, index, arrays))
                .collect::<Read<_>>()?,
            fields: Vec::new(),
            series: self
                .series
                .map(|series| series.convert(program, arrays))
                .transpose()?
                .map(Arc::new),
        };
        for (index, field) in self.fields.into_iter().enumerate() {
            schema.fields.push(field.convert(program, &schema, index, arrays)?.into());
        }
        Ok(schema)
    }
}

impl Table {
    pub fn new(table: &rvfl_data::Table, prefix: &str, arrays: &mut Arrays) -> Self {
        arrays.put(
            format!("{prefix}.places"),
            &Matrix::from_fn(2, table.len(), |part, row| f64::from(table.places[row][part])),
        );
        let column = |(index, column): (usize, &Arc<rvfl_data::Column>)| {
            let (numbers, labels) = match &column.values {
                Values::Numbers(numbers) => (numbers.to_vec(), None),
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
                None => numbers.into(),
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
            ..Default::default()
        })
    }
}
