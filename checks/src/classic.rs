//! Textbook analyses with default settings, against the estimates of R 4.5's usual packages.

use crate::tally::Tally;
use anyhow::{Context, Result};
use rvfl::{Data, Fit, Model};
use std::path::Path;

/// Weak priors and skew move a posterior mean from the maximum likelihood by less than this many
/// standard errors.
const MOST_SHIFT: f64 = 0.3;
/// An analysis that needs more statements is no rival to a formula.
const MOST_STATEMENTS: usize = 12;

/// A parameter's name, its estimate elsewhere, and that estimate's standard error.
struct Estimate(&'static str, f64, f64);

/// The variance components are NumPyro's posterior moments under the same priors.
/// The error of `effect` is that of its coefficient, in proportion.
const ANALYSES: [(&str, &[Estimate]); 7] = [
    (
        "sleepstudy",
        &[
            Estimate("b[Intercept]", 251.4, 6.8),
            Estimate("b[days]", 10.47, 1.55),
            Estimate("sd_start", 26.6, 6.7),
            Estimate("sd_slope", 6.53, 1.50),
            Estimate("rho[0,1]", 0.09, 0.31),
        ],
    ),
    (
        "cbpp",
        &[
            Estimate("b[Intercept]", -1.398, 0.231),
            Estimate("b[period=2]", -0.992, 0.303),
            Estimate("b[period=3]", -1.128, 0.323),
            Estimate("b[period=4]", -1.580, 0.422),
        ],
    ),
    ("grouse", &[Estimate("b[height]", -0.854, 0.124), Estimate("sd_location", 0.49, 0.23)]),
    ("housing", &[Estimate("b[Infl=High]", 1.289, 0.127), Estimate("b[Cont=High]", 0.360, 0.096)]),
    (
        "lung",
        &[
            Estimate("b[Intercept]", 6.275, 0.481),
            Estimate("b[age]", -0.0123, 0.0070),
            Estimate("b[sex]", 0.382, 0.127),
        ],
    ),
    ("articles", &[Estimate("b[kid5]", -0.168, 0.052), Estimate("b[ment]", 0.0244, 0.0035)]),
    ("cowles", &[Estimate("b[sex=male]", -0.247, 0.112), Estimate("effect", -0.0587, 0.0266)]),
];

pub fn run(folder: &Path, tally: &mut Tally) -> Result<()> {
    let read = |name: &str| Data::from_csv(folder.join(format!("classic/{name}.csv")));
    println!("| data | parameter | rvfl | reference |\n|---|---|---:|---:|");
    for (name, estimates) in ANALYSES {
        let data = read(name)?;
        let data = if data.names().contains(&"Freq") { data.weights("Freq")? } else { data };
        let summary = fit(name, &data, tally)?.summary();
        for &Estimate(parameter, expected, error) in estimates {
            let found = summary.parameter(parameter).context(parameter)?;
            let (mean, sd) = (found.mean, found.sd.context("no sd")?);
            println!("| {name} | {parameter} | {mean:.4} ± {sd:.4} | {expected} ± {error} |");
            let claim = format!("{name}: {parameter} is near {expected}");
            tally.require((mean - expected).abs() <= MOST_SHIFT * error, claim);
        }
    }
    average_effect(&read("cowles")?, tally)?;
    forecast(&read("co2")?, tally)
}

fn average_effect(data: &Data, tally: &mut Tally) -> Result<()> {
    /// R's, of being male on the probability of volunteering.
    const EXPECTED: f64 = -0.0587;
    let effects = rvfl::Effects::new().of("sex", &fit("cowles", data, tally)?, data)?.effects;
    let found = effects.iter().find(|own| own.label == "male").context("no males")?.difference;
    println!("| cowles | `effects --of sex` | {:.4} ± {:.4} | {EXPECTED} |", found.mean, found.sd);
    tally.require((found.mean - EXPECTED).abs() <= 0.003, "the average effect in cowles is R's");
    Ok(())
}

fn fit(name: &str, data: &Data, tally: &mut Tally) -> Result<Fit> {
    let path = format!("{}/classic/{name}.rvfl", env!("CARGO_MANIFEST_DIR"));
    let source = std::fs::read_to_string(&path).context(path)?;
    tally.require(source.matches(';').count() <= MOST_STATEMENTS, format!("{name} is short"));
    let fit = Model::parse(&source)?.fit(data)?;
    tally
        .require(fit.warnings().is_empty(), format!("{name} has no warning: {:?}", fit.warnings()));
    Ok(fit)
}

fn forecast(data: &Data, tally: &mut Tally) -> Result<()> {
    /// That of mgcv's thin plate trend and cyclic spline.
    const RIVAL_RMSE: f64 = 3.08;
    let years = data.numbers("t")?;
    let split = years.partition_point(|&year| year < 1990.0);
    let fit = fit("co2", &data.select(0..split)?, tally)?;
    let scores = fit.score(&data.select(split..years.len())?, 0.9)?;
    let (rmse, coverage) = scores.rmse.zip(scores.coverage).context("no scores")?;
    println!("\nco2 from 1990: RMSE {rmse:.2} against {RIVAL_RMSE}, and coverage {coverage:.2}");
    tally.require(rmse <= RIVAL_RMSE && coverage >= 0.8, "the forecast of co2 is good");
    Ok(())
}
