//! A map that is tuned beside a process in time would learn that process's wandering by heart, and leave it no variance to
//! forecast with. So a rough fit comes first, and the map is tuned to what the rest of the model leaves.

use super::{Begun, Resolved};
use crate::{Data, Error, Options, Result};
use rvfl_infer::closed_form::at_mode;
use rvfl_lang::{FeatureMap, MapKind, Op};
use rvfl_linalg::Matrix;
use rvfl_model::eval::{Evaluator, Frame, Space};
use rvfl_model::number::Array;

/// With the direct links, they follow the main effects.
pub(super) const ROUGH_NODES: usize = 20;

fn is_tuned(map: &FeatureMap) -> bool {
    map.kind == MapKind::Tuned && map.options.tune
}

impl Resolved {
    /// With a few untuned nodes in place of each tuned map.
    pub(super) fn rough(&self) -> Self {
        let mut rough = self.program.as_ref().clone();
        for map in rough.maps.iter_mut().filter(|map| is_tuned(map)) {
            (map.options.tune, map.options.nodes) = (false, Some(ROUGH_NODES));
        }
        Self { program: rough.into(), ..self.clone() }
    }

    /// As [`rvfl_model::schema::Training::offsets`]. `None` if there is no such pair, or no closed form.
    pub(super) fn offsets(
        &self,
        data: &Data,
        begun: &Begun,
        options: &Options,
    ) -> Result<Option<Vec<f64>>> {
        if self.program.processes.iter().all(|process| process.kind.table().is_some())
            || !self.program.maps.iter().any(is_tuned)
        {
            return Ok(None);
        }
        let (fit, sample) = match self.rough().fit_once(data, begun.clone(), options, at_mode) {
            Err(Error::Model(_) | Error::Numerical(_)) => return Ok(None),
            found => found?,
        };
        let (program, mean) = (fit.program(), fit.program().row_terms()[0]);
        let parameters =
            fit.plan().layout.arrays(&Matrix::column(fit.posterior().mean(fit.plan())));
        let frame = Frame::bind(program, fit.schema(), &sample, &[mean], Space::Model)?;
        let mut evaluator = Evaluator::new(program, &frame, &parameters, Space::Model);
        for (node, own) in program.nodes.iter().enumerate() {
            if matches!(own.op, Op::Dot(map, _) if is_tuned(&self.program.maps[map])) {
                evaluator.set(node, Array::from(0.0));
            }
        }
        Ok(Some(evaluator.value(mean).expanded([sample.len(), 1, 1]).into_values()))
    }
}
