//! `fit`, `update` and `summary`.

use crate::arguments::{Applied, Fitting};
use crate::json;
use crate::output::{check_destination, note, print, print_json, warn, with_progress};
use anyhow::Result;
use rvfl::Fit;
use std::path::Path;

pub fn fit(fitting: &Fitting, out: Option<&Path>, as_json: bool) -> Result<()> {
    check_destination(out, &[&fitting.data, Path::new(&fitting.model)])?;
    let (model, data) = (fitting.model()?, fitting.data()?);
    let fit = with_progress(fitting.options(), |options| model.fit_with(&data, options))?;
    out.into_iter().try_for_each(|path| fit.save(path))?;
    summarize(&fit, as_json)
}

pub fn update(applied: &Applied, out: &Path) -> Result<()> {
    check_destination(Some(out), &[&applied.data])?;
    let (fit, data) = applied.load()?;
    let updated = fit.update(&data)?;
    updated.save(out)?;
    summarize(&updated, false)
}

pub fn summarize(fit: &Fit, as_json: bool) -> Result<()> {
    let mut summary = fit.summary();
    if as_json {
        print_json(&json::summary(&summary))?;
    } else {
        // They go to standard error instead.
        summary.warnings.clear();
        print(summary)?;
    }
    if !fit.has_uncertainty() {
        note("note", "a baseline has no posterior, so it gives no intervals");
    }
    warn(fit.warnings());
    Ok(())
}
