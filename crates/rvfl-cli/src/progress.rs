//! The progress bar, and the time that each stage took.

use crate::output::note;
use indicatif::{ProgressBar, ProgressStyle};
use rvfl::{Options, Stage};
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// Work shorter than this never shows a progress bar.
const QUIET_TIME: Duration = Duration::from_millis(400);

fn name(stage: Stage) -> &'static str {
    match stage {
        Stage::Features => "making features",
        Stage::Rows => "reading rows",
        Stage::Scales => "integrating",
        Stage::Steps => "ADVI",
        Stage::Check => "checking",
        Stage::Sampling => "sampling",
        Stage::Folds => "folds",
        _ => "searching",
    }
}

/// A stage lasts until another reports.
struct Stopwatch {
    /// In the order in which they first ran.
    totals: Vec<(&'static str, Duration)>,
    running: &'static str,
    since: Instant,
}

impl Stopwatch {
    fn switch_to(&mut self, next: &'static str) {
        let elapsed = std::mem::replace(&mut self.since, Instant::now()).elapsed();
        let ended = std::mem::replace(&mut self.running, next);
        match self.totals.iter_mut().find(|(name, _)| *name == ended) {
            Some((_, total)) => *total += elapsed,
            None => self.totals.push((ended, elapsed)),
        }
    }
}

/// Runs `work` with a progress bar, which shows only on a terminal. If it `is_verbose`, then lists the stages.
pub fn with_progress<T>(options: Options, is_verbose: bool, work: impl FnOnce(&Options) -> T) -> T {
    let style = ProgressStyle::with_template("{msg:18} {wide_bar} {pos}/{len} {elapsed}")
        .expect("the template is valid");
    let bar = ProgressBar::no_length().with_style(style);
    let stopwatch = Arc::new(Mutex::new(Stopwatch {
        totals: Vec::new(),
        running: "surveying",
        since: Instant::now(),
    }));
    let (shown, timed) = (bar.clone(), stopwatch.clone());
    let outcome = work(&options.on_progress(move |progress| {
        timed.lock().expect("nothing panics under the lock").switch_to(name(progress.stage));
        if !shown.is_hidden() && shown.elapsed() > QUIET_TIME {
            shown.update(|state| {
                state.set_len(progress.total as u64);
                state.set_pos(progress.done as u64);
            });
            shown.set_message(name(progress.stage));
        }
        ControlFlow::Continue(())
    }));
    bar.finish_and_clear();
    let mut stopwatch = stopwatch.lock().expect("nothing panics under the lock");
    stopwatch.switch_to("");
    for (name, total) in stopwatch.totals.iter().filter(|_| is_verbose) {
        note("stage", &format!("{name:16}{:8.3} s", total.as_secs_f64()));
    }
    outcome
}
