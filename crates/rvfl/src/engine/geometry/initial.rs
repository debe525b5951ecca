//! A first point where the density is finite, with the noise on the target's own scale.

use super::Roles;
use crate::Result;
use crate::density::{Density, Site};
use crate::distribution::Distribution;
use crate::eval::{Array, broadcast};
use crate::optimize::{Search, maximize};
use crate::random::{Rng, noise};
use rvfl_lang::Support;
use rvfl_linalg::Matrix;

const RANDOM_TRIES: usize = 60;

pub(super) fn point(density: &Density, roles: &Roles, rng: &mut Rng) -> Result<Vec<f64>> {
    let typical = typical_of_priors(density);
    let mut point = typical.clone();
    for attempt in 0..=RANDOM_TRIES {
        if density.evaluate(&point).is_finite(0) {
            // A count's or a Gamma's shape has no units, and fitted to a wrong mean it would collapse.
            let distribution = density
                .program
                .observation
                .as_ref()
                .map(|observation| Distribution::new(&observation.law));
            let has_units = distribution.is_none_or(|known| {
                known.is_some_and(|known| !known.is_discrete && !known.locations().is_empty())
            });
            return if has_units {
                fit_noise(density, roles, point.into_values())
            } else {
                Ok(point.into_values())
            };
        }
        // Positive nudges suit an sd or a rate with a prior on the whole line; then try anything.
        let size = 0.1 * 4.0_f64.powi((attempt % 12) as i32);
        point = noise(typical.rows(), 1, rng);
        point.values_mut().iter_mut().zip(typical.values()).enumerate().for_each(
            |(coordinate, (value, typical))| {
                let is_free = density.program.parameters[density.layout.owner(coordinate)]
                    .log_jacobian
                    .is_none();
                *value = typical
                    + if is_free { size } else { (1.0 + size).ln() }
                        * if attempt < 24 { value.abs() } else { *value };
            },
        );
    }
    Err(density.blame(&typical, "at the start, or at any other point tried"))
}

/// Each parameter in the bulk of its prior, given those before it.
fn typical_of_priors(density: &Density) -> Matrix {
    let mut point = Matrix::zeros(density.layout.len(), 1);
    for (index, parameter) in density.program.parameters.iter().enumerate() {
        let Some(distribution) = Distribution::new(&parameter.prior) else { continue };
        let nodes = parameter.prior.arguments();
        let known = if nodes.iter().any(|&node| density.program.nodes[node].is_random) {
            density.layout.split(&point)
        } else {
            Vec::new()
        };
        let arguments =
            density.evaluator(density.frames.of(parameter.shape.axis), &known).values(&nodes);
        let typical = Array::from_fn(
            broadcast(arguments.iter().map(|argument| argument.dims)),
            |entry, class, _| {
                let [value, _] = distribution.bulk(
                    &arguments
                        .iter()
                        .map(|argument| argument.at(entry, class, 0))
                        .collect::<Vec<_>>(),
                );
                let free = match parameter.prior.support() {
                    Support::Positive => value.ln(),
                    _ if parameter.log_jacobian.is_some() => 0.0,
                    _ => value,
                };
                if free.is_finite() { free } else { 0.0 }
            },
        );
        density.layout.write(index, &typical, &mut point);
    }
    point
}

/// Fits the likelihood's own scales. The weights' priors stay out of it: with every
/// weight at its prior mean, they would shrink their own scales to nothing.
fn fit_noise(density: &Density, roles: &Roles, mut point: Vec<f64>) -> Result<Vec<f64>> {
    let factors = density.program.factors.iter().map(|factor| factor.value);
    let read = density
        .program
        .parameters_in(&factors.chain(density.program.row_terms()).collect::<Vec<_>>());
    let noise_scales = roles
        .globals
        .iter()
        .filter(|global| read.contains(&global.parameter) && !global.multiplies);
    let scales: Vec<usize> = noise_scales.map(|global| global.coordinates.start).collect();
    let is_global = |site: &Site| !matches!(site, Site::Prior(parameter) if roles.globals.iter().all(|global| global.parameter != *parameter));
    let sites: Vec<Site> = density.sites.iter().copied().filter(is_global).collect();
    let start = scales.iter().map(|&scale| point[scale]).collect();
    let mut objective = |values: &[f64]| {
        scales.iter().zip(values).for_each(|(&scale, &value)| point[scale] = value);
        let evaluation = density.evaluate_sites(&Matrix::column(point.clone()), &sites);
        Ok((
            evaluation.values[0],
            scales.iter().map(|&scale| evaluation.gradients[(scale, 0)]).collect(),
        ))
    };
    let best = maximize(
        &mut objective,
        start,
        &Search { evaluations: 100, tolerance: 0.05, longest_step: 2.0 },
    )?;
    scales.iter().zip(best.point).for_each(|(&scale, value)| point[scale] = value);
    Ok(point)
}
