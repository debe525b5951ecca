//! The values that a preset's target is taken to keep to.

use crate::Result;
use crate::resolved::Resolved;
use rvfl_data::{Survey, Table};
use rvfl_model::plan::Plan;

/// Fewer may all have one sign by chance.
const LEAST_ROWS: usize = 30;

/// The least and the greatest. Predictions beyond them count as being on them.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Support(pub [f64; 2]);

impl Support {
    pub const ALL: Self = Self([f64::NEG_INFINITY, f64::INFINITY]);

    /// A target that was never negative is an amount, and one that also stopped just short of 1 is a share. A model that a
    /// user wrote has only the support of its likelihood.
    pub fn new(model: &Resolved, plan: &Plan, survey: &Survey) -> Result<Self> {
        let is_unbounded = plan.likelihoods().all(|law| law.support() == rvfl_lang::Support::Real);
        if !(model.is_preset() && is_unbounded && survey.rows >= LEAST_ROWS) {
            return Ok(Self::ALL);
        }
        let seen = survey.column(&plan.schema.target(0)?.name)?.numbers;
        Ok(match (seen.least >= 0.0, (0.9..=1.0).contains(&seen.most)) {
            (true, true) => Self([0.0, 1.0]),
            (true, false) => Self([0.0, f64::INFINITY]),
            (false, _) => Self::ALL,
        })
    }

    /// After an update, a bound stays only if some of the new `rows` are at hand, and keep to it.
    pub fn after(self, plan: &Plan, rows: Option<&Table>) -> Self {
        let targets = rows
            .zip(plan.schema.targets.first())
            .and_then(|(rows, target)| rows.numbers(&target.name).ok());
        match targets.is_some_and(|targets| targets.iter().all(|&y| self.nearest(y) == y)) {
            true => self,
            false => Self::ALL,
        }
    }

    pub fn nearest(self, value: f64) -> f64 {
        value.clamp(self.0[0], self.0[1])
    }
}
