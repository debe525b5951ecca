//! One function from the posterior, with its gradient by the inputs.

use super::JointDraws;
use super::forecast::Subject;
use crate::{Data, Fit, Result};
use rvfl_data::{Table, Values};
use rvfl_model::features::Coding;

/// As a share of an input's range. Central differences then keep about nine digits.
const STEP: f64 = 1e-6;

/// One draw of the function, which can be evaluated anywhere, as Thompson sampling needs.
///
/// ```
/// # fn main() -> rvfl::Result<()> {
/// # let rows = (0..50).map(|i| [f64::from(i), f64::from(2 * i + i % 3)]);
/// # let model = rvfl::Model::parse("data dose; a ~ Flat(); b ~ Flat(); observe y ~ Normal(a + b * dose, 1);")?;
/// # let fit = model.fit(&rvfl::Data::from_rows(["dose", "level"], rows)?.target("level")?)?;
/// let function = fit.draw_function(7)?;
/// let here = rvfl::Data::new().column("dose", [20.0])?;
/// assert!((function.at(&here)?[0] - 41.0).abs() < 1.0);
/// assert!((function.slopes("dose", &here)?[0] - 2.0).abs() < 0.1);
/// # Ok(()) }
/// ```
#[derive(Debug, Clone)]
pub struct DrawnFunction {
    draw: JointDraws,
    subject: Subject,
}

impl Fit {
    /// One draw of what [`Self::predict_mean`] predicts.
    pub fn draw_function(&self, seed: u64) -> Result<DrawnFunction> {
        Ok(DrawnFunction { subject: self.mean_subject()?, draw: self.joint_draws(1, seed)? })
    }

    /// One draw of a `let`, as [`Self::predict_value`] names it.
    pub fn draw_value(&self, name: &str, seed: u64) -> Result<DrawnFunction> {
        Ok(DrawnFunction { subject: self.value_subject(name)?, draw: self.joint_draws(1, seed)? })
    }

    /// A column's least and greatest training value, if a map reads its numbers.
    pub(super) fn encoded_range(&self, column: &str) -> Option<[f64; 2]> {
        let inputs = self.schema().maps.iter().flat_map(|map| &map.encoder.inputs);
        inputs.filter(|input| input.name == column).find_map(|input| match input.coding {
            Coding::Number { range, .. } => Some(range),
            _ => None,
        })
    }

    /// How far a column's numbers ranged in training, or else their size.
    fn reach_of(&self, column: &str) -> Option<f64> {
        self.encoded_range(column)
            .map(|[least, most]| most - least)
            .or_else(|| Some(self.0.record.conventions.columns.get(column)?.largest))
            .filter(|own| own.is_normal())
    }
}

impl DrawnFunction {
    /// Its value at each row.
    pub fn at(&self, data: &Data) -> Result<Vec<f64>> {
        self.values(&self.draw.fit.table_of(data)?)
    }

    /// Its derivative by one column of numbers at each row, by finite differences. A step in the
    /// function, as some nodes of `rvfl(x)` have, adds nothing.
    pub fn slopes(&self, column: &str, data: &Data) -> Result<Vec<f64>> {
        let table = self.draw.fit.table_of(data)?;
        self.slopes_from(column, &table, &self.values(&table)?)
    }

    /// For each row, its [slopes](Self::slopes) by these columns.
    pub fn gradients(&self, columns: &[&str], data: &Data) -> Result<Vec<Vec<f64>>> {
        let table = self.draw.fit.table_of(data)?;
        let values = self.values(&table)?;
        let slopes = columns
            .iter()
            .map(|own| self.slopes_from(own, &table, &values))
            .collect::<Result<Vec<_>>>()?;
        Ok((0..table.len()).map(|row| slopes.iter().map(|own| own[row]).collect()).collect())
    }

    fn values(&self, table: &Table) -> Result<Vec<f64>> {
        let values = self.draw.of(table, self.subject)?.concat();
        match values.iter().position(|value| !value.is_finite()) {
            Some(row) => rvfl_core::fail!(
                Numerical,
                "this draw of the function is undefined in {}",
                table.place(row)
            ),
            None => Ok(values),
        }
    }

    fn slopes_from(&self, column: &str, table: &Table, values: &[f64]) -> Result<Vec<f64>> {
        /// Where a smooth function is flat enough for its two sides to differ so much, either will do.
        const JUMP: f64 = 10.0;
        let (fit, position) = (&self.draw.fit, table.position(column)?);
        fit.require_independent_rows("a slope")?;
        let numbers = table.complete(column).and_then(|_| table.numbers(column))?;
        if fit.levels_of(&table.columns[position].name).is_some() {
            rvfl_core::fail!(Usage, "the model reads `{column}` as labels, so it has no slope");
        }
        let reach = fit.reach_of(&table.columns[position].name).unwrap_or(1.0);
        let side = |sign: f64| -> Result<Vec<f64>> {
            let moved: Vec<f64> =
                numbers.iter().map(|own| own + sign * STEP * reach.max(STEP * own.abs())).collect();
            let beside = self.values(&table.with_values(position, Values::from(moved.clone())))?;
            Ok((0..table.len())
                .map(|row| (beside[row] - values[row]) / (moved[row] - numbers[row]))
                .collect())
        };
        // At the edge of where the model is defined, as under a square root, one side must do.
        let (left, right) = match (side(-1.0), side(1.0)) {
            (Ok(left), Ok(right)) => (left, right),
            (Ok(only), Err(_)) | (Err(_), Ok(only)) => return Ok(only),
            (Err(error), _) => return Err(error),
        };
        let slope = |(left, right): (f64, f64)| match () {
            () if left.abs() > JUMP * right.abs() => right,
            () if right.abs() > JUMP * left.abs() => left,
            () => 0.5 * (left + right),
        };
        Ok(left.into_iter().zip(right).map(slope).collect())
    }
}
