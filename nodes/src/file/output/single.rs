//! Staging and Parquet for other nodes that write local files.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use punchline_runtime::{Context, Error, Result};
use punchline_sql::Settings;

use super::encoding::{Encoder, Encoding};
use super::local;
use super::parts::failed;
use super::saving::Existing;
use super::staging::Staging;
use crate::file::format::Format;
use crate::file::location::Location;

/// A hidden file that takes the place of another in one step. Dropping it leaves no trace.
pub struct Replacement {
    path: PathBuf,
    staging: Staging,
}

impl Replacement {
    /// The local file that a setting names, if it can be written.
    pub fn resolve(setting: &str, context: &Context) -> Result<PathBuf> {
        let Location::Local(path) = Location::parse(setting, context)? else {
            return Err(Error::new("expected a local path"));
        };
        Self::local(&path, context.is_dry)
    }

    /// `path` in full, if it can be written. To try that makes a file, which is not done if it `is_dry`.
    pub fn local(path: &Path, is_dry: bool) -> Result<PathBuf> {
        let (name, path) = (path.to_string_lossy(), local::resolve(path)?);
        if name.ends_with('/') || matches!(local::existing(&path)?, Existing::Folder(_)) {
            return Err(Error::new(format!("{name} is a folder, and a file is to be written")));
        }
        if !is_dry {
            Staging::near(&path)?;
        }
        Ok(path)
    }

    /// Stages what `write` puts in a new file.
    pub fn write(path: &Path, write: impl FnOnce(File) -> std::io::Result<()>) -> Result<Self> {
        let staging = Staging::near(path)?;
        File::create_new(staging.data()).and_then(write).map_err(|error| Error::io("write", path, error))?;
        Ok(Self { path: path.to_owned(), staging })
    }

    pub fn commit(self) -> Result<()> {
        let (new, path) = (self.staging.data(), &self.path);
        match path.is_file() {
            true => local::replace_file(&new, path),
            false => fs::create_dir_all(path.parent().unwrap_or(path)).and_then(|()| fs::rename(new, path)),
        }
        .map_err(|error| Error::io("write", path, error))
    }
}

/// A hidden Parquet file, as `file_output` encodes it. Dropping it removes it.
pub struct ParquetFile {
    staging: Staging,
    /// Until it is finished.
    encoder: Option<Box<dyn Encoder>>,
}

impl ParquetFile {
    /// Refuses columns that Parquet cannot hold.
    pub fn check(schema: &SchemaRef, settings: &Settings) -> Result<()> {
        encoding(settings)?.check(schema)
    }

    /// Starts one on the disk of `neighbour`.
    pub fn near(neighbour: &Path, schema: &SchemaRef, settings: &Settings) -> Result<Self> {
        let staging = Staging::near(neighbour)?;
        let encoder = encoding(settings)?.create(&staging.data(), schema, false).map_err(failed)?;
        Ok(Self { staging, encoder: Some(encoder) })
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.encoder.iter_mut().try_for_each(|encoder| encoder.write(batch)).map_err(failed)
    }

    pub fn finish(&mut self) -> Result<()> {
        self.encoder.take().map_or(Ok(()), |encoder| encoder.finish(&[])).map_err(failed)
    }

    pub fn open(&self) -> std::io::Result<File> {
        File::open(self.staging.data())
    }
}

fn encoding(settings: &Settings) -> Result<Encoding> {
    Encoding::new(Format::Parquet, None, Default::default(), settings)
}
