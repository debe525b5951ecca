//! A first point where the density is finite, with the noise on the target's own scale.

use super::Roles;
use crate::Result;
use crate::density::{Density, Site};
use crate::distribution::Distribution;
use crate::eval::{Array, broadcast};
use crate::optimize::{Search, maximize};
use crate::random::{Rng, noise};
use crate::stats::{arg_max, largest};
use rvfl_lang::{Observation, Support};
use rvfl_linalg::Matrix;

const RANDOM_TRIES: usize = 60;

pub(super) fn point(density: &Density, roles: &Roles, rng: &mut Rng) -> Result<Vec<f64>> {
    let typical = typical_of_priors(density);
    let mut point = typical.clone();
    for attempt in 0..=RANDOM_TRIES {
        if density.evaluate(&point).is_finite(0) {
            let Some(Observation { law, .. }) = &density.program.observation else {
                return fit_noise(density, roles, point.into_values());
            };
            return match Distribution::new(law) {
                Some(known) if !known.is_discrete && !known.locations().is_empty() => {
                    fit_noise(density, roles, point.into_values())
                }
                _ if law.support() == Support::Class => Ok(point.into_values()),
                // A count's or a Gamma's shape has no units, and fitted to a wrong mean it would collapse.
                _ => Ok(fit_level(density, roles, point.into_values())),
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

/// Brings a mean with a log link near the target's level, by steepest ascent with steps of every
/// size. Many powers of ten away, the curvature is no guide.
fn fit_level(density: &Density, roles: &Roles, mut point: Vec<f64>) -> Vec<f64> {
    const ASCENTS: usize = 3;
    const STEP_SIZES: usize = 32;
    for _ in 0..ASCENTS {
        let mut slopes = density.evaluate(&Matrix::column(point.clone())).gradients.into_values();
        roles.scales().into_iter().for_each(|scale| slopes[scale] = 0.0);
        let steepest = largest(slopes.iter().map(|slope| slope.abs()));
        if !steepest.is_normal() {
            break;
        }
        let tried = Matrix::from_fn(point.len(), STEP_SIZES, |i, step| match step {
            0 => point[i],
            _ => point[i] + 32.0 * 0.6_f64.powi(step as i32) * slopes[i] / steepest,
        });
        point = tried.col(arg_max(&density.values(&tried))).to_vec();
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
