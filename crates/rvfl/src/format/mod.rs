//! The saved fit: a magic word, a format version, the length and CRC-32 of the body, then the body
//! in CBOR. Its types only convert, so that nothing else can change it. Version 2 reads those
//! parts of version 3 that are the same in both, and gets its own copy of one before that changes.

mod consistency;
mod migration;
mod statistics;
mod v1;
mod v2;
mod v3;

pub(crate) use v3::design;
#[cfg(feature = "fit")]
pub(crate) use v3::messages;

use crate::{Cause, Error, Fit, Parts, Result};
use rvfl_core::{fail, io_error};
use std::io::Write;
use std::path::Path;

const MAGIC: &[u8; 8] = b"RVFLFIT\n";
const VERSION: u32 = 3;
const HEADER: usize = 24;

/// Why a body cannot be read.
type Read<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const MISFIT: &str = "its parts do not fit its model";

impl Fit {
    /// Writes the fit to one file. If that fails, any earlier file there is left whole.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let write = || {
            // A symbolic link is written through, not replaced.
            let mut file = atomic_write_file::AtomicWriteFile::open(
                path.canonicalize().as_deref().unwrap_or(path),
            )?;
            file.write_all(&self.to_bytes())?;
            file.commit()
        };
        write().map_err(io_error(path))
    }

    /// Reads a file written by [`Self::save`], in this or any earlier release.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::load_with(path, &Parts::new())
    }

    /// As [`Self::load`], for a fit that uses these parts. It saved only their names.
    pub fn load_with(path: impl AsRef<Path>, parts: &Parts) -> Result<Self> {
        let path = path.as_ref();
        decode(&std::fs::read(path).map_err(io_error(path))?, &path.display().to_string(), parts)
    }

    /// The bytes that [`Self::save`] writes.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = vec![0; HEADER];
        ciborium::into_writer(&v3::Body::new(self), &mut bytes)
            .expect("writing to memory cannot fail");
        let (header, body) = bytes.split_at_mut(HEADER);
        let length = (body.len() as u64).to_le_bytes();
        header.copy_from_slice(
            &[&MAGIC[..], &VERSION.to_le_bytes(), &length, &crc32fast::hash(body).to_le_bytes()]
                .concat(),
        );
        bytes
    }

    /// Reads what [`Self::to_bytes`] gave.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::from_bytes_with(bytes, &Parts::new())
    }

    /// As [`Self::from_bytes`], for a fit that uses these parts.
    pub fn from_bytes_with(bytes: &[u8], parts: &Parts) -> Result<Self> {
        decode(bytes, "the data", parts)
    }
}

fn decode(bytes: &[u8], origin: &str, parts: &Parts) -> Result<Fit> {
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
    let read = match header() {
        Some((version, ..)) if version > VERSION => {
            fail!(Saved, Cause::LaterFormat { origin: origin.into(), version, latest: VERSION })
        }
        Some((version @ 1.., length, checksum, body))
            if body.len() as u64 == length && crc32fast::hash(body) == checksum =>
        {
            match version {
                1 => v1::read(body),
                2 => v2::read(body, &parts.registry),
                _ => v3::read(body, &parts.registry),
            }
        }
        Some((_, length, _, body)) if body.len() as u64 >= length => {
            Err("it does not match its checksum".into())
        }
        _ => fail!(Saved, "{origin} is truncated"),
    };
    read.map_err(|cause| match cause.downcast::<Error>().map(|own| *own) {
        // These two are about the parts given, and the file is sound.
        Ok(error @ (Error::MissingPart { .. } | Error::Usage(_))) => error,
        Ok(cause) => Error::Saved(format!("{origin} is corrupt: {cause}").into()),
        Err(cause) => Error::Saved(format!("{origin} is corrupt: {cause}").into()),
    })
}
