//! The named arrays that hold a fit's numbers.

use crate::format::{MISFIT, Read};
use rvfl_linalg::{Gram, Matrix, Moments};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use std::collections::BTreeMap;

#[derive(Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Arrays(BTreeMap<String, Array>);

/// Little-endian numbers, column after column.
#[derive(Serialize, Deserialize)]
struct Array {
    shape: [usize; 2],
    /// Whether each column starts at the diagonal, with zeros above it.
    lower: bool,
    /// 8, or 4 where single precision loses nothing.
    bytes_each: usize,
    data: ByteBuf,
}

/// Even an array without entries has no side longer than this.
const LONGEST_SIDE: usize = 1 << 24;

impl Arrays {
    pub fn put(&mut self, name: impl Into<String>, matrix: &Matrix) {
        let lower = matrix.is_lower_triangular();
        let is_single = matrix.values().iter().all(|&value| f64::from(value as f32) == value);
        let bytes_each = if is_single { 4 } else { 8 };
        let mut data = Vec::with_capacity(matrix.values().len() * bytes_each);
        for (col, entries) in matrix.columns().enumerate() {
            let entries = entries[if lower { col } else { 0 }..].iter();
            match is_single {
                true => data.extend(entries.flat_map(|&value| (value as f32).to_le_bytes())),
                false => data.extend(entries.flat_map(|value| value.to_le_bytes())),
            }
        }
        self.0.insert(
            name.into(),
            Array { shape: [matrix.rows(), matrix.cols()], lower, bytes_each, data: data.into() },
        );
    }

    pub fn put_column(&mut self, name: impl Into<String>, values: &[f64]) {
        self.put(name, &Matrix::column(values.to_vec()));
    }

    pub fn put_indices(&mut self, name: impl Into<String>, indices: &[usize]) {
        self.put(name, &Matrix::column(indices.iter().map(|&index| index as f64).collect()));
    }

    /// As `PREFIX.means`, `.scatter`, `.within` and `.cross`. Its weight is for the manifest.
    pub fn put_gram(&mut self, prefix: &str, gram: &Gram) {
        self.put_column(format!("{prefix}.means"), gram.dense.means());
        self.put(format!("{prefix}.scatter"), gram.dense.scatter());
        self.put(format!("{prefix}.within"), &gram.within_levels);
        self.put(format!("{prefix}.cross"), &gram.cross);
    }

    pub fn take_indices(&mut self, name: &str) -> Read<Vec<usize>> {
        Ok(self.take_column(name)?.into_iter().map(|index| index as usize).collect())
    }

    pub fn take_gram(&mut self, prefix: &str, weight: f64) -> Read<Gram> {
        let means = self.take_column(&format!("{prefix}.means"))?;
        let dense = Moments::from_parts(weight, means, self.take(&format!("{prefix}.scatter"))?);
        Ok(Gram {
            dense: dense.ok_or(MISFIT)?,
            within_levels: self.take(&format!("{prefix}.within"))?,
            cross: self.take(&format!("{prefix}.cross"))?,
        })
    }

    pub fn take(&mut self, name: &str) -> Read<Matrix> {
        let Array { shape: [rows, cols], lower, bytes_each, data } =
            self.0.remove(name).ok_or(format!("it has no array `{name}`"))?;
        let misshapen = || Err(format!("the entries of `{name}` do not fill its shape").into());
        if rows.max(cols) > LONGEST_SIDE || lower && rows != cols {
            return misshapen();
        }
        let count = if lower { rows * (rows + 1) / 2 } else { rows * cols };
        let values: Vec<f64> = match bytes_each {
            4 => data.as_chunks().0.iter().map(|&own| f64::from(f32::from_le_bytes(own))).collect(),
            8 => data.as_chunks().0.iter().map(|&own| f64::from_le_bytes(own)).collect(),
            _ => return misshapen(),
        };
        match values.len() == count {
            true if lower => Ok(Matrix::from_lower_triangle(rows, &values)),
            true => Ok(Matrix::new(rows, cols, values)),
            false => misshapen(),
        }
    }

    pub fn take_column(&mut self, name: &str) -> Read<Vec<f64>> {
        Ok(self.take(name)?.into_values())
    }
}
