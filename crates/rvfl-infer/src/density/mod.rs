//! The model's log density over unconstrained coordinates, written once for every kind of tensor.

mod blame;
mod evaluation;
mod observed;

pub use evaluation::{Evaluation, differentiate, differentiate_in_halves, evaluate};

use crate::memory::{Quadratic, Tangent};
use observed::Observed;
use rvfl_core::Result;
use rvfl_data::Table;
use rvfl_lang::{Law, Parameter, Unary};
use rvfl_linalg::{Matrix, Precision};
use rvfl_model::distribution::log_density;
use rvfl_model::eval::{Evaluator, Evaluators, Frame, Space};
use rvfl_model::number::{Array, Elementwise, Real, Tensor};
use rvfl_model::plan::{Plan, Site, Term};
use std::sync::Arc;

/// A plan on some rows. Cloning is cheap.
#[derive(Clone)]
pub struct Density<'a> {
    pub plan: &'a Plan,
    pub table: Table,
    pub frame: Frame,
    /// How many observations each row stands for.
    pub weights: Array,
    /// That of the features.
    pub precision: Precision,
    /// Whether the change of variables counts; MAP leaves it out.
    pub jacobians: bool,
    /// For each target.
    observed: Vec<Observed>,
    /// What the log density gains when the target is counted in its own units.
    units: f64,
    pub tangent: Option<Tangent>,
    /// What stands in for the rows of an earlier fit that did not keep them.
    pub earlier: Option<Arc<Quadratic>>,
}

impl Tangent {
    /// A bounded parameter's effect on the rows levels off towards its bounds, so in its log or logit a
    /// straight line would outgrow the likelihood. There the correction is linear in the logistic σ instead:
    /// (σ(u) − σ(a)) / σ′(a) = 2t / (1 + t tanh(a/2)), where t = tanh((u − a)/2) and a is the anchor.
    fn at<T: Tensor>(&self, plan: &Plan, points: &T) -> T {
        /// Short of 1, so that far from the anchor the correction is at most twenty times its gradient.
        const MOST_BEND: f64 = 0.9;
        let mut of_bounded = vec![0.0; plan.size()];
        let parameters = plan.program.parameters.iter().enumerate();
        for (parameter, _) in parameters.filter(|(_, own)| own.log_jacobian.is_some()) {
            let range = plan.layout.range(parameter);
            of_bounded[range.clone()].copy_from_slice(&self.gradient.values()[range]);
        }
        let of_bounded = Array::column(of_bounded);
        let of_free = self.gradient.clone() - of_bounded.clone();
        let changes = points.clone() - T::from(self.point.clone());
        let bend = (self.point.clone() * 0.5).unary(Unary::Tanh) * MOST_BEND;
        let t = (changes.clone() * 0.5).unary(Unary::Tanh);
        let levelled = t.clone() * T::from(of_bounded * 2.0) / (t * T::from(bend) + 1.0);
        (changes * T::from(of_free) + levelled).totals() + self.value
    }
}

/// That of each entry, with the change to unconstrained coordinates if it `has_jacobian`.
pub fn log_prior<T: Tensor>(
    parameter: &Parameter,
    evaluator: &mut Evaluator<T>,
    has_jacobian: bool,
) -> T {
    let arguments = evaluator.values(&parameter.prior.arguments());
    let prior = log_density(&parameter.prior, evaluator.value(parameter.value), &arguments);
    let jacobian = parameter.log_jacobian.filter(|_| has_jacobian);
    jacobian.into_iter().fold(prior, |prior, node| prior + evaluator.value(node))
}

/// The [work](Density::work) of interpreting a program, when a few draws share each operation.
pub fn program_work(plan: &Plan) -> usize {
    const PER_NODE: usize = 150;
    PER_NODE * plan.program.nodes.len()
}

impl<'a> Density<'a> {
    /// `weights` replace the table's own.
    pub fn new(
        plan: &'a Plan,
        table: Table,
        weights: Option<Vec<f64>>,
        precision: Precision,
    ) -> Result<Self> {
        let table = if plan.has_row_terms() { table } else { Table::default() };
        let column =
            plan.schema.weights.as_deref().filter(|_| plan.has_row_terms() && weights.is_none());
        let rows = plan.schema.rows(
            &plan.program,
            &table,
            column,
            Space::Unconstrained,
            Some(precision),
        )?;
        let weights = weights.unwrap_or(rows.weights);
        let units_of = |(target, observed): (usize, &Vec<f64>)| {
            plan.schema.log_jacobian(&plan.program, target, &table, observed, &weights)
        };
        Ok(Self {
            units: rows.observed.iter().enumerate().map(units_of).sum::<Result<_>>()?,
            frame: rows.frame,
            observed: rows.observed.into_iter().map(Observed::new).collect(),
            weights: Array::column(weights),
            jacobians: true,
            tangent: None,
            earlier: None,
            plan,
            table,
            precision,
        })
    }

    /// On only these rows, each standing for `multiple` times as many observations.
    pub fn on_rows(&self, rows: &[usize], multiple: f64) -> Result<Self> {
        let weights = rows.iter().map(|&row| multiple * self.weights.values()[row]).collect();
        Self::new(
            self.plan,
            self.table.take(rows.iter().copied()),
            Some(weights),
            Precision::Double,
        )
    }

    /// On at most this many rows, evenly spaced.
    pub fn thinned(&self, most: usize) -> Result<Self> {
        self.on_rows(
            &rvfl_core::stats::evenly_spaced(self.table.len(), most).collect::<Vec<_>>(),
            1.0,
        )
    }

    pub fn in_double_precision(&self) -> Result<Self> {
        self.with_rows(self.table.clone(), self.weights.values().to_vec(), Precision::Double)
    }

    /// The same density, from rows that say the same.
    pub fn with_rows(&self, table: Table, weights: Vec<f64>, precision: Precision) -> Result<Self> {
        let density = Self::new(self.plan, table, Some(weights), precision)?;
        Ok(Self { tangent: self.tangent.clone(), earlier: self.earlier.clone(), ..density })
    }

    /// The row weights, with zero where a row lacks this target.
    pub fn weights_of(&self, target: usize) -> Array {
        self.weights.clone() * self.observed[target].presence()
    }

    /// The terms that are sums over rows, at one point.
    pub fn of_rows(&self, point: &[f64]) -> Evaluation {
        differentiate(&Matrix::column(point.to_vec()), |points| self.sum(&points, Term::is_by_row))
    }

    /// Makes [`Self::of_rows`] equal `exact` at `point`.
    pub fn anchor(&mut self, point: &[f64], exact: &Evaluation) {
        self.tangent = None;
        let mut error = exact.clone();
        error.add(-1.0, &self.of_rows(point));
        self.tangent = error.is_finite(0).then(|| Tangent {
            point: Array::column(point.to_vec()),
            value: error.values[0],
            gradient: error.gradients.into(),
        });
    }

    /// For each draw of `points`.
    pub fn log_density<T: Tensor>(&self, points: &T) -> T {
        self.sum(points, |_| true)
    }

    /// As [`Self::log_density`], for only some terms.
    pub fn sum<T: Tensor>(&self, points: &T, is_counted: impl Fn(&Term) -> bool) -> T {
        let parameters = self.plan.layout.split(points);
        let mut evaluators =
            Evaluators::new(&self.plan.program, &self.plan.frames, Some(&self.frame), &parameters);
        let mut has_rows = false;
        let mut total = T::from(Array::from(0.0).expanded([1, 1, points.dims()[2]]));
        for term in self.plan.terms.iter().filter(|term| is_counted(term)) {
            total = total + self.term(term, evaluators.on(term.axis));
            has_rows |= term.is_by_row();
        }
        if !has_rows {
            return total;
        }
        if let Some(tangent) = &self.tangent {
            total = total + tangent.at(self.plan, points);
        }
        if let Some(earlier) = &self.earlier {
            total = total + earlier.at(points);
        }
        total + self.units
    }

    /// For the values that `term` reads.
    pub fn evaluator<'b, V: rvfl_model::eval::Value>(
        &'b self,
        term: &Term,
        parameters: &'b [V],
    ) -> Evaluator<'b, V> {
        let frame = if term.is_by_row() { &self.frame } else { self.plan.frames.of(term.axis) };
        self.plan.evaluator(frame, parameters)
    }

    /// One term's total for each draw.
    pub fn term<T: Tensor>(&self, term: &Term, evaluator: &mut Evaluator<T>) -> T {
        let entries = self.entries(term, evaluator);
        match term.is_by_row() && !self.weights.all(|weight| weight == 1.0) {
            true => (entries * T::from(self.weights.clone())).totals(),
            false => entries.totals(),
        }
    }

    fn entries<T: Tensor>(&self, term: &Term, evaluator: &mut Evaluator<T>) -> T {
        let program = &self.plan.program;
        match term.site {
            Site::Prior(index)
                if let Law::Process { index: process, arguments, .. } =
                    &program.parameters[index].prior =>
            {
                let coordinates = evaluator.value(program.parameters[index].value);
                self.plan.schema.fields[*process]
                    .log_density(&coordinates, &evaluator.values(arguments))
            }
            Site::Prior(index) => log_prior(&program.parameters[index], evaluator, self.jacobians),
            Site::Observation(target) => self.observed[target].log_density(
                program,
                &program.observations[target].law,
                evaluator,
            ),
            Site::Factor(index) => evaluator.value(program.factors[index].value),
        }
    }

    /// The log density and its gradient at each column.
    pub fn gradients(&self, points: &Matrix) -> Evaluation {
        differentiate(points, |points| self.log_density(&points))
    }

    pub fn values(&self, points: &Matrix) -> Vec<f64> {
        evaluate(points, |points| self.log_density(&points))
    }

    /// Roughly the multiply-adds in one draw's density. A row's likelihood costs about as much as
    /// a hundred, and even a tiny model has the overhead of fifty rows.
    pub fn work(&self) -> usize {
        /// Its draw, transport and prior are dozens of entrywise steps, each far dearer than a product's.
        const PER_PARAMETER: usize = 700;
        let outputs_of = |law: &Law| {
            if matches!(law, Law::Categorical(_)) { self.plan.schema.classes().len() } else { 1 }
        };
        let outputs = self.plan.likelihoods().map(outputs_of).sum::<usize>().max(1);
        self.table.len().max(50) * outputs * (self.plan.schema.width() + 100)
            + PER_PARAMETER * self.plan.size()
            + program_work(self.plan)
            + self.earlier.as_deref().map_or(0, Quadratic::work)
    }

    /// Of all the observations that it counts.
    pub fn share_of_rows_at_hand(&self) -> f64 {
        let at_hand: f64 = self.weights.values().iter().sum();
        self.earlier.as_ref().map_or(1.0, |earlier| at_hand / (at_hand + earlier.expansion.weight))
    }

    /// Whether thousands of gradients take only a tenth of a second.
    pub fn is_tiny(&self) -> bool {
        self.work() < 200_000
    }

    /// Whether it is also best kept as draws.
    pub fn is_small(&self) -> bool {
        self.is_tiny() && self.plan.size() <= crate::posterior::MOST_AS_DRAWS
    }

    /// Whether thousands of gradients take about a second.
    pub fn is_cheap(&self) -> bool {
        self.work() < 2_000_000
    }

    /// The even number of draws in `range` that comes nearest to this much [`Self::work`].
    pub fn draws_for(&self, work: usize, range: std::ops::RangeInclusive<usize>) -> usize {
        (work / self.work() / 2 * 2).clamp(*range.start(), *range.end())
    }
}
