//! Tables from matrices and slices, whose columns have no names of their own.

use crate::Data;
use rvfl_core::{Result, fail};

fn names(count: usize) -> impl Iterator<Item = String> {
    (0..count).map(|column| format!("x{column}"))
}

impl Data {
    /// A table of numbers in row-major order, with its `columns` named `x0`, `x1` and so on.
    ///
    /// ```
    /// # fn main() -> rvfl_core::Result<()> {
    /// # use rvfl_data as rvfl;
    /// let data = rvfl::Data::from_matrix(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0], 2)?.with_target([0.1, 0.4, 0.2])?;
    /// assert_eq!(data.names(), ["x0", "x1", "y"]);
    /// assert_eq!(data.numbers("x1")?, [2.0, 4.0, 6.0]);
    /// # Ok(()) }
    /// ```
    pub fn from_matrix(values: &[f64], columns: usize) -> Result<Self> {
        if columns == 0 || !values.len().is_multiple_of(columns) {
            fail!(Data, "{} values do not fill rows of {columns} columns", values.len());
        }
        crate::check_width(columns)?;
        Self::from_rows(names(columns), values.chunks(columns))
    }

    /// As [`Self::from_matrix`], from a slice for each row.
    pub fn from_slices(rows: impl IntoIterator<Item = impl AsRef<[f64]>>) -> Result<Self> {
        let mut rows = rows.into_iter().peekable();
        Self::from_rows(names(rows.peek().map_or(0, |first| first.as_ref().len())), rows)
    }

    /// As [`Self::from_matrix`], from an array in any memory order.
    #[cfg(feature = "ndarray")]
    pub fn from_ndarray(matrix: ndarray::ArrayView2<'_, f64>) -> Result<Self> {
        let mut columns = names(matrix.ncols()).zip(matrix.columns());
        columns.try_fold(Self::new(), |data, (name, values)| data.column(name, values.to_vec()))
    }

    /// Adds these numbers as the column `y`, and makes that the target.
    pub fn with_target(
        self,
        values: impl IntoIterator<Item = impl std::borrow::Borrow<f64>>,
    ) -> Result<Self> {
        self.column("y", values.into_iter().map(|value| *value.borrow()).collect::<Vec<_>>())?
            .target("y")
    }
}
