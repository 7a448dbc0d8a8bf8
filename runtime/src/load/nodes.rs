//! One entry of the `dag`.

use punchline_sql::suggest;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Variables, parse_settings};
use crate::dag::{Component, Subscription};
use crate::registry::NodeType;
use crate::stream::Watermark;
use crate::{Error, Interval, Registry, Result};

const WIRING_KEYS: [&str; 4] = ["type", "component", "publish", "subscribe"];
const INPUT_KEYS: [&str; 3] = ["min_rows", "refresh", "watermark"];
const OTHER_KEYS: [&str; 3] = ["settings", "description", "package"];

#[derive(Deserialize)]
struct Wiring {
    r#type: String,
    component: String,
    #[serde(default)]
    publish: Vec<Publication>,
    #[serde(default)]
    subscribe: Vec<Subscription>,
}

#[derive(Deserialize)]
struct Publication {
    stream: String,
}

/// These go in the `settings` of any input.
#[derive(Default, Deserialize, JsonSchema)]
pub(crate) struct InputSettings {
    /// Fails the run, before anything is written, when the input has fewer rows than this. A dead
    /// feed then does not look like a quiet night.
    #[serde(default)]
    min_rows: u64,
    /// For a batch input of a [stream](streams.md): how often to read it again, such as `5m`.
    refresh: Option<Interval>,
    /// For a stream input: which column is the time of an event, so that [windows](streams.md#windows) can close.
    watermark: Option<Watermark>,
}

pub(super) fn read(node: &Value, variables: &Variables, registry: &Registry) -> Result<Component> {
    let read = parse_settings(node).and_then(|node| read_object(node, variables, registry));
    read.map_err(|error| match node["component"].as_str() {
        Some(component) => error.in_component(component),
        None => error,
    })
}

fn read_object(node: Map<String, Value>, variables: &Variables, registry: &Registry) -> Result<Component> {
    let (wiring, mut rest): (Map<_, _>, Map<_, _>) =
        node.into_iter().partition(|(key, _)| WIRING_KEYS.contains(&key.as_str()));
    let settings = rest.shift_remove("settings").unwrap_or_default();
    let settings: Option<Map<_, _>> =
        parse_settings(&settings).map_err(|error| error.in_setting("settings"))?;
    rest.retain(|key, _| !OTHER_KEYS.contains(&key.as_str()));

    let mut wiring = Value::Object(wiring);
    variables.fill(&mut wiring, false)?;
    // A misspelt `type` or `component` is better reported as that than as missing.
    let wiring: Wiring = parse_settings(&wiring).map_err(|error| match rest.keys().next() {
        Some(key) if error.setting.is_none() => unknown_key(key),
        _ => error,
    })?;
    let node_type = registry.find(&wiring.r#type)?;
    let mut settings = with_strays(settings.unwrap_or_default(), rest, node_type)?;
    for (key, value) in &mut settings {
        let filled = variables.fill(value, node_type.data_setting == Some(key));
        // A variable in a misspelt setting is the lesser fault.
        if let Err(error) = filled
            && is_setting(key, node_type)
        {
            return Err(error.in_setting(key));
        }
    }
    let common =
        INPUT_KEYS.iter().filter(|_| node_type.is_input).filter_map(|key| settings.shift_remove_entry(*key));
    let common: InputSettings = parse_settings(&common.collect())?;
    Ok(Component {
        name: wiring.component,
        type_name: node_type.name,
        role: (node_type.build)(&settings.into()).map_err(suggest_min_rows)?,
        min_rows: common.min_rows,
        refresh: common.refresh,
        watermark: common.watermark,
        streams: wiring.publish.into_iter().map(|publication| publication.stream).collect(),
        subscriptions: wiring.subscribe,
    })
}

/// Real files put settings, such as `query`, beside `settings`.
fn with_strays(
    mut settings: Map<String, Value>,
    strays: Map<String, Value>,
    node_type: &NodeType,
) -> Result<Map<String, Value>> {
    for (key, value) in strays {
        if !is_setting(&key, node_type) {
            return Err(unknown_key(&key));
        }
        if settings.insert(key.clone(), value).is_some() {
            return Err(Error::new("it is set both in `settings` and beside it").in_setting(key));
        }
    }
    Ok(settings)
}

fn is_setting(key: &str, node_type: &NodeType) -> bool {
    INPUT_KEYS.contains(&key) || (node_type.schema)().as_value()["properties"].get(key).is_some()
}

fn unknown_key(key: &str) -> Error {
    Error::new(format!("unknown key `{key}`")).with_help(suggest(key, WIRING_KEYS.iter().chain(&OTHER_KEYS)))
}

/// A node's own struct does not know `min_rows`, so it cannot suggest it.
fn suggest_min_rows(error: Error) -> Error {
    match error
        .message
        .strip_prefix("unknown setting `")
        .is_some_and(|name| name.to_lowercase().starts_with("min"))
    {
        true => error.with_help("did you mean `min_rows`, which inputs take?".to_owned()),
        false => error,
    }
}
