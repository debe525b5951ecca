//! Draws from the priors alone, each parameter given those before it.

use crate::posterior::Posterior;
use crate::{Diagnostics, Engine, Outcome};
use rvfl_core::random::{Rng, noise};
use rvfl_core::stats::sorted;
use rvfl_core::{Context, Result, fail};
use rvfl_lang::{Axis, Law, NodeId, Program};
use rvfl_linalg::{Analysis, Matrix, Sparse};
use rvfl_model::distribution::Distribution;
use rvfl_model::eval::{Evaluator, Space};
use rvfl_model::field::Field;
use rvfl_model::number::Array;
use rvfl_model::plan::Plan;

pub fn sample_prior(plan: &Plan, draws: usize, context: &Context) -> Result<Outcome> {
    let Plan { program, layout, frames, .. } = plan;
    if let Some(factor) = program.factors.first() {
        fail!(
            Model,
            "`{}` changes the prior, so it cannot be drawn from directly",
            factor.statement
        );
    }
    let rng = &mut context.rng("prior");
    let mut points = Matrix::zeros(layout.size(), draws.max(1));
    let mut drawn: Vec<Array> = Vec::new();
    for (index, parameter) in program.parameters.iter().enumerate() {
        let is_proper = !parameter.prior.is_improper();
        if let (Law::Process { index: process, arguments, .. }, true) =
            (&parameter.prior, is_proper)
        {
            let arguments = Evaluator::new(program, frames.of(Axis::Scalar), &drawn, Space::Model)
                .values(arguments);
            let Some(values) =
                of_field(&plan.schema.fields[*process], &arguments, points.cols(), rng)
            else {
                fail!(
                    Numerical,
                    "`{}` cannot be drawn from; the priors above it are too vague",
                    parameter.statement
                );
            };
            drawn.push(values);
            continue;
        }
        let Some(distribution) = Distribution::new(&parameter.prior).filter(|_| is_proper) else {
            fail!(Model, "`{}` is improper, so it cannot be drawn from", parameter.statement);
        };
        let arguments =
            Evaluator::new(program, frames.of(parameter.shape.axis), &drawn, Space::Model)
                .values(&parameter.prior.arguments());
        let [entries, classes] = layout.sizes[index];
        let mut values = Array::from_fn([entries, classes, points.cols()], |entry, class, draw| {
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
        // Independent draws, kept in order, are the order statistics.
        if parameter.shape.axis == Axis::Thresholds {
            let in_order = values.values().chunks(entries).flat_map(|own| sorted(own.to_vec()));
            values = Array::new(values.dims, in_order.collect());
        }
        drawn.push(values);
        // So are the entries of an `Ordered` vector, each of which is bounded by the one before.
        for later in (1..=index).rev().take_while(|&later| is_above_previous(program, later)) {
            let [least, most] =
                [f64::min, f64::max].map(|pick| drawn[later - 1].zip(&drawn[later], pick));
            (drawn[later - 1], drawn[later]) = (least, most);
        }
    }
    drawn.iter().enumerate().for_each(|(index, values)| layout.write(index, values, &mut points));
    let diagnostics = Diagnostics {
        reason: "these are draws from the priors".into(),
        converged: true,
        trustworthy: true,
        ..Diagnostics::new(Engine::Prior)
    };
    Ok(Outcome::new(Posterior::Draws(points), diagnostics, Vec::new()))
}

/// Whether its bound reads the parameter before it, though its prior does not.
fn is_above_previous(program: &Program, index: usize) -> bool {
    let parameter = &program.parameters[index];
    let bound: Vec<NodeId> = program.nodes[parameter.value].op.operands().collect();
    let reads_previous = |roots: &[NodeId]| program.parameters_in(roots).contains(&(index - 1));
    reads_previous(&bound) && !reads_previous(&parameter.prior.arguments())
}

/// A process's coordinates, by a factor of its precision in each draw. `None` if one is singular.
fn of_field(field: &Field, arguments: &[Array], draws: usize, rng: &mut Rng) -> Option<Array> {
    let (strengths, transposed) = (field.strengths(arguments, draws), field.residuals.t());
    let upper = |draw: usize| {
        let precision = field
            .residuals
            .scaled(|residual| strengths.at(field.strength_of[residual], 0, draw))
            .times(&transposed);
        Sparse::new(
            field.size(),
            field.size(),
            precision.entries().filter(|(row, col, _)| row <= col),
        )
    };
    let analysis = Analysis::new(upper(0));
    let mut values = Matrix::zeros(field.size(), 0);
    for draw in 0..draws {
        let factor = analysis.factor(upper(draw).values()).ok()?;
        values.append(factor.solve_transposed(noise(field.size(), 1, rng).view()).values());
    }
    Some(values.into())
}
