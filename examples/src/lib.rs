//! Seeded random numbers for making up data.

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
