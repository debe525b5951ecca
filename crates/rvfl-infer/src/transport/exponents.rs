//! How the curvature changes with the scales, as exponents found by finite differences.

use crate::density::Density;
use crate::newton::curvature::{Neighbourhood, information};
use rvfl_linalg::{Matrix, dot};
use rvfl_model::plan::{Scale, Term, locations};

/// The step in a scale's unconstrained coordinate.
const STEP: f64 = 0.2;
/// A precision goes as the square of a scale. Far beyond that, the difference is an accident.
const LARGEST_EXPONENT: f64 = 8.0;

/// Probes the effect of one scale.
pub(super) struct Probe<'a> {
    density: &'a Density<'a>,
    scale: &'a Scale,
    centre: &'a [f64],
    draws: &'a Matrix,
    /// For each parameter, the exponent that keeps the likelihood's sensitivity to it constant.
    /// It is −1 for `z` along `tau` in `tau * z`.
    pub gains: Vec<f64>,
}

/// The slope of a log across both steps; zero where that means nothing.
fn exponent(at: impl Fn(f64) -> f64) -> f64 {
    let exponent = (at(STEP) / at(-STEP)).ln() / (2.0 * STEP);
    if (1e-3..LARGEST_EXPONENT).contains(&exponent.abs()) { exponent } else { 0.0 }
}

impl<'a> Probe<'a> {
    pub fn new(
        density: &'a Density,
        scale: &'a Scale,
        centre: &'a [f64],
        draws: &'a Matrix,
    ) -> Self {
        let plan = density.plan;
        let mut probe =
            Self { density, scale, centre, draws, gains: vec![0.0; plan.program.parameters.len()] };
        let mut gains = probe.gains.clone();
        for &weight in plan
            .weights
            .iter()
            .filter(|&&weight| scale.multiplies && plan.layout.sizes[weight][0] > 1)
        {
            gains[weight] = -exponent(|step| probe.sensitivity(weight, step));
        }
        probe.gains = gains;
        probe
    }

    /// How far the likelihood's locations move when one parameter takes its first draw.
    fn sensitivity(&self, weight: usize, step: f64) -> f64 {
        let plan = self.density.plan;
        let mut points = Matrix::column(self.centre.to_vec());
        points.append(self.centre);
        let range = plan.layout.range(weight);
        points.col_mut(1)[range.clone()].copy_from_slice(&self.draws.col(0)[range]);
        let parameters = plan.layout.arrays(&self.moved(points, step));
        let nodes: Vec<_> = plan.likelihoods().flat_map(locations).collect();
        let values = plan.evaluator(&self.density.frame, &parameters).values(&nodes);
        let gaps = |values: &rvfl_model::number::Array| -> Vec<f64> {
            let lanes = (0..values.dims[1])
                .flat_map(|class| values.lane(class, 0).iter().zip(values.lane(class, 1)));
            lanes.map(|(a, b)| a - b).collect()
        };
        values.iter().map(gaps).map(|gaps| dot(&gaps, &gaps)).sum::<f64>().sqrt()
    }

    fn moved(&self, mut points: Matrix, step: f64) -> Matrix {
        points.change_columns(&|_, point| {
            point[self.scale.coordinates.clone()].iter_mut().for_each(|scale| *scale += step);
            for (parameter, gain) in self.gains.iter().enumerate().filter(|(_, gain)| **gain != 0.0)
            {
                let factor = (gain * step).exp();
                point[self.density.plan.layout.range(parameter)]
                    .iter_mut()
                    .for_each(|weight| *weight *= factor);
            }
        });
        points
    }

    /// The exponent of these terms' curvature, with the gains applied.
    pub fn of(&self, terms: &[&Term]) -> f64 {
        let is_moved =
            |&parameter: &usize| parameter == self.scale.parameter || self.gains[parameter] != 0.0;
        if !terms.iter().flat_map(|term| &term.parameters).any(is_moved) {
            return 0.0;
        }
        exponent(|step| {
            let centre = self.moved(Matrix::column(self.centre.to_vec()), step).into_values();
            let around =
                Neighbourhood { centre, draws: Some(self.moved(self.draws.clone(), step)) };
            information(self.density, terms.iter().copied(), &around)
        })
    }
}
