//! Finds the statement, and the row, behind a density that is not finite.

use super::{Density, Site, pointwise};
use crate::Error;
use crate::eval::Array;
use rvfl_lang::Law;
use rvfl_linalg::Matrix;

impl Density<'_> {
    /// An error that names the statement whose density or gradient is not finite at one of `points`.
    pub fn blame(&self, points: &Matrix, when: &str) -> Error {
        for &site in &self.sites {
            let evaluation = self.evaluate_sites(points, &[site]);
            let Some(point) = (0..points.cols()).find(|&point| !evaluation.is_finite(point)) else {
                continue;
            };
            let (statement, place) = match (site, &self.program.observation) {
                (Site::Prior(parameter), _) => {
                    (&self.program.parameters[parameter].statement, None)
                }
                (Site::Factor(factor), _) => (&self.program.factors[factor].statement, None),
                (Site::Observation, Some(observation)) => {
                    (&observation.statement, self.failing_row(&observation.law, points.col(point)))
                }
                (Site::Observation, None) => continue,
            };
            let place = place.map_or_else(String::new, |place| format!(" for {place}"));
            return Error::Numerical(format!(
                "`{statement}` has no finite log density and gradient{place} {when}; check that its scales are positive and its values possible"
            ));
        }
        Error::Numerical(format!(
            "the log density overflowed {when}; the posterior may be improper, so try tighter priors"
        ))
    }

    fn failing_row(&self, law: &Law, point: &[f64]) -> Option<String> {
        let parameters = self.layout.split(&Matrix::column(point.to_vec()));
        (0..self.blocks.len()).find_map(|block| {
            let rows = self.block(block);
            let mut operands = vec![Array::column(rows.observed.clone())];
            operands.extend(self.evaluator(&rows.frame, &parameters).values(&law.arguments()));
            let row =
                pointwise(law, &operands).values().iter().position(|value| !value.is_finite())?;
            Some(self.blocks[block].0.place(row))
        })
    }
}
