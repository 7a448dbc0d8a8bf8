//! Files in which a job remembers something from one process to the next.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use sha2::{Digest, Sha256};

use crate::{Error, Result};

/// A folder that one process has to itself, until it ends in any way.
#[derive(Debug)]
pub struct StateFolder {
    path: PathBuf,
    _lock: File,
}

impl StateFolder {
    /// Creates the folder if need be.
    pub fn lock(path: &Path) -> Result<Self> {
        let open = || {
            fs::create_dir_all(path)?;
            File::options().create(true).append(true).open(path.join("lock"))
        };
        let lock = open().map_err(|error| Error::io("write in", path, error))?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { path: path.to_owned(), _lock: lock }),
            Err(TryLockError::Error(error)) => Err(Error::io("lock", path, error)),
            Err(TryLockError::WouldBlock) => Err(Error::new(format!(
                "the checkpoint {} is locked: another process is using it",
                path.display()
            ))
            .with_help("stop that process, or give this one its own --checkpoint".to_owned())),
        }
    }

    /// A folder under the user's state directory, for the job that `file` and the `extra` facts make.
    pub fn default_for(kind: &str, file: &Path, extra: &[&str]) -> Result<PathBuf> {
        let homeless = |error| Error::new(error).with_help("name a folder with --checkpoint".to_owned());
        let base = etcetera::choose_base_strategy().map_err(homeless)?;
        let file = file.canonicalize().map_err(|error| Error::io("read", file, error))?;
        let id = digest(&[&[&*file.to_string_lossy()], extra].concat());
        let name = format!("{}-{id}", file.file_stem().unwrap_or_default().to_string_lossy());
        Ok(base.state_dir().unwrap_or_else(|| base.data_dir()).join("punchline").join(kind).join(name))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Replaces the file `name` in one step.
    pub fn write(&self, name: &str, contents: &[u8]) -> Result<()> {
        write_durably(&self.path.join(name), |file| io::Write::write_all(file, contents))
    }
}

/// A file that is whole or absent, even after a power cut. Only one process may write `path`.
pub(crate) struct Draft {
    path: PathBuf,
}

impl Draft {
    pub fn create(path: &Path) -> Result<(Self, BufWriter<File>)> {
        let draft = Self { path: path.to_owned() };
        let file = fs::create_dir_all(draft.folder()).and_then(|()| File::create(draft.passing_name()));
        Ok((draft, BufWriter::new(file.map_err(|error| Error::io("write", path, error))?)))
    }

    pub fn finish(&self, file: BufWriter<File>) -> Result<()> {
        let finish = || {
            file.into_inner()?.sync_all()?;
            fs::rename(self.passing_name(), &self.path)?;
            File::open(self.folder())?.sync_all()
        };
        finish().map_err(|error| self.error(error))
    }

    pub fn error(&self, cause: impl std::fmt::Display) -> Error {
        Error::io("write", &self.path, cause)
    }

    fn folder(&self) -> &Path {
        self.path.parent().filter(|folder| *folder != "").unwrap_or(Path::new("."))
    }

    fn passing_name(&self) -> PathBuf {
        self.path.with_added_extension("draft")
    }
}

pub(crate) fn write_durably(
    path: &Path,
    write: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>,
) -> Result<()> {
    let (draft, mut file) = Draft::create(path)?;
    write(&mut file).map_err(|error| draft.error(error))?;
    draft.finish(file)
}

/// Sixteen hexadecimal digits that stand for `parts`, in every release.
pub(crate) fn digest(parts: &[&str]) -> String {
    hex::encode(&Sha256::digest(parts.join("\0"))[..8])
}
