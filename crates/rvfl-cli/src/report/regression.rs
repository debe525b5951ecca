//! How well a fit predicts numbers: against the observations, by residuals, and in calibration.

use super::plot::{Mark, Plot, extent};
use super::{LEVEL, Panel, figure};
use anyhow::Result;
use rvfl::{Data, Fit};

/// A residual is an outlier beyond this many robust sds of its own predictive distribution.
const OUTLIER: f64 = 3.5;
/// The interquartile range of a standard normal.
const QUARTILES_PER_SD: f64 = 1.349;
const LISTED_OUTLIERS: usize = 10;

/// `rows` are the sample's positions in the user's table.
pub fn panels(fit: &Fit, sample: &Data, target: &str, rows: &[usize]) -> Result<Vec<Panel>> {
    let (prediction, observed) = (fit.predict(sample)?, sample.numbers(target)?);
    let (predicted, (least, most)) = (prediction.points()?, extent(observed.iter().copied()));
    let residuals: Vec<f64> =
        observed.iter().zip(&predicted).map(|(observed, predicted)| observed - predicted).collect();
    let mut against = vec![
        Mark::Ideal([(least, least), (most, most)]),
        Mark::Dots(observed.iter().copied().zip(predicted.iter().copied()).collect(), 0),
    ];
    let mut spreads = vec![
        (residuals.iter().map(|residual| residual * residual).sum::<f64>()
            / residuals.len() as f64)
            .sqrt();
        rows.len()
    ];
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
        // Quartiles of a count or a censored value can coincide.
        let middles = prediction
            .intervals(0.5)?
            .into_iter()
            .map(|middle| (middle.upper - middle.lower) / QUARTILES_PER_SD);
        spreads
            .iter_mut()
            .zip(middles)
            .filter(|(_, middle)| *middle > 0.0)
            .for_each(|(spread, middle)| *spread = middle);
    }
    let (mut outliers, others): (Vec<usize>, Vec<usize>) =
        (0..rows.len()).partition(|&row| residuals[row].abs() > OUTLIER * spreads[row]);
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
    if fit.has_uncertainty() {
        let coverage =
            |level: f64| anyhow::Ok((level, fit.score(sample, level)?.coverage.unwrap_or(0.0)));
        let points: Vec<_> = [0.1, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99]
            .into_iter()
            .map(coverage)
            .collect::<Result<_>>()?;
        let marks = vec![
            Mark::Ideal([(0.0, 0.0), (1.0, 1.0)]),
            Mark::Line(points.clone(), 0),
            Mark::Dots(points, 0),
        ];
        let note = "Below the diagonal, intervals are too narrow. Training rows flatter a fit.";
        panels.push(Panel::new("Calibration", note).plot(&Plot {
            across: "interval's level",
            up: "share of rows inside",
            marks,
        })?);
    }
    if !outliers.is_empty() {
        outliers.sort_by(|&a, &b| {
            (residuals[b] / spreads[b]).abs().total_cmp(&(residuals[a] / spreads[a]).abs())
        });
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
