//! `predict`: a table out, block by block.

use crate::arguments::Applied;
use crate::output::{note, warn};
use crate::table::{Cells, TableWriter};
use anyhow::Result;
use rvfl::{Fit, Prediction};
use std::path::Path;

/// A streamed table could otherwise repeat its warnings for every block.
const MOST_WARNINGS: usize = 20;

/// The fit of each target, with what its columns' names start with.
fn subjects(fit: &Fit, value: Option<&str>) -> Result<Vec<(Fit, String)>> {
    match fit.targets() {
        names if names.len() > 1 && value.is_none() => {
            names.into_iter().map(|name| Ok((fit.for_target(name)?, format!("{name}_")))).collect()
        }
        _ => Ok(vec![(fit.clone(), String::new())]),
    }
}

pub fn predict(
    applied: &Applied,
    level: f64,
    value: Option<&str>,
    out: Option<&Path>,
) -> Result<()> {
    let mut writer = TableWriter::open(out, &[&applied.data, &applied.fit])?;
    let (fit, data) = applied.load()?;
    if !fit.has_uncertainty() {
        note(
            "note",
            "a baseline has no posterior, so its intervals and probabilities are left empty",
        );
    }
    let subjects = subjects(&fit, value)?;
    let mut warnings = Vec::new();
    data.for_each_block(|block| {
        let mut columns = Vec::new();
        for (fit, prefix) in &subjects {
            let prediction =
                value.map_or_else(|| fit.predict(block), |name| fit.predict_value(name, block))?;
            for warning in prediction.warnings() {
                if warnings.len() < MOST_WARNINGS && !warnings.contains(warning) {
                    warnings.push(warning.clone());
                }
            }
            let mut own = Vec::new();
            let has_classes = value.is_none() && !fit.classes().is_empty();
            if !has_classes || fit.predicts_numbers() {
                own.extend(number_columns(fit, &prediction, level)?);
            }
            if has_classes {
                own.extend(class_columns(fit, &prediction)?);
            }
            columns.extend(own.into_iter().map(|(name, cells)| (format!("{prefix}{name}"), cells)));
        }
        let skipped = block.skipped_rows()?;
        writer.write(
            columns.into_iter().map(|(name, cells)| (name, cells.spaced(&skipped))).collect(),
        )
    })?;
    warn(&warnings);
    writer.finish()
}

fn number_columns(fit: &Fit, prediction: &Prediction, level: f64) -> Result<Vec<(String, Cells)>> {
    let mut columns = vec![
        Cells::Numbers(prediction.means().to_vec()),
        Cells::Numbers(prediction.sds().to_vec()),
    ];
    if fit.has_uncertainty() {
        let intervals = prediction.intervals(level)?;
        columns.push(Cells::numbers(prediction.quantiles(0.5)?));
        columns.push(Cells::numbers(intervals.iter().map(|own| own.lower)));
        columns.push(Cells::numbers(intervals.iter().map(|own| own.upper)));
    }
    let names = ["mean", "sd", "median", "lower", "upper"].map(String::from);
    columns.resize_with(names.len(), || Cells::Numbers(vec![None; prediction.means().len()]));
    Ok(names.into_iter().zip(columns).collect())
}

fn class_columns(fit: &Fit, prediction: &Prediction) -> Result<Vec<(String, Cells)>> {
    let classes = prediction.classes()?;
    let probabilities = fit.has_uncertainty().then(|| prediction.probabilities()).transpose()?;
    let column = |(class, label): (usize, &String)| {
        let cells = (0..classes.len()).map(|row| probabilities.map(|rows| rows[row][class]));
        (format!("p_{label}"), Cells::Numbers(cells.collect()))
    };
    let likeliest = Cells::Text(classes.iter().map(|label| Some(label.to_string())).collect());
    Ok([("class".into(), likeliest)]
        .into_iter()
        .chain(fit.classes().iter().enumerate().map(column))
        .collect())
}
