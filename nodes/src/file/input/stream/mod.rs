//! The `file_stream_input` node. Each epoch is a `file_input` of the files that are new.

mod arrivals;
mod columns;
mod extent;

use std::collections::HashSet;
use std::sync::Arc;

use arrivals::Arrivals;
use async_trait::async_trait;
use datafusion::arrow::datatypes::{Fields, SchemaRef};
use punchline_runtime::{
    Advance, Context, Error, Feed, Input, News, Node, Offline, Position, Properties, REJECTED_PREFIX, Result,
    Source, Start, StreamInput,
};
use punchline_sql::types;
use schemars::JsonSchema;
use serde::Deserialize;

use super::FileInput;
use super::lines::Mode;
use super::listing::{Found, Listing};
use crate::file::format::Format;
use crate::file::wrong_option;

const FILES_AN_EPOCH: &str = "maxFilesPerTrigger";

/// Reads the [files that arrive](streams.md#files) in a folder, oldest first, and makes the punchline a
/// stream. The option `maxFilesPerTrigger` bounds an epoch.
#[derive(Deserialize, JsonSchema)]
pub struct FileStreamInput(FileInput);

impl Node for FileStreamInput {
    const TYPE: &'static str = "file_stream_input";

    fn home_of(key: &str) -> Option<&'static str> {
        FileInput::home_of(key).or(key.eq_ignore_ascii_case(FILES_AN_EPOCH).then_some("options"))
    }
}

impl FileStreamInput {
    /// The settings for one epoch, and the most files in it.
    fn settings(&self) -> Result<(FileInput, usize)> {
        let mut input = self.0.clone();
        let most = input.options.0.keys().position(|name| name.eq_ignore_ascii_case(FILES_AN_EPOCH));
        let most = most.and_then(|at| input.options.0.shift_remove_index(at));
        let most =
            most.map_or(Some(usize::MAX), |(_, text)| text.trim().parse().ok().filter(|most| *most > 0));
        Ok((input, most.ok_or_else(|| wrong_option(FILES_AN_EPOCH, "a whole number, 1 or more"))?))
    }
}

#[async_trait]
impl Input for FileStreamInput {
    async fn open(&self, context: &Context) -> Result<Arc<dyn Source>> {
        self.settings()?.0.open(context).await
    }

    async fn open_offline(&self, context: &Context) -> Result<Offline> {
        self.settings()?.0.open_offline(context).await
    }

    fn declared_columns(&self, context: &Context) -> Option<SchemaRef> {
        self.0.declared_columns(context)
    }

    fn rejected_columns(&self) -> Option<Fields> {
        Some(["value", "file", "reason"].map(|name| types::field(name, types::STRING)).into())
    }

    fn as_stream(&self) -> Option<&dyn StreamInput> {
        Some(self)
    }
}

#[async_trait]
impl StreamInput for FileStreamInput {
    fn origin(&self) -> String {
        let path = self.0.path.as_deref().or(self.0.file_name.as_deref()).unwrap_or_default();
        format!("the files of {}", crate::file::location::without_credentials(path).trim_end_matches('/'))
    }

    async fn follow(&self, start: Start<'_>, context: &Context) -> Result<Box<dyn Feed>> {
        let (input, most_files) = self.settings()?;
        let (setting, path) = input.path(context)?;
        let arrivals =
            Arrivals::watch(path, input.format, input.any_options()?, most_files, &start, context).await;
        let arrivals = arrivals
            .map_err(|error| if error.setting.is_some() { error } else { error.in_setting(setting) })?;
        let remembered = start.columns.map(punchline_sql::parse_columns).transpose()?;
        let mut files = Files {
            path: path.to_owned(),
            columns: input.declared()?.or(remembered),
            surveyed: HashSet::new(),
            takes_rejected: start.takes_rejected,
            context: context.clone(),
            arrivals,
            input,
        };
        // A column that a statement names may be in any of the files that are there.
        if files.columns.is_none() {
            let waiting = files.arrivals.waiting();
            files.survey(&waiting).await?;
            files.surveyed = waiting.into_iter().map(|(file, _)| file.name).collect();
        }
        Ok(Box::new(files))
    }
}

struct Files {
    input: FileInput,
    path: String,
    arrivals: Arrivals,
    /// Declared, or else what the files so far have had.
    columns: Option<Fields>,
    /// Files that `columns` holds, and that have not been read yet.
    surveyed: HashSet<String>,
    takes_rejected: bool,
    context: Context,
}

impl Files {
    fn format(&self, files: &[Found]) -> Option<Format> {
        let first = || files.first().map(|(file, _)| Format::of(&file.name).unwrap_or(Format::Csv));
        self.input.format.or(Format::of(&self.path)).or_else(first)
    }

    fn has_rejected(&self, format: Format) -> bool {
        self.takes_rejected && matches!(format, Format::Json | Format::Csv)
    }

    fn options_with(&self, more: &[(&str, &str)]) -> Properties {
        let mut options = self.input.options.clone();
        options.0.retain(|name, _| !more.iter().any(|(other, _)| other.eq_ignore_ascii_case(name)));
        options.0.extend(more.iter().map(|(name, value)| ((*name).to_owned(), (*value).to_owned())));
        options
    }

    /// Widens the inferred columns to hold those of `files`.
    async fn survey(&mut self, files: &[Found]) -> Result<()> {
        let Some(format) = self.format(files).filter(|_| !files.is_empty() && self.input.schema.is_none())
        else {
            return Ok(());
        };
        // Fields go to the columns of a CSV file by position, so those cannot change.
        if self.columns.is_some() && matches!(format, Format::Csv | Format::Text) {
            return Ok(());
        }
        let options =
            self.options_with(if self.has_rejected(format) { &[("mode", "DROPMALFORMED")] } else { &[] });
        let listing = Listing::of(files.to_vec(), self.columns.as_ref(), &self.context.sql)?;
        let surveyed = async {
            let sampled = super::read(listing, format, &options, None, &self.context).await?;
            Ok(sampled.widen_ahead().await?.unwrap_or(sampled).schema())
        };
        let found = surveyed.await.map_err(|error| self.explain(error))?;
        let wider = columns::widened(&self.columns.take().unwrap_or_default(), found.fields());
        self.columns = Some(wider).filter(|columns| !columns.is_empty());
        Ok(())
    }
}

#[async_trait]
impl Feed for Files {
    async fn poll(&mut self, position: &Position) -> Result<News> {
        self.arrivals.poll(position, &self.context).await
    }

    async fn read(&mut self, position: &Position, advance: &Advance) -> Result<Arc<dyn Source>> {
        let files = self.arrivals.files_of(position, advance, &self.context).await?;
        let unseen: Vec<Found> =
            files.iter().filter(|(file, _)| !self.surveyed.remove(&file.name)).cloned().collect();
        self.survey(&unseen).await?;
        // With no file to tell the format, there is none to read either.
        let (format, mut options) = match self.format(&files).filter(|_| self.columns.is_some()) {
            Some(format) => (format, self.input.options.clone()),
            None => (Format::Json, Properties::default()),
        };
        let (mut columns, listing) =
            (self.columns.clone(), Listing::of(files, self.columns.as_ref(), &self.context.sql));
        let mut listing = listing?;
        if let Some(columns) = columns.as_mut().filter(|_| self.has_rejected(format)) {
            let (value, names) =
                (format!("{REJECTED_PREFIX}value"), listing.files.iter().map(|file| file.name.as_str()));
            if !listing.files.is_empty() {
                options = self.options_with(&[("mode", "PERMISSIVE"), ("columnNameOfCorruptRecord", &value)]);
            }
            let reasons = std::iter::repeat_n("malformed, or not of the schema's types", listing.files.len());
            listing.partitions.add(&format!("{REJECTED_PREFIX}file"), names)?;
            listing.partitions.add(&format!("{REJECTED_PREFIX}reason"), reasons)?;
            *columns = [&columns[..], &[types::field(value, types::STRING)]].concat().into();
        }
        super::read(listing, format, &options, columns, &self.context).await
    }

    fn columns(&self) -> Option<String> {
        self.columns.as_ref().filter(|_| self.input.schema.is_none()).map(columns::to_ddl)
    }

    fn explain(&self, error: Error) -> Error {
        const REMEDY: &str = "to go on past bad records, publish a stream called `rejected`, which gets them";
        let help = error.help.as_ref().map(|help| help.replace(Mode::HELP, REMEDY));
        error.with_help(help)
    }
}
