//! `auto`: picks a preset from the target's values, and from leave-one-out predictions.

mod classes;
mod judge;

pub(super) use classes::classifier;

use super::Resolved;
use crate::{Data, Options, Result};
use judge::{Judge, Verdict};
use rvfl_core::stats::{evenly_spaced, mean, sd};
use rvfl_data::Source;
use rvfl_model::features::Tuning;
use rvfl_model::schema::Training;

/// Whole numbers that never come down to this are rounded amounts, such as prices, and not counts.
const SMALL_COUNT: f64 = 100.0;
/// Enough to tell likelihoods apart, at a small part of the cost of the fit.
const JUDGED_ROWS: usize = 4_000;
const JUDGED_NODES: usize = 600;
/// What a richer likelihood must gain, in log density per row and in standard errors.
const LEAST_GAIN: f64 = 0.08;
const LEAST_STANDARD_ERRORS: f64 = 2.0;

fn chosen(name: &str, reason: String) -> Result<Resolved> {
    Ok(Resolved { choice: Some(reason), ..Resolved::preset(name)? })
}

pub(super) fn choose(data: &Data, options: &Options) -> Result<(Resolved, Option<Tuning>)> {
    if let Some(classifier) = classifier(data, options)? {
        return Ok((classifier, None));
    }
    let gaussian = Resolved::preset("gaussian")?;
    let training = Training::survey(&gaussian.program, data, &options.context)?;
    let tuning = Tuning::start(&training.request(0, &options.context)?.0)?;
    let sample = &training.survey.sample;
    let table = sample.take(evenly_spaced(sample.len(), JUDGED_ROWS));
    let features = tuning.draft(JUDGED_NODES).matrix(&table)?;
    let name = &training.schema.observed()?.name;
    let column = training.survey.column(name)?;
    let judge = Judge {
        features: &features,
        targets: table.numbers(name)?,
        weights: table.row_weights(data.roles().weights.as_deref())?,
    };
    let Verdict { scores, leverage } = judge
        .score(!column.has_fractions && (0.0..=SMALL_COUNT).contains(&column.numbers.least))
        .filter(|_| table.len() >= 20)
        .unwrap_or_default();
    // The weights that the data determine grow about as the root of the nodes.
    let leverage = leverage * (tuning.nodes() as f64 / JUDGED_NODES as f64).max(1.0).sqrt();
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
            "the target is a quantity, and its values are too few or too tied to tell likelihoods apart".to_owned()
        }
        _ => {
            format!(
                "held-out log likelihood per row, relative to gaussian: {}; a gain of {least_gain:.2} is needed",
                listed.join(", ")
            )
        }
    };
    // The others tune their map to another response.
    Ok((chosen(best, reason)?, matches!(best, "gaussian" | "heteroscedastic").then_some(tuning)))
}
