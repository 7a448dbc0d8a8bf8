//! The JSON Schema of a punchline, made from the settings structs and loosened as their reader is.

use serde_json::{Map, Value, json};

use crate::Registry;
use crate::load::InputSettings;
use crate::registry::NodeType;

/// In the schema of a setting, that of another form which it may take.
const OTHER_FORM: &str = "x-other-form";
const VARIABLE: &str = r"\{\{.+\}\}|\$\{.+\}|@\{.+\}";

pub fn json_schema(registry: &Registry) -> Value {
    let text = |meaning: &str| json!({ "type": ["string", "number"], "description": meaning });
    let list = |required: &[&str], properties: Value, meaning: &str| {
        let mut list =
            one_or_more(json!({ "type": "object", "required": required, "properties": properties }));
        list["description"] = meaning.into();
        list
    };
    let (stream, component) = (text("The name of a stream."), text("The name of a node."));
    let names = |node: &NodeType| [&[node.name], node.aliases].concat();
    let by_type = registry.types.iter().map(|node| {
        json!({
            "if": { "properties": { "type": { "enum": names(node) } }, "required": ["type"] },
            "then": keys_of(node),
        })
    });
    let node = json!({
        "type": "object",
        "required": ["type", "component"],
        "properties": {
            "type": {
                "description": "What the node does.",
                "anyOf": [{ "enum": registry.types.iter().flat_map(names).collect::<Vec<_>>() }, variable()],
            },
            "component": component,
            "publish": list(&["stream"], json!({ "stream": stream }), "Its streams. Each is a dataset named component_stream."),
            "subscribe": list(&["component", "stream"], json!({ "component": component, "stream": stream }), "The streams that it reads."),
        },
        "allOf": by_type.collect::<Vec<_>>(),
    });
    let nodes = json!({ "description": "The nodes.", "type": "array", "minItems": 1, "items": { "$ref": "#/definitions/node" } });
    let properties = json!({ "description": "Spark properties.", "type": ["object", "null"] });
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Punchline",
        "type": "object",
        "properties": {
            "dag": nodes,
            "job": nodes,
            "settings": properties,
            "spark_settings": properties,
            "spec": {
                "description": "The punchline in a resource of Punch 7 or 8.",
                "properties": { "punchline": { "properties": { "dag": nodes } } },
            },
        },
        "anyOf": [{ "required": ["dag"] }, { "required": ["job"] }, { "required": ["kind", "spec"] }],
        "definitions": { "node": node },
    })
}

/// What a node of this type may hold.
fn keys_of(node: &NodeType) -> Value {
    let own = (node.schema)().to_value();
    let mut settings = loosened(&own, &own);
    let mut keys = settings["properties"].as_object().cloned().unwrap_or_default();
    if node.is_input {
        let common = schemars::schema_for!(InputSettings).to_value();
        keys.extend(loosened(&common, &common)["properties"].as_object().cloned().unwrap_or_default());
    }
    for alias in node.keys {
        keys.entry(*alias).or_insert(json!({}));
    }
    settings["properties"] = keys.clone().into();
    settings["type"] = json!(["object", "null"]);
    // A setting may also stand beside `settings`, where editors need not offer it.
    let required = settings.as_object_mut().and_then(|settings| settings.shift_remove("required"));
    let required = required.iter().filter_map(Value::as_array).flatten().map(|key| {
        json!({ "anyOf": [{ "required": ["settings"], "properties": { "settings": { "required": [key] } } }, { "required": [key] }] })
    });
    let node_keys = ["type", "component", "publish", "subscribe", "settings", "description", "package"];
    let allowed: Vec<&str> = node_keys.into_iter().chain(keys.keys().map(String::as_str)).collect();
    let patterns = settings["patternProperties"].as_object().into_iter().flat_map(Map::keys);
    let names: Vec<Value> =
        patterns.map(|pattern| json!({ "pattern": pattern })).chain([json!({ "enum": allowed })]).collect();
    let rules: Vec<Value> = required.chain([json!({ "propertyNames": { "anyOf": names } })]).collect();
    json!({ "properties": { "settings": settings }, "allOf": rules })
}

/// `schema` with its references followed, taking all that the reader of settings does.
fn loosened(schema: &Value, root: &Value) -> Value {
    let referenced = schema["$ref"].as_str().and_then(|path| root.pointer(path.trim_start_matches('#')));
    let choices = schema["oneOf"].as_array().or(schema["anyOf"].as_array());
    let kind = schema["type"].as_str().or(schema["type"][0].as_str());
    let written = |pattern: &str| json!({ "type": "string", "pattern": format!("{pattern}|{VARIABLE}") });
    let mut loose = match (referenced, choices, kind) {
        (Some(inner), ..) => loosened(inner, root),
        (_, Some(choices), _) => {
            json!({ "anyOf": choices.iter().map(|each| loosened(each, root)).collect::<Vec<_>>() })
        }
        _ if let Some(names) =
            schema["enum"].as_array().cloned().or(schema.get("const").map(|name| vec![name.clone()])) =>
        {
            json!({ "anyOf": [{ "enum": names }, written(&in_any_case(&names))] })
        }
        (.., Some("boolean")) => {
            json!({ "anyOf": [{ "type": "boolean" }, written(&in_any_case(&["true".into(), "false".into()]))] })
        }
        (.., Some(number @ ("integer" | "number"))) => {
            let mut strict = json!({ "type": number });
            copy(schema, &["minimum", "maximum"], &mut strict);
            json!({ "anyOf": [strict, written(r"^\s*-?[0-9][0-9.eE+-]*\s*$")] })
        }
        (.., Some("string")) => json!({ "type": ["string", "number", "boolean"] }),
        (.., Some("array")) => one_or_more(loosened(&schema["items"], root)),
        (.., Some("object")) => object(schema, root),
        (.., Some("null")) => json!({ "type": "null" }),
        _ => json!({}),
    };
    if let Some(other) = schema.get(OTHER_FORM) {
        loose = json!({ "anyOf": [loose, loosened(other, root)] });
    }
    copy(schema, &["description", "default"], &mut loose);
    loose
}

fn object(schema: &Value, root: &Value) -> Value {
    // Null stands for a setting that is left out.
    let member = |(key, member): (&String, &Value)| {
        let loose = loosened(member, root);
        let mut optional = json!({ "anyOf": [loose, { "type": "null" }] });
        copy(&loose, &["description", "default"], &mut optional);
        (key.clone(), optional)
    };
    let properties: Map<_, _> = schema["properties"].as_object().into_iter().flatten().map(member).collect();
    let mut loose = json!({ "type": "object", "properties": properties });
    copy(schema, &["required", "patternProperties"], &mut loose);
    if schema["additionalProperties"] == false {
        loose["additionalProperties"] = false.into();
    }
    loose
}

fn copy(from: &Value, keys: &[&str], to: &mut Value) {
    for key in keys.iter().filter(|key| !from[**key].is_null()) {
        to[*key] = from[*key].clone();
    }
}

fn one_or_more(item: Value) -> Value {
    json!({ "anyOf": [{ "type": ["array", "null"], "items": item }, item] })
}

fn variable() -> Value {
    json!({ "type": "string", "pattern": VARIABLE })
}

/// A pattern for any of `names`, whatever their case and underscores.
fn in_any_case(names: &[Value]) -> String {
    let letter = |c: char| match c.is_ascii_alphabetic() {
        true => format!("[{}{}]_?", c.to_ascii_lowercase(), c.to_ascii_uppercase()),
        false => format!("[{c}]"),
    };
    let words = names
        .iter()
        .filter_map(Value::as_str)
        .map(|name| name.replace('_', "").chars().map(letter).collect());
    format!("^({})$", words.collect::<Vec<String>>().join("|"))
}
