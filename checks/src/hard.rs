//! Textbook posteriors with several modes, a funnel or a long tail, against their known answers.

use crate::tally::Tally;
use anyhow::{Context, Result};
use rvfl::{Data, Engine, Model, Options, WarningKind};
use std::path::Path;

/// A parameter's mean, sd and 5% and 95% quantiles, as far as they are known.
struct Known {
    data: &'static str,
    parameter: &'static str,
    values: [Option<f64>; 4],
}

/// `pastes` is exact, and the others are from long runs of NumPyro.
const KNOWN: [Known; 4] = [
    Known { data: "lynx", parameter: "period", values: [Some(9.62), Some(0.034), None, None] },
    Known {
        data: "pastes",
        parameter: "sd_batch",
        values: [Some(1.423), Some(0.910), Some(0.159), Some(3.058)],
    },
    Known {
        data: "grouse",
        parameter: "sd_location",
        values: [Some(0.52), Some(0.23), Some(0.09), None],
    },
    Known {
        data: "sleepstudy",
        parameter: "sd_slope",
        values: [Some(6.53), Some(1.50), None, None],
    },
];
/// In the known sd.
const TOLERANCES: [f64; 4] = [0.1, 0.1, 0.2, 0.2];
/// Each statistic's Monte Carlo error from one draw of a normal.
const ERRORS: [f64; 4] = [1.0, 0.71, 2.1, 2.1];

pub fn run(folder: &Path, seeds: u64, tally: &mut Tally) -> Result<()> {
    println!(
        "| data | parameter | engine | mean | sd | 5% | 95% | divergences |\n|---|---|---|---:|---:|---:|---:|---:|"
    );
    for Known { data: name, parameter, values } in KNOWN {
        let data = Data::from_csv(folder.join(format!("classic/{name}.csv")))?;
        let model =
            Model::from_file(format!("{}/classic/{name}.rvfl", env!("CARGO_MANIFEST_DIR")))?;
        let defaults = (0..seeds).map(|seed| Options::new().seed(seed));
        let by_nuts =
            defaults.clone().map(|own| own.engine(Engine::Nuts)).filter(|_| name == "sleepstudy");
        for options in defaults.chain(by_nuts) {
            let summary = model.fit_with(&data, &options)?.summary();
            let own = summary.parameter(parameter).context(parameter)?;
            let found =
                [Some(own.mean), own.sd, own.q05, own.q95].map(|own| own.unwrap_or(f64::NAN));
            let divergences = summary.diagnostics.divergences.unwrap_or(0);
            let [mean, sd, lower, upper] = found;
            println!(
                "| {name} | {parameter} | {} | {mean:.3} | {sd:.3} | {lower:.3} | {upper:.3} | {divergences} |",
                summary.diagnostics.engine
            );
            let size = own.effective_size.unwrap_or(f64::INFINITY);
            let is_near = |i: usize| {
                let allowed = TOLERANCES[i] + 2.0 * ERRORS[i] / size.sqrt();
                values[i]
                    .zip(values[1])
                    .is_none_or(|(known, sd)| (found[i] - known).abs() <= allowed * sd)
            };
            tally.require((0..4).all(is_near), format!("{name}: {parameter} is right"));
            // One sine leaves lynx's residuals autocorrelated, which is no fault of the engine.
            let is_due =
                |warning| name == "lynx" && WarningKind::of(warning) == WarningKind::Autocorrelated;
            tally.require(
                summary.warnings.iter().all(is_due),
                format!("{name} has no warning: {:?}", summary.warnings),
            );
            if name == "sleepstudy" {
                tally.require(divergences == 0, "sleepstudy has no divergence");
            }
        }
    }
    Ok(())
}
