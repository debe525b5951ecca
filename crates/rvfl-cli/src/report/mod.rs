//! `report`: one self-contained HTML page. Users' text reaches it only through the template's
//! escaping; the plots hold nothing but numbers and our own words.

mod classes;
mod effects;
mod explanations;
mod intervals;
mod parameters;
mod plot;
mod regression;
mod replicates;
mod series;

use crate::json::named_scores;
use crate::output::figure;
use anyhow::Result;
use intervals::Intervals;
use minijinja::{Environment, context};
use plot::Plot;
use rvfl::{Data, Fit, Scores, Summary};
use serde::Serialize;

const LEVEL: f64 = 0.9;
/// More rows than this would only blacken the plots.
const PLOTTED_ROWS: usize = 1_000;
const COUNTED_ROWS: usize = 100_000;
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
    intervals: Option<Intervals>,
}

impl Panel {
    fn new(title: impl Into<String>, note: impl Into<String>) -> Self {
        Self { title: title.into(), note: note.into(), ..Self::default() }
    }

    fn plot(self, plot: &Plot) -> Result<Self> {
        Ok(Self { svg: Some(plot.svg()?), ..self })
    }
}

/// What the page says of the targets.
#[derive(Default)]
struct Findings {
    scores: Vec<(String, String)>,
    checks: Vec<Panel>,
    effects: Vec<Panel>,
    warnings: Vec<rvfl::Warning>,
}

impl Findings {
    /// For a fit's chosen target, with `prefix` before each title. The `whole` fit leaves no row out.
    fn add(
        &mut self,
        [fit, whole]: [&Fit; 2],
        summary: &Summary,
        scores: &Scores,
        data: &Data,
        prefix: &str,
    ) -> Result<()> {
        let target = fit.target().unwrap_or_default();
        self.scores.push((format!("{prefix}rows scored"), scores.rows.to_string()));
        for (name, value) in named_scores(scores) {
            self.scores.extend(
                value.map(|value| (format!("{prefix}{}", name.replace('_', " ")), figure(value))),
            );
        }
        let observed = fit.observations(data)?;
        let weights = observed
            .iter()
            .zip(fit.row_weights(data)?)
            .map(|(y, own)| if y.is_nan() { 0.0 } else { own });
        let weights: Vec<f64> = weights.collect();
        let rows = by_weight(&weights, PLOTTED_ROWS);
        let sample = data.select(rows.iter().copied())?;
        for warning in fit.warnings_on(&sample)? {
            if !self.warnings.contains(&warning) {
                self.warnings.push(warning);
            }
        }
        let mut checks = Vec::new();
        if fit.predicts_numbers() {
            checks = regression::panels(fit, &sample, target, &rows)?;
        }
        // A number that training lacked is no class, and is scored only as a number.
        if !fit.classes().is_empty() && scores.log_likelihood.is_none_or(f64::is_finite)
            || !fit.predicts_numbers()
        {
            checks.extend(classes::panels(
                fit,
                &data.select(by_weight(&weights, COUNTED_ROWS))?,
                target,
            )?);
        }
        let titled = |panel: Panel| Panel { title: format!("{prefix}{}", panel.title), ..panel };
        self.checks.extend(checks.into_iter().map(titled));
        // Effects weigh the rows themselves.
        let counted: Vec<f64> = weights.iter().map(|own| f64::from(*own > 0.0)).collect();
        let rows = by_weight(&counted, PLOTTED_ROWS);
        let evenly = data.select(rows.iter().copied())?;
        let explained = explanations::panel(whole, &evenly, &rows);
        self.effects.extend(
            effects::panels(fit, summary, &evenly).into_iter().chain(explained).map(titled),
        );
        Ok(())
    }
}

/// At most so many rows, each as often as its weight calls for: a systematic sample.
fn by_weight(weights: &[f64], most: usize) -> Vec<usize> {
    let total: f64 = weights.iter().sum();
    let count =
        total.round().max(weights.iter().filter(|own| **own > 0.0).count() as f64).min(most as f64);
    let mut rows = Vec::new();
    let mut passed = 0.0;
    for (row, weight) in weights.iter().enumerate() {
        passed += weight;
        rows.resize((passed / total * count).round() as usize, row);
    }
    rows
}

pub fn render(fit: &Fit, data: &Data) -> Result<String> {
    let summary = fit.summary();
    let mut findings = Findings { warnings: summary.warnings.clone(), ..Findings::default() };
    // On its training rows a fit flatters itself, so each is left out in turn.
    let left_out = fit.leaving_out().ok().filter(|_| fit.was_trained_on(data).unwrap_or(false));
    let is_left_out = left_out.is_some();
    if let Some(target) =
        fit.target().filter(|_| fit.predicts_numbers() && fit.targets().len() == 1)
    {
        findings.checks = series::panels(fit, data, target)?;
    }
    let one_step = fit.one_step();
    let fit = left_out.as_ref().unwrap_or(&one_step);
    if fit.target().is_some() {
        let found = fit.score_each(data, LEVEL)?;
        // This says why no target could be scored.
        if found.is_empty() {
            fit.score(data, LEVEL)?;
        }
        for (name, scores) in found {
            let prefix = if fit.targets().len() > 1 { format!("{name}: ") } else { String::new() };
            findings.add(
                [&fit.for_target(&name)?, &one_step.for_target(&name)?],
                &summary,
                &scores,
                data,
                &prefix,
            )?;
        }
    }
    let Findings { scores, mut checks, mut effects, warnings } = findings;
    checks.extend(parameters::trace(fit, &summary)?);
    for map in summary.maps.iter().filter(|map| map.inputs.len() > 1) {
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
        effects
            .push(Panel { bars, ..Panel::new(format!("Input relevance in {}", map.name), note) });
    }
    let variables = fit.variables();
    let (table, weights) = parameters::table(&summary, &variables);
    let mut templates = Environment::new();
    templates.add_template("page.html", include_str!("page.html"))?;
    Ok(templates.get_template("page.html")?.render(context! {
        target => summary.targets.join(", "),
        model => summary.model,
        choice => summary.choice,
        rows => summary.rows,
        engine => summary.diagnostics.engine.to_string(),
        reason => summary.diagnostics.reason,
        verdict => summary.verdict(),
        correction => summary.diagnostics.correction,
        trustworthy => summary.diagnostics.trustworthy,
        source => fit.source(),
        parameters => table,
        intervals => parameters::intervals(&summary, &variables),
        priors => parameters::priors(fit, &summary, &variables)?,
        weights, is_left_out, warnings, scores, checks, effects,
    })?)
}
