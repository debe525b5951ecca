//! `auto`: picks a preset from the target's values, and from held-out predictions.

mod classes;
mod judge;

pub(super) use classes::classifier;

use super::{Begun, Resolved};
use crate::{Data, Options, Result};
use judge::{Candidate, Judge};
use rvfl_core::stats::{Running, evenly_spaced, variance};
use rvfl_model::features::{self, Fitted, Request};
use rvfl_model::schema::Training;

/// Enough to tell likelihoods apart, at a small part of the cost of the fit.
const JUDGED_ROWS: usize = 3_000;
const JUDGED_NODES: usize = 120;
const LEAST_ROWS: usize = 20;
/// What a richer likelihood must gain, in log probability per row and in standard errors.
const LEAST_GAIN: f64 = 0.08;
const LEAST_STANDARD_ERRORS: f64 = 2.0;

/// The flexible likelihoods can imitate the others, but respect no bound or have more to estimate,
/// so they must win by a margin. A second map of the noise suffers most from the mean's `leverage`.
fn handicap(preset: &str, leverage: f64) -> f64 {
    const MARGIN: f64 = 0.05;
    match preset {
        "heteroscedastic" => MARGIN + leverage,
        "robust" | "zero_inflated" | "hurdle" | "ordinal" => MARGIN,
        _ => 0.0,
    }
}

fn chosen(name: &str, reason: String) -> Result<Resolved> {
    Ok(Resolved { choice: Some(reason), ..Resolved::preset(name)? })
}

pub(super) fn choose(data: &Data, options: &Options) -> Result<(Resolved, Begun)> {
    match classifier(data, options)? {
        Some(classifier) => Ok((classifier, Begun::default())),
        None => regression(data, options),
    }
}

pub(super) fn regression(data: &Data, options: &Options) -> Result<(Resolved, Begun)> {
    let gaussian = Resolved::preset("gaussian")?;
    let training = Training::survey(&gaussian.program, data, &options.context)?;
    let request = training.request(0, &options.context)?.0;
    let fitted = features::fit(&request)?;
    let gains = gains(&training, request, &fitted)?;
    // Where the mean uses up a large share of the rows, little is left to learn the noise from.
    let leverage = fitted.held_out.as_ref().map_or(0.0, |own| own.leverage);
    let needed = LEAST_GAIN + leverage;
    let merit = |gain: &&Gain| gain.mean - handicap(gain.preset, leverage);
    let is_clear =
        |gain: &&Gain| gain.mean > needed.max(LEAST_STANDARD_ERRORS * gain.standard_error);
    let best = gains.iter().filter(is_clear).max_by(|a, b| merit(a).total_cmp(&merit(b)));
    let model = chosen(best.map_or("gaussian", |gain| gain.preset), reason(&gains, needed))?;

    let error = fitted.held_out.as_ref().and_then(|own| own.error);
    let first = match model.name.as_str() {
        "gaussian" | "bounded" => Some(fitted),
        "ordinal" => {
            let mut fitted = fitted;
            fitted.map.basis.links.retain(|&(column, _)| column != 0);
            Some(fitted)
        }
        // These two would give up on the mean wherever it is hard to predict.
        "heteroscedastic" => Some(fitted.condense()),
        "robust" => Some(for_robust(&model, fitted.condense(), data, options)?),
        // The others fit their map on the scale of their link.
        _ => None,
    };
    Ok((model, Begun { first, error, ..Begun::default() }))
}

/// A map that discounts large errors, unless those were signal that the plain one has learnt.
fn for_robust(robust: &Resolved, plain: Fitted, data: &Data, options: &Options) -> Result<Fitted> {
    /// Wild values add to both maps' errors alike, so a small excess is already telling.
    const TOLERATED: f64 = 1.03;
    let training = Training::survey(&robust.program, data, &options.context)?;
    let discounting = features::fit(&training.request(0, &options.context)?.0)?;
    let scatter = |own: &Fitted| own.held_out.as_ref().map_or(0.0, |own| variance(&own.residuals));
    Ok(if scatter(&discounting) > TOLERATED * scatter(&plain) { plain } else { discounting })
}

/// Per row, over `gaussian`.
struct Gain {
    preset: &'static str,
    mean: f64,
    standard_error: f64,
}

/// None if the rows are too few, or fitted exactly.
fn gains(training: &Training, request: Request, fitted: &Fitted) -> Result<Vec<Gain>> {
    let repeats = training.repeats()?;
    let (Some(held_out), Some(response)) = (&fitted.held_out, &request.response) else {
        return Ok(Vec::new());
    };
    if repeats.firsts.len() < LEAST_ROWS && repeats.are_copies {
        return Ok(Vec::new());
    }
    let distinct: Vec<usize> = evenly_spaced(repeats.firsts.len(), JUDGED_ROWS).collect();
    let rows: Vec<usize> = distinct.iter().map(|&own| repeats.firsts[own]).collect();
    let weights = response.merged(&repeats).take(&distinct).weights;
    let table = training.survey.sample.take(rows.iter().copied());
    let targets = table.numbers(&training.schema.target(0)?.name)?;
    let unit = response.unit.unwrap_or(1.0);
    let means =
        rows.iter().zip(targets).map(|(&row, y)| y - unit * held_out.residuals[row]).collect();

    let mut untuned = request.map.clone();
    untuned.options.nodes = Some(JUDGED_NODES);
    let map = features::fit(&Request { map: &untuned, response: None, ..request })?.map;
    let features = map.rough_features(&table, JUDGED_NODES)?;
    let judge = Judge::new(targets, weights.clone(), means, features);
    let candidates = judge.map(|judge| judge.candidates()).unwrap_or_default();
    let gain = |Candidate { preset, scores }: &Candidate| {
        let mut gains = Running::default();
        for ((own, base), &weight) in scores.iter().zip(&candidates[0].scores).zip(&weights) {
            gains.add(own - base, weight);
        }
        Gain { preset, mean: gains.mean, standard_error: (gains.variance() / gains.weight).sqrt() }
    };
    Ok(candidates.iter().skip(1).map(gain).collect())
}

fn reason(gains: &[Gain], needed: f64) -> String {
    if gains.is_empty() {
        return "the target is a quantity, and its values give no cause for another likelihood"
            .into();
    }
    let listed =
        |gain: &Gain| format!("{} {:+.2} ± {:.2}", gain.preset, gain.mean, gain.standard_error);
    format!(
        "held-out log probability per row, relative to gaussian: {}; a gain of {needed:.2} is needed",
        gains.iter().map(listed).collect::<Vec<_>>().join(", ")
    )
}
