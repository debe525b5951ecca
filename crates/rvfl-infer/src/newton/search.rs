//! Looks for the modes of a small model, by many short climbs from draws of its priors.

use super::initial;
use crate::density::Density;
use rand::seq::index::sample;

use rvfl_core::stats::{quantile, sorted};
use rvfl_core::{Context, Result, Stage};
use rvfl_lang::{Family, Law, NodeId, Program, Unary};
use rvfl_linalg::Matrix;
use rvfl_model::plan::{Plan, Site, degree, linked};

/// Random starts cannot cover more parameters than this, not counting those by level.
const MOST_PARAMETERS: usize = 32;
/// Starts are added, twice as many each time, until this many reach the best mode or the work runs out.
const CONFIRMATIONS: usize = 5;
const FIRST_STARTS: usize = 48;
const STEPS: usize = 50;
/// About half a second.
const WORK: usize = 1_500_000_000;
/// Enough rows to tell a curve's modes apart.
const SEARCHED_ROWS: usize = 600;

/// Where a climb ended.
pub(super) struct Summit {
    pub point: Vec<f64>,
    pub log_density: f64,
}

/// Whether the model is small, and not of a kind whose posterior has one mode given its scales.
pub(super) fn is_worthwhile(plan: &Plan) -> bool {
    let program = &plan.program;
    let all = || 0..program.parameters.len();
    let is_shared = |&own: &usize| !program.parameters[own].shape.axis.is_sparse();
    let shared: usize = all().filter(is_shared).map(|own| plan.layout.range(own).len()).sum();
    let multipliers = || plan.globals.iter().chain(&plan.locals).filter(|scale| scale.multiplies);
    let movers: Vec<usize> =
        all().filter(|&own| multipliers().all(|scale| scale.parameter != own)).collect();
    let mut laws = plan.likelihoods().chain(program.parameters.iter().map(|own| &own.prior));
    let has_outliers = |law: &Law| matches!(law, Law::Family(Family::StudentT | Family::Cauchy, _));
    shared <= MOST_PARAMETERS
        && (!program.factors.is_empty()
            || program.row_terms().into_iter().any(|node| is_curved(program, node, &movers))
            || plan.likelihoods().any(has_outliers)
            || laws.any(|law| matches!(law, Law::Mixture(..) | Law::Custom(..))))
}

/// The highest first.
pub(super) fn summits(density: &Density, context: &Context) -> Result<Vec<Summit>> {
    let rng = &mut context.rng("starts");
    let rows = density.table.len();
    // Evenly spaced rows would alias a cycle.
    let picked =
        sample(&mut context.rng("searched rows"), rows, rows.min(SEARCHED_ROWS)).into_vec();
    let part = density.on_rows(&picked, rows as f64 / picked.len().max(1) as f64)?;
    let most = WORK / (STEPS * part.work());
    let held = held(density.plan);
    let mut summits: Vec<Summit> = Vec::new();
    let mut spreads = Vec::new();
    while summits.len() < most && !is_confirmed(&summits, &spreads) {
        context.report(Stage::Search, summits.len(), most)?;
        let count = summits.len().max(FIRST_STARTS).min(most - summits.len());
        let starts = initial::scattered(density.plan, count, &held, rng);
        if spreads.is_empty() {
            spreads = Spread::of_each(density.plan, &starts, &held);
        }
        let ends = climb(&part, starts, &spreads);
        for (point, value) in ends.columns().zip(density.values(&ends)) {
            let log_density = if value.is_finite() { value } else { f64::NEG_INFINITY };
            summits.push(Summit { point: point.to_vec(), log_density });
        }
        summits.sort_by(|a, b| b.log_density.total_cmp(&a.log_density));
    }
    summits.retain(|summit| summit.log_density.is_finite());
    Ok(summits)
}

/// How one coordinate varies among the starts.
struct Spread {
    /// Between the quartiles; zero if the coordinate is held.
    width: f64,
    /// Whether the rows' predictors are linear in it.
    is_linear: bool,
}

impl Spread {
    fn of_each(plan: &Plan, starts: &Matrix, held: &[usize]) -> Vec<Self> {
        let program = &plan.program;
        let of = |coordinate: usize| {
            let owner = plan.layout.owner(coordinate);
            let values = sorted(starts.row(coordinate));
            // Levels all start at their centre, and a unit of the prior's coordinates will do for them.
            let width = Some(quantile(&values, 0.75) - quantile(&values, 0.25))
                .filter(|own| own.is_normal());
            Self {
                width: if held.contains(&owner) { 0.0 } else { width.unwrap_or(1.0) },
                is_linear: !program
                    .row_terms()
                    .into_iter()
                    .any(|own| is_curved(program, own, &[owner])),
            }
        };
        (0..plan.size()).map(of).collect()
    }
}

/// Whether a value is anything but a monotone link of an affine function of these parameters.
pub(super) fn is_curved(program: &Program, node: NodeId, parameters: &[usize]) -> bool {
    let own = linked(program, node);
    let folds = |link: &Unary| matches!(link, Unary::Sin | Unary::Cos | Unary::Abs);
    degree(program, own.inner, parameters) > u8::from(!own.links.iter().any(folds))
}

/// A cycle's many wrong frequencies all fit about as well, so the witnesses must be near the best too.
fn is_confirmed(summits: &[Summit], spreads: &[Spread]) -> bool {
    /// Climbs this short end about so far below their mode, and within this share of the starts' spread.
    const SLACK: f64 = 3.0;
    const NEAR: f64 = 0.05;
    let Some(best) = summits.first() else { return false };
    let is_near = |other: &&Summit| {
        let is_close = |(i, spread): (usize, &Spread)| {
            spread.is_linear || (other.point[i] - best.point[i]).abs() <= NEAR * spread.width
        };
        spreads.iter().enumerate().all(is_close)
    };
    let high = summits.iter().take_while(|own| own.log_density > best.log_density - SLACK);
    high.filter(is_near).count() >= CONFIRMATIONS
}

/// The parameters that stay at typical values: scales of other parameters, whose joint mode is a spike.
fn held(plan: &Plan) -> Vec<usize> {
    let sets_spread = |parameter: usize| {
        plan.terms.iter().any(|term| {
            matches!(term.site, Site::Prior(own) if own != parameter)
                && term.parameters.contains(&parameter)
        })
    };
    let scales = plan.globals.iter().chain(&plan.locals);
    scales.map(|scale| scale.parameter).filter(|&own| sets_spread(own)).collect()
}

/// Rprop (Riedmiller and Braun 1993) from each column. It reads only the gradient's signs, so it
/// copes with a wide prior's huge and tiny slopes, and all starts can share each evaluation.
fn climb(density: &Density, mut points: Matrix, spreads: &[Spread]) -> Matrix {
    const GROWTH: f64 = 1.3;
    const SHRINKAGE: f64 = 0.5;
    // Amplitudes settle first, while a frequency or a position stays near its start.
    let first_step = |own: &Spread| own.width * if own.is_linear { 0.2 } else { 0.002 };
    let first_steps: Vec<f64> = spreads.iter().map(first_step).collect();
    let mut steps = first_steps.repeat(points.cols());
    let mut signs = vec![0.0; steps.len()];
    for _ in 0..STEPS {
        let slopes = density.gradients(&points).gradients.into_values();
        for (i, value) in points.values_mut().iter_mut().enumerate() {
            if !slopes[i].is_finite() || slopes[i] * signs[i] < 0.0 {
                // It overshot, so it goes halfway back.
                steps[i] *= SHRINKAGE;
                *value -= signs[i] * steps[i];
                signs[i] = 0.0;
                continue;
            }
            steps[i] *= if signs[i] == 0.0 { 1.0 } else { GROWTH };
            signs[i] = slopes[i].signum();
            *value += signs[i] * steps[i];
        }
    }
    points
}
