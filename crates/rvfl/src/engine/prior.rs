//! Draws from the priors alone, each parameter given those before it.

use super::Outcome;
use crate::distribution::Distribution;
use crate::error::fail;
use crate::eval::{Array, Evaluator, Space};
use crate::fit::{Diagnostics, Posterior};
use crate::random::stream;
use crate::schema::Training;
use crate::{Engine, Options, Result};
use rvfl_lang::Law;
use rvfl_linalg::Matrix;

pub(crate) fn sample_prior(
    training: &Training,
    draws: usize,
    options: &Options,
) -> Result<Outcome> {
    let (program, schema) = (training.program, &training.schema);
    if let Some(factor) = program.factors.first() {
        fail!(
            Model,
            "`{}` changes the prior, so it cannot be drawn from directly",
            factor.statement
        );
    }
    let (layout, frames, rng) =
        (schema.layout(program), schema.frames(program)?, &mut stream(options.seed, "prior", 0));
    let (mut points, mut drawn) = (Matrix::zeros(layout.len(), draws.max(1)), Vec::<Array>::new());
    for (index, parameter) in program.parameters.iter().enumerate() {
        let is_proper = !matches!(parameter.prior, Law::Family(family, _) if family.is_improper());
        let Some(distribution) = Distribution::new(&parameter.prior).filter(|_| is_proper) else {
            fail!(Model, "`{}` is improper, so it cannot be drawn from", parameter.statement);
        };
        let arguments =
            Evaluator::new(program, frames.of(parameter.shape.axis), &drawn, Space::Model)
                .values(&parameter.prior.arguments());
        let [entries, classes] = layout.sizes[index];
        let values = Array::from_fn([entries, classes, points.cols()], |entry, class, draw| {
            distribution.sample(
                &arguments
                    .iter()
                    .map(|argument| argument.at(entry, class, draw))
                    .collect::<Vec<_>>(),
                rng,
            )
        });
        if !values.values().iter().all(|value| value.is_finite()) {
            fail!(
                Numerical,
                "`{}` gave draws that are not finite; the priors above it are too vague to simulate from",
                parameter.statement
            );
        }
        layout.write(index, &values, &mut points);
        drawn.push(values);
    }
    Ok(Outcome {
        posterior: Posterior::Draws(points),
        diagnostics: Diagnostics::new(Engine::Nuts),
        warnings: Vec::new(),
    })
}
