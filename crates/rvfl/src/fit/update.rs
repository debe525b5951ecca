//! Adds rows to a closed-form fit. Its features and its target's scaling stay as they are.

use super::{Fit, Record};
use crate::{Data, Result};
use rvfl_core::{Context, fail};
use rvfl_infer::closed_form::{self, Arrangement, Regression};
use rvfl_infer::posterior::Posterior;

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
    pub(crate) rows: usize,
    pub(crate) digest: u64,
    /// Identifies the model and its features.
    pub(crate) design: u32,
    pub(crate) warnings: Vec<String>,
}

impl Statistics {
    /// The statistics of both sets of rows, which must have been gathered on the same features.
    pub fn merge(mut self, other: &Self) -> Result<Self> {
        // Version 1 kept every level dense, and can be rearranged but not the other way.
        if other.arrangement.partition.levels > self.arrangement.partition.levels {
            self.arrangement = other.arrangement.clone();
        }
        let [own, more] =
            [self.sums, other.sums.clone()].map(|sums| sums.arranged(&self.arrangement));
        let Some((own, more)) = own.zip(more).filter(|_| self.design == other.design) else {
            fail!(Usage, "these statistics were gathered for different models or feature maps");
        };
        self.sums = own;
        self.sums.add(&more);
        self.rows += other.rows;
        self.digest = self.digest.wrapping_add(other.digest);
        for warning in &other.warnings {
            if !self.warnings.contains(warning) {
                self.warnings.push(warning.clone());
            }
        }
        Ok(self)
    }
}

impl Fit {
    /// The fit on its own rows and these. All precisions are fitted again, so pruned nodes may return.
    pub fn update(&self, data: &Data) -> Result<Self> {
        self.update_from(&self.statistics(data)?)
    }

    /// Gathers statistics of these rows alone, on this fit's features.
    pub fn statistics(&self, data: &Data) -> Result<Statistics> {
        let (regression, _) = self.closed_form()?;
        let rows = self.schema().labelled(data);
        let mut count = 0;
        let mut digest = 0_u64;
        let mut novelty = crate::predict::Novelty::default();
        let target = &self.schema().target(0)?.name;
        let unlabelled = rows.for_each(&mut |table| {
            count += table.len();
            digest = digest.wrapping_add(rows.digest(table)?);
            novelty.add(self.program(), self.schema(), table)
        })?;
        let mut warnings = novelty.warnings();
        warnings.extend((unlabelled > 0).then(|| {
            format!("left out {unlabelled} of the new rows, where the target `{target}` is missing")
        }));
        let sums = regression.gather(&rows, count, &Context::default())?;
        Ok(Statistics {
            sums,
            arrangement: regression.arrangement(),
            rows: count,
            digest,
            design: self.0.record.design,
            warnings,
        })
    }

    /// As [`Self::update`], from statistics that were gathered apart.
    pub fn update_from(&self, statistics: &Statistics) -> Result<Self> {
        let (regression, sums) = self.closed_form()?;
        let record = &self.0.record;
        let own = Statistics {
            sums: sums.clone(),
            arrangement: regression.arrangement(),
            rows: record.rows,
            digest: record.digest,
            design: record.design,
            warnings: Vec::new(),
        };
        let Statistics { sums, arrangement, rows, digest, design, warnings } =
            own.merge(statistics)?;
        if arrangement != regression.arrangement() {
            fail!(Usage, "these statistics were gathered for different models or feature maps");
        }
        let mut outcome = regression.solve(sums)?;
        outcome.diagnostics.reason = record.diagnostics.reason.clone();
        let record = Record {
            posterior: outcome.posterior,
            diagnostics: outcome.diagnostics,
            warnings: [warnings, outcome.warnings].concat(),
            held_out: None,
            integrates_noise: record.integrates_noise,
            seed: record.seed,
            rows,
            digest,
            design,
            sample: record.sample.clone(),
            totals: Default::default(),
        };
        Ok(Self::assemble(self.0.model.clone(), self.0.plan.clone(), record))
    }

    fn closed_form(&self) -> Result<(Regression<'_>, &closed_form::Statistics)> {
        let Posterior::ClosedForm(closed) = self.posterior() else {
            fail!(
                Model,
                "only a closed-form fit can take more rows, and this one is from `{}`; fit again on all rows",
                self.diagnostics().engine
            );
        };
        if !self.0.record.totals.0.is_empty() {
            fail!(
                Model,
                "the model takes a `mean` or a `sum` over the training rows, which are not kept; fit again on all rows"
            );
        }
        Ok((Regression::new(self.plan())?, &closed.statistics))
    }
}
