//! Finds the statement, and the row, behind a density that is not finite.

use super::{Density, differentiate};
use rvfl_core::Error;
use rvfl_linalg::Matrix;
use rvfl_model::plan::Term;

impl Density<'_> {
    /// An error that names the statement whose density or gradient is not finite at one of `points`.
    pub fn blame(&self, points: &Matrix, when: &str) -> Error {
        for term in &self.plan.terms {
            let evaluation =
                differentiate(points, |points| self.sum(&points, |own| own.site == term.site));
            let Some(point) = (0..points.cols()).find(|&point| !evaluation.is_finite(point)) else {
                continue;
            };
            let place = self.failing_row(term, &points.pick_cols(&[point]));
            let place =
                place.map_or_else(String::new, |row| format!(" for {}", self.table.place(row)));
            return Error::Numerical(format!(
                "`{}` has no finite log density and gradient{place} {when}; check that its scales are positive and its values possible",
                term.statement
            ).into());
        }
        Error::Numerical(format!(
            "the log density overflowed {when}; the posterior may be improper, so try tighter priors"
        ).into())
    }

    fn failing_row(&self, term: &Term, point: &Matrix) -> Option<usize> {
        let parameters = self.plan.layout.arrays(point);
        let entries = self.entries(term, &mut self.evaluator(term, &parameters));
        let position = entries.values().iter().position(|value| !value.is_finite())?;
        term.is_by_row().then_some(position % entries.dims[0])
    }
}
