//! The model's log density and its gradient, at many points at once. MAP, ADVI and NUTS share it.

mod anchor;
mod autodiff;
mod blame;
mod evaluate;
mod score;
#[cfg(test)]
pub(crate) mod tests;

pub(crate) use anchor::Anchor;
pub(crate) use evaluate::Evaluation;
pub(crate) use score::pointwise;

use crate::Result;
use crate::data::Table;
use crate::eval::{Array, Evaluator, Frame, Layout, Space, Value};
use crate::schema::{Frames, Rows, Schema};
use rayon::prelude::*;
use rvfl_lang::{Axis, Law, Program};
use rvfl_linalg::Matrix;
use std::borrow::Cow;

/// Features for one block, in numbers: they stay in cache between the forward and backward pass.
const BLOCK_ENTRIES: usize = 320_000;
/// Beyond this many numbers, features are made again for each pass instead of kept.
const KEPT_ENTRIES: usize = 64_000_000;

/// A [`Value`] that statements can be scored in.
trait Scored: Value {
    /// The weighted total log density of the first operand, for each draw.
    fn score(law: &Law, operands: &[Self], weights: &Array) -> Self;
    fn array(&self) -> &Array;
}

impl Scored for Array {
    fn score(law: &Law, operands: &[Self], weights: &Array) -> Self {
        score::Score::new(law, operands, weights, &vec![false; operands.len()]).totals
    }

    fn array(&self) -> &Array {
        self
    }
}

/// A statement that adds to the log density.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Site {
    Prior(usize),
    Observation,
    Factor(usize),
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
}
