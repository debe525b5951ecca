//! A fit whose rows lie on the workers of a cluster, for the Python package. The features come from a
//! fit to a sample, whose own rows are then forgotten. Requests and answers are bytes, and whoever owns
//! the cluster carries them.

use crate::fit::Batch;
use crate::format::messages::{Answer, read_request, write_request};
use crate::{Cause, Data, Finding, Fit, Options, Result, Warning, WarningKind};
use rvfl_core::pass::Merge;
use rvfl_core::random::scramble;
use rvfl_core::{Context, fail};
use rvfl_data::Survey;
use rvfl_infer::Kept;
use rvfl_infer::passes::{Cluster, Request, Sums};

use std::sync::Mutex;

/// Sends a request to every partition, and returns their merged answers.
pub type Broadcast<'a> = &'a (dyn Fn(&[u8]) -> Result<Vec<u8>> + Sync);

/// That for a closed form's statistics.
const STATISTICS: &[u8] = &[];

/// A worker's answer for one partition, whose number must be its own.
pub fn answer(fit: &Fit, request: &[u8], data: &Data, partition: u64) -> Result<Vec<u8>> {
    if request == STATISTICS {
        return Ok(
            Answer { statistics: Some(fit.statistics(data)?), ..Answer::default() }.into_bytes()
        );
    }
    let data = &fit.reread(data);
    let mut request = read_request(request)?;
    let batch = request.sampling.is_some().then(|| fit.batch(data)).transpose()?;
    // Every partition numbers its rows from 1, so each needs luck of its own.
    request.sampling.iter_mut().for_each(|own| own.seed ^= scramble(partition));
    let sums = request.answer(fit.plan(), &fit.schema().labelled(data), 0, &Context::default())?;
    Ok(Answer { statistics: None, batch, sums }.into_bytes())
}

/// In the order given.
pub fn merge(answers: &[&[u8]]) -> Result<Vec<u8>> {
    let mut total = Answer::default();
    for bytes in answers {
        let Answer { statistics, batch, sums } = Answer::from_bytes(bytes)?;
        total.statistics = match (total.statistics, statistics) {
            (Some(own), Some(more)) => Some(own.merge(&more)?),
            (own, more) => own.or(more),
        };
        merge_into(&mut total.batch, batch, |own, more| own.merge(&more));
        merge_into(&mut total.sums, sums, Merge::merge);
    }
    Ok(total.into_bytes())
}

fn merge_into<T>(total: &mut Option<T>, more: Option<T>, merge: impl FnOnce(&mut T, T)) {
    match (total.as_mut(), more) {
        (Some(own), Some(more)) => merge(own, more),
        (None, more) => *total = more,
        (Some(_), None) => {}
    }
}

struct Workers<'a> {
    broadcast: Broadcast<'a>,
    rows: usize,
    /// From the first round.
    batch: Mutex<Option<Batch>>,
}

impl Cluster for Workers<'_> {
    fn rows(&self) -> usize {
        self.rows
    }

    fn pass(&self, request: &Request) -> Result<Sums> {
        let Answer { batch, sums, .. } =
            Answer::from_bytes(&(self.broadcast)(&write_request(request))?)?;
        merge_into(
            &mut self.batch.lock().expect("nothing panics under the lock"),
            batch,
            |_, _| (),
        );
        sums.map_or_else(no_rows, Ok)
    }
}

fn no_rows<T>() -> Result<T> {
    fail!(Data, Cause::NoRows { table: "the frame".into() })
}

/// The fit to the cluster's `rows` alone, on the features of a `pilot` fit. `sample` is some of them.
pub fn fit(
    pilot: &Fit,
    sample: &Data,
    rows: usize,
    broadcast: Broadcast,
    options: &Options,
) -> Result<Fit> {
    pilot.check_updatable()?;
    let options = &options.clone().forgetting(1.0);
    let sample = &pilot.reread(sample);
    let survey = Survey::new(&pilot.schema().labelled(sample), &[], pilot.0.record.seed)?;
    let (batch, outcome) = if pilot.solved().is_some() {
        let statistics =
            Answer::from_bytes(&broadcast(STATISTICS)?)?.statistics.map_or_else(no_rows, Ok)?;
        let mut outcome = pilot.solve(&statistics, 1.0, &pilot.context(options))?;
        let kept = || Kept::unweighted(pilot.plan(), None, &survey.sample);
        outcome.memory.rows = (options.keeps_rows == Some(true)).then(kept).transpose()?;
        (Some(statistics.batch), outcome)
    } else {
        let workers = Workers { broadcast, rows, batch: Mutex::default() };
        let outcome = pilot.run_engine(sample, &survey, Some(&workers), options)?;
        (workers.batch.into_inner().expect("nothing panics under the lock"), outcome)
    };
    let mut batch = batch.map_or_else(no_rows, Ok)?;
    let of_one_partition = |warning: &Warning| Finding::Recorded {
        kind: WarningKind::of(warning),
        column: warning.values().column().map(String::from),
        text: format!("{warning} (this is of one partition, and others may have more)"),
    };
    batch.warnings = batch.warnings.iter().map(of_one_partition).map(Warning::from).collect();
    let mut record = pilot.record_after(&batch, Some(&survey.sample), outcome, 1.0);
    record.held_out = pilot.0.record.held_out;
    record.first_rows = record.rows;
    Ok(pilot.with_record(record))
}
