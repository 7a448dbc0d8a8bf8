//! The `file_input` node.
//!
//! `listing` finds the files and `source` deals them out to the cores. Each format is a `Reader`,
//! except Parquet, which DataFusion scans.

mod csv;
mod data_file;
mod json;
mod lines;
mod listing;
mod offline;
mod parquet;
mod partitions;
mod pieces;
mod reader;
mod schemas;
mod source;
mod stream;
mod text;
mod typed;

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::{Fields, Schema, SchemaRef};
pub use json::{declared_json, read_instant};
use listing::Listing;
use punchline_runtime::{Context, Error, Input, Node, Offline, Properties, Result, Source};
use punchline_sql::formats::Options;
use schemars::JsonSchema;
use serde::Deserialize;
pub use stream::FileStreamInput;

use super::format::Format;
use super::{off_thread, options};

/// Reads [files](files.md#reading): one, a folder, or those that a glob matches.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub struct FileInput {
    /// A local path, or a `file://`, `s3://` or `s3a://` URL. A relative path is looked for in the
    /// working directory, then beside the punchline.
    path: Option<String>,
    /// In place of `path`: the name of a file that the property `spark.files` lists.
    file_name: Option<String>,
    /// By default, what the extension says, or else `csv`.
    format: Option<Format>,
    /// The columns, such as `id BIGINT, name STRING`. By default they come from the files.
    schema: Option<String>,
    /// Spark's [options](files.md#options-for-reading) for the format.
    #[serde(default)]
    options: Properties,
    /// Whether CSV is taken to have a header, and has its types inferred.
    #[serde(skip)]
    reads_headers: bool,
}

const EVERY_OPTION: [&str; 6] =
    [listing::OPTIONS, json::OPTIONS, csv::OPTIONS, text::OPTIONS, schemas::OPTIONS, lines::OPTIONS];

impl Node for FileInput {
    const TYPE: &'static str = "file_input";

    fn home_of(key: &str) -> Option<&'static str> {
        let mut known = EVERY_OPTION.iter().flat_map(|list| list.split_whitespace());
        known.any(|option| option.eq_ignore_ascii_case(key)).then_some("options")
    }
}

/// What a format is opened with.
struct Request {
    listing: Arc<Listing>,
    options: Options,
    /// Without the columns that come from folders.
    declared: Option<Fields>,
    settings: punchline_sql::Settings,
}

#[async_trait]
impl Input for FileInput {
    async fn open(&self, context: &Context) -> Result<Arc<dyn Source>> {
        let (setting, path) = self.path(context)?;
        let (declared, any_options) = (self.declared()?, self.any_options()?);
        let listing = Listing::find(path, &any_options, declared.as_ref(), context).await;
        let listing = listing
            .map_err(|error| if error.setting.is_some() { error } else { error.in_setting(setting) })?;

        let named = || Format::of(path).or_else(|| Format::of(&listing.files.first()?.name));
        let format = self.format.or_else(named).unwrap_or(Format::Csv);
        let mut given = self.options.clone();
        if self.reads_headers && format == Format::Csv {
            given.0.extend(["header", "inferSchema"].map(|name| (name.to_owned(), "true".to_owned())));
        }
        read(listing, format, &given, declared, context).await
    }

    async fn open_offline(&self, context: &Context) -> Result<Offline> {
        self.look(context).await
    }

    fn declared_columns(&self, _: &Context) -> Option<SchemaRef> {
        Some(Arc::new(Schema::new(self.declared().ok()??)))
    }
}

async fn read(
    listing: Listing,
    format: Format,
    given: &Properties,
    declared: Option<Fields>,
    context: &Context,
) -> Result<Arc<dyn Source>> {
    let own = match format {
        Format::Json => [json::OPTIONS, lines::OPTIONS],
        Format::Csv => [csv::OPTIONS, lines::OPTIONS],
        Format::Text => [text::OPTIONS, lines::OPTIONS],
        _ => [schemas::OPTIONS, ""],
    };
    let is_stored = |name: &str| listing.partitions.position(name).is_none();
    let request = Request {
        options: options(given, &[listing::OPTIONS, own[0], own[1]])?,
        declared: declared
            .map(|columns| columns.iter().filter(|column| is_stored(column.name())).cloned().collect()),
        settings: context.sql.clone(),
        listing: Arc::new(listing),
    };
    if format == Format::Parquet {
        return parquet::open(request, &context.session).await;
    }
    off_thread(move || {
        let reader = match format {
            Format::Json => json::open(&request)?,
            Format::Csv => csv::open(&request)?,
            Format::Text => text::open(&request)?,
            _ => typed::open(format, &request)?,
        };
        Ok(source::Files::over(request.listing, reader))
    })
    .await
}

impl FileInput {
    /// The files at `path`, with the settings that suit most of those that people have.
    pub fn with_headers(path: String) -> Self {
        Self { path: Some(path), reads_headers: true, ..Self::default() }
    }

    fn declared(&self) -> Result<Option<Fields>> {
        let parse = |ddl: &String| {
            punchline_sql::parse_columns(ddl).map_err(|error| Error::in_sql(error, ddl).in_setting("schema"))
        };
        self.schema.as_ref().map(parse).transpose()
    }

    /// The options, before the format is known.
    fn any_options(&self) -> Result<Options> {
        options(&self.options, &EVERY_OPTION)
    }

    /// The setting that gives the path, and the path.
    fn path<'a>(&'a self, context: &'a Context) -> Result<(&'static str, &'a str)> {
        match (&self.path, &self.file_name) {
            (Some(path), None) => Ok(("path", path)),
            (None, Some(name)) => {
                Ok(("file_name", listed_file(name, context).map_err(|error| error.in_setting("file_name"))?))
            }
            _ => Err(Error::new("set exactly one of `path` and `file_name`")),
        }
    }
}

/// The entry of `spark.files` for `name`. `path#name` gives a file another name.
fn listed_file<'a>(name: &str, context: &'a Context) -> Result<&'a str> {
    let entries =
        context.properties.0.get("spark.files").map_or("", String::as_str).split(',').map(str::trim);
    let entries = entries.filter(|entry| !entry.is_empty());
    let named = entries
        .map(|entry| entry.split_once('#').unwrap_or((entry, entry.rsplit('/').next().unwrap_or(entry))));
    let found = named.clone().find(|(path, listed)| *listed == name || *path == name);
    found.map(|(path, _)| path).ok_or_else(|| {
        let nearest = punchline_sql::suggest(name, named.map(|(_, listed)| listed));
        Error::new(format!("`spark.files` does not list `{name}`")).with_help(
            nearest
                .unwrap_or("add it to `spark.files` in the punchline's `settings`, or use `path`".to_owned()),
        )
    })
}
