//! How the curvature changes with the scales, as exponents found by finite differences.

use super::Roles;
use super::curvature::{Cloud, information};
use super::prior_curvature::secants;
use super::roles::{Direction, split_arguments};
use crate::density::Density;
use crate::eval::Linear;

/// The step in a scale's unconstrained coordinate.
const STEP: f64 = 0.2;

/// A weight is its working value times exp(exponent · the change in a scale).
#[derive(Debug, Clone, Copy)]
pub(super) struct Gain {
    pub weight: usize,
    pub scale: usize,
    pub exponent: f64,
}

/// Probes the effect of one direction of the scales.
pub(super) struct Probe<'a> {
    density: &'a Density<'a>,
    roles: &'a Roles,
    direction: &'a Direction,
    cloud: &'a Cloud,
    /// For each parameter, the exponent that keeps the likelihood's sensitivity to it constant.
    /// It is −1 for `z` along `tau` in `tau * z`, which undoes a model's own non-centring.
    pub gains: Vec<f64>,
}

/// The slope of a log across both steps; zero where that means nothing.
fn exponent([behind, ahead]: [f64; 2]) -> f64 {
    Some((ahead / behind).ln() / (2.0 * STEP))
        .filter(|exponent| exponent.abs() < 8.0)
        .unwrap_or(0.0)
}

impl<'a> Probe<'a> {
    pub fn new(
        density: &'a Density,
        roles: &'a Roles,
        direction: &'a Direction,
        cloud: &'a Cloud,
    ) -> Self {
        let mut probe = Self {
            density,
            roles,
            direction,
            cloud,
            gains: vec![0.0; density.program.parameters.len()],
        };
        let Some(observation) =
            density.program.observation.as_ref().filter(|_| direction.multiplies)
        else {
            return probe;
        };
        let (rows, locations) = (density.block(0), split_arguments(&observation.law).0);
        let sides = [-STEP, STEP].map(|step| {
            let parameters = Linear::parameters(
                &density.layout,
                &probe.moved(&cloud.centre, step),
                |parameter| roles.weights.contains(&parameter),
            );
            density.evaluator(&rows.frame, &parameters).values(&locations)
        });
        for &weight in roles.weights.iter().filter(|&&weight| density.layout.sizes[weight][0] > 1) {
            probe.gains[weight] = -exponent(
                sides
                    .each_ref()
                    .map(|side| side.iter().map(|location| location.sensitivity(weight)).sum()),
            );
        }
        probe
    }

    fn moved(&self, point: &[f64], step: f64) -> Vec<f64> {
        let mut moved = point.to_vec();
        moved[self.direction.coordinates.clone()].iter_mut().for_each(|scale| *scale += step);
        for (parameter, gain) in self.gains.iter().enumerate().filter(|(_, gain)| **gain != 0.0) {
            moved[self.density.layout.range(parameter)]
                .iter_mut()
                .for_each(|weight| *weight *= (gain * step).exp());
        }
        moved
    }

    /// The exponent of a weight's prior curvature, in working values.
    pub fn of_prior(&self, weight: usize) -> f64 {
        let program = self.density.program;
        let mut own = 0.0;
        if program
            .parameters_in(&program.parameters[weight].prior.arguments())
            .contains(&self.direction.parameter)
        {
            let secants = secants(
                self.density,
                weight,
                self.cloud,
                &[-STEP, STEP].map(|step| self.moved(&self.cloud.centre, step)),
            );
            own = crate::stats::mean(
                &secants[0]
                    .iter()
                    .zip(&secants[1])
                    .map(|(&behind, &ahead)| exponent([behind, ahead]))
                    .collect::<Vec<_>>(),
            );
        }
        own + 2.0 * self.gains[weight]
    }

    /// The exponent of the likelihood's curvature, in working values.
    pub fn of_likelihood(&self) -> f64 {
        let program = self.density.program;
        if !program.parameters_in(&program.row_terms()).contains(&self.direction.parameter) {
            return 0.0;
        }
        exponent([-STEP, STEP].map(|step| {
            let mut draws = self.cloud.draws.clone();
            draws.iter_mut().for_each(|draws| {
                draws.change_columns(&|_, draw| draw.copy_from_slice(&self.moved(draw, step)))
            });
            information(
                self.density,
                self.roles,
                &Cloud { centre: self.moved(&self.cloud.centre, step), draws },
            )[1]
        }))
    }
}
