//! Checks of rvfl on real data, and the ones too long for its tests. Each prints its figures and
//! fails if one misses its bound.

mod calibration;
mod classic;
mod datasets;
mod files;
mod papers;
mod posteriors;
mod references;
mod tally;

use clap::Parser;
use std::path::PathBuf;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
enum Command {
    /// ADVI against reference posteriors and against NUTS
    Posteriors {
        /// The folder of data sets
        data: PathBuf,
        /// Seeds for each model
        #[arg(long, default_value_t = 5)]
        seeds: u64,
        /// Only the models whose names contain one of these; "reference" is the exact ones
        #[arg(long, value_delimiter = ',')]
        only: Vec<String>,
    },
    /// Simulation-based calibration of ADVI
    Calibration {
        /// Simulated data sets for each model
        #[arg(long, default_value_t = 2_000)]
        runs: u64,
    },
    /// Textbook analyses against R's estimates
    Classic {
        /// The folder of data sets
        data: PathBuf,
    },
    /// The two papers' tables and figures
    Papers(papers::Settings),
    /// Row counts and target means of files as people saved them
    Files {
        /// The folder of data sets
        data: PathBuf,
    },
}

fn main() -> anyhow::Result<()> {
    let mut tally = tally::Tally::default();
    match Command::parse() {
        Command::Posteriors { data, seeds, only } => {
            posteriors::run(&data, seeds, &only, &mut tally)?
        }
        Command::Calibration { runs } => calibration::run(runs, &mut tally)?,
        Command::Classic { data } => classic::run(&data, &mut tally)?,
        Command::Papers(settings) => papers::run(&settings, &mut tally)?,
        Command::Files { data } => files::run(&data, &mut tally)?,
    }
    tally.finish()
}
