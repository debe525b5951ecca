//! Picks the inputs beside which a series' components are judged, since that costs the square of their number.

use crate::Result;
use rvfl_core::stats::Running;
use rvfl_data::{Column, Table, Values};
use rvfl_linalg::dot;

/// With the nodes and the calendar, so many keep the search to a few seconds.
const MOST_JUDGED_LINKS: usize = 32;

/// About how many direct links a map gives it. A label that occurs once gets none.
pub fn links(column: &Column) -> usize {
    let Values::Text { codes, .. } = &column.values else { return 1 };
    let mut codes = codes.clone();
    codes.sort_unstable();
    codes.chunk_by(|a, b| a == b).filter(|rows| rows.len() > 1).count()
}

/// Without those of the `inputs` whose changes go least with the target's. Each series' rows are together, and in order.
pub fn screened(mut table: Table, target: &str, inputs: &[String]) -> Result<Table> {
    let targets = table.numbers(target)?;
    let of_target = changes(targets);
    let mut ranked = Vec::new();
    for name in inputs {
        let column = table.column(name)?;
        let of_input = table
            .numbers(name)
            .map_or_else(|_| changes(&label_means(&column.values, targets)), changes);
        let explained =
            dot(&of_input, &of_target).powi(2) / dot(&of_input, &of_input).max(f64::MIN_POSITIVE);
        ranked.push((explained, links(column), name));
    }
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut spent = 0;
    for (_, links, name) in ranked {
        if spent >= MOST_JUDGED_LINKS {
            table.columns.retain(|column| column.name != *name);
        }
        spent += links;
    }
    Ok(table)
}

/// From each row to the next; zero where either is missing.
fn changes(values: &[f64]) -> Vec<f64> {
    values
        .array_windows()
        .map(|[from, to]| to - from)
        .map(|change| if change.is_nan() { 0.0 } else { change })
        .collect()
}

/// For each row, the mean of the targets that share its label.
fn label_means(labels: &Values, targets: &[f64]) -> Vec<f64> {
    let codes = labels.coded().1;
    let mut means = std::collections::HashMap::<u32, Running>::new();
    codes
        .iter()
        .zip(targets)
        .for_each(|(&code, &target)| means.entry(code).or_default().add(target, 1.0));
    codes.iter().map(|code| means[code].mean).collect()
}
