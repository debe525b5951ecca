//! Nodes that were fitted to the target, and the cross-fitting that keeps them honest.
//!
//! Each is fitted once for each fold of the rows, without that fold (Wolpert 1992; Chernozhukov et
//! al. 2018). A training row reads the version that never saw it, so the read-out's noise and weights
//! are those of new rows. A new row reads the mean of all versions, with their regressions refitted to all rows.

use super::{Basis, Doubt, NODE_WORK, Tree};
use crate::features::Role;
use rayon::prelude::*;
use rvfl_core::Result;
use rvfl_core::random::scramble;
use rvfl_data::Table;
use rvfl_linalg::{Matrix, Precision, View, add_scaled};

/// Each version sees four fifths of the rows. More folds cost in proportion, and gain little.
pub const FOLDS: usize = 5;

/// Deals rows by their values, so that identical rows share a fold in any order and any batch.
#[derive(Debug, Clone)]
pub struct Folds {
    pub seed: u64,
    pub keys: Vec<FoldKey>,
}

#[derive(Debug, Clone)]
pub struct FoldKey {
    pub column: String,
    /// For numbers, their mean and sd, so that units do not matter.
    pub standard: Option<[f64; 2]>,
}

impl Folds {
    pub fn of(&self, table: &Table) -> Result<Vec<usize>> {
        /// Steps per sd: fine enough to part rows, and too coarse for rounding errors to show.
        const RESOLUTION: f64 = 1e4;
        let mut hashes = vec![self.seed; table.len()];
        for key in &self.keys {
            let words: Vec<u64> = match key.standard {
                Some([mean, sd]) => {
                    let word =
                        |value: &f64| (RESOLUTION * (value - mean) / sd).round() as i64 as u64;
                    table.numbers(&key.column)?.iter().map(word).collect()
                }
                None => table.column(&key.column)?.values.hashes(),
            };
            hashes.iter_mut().zip(words).for_each(|(hash, word)| *hash = scramble(*hash ^ word));
        }
        Ok(hashes.into_iter().map(|hash| (hash % FOLDS as u64) as usize).collect())
    }
}

/// A shrunken mean for each of one input's labels.
#[derive(Debug, Clone)]
pub struct LabelEffects {
    /// The encoded column of the labels' positions.
    pub column: usize,
    /// A row for each label, and a column for each output.
    pub effects: Matrix,
}

impl LabelEffects {
    pub fn add_to(&self, outputs: &mut Matrix, encoded: &Matrix) {
        for (output, effects) in self.effects.columns().enumerate() {
            for (sum, &level) in outputs.col_mut(output).iter_mut().zip(encoded.col(self.column)) {
                *sum += effects.get(level as usize).filter(|_| level >= 0.0).unwrap_or(&0.0);
            }
        }
    }
}

/// The version that was fitted without one fold.
#[derive(Debug, Clone)]
pub struct Expert {
    /// A ridge regression on the basis, with a column for each output. The trees read its result.
    pub pilot: Matrix,
    /// The outputs' own weights on the basis.
    pub direct: Matrix,
    pub labels: Vec<LabelEffects>,
    pub trees: Vec<Tree>,
}

#[derive(Debug, Clone)]
pub struct Grown {
    pub basis: Basis,
    /// How many of the leading encoded inputs the trees read.
    pub inputs: usize,
    pub folds: Folds,
    pub experts: Vec<Expert>,
    /// What new rows add to the experts' direct weights.
    pub refit: Option<Matrix>,
    pub doubt: Option<Doubt>,
    /// What each node gives, among the outputs and then the doubt's nodes, and its gain.
    pub nodes: Vec<(usize, f64)>,
}

impl Grown {
    /// What trees read, with a column for each row: so many encoded `inputs`, then the pilot.
    pub fn tree_inputs(encoded: &Matrix, inputs: usize, pilot: View<'_>) -> Matrix {
        Matrix::beside(encoded.view().cols(1..1 + inputs), pilot).t().to_matrix()
    }

    /// Training rows come with their `folds`.
    pub fn apply(&self, encoded: &Matrix, role: Role, folds: &[usize]) -> Matrix {
        /// One version's trees take about as long on so many rows as another thread takes to wake.
        const ROWS_PER_TASK: usize = 4;
        let features = self.basis.apply(encoded, Precision::Double);
        let outputs = self.outputs();
        let mut weights = Matrix::zeros(features.cols(), 0);
        for expert in &self.experts {
            weights.append(expert.pilot.values());
            weights.append(expert.direct.values());
        }
        let products = features.view().times(weights.view());
        let of_expert = |(fold, expert): (usize, &Expert)| {
            let is_own = |&row: &usize| role != Role::Training || folds[row] == fold;
            let rows: Vec<usize> = (0..encoded.rows()).filter(is_own).collect();
            let own = products.view().cols(2 * fold * outputs..2 * (fold + 1) * outputs);
            let own = own.to_matrix().pick_rows(&rows);
            let encoded = encoded.pick_rows(&rows);
            let inputs = Self::tree_inputs(&encoded, self.inputs, own.view().cols(0..outputs));
            let mut sums = own.view().cols(outputs..2 * outputs).to_matrix();
            expert.labels.iter().for_each(|labels| labels.add_to(&mut sums, &encoded));
            for tree in &expert.trees {
                let rows = sums.col_mut(tree.output).iter_mut().zip(inputs.columns());
                rows.for_each(|(sum, inputs)| *sum += tree.value(inputs));
            }
            (rows, sums)
        };
        let (rows, by_fold): (Vec<_>, Vec<_>) = self
            .experts
            .par_iter()
            .with_min_len(ROWS_PER_TASK.div_ceil(encoded.rows().max(1)))
            .enumerate()
            .map(of_expert)
            .unzip();
        let share = if role == Role::Training { 1.0 } else { 1.0 / FOLDS as f64 };
        let mut values = Matrix::zeros(encoded.rows(), outputs);
        for (rows, sums) in rows.iter().zip(&by_fold) {
            for (output, sums) in sums.columns().enumerate() {
                rows.iter().zip(sums).for_each(|(&row, sum)| values[(row, output)] += share * sum);
            }
        }
        if role != Role::Training {
            self.refit
                .iter()
                .for_each(|refit| values.add_product(1.0, features.view(), refit.view()));
            self.doubt.iter().for_each(|doubt| {
                values.append(doubt.apply(encoded, &features, &by_fold, role).values())
            });
        }
        let mut nodes = Matrix::zeros(encoded.rows(), self.nodes.len());
        for (node, &(source, gain)) in
            self.nodes.iter().enumerate().filter(|(_, (source, _))| *source < values.cols())
        {
            add_scaled(nodes.col_mut(node), gain, values.col(source));
        }
        nodes
    }

    #[must_use]
    pub fn without_outputs(self) -> Self {
        Self { nodes: Vec::new(), ..self }
    }

    pub fn outputs(&self) -> usize {
        self.experts.first().map_or(0, |expert| expert.pilot.cols())
    }

    /// As [`Basis::work`], for a new row.
    pub fn work(&self) -> usize {
        let trees: usize = self.experts.iter().map(|expert| expert.trees.len()).sum();
        self.basis.work() + 2 * NODE_WORK * trees
    }

    pub fn is_consistent(&self, width: usize) -> bool {
        let outputs = self.outputs();
        let tree_inputs = self.inputs.saturating_add(outputs);
        let is_on_basis =
            |weights: &Matrix| [weights.rows(), weights.cols()] == [self.basis.width(), outputs];
        let fits = |expert: &Expert| {
            is_on_basis(&expert.pilot)
                && is_on_basis(&expert.direct)
                && expert
                    .labels
                    .iter()
                    .all(|own| own.column <= width && own.effects.cols() == outputs)
                && expert.trees.iter().all(|tree| tree.is_consistent(tree_inputs, outputs))
        };
        outputs > 0
            && self.basis.width() > 0
            && self.basis.is_consistent(width)
            && self.inputs <= width
            && self.experts.len() == FOLDS
            && self.experts.iter().all(fits)
            && self.refit.iter().all(is_on_basis)
            && self.doubt.iter().all(|doubt| doubt.is_consistent(self.basis.width(), width))
            && self
                .nodes
                .iter()
                .all(|(source, _)| *source < outputs + self.doubt.as_ref().map_or(0, Doubt::nodes))
    }
}
