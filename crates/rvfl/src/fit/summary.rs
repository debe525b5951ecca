//! The posterior of each parameter, and of each `let` that has no row axis.

use super::{Variable, VariableKind};
use crate::predict::Parameters;
use crate::{Diagnostics, Finding, Fit, HeldOutError, Result, Warning};
use rayon::prelude::*;
use rvfl_core::fail;
use rvfl_core::stats::{mean, normal_quantile, quantile, sd, sorted};
use rvfl_infer::closed_form::Regression;
use rvfl_infer::posterior::Posterior;
use rvfl_lang::{Axis, NodeId, did_you_mean};
use rvfl_model::number::Array;

/// A fit at a glance. It prints as a table.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Summary {
    /// The preset's name, the model's file, or `model`.
    pub model: String,
    /// Why `auto` chose that preset.
    pub choice: Option<String>,
    /// The target's column.
    pub target: Option<String>,
    /// Every target's column.
    pub targets: Vec<String>,
    /// For each target that a `Bernoulli` observes: its column, and the class whose probability is modelled.
    pub events: Vec<(String, String)>,
    /// How many rows were fitted.
    pub rows: usize,
    /// As [`Fit::kept_rows`].
    pub kept_rows: usize,
    /// How many of the last training rows the fit holds for its lags.
    pub last_rows: usize,
    /// The engine's account of its work.
    pub diagnostics: Diagnostics,
    /// How well the model predicts training rows that are left out, if its first map is a tuned `rvfl(x)` and it has not
    /// been updated. For `series`, they are later rows.
    pub held_out: Option<HeldOutError>,
    /// For a likelihood that expects outliers: how many training rows [are](crate::Residual::is_outlier), and how many were judged.
    pub outliers: Option<[usize; 2]>,
    /// Those of [`Fit::warnings`], and one for each `let` that some draws leave undefined.
    pub warnings: Vec<Warning>,
    /// Every entry of every parameter, then of every `let` without a row axis.
    pub parameters: Vec<ParameterSummary>,
    /// The share of each posterior between its `lower` and its `upper`.
    pub level: f64,
    /// For a formula, its priors as text.
    pub priors: Vec<String>,
    /// The feature maps.
    pub maps: Vec<MapSummary>,
    /// The variables that have an entry for each hidden node, which the table leaves out.
    pub(super) hidden: Vec<String>,
}

/// One number's posterior. A value that was optimised, not integrated, has only `mean`.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct ParameterSummary {
    /// Such as `sigma`, `beta[0]`, `a[AITKIN]` or `w[0,setosa]`.
    pub name: String,
    /// For a weight of `linear` or `terms`, what it multiplies: `age`, `sex=male` or `Intercept`.
    pub label: Option<String>,
    /// Infinite for the precision of a pruned weight.
    pub mean: f64,
    /// The standard deviation.
    pub sd: Option<f64>,
    /// The 5% quantile.
    pub q05: Option<f64>,
    /// The median.
    pub q50: Option<f64>,
    /// The 95% quantile.
    pub q95: Option<f64>,
    /// The lower end of the central interval at the summary's level.
    pub lower: Option<f64>,
    /// Its upper end.
    pub upper: Option<f64>,
    /// For NUTS, the rank-normalised split R-hat.
    pub r_hat: Option<f64>,
    /// For NUTS or reweighted draws, the bulk effective sample size.
    pub effective_size: Option<f64>,
    /// For NUTS, the effective sample size of the 5% or the 95% quantile, whichever is smaller.
    pub tail_effective_size: Option<f64>,
    /// The share of the draws under which a `let` has no finite value, if there are any. Its figures are those of
    /// the other draws, and its mean is NaN if there are none.
    pub undefined: Option<f64>,
}

/// One feature map.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct MapSummary {
    /// Its name in the model.
    pub name: String,
    /// Its constructor, such as `rvfl`.
    pub kind: String,
    /// How many features it has: nodes, direct links and the bias.
    pub features: usize,
    /// How many of them are left after pruning.
    pub active: usize,
    /// The columns that it reads.
    pub inputs: Vec<InputSummary>,
}

/// One input of a feature map.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct InputSummary {
    /// The column's name.
    pub name: String,
    /// Its share, from 0 to 1, of how much the map's output changes when each input in turn is
    /// shuffled. `None` if the map is unused, constant, or too wide to measure quickly.
    pub relevance: Option<f64>,
}

impl Summary {
    /// The entry with this name.
    pub fn parameter(&self, name: &str) -> Option<&ParameterSummary> {
        self.parameters.iter().find(|parameter| parameter.name == name)
    }
}

impl ParameterSummary {
    fn point(name: String, mean: f64) -> Self {
        Self {
            name,
            label: None,
            mean,
            sd: None,
            q05: None,
            q50: None,
            q95: None,
            lower: None,
            upper: None,
            r_hat: None,
            effective_size: None,
            tail_effective_size: None,
            undefined: None,
        }
    }

    fn spread(name: String, mean: f64, sd: f64, level: f64, quantile: impl Fn(f64) -> f64) -> Self {
        let [q05, q50, q95, lower, upper] = [0.05, 0.5, 0.95, 0.5 - 0.5 * level, 0.5 + 0.5 * level]
            .map(|probability| Some(quantile(probability)));
        Self { sd: Some(sd), q05, q50, q95, lower, upper, ..Self::point(name, mean) }
    }

    fn of_draws(name: String, draws: Vec<f64>, level: f64) -> Self {
        if draws.iter().all(|draw| *draw == draws[0]) {
            return Self::point(name, draws[0]);
        }
        let count = draws.len();
        let draws = sorted(draws.into_iter().filter(|draw| draw.is_finite()).collect());
        let undefined = (draws.len() < count).then(|| 1.0 - draws.len() as f64 / count as f64);
        let defined = match draws.is_empty() {
            true => Self::point(name, f64::NAN),
            false => Self::spread(name, mean(&draws), sd(&draws), level, |probability| {
                quantile(&draws, probability)
            }),
        };
        Self { undefined, ..defined }
    }
}

impl Fit {
    /// Summarises the posterior, with 90% intervals.
    pub fn summary(&self) -> Summary {
        self.summarize(0.9)
    }

    /// As [`Self::summary`], with intervals at this level.
    pub fn summary_at(&self, level: f64) -> Result<Summary> {
        crate::predict::check_probability("level", level).map(|()| self.summarize(level))
    }

    fn summarize(&self, level: f64) -> Summary {
        let (record, program) = (&self.0.record, self.program());
        let parameters = self.parameter_summaries(level);
        let undefined = |variable: Variable| {
            let share = parameters[variable.entries]
                .iter()
                .filter_map(|entry| entry.undefined)
                .reduce(f64::max)?;
            Some(Finding::UndefinedDraws { name: variable.name, share, rows: None }.into())
        };
        let mut warnings = record.warnings.clone();
        if parameters.iter().any(|entry| entry.undefined.is_some()) {
            warnings.extend(self.variables().into_iter().filter_map(undefined));
        }
        Summary {
            model: self.0.model.name.clone(),
            choice: self.0.model.choice.clone(),
            target: self.target().map(str::to_owned),
            targets: self.schema().targets.iter().map(|target| target.name.clone()).collect(),
            events: self
                .schema()
                .targets
                .iter()
                .filter_map(|target| {
                    Some((target.name.clone(), target.classes[target.event?].clone()))
                })
                .collect(),
            rows: record.rows,
            kept_rows: self.kept_rows(),
            last_rows: self.schema().series.as_ref().map_or(0, |series| series.last_rows.len()),
            diagnostics: record.diagnostics.clone(),
            held_out: record.held_out,
            outliers: record.outliers,
            level,
            priors: if self.0.model.is_formula() { self.top_level_priors() } else { Vec::new() },
            warnings,
            parameters,
            hidden: self
                .variables()
                .into_iter()
                .filter(|variable| variable.kind == VariableKind::Weights)
                .map(|variable| variable.name)
                .collect(),
            maps: (0..program.maps.len()).map(|map| self.map_summary(map)).collect(),
        }
    }

    /// Posterior draws of one entry of the summary, such as `sigma` or `a[AITKIN]`. The draws of
    /// different entries belong together by position, so one that leaves a `let` undefined stays, as NaN.
    pub fn draws(&self, name: &str) -> Result<Vec<f64>> {
        // A correlation's name has its brackets in it.
        let (stem, node) = self
            .named_node(name)
            .or_else(|_| self.named_node(name.split('[').next().unwrap_or_default()))?;
        let mut entries = self.entries(stem, node, &self.own_parameters());
        match entries.iter().position(|(entry, _)| entry == name) {
            Some(position) => Ok(entries.swap_remove(position).1),
            None => fail!(
                Usage,
                "there is no entry `{name}`; there are {}",
                rvfl_core::listed(entries.iter().map(|(name, _)| name))
            ),
        }
    }

    /// The variable with this name.
    pub(crate) fn named_node(&self, name: &str) -> Result<(&str, NodeId)> {
        match self.named_nodes().find(|(known, _)| *known == name) {
            Some(found) => Ok(found),
            None if self.program().lets.iter().any(|(known, _)| known == name) => {
                fail!(Usage, "`{name}` has a value for each row; ask `predict_value` for it")
            }
            None => fail!(
                Usage,
                "the model has no parameter or `let` called `{name}`{}",
                did_you_mean(name, self.named_nodes().map(|(name, _)| name))
            ),
        }
    }

    /// Each of a variable's entries, with its name and its draws.
    pub(crate) fn entries(
        &self,
        name: &str,
        node: NodeId,
        parameters: &Parameters,
    ) -> Vec<(String, Vec<f64>)> {
        let shape = self.program().nodes[node].shape;
        let frame = self.plan().frames.of(shape.axis);
        let values = parameters.evaluator(self.program(), frame).value(node);
        let [entries, classes] = self.schema().size(shape);
        let draws = |index: usize| {
            (0..parameters.count)
                .map(|draw| values.at(index % entries, index / entries, draw))
                .collect()
        };
        (0..entries * classes)
            .map(|index| (self.schema().entry_name(name, shape, index), draws(index)))
            .collect()
    }

    fn parameter_summaries(&self, level: f64) -> Vec<ParameterSummary> {
        let (program, layout) = (self.program(), &self.plan().layout);
        let mut exact = self.exact_summaries(level).into_iter().flatten();
        let mut variables: Vec<Vec<ParameterSummary>> = (0..program.parameters.len())
            .map(|parameter| exact.by_ref().take(layout.range(parameter).len()).collect())
            .collect();
        // A process is listed by its values, and not by its coordinates.
        program.processes.iter().for_each(|process| variables[process.parameter].clear());
        variables.resize(self.named_nodes().count(), Vec::new());
        let (drawn, nodes): (Vec<_>, Vec<_>) =
            variables.iter_mut().zip(self.named_nodes()).filter(|(own, _)| own.is_empty()).unzip();
        for ((summaries, (name, node)), groups) in
            drawn.into_iter().zip(&nodes).zip(self.values_in_groups(&nodes))
        {
            let shape = program.nodes[*node].shape;
            let [entries, classes] = self.schema().size(shape);
            let summarize = |index: usize| {
                let draws =
                    groups.iter().flat_map(|values| values.draws(index % entries, index / entries));
                ParameterSummary::of_draws(
                    self.schema().entry_name(name, shape, index),
                    draws.collect(),
                    level,
                )
            };
            *summaries = (0..entries * classes).into_par_iter().map(summarize).collect();
        }
        let mut summaries = Vec::with_capacity(variables.iter().map(Vec::len).sum());
        variables.into_iter().for_each(|own| summaries.extend(own));
        let is_listed = |coordinate: usize| {
            program.processes.iter().all(|own| !layout.range(own.parameter).contains(&coordinate))
        };
        for (coordinate, summary) in
            summaries.iter_mut().enumerate().filter(|(coordinate, _)| is_listed(*coordinate))
        {
            summary.r_hat = self.diagnostics().r_hats.get(coordinate).copied();
            summary.effective_size = self.diagnostics().effective_sizes.get(coordinate).copied();
            summary.tail_effective_size =
                self.diagnostics().tail_effective_sizes.get(coordinate).copied();
        }
        for (index, parameter) in self.program().parameters.iter().enumerate() {
            if let Axis::Features(map) = parameter.shape.axis {
                let labels = self.schema().maps[map].labels(self.program().maps[map].kind);
                let own = summaries[self.plan().layout.range(index)].iter_mut();
                own.zip(labels.iter().cycle())
                    .for_each(|(summary, label)| summary.label = Some(label.clone()));
            }
        }
        summaries
    }

    /// For each node, its values under each group of the posterior's draws. A long process has too many to hold twice.
    fn values_in_groups(&self, nodes: &[(&str, NodeId)]) -> Vec<Vec<Array>> {
        let mut values = vec![Vec::new(); nodes.len()];
        if nodes.is_empty() {
            return values;
        }
        let mut first = 0;
        self.posterior().for_each_group(self.plan(), self.0.record.seed, |points| {
            let parameters = Parameters::from_position(self, points, first);
            first += points.cols();
            for (groups, &(_, node)) in values.iter_mut().zip(nodes) {
                let frame = self.plan().frames.of(self.program().nodes[node].shape.axis);
                let found = parameters.evaluator(self.program(), frame).value(node);
                groups.push(found.expanded([found.dims[0], found.dims[1], points.cols()]));
            }
        });
        values
    }

    /// Of each coordinate, where that needs no draws.
    fn exact_summaries(&self, level: f64) -> Option<Vec<ParameterSummary>> {
        let names =
            (0..self.plan().size()).map(|coordinate| self.plan().coordinate_name(coordinate));
        match self.posterior() {
            Posterior::Point(point) => Some(
                names
                    .zip(point)
                    .map(|(name, value)| ParameterSummary::point(name, *value))
                    .collect(),
            ),
            Posterior::ClosedForm(closed) if !closed.is_mixture() => {
                let regression =
                    Regression::new(self.plan()).expect("it was fitted in closed form");
                let (variances, learned) = (regression.variances(closed), regression.learned());
                let draws_of = |coordinate| {
                    Some(
                        closed
                            .precision_draws
                            .as_ref()?
                            .row(learned.iter().position(|own| *own == coordinate)?),
                    )
                };
                let summarize = |(coordinate, name): (usize, String)| {
                    let mean = closed.mean[coordinate];
                    match closed
                        .weights
                        .columns
                        .position(coordinate)
                        .map(|own| variances[own].sqrt())
                    {
                        Some(sd) => ParameterSummary::spread(name, mean, sd, level, |share| {
                            mean + sd * normal_quantile(share)
                        }),
                        None => ParameterSummary::of_draws(
                            name,
                            draws_of(coordinate).unwrap_or(vec![mean]),
                            level,
                        ),
                    }
                };
                Some(names.enumerate().map(summarize).collect())
            }
            _ => None,
        }
    }

    fn map_summary(&self, index: usize) -> MapSummary {
        let (written, map) = (&self.program().maps[index], &self.pruned_schema().maps[index]);
        MapSummary {
            name: written.name.clone(),
            kind: written.kind.name().to_owned(),
            features: map.width(),
            active: map.active(),
            inputs: self.input_summaries()[index].clone(),
        }
    }
}
