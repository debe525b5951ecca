//! Format version 2, frozen: where it differs from version 3. It saved a sample of rows in place of the inputs'
//! relevance, and only the text of its warnings.

use super::v3::{Arrays, Common, Table};
use super::{MISFIT, Read, consistency, migration};
use crate::Fit;
use rvfl_lang::Registry;
use serde::Deserialize;

#[derive(Deserialize)]
struct Body {
    manifest: Manifest,
    arrays: Arrays,
}

#[derive(Deserialize)]
struct Manifest {
    #[serde(flatten)]
    common: Common,
    warnings: Vec<String>,
    sample: Table,
}

pub fn read(bytes: &[u8], registry: &Registry) -> Read<Fit> {
    let Body { manifest, mut arrays } = ciborium::from_reader(bytes)?;
    let (model, plan, mut record) = manifest.common.convert(registry, &mut arrays)?;
    record.warnings = migration::warnings(manifest.warnings);
    let sample = Some(manifest.sample.convert("sample", &mut arrays)?)
        .filter(rvfl_data::Table::is_consistent)
        .ok_or(MISFIT)?;
    migration::complete(&mut record, sample, model.baseline.is_some());
    consistency::fit(model, plan, record)
}
