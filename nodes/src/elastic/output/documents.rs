//! Rows as documents, each with its index, id and routing.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringArray, StructArray};
use datafusion::arrow::datatypes::{DataType, Schema};
use punchline_runtime::{Error, Result};
use punchline_sql::cast::cast_array;
use punchline_sql::formats::{Format, JsonWriter, Options};
use punchline_sql::{Settings, suggest, types};

use super::index::Index;
use crate::elastic::client::check_index_name;

/// One longer id makes the server refuse the whole request.
const MAX_ID_BYTES: usize = 512;
/// The server refuses a document that has one of these.
const RESERVED: [&str; 4] = ["_id", "_index", "_routing", "_source"];

/// What each column is for, by position.
pub struct Roles {
    pub id: Option<usize>,
    pub routing: Option<usize>,
    pub index: Option<usize>,
    pub source: Option<usize>,
    /// Those that make the document, unless `source` is it.
    pub fields: Vec<usize>,
}

fn find(schema: &Schema, name: &str) -> Result<usize> {
    let names = || schema.fields().iter().map(|field| field.name());
    let found = names()
        .position(|own| own == name)
        .or_else(|| names().position(|own| own.eq_ignore_ascii_case(name)));
    found.ok_or_else(|| {
        Error::new(format!("the dataset has no column `{name}`")).with_help(suggest(name, names()))
    })
}

/// The position of a column that must hold single values.
pub fn find_value(schema: &Schema, name: &str) -> Result<usize> {
    let at = find(schema, name)?;
    match schema.field(at).data_type() {
        nested if nested.is_nested() => {
            Err(Error::new(format!("`{name}` is a {}, and not one value", types::name(nested))))
        }
        _ => Ok(at),
    }
}

pub fn as_text(values: &ArrayRef, settings: &Settings) -> Result<StringArray> {
    Ok(cast_array(values, &DataType::Utf8, settings)?.as_string().clone())
}

impl Roles {
    pub fn with_fields(mut self, schema: &Schema, listed: Option<&[String]>) -> Result<Self> {
        let name = |at: &usize| schema.field(*at).name().as_str();
        let is_only_metadata = |at: &usize| {
            RESERVED.contains(&name(at)) && [self.id, self.routing, self.index].contains(&Some(*at))
        };
        self.fields = match listed {
            _ if self.source.is_some() => Vec::new(),
            Some(names) => names
                .iter()
                .map(|name| find(schema, name).map_err(|error| error.in_setting("output_columns")))
                .collect::<Result<_>>()?,
            None => (0..schema.fields().len()).filter(|at| !is_only_metadata(at)).collect(),
        };
        let mut seen = HashSet::new();
        for name in self.fields.iter().map(name) {
            if RESERVED.contains(&name) {
                let help =
                    "rename it, or use it as `id_column`, `routing_column`, `source_column` or the `index`";
                return Err(
                    Error::new(format!("a document cannot have a field `{name}`")).with_help(help.to_owned())
                );
            }
            if !seen.insert(name) {
                return Err(Error::new(format!("a document cannot have two fields named `{name}`")));
            }
        }
        Ok(self)
    }
}

pub struct Encoder {
    roles: Roles,
    index: Index,
    /// With one, a row's id is this and the row's position.
    id_prefix: Option<String>,
    encoded: usize,
    json: JsonWriter,
    settings: Settings,
}

/// The documents of one batch.
pub struct Documents {
    pub rows: RecordBatch,
    indices: StringArray,
    ids: Option<StringArray>,
    routings: Option<StringArray>,
    sources: StringArray,
}

#[derive(Clone)]
pub struct Document {
    pub batch: Arc<Documents>,
    pub row: usize,
}

impl Encoder {
    pub fn new(roles: Roles, index: &Index, id_prefix: Option<String>, settings: &Settings) -> Result<Self> {
        // Spark's own patterns would drop the microseconds.
        let options = [
            ("timestampFormat", "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX"),
            ("timestampNTZFormat", "yyyy-MM-dd'T'HH:mm:ss.SSSSSS"),
            ("timeZone", "UTC"),
        ];
        let options =
            Options::new(Format::Json, options.map(|(name, value)| (name.to_owned(), value.to_owned())))?;
        let modern = Settings { time_parser: punchline_sql::TimeParser::Corrected, ..settings.clone() };
        Ok(Self {
            roles,
            index: index.clone(),
            id_prefix,
            encoded: 0,
            json: JsonWriter::new(&options, &modern)?,
            settings: modern,
        })
    }

    /// The index of every row, if that is known beforehand.
    pub fn fixed_index(&self) -> Result<Option<String>> {
        let name = || Ok(self.index.names(None, 1, &self.settings)?.value(0).to_owned());
        self.roles.index.is_none().then(name).transpose()
    }

    pub fn encode(&mut self, rows: RecordBatch) -> Result<impl Iterator<Item = Document> + use<>> {
        let positions = self.encoded..self.encoded + rows.num_rows();
        self.encoded = positions.end;
        let own_ids = (self.id_prefix.as_ref())
            .map(|prefix| StringArray::from_iter_values(positions.map(|at| format!("{prefix}-{at}"))));
        let text = |at: Option<usize>| at.map(|at| as_text(rows.column(at), &self.settings)).transpose();
        let sources = match text(self.roles.source)? {
            Some(sources) => sources,
            None => self
                .json
                .write(&(Arc::new(StructArray::from(rows.project(&self.roles.fields)?)) as ArrayRef))?,
        };
        let batch = Arc::new(Documents {
            indices: self.index.names(
                self.roles.index.map(|at| rows.column(at)),
                rows.num_rows(),
                &self.settings,
            )?,
            ids: text(self.roles.id)?.or(own_ids),
            routings: text(self.roles.routing)?,
            sources,
            rows,
        });
        Ok((0..batch.rows.num_rows()).map(move |row| Document { batch: Arc::clone(&batch), row }))
    }
}

impl Document {
    fn text<'a>(&self, column: Option<&'a StringArray>) -> Option<&'a str> {
        column.filter(|column| column.is_valid(self.row)).map(|column| column.value(self.row))
    }

    pub fn index(&self) -> &str {
        self.batch.indices.value(self.row)
    }

    pub fn id(&self) -> Option<&str> {
        self.text(self.batch.ids.as_ref())
    }

    pub fn routing(&self) -> Option<&str> {
        self.text(self.batch.routings.as_ref())
    }

    pub fn source(&self) -> &str {
        self.batch.sources.value(self.row)
    }

    /// Whether a bulk request, which is made of lines, would not keep its bytes.
    pub fn spans_lines(&self) -> bool {
        memchr::memchr(b'\n', self.source().as_bytes()).is_some() || self.source().ends_with('\r')
    }

    /// Why it must not be sent.
    pub fn fault(&self) -> Option<String> {
        let fault = match self.id() {
            None if self.batch.ids.is_some() => "its id is NULL",
            Some("") => "its id is empty",
            Some(id) if id.len() > MAX_ID_BYTES => "its id is longer than 512 bytes",
            Some("." | "..") if self.spans_lines() => "a document of several lines cannot have an id of dots",
            _ if self.batch.indices.is_null(self.row) => {
                "the column that names its index is NULL, or is not a time"
            }
            _ if self.batch.sources.is_null(self.row) => "its source is NULL",
            _ if !self.source().trim_start().starts_with(['{', '/']) => "its source is not a JSON object",
            _ => return check_index_name(self.index()).err().map(|error| error.to_string()),
        };
        Some(fault.to_owned())
    }
}
