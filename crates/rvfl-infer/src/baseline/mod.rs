//! The papers' point-estimate baselines. They have no posterior, and so no intervals.

mod penalized;

use crate::posterior::Posterior;
use crate::{Baseline, Diagnostics, Engine, Outcome};
use rvfl_core::{Context, Result};
use rvfl_linalg::Matrix;
use rvfl_model::features::{self, Fitter, Response, scn};
use rvfl_model::schema::Training;

/// Fits the baseline's only feature map and its weights; classes are fitted as 0 and 1.
pub fn fit(
    baseline: Baseline,
    training: &mut Training,
    tuned: Fitter,
    context: &Context,
) -> Result<Outcome> {
    let program = training.program;
    let table = training.labelled().table()?;
    training.survey.sample = table.clone();
    let (schema, classes) = (&training.schema, training.schema.classes().len());
    let observed = schema.observe(program, 0, &table)?;
    let targets = match classes {
        0 => Matrix::column(observed),
        _ => Matrix::from_fn(table.len(), classes, |row, class| {
            f64::from(observed[row] == class as f64)
        }),
    };
    let response = Response::plain(targets, schema.row_weights(&table, schema.weights.as_deref())?);
    let (request, warnings) = training.request(0, context)?;
    let mut diagnostics = Diagnostics {
        converged: true,
        trustworthy: true,
        ..Diagnostics::new(Engine::LeastSquares)
    };
    let (map, weights) = if baseline == Baseline::Scn {
        let grown = scn::grow(&request, &response, false)?;
        (diagnostics.reason, diagnostics.iterations, diagnostics.trace) =
            ("the network's own least squares".into(), grown.errors.len(), grown.errors);
        (grown.map, grown.weights)
    } else {
        let map = features::fit(&request, tuned)?.map;
        let (weights, exponent) =
            penalized::fit(baseline, &map, &table, &response, &mut context.rng("baseline"))?;
        diagnostics.reason =
            format!("penalised least squares, with 2^{exponent} chosen by 3-fold cross-validation");
        (map, weights)
    };
    training.schema.maps.push(map);
    Ok(Outcome::new(Posterior::Point(weights.into_values()), diagnostics, warnings))
}
