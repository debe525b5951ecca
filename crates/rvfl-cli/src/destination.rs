//! Where `--out` writes. It is opened before the work, so that a path that cannot be written fails at once.

use anyhow::{Context, Result, ensure};
use atomic_write_file::AtomicWriteFile;
use flate2::write::GzEncoder;
use same_file::Handle;
use std::fs::File;
use std::io::{BufWriter, Stdout, Write};
use std::path::{Path, PathBuf};

pub enum Destination {
    Standard(Stdout),
    /// A pipe or a device, which can only be written in place.
    Stream(File, PathBuf),
    /// It appears only once it is complete.
    File(AtomicWriteFile, PathBuf),
    Gzip(Box<GzEncoder<BufWriter<Self>>>),
}

pub fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// Opening a pipe to compare it would wait for its other end.
fn regular_file(path: &Path) -> Option<Handle> {
    path.is_file().then(|| Handle::from_path(path).ok())?
}

/// Where a chain of symbolic links ends, whether or not a file is there yet.
fn followed(path: &Path) -> PathBuf {
    /// As many as Linux follows.
    const MOST_LINKS: usize = 40;
    let next = |link: &PathBuf| Some(link.parent()?.join(link.read_link().ok()?));
    std::iter::successors(Some(path.to_owned()), next).take(MOST_LINKS).last().unwrap_or_default()
}

impl Destination {
    /// No path, or `-`, is standard output. A path that is one of the `inputs` is refused.
    pub fn open(path: Option<&Path>, inputs: &[&Path]) -> Result<Self> {
        let Some(path) = path.filter(|path| *path != Path::new("-")) else {
            return Ok(Self::Standard(std::io::stdout()));
        };
        let existing = regular_file(path);
        let is_overwritten = |input: &&&Path| {
            let input =
                if **input == Path::new("-") { Handle::stdin().ok() } else { regular_file(input) };
            existing.is_some() && input == existing
        };
        if let Some(input) = inputs.iter().find(is_overwritten) {
            let input = input.display();
            Err(rvfl::Error::Usage(
                format!("--out would overwrite the input {input}; choose another path").into(),
            ))?;
        }
        let open = || match path.metadata() {
            _ if existing.is_some() && existing == Handle::stdout().ok() => {
                Ok(Self::Standard(std::io::stdout()))
            }
            Ok(found) if !found.is_file() => {
                Ok(Self::Stream(File::options().write(true).open(path)?, path.to_owned()))
            }
            found => {
                ensure!(!found.is_ok_and(|own| own.permissions().readonly()), "it is read-only");
                Ok(Self::File(AtomicWriteFile::open(followed(path))?, path.to_owned()))
            }
        };
        open().with_context(|| format!("cannot write {}", path.display()))
    }

    /// As [`Self::open`], packing what is written if the path ends in `.gz`.
    pub fn open_text(path: Option<&Path>, inputs: &[&Path]) -> Result<Self> {
        let plain = Self::open(path, inputs)?;
        Ok(match path.is_some_and(|path| extension(path) == "gz") {
            true => Self::Gzip(GzEncoder::new(BufWriter::new(plain), Default::default()).into()),
            false => plain,
        })
    }

    pub fn is_standard(&self) -> bool {
        matches!(self, Self::Standard(_))
    }

    pub fn write_whole(mut self, bytes: &[u8]) -> Result<()> {
        self.write_all(bytes)?;
        self.finish()
    }

    pub fn finish(mut self) -> Result<()> {
        self.flush()?;
        match self {
            Self::File(file, path) => {
                file.commit().with_context(|| format!("cannot write {}", path.display()))
            }
            Self::Gzip(packer) => {
                packer.finish()?.into_inner().map_err(|own| own.into_error())?.finish()
            }
            Self::Standard(_) | Self::Stream(..) => Ok(()),
        }
    }

    /// The same error, with what could not be written.
    fn named(&self, cause: std::io::Error) -> std::io::Error {
        let name = match self {
            Self::Standard(_) => "standard output".into(),
            Self::Stream(_, path) | Self::File(_, path) => path.display().to_string(),
            Self::Gzip(_) => return cause,
        };
        std::io::Error::new(cause.kind(), format!("cannot write {name}: {cause}"))
    }

    fn writer(&mut self) -> &mut dyn Write {
        match self {
            Self::Standard(out) => out,
            Self::Stream(file, _) => file,
            Self::File(file, _) => file,
            Self::Gzip(packer) => packer,
        }
    }
}

impl Write for Destination {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.writer().write(bytes).map_err(|cause| self.named(cause))
    }

    fn flush(&mut self) -> std::io::Result<()> {
        self.writer().flush().map_err(|cause| self.named(cause))
    }
}

/// Waits until no other command is replacing this file, and keeps the others waiting while it is held.
/// Only on Unix can a locked file still be read and replaced.
pub fn lock(path: &Path) -> Result<Option<Handle>> {
    while let Some(handle) = regular_file(path).filter(|_| cfg!(unix)) {
        handle.as_file().lock().with_context(|| format!("cannot lock {}", path.display()))?;
        // Whoever held the lock may have put another file in its place.
        if regular_file(path).as_ref() == Some(&handle) {
            return Ok(Some(handle));
        }
    }
    Ok(None)
}
