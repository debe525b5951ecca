//! Figures 1 to 4.

use super::methods::{CLASSIC, Method, b_rvfl, var_rvfl};
use crate::datasets::{Junk, load, spoil};
use crate::papers::Settings;
use crate::papers::plot::{Line, lines, numbered};
use crate::tally::mean;
use anyhow::Result;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rvfl::{Baseline, CrossValidation, Data, Model, Options};

pub fn draw(settings: &Settings) -> Result<()> {
    toy_curve(settings)?;
    let boston = load(&settings.data, "boston.csv")?;
    let trace = b_rvfl(CLASSIC)?.fit(&boston)?.diagnostics().trace.clone();
    lines(
        &settings.out.join("evidence.svg"),
        "Figure 2: B-RVFL on Boston",
        ["update", "log evidence"],
        &[numbered("", trace)],
    )?;

    let at_scope = |step: i32| {
        let (exponent, folds) = (f64::from(step) / 2.0, if settings.quick { 2 } else { 10 });
        let model = b_rvfl(&format!("classic_rvfl(x, scope = {})", 10.0_f64.powf(exponent)))?;
        Ok((
            exponent,
            CrossValidation::new()
                .folds(folds)
                .run(&model, &boston, &Options::new())?
                .mean
                .r2
                .unwrap_or(f64::NAN),
        ))
    };
    let scores = (-4..=8).map(at_scope).collect::<Result<_>>()?;
    lines(
        &settings.out.join("scope.svg"),
        "Figure 3: the scope, on Boston",
        ["log₁₀ scope", "cross-validated R²"],
        &[(String::new(), scores)],
    )?;

    let Method { model, options } = var_rvfl();
    let fit = model
        .fit_with(&spoil(&load(&settings.data, "concrete.csv")?, Junk::ExtraRows, 0)?, &options)?;
    let smoothed = fit
        .diagnostics()
        .trace
        .chunks(50)
        .zip(1..)
        .map(|(steps, chunk)| (f64::from(50 * chunk), mean(steps)))
        .collect();
    lines(
        &settings.out.join("elbo.svg"),
        "Figure 4: VAR-RVFL on Concrete with junk",
        ["step", "ELBO, mean of 50 steps"],
        &[(String::new(), smoothed)],
    )
}

fn toy_curve(settings: &Settings) -> Result<()> {
    const FEATURES: &str = "classic_rvfl(x, nodes = 15, scope = 5)";
    let (curve, rng) =
        (|t: f64| (t / 2.0).cos() + 0.001 * t.powi(3), &mut StdRng::seed_from_u64(0));
    let inputs: Vec<f64> = (0..5_000).map(|_| rng.random_range(-15.0..15.0)).collect();
    let targets: Vec<f64> = inputs
        .iter()
        .map(|&t| curve(t) + 0.5_f64.powf(0.25) * rng.sample::<f64, _>(StandardNormal))
        .collect();
    let (training, grid) = (
        Data::new().column("t", inputs)?.column("y", targets)?.target("y")?,
        (0..=120).map(|i| f64::from(i) / 4.0 - 15.0).collect::<Vec<_>>(),
    );
    let test = Data::new().column("t", grid.clone())?;
    let (ridge, bayes) = (
        Model::baseline(Baseline::Ridge, FEATURES)?.fit(&training)?.predict(&test)?,
        b_rvfl(FEATURES)?.fit(&training)?.predict(&test)?,
    );
    let line = |name: &str, values: Vec<f64>| -> Line {
        (name.to_owned(), grid.iter().copied().zip(values).collect())
    };
    let band = bayes.intervals(0.6827)?;
    let mut outline = line("± 1 sd", band.iter().map(|interval| interval.lower).collect());
    outline.1.extend(grid.iter().zip(&band).rev().map(|(&t, interval)| (t, interval.upper)));
    let curves = [
        line("truth", grid.iter().copied().map(curve).collect()),
        line("ridge", ridge.points()?),
        line("B-RVFL", bayes.points()?),
        outline,
    ];
    lines(
        &settings.out.join("toy.svg"),
        "Figure 1: the toy curve, 15 nodes",
        ["input", "target"],
        &curves,
    )
}
