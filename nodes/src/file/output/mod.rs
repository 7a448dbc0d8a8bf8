//! The `file_output` node.
//!
//! Rows are encoded into a hidden folder (`parts`, `staging`). When the whole run has succeeded,
//! `saving` says what they replace, and `local` or `upload` puts them in its place.

mod columnar;
mod encoding;
mod lines;
mod local;
mod orc;
mod parquet;
mod parts;
mod saving;
mod single;
mod staging;
mod upload;

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use encoding::Encoding;
use punchline_runtime::{Committed, Context, Error, Label, Node, Output, Properties, Result, Rows, Staged};
use punchline_sql::Table;
pub use saving::SaveMode;
use saving::{Existing, Saving};
use schemars::JsonSchema;
use serde::Deserialize;
pub use single::{ParquetFile, Replacement};
use staging::Staging;

use super::format::Format;
use super::location::Location;
use super::{choice, options};

/// Writes [files](files.md#writing). They appear only when the whole run has succeeded.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FileOutput {
    /// A local path, or a `file://`, `s3://` or `s3a://` URL. With an extension it is one file, and
    /// without one a folder of parts.
    path: String,
    /// By default, what the extension says, or else `csv`.
    format: Option<Format>,
    /// What to do when the path exists.
    #[serde(default)]
    save_mode: SaveMode,
    /// Columns whose values name subfolders, as in `day=2024-06-01`.
    #[serde(default)]
    partition_by: Vec<String>,
    /// Spark's [options](files.md#options-for-writing) for the format.
    #[serde(default)]
    options: Properties,
    #[serde(skip)]
    checked: OnceLock<Target>,
}

/// What the settings come to.
struct Target {
    location: Location,
    encoding: Encoding,
    saving: Saving,
    /// Whether it had data when the run began.
    exists: bool,
}

impl Node for FileOutput {
    const TYPE: &'static str = "file_output";

    fn home_of(key: &str) -> Option<&'static str> {
        let lists = [Format::Csv, Format::Json, Format::Parquet].map(encoding::options);
        let mut known = lists.iter().flat_map(|list| list.split_whitespace());
        known.any(|option| option.eq_ignore_ascii_case(key)).then_some("options")
    }
}

impl FileOutput {
    fn resolve(&self, context: &Context) -> Result<Target> {
        let (location, existing) = match Location::parse(&self.path, context)? {
            Location::Local(path) => {
                let path = local::resolve(&path)?;
                (Location::Local(path.clone()), local::existing(&path)?)
            }
            remote if context.is_offline => (remote, Existing::Nothing),
            Location::S3(bucket, key) => {
                (Location::S3(bucket.clone(), key.clone()), bucket.wait(upload::existing(&bucket, &key))?)
            }
        };
        // Spark makes folders such as `out.parquet`, and its readers go on expecting them.
        let is_one_file = has_extension(&self.path) && !matches!(existing, Existing::Folder(_));
        let format = self.format.or(Format::of(self.path.trim_end_matches('/'))).unwrap_or(Format::Csv);
        let options = options(&self.options, &["partitionOverwriteMode", encoding::options(format)]);
        let by_property = context.properties.0.get("spark.sql.sources.partitionOverwriteMode");
        let is_epoch = context.label.as_ref().is_some_and(Label::is_epoch);
        if is_epoch && is_one_file {
            return Err(Error::new(format!(
                "a stream adds files to a folder, and {} is one file",
                self.path
            ))
            .with_help(saving::AS_FOLDER.to_owned()));
        }
        let mode = match &context.label {
            Some(label) => self.save_mode.under(label, &self.path, !existing.is_nothing())?,
            None => self.save_mode,
        };
        let modes = [("static", true), ("dynamic", false)];
        let by_option =
            options.as_ref().map_or(Ok(None), |given| choice(given, "partitionOverwriteMode", &modes))?;
        let saving = Saving {
            name: self.path.clone(),
            mode,
            is_epoch,
            step: None,
            format,
            is_one_file,
            partition_by: self.partition_by.clone(),
            is_static: by_option
                .unwrap_or(by_property.is_some_and(|mode| mode.eq_ignore_ascii_case("static"))),
        };
        let name = is_one_file.then_some(&self.path);
        let encoding = options.and_then(|options| Encoding::new(format, name, options, &context.sql));
        Error::any(saving.check(&existing).err().into_iter().chain(encoding.as_ref().err().cloned()))?;
        Ok(Target { location, encoding: encoding?, saving, exists: !existing.is_nothing() })
    }

    fn checked(&self) -> Result<&Target> {
        self.checked.get().ok_or_else(|| Error::new("the output was not checked"))
    }
}

pub fn require_one_dataset(node_type: &str, subscriptions: usize) -> Result<()> {
    if subscriptions <= 1 {
        return Ok(());
    }
    let help = "join the datasets with UNION ALL in a `sql` node, or add an output".to_owned();
    Err(Error::new(format!("`{node_type}` writes one dataset")).with_help(help).in_setting("subscribe"))
}

/// The end of a date, as in `logs-2024.06.01`, is none.
fn has_extension(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path).trim_start_matches('.');
    let is_bucket =
        path.split_once("://").is_some_and(|(scheme, rest)| scheme != "file" && !rest.contains('/'));
    !is_bucket
        && name.rsplit_once('.').is_some_and(|(_, extension)| extension.chars().any(char::is_alphabetic))
}

#[async_trait]
impl Output for FileOutput {
    fn check(&self, subscriptions: usize, context: &Context) -> Result<()> {
        require_one_dataset(Self::TYPE, subscriptions)?;
        let target = self
            .resolve(context)
            .map_err(|error| if error.setting.is_some() { error } else { error.in_setting("path") })?;
        self.checked.get_or_init(|| target);
        Ok(())
    }

    fn is_remote(&self) -> bool {
        self.checked.get().is_some_and(|target| matches!(target.location, Location::S3(..)))
    }

    fn target(&self) -> Option<String> {
        match &self.checked.get().filter(|_| self.save_mode != SaveMode::Append)?.location {
            Location::Local(path) => Some(path.display().to_string()),
            Location::S3(bucket, key) => Some(bucket.name(key)),
        }
    }

    fn replaces_data(&self) -> bool {
        self.save_mode == SaveMode::Overwrite && self.checked.get().is_some_and(|target| target.exists)
    }

    fn plan(&self, dataset: Table) -> Result<Table> {
        let layout = parts::Layout::new(&dataset.schema(), &self.partition_by)?;
        self.checked()?.encoding.check(&layout.stored)?;
        Ok(dataset)
    }

    async fn stage(&self, rows: Rows, context: &Context) -> Result<Box<dyn Staged>> {
        let Target { location, encoding, saving, exists } = self.checked()?;
        if *exists && saving.mode == SaveMode::Ignore {
            return Ok(Box::new(saving::Ignored));
        }
        if let Some(label) = context.label.as_ref().filter(|_| !exists) {
            label.claim(&self.path)?;
        }
        let saving = &Saving { step: rows.step.clone(), ..saving.clone() };
        let staging = Arc::new(match location {
            Location::Local(path) => Staging::near(path)?,
            Location::S3(..) => Staging::inside(&std::env::temp_dir())?,
        });
        let written = match saving.is_one_file {
            true => parts::write_one(rows, encoding, &staging).await?,
            false => {
                // An empty part tells the columns, which a folder that is added to already does.
                let is_added_to = saving.is_epoch || (*exists && saving.mode == SaveMode::Append);
                let needs_part = self.partition_by.is_empty() && !is_added_to;
                parts::write_many(rows, &self.partition_by, needs_part, encoding, &staging, &context.sql)
                    .await?
            }
        };
        Ok(match location {
            Location::Local(path) => {
                Box::new(local::Pending { path: path.clone(), saving: saving.clone(), staging, written })
            }
            Location::S3(bucket, key) => {
                Box::new(upload::start(bucket, key, saving, &staging, written, context).await?)
            }
        })
    }
}

/// Complete files in a [`Staging`].
#[derive(Default)]
struct Written {
    /// Relative to [`Staging::data`]. The empty path when that is itself the one file.
    files: Vec<PathBuf>,
    rows: u64,
}

impl Written {
    fn committed(&self) -> Committed {
        Committed { rows: self.rows, note: None }
    }
}
