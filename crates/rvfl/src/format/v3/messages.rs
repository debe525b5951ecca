//! What passes between a cluster's driver and its workers. Both run one release, so this may change freely.

use super::arrays::Arrays;
use super::schema::Table;
use super::warning::Warning;
use crate::fit::Batch;
use crate::format::{MISFIT, Read};
use crate::{Error, Result, Statistics};
use rvfl_infer::passes::{Request, Sums};
use rvfl_infer::{Coreset, Evaluation, Neighbourhood, Sampling, Ticket};
use rvfl_linalg::Matrix;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// A worker's answer for some rows. Those of different rows merge.
#[derive(Default)]
pub(crate) struct Answer {
    pub statistics: Option<Statistics>,
    pub batch: Option<Batch>,
    pub sums: Option<Sums>,
}

#[derive(Serialize, Deserialize)]
struct SerialRequest {
    /// The typical leverage, the size and the seed.
    sampling: Option<(f64, usize, u64)>,
    arrays: Arrays,
}

#[derive(Serialize, Deserialize)]
struct SerialAnswer {
    statistics: Option<Statistics>,
    /// The rows, both digests and the warnings.
    batch: Option<(usize, u64, Option<u64>, Vec<Warning>)>,
    value: Option<f64>,
    /// Its size, its threshold and its rows.
    coreset: Option<(usize, f64, Table)>,
    arrays: Arrays,
}

fn write(message: &impl Serialize) -> Vec<u8> {
    let mut bytes = Vec::new();
    ciborium::into_writer(message, &mut bytes).expect("writing to memory cannot fail");
    bytes
}

fn read<S: DeserializeOwned, T>(bytes: &[u8], convert: impl FnOnce(S) -> Read<T>) -> Result<T> {
    let message = ciborium::from_reader(bytes).map_err(Into::into).and_then(convert);
    message.map_err(|cause| {
        Error::Saved(format!(
            "a message from the cluster is unreadable: {cause}; do all its machines run one rvfl?"
        ).into())
    })
}

pub(crate) fn write_request(Request { point, sampling }: &Request) -> Vec<u8> {
    let mut arrays = Arrays::default();
    arrays.put_column("point", point);
    sampling.iter().flat_map(|own| &own.around.draws).for_each(|draws| arrays.put("draws", draws));
    write(&SerialRequest {
        sampling: sampling.as_ref().map(|own| (own.typical_leverage, own.size, own.seed)),
        arrays,
    })
}

pub(crate) fn read_request(bytes: &[u8]) -> Result<Request> {
    read(bytes, |SerialRequest { sampling, mut arrays }| {
        let point = arrays.take_column("point")?;
        let around = Neighbourhood { centre: point.clone(), draws: arrays.take("draws").ok() };
        Ok(Request {
            point,
            sampling: sampling.map(|(typical_leverage, size, seed)| Sampling {
                around,
                typical_leverage,
                size,
                seed,
            }),
        })
    })
}

impl Answer {
    pub fn into_bytes(self) -> Vec<u8> {
        let mut arrays = Arrays::default();
        let value = self.sums.as_ref().map(|own| own.evaluation.values[0]);
        self.sums.iter().for_each(|own| arrays.put("gradient", &own.evaluation.gradients));
        let coreset = self.sums.and_then(|own| own.coreset).map(|mut coreset| {
            coreset.prune();
            let tickets =
                coreset.tickets.iter().flat_map(|own| [own.weight, own.importance, own.priority]);
            arrays.put("tickets", &Matrix::new(3, coreset.tickets.len(), tickets.collect()));
            (coreset.size, coreset.threshold, Table::new(&coreset.parts[0], "rows", &mut arrays))
        });
        let batch = self.batch.map(|own| {
            (
                own.rows,
                own.digest,
                own.input_digest,
                own.warnings.iter().map(Warning::new).collect(),
            )
        });
        write(&SerialAnswer { statistics: self.statistics, batch, value, coreset, arrays })
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        read(bytes, |SerialAnswer { statistics, batch, value, coreset, mut arrays }| {
            let mut convert = |(size, threshold, table): (usize, f64, Table)| -> Read<Coreset> {
                let tickets =
                    Some(arrays.take("tickets")?).filter(|own| own.rows() == 3).ok_or(MISFIT)?;
                let tickets = tickets.columns().map(|own| Ticket {
                    weight: own[0],
                    importance: own[1],
                    priority: own[2],
                });
                Ok(Coreset {
                    size,
                    threshold,
                    tickets: tickets.collect(),
                    parts: vec![table.convert("rows", &mut arrays)?],
                })
            };
            let coreset = coreset.map(&mut convert).transpose()?;
            let sums = |value: f64| -> Read<Sums> {
                Ok(Sums {
                    evaluation: Evaluation {
                        values: vec![value],
                        gradients: arrays.take("gradient")?,
                    },
                    coreset,
                })
            };
            let batch = batch.map(|(rows, digest, input_digest, warnings)| Batch {
                rows,
                digest,
                input_digest,
                warnings: warnings.into_iter().map(Warning::convert).collect(),
            });
            Ok(Self { statistics, batch, sums: value.map(sums).transpose()? })
        })
    }
}
