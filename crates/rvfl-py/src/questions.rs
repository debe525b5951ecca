//! What is asked of a fit and a table together, beyond predictions. Each struct that is returned becomes a dict.

use crate::data::Data;
use crate::errors::{Coded, coded};
use crate::fit::Fit;
use pyo3::prelude::*;

/// From a dict.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Averaging {
    of: String,
    level: f64,
    points: usize,
    at: Option<Vec<String>>,
    by: Option<String>,
    weights: Option<String>,
    slope: bool,
}

#[derive(IntoPyObject)]
pub struct Effect {
    group: Option<String>,
    label: String,
    value: Option<f64>,
    class: Option<String>,
    mean: f64,
    lower: f64,
    upper: f64,
    difference: f64,
    difference_lower: f64,
    difference_upper: f64,
    ratio: Option<f64>,
    ratio_lower: Option<f64>,
    ratio_upper: Option<f64>,
}

#[derive(IntoPyObject)]
pub struct Estimate {
    mean: f64,
    sd: f64,
    lower: f64,
    upper: f64,
}

#[pyfunction]
pub fn effects(
    py: Python<'_>,
    fit: &Fit,
    data: &Data,
    asked: Averaging,
    threads: usize,
) -> PyResult<(Vec<Effect>, Vec<Coded>)> {
    use rvfl::Effects;
    let mut effects = Effects::new().level(asked.level).points(asked.points).slope(asked.slope);
    effects = asked.at.into_iter().fold(effects, Effects::at);
    effects = asked.by.into_iter().fold(effects, Effects::by);
    effects = asked.weights.into_iter().fold(effects, Effects::weights);
    let fit = fit.0.clone();
    let found = data.run(py, threads, move |data| effects.of(&asked.of, &fit, data))?;
    let effect =
        |rvfl::Effect { group, label, value, class, average, difference, ratio, .. }| Effect {
            group,
            label,
            value,
            class,
            mean: average.mean,
            lower: average.interval.lower,
            upper: average.interval.upper,
            difference: difference.mean,
            difference_lower: difference.interval.lower,
            difference_upper: difference.interval.upper,
            ratio: ratio.map(|own| own.mean),
            ratio_lower: ratio.map(|own| own.interval.lower),
            ratio_upper: ratio.map(|own| own.interval.upper),
        };
    Ok((found.effects.into_iter().map(effect).collect(), coded(&found.warnings)))
}

#[pyfunction]
pub fn bayes_r2(
    py: Python<'_>,
    fit: &Fit,
    data: &Data,
    level: f64,
    threads: usize,
) -> PyResult<Estimate> {
    let fit = fit.0.clone();
    let rvfl::Estimate { mean, sd, interval, .. } =
        data.run(py, threads, move |data| fit.bayes_r2(data, level))?;
    Ok(Estimate { mean, sd, lower: interval.lower, upper: interval.upper })
}

/// For each row: observed, mean, residual, tail, whether it is an outlier, and influence. NaN without a target.
#[pyfunction]
pub fn residuals(
    py: Python<'_>,
    fit: &Fit,
    data: &Data,
    threads: usize,
) -> PyResult<Vec<[f64; 6]>> {
    let fit = fit.0.clone();
    let cells = |own: rvfl::Residual| {
        [
            own.observed,
            own.mean,
            own.residual,
            own.tail,
            own.is_outlier.into(),
            own.influence.unwrap_or(f64::NAN),
        ]
    };
    let rows = data.run(py, threads, move |data| fit.residuals(data))?;
    Ok(rows.into_iter().map(|row| row.map_or([f64::NAN; 6], cells)).collect())
}

/// For each row: mean, sd, median, lower and upper. NaN without a reading.
#[pyfunction]
pub fn invert(
    py: Python<'_>,
    fit: &Fit,
    data: &Data,
    column: String,
    level: f64,
    threads: usize,
) -> PyResult<(Vec<[f64; 5]>, Vec<Coded>)> {
    let fit = fit.0.clone();
    let cells =
        |own: rvfl::Inverse| [own.mean, own.sd, own.median, own.interval.lower, own.interval.upper];
    let found = data.run(py, threads, move |data| fit.invert(&column, data, level))?;
    Ok((
        found.rows.into_iter().map(|row| row.map_or([f64::NAN; 5], cells)).collect(),
        coded(&found.warnings),
    ))
}

#[derive(IntoPyObject)]
pub struct Explanations {
    inputs: Vec<String>,
    /// For each row: the baseline, the contributions and the mean.
    rows: Vec<Vec<f64>>,
    classes: Vec<Option<String>>,
    warnings: Vec<Coded>,
}

#[pyfunction]
pub fn explain(
    py: Python<'_>,
    fit: &Fit,
    data: &Data,
    background: Option<&Data>,
    class: Option<String>,
    threads: usize,
) -> PyResult<Explanations> {
    use rvfl::Explain;
    let explain = class.into_iter().fold(Explain::new(), Explain::class);
    let explain = background.into_iter().fold(explain, |own, rows| own.background(&rows.inner));
    let fit = fit.0.clone();
    let found = data.run(py, threads, move |data| explain.of(&fit, data))?;
    let cells = |own: rvfl::Explanation| {
        ([vec![own.baseline], own.contributions, vec![own.mean]].concat(), own.class)
    };
    let (rows, classes) = found.rows.into_iter().map(cells).unzip();
    Ok(Explanations { inputs: found.inputs, rows, classes, warnings: coded(&found.warnings) })
}
