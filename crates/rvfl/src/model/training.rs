//! From a program and its rows to a fit.

use super::{Resolved, copies, growth};
use crate::fit::Trained;
use crate::{Data, Engine, Fit, Options, Result, Warning, WarningKind};
use rvfl_core::fail;
use rvfl_data::{Source, Table};
use rvfl_infer::{Memory, Outcome, Problem};
use rvfl_model::features::Fitted;
use rvfl_model::plan::Plan;
use rvfl_model::schema::{Scale, Series, Training};
use std::sync::Arc;

/// What choosing a model has already found.
#[derive(Default, Clone)]
pub(super) struct Begun {
    /// The first feature map.
    pub first: Option<Fitted>,
    /// As [`crate::HeldOutError::linear`].
    pub linear_error: Option<f64>,
    pub warnings: Vec<Warning>,
    /// The positions of targets whose columns only stand in for them.
    pub absent_targets: Vec<usize>,
    pub series: Option<Arc<Series>>,
    /// As [`Training::offsets`].
    pub offsets: Option<Vec<f64>>,
}

impl Resolved {
    /// As [`Self::fit_once`], with bases that are large enough and with what its rows say against it.
    pub(super) fn fit(
        self,
        data: &Data,
        mut begun: Begun,
        options: &Options,
        engine: impl Fn(&Problem) -> Result<Outcome>,
    ) -> Result<Fit> {
        /// A smooth's basis has stopped doubling by then, and a `gp`'s length may never settle.
        const MOST_REFITS: usize = 4;
        let (model, mut data) = self.settled(data)?;
        if let Some(time) = model.program.series() {
            let (series, linked, warnings) =
                Series::train(&model.program, time, &data, &options.context)?;
            (begun.series, data) = (Some(series.into()), linked);
            begun.warnings.extend(warnings);
        }
        begun.offsets = model.offsets(&data, &begun, options)?;
        let first = Begun { first: begun.first.take(), ..begun.clone() };
        let (mut fit, sample) = model.clone().fit_once(&data, first, options, &engine)?;
        if fit.diagnostics().engine == Engine::Prior {
            return Ok(fit);
        }
        for _ in 0..MOST_REFITS {
            let Some(program) = growth::grown(&model.program, &fit, &sample)? else { break };
            let grown = Self { program: program.into(), ..model.clone() };
            (fit, _) = grown.fit_once(&data, begun.clone(), options, &engine)?;
        }
        let mut warnings = growth::warnings(&fit, &sample)?;
        warnings.extend(fit.autocorrelation_warning(&data));
        warnings.extend(fit.prior_sensitivity_warning());
        Ok(fit.with_outliers_counted(&sample).with_warnings(warnings))
    }

    /// Learns the schema from `data`, lowers the program on it, and runs `engine`. Also returns a sample of the rows.
    pub(super) fn fit_once(
        self,
        data: &Data,
        begun: Begun,
        options: &Options,
        engine: impl Fn(&Problem) -> Result<Outcome>,
    ) -> Result<(Fit, Table)> {
        let context = &options.context;
        let mut training = Training::survey(&self.program, data, context)?;
        self.check_weights(&training)?;
        training.warnings.extend(begun.warnings);
        (training.schema.series, training.offsets) = (begun.series, begun.offsets);
        training.complete(begun.first, rvfl_tuned::fit, context)?;
        copies::allow_for(&self, &mut training)?;

        for &target in &begun.absent_targets {
            let scale = &mut training.schema.targets[target].scale;
            *scale = Scale { log: scale.log, ..Scale::IDENTITY };
        }
        let degeneracies = training.degeneracies()?;
        let constants = crate::fit::constants(&training)?;
        let Training { schema, survey, held_out, warnings, .. } = training;
        let linear_error = held_out
            .into_iter()
            .next()
            .flatten()
            .map(|held_out| held_out.linear_error.or(begun.linear_error));
        let plan = Plan::new(self.program.clone(), schema)?;
        let mut outcome = engine(&Problem {
            plan: &plan,
            rows: plan.schema.labelled(data),
            survey: &survey,
            context,
            earlier: &Memory::default(),
            keeps_rows: options.keeps_rows.unwrap_or(false),
            cluster: None,
        })?;
        // The priors learn nothing from the targets, whatever those are like.
        let has_learnt = outcome.diagnostics.engine != Engine::Prior;
        outcome.warnings.splice(
            ..0,
            warnings.into_iter().chain(degeneracies.into_iter().filter(|_| has_learnt)),
        );
        let sample = survey.sample.clone();
        let mut fit = Fit::new(self, plan, Trained { data, survey, constants }, outcome, options)?;
        // A row that is left out of a process is told by its neighbours, which flatters a forecast.
        if let Some(linear_error) =
            linear_error.filter(|_| has_learnt && fit.program().times().next().is_none())
        {
            fit = fit.with_held_out_error(
                &data.with_table(sample.clone()),
                linear_error,
                context.effort,
            );
        }
        Ok((fit, sample))
    }

    /// What the weights mean changes every interval, so only a preset may guess.
    fn check_weights(&self, training: &Training) -> Result<()> {
        let guessed = training
            .warnings
            .iter()
            .find(|warning| WarningKind::of(warning) == WarningKind::SamplingWeights);
        match guessed.and_then(|warning| warning.values().column()).filter(|_| !self.is_preset()) {
            None => Ok(()),
            Some(column) => fail!(
                Usage,
                "the weights in `{column}` do not look like counts of rows; give --weight-kind sampling to rescale them to their effective number, or --weight-kind frequency to use them as they are"
            ),
        }
    }
}
