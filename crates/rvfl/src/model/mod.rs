//! A model before it has seen data.

mod auto;
mod presets;

use crate::error::fail;
use crate::features::FittedMap;
use crate::schema::{Training, target_name};
use crate::{Baseline, Data, Error, Fit, Options, Result, engine};
use presets::PRESETS;
use rvfl_lang::{MapKind, Program, did_you_mean};
use std::path::Path;
use std::sync::Arc;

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
    /// With its feature map's text.
    Baseline(Baseline, String),
}

/// A model that has settled on one program.
#[derive(Debug, Clone)]
pub(crate) struct Settled {
    pub name: String,
    pub source: String,
    pub program: Arc<Program>,
    pub baseline: Option<Baseline>,
    /// Why `auto` chose it.
    pub choice: Option<String>,
}

impl Settled {
    pub fn parse(name: &str, source: &str) -> Result<Self> {
        let program = Arc::new(rvfl_lang::check_text(source, name).map_err(Error::Model)?);
        Ok(Self {
            name: name.to_owned(),
            source: source.to_owned(),
            program,
            baseline: None,
            choice: None,
        })
    }

    fn preset(name: &str) -> Result<Self> {
        match PRESETS.iter().find(|(known, _)| *known == name) {
            Some((_, source)) => Self::parse(name, source),
            None => fail!(
                Usage,
                "there is no preset `{name}`; there are {}{}",
                crate::data::listed(Model::presets()),
                did_you_mean(name, Model::presets())
            ),
        }
    }
}

impl From<Settled> for Model {
    fn from(settled: Settled) -> Self {
        Self { name: settled.name, source: settled.source, kind: Kind::Written(settled.program) }
    }
}

impl Model {
    /// Checks model text. The error shows the line and the token at fault.
    pub fn parse(source: &str) -> Result<Self> {
        Settled::parse("model", source).map(Self::from)
    }

    /// Reads and checks a `.rvfl` file.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Settled::parse(
            &path.display().to_string(),
            &std::fs::read_to_string(path).map_err(Error::io(path))?,
        )
        .map(Self::from)
    }

    /// One of [`Self::presets`].
    pub fn preset(name: &str) -> Result<Self> {
        match BASELINES.iter().find(|(known, ..)| *known == name) {
            Some(&(_, baseline, features)) => Self::baseline(baseline, features),
            None if name == "auto" => Ok(Self::auto()),
            None => Settled::preset(name).map(Self::from),
        }
    }

    /// The names of the built-in models, `auto` and the baselines included.
    pub fn presets() -> Vec<&'static str> {
        ["auto"]
            .into_iter()
            .chain(PRESETS.iter().map(|(name, _)| *name))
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

    /// A point estimate on a feature map such as `classic_rvfl(x, nodes = 100)`. It gives no
    /// intervals. A target that is text is fitted as classes.
    pub fn baseline(baseline: Baseline, features: &str) -> Result<Self> {
        let settled = baseline_program(baseline, features, false)?;
        match &settled.program.maps[..] {
            [map] if baseline == Baseline::Scn && map.kind != MapKind::Configured => {
                fail!(Usage, "the `scn` baseline needs `scn(x, …)` as its features")
            }
            [_] if settled.program.parameters.len() == 1 => {}
            _ => fail!(Usage, "a baseline's features are one feature map, such as `{CLASSIC}`"),
        }
        Ok(Self { kind: Kind::Baseline(baseline, features.to_owned()), ..settled.into() })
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
        options.check()?;
        // Work is handed out far faster from inside the thread pool than from outside it.
        rayon::scope(|_| self.fit_here(data, options))
    }

    fn fit_here(&self, data: &Data, options: &Options) -> Result<Fit> {
        let (model, tuned) = self.settle(data, options)?;
        let program = model.program.clone();
        let mut training = Training::survey(&program, data, options)?;
        let outcome = match model.baseline {
            Some(baseline) => engine::baseline::fit(baseline, &mut training, options)?,
            None => {
                training.complete(tuned, options)?;
                engine::run(&training, options)?
            }
        };
        Fit::new(model, training, outcome, options.seed)
    }

    /// Simulates targets from the priors, for the rows of `data`: a list of `draws` for each row.
    /// The rows fix what they would in a fit: the levels, the features and any target scaling.
    pub fn prior_predictive(
        &self,
        data: &Data,
        draws: usize,
        options: &Options,
    ) -> Result<Vec<Vec<f64>>> {
        let (model, tuned) = self.settle(data, options)?;
        let program = model.program.clone();
        let mut training = Training::survey(&program, data, options)?;
        training.complete(tuned, options)?;
        let outcome = engine::sample_prior(&training, draws, options)?;
        Fit::new(model, training, outcome, options.seed)?.simulate(
            &data.table()?,
            draws,
            options.seed,
        )
    }

    /// The program to fit, and its first map if choosing the program has already tuned that.
    fn settle(&self, data: &Data, options: &Options) -> Result<(Settled, Option<FittedMap>)> {
        let (name, source) = (self.name.clone(), self.source.clone());
        match &self.kind {
            Kind::Written(program) => Ok((
                Settled { name, source, program: program.clone(), baseline: None, choice: None },
                None,
            )),
            Kind::Invalid(message) => fail!(Model, "{message}"),
            Kind::Auto => auto::choose(data, options),
            Kind::Baseline(baseline, features) => {
                Ok((baseline_program(*baseline, features, self.has_classes(data)?)?, None))
            }
        }
    }

    pub(crate) fn target(&self, data: &Data) -> Result<Option<String>> {
        match &self.kind {
            Kind::Written(program) => target_name(program, data),
            Kind::Invalid(message) => fail!(Model, "{message}"),
            _ => target_name(&Settled::preset("gaussian")?.program, data),
        }
    }

    /// Whether the target will be treated as classes, as far as that is known before fitting.
    pub(crate) fn has_classes(&self, data: &Data) -> Result<bool> {
        let Some(target) = self.target(data)? else { return Ok(false) };
        match &self.kind {
            Kind::Written(program) => Ok(program
                .observation
                .as_ref()
                .is_some_and(|observation| observation.law.support() == rvfl_lang::Support::Class)),
            _ => data.is_text(&target),
        }
    }

    /// For cross-validation: `auto` decides once whether the target is classes, so that all folds
    /// have the same kind of score.
    pub(crate) fn for_folds(&self, data: &Data, options: &Options) -> Result<Self> {
        match &self.kind {
            Kind::Auto => {
                Ok(auto::classifier(data, options)?.map_or_else(|| self.clone(), Self::from))
            }
            _ => Ok(self.clone()),
        }
    }
}

/// A baseline as a model with flat priors, so that it predicts, scores and saves like any other.
fn baseline_program(baseline: Baseline, features: &str, has_classes: bool) -> Result<Settled> {
    let (name, method) = match baseline {
        Baseline::Ridge => ("ridge", "ridge regression"),
        Baseline::Lasso { .. } => ("lasso", "the LASSO"),
        Baseline::Scn => ("scn", "a stochastic configuration network"),
    };
    let rest = match has_classes {
        true => "beta[h, classes] ~ Flat();\nobserve y ~ Categorical(logit = dot(h, beta));",
        false => "beta[h] ~ Flat();\nobserve minmax(y) ~ Normal(dot(h, beta), 1);",
    };
    let source = format!(
        "// A baseline without intervals: weights by {method}, not from this text.\nlet h = {features};\n{rest}\n"
    );
    Ok(Settled { baseline: Some(baseline), ..Settled::parse(name, &source)? })
}

/// Joins the text of a `model!` with the values of its Rust expressions.
pub fn splice((pieces, values): (&[&str], &[f64])) -> Model {
    let written = values.iter().map(|value| {
        if value.is_sign_negative() { format!("({value:?})") } else { format!("{value:?}") }
    });
    let source: String = pieces
        .iter()
        .zip(written.chain([String::new()]))
        .map(|(piece, value)| format!("{piece}{value}"))
        .collect();
    let parsed = match values.iter().position(|value| !value.is_finite()) {
        Some(index) => Err(format!(
            "the Rust value after `{}` is {}, not a finite number",
            pieces[index].lines().last().unwrap_or_default().trim(),
            values[index]
        )),
        None => Model::parse(&source).map_err(|error| error.to_string()),
    };
    parsed.unwrap_or_else(|message| Model {
        name: "model".into(),
        source,
        kind: Kind::Invalid(message),
    })
}
