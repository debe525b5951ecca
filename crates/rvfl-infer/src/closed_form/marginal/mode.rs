//! The mode of the scales' marginal, and Laplace's approximation there.

use super::CHEAP;
use super::density::Marginal;
use crate::conditional::loosening;
use rvfl_core::optimize::{Maximum, Search, maximize};
use rvfl_core::stats::largest;
use rvfl_core::{Context, Result, Stage, fail};
use rvfl_lang::Support;
use rvfl_linalg::{Eigen, Matrix, add_scaled, dot};
use rvfl_model::plan::Plan;

/// In an unconstrained coordinate: an sd changes sevenfold.
const STRIDE: f64 = 2.0;
const MOST_STRIDES: usize = 100;
const EVALUATIONS: usize = 300;
/// A search stops when it could gain less than this, which leaves it 0.14 sd from the mode.
const LEAST_GAIN: f64 = 0.01;

/// The marginal centred at its mode, with Laplace's approximation there.
pub fn centred<'a>(marginal: Marginal<'a>, context: &Context) -> Result<(Marginal<'a>, Laplace)> {
    /// In the log density: the centre is then within half an sd of the mode.
    const SETTLED: f64 = 0.12;
    const MOST_RESTARTS: usize = 4;
    let mode = find(&marginal, context)?;
    let mut marginal = marginal.moved(&mode);
    let mut laplace = Laplace::new(&marginal)?;
    // A search stops early on a ridge, whose length only the curvature shows.
    for _ in 0..MOST_RESTARTS {
        if laplace.newton_gain < SETTLED {
            break;
        }
        let further = ascend(&marginal, &vec![0.0; mode.len()], &laplace.root, context)?;
        marginal = marginal.moved(&further.point);
        laplace = Laplace::new(&marginal)?;
    }
    Ok((marginal, laplace))
}

/// As changes from the centre.
fn find(marginal: &Marginal, context: &Context) -> Result<Vec<f64>> {
    /// In the log of the weights' prior sds.
    const LEAP: f64 = 3.5;
    /// In the log density.
    const CLEAR_GAIN: f64 = 0.5;
    let mut best = climb(marginal, vec![0.0; marginal.scales.len()], context)?;
    if !best.value.is_finite() {
        fail!(Numerical, "the weights' precision is singular");
    }
    let mut starts = Vec::new();
    // Features can fit a smooth function and much noise, or with far larger weights a rough one and little.
    if marginal.plan.schema.width() > 0 {
        let exponents = marginal.exponents();
        let leap = |scale: usize| {
            Some(LEAP / loosening(&exponents, scale)).filter(|leap| leap.is_finite()).unwrap_or(0.0)
        };
        starts.push(
            best.point.iter().enumerate().map(|(scale, change)| change + leap(scale)).collect(),
        );
    }
    // Any of several processes can take up the same wandering, so each is given the lead in turn.
    if marginal.plan.program.processes.len() > 1 {
        let leaders = process_sds(marginal);
        let lead = |leader: &usize| {
            let leap = |scale: usize| {
                if scale == *leader {
                    STRIDE
                } else {
                    -STRIDE * f64::from(leaders.contains(&scale))
                }
            };
            best.point.iter().enumerate().map(|(scale, change)| change + leap(scale)).collect()
        };
        starts.extend(leaders.iter().map(lead));
    }
    for start in starts.into_iter().filter(|_| marginal.work() < CHEAP) {
        let other = refine(marginal, start, context)?;
        if other.value > best.value + CLEAR_GAIN {
            best = other;
        }
    }
    Ok(best.point)
}

/// The positions, among the scales, of the positive ones that a process's prior reads.
fn process_sds(marginal: &Marginal) -> Vec<usize> {
    let Plan { program, layout, terms, .. } = marginal.plan;
    let is_sd = |&scale: &usize| {
        let owner = layout.owner(marginal.scales[scale]);
        program.parameters[owner].prior.support() == Support::Positive
            && program
                .processes
                .iter()
                .any(|process| terms[process.parameter].parameters.contains(&owner))
    };
    (0..marginal.scales.len()).filter(is_sd).collect()
}

/// The priors' typical values may be many powers of ten from the data's, where gradients are no guide. So each scale
/// first strides for as long as that helps.
fn climb(marginal: &Marginal, mut changes: Vec<f64>, context: &Context) -> Result<Maximum> {
    let globals = &marginal.plan.globals;
    let scales: Vec<usize> =
        (0..globals.len()).filter(|&scale| !globals[scale].is_correlation).collect();
    let mut value = marginal.value(&changes).max(f64::NEG_INFINITY);
    let mut unmoved = 0;
    for &scale in scales.iter().cycle().take(MOST_STRIDES * scales.len()) {
        context.report(Stage::Search, 0, EVALUATIONS)?;
        // Scales that are far apart may leave the precision singular to within rounding, for many strides around.
        let lengths = 1..=if value.is_finite() { 1 } else { MOST_STRIDES };
        let better = lengths
            .flat_map(|length| [STRIDE, -STRIDE].map(|stride| stride * length as f64))
            .find_map(|stride| {
                let mut trial = changes.clone();
                trial[scale] += stride;
                Some((marginal.value(&trial), trial)).filter(|(found, _)| *found > value)
            });
        unmoved = if better.is_some() { 0 } else { unmoved + 1 };
        (value, changes) = better.unwrap_or((value, changes));
        if unmoved == scales.len() {
            break;
        }
    }
    refine(marginal, changes, context)
}

/// In units of the sd that each scale would have if the weights were known.
fn refine(marginal: &Marginal, start: Vec<f64>, context: &Context) -> Result<Maximum> {
    ascend(marginal, &start, &Matrix::diagonal(&marginal.least_sds()), context)
}

/// By L-BFGS, whose first guess at the covariance has this `root`.
fn ascend(marginal: &Marginal, start: &[f64], root: &Matrix, context: &Context) -> Result<Maximum> {
    let changes = |white: &[f64]| {
        let mut changes = root.view().apply(white);
        add_scaled(&mut changes, 1.0, start);
        changes
    };
    let mut evaluations = 0;
    let mut objective = |white: &[f64]| {
        evaluations += 1;
        context.report(Stage::Search, evaluations, EVALUATIONS)?;
        let found = marginal.gradients(&Matrix::column(changes(white)));
        Ok((found.values[0], root.t().apply(found.gradients.values())))
    };
    let longest_step = STRIDE * largest(root.columns().map(|axis| dot(axis, axis).sqrt().recip()));
    let search = Search { evaluations: EVALUATIONS, tolerance: LEAST_GAIN, longest_step };
    let found = maximize(&mut objective, vec![0.0; start.len()], &search)?;
    Ok(Maximum { point: changes(&found.point), ..found })
}

/// The Gaussian with the marginal's curvature at its centre.
#[derive(Default)]
pub struct Laplace {
    /// Of the covariance.
    pub root: Matrix,
    pub sds: Vec<f64>,
    /// For each scale, its variance given the others over its whole variance.
    pub unexplained: Vec<f64>,
    /// What a Newton step from the centre promises, in the log density.
    newton_gain: f64,
}

impl Laplace {
    fn new(marginal: &Marginal) -> Result<Self> {
        /// The gradients are exact, so a short difference of them has three digits.
        const STEP: f64 = 1e-3;
        /// A flatter marginal than this is a plateau, whose width the curvature does not tell.
        const LARGEST_SD: f64 = 2.0;
        let count = marginal.scales.len();
        if count == 0 {
            return Ok(Self::default());
        }
        let steps =
            Matrix::from_fn(count, count + 1, |scale, moved| STEP * f64::from(scale == moved));
        let gradients = marginal.gradients(&steps).gradients;
        let fall = |i: usize, j: usize| (gradients[(i, count)] - gradients[(i, j)]) / STEP;
        let Some(curvature) =
            Eigen::new(&Matrix::from_fn(count, count, |i, j| 0.5 * (fall(i, j) + fall(j, i))))
        else {
            fail!(Numerical, "the weights' precision is singular near the scales' mode")
        };
        let bounded = |value: f64| value.abs().max(LARGEST_SD.powi(-2));
        let [of_covariance, of_precision] =
            [-1, 1].map(|power| curvature.root(&|value| bounded(value).powi(power)));
        let variances: Vec<f64> =
            of_covariance.columns().map(|column| dot(column, column)).collect();
        let white_gradient = of_covariance.view().apply(gradients.col(count));
        Ok(Self {
            newton_gain: 0.5 * dot(&white_gradient, &white_gradient),
            unexplained: of_precision
                .columns()
                .zip(&variances)
                .map(|(column, variance)| (dot(column, column) * variance).recip())
                .collect(),
            sds: variances.into_iter().map(f64::sqrt).collect(),
            root: of_covariance.t().to_matrix(),
        })
    }
}
