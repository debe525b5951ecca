//! Evaluates a fit at new rows: by quadrature where its weights are Gaussian, and draw by draw otherwise.

use super::covariance::Factors;
use super::descriptions::Descriptions;
use super::new_levels::Innovations;
use super::predictive::Predictive;
use super::quadrature::Gaussians;
use crate::fit::RowTotals;
use crate::{Fit, Result};
use rvfl_core::fail;
use rvfl_data::Table;
use rvfl_infer::posterior::{PREDICTIVE_DRAWS, Posterior};
use rvfl_lang::{Axis, Family, Law, NodeId, Op, Program};
use rvfl_linalg::Matrix;
use rvfl_model::distribution::{Distribution, ordered_log_probabilities};
use rvfl_model::eval::{Evaluator, Frame, Space};
use rvfl_model::features::Role;
use rvfl_model::number::{Array, broadcast};
use rvfl_model::plan::{Plan, Spread, degree, locations};
use rvfl_model::schema::{Scale, Schema};
use std::sync::{Arc, OnceLock};

/// Where each draw's quantiles and moments take an integral, this many stand for them all. Their mean
/// is then off by a fourteenth of the function's own sd.
const FEW_DRAWS: usize = 200;

/// The most rows times draws that a simulation follows: 130 MB for each value.
const STEPPED_NUMBERS: usize = 16_000_000;

/// What prediction derives from a fit once.
pub(crate) struct Forecaster {
    /// The schema without pruned nodes, if there are any.
    pruned: Option<Schema>,
    gaussians: Option<Gaussians>,
    /// Whether it is a closed form that its best precisions do not stand for.
    is_mixed_closed_form: bool,
    draws: OnceLock<Parameters>,
    pub(super) descriptions: Descriptions,
}

/// Some draws of all the parameters.
#[derive(Debug, Clone)]
pub(crate) struct Parameters {
    pub arrays: Vec<Array>,
    /// Under these draws, and perhaps further ones.
    totals: RowTotals,
    pub count: usize,
    /// Of what is drawn beside them: noise, and the effects of new levels.
    pub seed: u64,
}

impl Parameters {
    /// If the model has totals over its rows, the points must be the first of the fit's own draws.
    pub fn new(fit: &Fit, points: &Matrix, seed: u64) -> Self {
        Self {
            arrays: fit.plan().layout.arrays(points),
            totals: fit.0.record.totals.clone(),
            count: points.cols(),
            seed,
        }
    }

    /// For points that are the fit's own draws from this position on.
    pub fn from_position(fit: &Fit, points: &Matrix, first: usize) -> Self {
        let totals = fit.0.record.totals.pick(&(first..first + points.cols()).collect::<Vec<_>>());
        Self { totals, ..Self::new(fit, points, fit.0.record.seed) }
    }

    pub fn pick(&self, draws: &[usize], seed: u64) -> Self {
        let arrays = self.arrays.iter().map(|own| own.pick_draws(draws)).collect();
        Self { arrays, totals: self.totals.pick(draws), count: draws.len(), seed }
    }

    pub fn first(&self, most: usize) -> Self {
        self.pick(&(0..most.min(self.count)).collect::<Vec<_>>(), self.seed)
    }

    /// What a recurrence reads from one of the last training rows.
    pub fn last_value(&self, recurrence: NodeId, row: usize) -> Array {
        Array::from_fn([1, 1, self.count], |_, _, draw| self.totals.0[&recurrence].at(0, row, draw))
    }

    pub fn evaluator<'a>(&'a self, program: &'a Program, frame: &'a Frame) -> Evaluator<'a, Array> {
        self.totals.evaluator(program, frame, &self.arrays)
    }
}

/// What is being predicted.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Subject {
    Target(usize),
    /// A target as it was recorded, with any censoring by a condition.
    Recorded(usize),
    /// A target's mean given the parameters; for classes, the event's probability or each class's.
    Mean(usize),
    /// A node, for one class.
    Value(NodeId, usize),
}

impl Subject {
    /// That of rows which were not trained on.
    pub fn role(self) -> Role {
        match self {
            Self::Target(_) | Self::Recorded(_) => Role::New,
            Self::Mean(_) | Self::Value(..) => Role::Function,
        }
    }
}

/// What the components of a forecast are wanted for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    /// Each row's own distribution.
    Marginal,
    /// Reweighting, where they must be equally likely, with the features that the rows had in training.
    LeaveOneOut,
    /// The same, from few enough draws for every row's interval to be quick.
    LeftOut,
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
            // A row's variance under a process would take a solve along the whole of it.
            gaussians: plan
                .schema
                .fields
                .is_empty()
                .then(|| Gaussians::new(plan, posterior))
                .flatten(),
            is_mixed_closed_form: matches!(posterior, Posterior::ClosedForm(own) if own.is_mixture()),
            draws: OnceLock::new(),
            descriptions: Descriptions::new(plan),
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
    pruned(plan, is_live)
}

/// Without each feature none of whose weights `is_live`. `None` if that is no feature.
pub(super) fn pruned(plan: &Plan, is_live: impl Fn(usize) -> bool) -> Option<Schema> {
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
            (0..map.width()).filter(|&feature| coordinates(feature).any(&is_live)).collect();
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

    /// All the draws that stand for the posterior.
    pub(crate) fn own_parameters(&self) -> Parameters {
        let seed = self.0.record.seed;
        Parameters::new(self, &self.posterior().draws(self.plan(), seed), seed)
    }

    /// As many of those as predictions use.
    pub(crate) fn predictive_parameters(&self) -> &Parameters {
        self.0.forecaster.draws.get_or_init(|| self.own_parameters().first(PREDICTIVE_DRAWS))
    }

    /// The node that a symmetric likelihood is centred on, unless it is of the target's log.
    pub(super) fn centre(&self, target: usize) -> Option<NodeId> {
        let law = self.program().observations[target].law.predicted();
        let is_symmetric = matches!(
            law,
            Law::Family(Family::Normal | Family::StudentT | Family::Laplace | Family::Cauchy, _)
        );
        locations(law).pop().filter(|_| is_symmetric && !self.schema().targets[target].scale.log)
    }

    /// `None` unless the node's `entries` are linear in Gaussian weights.
    pub(super) fn exact_factors(
        &self,
        node: NodeId,
        class: usize,
        frame: &Frame,
        entries: usize,
    ) -> Option<Factors> {
        let forecaster = &self.0.forecaster;
        let gaussians =
            forecaster.gaussians.as_ref().filter(|_| !forecaster.is_mixed_closed_form)?;
        gaussians.factors(self, node, class, frame, entries)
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
        self.predictive_parameters().arrays.iter().map(mean).collect()
    }

    /// Rows to forecast at a time, so that a block's draws stay small. A simulation takes them all at once.
    pub(crate) fn block_rows(&self, table: &Table) -> usize {
        if self.must_step(table) {
            return u32::MAX as usize;
        }
        (512 / self.schema().classes().len().max(1)).max(16)
    }

    pub(crate) fn forecast(
        &self,
        table: &Table,
        subject: Subject,
        purpose: Purpose,
    ) -> Result<Vec<Predictive>> {
        if let (Subject::Target(target) | Subject::Recorded(target), Purpose::Marginal, true) =
            (subject, purpose, self.1.leaves_out)
        {
            return self.left_out(self.forecast(table, subject, Purpose::LeftOut)?, target, table);
        }
        let request = self.request(subject);
        let role = if purpose == Purpose::Marginal { subject.role() } else { Role::Training };
        if self.must_step(table) {
            let affordable = (STEPPED_NUMBERS / table.len().max(1)).max(FEW_DRAWS);
            return self.forecast_under(
                &self.predictive_parameters().first(affordable),
                table,
                subject,
                role,
            );
        }
        let frame = self.bind(table, &request, role)?;
        let by_quadrature = match self.gaussians_for(subject, purpose) {
            Some(own) => own.forecast(self, &request, &frame, table)?,
            None => None,
        };
        let by_draws = |frame: &Frame, table: &Table| {
            let is_integrated = request
                .law
                .and_then(Distribution::new)
                .is_some_and(|own| own.has_numerical_tails());
            let (all, innovations) = (self.predictive_parameters(), self.innovations(&request));
            match purpose {
                Purpose::LeftOut => self.by_draws(
                    &request,
                    frame,
                    table,
                    &all.first(FEW_DRAWS),
                    FEW_DRAWS,
                    innovations,
                ),
                Purpose::Marginal if is_integrated => {
                    self.by_draws(&request, frame, table, all, FEW_DRAWS, innovations)
                }
                _ => self.by_draws(&request, frame, table, all, usize::MAX, innovations),
            }
        };
        let mut rows = match by_quadrature {
            None => by_draws(&frame, table)?,
            Some(mut rows) => {
                // The closed form integrates over a new level's effects, but not over its curve.
                let is_closed = matches!(self.posterior(), Posterior::ClosedForm(_));
                let is_drawn =
                    !is_closed || frame.has_curves() || self.0.forecaster.is_mixed_closed_form;
                let is_redescribed = self.redescribed(table);
                let new: Vec<usize> = (0..table.len())
                    .filter(|&row| is_drawn && frame.has_new_level(row) || is_redescribed[row])
                    .collect();
                if !new.is_empty() {
                    let table = table.take(new.iter().copied());
                    let drawn = by_draws(&self.bind(&table, &request, role)?, &table)?;
                    new.into_iter().zip(drawn).for_each(|(row, own)| rows[row] = own);
                }
                rows
            }
        };
        let is_noisy = matches!(subject, Subject::Target(_) | Subject::Recorded(_));
        if is_noisy
            && purpose == Purpose::Marginal
            && let Some((freedom, stretch)) = self.uncertain_noise()
        {
            rows.iter_mut().for_each(|row| row.studentize(freedom, stretch));
        }
        if matches!(subject, Subject::Value(..)) {
            rows.iter_mut().for_each(Predictive::drop_undefined);
        }
        self.finish(rows, subject, &request, table)
    }

    /// The Gaussian weights, if they serve this purpose as well as draws.
    pub(super) fn gaussians_for(&self, subject: Subject, purpose: Purpose) -> Option<&Gaussians> {
        // The closed form's one component is all that there is to reweight.
        let is_closed = matches!(self.posterior(), Posterior::ClosedForm(_));
        let is_of_likelihood =
            matches!(subject, Subject::Mean(target) if self.centre(target).is_none());
        let serves = (is_closed || purpose == Purpose::Marginal)
            && !self.averages_precisions(subject, purpose)
            && !is_of_likelihood
            && self.1.typical.is_empty();
        self.0.forecaster.gaussians.as_ref().filter(|_| serves)
    }

    /// With a component for each of these draws, or one for them all.
    pub(super) fn forecast_under(
        &self,
        parameters: &Parameters,
        table: &Table,
        subject: Subject,
        role: Role,
    ) -> Result<Vec<Predictive>> {
        let request = self.request(subject);
        let rows = match self.must_step(table) {
            true => request.predictives(
                self.step_through(table, &request.nodes, parameters, role)?,
                table.len(),
                usize::MAX,
            ),
            false => self.by_draws(
                &request,
                &self.bind(table, &request, role)?,
                table,
                parameters,
                usize::MAX,
                Innovations::Drawn,
            )?,
        };
        // Under some draws a `let` may have no value, and they must keep their places.
        if matches!(subject, Subject::Value(..)) {
            return Ok(rows);
        }
        self.finish(rows, subject, &request, table)
    }

    fn bind(&self, table: &Table, request: &Request, role: Role) -> Result<Frame> {
        Frame::bind_as(
            self.program(),
            self.pruned_schema(),
            table,
            &request.nodes,
            Space::Model,
            role,
            None,
        )
    }

    /// Checks the rows, and turns their likelihoods into means if that is what is wanted.
    pub(super) fn finish(
        &self,
        mut rows: Vec<Predictive>,
        subject: Subject,
        request: &Request,
        table: &Table,
    ) -> Result<Vec<Predictive>> {
        if let Some(row) = rows.iter().position(|row| !row.is_valid(request.law.is_some())) {
            fail!(
                Numerical,
                "the model gives no valid prediction for {}: a value overflows or a scale is not positive there",
                table.place(row)
            );
        }
        let (Subject::Target(target) | Subject::Recorded(target) | Subject::Mean(target)) = subject
        else {
            return Ok(rows);
        };
        let target = &self.schema().targets[target];
        if let Some(values) = target.class_values().map(Arc::<[f64]>::from) {
            rows.iter_mut().for_each(|row| row.class_values = Some(values.clone()));
        }
        if matches!((subject, request.law), (Subject::Mean(_), Some(_))) {
            rows = rows.iter().map(|row| row.component_means(target.event)).collect();
            if let Some(row) = rows.iter().position(|row| !row.arguments.is_finite()) {
                fail!(
                    Numerical,
                    "the likelihood's tails are too heavy for it to have a mean in {}; ask for a `let` instead",
                    table.place(row)
                );
            }
        }
        rows.iter_mut().for_each(|row| row.support = self.0.record.support);
        Ok(rows)
    }

    /// Whether a closed form must predict from its draws, which is many times slower.
    fn averages_precisions(&self, subject: Subject, purpose: Purpose) -> bool {
        /// An uncertain precision determines fewer than 16 weights, so among this many rows their part
        /// in a target's variance is under 2%.
        const MANY_ROWS: usize = 1_000;
        let is_noisy = !matches!(subject, Subject::Value(..) | Subject::Mean(_));
        self.0.forecaster.is_mixed_closed_form
            && purpose == Purpose::Marginal
            && !(is_noisy && self.0.record.rows > MANY_ROWS)
    }

    pub(super) fn request(&self, subject: Subject) -> Request<'_> {
        let law_of = |target: usize| &self.program().observations[target].law;
        let (target, law) = match subject {
            Subject::Value(node, class) => {
                return Request { nodes: vec![node], law: None, scale: Scale::IDENTITY, class };
            }
            Subject::Mean(target) if let Some(centre) = self.centre(target) => {
                return Request {
                    nodes: vec![centre],
                    law: None,
                    scale: self.schema().targets[target].scale,
                    class: 0,
                };
            }
            Subject::Target(target) | Subject::Mean(target) => (target, law_of(target).predicted()),
            Subject::Recorded(target) => (target, law_of(target)),
        };
        Request {
            nodes: law.arguments(),
            law: Some(law),
            scale: self.schema().targets[target].scale,
            class: 0,
        }
    }

    /// A Normal with an unknown sd predicts by a Student-t, where that matters: its degrees of freedom, and the factor on its scale.
    pub(super) fn uncertain_noise(&self) -> Option<(f64, f64)> {
        /// Beyond so many degrees of freedom, a Normal's 90% interval is short by under 2%.
        const AS_GOOD_AS_NORMAL: f64 = 50.0;
        /// Keeps the variance finite.
        const LEAST_FREEDOM: f64 = 2.2;
        let Posterior::ClosedForm(closed) = self.posterior() else { return None };
        let is_learned =
            matches!(&self.plan().conjugate, Ok(own) if matches!(own.noise, Spread::Learned(_)));
        // One more is spent on the precision of the weights, and the noise's variance grows to match.
        let freedom = (closed.residual_freedom - 1.0).max(LEAST_FREEDOM);
        let is_at_best_precisions = closed.precision_draws.is_some()
            && !self.0.forecaster.is_mixed_closed_form
            && self.1.typical.is_empty();
        (is_at_best_precisions && is_learned && freedom < AS_GOOD_AS_NORMAL)
            .then(|| (freedom, (1.0 + freedom.recip()).sqrt()))
    }

    /// A narrow noise about each of a thousand drawn paths would be a ragged density, so they are integrated where they can be.
    pub(super) fn innovations(&self, request: &Request) -> Innovations {
        let program = self.program();
        let of_processes: Vec<usize> =
            program.processes.iter().map(|process| process.parameter).collect();
        match (request.law, &request.nodes[..]) {
            (Some(Law::Family(Family::Normal, _)), &[mean, sd])
                if degree(program, mean, &of_processes) == 1
                    && degree(program, sd, &of_processes) == 0 =>
            {
                Innovations::Integrated
            }
            _ => Innovations::Drawn,
        }
    }

    /// Under the first of these draws, up to the `most`.
    fn by_draws(
        &self,
        request: &Request,
        frame: &Frame,
        table: &Table,
        parameters: &Parameters,
        most: usize,
        innovations: Innovations,
    ) -> Result<Vec<Predictive>> {
        let is_redescribed = self.redescribed(table).contains(&true);
        if !is_redescribed && !(0..table.len()).any(|row| frame.has_new_level(row)) {
            let values = parameters.evaluator(self.program(), frame).values(&request.nodes);
            return Ok(request.predictives(values, table.len(), most));
        }
        let mut rows = Vec::new();
        for part in self.agreeing_parts(table) {
            let values = self.values_with_new_levels(
                &table.take(part.iter().copied()),
                &request.nodes,
                parameters,
                frame.role,
                innovations,
            )?;
            rows.extend(part.iter().copied().zip(request.predictives(values, part.len(), most)));
        }
        rows.sort_by_key(|(row, _)| *row);
        Ok(rows.into_iter().map(|(_, predictive)| predictive).collect())
    }
}

impl Request<'_> {
    /// For each row, from the nodes' values under the first of some draws, up to the `most`.
    pub(super) fn predictives(
        &self,
        mut values: Vec<Array>,
        rows: usize,
        most: usize,
    ) -> Vec<Predictive> {
        if self.law.is_none() {
            values[0] = values[0].map(|value| self.scale.restore(value));
        }
        let [_, classes, draws] = broadcast(values.iter().map(|own| own.dims));
        let draws = draws.min(most);
        let distribution = self.law.and_then(Distribution::new);
        let arguments = |row: usize| match self.law {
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
                values[own].at(row, self.class, draw)
            }),
        };
        let predictive = |arguments| Predictive::new(distribution.clone(), arguments, self.scale);
        (0..rows).map(arguments).map(predictive).collect()
    }
}
