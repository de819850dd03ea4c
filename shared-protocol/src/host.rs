//! Classifies the host of a URL, `Host` header or `Origin` header, without DNS resolution.
//!
//! Each function takes a host without a port. An IPv6 address may be in brackets.

use std::net::IpAddr;

/// Whether `host` is `localhost` or a loopback address. Use this to validate an incoming request.
pub fn is_loopback(host: &str) -> bool {
    // The first comparison avoids parsing in the most common case.
    host == "127.0.0.1"
        || host.eq_ignore_ascii_case("localhost")
        || parse_address(host).is_some_and(|address| address.is_loopback())
}

/// Returns the host of an `authority` such as `localhost:80`.
pub fn strip_port(authority: &str) -> &str {
    (authority.trim_end_matches(|c: char| c.is_ascii_digit()))
        .strip_suffix(':')
        .unwrap_or(authority)
}

/// Whether a connection to `host` stays on the local machine.
///
/// Extends [`is_loopback`] with `localhost.`, the unspecified addresses and IPv4-mapped loopback addresses.
pub fn is_local_destination(host: &str) -> bool {
    let is_local =
        |address: IpAddr| address.is_unspecified() || address.to_canonical().is_loopback();
    is_loopback(host) || host == "localhost." || parse_address(host).is_some_and(is_local)
}

/// Parses `host` as an IP address. Returns `None` for a domain name.
pub fn parse_address(host: &str) -> Option<IpAddr> {
    host.trim_matches(['[', ']']).parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn local_destinations_are_a_superset_of_loopback_hosts() {
        for host in ["localhost", "LOCALHOST", "127.0.0.1", "127.0.0.2", "[::1]"] {
            assert!(is_loopback(host) && is_local_destination(host), "{host}");
        }
        for host in ["localhost.", "0.0.0.0", "[::]", "[::ffff:7f00:1]"] {
            assert!(!is_loopback(host) && is_local_destination(host), "{host}");
        }
        for host in ["", "localhost.example", "127.0.0.1.example", "192.0.2.1"] {
            assert!(!is_loopback(host) && !is_local_destination(host), "{host}");
        }
    }
}
