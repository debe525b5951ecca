//! `auto`: picks a preset from the target's values, and from leave-one-out predictions.
//!
//! Fitting every candidate would multiply the time. Instead one ridge regression on the tuned
//! features gives each row a prediction that did not see it, and each likelihood is scored on those.

use super::Settled;
use crate::distribution::Distribution;
use crate::features::{FittedMap, Response, Ridge, best_evidence};
use crate::schema::{MAX_CLASSES, Training};
use crate::stats::{largest, mean, sd};
use crate::{Data, Options, Result};
use rvfl_lang::Family;
use rvfl_linalg::Matrix;

/// A whole-numbered target with more distinct values than this is a quantity, not a code.
const MOST_CODES: usize = 30;
/// Whole numbers that never come down to this are rounded amounts, such as prices, and not counts.
const SMALL_COUNT: f64 = 100.0;
const JUDGED_ROWS: usize = 6_000;
/// What a richer likelihood must gain, in log density per row and in standard errors.
const LEAST_GAIN: f64 = 0.08;
const LEAST_STANDARD_ERRORS: f64 = 2.0;

fn chosen(name: &str, reason: String) -> Result<Settled> {
    Ok(Settled { choice: Some(reason), ..Settled::preset(name)? })
}

/// A preset for classes, if that is what the target holds.
pub(super) fn classifier(data: &Data, options: &Options) -> Result<Option<Settled>> {
    let probe = Settled::parse(
        "auto",
        "let h = rvfl(x, nodes = 300, tune = false); a ~ Flat(); factor a * y;",
    )?;
    let mut training = Training::survey(&probe.program, data, options)?;
    let (name, sample) = (training.schema.observed()?.name.clone(), training.survey.sample.clone());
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
    training.complete(None, options)?;
    let rows: Vec<usize> = (0..sample.len()).step_by(sample.len().div_ceil(JUDGED_ROWS)).collect();
    let features = training.schema.maps[0].features(&sample.take(rows.iter().copied()))?.matrix;
    let values: Vec<f64> = labels.iter().map(|label| label.parse().unwrap_or_default()).collect();
    let left_out = |targets: Matrix| {
        let response = Response::plain(targets, vec![1.0; rows.len()]);
        let ridge = Ridge::new(&features, &response, best_evidence(&features, &response).1)?;
        let (mut predictions, residuals) =
            (response.targets.clone(), ridge.left_out(&features, &response).0);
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
                    f64::from(crate::stats::arg_max(&scores(row)) == codes[rows[row]] as usize)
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

pub(super) fn choose(data: &Data, options: &Options) -> Result<(Settled, Option<FittedMap>)> {
    if let Some(classifier) = classifier(data, options)? {
        return Ok((classifier, None));
    }
    let gaussian = Settled::preset("gaussian")?;
    let mut training = Training::survey(&gaussian.program, data, options)?;
    training.complete(None, options)?;
    let (sample, map) = (&training.survey.sample, training.schema.maps[0].clone());
    let table = sample.take((0..sample.len()).step_by(sample.len().div_ceil(JUDGED_ROWS)));
    let (name, features) = (&training.schema.observed()?.name, map.rough_features(&table)?);
    let column = training.survey.column(name)?;
    let judge = Judge {
        features: &features,
        targets: table.numbers(name)?,
        weights: table.row_weights(data.weights.as_deref())?,
    };
    let Verdict { scores, leverage } = judge
        .score(!column.has_fractions && (0.0..=SMALL_COUNT).contains(&column.numbers.least))
        .filter(|_| table.len() >= 20)
        .unwrap_or_default();
    // Where the mean uses up a large share of the rows, little is left to learn the noise from.
    let least_gain = LEAST_GAIN + leverage * table.len() as f64 / training.survey.rows as f64;
    let gain = |scores: &[f64], base: &[f64]| {
        let gains: Vec<f64> = scores.iter().zip(base).map(|(score, base)| score - base).collect();
        (mean(&gains), sd(&gains) / (gains.len() as f64).sqrt())
    };
    let gains: Vec<_> =
        scores.iter().skip(1).map(|(name, rows)| (*name, gain(rows, &scores[0].1))).collect();
    let is_clear = |(_, (gain, error)): &&(&str, (f64, f64))| {
        *gain > least_gain.max(LEAST_STANDARD_ERRORS * error)
    };
    let best = gains
        .iter()
        .filter(is_clear)
        .max_by(|a, b| a.1.0.total_cmp(&b.1.0))
        .map_or("gaussian", |(name, _)| name);
    let listed: Vec<String> = gains
        .iter()
        .map(|(name, (gain, error))| format!("{name} {gain:+.2} ± {error:.2}"))
        .collect();
    let reason = match &listed[..] {
        [] => {
            "the target is a quantity, and there is too little to tell likelihoods apart".to_owned()
        }
        _ => {
            format!(
                "held-out log likelihood per row, relative to gaussian: {}; a gain of {least_gain:.2} is needed",
                listed.join(", ")
            )
        }
    };
    Ok((chosen(best, reason)?, matches!(best, "gaussian" | "heteroscedastic").then_some(map)))
}

#[derive(Default)]
struct Verdict {
    /// Each candidate's log density for each row, `gaussian` first.
    scores: Vec<(&'static str, Vec<f64>)>,
    /// A row's mean say in its own fitted value.
    leverage: f64,
}

struct Judge<'a> {
    features: &'a Matrix,
    targets: &'a [f64],
    weights: Vec<f64>,
}

impl Judge<'_> {
    /// Leave-one-out predictions of `values`, and their variances over the noise's.
    fn predict(&self, values: &[f64]) -> Option<(Vec<f64>, Vec<f64>)> {
        let centre = mean(values);
        let response = Response::plain(
            Matrix::column(values.iter().map(|value| value - centre).collect()),
            self.weights.clone(),
        );
        let (residuals, inflations) =
            Ridge::new(self.features, &response, best_evidence(self.features, &response).1)?
                .left_out(self.features, &response);
        Some((
            values
                .iter()
                .zip(residuals.values())
                .map(|(value, residual)| value - residual)
                .collect(),
            inflations,
        ))
    }

    /// Each row's log density under `family`, at the best of a grid for one free argument.
    fn best_over(
        &self,
        family: Family,
        grid: &[f64],
        arguments: impl Fn(usize, f64) -> Vec<f64>,
    ) -> Vec<f64> {
        let mut distribution = Distribution::of(family);
        let at = |&free: &f64| {
            (0..self.targets.len())
                .map(|row| {
                    distribution.log_density(
                        self.targets[row],
                        &arguments(row, free),
                        &mut [0.0; 4],
                    )
                })
                .collect::<Vec<_>>()
        };
        grid.iter().map(at).max_by(|a, b| mean(a).total_cmp(&mean(b))).unwrap_or_default()
    }

    fn score(&self, is_count: bool) -> Option<Verdict> {
        let (means, inflations) = self.predict(self.targets)?;
        let residuals: Vec<f64> = self
            .targets
            .iter()
            .zip(&means)
            .zip(&inflations)
            .map(|((y, mean), inflation)| (y - mean) / inflation.sqrt())
            .collect();
        let typical = Some(sd(&residuals)).filter(|typical| *typical > 1e-9 * sd(self.targets))?;
        let factors: Vec<f64> = (-40..=12).map(|step| 1.1_f64.powi(step)).collect();
        let even = |row: usize, factor: f64| factor * typical * inflations[row].sqrt();
        let (log_sizes, _) = self.predict(
            &residuals
                .iter()
                .map(|residual| (residual.abs() / typical + 0.15).ln())
                .collect::<Vec<_>>(),
        )?;
        let mut scores = vec![
            (
                "gaussian",
                self.best_over(Family::Normal, &factors, |row, factor| {
                    vec![means[row], even(row, factor)]
                }),
            ),
            (
                "robust",
                self.best_over(Family::StudentT, &factors, |row, factor| {
                    vec![3.0, means[row], even(row, factor)]
                }),
            ),
            (
                "heteroscedastic",
                self.best_over(Family::Normal, &factors, |row, factor| {
                    vec![means[row], even(row, factor) * log_sizes[row].exp()]
                }),
            ),
        ];
        if is_count {
            let (logs, _) = self.predict(
                &self.targets.iter().map(|count| (count + 1.0).ln()).collect::<Vec<_>>(),
            )?;
            let raw: Vec<f64> = logs.iter().map(|log| (log.exp() - 0.7).max(0.1)).collect();
            let (correction, shapes) = (
                mean(self.targets) / mean(&raw),
                (-4..16).map(|step| 1.6_f64.powi(step)).collect::<Vec<_>>(),
            );
            scores.push((
                "count",
                self.best_over(Family::NegativeBinomial, &shapes, |row, shape| {
                    vec![(correction * raw[row]).ln(), shape]
                }),
            ));
        }
        let leverages: Vec<f64> =
            inflations.iter().map(|inflation| 1.0 - 1.0 / inflation).collect();
        Some(Verdict { scores, leverage: mean(&leverages) })
    }
}
