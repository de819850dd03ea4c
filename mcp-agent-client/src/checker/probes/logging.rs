//! Probes of the log level.

use shared_protocol::conformance::rules::logging::*;

use super::prelude::*;
use super::support::*;
use crate::checker::shape::LOG_LEVELS;
use crate::checker::validators::is_log_message;

const HIGHEST_LEVEL: &str = "emergency";
const MAX_REPEATED_CALLS: usize = 2;

pub(super) static PROBES: &[Probe] = &[
    probe!(check_set_level: SET_LEVEL),
    probe!(call_at_highest_level: LEVEL_RESPECTED),
];
pub(super) static INVALID_PROBES: &[Probe] = &[probe!(check_invalid_level: INVALID_LEVEL)];

async fn check_set_level(cx: &ProbeContext) -> ProbeResult {
    cx.require_capability("logging")?;
    // The level is session state, so these requests must not overlap with the first tool calls.
    let _gate = cx.scope.cache.call_gate.read().await;
    let all_params = LOG_LEVELS
        .iter()
        .rev()
        .map(|level| json!({"level": level}))
        .collect();
    for exchange in call_with_each(cx, method::SET_LOG_LEVEL, all_params).await {
        cx.check_rule(&SET_LEVEL, &exchange?).require_result()?;
    }
    Ok(())
}

async fn check_invalid_level(cx: &ProbeContext) -> ProbeResult {
    cx.require_capability("logging")?;
    cx.require_not_failed(&SET_LEVEL)?;
    request_log_level(cx, LOG_LEVELS[0])
        .await?
        .require_success()?;
    cx.check_rule(&INVALID_LEVEL, &request_log_level(cx, UNKNOWN_NAME).await?)
        .expect_error(&[code::INVALID_PARAMS]);
    Ok(())
}

/// Repeats, at the highest level, some calls that logged at the lowest.
async fn call_at_highest_level(cx: &ProbeContext) -> ProbeResult {
    if cx.revision().has_sessions() {
        cx.require_capability("logging")?;
    }
    let first_calls = get_first_calls(cx).await?;
    let logs = cx.connection.read_state(|decoder| {
        let entries = decoder.transcript.messages.iter();
        let later = entries.skip_while(|entry| entry.method() != Some(method::TOOLS_CALL));
        Vec::from_iter(later.filter(|entry| is_log_message(entry)).cloned())
    });
    if logs.is_empty() {
        return Ok(());
    }
    if cx.revision().has_sessions() {
        let exchange = request_log_level(cx, HIGHEST_LEVEL).await?;
        exchange.require_success()?;
    }
    // The GET stream is not ordered relative to the responses.
    let uses_get_stream =
        cx.transport() == Transport::Http && logs.iter().any(|entry| entry.request.is_none());
    if uses_get_stream {
        cx.send_barrier().await?;
    }
    let has_logged = |call: &&ToolCall| call.exchange.messages.iter().any(is_log_message);
    let read_only = || first_calls.iter().filter(|call| call.tool.is_read_only);
    let mut repeated = Vec::from_iter(read_only().filter(has_logged));
    // Only the stream of a request identifies the call that a message belongs to.
    if cx.transport() == Transport::Http && !repeated.is_empty() {
        repeated.truncate(MAX_REPEATED_CALLS);
    } else if cx.transport() == Transport::Sse || uses_get_stream {
        repeated = read_only().collect();
    }
    let params = build_level_params(cx, HIGHEST_LEVEL);
    let calls = repeated
        .iter()
        .map(|call| (call.tool.clone(), params.clone()));
    call_tools(cx, calls.collect()).await;
    if uses_get_stream {
        cx.send_barrier().await?;
    }
    Ok(())
}
