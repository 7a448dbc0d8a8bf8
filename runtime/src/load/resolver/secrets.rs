//! `@{NAME}`: a variable of the environment, or a key of the platform's secrets.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::load::{Properties, Variables, parse_settings, read_tree};
use crate::{Error, Result};

/// Only names that start so are filled in a punchline, where any other `@{…}` is text.
const PLATFORM: &str = "PUNCHPLATFORM_";
const SECRETS: &str = "PUNCHPLATFORM_RUNTIME_SECRETS";
const SECRETS_FOLDER: &str = "PUNCHPLATFORM_SECRETS_DIR";

/// Fills each `@{PUNCHPLATFORM_…}`. This is done last, so that nothing in a secret is read as a variable.
pub(in crate::load) fn fill_secrets(text: &str) -> Result<String> {
    fill(text, |name| name.starts_with(PLATFORM))
}

/// Fills the other names, in the values of a rule.
pub(super) fn fill_environment(value: &mut Value) -> Result<()> {
    match value {
        Value::String(text) => *text = fill(text, |name| !name.starts_with(PLATFORM))?,
        Value::Array(elements) => elements.iter_mut().try_for_each(fill_environment)?,
        Value::Object(members) => members.values_mut().try_for_each(fill_environment)?,
        _ => {}
    }
    Ok(())
}

pub(in crate::load) fn refuse_secret_in_sql(node: &Value, variables: &Variables) -> Result<()> {
    if !matches!(node["type"].as_str(), Some("sql" | "query")) {
        return Ok(());
    }
    // A variable may bring one in. Those without a value are reported when the node is read.
    let mut filled = node.clone();
    _ = variables.fill(&mut filled, true);
    match filled.to_string().contains(&format!("@{{{SECRETS}.")) {
        true => Err(Error::new("a secret cannot go in SQL, whose text is shown in logs, errors and reports")
            .with_help("write `:key` in the statement, and pass the value with -D".to_owned())),
        false => Ok(()),
    }
}

fn fill(text: &str, is_wanted: impl Fn(&str) -> bool) -> Result<String> {
    let is_name = |name: &str| {
        let variable =
            name.strip_prefix(SECRETS).filter(|key| key.starts_with('.')).map_or(name, |_| SECRETS);
        variable.starts_with(|c: char| c.is_ascii_uppercase())
            && variable.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_')
    };
    let mut pieces = text.split("@{");
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece.split_once('}').filter(|(name, _)| is_name(name) && is_wanted(name)) {
            Some((name, rest)) => filled.extend([&value_of(name)?, rest]),
            None => filled.extend(["@{", piece]),
        }
    }
    Ok(filled)
}

fn value_of(name: &str) -> Result<String> {
    let Some((_, key)) = name.split_once('.') else {
        return std::env::var(name)
            .map_err(|_| Error::new(format!("the environment variable {name} is not set")));
    };
    let files = secret_files();
    for file in &files {
        if let Some(value) = read(file)?.0.swap_remove(key) {
            return Ok(value);
        }
    }
    let searched: Vec<_> = files.iter().map(|file| file.display().to_string()).collect();
    let help = match searched.is_empty() {
        true => format!("name a JSON file of secrets in {SECRETS}, or a folder of them in {SECRETS_FOLDER}"),
        false => format!("add it to {}", searched.join(" or ")),
    };
    Err(Error::new(format!("there is no secret `{key}`")).with_help(help))
}

/// The files that `PUNCHPLATFORM_RUNTIME_SECRETS` lists as PATH does, or else those of the folder.
fn secret_files() -> Vec<PathBuf> {
    let folder = PathBuf::from(std::env::var_os(SECRETS_FOLDER).unwrap_or_default());
    if let Some(listed) = std::env::var_os(SECRETS).filter(|listed| !listed.is_empty()) {
        let found = |file: PathBuf| if file.exists() { file } else { folder.join(file) };
        return std::env::split_paths(&listed).map(found).collect();
    }
    let files = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let mut files: Vec<_> = files.filter(|file| file.extension().is_some_and(|end| end == "json")).collect();
    files.sort();
    files
}

fn read(file: &Path) -> Result<Properties> {
    // A parser's own words may quote the file.
    let (secrets, _) = read_tree(file, &Variables::default(), |_| true).map_err(|error| {
        let cause =
            error.line.map_or(error.to_string(), |line| format!("its syntax is wrong at line {line}"));
        Error::io("read the secrets in", file, cause)
    })?;
    parse_settings(&secrets.into())
}
