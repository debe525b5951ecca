//! The curvature that each weight's prior gives it.

use super::Roles;
use super::curvature::Cloud;
use super::roles::{Block, split_arguments};
use crate::density::{Density, Site};
use crate::eval::{Linear, Value};
use rvfl_lang::{Binary, Law};
use rvfl_linalg::Matrix;

/// How far, in sds, the secant reaches on each side.
const REACH: f64 = 1.5;

/// Minus the second derivative of the prior by each entry of a parameter, at each of `centres`.
/// It is a secant across the cloud: exact for a Normal, and sensible across a kink.
pub(super) fn secants(
    density: &Density,
    parameter: usize,
    cloud: &Cloud,
    centres: &[Vec<f64>],
) -> Vec<Vec<f64>> {
    let range = density.layout.range(parameter);
    let steps: Vec<f64> = range.clone().map(|coordinate| REACH * cloud.sd(coordinate)).collect();
    let points = Matrix::from_fn(cloud.centre.len(), 2 * centres.len(), |i, j| {
        centres[j / 2][i]
            + if range.contains(&i) { steps[i - range.start] * [-1.0, 1.0][j % 2] } else { 0.0 }
    });
    let gradients = density.evaluate_sites(&points, &[Site::Prior(parameter)]).gradients;
    let secant = |centre: usize, i: usize| {
        // Far out in a heavy tail the curvature is negative, but its size still sets the scale.
        let secant = ((gradients[(i, 2 * centre)] - gradients[(i, 2 * centre + 1)])
            / (2.0 * steps[i - range.start]))
            .abs();
        if secant.is_finite() { secant } else { 0.0 }
    };
    (0..centres.len()).map(|centre| range.clone().map(|i| secant(centre, i)).collect()).collect()
}

/// One parameter's prior as a sum of weighted squares.
pub(super) struct PriorCurvature {
    pub parameter: usize,
    pub weights: Vec<f64>,
    /// The parameter minus its prior's location, where that depends on other weights.
    residual: Option<(Linear, Vec<usize>)>,
}

/// What a prior contributes to one block.
pub(super) enum PriorRows {
    /// Positions in the block, with their curvatures.
    Diagonal(Vec<(usize, f64)>),
    /// Rows to be squared, with their weights.
    Dense(Matrix, Vec<f64>),
}

impl PriorCurvature {
    pub fn all(density: &Density, roles: &Roles, cloud: &Cloud) -> Vec<Self> {
        let program = density.program;
        let parameters = Linear::parameters(&density.layout, &cloud.centre, |parameter| {
            roles.weights.contains(&parameter)
        });
        let one = |&index: &usize| {
            let parameter = &program.parameters[index];
            let locations = split_arguments(&parameter.prior).0;
            let parents = roles.weights_in(program, &locations);
            let residual = (matches!(parameter.prior, Law::Family(..)) && !parents.is_empty())
                .then(|| {
                    let location = density
                        .evaluator(density.frames.of(parameter.shape.axis), &parameters)
                        .value(locations[0]);
                    (parameters[index].binary(Binary::Subtract, &location), parents)
                });
            Self {
                parameter: index,
                weights: secants(density, index, cloud, std::slice::from_ref(&cloud.centre))
                    .remove(0),
                residual,
            }
        };
        roles.weights.iter().map(one).collect()
    }

    pub fn rows(&self, density: &Density, block: &Block) -> Option<PriorRows> {
        let (layout, columns) = (&density.layout, &block.columns);
        match &self.residual {
            Some((residual, parents))
                if !block.is_diagonal
                    && parents.iter().any(|parent| block.parameters.contains(parent)) =>
            {
                let [entries, classes] = layout.sizes[self.parameter];
                let parts: Vec<Matrix> = (0..classes)
                    .map(|class| residual.jacobian(entries, class, layout, columns))
                    .collect();
                Some(PriorRows::Dense(
                    Matrix::stacked(&parts.iter().collect::<Vec<_>>()),
                    self.weights.clone(),
                ))
            }
            _ if block.parameters.contains(&self.parameter) => {
                let own = layout.range(self.parameter).zip(&self.weights);
                Some(PriorRows::Diagonal(
                    own.filter_map(|(coordinate, &weight)| {
                        Some((columns.position(coordinate)?, weight))
                    })
                    .collect(),
                ))
            }
            _ => None,
        }
    }
}
