//! `fit`, `update` and `summary`.

use crate::arguments::{Applied, Fitting};
use crate::destination::{Destination, lock};
use crate::json;
use crate::output::{note, print, print_json, warn, with_progress};
use anyhow::Result;
use rvfl::{Fit, Options};
use std::io::IsTerminal;
use std::path::Path;

pub fn fit(fitting: &Fitting, out: Option<&Path>, keeps_rows: bool, as_json: bool) -> Result<()> {
    let inputs = [&fitting.data, Path::new(&fitting.model)];
    let out = out.map(|path| Destination::open(Some(path), &inputs)).transpose()?;
    let (model, data) = (fitting.model()?, fitting.data()?);
    let fit = with_progress(fitting.options(), |options| model.fit_with(&data, options))?;
    save(&if keeps_rows { fit } else { fit.without_kept_rows() }, out, as_json)
}

pub fn update(applied: &Applied, forgetting: f64, out: &Path) -> Result<()> {
    let _lock = lock(out)?;
    let out = Destination::open(Some(out), &[&applied.data])?;
    let (fit, data) = applied.load()?;
    let updated =
        with_progress(Options::new().forgetting(forgetting), |own| fit.update_with(&data, own))?;
    save(&updated, Some(out), false)
}

/// Saves the fit, and prints its summary unless the fit itself went to standard output.
fn save(fit: &Fit, out: Option<Destination>, as_json: bool) -> Result<()> {
    let is_piped = out.as_ref().is_some_and(Destination::is_standard);
    if is_piped && std::io::stdout().is_terminal() {
        Err(rvfl::Error::Usage("a saved fit is not text; send it to a file or a pipe".into()))?;
    }
    out.into_iter().try_for_each(|out| out.write_whole(&fit.to_bytes()))?;
    if is_piped {
        warn(fit.warnings());
        return Ok(());
    }
    summarize(fit, as_json)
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
