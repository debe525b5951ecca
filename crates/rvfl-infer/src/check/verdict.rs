//! Compares a guide's draws with better ones, in all that the summary prints, and says what is wrong.

use crate::density::Density;
use rayon::prelude::*;
use rvfl_core::stats::{mean, quantile, sd, sorted};
use rvfl_core::{Discrepancy, Statistic};
use rvfl_linalg::Matrix;
use rvfl_model::number::Array;

/// Among the many entries of a longer vector than this, the worst is largely the luck of the
/// reference, so an entry may be off by as many standard errors as the largest of that many normals.
const FEW_ENTRIES: usize = 20;
pub(super) const COMPARED_ROWS: usize = 100;

const STATISTICS: [Statistic; 4] =
    [Statistic::Mean, Statistic::Spread, Statistic::Quantile(0.05), Statistic::Quantile(0.95)];

/// The error of a fit that is still right: in sds, or for the spread in its log.
fn tolerance(statistic: Statistic) -> f64 {
    match statistic {
        Statistic::Mean | Statistic::Spread => 0.1,
        Statistic::Quantile(_) => 0.2,
    }
}

/// The error that would mislead. A quantile moves with both the mean and the spread.
fn limit(statistic: Statistic) -> f64 {
    match statistic {
        Statistic::Mean => 0.3,
        Statistic::Quantile(_) => 0.45,
        Statistic::Spread => 1.3_f64.ln(),
    }
}

/// Both sides' draws are sorted. `chance` is the error that the reference's mean may have, in sds.
fn gap(statistic: Statistic, ours: &[f64], theirs: &[f64], chance: f64) -> Gap {
    let (error, allowance) = match statistic {
        Statistic::Mean => ((mean(ours) - mean(theirs)) / sd(theirs), chance),
        Statistic::Spread => {
            /// The standard error of a normal's log mean deviation, over that of its mean.
            const RELATIVE_ERROR: f64 = 0.76;
            ((mean_deviation(ours) / mean_deviation(theirs)).ln(), RELATIVE_ERROR * chance)
        }
        Statistic::Quantile(share) => {
            let error = quantile(ours, share) - quantile(theirs, share);
            // Chance moves a quantile's rank by a binomial amount, whatever the distribution.
            let reach = share + (chance * (share * (1.0 - share)).sqrt()).copysign(error);
            let allowance = match (0.0..1.0).contains(&reach) {
                true => (quantile(theirs, reach) - quantile(theirs, share)).abs(),
                false => f64::INFINITY,
            };
            (error / sd(theirs), allowance / sd(theirs))
        }
    };
    Gap { statistic, error, proven: (error.abs() - allowance).max(0.0) }
}

/// A weight whose scale is uncertain has heavy tails, where a few hundred draws' sd is mostly chance.
fn mean_deviation(draws: &[f64]) -> f64 {
    let centre = mean(draws);
    draws.iter().map(|draw| (draw - centre).abs()).sum::<f64>() / draws.len() as f64
}

/// How one statistic of our draws differs from the reference's.
#[derive(Debug, Clone, Copy)]
pub(super) struct Gap {
    pub statistic: Statistic,
    /// Ours less theirs.
    pub error: f64,
    /// The size of the part that chance does not explain.
    proven: f64,
}

impl Gap {
    fn size(self) -> f64 {
        self.proven / tolerance(self.statistic)
    }

    /// The fit is certainly not right, and is most likely off by enough to mislead.
    fn misleads(self) -> bool {
        self.size() > 1.0 && self.error.abs() > limit(self.statistic)
    }
}

fn gaps(ours: Vec<f64>, theirs: Vec<f64>, chance: f64) -> [Gap; 4] {
    let (ours, theirs) = (sorted(ours), sorted(theirs));
    STATISTICS.map(|statistic| gap(statistic, &ours, &theirs, chance))
}

/// What is most wrong with a guide.
#[derive(Debug, Clone)]
pub struct Fault {
    /// `None` for the fitted function.
    pub(super) coordinate: Option<usize>,
    pub(super) gap: Gap,
    pub discrepancy: Discrepancy,
}

impl Fault {
    /// As a multiple of the error of a fit that is still right.
    pub fn size(&self) -> f64 {
        self.gap.size()
    }

    pub fn misleads(&self) -> bool {
        self.gap.misleads()
    }
}

/// For each random value that the rows read, each statistic's gap in the worst tenth of some rows.
fn function_gaps(density: &Density, points: [&Matrix; 2], chance: f64) -> Vec<Gap> {
    /// Chance alone leaves this quantile under two standard errors.
    const WORST_TENTH: f64 = 0.9;
    let plan = density.plan;

    let mut nodes = plan.program.row_terms();
    nodes.retain(|&node| plan.program.nodes[node].is_random);
    let [ours, theirs] = points
        .map(|points| plan.evaluator(&density.frame, &plan.layout.arrays(points)).values(&nodes));
    let of_value = |(ours, theirs): (&Array, &Array)| {
        let [rows, classes, _] = ours.dims;
        // Each row stands for one of the classes.
        let of_row =
            |row| gaps(ours.draws(row, row % classes), theirs.draws(row, row % classes), chance);
        let mut by_row: Vec<[Gap; 4]> = (0..rows).into_par_iter().map(of_row).collect();
        by_row.retain(|gaps| !gaps[0].error.is_nan());
        let high = |own: usize| {
            let of = |part: fn(&Gap) -> f64, share| {
                quantile(&sorted(by_row.iter().map(|all| part(&all[own])).collect()), share)
            };
            let error = of(|gap| gap.error.abs(), WORST_TENTH).copysign(of(|gap| gap.error, 0.5));
            Gap { statistic: STATISTICS[own], error, proven: of(|gap| gap.proven, WORST_TENTH) }
        };
        (rows > 1 && !by_row.is_empty()).then(|| [0, 1, 2, 3].map(high))
    };
    ours.iter().zip(&theirs).filter_map(of_value).flatten().collect()
}

/// What is most wrong with the guide's `points`, if chance does not explain it all. The two sets of
/// draws together are `worth` so many independent ones. The density should have only the rows to compare.
pub(super) fn worst_fault(
    density: &Density,
    points: &Matrix,
    reference: &Matrix,
    worth: f64,
) -> Option<Fault> {
    let plan = density.plan;
    let [ours, theirs] = [points, reference].map(|own| plan.constrain(own.clone()).t().to_matrix());
    let of_coordinate = |own: usize| {
        let entries = plan.layout.range(plan.layout.owner(own)).len();
        let errors =
            if entries > FEW_ENTRIES { (2.0 * (entries as f64).ln()).sqrt() + 1.0 } else { 2.0 };
        gaps(ours.col(own).to_vec(), theirs.col(own).to_vec(), errors / worth.sqrt())
            .map(|gap| (Some(own), gap))
    };
    let mut all: Vec<(Option<usize>, Gap)> =
        (0..plan.size()).into_par_iter().flat_map_iter(of_coordinate).collect();
    let functions = function_gaps(density, [points, reference], 2.0 / worth.sqrt());
    all.extend(functions.into_iter().map(|gap| (None, gap)));

    // What misleads comes first, and among the rest the furthest beyond its tolerance.
    let rank = |gap: &Gap| (gap.misleads(), gap.size());
    all.retain(|(_, gap)| gap.proven > 0.0);
    let worst = all.into_iter().reduce(|a, b| if rank(&b.1) > rank(&a.1) { b } else { a });
    worst.map(|(coordinate, gap)| Fault {
        discrepancy: Discrepancy {
            parameter: coordinate.map(|own| plan.coordinate_name(own)),
            statistic: gap.statistic,
            error: gap.error,
        },
        coordinate,
        gap,
    })
}
