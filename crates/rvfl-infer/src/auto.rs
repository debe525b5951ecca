//! `auto` without a closed form: ADVI, then NUTS if that falls short and the work is affordable, at
//! each mode that matters. Budgets count work, so a fit repeats exactly.

use crate::check::Doubt;
use crate::newton::{self, Newton};
use crate::nuts::{self, Budget, Schedule};
use crate::posterior::Posterior;
use crate::transport::Transport;
use crate::{AdviOptions, Engine, Outcome, Problem, advi};
use rand::seq::SliceRandom;
use rvfl_core::random::Rng;
use rvfl_core::stats::{log_sum_exp, softmax};
use rvfl_core::{Error, Result};
use rvfl_linalg::{Matrix, Precision};

/// What NUTS may spend on a fit that would mislead: about a minute of one core.
const MOST_WORK: usize = 400_000_000_000;
/// On one that may be a little off.
const WORK_TO_POLISH: usize = 60_000_000_000;
/// And on draws that are more precise than they must be: a few seconds.
const USUAL_WORK: usize = 50_000_000_000;
/// What a gradient costs beyond its work, when only eight chains share each evaluation.
const OVERHEAD: usize = 100_000;
/// And in a long program, such as one with many correlations, what each operation costs.
const PER_NODE: usize = 1_000;
/// A posterior that needs more than this is degenerate, however cheap each one is.
const MOST_GRADIENTS: usize = 700_000;

pub fn fit(problem: &Problem) -> Result<Outcome> {
    let plan = problem.plan;
    let rng = &mut problem.context.rng("advi");
    let mut modes = newton::start(problem, newton::held_rows(plan), Precision::Single, rng)?;
    let mut outcome = around(&mut modes.newton, &modes.best, problem, rng)?;
    // A mixture's other modes swap its components, and pooled they would say nothing about either.
    if !modes.rivals.is_empty() && !plan.has_mixture() && is_poolable(&outcome) {
        outcome = pool(outcome, &mut modes, problem, rng)?;
    }
    modes.conclude(outcome, problem)
}

/// The posterior about one mode.
fn around(
    newton: &mut Newton,
    transport: &Transport,
    problem: &Problem,
    rng: &mut Rng,
) -> Result<Outcome> {
    let options = AdviOptions::default();
    let [rescue, polish] =
        [MOST_WORK, WORK_TO_POLISH].map(|most| schedule(newton, transport, problem, most));
    let polish = polish.filter(|_| !problem.is_preselected);
    let can_take_over = rescue.is_some();
    let (doubt, outcome) =
        match advi::approximate(newton, transport, problem, &options, can_take_over, rng) {
            Ok(advi::Approximated { doubt, outcome }) => (doubt, Ok(outcome)),
            Err(error @ Error::Numerical(_)) => (None, Err(error)),
            Err(other) => return Err(other),
        };
    let is_trusted = outcome.as_ref().is_ok_and(|own| own.diagnostics.trustworthy);
    let finding = match &doubt {
        None if is_trusted => return outcome,
        None => "ADVI did not settle".to_owned(),
        Some(Doubt::Fault(fault)) => format!("in ADVI's fit, {}", fault.discrepancy),
        Some(Doubt::Unconfirmed) => "ADVI's fit could not be confirmed".to_owned(),
        Some(Doubt::Funnel(scale)) => {
            format!("ADVI could miss the tail of `{}`", problem.plan.coordinate_name(*scale))
        }
    };
    let Some(schedule) = (if is_trusted { polish } else { rescue }) else { return outcome };
    match nuts::sample(&newton.density, transport, &schedule, problem.context, rng) {
        Ok(mut sampled) if sampled.diagnostics.trustworthy || !is_trusted => {
            sampled.diagnostics.reason = finding;
            Ok(sampled)
        }
        Err(Error::Cancelled) => Err(Error::Cancelled),
        _ => outcome,
    }
}

/// `None` if NUTS could not finish within the `most` work.
fn schedule(
    newton: &Newton,
    transport: &Transport,
    problem: &Problem,
    most: usize,
) -> Option<Schedule> {
    let density = &newton.density;
    // A sample of the rows stands for them all only near the start.
    if density.tangent.is_some() {
        return None;
    }
    let work = OVERHEAD.max(PER_NODE * problem.plan.program.nodes.len())
        + density.work()
        + transport.coupling_work();
    Schedule::within(Budget { usual: USUAL_WORK / work, most: (most / work).min(MOST_GRADIENTS) })
}

/// The log evidence of its mode, or else the bound on that.
fn log_mass(outcome: &Outcome) -> Option<f64> {
    outcome.diagnostics.log_evidence.or(outcome.diagnostics.elbo)
}

/// Whether its ELBO is close enough to its mode's log evidence to weigh that against another's.
fn is_poolable(outcome: &Outcome) -> bool {
    outcome.diagnostics.trustworthy && outcome.diagnostics.engine == Engine::Advi
}

/// Adds the draws about each rival mode, in proportion to its evidence.
fn pool(
    mut outcome: Outcome,
    modes: &mut newton::Modes,
    problem: &Problem,
    rng: &mut Rng,
) -> Result<Outcome> {
    let plan = problem.plan;
    let draws_of = |outcome: &Outcome| outcome.posterior.draws(plan, problem.context.seed);
    let mut draws = vec![draws_of(&outcome)];
    let mut log_masses = Vec::from_iter(log_mass(&outcome));
    let mut elbos = Vec::from_iter(outcome.diagnostics.elbo);
    let mut parted_by = None;
    for rival in &modes.rivals {
        let missed: Option<Vec<usize>> =
            draws.iter().map(|own| rival.missed_by(&modes.newton.density, own)).collect();
        let Some(missed) = missed else { continue };
        let other = match around(&mut modes.newton, &rival.transport, problem, rng) {
            Ok(other) if is_poolable(&other) => other,
            Err(Error::Cancelled) => return Err(Error::Cancelled),
            _ => continue,
        };
        parted_by.get_or_insert(missed[0]);
        draws.push(draws_of(&other));
        log_masses.extend(log_mass(&other));
        elbos.extend(other.diagnostics.elbo);
    }
    let Some(coordinate) = parted_by else { return Ok(outcome) };

    outcome.diagnostics.elbo = Some(log_sum_exp(&elbos));
    let total = softmax(&mut log_masses);
    outcome.diagnostics.log_evidence = outcome.diagnostics.log_evidence.and(Some(total));
    let count = draws.iter().map(Matrix::cols).min().unwrap_or(0);
    let mut pooled: Vec<&[f64]> = Vec::new();
    for (own, share) in draws.iter().zip(log_masses) {
        pooled.extend(own.columns().take((share * count as f64).round() as usize));
    }
    pooled.shuffle(rng);
    outcome.posterior = Posterior::Draws(Matrix::new(plan.size(), pooled.len(), pooled.concat()));
    outcome.diagnostics.correction = Some(format!(
        "the draws are pooled over {} modes, which differ most in `{}`",
        draws.len(),
        plan.coordinate_name(coordinate)
    ));
    Ok(outcome)
}
