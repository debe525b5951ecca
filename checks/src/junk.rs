//! Default fits of a Student-t RVFL to tables with junk rows, against long runs of NUTS.
//!
//! Some splits have two modes that chains seldom cross, so warnings are printed and do not fail the check.

use crate::datasets::{Junk, fold, load, spoil};
use crate::posteriors::{Errors, latent_errors, scalar_errors};
use crate::tally::{Tally, median};
use anyhow::Result;
use rvfl::{Engine, Guide, Model, Options, model};
use std::path::Path;
use std::time::Instant;

const TABLES: [&str; 3] = ["concrete", "boston", "airfoil"];

pub fn student_t() -> Model {
    model! {
        let h = classic_rvfl(x, nodes = 500, scope = 0.5);
        spread ~ LogNormal(0, 3);
        sigma ~ LogNormal(0, 3);
        nu ~ Uniform(1, 100);
        beta[h] ~ Normal(0, spread);
        let f = dot(h, beta);
        observe standardize(y) ~ StudentT(nu, f, sigma);
    }
}

pub fn run(folder: &Path, seeds: u64, only: &[String], tally: &mut Tally) -> Result<()> {
    println!(
        "| table | function: mean error | sd ratio | scalars: mean error | by NUTS | seconds |\n|---|---:|---:|---:|---:|---:|"
    );
    let model = student_t();
    for table in TABLES
        .into_iter()
        .filter(|own| only.is_empty() || only.iter().any(|part| own.contains(part)))
    {
        let [mut function, mut scalars] = [Errors::NONE; 2];
        let mut seconds = Vec::new();
        let mut by_nuts = 0;
        for seed in 0..seeds {
            let (clean, test) = fold(&load(folder, &format!("{table}.csv"))?, 0, 10, seed)?;
            let training = spoil(&clean, Junk::ExtraRows, seed)?;
            let options = Options::new().seed(seed);
            let start = Instant::now();
            let fit = model.fit_with(&training, &options)?;
            seconds.push(start.elapsed().as_secs_f64());
            by_nuts += usize::from(fit.diagnostics().engine == Engine::Nuts);
            let reference =
                model.fit_with(&training, &options.clone().chains(8).samples(1_500).warmup(150))?;
            for (own, role) in [(&fit, "the fit"), (&reference, "its reference")] {
                own.warnings()
                    .iter()
                    .for_each(|warning| eprintln!("{table}, seed {seed}, {role}: {warning}"));
            }
            function = function.worst(latent_errors(&fit, &reference, "f", &test)?);
            scalars = scalars.worst(scalar_errors(&fit, &reference));

            let textbook =
                model.fit_with(&training, &options.guide(Guide::MeanField).steps(2_000))?;
            let is_flagged = textbook.warnings().iter().any(|own| own.contains("not trustworthy"));
            tally.require(
                is_flagged,
                format!("{table}, seed {seed}: textbook mean-field is flagged"),
            );
        }
        println!(
            "| {table} | {function} | {:.3} | {by_nuts} | {:.1} |",
            scalars.0,
            median(seconds)
        );
        tally.require(
            function.0 <= 0.1 && (function.1 - 1.0).abs() <= 0.1,
            format!("{table}: the function is right"),
        );
        tally.require(scalars.0 <= 0.3, format!("{table}: the scalars are right"));
    }
    Ok(())
}
