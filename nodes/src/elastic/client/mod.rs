//! Requests to a cluster, with failover and bounded retries.

mod address;
mod auth;
mod failure;
mod settings;
mod transport;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

pub use address::Address;
use auth::Auth;
use bytes::Bytes;
pub use failure::{Failure, reason};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use punchline_runtime::{Error, Result};
pub use reqwest::Method;
use reqwest::header::CONTENT_TYPE;
use serde_json::Value;
pub(super) use settings::with_connection;
pub use settings::{Connection, ConnectorKeys, Credentials};

use crate::http::{DEFAULT_RETRIES, pause};

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    servers: Arc<[(String, Auth)]>,
    /// Counts the failures that moved us on to the next server.
    moves: Arc<AtomicUsize>,
    pub retries: u32,
}

pub struct Request {
    method: Method,
    /// With its query string. Names in it have been through [`escape`].
    path: String,
    body: Bytes,
    content_type: &'static str,
    /// Whether it does no harm for the server to get it twice.
    is_repeatable: bool,
}

impl Request {
    pub fn new(method: Method, path: impl Into<String>) -> Self {
        Self {
            method,
            path: path.into(),
            body: Bytes::new(),
            content_type: "application/json",
            is_repeatable: true,
        }
    }

    pub fn body(self, body: impl Into<Bytes>) -> Self {
        Self { body: body.into(), ..self }
    }

    pub fn json(self, body: &Value) -> Self {
        self.body(body.to_string())
    }

    pub fn lines(self, body: impl Into<Bytes>) -> Self {
        Self { content_type: "application/x-ndjson", ..self.body(body) }
    }

    /// It is sent again only if it is known to have had no effect.
    pub fn at_most_once(self) -> Self {
        Self { is_repeatable: false, ..self }
    }
}

/// A name as one segment of a path, or one value of a query string.
pub fn escape(name: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
    utf8_percent_encode(name, RESERVED).to_string()
}

/// Refuses the names that would change the meaning of a path, even when escaped.
pub fn check_index_name(name: &str) -> Result<()> {
    match matches!(name.trim(), "" | "." | "..") || (name.starts_with('_') && name != "_all") {
        true => Err(Error::new(format!("`{name}` cannot be the name of an index"))),
        false => Ok(()),
    }
}

impl Client {
    pub fn new(connection: &Connection) -> Result<Self> {
        let keys = &connection.connector;
        keys.check()?;
        let is_secure = connection.tls.is_some() || keys.get("es.net.ssl")?.unwrap_or(false);
        let mut servers = Vec::new();
        for (url, in_url) in address::servers(connection, is_secure)? {
            let credentials = connection.credentials.clone().or(in_url);
            let auth = Auth::new(&credentials.unwrap_or_else(|| auth::connector_credentials(keys)));
            servers.push((url, auth.map_err(|error| error.in_setting("credentials"))?));
        }
        Ok(Self {
            http: transport::http_client(
                connection,
                servers.iter().any(|(url, _)| url.starts_with("https")),
            )?,
            servers: servers.into(),
            moves: Arc::default(),
            retries: connection.retries.or(keys.get("es.http.retries")?).unwrap_or(DEFAULT_RETRIES),
        })
    }

    /// The body of a successful answer.
    pub async fn send(&self, request: &Request) -> Result<Bytes, Failure> {
        let (mut failures, mut retries) = (0, 0);
        loop {
            let moves = self.moves.load(Ordering::Relaxed);
            let (server, auth) = &self.servers[moves % self.servers.len()];
            let failure = match self.send_to(server, auth, request).await {
                Err(failure) if failure.outcome.is_passing() => failure,
                settled => return settled,
            };
            // Requests that fail together move on by one server, not by one each.
            self.moves.fetch_max(moves + 1, Ordering::Relaxed);
            failures += 1;
            let has_tried_all = failures >= self.servers.len();
            if (failure.outcome.is_uncertain() && !request.is_repeatable)
                || (has_tried_all && retries == self.retries)
            {
                return Err(failure);
            }
            tracing::debug!("{}; trying again", Error::from(failure));
            if has_tried_all {
                pause(retries).await;
                retries += 1;
            }
        }
    }

    /// For answers that are small enough to be a tree.
    pub async fn json(&self, request: &Request) -> Result<Value, Failure> {
        let reply = self.send(request).await?;
        Ok(serde_json::from_slice(&reply).map_err(unreadable)?)
    }

    /// Frees something on the server. It would expire by itself, so a failure is not the run's.
    pub async fn release(&self, request: &Request) {
        if let Err(failure) = (Self { retries: self.retries.min(2), ..self.clone() }).send(request).await {
            tracing::debug!("could not free a search context: {}", Error::from(failure));
        }
    }

    async fn send_to(&self, server: &str, auth: &Auth, request: &Request) -> Result<Bytes, Failure> {
        let failed = |error| Failure::transport(server, error);
        let built = self.http.request(request.method.clone(), format!("{server}{}", request.path));
        let mut built = built
            .header(CONTENT_TYPE, request.content_type)
            .body(request.body.clone())
            .build()
            .map_err(failed)?;
        auth.apply(&mut built, &request.body).await?;
        let start = std::time::Instant::now();
        let response = self.http.execute(built).await.map_err(failed)?;
        let (status, body) = (response.status(), response.bytes().await.map_err(failed)?);
        tracing::trace!("{} {}: {status} in {:.1?}", request.method, request.path, start.elapsed());
        if status.is_success() { Ok(body) } else { Err(Failure::refusal(server, status, &body)) }
    }
}

impl std::fmt::Debug for Client {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.servers.iter().map(|(url, _)| url)).finish()
    }
}

/// The error for an answer that is not what the request gets from a search engine.
pub fn unreadable(cause: impl std::fmt::Display) -> Error {
    Error::new(format!("the server's answer cannot be read: {cause}"))
}
