//! Tables 2 and 3 and the curves of the paper on stochastic configuration networks with
//! heavy-tailed draws. Errors are standard errors over the trials.

use super::plot::{Line, lines, numbered};
use super::{Settings, each};
use crate::datasets::fold;
use crate::tally::{Tally, mean, with_error};
use anyhow::Result;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rvfl::{Baseline, Data, Model, Options, Reader};

/// The paper states 0.05, but its errors are those of about this.
const TOLERANCE: f64 = 0.0025;
/// The paper does not give the mixture's parameters.
const MIXTURE: &str = "Mixture(0.5, Normal(0, 1), Laplace(0, 1))";
const UNIFORM: &str = "Uniform(-1, 1)";
const DIGIT_NODES_PUBLISHED: usize = 200;

/// A score on the test rows, and the training RMSE after each node.
type Trial = (f64, Vec<f64>);

fn grow(options: &str, training: &Data, test: &Data, seed: usize) -> Result<Trial> {
    let fit = Model::baseline(Baseline::Scn, &format!("scn(x, bias = false, {options})"))?
        .fit_with(training, &Options::new().seed(seed as u64))?;
    let scores = fit.score(test, 0.9)?;
    Ok((scores.rmse.or(scores.accuracy).unwrap_or(f64::NAN), fit.diagnostics().trace.clone()))
}

fn on_bumps(rule: &str, draw: &str, trials: usize) -> Result<Vec<Trial>> {
    let bump =
        |t: f64, height: f64, rate: f64, shift: f64| height * (-(rate * t - shift).powi(2)).exp();
    let table = |inputs: Vec<f64>| {
        let targets: Vec<f64> = inputs
            .iter()
            .map(|&t| bump(t, 0.2, 10.0, 4.0) + bump(t, 0.5, 80.0, 40.0) + bump(t, 0.3, 80.0, 20.0))
            .collect();
        // The paper scales the target to [0, 1] before it measures errors.
        let top = bump(0.5, 0.2, 10.0, 4.0) + 0.5;
        Data::new()
            .column("t", inputs)?
            .column("y", targets.iter().map(|value| value / top).collect::<Vec<_>>())?
            .target("y")
    };
    let test = table((0..300).map(|i| f64::from(i) / 299.0).collect())?;
    each(draw, trials, |trial| {
        let mut rng = StdRng::seed_from_u64(trial as u64);
        let training = table((0..1_000).map(|_| rng.random()).collect())?;
        grow(
            &format!("nodes = 250, tolerance = {TOLERANCE}, rule = {rule}, draw = {draw}"),
            &training,
            &test,
            trial,
        )
    })
}

fn on_digits(settings: &Settings, options: &str, trials: usize) -> Result<Vec<Trial>> {
    let data = Reader::new()
        .text(["digit"])
        .read(settings.data.join("digits5000.csv.gz"))?
        .target("digit")?;
    each("digits", trials, |trial| {
        let (training, test) = fold(&data, 0, 5, trial as u64)?;
        grow(options, &training, &test, trial)
    })
}

fn scores(trials: &[Trial]) -> Vec<f64> {
    trials.iter().map(|(score, _)| *score).collect()
}

fn node_counts(trials: &[Trial]) -> Vec<f64> {
    trials.iter().map(|(_, errors)| errors.len() as f64).collect()
}

/// The mean training error against the number of nodes; a finished network keeps its last.
fn curve(name: &str, trials: &[Trial], most: usize, scale: fn(f64) -> f64) -> Line {
    let error = |nodes: usize| {
        mean(
            &trials
                .iter()
                .map(|(_, errors)| errors[nodes.min(errors.len() - 1)])
                .collect::<Vec<_>>(),
        )
    };
    numbered(name, (0..most).map(error).map(scale))
}

pub fn bumps(settings: &Settings, tally: &mut Tally) -> Result<()> {
    let (count, mut curves) = (settings.trials(5), Vec::new());
    println!(
        "\nTable 2: three bumps, over {count} trials\n\n| rule | draw | nodes | paper | test RMSE |\n|---|---|---:|---:|---:|"
    );
    let published = [
        (UNIFORM, "75"),
        ("Levy(1.1)", "70"),
        ("Cauchy(0.9, 0.1)", "59"),
        ("Weibull(1.9, 0.2)", "63"),
        (MIXTURE, "70"),
    ];
    for (rule, (draw, paper)) in
        published.map(|row| ("published", row)).into_iter().chain([("exact", (UNIFORM, ""))])
    {
        let trials = on_bumps(rule, draw, count)?;
        println!(
            "| {rule} | `{draw}` | {} | {paper} | {} |",
            with_error(&node_counts(&trials), 1),
            with_error(&scores(&trials), 4)
        );
        curves.push(curve(
            &format!("{rule}, {}", draw.split('(').next().unwrap_or(draw)),
            &trials,
            100,
            f64::log10,
        ));
        if rule == "exact" {
            tally.require(
                mean(&scores(&trials)) <= 0.003 && mean(&node_counts(&trials)) <= 25.0,
                "the default rule fits three bumps with 25 nodes",
            );
        }
    }
    lines(&settings.out.join("bumps.svg"), "Three bumps", ["nodes", "log₁₀ training RMSE"], &curves)
}

pub fn digits(settings: &Settings, tally: &mut Tally) -> Result<()> {
    let (count, mut curves) = (settings.trials(1).min(5), Vec::new());
    let (few, many) = if settings.quick { (10, 20) } else { (DIGIT_NODES_PUBLISHED, 700) };
    println!(
        "\nTable 3: digits, 4,000 to train and 1,000 to test, over {count} splits\n\n| rule | draw | nodes | test accuracy | paper |\n|---|---|---:|---:|---:|"
    );
    let published = [
        (UNIFORM, "below 0.915"),
        ("Levy(1.6)", "0.917"),
        ("Cauchy(0.2, 0.3)", "0.924"),
        (MIXTURE, "0.915"),
    ];
    for (rule, nodes, (draw, paper)) in published
        .map(|row| ("published", few, row))
        .into_iter()
        .chain([("exact", many, (UNIFORM, ""))])
    {
        let candidates = if rule == "published" { ", candidates = 50" } else { "" };
        let trials = on_digits(
            settings,
            &format!("nodes = {nodes}, rule = {rule}, draw = {draw}{candidates}"),
            count,
        )?;
        println!(
            "| {rule} | `{draw}` | {:.0} | {} | {paper} |",
            mean(&node_counts(&trials)),
            with_error(&scores(&trials), 3)
        );
        curves.push(curve(
            &format!("{rule}, {}", draw.split('(').next().unwrap_or(draw)),
            &trials,
            few,
            |error| error,
        ));
        if rule == "exact" {
            tally.require(mean(&scores(&trials)) >= 0.924, "an SCN classifies 92.4% of digits");
        }
    }
    lines(&settings.out.join("digits.svg"), "Digits", ["nodes", "training RMSE"], &curves)
}

/// The paper's Figures 1 to 3, 7 and 8, with a line for each value of a second parameter.
pub fn sweeps(settings: &Settings) -> Result<()> {
    type Sweep = (&'static str, &'static str, [f64; 4], &'static [f64]);
    const LEVY: Sweep = ("Levy", "index", [0.5, 1.1, 1.6, 2.0], &[f64::NAN]);
    const CAUCHY: Sweep = ("Cauchy", "location", [0.0, 0.2, 0.9, 2.0], &[0.1, 0.3, 1.0]);
    const WEIBULL: Sweep = ("Weibull", "shape", [0.5, 1.0, 1.9, 3.0], &[0.2, 1.0]);
    for (task, (family, first, values, scales)) in [
        ("bumps", LEVY),
        ("bumps", CAUCHY),
        ("bumps", WEIBULL),
        ("digits", LEVY),
        ("digits", CAUCHY),
    ] {
        let point = |value: f64, scale: f64| {
            let draw = if scale.is_nan() {
                format!("{family}({value})")
            } else {
                format!("{family}({value}, {scale})")
            };
            if task == "bumps" {
                return Ok((
                    value,
                    mean(&node_counts(&on_bumps("published", &draw, settings.trials(1))?)),
                ));
            }
            let trials = on_digits(
                settings,
                &format!(
                    "nodes = {}, rule = published, candidates = 20, draw = {draw}",
                    if settings.quick { 5 } else { 50 }
                ),
                2,
            )?;
            Ok((
                value,
                mean(
                    &trials
                        .iter()
                        .filter_map(|(_, errors)| errors.last().copied())
                        .collect::<Vec<_>>(),
                ),
            ))
        };
        let line = |&scale: &f64| {
            Ok((
                format!("scale {scale}"),
                values.iter().map(|&value| point(value, scale)).collect::<Result<_>>()?,
            ))
        };
        let measure = if task == "bumps" { "mean nodes" } else { "training RMSE at 50 nodes" };
        let path = settings.out.join(format!("{task}-{}.svg", family.to_lowercase()));
        lines(
            &path,
            &format!("{family} draws on {task}"),
            [first, measure],
            &scales.iter().map(line).collect::<Result<Vec<_>>>()?,
        )?;
    }
    Ok(())
}
