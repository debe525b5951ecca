//! Seeded random numbers for making up data, and a comparison with what made it.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

/// A source of made-up data.
pub struct Simulator(Xoshiro256PlusPlus);

impl Simulator {
    pub fn new(seed: u64) -> Self {
        Self(Xoshiro256PlusPlus::seed_from_u64(seed))
    }

    pub fn normal(&mut self) -> f64 {
        self.0.sample(StandardNormal)
    }

    pub fn logistic(&mut self) -> f64 {
        let chance: f64 = self.0.sample(rand_distr::Open01);
        (chance / (1.0 - chance)).ln()
    }

    pub fn chance(&mut self, probability: f64) -> bool {
        self.0.random_bool(probability)
    }

    pub fn poisson(&mut self, rate: f64) -> f64 {
        self.0.sample(rand_distr::Poisson::new(rate).expect("the rate is positive"))
    }

    pub fn uniform(&mut self, low: f64, high: f64) -> f64 {
        self.0.random_range(low..high)
    }

    /// `count` values, uniform between the two ends.
    pub fn uniforms(&mut self, count: usize, low: f64, high: f64) -> Vec<f64> {
        (0..count).map(|_| self.uniform(low, high)).collect()
    }
}

/// A table with one input `t` and the target `y`.
pub fn curve(inputs: &[f64], target: impl FnMut(f64) -> f64) -> rvfl::Result<rvfl::Data> {
    let targets: Vec<f64> = inputs.iter().copied().map(target).collect();
    rvfl::Data::new().column("t", inputs)?.column("y", targets)?.target("y")
}

/// Prints estimates beside the values that made the data, and panics if one is four sds away.
pub fn show(fit: &rvfl::Fit, truths: &[(&str, f64)]) {
    let summary = fit.summary();
    for &(name, truth) in truths {
        let found = summary.parameter(name).expect("the model has this parameter");
        let (mean, sd) = (found.mean, found.sd.unwrap_or(0.0));
        println!("{name:14} {mean:8.3} ± {sd:.3}; the truth is {truth}");
        assert!((mean - truth).abs() <= 4.0 * sd, "{name} is far from the truth");
    }
    fit.warnings().iter().for_each(|warning| println!("warning: {warning}"));
}
