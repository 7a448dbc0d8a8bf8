//! The node types of Punch 8, and their settings. Any other type or setting is left as it is.

use serde_json::Value;

use super::Spelling;
use super::columns::selection;
use super::graph::{DEFAULT_TABLE, Node};
use crate::load::syntax::Tree;
use crate::load::{Variables, parse_settings};
use crate::{Error, Result};

/// A generator's rows are held in memory, as text.
const MOST_GENERATED_BYTES: usize = 256 << 20;

/// For each type, the settings that Punch 8 names differently: its path, then ours.
const RENAMED: &[(&str, &str, &str)] = &[
    ("generator", "messages", "input_data"),
    ("sql", "statements", "statement_list"),
    ("sql", "udfs", "register_udf"),
    ("elasticsearch", "http_hosts", "nodes"),
    ("elasticsearch", "security.credentials", "credentials"),
    ("elasticsearch", "bulk_size", "bulk_rows"),
    ("elasticsearch", "document.id_column", "id_column"),
    ("elasticsearch", "document.json_column", "source_column"),
    ("elasticsearch", "document.column_fields", "output_columns"),
];

pub(super) fn translate(node: &mut Node, variables: &Variables, spelling: &mut Spelling) -> Result<()> {
    let theirs = node.r#type.clone();
    for (_, path, ours) in RENAMED.iter().filter(|(of, ..)| *of == theirs) {
        if !node.settings.contains_key(*ours) {
            let moved = take(&mut node.settings, path);
            node.settings.extend(moved.map(|value| ((*ours).to_owned(), value)));
            spelling.rename(Some(&node.id), ours, path);
        }
    }
    let side = if node.is_source() { "input" } else { "output" };
    node.r#type = match theirs.as_str() {
        "generator" => "dataset_generator".to_owned(),
        "elasticsearch" => format!("elastic_{side}"),
        "file" | "kafka" | "jdbc" => format!("{theirs}_{side}"),
        _ => theirs.clone(),
    };
    if node.r#type != theirs {
        spelling.rename(Some(&node.id), &node.r#type, &theirs);
    }
    match theirs.as_str() {
        "generator" => return repeat_messages(&mut node.settings, variables),
        "sql" => {
            name_functions(node, spelling);
            name_result(node);
        }
        "elasticsearch" if node.is_source() => name_index(&mut node.settings),
        _ => {}
    }
    Ok(())
}

/// Removes the value at a dotted path, and the objects that it leaves empty.
fn take(settings: &mut Tree, path: &str) -> Option<Value> {
    let Some((outer, inner)) = path.split_once('.').filter(|_| !settings.contains_key(path)) else {
        return settings.shift_remove(path);
    };
    let object = settings.get_mut(outer)?.as_object_mut()?;
    let value = take(object, inner);
    if object.is_empty() {
        settings.shift_remove(outer);
    }
    value
}

/// Goes round the messages until there are `messages_size`, with each one's number for `counter_tag`.
fn repeat_messages(settings: &mut Tree, variables: &Variables) -> Result<()> {
    let (size, tag) = (settings.shift_remove("messages_size"), settings.shift_remove("counter_tag"));
    let (mut size, tag) = (size.unwrap_or_default(), tag.unwrap_or_default());
    let size: Option<usize> = (variables.fill(&mut size, false).and_then(|()| parse_settings(&size)))
        .map_err(|error| error.in_setting("messages_size"))?;
    let tag: Option<String> = parse_settings(&tag).map_err(|error| error.in_setting("counter_tag"))?;
    let Some(Value::Array(messages)) = settings.get_mut("input_data") else { return Ok(()) };
    let size = size.unwrap_or(messages.len());
    let largest = messages.iter().map(|message| message.to_string().len()).max().unwrap_or(0);
    // In the tree, a value takes several times the room of its text.
    if size > messages.len() && size.saturating_mul(largest.max(16) * 4) > MOST_GENERATED_BYTES {
        let error = Error::new(format!("{size} such messages are too many to hold in memory"));
        let help = "make the rows in SQL, from `range(n)`".to_owned();
        return Err(error.with_help(help).in_setting("messages_size"));
    }
    *messages = messages.iter().cycle().take(size).cloned().collect();
    if let Some(tag) = tag.filter(|tag| !tag.is_empty()) {
        for (number, message) in messages.iter_mut().enumerate() {
            replace_text(message, &tag, &number.to_string());
        }
    }
    Ok(())
}

pub(super) fn replace_text(value: &mut Value, from: &str, to: &str) {
    match value {
        Value::String(text) => *text = text.replace(from, to),
        Value::Array(elements) => elements.iter_mut().for_each(|element| replace_text(element, from, to)),
        Value::Object(members) => members.values_mut().for_each(|member| replace_text(member, from, to)),
        _ => {}
    }
}

fn name_functions(node: &mut Node, spelling: &mut Spelling) {
    let functions = node.settings.get_mut("register_udf").and_then(Value::as_array_mut);
    for (at, function) in functions.into_iter().flatten().enumerate() {
        if let Some(function) = function.as_object_mut()
            && !function.contains_key("function_name")
            && let Some(name) = function.shift_remove("name")
        {
            function.insert("function_name".to_owned(), name);
            let (ours, theirs) = (format!("register_udf[{at}].function_name"), format!("udfs[{at}].name"));
            spelling.rename(Some(&node.id), &ours, &theirs);
        }
    }
}

/// An `out` that names no table gets the result of the statements, if they make only one.
fn name_result(node: &mut Node) {
    let Some(Value::Array(statements)) = node.settings.get_mut("statement_list") else { return };
    if let [Value::Object(only)] = &mut statements[..] {
        let table = node.tables.keys().next().map_or(DEFAULT_TABLE, String::as_str);
        only.entry("output_table_name").or_insert(table.into());
    }
    let mut made: Vec<_> = statements.iter().map(|entry| entry["output_table_name"].as_str()).collect();
    made.dedup();
    if let [Some(only)] = made[..]
        && !only.eq_ignore_ascii_case(DEFAULT_TABLE)
        && node.tables.contains_key(DEFAULT_TABLE)
    {
        statements.push(selection(DEFAULT_TABLE, &[], only));
    }
}

/// A source may name its index as a sink does.
fn name_index(settings: &mut Tree) {
    if let Some(index) = settings.get_mut("index").filter(|index| index["type"] == "constant") {
        *index = index["value"].take();
    }
}
