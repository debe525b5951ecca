//! Integrates over the learned precisions. The evidence is exact at any of them, so their posterior
//! takes only a few dimensions of importance sampling, and the weights' is a mixture of Gaussians.

use super::Statistics;
use super::evidence::{Shortcut, Unknowns};
use super::system::{Precisions, Solution};
use super::{Regression, Treatment};
use crate::importance::{self, Effort};
use crate::posterior::{
    ClosedForm, GaussianBlock, PREDICTIVE_DRAWS, UNCERTAIN_PRECISION, sampled_count,
};
use rayon::prelude::*;
use rvfl_core::random::matched_noise;
use rvfl_core::stats::{arg_max, largest};
use rvfl_core::{Context, Finding, Result, Stage, Warning};
use rvfl_linalg::{Eigen, Matrix, dot};
use rvfl_model::plan::Hyperprior;

/// Multiply-adds that may go into the precisions' posterior, or into the weights' Gaussians at them:
/// about a tenth of a second.
const WORK: usize = 400_000_000;

/// The posterior of the log precisions, as changes from its mode.
pub(super) struct Marginal<'a> {
    pub statistics: &'a Statistics,
    pub unknowns: &'a Unknowns,
    pub mode: &'a Precisions,
    pub shortcut: Option<&'a Shortcut>,
}

pub(super) struct PrecisionDraws {
    /// A row for each of [`Unknowns::hyperpriors`].
    pub values: Matrix,
    /// Whether importance sampling was tried, and its weights could not be trusted.
    pub has_failed: bool,
}

impl Unknowns {
    /// The weights' precisions, then the noise's.
    pub(super) fn hyperpriors(&self) -> impl Iterator<Item = Hyperprior> {
        self.blocks.iter().map(|block| block.hyperprior).chain(self.noise)
    }

    fn values(&self, precisions: &Precisions) -> Vec<f64> {
        let of_weights = self.blocks.iter().map(|block| precisions.weights[block.weights[0]]);
        of_weights.chain(self.noise.map(|_| precisions.noise)).collect()
    }

    fn with_values(&self, mut precisions: Precisions, values: &[f64]) -> Precisions {
        for (block, &value) in self.blocks.iter().zip(values) {
            block.weights.iter().for_each(|&weight| precisions.weights[weight] = value);
        }
        precisions.noise = values.get(self.blocks.len()).copied().unwrap_or(precisions.noise);
        precisions
    }
}

impl Statistics {
    /// Roughly, that of one [`Solution`].
    fn work(&self) -> usize {
        const OVERHEAD: usize = 30_000;
        const PER_LEVEL: usize = 1_000;
        let partition = self.gram.partition().unwrap_or_default();
        let dense = partition.dense;
        OVERHEAD
            + dense * dense * (dense / 10 + 40)
            + partition.sparse * (PER_LEVEL + dense * dense)
    }
}

impl Marginal<'_> {
    fn values(&self, changes: &[f64]) -> Vec<f64> {
        let modes = self.unknowns.values(self.mode);
        modes.iter().zip(changes).map(|(mode, change)| mode * change.exp()).collect()
    }

    fn log_density(&self, changes: &[f64]) -> f64 {
        let values = self.values(changes);
        let precisions = self.unknowns.with_values(self.mode.clone(), &values);
        let log_evidence = match self.shortcut {
            _ if !values.iter().all(|value| value.is_normal()) => None,
            Some(shortcut) => shortcut.at(self.statistics, &precisions).map(|own| own.log_evidence),
            None => Solution::new(self.statistics, &precisions).ok().map(|own| own.log_evidence),
        };
        let log_prior =
            |(prior, value): (Hyperprior, f64)| prior.shape * value.ln() - prior.rate * value;
        let log_priors: f64 = self.unknowns.hyperpriors().zip(values).map(log_prior).sum();
        log_evidence.map_or(f64::NEG_INFINITY, |own| own + log_priors)
    }

    fn log_densities(&self, changes: &Matrix) -> Vec<f64> {
        (0..changes.cols()).into_par_iter().map(|own| self.log_density(changes.col(own))).collect()
    }

    /// A root of the covariance by Laplace's method, from finite differences.
    fn laplace(&self) -> Option<Matrix> {
        const STEP: f64 = 0.05;
        /// A flatter marginal than this is a plateau, which importance sampling must explore.
        const LARGEST_SD: f64 = 1.5;
        let count = self.unknowns.hyperpriors().count();
        let peak = self.log_density(&vec![0.0; count]);
        let fall = |axes: [usize; 2]| {
            let step = |sign: f64| -> Vec<f64> {
                (0..count).map(|own| sign * STEP * f64::from(axes.contains(&own))).collect()
            };
            (2.0 * peak - self.log_density(&step(1.0)) - self.log_density(&step(-1.0)))
                / STEP.powi(2)
        };
        let mut curvature = Matrix::diagonal(&(0..count).map(|i| fall([i, i])).collect::<Vec<_>>());
        for (i, j) in (0..count).flat_map(|i| (0..i).map(move |j| (i, j))) {
            curvature[(i, j)] = 0.5 * (fall([i, j]) - curvature[(i, i)] - curvature[(j, j)]);
            curvature[(j, i)] = curvature[(i, j)];
        }
        let Eigen { values, mut vectors } = Eigen::new(&curvature)?;
        vectors.change_columns(&|axis, vector| {
            let sd = values[axis].abs().sqrt().recip().min(LARGEST_SD);
            vector.iter_mut().for_each(|entry| *entry *= sd);
        });
        Some(vectors)
    }

    /// By importance sampling, or by Laplace's method where that fails or is too much work. `None` if
    /// they are not needed, or if the evidence is lost in rounding.
    pub fn draws(
        &self,
        count: usize,
        treatment: Treatment,
        context: &Context,
    ) -> Result<Option<PrecisionDraws>> {
        /// Stratified draws of a nearly Gaussian marginal are this few before their error shows.
        const LEAST_EVALUATIONS: usize = 900;
        const LEAST_WORTH: f64 = 50.0;
        let rng = &mut context.rng("precisions");
        let Some(root) = self.laplace() else { return Ok(None) };
        let sds: Vec<f64> =
            root.t().to_matrix().columns().map(|row| dot(row, row).sqrt()).collect();
        let work = match self.shortcut {
            Some(_) => 50 * self.mode.weights.len(),
            None => self.statistics.work(),
        };
        // What the data leave uncertain moves the weights too, and is worth more work.
        let may_matter = largest(sds.iter().copied()) > 0.5 * UNCERTAIN_PRECISION;
        if treatment == Treatment::Optimised && !may_matter {
            return Ok(None);
        }
        let budget = match may_matter && treatment != Treatment::Summarised {
            true => (WORK / work).max(LEAST_EVALUATIONS.min(10 * WORK / work)),
            false => (WORK / work).min(LEAST_EVALUATIONS),
        };
        let scaled = |mut standard: Matrix| {
            standard.scale_rows(&sds);
            standard
        };
        let log_ratio = |standard: &Matrix| {
            context.report(Stage::Search, 0, 1)?;
            let log_densities = self.log_densities(&scaled(standard.clone()));
            Ok(log_densities
                .iter()
                .zip(standard.columns())
                .map(|(own, z)| own + 0.5 * dot(z, z))
                .collect())
        };
        let (mut weighted, mut has_failed) = (None, false);
        if budget >= LEAST_EVALUATIONS {
            weighted = importance::sample(
                &log_ratio,
                [sds.len(); 2],
                Effort::within(budget, LEAST_WORTH),
                rng,
            )?;
            has_failed = weighted.is_none();
        }
        let mut draws = match weighted {
            Some(weighted) => scaled(weighted.resample(count, rng)),
            None => root.view().times(matched_noise(sds.len(), count, rng).view()),
        };
        draws.change_columns(&|_, draw| draw.copy_from_slice(&self.values(draw)));
        Ok(Some(PrecisionDraws { values: draws, has_failed }))
    }
}

/// The weights' Gaussian at one draw of the precisions, which stands for the draws nearest to it.
struct Component {
    solution: Solution,
    members: Vec<usize>,
}

/// Up to `most` of the columns, each the furthest from those before (Gonzalez 1985), and for every
/// column the nearest of them.
fn nearest_centres(points: &Matrix, most: usize) -> Vec<usize> {
    let mut nearest = vec![0; points.cols()];
    let mut distances = vec![f64::INFINITY; points.cols()];
    for _ in 0..most {
        let centre = arg_max(&distances);
        for (own, point) in points.columns().enumerate() {
            let distance = point.iter().zip(points.col(centre)).map(|(a, b)| (a - b).powi(2)).sum();
            if distance < distances[own] {
                distances[own] = distance;
                nearest[own] = centre;
            }
        }
    }
    nearest
}

impl Regression<'_> {
    /// For these draws of the precisions. Each is solved at its members' mean log.
    fn components<'a>(
        &'a self,
        closed: &'a ClosedForm,
        precisions: &Matrix,
    ) -> impl Iterator<Item = Component> + 'a {
        let count = precisions.cols();
        let logs = Matrix::from_fn(precisions.rows(), count, |i, draw| precisions[(i, draw)].ln());
        let nearest = nearest_centres(&logs, (WORK / closed.statistics.work()).clamp(12, 200));
        let mut order: Vec<usize> = (0..count).collect();
        order.sort_by_key(|&draw| nearest[draw]);
        let sets: Vec<Vec<usize>> =
            order.chunk_by(|a, b| nearest[*a] == nearest[*b]).map(<[usize]>::to_vec).collect();
        let (unknowns, _) = self.unknowns();
        sets.into_iter().filter_map(move |members| {
            let values: Vec<f64> =
                logs.pick_cols(&members).mean_column().iter().map(|log| log.exp()).collect();
            let precisions = unknowns.with_values(self.precisions_in(&closed.mean), &values);
            Some(Component {
                solution: Solution::new(&closed.statistics, &precisions).ok()?,
                members,
            })
        })
    }

    /// Joint draws of the precisions and the weights, from white noise for the weights. Each takes the
    /// kept draw of the precisions that `pick` gives for its position, wrapping around.
    pub(crate) fn draws(
        &self,
        closed: &ClosedForm,
        noise: &Matrix,
        pick: impl FnMut(usize) -> usize,
    ) -> Matrix {
        let coordinates = &closed.weights.columns.coordinates;
        let mut draws = Matrix::from_fn(self.plan.size(), noise.cols(), |i, _| closed.mean[i]);
        closed.weights.displace(&mut draws, noise);
        let Some(precisions) = &closed.precision_draws else { return draws };
        let picks: Vec<usize> =
            (0..draws.cols()).map(pick).map(|own| own % precisions.cols()).collect();
        let precisions = &precisions.pick_cols(&picks);
        for (own, coordinate) in self.learned().into_iter().enumerate() {
            (0..draws.cols()).for_each(|draw| draws[(coordinate, draw)] = precisions[(own, draw)]);
        }
        let components = closed.is_mixture().then(|| self.components(closed, precisions));
        for Component { solution, members } in components.into_iter().flatten() {
            let mut own = draws.pick_cols(&members);
            own.change_columns(&|_, draw| {
                let means = coordinates.iter().zip(&solution.mean);
                means.for_each(|(&i, shift)| draw[i] = self.origin[i] + shift);
            });
            let block =
                GaussianBlock { columns: closed.weights.columns.clone(), root: solution.root };
            block.displace(&mut own, &noise.pick_cols(&members));
            members
                .iter()
                .zip(own.columns())
                .for_each(|(&at, draw)| draws.col_mut(at).copy_from_slice(draw));
        }
        draws
    }

    /// How many draws of the precisions a posterior keeps.
    pub fn precision_draw_count(&self) -> usize {
        (sampled_count(self.conjugate.linear.columns.coordinates.len()) / 2).max(PREDICTIVE_DRAWS)
    }

    /// A warning if the weights at the best precisions are far from those averaged over `precisions`.
    pub(super) fn doubt(&self, closed: &ClosedForm, precisions: &Matrix) -> Option<Warning> {
        /// Half of what would mislead, since the quantiles are further off than the moments.
        const TOLERATED_SHIFT: f64 = 0.25;
        const TOLERATED_RATIO: f64 = 1.25;
        let coordinates = &closed.weights.columns.coordinates;
        // About the optimised means.
        let mut shifts = vec![0.0; coordinates.len()];
        let mut squares = shifts.clone();
        for Component { solution, members } in self.components(closed, precisions) {
            let share = members.len() as f64 / precisions.cols() as f64;
            for (own, variance) in solution.root.variances().into_iter().enumerate() {
                let i = coordinates[own];
                let shift = self.origin[i] + solution.mean[own] - closed.mean[i];
                shifts[own] += share * shift;
                squares[own] += share * (variance + shift * shift);
            }
        }
        let variances = closed.weights.root.variances();
        let sd = |own: usize| (squares[own] - shifts[own].powi(2)).sqrt();
        let excess = |own: usize| {
            let log_ratio = (sd(own) / variances[own].sqrt()).ln();
            (shifts[own].abs() / sd(own) / TOLERATED_SHIFT)
                .max(log_ratio.abs() / TOLERATED_RATIO.ln())
        };
        let worst = arg_max(&(0..coordinates.len()).map(excess).collect::<Vec<_>>());
        let mean = closed.mean[coordinates[worst]];
        let finding = Finding::OptimisedPrecisions {
            parameter: self.plan.coordinate_name(coordinates[worst]),
            optimised: [mean, variances[worst].sqrt()],
            averaged: [mean + shifts[worst], sd(worst)],
        };
        (excess(worst) > 1.0).then(|| finding.into())
    }
}
