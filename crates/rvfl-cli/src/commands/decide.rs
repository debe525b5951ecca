//! `residuals`, `explain` and `invert`: a table out, with a row for each row.

use super::subjects;
use crate::arguments::{Applied, Output};
use crate::output::warn;
use crate::table::{Cells, TableWriter};
use anyhow::Result;
use rvfl::{Data, Explain, Fit, Inverse, Residual};
use std::path::Path;

type Columns = Vec<(String, Cells)>;

/// With the `columns` of each target.
fn write(
    applied: &Applied,
    output: &Output,
    columns: impl Fn(&Fit, &Data) -> Result<Columns>,
) -> Result<()> {
    let mut writer = TableWriter::open(output.out.as_deref(), &[&applied.data, &applied.fit])?;
    let (fit, data) = applied.load()?;
    let mut all = Vec::new();
    for (fit, prefix) in subjects(&fit, None)? {
        all.extend(
            columns(&fit, &data)?
                .into_iter()
                .map(|(name, cells)| (format!("{prefix}{name}"), cells)),
        );
    }
    writer.write_beside(&data, all)?;
    writer.finish()
}

fn numbers<T>(name: &str, rows: &[Option<T>], number: impl Fn(&T) -> f64) -> (String, Cells) {
    (name.into(), Cells::numbers(rows.iter().map(|row| row.as_ref().map_or(f64::NAN, &number))))
}

pub fn residuals(applied: &Applied, output: &Output) -> Result<()> {
    write(applied, output, |fit, data| {
        let rows = fit.residuals(data)?;
        warn(&fit.warnings_on(data)?);
        let class =
            |row: &Option<Residual>| Some(fit.classes()[row.as_ref()?.observed as usize].clone());
        let observed = match fit.predicts_numbers() {
            true => numbers("observed", &rows, |row| row.observed),
            false => ("observed".into(), Cells::Text(rows.iter().map(class).collect())),
        };
        Ok(vec![
            observed,
            numbers("mean", &rows, |row| row.mean),
            numbers("residual", &rows, |row| row.residual),
            numbers("tail", &rows, |row| row.tail),
            (
                "outlier".into(),
                Cells::Flags(rows.iter().map(|row| Some(row.as_ref()?.is_outlier)).collect()),
            ),
            numbers("influence", &rows, |row| row.influence.unwrap_or(f64::NAN)),
        ])
    })
}

pub fn invert(applied: &Applied, column: &str, level: f64, output: &Output) -> Result<()> {
    write(applied, output, |fit, data| {
        let found = fit.invert(column, data, level)?;
        warn(&found.warnings);
        let parts: [fn(&Inverse) -> f64; 5] = [
            |row| row.mean,
            |row| row.sd,
            |row| row.median,
            |row| row.interval.lower,
            |row| row.interval.upper,
        ];
        Ok(["mean", "sd", "median", "lower", "upper"]
            .into_iter()
            .zip(parts)
            .map(|(name, part)| numbers(name, &found.rows, part))
            .collect())
    })
}

pub fn explain(
    applied: &Applied,
    background: Option<&Path>,
    class: Option<&str>,
    output: &Output,
) -> Result<()> {
    let mut explain = class.into_iter().fold(Explain::new(), Explain::class);
    if let Some(path) = background {
        explain = explain.background(&applied.reading.open(path)?);
    }
    write(applied, output, |fit, data| {
        let rvfl::Explanations { inputs, rows, warnings, .. } = explain.of(fit, data)?;
        warn(&warnings);
        let mut columns: Columns =
            vec![("baseline".into(), Cells::numbers(rows.iter().map(|row| row.baseline)))];
        for (input, name) in inputs.into_iter().enumerate() {
            // As with `predict --keep`.
            let name = if ["baseline", "mean", "class"].contains(&name.as_str()) {
                format!("input_{name}")
            } else {
                name
            };
            columns.push((name, Cells::numbers(rows.iter().map(|row| row.contributions[input]))));
        }
        columns.push(("mean".into(), Cells::numbers(rows.iter().map(|row| row.mean))));
        columns.extend((class.is_some() || !fit.predicts_numbers()).then(|| {
            ("class".into(), Cells::Text(rows.into_iter().map(|row| row.class).collect()))
        }));
        Ok(columns)
    })
}
