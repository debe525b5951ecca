//! Public files exactly as they were published, against their known row counts and target means.

use crate::tally::{Tally, mean};
use anyhow::Result;
use rvfl::{Model, Reader};
use std::path::Path;

const FILES: [(&str, usize, &str, f64); 10] = [
    ("winequality-white.csv", 4898, "quality", 5.8779),
    ("housing.data", 506, "14", 22.5328),
    ("yacht_hydrodynamics.data", 308, "7", 10.4954),
    ("auto-mpg.data", 398, "1", 23.5146),
    ("airfoil_self_noise.dat", 1503, "6", 124.8359),
    ("Concrete_Data.xls", 1030, "Concrete compressive strength(MPa, megapascals) ", 35.8178),
    ("ENB2012_data.xlsx", 768, "Y1", 22.3072),
    ("AirQualityUCI.csv", 9357, "C6H6(GT)", 10.0831),
    ("airquality.csv", 153, "Ozone", 42.1293),
    ("exercise.csv", 90, "pulse", 99.7),
];
const CLEAN_TWINS: [(&str, &str); 3] = [
    ("housing.data", "boston.csv"),
    ("airfoil_self_noise.dat", "airfoil.csv"),
    ("Concrete_Data.xls", "concrete.csv"),
];

pub fn run(folder: &Path, tally: &mut Tally) -> Result<()> {
    let model = Model::parse(
        "let h = classic_rvfl(x, nodes = 50); beta[h] ~ Normal(0, 1); observe standardize(y) ~ Normal(dot(h, beta), 0.5);",
    )?;
    for (file, rows, target, expected) in FILES {
        let data =
            Reader::new().na(["-200"]).read(folder.join("as-saved").join(file))?.target(target)?;
        let found = mean(
            &data.numbers(target)?.into_iter().filter(|value| !value.is_nan()).collect::<Vec<_>>(),
        );
        println!(
            "{file}: {} rows, {} columns, target mean {found:.4}",
            data.rows()?,
            data.names().len()
        );
        tally.require(
            data.rows()? == rows && (found - expected).abs() < 1e-4,
            format!("{file} has {rows} rows and mean {expected}"),
        );
        let evidence = model.fit(&data)?.diagnostics().log_evidence;
        if let Some((_, twin)) = CLEAN_TWINS.iter().find(|(saved, _)| *saved == file) {
            let clean =
                model.fit(&crate::datasets::load(folder, twin)?)?.diagnostics().log_evidence;
            tally.require(
                evidence.zip(clean).is_some_and(|(a, b)| (a - b).abs() < 1e-6),
                format!("{file} fits like {twin}"),
            );
        }
    }
    Ok(())
}
