//! Hidden layers of which each reads the one before, while the model reads them all: deep RVFL (Shi et al. 2021) and
//! DeepSCN (Wang and Li 2018).

use super::Derived;
use crate::features::{Encoder, FittedMap, Layer};
use rvfl_lang::MapOptions;
use rvfl_linalg::Matrix;

#[derive(Debug, Clone)]
pub struct Deep(pub Vec<Layer>);

impl Deep {
    /// The map of these layers, with the links that the options ask for.
    pub(crate) fn map(encoder: Encoder, layers: Vec<Layer>, options: &MapOptions) -> FittedMap {
        match layers.len() {
            // A basis can be pruned, which no layer that another reads can.
            ..2 => FittedMap::new(encoder, layers, options),
            _ => FittedMap {
                derived: Some(Derived::Deep(Self(layers))),
                ..FittedMap::new(encoder, Vec::new(), options)
            },
        }
    }

    pub(super) fn width(&self) -> usize {
        self.0.iter().map(Layer::nodes).sum()
    }

    pub(super) fn apply(&self, encoded: &Matrix) -> Matrix {
        let (mut features, mut inputs) = (Matrix::zeros(encoded.rows(), 0), encoded.clone());
        for layer in &self.0 {
            let outputs = layer.outputs(&inputs);
            features.append(outputs.values());
            inputs = outputs.after_ones();
        }
        features
    }

    /// Whether the sizes suit so many encoded inputs, as they may not in a damaged file.
    pub fn is_consistent(&self, inputs: usize) -> bool {
        let widths = [inputs].into_iter().chain(self.0.iter().map(Layer::nodes));
        self.0
            .iter()
            .zip(widths)
            .all(|(layer, width)| layer.is_consistent(width) && layer.weights.rows() == 1 + width)
    }
}
