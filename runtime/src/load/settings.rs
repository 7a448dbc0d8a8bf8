//! Reads a settings struct from the tree, as loosely as Punch does.
//!
//! Booleans and numbers may be strings and the reverse, one value is a list of one, null is absent,
//! and a choice ignores case. Errors name the setting and never its value, which may be a secret.

use punchline_sql::suggest;
use serde::Deserialize;
use serde::de::value::StrDeserializer;
use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, Expected, Unexpected, Visitor};
use serde_json::Value;

use crate::error::Flaw;
use crate::{Error, Result};

pub fn parse_settings<T: DeserializeOwned>(settings: &Value) -> Result<T> {
    T::deserialize(Loose(settings))
}

/// Every key that the struct behind `read` takes, aliases included. Serde tells them only in a refusal.
pub(crate) fn keys_of(read: impl Fn(&Value) -> Result<()>) -> &'static [&'static str] {
    match read(&serde_json::json!({ "": true })).map_err(|error| error.flaw.clone()) {
        Err(Some(Flaw::UnknownKey(_, known))) => known,
        _ => &[],
    }
}

impl de::Error for Error {
    fn custom<T: std::fmt::Display>(message: T) -> Self {
        Self::new(message)
    }

    fn invalid_type(found: Unexpected, expected: &dyn Expected) -> Self {
        let found = match found {
            Unexpected::Str(_) => "this text",
            Unexpected::Bool(_) => "a boolean",
            Unexpected::Seq => "a list",
            Unexpected::Map => "an object",
            Unexpected::Unit => "null",
            _ => "this number",
        };
        let expected = match expected.to_string().as_str() {
            "u16" => "a whole number from 0 to 65535".to_owned(),
            "usize" | "u64" | "u32" => "a whole number, 0 or more".to_owned(),
            "a boolean" => "true or false".to_owned(),
            other if other.starts_with("a nonzero") => "a whole number, 1 or more".to_owned(),
            other if other.starts_with("struct ") || other == "a map" => "an object".to_owned(),
            other => other.to_owned(),
        };
        Self::new(format!("expected {expected}, not {found}"))
    }

    fn invalid_value(found: Unexpected, expected: &dyn Expected) -> Self {
        Self::invalid_type(found, expected)
    }

    fn unknown_variant(name: &str, known: &'static [&'static str]) -> Self {
        Self::new(format!("`{name}` is not one of `{}`", known.join("`, `")))
            .with_help(suggest(name, known))
            .with_flaw(Flaw::UnknownChoice(name.to_owned(), known))
    }

    fn unknown_field(name: &str, known: &'static [&'static str]) -> Self {
        Self::new(format!("unknown setting `{name}`"))
            .with_help(suggest(name, known))
            .with_flaw(Flaw::UnknownKey(name.to_owned(), known))
    }

    fn missing_field(name: &'static str) -> Self {
        Self::new(format!("`{name}` is required")).with_flaw(Flaw::Missing(name))
    }
}

#[derive(Clone, Copy)]
struct Loose<'a>(&'a Value);

/// Reads a number or a boolean that may be in quotes.
macro_rules! unquoted {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            let parsed = self.0.as_str().and_then(|text| serde_json::from_str::<Value>(&text.to_lowercase()).ok());
            Loose(parsed.as_ref().unwrap_or(self.0)).deserialize_any(visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for Loose<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.0 {
            Value::Null => visitor.visit_unit(),
            Value::Bool(value) => visitor.visit_bool(*value),
            Value::Number(number) if let Some(value) = number.as_u64() => visitor.visit_u64(value),
            Value::Number(number) if let Some(value) = number.as_i64() => visitor.visit_i64(value),
            Value::Number(number) => visitor.visit_f64(number.as_f64().unwrap_or_default()),
            Value::String(text) => visitor.visit_str(text),
            Value::Array(elements) => visitor.visit_seq(Elements(elements.iter().enumerate())),
            Value::Object(members) => visitor.visit_map(Members { rest: members.iter(), current: None }),
        }
    }

    unquoted!(deserialize_bool deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64);
    unquoted!(deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_f32 deserialize_f64);

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.0 {
            Value::Number(_) | Value::Bool(_) => visitor.visit_string(self.0.to_string()),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.0.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let elements = self.0.as_array().map_or(std::slice::from_ref(self.0), Vec::as_slice);
        visitor.visit_seq(Elements(elements.iter().enumerate()))
    }

    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value> {
        match self.0 {
            Value::Object(members) => visitor.visit_map(Members {
                rest: members.iter().filter(|(_, value)| !value.is_null()),
                current: None,
            }),
            Value::Array(_) => Err(de::Error::invalid_type(Unexpected::Seq, &visitor)),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        choices: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        let given = String::deserialize(self)?;
        let plain = |name: &str| name.to_lowercase().replace('_', "");
        let choice = choices.iter().find(|choice| plain(choice) == plain(&given));
        visitor.visit_enum(StrDeserializer::new(choice.copied().unwrap_or(&given)))
    }

    serde::forward_to_deserialize_any! {
        char bytes byte_buf unit unit_struct tuple tuple_struct map identifier ignored_any
    }
}

struct Elements<I>(I);

impl<'de, 'a, I: Iterator<Item = (usize, &'a Value)>> de::SeqAccess<'de> for Elements<I> {
    type Error = Error;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>> {
        let Some((at, element)) = self.0.next() else { return Ok(None) };
        seed.deserialize(Loose(element)).map(Some).map_err(|error| error.in_setting(format!("[{at}]")))
    }
}

struct Members<'a, I> {
    rest: I,
    current: Option<(&'a String, &'a Value)>,
}

impl<'de, 'a, I: Iterator<Item = (&'a String, &'a Value)>> de::MapAccess<'de> for Members<'a, I> {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>> {
        self.current = self.rest.next();
        self.current.map(|(key, _)| seed.deserialize(StrDeserializer::new(key))).transpose()
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value> {
        let (key, value) = self.current.take().ok_or_else(|| Error::new("a value without a key"))?;
        seed.deserialize(Loose(value)).map_err(|error| error.in_setting(key))
    }
}
