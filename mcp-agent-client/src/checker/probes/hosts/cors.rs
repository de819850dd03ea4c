//! Probes the CORS headers that a browser-based client needs.

use http::header::{
    ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_ORIGIN, ACCESS_CONTROL_EXPOSE_HEADERS,
    ACCESS_CONTROL_REQUEST_HEADERS, ACCESS_CONTROL_REQUEST_METHOD, CONTENT_TYPE, ORIGIN,
};
use http::{HeaderName, Method};
use shared_protocol::conformance::rules::hosts::{CORS_ALLOW_HEADERS, CORS_EXPOSE_SESSION};

use crate::checker::probes::http::methods::send_http_request;
use crate::checker::probes::prelude::*;

/// The origin of the official Inspector, which servers are the most likely to allow.
const BROWSER_ORIGIN: &str = "http://localhost:6274";

pub(crate) static CORS_PROBES: &[Probe] =
    &[probe!(check_cors: CORS_ALLOW_HEADERS, CORS_EXPOSE_SESSION)];

async fn check_cors(cx: &ProbeContext) -> ProbeResult {
    require_that(
        cx.is_primary_revision(),
        "CORS is checked in a newer revision",
    )?;
    let revision = cx.revision();
    let candidates = [
        (CONTENT_TYPE, true),
        (headers::METHOD, revision.has_mirrored_headers()),
        (headers::NAME, revision.has_mirrored_headers()),
        (headers::PROTOCOL_VERSION, revision.has_version_header()),
        (headers::SESSION_ID, cx.session().is_some()),
    ];
    let sent = candidates.iter().filter(|(_, is_sent)| *is_sent);
    let required_names = Vec::from_iter(sent.map(|(name, _)| name.as_str()));
    let request = ClientRequest::new(Method::OPTIONS)
        .header(ORIGIN, BROWSER_ORIGIN)
        .header(ACCESS_CONTROL_REQUEST_METHOD, "POST")
        .header(ACCESS_CONTROL_REQUEST_HEADERS, required_names.join(","))
        .without_header(headers::SESSION_ID)
        .without_token();
    let preflight = send_http_request(cx, request).await?;
    // An error page may carry the origin header without being a preflight response.
    let has_cors = preflight.get_header(ACCESS_CONTROL_ALLOW_HEADERS).is_some()
        || (preflight.has_success_status()
            && preflight.get_header(ACCESS_CONTROL_ALLOW_ORIGIN).is_some());
    require_that(
        has_cors,
        format_args!("the server offers no CORS to {BROWSER_ORIGIN}"),
    )?;
    expect_listed(
        cx,
        &CORS_ALLOW_HEADERS,
        &preflight,
        ACCESS_CONTROL_ALLOW_HEADERS,
        &required_names,
    );

    require_that(cx.session().is_some(), "the server issues no session id")?;
    let request = cx.build_noop().header(ORIGIN, BROWSER_ORIGIN);
    let exchange = cx.try_request(request.nonconforming()).await?;
    let is_allowed =
        exchange.result().is_some() && exchange.get_header(ACCESS_CONTROL_ALLOW_ORIGIN).is_some();
    require_that(
        is_allowed,
        format_args!("the server does not allow the origin {BROWSER_ORIGIN}"),
    )?;
    let session_header = headers::SESSION_ID;
    expect_listed(
        cx,
        &CORS_EXPOSE_SESSION,
        &exchange,
        ACCESS_CONTROL_EXPOSE_HEADERS,
        &[session_header.as_str()],
    );
    Ok(())
}

/// Expects that the response header `list_name` has each of `required_names`, or a wildcard. Each
/// missing name is a finding of its own, so that all revisions report it in the same words.
fn expect_listed(
    cx: &ProbeContext,
    rule: &Rule,
    exchange: &Exchange,
    list_name: HeaderName,
    required_names: &[&str],
) {
    let values = exchange
        .head
        .iter()
        .flat_map(|head| head.headers.get_all(&list_name));
    let list = Vec::from_iter(values.filter_map(|value| value.to_str().ok())).join(", ");
    for name in required_names {
        let mut listed_names = list.split(',').map(str::trim);
        let is_listed =
            listed_names.any(|listed| listed == "*" || listed.eq_ignore_ascii_case(name));
        let actual = match list.as_str() {
            "" => format!("no `{list_name}`"),
            _ => format!("`{list_name}: {list}`"),
        };
        cx.check_rule(rule, exchange).expect_that(
            is_listed,
            format_args!("`{name}` in `{list_name}`"),
            actual,
        );
    }
}
