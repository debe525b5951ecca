//! The forms that a posterior takes. Nothing downstream knows which engine made one.

mod mixture;

pub use mixture::Mixture;

use crate::closed_form::{Regression, Statistics, Treatment};
use rand::seq::SliceRandom;
use rvfl_core::random::{Rng, matched_half, matched_noise, mirrored, noise, stream};
use rvfl_core::{Result, fail, pass};
use rvfl_linalg::{Matrix, Operator, Precision, Root};
use rvfl_model::eval::Columns;
use rvfl_model::plan::Plan;

/// Predictions average over at most this many draws.
pub const PREDICTIVE_DRAWS: usize = 1_200;

/// Draws of a model with this many coordinates take a megabyte. They hold a skewed posterior more
/// exactly than a mixture does, so they are kept unless features make prediction from them slow.
pub(crate) const MOST_AS_DRAWS: usize = 100;

/// Draws that are made when they are needed may take 128 MB.
const MOST_DRAWN_VALUES: usize = 16_000_000;
/// They are made in groups, since each step copies its draws.
const GROUP_VALUES: usize = MOST_DRAWN_VALUES / 40;

/// Values are the model's own, in the order of the plan's layout.
#[derive(Debug, Clone)]
pub enum Posterior {
    Point(Vec<f64>),
    ClosedForm(Box<ClosedForm>),
    Mixture(Box<Mixture>),
    /// One per column.
    Draws(Matrix),
}

/// Some weights, and a square root of their covariance.
#[derive(Debug, Clone)]
pub struct GaussianBlock {
    pub columns: Columns,
    pub root: Root,
}

impl GaussianBlock {
    /// Moves this block's weights in each point by the matching column of white amounts.
    pub fn displace(&self, points: &mut Matrix, amounts: &Matrix) {
        let shifts = self.root.operator(Precision::Double).apply(amounts.view());
        points.change_columns(&|draw, point| {
            self.columns
                .coordinates
                .iter()
                .zip(shifts.col(draw))
                .for_each(|(&i, shift)| point[i] += shift)
        });
    }
}

#[derive(Debug, Clone)]
pub struct ClosedForm {
    /// At the precisions with most evidence. Pruned weights are fixed at their prior means.
    pub mean: Vec<f64>,
    /// Those that are not pruned.
    pub weights: GaussianBlock,
    /// Kept so that more rows can be added.
    pub statistics: Statistics,
    /// The rows less the weights that they determine: the degrees of freedom of a learned noise.
    pub residual_freedom: f64,
    pub treatment: Treatment,
    /// A row for each of [`Regression::learned`], unless they are only optimised.
    pub precision_draws: Option<Matrix>,
}

/// Below this sd of every log precision, averaging over them changes no prediction's sd by more than 3%.
pub(crate) const UNCERTAIN_PRECISION: f64 = 0.35;

pub(crate) fn is_uncertain(precision_draws: &Matrix) -> bool {
    let logs =
        |own: usize| precision_draws.row(own).iter().map(|draw| draw.ln()).collect::<Vec<_>>();
    (0..precision_draws.rows()).any(|own| rvfl_core::stats::sd(&logs(own)) > UNCERTAIN_PRECISION)
}

impl ClosedForm {
    /// Whether the weights are a mixture over the precisions, which only draws describe.
    pub fn is_mixture(&self) -> bool {
        self.treatment == Treatment::Integrated
            && self.precision_draws.as_ref().is_some_and(is_uncertain)
    }
}

/// As many draws as a posterior of this size keeps: all that prediction uses, unless those would
/// take more than 16 MB.
fn draw_count(size: usize) -> usize {
    (1_000_000 / size.max(1)).clamp(100, PREDICTIVE_DRAWS / 2) * 2
}

/// Draws that were sampled have more noise than matched ones, so more are kept, as far as a megabyte goes.
pub fn sampled_count(size: usize) -> usize {
    (200_000 / size.max(1)).clamp(draw_count(size), 4 * PREDICTIVE_DRAWS)
}

/// Whether a model can keep all the draws that prediction uses, or has so many scales that a mixture would be as large.
pub(crate) fn suits_draws(plan: &Plan) -> bool {
    const MOST_MIXED_SCALES: usize = 30;
    // Its basis would take a factorisation for each strength, and uneven times have one for each gap.
    let has_many_strengths =
        plan.schema.fields.iter().any(|field| field.strength_count(1) > MOST_MIXED_SCALES);
    draw_count(plan.size()) == PREDICTIVE_DRAWS
        || plan.globals.len() > MOST_MIXED_SCALES
        || has_many_strengths
}

/// In sets with matched moments. A small model gets up to four, as far as a megabyte goes.
pub fn posterior_noise(size: usize, rng: &mut Rng) -> Matrix {
    let mut noise = Matrix::zeros(size, 0);
    for _ in 0..(100 / size.max(1)).clamp(1, 4) {
        matched_noise(size, draw_count(size), rng).columns().for_each(|draw| noise.append(draw));
    }
    noise
}

/// Fails if a constrained point has overflowed.
fn finite(plan: &Plan, points: Matrix) -> Result<Matrix> {
    if let Some(position) = points.values().iter().position(|value| !value.is_finite()) {
        let name = plan.coordinate_name(position % points.rows());
        fail!(
            Numerical,
            "the draws of `{name}` overflow, since the data say little about it and its prior is very vague; tighten the prior"
        );
    }
    Ok(points)
}

/// `count` positions among `available`, which repeat only after all have been used.
pub fn dealt(available: usize, count: usize, rng: &mut Rng) -> Vec<usize> {
    let mut order: Vec<usize> = (0..available).collect();
    order.shuffle(rng);
    order.into_iter().cycle().take(count).collect()
}

fn regression(plan: &Plan) -> Regression<'_> {
    Regression::new(plan).expect("it was fitted in closed form")
}

impl Posterior {
    pub fn from_draws(plan: &Plan, unconstrained: Matrix) -> Result<Self> {
        Self::from_constrained(plan, plan.constrain(unconstrained))
    }

    pub fn from_constrained(plan: &Plan, points: Matrix) -> Result<Self> {
        finite(plan, points).map(Self::Draws)
    }

    pub fn from_mixture(plan: &Plan, mixture: Mixture) -> Result<Self> {
        finite(plan, plan.constrain(mixture.extremes()))?;
        Ok(Self::Mixture(Box::new(mixture)))
    }

    /// Rounds drawn weights to single precision, which halves them when saved. Bounded parameters could round onto a bound.
    pub(crate) fn round(&mut self, plan: &Plan) {
        /// In each coordinate's sds.
        const TOLERATED: f64 = 1e-4;
        let Self::Draws(draws) = self else { return };
        let unbounded = plan
            .weights
            .iter()
            .filter(|&&weight| plan.program.parameters[weight].log_jacobian.is_none());
        for coordinate in unbounded.flat_map(|&weight| plan.layout.range(weight)) {
            let values = draws.row(coordinate);
            let tolerance = TOLERATED * rvfl_core::stats::sd(&values);
            if values.iter().all(|&value| (f64::from(value as f32) - value).abs() <= tolerance) {
                values
                    .into_iter()
                    .enumerate()
                    .for_each(|(draw, value)| draws[(coordinate, draw)] = f64::from(value as f32));
            }
        }
    }

    /// One per column; a point is its own only draw.
    pub fn draws(&self, plan: &Plan, seed: u64) -> Matrix {
        let mut draws = Matrix::zeros(plan.size(), 0);
        self.for_each_group(plan, seed, |group| draws.append(group.values()));
        draws
    }

    /// Those draws, in consecutive groups.
    pub fn for_each_group(&self, plan: &Plan, seed: u64, mut visit: impl FnMut(&Matrix)) {
        let rng = &mut stream(seed, "draws", 0);
        match self {
            Self::Point(point) => visit(&Matrix::column(point.clone())),
            Self::Draws(draws) => visit(draws),
            Self::Mixture(mixture) => {
                // Level effects are read one by one, so each needs its own sd to be precise.
                let of_levels = if plan.schema.groups.is_empty() {
                    0
                } else {
                    MOST_DRAWN_VALUES / plan.size() / 2 * 2
                };
                let count = draw_count(plan.size()).max(of_levels).min(mixture.scale_draws.cols());
                let half = matched_half(mixture.sds.rows(), count.div_ceil(2), rng);
                for pairs in pass::ranges(half.cols(), (GROUP_VALUES / plan.size() / 2).max(1)) {
                    let picks: Vec<usize> = (2 * pairs.start..count.min(2 * pairs.end)).collect();
                    let noise = mirrored(&half.view().cols(pairs).to_matrix(), picks.len());
                    visit(&plan.constrain(mixture.draws(&picks, &noise)));
                }
            }
            Self::ClosedForm(closed) => {
                let noise = posterior_noise(closed.weights.columns.coordinates.len(), rng);
                // Each pair of opposite noise shares its precisions, and so cancels exactly in the mean.
                visit(&regression(plan).draws(closed, &noise, |draw| draw / 2))
            }
        }
    }

    /// Independent draws, as many as are asked for. What is kept as draws is dealt out in a random
    /// order, and repeats once it runs out.
    pub fn sample(&self, plan: &Plan, count: usize, rng: &mut Rng) -> Matrix {
        match self {
            Self::Point(point) => Matrix::from_fn(point.len(), count, |i, _| point[i]),
            Self::Draws(draws) => draws.pick_cols(&dealt(draws.cols(), count, rng)),
            Self::Mixture(mixture) => {
                let picks = dealt(mixture.scale_draws.cols(), count, rng);
                plan.constrain(mixture.draws(&picks, &noise(mixture.sds.rows(), count, rng)))
            }
            Self::ClosedForm(closed) => {
                let picks =
                    dealt(closed.precision_draws.as_ref().map_or(1, Matrix::cols), count, rng);
                let noise = noise(closed.weights.columns.coordinates.len(), count, rng);
                regression(plan).draws(closed, &noise, |draw| picks[draw])
            }
        }
    }

    pub fn mean(&self, plan: &Plan) -> Vec<f64> {
        match self {
            Self::Point(point) => point.clone(),
            Self::ClosedForm(closed) => closed.mean.clone(),
            Self::Mixture(mixture) => {
                plan.constrain(mixture.centres.clone()).view().apply(&mixture.probabilities())
            }
            Self::Draws(draws) => draws.mean_column(),
        }
    }
}
