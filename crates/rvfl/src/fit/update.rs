//! Adds rows to a fit. Its features, its levels and its target's scaling stay as they are.

use super::batch::Batch;
use super::{Fit, Record};
use crate::{Cause, Data, Finding, Options, Result, Warning, WarningKind};
use rvfl_core::stats::{Running, evenly_spaced};
use rvfl_core::{Context, fail};
use rvfl_data::{Source, Survey, Table};
use rvfl_infer::passes::Cluster;

use rvfl_infer::{Kept, Memory, Outcome, Problem, Settings};

/// Features tuned on a quarter of the rows are far fewer, and coarser, than all of them call for.
const OUTGROWN_FACTOR: usize = 4;
/// Enough to tell whether the features can follow the new rows.
const JUDGED_ROWS: usize = 1_000;

impl Fit {
    /// The fit on its own rows and these. Everything but the features is fitted again, so pruned nodes
    /// may return. Its warnings say when the features no longer suit the rows.
    ///
    /// A closed form is updated exactly. Any other fit reads its [kept rows](Options::keep_rows) again or, without
    /// them, an expansion of their likelihood. Where that would be too rough, the error's kind is
    /// [`RowsNotKept`](crate::ErrorKind::RowsNotKept).
    pub fn update(&self, data: &Data) -> Result<Self> {
        self.update_with(data, &Options::new())
    }

    /// As [`Self::update`], with [forgetting](Options::forgetting), progress or other settings of the
    /// engine. The seed stays the fit's own.
    pub fn update_with(&self, data: &Data, options: &Options) -> Result<Self> {
        options.settings.check()?;
        let forgetting = options.forgetting;
        if !(0.0..=1.0).contains(&forgetting) {
            fail!(
                Usage,
                "the share to forget must be from 0 to 1, as in 0.1, but it is {forgetting}"
            );
        }
        self.check_updatable()?;
        let keeps_rows = self.will_keep_rows(options)?;
        let data = &self.reread(data);
        rayon::scope(|_| {
            let extended = self.with_times_of(data)?;
            let (updated, judged) =
                extended.as_ref().unwrap_or(self).update_here(data, options, keeps_rows)?;
            Ok(updated.with_warnings(self.misfit(&updated, &judged)))
        })
    }

    /// Also returns some of the rows, to judge the update by.
    fn update_here(
        &self,
        data: &Data,
        options: &Options,
        keeps_rows: bool,
    ) -> Result<(Self, Data)> {
        let forgetting = options.forgetting;
        let batch = self.batch(data)?;
        if batch.rows == 0 && forgetting == 1.0 {
            return Err(data.head().no_rows());
        }
        let survey = Survey::new(&self.schema().labelled(data), &[], self.0.record.seed)?;
        let outcome = match self.solved() {
            Some(_) if options.settings != Settings::default() => {
                fail!(
                    Usage,
                    "a closed-form fit is updated in closed form, so engines and their options do not apply"
                )
            }
            Some(_) => {
                let context = self.context(options);
                let mut outcome =
                    self.solve(&self.gather(data, batch.clone(), &context)?, forgetting, &context)?;
                let earlier = self.0.record.memory.rows.as_ref().filter(|_| forgetting < 1.0);
                outcome.memory.rows = keeps_rows
                    .then(|| Kept::unweighted(self.plan(), earlier, &survey.sample))
                    .transpose()?;
                outcome
            }
            None => self.run_engine(data, &survey, None, options)?,
        };
        let record = self.record_after(&batch, Some(&survey.sample), outcome, forgetting);
        let judged =
            data.with_table(survey.sample.take(evenly_spaced(survey.sample.len(), JUDGED_ROWS)));
        Ok((self.with_record(record), judged))
    }

    fn will_keep_rows(&self, options: &Options) -> Result<bool> {
        let has_rows = self.0.record.memory.rows.is_some();
        let keeps_rows = options.keeps_rows.unwrap_or(has_rows);
        if keeps_rows && !has_rows && options.forgetting < 1.0 {
            fail!(
                Usage,
                "the fit has not kept its earlier rows, so an update cannot keep them; fit again on all rows with --keep-rows"
            );
        }
        Ok(keeps_rows)
    }

    pub(crate) fn check_updatable(&self) -> Result<()> {
        if self.program().row_column().is_some() {
            fail!(
                Model,
                "a model with a value for each row, or for each missing input, cannot take more rows; fit them all again"
            );
        }
        if !self.has_uncertainty() {
            fail!(Model, "a baseline has no posterior to update; fit again on all rows");
        }
        if !self.plan().has_row_terms() {
            fail!(Model, "the model reads no rows, so it cannot take more");
        }
        if self.schema().series.is_some() {
            fail!(
                Model,
                "the model reads earlier rows, so it cannot take more on their own; fit again on all rows, or predict with --one-step"
            );
        }
        if !self.0.record.totals.0.is_empty() {
            fail!(
                Model,
                "the model takes a `mean` or a `sum` over the training rows, which are not kept; fit again on all rows"
            );
        }
        Ok(())
    }

    pub(crate) fn context(&self, options: &Options) -> Context {
        Context { seed: self.0.record.seed, ..options.context.clone() }
    }

    /// On what is remembered of the earlier rows, and on `data` or the `cluster` that it is a sample of.
    pub(crate) fn run_engine(
        &self,
        data: &Data,
        survey: &Survey,
        cluster: Option<&dyn Cluster>,
        options: &Options,
    ) -> Result<Outcome> {
        let record = &self.0.record;
        let earlier = match options.forgetting {
            1.0 => Memory::default(),
            _ if record.memory.is_empty() => fail!(Model, Cause::RowsNotKept),
            forgetting => record.memory.recalled(1.0 - forgetting),
        };
        let own_settings = Settings { engine: record.chosen_engine, ..Settings::default() };
        let problem = Problem {
            plan: self.plan(),
            rows: self.schema().labelled(data),
            survey,
            context: &self.context(options),

            earlier: &earlier,
            keeps_rows: self.will_keep_rows(options)?,
            cluster,
        };
        rvfl_infer::run(
            &problem,
            if options.settings == Settings::default() { &own_settings } else { &options.settings },
        )
    }

    /// `sample` is some of the batch's rows, if they are at hand.
    pub(crate) fn record_after(
        &self,
        batch: &Batch,
        sample: Option<&Table>,
        mut outcome: Outcome,
        forgetting: f64,
    ) -> Record {
        let record = &self.0.record;
        let is_rough = |warning: &Warning| WarningKind::of(warning) == WarningKind::RoughUpdate;
        let mut all = self.own_batch();
        if forgetting == 1.0 {
            all = Batch { rows: 0, digest: 0, input_digest: Some(0), ..all };
        } else if forgetting > 0.0 {
            // No table is the training rows now, so none must pass for them.
            all.digest = rvfl_core::random::scramble(all.digest);
        }
        // What an earlier update got wrong stays in the expansion, unless that fades.
        if forgetting > 0.0 || outcome.warnings.iter().any(is_rough) {
            all.warnings.retain(|warning| !is_rough(warning));
        }
        if all.warnings.iter().any(is_rough) {
            outcome.diagnostics.fail();
        }
        all.merge(batch);
        let mut profiles = record.profiles.clone();
        if let Some(sample) = sample {
            profiles.add(1.0 - forgetting, record.profiles.like(sample));
        }
        // The ranges stay the first fit's, since a small batch's extremes would be one of its rows.
        for (profile, first) in profiles.0.values_mut().zip(record.profiles.0.values()) {
            (profile.numbers.least, profile.numbers.most) =
                (first.numbers.least, first.numbers.most);
        }
        let is_outgrown = self.schema().maps.iter().any(|map| map.is_tuned)
            && forgetting == 0.0
            && all.rows / OUTGROWN_FACTOR > record.first_rows;
        all.warnings.extend(is_outgrown.then(|| {
            Finding::OutgrownFeatures { tuned_on: record.first_rows, rows: all.rows }.into()
        }));
        Record {
            posterior: outcome.posterior,
            diagnostics: outcome.diagnostics,
            warnings: [all.warnings, outcome.warnings].concat(),
            relevance: self
                .relevance_after(outcome.memory.rows.as_ref().map(|kept| &kept.table).or(sample)),
            memory: outcome.memory,
            held_out: None,
            outliers: None,
            support: record.support.after(self.plan(), sample),
            rows: all.rows,
            digest: all.digest,
            input_digest: all.input_digest,
            seed: record.seed,
            first_rows: record.first_rows,
            chosen_engine: record.chosen_engine,
            design: record.design,
            profiles,
            constants: record.constants.clone(),
            totals: record.totals.clone(),
            conventions: record.conventions.clone(),
        }
    }

    /// A warning if, even after learning from these rows, the `updated` fit misses them by far more than
    /// this one expects to. Models with several targets, or with no predictions, are not judged.
    fn misfit(&self, updated: &Self, rows: &Data) -> Option<Warning> {
        /// Over the tenth of rows outside a 90% interval, or in nats of log loss.
        const TOLERATED: f64 = 0.2;
        const STANDARD_ERRORS: f64 = 3.0;
        let target =
            &self.schema().targets[self.only_target().ok().filter(|_| self.has_hidden_nodes())?];
        let (before, after) = (self.predict(rows).ok()?, updated.predict(rows).ok()?);
        let mut excess = Running::default();
        if target.classes.is_empty() {
            let moves = before.quantiles(0.5).ok()?.into_iter().zip(after.quantiles(0.5).ok()?);
            let observed =
                rows.numbers(&target.name).ok()?.into_iter().zip(before.intervals(0.9).ok()?);
            for ((y, interval), (old, new)) in observed.zip(moves) {
                excess.add(f64::from(!interval.contains(y - new + old)) - 0.1, 1.0);
            }
        } else {
            let chances = before.probabilities().ok()?.iter().zip(after.probabilities().ok()?);
            for (class, (old, new)) in
                target.class_indices(rows.head()).ok()?.into_iter().zip(chances)
            {
                let entropy: f64 =
                    old.iter().filter(|own| **own > 0.0).map(|own| -own * own.ln()).sum();
                excess.add(-new[class].ln() - entropy, 1.0);
            }
        }
        // A row or two have no variance to go by, so one of a quarter is assumed at least.
        let standard_error = (excess.variance().max(0.25) / excess.weight).sqrt();
        (excess.mean > TOLERATED.max(STANDARD_ERRORS * standard_error))
            .then(|| Finding::MissedUpdate.into())
    }
}
