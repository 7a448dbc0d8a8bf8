//! Where requests go. No part of a row is ever in the URL or a header.

use std::time::Duration;

use bytes::Bytes;
use punchline_runtime::{Error, Result, Secret};
use reqwest::header::{
    CONTENT_LENGTH, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, TRANSFER_ENCODING, USER_AGENT,
};
use reqwest::{Client, Proxy, Response, StatusCode};
use tokio::net::TcpStream;
use url::Url;

use super::{HttpOutput, Method};
use crate::http::client::CONNECT_TIMEOUT;
use crate::http::retry::{BACK_OFF, retry_after};
use crate::http::{DEFAULT_RETRIES, Transport, hidden, seconds, unanswered};

const IDEMPOTENCY_KEY: HeaderName = HeaderName::from_static("idempotency-key");
/// A server that asks for a longer wait is not waited for.
const LONGEST_WAIT: Duration = Duration::from_secs(300);

pub struct Endpoint {
    client: Client,
    method: reqwest::Method,
    /// The path of a webhook is often its password.
    url: Url,
    proxy: Option<Url>,
    retries: u32,
}

fn parse_url(text: &Secret, setting: &str) -> Result<Url> {
    let is_sound = |url: &Url| matches!(url.scheme(), "http" | "https");
    let url = Url::parse(text.expose()).ok().filter(is_sound);
    url.ok_or_else(|| Error::new("expected a URL that starts with http:// or https://").in_setting(setting))
}

fn shown(url: &Url) -> String {
    url.origin().ascii_serialization()
}

fn headers(node: &HttpOutput) -> Result<HeaderMap> {
    let mut headers = HeaderMap::from_iter([
        (CONTENT_TYPE, HeaderValue::from_static(node.framing().content_type())),
        (USER_AGENT, HeaderValue::from_static(concat!("punchline/", env!("CARGO_PKG_VERSION")))),
    ]);
    for (given, value) in &node.headers {
        // It is not quoted, since it may be a whole line with its token.
        let name: HeaderName =
            given.parse().map_err(|_| Error::new("a name holds a character that a header's cannot"))?;
        if [IDEMPOTENCY_KEY, CONTENT_LENGTH, TRANSFER_ENCODING].contains(&name) {
            return Err(Error::new(format!("`{given}` is set for each request, and cannot be given")));
        }
        headers
            .try_insert(name, hidden(value.expose()).map_err(|error| error.in_setting(given))?)
            .map_err(Error::new)?;
    }
    Ok(headers)
}

impl Endpoint {
    pub fn new(node: &HttpOutput) -> Result<Self> {
        let url = parse_url(&node.url, "url")?;
        let proxy = node.proxy.as_ref().map(|proxy| parse_url(proxy, "proxy")).transpose()?;
        let is_secure = proxy.iter().chain([&url]).any(|url| url.scheme() == "https");
        if node.tls.is_some() && !is_secure {
            return Err(Error::new("it is set, but the URL does not start with https://").in_setting("tls"));
        }
        let unusable = |_| Error::new("expected the URL of a proxy").in_setting("proxy");
        let transport = Transport {
            headers: headers(node).map_err(|error| error.in_setting("headers"))?,
            timeout: node.timeout_seconds.map(seconds),
            tls: is_secure.then(|| node.tls.clone().unwrap_or_default()),
            proxy: proxy.clone().map(Proxy::all).transpose().map_err(unusable)?,
        };
        let method = match node.method.unwrap_or(Method::Post) {
            Method::Post => reqwest::Method::POST,
            Method::Put => reqwest::Method::PUT,
            Method::Patch => reqwest::Method::PATCH,
            Method::Delete => reqwest::Method::DELETE,
            Method::Get => reqwest::Method::GET,
        };
        Ok(Self {
            client: transport.client()?,
            method,
            url,
            proxy,
            retries: node.retries.unwrap_or(DEFAULT_RETRIES),
        })
    }

    /// Only opens a connection: any request might raise an alert.
    pub async fn connect(&self) -> Result<()> {
        let url = self.proxy.as_ref().unwrap_or(&self.url);
        let address = format!(
            "{}:{}",
            url.host_str().unwrap_or_default(),
            url.port_or_known_default().unwrap_or_default()
        );
        let connected = tokio::time::timeout(CONNECT_TIMEOUT, TcpStream::connect(address)).await;
        let connected = connected.unwrap_or_else(|late| Err(late.into()));
        connected.map(drop).map_err(|error| Error::new(format!("cannot reach {}: {error}", shown(url))))
    }

    /// Sends `body` until it is accepted. Every try has the same `key`.
    pub async fn send(&self, body: Bytes, key: &str) -> Result<()> {
        let (server, mut retries) = (shown(&self.url), 0);
        loop {
            let request =
                self.client.request(self.method.clone(), self.url.clone()).header(IDEMPOTENCY_KEY, key);
            let response = request.body(body.clone()).send().await.map_err(|error| {
                let (outcome, error) = unanswered(&server, "`url` and `proxy`", error);
                error.passing_if(outcome.is_passing())
            })?;
            let (status, asked) = (response.status(), retry_after(response.headers()).unwrap_or_default());
            discard(response).await;
            if status.is_success() {
                return Ok(());
            }
            // The answer's body is not quoted: it may repeat our headers.
            let refusal = Error::new(format!("{server} answered {status}"));
            if status != StatusCode::TOO_MANY_REQUESTS && !status.is_server_error() {
                return Err(refusal.with_help(advice(status).map(str::to_owned)));
            }
            let refusal = refusal.passing();
            if asked > LONGEST_WAIT {
                return Err(refusal.followed_by(format!("it asks for a wait of {} s", asked.as_secs())));
            }
            if retries == self.retries {
                return Err(refusal.followed_by(format!("it was tried {} time(s)", u64::from(retries) + 1)));
            }
            let wait = asked.max(BACK_OFF.pause(retries));
            tracing::info!("{refusal}; trying again in {wait:.1?}");
            tokio::time::sleep(wait).await;
            retries += 1;
        }
    }
}

/// Reads a short answer to its end, so that its connection can be used again.
async fn discard(response: Response) {
    const MOST_BYTES: u64 = 64 << 10;
    const PATIENCE: Duration = Duration::from_secs(1);
    if response.content_length().is_some_and(|length| length <= MOST_BYTES) {
        drop(tokio::time::timeout(PATIENCE, response.bytes()).await);
    }
}

fn advice(status: StatusCode) -> Option<&'static str> {
    match status.as_u16() {
        300..=399 => Some("redirects are not followed; put the final address in `url`"),
        400 | 415 | 422 => {
            Some("check that the body is what the server wants; `body_column` can give any body")
        }
        401 | 403 => Some("check `headers`"),
        404 | 405 => Some("check `url` and `method`"),
        413 => Some("lower `batch_size`"),
        _ => None,
    }
}
