//! The lowered model, so that loading needs no parser. Shapes are worked out again on the way in.

use super::names::Named;
use crate::format::{MISFIT, Read};
use rvfl_core::missing_part;
use rvfl_lang::{self as lang, Axis, Binary, Constant, Grouping, Op, Reduction, Registry, Shape};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Program {
    /// Each column's name in the model, and in the table.
    columns: Vec<(String, String)>,
    target: Option<String>,
    maps: Vec<Map>,
    parameters: Vec<Parameter>,
    nodes: Vec<Node>,
    lets: Vec<(String, usize)>,
    observations: Vec<Observation>,
    /// Each factor's node and statement.
    factors: Vec<(usize, String)>,
    /// The parameters, means, sds and Cholesky factor of each `MultiNormal`. Version 2 has none.
    #[serde(default)]
    correlated: Vec<[Vec<usize>; 4]>,
    /// Version 2 has none of it.
    #[serde(default)]
    in_time: super::series::Statements,
}

#[derive(Serialize, Deserialize)]
struct Map {
    name: String,
    /// Its constructor.
    kind: String,
    bias: bool,
    /// Each term's factors.
    terms: Vec<Vec<TermFactor>>,
    /// The name of a user's map.
    custom: Option<String>,
    /// The named columns that it reads. Version 2 has none.
    #[serde(default)]
    columns: Vec<usize>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum TermFactor {
    Column(usize),
    Labels(usize, Option<String>),
    /// Labels, and whether the reference has a feature.
    Coded(usize, Option<String>, bool),
    Value(usize, String),
}

#[derive(Serialize, Deserialize)]
struct Parameter {
    name: String,
    features: Option<usize>,
    /// The columns by whose levels it varies.
    levels: Vec<usize>,
    thresholds: bool,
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
    CompareValues(String, usize, usize),
    Dot(usize, usize),
    OwnLevel(usize),
    TargetIs(String),
    /// The operand, the map, and the grouping's columns.
    Repeat(usize, usize, Vec<usize>),
    Sum(usize),
    Mean(usize),
    Entry(usize, Vec<String>),
    Increasing(usize),
    AllButFirst(usize),
    Process(usize, usize),
    Spectrum(usize, usize),
    Lag(usize, usize),
    Otherwise(usize, usize, usize),
    Recurrent(usize),
    Entries(usize, Vec<f64>),
    OrElse(usize, f64),
    LogDensity(String, Vec<usize>),
    ClassSum(usize),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Law {
    Family(String, Vec<usize>),
    Mixture(usize, Box<Law>, Box<Law>),
    Censored(Box<Law>, usize, usize),
    WithZeros(String, usize, Box<Law>),
    Categorical(usize),
    Custom(String, Vec<usize>),
    Truncated(Box<Law>, usize, usize),
    CensoredWhere(Box<Law>, usize, usize),
    CensoredBetween(Box<Law>, usize, usize),
    Ordered(usize, usize),
    /// Its position, whether it is proper, and its arguments.
    Process(usize, bool, Vec<usize>),
}

#[derive(Serialize, Deserialize)]
struct Observation {
    column: Option<usize>,
    transform: String,
    law: Law,
    event: Option<String>,
    statement: String,
}

impl Program {
    pub fn new(program: &lang::Program) -> Self {
        let parameter = |own: &lang::Parameter| Parameter {
            name: own.name.clone(),
            features: own.shape.axis.map(),
            levels: own.shape.axis.grouping().into_iter().flat_map(Grouping::columns).collect(),
            thresholds: own.shape.axis == Axis::Thresholds,
            classes: own.shape.classes,
            prior: Law::new(&own.prior),
            value: own.value,
            log_jacobian: own.log_jacobian,
            statement: own.statement.clone(),
        };
        let observation = |own: &lang::Observation| Observation {
            column: own.column,
            transform: own.transform.word(),
            law: Law::new(&own.law),
            event: own.event.clone(),
            statement: own.statement.clone(),
        };
        Self {
            in_time: super::series::Statements::new(program),
            columns: program
                .columns
                .iter()
                .map(|own| (own.name.clone(), own.header.clone()))
                .collect(),
            target: program.target.clone(),
            maps: program.maps.iter().map(Map::new).collect(),
            parameters: program.parameters.iter().map(parameter).collect(),
            nodes: program.nodes.iter().map(|node| Node::new(node.op.clone())).collect(),
            lets: program.lets.clone(),
            observations: program.observations.iter().map(observation).collect(),
            factors: program.factors.iter().map(|own| (own.value, own.statement.clone())).collect(),
            correlated: program
                .correlated
                .iter()
                .cloned()
                .map(|prior| [prior.parameters, prior.means, prior.sds, prior.factor])
                .collect(),
        }
    }

    pub fn convert(self, registry: &Registry) -> Read<lang::Program> {
        let parameter = |own: Parameter| {
            let axis = match own.prior {
                Law::Process(process, ..) => Axis::Knots(process),
                _ if own.thresholds => Axis::Thresholds,
                _ => Axis::over(own.features, Grouping::new(&own.levels)),
            };
            Ok(lang::Parameter {
                name: own.name,
                shape: Shape { axis, classes: own.classes },
                prior: own.prior.convert(registry)?,
                value: own.value,
                log_jacobian: own.log_jacobian,
                statement: own.statement,
            })
        };
        let observation = |Observation { column, transform, law, event, statement }| -> Read<_> {
            Ok(lang::Observation {
                transform: Named::from_word(&transform)?,
                law: law.convert(registry)?,
                column,
                event,
                // The schema has the classes in order.
                order: Vec::new(),
                statement,
            })
        };
        let mut program = lang::Program {
            columns: self
                .columns
                .into_iter()
                .map(|(name, header)| lang::Column { name, header, formula: None })
                .collect(),
            target: self.target,
            maps: self.maps.into_iter().map(|map| map.convert(registry)).collect::<Read<_>>()?,
            parameters: self.parameters.into_iter().map(parameter).collect::<Read<_>>()?,
            nodes: Vec::new(),
            lets: self.lets,
            observations: self.observations.into_iter().map(observation).collect::<Read<_>>()?,
            factors: self
                .factors
                .into_iter()
                .map(|(value, statement)| lang::Factor { value, statement })
                .collect(),
            correlated: self
                .correlated
                .into_iter()
                .map(|[parameters, means, sds, factor]| lang::Correlated {
                    parameters,
                    means,
                    sds,
                    factor,
                })
                .collect(),
            ..Default::default()
        };
        self.in_time.add_to(&mut program)?;
        let ops = self.nodes.into_iter().map(Node::convert).collect::<Read<_>>()?;
        Ok(program.with_nodes(ops).ok_or("its model is not well formed")?)
    }
}

impl Map {
    fn new(map: &lang::FeatureMap) -> Self {
        let factor = |factor: &lang::TermFactor| match factor.clone() {
            lang::TermFactor::Column(column) => TermFactor::Column(column),
            lang::TermFactor::Labels(column, reference, None) => {
                TermFactor::Labels(column, reference)
            }
            lang::TermFactor::Labels(column, reference, Some(all)) => {
                TermFactor::Coded(column, reference, all)
            }
            lang::TermFactor::Value(node, text) => TermFactor::Value(node, text),
        };
        Self {
            name: map.name.clone(),
            kind: map.kind.word(),
            bias: map.options.bias,
            terms: map.terms.iter().map(|term| term.iter().map(factor).collect()).collect(),
            columns: map.columns.clone(),
            custom: map.custom.as_ref().map(|own| own.name().to_owned()),
        }
    }

    /// A fitted map's other options are spent: its weights are in the schema.
    fn convert(self, registry: &Registry) -> Read<lang::FeatureMap> {
        let factor = |factor: TermFactor| match factor {
            TermFactor::Column(column) => lang::TermFactor::Column(column),
            TermFactor::Labels(column, reference) => {
                lang::TermFactor::Labels(column, reference, None)
            }
            TermFactor::Coded(column, reference, all) => {
                lang::TermFactor::Labels(column, reference, Some(all))
            }
            TermFactor::Value(node, text) => lang::TermFactor::Value(node, text),
        };
        let mut map = lang::FeatureMap::new(self.name, Named::from_word(&self.kind)?);
        map.options.bias = self.bias;
        map.columns = self.columns;
        map.terms =
            self.terms.into_iter().map(|term| term.into_iter().map(factor).collect()).collect();
        map.custom = self
            .custom
            .map(|name| registry.map(&name).ok_or_else(|| missing_part("feature map", name)))
            .transpose()?;
        Ok(map)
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
            Op::Binary(Binary::Compare(how), a, b) => Self::CompareValues(how.word(), a, b),
            Op::Binary(operator, a, b) => Self::Binary(operator.word(), a, b),
            Op::Dot(map, weights) => Self::Dot(map, weights),
            Op::OwnLevel(node) => Self::OwnLevel(node),
            Op::TargetIs(label) => Self::TargetIs(label),
            Op::Repeat(node, map, grouping) => {
                Self::Repeat(node, map, grouping.columns().collect())
            }
            Op::Reduce(Reduction::Sum, node) => Self::Sum(node),
            Op::Reduce(Reduction::Mean, node) => Self::Mean(node),
            Op::Reduce(Reduction::Entry(labels), node) => Self::Entry(node, labels),
            Op::Increasing(node) => Self::Increasing(node),
            Op::AllButFirst(node) => Self::AllButFirst(node),
            Op::Process(process, node) => Self::Process(process, node),
            Op::Spectrum(map, length) => Self::Spectrum(map, length),
            Op::Lag(node, rows) => Self::Lag(node, rows),
            Op::Otherwise(node, first, rows) => Self::Otherwise(node, first, rows),
            Op::Recurrent(index) => Self::Recurrent(index),
            Op::Entries(map, entries) => {
                Self::Entries(map, entries.into_iter().map(f64::from_bits).collect())
            }
            Op::OrElse(column, fill) => Self::OrElse(column, f64::from_bits(fill)),
            Op::LogDensity(family, operands) => Self::LogDensity(family.word(), operands),
            Op::ClassSum(node) => Self::ClassSum(node),
            Op::Statistic(..) => Self::Number(f64::NAN),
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
            Self::CompareValues(how, a, b) => {
                Op::Binary(Binary::Compare(Named::from_word(&how)?), a, b)
            }
            Self::TargetIs(label) => Op::TargetIs(label),
            Self::Repeat(node, map, columns) => {
                Op::Repeat(node, map, Grouping::new(&columns).ok_or(MISFIT)?)
            }
            Self::Sum(node) => Op::Reduce(Reduction::Sum, node),
            Self::Mean(node) => Op::Reduce(Reduction::Mean, node),
            Self::Entry(node, labels) => Op::Reduce(Reduction::Entry(labels), node),
            Self::Increasing(node) => Op::Increasing(node),
            Self::AllButFirst(node) => Op::AllButFirst(node),
            Self::Process(process, node) => Op::Process(process, node),
            Self::Spectrum(map, length) => Op::Spectrum(map, length),
            Self::Lag(node, rows) => Op::Lag(node, rows),
            Self::Otherwise(node, first, rows) => Op::Otherwise(node, first, rows),
            Self::Recurrent(index) => Op::Recurrent(index),
            Self::Entries(map, entries) => {
                Op::Entries(map, entries.into_iter().map(f64::to_bits).collect())
            }
            Self::OrElse(column, fill) => Op::OrElse(column, fill.to_bits()),
            Self::LogDensity(family, operands) => {
                Op::LogDensity(Named::from_word(&family)?, operands)
            }
            Self::ClassSum(node) => Op::ClassSum(node),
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
            lang::Law::Custom(custom, arguments) => {
                Self::Custom(custom.name().to_owned(), arguments.clone())
            }
            lang::Law::Truncated(inner, lower, upper) => {
                Self::Truncated(Self::new(inner).into(), *lower, *upper)
            }
            lang::Law::CensoredWhere(inner, left, right) => {
                Self::CensoredWhere(Self::new(inner).into(), *left, *right)
            }
            lang::Law::CensoredBetween(inner, low, high) => {
                Self::CensoredBetween(Self::new(inner).into(), *low, *high)
            }
            lang::Law::Ordered(predictor, cuts) => Self::Ordered(*predictor, *cuts),
            lang::Law::Process { index, is_proper, arguments } => {
                Self::Process(*index, *is_proper, arguments.clone())
            }
        }
    }

    fn convert(self, registry: &Registry) -> Read<lang::Law> {
        let part = |own: Box<Self>| own.convert(registry).map(Box::new);
        Ok(match self {
            Self::Family(family, arguments) => {
                lang::Law::Family(Named::from_word(&family)?, arguments)
            }
            Self::Mixture(share, first, second) => {
                lang::Law::Mixture(share, part(first)?, part(second)?)
            }
            Self::Censored(inner, lower, upper) => lang::Law::Censored(part(inner)?, lower, upper),
            Self::WithZeros(zeros, logit, inner) => {
                lang::Law::WithZeros(Named::from_word(&zeros)?, logit, part(inner)?)
            }
            Self::Categorical(logit) => lang::Law::Categorical(logit),
            Self::Custom(name, arguments) => lang::Law::Custom(
                registry.law(&name).ok_or_else(|| missing_part("distribution", name))?,
                arguments,
            ),
            Self::Truncated(inner, lower, upper) => {
                lang::Law::Truncated(part(inner)?, lower, upper)
            }
            Self::CensoredWhere(inner, left, right) => {
                lang::Law::CensoredWhere(part(inner)?, left, right)
            }
            Self::CensoredBetween(inner, low, high) => {
                lang::Law::CensoredBetween(part(inner)?, low, high)
            }
            Self::Ordered(predictor, cuts) => lang::Law::Ordered(predictor, cuts),
            Self::Process(index, is_proper, arguments) => {
                lang::Law::Process { index, is_proper, arguments }
            }
        })
    }
}
