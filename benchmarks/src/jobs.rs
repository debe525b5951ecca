//! The timed jobs, all through rvfl's public API.

use crate::{by_hand, generate, median, timed};
use anyhow::{Context, Result};
use rvfl::{Data, Engine, Fit, Guide, Model, Options, Reader, Stage};
use serde_json::{Value, json};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Instant;

/// What default ADVI, or ADVI by minibatches, is held to.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Other {
    Nuts,
    FullBatch,
}

fn with_target(data: Data) -> Result<Data> {
    let target = data.names().last().copied().unwrap_or_default().to_owned();
    Ok(data.target(&target)?)
}

fn load(path: &Path) -> Result<Data> {
    with_target(Data::from_csv(path)?)
}

fn described(seconds: f64, fit: &Fit, test: &Path) -> Result<Value> {
    let r2 = fit.score(&load(test)?, 0.9)?.r2;
    Ok(json!({"seconds": seconds, "r2": r2, "warnings": fit.warnings()}))
}

pub fn fit(model: &Path, training: &Path, test: &Path) -> Result<Value> {
    let (model, training) = (Model::from_file(model)?, load(training)?);
    let (seconds, fit) = timed(|| Ok(model.fit(&training)?))?;
    described(seconds, &fit, test)
}

pub fn agree(model: &Path, training: &Path, test: &Path, other: Other) -> Result<Value> {
    let (model, training, test) = (Model::from_file(model)?, load(training)?, load(test)?);
    let latent = |options: Options| -> Result<Vec<(f64, f64)>> {
        let values = model.fit_with(&training, &options)?.predict_value("f", &test)?;
        let moments = values.means().iter().zip(values.sds()).map(|(mean, sd)| mean.zip(*sd));
        moments.collect::<Option<_>>().context("`f` has no mean or no sd")
    };
    let (ours, theirs) = match other {
        Other::Nuts => (Options::new(), Options::new().engine(Engine::Nuts)),
        Other::FullBatch => (Options::new().batch(2_048), Options::new().batch(training.rows()?)),
    };
    let (ours, theirs) = (latent(ours)?, latent(theirs)?);
    let row = |(ours, theirs): (&(f64, f64), &(f64, f64))| {
        ((ours.0 - theirs.0).abs() / theirs.1, ours.1 / theirs.1)
    };
    let (errors, ratios) = ours.iter().zip(&theirs).map(row).unzip();
    let sds = theirs.iter().map(|(_, sd)| *sd).collect();
    Ok(json!({"mean_error": median(errors), "sd_ratio": median(ratios), "sd": median(sds)}))
}

pub fn predict(model: &Path, training: &Path, rows: usize) -> Result<Value> {
    let training = load(training)?;
    let fitted =
        if model == "auto" { Model::auto() } else { Model::from_file(model)? }.fit(&training)?;
    let (fit, known) = (rvfl::Fit::from_bytes(&fitted.to_bytes())?, training.rows()?);
    let time = |count: usize| {
        let rows = training.select((0..count).map(|row| row % known))?;
        anyhow::Ok(timed(|| Ok(fit.predict(&rows)?.sds()[0]))?.0)
    };
    let columns = fit.columns();
    let row: Vec<f64> =
        columns.iter().map(|name| Ok(training.numbers(name)?[0])).collect::<Result<_>>()?;
    let predictor = fit.row_predictor(columns)?;
    let mean_alone = timed(|| Ok(predictor.mean(&row)?))?.0;
    Ok(json!({"one": time(1)?, "many": time(rows)?, "mean_alone": mean_alone}))
}

pub fn preset(name: &str, training: &Path, test: &Path) -> Result<Value> {
    let (training, test) = (load(training)?, load(test)?);
    let start = Instant::now();
    let tuned = Arc::new(Mutex::new(start));
    let recorded = tuned.clone();
    let options = Options::new().on_progress(move |progress| {
        if progress.stage == Stage::Features {
            *recorded.lock().expect("nothing panics under the lock") = Instant::now();
        }
        std::ops::ControlFlow::Continue(())
    });
    let fit = Model::preset(name)?.fit_with(&training, &options)?;
    let seconds = start.elapsed().as_secs_f64();
    let after_tuning = tuned.lock().expect("nothing panics under the lock").elapsed().as_secs_f64();
    let (predicting, ()) = timed(|| {
        let prediction = fit.predict(&test)?;
        if fit.classes().is_empty() {
            prediction.intervals(0.9)?;
        }
        Ok(())
    })?;
    Ok(json!({
        "model": fit.summary().model,
        "seconds": seconds,
        "after_tuning": after_tuning,
        "per_row": predicting / test.rows()? as f64,
        "warnings": fit.warnings(),
    }))
}

pub fn step(model: &Path, training: &Path, nodes: usize, draws: usize) -> Result<Value> {
    let (training, starts) = (load(training)?, Arc::new(Mutex::new(Vec::new())));
    let recorded = starts.clone();
    let options = Options::new().guide(Guide::MeanField).draws(draws).steps(6_000).tolerance(0.0);
    let options = options.on_progress(move |progress| {
        if progress.stage == Stage::Steps && progress.total == 6_000 {
            recorded.lock().expect("nothing panics under the lock").push(Instant::now());
        }
        std::ops::ControlFlow::Continue(())
    });
    Model::from_file(model)?.fit_with(&training, &options)?;
    let starts = starts.lock().expect("nothing panics under the lock");
    let gaps = starts.windows(2).map(|pair| (pair[1] - pair[0]).as_secs_f64()).collect();
    Ok(
        json!({"seconds": median(gaps), "by_hand": by_hand::gradient(training.rows()?, nodes, draws)?}),
    )
}

pub fn gram(model: &Path, rows: usize, nodes: usize) -> Result<Value> {
    let model = Model::from_file(model)?;
    let training = with_target(Data::from_rows(generate::NAMES, generate::rows(rows, 0))?)?;
    let (seconds, _) = timed(|| Ok(model.fit(&training)?))?;
    Ok(json!({"seconds": seconds, "by_hand": by_hand::gram(rows, nodes)?}))
}

pub fn file(model: &Path, training: &Path, test: &Path, steps: Option<usize>) -> Result<Value> {
    let options =
        steps.map_or_else(Options::new, |steps| Options::new().steps(steps).tolerance(0.0));
    let start = Instant::now();
    let training = with_target(Reader::new().open(training)?)?;
    let fit = Model::from_file(model)?.fit_with(&training, &options)?;
    let (seconds, megabytes) = (start.elapsed().as_secs_f64(), peak_megabytes());
    let mut figures = described(seconds, &fit, test)?;
    figures["megabytes"] = megabytes.into();
    Ok(figures)
}

fn peak_megabytes() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(peak.trim().strip_suffix(" kB")?.parse::<f64>().ok()? * 1024.0 / 1e6)
}
