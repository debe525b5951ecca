//! Friedman's (1991) first function of ten inputs, with heavy-tailed noise.

use anyhow::Result;
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use rand_distr::StudentT;
use std::f64::consts::PI;
use std::io::{BufWriter, Write};
use std::path::Path;

pub const NAMES: [&str; 11] = ["x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "y"];

pub fn rows(count: usize, seed: u64) -> impl Iterator<Item = [f64; 11]> {
    let mut rng = SmallRng::seed_from_u64(seed);
    let noise = StudentT::new(4.0).expect("4 is positive");
    (0..count).map(move |_| {
        let mut row: [f64; 11] = rng.random();
        let [a, b, c, d, e, ..] = row;
        let mean = 10.0 * (PI * a * b).sin() + 20.0 * (c - 0.5).powi(2) + 10.0 * d + 5.0 * e;
        row[10] = mean + rng.sample(noise);
        row
    })
}

pub fn write(count: usize, seed: u64, path: &Path) -> Result<()> {
    let mut out = BufWriter::new(std::fs::File::create(path)?);
    writeln!(out, "{}", NAMES.join(","))?;
    for row in rows(count, seed) {
        let (target, inputs) = row.split_last().expect("a row has a target");
        inputs.iter().try_for_each(|input| write!(out, "{},", (input * 1e6).round() / 1e6))?;
        writeln!(out, "{}", (target * 1e4).round() / 1e4)?;
    }
    Ok(out.flush()?)
}
