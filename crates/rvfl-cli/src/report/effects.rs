//! Effect curves: predictions along one input, with the others held at typical values.

use super::plot::{Mark, Plot, css_colour, extent};
use super::{LEVEL, Panel, figure};
use anyhow::Result;
use rvfl::{Data, Fit, Summary};
use std::collections::BTreeMap;

const SHOWN: usize = 6;
const GRID: usize = 60;
const SHOWN_LABELS: usize = 12;

pub fn panels(fit: &Fit, summary: &Summary, sample: &Data) -> Result<Vec<Panel>> {
    let relevance = |name: &str| {
        let inputs =
            summary.maps.iter().flat_map(|map| &map.inputs).filter(|input| input.name == name);
        // A column that the model names itself comes before any input of a map.
        inputs
            .map(|input| input.relevance.unwrap_or(0.0))
            .reduce(f64::max)
            .or_else(|| fit.columns().contains(&name).then_some(2.0))
    };
    let mut inputs: Vec<(&str, f64)> =
        sample.names().into_iter().filter_map(|name| Some((name, relevance(name)?))).collect();
    inputs.sort_by(|a, b| b.1.total_cmp(&a.1));
    // The model may be undefined between the values that occur; that input then gets no curve.
    Ok(inputs
        .into_iter()
        .filter_map(|(name, _)| panel(fit, sample, name).ok())
        .take(SHOWN)
        .collect())
}

/// A column's labels, most frequent first.
fn by_frequency(sample: &Data, name: &str) -> Result<Vec<String>> {
    let mut counts = BTreeMap::<String, usize>::new();
    sample
        .labels(name)?
        .into_iter()
        .filter(|label| !label.is_empty())
        .for_each(|label| *counts.entry(label).or_default() += 1);
    let mut labels: Vec<String> = counts.keys().cloned().collect();
    labels.sort_by_key(|label| std::cmp::Reverse(counts[label]));
    Ok(labels)
}

fn sorted_numbers(sample: &Data, name: &str) -> Result<Vec<f64>> {
    let mut numbers: Vec<f64> =
        sample.numbers(name)?.into_iter().filter(|number| !number.is_nan()).collect();
    numbers.sort_by(f64::total_cmp);
    Ok(numbers)
}

/// Adds every other column that the fit reads, at its median or its most frequent label.
fn with_typical(mut grid: Data, fit: &Fit, sample: &Data) -> Result<Data> {
    let (rows, varied) = (grid.rows()?, grid.names()[0].to_owned());
    for name in
        fit.columns().into_iter().filter(|name| *name != varied && sample.is_text(name).is_ok())
    {
        grid = if sample.is_text(name)? {
            grid.text_column(
                name,
                vec![by_frequency(sample, name)?.into_iter().next().unwrap_or_default(); rows],
            )?
        } else {
            let numbers = sorted_numbers(sample, name)?;
            grid.column(
                name,
                vec![numbers.get(numbers.len() / 2).copied().unwrap_or(f64::NAN); rows],
            )?
        };
    }
    Ok(grid)
}

fn panel(fit: &Fit, sample: &Data, name: &str) -> Result<Panel> {
    let (mut labels, mut values) = (Vec::new(), Vec::new());
    let grid = if sample.is_text(name)? {
        labels = by_frequency(sample, name)?;
        labels.truncate(SHOWN_LABELS);
        Data::new().text_column(name, &labels)?
    } else {
        values = sorted_numbers(sample, name)?;
        values.dedup();
        let (least, most) = extent(values.iter().copied());
        if values.len() > GRID {
            values =
                (0..=GRID).map(|step| least + (most - least) * step as f64 / GRID as f64).collect();
        }
        Data::new().column(name, values.clone())?
    };
    let prediction = fit.predict(&with_typical(grid, fit, sample)?)?;
    // Named series, one value for each point of the grid.
    let (mut series, mut panel): (Vec<(String, Vec<f64>)>, _) = (Vec::new(), Panel::new(name, ""));
    if fit.predicts_numbers() {
        series.push(("predicted".into(), prediction.points()?));
        if fit.has_uncertainty() {
            let (lower, upper) = prediction
                .intervals(LEVEL)?
                .iter()
                .map(|interval| (interval.lower, interval.upper))
                .unzip();
            series.extend([("5%".into(), lower), ("95%".into(), upper)]);
        }
    } else {
        let probabilities = prediction.probabilities()?;
        series.extend(fit.classes().iter().enumerate().map(|(class, label)| {
            (label.clone(), probabilities.iter().map(|row| row[class]).collect())
        }));
    }
    if !labels.is_empty() {
        panel.table.push(
            [String::new()]
                .into_iter()
                .chain(series.iter().map(|(name, _)| name.clone()))
                .collect(),
        );
        panel.table.extend(labels.into_iter().enumerate().map(|(row, label)| {
            [label]
                .into_iter()
                .chain(series.iter().map(|(_, values)| figure(values[row])))
                .collect()
        }));
        return Ok(panel);
    }
    let line = |index: usize| {
        Mark::Line(values.iter().copied().zip(series[index].1.iter().copied()).collect(), index)
    };
    let (up, marks) = match &series[..] {
        [_, (_, lower), (_, upper)] if fit.predicts_numbers() => (
            "predicted",
            vec![
                Mark::Band((0..values.len()).map(|i| (values[i], lower[i], upper[i])).collect()),
                line(0),
            ],
        ),
        [_] => ("predicted", vec![line(0)]),
        _ => {
            panel.legend = series
                .iter()
                .enumerate()
                .map(|(index, (label, _))| (label.clone(), css_colour(index)))
                .collect();
            ("probability", (0..series.len()).map(line).collect())
        }
    };
    panel.plot(&Plot { across: "", up, marks })
}
