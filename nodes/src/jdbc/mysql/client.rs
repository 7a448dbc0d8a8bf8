//! Connects the driver, and words its errors.

use mysql::{Conn, DriverError, OptsBuilder, SslOpts};
use punchline_runtime::{Error, Result};

use crate::jdbc::address::{CONNECT_TIMEOUT, PROBE_AFTER, Server};
use crate::jdbc::tls::Mode;

pub fn connect(server: &Server) -> Result<Conn> {
    let mode = server.tls.mode;
    let options = OptsBuilder::new()
        .ip_or_hostname(Some(&server.host))
        .tcp_port(server.port)
        .db_name(Some(&server.database).filter(|name| !name.is_empty()))
        .user(Some(&server.user))
        .pass(server.password.as_ref().map(|password| password.expose()))
        .tcp_connect_timeout(Some(CONNECT_TIMEOUT))
        .tcp_keepalive_time_ms(Some(PROBE_AFTER.as_millis() as u32))
        // It would otherwise move to whichever local socket the server names.
        .prefer_socket(false);
    let tls = SslOpts::default()
        .with_root_cert_path(server.tls.authorities.clone())
        .with_danger_accept_invalid_certs(mode < Mode::VerifyAuthority)
        .with_danger_skip_domain_validation(mode < Mode::VerifyName);
    match Conn::new(options.clone().ssl_opts((mode != Mode::Disable).then_some(tls))) {
        Err(mysql::Error::DriverError(DriverError::TlsNotSupported)) if mode == Mode::Prefer => {
            Conn::new(options)
        }
        outcome => outcome,
    }
    .map_err(refusal)
}

pub fn refusal(error: mysql::Error) -> Error {
    use mysql::Error::*;
    let is_outage = match &error {
        // Too many connections, a shutdown, a lock, a deadlock, a read-only server, or a killed session.
        MySqlError(said) => matches!(said.code, 1040 | 1053 | 1205 | 1213 | 1290 | 1927),
        IoError(_) | CodecError(_) => true,
        other => matches!(
            other,
            DriverError(mysql::DriverError::CouldNotConnect(_) | mysql::DriverError::ConnectTimeout)
        ),
    };
    Error::new(match error {
        MySqlError(said) => format!("MySQL says: {}", said.message),
        IoError(cause) => format!("the connection was lost: {cause}"),
        CodecError(cause) => format!("the connection was lost: {cause}"),
        TlsError(cause) => format!("TLS failed: {cause}"),
        DriverError(cause) => cause.to_string(),
        other => other.to_string(),
    })
    .passing_if(is_outage)
}
