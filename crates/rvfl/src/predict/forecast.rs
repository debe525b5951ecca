//! Evaluates a fit at new rows: by quadrature where its weights are Gaussian, and draw by draw otherwise.

use super::predictive::Predictive;
use super::quadrature::Gaussians;
use crate::{Fit, Result};
use rvfl_core::fail;
use rvfl_core::random::{scramble, stream};
use rvfl_data::{Table, UNSEEN};
use rvfl_infer::posterior::{PREDICTIVE_DRAWS, Posterior};
use rvfl_lang::{Axis, Family, Law, NodeId, Op};
use rvfl_linalg::Matrix;
use rvfl_model::distribution::Distribution;
use rvfl_model::eval::{Evaluator, Frame, Space};
use rvfl_model::features::Role;
use rvfl_model::number::{Array, broadcast, lanes};
use rvfl_model::plan::Plan;
use rvfl_model::schema::{Scale, Schema};
use std::sync::OnceLock;

/// What prediction derives from a fit once.
pub(crate) struct Forecaster {
    /// The schema without pruned nodes, if there are any.
    pruned: Option<Schema>,
    gaussians: Option<Gaussians>,
    draws: OnceLock<Vec<Array>>,
}

/// What is being predicted.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Subject {
    Target,
    /// A node, for one class.
    Value(NodeId, usize),
}

/// What the components of a forecast are wanted for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    /// Each row's own distribution.
    Marginal,
    /// Sampling, where they must be equally likely.
    Draws,
    /// As for sampling, with the features that the rows had in training.
    LeaveOneOut,
}

/// A subject, as the values to compute.
pub(super) struct Request<'a> {
    pub nodes: Vec<NodeId>,
    /// `None` for a plain value.
    pub law: Option<&'a Law>,
    pub scale: Scale,
    pub class: usize,
}

impl Forecaster {
    pub fn new(plan: &Plan, posterior: &Posterior) -> Self {
        Self {
            pruned: prune(plan, posterior),
            gaussians: Gaussians::new(plan, posterior),
            draws: OnceLock::new(),
        }
    }
}

/// Drops each feature on which every weight is exactly zero.
fn prune(plan: &Plan, posterior: &Posterior) -> Option<Schema> {
    let is_live = |coordinate: usize| match posterior {
        Posterior::Point(point) => point[coordinate] != 0.0,
        Posterior::ClosedForm(closed) => {
            closed.mean[coordinate] != 0.0 || closed.weights.columns.position(coordinate).is_some()
        }
        _ => true,
    };
    let mut pruned = None;
    for (index, map) in plan.schema.maps.iter().enumerate() {
        let weights = plan.program.nodes.iter().filter_map(|node| match node.op {
            Op::Dot(read, weights) if read == index => Some(plan.program.parameter_at(weights)),
            _ => None,
        });
        let Some(parameters) = weights.collect::<Option<Vec<_>>>() else { continue };
        let coordinates = |feature: usize| {
            parameters
                .iter()
                .flat_map(move |&own| plan.layout.range(own).skip(feature).step_by(map.width()))
        };
        let kept: Vec<usize> =
            (0..map.width()).filter(|&feature| coordinates(feature).any(is_live)).collect();
        if kept.len() < map.width() && !parameters.is_empty() {
            pruned.get_or_insert_with(|| plan.schema.clone()).maps[index] = map.pruned(kept);
        }
    }
    pruned
}

impl Fit {
    /// The schema that predictions use.
    pub(crate) fn pruned_schema(&self) -> &Schema {
        self.0.forecaster.pruned.as_ref().unwrap_or(self.schema())
    }

    /// The parameters, with as many draws as predictions use.
    pub(crate) fn parameter_draws(&self) -> &[Array] {
        self.0.forecaster.draws.get_or_init(|| {
            let draws = self.posterior().draws(self.plan(), self.0.record.seed);
            self.plan()
                .layout
                .arrays(&draws.view().cols(0..draws.cols().min(PREDICTIVE_DRAWS)).to_matrix())
        })
    }

    /// Rows to forecast at a time, so that a block's draws stay small.
    pub(crate) fn block_rows(&self) -> usize {
        (512 / self.classes().len().max(1)).max(16)
    }

    pub(crate) fn forecast(
        &self,
        table: &Table,
        subject: Subject,
        purpose: Purpose,
    ) -> Result<Vec<Predictive>> {
        let request = match (subject, self.plan().likelihood(), self.schema().observed()) {
            (Subject::Value(node, class), ..) => {
                Request { nodes: vec![node], law: None, scale: Scale::IDENTITY, class }
            }
            (Subject::Target, Some(law), Ok(target)) => {
                Request { nodes: law.arguments(), law: Some(law), scale: target.scale, class: 0 }
            }
            _ => fail!(
                Usage,
                "the model has no `observe` statement, so it has no target to predict or score; a `let` can still be predicted by name"
            ),
        };
        let role = if purpose == Purpose::LeaveOneOut { Role::Training } else { Role::New };
        let frame = Frame::bind_as(
            self.program(),
            self.pruned_schema(),
            table,
            &request.nodes,
            Space::Model,
            role,
            None,
        )?;
        // The closed form's one component is all that there is to draw from.
        let is_closed = matches!(self.posterior(), Posterior::ClosedForm(_));
        let gaussians = self
            .0
            .forecaster
            .gaussians
            .as_ref()
            .filter(|_| is_closed || purpose == Purpose::Marginal);
        let mut rows =
            match gaussians.and_then(|own| Some((own, own.recipe(self.plan(), &request)?))) {
                None => self.by_draws(&request, frame, table)?,
                Some((gaussians, recipe)) => {
                    let mut rows = gaussians.forecast(self, &recipe, &request, &frame, table)?;
                    let is_new = |&row: &usize| {
                        !is_closed && frame.levels.values().any(|levels| levels[row] == UNSEEN)
                    };
                    let new: Vec<usize> = (0..table.len()).filter(is_new).collect();
                    if !new.is_empty() {
                        let table = table.take(new.iter().copied());
                        let drawn =
                            self.by_draws(&request, self.bind(&table, &request.nodes)?, &table)?;
                        new.into_iter().zip(drawn).for_each(|(row, own)| rows[row] = own);
                    }
                    rows
                }
            };
        if request.law.is_some() && purpose != Purpose::LeaveOneOut {
            self.integrate_noise(&mut rows);
        }
        match rows.iter().position(|row| !row.is_valid(request.law.is_some())) {
            Some(row) => fail!(
                Numerical,
                "the model gives no valid prediction for {}: a value overflows or a scale is not positive there",
                table.place(row)
            ),
            None => Ok(rows),
        }
    }

    /// A Normal with an unknown sd predicts by a Student-t, where that matters.
    fn integrate_noise(&self, rows: &mut [Predictive]) {
        /// Beyond so many degrees of freedom, a Normal's 90% interval is short by under 2%.
        const AS_GOOD_AS_NORMAL: f64 = 50.0;
        /// Keeps the variance finite.
        const LEAST_FREEDOM: f64 = 2.2;
        let Posterior::ClosedForm(closed) = self.posterior() else { return };
        let is_normal = matches!(self.plan().likelihood(), Some(Law::Family(Family::Normal, _)));
        // One more is spent on the precision of the weights, and the noise's variance grows to match.
        let freedom = (closed.residual_freedom - 1.0).max(LEAST_FREEDOM);
        if self.0.record.integrates_noise && is_normal && freedom < AS_GOOD_AS_NORMAL {
            let stretch = (1.0 + freedom.recip()).sqrt();
            rows.iter_mut().for_each(|row| row.studentize(freedom, stretch));
        }
    }

    fn bind(&self, table: &Table, nodes: &[NodeId]) -> Result<Frame> {
        Frame::bind(self.program(), self.pruned_schema(), table, nodes, Space::Model)
    }

    pub(super) fn no_prior_for_new_level(
        &self,
        parameter: usize,
        table: &Table,
        row: usize,
    ) -> crate::Error {
        let statement = &self.program().parameters[parameter].statement;
        crate::Error::Data(format!(
            "{} has a level that training never saw, and `{statement}` is improper, so it says nothing of new levels",
            table.place(row)
        ))
    }

    fn by_draws(&self, request: &Request, frame: Frame, table: &Table) -> Result<Vec<Predictive>> {
        let values = self.drawn_values(frame, table, &request.nodes)?;
        let [_, classes, draws] = broadcast(values.iter().map(|own| own.dims));
        let distribution = request.law.and_then(Distribution::new);
        let arguments = |row: usize| match request.law {
            Some(Law::Categorical(_)) => {
                Matrix::from_fn(classes, draws, |class, draw| values[0].at(row, class, draw))
            }
            _ => Matrix::from_fn(values.len(), draws, |own, draw| {
                values[own].at(row, request.class, draw)
            }),
        };
        let predictive = |arguments| Predictive {
            distribution: distribution.clone(),
            arguments,
            probabilities: None,
            scale: request.scale,
            latent_variance: 0.0,
        };
        Ok((0..table.len()).map(arguments).map(predictive).collect())
    }

    /// The nodes' values for each draw. A level that training never saw is drawn from its prior,
    /// from a stream seeded by its label, so that no row depends on the others.
    fn drawn_values(
        &self,
        mut frame: Frame,
        table: &Table,
        nodes: &[NodeId],
    ) -> Result<Vec<Array>> {
        let program = self.program();
        let mut roots = nodes.to_vec();
        let mut renewed = Vec::new();
        for (index, parameter) in program.parameters.iter().enumerate().rev() {
            if let Axis::Levels(column) = parameter.shape.axis
                && program.parameters_in(&roots).contains(&index)
                && frame.levels[&column].contains(&UNSEEN)
            {
                roots.extend(parameter.prior.arguments());
                frame = self.bind(table, &roots)?;
                renewed.push((index, column));
            }
        }
        let mut evaluator = Evaluator::new(program, &frame, self.parameter_draws(), Space::Model);
        for (index, column) in renewed.into_iter().rev() {
            let parameter = &program.parameters[index];
            let levels = &frame.levels[&column];
            let new = (0..frame.len).filter(|&row| levels[row] == UNSEEN);
            let is_proper = !parameter.prior.is_improper();
            let Some(prior) = Distribution::new(&parameter.prior).filter(|_| is_proper) else {
                return Err(self.no_prior_for_new_level(index, table, new.min().unwrap_or(0)));
            };
            let seen = evaluator.value(parameter.value);
            let arguments = evaluator.values(&parameter.prior.arguments());
            let dims = [
                frame.len,
                seen.dims[1],
                if seen.dims[2] == 1 { PREDICTIVE_DRAWS } else { seen.dims[2] },
            ];
            let labels = &table.column(&program.columns[column].header)?.values;
            let mut values = seen.expanded(dims).into_matrix();
            for row in new {
                let seed = labels
                    .label(row)
                    .bytes()
                    .fold(self.0.record.seed, |hash, byte| scramble(hash ^ u64::from(byte)));
                let mut rng = stream(seed, "level", index);
                for (lane, (class, draw)) in lanes(dims).enumerate() {
                    let own: Vec<f64> =
                        arguments.iter().map(|argument| argument.at(row, class, draw)).collect();
                    values[(row, lane)] = prior.sample(&own, &mut rng);
                }
            }
            evaluator.set(parameter.value, Array::new(dims, values.into_values()));
        }
        Ok(evaluator.values(nodes))
    }
}
