//! The saved fit: a magic word, a format version, the length and CRC-32 of the body, then the body
//! in CBOR. Every later release must open what this one writes.

use super::{Fit, Posterior, Record};
use crate::error::fail;
use crate::model::Settled;
use crate::{Baseline, Error, Result};
use rvfl_lang::{Axis, Constant, Op, Program, Support};
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::io::Write;
use std::path::Path;

const MAGIC: &[u8; 8] = b"RVFLFIT\n";
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Body<'a> {
    name: String,
    source: String,
    baseline: Option<Baseline>,
    choice: Option<String>,
    record: Cow<'a, Record>,
}

impl Fit {
    /// Writes the fit to one file. If that fails, any earlier file there is left whole.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let write = || {
            let mut file = atomic_write_file::AtomicWriteFile::open(path)?;
            file.write_all(&self.to_bytes())?;
            file.commit()
        };
        write().map_err(Error::io(path))
    }

    /// Reads a file written by [`Self::save`], in this or any earlier release.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        decode(&std::fs::read(path).map_err(Error::io(path))?, &path.display().to_string())
    }

    /// The bytes that [`Self::save`] writes.
    pub fn to_bytes(&self) -> Vec<u8> {
        let Settled { name, source, baseline, choice, .. } = self.0.model.clone();
        let mut body = Vec::new();
        ciborium::into_writer(
            &Body { name, source, baseline, choice, record: Cow::Borrowed(&self.0.record) },
            &mut body,
        )
        .expect("writing to memory cannot fail");
        [
            &MAGIC[..],
            &VERSION.to_le_bytes(),
            &(body.len() as u64).to_le_bytes(),
            &crc32fast::hash(&body).to_le_bytes(),
            &body,
        ]
        .concat()
    }

    /// Reads what [`Self::to_bytes`] gave.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        decode(bytes, "the data")
    }
}

fn decode(bytes: &[u8], origin: &str) -> Result<Fit> {
    let Some(rest) = bytes.strip_prefix(MAGIC) else {
        fail!(Saved, "{origin} is not a saved fit; `rvfl fit --out` writes one")
    };
    let header = || {
        let (version, rest) = rest.split_first_chunk()?;
        let (length, rest) = rest.split_first_chunk()?;
        let (checksum, body) = rest.split_first_chunk()?;
        Some((
            u32::from_le_bytes(*version),
            u64::from_le_bytes(*length),
            u32::from_le_bytes(*checksum),
            body,
        ))
    };
    let body = match header() {
        Some((version, ..)) if version > VERSION => fail!(
            Saved,
            "{origin} has format version {version}, and this rvfl reads up to {VERSION}; upgrade rvfl"
        ),
        Some((VERSION, length, checksum, body))
            if body.len() as u64 == length && crc32fast::hash(body) == checksum =>
        {
            body
        }
        Some((_, length, _, body)) if body.len() as u64 >= length => {
            fail!(Saved, "{origin} is corrupt: it does not match its checksum")
        }
        _ => fail!(Saved, "{origin} is truncated"),
    };
    let corrupt =
        |cause: &dyn std::fmt::Display| Error::Saved(format!("{origin} is corrupt: {cause}"));
    let Body { name, source, baseline, choice, record } =
        ciborium::from_reader(body).map_err(|cause| corrupt(&cause))?;
    let model = Settled {
        baseline,
        choice,
        ..Settled::parse(&name, &source).map_err(|cause| corrupt(&cause))?
    };
    if !(schema_fits(&model.program, &record) && posterior_fits(&model.program, &record)) {
        return Err(corrupt(&"its parts do not fit its model"));
    }
    Fit::assemble(model, record.into_owned()).map_err(|cause| corrupt(&cause))
}

/// Whether every index that the program will use exists.
fn schema_fits(program: &Program, record: &Record) -> bool {
    let schema = &record.schema;
    let has_column = |node: &rvfl_lang::Node| match (&node.op, node.shape.axis) {
        (Op::Compare(column, _, Constant::Text(_)), _) => schema.compared.contains_key(column),
        (_, Axis::Levels(column)) => schema.groups.contains_key(&column),
        _ => true,
    };
    let target_fits = program.observation.as_ref().is_none_or(|observation| {
        let classes = schema.classes().len();
        schema.target.as_ref().is_some_and(|target| match (&observation.law, target.event) {
            (rvfl_lang::Law::Categorical(_), event) => classes >= 2 && event.is_none(),
            (law, event) if law.support() == Support::Class => {
                classes == 2 && event.is_some_and(|event| event < 2)
            }
            _ => classes == 0,
        })
    });
    target_fits
        && schema.maps.len() == program.maps.len()
        && schema.maps.iter().all(crate::features::FittedMap::is_consistent)
        && schema.groups.iter().all(|(column, group)| {
            *column < program.columns.len()
                && group.table.is_consistent()
                && group.table.len() == group.levels.len()
                && group.levels.len() > 0
        })
        && program.nodes.iter().all(has_column)
        && record.sample.is_consistent()
}

fn posterior_fits(program: &Program, record: &Record) -> bool {
    let layout = record.schema.layout(program);
    match &record.posterior {
        Posterior::Point(point) => point.len() == layout.len(),
        Posterior::Draws(draws) => draws.rows() == layout.len() && draws.cols() > 0,
        Posterior::Gaussian(gaussian) => {
            let Ok(structure) = crate::engine::closed_form::Structure::recognize(program) else {
                return false;
            };
            let weights: usize =
                structure.weights.iter().map(|weight| layout.range(weight.parameter).len()).sum();
            gaussian.mean.len() == layout.len()
                && gaussian.active.is_sorted_by(|a, b| a < b)
                && gaussian.active.iter().all(|&coordinate| coordinate < layout.len())
                && gaussian.root.matrix().rows() == gaussian.active.len()
                && gaussian.statistics.moments.width() == Some(weights + 1)
        }
    }
}
