//! Finds the columns that settings name.

use std::collections::HashSet;

use punchline_runtime::{Error, Result};
use punchline_sql::suggest;

/// The position of `name` among `names`: as it is written, or else in another case.
fn position(name: &str, names: &[impl AsRef<str>]) -> Option<usize> {
    let lower = name.to_lowercase();
    let exact = names.iter().position(|other| other.as_ref() == name);
    exact.or_else(|| names.iter().position(|other| other.as_ref().to_lowercase() == lower))
}

/// The same, or an error that says that `owner` lacks the column.
pub fn find_column(name: &str, names: &[impl AsRef<str>], owner: impl std::fmt::Display) -> Result<usize> {
    position(name, names)
        .ok_or_else(|| Error::new(format!("{owner} has no column `{name}`")).with_help(suggest(name, names)))
}

/// The first name that has come before.
pub fn repeated<'a>(names: impl IntoIterator<Item = &'a String>) -> Option<&'a String> {
    let mut seen = HashSet::new();
    names.into_iter().find(|name| !seen.insert(*name))
}
