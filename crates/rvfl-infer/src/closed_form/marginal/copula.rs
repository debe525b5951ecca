//! Coordinates in which the scales' marginal is close to a standard normal: a Gaussian copula from Laplace's
//! approximation, with each scale's own skew and tails from the marginal's profile along it.

use super::density::Marginal;
use super::mode::Laplace;
use rayon::prelude::*;
use rvfl_core::stats::{LN_SQRT_TAU, normal_quantile};
use rvfl_core::{Result, fail};
use rvfl_linalg::{Lower, Matrix, dot};

/// A profile is followed in steps of about this much in its signed root deviance, which is linear for a Gaussian.
const RISE: f64 = 1.1;
/// It ends where the density has fallen ten thousandfold, or a hundredfold if rounding allows no more.
const REACH: f64 = 4.3;
const LEAST_REACH: f64 = 3.0;
const MOST_STEPS: usize = 40;
/// Between two steps, the density is tabulated in this many cells.
const CELLS: usize = 16;

#[derive(Clone)]
pub struct Copula {
    /// Of the correlations.
    root: Matrix,
    log_determinant: f64,
    margins: Vec<Margin>,
}

/// Knots of an increasing, piecewise linear map from a standard normal to one scale's change.
#[derive(Clone)]
struct Margin(Vec<[f64; 2]>);

/// From zero in the direction of `step`, positions with their root deviances. The profile's `fall` is too steep by
/// what the other scales explain, so only the `unexplained` share of it counts. `None` if the density does not fall.
fn walk(fall: &dyn Fn(f64) -> f64, unexplained: f64, mut step: f64) -> Option<Vec<[f64; 2]>> {
    let mut nodes = vec![[0.0, 0.0]];
    let mut last = nodes[0];
    for _ in 0..MOST_STEPS {
        let deviance = (2.0 * unexplained * fall(last[0] + step).clamp(0.0, f64::INFINITY)).sqrt();
        let rise = (deviance - last[1]).abs();
        if rise.is_nan() || rise > 2.0 * RISE {
            step *= 0.4;
            continue;
        }
        last = [last[0] + step, deviance];
        nodes.push(last);
        if deviance > REACH {
            break;
        }
        step *= (RISE / rise).clamp(0.7, 2.0);
    }
    (last[1] > LEAST_REACH * unexplained.sqrt()).then_some(nodes)
}

impl Margin {
    fn new(fall: &dyn Fn(f64) -> f64, unexplained: f64, sd: f64) -> Option<Self> {
        let mut nodes = walk(fall, unexplained, -RISE * sd)?;
        nodes.reverse();
        nodes.extend(&walk(fall, unexplained, RISE * sd)?[1..]);
        // Each cell's upper end and mass.
        let mut cells = Vec::new();
        for [from, to] in nodes.array_windows() {
            let along = |field: usize, cells: f64| {
                from[field] + (to[field] - from[field]) * cells / CELLS as f64
            };
            let width = (to[0] - from[0]) / CELLS as f64;
            let cell = |cell: f64| {
                [along(0, cell + 1.0), width * (-0.5 * along(1, cell + 0.5).powi(2)).exp()]
            };
            cells.extend((0..CELLS).map(|index| cell(index as f64)));
        }
        // By Mills's ratio, each tail beyond holds about a fifth of a step at the last cell's density.
        let [below, above] =
            [cells[0], cells[cells.len() - 1]].map(|[_, mass]| 0.2 * CELLS as f64 * mass);
        let total = below + cells.iter().map(|[_, mass]| mass).sum::<f64>() + above;
        let knots = cells.iter().scan(below, |sum, [end, mass]| {
            *sum += mass;
            Some([normal_quantile(*sum / total), *end])
        });
        Some(Self(knots.collect()))
    }

    /// With the log of the map's slope.
    fn at(&self, normal: f64) -> [f64; 2] {
        let upper = self.0.partition_point(|knot| knot[0] < normal).clamp(1, self.0.len() - 1);
        let (from, to) = (self.0[upper - 1], self.0[upper]);
        let slope = (to[1] - from[1]) / (to[0] - from[0]);
        [from[1] + slope * (normal - from[0]), slope.ln()]
    }
}

impl Copula {
    /// The marginal must be centred at its mode.
    pub fn new(marginal: &Marginal, laplace: &Laplace) -> Result<Self> {
        let count = laplace.sds.len();
        let peak = marginal.value(&vec![0.0; count]);
        let margin = |scale: usize| {
            let fall = |change: f64| {
                let changes: Vec<f64> =
                    (0..count).map(|other| change * f64::from(other == scale)).collect();
                peak - marginal.value(&changes)
            };
            match Margin::new(&fall, laplace.unexplained[scale], laplace.sds[scale]) {
                Some(margin) => Ok(margin),
                None => fail!(
                    Numerical,
                    "nothing bounds `{}`",
                    marginal.plan.coordinate_name(marginal.scales[scale])
                ),
            }
        };
        let margins: Vec<Result<Margin>> = (0..count).into_par_iter().map(margin).collect();
        let mut root = laplace.root.clone();
        root.scale_rows(&laplace.sds.iter().map(|sd| sd.recip()).collect::<Vec<_>>());
        let log_determinant =
            Lower::cholesky(root.view().gram()).map_or(f64::NAN, |lower| lower.log_determinant());
        Ok(Self { root, log_determinant, margins: margins.into_iter().collect::<Result<_>>()? })
    }

    /// The same with normal margins for the scales that lie on a ridge, whose sides say nothing of its length. `None` if none does.
    pub fn straightened(&self, laplace: &Laplace) -> Option<Self> {
        /// Two scales with a correlation of 0.95 leave this share of each other's variance.
        const ON_A_RIDGE: f64 = 0.1;
        let mut straightened = None;
        for scale in
            (0..self.margins.len()).filter(|&scale| laplace.unexplained[scale] < ON_A_RIDGE)
        {
            straightened.get_or_insert_with(|| self.clone()).margins[scale] =
                Margin(vec![[0.0, 0.0], [1.0, laplace.sds[scale]]]);
        }
        straightened
    }

    /// The marginal's log density over this copula's, at each column.
    pub fn log_ratios(&self, marginal: &Marginal, standard: &Matrix) -> Vec<f64> {
        let (changes, log_volumes) = self.changes(standard);
        let terms = marginal.values(&changes).into_iter().zip(log_volumes).zip(standard.columns());
        terms
            .map(|((value, log_volume), z)| {
                value + log_volume + 0.5 * dot(z, z) + z.len() as f64 * LN_SQRT_TAU
            })
            .collect()
    }

    /// The scales' changes at each column, and the log volume that the map gives it.
    pub fn changes(&self, standard: &Matrix) -> (Matrix, Vec<f64>) {
        let mut changes = self.root.view().times(standard.view());
        let mut log_volumes = vec![self.log_determinant; standard.cols()];
        for (draw, log_volume) in log_volumes.iter_mut().enumerate() {
            for (value, margin) in changes.col_mut(draw).iter_mut().zip(&self.margins) {
                let [change, log_slope] = margin.at(*value);
                *value = change;
                *log_volume += log_slope;
            }
        }
        (changes, log_volumes)
    }
}
