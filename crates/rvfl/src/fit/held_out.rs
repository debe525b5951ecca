//! The fitted model's error on its training rows, each left out in turn.

use super::{Fit, Record};
use crate::{Data, Effort, HeldOutError, Result};
use rvfl_core::stats::{Running, evenly_spaced};
use rvfl_data::{Source, Table};
use rvfl_model::distribution::Distribution;

impl Fit {
    /// On a `sample` of the training rows. A model that cannot leave rows out goes without.
    pub(crate) fn with_held_out_error(
        self,
        sample: &Data,
        linear: Option<f64>,
        effort: Effort,
    ) -> Self {
        // An RMSE from the larger number is right to about 1%.
        let most = if effort == Effort::Quick { 1_000 } else { 4_000 };
        let rows = sample.with_table(sample.head().take(evenly_spaced(sample.head().len(), most)));
        match self.held_out_error(&rows, linear) {
            Ok(error) => {
                self.with_record(Record { held_out: Some(error), ..self.0.record.clone() })
            }
            Err(_) => self,
        }
    }

    /// On a `sample` of the training rows, if the likelihood is robust and they can be left out.
    pub(crate) fn with_outliers_counted(self, sample: &Table) -> Self {
        /// They give the share to about half a per cent.
        const JUDGED_ROWS: usize = 2_000;
        let is_robust = matches!(&self.program().observations[..], [only] if Distribution::new(&only.law).is_some_and(|own| own.is_robust()));
        let rows = sample.take(evenly_spaced(sample.len(), JUDGED_ROWS));
        match (is_robust && self.leaving_out().is_ok()).then(|| self.count_outliers(&rows)) {
            Some(Ok(count)) => self.with_record(Record {
                outliers: Some([count, rows.len()]),
                ..self.0.record.clone()
            }),
            _ => self,
        }
    }

    fn held_out_error(&self, rows: &Data, linear: Option<f64>) -> Result<HeldOutError> {
        let prediction = self.leaving_out()?.predict(rows)?;
        let (observed, weights) = (self.observations(rows)?, self.row_weights(rows)?);
        let is_log_loss = !self.predicts_numbers();
        let [fitted, constant]: [Vec<f64>; 2] = if is_log_loss {
            let mut shares = vec![0.0; self.classes().len()];
            let total: f64 = weights.iter().sum();
            observed
                .iter()
                .zip(&weights)
                .for_each(|(&class, weight)| shares[class as usize] += weight / total);
            let loss = |(&class, chances): (&f64, &Vec<f64>)| -chances[class as usize].ln();
            [
                observed.iter().zip(prediction.probabilities()?).map(loss).collect(),
                observed.iter().zip(std::iter::repeat(&shares)).map(loss).collect(),
            ]
        } else {
            let centre = weighted(&observed, &weights).mean;
            let loss = |(y, point): (&f64, f64)| (y - point).powi(2);
            [
                observed.iter().zip(prediction.points()?).map(loss).collect(),
                observed.iter().zip(std::iter::repeat(centre)).map(loss).collect(),
            ]
        };
        Ok(summarised(is_log_loss, [fitted, constant], &weights, linear))
    }

    /// From `splits`, each of which is a fit, the rows that it saw and the later ones that it forecasts.
    pub(crate) fn with_forward_error(self, splits: &[(Fit, Data, Data)]) -> Result<Self> {
        let (mut fitted, mut constant, mut weights) = (Vec::new(), Vec::new(), Vec::new());
        for (fit, earlier, later) in splits {
            let centre = weighted(&fit.observations(earlier)?, &fit.row_weights(earlier)?).mean;
            for (y, point) in
                fit.observations(later)?.into_iter().zip(fit.predict(later)?.points()?)
            {
                fitted.push((y - point).powi(2));
                constant.push((y - centre).powi(2));
            }
            weights.extend(fit.row_weights(later)?);
        }
        let mut error = summarised(false, [fitted, constant], &weights, None);
        error.is_forward = true;
        Ok(self.with_record(Record { held_out: Some(error), ..self.0.record.clone() }))
    }
}

/// From each row's loss under the fit, and under a constant.
fn summarised(
    is_log_loss: bool,
    losses: [Vec<f64>; 2],
    weights: &[f64],
    linear: Option<f64>,
) -> HeldOutError {
    let [fitted, constant] = losses.map(|losses| weighted(&losses, weights));
    let reported = |loss: f64| if is_log_loss { loss } else { loss.sqrt() };
    let error_of_mean = (fitted.variance() / weights.len() as f64).sqrt();
    let standard_error = reported(fitted.mean + error_of_mean) - reported(fitted.mean);
    HeldOutError::new(
        is_log_loss,
        weights.len(),
        [reported(fitted.mean), standard_error, reported(constant.mean)],
        linear,
    )
}

fn weighted(values: &[f64], weights: &[f64]) -> Running {
    let mut running = Running::default();
    values
        .iter()
        .zip(weights)
        .filter(|(value, _)| !value.is_nan())
        .for_each(|(&value, &weight)| running.add(value, weight));
    running
}
