//! A checked model as plain data: one graph of values, and the statements that score them.

use crate::{
    Axis, Binary, Comparison, Family, FeatureMap, Grouping, Law, Process, Recurrence, Shape, Unary,
};

/// A position in [`Program::nodes`]. A node's operands come before it.
pub type NodeId = usize;

/// The header of the column that stands for `row`. No table has it until a fit numbers its rows.
pub const ROW: &str = "(row)";

/// A checked model.
#[derive(Debug, Clone, Default)]
pub struct Program {
    /// The columns named by `data`.
    pub columns: Vec<Column>,
    /// The header of `y`, if the model names it.
    pub target: Option<String>,
    /// The feature maps.
    pub maps: Vec<FeatureMap>,
    /// The parameters, in the order written.
    pub parameters: Vec<Parameter>,
    /// Every value; equal expressions share a node.
    pub nodes: Vec<Node>,
    /// The values named by `let`.
    pub lets: Vec<(String, NodeId)>,
    /// The likelihoods, one for each target.
    pub observations: Vec<Observation>,
    /// The `factor` statements.
    pub factors: Vec<Factor>,
    /// The `MultiNormal` priors, whole.
    pub correlated: Vec<Correlated>,
    /// The further tables named by `table`.
    pub tables: Vec<String>,
    /// The columns of `time`.
    pub time: Option<Grouping>,
    /// The priors in time and space.
    pub processes: Vec<Process>,
    /// The lags that must be followed row by row.
    pub recurrences: Vec<Recurrence>,
}

/// Parameters that are jointly Normal. Each one's own prior is its distribution given those before it.
#[derive(Debug, Clone)]
pub struct Correlated {
    /// In the order written.
    pub parameters: Vec<usize>,
    /// One for each parameter.
    pub means: Vec<NodeId>,
    /// One for each parameter.
    pub sds: Vec<NodeId>,
    /// The lower Cholesky factor of their correlations, row after row.
    pub factor: Vec<NodeId>,
}

/// A column named by `data`.
#[derive(Debug, Clone)]
pub struct Column {
    /// Its name in the model.
    pub name: String,
    /// Its name in the table.
    pub header: String,
    /// For a lag that a map reads, which no table has: how it is computed.
    pub formula: Option<NodeId>,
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
    /// Whether it depends on any parameter or on the training rows, and so comes from a fit.
    pub is_random: bool,
    /// Whether it depends on the target of its own row.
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
    /// 1 where the target has this label, else 0.
    TargetIs(String),
    /// A parameter's coordinates on the real line.
    Unconstrained(usize),
    /// A parameter, and the node that computes it from those coordinates.
    Parameter(usize, NodeId),
    /// An elementwise function.
    Unary(Unary, NodeId),
    /// An elementwise operator.
    Binary(Binary, NodeId, NodeId),
    /// A map's features times these weights; where they are by level, each row's own.
    Dot(usize, NodeId),
    /// Each row's own entry of a value that has one per level.
    OwnLevel(NodeId),
    /// A value by feature or by level, once for each feature of this map and level of this grouping.
    Repeat(NodeId, usize, Grouping),
    /// One value from all of a vector's entries.
    Reduce(Reduction, NodeId),
    /// An increasing sequence, from its first entry and the logs of its gaps.
    Increasing(NodeId),
    /// The same entries, with zero for the first: the log Jacobian of [`Self::Increasing`].
    AllButFirst(NodeId),
    /// A process at each level, from its coordinates.
    Process(usize, NodeId),
    /// For each feature of this `gp`, the sd of its weight under a kernel of unit variance and this length.
    Spectrum(usize, NodeId),
    /// A value so many rows earlier in its series.
    Lag(NodeId, usize),
    /// The first value in a row that has so many earlier ones, and otherwise the second.
    Otherwise(NodeId, NodeId, usize),
    /// One of the program's recurrences.
    Recurrent(usize),
    /// A figure of a node over the training rows. A constant takes its place before a fit.
    Statistic(Statistic, NodeId),
    /// A constant for each of this map's features, as bits.
    Entries(usize, Vec<u64>),
    /// A column's numbers, or this constant where it or the whole column is missing.
    OrElse(usize, u64),
    /// Of the first operand, with the others as arguments.
    LogDensity(Family, Vec<NodeId>),
    /// The sum over classes.
    ClassSum(NodeId),
}

/// What is taken from the training rows, with their weights.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "each is its name")]
pub enum Statistic {
    Mean,
    Sd,
    Least,
    Most,
}

/// A weighted sum of a vector's entries.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Reduction {
    /// `sum(v)`
    Sum,
    /// `mean(v)`
    Mean,
    /// The entry that the summary lists under these labels.
    Entry(Vec<String>),
}

impl Op {
    /// The nodes that this one reads.
    pub fn operands(&self) -> impl Iterator<Item = NodeId> + use<> {
        let operands = match *self {
            Self::Parameter(_, a)
            | Self::Unary(_, a)
            | Self::Dot(_, a)
            | Self::OwnLevel(a)
            | Self::Repeat(a, ..)
            | Self::Reduce(_, a)
            | Self::Increasing(a)
            | Self::AllButFirst(a)
            | Self::Process(_, a)
            | Self::Spectrum(_, a)
            | Self::ClassSum(a)
            | Self::Lag(a, _) => [Some(a), None],
            Self::Binary(_, a, b) | Self::Otherwise(a, b, _) => [Some(a), Some(b)],
            _ => [None, None],
        };
        let listed =
            if let Self::LogDensity(_, listed) = self { listed.clone() } else { Vec::new() };
        operands.into_iter().flatten().chain(listed)
    }

    /// Whether it reads another row than its own.
    pub fn is_lag(&self) -> bool {
        matches!(self, Self::Lag(..) | Self::Recurrent(_))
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

/// One target's likelihood.
#[derive(Debug, Clone)]
pub struct Observation {
    /// The `data` column that is observed; `None` for `y`.
    pub column: Option<usize>,
    /// What is observed.
    pub transform: TargetTransform,
    /// Its distribution.
    pub law: Law,
    /// The label that a Bernoulli counts as the event.
    pub event: Option<String>,
    /// Ordered classes, lowest first; empty where numbers order themselves.
    pub order: Vec<String>,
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
                pending.extend(self.sources(node));
            }
        }
        found.into_iter().collect()
    }

    /// A node's operands or, for a recurrence, what it reads from earlier rows and its start.
    pub fn sources(&self, node: NodeId) -> impl Iterator<Item = NodeId> + use<> {
        let op = &self.nodes[node].op;
        let recurrence =
            if let Op::Recurrent(index) = *op { self.recurrences.get(index) } else { None };
        op.operands().chain(recurrence.map(|own| [own.source, own.first]).into_iter().flatten())
    }

    /// The node that a parameter's name stands for: itself, or the process whose coordinates it holds.
    pub fn named_by(&self, parameter: &Parameter) -> NodeId {
        match parameter.shape.axis {
            Axis::Knots(process) => self.processes[process].value,
            _ => parameter.value,
        }
    }

    /// The parameters that `roots` read directly.
    pub fn parameters_in(&self, roots: &[NodeId]) -> Vec<usize> {
        let ancestors = self.ancestors(roots, |node| self.parameter_at(node).is_some());
        ancestors.into_iter().filter_map(|node| self.parameter_at(node)).collect()
    }

    /// The columns whose values a node reads directly.
    pub fn columns_in(&self, root: NodeId) -> Vec<usize> {
        let column = |node: NodeId| match self.nodes[node].op {
            Op::Column(column) | Op::Compare(column, ..) | Op::OrElse(column, _) => Some(column),
            _ => None,
        };
        self.ancestors(&[root], |_| false).into_iter().filter_map(column).collect()
    }

    /// The parameter that this node is, if it is one.
    pub fn parameter_at(&self, node: NodeId) -> Option<usize> {
        match self.nodes[node].op {
            Op::Parameter(index, _) => Some(index),
            _ => None,
        }
    }

    /// The likelihoods' arguments and the row-wise factors.
    pub fn row_terms(&self) -> Vec<NodeId> {
        let arguments = self.observations.iter().flat_map(|own| own.law.arguments());
        arguments.chain(self.row_factors()).collect()
    }

    /// Every value that the log density reads directly.
    pub fn density_terms(&self) -> Vec<NodeId> {
        let priors = self.parameters.iter().flat_map(|own| own.prior.arguments());
        priors.chain(self.row_terms()).chain(self.factors.iter().map(|own| own.value)).collect()
    }

    /// The grouping over all of whose levels a node's operand is computed, whichever rows are at hand.
    pub fn inner_levels(&self, node: NodeId) -> Option<Grouping> {
        let axis = |operand: NodeId| self.nodes[operand].shape.axis;
        match self.nodes[node].op {
            Op::Repeat(operand, map, grouping) if axis(operand) != Axis::Features(map) => {
                Some(grouping)
            }
            Op::Reduce(_, operand) if let Axis::Levels(grouping) = axis(operand) => Some(grouping),
            _ => None,
        }
    }

    /// Whether a node is a sum or a mean over the training rows.
    pub fn is_row_total(&self, node: NodeId) -> bool {
        self.reduces_rows(&self.nodes[node].op)
    }

    pub(crate) fn reduces_rows(&self, op: &Op) -> bool {
        matches!(*op, Op::Reduce(_, operand) if self.nodes[operand].shape.axis == Axis::Rows)
    }

    /// The position of `y` among the targets.
    pub fn y(&self) -> usize {
        self.observations.iter().position(|own| own.column.is_none()).unwrap_or(0)
    }

    /// Whether a target is one of several that share their noise.
    pub fn shares_noise(&self, target: usize) -> bool {
        self.observations
            .iter()
            .filter(|own| own.statement == self.observations[target].statement)
            .count()
            > 1
    }

    /// What the model calls a target.
    pub fn target_name(&self, target: usize) -> &str {
        let column = self.observations.get(target).and_then(|own| own.column);
        column.map_or("y", |column| &self.columns[column].name)
    }

    /// "`site`" or "`site` and `year`", by the columns' headers.
    pub fn grouping_name(&self, grouping: Grouping) -> String {
        let headers = grouping.columns().map(|column| format!("`{}`", self.columns[column].header));
        headers.collect::<Vec<_>>().join(" by ")
    }

    /// "site" or "site, year", as the model writes it between brackets.
    pub fn grouping_index(&self, grouping: Grouping) -> String {
        let names = grouping.columns().map(|column| self.columns[column].name.as_str());
        names.collect::<Vec<_>>().join(", ")
    }

    /// The factors that apply to each row.
    pub fn row_factors(&self) -> impl Iterator<Item = NodeId> {
        let terms = self.factors.iter().map(|factor| factor.value);
        terms.filter(|&term| self.nodes[term].shape.axis == Axis::Rows)
    }
}
