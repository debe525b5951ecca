//! Hands a fit to the ONNX writer, with the components that its own predictions average over.

use super::new_levels::Innovations;
use super::{Purpose, Subject};
use crate::{Fit, Result};
use rvfl_core::fail;
use rvfl_data::Notation;
use rvfl_model::field::Forecast;
use rvfl_onnx::{Export, Kind, Posterior};

impl Fit {
    /// An ONNX graph of the predictions, which needs nothing of this crate. It has an input for each of [`Self::columns`], of
    /// shape `[rows, 1]`: doubles for numbers, with NaN where one is missing, and strings for labels and ISO dates. Its outputs
    /// are `mean` and `sd`, or the `probabilities` of [`Self::classes`]. A level that training never saw gives NaN, and
    /// so does a time before a process's first or between its steps.
    pub fn to_onnx(&self) -> Result<Vec<u8>> {
        let (program, target) = (self.program(), self.only_target()?);
        let request = self.request(Subject::Target(target));
        let obstacles = [
            self.components()
                .first()
                .filter(|_| self.innovations(&request) == Innovations::Drawn)
                .map(|name| {
                    format!("the process `{name}`, outside the mean of a Normal likelihood,")
                }),
            self.reads_its_past().then(|| "a `lag` or a `reservoir`".into()),
            program.row_column().map(|_| "a value for each row".into()),
            program.shares_noise(target).then(|| "noise that targets share".into()),
        ];
        if let Some(what) = obstacles.into_iter().flatten().next() {
            fail!(Model, "{what} cannot be exported to ONNX");
        }
        let kind =
            |name: &str| match self.0.record.conventions.columns.get(name).map(|own| &own.notation)
            {
                Some(Notation::Labels { .. }) => Kind::Labels,
                Some(notation) if notation.is_date() => Kind::Dates,
                _ => Kind::Numbers,
            };
        let gaussian = self
            .gaussians_for(Subject::Target(target), Purpose::Marginal)
            .and_then(|own| own.exported(self, &request));
        let inflation = self
            .uncertain_noise()
            .map_or(1.0, |(freedom, stretch)| stretch * stretch * freedom / (freedom - 2.0));
        let forecast = |process: usize| {
            let drawn = self.predictive_parameters();
            Forecast {
                draws: drawn.count,
                ..self.process_forecast(process, drawn, Innovations::Integrated)
            }
        };
        let export = Export {
            plan: self.plan(),
            target,
            columns: crate::fit::columns_read(self.plan())
                .into_iter()
                .map(|name| (name, kind(name)))
                .collect(),
            posterior: gaussian.map_or_else(
                || Posterior::Draws(self.predictive_parameters().arrays.clone()),
                Posterior::Gaussian,
            ),
            forecasts: (0..program.processes.len()).map(forecast).collect(),
            inflation: self.has_uncertainty().then_some(inflation),
            support: self.0.record.support.0,
        };
        export.to_bytes()
    }
}
