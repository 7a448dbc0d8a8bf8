//! HOCON, Hjson, JSON and YAML, each read into the same tree.

use std::path::Path;

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use super::{DAG_KEYS, PROPERTY_KEYS, Variables, node_list};
use crate::{Error, Result};

/// How deeply a file may nest. It is the HOCON library's limit, so all syntaxes share it.
pub(super) const MAX_DEPTH: usize = 128;

pub(crate) type Tree = Map<String, Value>;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Syntax {
    #[default]
    Hjson,
    Hocon,
    Yaml,
}

pub(super) struct Parsed {
    pub tree: Tree,
    pub syntax: Syntax,
    /// The variables that HOCON found no value for. In the tree, each is `{{ key }}`.
    pub unfilled: Vec<Error>,
}

pub(super) fn parse(
    text: &str,
    path: &Path,
    variables: &Variables,
    is_meant: fn(&Tree) -> bool,
) -> Result<Parsed> {
    let read = |syntax| {
        let mut unfilled = Vec::new();
        let value = match syntax {
            Syntax::Hjson => hjson(text),
            Syntax::Hocon => hocon(text, path, variables, &mut unfilled),
            Syntax::Yaml => yaml(text),
        };
        Ok(Parsed { tree: object(value?)?, syntax, unfilled })
    };
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let [named, other] = match extension.as_str() {
        "yaml" | "yml" => return read(Syntax::Yaml),
        "conf" | "hocon" => [Syntax::Hocon, Syntax::Hjson],
        _ => [Syntax::Hjson, Syntax::Hocon],
    };
    // Punch calls its Hjson files HOCON, so people name either as the other.
    let succeeded = |read: &Result<Parsed>| {
        read.as_ref().is_ok_and(|read| read.unfilled.is_empty() && is_meant(&read.tree))
    };
    let first = read(named);
    if succeeded(&first) {
        return first;
    }
    let second = read(other);
    // Only a file whose syntax is right gets as far as a missing variable.
    let lacks_variable = second.as_ref().is_ok_and(|read| !read.unfilled.is_empty());
    if succeeded(&second) || (first.is_err() && lacks_variable) { second } else { first }
}

/// Read in the wrong syntax, a file either fails or has node types such as `show, component: x`.
pub(super) fn is_punchline(tree: &Tree) -> bool {
    let is_word = |text: &str| text.chars().all(|c| c.is_alphanumeric() || c == '_');
    let is_node = |node: &Value| node["type"].as_str().is_some_and(is_word);
    super::dialect::is_resource(tree) || node_list(tree).is_ok_and(|(_, nodes)| nodes.iter().all(is_node))
}

fn object(value: Value) -> Result<Tree> {
    match value {
        Value::Object(tree) => Ok(tree),
        _ => Err(Error::new("expected an object, such as a punchline with its `dag`")),
    }
}

fn syntax_error(syntax: &str, cause: impl std::fmt::Display, line: usize) -> Error {
    Error::new(format!("invalid {syntax}: {cause}")).at_line(line)
}

fn hocon(text: &str, path: &Path, variables: &Variables, unfilled: &mut Vec<Error>) -> Result<Value> {
    /// Each costs resolving the file again.
    const MOST_UNFILLED: usize = 50;
    let refusal = |error| match error {
        hocon::HoconError::Parse(error) => syntax_error("HOCON", error.message, error.line),
        hocon::HoconError::Resolve(error) => syntax_error("HOCON", error.message, error.line),
        other => syntax_error("HOCON", other, 0),
    };
    let options = hocon::ParseOptions::defaults().with_resolve_substitutions(false);
    let options = options.with_base_dir(path.parent().unwrap_or(path).to_owned());
    let file = hocon::parse_string_with_options(text, options).map_err(refusal)?;
    // `-D` overrides the file's own value, as a system property does, but never the punchline itself.
    let overrides =
        variables.iter().filter(|(key, _)| !DAG_KEYS.contains(key) && !PROPERTY_KEYS.contains(key));
    let assignment = |key: &str, value: &str| format!("{key} = {}\n", Value::from(value));
    let mut overrides: String = overrides.map(|(key, value)| assignment(key, value)).collect();
    loop {
        let config = hocon::parse(&overrides)
            .and_then(|overrides| overrides.with_fallback(&file).resolve(hocon::ResolveOptions::defaults()));
        match config {
            Ok(config) => return config.deserialize().map_err(|error| syntax_error("HOCON", error, 0)),
            Err(hocon::HoconError::Resolve(error))
                if error.message.contains("could not resolve") && unfilled.len() < MOST_UNFILLED =>
            {
                let key = &error.path;
                unfilled.push(Variables::missing(key).at_line(error.line).in_setting(format!("${{{key}}}")));
                overrides += &assignment(key, &format!("{{{{ {key} }}}}"));
            }
            // The text that stands in for a value does not fit where a list or an object is wanted.
            Err(error) => {
                return Err(unfilled.drain(..).reduce(Error::and).unwrap_or_else(|| refusal(error)));
            }
        }
    }
}

fn yaml(text: &str) -> Result<Value> {
    // `no` and `on` are words, as in YAML 1.2; a setting that takes a boolean still reads `true`.
    let options = serde_saphyr::options! {
        strict_booleans: true,
        with_snippet: false,
        leading_zero_numbers_as_strings: true,
        budget: serde_saphyr::budget! { max_depth: MAX_DEPTH, enforce_alias_anchor_ratio: false },
    };
    serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        syntax_error("YAML", &error, error.location().map_or(0, |place| place.line() as usize))
    })
}

fn hjson(text: &str) -> Result<Value> {
    let read = |mut reader: serde_hjson::Deserializer<_>| {
        let value = Hjson { depth: 0, text }.deserialize(&mut reader)?;
        reader.end().map(|()| value)
    };
    let bytes = || text.bytes().chain(*b"\n");
    let line = |error: &serde_hjson::Error| match error {
        serde_hjson::Error::Syntax(_, line, _) => *line,
        _ => 0,
    };
    // The outer braces are optional. The reading that got further is the one that was meant.
    let read = read(serde_hjson::Deserializer::new(bytes())).or_else(|braced| {
        let bare = read(serde_hjson::Deserializer::new_for_root(bytes()));
        bare.map_err(
            |bare| if line(&braced) == 0 { braced } else { std::cmp::max_by_key(bare, braced, line) },
        )
    });
    read.map_err(|error| match &error {
        serde_hjson::Error::Syntax(code, line, _) => {
            let cause = format!("{code:?}")
                .trim_matches('"')
                .replace("EOF while parsing", "the file is cut off inside");
            syntax_error("Hjson", cause, text.lines().count().min(*line))
        }
        other => syntax_error("Hjson", other, 0),
    })
}

/// Builds the tree, adding what the Hjson library lacks: a limit on depth, and single quotes.
#[derive(Clone, Copy)]
struct Hjson<'a> {
    depth: usize,
    text: &'a str,
}

impl Hjson<'_> {
    fn inside<E: de::Error>(self) -> Result<Self, E> {
        match self.depth {
            MAX_DEPTH => Err(E::custom(format!("the file nests more than {MAX_DEPTH} levels deep"))),
            depth => Ok(Self { depth: depth + 1, ..self }),
        }
    }

    /// The library reads `'text'` to the end of its line, as if it had no quotes.
    fn unquote(self, value: &str) -> String {
        let quoted = value
            .strip_suffix(',')
            .unwrap_or(value)
            .strip_prefix('\'')
            .and_then(|rest| rest.strip_suffix('\''));
        let was_in_double_quotes = || self.text.contains(&Value::from(value).to_string());
        match quoted {
            Some(inner) if !inner.replace("\\'", "").contains('\'') && !was_in_double_quotes() => {
                let as_json =
                    format!("\"{}\"", inner.replace("\\'", "'").replace("\\\"", "\"").replace('"', "\\\""));
                serde_json::from_str(&as_json).unwrap_or_else(|_| inner.to_owned())
            }
            _ => value.to_owned(),
        }
    }
}

impl<'de> DeserializeSeed<'de> for Hjson<'_> {
    type Value = Value;

    fn deserialize<D: de::Deserializer<'de>>(self, reader: D) -> Result<Value, D::Error> {
        reader.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Hjson<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("a value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Value, E> {
        if value.is_finite() {
            Ok(value.into())
        } else {
            Err(E::custom("a number is too large; put it in quotes"))
        }
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(self.unquote(value).into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut elements: A) -> Result<Value, A::Error> {
        let inside = self.inside()?;
        std::iter::from_fn(|| elements.next_element_seed(inside).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Value, A::Error> {
        let (inside, mut tree) = (self.inside()?, Tree::new());
        while let Some(key) = members.next_key::<String>()? {
            tree.insert(self.unquote(&key), members.next_value_seed(inside)?);
        }
        Ok(tree.into())
    }
}
