//! Totals the model's statements over blocks of rows, with or without gradients.

use super::autodiff::{Cpu, Traced, differentiate};
use super::{Density, Scored, Site};
use crate::eval::{Array, Evaluator, Frame, Value};
use crate::schema::Rows;
use rayon::prelude::*;
use rvfl_lang::{Axis, Binary, NodeId, Op};
use rvfl_linalg::{Matrix, add_scaled};
use std::ops::Range;

/// Draws evaluated together when only values are wanted.
const DRAWS_PER_BATCH: usize = 128;
/// Up to this many blocks stay in a shared cache, so that threads can each read them all.
const CACHED_BLOCKS: usize = 4;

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

    /// The points of `self`, then those of `other`.
    pub fn followed_by(mut self, other: Self) -> Self {
        self.values.extend(other.values);
        self.gradients.append(other.gradients.values());
        self
    }
}

/// A `dot` that the rows read. These are nearly all of the arithmetic, so they are multiplied out
/// between burn's graphs, where no lock is held.
struct Product {
    node: NodeId,
    map: usize,
    weights: NodeId,
}

/// Some rows' part of the density, with its gradient by each product's weights kept apart.
struct Part {
    evaluation: Evaluation,
    by_weights: Vec<Array>,
}

/// For each draw, the sum of every term's entries, each times its weight.
fn totals<V: Scored>(terms: &[(V, Array)], draws: usize) -> Vec<f64> {
    let mut totals = vec![0.0; draws];
    for (term, weights) in terms {
        let sums = term.array().times(weights).sum_to([1, 1, term.array().dims[2]]);
        totals.iter_mut().enumerate().for_each(|(draw, total)| *total += sums.at(0, 0, draw));
    }
    totals
}

impl Density<'_> {
    pub fn evaluate(&self, points: &Matrix) -> Evaluation {
        let mut evaluation = self.evaluate_sites(points, &self.sites);
        self.correction.iter().for_each(|anchor| evaluation.add(1.0, &anchor.extend(points)));
        evaluation
    }

    pub fn evaluate_sites(&self, points: &Matrix, sites: &[Site]) -> Evaluation {
        let (parameters, (by_row, others)) = (self.layout.split(points), self.split_sites(sites));
        let products = if by_row.is_empty() { Vec::new() } else { self.products() };
        let nodes: Vec<NodeId> = products.iter().map(|product| product.weights).collect();
        let weights = self.evaluator(self.frames.of(Axis::Scalar), &parameters).values(&nodes);
        let part =
            |rows: &Rows| self.part(&parameters, &by_row, rows, &products, &weights, points.cols());
        let rows = self.sum_over_blocks(&by_row, &part, &|sum: &mut Part, part| {
            sum.evaluation.add(1.0, &part.evaluation);
            for (sum, slopes) in sum.by_weights.iter_mut().zip(&part.by_weights) {
                *sum = sum.binary(Binary::Add, slopes);
            }
        });

        let leaves: Vec<Traced<Cpu>> = parameters.iter().map(Traced::leaf).collect();
        let mut terms = self.terms(&leaves, &others, None, &[]);
        let values = totals(&terms, points.cols());
        // The rows' gradient by the weights goes on from here, through whatever made them.
        let weights = self.evaluator(self.frames.of(Axis::Scalar), &leaves).values(&nodes);
        terms.extend(weights.into_iter().zip(rows.iter().flat_map(|rows| rows.by_weights.clone())));
        let mut evaluation = self.evaluation(values, &differentiate(&terms, &leaves));
        rows.iter().for_each(|rows| evaluation.add(1.0, &rows.evaluation));
        evaluation
    }

    fn products(&self) -> Vec<Product> {
        let program = self.program;
        let is_parameter = |node| program.parameter_at(node).is_some();
        let product = |node: NodeId| match program.nodes[node].op {
            Op::Dot(map, weights) if program.nodes[node].is_random => {
                Some(Product { node, map, weights })
            }
            _ => None,
        };
        program
            .ancestors(&program.row_terms(), is_parameter)
            .into_iter()
            .filter_map(product)
            .collect()
    }

    fn part(
        &self,
        parameters: &[Array],
        sites: &[Site],
        rows: &Rows,
        products: &[Product],
        weights: &[Array],
        draws: usize,
    ) -> Part {
        let features = |product: &Product| &rows.frame.features[&product.map];
        let sum = |(product, weights): (&Product, &Array)| {
            (product.node, Traced::leaf(&weights.dot(features(product))))
        };
        let sums: Vec<(NodeId, Traced<Cpu>)> = products.iter().zip(weights).map(sum).collect();
        let mut leaves: Vec<_> = parameters.iter().map(Traced::leaf).collect();
        let terms = self.terms(&leaves, sites, Some(rows), &sums);
        leaves.extend(sums.into_iter().map(|(_, sum)| sum));
        let slopes = differentiate(&terms, &leaves);
        let (by_parameter, by_sum) = slopes.split_at(parameters.len());
        let pull_back = |(product, slopes): (&Product, &Option<Array>)| match slopes {
            Some(slopes) => slopes.with_entries(features(product).matrix.t().times(slopes.view())),
            None => Array::scalar(0.0),
        };
        Part {
            evaluation: self.evaluation(totals(&terms, draws), by_parameter),
            by_weights: products.iter().zip(by_sum).map(pull_back).collect(),
        }
    }

    fn evaluation(&self, values: Vec<f64>, by_parameter: &[Option<Array>]) -> Evaluation {
        let mut gradients = Matrix::zeros(self.layout.len(), values.len());
        for (parameter, slopes) in by_parameter.iter().enumerate() {
            slopes.iter().for_each(|slopes| self.layout.write(parameter, slopes, &mut gradients));
        }
        Evaluation { values, gradients }
    }

    /// Log densities alone, which need no graph.
    pub fn values(&self, points: &Matrix) -> Vec<f64> {
        let (by_row, others) = self.split_sites(&self.sites);
        let batch = |points: Matrix| {
            let parameters = self.layout.split(&points);
            let part = |sites: &[Site], rows: Option<&Rows>| {
                totals(&self.terms(&parameters, sites, rows, &[]), points.cols())
            };
            let add = |sum: &mut Vec<f64>, part: Vec<f64>| add_scaled(sum, 1.0, &part);
            let mut values = part(&others, None);
            self.sum_over_blocks(&by_row, &|rows| part(&by_row, Some(rows)), &add)
                .into_iter()
                .for_each(|rows| add(&mut values, rows));
            values
        };
        let mut values: Vec<f64> =
            points.column_groups(DRAWS_PER_BATCH).into_iter().flat_map(batch).collect();
        self.correction
            .iter()
            .for_each(|anchor| add_scaled(&mut values, 1.0, &anchor.extend(points).values));
        values
    }

    /// Does `work` on groups of draws side by side, where the rows are too few to occupy the threads.
    pub fn map_draws<T: Send>(
        &self,
        draws: &Matrix,
        work: &(dyn Fn(&Matrix) -> T + Sync),
    ) -> Vec<T> {
        if self.blocks.len() > CACHED_BLOCKS || draws.cols() < 8 {
            return vec![work(draws)];
        }
        draws.column_groups(draws.cols().div_ceil(2).min(32)).par_iter().map(work).collect()
    }

    /// Adds blocks up pairwise in a fixed order; `None` if there is nothing to add.
    fn sum_over_blocks<T: Send>(
        &self,
        sites: &[Site],
        part: &(dyn Fn(&Rows) -> T + Sync),
        add: &(dyn Fn(&mut T, T) + Sync),
    ) -> Option<T> {
        fn halves<T: Send>(
            range: Range<usize>,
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
        (!sites.is_empty() && !self.blocks.is_empty())
            .then(|| halves(0..self.blocks.len(), &|block| part(&self.block(block)), add))
    }

    /// What the sites add to the log density, with the weights of each term's entries. `given` are
    /// values of row-wise nodes.
    fn terms<V: Scored>(
        &self,
        parameters: &[V],
        sites: &[Site],
        rows: Option<&Rows>,
        given: &[(NodeId, V)],
    ) -> Vec<(V, Array)> {
        let (mut evaluators, mut terms) = (Vec::<(&Frame, Evaluator<V>)>::new(), Vec::new());
        let one = Array::scalar(1.0);
        let weights = rows.map_or_else(|| one.clone(), |rows| Array::column(rows.weights.clone()));
        for &site in sites {
            let frame = rows.map_or_else(|| self.frames.of(self.axis(site)), |rows| &rows.frame);
            let known = evaluators.iter().position(|(known, _)| std::ptr::eq(*known, frame));
            let position = known.unwrap_or_else(|| {
                let mut evaluator = self.evaluator(frame, parameters);
                given.iter().for_each(|(node, value)| evaluator.set(*node, value.clone()));
                evaluators.push((frame, evaluator));
                evaluators.len() - 1
            });
            let evaluator = &mut evaluators[position].1;
            match (site, &self.program.observation, rows) {
                (Site::Prior(parameter), ..) => {
                    let parameter = &self.program.parameters[parameter];
                    let operands = evaluator
                        .values(&[vec![parameter.value], parameter.prior.arguments()].concat());
                    terms.push((V::score(&parameter.prior, &operands, &one), one.clone()));
                    let jacobian = parameter.log_jacobian.filter(|_| self.jacobians);
                    terms.extend(jacobian.map(|node| (evaluator.value(node), one.clone())));
                }
                (Site::Observation, Some(observation), Some(rows)) => {
                    let mut operands = vec![V::constant(&Array::column(rows.observed.clone()))];
                    operands.extend(evaluator.values(&observation.law.arguments()));
                    terms.push((V::score(&observation.law, &operands, &weights), one.clone()));
                }
                (Site::Factor(factor), ..) => terms
                    .push((evaluator.value(self.program.factors[factor].value), weights.clone())),
                (Site::Observation, ..) => {}
            }
        }
        terms
    }
}
