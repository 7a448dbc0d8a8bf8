//! How to reach a cluster: the settings that both nodes take.

use std::num::NonZeroU64;
use std::time::Duration;

use punchline_runtime::{Error, Properties, Result, Secret, parse_settings};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::address::Address;
use crate::http::Tls;

/// Declares a node's settings, followed by those of a [`Connection`]. `#[serde(flatten)]` would
/// lose both the loose reading of values and the refusal of unknown keys.
macro_rules! with_connection {
    ($(#[$attribute:meta])* pub struct $name:ident { $($own:tt)* }) => {
        $(#[$attribute])*
        #[derive(Debug, serde::Deserialize, schemars::JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub struct $name {
            $($own)*
            /// Servers of the cluster, each a host, `host:port`, a URL or `{host, port}`. When one
            /// fails, the next is tried. By default, `localhost`.
            #[serde(default, alias = "http_hosts")]
            nodes: Vec<$crate::elastic::client::Address>,
            /// The port of the `nodes` that are hosts alone. By default, 9200.
            port: Option<u16>,
            /// Who to connect as.
            credentials: Option<$crate::elastic::client::Credentials>,
            /// Turns HTTPS on, for the `nodes` that are not URLs, and says whom to trust.
            tls: Option<$crate::http::Tls>,
            /// How long a server may stay silent during a request. By default, 120.
            timeout_seconds: Option<std::num::NonZeroU64>,
            /// How often to repeat a request that failed for a passing reason. By default, 6.
            retries: Option<u32>,
            /// Keys of Spark's connector, such as `es.net.ssl`. The settings above win over them.
            elastic_settings: Option<punchline_runtime::Properties>,
            /// The name of a cluster, whose address [the resolver](from-punch.md#the-resolver) gives.
            #[serde(alias = "cluster_name", rename = "es_cluster")]
            _es_cluster: Option<String>,
        }

        impl $name {
            fn connection(&self) -> $crate::elastic::client::Connection {
                $crate::elastic::client::Connection {
                    nodes: self.nodes.clone(),
                    port: self.port,
                    credentials: self.credentials.clone(),
                    tls: self.tls.clone(),
                    timeout_seconds: self.timeout_seconds,
                    retries: self.retries,
                    connector: self.elastic_settings.clone().unwrap_or_default().into(),
                }
            }
        }
    };
}
pub(in crate::elastic) use with_connection;

#[derive(Debug)]
pub struct Connection {
    pub nodes: Vec<Address>,
    pub port: Option<u16>,
    pub credentials: Option<Credentials>,
    pub tls: Option<Tls>,
    pub timeout_seconds: Option<NonZeroU64>,
    pub retries: Option<u32>,
    pub connector: ConnectorKeys,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Credentials {
    /// The name for basic authentication.
    #[serde(alias = "username")]
    pub user: Option<String>,
    /// The password for basic authentication.
    pub password: Option<Secret>,
    /// An Elasticsearch API key, encoded or as `id:key`.
    pub api_key: Option<Secret>,
    /// Signs requests for Amazon OpenSearch Service in this region, with the keys or the role that
    /// the `AWS_` environment variables give.
    pub aws_region: Option<String>,
    /// The service that requests are signed for. By default, `es`.
    pub aws_service: Option<String>,
}

/// The `elastic_settings` of a node.
#[derive(Debug)]
pub struct ConnectorKeys {
    keys: Properties,
}

/// Keys that are applied, or that change neither the rows nor where they go. One that ends in a dot
/// stands for all that start so.
const ACCEPTED: &str = "es.nodes es.nodes. es.port es.net.ssl es.net.ssl. es.net.http.auth.user \
    es.net.http.auth.pass es.net.http.header. es.net.proxy.http.host es.net.proxy.http.port \
    es.net.proxy.http.user es.net.proxy.http.pass es.net.proxy.https.host es.net.proxy.https.port \
    es.net.proxy.https.user es.net.proxy.https.pass es.http.timeout es.http.retries es.scroll.size \
    es.scroll.keepalive es.batch. es.input.max.docs.per.partition es.input.use.sliced.partitions \
    es.index.auto.create es.read.field.as.array.include es.mapping.id es.mapping.routing \
    es.write.operation es.ingest.pipeline";

impl From<Properties> for ConnectorKeys {
    fn from(keys: Properties) -> Self {
        Self { keys }
    }
}

impl ConnectorKeys {
    pub fn home_of(key: &str) -> Option<&'static str> {
        key.starts_with("es.").then_some("elastic_settings")
    }

    /// Refuses the keys that would silently not do what they say.
    pub(super) fn check(&self) -> Result<()> {
        let known = || ACCEPTED.split_whitespace();
        let is_known =
            |key: &str| known().any(|known| known == key || (known.ends_with('.') && key.starts_with(known)));
        match self.keys.0.keys().find(|key| !is_known(key)) {
            None => Ok(()),
            Some(key) => Err(Error::new(format!("the key `{key}` is not supported"))
                .with_help(punchline_sql::suggest(key, known().filter(|known| !known.ends_with('.'))))
                .in_setting("elastic_settings")),
        }
    }

    /// Real files leave values empty for a resolver to fill: those count as absent.
    pub fn text(&self, key: &str) -> Option<&str> {
        self.keys.0.get(key).map(String::as_str).filter(|text| !text.is_empty())
    }

    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        let parsed = self.text(key).map(|text| parse_settings(&text.into())).transpose();
        parsed.map_err(|error| Self::blame(key, error))
    }

    /// The items of a value that has commas between them.
    pub fn list(&self, key: &str) -> impl Iterator<Item = &str> {
        self.text(key).into_iter().flat_map(|list| list.split(',')).map(str::trim)
    }

    /// A value such as `30s`.
    pub fn duration(&self, key: &str) -> Result<Option<Duration>> {
        let Some(text) = self.text(key) else { return Ok(None) };
        let units = [("ms", 1), ("s", 1000), ("m", 60_000), ("h", 3_600_000), ("", 1)];
        let millis = units.iter().find_map(|(unit, millis)| {
            Some(u64::from(text.strip_suffix(unit)?.parse::<u32>().ok().filter(|count| *count > 0)?) * millis)
        });
        let wrong = || Self::blame(key, Error::new("expected a duration such as `30s` or `5m`"));
        Ok(Some(Duration::from_millis(millis.ok_or_else(wrong)?)))
    }

    /// The keys that start with `prefix`, without it, and their values.
    pub(super) fn under(&self, prefix: &str) -> impl Iterator<Item = (&str, &str)> {
        self.keys.0.iter().filter_map(move |(key, value)| Some((key.strip_prefix(prefix)?, value.as_str())))
    }

    pub fn blame(key: &str, error: Error) -> Error {
        error.in_setting(key).in_setting("elastic_settings")
    }
}
