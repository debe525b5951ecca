//! Formulas. Each becomes model text once it has seen a table, and is then fitted as any other model.

use super::{Kind, Model, Resolved};
use crate::resolved::FORMULA;
use crate::{Data, Result, Warning};
use rvfl_formula::{Compiled, Formula};

impl Model {
    /// A formula in brms's syntax, with the name of its `family`. Its default priors scale with the table that it is fitted to,
    /// and each of the `priors` replaces one.
    ///
    /// ```
    /// # fn main() -> rvfl::Result<()> {
    /// # let rows = (0..60).map(|i| [f64::from(i % 6), f64::from(i / 6), f64::from(2 * (i / 6) + i % 6 + i * i % 7)]);
    /// # let data = rvfl::Data::from_rows(["child", "age", "height"], rows)?;
    /// let model = rvfl::Model::formula("height ~ age + (1 | child)", "gaussian", &["sigma ~ HalfNormal(5)"])?;
    /// let slope = model.fit(&data)?.summary().parameter("b[age]").unwrap().mean;
    /// assert!((slope - 2.0).abs() < 0.3);
    /// # Ok(()) }
    /// ```
    pub fn formula(text: &str, family: &str, priors: &[&str]) -> Result<Self> {
        let formula = Formula::parse(text, family, priors)?;
        Ok(Self {
            name: FORMULA.into(),
            source: formula.heading() + "\n",
            kind: Kind::Formula(formula.into()),
        })
    }

    /// The model's text on this table: what a formula stands for, or the preset that `auto` or `series` would fit.
    pub fn source_for(&self, data: &Data) -> Result<String> {
        let (model, data, _) = self.compiled(data)?;
        Ok(model.resolve(&data, &crate::Options::new())?.0.source)
    }

    /// A formula as the model that it stands for, with the rows that it fits and a warning of any others. Any other model is itself.
    pub(crate) fn compiled(&self, data: &Data) -> Result<(Self, Data, Option<Warning>)> {
        let Kind::Formula(formula) = &self.kind else {
            return Ok((self.clone(), self.reread(data)?, None));
        };
        let Compiled { source, data, warning } = formula.compile(data)?;
        let model = Self::from(Resolved::parse(FORMULA, &source)?);
        let data = model.reread(&data)?;
        Ok((model, data, warning))
    }

    pub(crate) fn is_formula(&self) -> bool {
        matches!(self.kind, Kind::Formula(_))
    }
}
