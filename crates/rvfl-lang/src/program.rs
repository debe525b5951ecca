//! A checked model as plain data: one graph of values, and the statements that score them.

use crate::{Binary, Comparison, Family, FeatureMap, Support, Unary};

/// The most arguments that one distribution may have, its components' included.
pub const MAX_ARGUMENTS: usize = 15;

/// A position in [`Program::nodes`]. A node's operands come before it.
pub type NodeId = usize;

/// A checked model.
#[derive(Debug, Clone, Default)]
pub struct Program {
    /// The columns named by `data`.
    pub columns: Vec<Column>,
    /// The target's header, if the model names it.
    pub target: Option<String>,
    /// The feature maps.
    pub maps: Vec<FeatureMap>,
    /// The parameters, in the order written.
    pub parameters: Vec<Parameter>,
    /// Every value; equal expressions share a node.
    pub nodes: Vec<Node>,
    /// The values named by `let`.
    pub lets: Vec<(String, NodeId)>,
    /// The likelihood.
    pub observation: Option<Observation>,
    /// The `factor` statements.
    pub factors: Vec<Factor>,
}

/// A column named by `data`.
#[derive(Debug, Clone)]
pub struct Column {
    /// Its name in the model.
    pub name: String,
    /// Its name in the table.
    pub header: String,
}

/// What a value varies over, apart from classes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Axis {
    /// Nothing.
    Scalar,
    /// The table's rows.
    Rows,
    /// The features of this map.
    Features(usize),
    /// The levels of this column.
    Levels(usize),
}

/// A value's axes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Shape {
    /// The main axis.
    pub axis: Axis,
    /// Whether there is also one entry per class.
    pub classes: bool,
}

impl Shape {
    /// One number.
    pub const SCALAR: Self = Self { axis: Axis::Scalar, classes: false };
    /// One number per row.
    pub const ROWS: Self = Self { axis: Axis::Rows, classes: false };

    /// That of an elementwise result, if the two can be combined.
    pub fn joined(self, other: Self) -> Option<Self> {
        let axis = match (self.axis, other.axis) {
            (Axis::Scalar, axis) | (axis, Axis::Scalar) => axis,
            (left, right) if left == right => left,
            // Columns that are constant within a level can describe that level.
            (Axis::Rows, levels @ Axis::Levels(_)) | (levels @ Axis::Levels(_), Axis::Rows) => {
                levels
            }
            _ => return None,
        };
        Some(Self { axis, classes: self.classes || other.classes })
    }
}

/// A literal that a column is compared with.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Constant {
    /// A constant node.
    Number(NodeId),
    /// A label.
    Text(String),
}

/// One value.
#[derive(Debug, Clone)]
pub struct Node {
    /// How it is computed.
    pub op: Op,
    /// Its axes.
    pub shape: Shape,
    /// Whether it depends on any parameter.
    pub is_random: bool,
    /// Whether it depends on the target.
    pub uses_target: bool,
}

/// How a value is computed.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Op {
    /// A constant, as the bits of an `f64` so that nodes can be hashed.
    Number(u64),
    /// A Rust value not known yet; it occurs only while `model!` checks its body.
    Splice,
    /// A named column's numbers.
    Column(usize),
    /// The target's numbers.
    Target,
    /// 1 where a column stands in this relation to the constant, else 0.
    Compare(usize, Comparison, Constant),
    /// A parameter's coordinates on the real line.
    Unconstrained(usize),
    /// A parameter, and the node that computes it from those coordinates.
    Parameter(usize, NodeId),
    /// An elementwise function.
    Unary(Unary, NodeId),
    /// An elementwise operator.
    Binary(Binary, NodeId, NodeId),
    /// A map's features times these weights.
    Dot(usize, NodeId),
    /// Each row's own entry of a value that has one per level.
    OwnLevel(NodeId),
}

impl Op {
    /// The nodes that this one reads.
    pub fn operands(&self) -> impl Iterator<Item = NodeId> + use<> {
        let operands = match *self {
            Self::Parameter(_, a) | Self::Unary(_, a) | Self::Dot(_, a) | Self::OwnLevel(a) => {
                [Some(a), None]
            }
            Self::Binary(_, a, b) => [Some(a), Some(b)],
            _ => [None, None],
        };
        operands.into_iter().flatten()
    }
}

/// An unknown, with its prior.
#[derive(Debug, Clone)]
pub struct Parameter {
    /// Its name.
    pub name: String,
    /// Its axes.
    pub shape: Shape,
    /// Its prior.
    pub prior: Law,
    /// Its [`Op::Parameter`] node.
    pub value: NodeId,
    /// The log derivative of the value by its unconstrained coordinate, unless the two are equal.
    pub log_jacobian: Option<NodeId>,
    /// The statement that declared it.
    pub statement: String,
}

/// A distribution with its arguments.
#[derive(Debug, Clone)]
pub enum Law {
    /// A plain distribution. Precisions have become sds, probabilities logits, and the means of
    /// counts logarithms.
    Family(Family, Vec<NodeId>),
    /// The first's share, the first and the second.
    Mixture(NodeId, Box<Law>, Box<Law>),
    /// A distribution, and the lower and upper bounds to which its values are moved.
    Censored(Box<Law>, NodeId, NodeId),
    /// How zeros are added, the logit of their chance, and the other values' distribution.
    WithZeros(Zeros, NodeId, Box<Law>),
    /// Logits with a class axis.
    Categorical(NodeId),
}

/// How a distribution gets a mass at zero.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Zeros {
    /// Beside the zeros that it has already.
    Inflated,
    /// In place of them.
    Hurdle,
}

impl Law {
    /// Whether it is a flat prior, whose density has no finite integral.
    pub fn is_improper(&self) -> bool {
        matches!(self, Self::Family(family, _) if family.is_improper())
    }

    /// All arguments in the order written, components' included.
    pub fn arguments(&self) -> Vec<NodeId> {
        match self {
            Self::Family(_, arguments) => arguments.clone(),
            Self::Mixture(weight, first, second) => {
                [vec![*weight], first.arguments(), second.arguments()].concat()
            }
            Self::Censored(inner, lower, upper) => {
                [inner.arguments(), vec![*lower, *upper]].concat()
            }
            Self::WithZeros(_, logit, inner) => [vec![*logit], inner.arguments()].concat(),
            Self::Categorical(logit) => vec![*logit],
        }
    }

    /// The smallest kind of support that holds its values.
    pub fn support(&self) -> Support {
        match self {
            Self::Family(family, _) => family.support(),
            Self::Censored(inner, ..) | Self::WithZeros(_, _, inner) => inner.support(),
            Self::Categorical(_) => Support::Class,
            Self::Mixture(_, first, second) => match (first.support(), second.support()) {
                (first, second) if first == second => first,
                (Support::Positive, Support::Unit) | (Support::Unit, Support::Positive) => {
                    Support::Positive
                }
                _ => Support::Real,
            },
        }
    }
}

/// What stands on the left of `observe … ~`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TargetTransform {
    /// `y`
    Identity,
    /// `log(y)`
    Log,
    /// `standardize(y)`
    Standardize,
    /// `minmax(y)`
    MinMax,
}

/// The likelihood.
#[derive(Debug, Clone)]
pub struct Observation {
    /// What is observed.
    pub transform: TargetTransform,
    /// Its distribution.
    pub law: Law,
    /// The label that a Bernoulli counts as the event.
    pub event: Option<String>,
    /// The statement as written.
    pub statement: String,
}

/// A term added to the log density.
#[derive(Debug, Clone)]
pub struct Factor {
    /// The term; it is summed over its axes.
    pub value: NodeId,
    /// The statement as written.
    pub statement: String,
}

impl Program {
    /// The node's value, if it is a constant.
    pub fn constant(&self, node: NodeId) -> Option<f64> {
        match self.nodes[node].op {
            Op::Number(bits) => Some(f64::from_bits(bits)),
            _ => None,
        }
    }

    /// The nodes that `roots` are computed from, themselves included, operands first.
    /// The search does not go past a node that `is_given`.
    pub fn ancestors(&self, roots: &[NodeId], is_given: impl Fn(NodeId) -> bool) -> Vec<NodeId> {
        let mut found = std::collections::BTreeSet::new();
        let mut pending = roots.to_vec();
        while let Some(node) = pending.pop() {
            if found.insert(node) && !is_given(node) {
                pending.extend(self.nodes[node].op.operands());
            }
        }
        found.into_iter().collect()
    }

    /// The parameters that `roots` read directly.
    pub fn parameters_in(&self, roots: &[NodeId]) -> Vec<usize> {
        let ancestors = self.ancestors(roots, |node| self.parameter_at(node).is_some());
        ancestors.into_iter().filter_map(|node| self.parameter_at(node)).collect()
    }

    /// The parameter that this node is, if it is one.
    pub fn parameter_at(&self, node: NodeId) -> Option<usize> {
        match self.nodes[node].op {
            Op::Parameter(index, _) => Some(index),
            _ => None,
        }
    }

    /// The likelihood's arguments and the row-wise factors.
    pub fn row_terms(&self) -> Vec<NodeId> {
        let arguments = self.observation.iter().flat_map(|observation| observation.law.arguments());
        arguments.chain(self.row_factors()).collect()
    }

    /// The factors that apply to each row.
    pub fn row_factors(&self) -> impl Iterator<Item = NodeId> {
        let terms = self.factors.iter().map(|factor| factor.value);
        terms.filter(|&term| self.nodes[term].shape.axis == Axis::Rows)
    }
}
