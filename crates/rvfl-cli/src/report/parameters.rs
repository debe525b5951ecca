//! The parameters: coefficients and group effects as intervals, priors beside posteriors, and hidden
//! nodes' weights in one line.

use super::intervals::{Intervals, Labelled};
use super::plot::{Mark, Plot, css_colour};
use super::replicates::{Bins, quantile};
use super::{Panel, figure};
use anyhow::Result;
use rvfl::{Engine, Fit, ParameterSummary, Summary, Variable, VariableKind};

/// More intervals than this no longer fit on a screen.
const MOST_INTERVALS: usize = 30;
const MOST_PRIORS: usize = 12;
const BINS: usize = 40;
const CURVE_POINTS: usize = 120;

fn entries<'a>(summary: &'a Summary, variable: &Variable) -> &'a [ParameterSummary] {
    &summary.parameters[variable.entries.clone()]
}

pub fn intervals(summary: &Summary, variables: &[Variable]) -> Vec<Panel> {
    let is_listed = |own: &&Variable| own.kind != VariableKind::Weights && own.entries.len() > 1;
    let panel = |variable: &Variable| {
        let row = |own: &ParameterSummary| -> Labelled {
            let inside =
                own.name[variable.name.len()..].trim_start_matches('[').trim_end_matches(']');
            let label = match (&own.label, inside.split_once(',')) {
                (Some(label), Some((_, class))) if !inside.starts_with(label) => {
                    format!("{label},{class}")
                }
                (Some(label), None) => label.clone(),
                _ => inside.to_owned(),
            };
            (label, [own.q05.unwrap_or(own.mean), own.mean, own.q95.unwrap_or(own.mean)])
        };
        let mut rows: Vec<Labelled> = entries(summary, variable).iter().map(row).collect();
        let mut note = "Means and 90% intervals.".to_owned();
        // An intercept is in other units than the slopes, and would flatten them.
        if let Some(at) = rows
            .iter()
            .position(|(label, _)| label == "Intercept")
            .filter(|_| variable.dimensions.len() == 1)
        {
            let [lower, mean, upper] = rows.remove(at).1.map(figure);
            note += &format!(" The intercept is {mean} ({lower} to {upper}).");
        }
        if variable.kind == VariableKind::GroupEffects || rows.len() > MOST_INTERVALS {
            rows.sort_by(|a, b| b.1[1].total_cmp(&a.1[1]));
        }
        if let Some(hidden @ 1..) = rows.len().checked_sub(MOST_INTERVALS) {
            note += &format!(" The {hidden} in the middle are left out.");
            rows.drain(MOST_INTERVALS / 2..MOST_INTERVALS / 2 + hidden);
        }
        let by: Vec<&str> = variable.dimensions.iter().map(|own| own.name.as_str()).collect();
        let title = match variable.kind {
            VariableKind::Coefficients => format!("Coefficients {}", variable.name),
            _ => format!("{} by {}", variable.name, by.join(" and ")),
        };
        Panel { intervals: Some(Intervals::new(rows)), ..Panel::new(title, note) }
    };
    variables.iter().filter(is_listed).map(panel).collect()
}

pub fn priors(fit: &Fit, summary: &Summary, variables: &[Variable]) -> Result<Vec<Panel>> {
    let is_spread =
        |own: &&Variable| own.dimensions.is_empty() && entries(summary, own)[0].sd.is_some();
    let panel = |Variable { name, .. }: &Variable| {
        let mut draws = fit.draws(name)?;
        draws.sort_by(f64::total_cmp);
        let [low, high] = [0.002, 0.995].map(|share| quantile(&draws, share));
        let bins = Bins::new(low, high, BINS);
        let heights = bins
            .counts(draws.iter().copied())
            .into_iter()
            .map(|own| own / draws.len() as f64 / bins.width);
        let bars: Vec<_> =
            bins.centres().zip(heights).map(|(at, height)| (at, 0.0, height)).collect();
        let tallest = bars.iter().map(|own| own.2).fold(0.0, f64::max);
        // Half the posterior's width on either side shows where the prior goes on.
        let at: Vec<f64> = Bins::new(1.5 * low - 0.5 * high, 1.5 * high - 0.5 * low, CURVE_POINTS)
            .centres()
            .collect();
        let mut marks = vec![Mark::Bars(bars, bins.width)];
        let mut panel = Panel::new(name, "");
        panel.legend.push(("posterior".into(), css_colour(0)));
        if let Some(densities) = fit.prior_densities(name, &at) {
            let curve =
                at.into_iter().zip(densities).filter(|(_, own)| *own > 0.0 && *own < 2.0 * tallest);
            marks.push(Mark::Line(curve.collect(), 1));
            panel.legend.push(("prior".into(), css_colour(1)));
        }
        panel.plot(&Plot { across: "", up: "density", marks })
    };
    variables.iter().filter(is_spread).take(MOST_PRIORS).map(panel).collect()
}

/// The summary's table without hidden nodes' weights, and a line on each vector of those.
pub fn table(summary: &Summary, variables: &[Variable]) -> (Vec<Vec<String>>, Vec<String>) {
    let weights = variables.iter().filter(|own| own.kind == VariableKind::Weights);
    let line = |variable: &Variable| {
        let all = entries(summary, variable);
        let mut sizes: Vec<f64> =
            all.iter().map(|own| own.mean.abs()).filter(|own| own.is_normal()).collect();
        sizes.sort_by(f64::total_cmp);
        let (name, map) = (&variable.name, &variable.dimensions[0].name);
        let mut line = format!("{name} has {} entries, for the features of {map}", all.len());
        if !sizes.is_empty() {
            line += &format!(
                "; the median size of the {} in use is {}",
                sizes.len(),
                figure(quantile(&sizes, 0.5))
            );
        }
        line + "."
    };
    (summary.table(), weights.map(line).collect())
}

/// Only where it tells something: of an engine that had not settled, or of a network's growth.
pub fn trace(fit: &Fit, summary: &Summary) -> Result<Option<Panel>> {
    const MOST_POINTS: usize = 1_000;
    let diagnostics = fit.diagnostics();
    let line = |values: &[f64], colour: usize| {
        let points = values.iter().zip(1..).map(|(&value, step)| (f64::from(step), value));
        Mark::Line(points.step_by(1 + values.len() / MOST_POINTS).collect(), colour)
    };
    let (title, across) = match diagnostics.engine {
        _ if !fit.has_uncertainty() => ("Training RMSE", "nodes"),
        _ if diagnostics.converged => return Ok(None),
        Engine::Nuts => {
            let r_hat = |own: &&ParameterSummary| own.r_hat.unwrap_or(0.0);
            let Some(worst) =
                summary.parameters.iter().max_by(|a, b| r_hat(a).total_cmp(&r_hat(b)))
            else {
                return Ok(None);
            };
            let draws = fit.draws_by_chain(MOST_POINTS, 0)?;
            let (_, values) = draws
                .parameters()
                .into_iter()
                .find(|(name, _)| *name == worst.name)
                .unwrap_or_default();
            let mut rest = &values[..];
            let chains = draws
                .chains()
                .chunk_by(usize::eq)
                .filter_map(|own| Some(line(rest.split_off(..own.len())?, own[0])));
            let plot = Plot { across: "draw", up: "", marks: chains.collect() };
            return Panel::new(
                format!("Chains of {}", worst.name),
                "They disagree most here. They should overlap.",
            )
            .plot(&plot)
            .map(Some);
        }
        Engine::ClosedForm => ("Log evidence", "update"),
        _ => ("ELBO", "step"),
    };
    let plot = Plot { across, up: title, marks: vec![line(&diagnostics.trace, 0)] };
    (diagnostics.trace.len() > 1)
        .then(|| Panel::new(title, "It should have levelled off by the end.").plot(&plot))
        .transpose()
}
