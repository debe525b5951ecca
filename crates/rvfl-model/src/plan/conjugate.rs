//! Recognises the linear Gaussian models whose only scales are precisions with Gamma priors: B-RVFL and ARD.

use super::blocks::{self, MOST_CROSS_TERMS};
use super::graph::degree;
use super::linear::LinearModel;
use super::priors::normal_likelihood;
use crate::eval::Layout;
use crate::schema::Schema;
use rvfl_lang::{Axis, Family, Law, NodeId, Op, Program, Shape, Unary};

/// The most dense weights: the closed form keeps a few square matrices of this size.
const MAX_DENSE: usize = 12_000;
/// Saved statistics have the levels of at most one grouping sparse, and only if they have more weights than this.
const MANY_LEVELS: usize = 300;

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
    pub linear: LinearModel,
    pub noise: Spread,
    pub weights: Vec<Weight>,
}

impl Conjugate {
    /// The error says what rules the closed form out.
    pub(super) fn recognize(
        program: &Program,
        schema: &Schema,
        layout: &Layout,
    ) -> Result<Self, String> {
        let [mean, sd] = normal_likelihood(program)?;
        let noise = spread(program, sd, Shape::SCALAR)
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
        let mut sparse = blocks::sparse(program, layout, &parameters);
        sparse.truncate(1);
        sparse.retain(|set| blocks::size(layout, set) > MANY_LEVELS && !has_ard);
        let columns = blocks::columns(program, schema, layout, &parameters, &sparse, None);
        let partition = columns.partition;
        if partition.dense > MAX_DENSE || partition.dense * partition.sparse > MOST_CROSS_TERMS {
            return Err(format!(
                "its {} weights are too many for the closed form",
                partition.width()
            ));
        }
        let is_level = |coordinate: &&usize| {
            program.parameters[layout.owner(**coordinate)].shape.axis.grouping().is_some()
        };
        let crossed = columns.coordinates[..partition.dense].iter().filter(is_level).count();
        let drawback = (crossed > MANY_LEVELS && !has_ard)
            .then(|| format!("{crossed} crossed levels would be dense"));
        let mut origin = vec![1.0; layout.size()];
        weights.iter().for_each(|weight| origin[layout.range(weight.parameter)].fill(weight.mean));
        let learned = matches!(noise, Spread::Learned(_)).then_some(sd);
        Ok(Self {
            linear: LinearModel { mean, sd, noise: learned, columns, origin, drawback },
            noise,
            weights,
        })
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
