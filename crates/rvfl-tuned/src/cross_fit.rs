//! Ridge regressions that each leave out one fold, from one pass over the rows.

use crate::blocks::Blocks;
use crate::sample::Encoded;
use rayon::prelude::*;
use rvfl_core::pass;
use rvfl_linalg::{Gram, Matrix, Partition, Precision, Ridge};
use rvfl_model::features::{Basis, FOLDS};

/// Rows whose features are made at a time: enough for a Gram matrix's merge to cost little.
const BLOCK_ROWS: usize = 2_048;

pub struct CrossFit<'a> {
    rows: &'a Encoded,
    members: Vec<Vec<usize>>,
    /// Of each fold's features, with the targets beside them.
    grams: Vec<Gram>,
    precision: Precision,
}

/// For each fold: a row for each feature of the basis, and a column for each output.
pub type FoldWeights = Vec<Matrix>;

impl<'a> CrossFit<'a> {
    pub fn new(basis: &Basis, rows: &'a Encoded, folds: &[usize], precision: Precision) -> Self {
        let members: Vec<Vec<usize>> = (0..FOLDS)
            .map(|fold| (0..rows.len()).filter(|&row| folds[row] == fold).collect())
            .collect();
        let over = |block: &[usize]| {
            let features = basis.apply(&rows.inputs.pick_rows(block), precision);
            let response = rows.response.take(block);
            Gram::beside(&features, &response.targets, &response.weights, precision)
        };
        let of_fold = |members: &Vec<usize>| {
            pass::sum(members.chunks(BLOCK_ROWS), over).unwrap_or_else(|| {
                Gram::new(Partition::dense(basis.width() + rows.response.targets.cols()))
            })
        };
        Self { rows, grams: members.par_iter().map(of_fold).collect(), members, precision }
    }

    /// Of all rows, for these features of the basis.
    pub fn gram(&self, features: &[usize]) -> Gram {
        let mut total = self.pick(&self.grams[0], features).into_owned();
        self.grams[1..].iter().for_each(|own| total.add_gram(&self.pick(own, features)));
        total
    }

    fn width(&self) -> usize {
        self.grams[0].dense.width() - self.rows.response.targets.cols()
    }

    fn pick<'g>(&self, gram: &'g Gram, features: &[usize]) -> std::borrow::Cow<'g, Gram> {
        if features.len() == self.width() {
            return std::borrow::Cow::Borrowed(gram);
        }
        let targets = self.width()..gram.dense.width();
        std::borrow::Cow::Owned(
            gram.pick(&features.iter().copied().chain(targets).collect::<Vec<_>>()),
        )
    }

    /// On these `features` alone, which `blocks` describes. A singular fold gets zeros.
    pub fn weights(&self, features: &[usize], blocks: &Blocks) -> FoldWeights {
        let outputs = self.rows.response.targets.cols();
        let grams: Vec<_> = self.grams.iter().map(|gram| self.pick(gram, features)).collect();
        let penalties = blocks.penalty_of_each();
        let without = |fold: usize| {
            let others = grams.iter().enumerate().filter(|(own, _)| *own != fold);
            let parts: Vec<(f64, &Gram)> = others.map(|(_, gram)| (1.0, &**gram)).collect();
            let mut weights = Matrix::zeros(self.width(), outputs);
            let mean = Ridge::mean(&parts, &penalties, outputs).unwrap_or_default();
            for (output, mean) in mean.columns().enumerate() {
                features.iter().zip(mean).for_each(|(&own, value)| weights[(own, output)] = *value);
            }
            weights
        };
        (0..FOLDS).into_par_iter().map(without).collect()
    }

    /// For each model, every row's prediction by the weights that never saw it.
    pub fn predict<const N: usize>(&self, basis: &Basis, models: [&FoldWeights; N]) -> [Matrix; N] {
        /// Few enough for a block's features to stay in cache.
        const PREDICTED_ROWS: usize = 256;
        let blocks: Vec<(usize, &[usize])> = (self.members.iter().enumerate())
            .flat_map(|(fold, own)| own.chunks(PREDICTED_ROWS).map(move |block| (fold, block)))
            .collect();
        let predict = |&(fold, block): &(usize, &[usize])| {
            let features = basis.apply(&self.rows.inputs.pick_rows(block), self.precision);
            models.map(|weights| features.view().times(weights[fold].view()))
        };
        let outputs = self.rows.response.targets.cols();
        let mut predictions = models.map(|_| Matrix::zeros(self.rows.len(), outputs));
        for ((_, block), own) in
            blocks.iter().zip(blocks.par_iter().map(predict).collect::<Vec<_>>())
        {
            for (all, own) in predictions.iter_mut().zip(own) {
                for (output, values) in own.columns().enumerate() {
                    block.iter().zip(values).for_each(|(&row, value)| all[(row, output)] = *value);
                }
            }
        }
        predictions
    }
}
