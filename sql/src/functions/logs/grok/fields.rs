//! The struct that a pattern's captures make.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, StructArray, new_null_array};
use datafusion::arrow::buffer::NullBuffer;
use datafusion::arrow::datatypes::{DataType, Float64Type, Int64Type};
use datafusion::common::Result as RunResult;
use indexmap::IndexMap;

use super::tree::Capture;
use crate::cast::parse;
use crate::error::{Result, SqlError};
use crate::functions::extraction::Reads;
use crate::kernel::{Batch, primitives_from};
use crate::types::{self, STRING};

const MOST_NESTING: usize = 32;

pub enum Layout {
    /// The first of these captures that took part in the match.
    Value(DataType, Vec<usize>),
    Struct(IndexMap<String, Layout>),
}

impl Layout {
    pub fn of(captures: &[Capture]) -> Result<Self> {
        let mut root = Self::Struct(IndexMap::new());
        for at in 0..captures.len() {
            root.add(&path(&captures[at].name)?, at, captures)?;
        }
        Ok(root)
    }

    fn add(&mut self, path: &[&str], at: usize, captures: &[Capture]) -> Result<()> {
        let capture = &captures[at];
        match (self, path) {
            (Self::Struct(fields), [name, rest @ ..]) => {
                let new =
                    if rest.is_empty() { Self::Value(STRING, vec![]) } else { Self::Struct(IndexMap::new()) };
                fields.entry(name.to_string()).or_insert(new).add(rest, at, captures)
            }
            (Self::Value(data_type, sources), []) => {
                // The user's own `port` counts before the one that `%{URI}` brings along.
                sources.insert(sources.partition_point(|other| captures[*other].depth <= capture.depth), at);
                let declared = type_of(capture)?;
                let is_peer = captures[sources[0]].depth == capture.depth;
                if sources[0] == at || (is_peer && (*data_type == STRING || declared == DataType::Float64)) {
                    *data_type = declared;
                }
                Ok(())
            }
            _ => Err(SqlError::new(format!("`{}` makes one field both a value and a struct", capture.name))),
        }
    }

    pub fn data_type(&self) -> DataType {
        match self {
            Self::Value(data_type, _) => data_type.clone(),
            Self::Struct(fields) => {
                types::structure(fields.iter().map(|(name, field)| (name, field.data_type())))
            }
        }
    }

    /// The same fields, of which those that are not read have no captures. It marks the rest as `wanted`.
    pub fn only(&self, reads: Option<&Reads>, wanted: &mut [bool]) -> Self {
        match self {
            Self::Value(data_type, sources) => {
                let sources = if reads.is_some() { sources.clone() } else { vec![] };
                sources.iter().for_each(|at| wanted[*at] = true);
                Self::Value(data_type.clone(), sources)
            }
            Self::Struct(fields) => {
                let fields = fields.iter().map(|(name, field)| {
                    (name.clone(), field.only(reads.and_then(|reads| reads.field(name)), wanted))
                });
                Self::Struct(fields.collect())
            }
        }
    }

    /// `found` has the text of each capture on each row.
    pub fn array(
        &self,
        found: &[Vec<Option<&str>>],
        rows: usize,
        nulls: &Option<NullBuffer>,
    ) -> RunResult<ArrayRef> {
        match self {
            Self::Value(data_type, sources) if sources.is_empty() => Ok(new_null_array(data_type, rows)),
            Self::Value(data_type, sources) => {
                let text = |row: usize| sources.iter().find_map(|capture| found[*capture][row]);
                Ok(match data_type {
                    DataType::Int64 => {
                        Arc::new(primitives_from::<Int64Type>(rows, |row| parse::long(text(row)?)))
                    }
                    DataType::Float64 => Arc::new(primitives_from::<Float64Type>(rows, |row| {
                        parse::double(text(row)?).filter(|x| !x.is_nan())
                    })),
                    _ => Batch { rows, args: vec![] }
                        .write_strings(|row, out| text(row).map(|text| out.push_str(text)))?,
                })
            }
            Self::Struct(fields) => {
                let columns =
                    fields.values().map(|field| field.array(found, rows, nulls)).collect::<RunResult<_>>()?;
                let fields =
                    fields.iter().map(|(name, field)| types::field(name, field.data_type())).collect();
                Ok(Arc::new(StructArray::try_new_with_length(fields, columns, nulls.clone(), rows)?))
            }
        }
    }
}

/// `[source][ip]` names a field of a field.
fn path(name: &str) -> Result<Vec<&str>> {
    let inner = name.strip_prefix('[').and_then(|name| name.strip_suffix(']'));
    let path: Vec<_> = inner.map_or(vec![name], |inner| inner.split("][").collect());
    match path.len() > MOST_NESTING || path.contains(&"") {
        true => Err(SqlError::new(format!("`{name}` must name 1 to {MOST_NESTING} fields"))),
        false => Ok(path),
    }
}

fn type_of(capture: &Capture) -> Result<DataType> {
    match capture.conversion.as_deref() {
        None | Some("string") => Ok(STRING),
        Some("int" | "long") => Ok(DataType::Int64),
        Some("float" | "double") => Ok(DataType::Float64),
        Some(other) => {
            Err(SqlError::new(format!("the capture `{}` has the unknown type `{other}`", capture.name))
                .with_help("write `:int` or `:float`, or nothing for a string".to_owned()))
        }
    }
}
