//! The rows' log likelihood to second order about the posterior. It holds no row, and stands in for them all in an
//! update, as a site does in streaming variational Bayes (Broderick et al. 2013). The priors stay out of it, so their
//! scales are still learnt exactly.

use rvfl_linalg::{Gram, Matrix};
use rvfl_model::plan::Plan;

/// value + gradient'd − d'Hd / 2, where d is the change from `point` in unconstrained coordinates, and the curvature
/// H is positive semidefinite.
#[derive(Debug, Clone)]
pub struct Expansion {
    pub point: Vec<f64>,
    pub value: f64,
    pub gradient: Vec<f64>,
    /// H among the weights is these, one for each of the plan's blocks, plus the `diagonal`.
    pub grams: Vec<Gram>,
    pub diagonal: Vec<f64>,
    /// H's column for each global scale.
    pub by_scales: Matrix,
    /// How many observations it stands for.
    pub weight: f64,
    /// How many parameters they determine: the posterior mean of d'Hd.
    pub determined: f64,
    /// The posterior variance of its error, for each of those. It is 0 for a Gaussian likelihood.
    pub roughness: f64,
    /// That of `point`.
    pub departure: Departure,
}

/// How far a point is from those about which the batches of rows were first expanded: the sum of each one's d'Hd.
#[derive(Debug, Clone)]
pub struct Departure {
    pub squared: f64,
    pub half_gradient: Vec<f64>,
}

impl Expansion {
    pub(super) fn discounted(&self, share: f64) -> Self {
        let mut discounted = self.clone();
        discounted.grams.iter_mut().for_each(|gram| gram.scale(share));
        let Self { value, weight, gradient, diagonal, by_scales, departure, .. } = &mut discounted;
        let entries = gradient.iter_mut().chain(diagonal).chain(by_scales.values_mut());
        let entries = entries.chain(&mut departure.half_gradient);
        entries.chain([value, weight, &mut departure.squared]).for_each(|entry| *entry *= share);
        discounted
    }

    /// Whether its sizes are a plan's, as they may not be in a damaged file.
    pub fn fits(&self, plan: &Plan) -> bool {
        let vectors = [&self.point, &self.gradient, &self.diagonal, &self.departure.half_gradient];
        let partitions = plan.blocks.iter().map(|block| Some(block.columns.partition));
        vectors.iter().all(|vector| vector.len() == plan.size())
            && self.by_scales.rows() == plan.size()
            && self.by_scales.cols() == plan.globals.len()
            && self.grams.iter().map(Gram::partition).eq(partitions)
    }
}
