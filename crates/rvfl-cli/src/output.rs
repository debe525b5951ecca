//! Standard output, standard error and files.

use anyhow::{Context, Result};
use atomic_write_file::AtomicWriteFile;
use indicatif::{ProgressBar, ProgressStyle};
use rvfl::{Options, Stage};
use std::io::{BufWriter, Write};
use std::ops::ControlFlow;
use std::path::Path;
use std::time::Duration;

/// Work shorter than this never shows a progress bar.
const QUIET_TIME: Duration = Duration::from_millis(400);

/// One line to standard error, whose being closed is no reason to stop.
pub fn note(kind: &str, text: &str) {
    let _ = writeln!(std::io::stderr(), "{kind}: {text}");
}

pub fn warn(warnings: &[String]) {
    warnings.iter().for_each(|warning| note("warning", warning));
}

pub fn print(text: impl std::fmt::Display) -> Result<()> {
    write_to(None, |out| Ok(write!(out, "{text}")?))
}

pub fn print_json(value: &serde_json::Value) -> Result<()> {
    print(format_args!("{value:#}\n"))
}

/// Writes to standard output, or to a file that appears only once it is complete.
pub fn write_to(
    path: Option<&Path>,
    write: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<()> {
    let Some(path) = path else {
        let mut out = BufWriter::new(std::io::stdout().lock());
        write(&mut out)?;
        return Ok(out.flush()?);
    };
    let cannot_write = || format!("cannot write {}", path.display());
    let mut file = BufWriter::new(AtomicWriteFile::open(path).with_context(cannot_write)?);
    write(&mut file)?;
    file.into_inner()
        .map_err(std::io::IntoInnerError::into_error)
        .and_then(AtomicWriteFile::commit)
        .with_context(cannot_write)
}

/// Refuses, before any work is done, an output that is one of the inputs or cannot be made.
pub fn check_destination(out: Option<&Path>, inputs: &[&Path]) -> Result<()> {
    let Some(out) = out else { return Ok(()) };
    let is_out = |input: &&&Path| match input.to_str() {
        Some("-") => same_file::Handle::stdin()
            .is_ok_and(|stdin| same_file::Handle::from_path(out).is_ok_and(|out| out == stdin)),
        _ => same_file::is_same_file(input, out).unwrap_or(false),
    };
    if let Some(input) = inputs.iter().find(is_out) {
        Err(rvfl::Error::Usage(format!(
            "--out would overwrite the input {}; choose another path",
            input.display()
        )))?;
    }
    // Writing replaces the path by a rename, which would destroy a device or a pipe.
    anyhow::ensure!(
        out.metadata().map_or(true, |found| found.is_file()),
        "cannot write {}: it is not a regular file",
        out.display()
    );
    let folder = out.parent().filter(|folder| !folder.as_os_str().is_empty());
    anyhow::ensure!(
        folder.is_none_or(Path::is_dir),
        "cannot write {}: its folder does not exist",
        out.display()
    );
    Ok(())
}

/// Runs `work` with a progress bar, which shows only on a terminal.
pub fn with_progress<T>(options: Options, work: impl FnOnce(&Options) -> T) -> T {
    let style = ProgressStyle::with_template("{msg:18} {wide_bar} {pos}/{len} {elapsed}")
        .expect("the template is valid");
    let bar = ProgressBar::no_length().with_style(style);
    let shown = bar.clone();
    let outcome = work(&options.on_progress(move |progress| {
        if !shown.is_hidden() && shown.elapsed() > QUIET_TIME {
            shown.update(|state| {
                state.set_len(progress.total as u64);
                state.set_pos(progress.done as u64);
            });
            shown.set_message(match progress.stage {
                Stage::Features => "making features",
                Stage::Rows => "reading rows",
                Stage::Steps => "ADVI",
                Stage::Check => "checking",
                Stage::Sampling => "sampling",
                Stage::Folds => "folds",
                _ => "searching",
            });
        }
        ControlFlow::Continue(())
    }));
    bar.finish_and_clear();
    outcome
}

/// Four significant digits.
pub fn figure(value: f64) -> String {
    match value.abs() {
        0.0 => "0".into(),
        size @ 1e-3..1e7 => format!("{value:.*}", (3.0 - size.log10().floor()).max(0.0) as usize),
        _ => format!("{value:.2e}"),
    }
}
