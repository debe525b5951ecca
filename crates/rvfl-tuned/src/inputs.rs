//! Encodes real tables for `rvfl(x)`: skew, missing values, rare labels, constants and duplicates.

use rvfl_core::Result;
use rvfl_core::random::scramble;
use rvfl_core::stats::{mean, sd, sorted};
use rvfl_data::{ColumnSurvey, Levels, Table};
use rvfl_model::features::{Coding, Encoder, Input, Request, calendar};
use rvfl_model::features::{Scaling, Slot};
use rvfl_model::features::{WILD_SDS, Warp};
use std::collections::BTreeMap;

/// Nodes read this many of a column's labels, the most frequent. Each widens every node.
const MOST_SLOTS: usize = 32;
/// This many more labels, in all columns together, get a direct link each. The cost is cubic in them,
/// so the rest get shrunken means in a grown node.
const MOST_LABEL_LINKS: usize = 1_000;
/// Rows needed for a node to learn anything about a label, or about being missing.
const LEAST_SUPPORT: f64 = 2.0;
/// Puts two different labels as far apart as two typical numbers.
const INDICATOR_SCALE: f64 = 0.7;

/// How nodes see numbers.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum View {
    /// In sds, with only wild values drawn in. This keeps lines, gaps and directions.
    Standard,
    /// Mostly as normal scores, which suits skewed amounts.
    Scores,
    /// Each against its range, which keeps the proportions among like readings such as pixels.
    Range,
}

/// Says which plain numbers stop counting far outside their training range; warped ones always do.
/// A wild value is no guide to the target, and a link such as exp would magnify it without bound.
#[derive(Clone, Copy)]
struct Clamps {
    covers_all: bool,
}

impl Clamps {
    /// Where most inputs had wild values in training, the others will have them later.
    fn new(request: &Request) -> Self {
        let numbers = request.inputs.iter().filter(|column| !column.is_text);
        let (wild, tame): (Vec<&ColumnSurvey>, Vec<_>) =
            numbers.map(|own| &**own).partition(|own| is_wild(own));
        Self { covers_all: request.is_linked || wild.len() > tame.len() }
    }

    fn covers(self, column: &ColumnSurvey) -> bool {
        self.covers_all || is_wild(column)
    }
}

fn is_wild(ColumnSurvey { numbers, .. }: &ColumnSurvey) -> bool {
    (numbers.most - numbers.mean).max(numbers.mean - numbers.least) > WILD_SDS * numbers.spread()
}

/// The inputs that vary, each once. Their order follows from their values, not from the table's.
pub fn encoder(request: &Request, table: &Table) -> Result<Encoder> {
    let clamps = Clamps::new(request);
    let mut by_fingerprint = BTreeMap::new();
    for (position, column) in request.inputs.iter().chain(&request.calendars).enumerate() {
        let own = match column.is_text {
            _ if position >= request.inputs.len() => None,
            true => Some(frequent_labels(column)?),
            false => Some(number(column, table, View::Scores, clamps)?),
        };
        for input in own.into_iter().chain(calendar::inputs(column)) {
            let encoded = Encoder { inputs: vec![input.clone()] }.encode(table)?;
            let varies = encoded
                .columns()
                .any(|slot| slot.iter().any(|value| (value - slot[0]).abs() > 1e-9));
            // Rounding makes a copy in other units look the same.
            let words = encoded.values().iter().map(|value| (value * 1e6).round() as i64 as u64);
            let fingerprint = words.fold(0, |hash, word| scramble(hash ^ word));
            let has_rare_labels = column.labels.len() > input.slots.len().max(1);
            if varies || has_rare_labels {
                by_fingerprint.entry(fingerprint).or_insert(input);
            }
        }
    }
    Ok(Encoder { inputs: by_fingerprint.into_values().collect() })
}

/// The same inputs in another view.
pub fn viewed(encoder: &Encoder, view: View, request: &Request, table: &Table) -> Result<Encoder> {
    let clamps = Clamps::new(request);
    let mut viewed = encoder.clone();
    let mut numbers = Vec::new();
    for input in &mut viewed.inputs {
        if matches!(input.coding, Coding::Number { .. }) {
            let column = request.survey.column(&input.name)?;
            *input = number(column, table, view, clamps)?;
            numbers.push((&mut input.slots[0], column.numbers));
        }
    }
    if view == View::Range {
        let variances: Vec<f64> =
            numbers.iter().map(|(_, seen)| (seen.spread() / seen.width()).powi(2)).collect();
        let typical_sd = mean(&variances).sqrt();
        numbers.into_iter().for_each(|(slot, seen)| slot.scale = seen.width() * typical_sd);
    }
    Ok(viewed)
}

/// An input that no node reads.
pub enum Extra {
    /// The number behind a warped input, given by its position, so that lines are within reach.
    Line(usize, Input),
    /// Indicators of the labels that nodes cannot tell apart.
    Labels(Input),
    /// The positions of the labels beyond those.
    Positions(Input),
}

pub fn extras(encoder: &Encoder, request: &Request) -> Result<Vec<Extra>> {
    let clamps = Clamps::new(request);
    let mut extras = Vec::new();
    let mut crowded = Vec::new();
    for (position, input) in encoder.inputs.iter().enumerate() {
        match &input.coding {
            Coding::Number { warp: Some(_), .. } => {
                let column = request.survey.column(&input.name)?;
                extras.push(Extra::Line(position, unwarped(column, clamps)?));
            }
            Coding::Labels { slots, .. } if slots.contains(&None) => {
                crowded.push(request.survey.column(&input.name)?);
            }
            _ => {}
        }
    }
    // Smaller columns go first, and leave what they do not need to the larger.
    crowded.sort_by_key(|column| column.labels.len());
    let mut links_left = MOST_LABEL_LINKS;
    for (done, column) in crowded.iter().enumerate() {
        let (levels, by_frequency) = by_frequency(column)?;
        let (linked, rest) =
            by_frequency.split_at(levels.len().min(links_left / (crowded.len() - done)));
        links_left -= linked.len();
        if !rest.is_empty() {
            let levels = Levels::new(rest.iter().map(|&level| levels[level].clone()));
            let slots = vec![Slot { fill: -1.0, shift: 0.0, scale: 1.0 }];
            let coding = Coding::Position { levels };
            extras.push(Extra::Positions(Input { name: column.name.clone(), coding, slots }));
        }
        let mut input = labels(column, levels, linked, false);
        // Any other label is none of these, and not their average.
        input.slots.iter_mut().for_each(|slot| slot.fill = 0.0);
        extras.push(Extra::Labels(input));
    }
    Ok(extras)
}

fn indicator(share: f64) -> Slot {
    Slot { fill: share, shift: share, scale: INDICATOR_SCALE }
}

fn unwarped(column: &ColumnSurvey, clamps: Clamps) -> Result<Input> {
    let range = [column.numbers.least, column.numbers.most];
    let coding = Coding::Number { warp: None, range, is_clamped: clamps.covers(column) };
    Ok(Input { coding, ..Input::plain(column, Scaling::Standard)? })
}

fn number(column: &ColumnSurvey, table: &Table, view: View, clamps: Clamps) -> Result<Input> {
    let values = sorted(
        table.numbers(&column.name)?.iter().copied().filter(|value| !value.is_nan()).collect(),
    );
    let mut input = unwarped(column, clamps)?;
    let warp = match view {
        _ if values.is_empty() => None,
        View::Standard => Warp::of_tails(&values),
        View::Scores => Warp::to_scores(&values),
        View::Range => None,
    };
    if let Some(warp) = warp {
        let range = [column.numbers.least, column.numbers.most];
        let warped: Vec<f64> = values.iter().map(|&value| warp.apply(value)).collect();
        // Scaled to unit variance, the rare values of a mostly constant input would swamp all others.
        let scale = sd(&warped).max(INDICATOR_SCALE);
        input.slots[0] = Slot::new(mean(&warped), scale, range, Scaling::Standard);
        input.coding = Coding::Number { warp: Some(warp), range, is_clamped: true };
    }
    if column.missing >= LEAST_SUPPORT {
        input.slots.push(indicator(column.missing / (column.missing + column.numbers.weight)));
    }
    Ok(input)
}

/// The levels, and their positions from the most frequent down.
fn by_frequency(column: &ColumnSurvey) -> Result<(Levels, Vec<usize>)> {
    let levels = column.levels()?;
    let weights: Vec<f64> = levels.iter().map(|label| column.labels[label]).collect();
    let mut order: Vec<usize> = (0..levels.len()).collect();
    order.sort_by(|&a, &b| weights[b].total_cmp(&weights[a]));
    Ok((levels, order))
}

fn frequent_labels(column: &ColumnSurvey) -> Result<Input> {
    let (levels, mut frequent) = by_frequency(column)?;
    frequent.truncate(MOST_SLOTS);
    frequent.retain(|&level| column.labels[&levels[level]] >= LEAST_SUPPORT);
    Ok(labels(column, levels, &frequent, column.missing >= LEAST_SUPPORT))
}

/// With an indicator for each of the `chosen` levels.
fn labels(column: &ColumnSurvey, levels: Levels, chosen: &[usize], flags_missing: bool) -> Input {
    let total = column.labels.values().sum::<f64>() + column.missing;
    let mut slot_of_level = vec![None; levels.len()];
    chosen.iter().enumerate().for_each(|(slot, &level)| slot_of_level[level] = Some(slot));
    let mut slots: Vec<Slot> =
        chosen.iter().map(|&level| indicator(column.labels[&levels[level]] / total)).collect();
    let missing = flags_missing.then_some(slots.len());
    slots.extend(missing.map(|_| indicator(column.missing / total)));
    Input {
        name: column.name.clone(),
        coding: Coding::Labels { levels, slots: slot_of_level, missing },
        slots,
    }
}
