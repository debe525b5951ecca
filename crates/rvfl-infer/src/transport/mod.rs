//! The map from standard coordinates, where the posterior is close to a standard normal, to the
//! model's unconstrained ones. MAP, ADVI and NUTS all work through it.
//!
//! Standard coordinates are ordered global scales, local scales, weights. With δ the change in the
//! global scales, the curvature of each group of terms is multiplied by c = exp(exponents · δ).
//! Along each basis vector the weights then have precision p = Σ c · share and mean
//! Σ c · pull / p + drift · δ, as they would in a Gaussian model. That centres the directions where
//! the data are strong, and non-centres those where they are weak.

mod basis;
mod build;
mod correlated;
mod coupled;
mod drift;
mod exponents;
mod local;
mod sources;

pub use basis::Basis;
pub use build::Start;

use crate::density::Density;
use crate::newton::curvature::Neighbourhood;
use coupled::{Amounts, Coupled};
use rvfl_core::stats::{mean, sd};
use rvfl_linalg::{Lower, Matrix, Root, dot};
use rvfl_model::number::{Array, Real, Tensor};
use rvfl_model::plan::Plan;
use std::sync::Arc;

/// How widely the scales are thought to vary.
#[derive(Debug, Clone)]
pub struct ScaleSpread {
    /// A square root of the global scales' covariance.
    pub root: Matrix,
    pub local_sds: Vec<f64>,
}

impl ScaleSpread {
    /// Narrow, so that the first draws are safe.
    pub fn first(plan: &Plan) -> Self {
        let globals = plan.globals.len();
        Self {
            root: Matrix::diagonal(&vec![0.1; globals]),
            local_sds: vec![0.3; plan.scale_coordinates().len() - globals],
        }
    }

    pub fn global_sds(&self) -> Vec<f64> {
        self.root.t().to_matrix().columns().map(|row| dot(row, row).sqrt()).collect()
    }

    /// Makes these columns, in the present standard coordinates, the new axes.
    pub fn stretch(&mut self, axes: &Matrix) {
        self.root = self.root.view().times(axes.view());
    }

    fn log_determinant(&self) -> f64 {
        let globals = Lower::cholesky(self.root.view().gram())
            .map_or(f64::NAN, |factor| factor.log_determinant());
        globals + self.local_sds.iter().map(|sd| sd.ln()).sum::<f64>()
    }
}

#[derive(Clone)]
pub struct Transport {
    pub centre: Vec<f64>,
    pub basis: Basis,
    /// The basis's blocks.
    pub roots: Arc<Vec<Root>>,
    /// Whether they would do in single precision.
    pub suits_single: bool,
    pub spread: ScaleSpread,
    /// The change in the global scales at the origin of the standard coordinates.
    pub offset: Vec<f64>,
    /// For each coordinate, its position among the scales; out of range for a weight.
    scale_positions: Arc<[usize]>,
    basis_log_determinant: f64,
    /// A row for each group, and a column for each global scale.
    exponents: Arc<Matrix>,
    /// A row for each basis vector, and a column for each group.
    shares: Arc<Matrix>,
    /// Each group's gradient at the centre, in the basis; they sum to zero.
    pulls: Arc<Matrix>,
    /// How the weights' mean moves with each global scale, beyond what the pulls explain.
    drifts: Arc<Matrix>,
    /// 1 for a global scale whose drift follows its value, not its log.
    is_linear: Array,
    gains: Vec<Gain>,
    /// What [`Self::coupled`] uses in place of the diagonal, where that would differ and is affordable.
    coupling: Option<Arc<Coupled>>,
    is_coupled: bool,
    /// The sd of the weights' noise at which the density is known to be tame.
    safe_width: f64,
}

/// Multiplies each coordinate by exp(exponent · the change in one scale). That undoes a model's own
/// non-centring, and non-centres a weight that has a local scale.
#[derive(Clone)]
struct Gain {
    scales: Arc<[usize]>,
    exponents: Array,
}

/// Points, and the log volume that the map gives each.
pub struct Mapped<T> {
    pub points: T,
    pub log_determinant: T,
}

/// The weights' distribution along each basis vector, given the global scales, before any drift.
pub struct Conditional<T> {
    pub means: T,
    pub sds: T,
}

impl Transport {
    pub fn size(&self) -> usize {
        self.centre.len()
    }

    pub fn scale_count(&self) -> usize {
        self.offset.len() + self.spread.local_sds.len()
    }

    /// Whether the weights are one fixed basis times independent Normals, given a few scales.
    pub fn is_gaussian_given_globals(&self) -> bool {
        self.gains.is_empty() && self.spread.local_sds.is_empty()
    }

    /// The same, but exact for a Gaussian model far from the centre too, and dearer.
    pub fn coupled(&self, density: &Density) -> Option<Self> {
        let gains = self.coupling.as_ref()?.gains.clone();
        let drifts = Arc::new(Matrix::zeros(self.drifts.rows(), self.drifts.cols()));
        let undrifted = Self { gains, drifts, is_coupled: true, ..self.clone() };
        Some(Self { drifts: Arc::new(undrifted.measure_drifts(density)), ..undrifted })
    }

    /// How fast a global scale raises the log of the weights' prior sd, where it does so most.
    pub fn loosening(&self, scale: usize) -> f64 {
        let of_priors = self.exponents.col(scale)[1..].iter().map(|exponent| -0.5 * exponent);
        of_priors.max_by(|a, b| a.abs().total_cmp(&b.abs())).unwrap_or(0.0)
    }

    /// What a draw of [`Self::coupled`] costs beyond the density's own work.
    pub fn coupling_work(&self) -> usize {
        self.coupling.as_ref().map_or(0, |own| own.work())
    }

    /// The change in each scale, for these standard coordinates.
    pub fn changes<T: Tensor>(&self, standard: &T) -> T {
        let globals =
            standard.entries(0..self.offset.len()).mapped_by(&Arc::new(self.spread.root.clone()));
        let globals = globals + T::from(Array::column(self.offset.clone()));
        if self.spread.local_sds.is_empty() {
            return globals;
        }
        let locals = standard.entries(self.offset.len()..self.scale_count());
        T::stack(&[globals, locals * T::from(Array::column(self.spread.local_sds.clone()))])
    }

    pub fn conditional<T: Tensor>(&self, changes: &T) -> Conditional<T> {
        let globals = changes.entries(0..self.offset.len());
        let strengths = globals.mapped_by(&self.exponents).exp();
        let precisions = strengths.mapped_by(&self.shares);
        Conditional {
            means: strengths.mapped_by(&self.pulls) / precisions.clone(),
            sds: T::from(1.0) / precisions.sqrt(),
        }
    }

    /// How far each global scale has moved, in the units of its drift.
    fn drift_amounts<T: Tensor>(&self, changes: T) -> T {
        if self.is_linear.all(|is_linear| is_linear == 0.0) {
            return changes;
        }
        (changes.exp() - 1.0 - changes.clone()) * T::from(self.is_linear.clone()) + changes
    }

    pub fn forward<T: Tensor>(&self, standard: T) -> Mapped<T> {
        self.map(self.changes(&standard), standard.entries(self.scale_count()..self.size()))
    }

    fn amounts<T: Tensor>(&self, changes: &T, noise: T) -> Amounts<T> {
        let moves = self.drift_amounts(changes.entries(0..self.offset.len()));
        let drift = |share: Array| (moves.clone() * T::from(share)).mapped_by(&self.drifts);
        // A scale's drift shrinks with the weights' spread, or it would push them out of a funnel.
        let noise = noise + drift(Array::from(1.0) - self.is_linear.clone());
        let mut amounts = match self.coupling.as_ref().filter(|_| self.is_coupled) {
            Some(coupling) => {
                let points = changes.pick(&self.scale_positions)
                    + T::from(Array::column(self.centre.clone()));
                coupling.amounts(changes, &points, noise)
            }
            None => {
                let Conditional { means, sds } = self.conditional(changes);
                Amounts { values: means + sds.clone() * noise, log_determinant: sds.ln().totals() }
            }
        };
        if !self.is_linear.all(|is_linear| is_linear == 0.0) {
            amounts.values = amounts.values + drift(self.is_linear.clone());
        }
        amounts
    }

    fn map<T: Tensor>(&self, changes: T, noise: T) -> Mapped<T> {
        let amounts = self.amounts(&changes, noise);
        let mut points =
            self.basis.displace(&self.centre, amounts.values) + changes.pick(&self.scale_positions);
        let mut log_determinant =
            amounts.log_determinant + (self.basis_log_determinant + self.spread.log_determinant());
        for gain in &self.gains {
            let logs = changes.pick(&gain.scales) * T::from(gain.exponents.clone());
            points = points * logs.exp();
            log_determinant = log_determinant + logs.totals();
        }
        Mapped { points, log_determinant }
    }

    /// The density in standard coordinates. This change of variables counts if the density's do.
    pub fn log_density<T: Tensor>(&self, density: &Density, standard: T) -> T {
        let Mapped { points, log_determinant } = self.forward(standard);
        let log_density = density.log_density(&points);
        if density.jacobians { log_density + log_determinant } else { log_density }
    }

    pub fn points(&self, standard: Matrix) -> Matrix {
        self.forward(Array::from(standard)).points.into_matrix()
    }

    /// The point at the origin of the standard coordinates.
    pub fn origin(&self) -> Vec<f64> {
        self.points(Matrix::zeros(self.size(), 1)).into_values()
    }

    /// Standard coordinates with these leading scales, the others at zero, and this noise.
    pub fn standard(&self, scales: &[f64], noise: &Matrix) -> Matrix {
        let first = self.scale_count();
        Matrix::from_fn(self.size(), noise.cols(), |i, j| match i.checked_sub(first) {
            Some(weight) => noise[(weight, j)],
            None => scales.get(i).copied().unwrap_or(0.0),
        })
    }

    /// The share of the weights' sds at which the density is still about as high as they claim.
    pub fn safe_width(&self) -> f64 {
        self.safe_width
    }

    /// The origin, with draws of the weights alone around it.
    pub fn neighbourhood(&self, noise: &Matrix) -> Neighbourhood {
        Neighbourhood { centre: self.origin(), draws: Some(self.points(self.standard(&[], noise))) }
    }

    /// Where some draws in standard coordinates lie, and how their scales spread.
    pub fn locate(&self, standard: &Matrix) -> (Neighbourhood, ScaleSpread) {
        /// Draws enough for the predictors' variances.
        const KEPT: usize = 128;
        let middle = standard.mean_column();
        let mut spread = self.spread.clone();
        let sds: Vec<f64> = (0..self.scale_count())
            .map(|scale| sd(&standard.row(scale)).clamp(0.05, 20.0))
            .collect();
        let (globals, locals) = sds.split_at(self.offset.len());
        spread.stretch(&Matrix::diagonal(globals));
        spread.local_sds.iter_mut().zip(locals).for_each(|(own, factor)| *own *= factor);
        let weights = standard
            .view()
            .rows(self.scale_count()..self.size())
            .cols(0..KEPT.min(standard.cols()));
        let draws = self.points(self.standard(&middle, &weights.to_matrix()));
        (
            Neighbourhood {
                centre: self.points(Matrix::column(middle)).into_values(),
                draws: Some(draws),
            },
            spread,
        )
    }

    /// How far `point` is from the origin: the root mean square, over the scales and over the
    /// rows' predictors, of their change in sds.
    pub fn distance(&self, density: &Density, point: &[f64], noise: &Matrix) -> f64 {
        let around = self.neighbourhood(noise);
        let moved = Neighbourhood { draws: Some(Matrix::column(point.to_vec())), ..around.clone() };
        let terms = density.plan.terms.iter().filter(|term| term.is_by_row());
        let variances = |around: &Neighbourhood| -> Vec<f64> {
            let curvatures = terms
                .clone()
                .flat_map(|term| crate::newton::curvature::expected(density, term, around));
            curvatures.map(|curvature| mean(curvature.variances.values())).collect()
        };
        let mut squares: Vec<f64> =
            variances(&moved).iter().zip(variances(&around)).map(|(gap, own)| gap / own).collect();
        for (scale, sd) in density.plan.globals.iter().zip(self.spread.global_sds()) {
            squares.push(
                ((point[scale.coordinates.start] - around.centre[scale.coordinates.start]) / sd)
                    .powi(2),
            );
        }
        mean(&squares).sqrt()
    }
}
