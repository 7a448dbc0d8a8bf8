//! TLS and SASL, from our settings and from the Java client's, as properties of librdkafka.

use std::collections::BTreeMap;
use std::path::Path;

use punchline_runtime::{Error, Result, Secret};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::http::Tls;

const JKS_MAGIC: [u8; 4] = [0xfe, 0xed, 0xfe, 0xed];

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Sasl {
    /// `PLAIN`, which is the default, `SCRAM-SHA-256` or `SCRAM-SHA-512`.
    mechanism: Option<String>,
    /// The name to log in with.
    #[serde(alias = "user")]
    username: String,
    /// Its password.
    password: Secret,
}

pub fn apply(
    tls: Option<&Tls>,
    sasl: Option<&Sasl>,
    properties: &mut BTreeMap<String, String>,
) -> Result<()> {
    translate_java(properties)?;
    let mut set =
        |key: &str, value: Option<String>| properties.extend(value.map(|value| (key.to_owned(), value)));
    if let Some(Tls { ca_file, certificate_file, key_file, verify }) = tls {
        let text = |path: Option<&std::path::PathBuf>| path.map(|path| path.display().to_string());
        set("ssl.ca.location", text(ca_file.as_ref()));
        set("ssl.certificate.location", text(certificate_file.as_ref()));
        set("ssl.key.location", text(key_file.as_ref().or(certificate_file.as_ref())));
        set("enable.ssl.certificate.verification", verify.map(|verify| verify.to_string()));
    }
    if let Some(Sasl { mechanism, username, password }) = sasl {
        set("sasl.mechanism", mechanism.as_deref().map(str::to_uppercase));
        set("sasl.username", Some(username.clone()));
        set("sasl.password", Some(password.expose().to_owned()));
    }
    let has = |start: &str| properties.keys().any(|key| key.starts_with(start));
    let protocol = match (has("sasl."), tls.is_some() || has("ssl.")) {
        (true, true) => "sasl_ssl",
        (true, false) => "sasl_plaintext",
        (false, true) => "ssl",
        (false, false) => "plaintext",
    };
    if has("sasl.") && !has("sasl.mechanism") {
        properties.insert("sasl.mechanism".to_owned(), "PLAIN".to_owned());
    }
    let chosen = properties.entry("security.protocol".to_owned()).or_insert(protocol.to_owned());
    if tls.is_some() && !chosen.to_lowercase().ends_with("ssl") {
        return Err(
            Error::new("it is not one with TLS, which `tls` asks for").in_setting("security.protocol")
        );
    }
    Ok(())
}

fn translate_java(properties: &mut BTreeMap<String, String>) -> Result<()> {
    // Real files leave values empty for a resolver to fill.
    properties.retain(|key, value| !value.is_empty() || key == "ssl.endpoint.identification.algorithm");
    for key in ["ssl.truststore.password", "ssl.truststore.type", "ssl.keystore.type"] {
        properties.remove(key);
    }
    if let Some(algorithm) =
        properties.get_mut("ssl.endpoint.identification.algorithm").filter(|name| name.is_empty())
    {
        "none".clone_into(algorithm);
    }
    for (key, ours) in
        [("ssl.truststore.location", "ssl.ca.location"), ("ssl.keystore.location", "ssl.keystore.location")]
    {
        if let Some(location) = properties.remove(key) {
            let path = location.trim_start_matches("file://");
            check_store(Path::new(path), key != ours).map_err(|error| error.in_setting(key))?;
            properties.insert(ours.to_owned(), path.to_owned());
        }
    }
    if let Some(login) = properties.remove("sasl.jaas.config") {
        for name in ["username", "password"] {
            let missing =
                || Error::new(format!("expected {name}=\"...\" in it")).in_setting("sasl.jaas.config");
            properties.insert(format!("sasl.{name}"), jaas_value(&login, name).ok_or_else(missing)?);
        }
    }
    Ok(())
}

fn check_store(path: &Path, must_be_pem: bool) -> Result<()> {
    let bytes = std::fs::read(path).map_err(|error| Error::io("read", path, error))?;
    if bytes.starts_with(&JKS_MAGIC) || (must_be_pem && memchr::memmem::find(&bytes, b"-----BEGIN").is_none())
    {
        let help = match must_be_pem {
            true => {
                "export it as PEM with `keytool -list -rfc -keystore FILE`, and name that in `tls.ca_file`"
            }
            false => "convert it with `keytool -importkeystore -deststoretype PKCS12`",
        };
        return Err(Error::new("Java's JKS stores cannot be read").with_help(help.to_owned()));
    }
    Ok(())
}

/// The text between the quotes of `name="..."`.
fn jaas_value(login: &str, name: &str) -> Option<String> {
    let mut values = login
        .match_indices(name)
        .filter_map(|(at, _)| login[at + name.len()..].trim_start().strip_prefix('='));
    let mut letters = values.next()?.trim_start().chars();
    let (quote, mut value) = (letters.next().filter(|quote| matches!(quote, '"' | '\''))?, String::new());
    loop {
        match letters.next()? {
            '\\' => value.push(letters.next()?),
            letter if letter == quote => return Some(value),
            letter => value.push(letter),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_of_the_java_client_becomes_sasl_properties() {
        let login = r#"org.apache.kafka.common.security.plain.PlainLoginModule required username="ada" password = "a\"b c";"#;
        let mut properties = BTreeMap::from([("sasl.jaas.config".to_owned(), login.to_owned())]);
        apply(Some(&Tls::default()), None, &mut properties).unwrap();
        let found: Vec<String> = properties.iter().map(|(key, value)| format!("{key}={value}")).collect();
        assert_eq!(
            found,
            [
                "sasl.mechanism=PLAIN",
                "sasl.password=a\"b c",
                "sasl.username=ada",
                "security.protocol=sasl_ssl"
            ]
        );
    }
}
