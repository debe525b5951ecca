//! Priority sampling (Duffield, Lund and Thorup 2007): the rows with the largest ratios of importance
//! to a uniform draw. Rows that say what few others do, such as those of a rare label, have high
//! leverage and are all kept.

use crate::conditional::curvature::{self, Neighbourhood};
use crate::density::Density;
use rvfl_core::pass::Merge;
use rvfl_core::random::scramble;
use rvfl_core::stats::mean;
use rvfl_data::Table;
use rvfl_linalg::add_scaled;

/// What every block of rows must agree on, for their coresets to merge.
#[derive(Debug, Clone)]
pub struct Sampling {
    /// Where leverage is measured.
    pub around: Neighbourhood,
    /// That of one unit of weight. It is added to each row's, so that the scales get a plain sample too.
    pub typical_leverage: f64,
    pub size: usize,
    pub seed: u64,
}

/// A row's chance to be kept.
#[derive(Debug, Clone, Copy)]
pub struct Ticket {
    pub weight: f64,
    pub importance: f64,
    pub priority: f64,
}

#[derive(Debug, Clone)]
pub struct Coreset {
    pub size: usize,
    /// The rows, in parts that are joined only when some are dropped.
    pub parts: Vec<Table>,
    pub tickets: Vec<Ticket>,
    /// The largest priority that has been dropped.
    pub threshold: f64,
}

fn leverages(density: &Density, around: &Neighbourhood) -> Vec<f64> {
    let rows = density.table.len();
    let mut sums = vec![0.0; rows];
    let terms = density.plan.terms.iter().filter(|term| term.is_by_row());
    for leverages in
        terms.flat_map(|term| curvature::expected(density, term, around)).map(|own| own.leverages())
    {
        if leverages.dims[0] == rows {
            add_scaled(&mut sums, 1.0, leverages.summed([rows, 1, 1]).values());
        }
    }
    sums
}

impl Sampling {
    /// With the typical leverage of this density's rows.
    pub fn new(density: &Density, around: Neighbourhood, size: usize, seed: u64) -> Self {
        let per_weight = mean(&leverages(density, &around)) / mean(density.weights.values());
        Self { typical_leverage: per_weight.max(f64::MIN_POSITIVE), around, size, seed }
    }
}

impl Coreset {
    pub fn new(density: &Density, sampling: &Sampling) -> Self {
        let rows = leverages(density, &sampling.around).into_iter().zip(density.weights.values());
        let ticket = |((leverage, &weight), [row, _]): ((f64, &f64), &[u32; 2])| {
            let importance = weight + leverage.max(0.0) / sampling.typical_leverage;
            let luck = scramble(scramble(!sampling.seed) ^ u64::from(*row));
            Ticket { weight, importance, priority: importance * u64::MAX as f64 / luck as f64 }
        };
        Self {
            size: sampling.size,
            parts: vec![density.table.clone()],
            tickets: rows.zip(density.table.places.iter()).map(ticket).collect(),
            threshold: 0.0,
        }
    }

    fn keep_above(&mut self, threshold: f64) {
        let kept = (0..self.tickets.len()).filter(|&row| self.tickets[row].priority > threshold);
        self.parts = vec![Table::joined(&self.parts).take(kept)];
        self.tickets.retain(|ticket| ticket.priority > threshold);
        self.threshold = threshold;
    }

    /// To its size, in one part.
    pub fn prune(&mut self) {
        let mut priorities: Vec<f64> = self.tickets.iter().map(|own| own.priority).collect();
        let dropped = priorities.len().checked_sub(self.size.saturating_add(1));
        let highest_dropped =
            dropped.map(|last| *priorities.select_nth_unstable_by(last, f64::total_cmp).1);
        self.keep_above(highest_dropped.unwrap_or_default().max(self.threshold));
    }

    /// The rows, and weights that make their sum unbiased.
    pub fn finish(mut self) -> (Table, Vec<f64>) {
        self.prune();
        let weight = |own: &Ticket| own.weight * (self.threshold / own.importance).max(1.0);
        (self.parts.remove(0), self.tickets.iter().map(weight).collect())
    }
}

impl Merge for Coreset {
    fn merge(&mut self, mut more: Self) {
        self.threshold = self.threshold.max(more.threshold);
        more.keep_above(self.threshold);
        self.parts.extend(more.parts);
        self.tickets.extend(more.tickets);
        if self.tickets.len() > self.size.saturating_mul(2) {
            self.prune();
        }
    }
}
