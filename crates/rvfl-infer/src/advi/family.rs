//! The variational families: standard normal noise through three invertible layers.
//!
//! 1. Jones and Pewsey's (2009) sinh-arcsinh warp gives some coordinates skew and tail weight.
//! 2. A coupling layer lets the global scales stretch other coordinates, as in a funnel.
//! 3. A lower-triangular affine map gives the location, scale and correlations.
//!
//! The textbook mean-field and full-rank Gaussians have only the third.

use rvfl_core::stats::LN_SQRT_TAU;
use rvfl_linalg::{Inverse, Lower, Matrix};
use rvfl_model::number::{Array, Real, Tensor};
use rvfl_model::plan::Plan;
use std::sync::Arc;

/// Up to this many coordinates, the default guide has a full covariance and warps them all.
const FULL_UP_TO: usize = 48;
/// Up to this many, weights may depend on the scales in ways that the transport did not foresee.
/// Beyond, the noise in all those extra parameters would do more harm than they do good.
const COUPLED_UP_TO: usize = 200;
/// To first order, these keep the warp's mean at 0 and its sd at 1, so that skew and tail weight
/// do not trade off against them: E√(1 + ε²) and E[ε √(1 + ε²) asinh ε].
const SKEW_SHIFT: f64 = 1.354;
const TAIL_STRETCH: f64 = 1.53;

/// Each count is of leading coordinates.
#[derive(Debug, Clone, Copy)]
pub struct Family {
    pub size: usize,
    warped: usize,
    /// Those that depend on others.
    dependent: usize,
    /// Those that stretch the later dependent ones.
    stretching: usize,
    /// Those that shift the later dependent ones.
    shifting: usize,
}

/// One member of a family.
pub struct Member<T> {
    family: Family,
    mean: T,
    log_sd: T,
    skew: T,
    log_tail: T,
    stretches: T,
    shifts: T,
}

impl Family {
    pub fn mean_field(size: usize) -> Self {
        Self { size, warped: 0, dependent: 0, stretching: 0, shifting: 0 }
    }

    pub fn full_rank(size: usize) -> Self {
        Self { dependent: size, shifting: size, ..Self::mean_field(size) }
    }

    /// The default, for a transport's standard coordinates.
    pub fn for_plan(plan: &Plan) -> Self {
        Self::like(plan, plan.size())
    }

    /// With the freedom that the default gives a model of this many coordinates.
    pub fn like(plan: &Plan, coordinates: usize) -> Self {
        let size = plan.size();
        let globals = plan.globals.len();
        let (warped, dependent, shifting) = match coordinates {
            _ if coordinates <= FULL_UP_TO => (size, size, size),
            _ if coordinates <= COUPLED_UP_TO => (plan.scale_coordinates().len(), size, globals),
            _ => (globals, globals, globals),
        };
        Self {
            size,
            warped,
            dependent,
            stretching: if dependent > globals { globals } else { 0 },
            shifting,
        }
    }

    /// Whether the other coordinates are independent Normals, given this many leading ones.
    pub fn is_diagonal_given(self, leading: usize) -> bool {
        self.warped.max(self.shifting) <= leading
    }

    /// The rows and columns of each of a member's fields.
    fn shapes(self) -> [[usize; 2]; 6] {
        let stretches = [self.dependent - self.stretching, self.stretching];
        [
            [self.size, 1],
            [self.size, 1],
            [self.warped, 1],
            [self.warped, 1],
            stretches,
            [self.dependent, self.shifting],
        ]
    }

    /// The parameters of independent Normals.
    pub fn parameters(self, mean: &[f64], sd: f64) -> Vec<f64> {
        let mut parameters = [mean, &vec![sd.ln(); self.size]].concat();
        parameters.resize(self.shapes().iter().map(|[rows, cols]| rows * cols).sum(), 0.0);
        parameters
    }

    pub fn member<T: Tensor>(self, parameters: &T) -> Member<T> {
        let mut end = 0;
        let [mean, log_sd, skew, log_tail, stretches, shifts] =
            self.shapes().map(|[rows, cols]| {
                end += rows * cols;
                let own = parameters.entries(end - rows * cols..end);
                if cols == 1 { own } else { own.reshape([rows, cols, 1]) }
            });
        let below_diagonal = Array::from_fn(shifts.dims(), |row, col, _| f64::from(row > col));
        Member {
            family: self,
            mean,
            log_sd,
            skew,
            log_tail,
            stretches,
            shifts: shifts * T::from(below_diagonal),
        }
    }
}

impl<T: Tensor> Member<T> {
    /// The reparameterisation: a point for each draw of standard normal noise.
    pub fn draw(&self, noise: T) -> T {
        let Family { size, warped, dependent, stretching, shifting } = self.family;
        let mut values = noise;
        if warped > 0 {
            let angle = asinh(values.entries(0..warped)) * self.log_tail.exp() + self.skew.clone();
            let skewed = (sinh(angle) - sinh(self.skew.clone()) * SKEW_SHIFT)
                * (self.log_tail.clone() * -TAIL_STRETCH).exp();
            values = with_leading(skewed, &values);
        }
        if stretching > 0 {
            let logs = self.stretches.matmul(&values.entries(0..stretching));
            values = values * padded(logs, stretching, size).exp();
        }
        let points = values.clone() * self.log_sd.exp() + self.mean.clone();
        if dependent < 2 || shifting == 0 {
            return points;
        }
        points + padded(self.shifts.matmul(&values.entries(0..shifting)), 0, size)
    }

    /// That of a Gaussian member.
    pub fn gaussian_entropy(&self) -> T {
        self.log_sd.totals() + self.family.size as f64 * (0.5 + LN_SQRT_TAU)
    }
}

impl Member<Array> {
    /// For each draw of `points`, by running the layers backwards. The member itself is constant.
    pub fn log_density<T: Tensor>(&self, points: T) -> T {
        let Family { size, warped, stretching, shifting, .. } = self.family;
        let constant = |array: &Array| T::from(array.clone());
        let sds = self.log_sd.exp();
        let mut values = (points - constant(&self.mean)) / constant(&sds);
        let mut log_density = constant(&-(self.log_sd.totals() + size as f64 * LN_SQRT_TAU));
        if shifting > 0 {
            let shifts =
                (self.shifts.clone() / sds.entries(0..self.family.dependent)).into_matrix();
            let triangle =
                Matrix::from_fn(shifting, shifting, |i, j| shifts[(i, j)] + f64::from(i == j));
            let leading =
                values.entries(0..shifting).mapped_by(&Arc::new(Inverse(Lower::new(triangle))));
            values = values - padded(leading.mapped_by(&Arc::new(shifts)), 0, size);
        }
        if stretching > 0 {
            let logs = values
                .entries(0..stretching)
                .mapped_by(&Arc::new(self.stretches.clone().into_matrix()));
            log_density = log_density - logs.totals();
            values = values / padded(logs, stretching, size).exp();
        }
        if warped > 0 {
            let scale = (self.log_tail.clone() * TAIL_STRETCH).exp();
            let skewed = values.entries(0..warped) * constant(&scale)
                + constant(&(sinh(self.skew.clone()) * SKEW_SHIFT));
            let noise = sinh(
                (asinh(skewed.clone()) - constant(&self.skew)) / constant(&self.log_tail.exp()),
            );
            let log_slopes = (noise.squared().ln_1p() - skewed.squared().ln_1p()).totals() * 0.5;
            log_density = log_density
                + log_slopes
                + constant(&(self.log_tail.totals() * (TAIL_STRETCH - 1.0)));
            values = with_leading(noise, &values);
        }
        log_density - values.squared().totals() * 0.5
    }
}

fn sinh<T: Real>(x: T) -> T {
    let rising = x.exp();
    (rising.clone() - T::from(1.0) / rising) * 0.5
}

fn asinh<T: Real>(x: T) -> T {
    ((x.squared() + 1.0).sqrt() + x).ln()
}

/// `values` with its first entries replaced.
fn with_leading<T: Tensor>(leading: T, values: &T) -> T {
    let rest = leading.dims()[0]..values.dims()[0];
    if rest.is_empty() { leading } else { T::stack(&[leading, values.entries(rest)]) }
}

/// `part` from entry `first` on, among `size` entries that are otherwise zero.
fn padded<T: Tensor>(part: T, first: usize, size: usize) -> T {
    let [length, _, draws] = part.dims();
    let zeros = |count| T::from(Array::from(Matrix::zeros(count, draws)));
    if length == size {
        part
    } else {
        T::stack(&[zeros(first), part, zeros(size - first - length)])
    }
}
