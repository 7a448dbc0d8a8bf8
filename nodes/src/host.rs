//! A server's name, as it stands before a port.

/// An IPv6 address gets brackets, since it has colons of its own.
pub fn bracketed(host: &str) -> String {
    if host.parse::<std::net::Ipv6Addr>().is_ok() { format!("[{host}]") } else { host.to_owned() }
}
