//! How the scales set the weights' prior precision Q(θ), and the noise's, as the model declares it.

use super::graph::{positives, scalar_factor};
use crate::schema::Schema;
use rvfl_lang::{Axis, Binary, Correlated, Family, Law, NodeId, Op, Program, Shape, Unary};

#[derive(Debug, Clone)]
pub struct Priors {
    /// For each parameter, if it is a weight with such a prior.
    pub scaled: Vec<Option<Scaled>>,
    /// Those among weights that have one covariance for all their entries.
    pub correlated: Vec<Correlated>,
    /// The one number that the scales contribute to the sd of the only likelihood, if that is Normal.
    pub noise: Option<NodeId>,
}

/// A prior with a location and an sd, or the like, that reads no weight.
#[derive(Debug, Clone)]
pub struct Scaled {
    /// In the weight's unconstrained coordinates.
    pub is_normal: bool,
    pub sd: NodeId,
    /// The factor of the sd that reads scales.
    pub learned: Option<Power>,
    /// What a non-centred model multiplies the weight by before anything reads it, such as `tau` in `tau * z`.
    pub multipliers: Vec<Power>,
    /// The entries and classes over which those two vary.
    pub size: [usize; 2],
}

#[derive(Debug, Clone, Copy)]
pub struct Power {
    pub base: NodeId,
    pub exponent: f64,
}

impl Scaled {
    /// Those of the sd of the weight's effect.
    pub fn powers(&self) -> Vec<Power> {
        self.learned.iter().chain(&self.multipliers).copied().collect()
    }
}

impl Priors {
    pub(super) fn new(program: &Program, schema: &Schema, weights: &[usize]) -> Self {
        let uses = Uses::new(program, weights);
        let is_shared = |&node: &NodeId| {
            program.nodes[node].shape == Shape::SCALAR && uses.is_free_of_weights(node)
        };
        let mut correlated = program.correlated.clone();
        correlated.retain(|prior| {
            prior.parameters.iter().all(|parameter| weights.contains(parameter))
                && prior.sds.iter().chain(&prior.factor).all(is_shared)
        });
        let scaled = |parameter: usize| {
            let is_correlated =
                correlated.iter().any(|prior| prior.parameters.contains(&parameter));
            uses.scaled(schema, parameter, is_correlated).filter(|_| weights.contains(&parameter))
        };
        let noise = normal_likelihood(program).ok().and_then(|[_, sd]| scalar_factor(program, sd));
        Self {
            scaled: (0..program.parameters.len()).map(scaled).collect(),
            noise: noise.filter(|&node| uses.is_free_of_weights(node)),
            correlated,
        }
    }

    /// Whether a scale is in some weight's multipliers.
    pub fn is_multiplier(&self, program: &Program, scale: usize) -> bool {
        let mut multipliers = self.scaled.iter().flatten().flat_map(|prior| &prior.multipliers);
        multipliers.any(|power| program.parameters_in(&[power.base]).contains(&scale))
    }
}

/// The mean and the sd, if one Normal likelihood is all that reads the rows. The error says what else there is.
pub(super) fn normal_likelihood(program: &Program) -> Result<[NodeId; 2], String> {
    let law = match &program.observations[..] {
        [] => return Err("there is no likelihood".into()),
        [only] => &only.law,
        _ => return Err("there are several targets".into()),
    };
    match law {
        Law::Family(Family::Normal, arguments) if program.factors.is_empty() => {
            Ok([arguments[0], arguments[1]])
        }
        Law::Family(Family::Normal, _) => Err("the model has a `factor`".into()),
        _ => Err("the likelihood is not Normal".into()),
    }
}

/// How the density uses each node.
struct Uses<'a> {
    program: &'a Program,
    weights: &'a [usize],
    /// `None` stands for a term of the density.
    readers: Vec<Vec<Option<NodeId>>>,
    is_positive: Vec<bool>,
}

impl<'a> Uses<'a> {
    fn new(program: &'a Program, weights: &'a [usize]) -> Self {
        let roots = program.density_terms();
        let mut readers = vec![Vec::new(); program.nodes.len()];
        for node in program.ancestors(&roots, |_| false) {
            program.sources(node).for_each(|operand| readers[operand].push(Some(node)));
        }
        roots.into_iter().for_each(|root| readers[root].push(None));
        Self { program, weights, readers, is_positive: positives(program) }
    }

    fn is_free_of_weights(&self, node: NodeId) -> bool {
        !self.program.parameters_in(&[node]).iter().any(|read| self.weights.contains(read))
    }

    fn scaled(&self, schema: &Schema, parameter: usize, is_correlated: bool) -> Option<Scaled> {
        let program = self.program;
        let declared = &program.parameters[parameter];
        if let Law::Process { arguments, .. } = &declared.prior {
            // Its field sets its strengths, so only the multipliers are declared here.
            let multipliers = self.multipliers(parameter);
            let scaled = Scaled {
                is_normal: true,
                sd: arguments[0],
                learned: None,
                multipliers,
                size: [1, 1],
            };
            return arguments.iter().all(|&node| self.is_free_of_weights(node)).then_some(scaled);
        }
        let Law::Family(family, arguments) = &declared.prior else { return None };
        let (location, sd) = match (family, &arguments[..]) {
            (
                Family::Normal | Family::LogNormal | Family::Laplace | Family::Cauchy,
                &[location, sd],
            )
            | (Family::StudentT, &[_, location, sd]) => (location, sd),
            _ => return None,
        };
        let is_standard = declared.shape.axis != Axis::Scalar
            && declared.log_jacobian.is_none()
            && program.constant(location) == Some(0.0)
            && !is_correlated;
        let learned = program.nodes[sd].is_random.then(|| scalar_factor(program, sd).unwrap_or(sd));
        let mut scaled = Scaled {
            is_normal: matches!(family, Family::Normal | Family::LogNormal),
            sd,
            learned: learned.map(|base| Power { base, exponent: 1.0 }),
            multipliers: if is_standard { self.multipliers(parameter) } else { Vec::new() },
            size: [1, 1],
        };
        for power in scaled.powers() {
            let size = schema.size(program.nodes[power.base].shape);
            scaled.size = [0, 1].map(|axis| scaled.size[axis].max(size[axis]));
        }
        self.is_free_of_weights(sd).then_some(scaled)
    }

    /// Follows a weight through linear operations, for as long as only one reads it.
    fn multipliers(&self, parameter: usize) -> Vec<Power> {
        let weight = &self.program.parameters[parameter];
        let mut powers = Vec::new();
        let mut node = weight.value;
        while let [Some(reader)] = self.readers[node][..] {
            match self.program.nodes[reader].op {
                Op::Binary(Binary::Multiply, a, b) => {
                    powers.push(Power { base: if a == node { b } else { a }, exponent: 1.0 })
                }
                Op::Binary(Binary::Divide, a, b) if a == node => {
                    powers.push(Power { base: b, exponent: -1.0 })
                }
                Op::Binary(Binary::Add | Binary::Subtract, ..)
                | Op::Unary(Unary::Negate, _)
                | Op::Dot(..)
                | Op::OwnLevel(_)
                | Op::Repeat(..)
                | Op::Process(..) => {}
                _ => break,
            }
            node = reader;
        }
        powers.retain(|&Power { base, .. }| {
            let node = &self.program.nodes[base];
            node.is_random
                && [Axis::Scalar, weight.shape.axis].contains(&node.shape.axis)
                && (weight.shape.classes || !node.shape.classes)
                && self.is_positive[base]
                && self.is_free_of_weights(base)
        });
        powers
    }
}
