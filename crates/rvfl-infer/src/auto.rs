//! `auto` without a closed form: ADVI, then NUTS if that falls short and the work is affordable, at
//! each mode that matters.

use crate::check::Doubt;
use crate::newton::{self, Newton};
use crate::nuts::{self, Schedule, Standardised, Transported};
use crate::posterior::Posterior;
use crate::transport::Transport;
use crate::{AdviOptions, Engine, Outcome, Problem, advi};
use rand::seq::SliceRandom;
use rvfl_core::random::Rng;
use rvfl_core::stats::{log_sum_exp, softmax};
use rvfl_core::{Error, Result};
use rvfl_linalg::{Matrix, Precision};

/// NUTS takes over from a fit that is not known to be wrong only if it should need less than this: about ten seconds.
const WORK_TO_POLISH: usize = 80_000_000_000;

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
    let can_take_over = schedule(newton, transport, nuts::MOST_WORK).is_some();
    let (doubt, outcome) =
        match advi::approximate(newton, transport, problem, &options, can_take_over, rng) {
            Ok(advi::Approximated { doubt, outcome }) => (doubt, Ok(outcome)),
            Err(error @ Error::Numerical(_)) => (None, Err(error)),
            Err(other) => return Err(other),
        };
    let has_failed = outcome.as_ref().map_or(true, |outcome| outcome.diagnostics.has_failed());
    let finding = match &doubt {
        None if !has_failed => return outcome,
        None => "ADVI did not settle".to_owned(),
        Some(Doubt::Fault(fault)) => format!("in ADVI's fit, {}", fault.discrepancy),
        Some(Doubt::Unconfirmed | Doubt::Unchecked) => {
            "ADVI's fit could not be confirmed".to_owned()
        }
        Some(Doubt::Funnel(scale)) => {
            format!("ADVI could miss the tail of `{}`", problem.plan.coordinate_name(*scale))
        }
    };
    let is_worthwhile = has_failed || schedule(newton, transport, WORK_TO_POLISH).is_some();
    let Some(schedule) = schedule(newton, transport, nuts::MOST_WORK).filter(|_| is_worthwhile)
    else {
        return outcome;
    };
    let is_trusted = outcome.as_ref().is_ok_and(|outcome| outcome.diagnostics.trustworthy);
    let posterior = Transported { density: &newton.density, transport };
    match nuts::sample(problem.plan, &posterior, &schedule, problem.context, rng) {
        Ok(mut sampled) if sampled.diagnostics.trustworthy || !is_trusted => {
            sampled.diagnostics.reason = finding;
            Ok(sampled)
        }
        Err(Error::Cancelled) => Err(Error::Cancelled),
        _ => outcome,
    }
}

/// `None` if NUTS could not finish within the `most` work.
fn schedule(newton: &Newton, transport: &Transport, most: usize) -> Option<Schedule> {
    let density = &newton.density;
    // A sample of the rows stands for them all only near the start.
    Schedule::affordable(Transported { density, transport }.work(), most)
        .filter(|_| density.tangent.is_none())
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
