//! `auto`: picks a preset from the target's values, and from held-out predictions.

mod classes;
mod judge;

pub(super) use classes::classifier;

use super::{Begun, Resolved, series};
use crate::{Data, Finding, Options, Result, Warning};
use judge::{Candidate, Judge};
use rvfl_core::stats::{Running, evenly_spaced, variance};
use rvfl_model::features::{Fitted, Request, wild_rows};
use rvfl_model::schema::Training;

/// Enough to tell likelihoods apart, at a small part of the cost of the fit.
const JUDGED_ROWS: usize = 3_000;
const JUDGED_NODES: usize = 120;
const LEAST_ROWS: usize = 20;
/// What a richer likelihood must gain, in log probability per row and in standard errors.
const LEAST_GAIN: f64 = 0.06;
const LEAST_STANDARD_ERRORS: f64 = 2.0;

/// What a likelihood gives up before it is ranked. Where the mean's `leverage` uses up many of the rows, few are left to
/// learn the noise from. The flexible likelihoods can imitate the others, but respect no bound or have more to estimate.
fn handicap(preset: &str, leverage: f64) -> f64 {
    const MARGIN: f64 = 0.05;
    match preset {
        "heteroscedastic" | "shocks" | "bounded" => MARGIN + leverage,
        "robust" | "zero_inflated" | "hurdle" | "ordinal" => MARGIN + 0.5 * leverage,
        _ => 0.5 * leverage,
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
    if let Some(warning) = wild_targets(&training)? {
        let model = chosen("robust", "a wild target would ruin any other".into())?;
        return Ok((model, Begun { warnings: vec![warning], ..Begun::default() }));
    }
    if let Some(model) = series_of(&training, options)? {
        return Ok((model, Begun::default()));
    }
    let request = training.request(0, &options.context)?.0;
    let fitted = rvfl_tuned::fit(&request)?;
    let gains = gains(&training, request, &fitted)?;

    let leverage = fitted.held_out.as_ref().map_or(0.0, |own| own.leverage);

    let merit = |gain: &Gain| gain.mean - handicap(gain.preset, leverage);
    let mut clear: Vec<&Gain> = gains
        .iter()
        .filter(|gain| {
            merit(gain) > LEAST_GAIN && gain.mean > LEAST_STANDARD_ERRORS * gain.standard_error
        })
        .collect();
    clear.sort_by(|a, b| merit(b).total_cmp(&merit(a)));
    let linear_error = fitted.held_out.as_ref().and_then(|held_out| held_out.linear_error);
    let begun = |first| Begun { first, linear_error, ..Begun::default() };
    let mut reason = reason(&gains);
    for gain in clear {
        let model = chosen(gain.preset, reason.clone())?;
        match gain.preset {
            "bounded" | "heteroscedastic" => return Ok((model, begun(Some(fitted)))),
            "robust" | "shocks" => match discounting_map(&model, &fitted, data, options)? {
                Some(map) => return Ok((model, begun(Some(map)))),
                None => reason += &format!("; {} would miss the mean", gain.preset),
            },
            // The others fit their map on the scale of their link.
            _ => return Ok((model, begun(None))),
        }
    }
    Ok((chosen("gaussian", reason)?, begun(Some(fitted))))
}

/// `series`, if [`regression`] would choose it.
pub(super) fn forecaster(data: &Data, options: &Options) -> Result<Option<Resolved>> {
    let gaussian = Resolved::preset("gaussian")?;
    let training = Training::survey(&gaussian.program, data, &options.context)?;
    if wild_targets(&training)?.is_some() { Ok(None) } else { series_of(&training, options) }
}

/// Its noise is Gaussian, which does not suit a target that often sits on one value, as rare counts do.
fn series_of(training: &Training, options: &Options) -> Result<Option<Resolved>> {
    /// Counts with a mean of 2 have a value in 27% of their rows, and are about bell-shaped.
    const MOST_TIED: f64 = 0.3;
    let target = &training.schema.target(0)?.name;
    if judge::tied_share(training.survey.sample.numbers(target)?) > MOST_TIED {
        return Ok(None);
    }
    series::if_needed(training.data, target, options)
}

fn wild_targets(training: &Training) -> Result<Option<Warning>> {
    let (sample, target) = (&training.survey.sample, training.schema.target(0)?.name.clone());
    let places: Vec<String> =
        wild_rows(sample.numbers(&target)?).into_iter().map(|row| sample.place(row)).collect();
    Ok((!places.is_empty()).then(|| Finding::WildTargets { target, places }.into()))
}

/// The model's map, which discounts large errors. `None` if those were signal that the `plain` one has learnt.
fn discounting_map(
    model: &Resolved,
    plain: &Fitted,
    data: &Data,
    options: &Options,
) -> Result<Option<Fitted>> {
    /// Outliers add to both maps' errors alike, so a small excess is already telling.
    const TOLERATED: f64 = 1.06;
    let training = Training::survey(&model.program, data, &options.context)?;
    let discounting = rvfl_tuned::fit(&training.request(0, &options.context)?.0)?;
    let scatter = |fitted: &Fitted| {
        fitted.held_out.as_ref().map_or(0.0, |held_out| variance(&held_out.residuals))
    };
    Ok(Some(discounting).filter(|discounting| scatter(discounting) <= TOLERATED * scatter(plain)))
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
    let weights = response.merged(&repeats, request.weight_unit).take(&distinct).weights;
    let table = training.survey.sample.take(rows.iter().copied());
    let targets = table.numbers(&training.schema.target(0)?.name)?;
    let unit = response.unit.unwrap_or(1.0);
    let means =
        rows.iter().zip(targets).map(|(&row, y)| y - unit * held_out.residuals[row]).collect();

    let mut untuned = request.map.clone();
    untuned.options.nodes = Some(JUDGED_NODES);
    let map = rvfl_tuned::fit(&Request { map: &untuned, response: None, ..request })?.map;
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

fn reason(gains: &[Gain]) -> String {
    if gains.is_empty() {
        return "the target is a quantity, and its values give no cause for another likelihood"
            .into();
    }
    let listed =
        |gain: &Gain| format!("{} {:+.2} ± {:.2}", gain.preset, gain.mean, gain.standard_error);
    format!(
        "held-out log probability per row, relative to gaussian: {}",
        gains.iter().map(listed).collect::<Vec<_>>().join(", ")
    )
}
