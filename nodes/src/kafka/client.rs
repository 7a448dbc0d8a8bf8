//! How to reach a topic: the settings that all Kafka nodes take, and the clients that they make.

use std::collections::BTreeMap;
use std::time::Duration;

use parking_lot::Mutex;
use punchline_runtime::{Error, Properties, Result, parse_settings};
use rdkafka::client::Client;
use rdkafka::config::{FromClientConfigAndContext, RDKafkaLogLevel};
use rdkafka::consumer::ConsumerContext;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::{ClientConfig, ClientContext};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};
use serde_json::{Map, Value};

use super::security::{self, Sasl};
use crate::host::bracketed;
use crate::http::Tls;

/// How long a question to a broker may go unanswered.
pub const TIMEOUT: Duration = Duration::from_secs(8);
const DEFAULT_PORT: u16 = 9092;

/// Properties that would load code, or take over the offsets that the checkpoint keeps.
const REFUSED: &str = "plugin.library.paths ssl.engine.location ssl.providers sasl.kerberos.kinit.cmd \
    enable.auto.commit auto.commit.enable enable.partition.eof auto.offset.reset transactional.id \
    delivery.report.only.error test.mock.num.brokers debug";

/// Declares a node's settings, followed by those of a [`Topic`].
macro_rules! with_topic {
    ($(#[$attribute:meta])* pub struct $name:ident { $($own:tt)* }) => {
        #[derive(serde::Deserialize, schemars::JsonSchema)]
        $(#[$attribute])*
        #[serde(deny_unknown_fields)]
        #[schemars(extend("patternProperties" = { "^(bootstrap|kafka|group|ssl|security|sasl)([._]|$)": {} }))]
        pub struct $name {
            /// The name of the topic.
            topic: String,
            /// Some brokers of the cluster, each `host:port` or `{host, port}`.
            #[serde(default)]
            brokers: Vec<$crate::kafka::client::Broker>,
            /// In place of `brokers`. It is also called `kafka.bootstrap.servers`.
            #[serde(default, rename = "bootstrap.servers")]
            bootstrap_servers: Vec<$crate::kafka::client::Broker>,
            $($own)*
            /// Turns TLS on, and says whom to trust.
            tls: Option<$crate::http::Tls>,
            /// Who to connect as.
            sasl: Option<$crate::kafka::security::Sasl>,
            /// Properties of librdkafka. A setting that starts with `kafka.`, `ssl.`, `sasl.` or
            /// `security.` is one too.
            #[serde(default)]
            properties: punchline_runtime::Properties,
        }

        impl $name {
            fn topic(&self) -> punchline_runtime::Result<$crate::kafka::client::Topic> {
                let brokers = if self.bootstrap_servers.is_empty() { &self.brokers } else { &self.bootstrap_servers };
                let (tls, sasl) = (self.tls.as_ref(), self.sasl.as_ref());
                $crate::kafka::client::Topic::new(&self.topic, brokers, tls, sasl, &self.properties)
            }
        }
    };
}
pub(super) use with_topic;

/// Gives each dotted key one spelling and one place. HOCON nests them, and Spark puts `kafka.` before them.
pub fn gather_properties(settings: &mut Map<String, Value>) -> Result<()> {
    let is_dotted = |key: &str| {
        let start = key.split(['.', '_']).next().unwrap_or_default();
        matches!(start, "bootstrap" | "kafka" | "group" | "ssl" | "security" | "sasl")
            && !matches!(key, "sasl" | "kafka_columns")
    };
    let (dotted, others): (Map<_, _>, _) =
        std::mem::take(settings).into_iter().partition(|(key, _)| is_dotted(key));
    *settings = others;
    let given: Option<Properties> = parse_settings(&settings.shift_remove("properties").unwrap_or_default())
        .map_err(|error| error.in_setting("properties"))?;
    let mut properties = Map::new();
    for (key, value) in
        parse_settings::<Properties>(&dotted.into())?.0.into_iter().chain(given.unwrap_or_default().0)
    {
        let key = key.strip_prefix("kafka.").unwrap_or(&key).replace('_', ".");
        let place = if matches!(key.as_str(), "bootstrap.servers" | "group.id") {
            &mut *settings
        } else {
            &mut properties
        };
        place.insert(key, value.into());
    }
    settings.insert("properties".to_owned(), properties.into());
    Ok(())
}

#[derive(JsonSchema)]
#[schemars(extend("x-other-form" = { "type": "object" }))]
pub struct Broker(String);

impl<'de> Deserialize<'de> for Broker {
    fn deserialize<D: Deserializer<'de>>(reader: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Parts {
            host: String,
            port: Option<u16>,
        }
        let address = match Value::deserialize(reader)? {
            Value::String(text) => text,
            other => {
                let Parts { host, port } = parse_settings(&other).map_err(de::Error::custom)?;
                format!("{}:{}", bracketed(&host), port.unwrap_or(DEFAULT_PORT))
            }
        };
        match address.contains('@') || address.trim().is_empty() {
            true => Err(de::Error::custom("expected `host:port`; credentials go in `sasl`")),
            false => Ok(Self(address)),
        }
    }
}

#[derive(Clone)]
pub struct Topic {
    pub name: String,
    servers: String,
    /// They hold passwords.
    properties: BTreeMap<String, String>,
}

impl std::fmt::Debug for Topic {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.name)
    }
}

impl Topic {
    pub fn new(
        name: &str,
        brokers: &[Broker],
        tls: Option<&Tls>,
        sasl: Option<&Sasl>,
        given: &Properties,
    ) -> Result<Self> {
        if name.is_empty()
            || !name.chars().all(|letter| letter.is_ascii_alphanumeric() || "._-".contains(letter))
        {
            return Err(Error::new("expected one topic: letters, digits, `.`, `_` and `-`")
                .with_help("give each topic its own node, and UNION ALL their rows".to_owned())
                .in_setting("topic"));
        }
        if brokers.is_empty() {
            return Err(Error::new("`brokers` or `bootstrap.servers` is required"));
        }
        let mut properties: BTreeMap<_, _> = given.0.clone().into_iter().collect();
        security::apply(tls, sasl, &mut properties)?;
        for (key, value) in &properties {
            let fault = |message: &str| Err(Error::new(message).in_setting(key));
            if REFUSED.split_whitespace().any(|refused| refused == key.trim_start_matches("topic.")) {
                return fault("this property cannot be set; `starting_offsets` says where to start");
            }
            // The library's own words may quote the value.
            if ClientConfig::new().set(key, value).create_native_config().is_err() {
                return fault("librdkafka has no such property, or does not take this value for it");
            }
        }
        let servers = brokers.iter().map(|broker| broker.0.as_str()).collect::<Vec<_>>().join(",");
        Ok(Self { name: name.to_owned(), servers, properties })
    }

    /// The node's own properties win over the `defaults`.
    pub fn client<C: ClientContext, T: FromClientConfigAndContext<C>>(
        &self,
        defaults: &[(&str, &str)],
        context: C,
    ) -> Result<T> {
        let common = [
            ("bootstrap.servers", self.servers.as_str()),
            ("client.id", "punchline"),
            ("socket.nagle.disable", "true"),
            ("socket.keepalive.enable", "true"),
            ("reconnect.backoff.max.ms", "2000"),
        ];
        let mut config = ClientConfig::new();
        config.extend(
            common.iter().chain(defaults).map(|(key, value)| ((*key).to_owned(), (*value).to_owned())),
        );
        config.extend(self.properties.clone());
        let client = config.set_log_level(RDKafkaLogLevel::Warning).create_with_context(context);
        client.map_err(|error| match error {
            KafkaError::ClientCreation(reason) => Error::new(format!("cannot make a Kafka client: {reason}")),
            _ => Error::new("cannot make a Kafka client with these `properties`"),
        })
    }

    /// The numbers of its partitions. It blocks.
    pub fn partitions<C: ClientContext>(&self, client: &Client<C>) -> Result<Vec<i32>, KafkaError> {
        let metadata = client.fetch_metadata(Some(&self.name), TIMEOUT)?;
        let topic =
            metadata.topics().first().ok_or(KafkaError::MetadataFetch(Code::UnknownTopicOrPartition))?;
        match topic.error() {
            Some(error) => Err(KafkaError::MetadataFetch(error.into())),
            None => Ok(topic.partitions().iter().map(|partition| partition.id()).collect()),
        }
    }

    pub fn error(&self, doing: &str, error: &KafkaError, listener: &Listener) -> Error {
        let (code, Self { name, servers, .. }) = (error.rdkafka_error_code(), self);
        let is_outage = code.is_some_and(is_outage);
        let cause = match (code, listener.last_fault.lock().clone()) {
            (Some(Code::UnknownTopicOrPartition | Code::UnknownTopic), _) => {
                "there is no such topic".to_owned()
            }
            (_, Some(fault)) if is_outage => fault,
            (Some(code), _) => code.to_string(),
            (None, _) => error.to_string(),
        };
        Error::new(format!("cannot {doing} the topic `{name}` at {servers}: {cause}"))
            .with_help(is_outage.then(|| "check `brokers`, `tls` and `sasl`".to_owned()))
            .passing_if(is_outage)
    }
}

/// Whether a broker is away, or the cluster is rearranging itself.
pub fn is_outage(code: Code) -> bool {
    use Code::*;
    matches!(
        code,
        BrokerTransportFailure
            | AllBrokersDown
            | Resolve
            | SSL
            | Authentication
            | OperationTimedOut
            | TimedOutQueue
            | MessageTimedOut
            | RequestTimedOut
            | NetworkException
            | BrokerNotAvailable
            | LeaderNotAvailable
            | NotLeaderForPartition
            | OffsetNotAvailable
            | NotEnoughReplicas
            | NotEnoughReplicasAfterAppend
            | KafkaStorageError
            | WaitingForCoordinator
            | CoordinatorNotAvailable
            | CoordinatorLoadInProgress
            | NotCoordinator
    )
}

/// Keeps the reason for a failed connection, which the request that times out does not give.
#[derive(Default)]
pub struct Listener {
    last_fault: Mutex<Option<String>>,
}

impl ClientContext for Listener {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        tracing::debug!("Kafka: {message}");
        if facility == "FAIL" {
            let without_thread = message.split_once("]: ").map_or(message, |(_, fault)| fault);
            *self.last_fault.lock() = Some(without_thread.to_owned());
        }
    }
}

impl ConsumerContext for Listener {
    fn commit_callback(&self, result: Result<(), KafkaError>, _: &rdkafka::TopicPartitionList) {
        if let Err(error) = result {
            tracing::warn!(
                "the offsets of the group were not committed, and its lag is out of date: {error}"
            );
        }
    }
}
