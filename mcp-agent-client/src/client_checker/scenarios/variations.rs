//! Scenarios with server behavior that the specification allows.

use mcp_arithmetic_server::Builder;
use shared_protocol::Revision::V2025_03_26;
use shared_protocol::conformance::rules::client::STREAM_RESUMED;
use shared_protocol::conformance::rules::scenarios::*;

use super::Scenario;
use super::ServerOption::{AllRevisions, Configure, Only, ProcessQuirk, Quirk};
use crate::client_checker::backend::Backend;
use crate::client_checker::traffic::Traffic;

pub(super) static SCENARIOS: &[Scenario] = &[
    Scenario::new(&SSE_REPLIES, &[Quirk("sse-replies")]),
    Scenario::new(&SSE_CRLF, &[Quirk("sse-crlf")]),
    Scenario::new(&SSE_COMMENTS, &[Quirk("sse-comments")]),
    Scenario::new(&SSE_MULTILINE, &[Quirk("sse-multiline")]),
    Scenario::new(&SPLIT_UTF8, &[Quirk("split-utf8")]),
    Scenario::new(&SSE_STAYS_OPEN, &[Quirk("sse-stays-open")]),
    Scenario::new(&SSE_RESUME, &[Quirk("sse-resume")]).exercise_rule(&STREAM_RESUMED),
    Scenario::new(&JSON_CHARSET, &[Quirk("json-charset")]),
    Scenario::new(&NOTIFICATION_FIRST, &[Quirk("notification-first")]),
    Scenario::new(&PING_FIRST, &[Quirk("ping-first@tools/call:1")]),
    Scenario::new(&NOISY_STDERR, &[ProcessQuirk("noisy-stderr")]),
    Scenario::new(
        &NO_SESSION,
        &[Configure("--sessionless", Builder::sessionless)],
    ),
    Scenario::new(&SESSION_EXPIRES, &[Quirk("session-expires")]),
    Scenario::new(&DELETE_405, &[Quirk("delete-405")]),
    Scenario::new(&GET_405, &[Quirk("get-405")]),
    Scenario::new(&REDIRECT, &[Quirk("redirect")]),
    Scenario::new(&ALL_REVISIONS, &[AllRevisions]),
    Scenario::new(&DISCOVER_ERROR, &[Quirk("discover-error")]),
    Scenario::new(&DISCOVER_404, &[Quirk("discover-404")]),
    Scenario::new(&DISCOVER_EXITS, &[Quirk("discover-exits")]).allow_failure(),
    Scenario::new(&OLD_REVISION, &[Only(V2025_03_26)]).allow_failure(),
    Scenario::new(&EMPTY_CURSOR, &[Quirk("empty-cursor")]),
    Scenario::new(&TEXT_ONLY, &[Quirk("text-only")]).skip_if(|backend, _| {
        let reason = "not applicable: an app may rely on the `structuredContent` of its own server";
        backend.serves_app().then_some(reason)
    }),
    Scenario::new(&UNKNOWN_MEMBERS, &[Quirk("unknown-members")]),
    Scenario::new(&INPUT_REQUIRED, &[Quirk("input-required")]).skip_if(find_missing_arithmetic),
    Scenario::new(&PARAM_HEADER, &[Quirk("param-header")]).skip_if(find_missing_arithmetic),
];

fn find_missing_arithmetic(backend: &Backend, _: &Traffic) -> Option<&'static str> {
    let reason = "not applicable: the quirk changes an arithmetic tool";
    backend.serves_app().then_some(reason)
}
