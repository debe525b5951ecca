//! Adds rows to a closed-form fit. Its features and its target's scaling stay as they are.

use super::{Fit, Posterior, Record};
use crate::engine::closed_form::{self, Regression, Structure};
use crate::error::fail;
use crate::{Data, Options, Result};

/// All that a closed-form fit needs from some rows, in a size that does not grow with their number.
///
/// ```
/// # fn main() -> rvfl::Result<()> {
/// # let batch = |first: u32| rvfl::Data::from_rows(["t", "level"], (first..first + 40).map(|i| [f64::from(i % 17), f64::from(i % 17 + i % 3)]))?.target("level");
/// let fit = rvfl::Model::preset("gaussian")?.fit(&batch(0)?)?;
/// let more = fit.statistics(&batch(40)?)?.merge(&fit.statistics(&batch(80)?)?)?;
/// assert_eq!(fit.update_from(&more)?.summary().rows, 120);
/// # Ok(()) }
/// ```
#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
pub struct Statistics {
    sums: closed_form::Statistics,
    rows: usize,
    digest: u64,
    /// Identifies the model and its features.
    design: u32,
    warnings: Vec<String>,
}

impl Statistics {
    /// The statistics of both sets of rows, which must have been gathered on the same features.
    pub fn merge(mut self, other: &Self) -> Result<Self> {
        if self.design != other.design || self.sums.moments.width() != other.sums.moments.width() {
            fail!(Usage, "these statistics were gathered for different models or feature maps");
        }
        self.sums.merge(&other.sums);
        self.rows += other.rows;
        self.digest = self.digest.wrapping_add(other.digest);
        self.warnings.extend(
            other
                .warnings
                .iter()
                .filter(|warning| !self.warnings.contains(warning))
                .cloned()
                .collect::<Vec<_>>(),
        );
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
        let (structure, _) = self.closed_form()?;
        let (rows, mut count, mut digest, mut novelty) =
            (self.schema().labelled(data), 0, 0_u64, crate::predict::Novelty::default());
        let target = &self.schema().observed()?.name;
        let unlabelled = rows.for_each(&mut |table| {
            (count, digest) = (count + table.len(), digest.wrapping_add(table.digest(target)?));
            novelty.add(self.program(), self.schema(), table)
        })?;
        let mut warnings = novelty.warnings();
        warnings.extend((unlabelled > 0).then(|| {
            format!("left out {unlabelled} of the new rows, where the target `{target}` is missing")
        }));
        let sums = Regression::new(self.program(), self.schema(), &structure).gather(
            &rows,
            count,
            &Options::new(),
        )?;
        Ok(Statistics { sums, rows: count, digest, design: self.design(), warnings })
    }

    /// As [`Self::update`], from statistics that were gathered apart.
    pub fn update_from(&self, statistics: &Statistics) -> Result<Self> {
        let ((structure, sums), record) = (self.closed_form()?, &self.0.record);
        let own = Statistics {
            sums: sums.clone(),
            rows: record.rows,
            digest: record.digest,
            design: self.design(),
            warnings: Vec::new(),
        };
        let Statistics { sums, rows, digest, warnings, .. } = own.merge(statistics)?;
        let mut outcome = Regression::new(self.program(), self.schema(), &structure).solve(sums)?;
        outcome.diagnostics.reason = record.diagnostics.reason.clone();
        let (schema, sample, warnings) =
            (record.schema.clone(), record.sample.clone(), [warnings, outcome.warnings].concat());
        let record = Record {
            schema,
            posterior: outcome.posterior,
            diagnostics: outcome.diagnostics,
            warnings,
            seed: record.seed,
            rows,
            digest,
            sample,
        };
        Self::assemble(self.0.model.clone(), record)
    }

    fn closed_form(&self) -> Result<(Structure, &closed_form::Statistics)> {
        match (Structure::recognize(self.program()), &self.0.record.posterior) {
            (Ok(structure), Posterior::Gaussian(gaussian)) => Ok((structure, &gaussian.statistics)),
            _ => fail!(
                Model,
                "only a closed-form fit can take more rows, and this one is from `{}`; fit again on all rows",
                self.diagnostics().engine
            ),
        }
    }

    fn design(&self) -> u32 {
        let mut bytes = Vec::new();
        ciborium::into_writer(&(self.source(), self.schema()), &mut bytes)
            .expect("writing to memory cannot fail");
        crc32fast::hash(&bytes)
    }
}
