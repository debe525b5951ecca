//! Evaluates a fit at new rows: by quadrature where its weights are Gaussian, and draw by draw otherwise.

use super::predictive::Predictive;
use super::quadrature::Gaussians;
use crate::{Fit, Result};
use rvfl_core::fail;
use rvfl_data::Table;
use rvfl_infer::posterior::{PREDICTIVE_DRAWS, Posterior};
use rvfl_lang::{Axis, Law, NodeId, Op};
use rvfl_linalg::Matrix;
use rvfl_model::distribution::{Distribution, ordered_log_probabilities};
use rvfl_model::eval::{Frame, Space};
use rvfl_model::features::Role;
use rvfl_model::number::{Array, broadcast};
use rvfl_model::plan::{Plan, Spread};
use rvfl_model::schema::{Scale, Schema};
use std::sync::{Arc, OnceLock};

/// Where each draw's quantiles and moments take an integral, this many stand for them all. Their mean
/// is then off by a fourteenth of the function's own sd.
const INTEGRATED_DRAWS: usize = 200;

/// What prediction derives from a fit once.
pub(crate) struct Forecaster {
    /// The schema without pruned nodes, if there are any.
    pruned: Option<Schema>,
    gaussians: Option<Gaussians>,
    /// Whether it is a closed form that its best precisions do not stand for.
    is_mixed_closed_form: bool,
    draws: OnceLock<Vec<Array>>,
}

/// What is being predicted.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Subject {
    Target(usize),
    /// A target as it was recorded, with any censoring by a condition.
    Recorded(usize),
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
            is_mixed_closed_form: matches!(posterior, Posterior::ClosedForm(own) if own.is_mixture()),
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
            Op::Dot(read, weights) if read == index => {
                let is_by_feature = plan.program.nodes[weights].shape.axis == Axis::Features(index);
                Some(plan.program.parameter_at(weights).filter(|_| is_by_feature))
            }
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

    /// The parameters' means, as a target's predictions have them.
    pub(crate) fn parameter_means(&self, target: usize) -> Vec<Array> {
        let is_drawn = self.0.forecaster.gaussians.is_none()
            || self.averages_precisions(Subject::Target(target), Purpose::Marginal);
        if !is_drawn {
            return self.plan().layout.arrays(&Matrix::column(self.posterior().mean(self.plan())));
        }
        let mean =
            |own: &Array| own.clone().summed([own.dims[0], own.dims[1], 1]) / own.dims[2] as f64;
        self.parameter_draws().iter().map(mean).collect()
    }

    /// Rows to forecast at a time, so that a block's draws stay small.
    pub(crate) fn block_rows(&self) -> usize {
        (512 / self.schema().classes().len().max(1)).max(16)
    }

    pub(crate) fn forecast(
        &self,
        table: &Table,
        subject: Subject,
        purpose: Purpose,
    ) -> Result<Vec<Predictive>> {
        let request = self.request(subject);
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
            .filter(|_| is_closed || purpose == Purpose::Marginal)
            .filter(|_| !self.averages_precisions(subject, purpose));
        let by_quadrature =
            gaussians.map_or(Ok(None), |own| own.forecast(self, &request, &frame, table))?;
        let mut rows = match by_quadrature {
            None => self.by_draws(&request, &frame, table, purpose)?,
            Some(mut rows) => {
                // The closed form integrates over a new level's effects, but not over its curve.
                let is_drawn =
                    !is_closed || frame.has_curves() || self.0.forecaster.is_mixed_closed_form;
                let new: Vec<usize> =
                    (0..table.len()).filter(|&row| is_drawn && frame.has_new_level(row)).collect();
                if !new.is_empty() {
                    let table = table.take(new.iter().copied());
                    let frame = Frame::bind(
                        self.program(),
                        self.pruned_schema(),
                        &table,
                        &request.nodes,
                        Space::Model,
                    )?;
                    let drawn = self.by_draws(&request, &frame, &table, purpose)?;
                    new.into_iter().zip(drawn).for_each(|(row, own)| rows[row] = own);
                }
                rows
            }
        };
        if let Subject::Target(target) | Subject::Recorded(target) = subject {
            if let Some(values) =
                self.schema().targets[target].class_values().map(Arc::<[f64]>::from)
            {
                rows.iter_mut().for_each(|row| row.class_values = Some(values.clone()));
            }
            if purpose != Purpose::LeaveOneOut && !self.0.forecaster.is_mixed_closed_form {
                self.integrate_noise(&mut rows);
            }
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

    /// Whether a closed form must predict from its draws, which is many times slower.
    fn averages_precisions(&self, subject: Subject, purpose: Purpose) -> bool {
        /// An uncertain precision determines fewer than 16 weights, so among this many rows their part
        /// in a target's variance is under 2%.
        const MANY_ROWS: usize = 1_000;
        let is_noisy = !matches!(subject, Subject::Value(..));
        self.0.forecaster.is_mixed_closed_form
            && purpose != Purpose::LeaveOneOut
            && !(is_noisy && self.0.record.rows > MANY_ROWS)
    }

    fn request(&self, subject: Subject) -> Request<'_> {
        let law_of = |target: usize| &self.program().observations[target].law;
        let (target, law) = match subject {
            Subject::Value(node, class) => {
                return Request { nodes: vec![node], law: None, scale: Scale::IDENTITY, class };
            }
            Subject::Target(target) => (target, law_of(target).predicted()),
            Subject::Recorded(target) => (target, law_of(target)),
        };
        Request {
            nodes: law.arguments(),
            law: Some(law),
            scale: self.schema().targets[target].scale,
            class: 0,
        }
    }

    /// A Normal with an unknown sd predicts by a Student-t, where that matters.
    fn integrate_noise(&self, rows: &mut [Predictive]) {
        /// Beyond so many degrees of freedom, a Normal's 90% interval is short by under 2%.
        const AS_GOOD_AS_NORMAL: f64 = 50.0;
        /// Keeps the variance finite.
        const LEAST_FREEDOM: f64 = 2.2;
        let Posterior::ClosedForm(closed) = self.posterior() else { return };
        let is_learned =
            matches!(&self.plan().conjugate, Ok(own) if matches!(own.noise, Spread::Learned(_)));
        // One more is spent on the precision of the weights, and the noise's variance grows to match.
        let freedom = (closed.residual_freedom - 1.0).max(LEAST_FREEDOM);
        if closed.precision_draws.is_some() && is_learned && freedom < AS_GOOD_AS_NORMAL {
            let stretch = (1.0 + freedom.recip()).sqrt();
            rows.iter_mut().for_each(|row| row.studentize(freedom, stretch));
        }
    }

    fn by_draws(
        &self,
        request: &Request,
        frame: &Frame,
        table: &Table,
        purpose: Purpose,
    ) -> Result<Vec<Predictive>> {
        let values = match (0..table.len()).any(|row| frame.has_new_level(row)) {
            true => self.values_with_new_levels(table, &request.nodes)?,
            false => self
                .0
                .record
                .totals
                .evaluator(self.program(), frame, self.parameter_draws())
                .values(&request.nodes),
        };
        let [_, classes, mut draws] = broadcast(values.iter().map(|own| own.dims));
        let distribution = request.law.and_then(Distribution::new);
        if purpose == Purpose::Marginal
            && distribution.as_ref().is_some_and(Distribution::has_numerical_tails)
        {
            draws = draws.min(INTEGRATED_DRAWS);
        }
        let arguments = |row: usize| match request.law {
            Some(Law::Categorical(_)) => {
                Matrix::from_fn(classes, draws, |class, draw| values[0].at(row, class, draw))
            }
            Some(Law::Ordered(..)) => {
                let of_draw = |draw| {
                    ordered_log_probabilities(values[0].at(row, 0, draw), values[1].lane(0, draw))
                };
                Matrix::new(1 + values[1].dims[0], draws, (0..draws).flat_map(of_draw).collect())
            }
            _ => Matrix::from_fn(values.len(), draws, |own, draw| {
                values[own].at(row, request.class, draw)
            }),
        };
        let predictive =
            |arguments| Predictive::new(distribution.clone(), arguments, request.scale);
        Ok((0..table.len()).map(arguments).map(predictive).collect())
    }
}
