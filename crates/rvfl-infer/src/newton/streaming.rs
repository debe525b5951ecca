//! Newton steps on more rows than are held in memory.
//!
//! A weighted sample of the rows, a coreset, supplies the curvature. A pass over all rows supplies
//! the exact value and gradient at the current mean, and the coreset's density is corrected to
//! match them. Its maximum is then a Newton step, and a few of those reach the true one.

use super::curvature::{self, Neighbourhood};
use super::{Modes, Newton};
use crate::Problem;
use crate::density::{Density, Evaluation};

use rvfl_core::Result;
use rvfl_core::pass::Merge;
use rvfl_core::random::{Rng, matched_noise, scramble};
use rvfl_core::stats::{evenly_spaced, mean};
use rvfl_data::Table;
use rvfl_linalg::{Precision, add_scaled};
use rvfl_model::plan::Plan;

const MAX_PASSES: usize = 8;
/// Each pass cuts the error about tenfold, so after a move of this many sds it is negligible.
const LAST_MOVE: f64 = 0.3;
/// The first guess comes from this share of the held rows.
const PILOT_SHARE: usize = 8;
const LEVERAGE_DRAWS: usize = 8;

/// Enough rows to give every variance to a few per cent.
pub fn held_rows(plan: &Plan) -> usize {
    /// Half a gigabyte of features.
    const MOST_ENTRIES: usize = 1 << 27;
    let width = plan.schema.width();
    let levels: usize = plan.schema.groups.values().map(|group| group.levels.len()).sum();
    (1 << 15).max(16 * width).max(64 * levels).min(MOST_ENTRIES / width.max(1))
}

/// Takes Newton steps, holding at most `held` rows. The density that comes back stands for all rows
/// near the transport's origin. `precision` is the least that the engine allows.
pub fn start<'a>(
    problem: &Problem<'a>,
    held: usize,
    precision: Precision,
    rng: &mut Rng,
) -> Result<Modes<'a>> {
    let Problem { plan, survey, context, .. } = *problem;
    if survey.rows <= held || !plan.has_row_terms() {
        return Newton::on(plan, problem.rows.table()?, None, precision, rng)?.modes(context, rng);
    }
    let sample = survey.sample.take(evenly_spaced(survey.sample.len(), held / PILOT_SHARE));
    // With so many rows, only a mirror image could rival the best mode.
    let Modes { newton: pilot, best: mut transport, .. } =
        Newton::on(plan, sample, None, precision, rng)?.modes(context, rng)?;
    let around = transport.neighbourhood(&matched_noise(pilot.noise.rows(), LEVERAGE_DRAWS, rng));
    let typical = mean(&leverages(&pilot.density, &around)).max(f64::MIN_POSITIVE);
    let precision = pilot.density.precision;
    drop(pilot);

    let (mut exact, coreset) = pass(problem, &around.centre, |density| {
        Coreset::new(density, &around, typical, held, context.seed)
    })?;
    let (table, weights) = coreset.finish(plan)?;
    let mut newton = Newton::on(plan, table, Some(weights), precision, rng)?;
    for _ in 0..MAX_PASSES {
        let anchor = transport.origin();
        newton.density.anchor(&anchor, &exact);
        transport = newton.refine(transport, newton.noise.clone(), context)?;
        let moved = transport.distance(&newton.thinned, &anchor, &newton.noise);
        if moved < LAST_MOVE {
            break;
        }
        exact = pass(problem, &transport.origin(), |_| ())?.0;
    }
    Ok(Modes { newton, best: transport, rivals: Vec::new(), warnings: Vec::new() })
}

/// As [`start`], for engines that want the density itself: in double precision, on all rows unless
/// their features would pass two gigabytes. Then there is a warning.
pub fn start_exactly<'a>(problem: &Problem<'a>, rng: &mut Rng) -> Result<Modes<'a>> {
    const MOST_ENTRIES: usize = 1 << 28;
    let held = held_rows(problem.plan).max(MOST_ENTRIES / problem.plan.schema.width().max(1));
    let mut modes = start(problem, held, Precision::Double, rng)?;
    let warning = (problem.survey.rows > held).then(|| {
        format!("the features of all rows do not fit in memory, so the curvature comes from {held} of them")
    });
    modes.warnings.extend(warning);
    Ok(modes)
}

/// The row terms' value and gradient at `point` over all rows, and the sum of `also` beside them.
fn pass<S: Merge>(
    problem: &Problem,
    point: &[f64],
    also: impl Fn(&Density) -> S + Sync,
) -> Result<(Evaluation, S)> {
    let over = |block| {
        let density = Density::new(problem.plan, block, None, Precision::Double)?;
        Ok((density.of_rows(point), also(&density)))
    };
    // Each block pays once for every coordinate, so it needs about as many rows.
    let block_rows = problem.plan.size().max(2_048);
    let sum = problem.rows.sum(block_rows, problem.survey.rows, problem.context, over)?;
    Ok(sum.expect("there are more rows than are held"))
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

/// Priority sampling (Duffield, Lund and Thorup 2007): the rows with the largest ratios of
/// importance to a uniform draw. Rows that the pilot knew little about, such as those of a rare
/// label, have high leverage and are all kept.
struct Coreset {
    size: usize,
    table: Table,
    importances: Vec<f64>,
    priorities: Vec<f64>,
    /// The largest priority that has been dropped.
    threshold: f64,
    /// Later rows that beat the threshold, not yet joined to the table.
    pending: Vec<Table>,
}

impl Coreset {
    /// The `typical` leverage is added to each, so that the scales get a plain sample too.
    fn new(
        density: &Density,
        around: &Neighbourhood,
        typical: f64,
        size: usize,
        seed: u64,
    ) -> Self {
        let importances: Vec<f64> =
            leverages(density, around).iter().map(|own| 1.0 + own.max(0.0) / typical).collect();
        let priority = |(importance, [row, _]): (&f64, &[u32; 2])| {
            importance * u64::MAX as f64 / scramble(scramble(!seed) ^ u64::from(*row)) as f64
        };
        let priorities =
            importances.iter().zip(density.table.places.iter()).map(priority).collect();
        Self {
            size,
            table: density.table.clone(),
            importances,
            priorities,
            threshold: 0.0,
            pending: Vec::new(),
        }
    }

    fn keep_above(&mut self, threshold: f64) {
        let kept: Vec<usize> =
            (0..self.priorities.len()).filter(|&row| self.priorities[row] > threshold).collect();
        self.pending.insert(0, std::mem::take(&mut self.table));
        self.table = Table::joined(&std::mem::take(&mut self.pending)).take(kept.iter().copied());
        for values in [&mut self.importances, &mut self.priorities] {
            *values = kept.iter().map(|&row| values[row]).collect();
        }
        self.threshold = threshold;
    }

    fn prune(&mut self) {
        let mut sorted = self.priorities.clone();
        let dropped = sorted.len().checked_sub(self.size + 1);
        self.keep_above(
            dropped.map_or(self.threshold, |last| {
                *sorted.select_nth_unstable_by(last, f64::total_cmp).1
            }),
        );
    }

    /// The rows, and weights that make their sum unbiased.
    fn finish(mut self, plan: &Plan) -> Result<(Table, Vec<f64>)> {
        self.prune();
        let own = plan.schema.row_weights(&self.table, plan.schema.weights.as_deref())?;
        let weight = |(own, importance): (f64, &f64)| own * (self.threshold / importance).max(1.0);
        Ok((self.table, own.into_iter().zip(&self.importances).map(weight).collect()))
    }
}

impl Merge for Coreset {
    fn merge(&mut self, mut more: Self) {
        more.keep_above(self.threshold);
        self.pending.push(more.table);
        self.importances.extend(more.importances);
        self.priorities.extend(more.priorities);
        if self.priorities.len() > 2 * self.size {
            self.prune();
        }
    }
}
