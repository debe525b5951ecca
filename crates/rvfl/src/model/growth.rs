//! Doubles the basis of a `smooth` whose `nodes` were left to us, for as long as the data ask for more.

use crate::{Engine, Fit, Result};
use rvfl_core::stats::evenly_spaced;
use rvfl_data::Table;
use rvfl_lang::{MapKind, Program};
use rvfl_linalg::Matrix;
use rvfl_model::features::Smooth;

/// The cost of a fit is cubic in them, and finer detail than this is better told by a model of the noise.
const MOST_NODES: usize = 240;
/// Enough to show detail that is a tenth of the noise.
const JUDGED_ROWS: usize = 8_000;

/// The fit's program with more nodes, if any smooth that is open in the `written` one needs them on this `sample`.
pub(super) fn grown(written: &Program, fit: &Fit, sample: &Table) -> Result<Option<Program>> {
    let mut grown: Option<Program> = None;
    for (index, (open, map)) in written.maps.iter().zip(&fit.program().maps).enumerate() {
        let nodes = Smooth::nodes(map);
        let may_grow =
            open.kind == MapKind::Smooth && open.options.nodes.is_none() && 2 * nodes <= MOST_NODES;
        if !may_grow || fit.diagnostics().engine == Engine::Prior {
            continue;
        }
        let means = fit.plan().layout.arrays(&Matrix::column(fit.posterior().mean(fit.plan())));
        if fit.plan().is_too_stiff(
            index,
            nodes,
            &means,
            &sample.take(evenly_spaced(sample.len(), JUDGED_ROWS)),
        )? {
            grown.get_or_insert_with(|| fit.program().clone()).maps[index].options.nodes =
                Some(2 * nodes);
        }
    }
    Ok(grown)
}
