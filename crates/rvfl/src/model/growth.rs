//! Enlarges the basis of a `smooth` or a `gp`, for as long as the data ask for more.

use crate::{Finding, Fit, Result, Warning};
use rvfl_core::stats::{evenly_spaced, mean, quantile, sorted, variance};
use rvfl_data::Table;
use rvfl_lang::{Axis, Kernel, MapKind, MapOptions, Op, Program};
use rvfl_linalg::Matrix;
use rvfl_model::eval::{Frame, Space};
use rvfl_model::features::{Hilbert, Smooth};

/// The cost of a fit is cubic in them, and finer detail than this is better told by a model of the noise.
const MOST_NODES: usize = 240;
/// Enough to show detail that is a tenth of the noise.
const JUDGED_ROWS: usize = 8_000;
/// For a `gp` in one input, and in several. A fit with the most takes several seconds.
const MOST_EIGENFUNCTIONS: [f64; 2] = [600.0, 900.0];
/// The variance that a `gp`'s basis may leave out, as a share of the fit's own. Means are then right to a few hundredths of an sd.
const LEFT_OUT: f64 = 0.02;
/// How many lengths the box reaches past the data. At the first, its walls move no forecast by a tenth of an sd. The others are
/// for where nodes are short, and the basis would leave out more than the share below.
const MARGINS: [f64; 5] = [3.0, 2.0, 1.4, 1.0, 0.7];
const COARSEST: f64 = 0.2;

/// The fit's program with larger bases, if the `written` one leaves open any that this `sample` shows to be too small.
pub(super) fn grown(written: &Program, fit: &Fit, sample: &Table) -> Result<Option<Program>> {
    let mut grown: Option<Program> = None;
    for (index, open) in written.maps.iter().enumerate() {
        let options = match Resolution::of(fit, index, sample)? {
            Some(resolution) => resolution.better_options(&open.options),
            None if open.kind == MapKind::Smooth && open.options.nodes.is_none() => {
                doubled(fit, index, sample)?
            }
            None => None,
        };
        options.into_iter().for_each(|options| {
            grown.get_or_insert_with(|| fit.program().clone()).maps[index].options = options
        });
    }
    Ok(grown)
}

/// For each `gp` that leaves out more variance than the fit has.
pub(super) fn warnings(fit: &Fit, sample: &Table) -> Result<Vec<Warning>> {
    let mut warnings = Vec::new();
    for (index, map) in fit.program().maps.iter().enumerate() {
        if let Some(Resolution { basis, lengths, unexplained }) =
            Resolution::of(fit, index, sample)?
        {
            let share = basis.share_beyond(basis.highest_frequency(), lengths[1]);
            warnings.extend(
                (share > unexplained)
                    .then(|| Finding::CoarseBasis { map: map.name.clone(), share }.into()),
            );
        }
    }
    Ok(warnings)
}

fn doubled(fit: &Fit, index: usize, sample: &Table) -> Result<Option<MapOptions>> {
    let map = &fit.program().maps[index];
    let nodes = Smooth::nodes(map);
    let means = fit.plan().layout.arrays(&Matrix::column(fit.posterior().mean(fit.plan())));
    let is_due = 2 * nodes <= MOST_NODES
        && fit.plan().is_too_stiff(
            index,
            nodes,
            &means,
            &sample.take(evenly_spaced(sample.len(), JUDGED_ROWS)),
        )?;
    Ok(is_due.then(|| MapOptions { nodes: Some(2 * nodes), ..map.options.clone() }))
}

/// What a fit shows of a `gp`.
struct Resolution<'a> {
    basis: &'a Hilbert,
    /// The quartiles of its length.
    lengths: [f64; 3],
    /// The posterior variance of what reads it, as a share of its prior variance.
    unexplained: f64,
}

impl<'a> Resolution<'a> {
    fn of(fit: &'a Fit, map: usize, sample: &Table) -> Result<Option<Self>> {
        /// Rows and draws enough for a typical variance.
        const FEW: usize = 200;
        /// Where the posterior is a point, it is taken to be as sure as a few hundred rows make one.
        const USUAL_SHARE: f64 = 0.02;
        let program = fit.program();
        let (Some(basis), Some(Kernel { sd, length, .. })) =
            (fit.schema().maps[map].hilbert(), program.maps[map].kernel)
        else {
            return Ok(None);
        };
        let draws = fit.predictive_parameters().first(FEW);
        let mut scalars = draws.evaluator(program, fit.plan().frames.of(Axis::Scalar));
        let [sds, lengths] = [sd, length].map(|node| sorted(scalars.value(node).into_values()));
        // The process alone is less sure than its sum with an intercept.
        let reader = program
            .row_terms()
            .into_iter()
            .find(|&term| program.reads(term, |op| matches!(*op, Op::Dot(read, _) if read == map)));
        let Some(reader) = reader else { return Ok(None) };
        let rows = sample.take(evenly_spaced(sample.len(), FEW));
        let values = draws
            .evaluator(
                program,
                &Frame::bind(program, fit.schema(), &rows, &[reader], Space::Model)?,
            )
            .value(reader);
        let typical =
            mean(&(0..rows.len()).map(|row| variance(&values.draws(row, 0))).collect::<Vec<_>>());
        let unexplained = Some(typical / quantile(&sds, 0.5).powi(2))
            .filter(|share| share.is_normal())
            .unwrap_or(USUAL_SHARE);
        Ok(Some(Self {
            basis,
            lengths: [0.25, 0.5, 0.75].map(|share| quantile(&lengths, share)),
            unexplained,
        }))
    }

    /// `None` if the basis is nearly what these would make.
    fn better_options(&self, open: &MapOptions) -> Option<MapOptions> {
        /// A basis that is short by less than this factor, in its nodes or in the square of its margin, is not worth another fit.
        const SLACK: f64 = 1.5;
        let Self { basis, lengths: [short, typical, long], unexplained } = *self;
        let frequency_for = |left_out: f64| {
            let mut frequencies = (0..200).map(|step| 1.05_f64.powi(step) / short);
            frequencies
                .find(|&frequency| {
                    basis.share_beyond(frequency, short) < left_out * unexplained.min(1.0)
                })
                .unwrap_or(f64::INFINITY)
        };
        let [frequency, least] = [LEFT_OUT, COARSEST].map(frequency_for);
        let most = open
            .nodes
            .map_or(MOST_EIGENFUNCTIONS[usize::from(basis.ranges.len() > 1)], |nodes| nodes as f64);
        let affordable =
            MARGINS.into_iter().find(|lengths| basis.nodes_for(least, lengths * long) <= most);
        let margin = affordable.unwrap_or(MARGINS[MARGINS.len() - 1]) * long;
        let nodes = open
            .nodes
            .unwrap_or((basis.nodes_for(frequency, margin).min(most) as usize).max(basis.nodes()));
        let reach = basis.nodes_for(basis.highest_frequency(), margin);
        let is_short = reach * SLACK < basis.nodes_for(frequency, margin).min(most)
            || basis.margin * SLACK.sqrt() < margin;
        let is_other_length = (typical / basis.length).ln().abs() > SLACK.ln();
        (is_short || is_other_length).then(|| MapOptions {
            nodes: Some(nodes),
            length_and_margin: Some([typical, margin]),
            ..open.clone()
        })
    }
}
