//! One function for each subcommand.

mod assess;
mod decide;
mod draws;
mod effects;
mod fit;
mod predict;

use crate::arguments::{Cli, Command, Reading};
use crate::destination::Destination;
use crate::output::print;
use anyhow::Result;
use clap::CommandFactory;
use rvfl::{CrossValidation, Fit, Model};
use std::path::Path;

pub fn run(Cli { command, threads }: Cli) -> Result<()> {
    if let Some(threads) = threads {
        rayon::ThreadPoolBuilder::new().num_threads(threads.into()).build_global()?;
    }
    match command {
        Command::Fit { fitting, out, keeping, summarizing } => {
            fit::fit(&fitting, out.as_deref(), &keeping, &summarizing)
        }
        Command::Summary { fit, summarizing } => fit::summarize(&Fit::load(fit)?, &summarizing),
        Command::Update { applied, forget, keeping, out } => {
            fit::update(&applied, forget, &keeping, &out)
        }
        Command::Predict(predicting) => predict::predict(&predicting),
        Command::Draws { fit, count, seed, out } => draws::draws(&fit, count, seed, out.as_deref()),
        Command::Simulate(simulation) => draws::simulate(&simulation),
        Command::Effects(averaging) => effects::effects(&averaging),
        Command::Residuals { applied, output } => decide::residuals(&applied, &output),
        Command::Explain { applied, background, class, output } => {
            decide::explain(&applied, background.as_deref(), class.as_deref(), &output)
        }
        Command::Invert { applied, of, level, output } => {
            decide::invert(&applied, &of, level, &output)
        }
        Command::Export { fit: path, out, target } => {
            let out = Destination::open(Some(&out), &[&path])?;
            let fit = Fit::load(&path)?;
            let fit = target.map_or(Ok(fit.clone()), |name| fit.for_target(&name))?;
            out.write_whole(&fit.to_onnx()?)
        }
        Command::Score { applied, level, json } => assess::score(&applied, level, json),
        Command::Cv { fitting, folds, repeats, split, level, json } => assess::cross_validate(
            &fitting,
            &CrossValidation::new().folds(folds).repeats(repeats).split(split).level(level),
            json,
        ),
        Command::Compare { data, fits, reading, json } => {
            let data = reading.open(&data)?;
            crate::input::print_notes(&data);
            assess::compare(&data, &fits, json)
        }
        Command::Report { applied, out } => {
            let out = Destination::open_text(Some(&out), &[&applied.data, &applied.fit])?;
            let (fit, data) = applied.load()?;
            out.write_whole(crate::report::render(&fit, &data)?.as_bytes())
        }
        Command::Model { source, formula, reading } => {
            model_text(source.as_deref(), formula.model()?, &reading)
        }
        Command::Check { file } => {
            Model::from_file(&file)?;
            print(format_args!("{} is a valid model\n", file.display()))
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "rvfl", &mut script);
            print(String::from_utf8_lossy(&script))
        }
    }
}

fn model_text(source: Option<&Path>, formula: Option<Model>, reading: &Reading) -> Result<()> {
    let is_preset =
        |path: &Path| path.to_str().is_some_and(|name| Model::presets().contains(&name));
    match (source, formula) {
        (Some(table), Some(formula)) => print(formula.source_for(&reading.open(table)?)?),
        (None, Some(_)) => {
            Err(rvfl::Error::Usage("a formula's priors come from a table; name one".into()))?
        }
        (Some(fit), None) if fit.exists() && !is_preset(fit) => print(Fit::load(fit)?.source()),
        (Some(name), None) => print(Model::preset(&name.to_string_lossy())?.source()),
        (None, None) => Model::presets().into_iter().try_for_each(|name| {
            let model = Model::preset(name)?;
            print(format_args!(
                "{name:16} {}\n",
                model.source().lines().next().unwrap_or_default().trim_start_matches("// ")
            ))
        }),
    }
}

/// The fit of each target, with what its columns' names start with.
fn subjects(fit: &Fit, value: Option<&str>) -> Result<Vec<(Fit, String)>> {
    match fit.targets() {
        names if names.len() > 1 && value.is_none() => {
            names.into_iter().map(|name| Ok((fit.for_target(name)?, format!("{name}_")))).collect()
        }
        _ => Ok(vec![(fit.clone(), String::new())]),
    }
}
