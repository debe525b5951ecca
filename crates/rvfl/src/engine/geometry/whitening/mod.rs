//! A basis for the weights in which their precision is the identity, and stays nearly diagonal as
//! the scales move.

mod adapt;

use super::Roles;
use super::curvature::{self, Cloud, Curvature};
use super::prior_curvature::{PriorCurvature, PriorRows};
use super::roles::Block;
use super::sensitivity::Gain;
use crate::Result;
use crate::density::Density;
use crate::error::fail;

use rvfl_linalg::{Lower, Matrix, Moments};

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
