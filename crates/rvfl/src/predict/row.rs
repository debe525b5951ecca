//! One row's predictive mean, without the cost of a table or of its uncertainty.

use super::Means;
use crate::{Fit, Result};
use rvfl_core::fail;
use rvfl_data::{Column, Table};

/// Predicts rows of numbers one at a time, as a control loop or a server would.
///
/// ```
/// # fn main() -> rvfl::Result<()> {
/// let rows = (0..50).map(|i| [f64::from(i), f64::from(2 * i + i % 3)]);
/// let fit = rvfl::Model::auto().fit(&rvfl::Data::from_rows(["dose", "level"], rows)?.target("level")?)?;
/// let predictor = fit.row_predictor(["dose"])?;
/// assert!((predictor.mean(&[20.0])? - 41.0).abs() < 2.0);
/// # Ok(()) }
/// ```
#[derive(Debug, Clone)]
pub struct RowPredictor {
    means: Means,
    /// A row without its values.
    blank: Table,
}

impl Fit {
    /// For rows that hold these columns, in this order. They must include the [`Self::columns`] that
    /// predictions read.
    pub fn row_predictor(
        &self,
        columns: impl IntoIterator<Item = impl Into<String>>,
    ) -> Result<RowPredictor> {
        let (target, program) = (self.only_target()?, self.program());
        self.require_independent_rows("a prediction of one row")?;
        if program.row_column().is_some() {
            fail!(Model, "a model with a value for each row predicts only whole tables");
        }
        if !self.predicts_numbers() {
            fail!(Usage, "classes have probabilities, not a mean");
        }

        let mut blank = Table { places: vec![[1, 1]].into(), ..Table::default() };
        for name in columns.into_iter().map(Into::into) {
            if blank.columns.has_exactly(&name) {
                fail!(Usage, "the column `{name}` is listed twice");
            }
            blank.columns.push(Column::new(name, Vec::new().into()).into());
        }
        Ok(RowPredictor { means: Means::new(self, target), blank })
    }
}

impl RowPredictor {
    /// As [`Prediction::points`](crate::Prediction::points), with no warning of a row that is unlike
    /// those trained on. NaN is a missing value.
    pub fn mean(&self, row: &[f64]) -> Result<f64> {
        Ok(self.means.of(&self.table(row)?)?[0])
    }

    fn table(&self, row: &[f64]) -> Result<Table> {
        if row.len() != self.blank.columns.len() {
            fail!(
                Data,
                "the row has {} values, but there are {} column names",
                row.len(),
                self.blank.columns.len()
            );
        }
        if let Some(column) = row.iter().position(|value| value.is_infinite()) {
            fail!(
                Data,
                "column `{}` is infinite; write NaN for a missing value",
                self.blank.columns[column].name
            );
        }
        let columns = self
            .blank
            .columns
            .map(|position, own| own.with_values(vec![row[position]].into()).into());
        Ok(self.means.fit.with_typical_levels(Table {
            columns,
            places: self.blank.places.clone(),
            ..Table::default()
        }))
    }
}
