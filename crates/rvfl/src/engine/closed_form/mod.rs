//! B-RVFL and ARD-RVFL: an exact Gaussian over the weights, at the precisions with most evidence.

mod evidence;
mod sparse;
mod statistics;
mod structure;
mod system;

pub(crate) use statistics::{Regression, Statistics};
pub(crate) use structure::{Spread, Structure, is_affine};

use super::Outcome;
use crate::error::fail;
use crate::fit::{Diagnostics, Gaussian, Posterior};
use crate::{Engine, Error, Result};
use evidence::{Block, Unknowns};
use system::{Precisions, Solution};

/// The most weights: the closed form keeps a few square matrices of this size.
pub(crate) const MAX_WEIGHTS: usize = 12_000;
/// A Gamma prior with both arguments below this is taken as flat, which lets ARD prune exactly.
const VAGUE: f64 = 0.011;

impl Regression<'_> {
    pub fn solve(&self, statistics: Statistics) -> Result<Outcome> {
        let (mut precisions, unknowns, prunable) = self.priors(&statistics);
        let undetermined = |weight: usize| {
            let name = self.schema.coordinate_name(self.program, self.columns.coordinates[weight]);
            Error::Numerical(format!(
                "the data do not determine `{name}` apart from the other parameters, and its prior is flat or nearly so; give it a tighter prior"
            ))
        };
        // ARD starts from the noise level of a fit in which its weights share one precision. From
        // a lower one it overfits.
        let mut pooled = unknowns.clone();
        let weights: Vec<usize> = prunable.iter().map(|block| block.weights[0]).collect();
        pooled.blocks.extend(
            prunable.first().map(|first| Block { hyper: first.hyper, weights: weights.clone() }),
        );
        let mut trace = pooled.fit(&statistics, &mut precisions).map_err(undetermined)?;
        if !weights.is_empty() {
            trace = sparse::fit(&statistics, &weights, &unknowns, &mut precisions)
                .map_err(undetermined)?;
        }
        let solution = Solution::new(&statistics, &precisions).map_err(undetermined)?;
        if !solution.log_evidence.is_finite() {
            fail!(
                Numerical,
                "the evidence is not finite at the fitted precisions; rescale the target, as with `standardize(y)`"
            );
        }
        let mut mean = self.origin.clone();
        let active: Vec<usize> =
            solution.active.iter().map(|&weight| self.columns.coordinates[weight]).collect();
        active
            .iter()
            .zip(&solution.mean)
            .for_each(|(&coordinate, shift)| mean[coordinate] += shift);
        for (weight, coordinate) in self.precision_coordinates() {
            mean[coordinate] = precisions.weights[weight];
        }
        if let Some(hyper) = unknowns.noise {
            mean[self.layout.range(hyper.parameter).start] = precisions.noise;
        }
        let warnings = (!trace.converged).then(|| "the precisions were still moving when their updates ran out; try firmer Gamma priors".to_owned());
        let diagnostics = Diagnostics {
            converged: trace.converged,
            trustworthy: trace.converged,
            iterations: trace.values.len(),
            log_evidence: Some(solution.log_evidence),
            trace: trace.values,
            ..Diagnostics::new(Engine::ClosedForm)
        };
        let posterior = Posterior::Gaussian(Box::new(Gaussian {
            mean,
            active,
            root: solution.root,
            statistics,
        }));
        Ok(Outcome { posterior, diagnostics, warnings: warnings.into_iter().collect() })
    }

    /// Each weight whose precision is learned, with that precision's coordinate.
    fn precision_coordinates(&self) -> Vec<(usize, usize)> {
        let mut pairs = Vec::new();
        for weight in &self.structure.weights {
            let Spread::Learned(hyper) = weight.spread else { continue };
            let positions = self
                .layout
                .range(weight.parameter)
                .filter_map(|coordinate| self.columns.position(coordinate));
            pairs.extend(positions.zip(self.layout.range(hyper.parameter).cycle()));
        }
        pairs
    }

    /// Starting precisions, those to learn in blocks, and the weights that ARD may prune.
    fn priors(&self, statistics: &Statistics) -> (Precisions, Unknowns, Vec<Block>) {
        let (moments, width) = (&statistics.moments, self.columns.len());
        // Starts in the data's own units: the prior spans the target, and the noise is a part of it.
        let positive = |value: f64| if value > 0.0 { value } else { 1.0 };
        let start = positive((0..width).map(|weight| moments.sum_of_squares(weight)).sum())
            / positive(moments.sum_of_squares(width))
            / 100.0;
        let noise =
            if let Spread::Learned(hyper) = self.structure.noise { Some(hyper) } else { None };
        let mut precisions = Precisions {
            weights: Vec::new(),
            noise: noise
                .map_or(1.0, |_| 100.0 * statistics.count / positive(moments.scatter(width))),
        };
        for weight in &self.structure.weights {
            let precision = match weight.spread {
                Spread::Flat => 0.0,
                Spread::Known(sd) => self.program.constant(sd).map_or(0.0, |sd| sd.powi(-2)),
                Spread::Learned(_) => start,
            };
            precisions.weights.extend(self.layout.range(weight.parameter).map(|_| precision));
        }
        let mut blocks = std::collections::BTreeMap::<usize, Block>::new();
        for (weight, coordinate) in self.precision_coordinates() {
            let owner = self.layout.owner(self.columns.coordinates[weight]);
            let spread = self
                .structure
                .weights
                .iter()
                .find(|weight| weight.parameter == owner)
                .map(|weight| weight.spread);
            if let Some(Spread::Learned(hyper)) = spread {
                blocks
                    .entry(coordinate)
                    .or_insert(Block { hyper, weights: Vec::new() })
                    .weights
                    .push(weight);
            }
        }
        let is_prunable = |block: &Block| {
            let is_per_feature =
                self.program.parameters[block.hyper.parameter].shape != rvfl_lang::Shape::SCALAR;
            is_per_feature
                && block.weights.len() == 1
                && block.hyper.shape.max(block.hyper.rate) < VAGUE
        };
        let (prunable, blocks): (Vec<Block>, Vec<Block>) =
            blocks.into_values().partition(is_prunable);
        (precisions, Unknowns { blocks, noise }, prunable)
    }
}
