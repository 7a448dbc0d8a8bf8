//! One entry of the `dag`, read in spite of its faults.

use std::sync::LazyLock;

use punchline_sql::{meant, suggest};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::mend::Mender;
use super::{Variables, parse_settings};
use crate::dag::{Component, Subscription};
use crate::node::Unreadable;
use crate::registry::{NodeType, Role};
use crate::stream::Watermark;
use crate::{Error, Interval, Registry};

const WIRING_KEYS: [&str; 4] = ["type", "component", "publish", "subscribe"];
const OTHER_KEYS: [&str; 3] = ["settings", "description", "package"];

type Members = Map<String, Value>;

#[derive(Default, Deserialize)]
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
#[serde(deny_unknown_fields)]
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

static INPUT_KEYS: LazyLock<&[&str]> =
    LazyLock::new(|| super::settings::keys_of(|probe| parse_settings::<InputSettings>(probe).map(drop)));

/// The node at `position` of the list `list`, and its faults.
pub(super) fn read(
    node: &Value,
    (list, position): (&str, usize),
    variables: &Variables,
    registry: &Registry,
) -> (Component, Vec<Error>) {
    let mut reader = Reader { mender: Mender::default(), variables };
    let mut node = parse_settings::<Members>(node).unwrap_or_else(|error| {
        reader.mender.report(&error);
        reader.mender.damage.spoiled.extend(WIRING_KEYS.map(str::to_owned));
        Members::new()
    });
    let has_package = node.contains_key("package");
    let mut settings = reader.sort_keys(&mut node, registry);
    let wiring = reader.wiring(node);
    let node_type = if has_package && registry.find(&wiring.r#type).is_err() {
        reader.mender.report(&super::dialect::custom_node(&wiring.r#type).in_setting("type"));
        None
    } else {
        reader.node_type(&wiring.r#type, &settings, registry)
    };
    let (mut role, mut common) = (None, InputSettings::default());
    if let Some(node_type) = node_type {
        reader.rename_mistaken(&mut settings, node_type);
        reader.fill(&mut settings, node_type);
        common = reader.input_settings(&mut settings, node_type);
        reader.bring_home(&mut settings, node_type);
        role = reader
            .mender
            .read(settings.into(), |settings| (node_type.build)(settings).map_err(suggest_min_rows));
    }

    let Mender { faults, mut damage, .. } = reader.mender;
    damage.is_incomplete |= role.is_none();
    let is_nameless = damage.spoils("component");
    let subscriptions = wiring.subscribe.into_iter().enumerate();
    let subscriptions = subscriptions.filter(|(at, _)| !damage.is_unsure(&format!("subscribe[{at}]")));
    let subscriptions = subscriptions.map(|(_, subscription)| subscription).collect();
    damage.may_read_anything = damage.is_unsure("subscribe");
    let component = Component {
        name: if is_nameless { format!("{list}[{position}]") } else { wiring.component },
        position,
        type_name: node_type.map_or("unknown", |node_type| node_type.name),
        role: role.unwrap_or_else(|| Role::Transform(Box::new(Unreadable))),
        min_rows: common.min_rows,
        refresh: common.refresh,
        watermark: common.watermark,
        streams: wiring.publish.into_iter().map(|publication| publication.stream).collect(),
        subscriptions,
        damage,
    };
    let faults = faults.into_iter().map(|fault| component.blame(fault.into())).collect();
    (component, faults)
}

struct Reader<'a> {
    mender: Mender,
    variables: &'a Variables,
}

impl Reader<'_> {
    /// Leaves only the wiring in `node`, and gives its settings. Real files put some, such as `query`,
    /// beside `settings`.
    fn sort_keys(&mut self, node: &mut Members, registry: &Registry) -> Members {
        let node_type = node.get("type").and_then(Value::as_str).and_then(|name| registry.find(name).ok());
        let is_own = |key: &String| WIRING_KEYS.iter().chain(&OTHER_KEYS).any(|own| own == key);
        let mut strays = Members::new();
        for key in node.keys().filter(|key| !is_own(key)).cloned().collect::<Vec<_>>() {
            let value = node.shift_remove(&key).unwrap_or_default();
            let guess = meant_key(&key, &value, node);
            let error = Error::new(format!("unknown key `{key}`"));
            if node_type.map_or(guess.is_none(), |node_type| is_setting(&key, node_type)) {
                strays.insert(key, value);
            } else if let Some(guess) = guess {
                self.mender.report(&error.with_help(format!("did you mean `{guess}`?")));
                node.insert(guess.to_owned(), value);
            } else {
                self.mender.report(&error.with_help(suggest(&key, WIRING_KEYS.iter().chain(&OTHER_KEYS))));
                self.mender.damage.is_incomplete = true;
            }
        }
        let settings = parse_settings::<Option<Members>>(node.get("settings").unwrap_or(&Value::Null));
        let mut settings = settings.map(Option::unwrap_or_default).unwrap_or_else(|error| {
            self.mender.report(&error.in_setting("settings"));
            self.mender
                .damage
                .spoiled
                .extend(node_type.iter().flat_map(|known| known.keys).map(|key| key.to_string()));
            Members::new()
        });
        node.retain(|key, _| WIRING_KEYS.contains(&key.as_str()));
        for key in ["publish", "subscribe"] {
            if let Some(value) = settings.shift_remove(key) {
                let help = "move it out of `settings`, to stand beside it".to_owned();
                self.mender.report(&Error::new(format!("unknown setting `{key}`")).with_help(help));
                node.entry(key).or_insert(value);
            }
        }
        for (key, value) in strays {
            if settings.insert(key.clone(), value).is_some() {
                let error = Error::new("it is set both in `settings` and beside it");
                self.mender.report(&error.with_help("keep the one in `settings`".to_owned()).in_setting(key));
            }
        }
        settings
    }

    fn wiring(&mut self, node: Members) -> Wiring {
        let mut wiring = Value::Object(node);
        if let Err(error) = self.variables.fill(&mut wiring, false) {
            self.mender.report_unfilled(&error);
        }
        self.mender.read(wiring, parse_settings).unwrap_or_else(|| {
            self.mender.damage.spoiled.extend(WIRING_KEYS.map(str::to_owned));
            Wiring::default()
        })
    }

    /// The type called `name`, or else the one that was surely meant.
    fn node_type<'r>(
        &mut self,
        name: &str,
        settings: &Members,
        registry: &'r Registry,
    ) -> Option<&'r NodeType> {
        if self.mender.damage.is_unsure("type") {
            return None;
        }
        let error = match registry.find(name) {
            Ok(node_type) => return Some(node_type),
            Err(error) => error.in_setting("type"),
        };
        let fits = |node_type: &&NodeType| {
            !settings.is_empty() && settings.keys().all(|key| is_setting(key, node_type))
        };
        let names = registry.types.iter().flat_map(|known| known.aliases.iter().chain([&known.name]));
        let by_name = meant(name, names).and_then(|name| registry.find(name).ok());
        let suggested =
            error.help.as_deref().and_then(|help| help.strip_prefix("did you mean `")?.strip_suffix("`?"));
        self.mender.report(&error);
        by_name.or_else(|| registry.find(suggested?).ok().filter(fits))
    }

    fn rename_mistaken(&mut self, settings: &mut Members, node_type: &NodeType) {
        for (written, meant) in node_type.mistaken {
            if !settings.contains_key(*meant)
                && let Some(value) = settings.shift_remove(*written)
            {
                let error = Error::new(format!("unknown setting `{written}`"));
                self.mender.report(&error.with_help(format!("did you mean `{meant}`?")));
                settings.insert((*meant).to_owned(), value);
            }
        }
    }

    fn fill(&mut self, settings: &mut Members, node_type: &NodeType) {
        for (key, value) in settings {
            let known = if is_setting(key, node_type) {
                Some(key.as_str())
            } else {
                meant(key, node_type.keys).copied()
            };
            // A variable in an unknown setting is the lesser fault.
            if let Some(known) = known
                && let Err(error) = self.variables.fill(value, node_type.data_setting == Some(known))
            {
                self.mender.report_unfilled(&error.in_setting(key));
            }
        }
    }

    fn input_settings(&mut self, settings: &mut Members, node_type: &NodeType) -> InputSettings {
        let is_common = |key: &String| {
            node_type.is_input && !node_type.keys.contains(&key.as_str()) && meant(key, *INPUT_KEYS).is_some()
        };
        let (common, own) = std::mem::take(settings).into_iter().partition(|(key, _)| is_common(key));
        *settings = own;
        self.mender.read(Value::Object(common), parse_settings).unwrap_or_default()
    }

    /// Moves the keys that belong in a map of options there.
    fn bring_home(&mut self, settings: &mut Members, node_type: &NodeType) {
        let unknown = settings.keys().filter(|key| !is_setting(key, node_type));
        let homes: Vec<_> =
            unknown.filter_map(|key| Some((key.clone(), (node_type.home_of)(key)?))).collect();
        for (key, home) in homes {
            let help = format!("move it into `{home}`");
            self.mender.report(&Error::new(format!("unknown setting `{key}`")).with_help(help));
            let value = settings.shift_remove(&key).unwrap_or_default();
            if let Value::Object(options) = settings.entry(home).or_insert(Members::new().into()) {
                options.insert(key, value);
            }
        }
    }
}

/// The key of a node that `key` stands in the place of, by its spelling or else by its value.
fn meant_key(key: &str, value: &Value, node: &Members) -> Option<&'static str> {
    let first = value.get(0).unwrap_or(value);
    let by_value = match (first.get("component"), first.get("stream")) {
        (Some(_), Some(_)) => Some("subscribe"),
        (None, Some(_)) => Some("publish"),
        _ if value.is_object() => Some("settings"),
        _ if value.is_string() => ["component", "type"].into_iter().find(|key| !node.contains_key(*key)),
        _ => None,
    };
    meant(key, WIRING_KEYS.into_iter().chain(OTHER_KEYS)).or(by_value).filter(|key| !node.contains_key(*key))
}

fn is_setting(key: &str, node_type: &NodeType) -> bool {
    node_type.takes(key) || (node_type.is_input && INPUT_KEYS.contains(&key))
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
