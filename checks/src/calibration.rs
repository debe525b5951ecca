//! Simulation-based calibration (Talts et al. 2018): if parameters come from the prior and data
//! from the model, a right posterior ranks the true values uniformly.

use crate::tally::Tally;
use anyhow::Result;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rand_distr::{Exp1, Open01, StandardNormal, StudentT};
use rayon::prelude::*;
use rvfl::{Data, Model, Options};
use statrs::distribution::{ChiSquared, ContinuousCDF};

const ROWS: usize = 30;
const BINS: usize = 10;
/// For each parameter; with twenty-five of them, a right engine fails about one run in forty.
const LEAST_P_VALUE: f64 = 0.001;

/// Parameters from a model's prior, and a table from its likelihood.
struct Simulated {
    truths: Vec<(&'static str, f64)>,
    columns: Vec<(&'static str, Vec<f64>)>,
}

struct Scenario {
    name: &'static str,
    /// Those of [`LINE`] come first, if it `is_line`.
    statements: &'static str,
    is_line: bool,
    simulate: fn(&mut StdRng) -> Simulated,
}

const LINE: &str = "data t; spread ~ LogNormal(0, 0.5); a ~ Normal(0, 1); b ~ Normal(0, spread); let f = a + b * t;";

const SCENARIOS: [Scenario; 6] = [
    Scenario {
        name: "normal",
        statements: "sigma ~ LogNormal(0, 0.5); observe y ~ Normal(f, sigma);",
        is_line: true,
        simulate: |rng| noisy_line(rng, normal),
    },
    Scenario {
        name: "student-t",
        statements: "sigma ~ LogNormal(0, 0.5); observe y ~ StudentT(4, f, sigma);",
        is_line: true,
        simulate: |rng| {
            noisy_line(rng, |rng| rng.sample(StudentT::new(4.0).expect("4 is positive")))
        },
    },
    Scenario {
        name: "bernoulli",
        statements: "observe y ~ Bernoulli(logit = f);",
        is_line: true,
        simulate: |rng| line(rng, |f, rng| f64::from(f + logistic(rng) > 0.0)),
    },
    Scenario {
        name: "survival",
        statements: "data cut; shape ~ LogNormal(0, 0.5); observe y ~ Censored(Weibull(shape, exp(f)), right = cut == 1);",
        is_line: true,
        simulate: survival,
    },
    Scenario {
        name: "ordinal",
        statements: "data t; b ~ Normal(0, 1); cuts[thresholds] ~ Normal(0, 2); observe y ~ OrderedLogistic(b * t, cuts);",
        is_line: false,
        simulate: ordinal,
    },
    Scenario {
        name: "correlated slopes",
        statements: "data g, t; a ~ Normal(0, 1); b ~ Normal(0, 1); sigma ~ LogNormal(0, 0.5);
            sd_start ~ HalfNormal(1); sd_slope ~ HalfNormal(1); rho ~ LKJ(2, 1);
            (start[g], slope[g]) ~ MultiNormal([0, 0], [sd_start, sd_slope], rho);
            observe y ~ Normal(a + start[g] + (b + slope[g]) * t, sigma);",
        is_line: false,
        simulate: correlated_slopes,
    },
];

fn normal(rng: &mut StdRng) -> f64 {
    rng.sample(StandardNormal)
}

fn log_normal(rng: &mut StdRng) -> f64 {
    (0.5 * normal(rng)).exp()
}

fn logistic(rng: &mut StdRng) -> f64 {
    let chance: f64 = rng.sample(Open01);
    (chance / (1.0 - chance)).ln()
}

fn inputs(rng: &mut StdRng) -> Vec<f64> {
    (0..ROWS).map(|_| 0.5 + normal(rng)).collect()
}

fn line(rng: &mut StdRng, mut target: impl FnMut(f64, &mut StdRng) -> f64) -> Simulated {
    let spread = log_normal(rng);
    let (a, b) = (normal(rng), spread * normal(rng));
    let t = inputs(rng);
    let y = t.iter().map(|t| target(a + b * t, rng)).collect();
    Simulated {
        truths: vec![("spread", spread), ("a", a), ("b", b)],
        columns: vec![("t", t), ("y", y)],
    }
}

fn noisy_line(rng: &mut StdRng, noise: fn(&mut StdRng) -> f64) -> Simulated {
    let sigma = log_normal(rng);
    let mut simulated = line(rng, |f, rng| f + sigma * noise(rng));
    simulated.truths.push(("sigma", sigma));
    simulated
}

fn survival(rng: &mut StdRng) -> Simulated {
    let shape = log_normal(rng);
    let mut cut = Vec::new();
    let mut simulated = line(rng, |f, rng| {
        let time = f.exp() * rng.sample::<f64, _>(Exp1).powf(shape.recip());
        let end = rng.random_range(0.5..4.0);
        cut.push(f64::from(time > end));
        time.min(end)
    });
    simulated.truths.push(("shape", shape));
    simulated.columns.push(("cut", cut));
    simulated
}

/// Tables that lack a class are drawn again. That depends on the data alone, so it keeps the ranks uniform.
fn ordinal(rng: &mut StdRng) -> Simulated {
    loop {
        let b = normal(rng);
        let mut cuts = [0; 3].map(|_| 2.0 * normal(rng));
        cuts.sort_by(f64::total_cmp);
        let t = inputs(rng);
        let latents = t.iter().map(|t| b * t + logistic(rng));
        let y: Vec<f64> =
            latents.map(|latent| cuts.partition_point(|cut| *cut < latent) as f64).collect();
        if (0..4).all(|class| y.contains(&f64::from(class))) {
            let truths =
                vec![("b", b), ("cuts[0]", cuts[0]), ("cuts[1]", cuts[1]), ("cuts[2]", cuts[2])];
            return Simulated { truths, columns: vec![("t", t), ("y", y)] };
        }
    }
}

fn correlated_slopes(rng: &mut StdRng) -> Simulated {
    const GROUPS: usize = 6;
    let [a, b] = [0; 2].map(|_| normal(rng));
    let [sd_start, sd_slope] = [0; 2].map(|_| normal(rng).abs());
    let sigma = log_normal(rng);
    let rho: f64 = rng.random_range(-1.0..1.0);
    let effects = [0; GROUPS].map(|_| {
        let shared = normal(rng);
        [sd_start * shared, sd_slope * (rho * shared + (1.0 - rho * rho).sqrt() * normal(rng))]
    });
    let t = inputs(rng);
    let target = |(row, t): (usize, &f64)| {
        let [start, slope] = effects[row % GROUPS];
        a + start + (b + slope) * t + sigma * normal(rng)
    };
    let y = t.iter().enumerate().map(target).collect();
    Simulated {
        truths: vec![
            ("b", b),
            ("sigma", sigma),
            ("sd_start", sd_start),
            ("sd_slope", sd_slope),
            ("rho[0,1]", rho),
            ("slope[0]", effects[0][1]),
        ],
        columns: vec![
            ("g", (0..ROWS).map(|row| (row % GROUPS) as f64).collect()),
            ("t", t),
            ("y", y),
        ],
    }
}

/// The share of posterior draws below each true value, and whether the fit was trusted.
fn ranks(model: &Model, simulated: Simulated, seed: u64) -> Result<(Vec<f64>, bool)> {
    let mut data = Data::new();
    for (name, values) in simulated.columns {
        data = data.column(name, values)?;
    }
    let fit = model.fit_with(&data.target("y")?, &Options::new().seed(seed))?;
    let rank = |(name, truth): (&str, f64)| {
        let draws = fit.draws(name)?;
        Ok(draws.iter().filter(|draw| **draw < truth).count() as f64 / (draws.len() + 1) as f64)
    };
    let ranks = simulated.truths.into_iter().map(rank).collect::<Result<_>>()?;
    Ok((ranks, fit.diagnostics().trustworthy))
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

pub fn run(runs: u64, only: &[String], tally: &mut Tally) -> Result<()> {
    println!(
        "| model | p-value for uniform ranks, over {runs} data sets | fits not trusted |\n|---|---|---:|"
    );
    let is_wanted =
        |own: &&Scenario| only.is_empty() || only.iter().any(|part| own.name.contains(part));
    for scenario in SCENARIOS.iter().filter(is_wanted) {
        let first = if scenario.is_line { LINE } else { "" };
        let model = Model::parse(&format!("{first} {}", scenario.statements))?;
        let simulate = |seed| (scenario.simulate)(&mut StdRng::seed_from_u64(seed));
        let fits = (0..runs).into_par_iter().map(|seed| ranks(&model, simulate(seed), seed));
        let fits = fits.collect::<Result<Vec<_>>>()?;
        let mut cells = Vec::new();
        for (index, (name, _)) in simulate(0).truths.into_iter().enumerate() {
            let p_value = p_value(fits.iter().map(|(ranks, _)| ranks[index]));
            cells.push(format!("{name} {p_value:.2}"));
            tally.require(
                p_value > LEAST_P_VALUE,
                format!("`{name}` is calibrated in {}", scenario.name),
            );
        }
        let doubted = fits.iter().filter(|(_, is_trusted)| !is_trusted).count();
        println!("| {} | {} | {doubted} |", scenario.name, cells.join(", "));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quick_models_are_calibrated() {
        let mut tally = Tally::default();
        let quick = ["normal", "student-t", "bernoulli", "survival", "ordinal"].map(String::from);
        run(100, &quick, &mut tally).unwrap();
        tally.finish().unwrap();
    }

    #[test]
    fn an_overconfident_model_is_caught() {
        let model = Model::parse(&format!("{LINE} observe y ~ Normal(f, 0.4);")).unwrap();
        let rank = |seed| {
            let rng = &mut StdRng::seed_from_u64(seed);
            ranks(&model, line(rng, |f, rng| f + normal(rng)), seed).unwrap().0[1]
        };
        assert!(p_value((0..100).map(rank)) < LEAST_P_VALUE);
    }
}
