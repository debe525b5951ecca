//! Encodes real tables for `rvfl(x)`: skew, missing values, rare labels, constants and duplicates.

use crate::features::encoder::{Scaling, Slot};
use crate::features::warp::Warp;
use crate::features::{Coding, Encoder, Input, Request};
use rvfl_core::Result;
use rvfl_core::random::scramble;
use rvfl_core::stats::{mean, sd, sorted};
use rvfl_data::{ColumnSurvey, Table};
use std::collections::HashSet;

/// Labels beyond the most frequent ones get no slot of their own.
const MOST_SLOTS: usize = 300;
/// Rows needed to learn anything about a label, or about being missing.
const LEAST_SUPPORT: f64 = 2.0;
/// Puts two different labels as far apart as two typical numbers.
const INDICATOR_SCALE: f64 = 0.7;

pub(super) fn encoder(request: &Request) -> Result<Encoder> {
    let (sample, mut seen, mut inputs) = (&request.survey.sample, HashSet::new(), Vec::new());
    for column in &request.inputs {
        let input = if column.is_text { labels(column)? } else { number(column, sample)? };
        let encoded = Encoder { inputs: vec![input.clone()] }.encode(sample)?;
        let varies = encoded.columns().any(|slot| slot.iter().any(|value| *value != slot[0]));
        // Rounding makes a copy in other units look the same.
        let fingerprint = encoded
            .values()
            .iter()
            .fold(0, |hash, value| scramble(hash ^ (value * 1e6).round() as i64 as u64));
        if varies && seen.insert(fingerprint) {
            inputs.push(input);
        }
    }
    Ok(Encoder { inputs })
}

/// The same inputs with no number warped, and each measured against its range. That keeps the
/// proportions among like readings, such as pixels or a spectrum's channels.
pub(super) fn by_range(warped: &Encoder, request: &Request) -> Result<Encoder> {
    let (mut encoder, mut numbers) = (warped.clone(), Vec::new());
    for input in &mut encoder.inputs {
        if let Coding::Number { warp, .. } = &mut input.coding {
            *warp = None;
            numbers.push((&mut input.slots[0], request.survey.column(&input.name)?.numbers));
        }
    }
    let variances: Vec<f64> =
        numbers.iter().map(|(_, seen)| (seen.spread() / seen.width()).powi(2)).collect();
    let typical_sd = mean(&variances).sqrt();
    for (slot, seen) in numbers {
        *slot = Slot { fill: seen.mean, shift: seen.mean, scale: seen.width() * typical_sd };
    }
    Ok(encoder)
}

fn indicator(share: f64) -> Slot {
    Slot { fill: share, shift: share, scale: INDICATOR_SCALE }
}

fn number(column: &ColumnSurvey, sample: &Table) -> Result<Input> {
    let mut input = Input::plain(column, Scaling::Standard)?;
    let values = sorted(
        sample.numbers(&column.name)?.iter().copied().filter(|value| !value.is_nan()).collect(),
    );
    let range = [column.numbers.least, column.numbers.most];
    if let Some(warp) =
        Some(&values).filter(|values| !values.is_empty()).and_then(|values| Warp::new(values))
    {
        let warped: Vec<f64> = values.iter().map(|&value| warp.apply(value)).collect();
        // Scaled to unit variance, the rare values of a mostly constant input would swamp all others.
        let scale = sd(&warped).max(INDICATOR_SCALE);
        input.slots[0] = Slot::new(mean(&warped), scale, range, Scaling::Standard);
        input.coding = Coding::Number { warp: Some(warp), range };
    }
    if column.missing >= LEAST_SUPPORT {
        input.slots.push(indicator(column.missing / (column.missing + column.numbers.weight)));
    }
    Ok(input)
}

fn labels(column: &ColumnSurvey) -> Result<Input> {
    let (levels, total) = (column.levels()?, column.labels.values().sum::<f64>() + column.missing);
    let weight = |level: usize| column.labels[&levels[level]];
    let mut frequent: Vec<usize> =
        (0..levels.len()).filter(|&level| weight(level) >= LEAST_SUPPORT).collect();
    frequent.sort_by(|&a, &b| weight(b).total_cmp(&weight(a)));
    frequent.truncate(MOST_SLOTS);
    let mut slot_of_level = vec![None; levels.len()];
    frequent.iter().enumerate().for_each(|(slot, &level)| slot_of_level[level] = Some(slot));
    let mut slots: Vec<Slot> =
        frequent.iter().map(|&level| indicator(weight(level) / total)).collect();
    let missing = (column.missing >= LEAST_SUPPORT).then_some(slots.len());
    slots.extend(missing.map(|_| indicator(column.missing / total)));
    Ok(Input {
        name: column.name.clone(),
        coding: Coding::Labels { levels, slots: slot_of_level, missing },
        slots,
    })
}
