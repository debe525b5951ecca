//! Recognises models whose weights have an exact Gaussian posterior, from their graph alone.

use super::blocks::{self, MOST_CROSS_TERMS};
use super::graph::degree;
use crate::eval::{Columns, Layout};
use crate::schema::Schema;
use rvfl_lang::{Axis, Family, Law, NodeId, Op, Program, Shape, Unary};

/// The most dense weights: the closed form keeps a few square matrices of this size.
const MAX_DENSE: usize = 12_000;
/// With more dense weights than this for levels, ADVI's separate blocks are far faster.
const MOST_DENSE_LEVELS: usize = 4_000;

/// A precision with a Gamma prior.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Hyperprior {
    pub parameter: usize,
    pub shape: f64,
    pub rate: f64,
}

/// Where the sd of a weight, or of the noise, comes from.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Spread {
    Flat,
    /// A node that depends on no parameter.
    Known(NodeId),
    Learned(Hyperprior),
}

#[derive(Debug, Clone)]
pub struct Weight {
    pub parameter: usize,
    pub mean: f64,
    pub spread: Spread,
}

/// A Normal likelihood whose mean is affine in weights with Normal or flat priors.
#[derive(Debug, Clone)]
pub struct Conjugate {
    pub mean: NodeId,
    pub noise: Spread,
    pub weights: Vec<Weight>,
    pub columns: Columns,
    /// Why ADVI is the better default, if it is.
    pub drawback: Option<String>,
}

impl Conjugate {
    /// The error says what rules the closed form out.
    pub(super) fn recognize(
        program: &Program,
        schema: &Schema,
        layout: &Layout,
    ) -> Result<Self, String> {
        let observation = match &program.observations[..] {
            [] => return Err("there is no likelihood".into()),
            [only] => only,
            _ => return Err("there are several targets".into()),
        };
        let Law::Family(Family::Normal, arguments) = &observation.law else {
            return Err("the likelihood is not Normal".into());
        };
        if !program.factors.is_empty() {
            return Err("the model has a `factor`".into());
        }
        let mean = arguments[0];
        let noise = spread(program, arguments[1], Shape::SCALAR)
            .ok_or("the noise is neither known nor a precision with a Gamma prior")?;
        let weights: Vec<Weight> = (0..program.parameters.len())
            .filter_map(|index| weight(program, index, noise))
            .collect();
        let parameters: Vec<usize> = weights.iter().map(|weight| weight.parameter).collect();

        let in_mean = program.parameters_in(&[mean]);
        let is_precision = |index: usize| {
            let mut spreads = weights.iter().map(|weight| weight.spread).chain([noise]);
            !in_mean.contains(&index)
                && spreads
                    .any(|spread| matches!(spread, Spread::Learned(own) if own.parameter == index))
        };
        let mut others = (0..program.parameters.len()).filter(|index| !parameters.contains(index));
        if let Some(other) = others.find(|&index| !is_precision(index)) {
            return Err(format!("`{}` is not conjugate", program.parameters[other].statement));
        }
        if weights.is_empty() || degree(program, mean, &parameters) > 1 {
            return Err("the mean is not linear in the parameters".into());
        }

        // ARD's updates of one weight at a time need the whole Gram matrix.
        let has_ard = weights.iter().any(|weight| {
            matches!(weight.spread, Spread::Learned(own) if program.parameters[own.parameter].shape != Shape::SCALAR)
        });
        let sparse = if has_ard {
            blocks::Sparse::default()
        } else {
            blocks::sparse(program, schema, layout, &parameters)
        };
        let columns = blocks::columns(layout, &parameters, &sparse, None);
        let partition = columns.partition;
        if partition.dense > MAX_DENSE || partition.dense * partition.sparse() > MOST_CROSS_TERMS {
            return Err(format!(
                "its {} weights are too many for the closed form",
                partition.width()
            ));
        }
        let is_level = |coordinate: &&usize| {
            program.parameters[layout.owner(**coordinate)].shape.axis.grouping().is_some()
        };
        let crossed = columns.coordinates[..partition.dense].iter().filter(is_level).count();
        let drawback = (crossed > MOST_DENSE_LEVELS)
            .then(|| format!("{crossed} crossed levels would make the closed form slow"));
        Ok(Self { mean, noise, weights, columns, drawback })
    }

    pub fn weight(&self, parameter: usize) -> Option<&Weight> {
        self.weights.iter().find(|weight| weight.parameter == parameter)
    }
}

/// A parameter with a flat prior, or a Normal one whose precision is not the noise's.
fn weight(program: &Program, index: usize, noise: Spread) -> Option<Weight> {
    let parameter = &program.parameters[index];
    let (mean, spread) = match &parameter.prior {
        Law::Family(Family::Flat, _) => (0.0, Spread::Flat),
        Law::Family(Family::Normal, prior) => {
            (program.constant(prior[0])?, spread(program, prior[1], parameter.shape)?)
        }
        _ => return None,
    };
    let is_usable = match spread {
        Spread::Known(sd) => program.constant(sd).is_some(),
        _ => spread != noise,
    };
    is_usable.then_some(Weight { parameter: index, mean, spread })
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
    let hyperprior = Hyperprior {
        parameter: index,
        shape: program.constant(prior[0])?,
        rate: program.constant(prior[1])?,
    };
    (parameter.shape == Shape::SCALAR || is_per_feature).then_some(Spread::Learned(hyperprior))
}
