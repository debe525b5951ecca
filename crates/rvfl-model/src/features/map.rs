//! A feature map with all its weights fixed. Every kind of map ends up as one of these.

use super::Encoder;
use crate::eval::Features;
use rayon::prelude::*;
use rvfl_core::Result;
use rvfl_data::Table;
use rvfl_linalg::{Blocked, Matrix, Precision, exp_in_place, sigmoid_in_place};
use std::sync::Arc;

/// What a node does to its weighted sum.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Activation {
    Sigmoid,
    Tanh,
    Relu,
    Cos,
    /// The exponential of a sum over the inputs and their squares: a Gaussian bump.
    Bump,
}

impl From<rvfl_lang::Activation> for Activation {
    fn from(written: rvfl_lang::Activation) -> Self {
        match written {
            rvfl_lang::Activation::Sigmoid => Self::Sigmoid,
            rvfl_lang::Activation::Tanh => Self::Tanh,
            rvfl_lang::Activation::Relu => Self::Relu,
            rvfl_lang::Activation::Cos => Self::Cos,
        }
    }
}

impl Activation {
    pub fn apply(self, sums: &mut [f64], gain: f64) {
        match self {
            Self::Sigmoid => sigmoid_in_place(sums, gain),
            Self::Bump => exp_in_place(sums, gain),
            Self::Tanh => {
                sums.iter_mut().for_each(|sum| *sum *= 2.0);
                sigmoid_in_place(sums, 2.0 * gain);
                sums.iter_mut().for_each(|value| *value -= gain);
            }
            Self::Relu => sums.iter_mut().for_each(|sum| *sum = gain * sum.max(0.0)),
            Self::Cos => sums.iter_mut().for_each(|sum| *sum = gain * sum.cos()),
        }
    }

    /// How many weights a node has, given the number of encoded inputs.
    pub fn fan(self, width: usize) -> usize {
        1 + width * if self == Self::Bump { 2 } else { 1 }
    }
}

/// Hidden nodes of one kind.
#[derive(Debug, Clone, PartialEq)]
pub struct Layer {
    pub activation: Activation,
    /// A column for each node: its bias, a weight for each input, and for a bump one for each square.
    pub weights: Matrix,
    pub gains: Vec<f64>,
}

/// The features are the layers' nodes, then the direct links, then the bias.
#[derive(Debug, Clone)]
pub struct FittedMap {
    pub encoder: Encoder,
    pub layers: Vec<Layer>,
    /// An encoded column, counting the ones as 0, and its gain: the direct links and the bias.
    pub links: Vec<(usize, f64)>,
    /// Whether the target had a say in the weights.
    pub is_tuned: bool,
    /// In a pruned copy, which of how many features are left.
    pub kept: Option<(Arc<[usize]>, usize)>,
}

impl FittedMap {
    /// With unit gains on the links that the options ask for.
    pub fn new(encoder: Encoder, layers: Vec<Layer>, options: &rvfl_lang::MapOptions) -> Self {
        let direct = (1..=encoder.width()).filter(|_| options.direct);
        let links = direct.chain(options.bias.then_some(0)).map(|column| (column, 1.0)).collect();
        Self { encoder, layers, links, is_tuned: false, kept: None }
    }

    pub fn nodes(&self) -> usize {
        self.layers.iter().map(|layer| layer.gains.len()).sum()
    }

    /// The number of features that the model sees, pruned or not.
    pub fn width(&self) -> usize {
        self.kept.as_ref().map_or(self.nodes() + self.links.len(), |(_, width)| *width)
    }

    /// The features of each row.
    pub fn matrix(&self, table: &Table) -> Result<Matrix> {
        Ok(self.apply(&self.expand(self.encoder.encode(table)?)))
    }

    /// In one piece or, to be kept in some precision, in blocks.
    pub fn features(&self, table: &Table, kept_as: Option<Precision>) -> Result<Features> {
        let Some(precision) = kept_as else { return Ok(self.wrap(self.matrix(table)?)) };
        let encoded = self.encoder.encode(table)?;
        let block = |rows| {
            let expanded = self.expand(encoded.view().rows(rows).to_matrix());
            Blocked::new(self.apply(&expanded), precision)
        };
        let width = self.nodes() + self.links.len();
        let ranges: Vec<_> =
            rvfl_core::pass::ranges(table.len(), Blocked::block_rows(width)).collect();
        let matrix = Blocked::stacked(ranges.into_par_iter().map(block).collect(), width);
        Ok(Features { matrix: Arc::new(matrix), ..self.wrap(Matrix::default()) })
    }

    /// What [`Self::apply`] gave, as a value that weights can multiply.
    pub fn wrap(&self, matrix: Matrix) -> Features {
        Features {
            matrix: Arc::new(Blocked::new(matrix, Precision::Double)),
            kept: self.kept.as_ref().map(|(kept, _)| kept.clone()),
        }
    }

    /// Appends the inputs' squares, if some node needs them.
    pub fn expand(&self, mut encoded: Matrix) -> Matrix {
        if self.layers.iter().any(|layer| layer.activation == Activation::Bump) {
            let squares: Vec<f64> =
                encoded.values()[encoded.rows()..].iter().map(|value| value * value).collect();
            encoded.append(&squares);
        }
        encoded
    }

    pub fn apply(&self, expanded: &Matrix) -> Matrix {
        self.apply_in(expanded, Precision::Double)
    }

    pub fn apply_in(&self, expanded: &Matrix, precision: Precision) -> Matrix {
        // One spare column lets the closed form append the target without a copy.
        let (rows, width) = (expanded.rows(), self.nodes() + self.links.len());
        let mut features = Matrix::with_spare_column(rows, width);
        let mut nodes = Vec::with_capacity(width);
        for layer in &self.layers {
            let columns = nodes.len()..nodes.len() + layer.gains.len();
            features.set_product(
                columns,
                expanded.view().cols(0..layer.weights.rows()),
                layer.weights.view(),
                precision,
            );
            nodes.extend(layer.gains.iter().map(|&gain| (layer.activation, gain)));
        }
        features.change_columns(&|feature, values| match nodes.get(feature) {
            Some((activation, gain)) => activation.apply(values, *gain),
            None => {
                let (column, gain) = self.links[feature - nodes.len()];
                rvfl_linalg::add_scaled(values, gain, expanded.col(column));
            }
        });
        features
    }

    /// A copy that computes only these features, given in increasing order.
    pub fn pruned(&self, kept: Vec<usize>) -> Self {
        let mut first = 0;
        let mut own = |count: usize| -> Vec<usize> {
            first += count;
            kept.iter()
                .filter(|feature| (first - count..first).contains(feature))
                .map(|feature| feature + count - first)
                .collect()
        };
        let prune = |layer: &Layer| {
            let own = own(layer.gains.len());
            Layer {
                weights: layer.weights.pick_cols(&own),
                gains: own.iter().map(|&node| layer.gains[node]).collect(),
                ..*layer
            }
        };
        let layers = self.layers.iter().map(prune).collect();
        let links = own(self.links.len()).into_iter().map(|link| self.links[link]).collect();
        Self {
            encoder: self.encoder.clone(),
            layers,
            links,
            is_tuned: self.is_tuned,
            kept: Some((kept.into(), self.width())),
        }
    }

    /// The features of at most a few hundred of the nodes, with the links: enough for a rough fit.
    pub fn rough_features(&self, table: &Table) -> Result<Matrix> {
        const MOST_NODES: usize = 800;
        let (nodes, count) = (self.nodes(), self.nodes().min(MOST_NODES));
        let kept = (0..count).map(|pick| pick * nodes / count).chain(nodes..self.width());
        self.pruned(kept.collect()).matrix(table)
    }

    /// Whether the sizes agree, as they may not in a damaged file.
    pub fn is_consistent(&self) -> bool {
        let width = self.encoder.width();
        let fits = |layer: &Layer| {
            layer.weights.rows() == layer.activation.fan(width)
                && layer.weights.cols() == layer.gains.len()
        };
        self.width() > 0
            && self.encoder.inputs.iter().all(super::Input::is_consistent)
            && self.layers.iter().all(fits)
            && self.links.iter().all(|(column, _)| *column <= width)
    }
}
