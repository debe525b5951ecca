//! What is settled before tuning: the cycles, the view of the numbers, and a ranking of the inputs.

use crate::design::support;
use crate::inputs::{self, View};
use crate::sample::Sample;
use crate::tuner::Tuner;
use crate::{boosting, cycles};
use rvfl_core::Result;
use rvfl_core::random::Rng;
use rvfl_core::stats::mean;
use rvfl_linalg::{Matrix, Precision};
use rvfl_model::features::{Basis, Coding, Encoder, Input, Request};
use std::collections::HashMap;

/// From this many inputs, they may be like readings whose proportions matter.
const MANY_INPUTS: usize = 50;
/// The log evidence by which a view must beat the plainer ones.
const LEAST_GAIN: f64 = 2.0;
/// Broad nodes, which take trends and curves out of the residuals and leave cycles in.
const DETRENDING_NODES: usize = 60;

/// Adds an input for each cycle that stands out of the residuals about a broad fit.
pub fn add_cycles(encoder: &mut Encoder, sample: &Sample, rng: &mut Rng) -> Result<()> {
    let rows = sample.encoded(encoder)?;
    let broad =
        Tuner::new(encoder.clone(), &rows.response, None).broad(DETRENDING_NODES, &rows, rng);
    let Some(left_out) = rows.response.left_out(&broad.apply(&rows.inputs, Precision::Double))
    else {
        return Ok(());
    };
    let mut residuals = left_out.residuals;
    residuals.scale_rows(&rows.response.weights);
    let numbers = encoder.inputs.iter().filter(|own| matches!(own.coding, Coding::Number { .. }));
    let names: Vec<String> = numbers.map(|input| input.name.clone()).collect();
    let searches = names.len() * residuals.cols();
    let mut periods = HashMap::<String, Vec<f64>>::new();
    for input in &encoder.inputs {
        if let Coding::Cycle { period, .. } = input.coding {
            periods.entry(input.name.clone()).or_default().push(period);
        }
    }
    for name in &names {
        let known = periods.entry(name.clone()).or_default();
        for residuals in residuals.columns() {
            let found = cycles::periods(sample.table.numbers(name)?, residuals, known, searches);
            encoder.inputs.extend(found.iter().map(|&period| Input::cycle(name, period, 0.0)));
            known.extend(found);
        }
    }
    Ok(())
}

/// The untuned nodes with most evidence: with or without the trees' ranking, and in each view.
pub fn tuner(
    encoder: &Encoder,
    seen: &Sample,
    request: &Request,
    whole: &rvfl_data::Table,
    nodes: usize,
    rng: &mut Rng,
) -> Result<Tuner> {
    let evidence = |tuner: &Tuner| -> Result<f64> {
        let rows = seen.encoded(&tuner.encoder)?;
        let basis: Basis = tuner.draw(nodes.min(2 * rows.len()), &rows, &mut rng.clone());
        Ok(seen.response.evidence_for(&basis.apply(&rows.inputs, Precision::Single)))
    };
    let in_view = |view, importances: Option<&[f64]>| -> Result<(Tuner, f64)> {
        let encoder = inputs::viewed(encoder, view, request, whole)?;
        let tuner = Tuner::new(encoder, &seen.response, importances);
        let found = evidence(&tuner)?;
        Ok((tuner, found))
    };
    let better = |best: (Tuner, f64), other: (Tuner, f64)| {
        if other.1 > best.1 + LEAST_GAIN { other } else { best }
    };

    let importances = importances(encoder, seen, &mut rng.clone())?;
    let [unranked, ranked] = [None, Some(&importances[..])].map(|own| in_view(View::Standard, own));
    let (unranked, ranked) = (unranked?, ranked?);
    // The trees have seen these rows, which flatters their ranking most where the rows are few.
    let needed = LEAST_GAIN / support(seen.len(), encoder.inputs.len());
    let ranking = (ranked.1 > unranked.1 + needed).then_some(&importances[..]);
    let mut best = if ranking.is_some() { ranked } else { unranked };
    best = better(best, in_view(View::Scores, ranking)?);
    if encoder.inputs.len() >= MANY_INPUTS {
        best = better(best, in_view(View::Range, None)?);
    }
    Ok(best.0)
}

/// For each input, over their mean.
fn importances(encoder: &Encoder, seen: &Sample, rng: &mut Rng) -> Result<Vec<f64>> {
    let encoded = encoder.encode(&seen.table)?;
    let inputs: Matrix = encoded.view().cols(1..encoded.cols()).t().to_matrix();
    let of_slots = boosting::importances(&inputs, &seen.response, rng);
    let totals: Vec<f64> =
        encoder.ranges().into_iter().map(|own| of_slots[own].iter().sum()).collect();
    let typical = mean(&totals) + f64::MIN_POSITIVE;
    Ok(totals.into_iter().map(|total| total / typical).collect())
}
