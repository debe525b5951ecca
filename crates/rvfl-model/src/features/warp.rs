//! A monotone map that evens out a skewed input.

use rvfl_core::stats::normal_quantile;
use rvfl_core::stats::{quantile, sd};

const KNOTS: usize = 33;
const SCORE_SHARE: f64 = 0.7;

/// Straight lines between knots, continued beyond them at the overall slope.
#[derive(Debug, Clone, PartialEq)]
pub struct Warp {
    pub from: Vec<f64>,
    pub to: Vec<f64>,
}

impl Warp {
    /// Mostly the values' normal scores, which tame skew and outliers, and partly the values
    /// themselves, which keeps gaps between clusters. `None` for fewer than three distinct values.
    pub fn new(sorted: &[f64]) -> Option<Self> {
        let count = sorted.len() as f64;
        let mut from: Vec<f64> = (0..KNOTS)
            .map(|knot| {
                quantile(
                    sorted,
                    0.5 - 0.5 * (std::f64::consts::PI * knot as f64 / (KNOTS - 1) as f64).cos(),
                )
            })
            .collect();
        from.iter_mut().for_each(|knot| {
            *knot = sorted[sorted.partition_point(|value| value < knot).min(sorted.len() - 1)]
        });
        from.dedup();
        let spread = sd(sorted);
        let blend = |&knot: &f64| {
            let rank = 0.5
                * (sorted.partition_point(|&value| value < knot)
                    + sorted.partition_point(|&value| value <= knot)) as f64;
            SCORE_SHARE * normal_quantile(0.02 + 0.96 * rank / count)
                + (1.0 - SCORE_SHARE)
                    * ((knot - sorted[sorted.len() / 2]) / (3.0 * spread)).asinh()
                    * 3.0
        };
        (from.len() > 2).then(|| Self { to: from.iter().map(blend).collect(), from })
    }

    pub fn apply(&self, value: f64) -> f64 {
        let last = self.from.len() - 1;
        let (start, end) = match self.from.partition_point(|&knot| knot <= value) {
            above if above == 0 || above > last => (0, last),
            above => (above - 1, above),
        };
        self.to[start]
            + (value - self.from[start]) / (self.from[end] - self.from[start])
                * (self.to[end] - self.to[start])
    }

    pub fn is_consistent(&self) -> bool {
        self.from.len() > 1 && self.from.len() == self.to.len()
    }
}
