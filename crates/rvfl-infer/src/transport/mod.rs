//! The map from standard coordinates, where the posterior is close to a standard normal, to the
//! model's unconstrained ones. MAP, ADVI and NUTS all work through it.
//!
//! Standard coordinates are ordered global scales, local scales, weights. The scales are an affine function of theirs.
//! The weights are their [Gaussian given the scales](crate::conditional), as a function of their own.

mod build;
mod drift;

pub use build::{Start, WORTH_TURNING};

use crate::conditional::curvature::{self, Neighbourhood};
use crate::conditional::{self, Basis, Diagonal, Exact, Resolution, Strengths};
use crate::density::Density;
use rvfl_core::stats::{mean, sd};
use rvfl_linalg::{Lower, Matrix, Root, dot};
use rvfl_model::number::{Array, Tensor};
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
    strengths: Arc<Strengths>,
    /// As [`Strengths::exponents`].
    exponents: Arc<Matrix>,
    /// There is at least one of these two, and the map uses the first.
    exact: Option<Arc<Exact>>,
    diagonal: Option<Arc<Diagonal>>,
    /// How the weights' noise moves with each global scale. That shrinks with their spread, or it would push them out of
    /// a funnel.
    drifts: Arc<Matrix>,
    /// How each coordinate moves with the value of each scale that [is linear](rvfl_model::plan::Scale::is_linear).
    shifts: Option<Arc<Matrix>>,
    /// The sd of the weights' noise at which the density is known to be tame.
    safe_width: f64,
}

/// Points, and the log volume that the map gives each.
pub struct Mapped<T> {
    pub points: T,
    pub log_determinant: T,
}

impl<T: Tensor> Mapped<T> {
    /// The change of variables counts if the density's own do.
    fn log_density(self, density: &Density) -> T {
        let log_density = density.log_density(&self.points);
        if density.jacobians { log_density + self.log_determinant } else { log_density }
    }
}

impl Transport {
    pub fn size(&self) -> usize {
        self.centre.len()
    }

    pub fn scale_count(&self) -> usize {
        self.offset.len() + self.spread.local_sds.len()
    }

    /// Whether the weights are one fixed basis times independent Normals, given a few scales, or nearly so.
    pub fn is_gaussian_given_globals(&self) -> bool {
        self.diagonal.is_some()
            && !self.strengths.has_multipliers()
            && self.spread.local_sds.is_empty()
    }

    /// Whether it factors the weights' precision at each draw.
    pub fn is_exact(&self) -> bool {
        self.exact.is_some()
    }

    /// As [`conditional::loosening`].
    pub fn loosening(&self, scale: usize) -> f64 {
        conditional::loosening(&self.exponents, scale)
    }

    /// What a draw and its gradient cost beyond the density's own work.
    pub fn work(&self) -> usize {
        self.exact.as_ref().map_or(0, |exact| 2 * exact.work())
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

    /// The weights' sds along the basis vectors, if it [is Gaussian](Self::is_gaussian_given_globals).
    pub fn sds(&self, changes: &Array) -> Option<Array> {
        Some(self.diagonal.as_ref()?.sds(&self.strengths.at(changes, Resolution::Terms).strengths))
    }

    pub fn forward<T: Tensor>(&self, standard: T) -> Mapped<T> {
        self.map(self.changes(&standard), standard.entries(self.scale_count()..self.size()))
    }

    /// One draw of the `changes` may serve all of the noise's.
    fn map<T: Tensor>(&self, changes: T, noise: T) -> Mapped<T> {
        let globals = changes.entries(0..self.offset.len());
        let noise = noise + globals.mapped_by(&self.drifts);
        let resolution = if self.is_exact() { Resolution::Entries } else { Resolution::Terms };
        let followed = self.strengths.at(&changes, resolution);
        let weights = match (&self.exact, &self.diagonal) {
            (Some(exact), _) => exact.displace(followed.strengths, noise),
            (None, diagonal) => {
                diagonal.as_ref().expect("there is one form").displace(followed.strengths, noise)
            }
        };
        let mut points = weights.values
            + (changes.pick(&self.scale_positions) + T::from(Array::column(self.centre.clone())));
        let mut log_determinant = weights.log_determinant + self.spread.log_determinant();
        if let Some(shifts) = &self.shifts {
            points = points + (globals.exp() - 1.0).mapped_by(shifts);
        }
        if let Some(log_gains) = followed.log_gains {
            points = points * log_gains.exp();
            log_determinant = log_determinant + log_gains.totals();
        }
        Mapped { points, log_determinant }
    }

    /// The density in standard coordinates.
    pub fn log_density<T: Tensor>(&self, density: &Density, standard: T) -> T {
        self.forward(standard).log_density(density)
    }

    /// Its mean over the weights' `noise`, at one value of the scales' standard coordinates.
    pub fn mean_log_density<T: Tensor>(&self, density: &Density, scales: T, noise: &Matrix) -> T {
        let mapped = self.map(self.changes(&scales), Array::from(noise.clone()).into());
        mapped.log_density(density).sum_to([1; 3]) / noise.cols() as f64
    }

    pub fn points(&self, standard: Matrix) -> Matrix {
        self.forward(Array::from(standard)).points.into_matrix()
    }

    /// The point at the origin of the standard coordinates.
    pub fn origin(&self) -> Vec<f64> {
        self.points(Matrix::zeros(self.size(), 1)).into_values()
    }

    /// The points for this noise, with these leading standard coordinates for the scales and the others at zero.
    pub fn points_at(&self, scales: &[f64], noise: &Matrix) -> Matrix {
        let scales = Array::from_fn([self.scale_count(), 1, 1], |scale, _, _| {
            scales.get(scale).copied().unwrap_or(0.0)
        });
        self.map(self.changes(&scales), noise.clone().into()).points.into_matrix()
    }

    /// The share of the weights' sds at which the density is still about as high as they claim.
    pub fn safe_width(&self) -> f64 {
        self.safe_width
    }

    /// The origin, with draws of the weights alone around it.
    pub fn neighbourhood(&self, noise: &Matrix) -> Neighbourhood {
        Neighbourhood { centre: self.origin(), draws: Some(self.points_at(&[], noise)) }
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
        let draws = self.points_at(&middle, &weights.to_matrix());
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
            let curvatures =
                terms.clone().flat_map(|term| curvature::expected(density, term, around));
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
