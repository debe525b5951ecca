//! `effects`.

use super::subjects;
use crate::arguments::Averaging;
use crate::json;
use crate::output::{Warnings, figure_beside, print, print_json};
use anyhow::Result;
use rvfl::{ColumnEffects, Effect, Effects, Estimate};
use serde_json::{Value, json};

/// Longer labels are cut, so that the columns line up.
const LABEL_WIDTH: usize = 40;

pub fn effects(averaging: &Averaging) -> Result<()> {
    let Averaging { applied, of: column, level, .. } = averaging;
    let mut settings = Effects::new()
        .level(*level)
        .points(averaging.points)
        .at(&averaging.at)
        .slope(averaging.slope);
    settings = averaging.by.iter().fold(settings, Effects::by);
    settings = averaging.weights.iter().fold(settings, Effects::weights);
    let (fit, data) = applied.load()?;
    let mut warnings = Warnings::default();
    let mut entries = Vec::new();
    let mut text = String::new();
    let mut rows = 0;
    for (fit, _) in subjects(&fit, None)? {
        let found = settings.of(column, &fit, &data)?;
        if averaging.ratio && found.effects.iter().any(|effect| effect.ratio.is_none()) {
            anyhow::bail!(
                "the average at the first value is not surely positive, so ratios to it mean nothing; compare by differences"
            );
        }
        let has_intervals = !fit.diagnostics().engine.is_point_estimate();
        let target = fit.target().unwrap_or_default();
        entries.extend(found.effects.iter().map(|effect| entry(effect, target, has_intervals)));
        text += &tables(&found, averaging, target, has_intervals.then_some(*level));
        warnings.extend(&found.warnings);
        rows = found.rows;
    }
    warnings.print();
    if !averaging.json {
        return print(text.trim_start());
    }
    print_json(&json!({
        "of": column,
        "by": averaging.by,
        "slope": averaging.slope,
        "rows": rows,
        "level": level,
        "effects": entries,
        "warnings": warnings.list(),
        "warning_codes": json::warning_codes(warnings.list()),
    }))
}

fn entry(effect: &Effect, target: &str, has_intervals: bool) -> Value {
    let Effect { label, value, class, group, average, difference, ratio, .. } = effect;
    let doubt = |own: f64| has_intervals.then_some(own);
    json!({
        "target": target,
        "class": class,
        "group": group,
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
        "ratio": ratio.map(|own| own.mean),
        "ratio_sd": ratio.and_then(|own| doubt(own.sd)),
        "ratio_lower": ratio.and_then(|own| doubt(own.interval.lower)),
        "ratio_upper": ratio.and_then(|own| doubt(own.interval.upper)),
    })
}

/// One for each subgroup and class. Without a `level` there are no intervals.
fn tables(
    found: &ColumnEffects,
    averaging: &Averaging,
    target: &str,
    level: Option<f64>,
) -> String {
    let column = averaging.of.as_str();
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
        let what = if averaging.slope { format!("slope of the {what}") } else { what };
        let rows = match averaging.by.as_ref().zip(effects[0].group.as_ref()) {
            Some((by, group)) => format!("the rows where {by} is {group}"),
            None => format!("{} rows", found.rows),
        };
        let compared =
            |own: &Effect| own.ratio.filter(|_| averaging.ratio).unwrap_or(own.difference);
        let parts = effects.len().min(2);
        let lines = effects.iter().map(|own| {
            line(&own.label, [cells(&own.average), cells(&compared(own))][..parts].concat())
        });
        let heading = line(
            column,
            [headings("average"), headings(if averaging.ratio { "ratio" } else { "difference" })]
                [..parts]
                .concat(),
        );
        format!("\n{what}, averaged over {rows}{intervals}\n{heading}{}", lines.collect::<String>())
    };
    found.effects.chunk_by(|a, b| (&a.group, &a.class) == (&b.group, &b.class)).map(table).collect()
}
