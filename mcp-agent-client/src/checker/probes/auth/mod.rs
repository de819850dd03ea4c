//! Probes of a protected server's responses to requests without a valid token.
//!
//! Another origin is contacted only with `Options::follow_issuer`, and the invalid token is a fixed placeholder.

mod documents;
mod issuer;
mod metadata;

use http::Method;
use http::header::{AUTHORIZATION, SET_COOKIE, WWW_AUTHENTICATE};
use shared_protocol::conformance::rules::auth::*;

use self::documents::Document;
use self::issuer::check_origin_issuer;
use self::metadata::{check_resource_metadata, fetch_resource_metadata};
use super::http::methods::*;
use super::prelude::*;
use super::support::*;
use crate::auth::challenge::BearerChallenge;
use crate::checker::evidence::EvidenceSource;

const INVALID_AUTHORIZATION: &str = "Bearer mcp-agent-check-not-a-token";

pub(super) static PROBES: &[Probe] = &[
    probe!(check_after_handshake: STATUS, INVALID_TOKEN, EVERY_REQUEST, CHALLENGE, DISCOVERABLE,
        METADATA_NAMED, METADATA, METADATA_RESOURCE, METADATA_SERVERS, SERVER_HTTPS, ISSUER, SCOPE,
        OFFLINE_ACCESS, ISSUER_METADATA, ISSUER_MEMBERS, SIGNING_ALGORITHM_LIST, PKCE,
        CLIENT_REGISTRATION, ISS_PARAMETER),
];

/// How far the checker gets with its credentials.
#[derive(Clone, Copy, PartialEq)]
enum Access {
    /// The server rejects the handshake.
    Denied,
    /// The server requires the token in the handshake, and accepts it.
    Granted,
    /// The handshake needs no token, but this method does.
    PublicHandshake(&'static str),
}

/// Checks a server that rejected the handshake with HTTP 401 or 403.
pub(crate) async fn check_without_credentials(cx: &ProbeContext) -> ProbeResult {
    let rejection = Box::pin(send_unauthorized_handshake(cx, None)).await?;
    if !is_token_rejection(&rejection) {
        return Ok(());
    }
    check_rejection(cx, rejection, Access::Denied).await
}

/// Describes the HTTP 401 or 403 response to `handshake`, with the reason in its challenge.
pub(crate) async fn describe_denied_access(cx: &ProbeContext, handshake: &Exchange) -> String {
    let summary = match is_token_rejection(handshake) && has_token(cx).await {
        true => "token rejected",
        false => "the server requires valid credentials",
    };
    let mut message = format!("{summary}: {}", handshake.describe_response());
    let challenge = parse_challenge(handshake).unwrap_or_default();
    let parameters = ["error_description", "error"].map(|name| challenge.get_parameter(name));
    if let Some(reason) = parameters.into_iter().flatten().next() {
        message += &format!("; the challenge reports {reason:?}");
    }
    message
}

async fn check_after_handshake(cx: &ProbeContext) -> ProbeResult {
    let has_token = has_token(cx).await;
    if has_token {
        let rejection = Box::pin(send_unauthorized_handshake(cx, None)).await?;
        let is_accepted = rejection.has_success_status() && rejection.error().is_none();
        if rejection.result().is_none() && !is_accepted {
            return check_rejection(cx, rejection, Access::Granted).await;
        }
    }
    // A server may leave the handshake public, and protect the other methods.
    let reason = match has_token {
        true => "the server also accepts requests without the token",
        false => "the server was reached without a bearer token",
    };
    let list = cx
        .find_list_method()
        .filter(|list| has_token || !cx.connection.has_served(list));
    let list = list.ok_or_else(|| Skip::new(reason))?;
    let rejection = send_unauthorized_request(cx, list, None).await?;
    require_that(rejection.status() == Some(401), reason)?;
    check_rejection(cx, rejection, Access::PublicHandshake(list)).await
}

/// Checks the `rejection` of a request without a token, and the metadata that it leads to.
async fn check_rejection(cx: &ProbeContext, rejection: Exchange, access: Access) -> ProbeResult {
    let challenge = parse_challenge(&rejection);
    let metadata_url =
        (challenge.as_ref()).and_then(|challenge| challenge.get_parameter("resource_metadata"));
    let (metadata, anonymous) = tokio::join!(
        Box::pin(fetch_resource_metadata(cx, &rejection, metadata_url)),
        Box::pin(send_in_session(cx, access, None))
    );
    if !anonymous.is_empty() {
        let is_rejected = |exchange: &Exchange| !is_served(exchange);
        expect_each(cx, &EVERY_REQUEST, &anonymous, is_rejected, "HTTP 401");
    }
    let is_published = metadata_url.is_some() || matches!(metadata, Ok(Some(_)));
    if challenge.is_some() || is_published {
        check_statuses(cx, &rejection, anonymous, access).await?;
    } else if !has_token(cx).await {
        let reason = "the server does not use bearer token authentication";
        return Err(Skip::new(reason));
    }

    if !is_published {
        metadata?;
        let actual = "no metadata in the challenge or at a well-known URL";
        cx.check_rule(&DISCOVERABLE, &rejection)
            .record_failure("resource metadata", actual);
        Box::pin(check_origin_issuer(cx)).await;
        return Err(Skip::new("the server publishes no resource metadata"));
    }
    cx.reporter().record_pass(&DISCOVERABLE);
    check_challenge(cx, &rejection, challenge.as_ref());
    let metadata = metadata?.ok_or_else(|| Skip::from_failed_rule(&METADATA))?;
    check_scopes(cx, &rejection, challenge.as_ref(), &metadata);
    Box::pin(check_resource_metadata(cx, &metadata)).await
}

/// Checks the status for a missing token, given the `anonymous` exchanges, and for an invalid one.
async fn check_statuses(
    cx: &ProbeContext,
    rejection: &Exchange,
    mut anonymous: Vec<Exchange>,
    access: Access,
) -> ProbeResult {
    anonymous.retain(|exchange| !is_served(exchange));
    anonymous.insert(0, rejection.clone());
    expect_each_status(cx, &STATUS, &anonymous, 401);
    cx.require_not_failed(&STATUS)?;
    let authorization = Some(INVALID_AUTHORIZATION);
    let repeat_rejected = async {
        match access {
            Access::PublicHandshake(method) => {
                send_unauthorized_request(cx, method, authorization).await
            }
            _ => Box::pin(send_unauthorized_handshake(cx, authorization)).await,
        }
    };
    let (first, mut invalid) = tokio::join!(
        repeat_rejected,
        Box::pin(send_in_session(cx, access, authorization))
    );
    if cx.reporter().has_failed(&EVERY_REQUEST) {
        // A server that needs no token in a session also ignores an invalid one.
        invalid.clear();
    }
    invalid.insert(0, first?);
    expect_each_status(cx, &INVALID_TOKEN, &invalid, 401);
    Ok(())
}

fn check_challenge(cx: &ProbeContext, rejection: &Exchange, challenge: Option<&BearerChallenge>) {
    let header = rejection.get_header(WWW_AUTHENTICATE);
    if challenge.is_none() && header.is_some_and(|header| header.to_lowercase().starts_with("dpop"))
    {
        return (cx.reporter()).record_skip(&CHALLENGE, "the server accepts only DPoP tokens");
    }
    let actual = header.unwrap_or("no such header");
    cx.check_rule(&CHALLENGE, rejection).expect_that(
        challenge.is_some(),
        "WWW-Authenticate: Bearer",
        actual,
    );
    if let Some(challenge) = challenge {
        let is_named = challenge.get_parameter("resource_metadata").is_some();
        let expected = "a resource_metadata parameter";
        cx.check_rule(&METADATA_NAMED, rejection).expect_that(
            is_named,
            expected,
            "a challenge without one",
        );
    }
}

fn check_scopes(
    cx: &ProbeContext,
    rejection: &Exchange,
    challenge: Option<&BearerChallenge>,
    metadata: &Document,
) {
    let supported = get_elements(&metadata.json["scopes_supported"]).iter();
    let supported = Vec::from_iter(supported.filter_map(Value::as_str));
    let requested = Vec::from_iter(challenge.into_iter().flat_map(BearerChallenge::get_scopes));
    if challenge.is_some() && !(supported.is_empty() && requested.is_empty()) {
        let is_valid = !requested.is_empty();
        let actual = format!("none, although the metadata lists {}", supported.join(" "));
        cx.check_rule(&SCOPE, rejection)
            .expect_that(is_valid, "a scope parameter", actual);
    }
    for (scopes, evidence) in [
        (requested, &rejection.to_evidence()),
        (supported, &metadata.evidence),
    ] {
        let is_valid = !scopes.contains(&"offline_access");
        let assertion = cx.check_rule(&OFFLINE_ACCESS, evidence);
        if !assertion.expect_that(is_valid, "no offline_access", scopes.join(" ")) {
            break;
        }
    }
}

/// Sends a POST, a GET and a DELETE after the handshake, with no token or with an invalid one.
async fn send_in_session(
    cx: &ProbeContext,
    access: Access,
    authorization: Option<&'static str>,
) -> Vec<Exchange> {
    if access != Access::Granted || !cx.revision().has_sessions() {
        return Vec::new();
    }
    let method = cx.find_list_method().unwrap_or(cx.get_noop_method());
    cx.require_control(require_method_served(cx, method).await, &[&EVERY_REQUEST]);
    let mutation = Mutation {
        apply: &move |request| replace_token(request, authorization),
        expected_status: 401,
        rules: &[&EVERY_REQUEST],
    };
    let mut exchanges = mutation.send_each_method(cx, method).await;
    // These requests have no cookies, so they may reach a replica that lacks the session.
    if (cx.connection).has_exchange(|exchange| exchange.get_header(SET_COOKIE).is_some()) {
        exchanges.retain(|exchange| !matches!(exchange.status(), Some(400 | 404)));
    }
    exchanges
}

/// Sends the first request of a connection, with no token or with an invalid one.
async fn send_unauthorized_handshake(
    cx: &ProbeContext,
    authorization: Option<&str>,
) -> Result<Exchange, Skip> {
    let other = ProbeContext::new(&cx.scope, json!({}));
    let request = match cx.transport() {
        Transport::Sse => other.build_http_request(Method::GET),
        _ if cx.revision().has_request_metadata() => other.build_noop(),
        _ => other.build_initialize(cx.revision().as_str()),
    };
    let request = replace_token(request, authorization);
    let exchange = match cx.transport() {
        Transport::Sse => send_http_request(&other, request).await,
        _ => other.open_session(request).await,
    };
    other.close_connection().await;
    let exchange = exchange?;
    cx.reporter().require_readable(&exchange)?;
    let reason = "a request without a valid token got no HTTP response";
    require_that(exchange.head.is_some(), reason).map(|()| exchange)
}

async fn send_unauthorized_request(
    cx: &ProbeContext,
    method: &str,
    authorization: Option<&str>,
) -> Result<Exchange, Skip> {
    let request = cx.build_request(method, Value::Null);
    send_http_request(cx, replace_token(request, authorization)).await
}

fn replace_token(request: ClientRequest, authorization: Option<&str>) -> ClientRequest {
    match authorization {
        Some(authorization) => request.without_token().header(AUTHORIZATION, authorization),
        None => request.without_token(),
    }
}

/// HTTP 403 without a challenge may come from a firewall.
fn is_token_rejection(exchange: &Exchange) -> bool {
    exchange.status() == Some(401) || parse_challenge(exchange).is_some()
}

fn parse_challenge(exchange: &Exchange) -> Option<BearerChallenge> {
    BearerChallenge::from_headers(&exchange.head.as_ref()?.headers)
}

async fn has_token(cx: &ProbeContext) -> bool {
    let settings = &cx.run_state().connector.settings;
    let authorization = match (settings.headers.get(AUTHORIZATION), &settings.authorizer) {
        (None, Some(authorizer)) => authorizer.authorization().await.ok().flatten(),
        (header, _) => header.cloned(),
    };
    let lowercase = authorization.map(|value| value.as_bytes().to_ascii_lowercase());
    lowercase.is_some_and(|value| value.starts_with(b"bearer "))
}
