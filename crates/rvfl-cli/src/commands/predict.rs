//! `predict`: CSV out, block by block.

use crate::arguments::Applied;
use crate::output::{check_destination, note, warn, write_to};
use anyhow::Result;
use rvfl::{Fit, Prediction};
use std::io::Write;
use std::path::Path;

/// A streamed table could otherwise repeat its warnings for every block.
const MOST_WARNINGS: usize = 20;

pub fn predict(
    applied: &Applied,
    level: f64,
    value: Option<&str>,
    out: Option<&Path>,
) -> Result<()> {
    check_destination(out, &[&applied.data, &applied.fit])?;
    let (fit, data) = applied.load()?;
    if !fit.has_uncertainty() {
        note(
            "note",
            "a baseline has no posterior, so its intervals and probabilities are left empty",
        );
    }
    let is_class = value.is_none() && !fit.classes().is_empty();
    let mut header = Some(match is_class {
        true => ["class".to_owned()]
            .into_iter()
            .chain(fit.classes().iter().map(|label| format!("p_{label}")))
            .collect(),
        false => ["mean", "sd", "median", "lower", "upper"].map(String::from).to_vec(),
    });
    let mut warnings = Vec::new();
    write_to(out, |out| {
        data.for_each_block(|block| {
            let prediction =
                value.map_or_else(|| fit.predict(block), |name| fit.predict_value(name, block))?;
            warnings.extend(
                prediction
                    .warnings()
                    .iter()
                    .take(MOST_WARNINGS.saturating_sub(warnings.len()))
                    .cloned(),
            );
            let rows = if is_class {
                class_rows(&fit, &prediction)?
            } else {
                number_rows(&fit, &prediction, level)?
            };
            write_rows(out, header.take().into_iter().chain(rows))
        })
    })?;
    warn(&warnings);
    Ok(())
}

fn write_rows(out: &mut dyn Write, rows: impl Iterator<Item = Vec<String>>) -> Result<()> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    rows.into_iter().try_for_each(|row| writer.write_record(row))?;
    Ok(out.write_all(&writer.into_inner()?)?)
}

fn cell(value: Option<f64>) -> String {
    value.map_or_else(String::new, |value| format!("{value:?}"))
}

fn number_rows(fit: &Fit, prediction: &Prediction, level: f64) -> Result<Vec<Vec<String>>> {
    let spreads = fit
        .has_uncertainty()
        .then(|| anyhow::Ok((prediction.quantiles(0.5)?, prediction.intervals(level)?)))
        .transpose()?;
    let row = |(row, (&mean, &sd)): (usize, (&Option<f64>, &Option<f64>))| {
        let rest = spreads.as_ref().map_or([None; 3], |(medians, intervals)| {
            [medians[row], intervals[row].lower, intervals[row].upper].map(Some)
        });
        [mean, sd].into_iter().chain(rest).map(cell).collect()
    };
    Ok(prediction.means().iter().zip(prediction.sds()).enumerate().map(row).collect())
}

fn class_rows(fit: &Fit, prediction: &Prediction) -> Result<Vec<Vec<String>>> {
    let probabilities = fit.has_uncertainty().then(|| prediction.probabilities()).transpose()?;
    let row = |(row, label): (usize, &str)| {
        let cells =
            (0..fit.classes().len()).map(|class| cell(probabilities.map(|rows| rows[row][class])));
        [as_text(label)].into_iter().chain(cells).collect()
    };
    Ok(prediction.classes()?.into_iter().enumerate().map(row).collect())
}

/// A leading apostrophe stops a spreadsheet from running a label as a formula.
fn as_text(label: &str) -> String {
    let is_formula =
        label.starts_with(['=', '+', '-', '@']) && label.len() > 1 && label.parse::<f64>().is_err();
    if is_formula { format!("'{label}") } else { label.to_owned() }
}
