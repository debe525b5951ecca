//! Rows in order of time, and the values that read earlier ones.

use crate::{Grouping, MapKind, NodeId, Op, Program};

/// `lag(v, rows, first = …)`, where `v` is only known row by row: it reads this lag, or another such.
#[derive(Debug, Clone)]
pub struct Recurrence {
    /// `v`, which may come later among the nodes.
    pub source: NodeId,
    /// How far back it looks.
    pub rows: usize,
    /// Its value where there is no such row.
    pub first: NodeId,
    /// Its [`Op::Recurrent`] node.
    pub value: NodeId,
}

impl Program {
    /// The columns of `time`, if any value reads an earlier row: the time, then any site.
    pub fn series(&self) -> Option<Grouping> {
        let has_reservoir = || self.maps.iter().any(|map| map.kind == MapKind::Reservoir);
        self.time.filter(|_| has_reservoir() || self.nodes.iter().any(|node| node.op.is_lag()))
    }

    /// The columns that something takes for a time, each with any sites.
    pub fn times(&self) -> impl Iterator<Item = Grouping> {
        let in_time = self.processes.iter().filter(|process| process.kind.table().is_none());
        self.time.into_iter().chain(in_time.map(|process| process.grouping))
    }

    /// The nodes that a map's lagged inputs are computed by.
    pub fn lagged_inputs(&self, map: usize) -> impl Iterator<Item = NodeId> {
        self.maps[map].columns.iter().filter_map(|&column| self.columns[column].formula)
    }

    /// For each node, how many earlier rows it must have to be defined.
    pub fn rows_needed(&self) -> Vec<usize> {
        self.depths(|op, depths| match *op {
            Op::Otherwise(_, first, _) => Some(depths[first]),
            _ => None,
        })
    }

    /// How many rows of each series only supply their values to later ones.
    pub fn leading_rows(&self) -> usize {
        let needed = self.rows_needed();
        let inputs = self.columns.iter().filter_map(|column| column.formula);
        let roots = self.row_terms().into_iter().chain(inputs);
        let recurrent = self.recurrences.iter().flat_map(|own| [own.source, own.first]);
        roots.chain(recurrent).map(|node| needed[node]).max().unwrap_or(0)
    }

    /// How many earlier rows any value reads, at least 1.
    pub fn reach(&self) -> usize {
        let of_recurrences = self.recurrences.iter().map(|own| own.rows).max().unwrap_or(0);
        let of_lags = self.depths(|_, _| None).into_iter().max().unwrap_or(0);
        (of_lags + of_recurrences).max(1)
    }

    /// The longest chain of lags behind each node, except where `given` says otherwise.
    fn depths(&self, given: impl Fn(&Op, &[usize]) -> Option<usize>) -> Vec<usize> {
        let mut depths: Vec<usize> = Vec::with_capacity(self.nodes.len());
        for node in &self.nodes {
            let inputs: Vec<NodeId> = match node.op {
                Op::Dot(map, _) => self.lagged_inputs(map).collect(),
                _ => Vec::new(),
            };
            let deepest =
                node.op.operands().chain(inputs).filter_map(|own| depths.get(own).copied()).max();
            let own = if let Op::Lag(_, rows) = node.op { rows } else { 0 };
            depths.push(given(&node.op, &depths).unwrap_or(own + deepest.unwrap_or(0)));
        }
        depths
    }

    /// Whether any of the nodes that `root` is computed from passes the test.
    pub fn reads(&self, root: NodeId, test: impl Fn(&Op) -> bool) -> bool {
        self.ancestors(&[root], |_| false).into_iter().any(|node| test(&self.nodes[node].op))
    }
}
