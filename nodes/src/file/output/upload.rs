//! Sends staged files to S3 as multipart uploads, which nobody sees until they are completed.

use std::io::Read;
use std::path::{Path, PathBuf};

use futures::stream::FuturesUnordered;
use futures::{StreamExt, TryStreamExt};
use object_store::{MultipartUpload, ObjectStore, ObjectStoreExt, PutPayload};
use punchline_runtime::{Background, Committed, Context, Error, Result, Staged};

use super::Written;
use super::saving::{Existing, Ignored, SUCCESS, Saving};
use super::staging::Staging;
use crate::file::s3::Bucket;

/// S3 takes up to 10,000 parts, each of at least 5 MB but the last.
const LEAST_PART_BYTES: u64 = 8 << 20;
const MOST_PARTS: u64 = 10_000;
const AT_ONCE: usize = 4;

pub async fn existing(bucket: &Bucket, key: &str) -> Result<Existing> {
    let objects = bucket.list(key).await?;
    let names = objects.iter().filter_map(|object| object.location.as_ref().strip_prefix(key));
    let files: Vec<PathBuf> = names.map(|name| name.trim_start_matches('/').into()).collect();
    if !files.is_empty() || key.is_empty() {
        return Ok(Existing::Folder(files));
    }
    match bucket.store.head(&bucket.path(key)?).await {
        Ok(_) => Ok(Existing::File),
        Err(object_store::Error::NotFound { .. }) => Ok(Existing::Nothing),
        Err(error) => Err(bucket.error("read", key, error)),
    }
}

pub struct Uploads {
    bucket: Bucket,
    key: String,
    saving: Saving,
    written: Written,
    /// Those not completed yet. They are aborted when this is dropped.
    open: Vec<Box<dyn MultipartUpload>>,
    background: Background,
}

pub async fn start(
    bucket: &Bucket,
    key: &str,
    saving: &Saving,
    staging: &Staging,
    written: Written,
    context: &Context,
) -> Result<Uploads> {
    let files = written.files.clone();
    let (bucket, background) = (bucket.clone(), context.background.clone());
    let mut uploads = Uploads {
        bucket,
        key: key.to_owned(),
        saving: saving.clone(),
        written,
        open: Vec::new(),
        background,
    };
    for file in files {
        // Joining the empty path would add a slash.
        uploads.send(&staging.data().join(&file).components().collect::<PathBuf>(), &file).await?;
    }
    Ok(uploads)
}

impl Uploads {
    fn path(&self, file: &Path) -> Result<object_store::path::Path> {
        self.bucket.path(&format!("{}/{}", self.key, file.display()))
    }

    async fn send(&mut self, staged: &Path, file: &Path) -> Result<()> {
        let (path, unreadable) = (self.path(file)?, |error| Error::io("read", staged, error));
        let failed = |error| self.bucket.error("write", &path, error);
        let source = std::fs::File::open(staged).map_err(unreadable)?;
        let size = source.metadata().map_err(unreadable)?.len();
        let part_bytes = size.div_ceil(MOST_PARTS).max(LEAST_PART_BYTES);
        let upload = self.open.push_mut(self.bucket.store.put_multipart(&path).await.map_err(failed)?);
        let mut sending = FuturesUnordered::new();
        for _ in 0..size.div_ceil(part_bytes).max(1) {
            let mut part = Vec::new();
            (&source).take(part_bytes).read_to_end(&mut part).map_err(unreadable)?;
            sending.push(upload.put_part(part.into()));
            if sending.len() == AT_ONCE {
                sending.try_next().await.map_err(failed)?;
            }
        }
        sending.try_collect().await.map_err(failed)
    }

    /// S3 changes one object at a time, so `_SUCCESS` is away until all have changed.
    async fn complete(&mut self, replaced: &[PathBuf]) -> Result<()> {
        let (store, success) = (&self.bucket.store, self.path(Path::new(SUCCESS))?);
        let failed = |error| self.bucket.error("write", &self.key, error);
        let replaced = replaced.iter().map(|file| self.path(file)).collect::<Result<Vec<_>>>()?;
        if !self.saving.is_one_file {
            store.delete(&success).await.map_err(failed)?;
        }
        let completions: Vec<_> = self.open.iter_mut().map(|upload| upload.complete()).collect();
        if let Err(error) =
            futures::stream::iter(completions).buffer_unordered(AT_ONCE).try_collect::<Vec<_>>().await
        {
            // Parts have names of their own, so taking them back leaves the old data.
            for file in self.written.files.iter().filter(|_| !self.saving.is_one_file) {
                let _ = store.delete(&self.path(file)?).await;
            }
            return Err(failed(error));
        }
        self.open.clear();
        store
            .delete_stream(futures::stream::iter(replaced).map(Ok).boxed())
            .try_collect::<Vec<_>>()
            .await
            .map_err(failed)?;
        if !self.saving.is_one_file {
            store.put(&success, PutPayload::new()).await.map_err(failed)?;
        }
        Ok(())
    }
}

impl Staged for Uploads {
    fn commit(mut self: Box<Self>) -> Result<Committed> {
        let bucket = self.bucket.clone();
        let existing = match self.saving.needs_listing() {
            true => bucket.wait(existing(&bucket, &self.key))?,
            false => Existing::Nothing,
        };
        let Some(replaced) = self.saving.replaced(&existing, &self.written.files)? else {
            return Box::new(Ignored).commit();
        };
        bucket.wait(self.complete(&replaced))?;
        Ok(self.written.committed())
    }
}

impl Drop for Uploads {
    fn drop(&mut self) {
        for mut upload in self.open.drain(..) {
            self.background.spawn(async move { drop(upload.abort().await) });
        }
    }
}
