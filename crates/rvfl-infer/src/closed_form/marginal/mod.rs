//! The closed form under any priors on the scales. A few scales are integrated over by importance sampling of their
//! exact marginal, and more by NUTS on it. The weights are then drawn exactly, given each draw of the scales.

mod copula;
mod density;
mod mode;

use super::{Statistics, Summation};
use crate::conditional::precision::BlockGaussian;
use crate::conditional::{self, Basis, Diagonal, Resolution};
use crate::importance::{self, Effort, Weighted};
use crate::nuts::{self, Schedule, Standardised};
use crate::posterior::{GaussianBlock, Mixture, Posterior, sampled_count, suits_draws};
use crate::transport::WORTH_TURNING;
use crate::{Diagnostics, Engine, Outcome, Problem, newton};
use copula::Copula;
use density::Marginal;
use mode::Laplace;
use rvfl_core::random::{Rng, matched_noise, noise, paired_noise};
use rvfl_core::stats::LN_SQRT_TAU;
use rvfl_core::{Context, Error, Result, Stage, fail};
use rvfl_lang::Op;
use rvfl_linalg::{Lower, Matrix, Precision, add_scaled, dot};
use rvfl_model::number::{Array, Taped, Tensor};
use rvfl_model::plan::{LinearModel, Plan};
use std::sync::Arc;

/// With less work than this in a value of the marginal, a thousand of them take about a second.
const CHEAP: usize = 3_000_000;
/// With more, even its mode takes minutes.
const MOST_WORK: usize = 6_000_000_000;
/// In more dimensions, importance weights are seldom even enough.
const MOST_WEIGHTED: usize = 12;
/// Of the scales, where each takes a dear factorisation. They are stratified, so their means are good to a few hundredths of an sd.
const DEAR_DRAWS: usize = 100;

pub(super) fn fit(problem: &Problem, model: &LinearModel) -> Result<Outcome> {
    let Problem { plan, context, .. } = *problem;
    solve(
        plan,
        model,
        Summation::new(plan, model).gather(&problem.rows, problem.survey.rows, context)?,
        context,
    )
}

/// A quick stand-in for the posterior, to compare models by: the weights with the scales at their mode, and Laplace's
/// approximation to the evidence.
pub fn at_mode(problem: &Problem) -> Result<Outcome> {
    /// They give a mean to a fourteenth of its sd.
    const DRAWS: usize = 200;
    let Problem { plan, context, .. } = *problem;
    let model = plan.linear.as_ref().map_err(|obstacle| {
        Error::Model(format!("this model has no closed form: {obstacle}").into())
    })?;
    let statistics =
        Summation::new(plan, model).gather(&problem.rows, problem.survey.rows, context)?;
    let typical = Marginal::new(plan, model, &statistics, newton::bulk(plan).values());
    let mode = mode::find(&typical, context)?;
    let marginal = typical.moved(&mode);
    let (root, centre) = (Laplace::new(&marginal)?.root, Matrix::zeros(mode.len(), 1));
    let log_volume =
        Lower::cholesky(root.view().gram()).map_or(0.0, |factor| factor.log_determinant());
    let log_evidence =
        marginal.value(centre.values()) + log_volume + mode.len() as f64 * LN_SQRT_TAU;
    let points = marginal
        .points(&centre, &paired_noise(marginal.weight_count(), DRAWS, &mut context.rng("scales")));
    let diagnostics =
        Diagnostics { log_evidence: Some(log_evidence), ..Diagnostics::new(Engine::ClosedForm) };
    Ok(Outcome::new(Posterior::from_draws(plan, points)?, diagnostics, Vec::new()))
}

pub(super) fn solve(
    plan: &Plan,
    model: &LinearModel,
    statistics: Statistics,
    context: &Context,
) -> Result<Outcome> {
    context.report(Stage::Search, 0, 1)?;
    let typical = Marginal::new(plan, model, &statistics, newton::bulk(plan).values());
    let count = typical.scales.len();
    if typical.work() > MOST_WORK || count > MOST_WEIGHTED && schedule(&typical).is_none() {
        fail!(Numerical, "the scales would take too long to integrate over");
    }
    let mode = mode::find(&typical, context)?;
    let marginal = typical.moved(&mode);
    let laplace = Laplace::new(&marginal)?;
    let mean =
        marginal.points(&Matrix::zeros(count, 1), &Matrix::zeros(marginal.weight_count(), 1));
    let gaussian = marginal.rows.clone().solve(plan, &marginal.parts, mean.values())?;
    let suits_single = gaussian.suits_single_products;

    context.report(Stage::Scales, 0, 1)?;
    let rng = &mut context.rng("scales");
    let copula = (count <= MOST_WEIGHTED).then(|| Copula::new(&marginal, &laplace)).transpose()?;
    let integral =
        copula.map(|copula| Integral::new(&marginal, copula, context, rng)).transpose()?.flatten();
    let mut outcome = match integral {
        Some(integral) => integral.conclude(&marginal, gaussian, &laplace, rng)?,
        None => by_nuts(&marginal, laplace, context, rng)?,
    };
    if suits_single {
        outcome.posterior.round(plan);
    }
    outcome.memory.statistics = Some(statistics);
    Ok(outcome)
}

/// The scales' posterior, in a copula's coordinates.
struct Integral {
    copula: Copula,
    weighted: Weighted,
    /// Whether the weights are so even that the copula itself is the posterior.
    is_even: bool,
}

impl Integral {
    /// `None` if the weights cannot be trusted.
    fn new(
        marginal: &Marginal,
        copula: Copula,
        context: &Context,
        rng: &mut Rng,
    ) -> Result<Option<Self>> {
        /// Weights this efficient move no mean by more than 0.14 sd, and a typical one by far less.
        const EVEN: f64 = 0.98;
        const PILOT: usize = 32;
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
                let (changes, log_volumes) = copula.changes(&group);
                let terms =
                    marginal.values(&changes).into_iter().zip(log_volumes).zip(group.columns());
                ratios.extend(terms.map(|((value, log_volume), z)| {
                    value + log_volume + 0.5 * dot(z, z) + count as f64 * LN_SQRT_TAU
                }));
            }
            Ok(ratios)
        };
        // Where each value is dear the rows are many, and the copula is then often as good as exact.
        if marginal.work() > CHEAP || count == 0 {
            let draws = matched_noise(count, PILOT, rng);
            let ratios = log_ratio(&draws)?;
            if let Some(weighted) =
                Weighted::new(draws, ratios).filter(|pilot| pilot.efficiency() > EVEN)
            {
                return Ok(Some(Self { copula, weighted, is_even: true }));
            }
        }
        let [usual, most] = WORK.map(|work| work / marginal.work());
        let enough = usual.clamp(SIZES[0], SIZES[1]);
        // The proposal's heavy tails cost about a quarter of its draws.
        let first = enough * 4 / 3;
        let effort = Effort {
            first,
            most: most.clamp(first, 10 * first),
            enough: enough as f64,
            least: 0.5 * enough as f64,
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

    fn conclude(
        self,
        marginal: &Marginal,
        gaussian: BlockGaussian,
        laplace: &Laplace,
        rng: &mut Rng,
    ) -> Result<Outcome> {
        let plan = marginal.plan;
        // A mixture scales all of a prior's variances alike, whereas a kernel's length changes each in its own way.
        let is_learnt_length = |op: &Op| matches!(*op, Op::Spectrum(_, length) if plan.program.constant(length).is_none());
        let has_learnt_length = plan.program.nodes.iter().any(|node| is_learnt_length(&node.op));
        let is_cheap = suits_draws(plan) && marginal.work() < CHEAP && !marginal.scales.is_empty();
        let pairs = sampled_count(plan.size()) / 2;
        let standard = self.draws(
            if is_cheap {
                pairs
            } else if has_learnt_length {
                DEAR_DRAWS.min(pairs)
            } else {
                Mixture::SCALE_DRAWS
            },
            rng,
        );
        let posterior = if is_cheap || has_learnt_length {
            // Each pair of opposite noise shares its scales, and so cancels exactly in the mean.
            let noise = matched_noise(
                marginal.weight_count(),
                2 * pairs.next_multiple_of(standard.cols()),
                rng,
            );
            Posterior::from_draws(plan, marginal.points(&self.copula.changes(&standard).0, &noise))?
        } else {
            Posterior::from_mixture(plan, self.mixture(marginal, gaussian, laplace, &standard)?)?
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

/// The marginal where Laplace's approximation to it is a standard normal.
struct Whitened<'a> {
    marginal: &'a Marginal<'a>,
    root: Arc<Matrix>,
}

/// That of a value and its gradient.
fn gradient_work(marginal: &Marginal) -> usize {
    2 * marginal.work()
}

impl Standardised for Whitened<'_> {
    fn size(&self) -> usize {
        self.root.rows()
    }

    fn work(&self) -> usize {
        gradient_work(self.marginal)
    }

    fn log_density(&self, standard: Taped) -> Taped {
        self.marginal.log_density(standard.mapped_by(&self.root))
    }

    fn points(&self, standard: Matrix, rng: &mut Rng) -> Matrix {
        let noise = noise(self.marginal.weight_count(), standard.cols(), rng);
        self.marginal.points(&self.root.view().times(standard.view()), &noise)
    }

    fn blame(&self) -> Error {
        Error::Numerical("the weights' precision is singular near the scales' mode".into())
    }
}

fn schedule(marginal: &Marginal) -> Option<Schedule> {
    Schedule::affordable(gradient_work(marginal), nuts::MOST_WORK)
}

fn by_nuts(
    marginal: &Marginal,
    laplace: Laplace,
    context: &Context,
    rng: &mut Rng,
) -> Result<Outcome> {
    let Some(schedule) = schedule(marginal) else {
        fail!(Numerical, "the scales would take too long to integrate over")
    };
    let mut outcome = nuts::sample(
        marginal.plan,
        &Whitened { marginal, root: laplace.root.into() },
        &schedule,
        context,
        rng,
    )?;
    outcome.diagnostics.engine = Engine::ClosedForm;
    Ok(outcome)
}
