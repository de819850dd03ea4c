//! The detection of HTTP+SSE.

use std::sync::{Arc, Mutex};

use axum::Router;
use axum::routing::post;
use http::StatusCode;
use serde_json::json;

use super::{build_initialize, build_post, start_proxy, start_router};

#[tokio::test]
async fn rejection_by_a_streamable_http_server_is_relayed_without_a_get() {
    let build_error = |id: Option<u64>, code: i64| {
        json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": "no"}}).to_string()
    };
    let (accepted, rejected) = (StatusCode::OK, StatusCode::BAD_REQUEST);
    for responses in [
        vec![(rejected, build_error(Some(0), -32602))],
        vec![(rejected, build_error(None, -32022))],
        vec![(accepted, "{}".into()), (rejected, "no".into())],
    ] {
        let remaining = Arc::new(Mutex::new(responses.clone()));
        let handler = move || std::future::ready(remaining.lock().unwrap().remove(0));
        let route = post(handler).get(async || StatusCode::UNAUTHORIZED);
        let server = start_router(Router::new().route("/mcp", route)).await;
        let proxy = start_proxy(server.url()).await;
        for expected in responses {
            let response = build_post(proxy.url(), &build_initialize())
                .send()
                .await
                .unwrap();
            assert_eq!(
                (response.status(), response.text().await.unwrap()),
                expected
            );
        }
    }
}
