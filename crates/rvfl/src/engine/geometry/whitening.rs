//! A basis for the weights in which their precision is the identity, and stays nearly diagonal as
//! the scales move.

use super::Roles;
use super::curvature::{self, Cloud, Curvature};
use super::prior_curvature::{PriorCurvature, PriorRows};
use super::roles::Block;
use super::sensitivity::{Gain, Probe};
use crate::Result;
use crate::density::Density;
use crate::error::fail;
use rayon::prelude::*;
use rvfl_linalg::{Eigen, Lower, Matrix, Moments, dot};

/// Statements whose curvature grows alike with the scales.
#[derive(Debug, Clone)]
pub(super) struct Group {
    /// The weights whose priors these are; none for the likelihood.
    pub priors: Vec<usize>,
    /// The curvature is multiplied by exp(exponents · the change in the global scales).
    pub exponents: Vec<f64>,
    /// The group's share of the precision along each basis vector.
    pub shares: Vec<f64>,
}

#[derive(Debug, Clone)]
enum Basis {
    Dense(Matrix),
    Diagonal(Vec<f64>),
}

#[derive(Debug, Clone)]
pub(super) struct Whitening {
    /// The weights' coordinates, block after block.
    pub coordinates: Vec<usize>,
    bases: Vec<Basis>,
    pub log_determinant: f64,
    /// The likelihood first.
    pub groups: Vec<Group>,
    pub gains: Vec<Gain>,
    /// A weight that nothing determined, and that was given some curvature to go on with.
    pub undetermined: Option<usize>,
}

impl Basis {
    /// With its log determinant; the error is a position that has no curvature of its own.
    fn dense(parts: &[(f64, &Moments)], diagonal: &[f64]) -> Result<(Self, f64), usize> {
        let factor = Lower::of_sum(parts, diagonal)?;
        Ok((Self::Dense(factor.inverse().matrix().t().to_matrix()), -factor.log_determinant()))
    }

    /// As [`Self::dense`].
    fn diagonal(curvatures: &[f64]) -> Result<(Self, f64), usize> {
        curvatures.iter().position(|curvature| !curvature.is_normal()).map_or(Ok(()), Err)?;
        let sds: Vec<f64> = curvatures.iter().map(|curvature| curvature.sqrt().recip()).collect();
        let log_determinant = sds.iter().map(|sd| sd.ln()).sum();
        Ok((Self::Diagonal(sds), log_determinant))
    }

    fn len(&self) -> usize {
        match self {
            Self::Dense(vectors) => vectors.rows(),
            Self::Diagonal(sds) => sds.len(),
        }
    }
}

impl Whitening {
    /// The basis at the cloud's own scales. It has no groups until it is [`Self::adapted`].
    pub fn new(density: &Density, roles: &Roles, cloud: &Cloud) -> Result<Self> {
        let priors = PriorCurvature::all(density, roles, cloud);
        let coordinates =
            roles.blocks.iter().flat_map(|block| block.columns.coordinates.clone()).collect();
        let mut whitening = Self {
            coordinates,
            bases: Vec::new(),
            log_determinant: 0.0,
            groups: Vec::new(),
            gains: Vec::new(),
            undetermined: None,
        };

        for (block, curvature) in
            roles.blocks.iter().zip(curvature::of_likelihood(density, roles, cloud))
        {
            whitening.factor(density, block, curvature, &prior_rows(density, &priors, block))?;
        }
        Ok(whitening)
    }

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

    /// Appends L'⁻¹ for the block's precision LL'.
    fn factor(
        &mut self,
        density: &Density,
        block: &Block,
        mut curvature: Curvature,
        priors: &[(usize, PriorRows)],
    ) -> Result<()> {
        for (_, rows) in priors {
            match rows {
                PriorRows::Diagonal(entries) => entries
                    .iter()
                    .for_each(|&(position, weight)| curvature.diagonal[position] += weight),
                PriorRows::Dense(rows, weights) => {
                    curvature.add_rows(curvature.moments.len(), rows.clone(), weights)
                }
            }
        }
        let Curvature { moments, mut diagonal } = curvature;
        let parts: Vec<_> = moments.iter().map(|moments| (1.0, moments)).collect();
        let own = |position: usize| {
            moments.iter().map(|moments| moments.sum_of_squares(position)).sum::<f64>()
        };
        for attempt in 0..3 {
            match if block.is_diagonal {
                Basis::diagonal(&diagonal)
            } else {
                Basis::dense(&parts, &diagonal)
            } {
                Ok((basis, log_determinant)) => {
                    self.bases.push(basis);
                    self.log_determinant += log_determinant;
                    return Ok(());
                }
                Err(position) => {
                    self.undetermined =
                        self.undetermined.or(Some(block.columns.coordinates[position]))
                }
            }
            for (position, entry) in diagonal.iter_mut().enumerate() {
                *entry = if *entry + own(position) > 0.0 {
                    *entry + 1e-6 * 1e3_f64.powi(attempt) * own(position)
                } else {
                    1.0
                };
            }
        }
        let name = density.schema.coordinate_name(density.program, self.undetermined.unwrap_or(0));
        fail!(
            Numerical,
            "the curvature of the log density overflows at `{name}`; rescale the columns that it multiplies"
        )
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

    /// The basis, or its transpose, times columns that have a row for each weight.
    fn multiply(&self, columns: &Matrix, transposed: bool) -> Matrix {
        let mut start = 0;
        let part = |basis: &Basis| {
            let own = columns.view().rows(start..start + basis.len());
            start += basis.len();
            match basis {
                Basis::Dense(vectors) => {
                    if transposed { vectors.t() } else { vectors.view() }.times(own)
                }
                Basis::Diagonal(sds) => {
                    let mut scaled = own.to_matrix();
                    scaled.scale_rows(sds);
                    scaled
                }
            }
        };
        let parts: Vec<Matrix> = self.bases.iter().map(part).collect();
        if parts.is_empty() {
            columns.clone()
        } else {
            Matrix::stacked(&parts.iter().collect::<Vec<_>>())
        }
    }

    /// Copies of `centre` whose weights are moved by these whitened amounts.
    pub fn displace(&self, centre: &[f64], amounts: &Matrix) -> Matrix {
        let shifts = self.multiply(amounts, false);
        let mut points = Matrix::from_fn(centre.len(), amounts.cols(), |i, _| centre[i]);
        points.change_columns(&|draw, point| {
            self.coordinates
                .iter()
                .zip(shifts.col(draw))
                .for_each(|(&coordinate, shift)| point[coordinate] += shift)
        });
        points
    }

    /// Gradients by all coordinates, as gradients by the whitened amounts.
    pub fn whiten(&self, gradients: &Matrix) -> Matrix {
        self.multiply(&gradients.pick_rows(&self.coordinates), true)
    }
}

/// What each weight's prior contributes to a block.
fn prior_rows(
    density: &Density,
    priors: &[PriorCurvature],
    block: &Block,
) -> Vec<(usize, PriorRows)> {
    priors.iter().filter_map(|prior| Some((prior.parameter, prior.rows(density, block)?))).collect()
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
