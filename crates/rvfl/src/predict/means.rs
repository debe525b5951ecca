//! Predicted means alone, without the cost of their uncertainty.

use super::{Purpose, Subject};
use crate::{Fit, Result};
use rvfl_data::Table;
use rvfl_lang::NodeId;
use rvfl_model::eval::{Evaluator, Frame, Space};
use rvfl_model::number::Array;
use rvfl_model::plan::degree;
use rvfl_model::schema::Schema;

#[derive(Debug, Clone)]
pub(crate) struct Means {
    pub fit: Fit,
    target: usize,
    shortcut: Option<Shortcut>,
}

/// The centre of a symmetric likelihood, which is linear in the parameters. Its mean is then its value
/// at their means.
#[derive(Debug, Clone)]
struct Shortcut {
    centre: NodeId,
    parameters: Vec<Array>,
    /// Without the features that only carry doubt, whose weights have a mean of zero.
    schema: Schema,
}

impl Means {
    pub fn new(fit: &Fit, target: usize) -> Self {
        let program = fit.program();
        let all: Vec<usize> = (0..program.parameters.len()).collect();
        let shortcut = |centre| {
            let parameters = fit.parameter_means(target);
            let means: Vec<f64> = parameters.iter().flat_map(Array::values).copied().collect();
            let schema = super::forecast::pruned(fit.plan(), |coordinate| means[coordinate] != 0.0);
            Shortcut { centre, parameters, schema: schema.unwrap_or_else(|| fit.schema().clone()) }
        };
        Self {
            fit: fit.clone(),
            target,
            shortcut: fit
                .centre(target)
                .filter(|&node| degree(program, node, &all) <= 1)
                .map(shortcut),
        }
    }

    /// As [`crate::Prediction::points`].
    pub fn of(&self, table: &Table) -> Result<Vec<f64>> {
        let fit = &self.fit;
        if let Some(Shortcut { centre, parameters, schema }) = &self.shortcut {
            let frame = Frame::bind(fit.program(), schema, table, &[*centre], Space::Model)?;
            let values =
                Evaluator::new(fit.program(), &frame, parameters, Space::Model).value(*centre);
            let is_familiar = !(0..table.len()).any(|row| frame.has_new_level(row))
                && !fit.redescribed(table).contains(&true);
            if is_familiar && values.values().iter().all(|value| value.is_finite()) {
                let restored = |row: usize| {
                    fit.0
                        .record
                        .support
                        .nearest(schema.targets[self.target].scale.restore(values.at(row, 0, 0)))
                };
                return Ok((0..table.len()).map(restored).collect());
            }
        }
        Ok(fit
            .forecast(table, Subject::Target(self.target), Purpose::Marginal)?
            .iter()
            .map(super::Predictive::point)
            .collect())
    }

    /// For each row, the probability of each class.
    pub fn probabilities(&self, table: &Table) -> Result<Vec<Vec<f64>>> {
        let rows = self.fit.forecast(table, Subject::Target(self.target), Purpose::Marginal)?;
        Ok(rows
            .iter()
            .map(|row| row.class_probabilities(self.fit.schema().targets[self.target].event))
            .collect())
    }
}
