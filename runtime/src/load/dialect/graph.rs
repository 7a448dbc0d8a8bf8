//! The graph of Punch 8, in which a node names those that read it, and not those that it reads.

use std::collections::HashMap;

use indexmap::IndexMap;
use punchline_sql::suggest;
use serde::Deserialize;
use serde_json::{Value, json};

use super::columns::{self, Column};
use super::{Spelling, node_types};
use crate::load::syntax::Tree;
use crate::load::{Variables, parse_settings};
use crate::{Error, Result};

pub(super) const DEFAULT_TABLE: &str = "default";

const KEYS: [&str; 5] = ["id", "kind", "type", "settings", "out"];
/// A comment, and the tuning of Punch's own engines.
const IDLE_KEYS: [&str; 3] = ["description", "engine_settings", "load_control"];

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Source,
    Function,
    Sink,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Out {
    id: String,
    table: Option<String>,
    #[serde(default)]
    columns: Vec<Column>,
}

#[derive(Default)]
pub(super) struct Node {
    pub id: String,
    pub r#type: String,
    pub settings: Tree,
    /// What it publishes, each with the columns that `out` lists for it.
    pub tables: IndexMap<String, Vec<Column>>,
    /// The id and the table of each node that sends it rows.
    pub reads: Vec<(String, String)>,
    kind: Option<Kind>,
    out: Vec<Out>,
}

impl Node {
    /// Reads what it can of a node, so that a fault in one key does not hide those in others.
    fn read(node: Value, at: usize, faults: &mut Vec<Error>) -> Option<Self> {
        let place = |error: Error| match node["id"].as_str() {
            Some(id) => error.in_component(id),
            None => error.in_setting(format!("spec.dag[{at}]")),
        };
        let mut errors = Vec::new();
        let mut members: Tree = noting(parse_settings(&node), &mut errors);
        members.retain(|key, value| !value.is_null() && !IDLE_KEYS.contains(&key.as_str()));
        for key in members.keys().filter(|key| !KEYS.contains(&key.as_str())) {
            errors.push(Error::new(format!("unknown key `{key}`")).with_help(suggest(key, KEYS)));
        }
        let missing = ["id", "type"].into_iter().find(|key| !members.contains_key(*key));
        if let Some(key) = missing.filter(|_| errors.is_empty()) {
            errors.push(Error::new(format!("`{key}` is required")));
        }
        let read = Self {
            id: member(&members, "id", &mut errors),
            r#type: member(&members, "type", &mut errors),
            settings: member(&members, "settings", &mut errors),
            kind: member(&members, "kind", &mut errors),
            out: member(&members, "out", &mut errors),
            ..Self::default()
        };
        faults.extend(errors.into_iter().map(place));
        missing.is_none().then_some(read)
    }

    /// Punch's own files call some sinks functions, so only `source` is taken at its word.
    pub fn is_source(&self) -> bool {
        self.kind.map_or(self.reads.is_empty() && !self.tables.is_empty(), |kind| kind == Kind::Source)
    }

    fn into_value(self) -> Value {
        let publish: Vec<_> = self.tables.keys().map(|table| json!({ "stream": table })).collect();
        let subscribe: Vec<_> =
            self.reads.iter().map(|(id, table)| json!({ "component": id, "stream": table })).collect();
        json!({
            "type": self.r#type, "component": self.id, "settings": self.settings,
            "publish": publish, "subscribe": subscribe,
        })
    }

    /// A node that the translation adds.
    pub fn new(id: &str, r#type: &str, reads: Vec<(String, String)>) -> Self {
        Self { id: id.to_owned(), r#type: r#type.to_owned(), reads, ..Self::default() }
    }
}

fn noting<T: Default>(result: Result<T>, errors: &mut Vec<Error>) -> T {
    result.map_err(|error| errors.push(error)).unwrap_or_default()
}

fn member<T: Default + serde::de::DeserializeOwned>(node: &Tree, key: &str, errors: &mut Vec<Error>) -> T {
    let read = node.get(key).map(|value| parse_settings(value).map_err(|error| error.in_setting(key)));
    read.map(|read| noting(read, errors)).unwrap_or_default()
}

/// The same nodes as Punch 6 writes them, followed by any that their `columns` need.
pub(super) fn translate(
    nodes: Vec<Value>,
    variables: &Variables,
    spelling: &mut Spelling,
    faults: &mut Vec<Error>,
) -> Vec<Value> {
    let nodes = nodes.into_iter().enumerate().filter_map(|(at, node)| Node::read(node, at, faults));
    let mut nodes: Vec<Node> = nodes.collect();
    connect(&mut nodes, faults);
    // After a misspelt id, this would be the same fault again.
    if faults.is_empty() {
        let unfed = nodes.iter().filter(|node| node.kind == Some(Kind::Sink) && node.reads.is_empty());
        faults.extend(unfed.map(|Node { id, .. }| {
            let help = format!("add `{{id: {id}}}` to the `out` of another node");
            Error::new("no node sends rows to this sink").with_help(help).in_component(id)
        }));
    }
    let mut added = Vec::new();
    for node in &mut nodes {
        let id = node.id.clone();
        spelling.rename(Some(&id), "publish", "out");
        spelling.rename(Some(&id), "subscribe", "id");
        let translated = node_types::translate(node, variables, spelling)
            .and_then(|()| columns::select(node, spelling))
            .map(|selector| added.extend(selector));
        faults.extend(translated.err().map(|error| error.in_component(&id)));
    }
    nodes.into_iter().chain(added).map(Node::into_value).collect()
}

fn connect(nodes: &mut [Node], faults: &mut Vec<Error>) {
    let positions: HashMap<String, usize> =
        nodes.iter().enumerate().map(|(at, node)| (node.id.clone(), at)).collect();
    for from in 0..nodes.len() {
        let id = nodes[from].id.clone();
        for (at, out) in std::mem::take(&mut nodes[from].out).into_iter().enumerate() {
            let mut fault = |key: &str, error: Error| {
                faults.push(error.in_setting(format!("out[{at}].{key}")).in_component(&id));
            };
            let table = out.table.unwrap_or_else(|| DEFAULT_TABLE.to_owned());
            if *nodes[from].tables.entry(table.clone()).or_insert_with(|| out.columns.clone()) != out.columns
            {
                let error = Error::new(format!("the table `{table}` is already sent with other columns"));
                fault("columns", error.with_help("give each set of columns its own `table`".to_owned()));
            }
            match positions.get(&out.id) {
                Some(&to) => nodes[to].reads.push((id.clone(), table)),
                None => {
                    let others = nodes.iter().map(|node| &node.id).filter(|other| **other != id);
                    let error = Error::new(format!("no node has the id `{}`", out.id));
                    fault("id", error.with_help(suggest(&out.id, others)));
                }
            }
        }
    }
}
