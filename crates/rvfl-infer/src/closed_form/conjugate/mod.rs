//! B-RVFL and ARD-RVFL: an exact Gaussian over the weights, given their precisions and the noise's.

mod evidence;
mod integration;
mod sparse;

mod system;

use super::{Statistics, Summation};
use rvfl_core::stats::variance;

use crate::posterior::{ClosedForm, GaussianBlock, Posterior, is_uncertain};
use crate::{Diagnostics, Engine, Outcome};
use evidence::{Block, Unknowns};
use integration::Marginal;
use rvfl_core::{Context, Error, Finding, Result, fail};
use rvfl_lang::Shape;
use rvfl_linalg::{Matrix, Operator, Precision};
use rvfl_model::eval::Columns;
use rvfl_model::plan::{Conjugate, Hyperprior, Plan, Spread};
use std::collections::BTreeMap;
use system::{Precisions, Solution};

/// A Gamma prior with both arguments below this is taken as flat, which lets ARD prune exactly.
const VAGUE: f64 = 0.011;

/// What becomes of the learned precisions. ARD's, one for each weight, are always optimised.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Treatment {
    /// As in Scardapane, Wang and Uncini, with a warning where that matters.
    Optimised,
    /// Their posterior is found, but the weights stay at its mode, as in some fits in format 2.
    Summarised,
    Integrated,
}

/// A plan in closed form.
pub struct Regression<'a> {
    plan: &'a Plan,
    conjugate: &'a Conjugate,
    /// Weights at their prior means, and precisions at 1.
    origin: &'a [f64],
}

/// Where one weight's precision comes from.
enum Source {
    Fixed(f64),
    /// With the precision's coordinate.
    Learned(Hyperprior, usize),
}

impl<'a> Regression<'a> {
    pub fn new(plan: &'a Plan) -> Result<Self> {
        let conjugate = match &plan.conjugate {
            Ok(conjugate) => conjugate,
            Err(obstacle) => fail!(Model, "this model has no closed form: {obstacle}"),
        };
        Ok(Self { plan, conjugate, origin: &conjugate.linear.origin })
    }

    pub fn summation(&self) -> Summation<'a> {
        Summation::new(self.plan, &self.conjugate.linear)
    }

    /// Fits the precisions, and the weights given them.
    pub(super) fn solve(
        &self,
        statistics: Statistics,
        treatment: Treatment,
        context: &Context,
    ) -> Result<Outcome> {
        let mut precisions = self.first_precisions(&statistics);
        let (unknowns, prunable) = self.unknowns();
        // ARD starts from the noise level of a fit in which its weights share one precision. From
        // a lower one it overfits.
        let mut pooled = unknowns.clone();
        let weights: Vec<usize> = prunable.iter().map(|block| block.weights[0]).collect();
        pooled
            .blocks
            .extend(prunable.first().map(|first| Block { weights: weights.clone(), ..*first }));
        let undetermined = |weight| self.undetermined(weight);
        let mut trace = pooled.fit(&statistics, &mut precisions).map_err(undetermined)?;
        if !weights.is_empty() {
            trace = sparse::fit(&statistics, &weights, &unknowns, &mut precisions)
                .map_err(undetermined)?;
        }
        let mut precision_draws = None;
        // A constant target says nothing about its noise, whose posterior is then only the prior's far end.
        if trace.converged && !self.learned().is_empty() && statistics.variation() > 0.0 {
            let marginal = Marginal {
                statistics: &statistics,
                unknowns: &unknowns,
                mode: &precisions,
                shortcut: trace.shortcut.as_ref(),
            };
            precision_draws = marginal.draws(self.precision_draw_count(), treatment, context)?;
        }
        let (mut closed, log_evidence) = self.posterior(statistics, &precisions)?;
        let mut warnings = Vec::new();
        if !trace.converged {
            warnings.push(Finding::PrecisionsUnsettled.into());
        }
        closed.treatment = treatment;
        let has_failed = precision_draws.as_ref().is_some_and(|own| own.has_failed);
        let precision_draws = precision_draws.map(|own| own.values);
        match treatment {
            Treatment::Optimised => warnings.extend(
                precision_draws.filter(is_uncertain).and_then(|own| self.doubt(&closed, &own)),
            ),
            _ => closed.precision_draws = precision_draws,
        }
        if has_failed && closed.is_mixture() {
            warnings.push(Finding::PrecisionsNotIntegrated.into());
        }
        let diagnostics = Diagnostics {
            converged: trace.converged,
            trustworthy: warnings.is_empty(),
            iterations: trace.values.len(),
            log_evidence: Some(log_evidence),
            trace: trace.values,
            ..Diagnostics::new(Engine::ClosedForm)
        };
        Ok(Outcome::new(Posterior::ClosedForm(Box::new(closed)), diagnostics, warnings))
    }

    /// The posterior that had these statistics and this mean, whose precisions are read from it.
    pub fn restore(
        &self,
        statistics: Statistics,
        mean: &[f64],
        treatment: Treatment,
        precision_draws: Option<Matrix>,
    ) -> Result<Posterior> {
        let draws_fit = |draws: &Matrix| {
            draws.rows() == self.learned().len()
                && !draws.values().is_empty()
                && draws.values().iter().all(|own| own.is_normal() && *own > 0.0)
        };
        if mean.len() != self.plan.size() || !precision_draws.iter().all(draws_fit) {
            fail!(Saved, "its posterior does not fit its model");
        }
        let (closed, _) = self.posterior(statistics, &self.precisions_in(mean))?;
        Ok(Posterior::ClosedForm(Box::new(ClosedForm { treatment, precision_draws, ..closed })))
    }

    fn precisions_in(&self, point: &[f64]) -> Precisions {
        let precision = |source| match source {
            Source::Fixed(precision) => precision,
            Source::Learned(_, coordinate) => point[coordinate],
        };
        Precisions {
            weights: self.sources().map(precision).collect(),
            noise: self.noise_coordinate().map_or(1.0, |coordinate| point[coordinate]),
        }
    }

    /// The coordinates of the precisions that can be integrated over; none under ARD.
    pub fn learned(&self) -> Vec<usize> {
        let (unknowns, prunable) = self.unknowns();
        let is_scalar =
            |own: Hyperprior| self.plan.program.parameters[own.parameter].shape == Shape::SCALAR;
        if !(prunable.is_empty() && unknowns.hyperpriors().all(is_scalar)) {
            return Vec::new();
        }
        unknowns.hyperpriors().map(|own| self.plan.layout.range(own.parameter).start).collect()
    }

    /// Those of the weights that are not pruned. Where the precisions are integrated over, a weight's mean moves with
    /// them, and that adds to its variance. It is found to first order.
    pub fn variances(&self, closed: &ClosedForm) -> Vec<f64> {
        /// Enough for the added variance to a tenth.
        const DRAWS: usize = 200;
        let GaussianBlock { columns, root } = &closed.weights;
        let mut variances = root.variances();
        let Some(draws) =
            closed.precision_draws.as_ref().filter(|_| closed.treatment == Treatment::Integrated)
        else {
            return variances;
        };
        let (learned, count) = (self.learned(), draws.cols().min(DRAWS));
        let change = |coordinate: Option<usize>, draw: usize| {
            let row = learned.iter().position(|learned| Some(*learned) == coordinate);
            row.map_or(0.0, |row| (draws[(row, draw)] / closed.mean[learned[row]]).ln())
        };
        // Only a prior's precision relative to the noise's moves the mean.
        let sources: Vec<Source> = self.sources().collect();
        let pulls = Matrix::from_fn(sources.len(), count, |weight, draw| {
            let (precision, coordinate) = match sources[weight] {
                Source::Fixed(precision) => (precision, None),
                Source::Learned(_, coordinate) => (closed.mean[coordinate], Some(coordinate)),
            };
            let place = columns.coordinates[weight];
            precision
                * (closed.mean[place] - self.origin[place])
                * (change(coordinate, draw) - change(self.noise_coordinate(), draw))
        });
        let root = root.operator(Precision::Double);
        let moves = root.apply(root.apply_transposed(pulls.view()).view());
        variances
            .iter_mut()
            .enumerate()
            .for_each(|(weight, sum)| *sum += variance(&moves.row(weight)));
        variances
    }

    /// With the log evidence.
    fn posterior(
        &self,
        statistics: Statistics,
        precisions: &Precisions,
    ) -> Result<(ClosedForm, f64)> {
        let solution =
            Solution::new(&statistics, precisions).map_err(|weight| self.undetermined(weight))?;
        if !solution.log_evidence.is_finite() {
            fail!(
                Numerical,
                "the evidence is not finite at the fitted precisions; rescale the target, as with `standardize(y)`"
            );
        }
        let mut mean = self.origin.to_vec();
        let active: Vec<usize> = solution
            .active
            .iter()
            .map(|&weight| self.conjugate.linear.columns.coordinates[weight])
            .collect();
        active
            .iter()
            .zip(&solution.mean)
            .for_each(|(&coordinate, shift)| mean[coordinate] += shift);
        for (source, &precision) in self.sources().zip(&precisions.weights) {
            if let Source::Learned(_, coordinate) = source {
                mean[coordinate] = precision;
            }
        }
        self.noise_coordinate()
            .into_iter()
            .for_each(|coordinate| mean[coordinate] = precisions.noise);
        let columns = Columns::new(active, solution.root.partition(), &self.plan.layout);
        let closed = ClosedForm {
            mean,
            weights: GaussianBlock { columns, root: solution.root },
            statistics,
            treatment: Treatment::Optimised,
            precision_draws: None,
            // Equation (19), at its fixed point.
            residual_freedom: precisions.noise * solution.squared_residuals,
        };
        Ok((closed, solution.log_evidence))
    }

    fn undetermined(&self, weight: usize) -> Error {
        let name = self.plan.coordinate_name(self.conjugate.linear.columns.coordinates[weight]);
        Error::Numerical(format!(
            "the data do not determine `{name}` apart from the other parameters, and its prior is flat or nearly so; give it a tighter prior"
        ).into())
    }

    fn noise(&self) -> Option<Hyperprior> {
        if let Spread::Learned(hyperprior) = self.conjugate.noise { Some(hyperprior) } else { None }
    }

    fn noise_coordinate(&self) -> Option<usize> {
        self.noise().map(|hyperprior| self.plan.layout.range(hyperprior.parameter).start)
    }

    /// For each column of the design.
    fn sources(&self) -> impl Iterator<Item = Source> {
        let layout = &self.plan.layout;
        self.conjugate.linear.columns.coordinates.iter().map(move |&coordinate| {
            let owner = layout.owner(coordinate);
            match self.conjugate.weight(owner).expect("the columns are weights").spread {
                Spread::Flat => Source::Fixed(0.0),
                Spread::Known(sd) => {
                    Source::Fixed(self.plan.program.constant(sd).map_or(0.0, |sd| sd.powi(-2)))
                }
                Spread::Learned(hyperprior) => {
                    let own = layout.range(hyperprior.parameter);
                    Source::Learned(
                        hyperprior,
                        own.start + (coordinate - layout.range(owner).start) % own.len(),
                    )
                }
            }
        })
    }

    /// In the data's own units: the prior spans the target, and the noise is a part of it.
    fn first_precisions(&self, statistics: &Statistics) -> Precisions {
        let positive = |value: f64| if value > 0.0 { value } else { 1.0 };
        let mut squares = statistics.gram.diagonal();
        let energy = squares.remove(statistics.response());
        let learned = positive(squares.iter().sum()) / positive(energy) / 100.0;
        Precisions {
            weights: self
                .sources()
                .map(|source| if let Source::Fixed(known) = source { known } else { learned })
                .collect(),
            noise: self
                .noise()
                .map_or(1.0, |_| 100.0 * statistics.count / positive(statistics.variation())),
        }
    }

    /// The precisions to learn in blocks, and the weights that ARD may prune.
    fn unknowns(&self) -> (Unknowns, Vec<Block>) {
        let mut blocks = BTreeMap::<usize, Block>::new();
        for (weight, source) in self.sources().enumerate() {
            if let Source::Learned(hyperprior, coordinate) = source {
                blocks
                    .entry(coordinate)
                    .or_insert(Block { hyperprior, weights: Vec::new() })
                    .weights
                    .push(weight);
            }
        }
        let is_prunable = |Block { hyperprior, weights }: &Block| {
            let is_per_feature =
                self.plan.program.parameters[hyperprior.parameter].shape != Shape::SCALAR;
            is_per_feature && weights.len() == 1 && hyperprior.shape.max(hyperprior.rate) < VAGUE
        };
        let (prunable, blocks) = blocks.into_values().partition(is_prunable);
        (Unknowns { blocks, noise: self.noise() }, prunable)
    }
}
