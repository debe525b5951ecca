//! A monotone map that evens out a skewed input.

use rvfl_core::stats::normal_quantile;
use rvfl_core::stats::{quantile, sd};

const KNOTS: usize = 33;
const SCORE_SHARE: f64 = 0.7;

/// Normal values hardly ever lie so many sds out.
pub const WILD_SDS: f64 = 5.0;

/// Sds from the median, up to about three of them, and their logarithm beyond.
fn tempering(sorted: &[f64]) -> impl Fn(f64) -> f64 + use<> {
    let median = sorted[sorted.len() / 2];
    let spread = sd(sorted);
    move |value| 3.0 * ((value - median) / (3.0 * spread)).asinh()
}

/// Straight lines between knots, continued beyond them at the overall slope.
#[derive(Debug, Clone, PartialEq)]
pub struct Warp {
    pub from: Vec<f64>,
    pub to: Vec<f64>,
}

impl Warp {
    /// Mostly the values' normal scores, which tame skew and outliers, and partly the values
    /// themselves, which keeps gaps between clusters. `None` for fewer than three distinct values.
    pub fn to_scores(sorted: &[f64]) -> Option<Self> {
        let count = sorted.len() as f64;
        let tempered = tempering(sorted);
        let blend = |knot: f64| {
            let below = sorted.partition_point(|&value| value < knot);
            let rank = 0.5 * (below + sorted.partition_point(|&value| value <= knot)) as f64;
            SCORE_SHARE * normal_quantile(0.02 + 0.96 * rank / count)
                + (1.0 - SCORE_SHARE) * tempered(knot)
        };
        Self::through(sorted, blend)
    }

    /// Nearly straight over the bulk, and logarithmic far out. `None` if no value is far out.
    pub fn of_tails(sorted: &[f64]) -> Option<Self> {
        let median = sorted[sorted.len() / 2];
        let reach = (sorted[sorted.len() - 1] - median).max(median - sorted[0]);
        Self::through(sorted, tempering(sorted)).filter(|_| reach > WILD_SDS * sd(sorted))
    }

    /// With knots at quantiles, which crowd towards the ends.
    fn through(sorted: &[f64], height: impl Fn(f64) -> f64) -> Option<Self> {
        let mut from: Vec<f64> = (0..KNOTS)
            .map(|knot| {
                quantile(
                    sorted,
                    0.5 - 0.5 * (std::f64::consts::PI * knot as f64 / (KNOTS - 1) as f64).cos(),
                )
            })
            .collect();
        // Where values are tied, a knot goes on them. Elsewhere it stays between rows, and so shows none.
        for knot in &mut from {
            let above = sorted.partition_point(|value| value < knot).min(sorted.len() - 1);
            if sorted.get(above + 1) == Some(&sorted[above]) {
                *knot = sorted[above];
            }
        }
        from.dedup();
        (from.len() > 2).then(|| Self { to: from.iter().copied().map(height).collect(), from })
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
