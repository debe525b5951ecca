//! Compares a guide's draws with the chains', and says what is wrong.

use crate::density::Density;
use rvfl_core::Result;
use rvfl_core::stats::{mean, median, sd};
use rvfl_linalg::Matrix;
use rvfl_model::number::Array;

/// Errors beyond these, plus two standard errors of the check itself, are reported.
pub(super) const TOLERATED_SHIFT: f64 = 0.55;
const TOLERATED_RATIO: f64 = 1.45;
/// Among the many entries of a longer vector than this, the worst is largely the luck of the
/// chains, so an entry may be off by as many standard errors as the largest of that many normals.
const FEW_ENTRIES: usize = 20;
const COMPARED_ROWS: usize = 200;

#[derive(Debug)]
pub(super) struct Fault {
    pub description: String,
    /// Whether it is in a global scale, which can be corrected.
    pub is_in_scale: bool,
}

/// How our draws of something differ from the reference's.
#[derive(Clone, Copy)]
struct Gap {
    /// Between the means, in the reference's sds.
    shift: f64,
    /// The log of the spreads' ratio.
    log_ratio: f64,
}

/// A weight whose scale is uncertain has heavy tails, where a few hundred draws' sd is mostly chance.
fn mean_deviation(draws: &[f64]) -> f64 {
    let centre = mean(draws);
    draws.iter().map(|draw| (draw - centre).abs()).sum::<f64>() / draws.len() as f64
}

impl Gap {
    fn new(ours: &[f64], theirs: &[f64]) -> Self {
        Self {
            shift: (mean(ours) - mean(theirs)).abs() / sd(theirs),
            log_ratio: (mean_deviation(ours) / mean_deviation(theirs)).ln(),
        }
    }

    /// Each part as a multiple of what is tolerated, given the check's own `allowance`.
    fn excesses(self, allowance: f64) -> [f64; 2] {
        [
            self.shift / (TOLERATED_SHIFT + allowance),
            self.log_ratio.abs() / (TOLERATED_RATIO.ln() + allowance / 2.0_f64.sqrt()),
        ]
    }
}

/// For each random value that the rows read, the median gap over some rows.
fn function_gaps(density: &Density, points: [&Matrix; 2]) -> Result<Vec<Gap>> {
    let plan = density.plan;
    let thinned = density.thinned(COMPARED_ROWS)?;
    let mut nodes = plan.program.row_terms();
    nodes.retain(|&node| plan.program.nodes[node].is_random);
    let [ours, theirs] = points
        .map(|points| plan.evaluator(&thinned.frame, &plan.layout.arrays(points)).values(&nodes));
    let medians = |(ours, theirs): (&Array, &Array)| {
        let [rows, classes, _] = ours.dims;
        let entries = (0..rows).flat_map(|row| (0..classes).map(move |class| (row, class)));
        let mut gaps: Vec<Gap> = entries
            .map(|(row, class)| Gap::new(&ours.draws(row, class), &theirs.draws(row, class)))
            .collect();
        gaps.retain(|gap| !gap.shift.is_nan());
        let of = |part: fn(&Gap) -> f64| median(gaps.iter().map(part).collect());
        (rows > 1 && !gaps.is_empty())
            .then(|| Gap { shift: of(|gap| gap.shift), log_ratio: of(|gap| gap.log_ratio) })
    };
    Ok(ours.iter().zip(&theirs).filter_map(medians).collect())
}

/// What is most wrong with the guide's `points`, if anything is beyond tolerance. The reference's
/// draws are `worth` so many independent ones.
pub(super) fn worst_error(
    density: &Density,
    points: &Matrix,
    reference: &Matrix,
    worth: f64,
) -> Result<Option<Fault>> {
    let plan = density.plan;
    let excesses = |(coordinate, gap): &(Option<usize>, Gap)| {
        let entries = coordinate.map_or(1, |own| plan.layout.range(plan.layout.owner(own)).len());
        let errors =
            if entries > FEW_ENTRIES { (2.0 * (entries as f64).ln()).sqrt() + 1.0 } else { 2.0 };
        gap.excesses(errors / worth.sqrt())
    };
    let (ours, theirs) = (points.t().to_matrix(), reference.t().to_matrix());
    let coordinates =
        (0..plan.size()).map(|own| (Some(own), Gap::new(ours.col(own), theirs.col(own))));
    let functions = function_gaps(density, [points, reference])?.into_iter().map(|gap| (None, gap));
    let size = |finding: &(Option<usize>, Gap)| excesses(finding).into_iter().fold(0.0, f64::max);
    let beyond = coordinates.chain(functions).filter(|finding| size(finding) > 1.0);
    let Some(worst @ (coordinate, gap)) = beyond.max_by(|a, b| size(a).total_cmp(&size(b))) else {
        return Ok(None);
    };

    let subject = coordinate
        .map_or("the fitted function".into(), |own| format!("`{}`", plan.coordinate_name(own)));
    let description = match (excesses(&worst), gap.log_ratio.exp()) {
        ([shift, ratio], _) if shift > ratio => {
            format!("the mean of {subject} is off by about {:.1} sd", gap.shift)
        }
        (_, ratio) if ratio < 1.0 => {
            format!("the sd of {subject} is about {:.1} times too small", 1.0 / ratio)
        }
        (_, ratio) => format!("the sd of {subject} is about {ratio:.1} times too large"),
    };
    let is_in_scale = plan.globals.iter().any(|scale| Some(scale.coordinates.start) == coordinate);
    Ok(Some(Fault { description, is_in_scale }))
}
