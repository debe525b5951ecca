//! The two ends of a fit on a cluster. `rvfl.distributed` carries the bytes between them.

use crate::data::Data;
use crate::fit::Fit;
use crate::model::Settings;
use crate::work::{Job, here};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use rvfl::__private::cluster;

/// On the calling thread, since the cluster decides how many there are.
#[pyfunction]
pub fn answer(
    py: Python<'_>,
    fit: &Fit,
    request: &[u8],
    data: &Data,
    partition: u64,
) -> PyResult<Vec<u8>> {
    here(py, || cluster::answer(&fit.0, request, &data.inner, partition))
}

#[pyfunction]
pub fn merge_answers(py: Python<'_>, answers: Vec<PyBackedBytes>) -> PyResult<Vec<u8>> {
    here(py, || cluster::merge(&answers.iter().map(|own| &own[..]).collect::<Vec<_>>()))
}

/// `broadcast` is called on this thread, once for each round.
#[pyfunction]
pub fn fit_on_cluster<'py>(
    py: Python<'py>,
    pilot: &Fit,
    sample: &Data,
    rows: usize,
    broadcast: Bound<'py, PyAny>,
    settings: Settings<'py>,
) -> PyResult<Fit> {
    let (pilot, sample, options) = (pilot.0.clone(), sample.inner.clone(), settings.options()?);
    let job = Job { serve: Some(broadcast), ..settings.job() };
    job.run(py, move |caller| {
        cluster::fit(
            &pilot,
            &sample,
            rows,
            &|request| caller.ask(request),
            &caller.following(options),
        )
    })
    .map(Fit)
}
