//! Decides whether a target holds classes.

use super::{JUDGED_ROWS, chosen};
use crate::model::Resolved;
use crate::{Data, Options, Result};
use rvfl_core::stats::{arg_max, evenly_spaced, mean};
use rvfl_linalg::Matrix;
use rvfl_model::features::{Response, Role};
use rvfl_model::schema::{MAX_CLASSES, Training};

/// A whole-numbered target with more distinct values than this is a quantity, not a code.
const MOST_CODES: usize = 30;

/// A preset for classes, if that is what the target holds.
pub(in crate::model) fn classifier(data: &Data, options: &Options) -> Result<Option<Resolved>> {
    let probe = Resolved::parse(
        "auto",
        "let h = rvfl(x, nodes = 300, tune = false); a ~ Flat(); factor a * y;",
    )?;
    let mut training = Training::survey(&probe.program, data, &options.context)?;
    let (name, sample) = (training.schema.target(0)?.name.clone(), training.survey.sample.clone());
    let (column, (labels, codes)) =
        (training.survey.column(&name)?, sample.column(&name)?.values.coded());
    let count = if column.is_text { column.labels.len() } else { labels.len() };
    if column.is_text || count == 2 {
        let kind = if column.is_text { "labels" } else { "values" };
        return chosen(
            if count == 2 { "binary" } else { "classify" },
            format!("the target has {count} distinct {kind}"),
        )
        .map(Some);
    }
    if column.has_fractions
        || !(3..=MOST_CODES.min(MAX_CLASSES)).contains(&count)
        || sample.len() < 10 * count
    {
        return Ok(None);
    }
    // Codes for classes, or a quantity? If the order means something, regression on the numbers
    // explains about as much of them as a separate regression for each value does.
    training.complete(None, rvfl_tuned::fit, &options.context)?;
    let rows: Vec<usize> = evenly_spaced(sample.len(), JUDGED_ROWS).collect();
    let features =
        training.schema.maps[0].matrix(&sample.take(rows.iter().copied()), Role::Training)?;
    let values: Vec<f64> = labels.iter().map(|label| label.parse().unwrap_or_default()).collect();
    let left_out = |targets: Matrix| {
        let response = Response::plain(targets, vec![1.0; rows.len()]);
        let residuals = response.left_out(&features)?.residuals;
        let mut predictions = response.targets;
        rvfl_linalg::add_scaled(predictions.values_mut(), -1.0, residuals.values());
        Some(predictions)
    };
    let centre = mean(&values);
    let as_number = left_out(Matrix::from_fn(rows.len(), 1, |row, _| {
        values[codes[rows[row]] as usize] - centre
    }));
    let as_classes = left_out(Matrix::from_fn(rows.len(), count, |row, class| {
        f64::from(codes[rows[row]] as usize == class)
    }));
    let Some((as_number, as_classes)) = as_number.zip(as_classes) else { return Ok(None) };
    let mut ranked: Vec<usize> = (0..rows.len()).collect();
    ranked.sort_by(|&a, &b| as_number[(a, 0)].total_cmp(&as_number[(b, 0)]));
    let by_order = share_in_order(ranked.iter().map(|&row| values[codes[rows[row]] as usize]));
    let is_hit = |row: usize| arg_max(&as_classes.row(row)) == codes[rows[row]] as usize;
    let by_class = (0..rows.len()).filter(|&row| is_hit(row)).count() as f64 / rows.len() as f64;
    let reason = format!(
        "the target's {count} values act as labels: on held-out rows, classes get {:.0}% right and a regression with the best thresholds {:.0}%",
        100.0 * by_class,
        100.0 * by_order
    );
    (1.0 - by_class < 0.6 * (1.0 - by_order) && by_class > by_order + 0.05)
        .then(|| chosen("classify", reason))
        .transpose()
}

/// The most that any increasing thresholds on a ranking get right: the share of these values, in ranked
/// order, that their longest non-decreasing subsequence holds (Schensted 1961).
fn share_in_order(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len();
    let mut least_ends: Vec<f64> = Vec::new();
    for value in values {
        let length = least_ends.partition_point(|&end| end <= value);
        match least_ends.get_mut(length) {
            Some(end) => *end = value,
            None => least_ends.push(value),
        }
    }
    least_ends.len() as f64 / count as f64
}
