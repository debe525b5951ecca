//! Priors that tie the levels of a column together: in time, over a graph, or by a known covariance.

use crate::{Grouping, NodeId};

/// A Gaussian Markov random field over a grouping's first column, independent for each level of its others.
///
/// Its parameter holds coordinates in a basis that keeps any sum at zero. The model's name stands for `value`.
#[derive(Debug, Clone)]
pub struct Process {
    /// Which prior was written.
    pub kind: ProcessKind,
    /// The time or the place, then any site.
    pub grouping: Grouping,
    /// Its coordinates, whose prior has the arguments.
    pub parameter: usize,
    /// Its [`Op::Process`](crate::Op::Process) node.
    pub value: NodeId,
}

/// The first argument of each is an sd.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ProcessKind {
    /// `RandomWalk`
    Walk,
    /// `RandomWalk(order = 2)`
    SlopeWalk,
    /// With `damping`, the slopes are an `AR1`. The arguments are their marginal sd and their correlation.
    DampedSlope,
    /// `AR1`, whose second argument is the correlation.
    Autoregressive,
    /// `Seasonal`, with so many steps in a period. A second argument, if there is one, is the first period's sd.
    Seasonal(usize),
    /// `ICAR` over one of the program's tables, and whether it is scaled.
    Neighbours(usize, bool),
    /// `KnownCovariance`, from one of the program's tables.
    Covariance(usize),
}

impl ProcessKind {
    pub(crate) const NAMES: [&str; 5] =
        ["RandomWalk", "AR1", "Seasonal", "ICAR", "KnownCovariance"];

    /// The table that relates its places; `None` if it is in time.
    pub fn table(self) -> Option<usize> {
        match self {
            Self::Neighbours(table, _) | Self::Covariance(table) => Some(table),
            _ => None,
        }
    }

    /// Whether successive values, or slopes, have a correlation that is an argument.
    pub fn has_correlation(self) -> bool {
        matches!(self, Self::DampedSlope | Self::Autoregressive)
    }

    pub(crate) fn takes(self, arguments: usize) -> bool {
        match self {
            Self::Seasonal(period) => {
                (2..=MAX_PERIOD).contains(&period) && (1..=2).contains(&arguments)
            }
            _ => arguments == 1 + usize::from(self.has_correlation()),
        }
    }
}

/// A factorisation costs the period's square for each time. This admits the days of a year.
pub(crate) const MAX_PERIOD: usize = 400;
