//! The page of `docs/` that describes each node type, made from its settings struct.

use serde_json::Value;

use crate::Registry;
use crate::load::InputSettings;

const INTRODUCTION: &str = "# Nodes

<!-- Generated from the settings structs. Run the tests with UPDATE_DOCS=1 to write it again. -->

Each table lists the keys of a node's `settings`. Booleans and numbers may be written as strings, and
one value may stand for a list of one.
";

/// The page, in Markdown.
pub fn node_reference(registry: &Registry) -> String {
    let mut page = INTRODUCTION.to_owned();
    for node in &registry.types {
        page += &format!("\n## {}\n", node.name);
        if !node.aliases.is_empty() {
            page += &format!("\nAlso called `{}`.\n", node.aliases.join("`, `"));
        }
        page += &section((node.schema)().as_value());
    }
    page + "\n## Every input\n" + &section(schemars::schema_for!(InputSettings).as_value())
}

fn section(schema: &Value) -> String {
    let mut text = format!("\n{}\n\n", schema["description"].as_str().unwrap_or_default());
    text += "| Setting | Type | Default | Meaning |\n|---|---|---|---|\n";
    rows(schema, schema, "", &mut text);
    text
}

fn rows(object: &Value, root: &Value, prefix: &str, text: &mut String) {
    for (name, setting) in object["properties"].as_object().into_iter().flatten() {
        let is_required =
            object["required"].as_array().is_some_and(|all| all.contains(&name.as_str().into()));
        let default = match &setting["default"] {
            _ if is_required => "required".to_owned(),
            Value::Null => String::new(),
            value => format!("`{value}`"),
        };
        let meaning = setting["description"].as_str().unwrap_or_default().replace('\n', " ");
        *text += &format!("| `{prefix}{name}` | {} | {default} | {meaning} |\n", type_name(setting, root));
        let setting = resolve(setting, root);
        rows(setting, root, &format!("{prefix}{name}."), text);
        rows(resolve(&setting["items"], root), root, &format!("{prefix}{name}[]."), text);
    }
}

/// What the page says of `setting`, a path in the node whose schema is `root`.
pub(crate) fn describe(root: &Value, setting: &str) -> Option<String> {
    let (mut schema, mut described) = (root, None);
    for key in setting.split('.').filter_map(|step| step.split('[').next()) {
        let object = resolve(schema, root);
        let object = object.get("items").map_or(object, |item| resolve(item, root));
        let Some(member) = object["properties"].get(key) else { break };
        (schema, described) = (member, Some(key));
    }
    let meaning = schema["description"].as_str()?.replace('\n', " ");
    Some(format!("`{}` ({}): {meaning}", described?, type_name(schema, root)))
}

/// The schema behind a reference or an `Option`.
fn resolve<'a>(schema: &'a Value, root: &'a Value) -> &'a Value {
    let referenced = schema["$ref"].as_str().and_then(|path| root.pointer(path.trim_start_matches('#')));
    referenced.or(schema["anyOf"].get(0)).map_or(schema, |inner| resolve(inner, root))
}

fn type_name(schema: &Value, root: &Value) -> String {
    let schema = resolve(schema, root);
    if let Some(choices) = schema["enum"].as_array() {
        let choices: Vec<String> =
            choices.iter().filter_map(Value::as_str).map(|name| format!("`{name}`")).collect();
        return choices.join(", ");
    }
    match schema["type"].as_str().or(schema["type"][0].as_str()) {
        Some("array") => format!("list of {}s", type_name(&schema["items"], root)),
        name => name.unwrap_or("object").to_owned(),
    }
}
