//! A first point where the density is finite, with the noise on the target's own scale.

use crate::density::{Density, differentiate};
use rvfl_core::Result;
use rvfl_core::optimize::{Search, maximize};
use rvfl_core::random::{Rng, normal};
use rvfl_core::stats::{arg_max, largest};
use rvfl_lang::{Axis, Law, Support};
use rvfl_linalg::Matrix;
use rvfl_model::distribution::Distribution;
use rvfl_model::number::Array;
use rvfl_model::plan::{Plan, Site, Term};

const RANDOM_TRIES: i32 = 60;

/// Each parameter in the bulk of its prior.
pub fn bulk(plan: &Plan) -> Matrix {
    of_priors(plan, 1, |_, prior, arguments| prior.bulk(arguments)[0])
}

/// Each parameter in the bulk of its prior or, if the density is not finite there, somewhere near.
pub(super) fn typical(density: &Density, rng: &mut Rng) -> Result<Vec<f64>> {
    let plan = density.plan;
    let typical = bulk(plan);
    let mut point = typical.clone();
    for attempt in 0..=RANDOM_TRIES {
        if density.gradients(&point).is_finite(0) {
            return Ok(point.into_values());
        }
        // Positive nudges suit an sd or a rate with a prior on the whole line; then try anything.
        let size = 0.1 * 4.0_f64.powi(attempt % 12);
        point = Matrix::from_fn(plan.size(), 1, |coordinate, _| {
            let is_free =
                plan.program.parameters[plan.layout.owner(coordinate)].log_jacobian.is_none();
            let nudge = if attempt < 24 { normal(rng).abs() } else { normal(rng) };
            typical[(coordinate, 0)] + nudge * if is_free { size } else { size.ln_1p() }
        });
    }
    Err(density.blame(&typical, "at the start, or at any other point tried"))
}

/// Draws from the priors, with the `held` parameters in their bulk.
pub(super) fn scattered(plan: &Plan, count: usize, held: &[usize], rng: &mut Rng) -> Matrix {
    of_priors(plan, count, |index, prior, arguments| {
        let parameter = &plan.program.parameters[index];
        let [typical, _] = prior.bulk(arguments);
        match () {
            // A level starts at its group's centre, since a hundred random ones would hide any mode.
            () if held.contains(&index) || parameter.shape.axis.grouping().is_some() => typical,
            // A flat prior has no scale, so every size is tried.
            () if parameter.prior.is_improper() => {
                let size = (3.0 * normal(rng)).exp();
                if parameter.log_jacobian.is_some() { size } else { size * normal(rng) }
            }
            () => prior.sample(arguments, rng),
        }
    })
}

/// Unconstrained points, with each value picked from its parameter's prior given those before it.
fn of_priors(
    plan: &Plan,
    count: usize,
    mut pick: impl FnMut(usize, &Distribution, &[f64]) -> f64,
) -> Matrix {
    let mut points = Matrix::zeros(plan.size(), count);
    let mut known: Vec<Array> = Vec::new();
    for (index, parameter) in plan.program.parameters.iter().enumerate() {
        // A process starts at zero.
        let Some(prior) = Distribution::new(&parameter.prior) else {
            known.push(Array::from(0.0).expanded([plan.layout.sizes[index][0], 1, count]));
            continue;
        };
        let arguments = plan
            .evaluator(plan.frames.of(parameter.shape.axis), &known)
            .values(&parameter.prior.arguments());
        let [entries, classes] = plan.layout.sizes[index];
        let values = Array::from_fn([entries, classes, count], |entry, class, point| {
            let own: Vec<f64> = arguments.iter().map(|own| own.at(entry, class, point)).collect();
            let free = match parameter.shape.axis {
                // The lowest threshold comes from the prior, and the gaps are 1.
                Axis::Thresholds if entry > 0 => 0.0,
                _ => unconstrained(&parameter.prior, &own, pick(index, &prior, &own)),
            };
            if free.is_finite() { free } else { 0.0 }
        });
        plan.layout.write(index, &values, &mut points);
        known.push(values);
    }
    points
}

fn unconstrained(prior: &Law, arguments: &[f64], value: f64) -> f64 {
    let [mut lower, mut upper] = match prior.support() {
        Support::Positive => [0.0, f64::INFINITY],
        Support::Unit => [0.0, 1.0],
        Support::Interval => [arguments[0], arguments[1]],
        _ => [f64::NEG_INFINITY, f64::INFINITY],
    };
    if let (Law::Truncated(..), [.., low, high]) = (prior, arguments) {
        lower = lower.max(*low);
        upper = upper.min(*high);
    }
    if lower.is_finite() || upper.is_finite() { free_between(lower, upper, value) } else { value }
}

/// The unconstrained coordinate of a value between bounds, of which one may be infinite.
fn free_between(lower: f64, upper: f64, value: f64) -> f64 {
    let log_gap = |gap: f64| if gap.is_finite() { gap.ln() } else { 0.0 };
    match lower.is_finite() {
        true => log_gap(value - lower) - log_gap(upper - value),
        false => log_gap(upper - value),
    }
}

/// Fits the noise of a continuous target, and the level of any other.
pub(super) fn near_the_target(density: &Density, point: Vec<f64>) -> Result<Vec<f64>> {
    let has_noise = |law: &Law| match Distribution::new(law) {
        Some(known) => !known.is_discrete() && !known.locations().is_empty(),
        None => matches!(law, Law::Ordered(..)),
    };
    // A count's or a Gamma's shape has no units, and fitted to a wrong mean it would collapse.
    let has_link = |law: &Law| !has_noise(law) && law.support() != Support::Class;
    let laws: Vec<&Law> = density.plan.likelihoods().collect();
    let is_noisy = |site: Site| match site {
        Site::Observation(target) => has_noise(laws[target]),
        _ => laws.is_empty() || laws.iter().any(|law| has_noise(law)),
    };
    let point = fit_noise(density, point, is_noisy)?;
    Ok(if laws.iter().any(|law| has_link(law)) { fit_level(density, point) } else { point })
}

/// Brings a mean with a log link near the target's level, by steepest ascent with steps of every
/// size. Many powers of ten away, the curvature is no guide.
fn fit_level(density: &Density, mut point: Vec<f64>) -> Vec<f64> {
    const ASCENTS: usize = 3;
    const STEP_SIZES: usize = 32;
    for _ in 0..ASCENTS {
        let mut slopes = density.gradients(&Matrix::column(point.clone())).gradients.into_values();
        density.plan.scale_coordinates().into_iter().for_each(|scale| slopes[scale] = 0.0);
        let steepest = largest(slopes.iter().map(|slope| slope.abs()));
        if !steepest.is_normal() {
            break;
        }
        let tried = Matrix::from_fn(point.len(), STEP_SIZES, |i, step| match step {
            0 => point[i],
            _ => point[i] + 32.0 * 0.6_f64.powi(step as i32) * slopes[i] / steepest,
        });
        point = tried.col(arg_max(&density.values(&tried))).to_vec();
    }
    point
}

/// Fits the scales of the terms that are `is_noisy`. The weights' priors stay out of it: with every weight at its
/// prior mean, they would shrink their own scales to nothing.
fn fit_noise(
    density: &Density,
    mut point: Vec<f64>,
    is_noisy: impl Fn(Site) -> bool,
) -> Result<Vec<f64>> {
    let plan = density.plan;
    let is_prior = |term: &Term| matches!(term.site, Site::Prior(_));
    let is_read = |parameter| {
        plan.terms.iter().any(|term| {
            !is_prior(term) && is_noisy(term.site) && term.parameters.contains(parameter)
        })
    };
    let noise_scales =
        plan.globals.iter().filter(|scale| is_read(&scale.parameter) && !scale.multiplies);
    let scales: Vec<usize> = noise_scales.map(|scale| scale.coordinates.start).collect();
    if scales.is_empty() {
        return Ok(point);
    }
    let is_counted = |term: &Term| {
        !is_prior(term)
            || plan.globals.iter().any(|scale| term.site == Site::Prior(scale.parameter))
    };
    let start = scales.iter().map(|&scale| point[scale]).collect();
    let mut objective = |values: &[f64]| {
        scales.iter().zip(values).for_each(|(&scale, &value)| point[scale] = value);
        let found = differentiate(&Matrix::column(point.clone()), |points| {
            density.sum(&points, is_counted)
        });
        Ok((found.values[0], found.gradients.pick_rows(&scales).into_values()))
    };
    let best = maximize(
        &mut objective,
        start,
        &Search { evaluations: 100, tolerance: 0.05, longest_step: 2.0 },
    )?;
    scales.iter().zip(best.point).for_each(|(&scale, value)| point[scale] = value);
    Ok(point)
}
