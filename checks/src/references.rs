//! ADVI and NUTS against posteriors whose moments are known.

use crate::datasets::load;
use crate::posteriors::Errors;
use crate::tally::Tally;
use anyhow::{Context, Result};
use rvfl::{Engine, Model, Options, model};
use serde_json::Value;
use std::path::Path;

/// A regression with one coefficient `b_NAME` for each term, where a term is a column or its log.
fn regression(
    terms: &[&str],
    prior: &str,
    has_intercept: bool,
    sigma: &str,
    observed: &str,
) -> Result<Model> {
    let mut source = format!(
        "sigma ~ {sigma}; {}",
        if has_intercept { "intercept ~ Flat();" } else { "let intercept = 0;" }
    );
    let mut mean = "intercept".to_owned();
    for term in terms {
        let column = term.trim_start_matches("log_");
        source += &format!("data {column}; b_{term} ~ {prior};");
        mean += &if column == *term {
            format!(" + b_{term} * {column}")
        } else {
            format!(" + b_{term} * log({column})")
        };
    }
    Ok(Model::parse(&format!("{source} observe {observed} ~ Normal({mean}, sigma);"))?)
}

/// `theta[A]` for `theta[1]`: the reference numbers the schools, and the table letters them.
fn lettered(parameter: &str) -> Option<String> {
    let (name, number) = parameter.strip_suffix(']')?.split_once('[')?;
    let letter = ('A'..='Z').nth(number.parse::<usize>().ok()?.checked_sub(1)?)?;
    Some(format!("{name}[{letter}]"))
}

pub fn run(folder: &Path, seeds: u64, tally: &mut Tally) -> Result<()> {
    let schools = model! {
        data school, sigma;
        mu ~ Normal(0, 5);
        tau ~ HalfCauchy(5);
        theta[school] ~ Normal(mu, tau);
        observe y ~ Normal(theta[school], sigma);
    };
    let shrubs =
        ["log_diam1", "log_diam2", "log_canopy_height", "log_total_height", "log_density", "group"];
    let models = [
        ("eight_schools", schools),
        ("kidiq", regression(&["mom_iq"], "Flat()", true, "HalfCauchy(2.5)", "y")?),
        ("mesquite", regression(&shrubs, "Flat()", true, "HalfFlat()", "log(y)")?),
        (
            "sblrc",
            regression(
                &["x1", "x2", "x3", "x4", "x5"],
                "Normal(0, 10)",
                false,
                "HalfNormal(10)",
                "y",
            )?,
        ),
        (
            "longley",
            regression(
                &["deflator", "gnp", "unemployed", "armed_forces", "population", "year"],
                "Flat()",
                true,
                "HalfFlat()",
                "y",
            )?,
        ),
    ];
    println!("| posterior | engine | worst mean error | worst sd ratio |\n|---|---|---:|---:|");
    for (name, model) in models {
        let data = load(folder, &format!("{name}.csv"))?;
        let reference: Value =
            serde_json::from_str(&std::fs::read_to_string(folder.join(format!("{name}.json")))?)?;
        for engine in [Engine::Advi, Engine::Nuts] {
            let mut errors = Errors::NONE;
            for seed in 0..seeds {
                let summary =
                    model.fit_with(&data, &Options::new().engine(engine).seed(seed))?.summary();
                tally.require(
                    engine == Engine::Nuts || summary.warnings.is_empty(),
                    format!("{name}: no warning, but {:?}", summary.warnings),
                );
                for (parameter, exact) in
                    reference["parameters"].as_object().context("no parameters")?
                {
                    let found = summary
                        .parameter(parameter)
                        .or_else(|| summary.parameter(&lettered(parameter)?))
                        .with_context(|| format!("no {parameter}"))?;
                    errors = errors.worst(
                        match ["exact_mean", "exact_sd", "estimate", "std_error"]
                            .map(|key| exact[key].as_f64())
                        {
                            [Some(mean), Some(sd), ..] => {
                                Errors((found.mean - mean).abs() / sd, found.sd.unwrap_or(0.0) / sd)
                            }
                            [.., Some(estimate), Some(error)] => {
                                let freedom = (data.rows()?
                                    - reference["parameters"]
                                        .as_object()
                                        .map_or(0, |all| all.len()))
                                    as f64;
                                // With flat priors, sigma's included, a coefficient is a Student-t
                                // about least squares with one degree of freedom fewer.
                                let sd = error * (freedom / (freedom - 3.0)).sqrt();
                                Errors(
                                    (found.mean - estimate).abs() / sd,
                                    found.sd.unwrap_or(0.0) / sd,
                                )
                            }
                            _ => anyhow::bail!("{name}.json has no figures for {parameter}"),
                        },
                    );
                }
            }
            println!("| {name} | {engine} | {errors} |");
            tally.require(
                errors.0 <= 0.1 && (errors.1 - 1.0).abs() <= 0.1,
                format!("{name} by {engine} matches its reference"),
            );
        }
    }
    Ok(())
}
