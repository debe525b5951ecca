//! The paper's two tasks: a curve with three bumps, and handwritten digits.

use crate::datasets::fold;
use crate::papers::{Settings, each};
use anyhow::{Context, Result};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rvfl::{Baseline, Data, Model, Options, Reader};

/// The paper states 0.05, but its errors are those of about this.
const TOLERANCE: f64 = 0.0025;
pub const UNIFORM: &str = "Uniform(-1, 1)";

/// One grown network. Its scores are RMSEs on the bumps, and accuracies on the digits.
pub struct Trial {
    pub training_score: f64,
    pub test_score: f64,
    /// The training RMSE after each node.
    pub errors: Vec<f64>,
}

impl Trial {
    pub fn nodes(&self) -> f64 {
        self.errors.len() as f64
    }

    /// A finished network keeps its last error.
    pub fn error_at(&self, nodes: usize) -> f64 {
        self.errors[nodes.min(self.errors.len()) - 1]
    }
}

pub fn each_figure(trials: &[Trial], figure: impl Fn(&Trial) -> f64) -> Vec<f64> {
    trials.iter().map(figure).collect()
}

/// How many networks on the bumps reached the tolerance before candidates or nodes ran out.
pub fn count_finished(trials: &[Trial]) -> usize {
    trials.iter().filter(|trial| trial.error_at(usize::MAX) <= TOLERANCE).count()
}

fn grow(options: &str, training: &Data, test: &Data, seed: usize) -> Result<Trial> {
    let fit = Model::baseline(Baseline::Scn, &format!("scn(x, bias = false, {options})"))?
        .fit_with(training, &Options::new().seed(seed as u64))?;
    let score = |data| {
        let scores = fit.score(data, 0.9)?;
        scores.rmse.or(scores.accuracy).context("no score")
    };
    Ok(Trial {
        training_score: score(training)?,
        test_score: score(test)?,
        errors: fit.diagnostics().trace.clone(),
    })
}

/// Equation (8), scaled to [0, 1] as the paper does before it measures errors.
fn bumps(inputs: Vec<f64>) -> Result<Data> {
    let curve = |t: f64| {
        let bump =
            |height: f64, rate: f64, shift: f64| height * (-(rate * t - shift).powi(2)).exp();
        bump(0.2, 10.0, 4.0) + bump(0.5, 80.0, 40.0) + bump(0.3, 80.0, 20.0)
    };
    let targets: Vec<f64> = inputs.iter().map(|&t| curve(t) / curve(0.5)).collect();
    Ok(Data::new().column("t", inputs)?.column("y", targets)?.target("y")?)
}

pub fn on_bumps(rule: &str, draw: &str, trials: usize) -> Result<Vec<Trial>> {
    let options = format!("nodes = 250, tolerance = {TOLERANCE}, rule = {rule}, draw = {draw}");
    let test = bumps((0..300).map(|i| f64::from(i) / 299.0).collect())?;
    each(draw, trials, |trial| {
        let mut rng = StdRng::seed_from_u64(trial as u64);
        grow(&options, &bumps((0..1_000).map(|_| rng.random()).collect())?, &test, trial)
    })
}

/// Splits into 4,000 digits to train and 1,000 to test.
pub struct Digits {
    data: Data,
    pub splits: usize,
    /// The paper does not give its node count.
    pub published_nodes: usize,
}

impl Digits {
    pub fn load(settings: &Settings) -> Result<Self> {
        let data = Reader::new().text(["digit"]).read(settings.data.join("digits5000.csv.gz"))?;
        Ok(Self {
            data: data.target("digit")?,
            splits: settings.trials(1).min(5),
            published_nodes: if settings.quick { 5 } else { 200 },
        })
    }

    pub fn by_published_rule(&self, draw: &str) -> Result<Vec<Trial>> {
        let nodes = self.published_nodes;
        self.run(&format!("nodes = {nodes}, rule = published, draw = {draw}"))
    }

    pub fn run(&self, options: &str) -> Result<Vec<Trial>> {
        each("digits", self.splits, |split| {
            let (training, test) = fold(&self.data, 0, 5, split as u64)?;
            grow(options, &training, &test, split)
        })
    }
}
