//! What a fit holds of its training rows, as a table to compare others with.

use crate::{Fit, Result};
use rvfl_core::fail;
use rvfl_data::{Column, Table, Values};
use rvfl_model::features::Coding;

/// Enough for a label's share to be right to 1%.
const ROWS: usize = 100;

/// The rows that it keeps or, without those, rows of the training means. `like` has the columns' types.
pub fn held(fit: &Fit, like: &Table, inputs: &[String]) -> Result<Table> {
    if let Some(kept) = &fit.0.record.memory.rows {
        return Ok(kept.table.clone());
    }
    let mut columns = inputs
        .iter()
        .map(|name| typical(fit, like.column(name)?))
        .collect::<Result<Vec<Column>>>()?;
    let rows = columns.iter().map(|column| column.values.len()).max().unwrap_or(1);
    columns
        .iter_mut()
        .for_each(|column| *column = column.take((0..rows).map(|row| row % column.values.len())));
    Ok(Table {
        columns: columns.into_iter().map(Into::into).collect(),
        places: vec![[1, 1]; rows].into(),
        ..Table::default()
    })
}

/// One value that stands for the column or, where none can, its labels in their shares.
fn typical(fit: &Fit, column: &Column) -> Result<Column> {
    let (program, schema) = (fit.program(), fit.schema());
    let is_this = |own: &usize| program.columns[*own].header.eq_ignore_ascii_case(&column.name);
    let is_read_by_label = schema.compared.keys().any(is_this)
        || schema.groups.keys().any(|grouping| grouping.columns().any(|own| is_this(&own)));
    let input = schema
        .maps
        .iter()
        .flat_map(|map| map.encoder.first_of_each_column())
        .find(|input| input.name.eq_ignore_ascii_case(&column.name));
    let evenly = |labels: Vec<&String>| -> Vec<String> {
        (0..ROWS).map(|row| labels[row * labels.len() / ROWS].clone()).collect()
    };
    let trained = fit
        .0
        .record
        .profiles
        .0
        .get(&column.name)
        .map(|profile| profile.numbers)
        .filter(|numbers| numbers.weight > 0.0);
    let labels = match (
        input.map(|input| (&input.coding, &input.slots)),
        fit.levels_of(&column.name),
    ) {
        // A map gives a missing label the training shares.
        (Some((Coding::Labels { missing: None, .. }, _)), _) if !is_read_by_label => {
            vec![String::new()]
        }
        (Some((Coding::Labels { levels, slots, .. }, shares)), _) => {
            let copies = |level: usize| {
                slots[level].map_or(0, |slot| (ROWS as f64 * shares[slot].fill).ceil() as usize)
            };
            evenly(
                levels
                    .iter()
                    .enumerate()
                    .flat_map(|(level, label)| std::iter::repeat_n(label, copies(level)))
                    .chain(levels.iter().take(1))
                    .collect(),
            )
        }
        (_, Some(levels)) if !levels.is_empty() => evenly(levels.iter().collect()),
        _ if let Some(numbers) = trained => vec![numbers.mean.to_string()],
        (Some((Coding::Number { range: [least, most], .. }, _)), _) => (0..ROWS)
            .map(|row| (least + (most - least) * (row as f64 + 0.5) / ROWS as f64).to_string())
            .collect(),
        _ => fail!(
            Usage,
            "the fit holds no typical value of `{}`; give a background, such as the training table",
            column.name
        ),
    };
    let numbers = labels
        .iter()
        .map(|label| if label.is_empty() { Some(f64::NAN) } else { label.parse().ok() })
        .collect::<Option<Vec<f64>>>();
    Ok(column.with_values(
        numbers
            .filter(|_| matches!(column.values, Values::Numbers(_)))
            .map_or_else(|| Values::text(&labels), Values::from),
    ))
}
