//! How well a fit predicts numbers: against the observations, by residuals, and in calibration.

use super::plot::{Mark, Plot, extent};
use super::replicates::{self, REPLICATES};
use super::{LEVEL, Panel, figure};
use anyhow::Result;
use rvfl::{Data, Fit, Prediction};

const LISTED_OUTLIERS: usize = 10;

/// `rows` are the sample's positions in the user's table.
pub fn panels(fit: &Fit, sample: &Data, target: &str, rows: &[usize]) -> Result<Vec<Panel>> {
    let (observed, censoring) =
        (sample.numbers(target)?, fit.censoring(sample).unwrap_or_default());
    let mut panels = Vec::new();
    if fit.has_uncertainty() {
        let by_row = fit.joint_draws(REPLICATES, 0)?.observations(sample)?;
        panels.extend(replicates::panels(&observed, &censoring, &by_row)?);
        panels.push(calibration(&fit.predict(sample)?, &observed, &censoring)?);
    }
    // A censored row has no residual.
    let exact: Vec<usize> = (0..rows.len())
        .filter(|&row| censoring.get(row).is_none_or(|own| *own == [false; 2]))
        .collect();
    if !exact.is_empty() {
        let rows: Vec<usize> = exact.iter().map(|&own| rows[own]).collect();
        panels.extend(residual_panels(fit, &sample.select(exact)?, target, &rows)?);
    }
    Ok(panels)
}

/// The coverage of central intervals. A count or a censored row is known only to lie in a range of its
/// predictive CDF, and counts by the share of that range that is covered (Czado, Gneiting and Held 2009).
fn calibration(
    prediction: &Prediction,
    observed: &[f64],
    censoring: &[[bool; 2]],
) -> Result<Panel> {
    let just_below: Vec<f64> =
        observed.iter().map(|own| own - 1e-9 * own.abs().max(1e-290)).collect();
    let ranges = prediction.cdfs(&just_below)?.into_iter().zip(prediction.cdfs(observed)?);
    let ranges: Vec<[f64; 2]> = ranges
        .zip(censoring.iter().chain(std::iter::repeat(&[false; 2])))
        .map(|((from, to), &[left, right])| {
            [if left { 0.0 } else { from }, if right { 1.0 } else { to }]
        })
        .collect();
    let coverage = |level: f64| {
        let [lower, upper] = [0.5 - 0.5 * level, 0.5 + 0.5 * level];
        let covered = |&[from, to]: &[f64; 2]| match to > from {
            true => (to.min(upper) - from.max(lower)).max(0.0) / (to - from),
            false => f64::from((lower..=upper).contains(&to)),
        };
        (level, ranges.iter().map(covered).sum::<f64>() / ranges.len() as f64)
    };
    let points = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99].map(coverage).to_vec();
    let marks = vec![
        Mark::Ideal([(0.0, 0.0), (1.0, 1.0)]),
        Mark::Line(points.clone(), 0),
        Mark::Dots(points, 0),
    ];
    let note = "Below the diagonal, intervals are too narrow.";
    Panel::new("Calibration", note).plot(&Plot {
        across: "interval's level",
        up: "share of rows inside",
        marks,
    })
}

fn residual_panels(fit: &Fit, sample: &Data, target: &str, rows: &[usize]) -> Result<Vec<Panel>> {
    let (prediction, observed) = (fit.predict(sample)?, sample.numbers(target)?);
    let (predicted, (least, most)) = (prediction.points()?, extent(observed.iter().copied()));
    let residuals: Vec<f64> =
        observed.iter().zip(&predicted).map(|(observed, predicted)| observed - predicted).collect();
    let mut against = vec![
        Mark::Ideal([(least, least), (most, most)]),
        Mark::Dots(observed.iter().copied().zip(predicted.iter().copied()).collect(), 0),
    ];
    // A baseline has no distribution to judge its rows by.
    let mut judged = Vec::new();
    if fit.has_uncertainty() {
        against.insert(
            0,
            Mark::Whiskers(
                observed
                    .iter()
                    .zip(prediction.intervals(LEVEL)?)
                    .map(|(&at, interval)| (at, interval.lower, interval.upper))
                    .collect(),
            ),
        );
        judged = fit.residuals(sample)?;
    }
    let (mut outliers, others): (Vec<usize>, Vec<usize>) = (0..rows.len())
        .partition(|&row| matches!(judged.get(row), Some(Some(own)) if own.is_outlier));
    let dots = |rows: &[usize], colour| {
        Mark::Dots(rows.iter().map(|&row| (predicted[row], residuals[row])).collect(), colour)
    };
    let (first, last) = extent(predicted.iter().copied());
    let mut panels = vec![
        Panel::new(
            "Predicted against observed",
            "Vertical lines are 90% intervals; about nine in ten should cross the diagonal.",
        )
        .plot(&Plot { across: "observed", up: "predicted", marks: against })?,
        Panel::new(
            "Residuals",
            format!(
                "Orange marks the {} of {} plotted rows that lie far outside their predictions.",
                outliers.len(),
                rows.len()
            ),
        )
        .plot(&Plot {
            across: "predicted",
            up: "observed − predicted",
            marks: vec![
                Mark::Ideal([(first, 0.0), (last, 0.0)]),
                dots(&others, 0),
                dots(&outliers, 1),
            ],
        })?,
    ];
    if !outliers.is_empty() {
        let tail = |row: usize| judged[row].as_ref().map_or(1.0, |own| own.tail);
        outliers.sort_by(|&a, &b| tail(a).total_cmp(&tail(b)));
        outliers.dedup_by_key(|own| rows[*own]);
        let lines = outliers.iter().take(LISTED_OUTLIERS).map(|&row| {
            vec![(rows[row] + 1).to_string(), figure(observed[row]), figure(predicted[row])]
        });
        let table = [["row", "observed", "predicted"].map(String::from).to_vec()]
            .into_iter()
            .chain(lines)
            .collect();
        panels.push(Panel {
            table,
            ..Panel::new("Largest outliers", "Rows count from 1, without the header.")
        });
    }
    Ok(panels)
}
