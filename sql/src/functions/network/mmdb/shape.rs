//! Finds the type that fits every record of a database.

use datafusion::arrow::datatypes::DataType;
use indexmap::IndexMap;

use super::record::Value;
use crate::types::{self, STRING};

const MOST_NESTING: usize = 32;
/// An object with more keys than this, over all records, uses them as data.
const MOST_FIELDS: usize = 1000;

pub enum Shape {
    /// No value has been seen.
    Unknown,
    /// Values of different kinds make a string.
    Plain(DataType),
    Array(Box<Shape>),
    Struct(IndexMap<String, Shape>),
}

impl Shape {
    pub fn widen(&mut self, value: &Value, depth: usize) -> Result<(), String> {
        use DataType::{Binary, Boolean, Float64, Int64};
        if depth > MOST_NESTING {
            return Err(format!("a record is nested over {MOST_NESTING} deep"));
        }
        if let Self::Unknown = self {
            *self = match value {
                Value::Boolean(_) => Self::Plain(Boolean),
                Value::Integer(_) => Self::Plain(Int64),
                Value::Float(_) => Self::Plain(Float64),
                Value::Bytes(_) => Self::Plain(Binary),
                Value::Text(_) | Value::Huge(_) => Self::Plain(STRING),
                Value::Array(_) => Self::Array(Box::new(Self::Unknown)),
                Value::Object(_) => Self::Struct(IndexMap::new()),
            };
        }
        match (&mut *self, value) {
            (Self::Plain(Boolean), Value::Boolean(_))
            | (Self::Plain(Int64 | Float64), Value::Integer(_))
            | (Self::Plain(Binary), Value::Bytes(_))
            | (Self::Plain(DataType::Utf8), _) => {}
            (Self::Plain(Int64 | Float64), Value::Float(_)) => *self = Self::Plain(Float64),
            (Self::Array(shape), Value::Array(elements)) => {
                elements.iter().try_for_each(|element| shape.widen(element, depth + 1))?
            }
            (Self::Struct(fields), Value::Object(members)) if fields.len() <= MOST_FIELDS => {
                let mut next = 0;
                for (key, member) in members {
                    // Records mostly list their keys in one order, which spares hashing them.
                    let is_next = fields.get_index(next).is_some_and(|(name, _)| name == key);
                    let known = if is_next { Some(next) } else { fields.get_index_of(*key) };
                    let at = known.unwrap_or_else(|| fields.insert_full(key.to_string(), Self::Unknown).0);
                    fields[at].widen(member, depth + 1)?;
                    next = at + 1;
                }
            }
            _ => *self = Self::Plain(STRING),
        }
        Ok(())
    }

    /// Fields are in the order of their names, as those of JSON are.
    pub fn data_type(&self) -> DataType {
        match self {
            Self::Plain(data_type) => data_type.clone(),
            Self::Array(element) => types::array(element.data_type()),
            Self::Struct(fields) if !fields.is_empty() => {
                let mut fields: Vec<_> =
                    fields.iter().map(|(name, field)| (name, field.data_type())).collect();
                fields.sort_by_key(|(name, _)| *name);
                types::structure(fields)
            }
            Self::Unknown | Self::Struct(_) => STRING,
        }
    }
}
