//! `effects`.

use super::subjects;
use crate::arguments::Applied;
use crate::json;
use crate::output::{Warnings, figure_beside, print, print_json};
use anyhow::Result;
use rvfl::{ColumnEffects, Effect, Effects, Estimate};
use serde_json::{Value, json};

/// Longer labels are cut, so that the columns line up.
const LABEL_WIDTH: usize = 40;

pub fn effects(
    applied: &Applied,
    column: &str,
    level: f64,
    points: usize,
    as_json: bool,
) -> Result<()> {
    let (fit, data) = applied.load()?;
    let mut warnings = Warnings::default();
    let mut entries = Vec::new();
    let mut text = String::new();
    let mut rows = 0;
    for (fit, _) in subjects(&fit, None)? {
        let found = Effects::new().level(level).points(points).of(column, &fit, &data)?;
        let has_intervals = !fit.diagnostics().engine.is_point_estimate();
        let target = fit.target().unwrap_or_default();
        entries.extend(found.effects.iter().map(|effect| entry(effect, target, has_intervals)));
        text += &tables(&found, column, target, has_intervals.then_some(level));
        warnings.extend(&found.warnings);
        rows = found.rows;
    }
    warnings.print();
    if !as_json {
        return print(text.trim_start());
    }
    print_json(&json!({
        "of": column,
        "rows": rows,
        "level": level,
        "effects": entries,
        "warnings": warnings.list(),
        "warning_codes": json::warning_codes(warnings.list()),
    }))
}

fn entry(effect: &Effect, target: &str, has_intervals: bool) -> Value {
    let Effect { label, value, class, average, difference, .. } = effect;
    let doubt = |own: f64| has_intervals.then_some(own);
    json!({
        "target": target,
        "class": class,
        "label": label,
        "value": value,
        "mean": average.mean,
        "sd": doubt(average.sd),
        "lower": doubt(average.interval.lower),
        "upper": doubt(average.interval.upper),
        "difference": difference.mean,
        "difference_sd": doubt(difference.sd),
        "difference_lower": doubt(difference.interval.lower),
        "difference_upper": doubt(difference.interval.upper),
    })
}

/// One for each class. Without a `level` there are no intervals.
fn tables(found: &ColumnEffects, column: &str, target: &str, level: Option<f64>) -> String {
    let labels = found.effects.iter().map(|own| own.label.as_str()).chain([column]);
    let width = labels.map(|own| own.chars().count()).max().unwrap_or(0).min(LABEL_WIDTH);
    let line = |label: &str, cells: Vec<String>| {
        let cells: String = cells.iter().map(|cell| format!(" {cell:>11}")).collect();
        format!("{label:width$.width$}{cells}\n")
    };
    let shown = if level.is_some() { 3 } else { 1 };
    let cells = |estimate: &Estimate| {
        let Estimate { mean, sd, interval, .. } = *estimate;
        // A point estimate has no sd, so its digits must show the differences.
        let differences = found.effects.iter().map(|effect| effect.difference.mean.abs());
        let resolution = Some(sd).filter(|_| level.is_some()).or(differences.reduce(f64::max));
        [mean, interval.lower, interval.upper].map(|value| figure_beside(value, resolution))
            [..shown]
            .to_vec()
    };
    let headings = |first: &str| [first, "lower", "upper"].map(String::from)[..shown].to_vec();
    let intervals = level
        .map_or_else(String::new, |own| format!(", with {}% intervals", (1e4 * own).round() / 1e2));
    let table = |effects: &[Effect]| {
        let what = effects[0].class.as_ref().map_or(format!("mean of {target}"), |own| {
            format!("probability that {target} is {own}")
        });
        let lines = effects
            .iter()
            .map(|own| line(&own.label, [cells(&own.average), cells(&own.difference)].concat()));
        let heading = line(column, [headings("average"), headings("difference")].concat());
        format!(
            "\n{what}, averaged over {} rows{intervals}\n{heading}{}",
            found.rows,
            lines.collect::<String>()
        )
    };
    found.effects.chunk_by(|a, b| a.class == b.class).map(table).collect()
}
