//! Textbook analyses with default settings, against the estimates of R 4.5's usual packages.

use crate::tally::Tally;
use anyhow::{Context, Result};
use rvfl::{Data, Fit, Model, WarningKind};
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

/// The table, the formula, its family, and R's estimates for the same formula.
const FORMULAS: [(&str, &str, &str, &[Estimate]); 9] = [
    (
        "sleepstudy",
        "Reaction ~ Days + (Days | Subject)",
        "gaussian",
        &[Estimate("b[Intercept]", 251.4, 6.8), Estimate("b[Days]", 10.47, 1.55)],
    ),
    (
        "pastes",
        "strength ~ (1 | batch/sample)",
        "gaussian",
        &[Estimate("b[Intercept]", 60.05, 0.677)],
    ),
    ("co2", "co2 ~ s(t)", "gaussian", &[Estimate("b[Intercept]", 337.05, 0.0975)]),
    ("cbpp", "incidence | trials(size) ~ factor(period) + (1 | herd)", "binomial", ANALYSES[1].1),
    (
        "grouse",
        "TICKS ~ factor(YEAR) + height + (1 | INDEX) + (1 | BROOD) + (1 | LOCATION)",
        "poisson",
        &[Estimate("b[height]", -0.854, 0.124)],
    ),
    (
        "housing",
        "ordered(Sat, levels = c('Low', 'Medium', 'High')) | weights(Freq) ~ relevel(Infl, 'Low') + Type + relevel(Cont, 'Low')",
        "cumulative",
        ANALYSES[3].1,
    ),
    (
        "cowles",
        "volunteer ~ sex + neuroticism * extraversion",
        "bernoulli",
        &[
            Estimate("b[sex=male]", -0.2472, 0.1116),
            Estimate("b[neuroticism:extraversion]", -0.008552, 0.002934),
        ],
    ),
    (
        "articles",
        "art ~ fem + mar + kid5 + phd + ment",
        "negbinomial",
        &[Estimate("b[kid5]", -0.1764, 0.0528), Estimate("b[ment]", 0.02908, 0.00321)],
    ),
    (
        "lung",
        "Surv(time, status) ~ age + sex",
        "cox",
        &[Estimate("b[age]", 0.01705, 0.00922), Estimate("b[sex]", -0.5132, 0.1675)],
    ),
];

pub fn run(folder: &Path, tally: &mut Tally) -> Result<()> {
    let read = |name: &str| Data::from_csv(folder.join(format!("classic/{name}.csv")));
    println!("| data | parameter | rvfl | reference |\n|---|---|---:|---:|");
    for (name, estimates) in ANALYSES {
        let data = read(name)?;
        let data = if data.names().contains(&"Freq") { data.weights("Freq")? } else { data };
        compare(name, &fit(name, &data, tally)?, estimates, tally)?;
    }
    for (name, formula, family, estimates) in FORMULAS {
        let fit = Model::formula(formula, family, &[])?.fit(&read(name)?)?;
        tally.require(
            !fit.diagnostics().has_failed(),
            format!("`{formula}` passes its checks: {:?}", fit.warnings()),
        );
        compare(&format!("{name}, by formula"), &fit, estimates, tally)?;
    }
    average_effect(&read("cowles")?, tally)?;
    forecast(&read("co2")?, tally)?;
    default_forecast(&read("co2")?, tally)
}

fn compare(name: &str, fit: &Fit, estimates: &[Estimate], tally: &mut Tally) -> Result<()> {
    let summary = fit.summary();
    for &Estimate(parameter, expected, error) in estimates {
        let found = summary.parameter(parameter).context(parameter)?;
        let (mean, sd) = (found.mean, found.sd.context("no sd")?);
        println!("| {name} | {parameter} | {mean:.4} ± {sd:.4} | {expected} ± {error} |");
        tally.require(
            (mean - expected).abs() <= MOST_SHIFT * error,
            format!("{name}: {parameter} is near {expected}"),
        );
    }
    Ok(())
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
    // The residuals of co2 are autocorrelated, under mgcv too.
    let is_due = |warning| name == "co2" && WarningKind::of(warning) == WarningKind::Autocorrelated;
    tally.require(
        fit.warnings().iter().all(is_due),
        format!("{name} has no warning: {:?}", fit.warnings()),
    );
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

/// With dates, and no model.
fn default_forecast(data: &Data, tally: &mut Tally) -> Result<()> {
    /// January 1990.
    const SPLIT: usize = 31 * 12;
    let levels = data.numbers("co2")?;
    let row = |(month, level): (usize, &f64)| {
        format!("{}-{:02}-01,{level}\n", 1959 + month / 12, 1 + month % 12)
    };
    let text: String = levels.iter().enumerate().map(row).collect();
    let dated = rvfl::Reader::new()
        .read_from(std::io::Cursor::new(format!("date,co2\n{text}")), "co2")?
        .target("co2")?;
    let scores = Model::auto()
        .fit(&dated.select(0..SPLIT)?)?
        .score(&dated.select(SPLIT..levels.len())?, 0.9)?;
    let (rmse, coverage) = scores.rmse.zip(scores.coverage).context("no scores")?;
    println!("The same by default, from dates: RMSE {rmse:.2}, and coverage {coverage:.2}");
    tally.require(coverage >= 0.8, "the default's forecast of co2 covers it");
    Ok(())
}
