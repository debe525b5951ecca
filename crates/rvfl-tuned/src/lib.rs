//! Internal to `rvfl`, with no stable interface: fits `rvfl(x)`. That has random nodes whose distribution is tuned to the
//! evidence of a ridge regression, cones in a learnt metric, and a node grown from the residuals.

mod assembly;
mod blocks;
mod boosting;
mod budget;
mod centres;
mod cross_fit;
mod cycles;
mod design;
mod doubt;
mod evidence;
mod growth;
mod held_out;
mod inputs;

mod metric;
mod pool;
mod regressions;
mod remote;
mod sample;
mod start;
mod tuner;
mod unknown;

use assembly::{Assembly, Finished};
use budget::Budget;
use design::BIAS;
use pool::{Layout, Recipe};
use regressions::Regressions;
use rvfl_core::stats::{evenly_spaced, variance};
use rvfl_core::{Result, Stage};
use rvfl_data::{Repeats, Table};
use rvfl_linalg::{Matrix, Precision};
use rvfl_model::features::{Basis, Encoder, Fitted, FittedMap, HeldOut, Request, Response};
use sample::{Encoded, Sample};
use std::cell::Cell;
use tuner::Tuner;

/// Reports of progress in a long fit: the tuning's evaluations, and the strides of the trees.
const REPORTS: usize = 100;

/// Fits the map. Weights of sd 1 then suit a standardised target, or logits.
pub fn fit(request: &Request) -> Result<Fitted> {
    let sample = &request.survey.sample;
    let names = request.inputs.iter().chain(&request.calendars).map(|column| column.name.as_str());
    let target = request.target.filter(|_| request.response.is_some());
    let repeats = Repeats::new(sample, names, target, request.weights)?;
    let table = sample.take(repeats.firsts.iter().copied());
    let encoder = inputs::encoder(request, &table)?;
    let tuned =
        match request.response.as_ref().filter(|own| own.varies() && !encoder.inputs.is_empty()) {
            Some(response) => tuned(request, encoder.clone(), &table, response, &repeats)?,
            None => None,
        };
    let mut fitted = match tuned {
        Some(fitted) => fitted,
        None => untuned(request, encoder, &table)?.into(),
    };
    for map in std::iter::once(&mut fitted.map).chain(&mut fitted.condensed) {
        if !request.map.options.bias {
            map.basis.links.retain(|(column, _)| *column > 0);
            // Constant inputs leave nothing else, and a map must have a feature.
            if map.width() == 0 {
                map.basis.links.push((0, 0.0));
            }
        }
    }
    Ok(fitted)
}

/// Random nodes and links, which have never seen the target.
fn untuned(request: &Request, encoder: Encoder, table: &Table) -> Result<FittedMap> {
    if encoder.inputs.is_empty() {
        return Ok(FittedMap::of(encoder, Basis { links: vec![(0, BIAS)], ..Basis::default() }));
    }
    let mut extras = inputs::extras(&encoder, request)?;
    extras.retain(|own| !matches!(own, inputs::Extra::Positions(_)));
    let layout = Layout::new(&encoder, extras);
    let response = Response::plain(Matrix::zeros(table.len(), 1), vec![1.0; table.len()]);
    let nodes = request
        .map
        .options
        .nodes
        .unwrap_or(pool::untuned_nodes(request.survey.rows, encoder.inputs.len()));
    let rows = Encoded { inputs: encoder.encode(table)?, response };
    let drawn = Tuner::new(encoder, &rows.response, None).draw(nodes, &rows, &mut request.rng());
    let mut basis = layout.blocks(drawn, true).basis;
    normalize(&mut basis, &layout.encoder, table)?;
    Ok(FittedMap::of(layout.encoder, basis))
}

/// `table` holds the distinct rows. `None` if no regression on them can be solved.
fn tuned(
    request: &Request,
    mut encoder: Encoder,
    table: &Table,
    response: &Response,
    repeats: &Repeats,
) -> Result<Option<Fitted>> {
    let rng = &mut request.rng();
    let reports = Cell::new(0);
    let report = || {
        let done = reports.replace(reports.get() + 1);
        request.context.report(Stage::Features, done.min(REPORTS), REPORTS)
    };
    let folds = sample::folds(request, &encoder, repeats)?;
    let budget = &Budget::new(request.context.effort, response.classes > 0);
    let (mut sample, order) = Sample::new(
        table.clone(),
        response.merged(repeats, request.weight_unit),
        &folds,
        budget.tuning_rows,
        rng,
    )?;
    let nodes = request.map.options.nodes;
    let discount_outliers = |sample: &mut Sample, tuner: &Tuner| -> Result<()> {
        if sample.response.expects_outliers() {
            let rows = sample.encoded(&tuner.encoder)?;
            let basis = tuner.draw(budget.trial_nodes.min(rows.len()), &rows, &mut request.rng());
            sample.response.discount_outliers(&basis.apply(&rows.inputs, Precision::Double));
        }
        Ok(())
    };
    let untuned = Tuner::new(encoder.clone(), &sample.response, None);
    discount_outliers(&mut sample, &untuned)?;
    start::add_cycles(&mut encoder, &sample, rng)?;

    let mut tuner =
        start::tuner(&encoder, &sample.seen(), request, table, budget.trial_nodes, rng)?;
    let most = nodes.unwrap_or(pool::most_nodes(sample.len(), encoder.inputs.len()));
    tuner.tune(
        &sample.seen().encoded(&tuner.encoder)?,
        most.min(budget.trial_nodes),
        budget.evaluations,
        rng,
        &report,
    )?;
    discount_outliers(&mut sample, &tuner)?;
    let mut layout = Layout::new(&tuner.encoder, inputs::extras(&tuner.encoder, request)?);
    let seen = sample.seen().encoded(&layout.encoder)?;
    let unseen = sample.unseen().encoded(&tuner.encoder)?;
    let learnt = metric::learn(tuner.scopes(), most.min(budget.trial_cones), [&seen, &unseen], rng);

    let rows = sample.encoded(&layout.encoder)?;
    layout.weigh_lines(&tuner, &rows, rng);
    let pool =
        Recipe { layout: &layout, tuner, learnt: &learnt, nodes, budget }.pool(&seen, &rows, rng);
    let Some(regressions) = Regressions::new(request, budget, pool, &rows, &sample.folds) else {
        return Ok(None);
    };
    let leverage = regressions.leverage;
    let assembly =
        Assembly { request, layout, learnt, sample: &sample, folds, budget, report: &report };
    let Finished { map, condensed, scores } = assembly.finish(regressions, rows, rng)?;

    let mut residuals = vec![0.0; table.len()];
    for (position, row) in order.into_iter().enumerate() {
        residuals[row] = sample.response.targets[(position, 0)] - scores.features[(position, 0)];
    }
    let held_out = HeldOut {
        residuals: repeats.groups.iter().map(|&group| residuals[group]).collect(),
        leverage,
        linear_error: scores.linear_error(&sample.response),
    };
    Ok(Some(Fitted { map, condensed, held_out: Some(held_out) }))
}

/// Scales all features but the bias so that their variances over the rows sum to 1. A prior with
/// sd s on the weights then lets the function vary by about s, at any number of nodes.
fn normalize(basis: &mut Basis, encoder: &Encoder, table: &Table) -> Result<()> {
    const ROWS: usize = 1_000;
    let features = basis
        .apply(&encoder.encode(&table.take(evenly_spaced(table.len(), ROWS)))?, Precision::Double);
    let total: f64 = features.columns().map(variance).sum();
    basis.scale_all_but_bias(if total > 0.0 { total.sqrt().recip() } else { 1.0 });
    Ok(())
}
