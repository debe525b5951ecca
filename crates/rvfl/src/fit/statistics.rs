//! The sums that a closed form is solved from, which can be gathered apart and added up.

use super::Fit;
use super::batch::Batch;
use crate::{Data, Result};
use rvfl_core::{Context, fail};
use rvfl_infer::Outcome;
#[cfg(feature = "fit")]
use rvfl_infer::closed_form::Solved;
use rvfl_infer::closed_form::{self, Arrangement};

/// All that a closed-form fit needs from some rows, in a size that does not grow with their number.
/// It can be sent anywhere through serde, and what any release wrote can be read.
///
/// ```
/// # fn main() -> rvfl::Result<()> {
/// # let batch = |first: u32| rvfl::Data::from_rows(["t", "level"], (first..first + 40).map(|i| [f64::from(i % 17), f64::from(i % 17 + i % 3)]))?.target("level");
/// let fit = rvfl::Model::preset("gaussian")?.fit(&batch(0)?)?;
/// let more = fit.statistics(&batch(40)?)?.merge(&fit.statistics(&batch(80)?)?)?;
/// assert_eq!(fit.update_from(&more)?.summary().rows, 120);
/// # Ok(()) }
/// ```
#[derive(Debug, Clone)]
pub struct Statistics {
    pub(crate) sums: closed_form::Statistics,
    pub(crate) arrangement: Arrangement,
    pub(crate) batch: Batch,
    /// Identifies the model and its features.
    pub(crate) design: u32,
}

impl Statistics {
    /// The statistics of both sets of rows, which must have been gathered on the same features.
    pub fn merge(mut self, other: &Self) -> Result<Self> {
        // Version 1 kept every level dense, and can be rearranged but not the other way.
        if other.arrangement.partition.sparse > self.arrangement.partition.sparse {
            self.arrangement = other.arrangement.clone();
        }
        let [own, more] =
            [self.sums, other.sums.clone()].map(|sums| sums.arranged(&self.arrangement));
        let Some((own, more)) = own.zip(more).filter(|_| self.design == other.design) else {
            fail!(Usage, "these statistics were gathered for different models or feature maps");
        };
        self.sums = own;
        self.sums.add(&more);
        self.batch.merge(&other.batch);
        Ok(self)
    }
}

#[cfg(feature = "fit")]
impl Fit {
    /// Gathers statistics of these rows alone, on this closed-form fit's features.
    pub fn statistics(&self, data: &Data) -> Result<Statistics> {
        self.closed_form()?;
        let data = &self.reread(data);
        self.gather(data, self.batch(data)?, &Context::default())
    }

    /// As [`Self::update`], from statistics that were gathered apart.
    pub fn update_from(&self, statistics: &Statistics) -> Result<Self> {
        let mut outcome = self.solve(
            statistics,
            0.0,
            &Context { seed: self.0.record.seed, ..Context::default() },
        )?;
        outcome.memory.rows = self.0.record.memory.rows.clone();
        Ok(self.with_record(self.record_after(&statistics.batch, None, outcome, 0.0)))
    }

    pub(super) fn gather(
        &self,
        data: &Data,
        batch: Batch,
        context: &Context,
    ) -> Result<Statistics> {
        let summation = self.closed_form()?.summation;
        let sums = summation.gather(&self.schema().labelled(data), batch.rows, context)?;
        Ok(Statistics {
            sums,
            arrangement: summation.arrangement(),
            batch,
            design: self.0.record.design,
        })
    }

    /// On `more`, and on what is not forgotten of the fit's own statistics.
    pub(crate) fn solve(
        &self,
        more: &Statistics,
        forgetting: f64,
        context: &Context,
    ) -> Result<Outcome> {
        let closed = self.closed_form()?;
        let own = Statistics {
            sums: closed.statistics.clone().discounted(1.0 - forgetting),
            arrangement: closed.summation.arrangement(),
            batch: self.own_batch(),
            design: self.0.record.design,
        };
        let all = own.merge(more)?;
        if all.arrangement != closed.summation.arrangement() {
            fail!(Usage, "these statistics were gathered for different models or feature maps");
        }
        let mut outcome = closed.again(all.sums, context)?;
        outcome.diagnostics.reason = self.diagnostics().reason.clone();
        Ok(outcome)
    }

    pub(crate) fn solved(&self) -> Option<Solved<'_>> {
        Solved::new(self.plan(), self.posterior(), &self.0.record.memory)
    }

    fn closed_form(&self) -> Result<Solved<'_>> {
        let Some(closed) = self.solved() else {
            fail!(
                Model,
                "only a closed-form fit has statistics that add up, and this one is from `{}`; `update` takes rows for any fit",
                self.diagnostics().engine
            );
        };
        self.check_updatable()?;
        Ok(closed)
    }
}
