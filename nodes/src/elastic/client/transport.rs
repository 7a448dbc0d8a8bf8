//! The HTTP client that a node's settings and the keys of Spark's connector ask for.

use std::path::PathBuf;

use punchline_runtime::{Error, Result};
use reqwest::Proxy;

use super::auth::connector_headers;
use super::{Connection, ConnectorKeys};
use crate::http::{Tls, Transport, seconds};

pub(super) fn http_client(connection: &Connection, uses_https: bool) -> Result<reqwest::Client> {
    let keys = &connection.connector;
    let transport = Transport {
        timeout: connection.timeout_seconds.map(seconds).or(keys.duration("es.http.timeout")?),
        headers: connector_headers(keys)?,
        tls: uses_https.then(|| tls(connection)).transpose()?,
        proxy: proxy(keys, if uses_https { "https" } else { "http" })?,
    };
    transport.client()
}

fn tls(connection: &Connection) -> Result<Tls> {
    let (given, keys) = (connection.tls.clone().unwrap_or_default(), &connection.connector);
    let store = |name: &str| {
        let location = keys.text(&format!("es.net.ssl.{name}.location"))?;
        Some(PathBuf::from(location.strip_prefix("file://").unwrap_or(location)))
    };
    let allows_any = keys.get::<bool>("es.net.ssl.cert.allow.self.signed")?;
    Ok(Tls {
        ca_file: given.ca_file.or_else(|| store("truststore")),
        certificate_file: given.certificate_file.or_else(|| store("keystore")),
        key_file: given.key_file,
        verify: given.verify.or(allows_any.map(|allows| !allows)),
    })
}

fn proxy(keys: &ConnectorKeys, scheme: &str) -> Result<Option<Proxy>> {
    let key = |name: &str| format!("es.net.proxy.{scheme}.{name}");
    let Some(host) = keys.text(&key("host")) else { return Ok(None) };
    let port: u16 = keys.get(&key("port"))?.unwrap_or(80);
    let proxy = Proxy::all(format!("http://{host}:{port}"))
        .map_err(|_| ConnectorKeys::blame(&key("host"), Error::new("expected a host")))?;
    Ok(Some(match keys.text(&key("user")) {
        Some(user) => proxy.basic_auth(user, keys.text(&key("pass")).unwrap_or_default()),
        None => proxy,
    }))
}
