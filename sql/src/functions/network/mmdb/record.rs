//! Decodes records into a column.

use datafusion::arrow::datatypes::DataType;
use maxminddb::{LookupResult, MaxMindDbError, PathElement};
use serde::de::{Deserialize, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use crate::formats::Column;
use crate::functions::extraction::Reads;

/// A record or a part of one, whose text is still in the file.
pub enum Value<'a> {
    Boolean(bool),
    Integer(i64),
    /// An integer that no `BIGINT` holds.
    Huge(u128),
    Float(f64),
    Text(&'a str),
    Bytes(&'a [u8]),
    Array(Vec<Value<'a>>),
    Object(Vec<(&'a str, Value<'a>)>),
}

type Found<'a> = LookupResult<'a, Vec<u8>>;

/// Adds what is read of a record to `column`, whose type fits it.
pub fn push(record: &Found, reads: &Reads, column: &mut Column) -> Result<(), MaxMindDbError> {
    push_at(record, &mut vec![], reads, column)
}

fn push_at<'r>(
    record: &Found,
    path: &mut Vec<PathElement<'r>>,
    reads: &'r Reads,
    column: &mut Column,
) -> Result<(), MaxMindDbError> {
    let (Reads::Fields(read), DataType::Struct(fields)) = (reads, &column.data_type) else {
        match record.decode_path::<Value>(path)? {
            Some(value) => value.push(column),
            None => column.push_null(),
        }
        return Ok(());
    };
    let is_present = path.is_empty() || record.decode_path::<IgnoredAny>(path)?.is_some();
    for (name, reads) in read.iter().filter(|_| is_present) {
        if let Some((at, _)) = fields.find(name) {
            path.push(PathElement::Key(name));
            push_at(record, path, reads, &mut column.children[at])?;
            path.pop();
        }
    }
    column.close(is_present);
    Ok(())
}

impl Value<'_> {
    fn push(&self, column: &mut Column) {
        match (self, &column.data_type) {
            (Self::Text(text), DataType::Utf8) => column.push_bytes(text.as_bytes()),
            (Self::Huge(number), DataType::Utf8) => column.push_bytes(number.to_string().as_bytes()),
            (other, DataType::Utf8) => column.push_bytes(other.json().to_string().as_bytes()),
            (Self::Boolean(value), DataType::Boolean) => column.push_integer((*value).into()),
            (Self::Integer(number), DataType::Int64) => column.push_integer(*number),
            (Self::Integer(number), DataType::Float64) => column.push_float(*number as f64),
            (Self::Float(number), DataType::Float64) => column.push_float(*number),
            (Self::Bytes(bytes), DataType::Binary) => column.push_bytes(bytes),
            (Self::Array(elements), DataType::List(_)) => {
                elements.iter().for_each(|element| element.push(&mut column.children[0]));
                column.close(true);
            }
            (Self::Object(members), DataType::Struct(fields)) => {
                let row = column.rows();
                for (key, member) in members {
                    let at = fields.binary_search_by(|field| field.name().as_str().cmp(key));
                    if let Some(field) =
                        at.ok().map(|at| &mut column.children[at]).filter(|field| field.rows() == row)
                    {
                        member.push(field);
                    }
                }
                column.close(true);
            }
            _ => column.push_null(),
        }
    }

    #[recursive::recursive]
    fn json(&self) -> serde_json::Value {
        match self {
            Self::Boolean(value) => (*value).into(),
            Self::Integer(number) => (*number).into(),
            Self::Huge(number) => number.to_string().into(),
            Self::Float(number) => (*number).into(),
            Self::Text(text) => (*text).into(),
            Self::Bytes(bytes) => (*bytes).into(),
            Self::Array(elements) => elements.iter().map(Self::json).collect(),
            Self::Object(members) => members.iter().map(|(key, member)| (*key, member.json())).collect(),
        }
    }
}

impl<'a> Deserialize<'a> for Value<'a> {
    fn deserialize<D: Deserializer<'a>>(reader: D) -> Result<Self, D::Error> {
        reader.deserialize_any(ValueVisitor)
    }
}

struct ValueVisitor;

impl<'a> Visitor<'a> for ValueVisitor {
    type Value = Value<'a>;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("a value")
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value<'a>, E> {
        Ok(Value::Boolean(value))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value<'a>, E> {
        Ok(Value::Integer(number))
    }

    fn visit_u64<E: serde::de::Error>(self, number: u64) -> Result<Value<'a>, E> {
        self.visit_u128(number.into())
    }

    fn visit_u128<E>(self, number: u128) -> Result<Value<'a>, E> {
        Ok(number.try_into().map_or(Value::Huge(number), Value::Integer))
    }

    /// By its digits, so that 0.1 does not become 0.10000000149.
    fn visit_f32<E>(self, number: f32) -> Result<Value<'a>, E> {
        Ok(Value::Float(ryu::Buffer::new().format(number).parse().unwrap_or(f64::NAN)))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Value<'a>, E> {
        Ok(Value::Float(if number.is_nan() { f64::NAN } else { number }))
    }

    fn visit_borrowed_str<E>(self, text: &'a str) -> Result<Value<'a>, E> {
        Ok(Value::Text(text))
    }

    fn visit_borrowed_bytes<E>(self, bytes: &'a [u8]) -> Result<Value<'a>, E> {
        Ok(Value::Bytes(bytes))
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut elements: A) -> Result<Value<'a>, A::Error> {
        std::iter::from_fn(|| elements.next_element().transpose()).collect::<Result<_, _>>().map(Value::Array)
    }

    fn visit_map<A: MapAccess<'a>>(self, mut members: A) -> Result<Value<'a>, A::Error> {
        let mut all = Vec::with_capacity(members.size_hint().unwrap_or(0).min(16));
        while let Some(member) = members.next_entry()? {
            all.push(member);
        }
        Ok(Value::Object(all))
    }
}
