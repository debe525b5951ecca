//! A distribution with its arguments.

use crate::{CustomLaw, Family, NodeId, Support};
use std::sync::Arc;

/// The most arguments that one distribution may have, its components' included.
pub const MAX_ARGUMENTS: usize = 31;
/// A bound this far out is no bound. Infinity would make gradients NaN.
pub const FAR: f64 = 1e30;

/// A distribution with its arguments.
#[derive(Debug, Clone)]
pub enum Law {
    /// A plain distribution. Precisions have become sds, probabilities logits, and the means of
    /// counts logarithms.
    Family(Family, Vec<NodeId>),
    /// One from a user's crate.
    Custom(Arc<dyn CustomLaw>, Vec<NodeId>),
    /// The first's share, the first and the second.
    Mixture(NodeId, Box<Law>, Box<Law>),
    /// A distribution, and the lower and upper bounds outside which it has no values.
    Truncated(Box<Law>, NodeId, NodeId),
    /// A distribution, and the lower and upper bounds to which its values are moved.
    Censored(Box<Law>, NodeId, NodeId),
    /// A distribution, and the conditions under which the target is only an upper bound on the value
    /// (left censoring) and only a lower one.
    CensoredWhere(Box<Law>, NodeId, NodeId),
    /// A distribution, and the ends of an interval that is all that is known of the value, unless they are equal.
    CensoredBetween(Box<Law>, NodeId, NodeId),
    /// How zeros are added, the logit of their chance, and the other values' distribution.
    WithZeros(Zeros, NodeId, Box<Law>),
    /// Logits with a class axis.
    Categorical(NodeId),
    /// The ordered logistic's predictor and thresholds.
    Ordered(NodeId, NodeId),
    /// The joint prior of a process's coordinates.
    Process {
        /// Its position among the program's.
        index: usize,
        /// Whether it leaves no slope or pattern free.
        is_proper: bool,
        /// As its [kind](crate::ProcessKind) lists them.
        arguments: Vec<NodeId>,
    },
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
        match self {
            Self::Family(family, _) => family.is_improper(),
            Self::Process { is_proper, .. } => !is_proper,
            _ => false,
        }
    }

    /// All arguments in the order written, components' included.
    pub fn arguments(&self) -> Vec<NodeId> {
        match self {
            Self::Family(_, arguments)
            | Self::Custom(_, arguments)
            | Self::Process { arguments, .. } => arguments.clone(),
            Self::Mixture(weight, first, second) => {
                [vec![*weight], first.arguments(), second.arguments()].concat()
            }
            Self::Truncated(inner, first, second)
            | Self::Censored(inner, first, second)
            | Self::CensoredWhere(inner, first, second)
            | Self::CensoredBetween(inner, first, second) => {
                [inner.arguments(), vec![*first, *second]].concat()
            }
            Self::WithZeros(_, logit, inner) => [vec![*logit], inner.arguments()].concat(),
            Self::Categorical(logit) => vec![*logit],
            Self::Ordered(predictor, thresholds) => vec![*predictor, *thresholds],
        }
    }

    pub(crate) fn change_arguments(&mut self, change: &dyn Fn(NodeId) -> NodeId) {
        let (arguments, parts): (Vec<&mut NodeId>, Vec<&mut Box<Self>>) = match self {
            Self::Family(_, arguments)
            | Self::Custom(_, arguments)
            | Self::Process { arguments, .. } => (arguments.iter_mut().collect(), Vec::new()),
            Self::Mixture(weight, first, second) => (vec![weight], vec![first, second]),
            Self::Truncated(inner, first, second)
            | Self::Censored(inner, first, second)
            | Self::CensoredWhere(inner, first, second)
            | Self::CensoredBetween(inner, first, second) => (vec![first, second], vec![inner]),
            Self::WithZeros(_, logit, inner) => (vec![logit], vec![inner]),
            Self::Categorical(logit) => (vec![logit], Vec::new()),
            Self::Ordered(predictor, thresholds) => (vec![predictor, thresholds], Vec::new()),
        };
        arguments.into_iter().for_each(|argument| *argument = change(*argument));
        parts.into_iter().for_each(|part| part.change_arguments(change));
    }

    /// The one distribution that it modifies, if it does.
    pub fn inner(&self) -> Option<&Self> {
        match self {
            Self::Truncated(inner, ..)
            | Self::Censored(inner, ..)
            | Self::CensoredWhere(inner, ..)
            | Self::CensoredBetween(inner, ..)
            | Self::WithZeros(_, _, inner) => Some(inner),
            _ => None,
        }
    }

    /// What predictions are of: censoring by a condition or to an interval belongs to the observing.
    pub fn predicted(&self) -> &Self {
        if let Self::CensoredWhere(inner, ..) | Self::CensoredBetween(inner, ..) = self {
            inner
        } else {
            self
        }
    }

    /// The smallest kind of support that holds its values, truncation aside.
    pub fn support(&self) -> Support {
        match self {
            Self::Family(family, _) => family.support(),
            Self::Custom(custom, _) => custom.support(),
            Self::Process { .. } => Support::Real,
            Self::Truncated(inner, ..)
            | Self::Censored(inner, ..)
            | Self::CensoredWhere(inner, ..)
            | Self::CensoredBetween(inner, ..)
            | Self::WithZeros(_, _, inner) => inner.support(),
            Self::Categorical(_) | Self::Ordered(..) => Support::Class,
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
