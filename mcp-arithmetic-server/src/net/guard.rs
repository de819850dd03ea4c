use std::net::IpAddr;

use http::header::{HOST, ORIGIN};
use http::uri::Authority;
use http::{HeaderMap, HeaderValue, StatusCode};
use shared_protocol::host::{is_loopback, parse_address, strip_port};
use url::Url;

use super::rejection::HttpRejection;

/// Protects a local service from web pages by
/// [validating `Origin` and `Host`](https://modelcontextprotocol.io/specification/2026-07-28/basic/transports/streamable-http#security-%26-endpoint).
/// The default allows only loopback.
#[derive(Debug, Clone, Default)]
#[cfg_attr(feature = "cli", derive(clap::Args), command(about = None, long_about = None))]
pub struct Guard {
    /// Also allow browser requests from this origin, such as `https://app.example`, or * for any
    #[cfg_attr(
        feature = "cli",
        arg(long = "allow-origin", value_name = "ORIGIN", value_parser = canonicalize_origin)
    )]
    origins: Vec<String>,
    /// Also allow this Host header, such as mcp.example, or * for any
    #[cfg_attr(
        feature = "cli",
        arg(long = "allow-host", value_name = "HOST", value_parser = canonicalize_host)
    )]
    hosts: Vec<String>,
    #[cfg_attr(feature = "cli", arg(skip))]
    allows_ip_hosts: bool,
    /// Set only by the argument parser, so that a library user's errors name no flag.
    #[cfg_attr(feature = "cli", arg(skip = true))]
    is_from_cli: bool,
}

/// An invalid argument to [`Guard::allow_origin`] or [`Guard::allow_host`].
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum GuardError {
    /// The value is not a URL with a host.
    #[error("{0:?} is not an origin such as https://app.example")]
    InvalidOrigin(String),
    /// The value is not a host name or an IP address.
    #[error("{0:?} is not a host name such as mcp.example")]
    InvalidHost(String),
}

impl Guard {
    /// Allows `origin`, such as `https://app.example`, or any origin with `*`.
    pub fn allow_origin(mut self, origin: &str) -> Result<Self, GuardError> {
        self.origins.push(canonicalize_origin(origin)?);
        Ok(self)
    }

    /// Allows `host`, such as `mcp.example`, on any port, or any host with `*`.
    pub fn allow_host(mut self, host: &str) -> Result<Self, GuardError> {
        self.hosts.push(canonicalize_host(host)?);
        Ok(self)
    }

    /// If `address` is not loopback, also allows IP addresses as `Host`: DNS rebinding requires a
    /// name.
    pub fn with_listen_address(mut self, address: IpAddr) -> Self {
        self.allows_ip_hosts = !address.is_loopback();
        self
    }

    /// Rejects a request with 403 unless every `Origin` and `Host` in `headers` is allowed.
    pub fn check_headers(&self, headers: &HeaderMap) -> Result<(), HttpRejection> {
        let is_foreign_origin = |origin: &&HeaderValue| !self.is_origin_allowed(origin);
        let is_foreign_host = |host: &&HeaderValue| !self.is_host_allowed(host);
        if let Some(origin) = headers.get_all(ORIGIN).iter().find(is_foreign_origin) {
            return Err(self.reject_header("Origin", origin));
        }
        let host = headers.get_all(HOST).iter().find(is_foreign_host);
        host.map_or(Ok(()), |host| Err(self.reject_header("Host", host)))
    }

    fn reject_header(&self, name: &str, value: &HeaderValue) -> HttpRejection {
        let mut reason = format!("{name} {value:?} is not allowed");
        if self.is_from_cli {
            reason += &format!("; add it with --allow-{}", name.to_lowercase());
        }
        HttpRejection::new(StatusCode::FORBIDDEN, reason)
    }

    fn is_origin_allowed(&self, origin: &HeaderValue) -> bool {
        let origin = origin.to_str().unwrap_or_default();
        let authority = (origin.strip_prefix("http://")).or(origin.strip_prefix("https://"));
        authority.map(strip_port).is_some_and(is_loopback) || is_listed(&self.origins, origin)
    }

    fn is_host_allowed(&self, host: &HeaderValue) -> bool {
        let host = strip_port(host.to_str().unwrap_or_default());
        is_loopback(host)
            || is_listed(&self.hosts, host)
            || (self.allows_ip_hosts && parse_address(host).is_some())
    }
}

/// Returns the origin that the client used, which differs from the bound address behind a proxy.
pub(crate) fn get_request_origin(headers: &HeaderMap) -> String {
    let (scheme, host) = (headers.get("x-forwarded-proto"), headers.get(HOST));
    let is_secure = scheme.is_some_and(|scheme| scheme == "https");
    let host = host.and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let host = host.as_ref().map_or("localhost", Authority::as_str);
    format!("{}://{host}", if is_secure { "https" } else { "http" })
}

const WILDCARD: &str = "*";

fn is_listed(allowed: &[String], name: &str) -> bool {
    (allowed.iter()).any(|allowed| allowed == WILDCARD || allowed.eq_ignore_ascii_case(name))
}

/// Converts `text` to the form that browsers send: no path and no default port.
fn canonicalize_origin(text: &str) -> Result<String, GuardError> {
    match Url::parse(text) {
        _ if text == WILDCARD => Ok(WILDCARD.into()),
        Ok(url) if url.has_host() => Ok(format!("{}://{}", url.scheme(), url.authority())),
        _ => Err(GuardError::InvalidOrigin(text.into())),
    }
}

fn canonicalize_host(text: &str) -> Result<String, GuardError> {
    (url::Host::parse(strip_port(text.trim())))
        .map(|host| host.to_string())
        .map_err(|_| GuardError::InvalidHost(text.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_allowed(guard: &Guard, name: http::HeaderName, value: &'static str) -> bool {
        let headers = HeaderMap::from_iter([(name, HeaderValue::from_static(value))]);
        guard.check_headers(&headers).is_ok()
    }

    #[test]
    fn allows_only_loopback_by_default() {
        let guard = Guard::default();
        for host in [
            "localhost",
            "LOCALHOST:80",
            "127.0.0.2:7071",
            "[::1]",
            "[::1]:1",
        ] {
            assert!(is_allowed(&guard, HOST, host), "{host}");
        }
        for host in [
            "",
            "localhost.example",
            "127.0.0.1.example:1",
            "192.0.2.1",
            "localhost:1@a.example",
        ] {
            assert!(!is_allowed(&guard, HOST, host), "{host}");
        }
        assert!(is_allowed(&guard, ORIGIN, "http://localhost:5173"));
        for origin in ["null", "https://localhost.example", "file://", "localhost"] {
            assert!(!is_allowed(&guard, ORIGIN, origin), "{origin}");
        }
    }

    #[test]
    fn canonicalizes_allowed_origins_and_hosts() -> Result<(), GuardError> {
        let guard = (Guard::default().allow_origin("HTTPS://App.Example:443/page/")?)
            .allow_host("MCP.example:8080")?;
        assert!(is_allowed(&guard, ORIGIN, "https://app.example"));
        assert!(!is_allowed(&guard, ORIGIN, "http://app.example"));
        assert!(!is_allowed(&guard, ORIGIN, "https://app.example:8443"));
        assert!(is_allowed(&guard, HOST, "mcp.example"));
        assert!(is_allowed(
            &Guard::default().allow_host("*")?,
            HOST,
            "a.example"
        ));
        assert!(Guard::default().allow_origin("app.example:3000").is_err());
        assert!(Guard::default().allow_host("https://mcp.example").is_err());
        Ok(())
    }

    #[test]
    fn allows_ip_hosts_but_not_names_on_non_loopback_address() {
        let guard = Guard::default().with_listen_address([0, 0, 0, 0].into());
        assert!(is_allowed(&guard, HOST, "192.0.2.1:7071"));
        assert!(!is_allowed(&guard, HOST, "rebound.example:7071"));
        assert!(!is_allowed(&guard, ORIGIN, "http://192.0.2.1"));
    }
}
