//! Recognises models whose weights have an exact Gaussian posterior, from their graph alone.

use rvfl_lang::{Axis, Binary, Family, Law, NodeId, Op, Program, Shape, Unary};

/// A precision with a Gamma prior.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Hyper {
    pub parameter: usize,
    pub shape: f64,
    pub rate: f64,
}

/// Where the sd of a weight, or of the noise, comes from.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Spread {
    Flat,
    /// A node that depends on no parameter.
    Known(NodeId),
    Learned(Hyper),
}

#[derive(Debug, Clone)]
pub(crate) struct Weight {
    pub parameter: usize,
    pub mean: f64,
    pub spread: Spread,
}

/// A Normal likelihood whose mean is affine in weights with Normal or flat priors.
#[derive(Debug, Clone)]
pub(crate) struct Structure {
    pub mean: NodeId,
    pub noise: Spread,
    pub weights: Vec<Weight>,
}

impl Structure {
    /// The error says what rules the closed form out.
    pub fn recognize(program: &Program) -> Result<Self, String> {
        let Some(observation) = &program.observation else {
            return Err("there is no likelihood".into());
        };
        let Law::Family(Family::Normal, arguments) = &observation.law else {
            return Err("the likelihood is not Normal".into());
        };
        if !program.factors.is_empty() {
            return Err("the model has a `factor`".into());
        }
        let noise = spread(program, arguments[1], Shape::SCALAR)
            .ok_or("the noise is neither known nor a precision with a Gamma prior")?;
        let (mut weights, mut hypers) = (Vec::new(), Vec::new());
        for (index, parameter) in program.parameters.iter().enumerate() {
            let prior = match &parameter.prior {
                Law::Family(Family::Flat, _) => Some((0.0, Spread::Flat)),
                Law::Family(Family::Normal, prior) => {
                    program.constant(prior[0]).zip(spread(program, prior[1], parameter.shape))
                }
                _ => None,
            };
            match prior.filter(|(_, spread)| !matches!(spread, Spread::Known(sd) if program.constant(*sd).is_none())) {
                Some((mean, spread)) if spread != noise || matches!(spread, Spread::Known(_)) => weights.push(Weight { parameter: index, mean, spread }),
                _ => hypers.push(index),
            }
        }
        let is_precision = |index: usize| {
            let mut spreads = weights.iter().map(|weight| weight.spread).chain([noise]);
            spreads
                .any(|spread| matches!(spread, Spread::Learned(hyper) if hyper.parameter == index))
        };
        let in_mean = program.parameters_in(&[arguments[0]]);
        if let Some(&other) =
            hypers.iter().find(|&&index| !is_precision(index) || in_mean.contains(&index))
        {
            return Err(format!("`{}` is not conjugate", program.parameters[other].statement));
        }
        if weights.is_empty() || degree(program, arguments[0]) > 1 {
            return Err("the mean is not linear in the parameters".into());
        }
        Ok(Self { mean: arguments[0], noise, weights })
    }

    pub fn has_weight(&self, parameter: usize) -> bool {
        self.weights.iter().any(|weight| weight.parameter == parameter)
    }
}

/// Whether a node is Gaussian under the closed form's posterior.
pub(crate) fn is_affine(program: &Program, structure: &Structure, node: NodeId) -> bool {
    degree(program, node) <= 1
        && program
            .parameters_in(&[node])
            .into_iter()
            .all(|parameter| structure.has_weight(parameter))
}

/// `shape` is that of the weights, which may have one precision each.
fn spread(program: &Program, sd: NodeId, shape: Shape) -> Option<Spread> {
    if !program.nodes[sd].is_random {
        return Some(Spread::Known(sd));
    }
    let Op::Unary(Unary::InverseSqrt, precision) = program.nodes[sd].op else { return None };
    let index = program.parameter_at(precision)?;
    let parameter = &program.parameters[index];
    let Law::Family(Family::Gamma, prior) = &parameter.prior else { return None };
    let is_per_feature = parameter.shape == shape && matches!(shape.axis, Axis::Features(_));
    let hyper = Hyper {
        parameter: index,
        shape: program.constant(prior[0])?,
        rate: program.constant(prior[1])?,
    };
    (parameter.shape == Shape::SCALAR || is_per_feature).then_some(Spread::Learned(hyper))
}

/// 0 for a constant, 1 for an affine function of the parameters, 2 for anything else.
fn degree(program: &Program, root: NodeId) -> u8 {
    let mut degrees = vec![0; program.nodes.len()];
    for (id, node) in
        program.nodes.iter().enumerate().take(root + 1).filter(|(_, node)| node.is_random)
    {
        degrees[id] = match node.op {
            Op::Parameter(..) => 1,
            Op::Unary(Unary::Negate, a) | Op::Dot(_, a) | Op::OwnLevel(a) => degrees[a],
            Op::Binary(Binary::Add | Binary::Subtract, a, b) => degrees[a].max(degrees[b]),
            Op::Binary(Binary::Multiply, a, b) => (degrees[a] + degrees[b]).min(2),
            Op::Binary(Binary::Divide, a, b) if degrees[b] == 0 => degrees[a],
            _ => 2,
        };
    }
    degrees[root]
}
