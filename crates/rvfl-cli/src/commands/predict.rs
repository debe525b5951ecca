//! `predict`: CSV out, block by block.

use crate::arguments::Applied;
use crate::output::{check_destination, note, warn, write_to};
use anyhow::Result;
use rvfl::{Fit, Prediction};
use std::io::Write;
use std::path::Path;

/// A streamed table could otherwise repeat its warnings for every block.
const MOST_WARNINGS: usize = 20;

/// A target or a value, with its own columns in the output.
struct Subject {
    fit: Fit,
    prefix: String,
    has_numbers: bool,
    has_classes: bool,
}

impl Subject {
    fn all(fit: &Fit, value: Option<&str>) -> Result<Vec<Self>> {
        let subject = |fit: Fit, prefix: String| {
            let has_classes = value.is_none() && !fit.classes().is_empty();
            Self { has_numbers: !has_classes || fit.predicts_numbers(), has_classes, fit, prefix }
        };
        match fit.targets() {
            names if names.len() > 1 && value.is_none() => names
                .into_iter()
                .map(|name| Ok(subject(fit.for_target(name)?, format!("{name}_"))))
                .collect(),
            _ => Ok(vec![subject(fit.clone(), String::new())]),
        }
    }

    fn header(&self) -> Vec<String> {
        let mut names = Vec::new();
        if self.has_numbers {
            names.extend(["mean", "sd", "median", "lower", "upper"].map(String::from));
        }
        if self.has_classes {
            names.push("class".into());
            names.extend(self.fit.classes().iter().map(|label| format!("p_{label}")));
        }
        names.into_iter().map(|name| format!("{}{name}", self.prefix)).collect()
    }
}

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
    let subjects = Subject::all(&fit, value)?;
    let mut header = Some(subjects.iter().flat_map(Subject::header).collect());
    let mut warnings = Vec::new();
    write_to(out, |out| {
        data.for_each_block(|block| {
            let mut rows = vec![Vec::new(); block.rows()?];
            for Subject { fit, has_numbers, has_classes, .. } in &subjects {
                let prediction = value
                    .map_or_else(|| fit.predict(block), |name| fit.predict_value(name, block))?;
                for warning in prediction.warnings() {
                    if warnings.len() < MOST_WARNINGS && !warnings.contains(warning) {
                        warnings.push(warning.clone());
                    }
                }
                let mut append = |cells: Vec<Vec<String>>| {
                    rows.iter_mut().zip(cells).for_each(|(row, own)| row.extend(own))
                };
                if *has_numbers {
                    append(number_rows(fit, &prediction, level)?);
                }
                if *has_classes {
                    append(class_rows(fit, &prediction)?);
                }
            }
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
