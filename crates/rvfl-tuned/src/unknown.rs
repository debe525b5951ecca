//! Links for values that training never had: a new label, a missing one, or a number beyond where it is held. The data say
//! nothing of their weights, so each adds as much variance as its input makes in the function.

use crate::sample::Encoded;
use indexmap::IndexMap;
use rvfl_core::Result;
use rvfl_data::Survey;
use rvfl_linalg::Matrix;
use rvfl_model::features::{Coding, Encoder, Grown, Input, Role, Slot, near};

/// Multiply-adds for measuring all the inputs, about a twentieth of a second.
const WORK: usize = 1_000_000_000;
/// Rows for each: few only in a wide table, and at most enough for an sd to 5%.
const ROWS: [usize; 2] = [12, 200];
/// An input with less than this share of the noise's variance widens no interval by 1%.
const LEAST_SHARE: f64 = 0.02;
/// With this many, the effects of two new labels are nearly independent.
const LABEL_SLOTS: usize = 4;

/// Inputs to add, each with the gain of its links. Those that matter most come first, up to the `most` links.
pub fn inputs(
    function: &Grown,
    (encoder, survey): (&Encoder, &Survey),
    rows: &Encoded,
    noise_sd: f64,
    most: usize,
) -> Result<Vec<(Input, f64)>> {
    let mut slots = IndexMap::<&str, Vec<usize>>::new();
    for (input, range) in encoder.inputs.iter().zip(encoder.ranges()) {
        slots.entry(&input.name).or_default().extend(range);
    }
    let count = (WORK / (slots.len() * function.work())).clamp(ROWS[0], ROWS[1]).min(rows.len());
    let known = rows.inputs.view().rows(0..count).to_matrix();
    let (typical, intact) = (encoder.typical_row(), function.apply(&known, Role::New, &[]));
    let spread = |slots: &[usize]| {
        let mut unknown = known.clone();
        slots.iter().for_each(|&slot| unknown.col_mut(1 + slot).fill(typical[slot]));
        root_mean_square(&function.apply(&unknown, Role::New, &[]), &intact)
    };
    let mut spreads: Vec<(&str, f64)> =
        slots.iter().map(|(name, slots)| (*name, spread(slots))).collect();
    spreads.retain(|(_, spread)| spread.powi(2) > LEAST_SHARE * noise_sd.powi(2));
    spreads.sort_by(|a, b| b.1.total_cmp(&a.1));
    let (mut inputs, mut links) = (Vec::new(), 0);
    for (name, spread) in spreads {
        let input = input(name, encoder, survey)?;
        links += input.slots.len();
        inputs.extend((links <= most).then_some((input, spread)));
    }
    Ok(inputs)
}

fn root_mean_square(first: &Matrix, second: &Matrix) -> f64 {
    let squares = first.values().iter().zip(second.values()).map(|(a, b)| (a - b).powi(2));
    (squares.sum::<f64>() / first.values().len() as f64).sqrt()
}

fn input(name: &str, encoder: &Encoder, survey: &Survey) -> Result<Input> {
    let column = survey.column(name)?;
    let had_missing = column.missing > 0.0;
    let slot = |scale: f64| Slot { fill: 0.0, shift: 0.0, scale };
    let (coding, slots) = if column.is_text {
        (
            Coding::UnknownLabel { had_missing, levels: column.levels()? },
            vec![slot((LABEL_SLOTS as f64).sqrt()); LABEL_SLOTS],
        )
    } else {
        let held =
            encoder.inputs.iter().filter(|input| input.name == name).find_map(|input| match input
                .coding
            {
                Coding::Number { range, is_clamped: true, .. } => Some(near(range)),
                _ => None,
            });
        (Coding::UnknownNumber { had_missing, held }, vec![slot(column.numbers.spread())])
    };
    Ok(Input { name: name.to_owned(), coding, slots })
}
