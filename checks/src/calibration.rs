//! Simulation-based calibration (Talts et al. 2018): if parameters come from the prior and data
//! from the model, a right posterior ranks the true values uniformly.

use crate::tally::Tally;
use anyhow::Result;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rand_distr::{StandardNormal, StudentT};
use rayon::prelude::*;
use rvfl::{Data, Model, Options};
use statrs::distribution::{ChiSquared, ContinuousCDF};

const ROWS: usize = 30;
const BINS: usize = 10;
/// For each parameter; with eleven of them, a right engine fails about one run in a hundred.
const LEAST_P_VALUE: f64 = 0.001;

/// A target from a linear predictor and a scale.
type Simulate = fn(f64, f64, &mut StdRng) -> f64;

const LIKELIHOODS: [(&str, Simulate); 3] = [
    ("Normal(f, sigma)", |f, sigma, rng| f + sigma * rng.sample::<f64, _>(StandardNormal)),
    ("StudentT(4, f, sigma)", |f, sigma, rng| {
        f + sigma * rng.sample(StudentT::new(4.0).expect("4 is positive"))
    }),
    ("Bernoulli(logit = f)", |f, _, rng| f64::from(rng.random::<f64>() < 1.0 / (1.0 + (-f).exp()))),
];

/// The share of posterior draws below each true value.
fn ranks(model: &Model, simulate: Simulate, names: &[&str], seed: u64) -> Result<Vec<f64>> {
    let rng = &mut StdRng::seed_from_u64(seed);
    let mut normal = || rng.sample::<f64, _>(StandardNormal);
    let spread = (0.5 * normal()).exp();
    let truth = [spread, normal(), spread * normal(), (0.5 * normal()).exp()];
    let inputs: Vec<f64> = (0..ROWS).map(|_| 0.5 + normal()).collect();
    let targets: Vec<f64> =
        inputs.iter().map(|t| simulate(truth[1] + truth[2] * t, truth[3], rng)).collect();
    let fit = model.fit_with(
        &Data::new().column("t", inputs)?.column("y", targets)?.target("y")?,
        &Options::new().seed(seed),
    )?;
    let rank = |(name, truth): (&&str, f64)| {
        let draws = fit.draws(name)?;
        Ok(draws.iter().filter(|draw| **draw < truth).count() as f64 / (draws.len() + 1) as f64)
    };
    names.iter().zip(truth).map(rank).collect()
}

/// The chi-squared test that the ranks are uniform.
fn p_value(ranks: impl Iterator<Item = f64>) -> f64 {
    let mut counts = [0.0; BINS];
    ranks.for_each(|rank| counts[(rank * BINS as f64) as usize] += 1.0);
    let expected = counts.iter().sum::<f64>() / BINS as f64;
    ChiSquared::new((BINS - 1) as f64)
        .expect("there are bins")
        .sf(counts.iter().map(|count| (count - expected).powi(2) / expected).sum())
}

pub fn run(runs: u64, tally: &mut Tally) -> Result<()> {
    println!("| likelihood | p-value for uniform ranks, over {runs} data sets |\n|---|---|");
    for (likelihood, simulate) in LIKELIHOODS {
        let priors = "data t; spread ~ LogNormal(0, 0.5); a ~ Normal(0, 1); b ~ Normal(0, spread); sigma ~ LogNormal(0, 0.5);";
        let model =
            Model::parse(&format!("{priors} let f = a + b * t; observe y ~ {likelihood};"))?;
        let names =
            &["spread", "a", "b", "sigma"][..if likelihood.contains("sigma") { 4 } else { 3 }];
        let ranks = (0..runs)
            .into_par_iter()
            .map(|seed| ranks(&model, simulate, names, seed))
            .collect::<Result<Vec<_>>>()?;
        let mut cells = Vec::new();
        for (index, name) in names.iter().enumerate() {
            let p_value = p_value(ranks.iter().map(|ranks| ranks[index]));
            cells.push(format!("{name} {p_value:.2}"));
            tally.require(
                p_value > LEAST_P_VALUE,
                format!("`{name}` is calibrated under {likelihood}"),
            );
        }
        println!("| {likelihood} | {} |", cells.join(", "));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn advi_is_calibrated() {
        let mut tally = Tally::default();
        run(100, &mut tally).unwrap();
        tally.finish().unwrap();
    }

    #[test]
    fn an_overconfident_model_is_caught() {
        let model = Model::parse("data t; spread ~ LogNormal(0, 0.5); a ~ Normal(0, 1); b ~ Normal(0, spread); observe y ~ Normal(a + b * t, 0.4);").unwrap();
        let ranks = (0..100)
            .map(|seed| ranks(&model, LIKELIHOODS[0].1, &["spread", "a"], seed).unwrap()[1]);
        assert!(p_value(ranks) < LEAST_P_VALUE);
    }
}
