//! A program, lowered once on a table to what every engine works from: a sum of terms, a few scales,
//! and many weights that are nearly Gaussian given the scales.

mod blocks;
mod conjugate;
mod graph;
mod linear;
mod priors;
mod scales;
mod stiffness;

pub use blocks::Block;
pub use conjugate::{Conjugate, Hyperprior, Spread};
pub use graph::{Linked, degree, linked, locations};
pub use linear::{LinearModel, MOST_DENSE_ENTRIES};
pub use priors::{Power, Priors, Scaled};
pub use scales::Scale;

use crate::eval::{Evaluator, Evaluators, Frame, Layout, Space, Value};
use crate::schema::{Frames, Schema};
use rvfl_core::Result;
use rvfl_lang::{Axis, Family, Law, NodeId, Op, Program};
use rvfl_linalg::Matrix;
use std::sync::Arc;

#[derive(Debug)]
pub struct Plan {
    pub program: Arc<Program>,
    pub schema: Schema,
    pub layout: Layout,
    pub frames: Frames,
    /// The priors in the order of their parameters, then the likelihoods, then the factors.
    pub terms: Vec<Term>,
    /// Scales that many weights share, one coordinate each.
    pub globals: Vec<Scale>,
    /// Vectors of scales, with one entry for each of some weights.
    pub locals: Vec<Scale>,
    /// The parameters that are not scales.
    pub weights: Vec<usize>,
    pub blocks: Vec<Block>,
    pub priors: Priors,
    /// The closed form, or what rules it out.
    pub linear: Result<LinearModel, String>,
    /// Its fast paths for Gamma precisions, B-RVFL and ARD.
    pub conjugate: Result<Conjugate, String>,
}

/// A statement that adds to the log density.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Site {
    Prior(usize),
    Observation(usize),
    Factor(usize),
}

#[derive(Debug, Clone)]
pub struct Term {
    pub site: Site,
    pub statement: String,
    /// What it is summed over.
    pub axis: Axis,
    /// The parameters that it reads.
    pub parameters: Vec<usize>,
    /// The values through which it reads weights.
    pub predictors: Vec<Predictor>,
}

/// A value that is linear in the weights, or is taken to be.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Predictor {
    pub node: NodeId,
    /// For a prior, a location that reads other weights. The term depends on the difference.
    pub location: Option<NodeId>,
}

impl Predictor {
    /// A parameter's unconstrained coordinates.
    pub fn of_parameter(
        program: &Program,
        parameter: usize,
        location: Option<NodeId>,
    ) -> Option<Self> {
        let node = program.nodes.iter().position(|node| node.op == Op::Unconstrained(parameter))?;
        Some(Self { node, location })
    }
    /// The parameters that it reads.
    pub fn parameters(self, program: &Program) -> Vec<usize> {
        let own =
            if let Op::Unconstrained(own) = program.nodes[self.node].op { Some(own) } else { None };
        let roots: Vec<NodeId> = self.location.into_iter().chain([self.node]).collect();
        program.parameters_in(&roots).into_iter().chain(own).collect()
    }

    /// Its value, less any location.
    pub fn residual<V: Value>(self, evaluator: &mut Evaluator<V>) -> V {
        let value = evaluator.value(self.node);
        self.location.into_iter().fold(value, |value, location| {
            value.binary(rvfl_lang::Binary::Subtract, &evaluator.value(location))
        })
    }
}

impl Plan {
    pub fn new(program: Arc<Program>, schema: Schema) -> Result<Self> {
        let layout = schema.layout(&program);
        let scales::Roles { globals, locals, weights } = scales::roles(&program, &layout);
        let terms = terms(&program, &weights);
        let priors = Priors::new(&program, &schema, &weights);
        Ok(Self {
            frames: schema.frames(&program)?,
            blocks: blocks::for_newton(&program, &schema, &layout, &terms, &weights),
            linear: LinearModel::recognize(&program, &schema, &layout, &weights, &priors),
            conjugate: Conjugate::recognize(&program, &schema, &layout),
            priors,
            program,
            schema,
            layout,
            terms,
            globals,
            locals,
            weights,
        })
    }

    /// The number of coordinates.
    pub fn size(&self) -> usize {
        self.layout.size()
    }

    /// The coordinates of the global scales, then of the local ones.
    pub fn scale_coordinates(&self) -> Vec<usize> {
        self.globals
            .iter()
            .chain(&self.locals)
            .flat_map(|scale| scale.coordinates.clone())
            .collect()
    }

    pub fn has_row_terms(&self) -> bool {
        self.terms.iter().any(Term::is_by_row)
    }

    /// That of each target.
    pub fn likelihoods(&self) -> impl Iterator<Item = &Law> {
        self.program.observations.iter().map(|observation| &observation.law)
    }

    pub fn has_mixture(&self) -> bool {
        self.likelihoods().any(|law| matches!(law, Law::Mixture(..)))
    }

    /// `sigma`, `beta[0]`, `a[AITKIN]` or `w[0,setosa]`.
    pub fn coordinate_name(&self, coordinate: usize) -> String {
        let owner = self.layout.owner(coordinate);
        let parameter = &self.program.parameters[owner];
        let index = coordinate - self.layout.range(owner).start;
        self.schema.entry_name(&parameter.name, parameter.shape, index)
    }

    /// For unconstrained parameters.
    pub fn evaluator<'a, V: Value>(
        &'a self,
        frame: &'a Frame,
        parameters: &'a [V],
    ) -> Evaluator<'a, V> {
        Evaluator::new(&self.program, frame, parameters, Space::Unconstrained)
    }

    /// The same for every axis but the rows'.
    pub fn evaluators<'a, V: Value>(&'a self, parameters: &'a [V]) -> Evaluators<'a, V> {
        Evaluators::new(&self.program, &self.frames, None, parameters)
    }

    /// Whether a term reads any scale, or a weight that scales multiply.
    pub fn follows_scales(&self, term: &Term) -> bool {
        let is_multiplied = |&read: &usize| {
            self.priors.scaled[read].as_ref().is_some_and(|prior| !prior.multipliers.is_empty())
        };
        term.parameters.iter().any(|read| !self.weights.contains(read) || is_multiplied(read))
    }

    /// Unconstrained points, one for each column, as the model has them.
    pub fn constrain(&self, mut points: Matrix) -> Matrix {
        let parameters = self.layout.arrays(&points);
        let mut evaluators = self.evaluators(&parameters);
        for (index, parameter) in self.program.parameters.iter().enumerate() {
            if parameter.log_jacobian.is_some() {
                let values = evaluators.on(parameter.shape.axis).value(parameter.value);
                self.layout.write(index, &values, &mut points);
            }
        }
        points
    }
}

impl Term {
    pub fn is_by_row(&self) -> bool {
        self.axis == Axis::Rows
    }
}

fn terms(program: &Program, weights: &[usize]) -> Vec<Term> {
    let reads_weights =
        |node: &NodeId| program.parameters_in(&[*node]).iter().any(|read| weights.contains(read));
    let term = |site, statement: &String, axis, roots: &[NodeId], mut nodes: Vec<NodeId>| {
        nodes.retain(reads_weights);
        nodes.sort_unstable();
        nodes.dedup();
        Term {
            site,
            statement: statement.clone(),
            axis,
            parameters: program.parameters_in(roots),
            predictors: nodes.into_iter().map(|node| Predictor { node, location: None }).collect(),
        }
    };
    let mut terms = Vec::new();
    for (index, parameter) in program.parameters.iter().enumerate() {
        let roots = [vec![parameter.value], parameter.prior.arguments()].concat();
        let mut prior = term(
            Site::Prior(index),
            &parameter.statement,
            parameter.shape.axis,
            &roots,
            Vec::new(),
        );
        let is_shifted = match parameter.prior {
            Law::Family(family, _) => {
                parameter.log_jacobian.is_none() || family == Family::LogNormal
            }
            _ => false,
        };
        let location =
            locations(&parameter.prior).into_iter().find(|node| is_shifted && reads_weights(node));
        if weights.contains(&index) {
            prior.predictors.extend(Predictor::of_parameter(program, index, location));
        }
        terms.push(prior);
    }
    for (index, observation) in program.observations.iter().enumerate() {
        let arguments = observation.law.arguments();
        let locations = locations(&observation.law);
        // A scale's curvature is steadier in what lies behind its link, such as its log.
        let behind =
            |&node| if locations.contains(&node) { node } else { linked(program, node).inner };
        let is_by_row = |&&node: &&NodeId| program.nodes[node].shape.axis != Axis::Thresholds;
        let predictors = arguments.iter().filter(is_by_row).map(behind).collect();
        terms.push(term(
            Site::Observation(index),
            &observation.statement,
            Axis::Rows,
            &arguments,
            predictors,
        ));
    }
    for (index, factor) in program.factors.iter().enumerate() {
        let axis = program.nodes[factor.value].shape.axis;
        let predictors = graph::affine_parts(program, factor.value, weights);
        terms.push(term(Site::Factor(index), &factor.statement, axis, &[factor.value], predictors));
    }
    terms
}
