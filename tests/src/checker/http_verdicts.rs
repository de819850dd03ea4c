//! Tests of the verdicts on HTTP, sessions and authorization.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use mcp_agent_client::checker::{Options, Report, Status};
use mcp_arithmetic_server::Server;
use mcp_arithmetic_server::layers::Layers;
use mcp_arithmetic_server::layers::prelude::*;
use mcp_arithmetic_server::net::Key;

use super::{KEY, TestServer, list_check_ids, select_revision};

const LAYER: Layer = Layer::new("under-test", "");
const HANDSHAKE: Revision = Revision::LATEST_WITH_HANDSHAKE;
const METADATA_PATH: &str = "/.well-known/oauth-protected-resource";
const NO_IDS: [&str; 0] = [];

fn select_checks(checks: &str, revision: Revision) -> Options {
    Options {
        only: checks.split(',').map(String::from).collect(),
        ..select_revision(revision)
    }
}

async fn start_server(transport: Transport, layer: Layer) -> TestServer {
    let builder = Server::builder().layers(Layers::default().with(layer));
    TestServer::serve(transport, builder).await
}

/// Starts a server that requires [`KEY`], which the checker does not have yet.
async fn start_protected_server(layer: Layer) -> TestServer {
    let builder = Server::builder().require_key(Key::new(KEY).unwrap());
    TestServer::serve(
        Transport::Http,
        builder.layers(Layers::default().with(layer)),
    )
    .await
}

async fn check_layer(layer: Layer, checks: &str) -> Report {
    let server = start_server(Transport::Http, layer).await;
    server.check(&select_checks(checks, HANDSHAKE)).await
}

async fn check_flags(flags: &[&str], checks: &str, revision: Revision) -> Report {
    let server = TestServer::start(Transport::Http, flags).await;
    server.check(&select_checks(checks, revision)).await
}

async fn check_protected_layer(layer: Layer) -> Report {
    let server = start_protected_server(layer).await.with_key();
    server.check(&select_checks("auth", HANDSHAKE)).await
}

/// Asserts that `report` has no violation, and that `id` passed.
#[track_caller]
fn assert_passes(report: &Report, id: &str) {
    let violations = Vec::from_iter(report.checks.iter().filter(|check| check.is_violation()));
    assert!(violations.is_empty(), "{violations:#?}");
    assert!(
        list_check_ids(report, Status::Pass).contains(&id),
        "{report:#?}"
    );
}

/// Asserts that `report` has exactly one finding, and returns its `actual` text.
#[track_caller]
fn get_only_finding<'a>(report: &'a Report, id: &str, status: Status) -> &'a str {
    let violations = Vec::from_iter(report.checks.iter().filter(|check| check.is_violation()));
    let summaries = violations
        .iter()
        .map(|check| (check.id, check.status, check.findings.len()));
    assert_eq!(
        Vec::from_iter(summaries),
        [(id, status, 1)],
        "{violations:#?}"
    );
    &violations[0].findings[0].actual
}

fn replace_status(from: u16, to: u16) -> impl Fn(&mut Call, &mut ResponseHead) + Send + Sync {
    move |_, head| {
        if head.status == from {
            head.status = to;
        }
    }
}

/// Creates a layer that writes `text` before the `endpoint` event.
fn prepend_to_endpoint(text: &'static str) -> Layer {
    LAYER.on_frame(move |_, frame| {
        if String::from_utf8_lossy(frame).contains("event: endpoint") {
            frame.prepend(text);
        }
    })
}

#[tokio::test]
async fn accepts_result_with_201_and_warns_on_202() {
    let create_layer = |status| {
        LAYER
            .methods([Method::PING])
            .on_head(replace_status(200, status))
    };
    assert_passes(
        &check_layer(create_layer(201), "http").await,
        "http/result-status",
    );
    let report = check_layer(create_layer(202), "http").await;
    let actual = get_only_finding(&report, "http/result-status", Status::Warn);
    assert_eq!(actual, "HTTP 202, a result");
}

#[tokio::test]
async fn only_warns_on_streamable_http_rule_in_revision_without_that_transport() {
    for (revision, status) in [
        (Revision::V2024_11_05, Status::Warn),
        (Revision::V2025_03_26, Status::Fail),
    ] {
        let report = check_flags(&["--fault", "session/ended"], "session", revision).await;
        get_only_finding(&report, "session/ended", status);
    }
}

#[tokio::test]
async fn only_warns_on_rejected_media_type_variant() {
    let report = check_flags(
        &["--fault", "http/media-types"],
        "http/media-types",
        HANDSHAKE,
    )
    .await;
    get_only_finding(&report, "http/media-types", Status::Warn);
}

#[tokio::test]
async fn names_every_violating_method_in_one_finding() {
    for (fault, id, expected) in [
        ("http/origin", "http/origin", &["POST", "GET", "DELETE"][..]),
        ("http/origin/delete", "http/origin", &["DELETE"]),
        (
            "http/origin-status",
            "http/origin-status",
            &["POST", "GET", "DELETE"],
        ),
        (
            "http/version-header/post-only",
            "http/version-header",
            &["GET", "DELETE"],
        ),
        ("session/ended", "session/ended", &["POST", "GET", "DELETE"]),
        ("session/ended/get", "session/ended", &["GET"]),
    ] {
        let checks = "http/origin*,http/version-header*,session/ended,session/id-unknown";
        let report = check_flags(&["--fault", fault], checks, HANDSHAKE).await;
        let parts = get_only_finding(&report, id, Status::Fail).split("; ");
        let methods = parts.map(|part| part.split_once(':').unwrap().0);
        assert_eq!(Vec::from_iter(methods), expected, "{fault}");
    }
}

#[tokio::test]
async fn warns_on_missing_session_id_or_version_header_in_delete() {
    let create_layer = |header: &'static str| {
        let layer =
            LAYER.when(move |call| call.verb == "DELETE" && call.get_header(header).is_none());
        layer.on_request(|call| call.return_response(500, "text/plain", ""))
    };
    for (header, id) in [
        ("mcp-session-id", "session/id-missing"),
        ("mcp-protocol-version", "http/version-header-optional"),
    ] {
        let report = check_layer(create_layer(header), id).await;
        assert_eq!(
            get_only_finding(&report, id, Status::Warn),
            "DELETE: HTTP 500"
        );
    }
}

#[tokio::test]
async fn reports_missing_route_under_one_rule() {
    for (verb, id, status) in [
        ("GET", "http/get", Status::Fail),
        ("DELETE", "session/delete", Status::Warn),
    ] {
        let layer = LAYER.when(move |call| call.verb == verb);
        let layer = layer.on_request(|call| call.return_response(404, "text/html", "No route"));
        get_only_finding(&check_layer(layer, "http,session").await, id, status);
    }
}

#[tokio::test]
async fn accepts_deferred_deletion() {
    let layer = LAYER.when(|call| call.verb == "DELETE");
    let report = check_layer(layer.on_request(Call::ignore_request), "session/ended").await;
    assert_eq!(list_check_ids(&report, Status::Skip), ["session/ended"]);
}

#[tokio::test]
async fn reports_one_status_for_notifications_and_responses_once() {
    let layer = LAYER.when(|call| call.is_notification() || call.is_response());
    let report = check_layer(layer.on_head(|_, head| head.status = 204), "http").await;
    get_only_finding(&report, "http/notification-accepted", Status::Fail);
}

#[tokio::test]
async fn reports_errors_sent_with_200_once() {
    let flags = [
        "--fault",
        "http/refusal-status",
        "--fault",
        "http/unknown-method-status",
    ];
    let report = check_flags(&flags, "http", Revision::LATEST).await;
    get_only_finding(&report, "http/refusal-status", Status::Fail);
}

#[tokio::test]
async fn reports_missing_header_validation_once_under_a_selected_rule() {
    let flags = ["--fault", "headers/method-matches/none-validated"];
    let report = check_flags(&flags, "headers", Revision::LATEST).await;
    let actual = get_only_finding(&report, "headers/method-matches", Status::Fail);
    assert!(actual.contains("headers/name-required"), "{actual}");
    assert!(list_check_ids(&report, Status::Skip).contains(&"headers/name-required"));
    let report = check_flags(&flags, "headers/name-required", Revision::LATEST).await;
    get_only_finding(&report, "headers/name-required", Status::Fail);
}

#[tokio::test]
async fn accepts_missing_version_header_if_server_supports_older_clients() {
    let id = "headers/version-required";
    let report = check_flags(&["--fault", id], id, Revision::LATEST).await;
    assert_eq!(list_check_ids(&report, Status::Skip), [id]);
}

#[tokio::test]
async fn accepts_heartbeat_before_endpoint_event() {
    let options = select_checks("sse", HANDSHAKE);
    let named = start_server(
        Transport::Sse,
        prepend_to_endpoint("event: ping\ndata: 1\n\n"),
    )
    .await;
    assert_passes(&named.check(&options).await, "sse/endpoint-event");
    let unnamed = start_server(
        Transport::Sse,
        prepend_to_endpoint("data: {\"alive\":true}\n\n"),
    )
    .await;
    let report = unnamed
        .check(&select_checks("sse,jsonrpc", HANDSHAKE))
        .await;
    get_only_finding(&report, "sse/only-messages", Status::Warn);
}

#[tokio::test]
async fn names_endpoint_that_returns_404() {
    let server =
        TestServer::start(Transport::Sse, &["--fault", "sse/endpoint-event/not-found"]).await;
    let report = server.check(&Options::default()).await;
    let actual = get_only_finding(&report, "sse/endpoint-event", Status::Fail);
    assert_eq!(actual, "HTTP 404 for a POST to /missing");
}

#[tokio::test]
async fn decodes_gzip_and_names_other_content_coding() {
    let create_layer = |coding: &'static str| {
        let layer = LAYER.when(|call| call.is_request());
        let layer = layer.on_head(move |_, head| head.set_header("content-encoding", coding));
        layer.on_frame(|_, frame| {
            let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
            encoder.write_all(frame).unwrap();
            *frame = encoder.finish().unwrap();
        })
    };
    assert_passes(
        &check_layer(create_layer("gzip"), "http").await,
        "http/json-body",
    );
    for (coding, expected) in [
        ("br", "`Content-Encoding: br`"),
        ("deflate", "its `Content-Encoding`"),
    ] {
        let report = check_layer(create_layer(coding), "http,jsonrpc,lifecycle").await;
        assert_eq!(list_check_ids(&report, Status::Fail), NO_IDS);
        assert!(!report.has_passed(false));
        assert!(report.notes.concat().contains(expected), "{report:#?}");
    }
}

#[tokio::test]
async fn returns_each_sessions_own_cookie() {
    let pinning = LAYER
        .on_request(|call| {
            let expected = call.session().map(|id| call.state[id].clone());
            let cookie = json!(call.get_header("cookie"));
            if expected.is_some_and(|expected| !expected.is_null() && expected != cookie) {
                call.return_response(502, "text/plain", "wrong replica");
            }
        })
        .on_head(|call, head| {
            if let Some(id) = head.get_header("mcp-session-id").map(str::to_owned) {
                let cookie = format!("route=replica-{}", uuid::Uuid::new_v4());
                head.set_header("set-cookie", format!("{cookie}; Path=/; HttpOnly"));
                call.state[id] = cookie.into();
            }
        });
    let options = Options {
        revisions: vec![Revision::V2025_06_18, HANDSHAKE],
        ..select_checks(
            "http/get,http/origin*,session/ended,session/several",
            HANDSHAKE,
        )
    };
    let report = start_server(Transport::Http, pinning)
        .await
        .check(&options)
        .await;
    assert_passes(&report, "session/ended");
    assert_eq!(list_check_ids(&report, Status::Skip), NO_IDS);
}

#[tokio::test]
async fn sends_no_cookie_in_requests_without_token() {
    let cookie_login = LAYER
        .on_request(|call| {
            if call.get_header("cookie").is_some() {
                call.set_header("authorization", format!("Bearer {KEY}"));
            }
        })
        .on_head(|_, head| head.set_header("set-cookie", "login=f3a9c1d27b; Path=/"));
    let report = check_protected_layer(cookie_login).await;
    assert_passes(&report, "auth/every-request");
    assert_passes(&report, "auth/invalid-token");
}

#[tokio::test]
async fn follows_metadata_redirect_only_within_origin() {
    let create_layer = |location: &'static str| {
        let layer = LAYER
            .when(|call| call.uri.path().starts_with(METADATA_PATH) && call.query().is_empty());
        let layer = layer.on_request(|call| call.return_response(302, "", ""));
        layer.on_head(move |_, head| head.set_header("location", location))
    };
    assert_passes(
        &check_protected_layer(create_layer("?moved")).await,
        "auth/metadata",
    );
    let report = check_protected_layer(create_layer("https://metadata.invalid/")).await;
    assert_passes(&report, "auth/challenge");
    assert!(list_check_ids(&report, Status::Skip).contains(&"auth/metadata"));
}

#[tokio::test]
async fn does_not_take_catch_all_json_for_metadata() {
    let layer = LAYER
        .on_request(|call| {
            if call.uri.path().starts_with(METADATA_PATH) {
                call.return_message(json!({"status": "ok"}));
            }
        })
        .on_head(|_, head| head.remove_header("www-authenticate"));
    get_only_finding(
        &check_protected_layer(layer).await,
        "auth/discoverable",
        Status::Warn,
    );
}

#[tokio::test]
async fn fails_remote_http_url_of_issuer_or_endpoint() {
    let report = check_flags(
        &["--auth", "--fault", "auth/server-https"],
        "auth",
        HANDSHAKE,
    )
    .await;
    assert_eq!(
        get_only_finding(&report, "auth/server-https", Status::Fail),
        "http://auth.invalid"
    );
    let layer = LAYER
        .on_message(|_, metadata| metadata.replace("/token_endpoint", "http://auth.invalid/token"));
    let report = check_protected_layer(layer).await;
    assert_eq!(
        get_only_finding(&report, "auth/server-https", Status::Fail),
        "http://auth.invalid/token"
    );
}

#[tokio::test]
async fn fails_issuer_that_differs_by_slash() {
    let report = check_flags(&["--auth", "--fault", "auth/issuer"], "auth", HANDSHAKE).await;
    let actual = get_only_finding(&report, "auth/issuer", Status::Fail);
    assert!(actual.ends_with("/\""), "{actual}");
}

#[tokio::test]
async fn only_warns_on_session_without_token_in_first_revision_with_authorization() {
    let flags = ["--auth", "--fault", "auth/every-request"];
    for (revision, status) in [
        (Revision::V2025_03_26, Status::Warn),
        (HANDSHAKE, Status::Fail),
    ] {
        get_only_finding(
            &check_flags(&flags, "auth", revision).await,
            "auth/every-request",
            status,
        );
    }
}

#[tokio::test]
async fn runs_auth_checks_with_missing_or_rejected_token() {
    for (token, expected) in [
        (None, "the server requires valid credentials: HTTP 401"),
        (Some("Bearer wrong-4f1d9c"), "token rejected: HTTP 401"),
    ] {
        let mut server = start_protected_server(LAYER).await;
        let header = token.map(|token| (http::header::AUTHORIZATION, token.parse().unwrap()));
        server.settings.headers.extend(header);
        let report = server.check(&Options::default()).await;
        assert_passes(&report, "auth/invalid-token");
        assert_passes(&report, "auth/issuer");
        let message = report.error.unwrap().message;
        assert!(message.starts_with(expected), "{message}");
    }
}

#[tokio::test]
async fn runs_auth_checks_if_only_handshake_is_public() {
    let layer = LAYER.methods([Method::INITIALIZE, Method::INITIALIZED, Method::PING]);
    let layer = layer.on_request(|call| call.set_header("authorization", format!("Bearer {KEY}")));
    let server = start_protected_server(layer).await;
    let options = select_checks("auth", HANDSHAKE);
    assert_passes(&server.check(&options).await, "auth/metadata");
    assert_passes(
        &server.with_key().check(&options).await,
        "auth/invalid-token",
    );
}
