//! Names of tables and columns.

use punchline_runtime::{Error, Result};

use super::database::Database;

#[derive(Debug, Clone)]
pub struct TableName {
    pub schema: Option<String>,
    pub name: String,
}

impl TableName {
    /// Reads `table` or `schema.table`, each part in double quotes, in backticks or bare. A bare part
    /// is never SQL, whatever it holds.
    pub fn parse(text: &str, database: &dyn Database) -> Result<Self> {
        let (mut parts, mut rest) = (Vec::new(), Some(text.trim()));
        while let Some(text) = rest {
            let (part, after) = quoted(text).unwrap_or_else(|| bare(text, database));
            parts.push(part);
            rest = after;
        }
        if !database.has_schemas() && parts.len() == 2 && parts[0].eq_ignore_ascii_case("main") {
            parts.remove(0);
        }
        let most_parts = 1 + usize::from(database.has_schemas());
        let is_sound =
            parts.len() <= most_parts && parts.iter().all(|part| !part.is_empty() && !part.contains('\0'));
        match parts.pop() {
            Some(name) if is_sound => Ok(Self { schema: parts.pop(), name }),
            _ => Err(Error::new("expected `table` or, on a server, `schema.table`")
                .with_help("put double quotes around a name that holds a dot".to_owned())),
        }
    }

    pub fn with_name(&self, name: String) -> Self {
        Self { schema: self.schema.clone(), name }
    }

    pub fn sql(&self, database: &dyn Database) -> String {
        let parts = self.schema.iter().chain([&self.name]).map(|part| database.quote(part));
        parts.collect::<Vec<_>>().join(".")
    }
}

impl std::fmt::Display for TableName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.schema {
            Some(schema) => write!(f, "`{schema}.{}`", self.name),
            None => write!(f, "`{}`", self.name),
        }
    }
}

/// The first part, and what follows its dot.
fn quoted(text: &str) -> Option<(String, Option<&str>)> {
    let quote = text.chars().next().filter(|first| matches!(first, '"' | '`'))?;
    let (mut name, mut rest) = (String::new(), &text[1..]);
    loop {
        let (piece, after) = rest.split_once(quote)?;
        name += piece;
        match after.strip_prefix(quote) {
            Some(more) => rest = more,
            None if after.is_empty() => return Some((name, None)),
            None => return Some((name, Some(after.strip_prefix('.')?))),
        }
        name.push(quote);
    }
}

fn bare<'a>(text: &'a str, database: &dyn Database) -> (String, Option<&'a str>) {
    let (part, rest) = text.split_once('.').map_or((text, None), |(part, rest)| (part, Some(rest)));
    let is_identifier = part.chars().all(|letter| letter.is_alphanumeric() || matches!(letter, '_' | '$'));
    (if is_identifier { database.fold(part) } else { part.to_owned() }, rest)
}
