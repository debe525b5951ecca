//! One pass of a row likelihood over many rows, here or on the workers of a cluster.

use crate::density::{Density, Evaluation};
use crate::newton::{Coreset, Sampling};
use rvfl_core::pass::Merge;
use rvfl_core::{Context, Result};
use rvfl_data::{Labelled, Table};
use rvfl_linalg::Precision;
use rvfl_model::plan::Plan;

#[derive(Debug, Clone)]
pub struct Request {
    /// In unconstrained coordinates.
    pub point: Vec<f64>,
    /// If a coreset is wanted too.
    pub sampling: Option<Sampling>,
}

/// The answer to a request. Those of different rows merge.
#[derive(Debug, Clone)]
pub struct Sums {
    /// Of the terms that are sums over rows.
    pub evaluation: Evaluation,
    pub coreset: Option<Coreset>,
}

/// Rows that are held elsewhere.
pub trait Cluster: Sync {
    fn rows(&self) -> usize;
    fn pass(&self, request: &Request) -> Result<Sums>;
}

impl Merge for Sums {
    fn merge(&mut self, more: Self) {
        self.evaluation.merge(more.evaluation);
        self.coreset.iter_mut().zip(more.coreset).for_each(|(own, more)| own.merge(more));
    }
}

impl Request {
    /// `None` if there are no rows. `expected` is their number, for progress.
    pub fn answer(
        &self,
        plan: &Plan,
        rows: &Labelled,
        expected: usize,
        context: &Context,
    ) -> Result<Option<Sums>> {
        let over = |block: Table| {
            let weights = plan.schema.row_weights(&block, rows.weights)?;
            let density = Density::new(
                plan,
                crate::memory::columns_of(plan, &block)?,
                Some(weights),
                Precision::Double,
            )?;
            let coreset = self.sampling.as_ref().map(|sampling| Coreset::new(&density, sampling));
            Ok(Sums { evaluation: density.of_rows(&self.point), coreset })
        };
        // Each block pays once for every coordinate, so it needs about as many rows.
        rows.sum(plan.size().max(2_048), expected, context, over)
    }
}
