//! `report`: one self-contained HTML page. Users' text reaches it only through the template's
//! escaping; the plots hold nothing but numbers and our own words.

mod classes;
mod effects;
mod plot;
mod regression;

use crate::json::named_scores;
use crate::output::figure;
use anyhow::Result;
use minijinja::{Environment, context};
use plot::{Mark, Plot};
use rvfl::{Data, Engine, Fit};
use serde::Serialize;

const LEVEL: f64 = 0.9;
/// More rows than this would only blacken the plots.
const PLOTTED_ROWS: usize = 1_000;
const SHOWN_INPUTS: usize = 20;

/// A plot or a table, with its heading and a line on how to read it.
#[derive(Serialize, Default)]
struct Panel {
    title: String,
    note: String,
    svg: Option<String>,
    /// Labels with the colours of their lines.
    legend: Vec<(String, String)>,
    /// The first row is the heading.
    table: Vec<Vec<String>>,
    /// Labels with their per cent.
    bars: Vec<(String, f64)>,
}

impl Panel {
    fn new(title: impl Into<String>, note: impl Into<String>) -> Self {
        Self { title: title.into(), note: note.into(), ..Self::default() }
    }

    fn plot(self, plot: &Plot) -> Result<Self> {
        Ok(Self { svg: Some(plot.svg()?), ..self })
    }
}

pub fn render(fit: &Fit, data: &Data) -> Result<String> {
    let (summary, mut scores) = (fit.summary(), Vec::new());
    let (mut checks, mut effects, mut warnings) =
        (Vec::new(), Vec::new(), summary.warnings.clone());
    if let Some(target) = fit.target() {
        let labelled: Vec<usize> = data
            .labels(target)?
            .iter()
            .enumerate()
            .filter(|(_, label)| !label.is_empty())
            .map(|(row, _)| row)
            .collect();
        let found = fit.score(data, LEVEL)?;
        scores = named_scores(&found)
            .into_iter()
            .filter_map(|(name, value)| Some((name.replace('_', " "), figure(value?))))
            .collect();
        scores.insert(0, ("rows scored".into(), found.rows.to_string()));
        let rows: Vec<usize> =
            labelled.iter().copied().step_by(labelled.len().div_ceil(PLOTTED_ROWS)).collect();
        let sample = data.select(rows.iter().copied())?;
        warnings.extend_from_slice(fit.predict(&sample)?.warnings());
        checks = if fit.classes().is_empty() {
            regression::panels(fit, &sample, target, &rows)?
        } else {
            classes::panels(fit, &data.select(labelled)?, target)?
        };
        effects = effects::panels(fit, &summary, &sample)?;
    }
    checks.extend(trace(fit)?);
    for map in &summary.maps {
        let mut bars: Vec<_> = map
            .inputs
            .iter()
            .filter_map(|input| Some((input.name.clone(), (1e3 * input.relevance?).round() / 10.0)))
            .collect();
        bars.sort_by(|a, b| b.1.total_cmp(&a.1));
        bars.truncate(SHOWN_INPUTS);
        let note = format!(
            "Each input's share of the change when it is shuffled. {} of {} features are in use.",
            map.active, map.features
        );
        checks.push(Panel { bars, ..Panel::new(format!("Input relevance in {}", map.name), note) });
    }
    let mut templates = Environment::new();
    templates.add_template("page.html", include_str!("page.html"))?;
    Ok(templates.get_template("page.html")?.render(context! {
        target => summary.target,
        model => summary.model,
        choice => summary.choice,
        rows => summary.rows,
        engine => summary.diagnostics.engine.to_string(),
        reason => summary.diagnostics.reason,
        verdict => summary.verdict(),
        trustworthy => summary.diagnostics.trustworthy,
        source => fit.source(),
        parameters => summary.table(),
        warnings, scores, checks, effects,
    })?)
}

fn trace(fit: &Fit) -> Result<Option<Panel>> {
    let diagnostics = fit.diagnostics();
    let (title, across) = match diagnostics.engine {
        Engine::ClosedForm => ("Log evidence", "update"),
        Engine::Advi => ("ELBO", "step"),
        _ => ("Training RMSE", "nodes"),
    };
    let points = diagnostics
        .trace
        .iter()
        .zip(1..)
        .map(|(&value, step)| (f64::from(step), value))
        .step_by(1 + diagnostics.trace.len() / PLOTTED_ROWS);
    let plot = Plot { across, up: title, marks: vec![Mark::Line(points.collect(), 0)] };
    (diagnostics.trace.len() > 1)
        .then(|| Panel::new(title, "It should have levelled off by the end.").plot(&plot))
        .transpose()
}
