//! Compares a guide's draws with the chains', and says what is wrong.

use super::chains::Reference;
use crate::density::Density;
use crate::eval::Array;
use crate::stats::{evenly_spaced, mean, median, sd};
use rvfl_linalg::Matrix;

/// Errors beyond these, plus two standard errors of the check itself, are reported.
pub(super) const TOLERATED_SHIFT: f64 = 0.55;
/// Among the many entries of a vector, the worst is largely the luck of the chains.
const TOLERATED_ENTRY_SHIFT: f64 = 0.8;
const TOLERATED_RATIO: f64 = 1.45;
const FEW_ENTRIES: usize = 20;
const COMPARED_ROWS: usize = 200;

/// The gap between the means in the reference's sds, and the log of the sds' ratio.
fn errors(ours: &[f64], theirs: &[f64]) -> [f64; 2] {
    [(mean(ours) - mean(theirs)).abs() / sd(theirs), (sd(ours) / sd(theirs)).ln()]
}

/// For each random value that the likelihood reads, the median errors over some rows.
fn function_errors(density: &Density, points: [&Matrix; 2]) -> Option<Vec<[f64; 2]>> {
    let (table, program) = (&density.table, density.program);
    let rows = table.take(evenly_spaced(table.len(), COMPARED_ROWS));
    let block = density.on(rows, 1.0).ok()?.block(0).into_owned();
    let mut terms = program.row_terms();
    terms.retain(|&node| program.nodes[node].is_random);
    let [ours, theirs] = points.map(|points| {
        density.evaluator(&block.frame, &density.layout.split(points)).values(&terms)
    });
    let draws = |values: &Array, row, class| {
        (0..values.dims[2]).map(|draw| values.at(row, class, draw)).collect::<Vec<_>>()
    };
    let medians = |(ours, theirs): (&Array, &Array)| {
        let [rows, classes, _] = ours.dims;
        let by_entry: Vec<[f64; 2]> = (0..rows)
            .flat_map(|row| (0..classes).map(move |class| (row, class)))
            .map(|(row, class)| errors(&draws(ours, row, class), &draws(theirs, row, class)))
            .filter(|[shift, _]| !shift.is_nan())
            .collect();
        let of_kind = |kind: usize| median(by_entry.iter().map(|errors| errors[kind]).collect());
        (rows > 1 && !by_entry.is_empty()).then(|| [0, 1].map(of_kind))
    };
    Some(ours.iter().zip(&theirs).filter_map(medians).collect())
}

/// What is most wrong with the guide's `points`, in words, if anything is beyond tolerance.
pub(super) fn worst_error(
    density: &Density,
    points: &Matrix,
    reference: &Reference,
) -> Option<String> {
    let allowance = 2.0 / reference.worth.sqrt();
    let most_log_ratio = TOLERATED_RATIO.ln() + allowance / 2.0_f64.sqrt();
    let most_shift = |coordinate: Option<usize>| {
        let is_entry = coordinate
            .is_some_and(|i| density.layout.range(density.layout.owner(i)).len() > FEW_ENTRIES);
        allowance + if is_entry { TOLERATED_ENTRY_SHIFT } else { TOLERATED_SHIFT }
    };
    let mut findings: Vec<(Option<usize>, [f64; 2])> = (0..points.rows())
        .map(|i| (Some(i), errors(&points.row(i), &reference.points.row(i))))
        .collect();
    if density.block_count() > 0 {
        let by_term = function_errors(density, [points, &reference.points])?;
        findings.extend(by_term.into_iter().map(|errors| (None, errors)));
    }
    let excess = |&(coordinate, [shift, log_ratio]): &(Option<usize>, [f64; 2])| {
        (shift / most_shift(coordinate)).max(log_ratio.abs() / most_log_ratio)
    };
    let (coordinate, [shift, log_ratio]) = findings
        .into_iter()
        .filter(|finding| excess(finding) > 1.0)
        .max_by(|a, b| excess(a).total_cmp(&excess(b)))?;
    let subject = coordinate.map_or("the fitted function".into(), |coordinate| {
        format!("`{}`", density.schema.coordinate_name(density.program, coordinate))
    });
    Some(match log_ratio.exp() {
        _ if shift / most_shift(coordinate) > log_ratio.abs() / most_log_ratio => {
            format!("the mean of {subject} is off by about {shift:.1} sd")
        }
        ratio if ratio < 1.0 => {
            format!("the sd of {subject} is about {:.1} times too small", 1.0 / ratio)
        }
        ratio => format!("the sd of {subject} is about {ratio:.1} times too large"),
    })
}
