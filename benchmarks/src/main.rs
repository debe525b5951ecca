//! rvfl's side of the speed benchmark. Each job prints its figures as one JSON object.

mod by_hand;
mod generate;
mod jobs;

use anyhow::Result;
use clap::Parser;
use std::path::PathBuf;
use std::time::Instant;

/// In every table, the target is the last column.
#[derive(Parser)]
enum Job {
    /// Times a fit to rows in memory, and scores it
    Fit { model: PathBuf, training: PathBuf, test: PathBuf },
    /// Compares the `let` called `f` under default ADVI with another fit's
    Agree { model: PathBuf, training: PathBuf, test: PathBuf, other: jobs::Other },
    /// Times predictive means and sds for one row, and for many; the model may be `auto`
    Predict { model: PathBuf, training: PathBuf, rows: usize },
    /// Times a preset's fit, whole and after its features are tuned, then its intervals or probabilities
    Preset { name: String, training: PathBuf, test: PathBuf },
    /// Times one step of textbook ADVI, and a hand-written gradient of the same size
    Step { model: PathBuf, training: PathBuf, nodes: usize, draws: usize },
    /// Times a closed form on generated rows in memory, and faer's product alone
    Gram { model: PathBuf, rows: usize, nodes: usize },

    /// Writes a CSV file of generated rows
    Table { rows: usize, seed: u64, out: PathBuf },
    /// Times one fit from a file, reading included, and gives the peak memory (on Linux)
    File {
        model: PathBuf,
        training: PathBuf,
        test: PathBuf,
        /// Takes exactly this many ADVI steps
        #[arg(long)]
        steps: Option<usize>,
    },
}

fn main() -> Result<()> {
    let figures = match Job::parse() {
        Job::Fit { model, training, test } => jobs::fit(&model, &training, &test),
        Job::Agree { model, training, test, other } => jobs::agree(&model, &training, &test, other),
        Job::Predict { model, training, rows } => jobs::predict(&model, &training, rows),
        Job::Preset { name, training, test } => jobs::preset(&name, &training, &test),
        Job::Step { model, training, nodes, draws } => jobs::step(&model, &training, nodes, draws),
        Job::Gram { model, rows, nodes } => jobs::gram(&model, rows, nodes),
        Job::Table { rows, seed, out } => generate::write(rows, seed, &out).map(|()| rows.into()),
        Job::File { model, training, test, steps } => jobs::file(&model, &training, &test, steps),
    }?;
    println!("{figures}");
    Ok(())
}

/// The median time of as many runs as fill a few seconds, and the last result. The peers are timed
/// by the same rule.
fn timed<T>(mut work: impl FnMut() -> Result<T>) -> Result<(f64, T)> {
    const BUDGET: f64 = 3.0;
    let (mut times, began) = (Vec::new(), Instant::now());
    loop {
        let start = Instant::now();
        let result = work()?;
        times.push(start.elapsed().as_secs_f64());
        if began.elapsed().as_secs_f64() > BUDGET {
            return Ok((median(times), result));
        }
    }
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
