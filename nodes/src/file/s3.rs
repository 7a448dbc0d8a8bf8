//! A bucket of S3, or of a server like it.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bytes::{Buf, Bytes};
use datafusion::execution::object_store::ObjectStoreUrl;
use futures::{StreamExt, TryStreamExt};
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Key};
use object_store::path::Path;
use object_store::{GetOptions, ObjectMeta, ObjectStore, RetryConfig};
use punchline_runtime::{Context, Error, Result};
use tokio::runtime::Handle;

#[derive(Clone)]
pub struct Bucket {
    pub store: Arc<dyn ObjectStore>,
    pub url: ObjectStoreUrl,
    runtime: Handle,
}

impl std::fmt::Debug for Bucket {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.url.as_str())
    }
}

impl Bucket {
    /// Hadoop's `fs.s3a.*` properties come before the `AWS_*` variables. Nothing is sent yet.
    pub fn open(name: &str, context: &Context) -> Result<Self> {
        if name.contains('@') {
            let help = "set `fs.s3a.access.key` and `fs.s3a.secret.key`, or the AWS variables".to_owned();
            return Err(Error::new("an S3 path cannot hold credentials").with_help(help));
        }
        let property = |key: &str| {
            let spellings = [format!("fs.s3a.bucket.{name}.{key}"), format!("fs.s3a.{key}")];
            let get = |key: &str| context.properties.0.get(key).filter(|value| !value.is_empty());
            spellings.iter().find_map(|key| get(&format!("spark.hadoop.{key}")).or(get(key)))
        };
        let is =
            |key: &str, value: &str| property(key).is_some_and(|given| given.eq_ignore_ascii_case(value));
        let retries =
            RetryConfig { max_retries: 5, retry_timeout: Duration::from_secs(60), ..RetryConfig::default() };
        let mut builder =
            AmazonS3Builder::from_env().with_bucket_name(name).with_retry(retries).with_allow_http(true);
        let keys = [
            ("access.key", Key::AccessKeyId),
            ("secret.key", Key::SecretAccessKey),
            ("session.token", Key::Token),
            ("endpoint.region", Key::Region),
        ];
        for (name, key) in keys {
            if let Some(value) = property(name) {
                builder = builder.with_config(key, value);
            }
        }
        if let Some(endpoint) = property("endpoint") {
            let scheme = if is("connection.ssl.enabled", "false") { "http" } else { "https" };
            let url =
                if endpoint.contains("://") { endpoint.clone() } else { format!("{scheme}://{endpoint}") };
            url::Url::parse(&url)
                .map_err(|error| Error::new(format!("`fs.s3a.endpoint` is not a URL: {error}")))?;
            builder = builder.with_config(Key::S3Endpoint, url);
        }
        if property("aws.credentials.provider")
            .is_some_and(|class| class.ends_with("AnonymousAWSCredentialsProvider"))
        {
            builder = builder.with_skip_signature(true);
        }
        let store: Arc<dyn ObjectStore> = Arc::new(builder.build().map_err(Error::new)?);
        let url = ObjectStoreUrl::parse(format!("s3://{name}"))?;
        context.session.runtime_env().register_object_store(url.as_ref(), Arc::clone(&store));
        Ok(Self { store, url, runtime: Handle::current() })
    }

    /// The URL of `key`, for messages.
    pub fn name(&self, key: impl AsRef<str>) -> String {
        format!("{}{}", self.url, key.as_ref())
    }

    pub fn error(&self, doing: &str, key: impl AsRef<str>, cause: impl std::fmt::Display) -> Error {
        // The library has errors of their own for what is missing or forbidden.
        let is_outage = cause.to_string().starts_with("Generic S3 error");
        Error::new(format!("cannot {doing} {}: {cause}", self.name(key))).passing_if(is_outage)
    }

    /// `key` as the library takes it, with no character escaped.
    pub fn path(&self, key: &str) -> Result<Path> {
        Path::parse(key).map_err(|error| self.error("use", key, error))
    }

    /// Every object under the folder `key`.
    pub async fn list(&self, key: &str) -> Result<Vec<ObjectMeta>> {
        let objects = self.store.list(Some(&self.path(key)?)).try_collect();
        objects.await.map_err(|error| self.error("list", key, error))
    }

    /// Waits for a request, from code that is not async.
    pub fn wait<T>(&self, request: impl Future<Output = T>) -> T {
        tokio::task::block_in_place(|| self.runtime.block_on(request))
    }

    /// Reads a range in pieces, a few ahead. It fails if the object is replaced meanwhile.
    pub fn reader(&self, object: &ObjectMeta, range: Range<u64>) -> impl Read + Send + use<> {
        // The first is small, as callers often want only the start.
        const FIRST_BYTES: u64 = 256 << 10;
        const LATER_BYTES: u64 = 8 << 20;
        const AHEAD: usize = 3;
        let (store, object, runtime) = (Arc::clone(&self.store), object.clone(), self.runtime.clone());
        let fetch = move |range: Range<u64>| {
            let (store, location) = (Arc::clone(&store), object.location.clone());
            let options = GetOptions::new().with_range(Some(range)).with_if_match(object.e_tag.clone());
            let task = runtime.spawn(async move { store.get_opts(&location, options).await?.bytes().await });
            async move { task.await?.map_err(io::Error::other) }
        };
        let (second, end) = ((range.start + FIRST_BYTES).min(range.end), range.end);
        let first = Some(range.start..second).filter(|first| !first.is_empty());
        let later = (second..end)
            .step_by(LATER_BYTES as usize)
            .map(move |start| start..(start + LATER_BYTES).min(end));
        let later = futures::stream::iter(later).map(fetch.clone()).buffered(AHEAD);
        let pieces = futures::stream::iter(first).then(fetch).chain(later).boxed();
        Download { bucket: self.clone(), pieces, piece: Bytes::new() }
    }
}

struct Download {
    bucket: Bucket,
    pieces: futures::stream::BoxStream<'static, io::Result<Bytes>>,
    piece: Bytes,
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.piece.is_empty() {
            self.piece = self.bucket.wait(self.pieces.try_next())?.unwrap_or_default();
        }
        (&mut self.piece).reader().read(buffer)
    }
}
