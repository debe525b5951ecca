//! The model's log density and its gradient, at many points at once. MAP, ADVI and NUTS share it.

mod anchor;
mod autodiff;
mod score;
#[cfg(test)]
pub(crate) mod tests;

pub(crate) use anchor::Anchor;
pub(crate) use score::pointwise;

use crate::data::Table;
use crate::eval::{Array, Evaluator, Frame, Layout, Space, Value};
use crate::schema::{Frames, Rows, Schema};
use crate::{Error, Result};
use rayon::prelude::*;
use rvfl_lang::{Axis, Binary, Law, Program};
use rvfl_linalg::{Matrix, add_scaled};
use std::borrow::Cow;

/// Features for one block, in numbers: they stay in cache between the forward and backward pass.
const BLOCK_ENTRIES: usize = 320_000;
/// Beyond this many numbers, features are made again for each pass instead of kept.
const KEPT_ENTRIES: usize = 64_000_000;
/// Draws evaluated together when only values are wanted.
const DRAWS_PER_BATCH: usize = 128;

/// A [`Value`] that statements can be totalled in.
trait Summable: Value {
    /// The weighted total log density of the first operand, for each draw.
    fn score(law: &Law, operands: &[Self], weights: &Array) -> Self;
    fn add_up(terms: &[Self]) -> Self;
    /// The weighted total, for each draw.
    fn sum(&self, weights: &Array) -> Self;
}

impl Summable for Array {
    fn score(law: &Law, operands: &[Self], weights: &Array) -> Self {
        score::Score::new(law, operands, weights, &vec![false; operands.len()]).totals
    }

    fn add_up(terms: &[Self]) -> Self {
        terms.iter().fold(Self::scalar(0.0), |sum, term| sum.binary(Binary::Add, term))
    }

    fn sum(&self, weights: &Array) -> Self {
        self.times(weights).sum_to([1, 1, self.dims[2]])
    }
}

/// A statement that adds to the log density.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Site {
    Prior(usize),
    Observation,
    Factor(usize),
}

/// Log densities, and gradients in the matching columns.
#[derive(Debug, Clone)]
pub(crate) struct Evaluation {
    pub values: Vec<f64>,
    pub gradients: Matrix,
}

impl Evaluation {
    pub fn add(&mut self, factor: f64, other: &Self) {
        add_scaled(&mut self.values, factor, &other.values);
        add_scaled(self.gradients.values_mut(), factor, other.gradients.values());
    }

    pub fn is_finite(&self, point: usize) -> bool {
        self.values[point].is_finite()
            && self.gradients.col(point).iter().all(|slope| slope.is_finite())
    }
}

/// The density over unconstrained coordinates. Points are the columns of a matrix.
#[derive(Clone)]
pub(crate) struct Density<'a> {
    pub program: &'a Program,
    pub schema: &'a Schema,
    pub layout: Layout,
    pub frames: Frames,
    pub sites: Vec<Site>,
    pub table: Table,
    /// Whether the change of variables counts; MAP leaves it out.
    pub jacobians: bool,
    blocks: Vec<(Table, Option<Rows>)>,
    /// How many rows each of these stands for.
    row_factor: f64,
    /// For a minibatch, what is added to make it exact at an anchor.
    correction: Option<Anchor>,
}

impl<'a> Density<'a> {
    pub fn new(program: &'a Program, schema: &'a Schema, table: Table) -> Result<Self> {
        let priors = (0..program.parameters.len()).map(Site::Prior);
        let observation = program.observation.iter().map(|_| Site::Observation);
        let sites =
            priors.chain(observation).chain((0..program.factors.len()).map(Site::Factor)).collect();
        let (layout, frames) = (schema.layout(program), schema.frames(program)?);
        let empty = Self {
            program,
            schema,
            layout,
            frames,
            sites,
            table: Table::default(),
            jacobians: true,
            blocks: Vec::new(),
            row_factor: 1.0,
            correction: None,
        };
        empty.on(table, 1.0)
    }

    /// The same model on other rows, each standing for `row_factor` rows.
    pub fn on(&self, table: Table, row_factor: f64) -> Result<Self> {
        let (frames, sites, layout) =
            (self.frames.clone(), self.sites.clone(), self.layout.clone());
        let mut density = Self {
            table: table.clone(),
            blocks: Vec::new(),
            row_factor,
            correction: None,
            frames,
            sites,
            layout,
            ..*self
        };
        if self.program.row_terms().is_empty() {
            return Ok(density);
        }
        let is_kept = table.len() * self.schema.width() <= KEPT_ENTRIES;
        let blocks: Vec<Table> =
            table.blocks((BLOCK_ENTRIES / self.schema.width().max(1)).clamp(512, 2048)).collect();
        let bind = |block: Table| {
            if !is_kept {
                return density.check(&block).map(|()| (block, None));
            }
            density.bind(&block).map(|rows| (block, Some(rows)))
        };
        density.blocks = blocks
            .into_par_iter()
            .map(bind)
            .collect::<Vec<_>>()
            .into_iter()
            .collect::<Result<_>>()?;
        Ok(density)
    }

    /// Meets every error that binding these rows could, without making their features.
    fn check(&self, table: &Table) -> Result<()> {
        let program = self.program;
        let ancestors = program.ancestors(&program.row_terms(), |_| false);
        let fixed: Vec<_> =
            ancestors.into_iter().filter(|&node| !program.nodes[node].is_random).collect();
        Frame::bind(program, self.schema, table, &fixed, Space::Unconstrained)?;
        program.observation.iter().try_for_each(|observation| {
            self.schema.observed()?.observe(table, observation).map(|_| ())
        })
    }

    fn bind(&self, table: &Table) -> Result<Rows> {
        let mut rows = self.schema.rows(
            self.program,
            table,
            self.schema.weights.as_deref(),
            Space::Unconstrained,
        )?;
        rows.weights.iter_mut().for_each(|weight| *weight *= self.row_factor);
        Ok(rows)
    }

    pub fn block_count(&self) -> usize {
        self.blocks.len()
    }

    pub fn block(&self, index: usize) -> Cow<'_, Rows> {
        match &self.blocks[index] {
            (_, Some(rows)) => Cow::Borrowed(rows),
            (table, None) => Cow::Owned(
                self.bind(table).expect("the rows were checked when the density was made"),
            ),
        }
    }

    pub fn evaluator<'b, V: Value>(
        &'b self,
        frame: &'b Frame,
        parameters: &'b [V],
    ) -> Evaluator<'b, V> {
        Evaluator::new(self.program, frame, parameters, Space::Unconstrained)
    }

    pub fn axis(&self, site: Site) -> Axis {
        match site {
            Site::Prior(parameter) => self.program.parameters[parameter].shape.axis,
            Site::Observation => Axis::Rows,
            Site::Factor(factor) => {
                self.program.nodes[self.program.factors[factor].value].shape.axis
            }
        }
    }

    /// The sites that are sums over rows, and the others.
    pub fn split_sites(&self, sites: &[Site]) -> (Vec<Site>, Vec<Site>) {
        sites.iter().partition(|&&site| self.axis(site) == Axis::Rows)
    }

    pub fn evaluate(&self, points: &Matrix) -> Evaluation {
        let mut evaluation = self.evaluate_sites(points, &self.sites);
        self.correction
            .iter()
            .for_each(|correction| evaluation.add(1.0, &correction.extend(points)));
        evaluation
    }

    pub fn evaluate_sites(&self, points: &Matrix, sites: &[Site]) -> Evaluation {
        let part = |sites: &[Site], rows: Option<&Rows>| {
            let total = |parameters: &[_]| self.total(parameters, sites, rows);
            let (totals, slopes) =
                autodiff::differentiate::<autodiff::Cpu>(self.layout.split(points), total);
            let mut gradients = Matrix::zeros(points.rows(), points.cols());
            for (parameter, slopes) in slopes.iter().enumerate() {
                slopes
                    .iter()
                    .for_each(|slopes| self.layout.write(parameter, slopes, &mut gradients));
            }
            Evaluation {
                values: (0..points.cols()).map(|point| totals.at(0, 0, point)).collect(),
                gradients,
            }
        };
        self.sum_over_blocks(sites, &part, &|sum: &mut Evaluation, part| sum.add(1.0, &part))
    }

    /// Log densities alone, which need no graph.
    pub fn values(&self, points: &Matrix) -> Vec<f64> {
        let batch = |first: usize| {
            points.view().cols(first..points.cols().min(first + DRAWS_PER_BATCH)).to_matrix()
        };
        let mut values: Vec<f64> = (0..points.cols())
            .step_by(DRAWS_PER_BATCH)
            .flat_map(|first| self.batch_values(&batch(first)))
            .collect();
        self.correction
            .iter()
            .for_each(|correction| add_scaled(&mut values, 1.0, &correction.extend(points).values));
        values
    }

    fn batch_values(&self, points: &Matrix) -> Vec<f64> {
        let parameters = self.layout.split(points);
        let part = |sites: &[Site], rows: Option<&Rows>| {
            let totals = self.total(&parameters, sites, rows);
            (0..points.cols()).map(|point| totals.at(0, 0, point)).collect()
        };
        self.sum_over_blocks(&self.sites, &part, &|sum: &mut Vec<f64>, part| {
            add_scaled(sum, 1.0, &part)
        })
    }

    /// Adds blocks up pairwise in a fixed order. The first also carries the sites without rows.
    fn sum_over_blocks<T: Send>(
        &self,
        sites: &[Site],
        part: &(dyn Fn(&[Site], Option<&Rows>) -> T + Sync),
        add: &(dyn Fn(&mut T, T) + Sync),
    ) -> T {
        fn halves<T: Send>(
            range: std::ops::Range<usize>,
            leaf: &(dyn Fn(usize) -> T + Sync),
            add: &(dyn Fn(&mut T, T) + Sync),
        ) -> T {
            if range.len() == 1 {
                return leaf(range.start);
            }
            let middle = range.start + range.len() / 2;
            let (mut sum, rest) = rayon::join(
                || halves(range.start..middle, leaf, add),
                || halves(middle..range.end, leaf, add),
            );
            add(&mut sum, rest);
            sum
        }
        let (by_row, _) = self.split_sites(sites);
        if by_row.is_empty() || self.blocks.is_empty() {
            return part(sites, None);
        }
        halves(
            0..self.blocks.len(),
            &|block| part(if block == 0 { sites } else { &by_row }, Some(&self.block(block))),
            add,
        )
    }

    fn total<V: Summable>(&self, parameters: &[V], sites: &[Site], rows: Option<&Rows>) -> V {
        let (mut evaluators, mut terms) = (Vec::<(&Frame, Evaluator<V>)>::new(), Vec::new());
        for &site in sites {
            let (frame, weights) = match (self.axis(site), rows) {
                (Axis::Rows, Some(rows)) => (&rows.frame, Array::column(rows.weights.clone())),
                (Axis::Rows, None) => continue,
                (axis, _) => (self.frames.of(axis), Array::scalar(1.0)),
            };
            let position = evaluators
                .iter()
                .position(|(known, _)| std::ptr::eq(*known, frame))
                .unwrap_or_else(|| {
                    evaluators.push((frame, self.evaluator(frame, parameters)));
                    evaluators.len() - 1
                });
            let evaluator = &mut evaluators[position].1;
            match (site, &self.program.observation, rows) {
                (Site::Prior(parameter), ..) => {
                    let parameter = &self.program.parameters[parameter];
                    let operands = evaluator
                        .values(&[vec![parameter.value], parameter.prior.arguments()].concat());
                    terms.push(V::score(&parameter.prior, &operands, &weights));
                    terms.extend(
                        parameter
                            .log_jacobian
                            .filter(|_| self.jacobians)
                            .map(|node| evaluator.value(node).sum(&weights)),
                    );
                }
                (Site::Observation, Some(observation), Some(rows)) => {
                    let mut operands = vec![V::constant(&Array::column(rows.observed.clone()))];
                    operands.extend(evaluator.values(&observation.law.arguments()));
                    terms.push(V::score(&observation.law, &operands, &weights));
                }
                (Site::Factor(factor), ..) => {
                    terms.push(evaluator.value(self.program.factors[factor].value).sum(&weights))
                }
                (Site::Observation, ..) => {}
            }
        }
        V::add_up(&terms)
    }

    /// What the log density gains when the target is counted in its own units.
    pub fn target_log_jacobian(&self) -> Result<f64> {
        let Some(observation) = &self.program.observation else { return Ok(0.0) };
        let (target, weights) =
            (self.schema.observed()?, self.table.row_weights(self.schema.weights.as_deref())?);
        Ok(target
            .observe(&self.table, observation)?
            .into_iter()
            .zip(weights)
            .map(|(observed, weight)| weight * target.scale.log_jacobian(observed))
            .sum())
    }

    /// Points as the model has them.
    pub fn constrain(&self, points: &Matrix) -> Matrix {
        let (parameters, mut constrained) = (self.layout.split(points), points.clone());
        for (index, parameter) in self
            .program
            .parameters
            .iter()
            .enumerate()
            .filter(|(_, parameter)| parameter.log_jacobian.is_some())
        {
            let values = self
                .evaluator(self.frames.of(parameter.shape.axis), &parameters)
                .value(parameter.value);
            self.layout.write(index, &values, &mut constrained);
        }
        constrained
    }

    /// An error that names the statement whose density or gradient is not finite at one of `points`.
    pub fn blame(&self, points: &Matrix, when: &str) -> Error {
        for &site in &self.sites {
            let evaluation = self.evaluate_sites(points, &[site]);
            let Some(point) = (0..points.cols()).find(|&point| !evaluation.is_finite(point)) else {
                continue;
            };
            let (statement, place) = match (site, &self.program.observation) {
                (Site::Prior(parameter), _) => {
                    (&self.program.parameters[parameter].statement, None)
                }
                (Site::Factor(factor), _) => (&self.program.factors[factor].statement, None),
                (Site::Observation, Some(observation)) => {
                    (&observation.statement, self.failing_row(&observation.law, points.col(point)))
                }
                (Site::Observation, None) => continue,
            };
            let place = place.map_or_else(String::new, |place| format!(" for {place}"));
            return Error::Numerical(format!(
                "`{statement}` has no finite log density and gradient{place} {when}; check that its scales are positive and its values possible"
            ));
        }
        Error::Numerical(format!(
            "the log density overflowed {when}; the posterior may be improper, so try tighter priors"
        ))
    }

    fn failing_row(&self, law: &Law, point: &[f64]) -> Option<String> {
        let parameters = self.layout.split(&Matrix::column(point.to_vec()));
        (0..self.blocks.len()).find_map(|block| {
            let rows = self.block(block);
            let mut operands = vec![Array::column(rows.observed.clone())];
            operands.extend(self.evaluator(&rows.frame, &parameters).values(&law.arguments()));
            let row =
                pointwise(law, &operands).values().iter().position(|value| !value.is_finite())?;
            Some(self.blocks[block].0.place(row))
        })
    }
}
