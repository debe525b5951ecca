//! Checks of rvfl on real data, and the ones too long for its tests. Each prints its figures and
//! fails if one misses its bound.

mod agreement;
mod calibration;
mod classic;
mod corpus;
mod datasets;
mod doubt;
mod files;
mod hard;
mod imperfect;
mod junk;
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
    /// Default fits of generated models, against stored references
    Corpus {
        /// Seeds for each model
        #[arg(long, default_value_t = 5)]
        seeds: u64,
        /// Only the models whose names contain one of these
        #[arg(long, value_delimiter = ',')]
        only: Vec<String>,
    },
    /// Simulation-based calibration of default fits
    Calibration {
        /// Simulated data sets for each model
        #[arg(long, default_value_t = 500)]
        runs: u64,
        /// Only the models whose names contain one of these
        #[arg(long, value_delimiter = ',')]
        only: Vec<String>,
    },
    /// The default's intervals for the function and for a treatment's effect, on generated truths
    Doubt {
        /// Tables for each truth; effects get ten times as many
        #[arg(long, default_value_t = 20)]
        tables: u64,
        /// Only the truths whose names contain one of these
        #[arg(long, value_delimiter = ',')]
        only: Vec<String>,
    },
    /// A slope's coverage when its input is partly missing, or measured with error
    Imperfect {
        /// Generated tables
        #[arg(long, default_value_t = 200)]
        tables: u64,
    },
    /// Textbook analyses against R's estimates
    Classic {
        /// The folder of data sets
        data: PathBuf,
    },
    /// Textbook posteriors with several modes, a funnel or a long tail
    Hard {
        /// The folder of data sets
        data: PathBuf,
        /// Seeds for each model
        #[arg(long, default_value_t = 5)]
        seeds: u64,
    },
    /// A Student-t RVFL on tables with junk rows, against long runs of NUTS
    Junk {
        /// The folder of data sets
        data: PathBuf,
        /// Seeds for each table
        #[arg(long, default_value_t = 5)]
        seeds: u64,
        /// Only the tables whose names contain one of these
        #[arg(long, value_delimiter = ',')]
        only: Vec<String>,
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
        Command::Corpus { seeds, only } => corpus::run(seeds, &only, &mut tally)?,
        Command::Calibration { runs, only } => calibration::run(runs, &only, &mut tally)?,
        Command::Doubt { tables, only } => doubt::run(tables, &only, &mut tally)?,
        Command::Hard { data, seeds } => hard::run(&data, seeds, &mut tally)?,
        Command::Junk { data, seeds, only } => junk::run(&data, seeds, &only, &mut tally)?,
        Command::Imperfect { tables } => imperfect::run(tables, &mut tally)?,
        Command::Classic { data } => classic::run(&data, &mut tally)?,
        Command::Papers(settings) => papers::run(&settings, &mut tally)?,
        Command::Files { data } => files::run(&data, &mut tally)?,
    }
    tally.finish()
}
