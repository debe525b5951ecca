//! A series with its forecast, its components, and its residuals' autocorrelation.

use super::plot::{Mark, Plot, Span};
use super::{LEVEL, PLOTTED_ROWS, Panel};
use anyhow::Result;
use rvfl::{Data, Fit, Prediction};

const LAGS: usize = 24;
const DAYS_IN_YEAR: f64 = 365.2425;
/// The forecast reaches this share of the plotted rows further.
const HORIZON: f64 = 0.2;

/// None unless the rows are a series. Of several, the first row's is drawn.
pub fn panels(fit: &Fit, data: &Data, target: &str) -> Result<Vec<Panel>> {
    let columns = fit.time_columns(data)?;
    let Some((time, sites)) = columns.split_first() else { return Ok(Vec::new()) };
    let series = first_series(data, time, sites)?;
    let axis = TimeAxis { column: time, is_date: data.is_date(time)? };
    let mut stretches = vec![series.clone()];
    let has_dynamics = !fit.components().is_empty() || fit.reads_its_past();
    // A model that reads other columns cannot go on without their future.
    if has_dynamics
        && fit.columns().iter().all(|name| *name == target || columns.iter().any(|own| own == name))
    {
        stretches.push(fit.next_times(&series, 1 + (HORIZON * series.rows()? as f64) as usize)?);
    }
    let which = if sites.is_empty() { "" } else { " Only the first row's series is drawn." };

    let observed = axis.positions(&series)?.into_iter().zip(series.numbers(target)?);
    let mut marks = vec![Mark::Dots(observed.filter(|(_, y)| !y.is_nan()).collect(), 6)];
    for (colour, rows) in stretches.iter().enumerate() {
        let fit = if colour == 0 { fit.one_step() } else { fit.clone() };
        // The table may end before the fit's last time, which a model with lags cannot go back from.
        if let Ok(prediction) = fit.predict(rows) {
            marks.extend(curve(
                &axis.positions(rows)?,
                &prediction,
                fit.has_uncertainty(),
                colour,
            )?);
        }
    }
    let note = format!(
        "Dots are the observations, blue is the fit and orange any forecast, with 90% bands.{which}"
    );
    let mut panels = vec![Panel::new("The series", note).plot(&Plot {
        across: axis.label(),
        up: "target",
        marks,
    })?];

    for name in fit.components() {
        let mut marks = Vec::new();
        for (colour, rows) in stretches.iter().enumerate() {
            marks.extend(curve(
                &axis.positions(rows)?,
                &fit.predict_value(name, rows)?,
                fit.has_uncertainty(),
                colour,
            )?);
        }
        let panel = Panel::new(
            format!("Component {name}"),
            format!("On the model's own scale, with a 90% band.{which}"),
        );
        panels.push(panel.plot(&Plot { across: axis.label(), up: "value", marks })?);
    }
    panels.extend(autocorrelation(fit, data)?);
    Ok(panels)
}

struct TimeAxis<'a> {
    column: &'a str,
    is_date: bool,
}

impl TimeAxis<'_> {
    fn label(&self) -> &'static str {
        if self.is_date { "year" } else { "time" }
    }

    fn positions(&self, rows: &Data) -> Result<Vec<f64>> {
        let position = |time: f64| if self.is_date { 1970.0 + time / DAYS_IN_YEAR } else { time };
        Ok(rows.numbers(self.column)?.into_iter().map(position).collect())
    }
}

/// Its latest rows, in order of time.
fn first_series(data: &Data, time: &str, sites: &[String]) -> Result<Data> {
    let times = data.numbers(time)?;
    let labels = sites.iter().map(|site| data.labels(site)).collect::<Result<Vec<_>, _>>()?;
    let mut rows: Vec<usize> =
        (0..times.len()).filter(|&row| labels.iter().all(|own| own[row] == own[0])).collect();
    rows.sort_by(|&a, &b| times[a].total_cmp(&times[b]));
    Ok(data.select(rows.split_off(rows.len().saturating_sub(PLOTTED_ROWS)))?)
}

fn curve(
    positions: &[f64],
    prediction: &Prediction,
    has_band: bool,
    colour: usize,
) -> Result<Vec<Mark>> {
    let mut marks =
        vec![Mark::Line(positions.iter().copied().zip(prediction.points()?).collect(), colour)];
    if has_band {
        let ends = positions.iter().zip(prediction.intervals(LEVEL)?);
        marks.push(Mark::Band(
            ends.map(|(&at, interval)| (at, interval.lower, interval.upper)).collect(),
        ));
    }
    Ok(marks)
}

fn autocorrelation(fit: &Fit, data: &Data) -> Result<Option<Panel>> {
    let correlations = fit.autocorrelations(data, LAGS)?;
    if correlations.is_empty() {
        return Ok(None);
    }
    let bars: Vec<Span> =
        (1..).zip(&correlations).map(|(lag, &own)| (f64::from(lag), 0.0, own)).collect();
    // Bartlett's bound, at 95%.
    let bound = 1.96 / (data.rows()? as f64).sqrt();
    let limits = [-bound, bound]
        .map(|height| Mark::Ideal([(0.5, height), (bars.len() as f64 + 0.5, height)]));
    let note = "Bars well above the grey lines show dependence that the model misses. A fitted level makes the first ones negative.";
    let marks = limits.into_iter().chain([Mark::Bars(bars, 1.0)]).collect();
    Panel::new("Autocorrelation of the residuals", note)
        .plot(&Plot { across: "lag", up: "correlation", marks })
        .map(Some)
}
