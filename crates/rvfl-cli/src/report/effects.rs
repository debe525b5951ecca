//! Centred effects: the average prediction along one input, about its own mean.

use super::intervals::Intervals;
use super::plot::{Mark, Plot, css_colour};
use super::{LEVEL, Panel};
use anyhow::{Result, ensure};
use rvfl::{Data, Effect, Effects, Fit, Summary};
use std::collections::HashSet;

const SHOWN: usize = 6;
const POINTS: usize = 31;
const MOST_LABELS: usize = 20;
/// Enough for a picture: the bands' ends are off by a seventh of an sd.
const DRAWS: usize = 200;
const ROWS: usize = 50;

pub fn panels(fit: &Fit, summary: &Summary, sample: &Data) -> Vec<Panel> {
    let relevance = |name: &str| {
        let inputs =
            summary.maps.iter().flat_map(|map| &map.inputs).filter(|input| input.name == name);
        // A column that the model names itself comes before any input of a map.
        inputs.map(|input| input.relevance.unwrap_or(0.0)).reduce(f64::max).unwrap_or(2.0)
    };
    // Those of a column of levels are among the parameters.
    let variables = fit.variables();
    let is_grouping = |name: &str| {
        variables
            .iter()
            .flat_map(|own| &own.dimensions)
            .any(|own| own.name.eq_ignore_ascii_case(name) && own.labels.len() > MOST_LABELS)
    };
    let mut inputs: Vec<(&str, f64)> = fit
        .columns()
        .into_iter()
        .filter(|name| !is_grouping(name))
        .map(|name| (name, relevance(name)))
        .collect();
    inputs.sort_by(|a, b| b.1.total_cmp(&a.1));
    // The model may be undefined between the values that occur; that input then gets no curve.
    inputs
        .into_iter()
        .take(3 * SHOWN)
        .filter_map(|(name, _)| panel(fit, sample, name).ok())
        .take(SHOWN)
        .collect()
}

fn panel(fit: &Fit, sample: &Data, name: &str) -> Result<Panel> {
    ensure!(fit.has_uncertainty() || fit.predicts_numbers(), "a baseline has no probabilities");
    let has_few = || {
        anyhow::Ok(sample.labels(name)?.into_iter().collect::<HashSet<_>>().len() <= MOST_LABELS)
    };
    ensure!(!sample.is_text(name)? || has_few()?, "there are too many labels to show");
    let effects = Effects::new()
        .level(LEVEL)
        .points(POINTS)
        .rows(ROWS)
        .draws(DRAWS)
        .of(name, fit, sample)?
        .effects;
    let by_class: Vec<&[Effect]> = effects.chunk_by(|a, b| a.class == b.class).collect();
    ensure!((2..=POINTS).contains(&by_class[0].len()), "there is nothing to compare, or too much");
    let mut panel = Panel::new(name, "");
    if let [[Effect { class: Some(class), .. }, ..]] = by_class[..] {
        panel.note = format!("On the probability of {class}.");
    }
    if effects[0].value.is_none() || by_class[0].len() == 2 {
        let row = |Effect { label, class, centred, .. }: &Effect| {
            let class = class.as_ref().filter(|_| by_class.len() > 1);
            (
                class.map_or(label.clone(), |class| format!("{label}: {class}")),
                [centred.interval.lower, centred.mean, centred.interval.upper],
            )
        };
        ensure!(effects.len() <= 2 * MOST_LABELS, "there are too many classes to show");
        return Ok(Panel {
            intervals: Some(Intervals::new(effects.iter().map(row).collect())),
            ..panel
        });
    }
    let at = |effect: &Effect| effect.value.unwrap_or_default();
    let (first, last) = (&by_class[0][0], &by_class[0][by_class[0].len() - 1]);
    let is_date = first.label.parse::<f64>().is_err();
    if is_date {
        panel.note += &format!(" From {} to {}.", first.label, last.label);
    }
    let mut marks = vec![Mark::Ideal([(at(first), 0.0), (at(last), 0.0)])];
    if let [only] = by_class[..] {
        marks.push(Mark::Band(
            only.iter()
                .map(|own| (at(own), own.centred.interval.lower, own.centred.interval.upper))
                .collect(),
        ));
    } else {
        panel.legend = fit
            .classes()
            .iter()
            .enumerate()
            .map(|(index, label)| (label.clone(), css_colour(index)))
            .collect();
    }
    let line = |(index, own): (usize, &&[Effect])| {
        Mark::Line(own.iter().map(|own| (at(own), own.centred.mean)).collect(), index)
    };
    marks.extend(by_class.iter().enumerate().map(line));
    panel.plot(&Plot { across: if is_date { "days since 1970" } else { "" }, up: "effect", marks })
}
