//! A model before it has seen data.

mod auto;
mod copies;
mod formula;
mod growth;
mod offsets;
mod prior;
mod series;
mod settle;
mod splice;
mod training;

pub use splice::Splicer;

use crate::fit::Trained;
use crate::presets::PRESETS;
use crate::resolved::{Resolved, SERIES};
use crate::timeline::Timeline;
use crate::{Baseline, Data, Fit, Options, Parts, Result};
use rvfl_core::fail;
use rvfl_lang::{MapKind, Program, did_you_mean};
use rvfl_model::plan::Plan;
use rvfl_model::schema::{Training, target_names, with_labels_kept};
use std::path::Path;
use std::sync::Arc;
use training::Begun;

const CLASSIC: &str = "classic_rvfl(x)";
const BASELINES: [(&str, Baseline, &str); 3] = [
    ("ridge", Baseline::Ridge, CLASSIC),
    ("lasso", Baseline::LASSO, CLASSIC),
    ("scn", Baseline::Scn, "scn(x)"),
];

/// Priors and a likelihood, from [`model!`](crate::model), text, a file or a preset.
#[derive(Debug, Clone)]
pub struct Model {
    name: String,
    source: String,
    kind: Kind,
}

#[derive(Debug, Clone)]
enum Kind {
    Written(Arc<Program>),
    /// A Rust value made `model!` wrong; this is the error that fitting returns.
    Invalid(String),
    Auto,
    /// `auto`, for a target that is known to be a quantity.
    AutoRegression,
    /// Its components are chosen when it is fitted.
    Series,
    Formula(Arc<rvfl_formula::Formula>),
    /// With its feature map's text.
    Baseline(Baseline, String),
}

impl Resolved {
    fn preset(name: &str) -> Result<Self> {
        match PRESETS.iter().find(|(known, _)| *known == name) {
            Some((_, source)) => Self::parse(name, source),
            None => fail!(
                Usage,
                "there is no preset `{name}`; there are {}{}",
                rvfl_core::listed(Model::presets()),
                did_you_mean(name, Model::presets())
            ),
        }
    }
}

impl From<Resolved> for Model {
    fn from(resolved: Resolved) -> Self {
        Self { name: resolved.name, source: resolved.source, kind: Kind::Written(resolved.program) }
    }
}

impl Model {
    /// Checks model text. The error shows the line and the token at fault.
    pub fn parse(source: &str) -> Result<Self> {
        Resolved::parse("model", source).map(Self::from)
    }

    /// As [`Self::parse`], for text that calls these parts by name.
    pub fn parse_with(source: &str, parts: &Parts) -> Result<Self> {
        Resolved::parse_with("model", source, parts).map(Self::from)
    }

    /// Reads and checks a `.rvfl` file.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Resolved::parse(
            &path.display().to_string(),
            &std::fs::read_to_string(path).map_err(rvfl_core::io_error(path))?,
        )
        .map(Self::from)
    }

    /// One of [`Self::presets`].
    pub fn preset(name: &str) -> Result<Self> {
        match BASELINES.iter().find(|(known, ..)| *known == name) {
            Some(&(_, baseline, features)) => Self::baseline(baseline, features),
            None if name == "auto" => Ok(Self::auto()),
            None if name == SERIES => Ok(Self {
                name: name.into(),
                source: series::Outline::example(),
                kind: Kind::Series,
            }),
            None => Resolved::preset(name).map(Self::from),
        }
    }

    /// The names of the built-in models, `auto` and the baselines included.
    pub fn presets() -> Vec<&'static str> {
        ["auto"]
            .into_iter()
            .chain(PRESETS.iter().map(|(name, _)| *name))
            .chain([SERIES])
            .chain(BASELINES.map(|(name, ..)| name))
            .collect()
    }

    /// Picks a preset when it is fitted, from the target's values and from held-out rows.
    pub fn auto() -> Self {
        Self {
            name: "auto".into(),
            source:
                "// Picks a preset from the target's values and from the fit on held-out rows.\n"
                    .into(),
            kind: Kind::Auto,
        }
    }

    /// As [`Self::auto`], for a target that is a quantity however few values it has.
    pub fn auto_regression() -> Self {
        Self { kind: Kind::AutoRegression, ..Self::auto() }
    }

    /// A point estimate on a feature map such as `classic_rvfl(x, nodes = 100)`. It gives no
    /// intervals. A target that is text is fitted as classes.
    pub fn baseline(baseline: Baseline, features: &str) -> Result<Self> {
        let resolved = baseline_program(baseline, features, false)?;
        match &resolved.program.maps[..] {
            [map] if baseline == Baseline::Scn && map.kind != MapKind::Configured => {
                fail!(Usage, "the `scn` baseline needs `scn(x, …)` as its features")
            }
            [_] if resolved.program.parameters.len() == 1 => {}
            _ => fail!(Usage, "a baseline's features are one feature map, such as `{CLASSIC}`"),
        }
        Ok(Self { kind: Kind::Baseline(baseline, features.to_owned()), ..resolved.into() })
    }

    /// The model's text.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// Fits with the default [`Options`].
    pub fn fit(&self, data: &Data) -> Result<Fit> {
        self.fit_with(data, &Options::new())
    }

    /// Fits the model to the rows of `data` that have a target.
    pub fn fit_with(&self, data: &Data, options: &Options) -> Result<Fit> {
        options.settings.check()?;
        // Work is handed out far faster from inside the thread pool than from outside it.
        rayon::scope(|_| {
            let (model, data, warning) = self.compiled(data)?;
            Ok(model.fit_here(&data, options)?.with_warnings(warning))
        })
    }

    fn fit_here(&self, data: &Data, options: &Options) -> Result<Fit> {
        let (model, begun) = self.resolve(data, options)?;
        let Some(baseline) = model.baseline else {
            let fit = model
                .clone()
                .fit(data, begun, options, |problem| rvfl_infer::run(problem, &options.settings))?;
            return if model.is_series() {
                series::with_forward_error(fit, &model, data, options)
            } else {
                Ok(fit)
            };
        };
        if options.settings != Default::default() {
            fail!(
                Usage,
                "a baseline has its own solver, so engines and their options do not apply to it"
            );
        }
        let mut training = Training::survey(&model.program, data, &options.context)?;
        let mut outcome =
            rvfl_infer::baseline::fit(baseline, &mut training, rvfl_tuned::fit, &options.context)?;
        outcome.warnings.extend(training.degeneracies()?);
        let constants = crate::fit::constants(&training)?;
        let Training { schema, survey, warnings, .. } = training;
        outcome.warnings.splice(..0, warnings);
        let plan = Plan::new(model.program.clone(), schema)?;
        Fit::new(model, plan, Trained { data, survey, constants }, outcome, options)
    }

    /// `data`, as this model needs it to be read.
    pub(crate) fn reread(&self, data: &Data) -> Result<Data> {
        match &self.kind {
            Kind::Written(program) => with_labels_kept(program, data),
            _ => Ok(data.clone()),
        }
    }

    /// The program to fit, and what choosing it has found.
    fn resolve(&self, data: &Data, options: &Options) -> Result<(Resolved, Begun)> {
        let (name, source) = (self.name.clone(), self.source.clone());
        match &self.kind {
            Kind::Written(program) => Ok((
                Resolved { name, source, program: program.clone(), baseline: None, choice: None },
                Begun::default(),
            )),
            Kind::Invalid(message) => fail!(Model, "{message}"),
            Kind::Formula(_) => unreachable!("a formula is compiled first"),
            Kind::Auto => auto::choose(data, options),
            Kind::Series => {
                Ok((series::required(data, &self.targets(data)?[0], options)?, Begun::default()))
            }
            Kind::AutoRegression => auto::regression(data, options),
            Kind::Baseline(baseline, features) => Ok((
                baseline_program(*baseline, features, self.has_classes(data)?)?,
                Begun::default(),
            )),
        }
    }

    /// The targets' columns.
    pub(crate) fn targets(&self, data: &Data) -> Result<Vec<String>> {
        match &self.kind {
            Kind::Written(program) => target_names(program, data),
            Kind::Invalid(message) => fail!(Model, "{message}"),
            _ => target_names(&Resolved::preset("gaussian")?.program, data),
        }
    }

    /// Whether the first target will be treated as classes, as far as that is known before fitting.
    pub(crate) fn has_classes(&self, data: &Data) -> Result<bool> {
        let [target, ..] = &self.targets(data)?[..] else { return Ok(false) };
        match &self.kind {
            Kind::Written(program) => Ok(program
                .observations
                .first()
                .is_some_and(|own| own.law.support() == rvfl_lang::Support::Class)),
            _ => data.is_text(target),
        }
    }

    /// Whether only later rows can judge it.
    pub(crate) fn forecasts(&self) -> bool {
        match &self.kind {
            Kind::Written(program) => program.series().is_some(),
            Kind::Series => true,
            _ => false,
        }
    }

    /// The column that it takes for a time.
    pub(crate) fn time(&self, data: &Data) -> Result<Option<String>> {
        Ok(match &self.kind {
            Kind::Written(program) => {
                program.times().next().map(|time| program.columns[time.first()].header.clone())
            }
            _ => Timeline::find(data, &[&self.targets(data)?[0]])?.map(|timeline| timeline.time),
        })
    }

    /// For cross-validation: `auto` decides once whether the target is classes, or a series, so that all folds
    /// have the same kind of split and of score.
    pub(crate) fn for_folds(&self, data: &Data, options: &Options) -> Result<Self> {
        if let Kind::Auto = self.kind
            && let Some(classifier) = auto::classifier(data, options)?
        {
            return Ok(classifier.into());
        }
        match &self.kind {
            Kind::Auto | Kind::AutoRegression if auto::forecaster(data, options)?.is_some() => {
                Self::preset(SERIES)
            }
            _ => Ok(self.clone()),
        }
    }
}

/// A baseline as a model with flat priors, so that it predicts, scores and saves like any other.
fn baseline_program(baseline: Baseline, features: &str, has_classes: bool) -> Result<Resolved> {
    let (name, method) = match baseline {
        Baseline::Lasso { .. } => ("lasso", "the LASSO"),
        Baseline::Scn => ("scn", "a stochastic configuration network"),
        _ => ("ridge", "ridge regression"),
    };
    let rest = match has_classes {
        true => "beta[h, classes] ~ Flat();\nobserve y ~ Categorical(logit = dot(h, beta));",
        false => "beta[h] ~ Flat();\nlet mu = dot(h, beta);\nobserve minmax(y) ~ Normal(mu, 1);",
    };
    let source = format!(
        "// A baseline without intervals: weights by {method}, not from this text.\nlet h = {features};\n{rest}\n"
    );
    Ok(Resolved { baseline: Some(baseline), ..Resolved::parse(name, &source)? })
}
