//! Reproduces the tables and figures of the two papers behind rvfl.

mod bayesian;
mod plot;
mod scn;

use crate::tally::Tally;
use anyhow::Result;
use bayesian::{figures, published, tables};
use indicatif::{ProgressBar, ProgressStyle};
use rayon::prelude::*;
use std::path::PathBuf;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Part {
    /// Table II: B-RVFL and ridge
    Table2,
    /// Table III: ARD-RVFL
    Table3,
    /// Table III: its LASSO rows
    Lasso,
    /// Table IV: the paper's three methods with junk rows
    Table4,
    /// Table IV: the robust preset
    Robust,
    /// Figures 1 to 4
    Figures,
    /// SCNs on three bumps
    Bumps,
    /// SCNs on digits
    Digits,
    /// The sweeps over the draws' parameters
    Sweeps,
    /// Intervals of a Bayesian read-out over an SCN
    Coverage,
    /// Deep RVFL and DeepSCN
    Depth,
}

#[derive(clap::Args)]
pub struct Settings {
    /// The folder of data sets
    data: PathBuf,
    /// Where to draw the figures
    #[arg(long, default_value = "target/figures")]
    out: PathBuf,
    /// Repeats of 10-fold cross-validation; the SCN trials scale with it
    #[arg(long, default_value_t = 10)]
    repeats: usize,
    /// Two folds of the two smallest sets and very few trials: it shows that everything runs, and
    /// is too noisy to hold to the papers' figures
    #[arg(long)]
    quick: bool,
    /// Run the first paper's tables on these data sets only
    #[arg(long, value_delimiter = ',', value_parser = published::SETS.map(|set| set.name))]
    sets: Vec<String>,
    /// Run only these parts
    #[arg(long, value_delimiter = ',')]
    only: Vec<Part>,
}

impl Settings {
    fn trials(&self, per_repeat: usize) -> usize {
        if self.quick { 2 } else { (per_repeat * self.repeats).max(2) }
    }
}

/// Starts a Markdown table, with labels aligned left and figures right.
fn heading(title: &str, labels: &[&str], figures: &[&str]) {
    println!("\n{title}\n\n| {} |", [labels, figures].concat().join(" | "));
    println!("|{}{}", "---|".repeat(labels.len()), "---:|".repeat(figures.len()));
}

/// Runs jobs in parallel behind a progress bar.
fn each<T: Send>(
    label: &str,
    count: usize,
    job: impl Fn(usize) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let bar = ProgressBar::new(count as u64)
        .with_style(ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len} {eta}")?)
        .with_message(label.to_owned());
    let results =
        (0..count).into_par_iter().map(|index| job(index).inspect(|_| bar.inc(1))).collect();
    bar.finish_and_clear();
    results
}

pub fn run(settings: &Settings, tally: &mut Tally) -> Result<()> {
    std::fs::create_dir_all(&settings.out)?;
    let mut too_noisy = Tally::default();
    let tally = if settings.quick { &mut too_noisy } else { tally };
    let parts = if settings.only.is_empty() {
        <Part as clap::ValueEnum>::value_variants()
    } else {
        &settings.only
    };
    parts.iter().try_for_each(|part| match part {
        Part::Table2 => tables::table_2(settings, tally),
        Part::Table3 => tables::table_3(settings, tally),
        Part::Lasso => tables::lasso(settings),
        Part::Table4 => tables::table_4(settings),
        Part::Robust => tables::robust(settings, tally),
        Part::Figures => figures::draw(settings),
        Part::Bumps => scn::tables::bumps(settings, tally),
        Part::Digits => scn::tables::digits(settings, tally),
        Part::Sweeps => scn::sweeps::run(settings),
        Part::Depth => tables::depth(settings),
        Part::Coverage => tables::scn_coverage(settings, tally),
    })
}
