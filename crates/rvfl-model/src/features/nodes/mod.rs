//! The kinds of hidden node, with all their weights fixed.

mod cones;
mod doubt;
mod grown;
mod layer;
mod remote;
mod tree;

pub use cones::{Cones, Metric, squared_distances};
pub use doubt::Doubt;
pub use grown::{Expert, FOLDS, FoldKey, Folds, Grown, LabelEffects};
pub use layer::{Activation, Layer};
pub use remote::Remote;
pub use tree::{Branch, Ramp, Tree};

use rvfl_linalg::{Matrix, Precision, add_combination, add_scaled};

/// Features that read only the encoded inputs, in the order of these fields.
#[derive(Debug, Clone, Default)]
pub struct Basis {
    pub layers: Vec<Layer>,
    pub cones: Option<Cones>,
    pub remote: Option<Remote>,
    /// An encoded column, counting the ones as 0, and its gain: the direct links and the bias.
    pub links: Vec<(usize, f64)>,
}

impl Basis {
    pub fn nodes(&self) -> usize {
        self.layers.iter().map(Layer::nodes).sum::<usize>()
            + self.cones.as_ref().map_or(0, |cones| cones.nodes.len())
            + self.remote.as_ref().map_or(0, |remote| remote.waves.nodes())
    }

    pub fn width(&self) -> usize {
        self.nodes() + self.links.len()
    }

    /// What the layers read: the ones, their inputs and, for bumps, those inputs' squares.
    pub fn expand(&self, encoded: &Matrix) -> Matrix {
        let inputs = self.layers.first().map_or(0, Layer::inputs);
        let mut expanded = encoded.view().cols(0..1 + inputs).to_matrix();
        if self.layers.iter().any(|layer| layer.activation == Activation::Bump) {
            let squares: Vec<f64> =
                expanded.values()[encoded.rows()..].iter().map(|value| value * value).collect();
            expanded.append(&squares);
        }
        expanded
    }

    pub fn apply(&self, encoded: &Matrix, precision: Precision) -> Matrix {
        // One spare column lets the closed form append the target without a copy.
        let mut features = Matrix::with_spare_column(encoded.rows(), self.width());
        let expanded = self.expand(encoded);
        let mut first_cone = 0;
        for layer in &self.layers {
            let columns = first_cone..first_cone + layer.nodes();
            let inputs = expanded.view().cols(0..layer.weights.rows());
            features.set_product(columns, inputs, layer.weights.view(), precision);
            layer.activate(&mut features, first_cone);
            first_cone += layer.nodes();
        }
        let cones = self.cones.as_ref().map(|cones| (cones, cones.plain(encoded, precision)));
        let remote = self.remote.as_ref().map(|remote| remote.apply(encoded)).unwrap_or_default();
        let first_link = self.nodes();
        let first_remote = first_link - remote.cols();
        let fill = |feature: usize, values: &mut [f64]| match &cones {
            Some((cones, plain)) if feature < first_remote => {
                add_combination(values, plain, &cones.nodes[feature - first_cone])
            }
            _ if feature < first_link => values.copy_from_slice(remote.col(feature - first_remote)),
            _ => {
                let (column, gain) = self.links[feature - first_link];
                add_scaled(values, gain, encoded.col(column));
            }
        };
        features.change_runs(first_cone..self.width(), &|first, run| {
            let columns = (first_cone + first..).zip(run.chunks_mut(encoded.rows()));
            columns.for_each(|(feature, values)| fill(feature, values));
        });
        features
    }

    /// A copy with only these features, given in increasing order.
    pub fn pick(&self, kept: &[usize]) -> Self {
        let mut first = 0;
        let mut among_next = |count: usize| -> Vec<usize> {
            let range = first..first + count;
            first = range.end;
            kept.iter().filter(|own| range.contains(own)).map(|own| own - range.start).collect()
        };
        Self {
            layers: self.layers.iter().map(|own| own.pick(&among_next(own.nodes()))).collect(),
            cones: self.cones.as_ref().and_then(|own| own.pick(&among_next(own.nodes.len()))),
            remote: self.remote.as_ref().map(|own| Remote {
                waves: own.waves.pick(&among_next(own.waves.nodes())),
                ..own.clone()
            }),
            links: among_next(self.links.len()).into_iter().map(|own| self.links[own]).collect(),
        }
    }

    /// Multiplies each feature by its factor.
    pub fn scale(&mut self, mut factors: impl Iterator<Item = f64>) {
        let mut next = || factors.next().expect("each feature has a factor");
        self.layers.iter_mut().flat_map(|layer| &mut layer.gains).for_each(|gain| *gain *= next());
        for node in self.cones.iter_mut().flat_map(|cones| &mut cones.nodes) {
            let factor = next();
            node.iter_mut().for_each(|(_, own)| *own *= factor);
        }
        let remote = self.remote.iter_mut().flat_map(|remote| &mut remote.waves.gains);
        remote.chain(self.links.iter_mut().map(|(_, gain)| gain)).for_each(|gain| *gain *= next());
    }

    /// For a basis whose last feature is its bias.
    pub fn scale_all_but_bias(&mut self, factor: f64) {
        self.scale(std::iter::repeat_n(factor, self.width() - 1).chain([1.0]));
    }

    /// Roughly the multiply-adds of one row, with an exponential counted as `NODE_WORK`.
    pub fn work(&self) -> usize {
        let layers: usize = self.layers.iter().map(|layer| layer.weights.values().len()).sum();
        let cones = self.cones.as_ref().map_or(0, |cones| cones.centres.values().len());
        layers + cones + NODE_WORK * self.width()
    }

    /// Whether the sizes suit so many encoded inputs, as they may not in a damaged file.
    pub fn is_consistent(&self, width: usize) -> bool {
        let inputs = self.layers.first().map_or(0, Layer::inputs);
        inputs <= width
            && self.layers.iter().all(|layer| layer.is_consistent(inputs))
            && self.cones.as_ref().is_none_or(|cones| cones.is_consistent(width))
            && self.remote.as_ref().is_none_or(|remote| remote.is_consistent(width))
            && self.links.iter().all(|(column, _)| *column <= width)
    }
}

/// What a node's activation, or a walk down a tree, costs beside one term of a matrix product.
const NODE_WORK: usize = 150;
