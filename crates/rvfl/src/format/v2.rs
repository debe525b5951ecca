//! Format version 2, frozen: where it differs from version 3. It saved a sample of rows in place of the inputs'
//! relevance, only the text of its warnings, and a square block for each level in place of a sparse matrix.

use super::v3::{Arrays, Common, Table};
use super::{MISFIT, Read, consistency, migration};
use crate::Fit;
use rvfl_lang::Registry;
use rvfl_linalg::{Lower, Matrix, Sparse};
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
    upgrade(&mut arrays)?;
    let (model, plan, mut record) = manifest.common.convert(registry, &mut arrays)?;
    record.warnings = migration::warnings(manifest.warnings);
    let sample = Some(manifest.sample.convert("sample", &mut arrays)?)
        .filter(rvfl_data::Table::is_consistent)
        .ok_or(MISFIT)?;
    migration::complete(&mut record, sample, model.baseline.is_some());
    consistency::fit(model, plan, record)
}

/// Rewrites the arrays that version 3 has in another form.
fn upgrade(arrays: &mut Arrays) -> Read<()> {
    for name in arrays.names() {
        if name == "draws" {
            let draws = arrays.take(&name)?;
            arrays.put_by_rows(&name, &draws);
        } else if name == "sums.within" {
            let levels = Sparse::block_diagonal(&arrays.take(&name)?).ok_or(MISFIT)?;
            arrays.put_sparse("sums.levels", levels.entries());
        } else if name.starts_with("block") && name.ends_with(".levels") {
            let factor = inverses(&arrays.take(&name)?).ok_or(MISFIT)?;
            let lower = factor.entries().filter(|(row, col, _)| row >= col);
            arrays.put_factor(&name, &(0..factor.cols()).collect::<Vec<_>>(), lower);
        }
    }
    Ok(())
}

/// Of lower triangles that stand side by side.
fn inverses(blocks: &Matrix) -> Option<Sparse> {
    let side = blocks.rows();
    blocks.cols().is_multiple_of(side).then_some(())?;
    let mut inverses = Matrix::zeros(side, 0);
    for block in blocks.column_groups(side.max(1)) {
        inverses.append(
            Lower::new(Some(block).filter(Matrix::is_lower_triangular)?)
                .into_inverse()
                .matrix()
                .values(),
        );
    }
    Sparse::block_diagonal(&inverses)
}
