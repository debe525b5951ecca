//! Evaluates a fit at new rows: exactly for a Gaussian posterior, and draw by draw otherwise.

use super::forecast::Forecast;
use crate::data::{Table, UNSEEN};
use crate::distribution::Distribution;
use crate::engine::closed_form::{Spread, Structure, is_affine};
use crate::error::fail;
use crate::eval::{Array, Columns, Evaluator, Frame, Layout, Linear, Space};
use crate::fit::{Gaussian, PREDICTIVE_DRAWS, Posterior, Record};
use crate::random::{scramble, stream};
use crate::schema::{Scale, Schema};
use crate::{Fit, Result};
use rvfl_lang::{Axis, Law, NodeId, Op, Program};
use rvfl_linalg::Matrix;
use std::sync::OnceLock;

/// What prediction derives from a fit once.
pub(crate) struct Predictor {
    /// The schema without pruned nodes, if there are any.
    pruned: Option<Schema>,
    exact: Option<Exact>,
    draws: OnceLock<Vec<Array>>,
}

struct Exact {
    structure: Structure,
    columns: Columns,
    parameters: Vec<Linear>,
}

/// What is being predicted.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Subject {
    Target,
    /// A node, for one class.
    Value(NodeId, usize),
}

impl Predictor {
    pub fn new(program: &Program, record: &Record, layout: &Layout) -> Self {
        let exact = match (&record.posterior, Structure::recognize(program)) {
            (Posterior::Gaussian(gaussian), Ok(structure)) => {
                let parameters = Linear::parameters(layout, &gaussian.mean, |parameter| {
                    structure.has_weight(parameter)
                });
                Some(Exact {
                    structure,
                    columns: Columns::new(gaussian.active.clone(), layout),
                    parameters,
                })
            }
            _ => None,
        };
        Self { pruned: prune(program, record, layout), exact, draws: OnceLock::new() }
    }

    pub fn schema<'a>(&'a self, record: &'a Record) -> &'a Schema {
        self.pruned.as_ref().unwrap_or(&record.schema)
    }
}

/// Drops each feature on which every weight is exactly zero.
fn prune(program: &Program, record: &Record, layout: &Layout) -> Option<Schema> {
    let (values, active) = match &record.posterior {
        Posterior::Point(point) => (point, &[][..]),
        Posterior::Gaussian(gaussian) => (&gaussian.mean, &gaussian.active[..]),
        Posterior::Draws(_) => return None,
    };
    let mut pruned = None;
    for (index, map) in record.schema.maps.iter().enumerate() {
        let weights = program.nodes.iter().filter_map(|node| {
            if let Op::Dot(read, weights) = node.op {
                (read == index).then_some(weights)
            } else {
                None
            }
        });
        let Some(parameters) =
            weights.map(|node| program.parameter_at(node)).collect::<Option<Vec<_>>>()
        else {
            continue;
        };
        let is_live = |feature: &usize| {
            let mut coordinates = parameters
                .iter()
                .flat_map(|&parameter| layout.range(parameter).skip(*feature).step_by(map.width()));
            coordinates.any(|coordinate| {
                values[coordinate] != 0.0 || active.binary_search(&coordinate).is_ok()
            })
        };
        let kept: Vec<usize> = (0..map.width()).filter(is_live).collect();
        if kept.len() < map.width() && !parameters.is_empty() {
            pruned.get_or_insert_with(|| record.schema.clone()).maps[index] = map.pruned(kept);
        }
    }
    pruned
}

impl Fit {
    /// Rows to forecast at a time, so that a block's draws stay small.
    pub(crate) fn block_rows(&self) -> usize {
        if self.0.predictor.exact.is_some() {
            512
        } else {
            (256 / self.classes().len().max(1)).max(16)
        }
    }

    pub(crate) fn forecast(&self, table: &Table, subject: Subject) -> Result<Forecast> {
        let (program, record) = (self.program(), &self.0.record);
        let (nodes, law, scale) = match (subject, &program.observation, self.schema().observed()) {
            (Subject::Value(node, _), ..) => (vec![node], None, Scale::IDENTITY),
            (Subject::Target, Some(observation), Ok(target)) => {
                (observation.law.arguments(), Some(&observation.law), target.scale)
            }
            _ => fail!(
                Usage,
                "the model has no `observe` statement, so it has no target to predict or score; a `let` can still be predicted by name"
            ),
        };
        let frame =
            Frame::bind(program, self.0.predictor.schema(record), table, &nodes, Space::Model)?;
        let (arguments, distribution) = match (&self.0.predictor.exact, &record.posterior) {
            (Some(exact), Posterior::Gaussian(gaussian))
                if law.is_some() || is_affine(program, &exact.structure, nodes[0]) =>
            {
                (
                    self.exactly(exact, gaussian, &frame, table, &nodes)?,
                    Some(Distribution::of(rvfl_lang::Family::Normal)),
                )
            }
            _ => (self.by_draws(frame, table, &nodes)?, law.and_then(Distribution::new)),
        };
        let class = if let Subject::Value(_, class) = subject { class } else { 0 };
        let forecast = Forecast { distribution, arguments, scale, class, rows: table.len() };
        match forecast.first_invalid_row(law.is_some()) {
            Some(row) => fail!(
                Numerical,
                "the model gives no valid prediction for {}: a value overflows or a scale is not positive there",
                table.place(row)
            ),
            None => Ok(forecast),
        }
    }

    /// The mean and sd of the first node, with noise added if the second is its sd: equations (13)
    /// and (14) of Scardapane, Wang and Uncini. The third array is the variance without the noise.
    fn exactly(
        &self,
        exact: &Exact,
        gaussian: &Gaussian,
        frame: &Frame,
        table: &Table,
        nodes: &[NodeId],
    ) -> Result<Vec<Array>> {
        let (program, layout) = (self.program(), &self.0.layout);
        let values = Evaluator::new(program, frame, &exact.parameters, Space::Model).values(nodes);
        let mut variances = match values[0].features_alone(layout, &exact.columns) {
            Some(features) => gaussian.root.squared_lengths(features.view()),
            None => gaussian
                .root
                .squared_lengths(values[0].jacobian(frame.len, 0, layout, &exact.columns).view()),
        };
        let mut means: Vec<f64> = (0..frame.len).map(|row| values[0].value.at(row, 0, 0)).collect();
        for (row, parameter, slope) in values[0].unseen() {
            let Some(weight) =
                exact.structure.weights.iter().find(|weight| weight.parameter == parameter)
            else {
                continue;
            };
            let variance = match weight.spread {
                Spread::Known(sd) => program.constant(sd).unwrap_or_default().powi(2),
                Spread::Learned(hyper) => 1.0 / gaussian.mean[layout.range(hyper.parameter).start],
                Spread::Flat => return Err(self.no_prior_for_new_level(parameter, table, row)),
            };
            means[row] += slope * weight.mean;
            variances[row] += slope * slope * variance;
        }
        let sd = |(row, variance): (usize, &f64)| match values
            .get(1)
            .map(|noise| noise.value.at(row, 0, 0))
        {
            Some(noise) if noise > 0.0 => (variance + noise * noise).sqrt(),
            Some(_) => f64::NAN,
            None => variance.sqrt(),
        };
        let sds = variances.iter().enumerate().map(sd).collect();
        Ok(vec![Array::column(means), Array::column(sds), Array::column(variances)])
    }

    fn no_prior_for_new_level(&self, parameter: usize, table: &Table, row: usize) -> crate::Error {
        let statement = &self.program().parameters[parameter].statement;
        crate::Error::Data(format!(
            "{} has a level that training never saw, and `{statement}` is improper, so it says nothing of new levels",
            table.place(row)
        ))
    }

    /// The nodes' values for each draw. A level that training never saw is drawn from its prior,
    /// from a stream seeded by its label, so that no row depends on the others.
    fn by_draws(&self, mut frame: Frame, table: &Table, nodes: &[NodeId]) -> Result<Vec<Array>> {
        let (program, record) = (self.program(), &self.0.record);
        let parameters = self.0.predictor.draws.get_or_init(|| {
            let draws = record.posterior.draws(record.seed);
            self.0
                .layout
                .split(&draws.view().cols(0..draws.cols().min(PREDICTIVE_DRAWS)).to_matrix())
        });
        let (mut roots, mut renewed) = (nodes.to_vec(), Vec::new());
        for (index, parameter) in program.parameters.iter().enumerate().rev() {
            if let Axis::Levels(column) = parameter.shape.axis
                && program.parameters_in(&roots).contains(&index)
                && frame.levels[&column].contains(&UNSEEN)
            {
                roots.extend(parameter.prior.arguments());
                frame = Frame::bind(
                    program,
                    self.0.predictor.schema(record),
                    table,
                    &roots,
                    Space::Model,
                )?;
                renewed.push((index, column));
            }
        }
        let mut evaluator = Evaluator::new(program, &frame, parameters, Space::Model);
        for (index, column) in renewed.into_iter().rev() {
            let (parameter, levels) = (&program.parameters[index], &frame.levels[&column]);
            let is_proper =
                !matches!(parameter.prior, Law::Family(family, _) if family.is_improper());
            let Some(prior) = Distribution::new(&parameter.prior).filter(|_| is_proper) else {
                return Err(self.no_prior_for_new_level(
                    index,
                    table,
                    levels.iter().position(|&level| level == UNSEEN).unwrap_or(0),
                ));
            };
            let (seen, arguments) =
                (evaluator.value(parameter.value), evaluator.values(&parameter.prior.arguments()));
            let draws = if seen.dims[2] == 1 { PREDICTIVE_DRAWS } else { seen.dims[2] };
            let (labels, classes) =
                (&table.column(&program.columns[column].header)?.values, seen.dims[1]);
            let mut values = Matrix::zeros(frame.len, classes * draws);
            for (row, &level) in levels.iter().enumerate() {
                let seed = labels
                    .label(row)
                    .bytes()
                    .fold(record.seed, |hash, byte| scramble(hash ^ u64::from(byte)));
                let mut rng = stream(seed, "level", index);
                for (class, draw) in crate::eval::lanes([1, classes, draws]) {
                    values[(row, class + classes * draw)] = match level {
                        UNSEEN => prior.sample(
                            &arguments
                                .iter()
                                .map(|argument| argument.at(row, class, draw))
                                .collect::<Vec<_>>(),
                            &mut rng,
                        ),
                        _ => seen.at(row, class, draw),
                    };
                }
            }
            evaluator.set(
                parameter.value,
                Array::new([frame.len, classes, draws], values.into_values()),
            );
        }
        Ok(evaluator.values(nodes))
    }
}
