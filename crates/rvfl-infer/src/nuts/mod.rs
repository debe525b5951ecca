//! The No-U-Turn sampler as an engine, in coordinates where the posterior is close to a standard normal.

mod adaptation;
mod report;

use crate::density::{Density, differentiate, differentiate_in_halves};
use crate::hamiltonian::{Chains, Integrator, Target};
use crate::posterior::{PREDICTIVE_DRAWS, Posterior, sampled_count};
use crate::transport::Transport;
use crate::{NutsOptions, Outcome, Problem, newton};
use report::Sample;
use rvfl_core::random::{Rng, noise};
use rvfl_core::stats::{evenly_spaced, largest};
use rvfl_core::{Context, Error, Result, Stage, fail};
use rvfl_linalg::Matrix;
use rvfl_model::number::Taped;
use rvfl_model::plan::Plan;

/// The acceptance rates that are aimed at in turn, while trajectories diverge.
const ACCEPTANCES: [f64; 3] = [0.85, 0.96, HIGHEST_ACCEPTANCE];
const HIGHEST_ACCEPTANCE: f64 = 0.99;
/// Effective sizes: a mean's error is 0.03 sd at the first, and 0.06 at the second.
const PRECISE: f64 = 1_000.0;
const ADEQUATE: f64 = 300.0;
/// An sd's error grows with the kurtosis, which chains understate until they have seen a long tail's end. So the goal is
/// this many times its square: `PRECISE` at a kurtosis of 6, which is a skewed scale's.
const PER_SQUARED_KURTOSIS: f64 = 28.0;
/// It may have this many usual budgets, which is still seconds.
const TAIL_BUDGETS: usize = 3;
/// Chains stop early if all their budget could not make them worth this many draws.
const USELESS: f64 = 50.0;
/// Transitions between two looks at the divergences and the budget.
const STRETCH: usize = 50;
/// Two gigabytes of draws.
const MOST_VALUES: usize = 1 << 28;

/// What `auto` lets NUTS spend: about a minute of one core. Budgets count work, so a fit repeats exactly.
pub const MOST_WORK: usize = 400_000_000_000;
/// And on draws that are more precise than they must be: a few seconds.
const USUAL_WORK: usize = 20_000_000_000;
/// What a gradient costs beyond its work, when only eight chains share each evaluation.
const OVERHEAD: usize = 100_000;
/// A posterior that needs more than this is degenerate, however cheap each one is.
const MOST_GRADIENTS: usize = 700_000;

/// A posterior in standard coordinates.
pub trait Standardised: Sync {
    fn size(&self) -> usize;
    /// That of one gradient, as [`Density::work`].
    fn work(&self) -> usize;
    fn log_density(&self, standard: Taped) -> Taped;
    /// Unconstrained points of the model, with draws of anything that was integrated out.
    fn points(&self, standard: Matrix, rng: &mut Rng) -> Matrix;
    /// Why the density is not finite near the origin.
    fn blame(&self) -> Error;
}

pub struct Transported<'a> {
    pub density: &'a Density<'a>,
    pub transport: &'a Transport,
}

impl Standardised for Transported<'_> {
    fn size(&self) -> usize {
        self.transport.size()
    }

    fn work(&self) -> usize {
        self.density.work() + self.transport.work()
    }

    fn log_density(&self, standard: Taped) -> Taped {
        self.transport.log_density(self.density, standard)
    }

    fn points(&self, standard: Matrix, _: &mut Rng) -> Matrix {
        self.transport.points(standard)
    }

    fn blame(&self) -> Error {
        self.density.blame(&Matrix::column(self.transport.origin()), "at the start of a chain")
    }
}

/// How long the chains run.
pub struct Schedule {
    chains: usize,
    warmup: usize,
    acceptances: Vec<f64>,
    least_samples: usize,
    /// Up to here, they run on until their draws are worth enough.
    most_samples: usize,
    budget: Budget,
}

/// In gradients, over all chains.
#[derive(Clone, Copy)]
struct Budget {
    /// For draws that are worth [`PRECISE`].
    usual: usize,
    /// For draws that are worth [`ADEQUATE`].
    most: usize,
}

impl Schedule {
    fn new(options: &NutsOptions) -> Self {
        let samples = options.samples.unwrap_or(1_000);
        Self {
            chains: options.chains.unwrap_or(4),
            // Short, since the coordinates are already white.
            warmup: options.warmup.unwrap_or(250),
            acceptances: options.target_accept.map_or(ACCEPTANCES.to_vec(), |own| vec![own]),
            least_samples: samples,
            most_samples: samples,
            budget: Budget { usual: usize::MAX, most: usize::MAX },
        }
    }

    /// For `auto`, where more chains share each evaluation's overhead, and tune faster. `None` if even
    /// the warm-up of an easy posterior would take more than its part of the `most` work, at this `work` a gradient.
    pub fn affordable(work: usize, most: usize) -> Option<Self> {
        const EASY_TRAJECTORY: usize = 15;
        let work = OVERHEAD + work;
        let budget = Budget { usual: USUAL_WORK / work, most: (most / work).min(MOST_GRADIENTS) };
        let schedule = Self {
            chains: 8,
            warmup: 80,
            acceptances: ACCEPTANCES.to_vec(),
            least_samples: 150,
            most_samples: 3_000,
            budget,
        };
        (EASY_TRAJECTORY * schedule.chains * schedule.warmup <= schedule.warmup_gradients())
            .then_some(schedule)
    }

    /// A posterior whose warm-up takes more than this would not be sampled within the budget.
    fn warmup_gradients(&self) -> usize {
        self.budget.most / 4
    }
}

pub fn fit(problem: &Problem, options: &NutsOptions) -> Result<Outcome> {
    let Problem { plan, context, .. } = *problem;
    let schedule = Schedule::new(options);
    let values = schedule.chains * (schedule.most_samples + schedule.warmup) * plan.size();
    if values > MOST_VALUES {
        fail!(
            Usage,
            "so many draws of {} parameters would take more than 2 GB; ask for fewer chains or samples",
            plan.size()
        );
    }
    let rng = &mut context.rng("nuts");
    let start = newton::start_exactly(problem, rng)?;
    let posterior = Transported { density: &start.newton.density, transport: &start.best };
    let outcome = sample(plan, &posterior, &schedule, context, rng)?;
    start.conclude(outcome, problem)
}

pub fn sample(
    plan: &Plan,
    posterior: &dyn Standardised,
    schedule: &Schedule,
    context: &Context,
    rng: &mut Rng,
) -> Result<Outcome> {
    /// Handing work to another thread costs about as much as a draw of this much work.
    const WORTH_SHARING: usize = 40_000;
    let is_shared = posterior.work() > WORTH_SHARING;
    let target = |points: &Matrix| {
        let log_density = |standard| posterior.log_density(standard);
        if is_shared {
            differentiate_in_halves(points, log_density)
        } else {
            differentiate(points, log_density)
        }
    };
    let starts =
        starts(&target, posterior.size(), schedule.chains, rng).ok_or_else(|| posterior.blame())?;
    let total = schedule.chains * (schedule.warmup + schedule.most_samples);
    let report = |done| context.report(Stage::Sampling, done, total);
    let mut chains = Chains::new(&target, &starts);
    chains.most_gradients = schedule.warmup_gradients();
    let acceptance = schedule.acceptances[0];
    let integrator = adaptation::warm_up(
        &mut chains,
        posterior.size(),
        schedule.warmup,
        acceptance,
        rng,
        &report,
    )?;
    chains.most_gradients = usize::MAX;

    let warmed = schedule.chains * schedule.warmup;
    let mut sampler = Sampler {
        chains,
        integrator,
        schedule,
        plan,
        posterior,
        report: &|done| report(warmed + done),
    };
    let mut sample = sampler.sample(rng)?;
    if sample.chains[0].cols() > schedule.least_samples {
        sample.thin(sampled_count(plan.size()).max(PREDICTIVE_DRAWS) / schedule.chains);
    }
    let mut diagnostics = sample.diagnose();
    let warnings = sample.warnings(&diagnostics, plan);
    diagnostics.trustworthy = warnings.is_empty();
    let posterior = Posterior::from_constrained(plan, interleaved(&sample.chains))?;
    Ok(Outcome::new(posterior, diagnostics, warnings))
}

/// Chains that have warmed up.
struct Sampler<'a> {
    chains: Chains<'a>,
    integrator: Integrator,
    schedule: &'a Schedule,
    plan: &'a Plan,
    posterior: &'a dyn Standardised,
    /// It is told how many draws there are.
    report: &'a dyn Fn(usize) -> Result<()>,
}

impl Sampler<'_> {
    /// Starts again with shorter steps after a divergence, while that is affordable.
    fn sample(&mut self, rng: &mut Rng) -> Result<Sample> {
        /// Shorter steps cost more, so they need most of the budget.
        const RESTART_PARTS: usize = 4;
        let Schedule { chains, acceptances, least_samples, warmup, budget, .. } = self.schedule;
        let mut higher = acceptances[1..].iter();
        let mut sample = Sample::new(self.plan.size(), *chains, acceptances[0]);
        let mut wanted = *least_samples;
        let mut spent_before = self.chains.gradients;
        while let left @ 1.. = wanted - sample.chains[0].cols() {
            let report = |ended| (self.report)(sample.count() + ended);
            let run = self.chains.run(&self.integrator, left.min(STRETCH), rng, &report)?;
            if run.divergent.cols() > 0
                && self.chains.gradients < budget.most / RESTART_PARTS
                && let Some(&acceptance) = higher.next()
            {
                let (window, report) = (STRETCH.min(*warmup), |_| (self.report)(0));
                adaptation::tune_step(
                    &mut self.chains,
                    &mut self.integrator,
                    window,
                    acceptance,
                    rng,
                    &report,
                )?;
                sample = Sample::new(self.plan.size(), *chains, acceptance);
                wanted = *least_samples;
                spent_before = self.chains.gradients;
                continue;
            }
            sample.add(run, |standard| self.plan.constrain(self.posterior.points(standard, rng)));
            if sample.chains[0].cols() == wanted && wanted < self.schedule.most_samples {
                wanted = self.wanted(&sample, self.chains.gradients - spent_before);
            }
        }
        Ok(sample)
    }

    /// The draws that each chain should have, given those so far and the gradients that they `cost`.
    fn wanted(&self, sample: &Sample, cost: usize) -> usize {
        /// More coordinates would take longer to judge than to draw.
        const JUDGED: usize = 50;
        /// Aiming a little beyond saves another look.
        const MARGIN: f64 = 1.15;
        /// An effective size from short chains is too rough to plan further by.
        const LARGEST_GROWTH: f64 = 2.0;
        let scales = self.plan.globals.iter().map(|scale| scale.coordinates.start);
        let judged: Vec<usize> = scales.chain(evenly_spaced(self.plan.size(), JUDGED)).collect();
        let kurtosis = largest(judged.iter().map(|&coordinate| sample.kurtosis(coordinate)));
        let for_tails = PER_SQUARED_KURTOSIS * kurtosis.powi(2);
        let sizes = sample.mixing(&judged).into_iter().map(|own| own.bulk_size.min(own.tail_size));
        let worth = sizes.fold(f64::INFINITY, f64::min);
        let growth = |(goal, budget): (f64, usize)| {
            let affordable =
                1.0 + budget.saturating_sub(self.chains.gradients) as f64 / cost as f64;
            let is_hopeless = worth * affordable < USELESS;
            if worth < goal && !is_hopeless { (MARGIN * goal / worth).min(affordable) } else { 1.0 }
        };
        let Budget { usual, most } = self.schedule.budget;
        let goals =
            [(PRECISE, usual), (for_tails, most.min(TAIL_BUDGETS * usual)), (ADEQUATE, most)];
        let growth = largest(goals.map(growth)).min(LARGEST_GROWTH);
        let kept = sample.chains[0].cols();
        let more = ((kept as f64 * growth) as usize).min(self.schedule.most_samples) - kept;
        // A few more draws would change nothing.
        kept + if 20 * more > kept { more } else { 0 }
    }
}

fn interleaved(chains: &[Matrix]) -> Matrix {
    let mut draws = Matrix::zeros(chains[0].rows(), 0);
    crate::interleaving(chains.len(), chains[0].cols())
        .for_each(|(chain, draw)| draws.append(chains[chain].col(draw)));
    draws
}

/// Standard normal draws, drawn in towards the origin until the density is finite at them all.
fn starts(target: Target, size: usize, count: usize, rng: &mut Rng) -> Option<Matrix> {
    let shrunk = |tries| {
        let mut starts = noise(size, count, rng);
        starts.scale_rows(&vec![0.7_f64.powi(tries); size]);
        starts
    };
    (0..30).map(shrunk).find(|starts| {
        let found = target(starts);
        (0..count).all(|chain| found.is_finite(chain))
    })
}
