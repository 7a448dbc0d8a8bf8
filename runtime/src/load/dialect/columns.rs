//! The `columns` of an `out` in Punch 8, as SQL that selects them.

use punchline_sql::parse_type;
use serde::{Deserialize, Deserializer, de};
use serde_json::{Value, json};

use super::Spelling;
use super::graph::Node;
use crate::load::parse_settings;
use crate::{Error, Result};

/// A name, or a name and a type.
#[derive(Clone, PartialEq)]
pub(super) struct Column {
    name: String,
    r#type: Option<String>,
}

impl<'de> Deserialize<'de> for Column {
    fn deserialize<D: Deserializer<'de>>(reader: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Parts {
            name: String,
            r#type: Option<String>,
        }
        let Parts { name, r#type } = match Value::deserialize(reader)? {
            Value::String(name) => Parts { name, r#type: None },
            parts => parse_settings(&parts).map_err(de::Error::custom)?,
        };
        r#type.as_deref().map(parse_type).transpose().map_err(|error| de::Error::custom(error.message))?;
        Ok(Self { name, r#type })
    }
}

fn quoted(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

/// An entry of `statement_list` that makes `table` from `source`. No columns stand for all.
pub(super) fn selection(table: &str, columns: &[Column], source: &str) -> Value {
    let items = columns.iter().map(|Column { name, r#type }| match r#type {
        Some(r#type) => format!("CAST({0} AS {type}) AS {0}", quoted(name)),
        None => quoted(name),
    });
    let items = if columns.is_empty() { "*".to_owned() } else { items.collect::<Vec<_>>().join(", ") };
    json!({ "output_table_name": table, "statement": format!("SELECT {items} FROM {}", quoted(source)) })
}

/// Makes `node` publish the listed columns alone. That takes a second node, unless it is SQL itself.
pub(super) fn select(node: &mut Node, spelling: &mut Spelling) -> Result<Option<Node>> {
    if node.tables.values().all(Vec::is_empty) {
        return Ok(None);
    }
    if let Some(Value::Array(statements)) = node.settings.get_mut("statement_list") {
        for (table, columns) in node.tables.iter().filter(|(_, columns)| !columns.is_empty()) {
            spelling.rename(
                Some(&node.id),
                &format!("statement_list[{}].statement", statements.len()),
                "out",
            );
            statements.push(selection(table, columns, table));
        }
        return Ok(None);
    }
    if !node.is_source() {
        let error = Error::new("only a source, or `sql` with `statements`, can list `columns`");
        return Err(error.in_setting("out"));
    }
    // The added node takes the id, which is in the names of the datasets.
    let whole = format!("{}__all", node.id);
    let reads = node.tables.keys().map(|table| (whole.clone(), table.clone())).collect();
    let mut selector = Node::new(&node.id, "sql", reads);
    spelling.rename_component(&whole, &node.id);
    let mut statements = Vec::new();
    for (at, (table, columns)) in node.tables.iter().enumerate() {
        spelling.rename(Some(&node.id), &format!("statement_list[{at}].statement"), "out");
        statements.push(selection(table, columns, &format!("{whole}_{table}")));
    }
    selector.settings = parse_settings(&json!({ "statement_list": statements, "skip_empty": false }))?;
    selector.tables = node.tables.clone();
    node.id = whole;
    Ok(Some(selector))
}
