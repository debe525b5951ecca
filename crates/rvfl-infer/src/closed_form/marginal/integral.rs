//! Importance sampling of a few scales' marginal, and the posterior that it gives.

use super::copula::Copula;
use super::density::Marginal;
use super::mode::Laplace;
use super::{CHEAP, schedule};
use crate::conditional::precision::BlockGaussian;
use crate::conditional::{self, Basis, Diagonal, Resolution};
use crate::importance::{self, Effort, Learning, Weighted};
use crate::posterior::{GaussianBlock, Mixture, Posterior, sampled_count, suits_draws};
use crate::transport::WORTH_TURNING;
use crate::{Diagnostics, Engine, Outcome};
use rvfl_core::random::{Rng, matched_noise};
use rvfl_core::{Context, Result, Stage, fail};
use rvfl_lang::Op;
use rvfl_linalg::{Lower, Matrix, Precision, add_scaled};
use rvfl_model::number::Array;
use rvfl_model::plan::Plan;

/// Of the scales, where each takes a dear factorisation. They are stratified, so their means are good to a few hundredths of an sd.
const DEAR_DRAWS: usize = 100;

/// A few of the copula's own draws, weighted.
fn pilot(copula: &Copula, marginal: &Marginal, rng: &mut Rng) -> Option<Weighted> {
    /// Enough to tell a proposal that is nearly exact, or a hopeless one.
    const DRAWS: usize = 32;
    let draws = matched_noise(marginal.scales.len(), DRAWS, rng);
    let ratios = copula.log_ratios(marginal, &draws);
    Weighted::new(draws, ratios)
}

/// The more promising first. Skewed margins reach the ends of a curved ridge, but bend the draws off a straight one.
fn copulas(marginal: &Marginal, laplace: &Laplace, context: &Context) -> Result<Vec<Copula>> {
    /// Normal margins lose more of their draws than this off the sides of a curved ridge.
    const ON_THE_RIDGE: f64 = 0.7;
    let skewed = Copula::new(marginal, laplace)?;
    let Some(straight) = skewed.straightened(laplace) else { return Ok(vec![skewed]) };
    let is_straight = pilot(&straight, marginal, &mut context.rng("ridge"))
        .is_some_and(|pilot| pilot.efficiency() > ON_THE_RIDGE);
    Ok(if is_straight { vec![straight, skewed] } else { vec![skewed, straight] })
}

/// How the posterior will be kept.
#[derive(Clone, Copy)]
enum Form {
    /// The weights are drawn at each of so many draws of the scales.
    Draws(usize),
    Mixture,
}

impl Form {
    fn of(marginal: &Marginal) -> Self {
        let Plan { program, .. } = marginal.plan;
        let pairs = sampled_count(marginal.plan.size()) / 2;
        // A mixture scales all of a prior's variances alike, whereas a kernel's length changes each in its own way.
        let is_learnt_length =
            |op: &Op| matches!(*op, Op::Spectrum(_, length) if program.constant(length).is_none());
        if suits_draws(marginal.plan) && marginal.work() < CHEAP && !marginal.scales.is_empty() {
            Self::Draws(pairs)
        } else if program.nodes.iter().any(|node| is_learnt_length(&node.op)) {
            Self::Draws(DEAR_DRAWS.min(pairs))
        } else {
            Self::Mixture
        }
    }

    fn scale_draws(self) -> usize {
        match self {
            Self::Draws(count) => count,
            Self::Mixture => Mixture::SCALE_DRAWS,
        }
    }
}

/// The scales' posterior, in a copula's coordinates.
pub struct Integral {
    copula: Copula,
    weighted: Weighted,
    /// Whether the weights are so even that the copula itself is the posterior.
    is_even: bool,
}

impl Integral {
    /// `None` if the weights cannot be trusted.
    pub fn new(
        marginal: &Marginal,
        laplace: &Laplace,
        context: &Context,
        rng: &mut Rng,
    ) -> Result<Option<Self>> {
        let copulas = copulas(marginal, laplace, context)?.into_iter();
        copulas
            .map(|copula| Self::under(copula, marginal, context, rng))
            .find_map(Result::transpose)
            .transpose()
    }

    fn under(
        copula: Copula,
        marginal: &Marginal,
        context: &Context,
        rng: &mut Rng,
    ) -> Result<Option<Self>> {
        /// Weights this efficient move no mean by more than 0.14 sd, and a typical one by far less.
        const EVEN: f64 = 0.98;
        /// A proposal that has not settled after so many never will.
        const MOST_DRAWS: usize = 40_000;
        /// Where NUTS is too dear to take over, an error of 0.14 sd in the scales is the best to be had.
        const LEAST_WORTH: f64 = 50.0;
        /// A tenth of a second, and half a minute.
        const WORK: [usize; 2] = [300_000_000, 100_000_000_000];
        /// A mean's error is 0.04 sd at the first, and less than that for stratified draws.
        const SIZES: [usize; 2] = [600, 3_000];
        /// Few enough for work that was cancelled to end soon.
        const STRETCH: usize = 64;
        let count = marginal.scales.len();
        let log_ratio = |standard: &Matrix| {
            let mut ratios = Vec::new();
            for group in standard.column_groups(STRETCH) {
                context.report(Stage::Scales, ratios.len(), standard.cols())?;
                ratios.extend(copula.log_ratios(marginal, &group));
            }
            Ok(ratios)
        };
        // Where each value is dear the rows are many, and the copula is then often as good as exact.
        if (marginal.work() > CHEAP || count == 0)
            && let Some(weighted) =
                pilot(&copula, marginal, rng).filter(|pilot| pilot.efficiency() > EVEN)
        {
            return Ok(Some(Self { copula, weighted, is_even: true }));
        }
        let [usual, most] = WORK.map(|work| work / marginal.work());
        // Few draws gain little from weights that are worth more than twice as many.
        let enough = usual.clamp(SIZES[0].min(2 * Form::of(marginal).scale_draws()), SIZES[1]);
        // The proposal's heavy tails cost about a quarter of its draws.
        let needed = enough * 4 / 3;
        let most = most.clamp(needed, MOST_DRAWS);
        let effort = Effort {
            // Where the budget is tight, most of it is kept for a proposal that has adapted.
            first: needed.min(most / 3),
            most,
            enough: enough as f64,
            least: if schedule(marginal).is_some() { 0.5 * enough as f64 } else { LEAST_WORTH },
            learning: Learning::AllRounds,
        };
        let weighted = importance::sample(&log_ratio, [count; 2], effort, rng)?;
        Ok(weighted.map(|weighted| Self { copula, weighted, is_even: false }))
    }

    fn draws(&self, count: usize, rng: &mut Rng) -> Matrix {
        match self.is_even {
            true => matched_noise(self.weighted.draws.rows(), count, rng),
            false => self.weighted.resample(count, rng),
        }
    }

    pub fn conclude(
        self,
        marginal: &Marginal,
        gaussian: BlockGaussian,
        laplace: &Laplace,
        rng: &mut Rng,
    ) -> Result<Outcome> {
        let (plan, form) = (marginal.plan, Form::of(marginal));
        let standard = self.draws(form.scale_draws(), rng);
        let posterior = match form {
            Form::Draws(count) => {
                // Each pair of opposite noise shares its scales, and so cancels exactly in the mean.
                let pairs = (sampled_count(plan.size()) / 2).next_multiple_of(count);
                let noise = matched_noise(marginal.weight_count(), 2 * pairs, rng);
                Posterior::from_draws(
                    plan,
                    marginal.points(&self.copula.changes(&standard).0, &noise),
                )?
            }
            Form::Mixture => Posterior::from_mixture(
                plan,
                self.mixture(marginal, gaussian, laplace, &standard)?,
            )?,
        };
        let size =
            (self.weighted.effective_size().recip() + (standard.cols() as f64).recip()).recip();
        let diagnostics = Diagnostics {
            converged: true,
            trustworthy: true,
            log_evidence: Some(self.weighted.log_evidence),
            effective_sizes: if self.is_even { Vec::new() } else { vec![size; plan.size()] },
            ..Diagnostics::new(Engine::ClosedForm)
        };
        Ok(Outcome::new(posterior, diagnostics, Vec::new()))
    }

    /// The weights' Gaussian at a cubature rule with the mean and the covariance of these `standard` draws.
    fn mixture(
        &self,
        marginal: &Marginal,
        gaussian: BlockGaussian,
        laplace: &Laplace,
        standard: &Matrix,
    ) -> Result<Mixture> {
        let (mean, draws) = (standard.mean_column(), standard.cols() as f64);
        let offsets = Matrix::from_fn(mean.len(), standard.cols(), |scale, draw| {
            standard[(scale, draw)] - mean[scale]
        });
        let mut covariance = offsets.t().gram();
        covariance.values_mut().iter_mut().for_each(|entry| *entry /= draws);
        let Some(root) = Lower::cholesky(covariance) else {
            fail!(Numerical, "the scales' draws are degenerate")
        };
        let mut rule = root.matrix().view().times(Mixture::cubature(mean.len()).view());
        rule.change_columns(&|_, point| add_scaled(point, 1.0, &mean));
        let (changes, _) = self.copula.changes(&rule);

        let (size, mut gaussians) = (marginal.plan.size(), [gaussian]);
        if marginal.rows.columns.partition.dense.pow(3) <= WORTH_TURNING {
            conditional::turn(&mut gaussians, &marginal.parts, &marginal.exponents(), &laplace.sds);
        }
        let diagonal = Diagonal::new(
            size,
            &gaussians,
            Basis::new(size, &gaussians, Precision::Double),
            &marginal.parts,
        );
        let strengths =
            marginal.strengths.at(&Array::from(changes.clone()), Resolution::Terms).strengths;
        let (mut scale_draws, _) = self.copula.changes(standard);
        scale_draws.change_columns(&|_, draw| {
            draw.iter_mut()
                .zip(&marginal.scales)
                .for_each(|(change, &scale)| *change += marginal.centre[scale])
        });
        Ok(Mixture {
            scales: marginal.scales.clone(),
            blocks: gaussians
                .map(|gaussian| GaussianBlock {
                    columns: gaussian.rows.columns,
                    root: gaussian.root,
                })
                .into(),
            centres: marginal
                .points(&changes, &Matrix::zeros(marginal.weight_count(), changes.cols())),
            sds: diagonal.sds(&strengths).into_matrix(),
            scale_draws,
            scale_noise: root.solve(offsets),
        })
    }
}
