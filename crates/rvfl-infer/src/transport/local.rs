//! What a vector of local scales, one for each of some weights, does to those weights.

use super::Gain;
use super::exponents::Probe;
use crate::density::Density;
use crate::newton::curvature::{self, Neighbourhood};
use rvfl_linalg::Matrix;
use rvfl_model::number::Array;
use rvfl_model::plan::Site;
use std::sync::Arc;

/// Each field has an entry for every coordinate.
pub(super) struct LocalEffect {
    /// The position of the coordinate's own scale; out of range if it has none.
    pub scales: Arc<[usize]>,
    /// The exponent that undoes the model's own non-centring.
    undoing: Vec<f64>,
    /// That of its prior's sd, once that is undone.
    pub sd_exponents: Vec<f64>,
    /// How far its prior, not the data, bounds it.
    prior_shares: Vec<f64>,
}

impl LocalEffect {
    /// If it `is_partial`, each weight is also non-centred by its prior's share.
    pub fn gain(&self, is_partial: bool) -> Gain {
        let exponent = |i: usize| {
            self.undoing[i] + f64::from(is_partial) * self.sd_exponents[i] * self.prior_shares[i]
        };
        Gain {
            scales: self.scales.clone(),
            exponents: Array::column((0..self.scales.len()).map(exponent).collect()),
        }
    }
}

pub(super) fn local_effects(density: &Density, centre: &[f64], draws: &Matrix) -> Vec<LocalEffect> {
    let plan = density.plan;
    let around = Neighbourhood { centre: centre.to_vec(), draws: Some(draws.clone()) };
    let mut first = plan.globals.len();
    let mut effects = Vec::new();
    for scale in &plan.locals {
        let probe = Probe::new(density, scale, centre, draws);
        let mut scales = vec![usize::MAX; plan.size()];
        let [mut undoing, mut sd_exponents, mut prior_shares] =
            [0; 3].map(|_| vec![0.0; plan.size()]);
        for term in plan.terms.iter().filter(|term| term.axis == plan.terms[scale.parameter].axis) {
            let (Site::Prior(weight), [prior]) =
                (term.site, &curvature::expected(density, term, &around)[..])
            else {
                continue;
            };
            let sd_exponent = -0.5 * probe.of(&[term]);
            let own_scales = (first..first + scale.coordinates.len()).cycle();
            for ((own, position), share) in
                plan.layout.range(weight).zip(own_scales).zip(prior.leverages().values())
            {
                scales[own] = position;
                undoing[own] = probe.gains[weight];
                sd_exponents[own] = sd_exponent;
                prior_shares[own] = share.min(1.0);
            }
        }
        effects.push(LocalEffect { scales: scales.into(), undoing, sd_exponents, prior_shares });
        first += scale.coordinates.len();
    }
    effects
}
