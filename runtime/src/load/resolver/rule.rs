//! One rule: which files, which objects in them, and what to add.

use std::path::Path;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::Deserialize;
use serde_json::Value;
use serde_json_path::JsonPath;

use super::Scope;
use super::clusters::{HOST_KEYS, NAME_KEYS, PORT_KEYS};
use super::secrets::fill_environment;
use crate::load::syntax::Tree;
use crate::load::{Properties, Spelling, parse_settings};
use crate::{Error, Result};

/// Keys that say the same thing, so that a file with one of them is not given another.
const SYNONYMS: [&[&str]; 4] =
    [&HOST_KEYS, &PORT_KEYS, &NAME_KEYS, &["brokers", "bootstrap.servers", "kafka.bootstrap.servers"]];

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Rule {
    #[serde(skip)]
    pub name: String,
    #[serde(default)]
    selection: Scope,
    r#match: String,
    additional_values: Tree,
}

impl Rule {
    pub fn read(name: &str, rule: &Value) -> Result<Self> {
        Ok(Self { name: name.to_owned(), ..parse_settings(rule)? })
    }

    pub fn selects(&self, scope: &Scope) -> bool {
        self.selection.selects(scope)
    }

    pub fn apply(&self, tree: &mut Value, file: &Path, spelling: &mut Spelling) -> Result<()> {
        let path = match standard_path(&self.r#match) {
            Ok(path) => path,
            // Rules for Punch's other kinds of file share the resolver.
            Err(_) if !self.may_concern(tree) => return Ok(()),
            Err(error) => return Err(error.in_setting("match")),
        };
        let found: Vec<String> =
            path.query_located(tree).locations().map(|at| at.to_json_pointer()).collect();
        let origin = format!("the rule `{}` of {}", self.name, file.display());
        // Nothing reads `metrics`, so the variables that its rules name need not be set.
        for pointer in found.iter().filter(|pointer| !pointer.starts_with("/metrics")) {
            let node = pointer.split_once("/settings").and_then(|(node, _)| tree.pointer(node));
            let component = node.and_then(|node| node["component"].as_str().or(node["id"].as_str()));
            let component = component.map(str::to_owned);
            let Some(Value::Object(target)) = tree.pointer_mut(pointer) else { continue };
            let mut additions = self.additional_values.clone();
            let mut given: Properties = parse_settings(&target.clone().into())?;
            // One word there is the name of a Kafka cluster, and no address.
            if target.get("brokers").and_then(Value::as_str).is_some_and(|name| !name.contains([':', '.'])) {
                given.0.shift_remove("brokers");
            }
            drop_given(&mut additions, "", &given);
            for (key, mut value) in additions {
                let filled = fill_environment(&mut value);
                filled.map_err(|error| error.in_setting(&key).in_setting("additional_values"))?;
                if !target.contains_key(&key) {
                    spelling.add(component.as_deref(), &key, &origin);
                }
                merge(target.entry(key).or_insert(Value::Null), value);
            }
        }
        Ok(())
    }

    /// Whether a path that cannot be read starts at something that the file has.
    fn may_concern(&self, tree: &Value) -> bool {
        let mut words = self.r#match.split(|c: char| !c.is_alphanumeric() && c != '_');
        let first = words.find(|word| !word.is_empty());
        self.r#match.starts_with("$..") || first.is_none_or(|key| key != "metrics" && tree.get(key).is_some())
    }
}

/// Removes what the file has a value for. Dotted and nested keys are the same, as they are to nodes;
/// and files leave a text empty for the resolver to fill.
fn drop_given(additions: &mut Tree, prefix: &str, given: &Properties) {
    let is_given = |key: &str| given.0.get(key).is_some_and(|text| !text.is_empty());
    additions.retain(|key, value| {
        let path = format!("{prefix}{key}");
        if let Value::Object(inner) = value {
            drop_given(inner, &format!("{path}."), given);
            if inner.is_empty() {
                return false;
            }
        }
        let synonyms = SYNONYMS.into_iter().filter(|keys| keys.contains(&path.as_str())).flatten();
        !is_given(&path) && !synonyms.into_iter().any(|key| is_given(key))
    });
}

fn merge(target: &mut Value, addition: Value) {
    match (target, addition) {
        (Value::Object(members), Value::Object(more)) => {
            for (key, value) in more {
                merge(members.entry(key).or_insert(Value::Null), value);
            }
        }
        (Value::Object(_), _) => {}
        (target, addition) => *target = addition,
    }
}

/// Punch reads paths with Jayway's library, whose `=~`, `in`, `nin` and stray dots are not standard.
fn standard_path(text: &str) -> Result<JsonPath> {
    static OPERATOR: LazyLock<Result<Regex, regex::Error>> = LazyLock::new(|| {
        Regex::new(r"(@[\w.]*)\s*(?:=~\s*/((?:[^/\\]|\\.)*)/([ims]*)|\s(n?in)\s*\[([^\]]*)\])")
    });
    let mut fault = None;
    let text = OPERATOR.as_ref().map_err(Error::new)?.replace_all(text.trim(), |parts: &Captures| {
        let part = |at: usize| parts.get(at).map_or("", |part| part.as_str());
        let (field, flags, operator) = (part(1), part(3), part(4));
        if operator.is_empty() {
            let pattern = format!("(?{flags}:{})", part(2));
            fault = fault.take().or(Regex::new(&pattern).err());
            return format!("match({field}, {})", Value::from(pattern));
        }
        let tests: Vec<_> = part(5).split(',').map(|choice| format!("{field} == {choice}")).collect();
        format!("{}({})", if operator == "nin" { "!" } else { "" }, tests.join(" || "))
    });
    let text = if text.starts_with('$') { text.into_owned() } else { format!("$.{text}") };
    let text = text.split("..").map(|piece| piece.replace(".[", "[")).collect::<Vec<_>>().join("..");
    match fault {
        Some(_) => Err(Error::new("the regular expression in this JSONPath is not valid")),
        None => {
            JsonPath::parse(&text).map_err(|error| Error::new(format!("this is not a JSONPath: {error}")))
        }
    }
}
