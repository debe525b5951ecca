//! One pass over the rows, which leaves all that the closed form needs. H is never held whole.

use rvfl_core::pass::{self, Merge};
use rvfl_core::{Context, Result, fail};
use rvfl_data::{Labelled, Table};
use rvfl_linalg::{Gram, Partition, Precision};
use rvfl_model::eval::{Evaluator, Linear, Space};
use rvfl_model::number::Array;
use rvfl_model::plan::{LinearModel, Plan};

/// Sufficient statistics; those of two sets of rows add.
#[derive(Debug, Clone)]
pub struct Statistics {
    /// Of the design, weighted by any known noise precision. The response is its last dense column.
    pub gram: Gram,
    /// The sum of the row weights.
    pub count: f64,
    /// What known noise sds and the target's transform add to the log evidence.
    pub log_constant: f64,
}

/// How the columns of some statistics are laid out.
#[derive(Debug, Clone, PartialEq)]
pub struct Arrangement {
    pub partition: Partition,
    /// For each column, its place among the weights as declared; the response's is the last.
    pub order: Vec<usize>,
}

impl Statistics {
    /// The response's column.
    pub(super) fn response(&self) -> usize {
        self.gram.dense.width() - 1
    }

    /// The response's sum of squares about its mean.
    pub(super) fn variation(&self) -> f64 {
        self.gram.dense.scatter()[(self.response(), self.response())]
    }

    /// Σ weight · residual², for these weights.
    pub(super) fn squared_residuals(&self, weights: &[f64]) -> f64 {
        let (dense, sparse) = weights.split_at(self.response());
        self.gram.quadratic(&[dense, &[-1.0]].concat(), sparse)
    }

    /// In this arrangement, if they are already or if all their columns are dense.
    pub fn arranged(self, wanted: &Arrangement) -> Option<Self> {
        match self.gram.partition()? {
            own if own == wanted.partition => Some(self),
            own if own == Partition::dense(wanted.order.len()) => Some(Self {
                gram: Gram::partitioned(&self.gram.dense, &wanted.order, wanted.partition),
                ..self
            }),
            _ => None,
        }
    }

    /// With every row counting for this share of what it did.
    pub fn discounted(mut self, share: f64) -> Self {
        self.gram.scale(share);
        Self { count: share * self.count, log_constant: share * self.log_constant, ..self }
    }

    pub fn add(&mut self, other: &Self) {
        self.gram.add_gram(&other.gram);
        self.count += other.count;
        self.log_constant += other.log_constant;
    }
}

impl Merge for Statistics {
    fn merge(&mut self, more: Self) {
        self.add(&more);
    }
}

/// Sums rows into the statistics of a linear model.
pub struct Summation<'a> {
    plan: &'a Plan,
    pub(super) model: &'a LinearModel,
    /// At the model's origin, with derivatives by the weights.
    parameters: Vec<Linear>,
}

impl<'a> Summation<'a> {
    pub fn new(plan: &'a Plan, model: &'a LinearModel) -> Self {
        let is_weight =
            |parameter: usize| model.columns.position(plan.layout.range(parameter).start).is_some();
        Self { plan, model, parameters: Linear::parameters(&plan.layout, &model.origin, is_weight) }
    }

    pub fn arrangement(&self) -> Arrangement {
        let columns = &self.model.columns;
        let mut declared = columns.coordinates.clone();
        declared.sort_unstable();
        let mut order: Vec<usize> = columns
            .coordinates
            .iter()
            .map(|own| declared.partition_point(|other| other < own))
            .collect();
        order.insert(columns.partition.dense, order.len());
        Arrangement { partition: self.partition(), order }
    }

    fn partition(&self) -> Partition {
        let weights = self.model.columns.partition;
        Partition { dense: weights.dense + 1, ..weights }
    }

    fn blank(&self) -> Statistics {
        Statistics { gram: Gram::new(self.partition()), count: 0.0, log_constant: 0.0 }
    }

    /// `expected` is the number of rows, for progress.
    pub fn gather(
        &self,
        rows: &Labelled,
        expected: usize,
        context: &Context,
    ) -> Result<Statistics> {
        let partition = self.partition();
        let piece_rows = pass::gram_block_rows(partition.dense);
        // A block is several pieces where rows are many, so that merging costs little.
        let block_rows = expected.div_ceil(2).clamp(piece_rows, 4_096).max(partition.sparse);
        let over = |block: Table| {
            let mut statistics = self.blank();
            for piece in block.blocks(piece_rows) {
                self.add(&mut statistics, &piece, rows.weights)?;
            }
            Ok(statistics)
        };
        let statistics =
            rows.sum(block_rows, expected, context, over)?.unwrap_or_else(|| self.blank());
        if !statistics.gram.diagonal().iter().all(|square| square.is_finite()) {
            fail!(Numerical, "the model's inputs or target are too large to square; rescale them");
        }
        Ok(statistics)
    }

    fn add(&self, statistics: &mut Statistics, table: &Table, weights: Option<&str>) -> Result<()> {
        let plan = self.plan;
        let rows = plan.schema.rows(&plan.program, table, weights, Space::Model, None)?;
        let mut evaluator =
            Evaluator::<Linear>::new(&plan.program, &rows.frame, &self.parameters, Space::Model);
        let mean = evaluator.value(self.model.mean);
        self.model
            .noise
            .into_iter()
            .for_each(|learned| evaluator.set(learned, Array::from(1.0).into()));
        let sds = evaluator.value(self.model.sd).value;
        // With these gone, features that are the whole design can be taken without a copy.
        drop(evaluator);
        drop(rows.frame);

        let scale = plan.schema.target(0)?.scale;
        let mut precisions = rows.weights;
        let mut responses = rows.observed.concat();
        for (row, (weight, response)) in precisions.iter_mut().zip(&mut responses).enumerate() {
            let sd = sds.at(row, 0, 0);
            if sd <= 0.0 {
                fail!(
                    Data,
                    "the sd of the likelihood must be positive, but it is {sd} in {}",
                    table.place(row)
                );
            }
            statistics.count += *weight;
            statistics.log_constant += *weight * (scale.log_jacobian(*response) - sd.ln());
            *weight /= sd * sd;
            *response -= mean.value.at(row, 0, 0);
        }
        let mut design = mean.into_design(table.len(), 0, &plan.layout, &self.model.columns);
        design.dense.append(&responses);
        statistics.gram.add(design, &precisions, Precision::Double);
        Ok(())
    }
}
