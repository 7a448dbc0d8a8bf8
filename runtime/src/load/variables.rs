//! What a file is given from outside: the values of `-D key=value`, and the resolver.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use super::resolver::{Resolver, fill_secrets};
use crate::{Error, Result};

#[derive(Debug, Clone, Default)]
pub struct Variables {
    values: BTreeMap<String, String>,
    /// HOCON fills `${key}` itself, and leaves a quoted one as text.
    leaves_dollars: bool,
    resolver: Arc<Resolver>,
}

impl Variables {
    /// Takes each `key=value`.
    pub fn parse(definitions: &[String]) -> Result<Self> {
        let values = definitions.iter().map(|definition| match definition.split_once('=') {
            Some((key, value)) if is_name(key) => Ok((key.to_owned(), value.to_owned())),
            _ => Err(Error::new("-D takes key=value, where the key has letters, digits, `_`, `-` and `.`")),
        });
        Ok(Self { values: values.collect::<Result<_>>()?, ..Self::default() })
    }

    /// These values, and any of `others` that they leave unset.
    pub fn over(&self, mut others: BTreeMap<String, String>) -> Self {
        others.retain(|key, _| is_name(key));
        others.extend(self.values.clone());
        Self { values: others, ..self.clone() }
    }

    pub fn with_resolver(self, resolver: Resolver) -> Self {
        Self { resolver: Arc::new(resolver), ..self }
    }

    pub(crate) fn resolver(&self) -> &Resolver {
        &self.resolver
    }

    pub fn values(&self) -> &BTreeMap<String, String> {
        &self.values
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.values.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    pub(super) fn after_hocon(&self) -> Self {
        Self { leaves_dollars: true, ..self.clone() }
    }

    pub(super) fn missing(key: &str) -> Error {
        Error::new(format!("the variable `{key}` has no value"))
            .with_help(format!("pass it with -D {key}=VALUE"))
    }

    /// Fills the variables in every string under `value`. In data, an unknown `{{ key }}` is text.
    pub(crate) fn fill(&self, value: &mut Value, is_data: bool) -> Result<()> {
        match value {
            Value::String(text) if is_data => *text = self.fill_text(text, is_data)?,
            Value::String(text) => *text = fill_secrets(&self.fill_text(text, is_data)?)?,
            Value::Array(elements) => {
                let filled = elements.iter_mut().enumerate().map(|(at, element)| {
                    self.fill(element, is_data).map_err(|error| error.in_setting(format!("[{at}]")))
                });
                Error::gather(filled)?;
            }
            Value::Object(members) => {
                let filled = members.iter_mut();
                Error::gather(
                    filled.map(|(key, member)| {
                        self.fill(member, is_data).map_err(|error| error.in_setting(key))
                    }),
                )?;
            }
            _ => {}
        }
        Ok(())
    }

    /// Refuses `text` if it names a variable that has no value.
    pub fn check(&self, text: &str) -> Result<()> {
        self.fill_text(text, false).map(drop)
    }

    fn fill_text(&self, text: &str, is_data: bool) -> Result<String> {
        let whole = text.strip_prefix("${").and_then(|rest| rest.strip_suffix('}'));
        if let Some(key) = whole.filter(|key| is_name(key) && !self.leaves_dollars) {
            let value = self.values.get(key).cloned().or_else(|| std::env::var(key).ok());
            return value.ok_or_else(|| Self::missing(key));
        }
        let mut pieces = text.split("{{");
        let mut filled = pieces.next().unwrap_or_default().to_owned();
        let mut missing = indexmap::IndexSet::new();
        for piece in pieces {
            // In `{{{ key }}}`, the outer braces are text.
            let inner = piece.strip_prefix('{').unwrap_or(piece);
            let variable =
                inner.split_once("}}").map(|(key, rest)| (key.trim(), rest)).filter(|(key, _)| is_name(key));
            match variable.map(|(key, rest)| (key, self.values.get(key), rest)) {
                Some((_, Some(value), rest)) => {
                    filled.extend([&piece[..piece.len() - inner.len()], value, rest])
                }
                Some((key, None, _)) if !is_data => missing.extend([key]),
                _ => filled.extend(["{{", piece]),
            }
        }
        Error::any(missing.into_iter().map(Self::missing)).map(|()| filled)
    }
}

fn is_name(key: &str) -> bool {
    let is_word =
        |word: &str| !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
    key.starts_with(|c: char| c.is_alphabetic() || c == '_') && key.split('.').all(is_word)
}
