//! Where the servers are.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;
use punchline_runtime::{Error, Result, Secret, parse_settings};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};
use serde_json::Value;
use url::Url;

use super::{Connection, Credentials};
use crate::host::bracketed;

const DEFAULT_PORT: u16 = 9200;

/// One entry of `nodes`. A URL may hold a password.
#[derive(Debug, Clone)]
pub struct Address(Secret);

impl<'de> Deserialize<'de> for Address {
    fn deserialize<D: Deserializer<'de>>(reader: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Parts {
            host: String,
            port: Option<u16>,
            scheme: Option<String>,
        }
        Ok(Self(Secret::new(match Value::deserialize(reader)? {
            Value::String(text) => text,
            other => match parse_settings(&other).map_err(de::Error::custom)? {
                Parts { host, port, scheme: Some(scheme) } => {
                    format!("{scheme}://{}:{}", bracketed(&host), port.unwrap_or(DEFAULT_PORT))
                }
                Parts { host, port: Some(port), .. } => format!("{}:{port}", bracketed(&host)),
                Parts { host, .. } => host,
            },
        })))
    }
}

impl JsonSchema for Address {
    fn schema_name() -> Cow<'static, str> {
        "Address".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({ "type": "string", "x-other-form": { "type": "object", "required": ["host"] } })
    }
}

/// The URL of each server, without credentials or a final slash, and the credentials that it had.
pub(super) fn servers(
    connection: &Connection,
    is_secure: bool,
) -> Result<Vec<(String, Option<Credentials>)>> {
    let keys = &connection.connector;
    let port = connection.port.or(keys.get("es.port")?).unwrap_or(DEFAULT_PORT);
    let prefix = keys.text("es.nodes.path.prefix").unwrap_or_default();
    let mut texts: Vec<&str> = connection.nodes.iter().map(|node| node.0.expose()).collect();
    if texts.is_empty() {
        texts.extend(keys.list("es.nodes"));
    }
    if texts.is_empty() {
        texts.push("localhost");
    }
    let servers = texts.iter().enumerate().map(|(at, text)| {
        // The text stays out of the message, for the password that it may hold.
        let mut url = parse(text.trim(), is_secure, port, connection.port).ok_or_else(|| {
            let error = Error::new("expected a host, `host:port`, or an http or https URL");
            error.in_setting(format!("nodes[{at}]"))
        })?;
        if url.path() == "/" {
            url.set_path(prefix);
        }
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let credentials = (!url.username().is_empty()).then(|| Credentials {
            user: Some(decoded(url.username())),
            password: url.password().map(|password| Secret::new(decoded(password))),
            ..Credentials::default()
        });
        let base = format!("{}{}", url.origin().ascii_serialization(), url.path().trim_end_matches('/'));
        Ok((base, credentials))
    });
    servers.collect()
}

/// A URL without a port keeps that of its scheme, unless one is `given`.
fn parse(text: &str, is_secure: bool, port_of_hosts: u16, given: Option<u16>) -> Option<Url> {
    let (scheme, rest, port) = match text.split_once("://") {
        Some((scheme, rest)) => (scheme.to_lowercase(), rest.to_owned(), given),
        None => (if is_secure { "https" } else { "http" }.to_owned(), bracketed(text), Some(port_of_hosts)),
    };
    let mut url = Url::parse(&format!("{scheme}://{rest}")).ok()?;
    // `Url` forgets a port that is its scheme's own, so ask under a scheme that has none.
    if Url::parse(&format!("other://{rest}")).ok()?.port().is_none() {
        url.set_port(port).ok()?;
    }
    // An `@` past the host is the end of a password that needed escapes.
    let is_plain = url.query().is_none() && url.fragment().is_none() && !url.path().contains('@');
    (matches!(url.scheme(), "http" | "https") && is_plain).then_some(url)
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn reads_each_form_of_address() {
        for (text, expected) in [
            ("db", Some("http://db:9200/")),
            ("db:80", Some("http://db/")),
            ("::1", Some("http://[::1]:9200/")),
            ("[::1]:9300", Some("http://[::1]:9300/")),
            ("https://db/search", Some("https://db/search")),
            ("ftp://db", None),
            ("http://user:12/34@db", None),
            ("", None),
        ] {
            assert_eq!(parse(text, false, 9200, None).as_ref().map(url::Url::as_str), expected, "{text}");
        }
    }
}
