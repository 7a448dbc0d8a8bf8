//! Proves to a server who is asking.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use object_store::aws::{AmazonS3Builder, AwsAuthorizer, AwsCredentialProvider};
use object_store::client::HttpRequest;
use punchline_runtime::{Error, Result, Secret};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};

use super::{ConnectorKeys, Credentials};
use crate::http::hidden;

pub(super) enum Auth {
    Anonymous,
    Header(HeaderValue),
    Aws { keys: AwsCredentialProvider, region: String, service: String },
}

impl Auth {
    pub fn new(credentials: &Credentials) -> Result<Self> {
        let header = |scheme, token: &str| Ok(Self::Header(hidden(&format!("{scheme} {token}"))?));
        let user = credentials.user.as_deref().filter(|user| !user.is_empty());
        let password = credentials.password.as_ref().map_or("", Secret::expose);
        match (user, credentials.api_key.as_ref().map(Secret::expose), &credentials.aws_region) {
            (None, None, None) if password.is_empty() => Ok(Self::Anonymous),
            (Some(user), None, None) => {
                header("Basic", &BASE64_STANDARD.encode(format!("{user}:{password}")))
            }
            (None, Some(key), None) if key.contains(':') => header("ApiKey", &BASE64_STANDARD.encode(key)),
            (None, Some(key), None) => header("ApiKey", key),
            (None, None, Some(region)) => {
                let service = credentials.aws_service.clone().unwrap_or("es".to_owned());
                hidden(&format!("{region}{service}"))?;
                // Only an S3 store gives access to the chain of AWS credential providers.
                let store =
                    AmazonS3Builder::from_env().with_bucket_name("unused").with_region(region).build();
                let keys = store.map_err(no_aws_keys)?.credentials().clone();
                Ok(Self::Aws { keys, region: region.clone(), service })
            }
            _ => Err(Error::new("set exactly one of `user`, `api_key` and `aws_region`")),
        }
    }

    /// Adds its headers to `request`, which must otherwise be complete.
    pub async fn apply(&self, request: &mut reqwest::Request, body: &Bytes) -> Result<()> {
        match self {
            Self::Anonymous => {}
            Self::Header(value) => drop(request.headers_mut().insert(AUTHORIZATION, value.clone())),
            Self::Aws { keys, region, service } => {
                let keys = keys.get_credential().await.map_err(no_aws_keys)?;
                // The signer panics on text that cannot be a header.
                hidden(&format!("{}{}", keys.key_id, keys.token.as_deref().unwrap_or_default()))?;
                let mut signed = HttpRequest::new(body.clone().into());
                *signed.method_mut() = request.method().clone();
                *signed.uri_mut() = request.url().as_str().parse().map_err(Error::new)?;
                AwsAuthorizer::new(&keys, service, region).authorize(&mut signed, None);
                signed.headers_mut().values_mut().for_each(|value| value.set_sensitive(true));
                request.headers_mut().extend(signed.into_parts().0.headers);
            }
        }
        Ok(())
    }
}

pub(super) fn connector_credentials(keys: &ConnectorKeys) -> Credentials {
    Credentials {
        user: keys.text("es.net.http.auth.user").map(str::to_owned),
        password: keys.text("es.net.http.auth.pass").map(Secret::new),
        ..Credentials::default()
    }
}

pub(super) fn connector_headers(keys: &ConnectorKeys) -> Result<HeaderMap> {
    let headers = keys.under("es.net.http.header.").map(|(name, value)| {
        let header =
            name.parse::<HeaderName>().map_err(Error::new).and_then(|name| Ok((name, hidden(value)?)));
        header.map_err(|error| ConnectorKeys::blame(&format!("es.net.http.header.{name}"), error))
    });
    headers.collect()
}

fn no_aws_keys(error: object_store::Error) -> Error {
    Error::new(format!("cannot get AWS credentials: {error}"))
        .with_help("set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or run with a role".to_owned())
}
