//! Locates the OAuth metadata of a server, and validates the URLs in it.
//!
//! See [Authorization Server Discovery](https://modelcontextprotocol.io/specification/2026-07-28/basic/authorization/authorization-server-discovery).

use std::net::IpAddr;

use shared_protocol::host::parse_address;
use url::Url;

use crate::transport::is_loopback;

pub(crate) const RESOURCE_METADATA_PATH: &str = "/.well-known/oauth-protected-resource";

/// Returns the well-known resource metadata URLs of `server`, in lookup order.
pub(crate) fn build_resource_metadata_urls(server: &Url) -> Vec<Url> {
    // RFC 9728 removes a terminating slash only after the host, but some servers remove any.
    let path = server.path().trim_end_matches('/');
    let exact_path = if path.is_empty() { "" } else { server.path() };
    let paths = [exact_path, path, ""].map(|path| format!("{RESOURCE_METADATA_PATH}{path}"));
    build_origin_urls(server, paths)
}

/// Returns the well-known metadata URLs of `issuer`, in lookup order.
pub(crate) fn build_issuer_metadata_urls(issuer: &Url) -> Vec<Url> {
    let path = issuer.path().trim_end_matches('/');
    let paths = [
        format!("/.well-known/oauth-authorization-server{path}"),
        format!("/.well-known/openid-configuration{path}"),
        format!("{path}/.well-known/openid-configuration"),
    ];
    build_origin_urls(issuer, paths)
}

/// Whether `resource` is the URL `server` or an ancestor of it. Otherwise the server could obtain a
/// token that is valid for another resource.
pub(crate) fn is_resource_for_server(resource: &str, server: &Url) -> bool {
    Url::parse(resource).is_ok_and(|resource| {
        let rest = (server.path()).strip_prefix(resource.path().trim_end_matches('/'));
        resource.origin() == server.origin()
            && resource.fragment().is_none()
            && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    })
}

/// Whether the OAuth flow for `server` may request `url`. HTTPS is required unless both are on
/// loopback. To prevent SSRF, a remote server cannot direct requests at local services.
pub(crate) fn is_url_allowed(url: &Url, server: &Url) -> bool {
    let is_link_local = match get_ip_address(url) {
        Some(IpAddr::V4(address)) => address.is_link_local(),
        Some(IpAddr::V6(address)) => address.is_unicast_link_local(),
        None => false,
    };
    match url.scheme() {
        "http" | "https" if is_loopback(url) => is_loopback(server),
        "https" => !is_link_local,
        _ => false,
    }
}

pub(crate) fn get_ip_address(url: &Url) -> Option<IpAddr> {
    Some(parse_address(url.host_str()?)?.to_canonical())
}

fn build_origin_urls(base: &Url, paths: impl IntoIterator<Item = String>) -> Vec<Url> {
    let origin = base.origin().ascii_serialization();
    let parse_url = |path| Url::parse(&format!("{origin}{path}")).ok();
    let mut urls = Vec::from_iter(paths.into_iter().filter_map(parse_url));
    urls.dedup();
    urls
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_url(text: &str) -> Url {
        text.parse().unwrap()
    }

    #[test]
    fn lists_well_known_urls_in_specified_order() {
        let join_paths = |urls: Vec<Url>| urls.iter().map(Url::path).collect::<Vec<_>>().join(" ");
        assert_eq!(
            join_paths(build_resource_metadata_urls(&parse_url(
                "https://a.test/x/mcp?key=1"
            ))),
            "/.well-known/oauth-protected-resource/x/mcp /.well-known/oauth-protected-resource"
        );
        assert_eq!(
            join_paths(build_issuer_metadata_urls(&parse_url("https://a.test"))),
            "/.well-known/oauth-authorization-server /.well-known/openid-configuration"
        );
        assert_eq!(
            join_paths(build_issuer_metadata_urls(&parse_url("https://a.test/t/"))),
            "/.well-known/oauth-authorization-server/t /.well-known/openid-configuration/t \
             /t/.well-known/openid-configuration"
        );
    }

    #[test]
    fn allows_only_remote_https_urls_for_remote_server() {
        let (remote, local) = (
            parse_url("https://a.test/mcp"),
            parse_url("http://localhost:1/mcp"),
        );
        for (target, from_remote, from_local) in [
            ("https://b.test", true, true),
            ("http://b.test", false, false),
            ("http://127.0.0.1:2", false, true),
            ("https://[::ffff:127.0.0.1]", false, true),
            ("https://[fe80::1]", false, false),
            ("file:///tmp/page.html", false, false),
        ] {
            assert_eq!(
                is_url_allowed(&parse_url(target), &remote),
                from_remote,
                "{target}"
            );
            assert_eq!(
                is_url_allowed(&parse_url(target), &local),
                from_local,
                "{target}"
            );
        }
    }

    #[test]
    fn resource_matches_same_url_and_descendants() {
        let server = parse_url("https://a.test/x/mcp");
        for resource in [
            "https://a.test",
            "HTTPS://A.test:443/x/",
            "https://a.test/x/mcp/",
        ] {
            assert!(is_resource_for_server(resource, &server), "{resource}");
        }
        for resource in [
            "https://b.test/x/mcp",
            "http://a.test",
            "https://a.test/x/m",
            "x",
        ] {
            assert!(!is_resource_for_server(resource, &server), "{resource}");
        }
    }
}
