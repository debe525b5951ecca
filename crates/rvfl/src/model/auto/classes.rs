//! Decides whether a target holds classes.

use super::{JUDGED_ROWS, chosen};
use crate::model::Resolved;
use crate::{Data, Options, Result};
use rvfl_core::stats::{evenly_spaced, largest, mean};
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
    training.complete(None, &options.context)?;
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
    let hit_rate = |scores: &dyn Fn(usize) -> Vec<f64>| {
        mean(
            &(0..rows.len())
                .map(|row| {
                    f64::from(rvfl_core::stats::arg_max(&scores(row)) == codes[rows[row]] as usize)
                })
                .collect::<Vec<_>>(),
        )
    };
    let by_rounding = hit_rate(&|row| {
        values.iter().map(|value| -(value - centre - as_number[(row, 0)]).abs()).collect()
    });
    let by_class = hit_rate(&|row| as_classes.row(row));
    let by_guessing = largest((0..count).map(|class| {
        mean(&rows.iter().map(|&row| f64::from(codes[row] as usize == class)).collect::<Vec<_>>())
    }));
    let reason = format!(
        "the target's {count} values act as labels: on held-out rows, classes get {:.0}% right and a rounded regression {:.0}%",
        100.0 * by_class,
        100.0 * by_rounding
    );
    (1.0 - by_class < 0.6 * (1.0 - by_rounding.max(by_guessing)) && by_class > by_rounding + 0.05)
        .then(|| chosen("classify", reason))
        .transpose()
}
