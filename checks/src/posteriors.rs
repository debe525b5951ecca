//! Default ADVI against NUTS.

use crate::datasets::{fold, load};
use crate::tally::{Tally, median};
use anyhow::Result;
use rvfl::{Data, Engine, Fit, Model, Options, model};

use std::path::Path;
use std::time::Instant;

/// The worst error of a mean in reference sds, and the sd ratio furthest from 1.
#[derive(Clone, Copy)]
pub struct Errors(pub f64, pub f64);

impl Errors {
    pub const NONE: Self = Self(0.0, 1.0);

    /// A NaN is the worst of all.
    pub fn worst(self, other: Self) -> Self {
        let pick = |own: f64, other: f64, size: fn(f64) -> f64| {
            if other.is_nan() || size(other) > size(own) { other } else { own }
        };
        Self(pick(self.0, other.0, f64::abs), pick(self.1, other.1, |ratio| ratio.ln().abs()))
    }
}

impl std::fmt::Display for Errors {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:.3} | {:.3}", self.0, self.1)
    }
}

pub fn run(folder: &Path, seeds: u64, only: &[String], tally: &mut Tally) -> Result<()> {
    let is_wanted = |name: &str| only.is_empty() || only.iter().any(|part| name.contains(part));
    if is_wanted("reference") {
        crate::references::run(&folder.join("reference"), seeds, tally)?;
    }
    println!(
        "\n| model | function: mean error | sd ratio | scalars: mean error | sd ratio | ADVI seconds | NUTS seconds |\n|---|---:|---:|---:|---:|---:|---:|"
    );
    for (name, file, model, latent) in cases()?.into_iter().filter(|case| is_wanted(case.0)) {
        let (mut function, mut scalars, mut seconds) = (Errors::NONE, Errors::NONE, [0.0; 2]);
        for seed in 0..seeds {
            let (training, test) = fold(&load(folder, file)?, 0, 10, seed)?;
            let options = Options::new().seed(seed);
            let mut fit = |slot: usize, engine| {
                let start = Instant::now();
                let fit = model.fit_with(&training, &options.clone().engine(engine));
                seconds[slot] += start.elapsed().as_secs_f64() / seeds as f64;
                fit
            };
            let (advi, nuts) = (fit(0, Engine::Advi)?, fit(1, Engine::Nuts)?);
            tally.require(
                advi.warnings().is_empty(),
                format!("{name}, seed {seed}: no warning, but {:?}", advi.warnings()),
            );
            tally.require(
                nuts.diagnostics().converged,
                format!("{name}, seed {seed}: NUTS converges, but {:?}", nuts.warnings()),
            );
            function = latent.iter().try_fold(function, |worst, value| {
                anyhow::Ok(worst.worst(latent_errors(&advi, &nuts, value, &test)?))
            })?;
            scalars = scalars.worst(scalar_errors(&advi, &nuts));
        }
        println!("| {name} | {function} | {scalars} | {:.2} | {:.1} |", seconds[0], seconds[1]);
        tally.require(
            function.0 <= 0.2 && (0.85..=1.15).contains(&function.1),
            format!("{name}: the function matches NUTS"),
        );
        tally.require(
            scalars.0 <= 0.5 && scalars.1.ln().abs() <= 1.5_f64.ln(),
            format!("{name}: the scalars match NUTS"),
        );
    }
    Ok(())
}

pub fn scalar_errors(fit: &Fit, reference: &Fit) -> Errors {
    let (ours, theirs) = (fit.summary(), reference.summary());
    let pairs =
        ours.parameters.iter().zip(&theirs.parameters).filter(|(ours, _)| !ours.name.contains('['));
    let errors = pairs.map(|(ours, theirs)| {
        let [own, sd] = [ours.sd, theirs.sd].map(|sd| sd.unwrap_or(f64::NAN));
        Errors((ours.mean - theirs.mean).abs() / sd, own / sd)
    });
    errors.fold(Errors::NONE, Errors::worst)
}

/// Medians over the held-out rows.
pub fn latent_errors(fit: &Fit, reference: &Fit, value: &str, test: &Data) -> Result<Errors> {
    let (ours, theirs) = (fit.predict_value(value, test)?, reference.predict_value(value, test)?);
    let row = |row: usize| {
        Some((
            (ours.means()[row]? - theirs.means()[row]?).abs() / theirs.sds()[row]?,
            ours.sds()[row]? / theirs.sds()[row]?,
        ))
    };
    let (shifts, ratios) = (0..test.rows()?).filter_map(row).unzip();
    Ok(Errors(median(shifts), median(ratios)))
}

type Case = (&'static str, &'static str, Model, Vec<&'static str>);

fn cases() -> Result<Vec<Case>> {
    let with = |preset: &str, more: &str| {
        Model::parse(&format!("{}{more}", Model::preset(preset)?.source()))
    };
    let radon = model! {
        data county, floor, log_uranium;
        level ~ Normal(0, 10);
        b_uranium ~ Normal(0, 10);
        b_floor ~ Normal(0, 10);
        between ~ HalfNormal(1);
        sigma ~ HalfNormal(1);
        a[county] ~ Normal(level + b_uranium * log_uranium, between);
        let f = a[county] + b_floor * floor;
        observe y ~ Normal(f, sigma);
    };
    let mcycle = model! {
        let h = rvfl(x, nodes = 100);
        let g = rvfl(x, nodes = 20);
        spread ~ HalfNormal(5);
        beta[h] ~ Normal(0, spread);
        noise[g] ~ Normal(0, 1);
        let f = dot(h, beta);
        let log_sd = dot(g, noise);
        observe standardize(y) ~ Normal(f, exp(log_sd));
    };
    Ok(vec![
        ("varying intercepts, radon", "radon.csv", radon, vec!["f"]),
        ("changing noise, mcycle", "mcycle.csv", mcycle, vec!["f", "log_sd"]),
        (
            "count, daily bikes",
            "bike_daily.csv",
            with("count", "let f = dot(h, beta);")?,
            vec!["f"],
        ),
        ("classify, Titanic", "titanic.csv", with("classify", "let f = dot(h, w);")?, vec!["f[1]"]),
    ])
}
