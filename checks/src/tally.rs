//! Counts bounds that were met and missed, and a few statistics for reporting.

#[derive(Default)]
pub struct Tally {
    passed: usize,
    missed: Vec<String>,
}

impl Tally {
    pub fn require(&mut self, holds: bool, claim: impl Into<String>) {
        if holds { self.passed += 1 } else { self.missed.push(claim.into()) }
    }

    pub fn finish(self) -> anyhow::Result<()> {
        self.missed.iter().for_each(|claim| println!("MISSED: {claim}"));
        println!("\n{} passed, {} failed", self.passed, self.missed.len());
        anyhow::ensure!(self.missed.is_empty(), "some figures missed their bounds");
        Ok(())
    }
}

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

pub fn standard_error(values: &[f64]) -> f64 {
    let (centre, count) = (mean(values), values.len() as f64);
    (values.iter().map(|value| (value - centre).powi(2)).sum::<f64>() / (count * (count - 1.0)))
        .sqrt()
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    0.5 * (values[values.len() / 2] + values[(values.len() - 1) / 2])
}

/// "0.871 ± 0.004", with the standard error.
pub fn with_error(values: &[f64], decimals: usize) -> String {
    format!("{:.decimals$} ± {:.decimals$}", mean(values), standard_error(values))
}
