//! The rows that `rvfl(x)` learns from: each distinct one once, with its fold.

use crate::centres::between_neighbours;
use rand::seq::SliceRandom;
use rvfl_core::Result;
use rvfl_core::random::Rng;
use rvfl_data::{Repeats, Table};
use rvfl_linalg::Matrix;
use rvfl_model::features::{Encoder, FoldKey, Folds, Metric, Request, Response};

/// The fold that tuning never sees, and that so gives an honest error.
const UNSEEN_FOLD: usize = 0;

#[derive(Clone)]
pub struct Sample {
    pub table: Table,
    pub response: Response,
    pub folds: Vec<usize>,
    tuning_rows: usize,
}

/// Some of a sample's rows, ready for nodes.
pub struct Encoded {
    pub inputs: Matrix,
    pub response: Response,
}

/// A continuous target tells rows apart even where their inputs agree, as in a table of one label.
/// Any other would put each class of such rows in a fold of its own.
pub fn folds(request: &Request, encoder: &Encoder, repeats: &Repeats) -> Result<Folds> {
    let target = request.target.filter(|_| repeats.is_continuous);
    let key = |name: &str| {
        let column = request.survey.column(name)?;
        let standard = (!column.is_text).then(|| [column.numbers.mean, column.numbers.spread()]);
        Ok(FoldKey { column: name.to_owned(), standard })
    };
    let keys = encoder.names().chain(target).map(key).collect::<Result<_>>()?;
    Ok(Folds { seed: request.context.seed, keys })
}

impl Sample {
    /// In random order, so that any leading rows are a fair sample.
    pub fn new(
        table: Table,
        response: Response,
        folds: &Folds,
        tuning_rows: usize,
        rng: &mut Rng,
    ) -> Result<(Self, Vec<usize>)> {
        let mut order: Vec<usize> = (0..table.len()).collect();
        order.retain(|&row| response.weights[row] > 0.0);
        order.shuffle(rng);
        Ok((Self { folds: folds.of(&table)?, table, response, tuning_rows }.take(&order), order))
    }

    pub fn len(&self) -> usize {
        self.folds.len()
    }

    fn take(&self, rows: &[usize]) -> Self {
        Self {
            table: self.table.take(rows.iter().copied()),
            response: self.response.take(rows),
            folds: rows.iter().map(|&row| self.folds[row]).collect(),
            tuning_rows: self.tuning_rows,
        }
    }

    pub fn rows_where(&self, is_wanted: impl Fn(usize) -> bool) -> Vec<usize> {
        (0..self.len()).filter(|&row| is_wanted(self.folds[row])).collect()
    }

    pub fn unseen_rows(&self) -> Vec<usize> {
        self.rows_where(|fold| fold == UNSEEN_FOLD)
    }

    /// The rows to tune on. A handful may all have fallen in one fold, and then serve for both.
    pub fn seen(&self) -> Self {
        self.first_of(self.rows_where(|fold| fold != UNSEEN_FOLD))
    }

    /// The rows to judge tuning by.
    pub fn unseen(&self) -> Self {
        self.first_of(self.unseen_rows())
    }

    fn first_of(&self, rows: Vec<usize>) -> Self {
        if rows.is_empty() {
            self.clone()
        } else {
            self.take(&rows[..rows.len().min(self.tuning_rows)])
        }
    }

    pub fn encoded(&self, encoder: &Encoder) -> Result<Encoded> {
        Ok(Encoded { inputs: encoder.encode(&self.table)?, response: self.response.clone() })
    }
}

impl Encoded {
    pub fn len(&self) -> usize {
        self.inputs.rows()
    }

    /// Near at most `most` of the first rows that differ in their inputs, to centre cones on.
    pub fn centres(&self, most: usize, metric: &Metric, rng: &mut Rng) -> Matrix {
        let mut seen = std::collections::HashSet::new();
        let bits = |row| self.inputs.row(row).into_iter().map(f64::to_bits).collect::<Vec<_>>();
        let rows: Vec<usize> =
            (0..self.len()).filter(|&row| seen.insert(bits(row))).take(most).collect();
        between_neighbours(&self.inputs, &metric.project(&self.inputs), &rows, rng)
    }
}
