//! Probes of HTTP statuses, media types, the GET stream and `Origin` validation.

pub(super) mod methods;

use std::collections::BTreeSet;

use futures_util::future::join_all;
use http::Method;
use http::header::{self, ACCEPT, ORIGIN as ORIGIN_HEADER};
use shared_protocol::conformance::rules::http::*;
use url::Url;

use self::methods::*;
use super::prelude::*;
use super::support::*;

/// The `.invalid` TLD is reserved, so no server has a reason to allow it.
const FOREIGN_DOMAIN: &str = "foreign.invalid";
const PAST_VERSION: &str = "1999-01-01";

pub(super) static PROBES: &[Probe] = &[probe!(check_media_types: MEDIA_TYPES)];

pub(super) static GET_STREAM_PROBES: &[Probe] = &[probe!(check_get_stream: GET, GET_NOT_BLOCKING)];

pub(super) static NONCONFORMING_PROBES: &[Probe] = &[
    probe!(check_foreign_origin: ORIGIN, ORIGIN_STATUS),
    probe!(check_invalid_version_header: VERSION_HEADER),
    probe!(check_missing_version_header: VERSION_HEADER_OPTIONAL),
    probe!(check_post_only: POST_ONLY),
    probe!(send_unsolicited_response: RESPONSE_ACCEPTED),
];

async fn check_media_types(cx: &ProbeContext) -> ProbeResult {
    cx.require_noop_served().await?;
    let variants = [
        (ACCEPT, "text/event-stream, application/json"),
        (ACCEPT, "application/json,text/event-stream"),
        (header::CONTENT_TYPE, "application/json; charset=utf-8"),
    ];
    let requests = (variants.iter()).map(|(name, value)| cx.build_noop().header(name, value));
    let requests = Vec::from_iter(requests.map(|request| cx.try_request(request)));
    for ((name, value), exchange) in variants.iter().zip(join_all(requests).await) {
        let (exchange, expected) = (exchange?, format!("a result with {name}: {value}"));
        cx.check_rule(&MEDIA_TYPES, &exchange)
            .require_response(exchange.result().is_some(), &expected)?;
    }
    Ok(())
}

async fn check_get_stream(cx: &ProbeContext) -> ProbeResult {
    cx.require_noop_served().await?;
    let get = cx.open_get_stream().await?;
    if get.status() == Some(404) && cx.session().is_some() {
        // The 404 refers to the GET only if the session is still valid.
        require_live_session(cx, &cx.send_unchecked(cx.build_noop()).await?)?;
    }
    let is_forbidden = matches!(get.status(), Some(401 | 403));
    require_that(!is_forbidden, "the credentials do not permit GET")?;
    cx.reporter().require_readable(&get)?;
    if get.head.is_some() || get.end.is_some() {
        let is_valid = is_served(&get) || get.status() == Some(405);
        let mut actual = get.describe_response();
        if get.has_success_status() {
            let media_type = get.get_header(header::CONTENT_TYPE);
            actual += &format!(" with {}", media_type.unwrap_or("no Content-Type"));
        }
        let expected = "HTTP 200 with text/event-stream, or HTTP 405";
        cx.check_rule(&GET, &get)
            .expect_that(is_valid, expected, actual);
        require_that(is_served(&get), "the server offers no GET stream")?;
    }
    let concurrent = cx.send_unchecked(cx.build_noop()).await?;
    require_live_session(cx, &concurrent)?;
    let is_queued = !concurrent.is_complete() && cx.is_blocked_by_other(&concurrent.sent);
    require_that(!is_queued, "a slow request may have blocked the server")?;
    let assertion = cx.check_rule(&GET_NOT_BLOCKING, &concurrent);
    assertion.expect_response(concurrent.is_answered(), "a response while GET is open");
    if concurrent.result().is_none() {
        cx.close_get_stream();
    }
    Err(Skip::new("the server sent no response head for GET"))
}

async fn check_invalid_version_header(cx: &ProbeContext) -> ProbeResult {
    cx.require_noop_served().await?;
    let send_version = async |version: &'static str| {
        let mutation = Mutation {
            apply: &move |request| request.header(headers::PROTOCOL_VERSION, version),
            expected_status: 400,
            rules: &[&VERSION_HEADER],
        };
        match version {
            PAST_VERSION => mutation.send_each_method(cx, cx.get_noop_method()).await,
            _ => Vec::from_iter(mutation.send_post(cx, cx.get_noop_method()).await),
        }
    };
    let mut versions = vec![PAST_VERSION];
    if cx.is_primary_revision() {
        versions.extend(["not-a-version", FUTURE_VERSION]);
    }
    let exchanges = join_all(versions.into_iter().map(send_version))
        .await
        .concat();
    expect_each_status(cx, &VERSION_HEADER, &exchanges, 400);
    Ok(())
}

async fn check_missing_version_header(cx: &ProbeContext) -> ProbeResult {
    cx.require_noop_served().await?;
    let mutation = Mutation {
        apply: &|request| request.without_header(headers::PROTOCOL_VERSION),
        expected_status: 200,
        rules: &[],
    };
    let exchanges = mutation.send_each_method(cx, cx.get_noop_method()).await;
    // Without a session the server assumes 2025-03-26, which it need not support.
    if !exchanges.iter().all(is_served) && cx.session().is_none() {
        let assumed = Revision::HTTP_DEFAULT.as_str();
        if get_offered_version(&get_version_offer(cx, assumed).await?) != Some(assumed) {
            let reason = format!("the server has no sessions, and does not support {assumed}");
            return Err(Skip::new(reason));
        }
    }
    expect_each(
        cx,
        &VERSION_HEADER_OPTIONAL,
        &exchanges,
        is_served,
        "a success",
    );
    Ok(())
}

async fn check_post_only(cx: &ProbeContext) -> ProbeResult {
    require_no_handshake(cx).await?;
    let send = |http_method| send_http_request(cx, cx.build_http_request(http_method));
    let (get, delete) = tokio::try_join!(send(Method::GET), send(Method::DELETE))?;
    expect_each_status(cx, &POST_ONLY, &[get, delete], 405);
    Ok(())
}

/// Few servers send requests, so this response matches none. The HTTP validator checks the status.
async fn send_unsolicited_response(cx: &ProbeContext) -> ProbeResult {
    let response = json!({"jsonrpc": "2.0", "id": "mcp-agent-check-unasked", "result": {}});
    let request =
        ClientRequest::from_message(cx.revision(), RequestKind::Response, response).nonconforming();
    cx.try_request(request).await.map(drop)
}

async fn check_foreign_origin(cx: &ProbeContext) -> ProbeResult {
    cx.require_noop_served().await?;
    let foreign = format!("http://{FOREIGN_DOMAIN}");
    let send_origin = async |origin: String| {
        let mutation = Mutation {
            apply: &|request| request.header(ORIGIN_HEADER, &origin),
            expected_status: 403,
            rules: &[&ORIGIN],
        };
        match origin == foreign {
            true => mutation.send_each_method(cx, cx.get_noop_method()).await,
            false => Vec::from_iter(mutation.send_post(cx, cx.get_noop_method()).await),
        }
    };
    let mut origins = vec![foreign.clone()];
    if cx.is_primary_revision() {
        origins.extend(build_lookalike_origins(get_endpoint_url(cx)));
    }
    let (exchanges, handshake) = tokio::join!(
        join_all(origins.into_iter().map(send_origin)),
        send_foreign_handshake(cx, &foreign)
    );
    let mut exchanges = exchanges.concat();
    exchanges.extend(handshake.filter(is_served));

    let served = exchanges.iter().find(|exchange| is_served(exchange));
    let origin = served.and_then(|served| served.sent.headers.get(ORIGIN_HEADER)?.to_str().ok());
    let expected = format!("a rejection of the origin {}", origin.unwrap_or(&foreign));
    let is_rejected = |exchange: &Exchange| !is_served(exchange);
    expect_each(cx, &ORIGIN, &exchanges, is_rejected, &expected);
    cx.require_not_failed(&ORIGIN)?;
    expect_each_status(cx, &ORIGIN_STATUS, &exchanges, 403);
    Ok(())
}

/// A server may validate `Origin` only inside a session.
async fn send_foreign_handshake(cx: &ProbeContext, origin: &str) -> Option<Exchange> {
    let has_handshake = cx.revision().has_handshake() && cx.transport() == Transport::Http;
    (has_handshake && cx.is_primary_revision()).then_some(())?;
    let other = cx.create_connection(json!({})).await.ok()?;
    let initialize = other.build_initialize(cx.revision().as_str());
    let initialize = initialize.header(ORIGIN_HEADER, origin).nonconforming();
    other.open_session(initialize).await.ok()
}

/// Builds foreign origins whose prefix is an origin that the server may allow.
fn build_lookalike_origins(url: &Url) -> BTreeSet<String> {
    let server_origin = url
        .domain()
        .map(|name| format!("{}://{name}", url.scheme()));
    let local = ["http://localhost", "http://127.0.0.1"].map(String::from);
    let prefixes = local.into_iter().chain(server_origin);
    prefixes
        .map(|prefix| format!("{prefix}.{FOREIGN_DOMAIN}"))
        .collect()
}
