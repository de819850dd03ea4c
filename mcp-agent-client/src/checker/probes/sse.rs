//! Probes of stream resumption.

use shared_protocol::conformance::rules::http::GET_NO_RESPONSE;
use shared_protocol::conformance::rules::sse::*;
use shared_protocol::headers::SESSION_ID;

use super::prelude::*;

pub(super) static PROBES: &[Probe] = &[probe!(check_replay)];

/// Resumes an earlier stream, and checks that no other stream's response is replayed.
async fn check_replay(cx: &ProbeContext) -> ProbeResult {
    if !cx.reporter().is_applicable(&REPLAY) {
        return Ok(());
    }
    let session = cx.session();
    let is_resumable = |exchange: &&Exchange| {
        exchange.sent.kind == RequestKind::Request
            && exchange.is_answered()
            && !exchange.events.ids.is_empty()
            && exchange.sent.headers.get(SESSION_ID) == session.as_ref()
    };
    let earlier = cx.connection.read_state(|decoder| {
        let exchanges = decoder.transcript.exchanges.iter();
        let earlier = exchanges.clone().rev().filter(is_resumable).nth(1)?;
        // A duplicate id identifies no stream, which `sse/unique-ids` reports.
        let is_duplicate = |other: &&Exchange| other.events.ids.contains(&earlier.events.ids[0]);
        (exchanges.filter(is_duplicate).count() == 1).then(|| earlier.clone())
    });
    let Some(earlier) = earlier else {
        cx.reporter()
            .record_skip(&REPLAY, "fewer than two streams had distinct event ids");
        return Ok(());
    };
    let request = ClientRequest::from_event_id(cx.revision(), &earlier.events.ids[0]);
    let pending = cx.connection.start_request(request).await?;
    let head = pending.wait_for_head().await;
    if head.is_stream() && head.end.is_none() {
        cx.send_barrier().await?;
    }
    pending.abandon_request();
    if !(head.is_stream() && head.has_success_status()) {
        let response = head.describe_response();
        let reason = format!("the server did not resume a stream: {response}");
        cx.reporter().record_skip(&REPLAY, reason);
        return Ok(());
    }
    if cx.reporter().has_failed(&GET_NO_RESPONSE) {
        // The server sends responses on any GET stream, whether or not it is resumed.
        let reason = Skip::from_failed_rule(&GET_NO_RESPONSE);
        cx.reporter().record_skip(&REPLAY, reason);
        return Ok(());
    }
    let resumed = pending.get_exchange();
    let mut ids = resumed.replies.iter().map(|reply| &reply["id"]);
    let mismatched_id = ids.find(|id| **id != earlier.request()["id"]);
    let actual = mismatched_id.map(|id| format!("the response to request {}", format_json(id)));
    let expected = format!("only messages for request {}", earlier.request()["id"]);
    cx.check_rule(&REPLAY, &resumed)
        .expect_none(actual, &expected);
    Ok(())
}
