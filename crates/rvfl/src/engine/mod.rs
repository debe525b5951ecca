//! Picks an engine from the model's structure, and runs it.

mod advi;
pub(crate) mod baseline;
pub(crate) mod closed_form;
mod geometry;
mod map;
mod mixing;
mod nuts;
mod prior;

pub(crate) use prior::sample_prior;

use crate::density::Density;
use crate::error::fail;
use crate::fit::{Diagnostics, Posterior};
use crate::options::AdviOptions;
use crate::schema::Training;
use crate::{Engine, Options, Result};
use closed_form::{MAX_WEIGHTS, Regression, Structure};
use rvfl_lang::Axis;

/// What every engine returns.
pub(crate) struct Outcome {
    pub posterior: Posterior,
    pub diagnostics: Diagnostics,
    pub warnings: Vec<String>,
}

/// With more levels than this, ADVI's diagonal blocks beat dense linear algebra.
const MOST_LEVELS_IN_CLOSED_FORM: usize = 4_000;

pub(crate) fn run(training: &Training, options: &Options) -> Result<Outcome> {
    let (program, schema) = (training.program, &training.schema);
    let has_advi_options = options.advi != AdviOptions::default();
    let (engine, structure, reason) = match (options.engine, closed_structure(training, options)) {
        (Some(engine), _) if has_advi_options && engine != Engine::Advi => {
            fail!(Usage, "ADVI's options do not apply to the engine `{engine}`")
        }
        (Some(Engine::ClosedForm), Err(obstacle)) => {
            fail!(Model, "this model has no closed form: {obstacle}")
        }
        (Some(engine), structure) => (engine, structure.ok(), "it was asked for".to_owned()),
        (None, _) if has_advi_options => (Engine::Advi, None, "its options were given".to_owned()),
        (None, Ok(structure)) => (
            Engine::ClosedForm,
            Some(structure),
            "the model is linear and Gaussian in its weights".to_owned(),
        ),
        (None, Err(obstacle)) => (Engine::Advi, None, obstacle),
    };
    let density = || Density::new(program, schema, training.labelled().table()?);
    let mut outcome = match (engine, structure) {
        (Engine::ClosedForm, Some(structure)) => {
            let regression = Regression::new(program, schema, &structure);
            regression.solve(regression.gather(
                &training.labelled(),
                training.survey.rows,
                options,
            )?)?
        }
        (Engine::Map, _) => map::fit(&density()?, options)?,
        (Engine::Nuts, _) => nuts::fit(&density()?, options)?,
        _ => advi::fit(&density()?, options)?,
    };
    outcome.diagnostics.reason = reason;
    Ok(outcome)
}

/// The model's closed form, or why it has none that is practical.
fn closed_structure(training: &Training, options: &Options) -> Result<Structure, String> {
    let (structure, layout) =
        (Structure::recognize(training.program)?, training.schema.layout(training.program));
    let count = |is_counted: fn(Axis) -> bool| -> usize {
        let weights = structure
            .weights
            .iter()
            .filter(|weight| is_counted(training.program.parameters[weight.parameter].shape.axis));
        weights.map(|weight| layout.range(weight.parameter).len()).sum()
    };
    match (count(|_| true), count(|axis| matches!(axis, Axis::Levels(_)))) {
        (weights, _) if weights > MAX_WEIGHTS => {
            Err(format!("it has {weights} weights, and the closed form's limit is {MAX_WEIGHTS}"))
        }
        (_, levels) if levels > MOST_LEVELS_IN_CLOSED_FORM && options.engine.is_none() => {
            Err(format!("{levels} levels would make the closed form slow"))
        }
        _ => Ok(structure),
    }
}
