//! Small descriptive statistics.

use rvfl_linalg::{Eigen, Matrix};
use std::iter::StepBy;
use std::ops::Range;

/// ln √(2π), the standard normal's normalising constant.
pub const LN_SQRT_TAU: f64 = 0.918_938_533_204_672_8;

pub fn normal_quantile(probability: f64) -> f64 {
    -std::f64::consts::SQRT_2 * statrs::function::erf::erfc_inv(2.0 * probability)
}

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// With divisor n.
pub fn variance(values: &[f64]) -> f64 {
    let centre = mean(values);
    values.iter().map(|value| (value - centre).powi(2)).sum::<f64>() / values.len() as f64
}

pub fn sd(values: &[f64]) -> f64 {
    variance(values).sqrt()
}

pub fn sorted(mut values: Vec<f64>) -> Vec<f64> {
    values.sort_unstable_by(f64::total_cmp);
    values
}

/// Interpolates between the order statistics of a sorted slice.
pub fn quantile(sorted: &[f64], probability: f64) -> f64 {
    let position = probability * (sorted.len() - 1) as f64;
    let (below, above) = (sorted[position.floor() as usize], sorted[position.ceil() as usize]);
    below + position.fract() * (above - below)
}

pub fn median(values: Vec<f64>) -> f64 {
    quantile(&sorted(values), 0.5)
}

pub fn largest(values: impl IntoIterator<Item = f64>) -> f64 {
    values.into_iter().fold(f64::NEG_INFINITY, f64::max)
}

/// The position of the largest value; the first of equals.
pub fn arg_max(values: &[f64]) -> usize {
    (0..values.len()).fold(0, |best, i| if values[i] > values[best] { i } else { best })
}

/// At most `most` of the positions below `count`, at equal steps.
pub fn evenly_spaced(count: usize, most: usize) -> StepBy<Range<usize>> {
    (0..count).step_by(count.div_ceil(most).max(1))
}

pub fn log_sum_exp(values: &[f64]) -> f64 {
    match largest(values.iter().copied()) {
        top if top.is_infinite() => top,
        top => top + values.iter().map(|value| (value - top).exp()).sum::<f64>().ln(),
    }
}

/// Turns logits into probabilities, and returns the log of the normalising sum.
pub fn softmax(logits: &mut [f64]) -> f64 {
    let top = largest(logits.iter().copied());
    logits.iter_mut().for_each(|logit| *logit = (*logit - top).exp());
    let sum: f64 = logits.iter().sum();
    logits.iter_mut().for_each(|weight| *weight /= sum);
    top + sum.ln()
}

/// A node of a rule for means under the standard normal.
#[derive(Debug, Clone, Copy)]
pub struct QuadratureNode {
    pub position: f64,
    pub probability: f64,
}

/// Gauss-Hermite quadrature, by Golub and Welsch's (1969) eigenproblem.
pub fn gauss_hermite(count: usize) -> Vec<QuadratureNode> {
    let recurrence = |i: usize, j: usize| if i == j + 1 { (i as f64).sqrt() } else { 0.0 };
    let eigen = Eigen::new(&Matrix::from_fn(count, count, recurrence)).expect("it is finite");
    let node = |(&position, vector): (&f64, &[f64])| QuadratureNode {
        position,
        probability: vector[0] * vector[0],
    };
    eigen.values.iter().zip(eigen.vectors.columns()).map(node).collect()
}

/// A weighted mean, variance and range, one value at a time (West's update).
#[derive(Debug, Clone, Copy)]
pub struct Running {
    pub weight: f64,
    pub mean: f64,
    scatter: f64,
    pub least: f64,
    pub most: f64,
}

impl Default for Running {
    fn default() -> Self {
        Self { weight: 0.0, mean: 0.0, scatter: 0.0, least: f64::INFINITY, most: f64::NEG_INFINITY }
    }
}

impl Running {
    /// Without a range.
    pub fn from_moments(weight: f64, mean: f64, variance: f64) -> Self {
        if weight > 0.0 {
            Self { weight, mean, scatter: weight * variance, ..Self::default() }
        } else {
            Self::default()
        }
    }

    /// As if every weight were multiplied by `share`.
    pub fn discounted(self, share: f64) -> Self {
        Self { weight: share * self.weight, scatter: share * self.scatter, ..self }
    }

    /// Of the values of both (Chan, Golub and LeVeque's pairwise update).
    pub fn merged(self, other: Self) -> Self {
        let weight = self.weight + other.weight;
        let share = if weight > 0.0 { other.weight / weight } else { 0.0 };
        let gap = other.mean - self.mean;
        Self {
            weight,
            mean: self.mean + share * gap,
            scatter: self.scatter + other.scatter + self.weight * share * gap * gap,
            least: self.least.min(other.least),
            most: self.most.max(other.most),
        }
    }
    pub fn add(&mut self, value: f64, weight: f64) {
        self.weight += weight;
        let gap = value - self.mean;
        self.mean += gap * (weight / self.weight);
        self.scatter += weight * gap * (value - self.mean);
        (self.least, self.most) = (self.least.min(value), self.most.max(value));
    }

    pub fn variance(&self) -> f64 {
        self.scatter / self.weight
    }

    /// The sd, or 1 for a constant, so that it can always divide.
    pub fn spread(&self) -> f64 {
        if self.most > self.least { self.variance().sqrt() } else { 1.0 }
    }

    /// The range's width, or 1 for a constant.
    pub fn width(&self) -> f64 {
        if self.most > self.least { self.most - self.least } else { 1.0 }
    }
}

/// What weights must be divided by to sum to their effective number (Kish 1965).
pub fn weight_unit(weights: &[f64]) -> f64 {
    let total: f64 = weights.iter().sum();
    weights.iter().map(|weight| weight * (weight / total)).sum()
}

/// An even grid for a standard normal, with so many nodes on each `side` of zero. It follows a sharp function where
/// Gauss-Hermite's nodes would be too far apart.
pub fn normal_grid(side: i32) -> Vec<QuadratureNode> {
    let positions = (-side..=side).map(|step| GRID_REACH * f64::from(step) / f64::from(side));
    let height = |position: f64| (-0.5 * position * position).exp();
    let total: f64 = positions.clone().map(height).sum();
    positions
        .map(|position| QuadratureNode { position, probability: height(position) / total })
        .collect()
}

/// In sds. Under a millionth of the mass lies beyond.
pub const GRID_REACH: f64 = 5.0;
