//! The pilot regression's evidence for some drawn nodes, and its gradient by their hyperparameters.

use crate::design::Design;
use rvfl_core::pass::{self, Merge};
use rvfl_linalg::{Gram, Matrix, Precision, add_scaled, dot};
use rvfl_model::features::{Basis, Pilot, Response};
use std::ops::Range;

/// Enough rows that a block's Gram matrix costs little to merge.
const BLOCK_ROWS: usize = 1_024;
/// A Gram matrix in single precision is off by about 10⁻⁷ of its trace over the root of its width.
/// Up to this ratio, that is a tenth of the penalty of 1.
const MOST_ENERGY_IN_SINGLE: f64 = 1e6;

pub struct Evidence<'a> {
    design: &'a Design,
    response: &'a Response,
    blocks: Vec<Block>,
    /// What suited the last features.
    precision: Precision,
    /// The setting last evaluated, and how far the data determine each weight there.
    last: (Vec<f64>, Vec<f64>),
}

struct Block {
    encoded: Matrix,
    response: Response,
}

/// The first pass: the Gram matrix, and each block's features for the second.
struct Products {
    gram: Gram,
    features: Vec<Matrix>,
}

impl Merge for Products {
    fn merge(&mut self, more: Self) {
        self.gram.merge(more.gram);
        self.features.extend(more.features);
    }
}

struct Slopes {
    squared_residuals: f64,
    gradient: Vec<f64>,
}

impl Merge for Slopes {
    fn merge(&mut self, more: Self) {
        self.squared_residuals += more.squared_residuals;
        add_scaled(&mut self.gradient, 1.0, &more.gradient);
    }
}

pub fn energies(gram: &Gram, width: usize) -> Vec<f64> {
    (0..width).map(|feature| gram.dense.scatter()[(feature, feature)]).collect()
}

fn precision(response: &Response, energies: &[f64]) -> Precision {
    let is_accurate =
        energies.iter().sum::<f64>() < MOST_ENERGY_IN_SINGLE * (energies.len() as f64).sqrt();
    Precision::for_product(response.weights.len() * energies.len(), is_accurate)
}

impl<'a> Evidence<'a> {
    /// `energies` are the features' sums of squares about their means, at the first setting.
    pub fn new(
        design: &'a Design,
        encoded: &Matrix,
        response: &'a Response,
        energies: &[f64],
    ) -> Self {
        let block = |rows: Range<usize>| Block {
            encoded: encoded.view().rows(rows.clone()).to_matrix(),
            response: response.take(&rows.collect::<Vec<_>>()),
        };
        let blocks = pass::ranges(encoded.rows(), BLOCK_ROWS).map(block).collect();
        Self {
            design,
            response,
            blocks,
            precision: precision(response, energies),
            last: Default::default(),
        }
    }

    fn products(&mut self, map: &Basis) -> Option<Products> {
        let products = pass::sum(self.blocks.iter(), |block| {
            let features = map.apply(&block.encoded, self.precision);
            let Response { targets, weights, .. } = &block.response;
            Products {
                gram: Gram::beside(&features, targets, weights, self.precision),
                features: vec![features],
            }
        })?;
        self.precision = precision(self.response, &energies(&products.gram, map.width()));
        Some(products)
    }

    fn pilot(&mut self, map: &Basis) -> Option<Pilot> {
        Pilot::new(&self.products(map)?.gram, self.response, 1.0)
    }

    /// How far the data determine each weight.
    pub fn determined(&mut self, setting: &[f64]) -> Option<Vec<f64>> {
        match self.last.0 == setting {
            true => Some(self.last.1.clone()),
            false => Some(self.pilot(&self.design.realize(setting))?.determined()),
        }
    }

    /// `None` where the regression is singular.
    pub fn with_gradient(&mut self, setting: &[f64]) -> Option<(f64, Vec<f64>)> {
        let map = self.design.realize(setting);
        let Products { gram, features } = self.products(&map)?;
        let pilot = Pilot::new(&gram, self.response, 1.0)?;
        let outputs = pilot.coefficients.cols() as f64;
        self.last = (setting.to_vec(), pilot.determined());
        let noise_precision = outputs * self.response.count / pilot.misfit;
        let covariance = pilot.covariance();

        let slopes = pass::sum(self.blocks.iter().zip(features), |(block, features)| {
            let Block { encoded, response } = block;
            let expanded = &map.expand(encoded);
            let residuals = pilot.residuals(&features, response);
            let mut weighted = residuals.clone();
            weighted.scale_rows(&response.weights);
            let squared_residuals = dot(weighted.values(), residuals.values());
            let mut spread = Matrix::zeros(features.rows(), features.cols());
            spread.set_product(
                0..features.cols(),
                features.view(),
                covariance.view(),
                self.precision,
            );
            // W (noise precision · residuals · coefficients' − outputs · H · covariance).
            let by_spread: Vec<f64> =
                response.weights.iter().map(|weight| -outputs * weight).collect();
            let by_feature = |columns: Range<usize>| {
                let mut slopes = spread.view().cols(columns.clone()).to_matrix();
                slopes.scale_rows(&by_spread);
                slopes.add_product(
                    noise_precision,
                    weighted.view(),
                    pilot.coefficients.view().rows(columns).t(),
                );
                slopes
            };
            Slopes {
                squared_residuals,
                gradient: self.design.pull_back(setting, &map, expanded, &features, &by_feature),
            }
        })?;
        Some((pilot.log_evidence(self.response, slopes.squared_residuals), slopes.gradient))
    }
}
