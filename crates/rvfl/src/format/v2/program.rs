//! The lowered model, so that loading needs no parser. Shapes are worked out again on the way in.

use super::names::Named;
use crate::format::Read;
use rvfl_lang::{self as lang, Axis, Constant, MapOptions, Op, Shape};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Program {
    /// Each column's name in the model, and in the table.
    columns: Vec<(String, String)>,
    target: Option<String>,
    /// Each map's name and constructor.
    maps: Vec<(String, String)>,
    parameters: Vec<Parameter>,
    nodes: Vec<Node>,
    lets: Vec<(String, usize)>,
    observation: Option<Observation>,
    /// Each factor's node and statement.
    factors: Vec<(usize, String)>,
}

#[derive(Serialize, Deserialize)]
struct Parameter {
    name: String,
    features: Option<usize>,
    levels: Option<usize>,
    classes: bool,
    prior: Law,
    value: usize,
    log_jacobian: Option<usize>,
    statement: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Node {
    Number(f64),
    Column(usize),
    Target,
    CompareNumber(usize, String, usize),
    CompareText(usize, String, String),
    Unconstrained(usize),
    Parameter(usize, usize),
    Unary(String, usize),
    Binary(String, usize, usize),
    Dot(usize, usize),
    OwnLevel(usize),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Law {
    Family(String, Vec<usize>),
    Mixture(usize, Box<Law>, Box<Law>),
    Censored(Box<Law>, usize, usize),
    WithZeros(String, usize, Box<Law>),
    Categorical(usize),
}

#[derive(Serialize, Deserialize)]
struct Observation {
    transform: String,
    law: Law,
    event: Option<String>,
    statement: String,
}

impl Program {
    pub fn new(program: &lang::Program) -> Self {
        let parameter = |own: &lang::Parameter| Parameter {
            name: own.name.clone(),
            features: if let Axis::Features(map) = own.shape.axis { Some(map) } else { None },
            levels: if let Axis::Levels(column) = own.shape.axis { Some(column) } else { None },
            classes: own.shape.classes,
            prior: Law::new(&own.prior),
            value: own.value,
            log_jacobian: own.log_jacobian,
            statement: own.statement.clone(),
        };
        let observation = |own: &lang::Observation| Observation {
            transform: own.transform.word(),
            law: Law::new(&own.law),
            event: own.event.clone(),
            statement: own.statement.clone(),
        };
        Self {
            columns: program
                .columns
                .iter()
                .map(|own| (own.name.clone(), own.header.clone()))
                .collect(),
            target: program.target.clone(),
            maps: program.maps.iter().map(|map| (map.name.clone(), map.kind.word())).collect(),
            parameters: program.parameters.iter().map(parameter).collect(),
            nodes: program.nodes.iter().map(|node| Node::new(node.op.clone())).collect(),
            lets: program.lets.clone(),
            observation: program.observation.as_ref().map(observation),
            factors: program.factors.iter().map(|own| (own.value, own.statement.clone())).collect(),
        }
    }

    pub fn convert(self) -> Read<lang::Program> {
        // A fitted map's options are spent: its weights are in the schema.
        let map = |(name, kind): (String, String)| {
            let kind = Named::from_word(&kind)?;
            Ok(lang::FeatureMap {
                name,
                kind,
                uses_remaining: false,
                columns: Vec::new(),
                options: MapOptions::defaults(kind),
            })
        };
        let parameter = |own: Parameter| {
            let axis = own
                .features
                .map(Axis::Features)
                .or(own.levels.map(Axis::Levels))
                .unwrap_or(Axis::Scalar);
            Ok(lang::Parameter {
                name: own.name,
                shape: Shape { axis, classes: own.classes },
                prior: own.prior.convert()?,
                value: own.value,
                log_jacobian: own.log_jacobian,
                statement: own.statement,
            })
        };
        let observation = |Observation { transform, law, event, statement }| -> Read<_> {
            Ok(lang::Observation {
                transform: Named::from_word(&transform)?,
                law: law.convert()?,
                event,
                statement,
            })
        };
        let program = lang::Program {
            columns: self
                .columns
                .into_iter()
                .map(|(name, header)| lang::Column { name, header })
                .collect(),
            target: self.target,
            maps: self.maps.into_iter().map(map).collect::<Read<_>>()?,
            parameters: self.parameters.into_iter().map(parameter).collect::<Read<_>>()?,
            nodes: Vec::new(),
            lets: self.lets,
            observation: self.observation.map(observation).transpose()?,
            factors: self
                .factors
                .into_iter()
                .map(|(value, statement)| lang::Factor { value, statement })
                .collect(),
        };
        let ops = self.nodes.into_iter().map(Node::convert).collect::<Read<_>>()?;
        Ok(program.with_nodes(ops).ok_or("its model is not well formed")?)
    }
}

impl Node {
    fn new(op: Op) -> Self {
        match op {
            Op::Number(bits) => Self::Number(f64::from_bits(bits)),
            Op::Column(column) => Self::Column(column),
            Op::Target => Self::Target,
            Op::Compare(column, how, Constant::Number(node)) => {
                Self::CompareNumber(column, how.word(), node)
            }
            Op::Compare(column, how, Constant::Text(label)) => {
                Self::CompareText(column, how.word(), label)
            }
            Op::Unconstrained(parameter) => Self::Unconstrained(parameter),
            Op::Parameter(parameter, node) => Self::Parameter(parameter, node),
            Op::Unary(function, a) => Self::Unary(function.word(), a),
            Op::Binary(operator, a, b) => Self::Binary(operator.word(), a, b),
            Op::Dot(map, weights) => Self::Dot(map, weights),
            Op::OwnLevel(node) => Self::OwnLevel(node),
            Op::Splice => unreachable!("values are spliced in before a fit"),
        }
    }

    fn convert(self) -> Read<Op> {
        Ok(match self {
            Self::Number(value) => Op::Number(value.to_bits()),
            Self::Column(column) => Op::Column(column),
            Self::Target => Op::Target,
            Self::CompareNumber(column, how, node) => {
                Op::Compare(column, Named::from_word(&how)?, Constant::Number(node))
            }
            Self::CompareText(column, how, label) => {
                Op::Compare(column, Named::from_word(&how)?, Constant::Text(label))
            }
            Self::Unconstrained(parameter) => Op::Unconstrained(parameter),
            Self::Parameter(parameter, node) => Op::Parameter(parameter, node),
            Self::Unary(function, a) => Op::Unary(Named::from_word(&function)?, a),
            Self::Binary(operator, a, b) => Op::Binary(Named::from_word(&operator)?, a, b),
            Self::Dot(map, weights) => Op::Dot(map, weights),
            Self::OwnLevel(node) => Op::OwnLevel(node),
        })
    }
}

impl Law {
    fn new(law: &lang::Law) -> Self {
        match law {
            lang::Law::Family(family, arguments) => Self::Family(family.word(), arguments.clone()),
            lang::Law::Mixture(share, first, second) => {
                Self::Mixture(*share, Self::new(first).into(), Self::new(second).into())
            }
            lang::Law::Censored(inner, lower, upper) => {
                Self::Censored(Self::new(inner).into(), *lower, *upper)
            }
            lang::Law::WithZeros(zeros, logit, inner) => {
                Self::WithZeros(zeros.word(), *logit, Self::new(inner).into())
            }
            lang::Law::Categorical(logit) => Self::Categorical(*logit),
        }
    }

    fn convert(self) -> Read<lang::Law> {
        Ok(match self {
            Self::Family(family, arguments) => {
                lang::Law::Family(Named::from_word(&family)?, arguments)
            }
            Self::Mixture(share, first, second) => {
                lang::Law::Mixture(share, first.convert()?.into(), second.convert()?.into())
            }
            Self::Censored(inner, lower, upper) => {
                lang::Law::Censored(inner.convert()?.into(), lower, upper)
            }
            Self::WithZeros(zeros, logit, inner) => {
                lang::Law::WithZeros(Named::from_word(&zeros)?, logit, inner.convert()?.into())
            }
            Self::Categorical(logit) => lang::Law::Categorical(logit),
        })
    }
}
