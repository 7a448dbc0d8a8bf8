//! The HTTP client: whom it trusts, what it shows, and the way that it goes.

use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::time::Duration;

use punchline_runtime::{Error, Result};
use reqwest::header::{HeaderMap, HeaderValue};
use reqwest::{Certificate, Client, ClientBuilder, Identity, Proxy};
use schemars::JsonSchema;
use serde::Deserialize;

use super::failure::cause;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
pub(super) const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Shorter than proxies wait before they close an idle connection, which loses the next request.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Tls {
    /// A PEM file of the authorities to trust, in place of the system's.
    pub ca_file: Option<PathBuf>,
    /// A PEM file with the client's certificate.
    pub certificate_file: Option<PathBuf>,
    /// A PEM file with the client's key, if `certificate_file` does not hold it.
    pub key_file: Option<PathBuf>,
    /// `false` accepts any server's certificate.
    pub verify: Option<bool>,
}

pub struct Transport {
    /// Sent with every request.
    pub headers: HeaderMap,
    /// How long a server may stay silent.
    pub timeout: Option<Duration>,
    /// Present if any server speaks HTTPS.
    pub tls: Option<Tls>,
    pub proxy: Option<Proxy>,
}

/// A setting in seconds, as a time that can be added to any other.
pub fn seconds(count: NonZeroU64) -> Duration {
    Duration::from_secs(count.get().min(1 << 30))
}

/// The value of a header that no log shows.
pub fn hidden(text: &str) -> Result<HeaderValue> {
    let mut value = HeaderValue::from_str(text)
        .map_err(|_| Error::new("a credential holds a character that an HTTP header cannot"))?;
    value.set_sensitive(true);
    Ok(value)
}

impl Transport {
    pub fn client(self) -> Result<Client> {
        let timeout = self.timeout.unwrap_or(DEFAULT_TIMEOUT);
        let mut builder = Client::builder()
            .default_headers(self.headers)
            // Names ignore case, but not every receiver knows it.
            .http1_title_case_headers()
            .connect_timeout(CONNECT_TIMEOUT.min(timeout))
            .read_timeout(timeout)
            .pool_idle_timeout(IDLE_TIMEOUT)
            // A redirect would take the credentials elsewhere, and only we know what may be sent twice.
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .no_proxy()
            // Loading the system's authorities takes longer than a whole small run.
            .tls_built_in_root_certs(self.tls.is_some());
        if let Some(tls) = &self.tls {
            builder = secure(builder, tls)?;
        }
        if let Some(proxy) = self.proxy {
            builder = builder.proxy(proxy);
        }
        builder.build().map_err(|error| Error::new(cause(&error)).in_setting("tls"))
    }
}

fn secure(mut builder: ClientBuilder, tls: &Tls) -> Result<ClientBuilder> {
    if let Some(path) = &tls.ca_file {
        let authorities = Certificate::from_pem_bundle(&read_pem(path, "-nokeys")?).unwrap_or_default();
        if authorities.is_empty() {
            return Err(Error::io("trust", path, "it holds no certificate"));
        }
        builder = builder.tls_built_in_root_certs(false);
        builder = authorities.into_iter().fold(builder, ClientBuilder::add_root_certificate);
    }
    if let Some(path) = &tls.certificate_file {
        let mut pem = read_pem(path, "-nodes")?;
        if let Some(key) = &tls.key_file {
            pem.push(b'\n');
            pem.extend(read_pem(key, "-nodes")?);
        }
        let identity = Identity::from_pem(&pem).map_err(|_| {
            Error::io("use", path, "a certificate and a key that is not encrypted are needed")
        })?;
        builder = builder.identity(identity);
    }
    if tls.verify == Some(false) {
        tracing::warn!("the server's certificate is not verified");
        builder = builder.danger_accept_invalid_certs(true);
    }
    Ok(builder)
}

/// `extract` is the option of `openssl pkcs12` that takes what is needed out of a Java store.
fn read_pem(path: &Path, extract: &str) -> Result<Vec<u8>> {
    let bytes = std::fs::read(path).map_err(|error| Error::io("read", path, error))?;
    if memchr::memmem::find(&bytes, b"-----BEGIN ").is_some() {
        return Ok(bytes);
    }
    Err(Error::io("read", path, "it is not a PEM file").with_help(format!(
        "convert a JKS or PKCS#12 store, and name the result in its place: keytool -importkeystore \
         -srckeystore {} -destkeystore store.p12 -deststoretype PKCS12 && openssl pkcs12 -in store.p12 \
         {extract} -out store.pem",
        path.display()
    )))
}
