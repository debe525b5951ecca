//! `fit`, `update` and `summary`.

use crate::arguments::{Applied, Fitting, Keeping, Summarizing};
use crate::destination::{Destination, lock};
use crate::json;
use crate::output::{is_closed_pipe, note, print, print_json, warn};
use crate::progress::with_progress;
use anyhow::Result;
use rvfl::{Fit, Options};
use std::io::{IsTerminal, Write};
use std::path::Path;

pub fn fit(
    fitting: &Fitting,
    out: Option<&Path>,
    keeping: &Keeping,
    summarizing: &Summarizing,
) -> Result<()> {
    let inputs = [&fitting.data, Path::new(&fitting.model)];
    let out = out.map(|path| Destination::open(Some(path), &inputs)).transpose()?;
    let (model, data) = (fitting.model()?, fitting.data()?);
    let fit = with_progress(keeping.apply(fitting.options()), fitting.verbose, |options| {
        model.fit_with(&data, options)
    })?;
    save(&fit, out, summarizing)
}

pub fn update(applied: &Applied, forgetting: f64, keeping: &Keeping, out: &Path) -> Result<()> {
    let _lock = lock(out)?;
    let out = Destination::open(Some(out), &[&applied.data])?;
    let (fit, data) = applied.load()?;
    let options = keeping.apply(Options::new().forgetting(forgetting));
    let updated = with_progress(options, false, |options| fit.update_with(&data, options))?;
    save(&updated, Some(out), &Summarizing { level: 0.9, json: false })
}

/// Saves the fit, and prints its summary unless the fit itself went to standard output. The file appears last, so
/// that a command which fails has changed nothing, and can be run again.
fn save(fit: &Fit, mut out: Option<Destination>, summarizing: &Summarizing) -> Result<()> {
    let is_piped = out.as_ref().is_some_and(Destination::is_standard);
    if is_piped && std::io::stdout().is_terminal() {
        Err(rvfl::Error::Usage("a saved fit is not text; send it to a file or a pipe".into()))?;
    }
    out.iter_mut().try_for_each(|out| out.write_all(&fit.to_bytes()))?;
    if is_piped {
        warn(fit.warnings());
    } else if let Err(error) = summarize(fit, summarizing)
        && !is_closed_pipe(&error)
    {
        return Err(error);
    }
    out.into_iter().try_for_each(Destination::finish)
}

pub fn summarize(fit: &Fit, summarizing: &Summarizing) -> Result<()> {
    let mut summary = fit.summary_at(summarizing.level)?;
    let warnings = summary.warnings.clone();
    if summarizing.json {
        print_json(&json::summary(&summary))?;
    } else {
        // They go to standard error instead.
        summary.warnings.clear();
        print(summary)?;
    }
    if !fit.has_uncertainty() {
        note("note", "a baseline has no posterior, so it gives no intervals");
    }
    warn(&warnings);
    Ok(())
}
