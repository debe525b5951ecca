//! The named arrays that hold a fit's numbers.

use crate::format::{MISFIT, Read};
use rvfl_linalg::{Entry, Gram, Matrix, Moments, Sparse, SparseLower};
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

/// Even an array without entries has no side longer than this, or than its bytes.
const LONGEST_SIDE: usize = 1 << 24;

fn is_single(values: &[f64]) -> bool {
    values.iter().all(|&value| f64::from(value as f32) == value)
}

impl Arrays {
    pub fn put(&mut self, name: impl Into<String>, matrix: &Matrix) {
        let lower = matrix.is_lower_triangular();
        let is_single = is_single(matrix.values());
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

    /// As `PREFIX.places`, with the row and the column of each entry, and `.values`.
    pub fn put_sparse(&mut self, prefix: &str, entries: impl Iterator<Item = Entry>) {
        let (places, values): (Vec<[f64; 2]>, Vec<f64>) =
            entries.map(|(row, col, value)| ([row as f64, col as f64], value)).unzip();
        self.put(format!("{prefix}.places"), &Matrix::new(2, values.len(), places.concat()));
        self.put_column(format!("{prefix}.values"), &values);
    }

    fn take_sparse(&mut self, prefix: &str, size: usize) -> Read<Sparse> {
        let places = self.take_indices(&format!("{prefix}.places"))?;
        let values = self.take_column(&format!("{prefix}.values"))?;
        let entries =
            places.as_chunks().0.iter().zip(&values).map(|(&[row, col], &value)| (row, col, value));
        Ok(Sparse::square(size, entries.collect())
            .filter(|_| places.len() == 2 * values.len())
            .ok_or(MISFIT)?)
    }

    /// As a sparse matrix, and `PREFIX.order`.
    pub fn put_factor(
        &mut self,
        prefix: &str,
        order: &[usize],
        entries: impl Iterator<Item = Entry>,
    ) {
        self.put_indices(format!("{prefix}.order"), order);
        self.put_sparse(prefix, entries);
    }

    pub fn take_factor(&mut self, prefix: &str) -> Read<SparseLower> {
        let order = self.take_indices(&format!("{prefix}.order"))?;
        let lower = self.take_sparse(prefix, order.len())?;
        Ok(SparseLower::from_parts(order, &lower).ok_or(MISFIT)?)
    }

    /// The rows that single precision holds exactly go in `NAME.single`, and the others in `.double`. `.double_rows` says
    /// where those belong.
    pub fn put_by_rows(&mut self, name: &str, matrix: &Matrix) {
        let (single, double): (Vec<usize>, Vec<usize>) =
            (0..matrix.rows()).partition(|&row| is_single(&matrix.row(row)));
        self.put(format!("{name}.single"), &matrix.pick_rows(&single));
        self.put(format!("{name}.double"), &matrix.pick_rows(&double));
        self.put_indices(format!("{name}.double_rows"), &double);
    }

    pub fn take_by_rows(&mut self, name: &str) -> Read<Matrix> {
        let (single, double) =
            (self.take(&format!("{name}.single"))?, self.take(&format!("{name}.double"))?);
        let double_rows = self.take_indices(&format!("{name}.double_rows"))?;
        let count = single.rows() + double.rows();
        let is_sound = single.cols() == double.cols()
            && double_rows.len() == double.rows()
            && double_rows.is_sorted_by(|a, b| a < b)
            && double_rows.iter().all(|row| *row < count);
        let source = |row: usize| {
            double_rows
                .binary_search(&row)
                .map_or_else(|before| row - before, |position| single.rows() + position)
        };
        Ok(is_sound
            .then(|| {
                Matrix::stacked(&[&single, &double])
                    .pick_rows(&(0..count).map(source).collect::<Vec<_>>())
            })
            .ok_or(MISFIT)?)
    }

    pub fn names(&self) -> Vec<String> {
        self.0.keys().cloned().collect()
    }

    /// As `PREFIX.means`, `.scatter`, `.cross` and the sparse `.levels`. Its weight is for the manifest.
    pub fn put_gram(&mut self, prefix: &str, gram: &Gram) {
        self.put_column(format!("{prefix}.means"), gram.dense.means());
        self.put(format!("{prefix}.scatter"), gram.dense.scatter());
        self.put_sparse(&format!("{prefix}.levels"), gram.sparse.entries());
        self.put(format!("{prefix}.cross"), &gram.cross);
    }

    pub fn take_indices(&mut self, name: &str) -> Read<Vec<usize>> {
        Ok(self.take_column(name)?.into_iter().map(|index| index as usize).collect())
    }

    pub fn take_gram(&mut self, prefix: &str, weight: f64) -> Read<Gram> {
        let means = self.take_column(&format!("{prefix}.means"))?;
        let dense = Moments::from_parts(weight, means, self.take(&format!("{prefix}.scatter"))?);
        let cross = self.take(&format!("{prefix}.cross"))?;
        Ok(Gram {
            dense: dense.ok_or(MISFIT)?,
            sparse: self.take_sparse(&format!("{prefix}.levels"), cross.cols())?,
            cross,
        })
    }

    pub fn take(&mut self, name: &str) -> Read<Matrix> {
        let Array { shape: [rows, cols], lower, bytes_each, data } =
            self.0.remove(name).ok_or(format!("it has no array `{name}`"))?;
        let misshapen = || Err(format!("the entries of `{name}` do not fill its shape").into());
        if rows.max(cols) > LONGEST_SIDE.max(data.len()) || lower && rows != cols {
            return misshapen();
        }
        let count =
            if lower { rows.saturating_mul(rows + 1) / 2 } else { rows.saturating_mul(cols) };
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
