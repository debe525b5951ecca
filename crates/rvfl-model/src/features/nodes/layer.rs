//! Nodes that apply one function to a weighted sum.

use rvfl_linalg::{Matrix, exp_in_place, sigmoid_in_place};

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

impl Layer {
    pub fn nodes(&self) -> usize {
        self.gains.len()
    }

    /// For rows that have a one and then its inputs.
    pub(crate) fn outputs(&self, inputs: &Matrix) -> Matrix {
        let mut outputs = inputs.view().times(self.weights.view());
        self.activate(&mut outputs, 0);
        outputs
    }

    /// Turns the nodes' weighted sums, which start at column `first`, into their outputs.
    pub(super) fn activate(&self, features: &mut Matrix, first: usize) {
        let rows = features.rows();
        features.change_runs(first..first + self.nodes(), &|node, sums| {
            self.activation.apply(sums, 1.0);
            for (outputs, gain) in sums.chunks_mut(rows).zip(&self.gains[node..]) {
                outputs.iter_mut().for_each(|output| *output *= gain);
            }
        });
    }

    /// How many of the leading encoded inputs it reads.
    pub(super) fn inputs(&self) -> usize {
        self.weights.rows().saturating_sub(1) / (self.activation.fan(1) - 1)
    }

    pub(super) fn pick(&self, nodes: &[usize]) -> Self {
        Self {
            activation: self.activation,
            weights: self.weights.pick_cols(nodes),
            gains: nodes.iter().map(|&node| self.gains[node]).collect(),
        }
    }

    pub(crate) fn is_consistent(&self, inputs: usize) -> bool {
        self.weights.rows() == self.activation.fan(inputs) && self.weights.cols() == self.nodes()
    }
}
