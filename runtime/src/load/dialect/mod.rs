//! The forms that Punch has given a punchline, each turned into that of Punch 6. Nothing past this
//! module knows which one a file had.

mod columns;
mod graph;
mod node_types;
mod out_of_reach;
mod spelling;

use std::path::Path;

pub(super) use out_of_reach::custom_node;
pub(crate) use out_of_reach::out_of_reach;
use punchline_sql::suggest;
use serde_json::{Value, json};
pub use spelling::Spelling;

use super::resolver::{self, Scope};
use super::syntax::Tree;
use super::{Variables, parse_settings};
use crate::{Error, Result};

const SEVEN: &str = "Sparkline";
const EIGHT: &str = "SparkPunchline";

/// A punchline in the form of Punch 6, completed by the resolver.
pub(super) struct Translation {
    pub top: Tree,
    pub spelling: Spelling,
    /// What was wrong with single nodes, in the file's own words. The rest can still be checked.
    pub faults: Vec<Error>,
}

/// Whether the file is a Kubernetes resource, as those of Punch 7 and 8 are.
pub(crate) fn is_resource(top: &Tree) -> bool {
    let is_word = |kind: &str| kind.chars().all(char::is_alphanumeric);
    top.get("kind").and_then(Value::as_str).is_some_and(is_word)
        && (top.contains_key("spec") || top.contains_key("apiVersion"))
        && !super::DAG_KEYS.iter().any(|key| top.contains_key(*key))
}

pub(super) fn translate(mut top: Tree, path: &Path, variables: &Variables) -> Result<Translation> {
    out_of_reach::refuse_storm(&top)?;
    let (resolver, scope) = (variables.resolver(), Scope::of(&top, path, variables.resolver()));
    let (mut spelling, mut faults) = (Spelling::default(), Vec::new());
    // A rule's path may be written for any of the forms that the file passes through.
    resolver.complete(&mut top, &scope, &mut spelling)?;
    if is_resource(&top) {
        let is_eight;
        (top, is_eight) = unwrap(top.into(), resolver.is_for_template(), &mut spelling)?;
        resolver.complete(&mut top, &scope, &mut spelling)?;
        if is_eight && let Some(Value::Array(nodes)) = top.get_mut("dag") {
            *nodes = graph::translate(std::mem::take(nodes), variables, &mut spelling, &mut faults);
            resolver.complete(&mut top, &scope, &mut spelling)?;
        }
    }
    faults.extend(out_of_reach::hooks(&top).map(|error| spelling.restore(error)));
    for node in nodes_mut(&mut top) {
        let settled = out_of_reach::refuse_python_functions(node)
            .and_then(|()| resolver::refuse_secret_in_sql(node, variables))
            .and_then(|()| resolver.settle(node, variables));
        let component = node["component"].as_str().unwrap_or_default();
        faults.extend(settled.err().map(|error| spelling.restore(error.in_component(component))));
    }
    Ok(Translation { top, spelling, faults })
}

fn nodes_mut(top: &mut Tree) -> impl Iterator<Item = &mut Value> {
    let lists = top.iter_mut().filter(|(key, _)| super::DAG_KEYS.contains(&key.as_str()));
    lists.filter_map(|(_, list)| list.as_array_mut()).flatten()
}

/// The nodes and the Spark properties of a resource, and whether it is of Punch 8. Its images, accounts
/// and the like have no effect.
fn unwrap(mut resource: Value, is_template: bool, spelling: &mut Spelling) -> Result<(Tree, bool)> {
    let (mut kind, mut root) = ("kind", "spec");
    let mut take =
        |path: &str| resource.pointer_mut(&format!("/{}", path.replace('.', "/"))).map(Value::take);
    let mut name = take(kind).unwrap_or_default();
    if name == "Plan" && is_template {
        (kind, root) = ("spec.kind", "spec.templateSpec");
        name = take(kind).unwrap_or(EIGHT.into());
    }
    let (nodes, properties) = match name.as_str().unwrap_or_default() {
        SEVEN => ("punchline.dag", &["punchline.settings", "settings"][..]),
        EIGHT => ("dag", &["engineSettings"][..]),
        other => return Err(other_kind(other).in_setting(kind)),
    };
    // The two keys that Punch 5 and 6 have for properties hold the two places of Punch 7.
    let properties = properties.iter().rev().zip(super::PROPERTY_KEYS.into_iter().rev());
    let mut top = Value::Null;
    for (path, key) in properties.chain([(&nodes, "dag")]) {
        let path = format!("{root}.{path}");
        let missing = || Error::new(format!("the file has no `{path}`, the list of nodes"));
        top[key] = take(&path).or((key != "dag").then(|| json!({}))).ok_or_else(missing)?;
        spelling.rename(None, key, &path);
    }
    if is_template {
        // Go's templates put a dot before a variable.
        node_types::replace_text(&mut top, "{{ .", "{{ ");
        node_types::replace_text(&mut top, "{{.", "{{");
    }
    Ok((parse_settings(&top)?, name == EIGHT))
}

fn other_kind(kind: &str) -> Error {
    let (message, help) = match kind {
        "Plan" => {
            ("the file is a plan, and not a punchline".to_owned(), Some("run it with `punchline plan`"))
        }
        "Stormline" | "Flinkline" | "StreamPunchline" | "BatchPunchline" => (
            format!("a `{kind}` is for another engine than Spark, and cannot run here"),
            Some(out_of_reach::INSTEAD_OF_STORM),
        ),
        _ => (format!("a `{kind}` is not a punchline"), None),
    };
    Error::new(message).with_help(help.map(str::to_owned).or_else(|| suggest(kind, [SEVEN, EIGHT])))
}
