//! Adds rows to a fit. Its features, its levels and its target's scaling stay as they are.

use super::batch::{Batch, NEW_FIT_IS_DUE};
use super::{Fit, Record};
use crate::{Data, Options, Result};
use rvfl_core::stats::{Running, evenly_spaced};
use rvfl_core::{Context, fail};
use rvfl_data::{Source, Survey};
use rvfl_infer::passes::Cluster;
use rvfl_infer::posterior::Posterior;
use rvfl_infer::{Outcome, Problem, Settings};

/// Features tuned on a quarter of the rows are far fewer, and coarser, than all of them call for.
const OUTGROWN_FACTOR: usize = 4;
/// Enough to tell whether the features can follow the new rows.
const JUDGED_ROWS: usize = 1_000;

impl Fit {
    /// The fit on its own rows and these. Everything but the features is fitted again, so pruned nodes
    /// may return. Its warnings say when the features no longer suit the rows.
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
        let data = &self.reread(data);
        rayon::scope(|_| {
            let batch = self.batch(data)?;
            if batch.rows == 0 && forgetting == 1.0 {
                fail!(
                    Data,
                    "there are no rows to fit: none has both a target and a positive weight"
                );
            }
            let survey = Survey::new(&self.schema().labelled(data), &[], self.0.record.seed)?;
            let outcome = match self.posterior() {
                Posterior::ClosedForm(_) if options.settings != Settings::default() => {
                    fail!(
                        Usage,
                        "a closed-form fit is updated in closed form, so engines and their options do not apply"
                    )
                }
                Posterior::ClosedForm(_) => {
                    let context = self.context(options);
                    self.solve(&self.gather(data, batch.clone(), &context)?, forgetting, &context)?
                }
                _ => self.run_engine(data, &survey, None, options)?,
            };
            let mut record = self.record_after(&batch, outcome, forgetting);
            let judged = data
                .with_table(survey.sample.take(evenly_spaced(survey.sample.len(), JUDGED_ROWS)));
            record.warnings.extend(self.misfit(&self.with_record(record.clone()), &judged));
            Ok(self.with_record(record))
        })
    }

    /// The same fit without the training rows that [`Self::update`] needs where there is no closed
    /// form. It is smaller, and gives less of its table away.
    #[must_use]
    pub fn without_kept_rows(&self) -> Self {
        self.with_record(Record { kept: None, ..self.0.record.clone() })
    }

    pub(crate) fn check_updatable(&self) -> Result<()> {
        if !self.has_uncertainty() {
            fail!(Model, "a baseline has no posterior to update; fit again on all rows");
        }
        if !self.plan().has_row_terms() {
            fail!(Model, "the model reads no rows, so it cannot take more");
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

    /// On what is remembered of the kept rows, and on `data` or the `cluster` that it is a sample of.
    pub(crate) fn run_engine(
        &self,
        data: &Data,
        survey: &Survey,
        cluster: Option<&dyn Cluster>,
        options: &Options,
    ) -> Result<Outcome> {
        let record = &self.0.record;
        let earlier = match &record.kept {
            _ if options.forgetting == 1.0 => None,
            Some(kept) => Some(kept.discounted(1.0 - options.forgetting)),
            None => fail!(
                Model,
                "this fit is not in closed form and has kept none of its rows, so it cannot take more; fit again on all rows"
            ),
        };
        let own_settings = Settings { engine: record.chosen_engine, ..Settings::default() };
        let problem = Problem {
            plan: self.plan(),
            rows: self.schema().labelled(data),
            survey,
            context: &self.context(options),
            is_preselected: self.0.model.choice.is_some(),
            earlier: earlier.as_ref(),
            cluster,
        };
        rvfl_infer::run(
            &problem,
            if options.settings == Settings::default() { &own_settings } else { &options.settings },
        )
    }

    pub(crate) fn record_after(&self, batch: &Batch, outcome: Outcome, forgetting: f64) -> Record {
        let record = &self.0.record;
        let mut all = self.own_batch();
        if forgetting == 1.0 {
            all = Batch { rows: 0, digest: 0, input_digest: Some(0), ..all };
        } else if forgetting > 0.0 {
            // No table is the training rows now, so none must pass for them.
            all.digest = rvfl_core::random::scramble(all.digest);
        }
        all.merge(batch);
        let is_outgrown = self.plan().has_tuned_map()
            && forgetting == 0.0
            && all.rows / OUTGROWN_FACTOR > record.first_rows;
        all.warnings.extend(is_outgrown.then(|| {
            format!(
                "the features were tuned on {} rows, and there are now {}; {NEW_FIT_IS_DUE}",
                record.first_rows, all.rows
            )
        }));
        Record {
            posterior: outcome.posterior,
            diagnostics: outcome.diagnostics,
            warnings: [all.warnings, outcome.warnings].concat(),
            kept: outcome.kept,
            held_out: None,
            rows: all.rows,
            digest: all.digest,
            input_digest: all.input_digest,
            seed: record.seed,
            first_rows: record.first_rows,
            chosen_engine: record.chosen_engine,
            design: record.design,
            sample: record.sample.clone(),
            constants: record.constants.clone(),
            totals: record.totals.clone(),
            conventions: record.conventions.clone(),
        }
    }

    pub(crate) fn with_record(&self, record: Record) -> Self {
        Self::assemble(self.0.model.clone(), self.0.plan.clone(), record)
    }

    /// A warning if, even after learning from these rows, the `updated` fit misses them by far more than
    /// this one expects to. Models with several targets, or with no predictions, are not judged.
    fn misfit(&self, updated: &Self, rows: &Data) -> Option<String> {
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
        (excess.mean > TOLERATED.max(STANDARD_ERRORS * standard_error)).then(|| {
            format!("even after the update, the new rows are missed by far more than the earlier ones; if they drift, forget some of the past; otherwise {NEW_FIT_IS_DUE}")
        })
    }
}
