//! The live page of recorded exchanges. It shows client data, so it is served only to loopback,
//! and requires the server's key if one is set.

#[cfg(feature = "cli")]
mod standalone;

use std::convert::Infallible;
use std::net::SocketAddr;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::{ConnectInfo, Request, State};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use futures_util::{StreamExt, stream};
use http::header::{CONTENT_DISPOSITION, CONTENT_TYPE, FORWARDED, WWW_AUTHENTICATE};
use http::{HeaderName, StatusCode};
use serde_json::{Value, json};
use shared_protocol::headers;
use shared_protocol::sse::Event;
use tokio_util::sync::CancellationToken;

use super::builder::Layers;
use super::middleware::http::HttpOptions;
use super::recorder::{MAX_EXCHANGES, Recorder};
use crate::net::{Guard, Key};

/// The path at which [`Layers::inspect`] serves the page.
pub const INSPECTOR_PATH: &str = "/inspect";

/// Changes within this interval are sent to the page as one update.
const UPDATE_INTERVAL: Duration = Duration::from_millis(50);
const RECONNECT_DELAY: Duration = Duration::from_millis(500);
/// Browsers prompt for credentials only with the Basic scheme.
const BASIC_CHALLENGE: &str = r#"Basic realm="inspector", charset="UTF-8""#;
const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
                      img-src data:; base-uri 'none'; frame-ancestors 'none'";

/// The settings of the page of one server.
pub(super) struct InspectorOptions {
    key: Option<Key>,
    shutdown: CancellationToken,
    /// The `--server` of the commands that the page offers: `{"path"}` or `{"command"}`.
    target: Value,
}

impl From<&HttpOptions> for InspectorOptions {
    fn from(options: &HttpOptions) -> Self {
        Self {
            key: options.key.clone(),
            shutdown: options.shutdown.clone(),
            target: json!({"path": options.mcp_path}),
        }
    }
}

impl Layers {
    pub(super) fn build_inspector(&self, options: InspectorOptions) -> Option<Router> {
        let recorder = self.recorder.as_ref().filter(|_| self.has_inspector())?;
        Some(build_routes(recorder, options))
    }
}

pub(super) fn is_inspector_path(path: &str) -> bool {
    let rest = path.strip_prefix(INSPECTOR_PATH);
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

fn build_routes(recorder: &Recorder, options: InspectorOptions) -> Router {
    let InspectorOptions {
        key,
        shutdown,
        target,
    } = options;
    let serve_file = |media_type: &'static str, text: &'static str| {
        get(async move || ([(CONTENT_TYPE, media_type)], text))
    };
    let page = serve_file("text/html; charset=utf-8", include_str!("page.html"));
    let style = serve_file("text/css; charset=utf-8", include_str!("page.css"));
    let serve_script = |text| serve_file("text/javascript; charset=utf-8", text);
    let updates = get(async |State(recorder)| stream_updates(recorder, target, shutdown));
    Router::new()
        .route(INSPECTOR_PATH, page.clone())
        .route("/inspect/", page)
        .route("/inspect/page.css", style)
        .route("/inspect/page.js", serve_script(include_str!("page.js")))
        .route(
            "/inspect/command.js",
            serve_script(include_str!("command.js")),
        )
        .route("/inspect/dom.js", serve_script(include_str!("dom.js")))
        .route(
            "/inspect/detail.js",
            serve_script(include_str!("detail.js")),
        )
        .route("/inspect/events", updates)
        .route("/inspect/export.jsonl", get(export_records))
        .route_layer(from_fn_with_state(key, authorize_request))
        .with_state(recorder.clone())
}

async fn authorize_request(
    State(key): State<Option<Key>>,
    request: Request,
    next: Next,
) -> Response {
    if !is_local_request(&request) {
        let message = "The inspector is served to loopback only.\n";
        return (StatusCode::FORBIDDEN, message).into_response();
    }
    let headers = request.headers();
    if key.is_some_and(|key| !key.matches_headers(headers) && !key.matches_basic_auth(headers)) {
        let challenge = [(WWW_AUTHENTICATE, BASIC_CHALLENGE)];
        let message = "The inspector requires the server's key: as the password, with any user name, \
                       or as a bearer token.\n";
        return (StatusCode::UNAUTHORIZED, challenge, message).into_response();
    }
    let security_headers = [
        ("content-security-policy", CONTENT_SECURITY_POLICY),
        ("x-content-type-options", "nosniff"),
        ("cross-origin-resource-policy", "same-origin"),
        ("referrer-policy", "no-referrer"),
        ("cache-control", "no-store"),
    ];
    (security_headers, next.run(request).await).into_response()
}

/// Also rejects forwarded requests, since a local proxy connects from loopback for any client.
fn is_local_request(request: &Request) -> bool {
    let peer = request.extensions().get::<ConnectInfo<SocketAddr>>();
    let is_forwarding_header = |name: &HeaderName| {
        name == FORWARDED || name == "x-real-ip" || name.as_str().starts_with("x-forwarded-")
    };
    peer.is_some_and(|peer| peer.ip().to_canonical().is_loopback())
        && Guard::default().check_headers(request.headers()).is_ok()
        && !request.headers().keys().any(is_forwarding_header)
}

/// Streams the history, and then each record that changes.
fn stream_updates(
    recorder: Recorder,
    target: Value,
    shutdown: CancellationToken,
) -> impl IntoResponse {
    let mut changes = recorder.subscribe_to_changes();
    changes.mark_changed();
    let updates = stream::unfold(
        (recorder, changes, 0),
        |(recorder, mut changes, mut version)| async move {
            changes.changed().await.ok()?;
            tokio::time::sleep(UPDATE_INTERVAL).await;
            Some((
                recorder.read_changes(&mut version),
                (recorder, changes, version),
            ))
        },
    );
    let updates = updates.map(move |records| {
        let update = json!({"limit": MAX_EXCHANGES, "target": target, "records": records});
        let mut event = Event::from_data(update.to_string());
        event.retry = Some(RECONNECT_DELAY);
        Ok::<_, Infallible>(event.to_bytes())
    });
    let body = Body::from_stream(updates.take_until(shutdown.cancelled_owned()));
    ([(CONTENT_TYPE, headers::EVENT_STREAM)], body)
}

async fn export_records(State(recorder): State<Recorder>) -> impl IntoResponse {
    let to_line = |record| format!("{}\n", json!(record));
    let lines: String = recorder.records().iter().map(to_line).collect();
    let attachment = "attachment; filename=\"mcp-exchanges.jsonl\"";
    let headers = [
        (CONTENT_TYPE, "application/jsonl"),
        (CONTENT_DISPOSITION, attachment),
    ];
    (headers, lines)
}
