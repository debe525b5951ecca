//! The default's doubt about the function, and about a treatment's effect, on tables whose truth is known.

use crate::tally::{Tally, mean};
use anyhow::{Context, Result};
use rayon::prelude::*;
use rvfl::{Data, Effects, Estimate, Fit, Interval, Model};
use rvfl_examples::Simulator;
use std::collections::BTreeSet;

const INPUTS: [&str; 6] = ["a", "b", "c", "d", "e", "f"];
/// The tables of each truth take these sizes in turn.
const ROWS: [usize; 3] = [150, 500, 1_500];
const NEW_ROWS: usize = 500;
const TRIAL_ROWS: [usize; 2] = [160, 500];
const EFFECT: f64 = 0.4;

type Inputs = [f64; 6];

struct Truth {
    name: &'static str,
    mean: fn(&Inputs) -> f64,
    /// Given the mean.
    target: fn(f64, &Inputs, &mut Simulator) -> f64,
}

fn smooth(&[a, b, c, d, ..]: &Inputs) -> f64 {
    (1.5 * a).sin() + 0.5 * b * c + 0.5 * d
}

fn rules(&[a, b, c, d, ..]: &Inputs) -> f64 {
    1.5 * f64::from(a > 0.0 && b > -0.5) + f64::from(c > 0.7) - f64::from(d < 0.0 && a < 0.5)
}

fn sigmoid(logit: f64) -> f64 {
    1.0 / (1.0 + (-logit).exp())
}

fn student_t3(random: &mut Simulator) -> f64 {
    random.normal() / mean(&[0; 3].map(|_| random.normal().powi(2))).sqrt()
}

const TRUTHS: [Truth; 7] = [
    Truth { name: "smooth", mean: smooth, target: |mean, _, random| mean + 0.3 * random.normal() },
    Truth { name: "rules", mean: rules, target: |mean, _, random| mean + 0.4 * random.normal() },
    Truth {
        name: "weak signal",
        mean: |x| 0.3 * smooth(x),
        target: |mean, _, random| mean + random.normal(),
    },
    Truth {
        name: "uneven noise",
        mean: smooth,
        target: |mean, x, random| mean + 0.4 * (0.7 * x[4]).exp() * random.normal(),
    },
    Truth {
        name: "heavy tails",
        mean: smooth,
        target: |mean, _, random| mean + 0.4 * student_t3(random),
    },
    Truth {
        name: "counts",
        mean: |x| (1.0 + 0.6 * smooth(x)).exp(),
        target: |mean, _, random| random.poisson(mean),
    },
    Truth {
        name: "classes",
        mean: |x| sigmoid(2.0 * smooth(x)),
        target: |mean, _, random| f64::from(random.chance(mean)),
    },
];

fn inputs(count: usize, random: &mut Simulator) -> Vec<Inputs> {
    (0..count).map(|_| INPUTS.map(|_| random.uniform(-1.8, 1.8))).collect()
}

/// How one fit's intervals did.
struct Trial {
    coverage: f64,
    /// Our sd, and that which it is judged against.
    sds: [f64; 2],
    /// The preset and the warnings' codes.
    notes: Vec<String>,
}

fn notes(fit: &Fit) -> Vec<String> {
    let codes =
        fit.warnings().iter().map(|warning| rvfl::WarningKind::of(warning).code().to_owned());
    codes.chain([fit.summary().model]).collect()
}

fn root_mean_square(values: impl Iterator<Item = f64>) -> f64 {
    mean(&values.map(|value| value * value).collect::<Vec<_>>()).sqrt()
}

/// The function's sd is judged against its real error.
fn function_trial(truth: &Truth, seed: u64) -> Result<Trial> {
    let random = &mut Simulator::new(seed);
    let (rows, new) = (inputs(ROWS[seed as usize % ROWS.len()], random), inputs(NEW_ROWS, random));
    let targets: Vec<f64> =
        rows.iter().map(|x| (truth.target)((truth.mean)(x), x, random)).collect();
    let fit =
        Model::auto().fit(&Data::from_rows(INPUTS, &rows)?.column("y", targets)?.target("y")?)?;
    let function = fit.predict_mean(&Data::from_rows(INPUTS, &new)?)?;
    let truths = || new.iter().map(truth.mean);
    let covers = |(interval, truth): (Interval, f64)| f64::from(interval.contains(truth));
    Ok(Trial {
        coverage: mean(
            &function.intervals(0.9)?.into_iter().zip(truths()).map(covers).collect::<Vec<_>>(),
        ),
        sds: [
            root_mean_square(function.sds().iter().flatten().copied()),
            root_mean_square(
                function.points()?.into_iter().zip(truths()).map(|(point, truth)| point - truth),
            ),
        ],
        notes: notes(&fit),
    })
}

/// The effect's sd is judged against that under the true model.
fn effect_trial(propensity: fn(&Inputs) -> f64, seed: u64) -> Result<Trial> {
    let random = &mut Simulator::new(seed);
    let rows = inputs(TRIAL_ROWS[seed as usize % TRIAL_ROWS.len()], random);
    let treated: Vec<f64> = rows.iter().map(|x| f64::from(random.chance(propensity(x)))).collect();
    let targets: Vec<f64> = rows
        .iter()
        .zip(&treated)
        .map(|(x, treated)| smooth(x) + EFFECT * treated + random.normal())
        .collect();
    let data = Data::from_rows(INPUTS, &rows)?
        .column("treated", treated)?
        .column("y", targets)?
        .target("y")?;
    let effect = |fit: &Fit| -> Result<Estimate> {
        Ok(Effects::new()
            .of("treated", fit, &data)?
            .effects
            .last()
            .context("no effects")?
            .difference)
    };
    let fit = Model::auto().fit(&data)?;
    let true_model = Model::parse(
        "data a, b, c, d, treated; m ~ Flat(); u ~ Flat(); v ~ Flat(); w ~ Flat(); gain ~ Flat(); tau ~ Gamma(1e-6, 1e-6);
         observe y ~ Normal(m + u * sin(1.5 * a) + v * b * c + w * d + gain * treated, precision = tau);",
    )?;
    let (ours, theirs) = (effect(&fit)?, effect(&true_model.fit(&data)?)?);
    Ok(Trial {
        coverage: f64::from(ours.interval.contains(EFFECT)),
        sds: [ours.sd, theirs.sd],
        notes: notes(&fit),
    })
}

pub fn run(tables: u64, only: &[String], tally: &mut Tally) -> Result<()> {
    println!(
        "| truth | tables | coverage of 90% intervals | sd over the error, or over the true model's | presets and warnings |"
    );
    println!("|---|---:|---:|---:|---|");
    let mut judge = |name: &str,
                     count: u64,
                     widest: f64,
                     trial: &(dyn Fn(u64) -> Result<Trial> + Sync)|
     -> Result<()> {
        if !only.is_empty() && !only.iter().any(|part| name.contains(part)) {
            return Ok(());
        }
        let trials = (0..count).into_par_iter().map(trial).collect::<Result<Vec<_>>>()?;
        let average =
            |figure: fn(&Trial) -> f64| mean(&trials.iter().map(figure).collect::<Vec<_>>());
        let (coverage, ratio) =
            (average(|trial| trial.coverage), average(|trial| trial.sds[0] / trial.sds[1]));
        let notes: BTreeSet<&str> =
            trials.iter().flat_map(|trial| &trial.notes).map(String::as_str).collect();
        println!(
            "| {name} | {count} | {coverage:.3} | {ratio:.2} | {} |",
            Vec::from_iter(notes).join(", ")
        );

        tally.require(coverage >= 0.85, format!("{name}: intervals cover 0.85"));
        tally.require(
            ratio <= widest,
            format!("{name}: intervals are at most {widest} times too wide"),
        );
        Ok(())
    };
    for truth in &TRUTHS {
        judge(truth.name, tables, 1.6, &|seed| function_trial(truth, seed))?;
    }
    judge("randomised effect", 10 * tables, 1.5, &|seed| effect_trial(|_| 0.5, seed))?;
    judge("confounded effect", 10 * tables, 1.5, &|seed| {
        effect_trial(|&[a, b, c, d, ..]| sigmoid(0.7 * a + 0.4 * b * c + 0.5 * d), seed)
    })
}
