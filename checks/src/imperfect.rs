//! Whether a slope's interval holds when its input is partly missing, or measured with error.

use crate::tally::Tally;
use anyhow::{Context, Result};
use rayon::prelude::*;
use rvfl::{Data, Model};
use rvfl_examples::Simulator;

/// Each formula, its slope, and whether it allows for the fault.
const FORMULAS: [(&str, &str, bool); 4] = [
    ("bf(y ~ mi(x)) + bf(x | mi() ~ 1)", "bsp_y_mix", true),
    ("y ~ x", "b[x]", false),
    ("y ~ me(w, 0.7)", "bsp_mew", true),
    ("y ~ w", "b[w]", false),
];
/// Of 90% intervals: over two standard errors below, for 200 tables.
const LEAST_COVERAGE: f64 = 0.85;

/// The slope is 1. A third of `x` is missing, mostly where `y` is high, and `w` is `x` with an error of sd 0.7.
fn table(seed: u64) -> Result<Data> {
    let mut random = Simulator::new(seed);
    let row = |_| {
        let x = random.normal();
        let y = x + random.normal();
        [if 2.0 * y + random.logistic() > 1.5 { f64::NAN } else { x }, x + 0.7 * random.normal(), y]
    };
    Ok(Data::from_rows(["x", "w", "y"], (0..150).map(row))?)
}

pub fn run(tables: u64, tally: &mut Tally) -> Result<()> {
    println!("| formula | coverage | fits that failed their checks |\n|---|---:|---:|");
    for (formula, slope, is_right) in FORMULAS {
        let model = Model::formula(formula, "gaussian", &[])?;
        let trial = |seed: u64| {
            let summary = model.fit(&table(seed)?)?.summary();
            let found = summary.parameter(slope).context(slope)?;
            Ok([found.q05 <= Some(1.0) && Some(1.0) <= found.q95, summary.diagnostics.has_failed()])
        };
        let trials: Vec<[bool; 2]> =
            (0..tables).into_par_iter().map(trial).collect::<Result<_>>()?;
        let [covered, failed] = [0, 1].map(|part| trials.iter().filter(|own| own[part]).count());
        let coverage = covered as f64 / tables as f64;
        println!("| `{formula}` | {coverage:.3} | {failed} |");
        tally.require(
            (coverage >= LEAST_COVERAGE) == is_right,
            format!("`{formula}` covers only if it allows for the fault"),
        );
    }
    Ok(())
}
