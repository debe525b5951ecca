//! Learns how the weights' precision moves with the scales.

use super::{Basis, Group, Whitening, prior_rows};
use crate::density::Density;
use crate::engine::geometry::Roles;
use crate::engine::geometry::curvature::Cloud;
use crate::engine::geometry::prior_curvature::{PriorCurvature, PriorRows};
use crate::engine::geometry::sensitivity::{Gain, Probe};
use rayon::prelude::*;
use rvfl_linalg::{Eigen, Matrix, dot};

impl Whitening {
    /// Learns how the precision moves with the scales, which costs an eigendecomposition.
    /// `noise` has a row for each weight; `scale_sds` says how far each global scale may move.
    pub fn adapted(
        mut self,
        density: &Density,
        roles: &Roles,
        cloud: &Cloud,
        noise: &Matrix,
        scale_sds: &[f64],
    ) -> Self {
        let priors = PriorCurvature::all(density, roles, cloud);
        let rows: Vec<_> =
            roles.blocks.iter().map(|block| prior_rows(density, &priors, block)).collect();
        let cloud = Cloud {
            centre: cloud.centre.clone(),
            draws: Some(self.displace(&cloud.centre, noise)),
        };
        self.find_groups(density, roles, &cloud);
        self.rotate(&rows, scale_sds);
        self.add_local_gains(density, roles, &cloud, &priors);
        self
    }

    fn find_groups(&mut self, density: &Density, roles: &Roles, cloud: &Cloud) {
        let probes: Vec<Probe> = roles
            .globals
            .iter()
            .map(|direction| Probe::new(density, roles, direction, cloud))
            .collect();
        let group = |priors, exponents| Group { priors, exponents, shares: Vec::new() };
        self.groups = vec![group(Vec::new(), probes.iter().map(Probe::of_likelihood).collect())];
        for &weight in &roles.weights {
            let exponents: Vec<f64> = probes.iter().map(|probe| probe.of_prior(weight)).collect();
            match self.groups[1..].iter_mut().find(|group| {
                group.exponents.iter().zip(&exponents).all(|(a, b)| (a - b).abs() < 1e-3)
            }) {
                Some(group) => group.priors.push(weight),
                None => self.groups.push(group(vec![weight], exponents)),
            }
            for (probe, direction) in probes
                .iter()
                .zip(&roles.globals)
                .filter(|(probe, _)| probe.gains[weight].abs() > 1e-3)
            {
                let (scale, exponent) = (direction.coordinates.start, probe.gains[weight]);
                self.gains.extend(density.layout.range(weight).map(|weight| Gain {
                    weight,
                    scale,
                    exponent,
                }));
            }
        }
    }

    /// Turns each basis to the eigenvectors of the precision's change along one generic direction
    /// of the scales. With one learned prior scale and one noise scale, that is exact.
    fn rotate(&mut self, priors: &[Vec<(usize, PriorRows)>], scale_sds: &[f64]) {
        const GOLDEN: f64 = 0.618_033_988_749_895;
        let direction: Vec<f64> = scale_sds
            .iter()
            .zip(1..)
            .map(|(sd, k)| sd * (0.5 + (f64::from(k) * GOLDEN).fract()) * f64::from(k % 2 * 2 - 1))
            .collect();
        let rates: Vec<f64> = self
            .groups
            .iter()
            .map(|group| {
                dot(&group.exponents, &direction) - dot(&self.groups[0].exponents, &direction)
            })
            .collect();
        let turn = |(basis, priors): (&mut Basis, &Vec<(usize, PriorRows)>)| {
            let group_of = |weight: usize| {
                self.groups.iter().position(|group| group.priors.contains(&weight)).unwrap_or(0)
            };
            let mut shares = vec![vec![0.0; basis.len()]; self.groups.len()];
            match basis {
                Basis::Diagonal(sds) => {
                    for (weight, rows) in priors {
                        let PriorRows::Diagonal(entries) = rows else { continue };
                        entries.iter().for_each(|&(position, curvature)| {
                            shares[group_of(*weight)][position] += curvature * sds[position].powi(2)
                        });
                    }
                }
                Basis::Dense(vectors) => {
                    let mut change = Matrix::zeros(vectors.cols(), vectors.cols());
                    for (weight, rows) in
                        priors.iter().filter(|(weight, _)| rates[group_of(*weight)] != 0.0)
                    {
                        rvfl_linalg::add_scaled(
                            change.values_mut(),
                            rates[group_of(*weight)],
                            rooted(rows, vectors).view().gram().values(),
                        );
                    }
                    if let Some(eigen) = change
                        .values()
                        .iter()
                        .any(|entry| *entry != 0.0)
                        .then(|| Eigen::new(&change))
                        .flatten()
                    {
                        // What the data determine comes first, where draws are matched most closely.
                        let mut order: Vec<usize> = (0..eigen.values.len()).collect();
                        order.sort_by(|&a, &b| {
                            eigen.values[a].abs().total_cmp(&eigen.values[b].abs())
                        });
                        *vectors = vectors.view().times(eigen.vectors.pick_cols(&order).view());
                    }
                    for (weight, rows) in priors {
                        shares[group_of(*weight)]
                            .iter_mut()
                            .zip(rooted(rows, vectors).columns())
                            .for_each(|(share, column)| *share += dot(column, column));
                    }
                }
            }
            shares[0] = (0..basis.len())
                .map(|i| (1.0 - shares.iter().map(|shares| shares[i]).sum::<f64>()).max(0.0))
                .collect();
            shares
        };
        for shares in self.bases.par_iter_mut().zip(priors).map(turn).collect::<Vec<_>>() {
            self.groups
                .iter_mut()
                .zip(shares)
                .for_each(|(group, shares)| group.shares.extend(shares));
        }
    }

    /// A weight with a scale of its own is non-centred as far as its prior, not the data, bounds it.
    fn add_local_gains(
        &mut self,
        density: &Density,
        roles: &Roles,
        cloud: &Cloud,
        priors: &[PriorCurvature],
    ) {
        let shape = |parameter: usize| density.program.parameters[parameter].shape;
        for direction in &roles.locals {
            let probe = Probe::new(density, roles, direction, cloud);
            for prior in priors
                .iter()
                .filter(|prior| shape(prior.parameter).axis == shape(direction.parameter).axis)
            {
                let (gain, sd_exponent) =
                    (probe.gains[prior.parameter], -0.5 * probe.of_prior(prior.parameter));
                let pairs = density
                    .layout
                    .range(prior.parameter)
                    .zip(direction.coordinates.clone().cycle());
                for ((weight, scale), curvature) in
                    pairs.zip(&prior.weights).filter(|_| gain != 0.0 || sd_exponent != 0.0)
                {
                    let prior_share = (curvature * (cloud.sd(weight).powi(2))).min(1.0);
                    self.gains.push(Gain {
                        weight,
                        scale,
                        exponent: gain + sd_exponent * prior_share,
                    });
                }
            }
        }
    }
}

/// The square root of a prior's curvature, times the basis.
fn rooted(rows: &PriorRows, vectors: &Matrix) -> Matrix {
    let (mut product, weights) = match rows {
        PriorRows::Dense(rows, weights) => (rows.view().times(vectors.view()), weights.clone()),
        PriorRows::Diagonal(entries) => {
            let (positions, weights): (Vec<usize>, Vec<f64>) = entries.iter().copied().unzip();
            (vectors.pick_rows(&positions), weights)
        }
    };
    product.scale_rows(&weights.iter().map(|weight| weight.sqrt()).collect::<Vec<_>>());
    product
}
