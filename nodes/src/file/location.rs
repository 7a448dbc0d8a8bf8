//! What a `path` setting points at.

use std::path::PathBuf;

use punchline_runtime::{Context, Error, Result};

use super::s3::Bucket;

#[derive(Debug, Clone)]
pub enum Location {
    Local(PathBuf),
    /// With a key that has no slash at either end.
    S3(Bucket, String),
}

impl Location {
    pub fn parse(path: &str, context: &Context) -> Result<Self> {
        let Some((scheme, rest)) = path.split_once("://") else {
            return Self::local(path.strip_prefix("file:").unwrap_or(path));
        };
        match scheme.to_lowercase().as_str() {
            "file" => Self::local(
                rest.strip_prefix("localhost").filter(|rest| rest.starts_with('/')).unwrap_or(rest),
            ),
            "s3" | "s3a" | "s3n" => {
                let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
                Ok(Self::S3(Bucket::open(bucket, context)?, key.trim_matches('/').to_owned()))
            }
            other => Err(Error::new(format!("{other}:// paths are not supported"))
                .with_help("use a local path, file://, s3:// or s3a://".to_owned())),
        }
    }

    fn local(path: &str) -> Result<Self> {
        if path.is_empty() { Err(Error::new("the path is empty")) } else { Ok(Self::Local(path.into())) }
    }
}

/// `path` as a message may show it.
pub fn without_credentials(path: &str) -> &str {
    if path.contains("://") { path.rsplit('@').next().unwrap_or(path) } else { path }
}
