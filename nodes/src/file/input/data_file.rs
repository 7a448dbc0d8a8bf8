//! One file to read, here or on S3.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::PathBuf;
use std::time::SystemTime;

use object_store::ObjectMeta;
use punchline_runtime::Error;

use crate::file::s3::Bucket;

#[derive(Debug, Clone)]
pub struct DataFile {
    /// Its path or URL.
    pub name: String,
    /// When it was listed. What is added later is not read.
    pub size: u64,
    /// How many of its first bytes a stream has read already. They end with a line.
    pub skipped: u64,
    pub modified: SystemTime,
    pub place: Place,
}

#[derive(Debug, Clone)]
pub enum Place {
    Local(PathBuf),
    S3(Bucket, ObjectMeta),
}

impl DataFile {
    pub fn read(&self, range: Range<u64>) -> io::Result<Box<dyn Read + Send>> {
        Ok(match &self.place {
            Place::Local(path) => {
                let mut file = File::open(path)?;
                file.seek(SeekFrom::Start(range.start))?;
                Box::new(Whole(file.take(range.end - range.start)))
            }
            Place::S3(bucket, object) => Box::new(bucket.reader(object, range)),
        })
    }

    /// For a format that is not read from front to back. An object is downloaded first.
    pub fn seekable(&self) -> io::Result<File> {
        if let Place::Local(path) = &self.place {
            return File::open(path);
        }
        let mut copy = tempfile::tempfile()?;
        io::copy(&mut self.read(0..self.size)?, &mut copy)?;
        copy.rewind().map(|()| copy)
    }

    pub fn error(&self, cause: impl std::fmt::Display) -> Error {
        Error::new(format!("cannot read {}: {cause}", self.name))
    }
}

/// Fails if the file ends early, as a log does that is rotated while it is read.
struct Whole(io::Take<File>);

impl Read for Whole {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.read(buffer)? {
            0 if !buffer.is_empty() && self.0.limit() > 0 => {
                Err(io::Error::other("it shrank while it was being read"))
            }
            read => Ok(read),
        }
    }
}
