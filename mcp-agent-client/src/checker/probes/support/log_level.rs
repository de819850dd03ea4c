//! Sets the log level of a session or a request.

use super::lists::find_served_lists;
use crate::checker::probes::prelude::*;
use crate::checker::shape::LOG_LEVELS;

/// Enables every log level, and returns the params that a request needs for that. It first waits
/// for the probes that must precede the tool calls.
pub(crate) async fn enable_all_logs(cx: &ProbeContext) -> Value {
    drop(cx.scope.cache.call_gate.write().await);
    if cx.revision().has_sessions() && cx.has_capability("logging") {
        // `check_set_level` checks the response.
        let _ = request_log_level(cx, LOG_LEVELS[0]).await;
    }
    build_level_params(cx, LOG_LEVELS[0])
}

/// Sets the session's log level, or in a stateless revision that of one list request.
pub(crate) async fn request_log_level(cx: &ProbeContext, level: &str) -> Result<Exchange, Skip> {
    if cx.revision().has_sessions() {
        let mut request = cx.build_request(method::SET_LOG_LEVEL, json!({"level": level}));
        request.is_conforming = LOG_LEVELS.contains(&level);
        return cx.send_request(request).await;
    }
    let method = find_served_lists(cx)
        .await
        .map_or(method::DISCOVER, |lists| lists[0].method);
    cx.call_method(method, build_level_params(cx, level)).await
}

pub(crate) fn build_level_params(cx: &ProbeContext, level: &str) -> Value {
    match cx.revision().has_request_metadata() {
        true => json!({"_meta": {meta_key::LOG_LEVEL: level}}),
        false => json!({}),
    }
}
