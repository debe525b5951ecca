//! `predict`: a table out, block by block.

use super::subjects;
use crate::arguments::Predicting;
use crate::input::column_names;
use crate::output::{Warnings, note};
use crate::table::{Cells, TableWriter};
use anyhow::Result;
use rvfl::{Data, Fit, Prediction};
use std::collections::HashSet;

pub fn predict(predicting: &Predicting) -> Result<()> {
    let Predicting { applied, value, .. } = predicting;
    let mut writer = TableWriter::open(predicting.out.as_deref(), &[&applied.data, &applied.fit])?;
    let (fit, data) = applied.load()?;
    if !fit.has_uncertainty() {
        note(
            "note",
            "a baseline has no posterior, so its intervals and probabilities are left empty",
        );
    }
    let subjects = subjects(&fit.with_typical(&predicting.typical)?, value.as_deref())?;
    let mut warnings = Warnings::default();
    let mut why_empty = None;
    data.for_each_block(|block| {
        let mut columns = Vec::new();
        for (fit, prefix) in &subjects {
            let is_function = predicting.function && fit.predicts_numbers();
            let prediction = match value {
                Some(name) => fit.predict_value(name, block)?,
                None if is_function => fit.predict_mean(block)?,
                None => fit.predict(block)?,
            };
            warnings.extend(prediction.warnings());
            why_empty = why_empty.take().or_else(|| prediction.absent_moments());
            let mut own = Vec::new();
            let has_classes = value.is_none() && !is_function && !fit.classes().is_empty();
            let has_numbers = !has_classes || fit.predicts_numbers();
            if has_numbers {
                own.extend(number_columns(fit, &prediction, predicting.level)?);
            }
            if has_classes && predicting.function {
                own.extend(probability_columns(fit, &prediction, block, predicting.level)?);
            } else if has_classes {
                own.extend(class_columns(fit, &prediction)?);
            }
            // Among several targets, a class just goes without them.
            if has_numbers || subjects.len() == 1 {
                own.extend(tail_columns(&prediction, predicting)?);
            }
            columns.extend(own.into_iter().map(|(name, cells)| (format!("{prefix}{name}"), cells)));
        }
        keep_columns(&mut columns, block, &predicting.keep)?;
        writer.write_beside(block, columns)
    })?;
    why_empty
        .iter()
        .for_each(|reason| note("note", &format!("some cells are empty, since {reason}")));
    warnings.print();
    writer.finish()
}

fn tail_columns(
    prediction: &Prediction,
    Predicting { quantiles, exceeds, .. }: &Predicting,
) -> Result<Vec<(String, Cells)>> {
    let quantiles = quantiles
        .iter()
        .map(|&share| Ok((format!("q{share}"), Cells::numbers(prediction.quantiles(share)?))));
    let exceeding =
        exceeds.map(|own| Ok(("p_exceeds".into(), Cells::numbers(prediction.exceedances(own)?))));
    quantiles.chain(exceeding).collect()
}

/// Adds columns of the table as it has them. One whose name is taken gets `input_` in front.
fn keep_columns(
    columns: &mut Vec<(String, Cells)>,
    data: &Data,
    arguments: &[String],
) -> Result<()> {
    let taken: HashSet<String> = columns.iter().map(|(name, _)| name.clone()).collect();
    for name in arguments.iter().flat_map(|names| column_names(data, names)) {
        let cells =
            data.cells(name)?.into_iter().map(|cell| Some(cell).filter(|own| !own.is_empty()));
        let numbers = data.numbers(name).ok().filter(|_| !data.is_date(name).unwrap_or(true));
        let name = if taken.contains(name) { format!("input_{name}") } else { name.to_owned() };
        columns.push((name, Cells::Copied(cells.collect(), numbers)));
    }
    Ok(())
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

fn probability_columns(
    fit: &Fit,
    prediction: &Prediction,
    data: &Data,
    level: f64,
) -> Result<Vec<(String, Cells)>> {
    let (probabilities, intervals) =
        (prediction.probabilities()?, fit.probability_intervals(data, level)?);
    let of_class = |(class, label): (usize, &String)| {
        [
            (format!("p_{label}"), Cells::numbers(probabilities.iter().map(|row| row[class]))),
            (
                format!("p_{label}_lower"),
                Cells::numbers(intervals.iter().map(|row| row[class].lower)),
            ),
            (
                format!("p_{label}_upper"),
                Cells::numbers(intervals.iter().map(|row| row[class].upper)),
            ),
        ]
    };
    Ok(fit.classes().iter().enumerate().flat_map(of_class).collect())
}
