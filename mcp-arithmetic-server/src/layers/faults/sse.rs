//! Faults that violate the rules on SSE streams.

use shared_protocol::conformance::rules::sse::*;

use super::support::*;

pub(super) fn create_faults() -> Vec<Layer> {
    vec![
        Layer::from_rule(&ENDPOINT)
            .description("Omits the event name from the endpoint event")
            .on_event(|_, event| _ = event.name.take_if(|name| name == "endpoint")),
        Layer::from_rule(&ENDPOINT)
            .name("sse/endpoint-event/json")
            .description("Wraps the endpoint URI in a JSON object")
            .on_event(|_, event| {
                if event.name.as_deref() == Some("endpoint") {
                    let uri = event.data.as_deref().map(String::from_utf8_lossy);
                    event.data = Some(json!({"uri": uri}).to_string().into());
                }
            }),
        Layer::from_rule(&ENDPOINT)
            .name("sse/endpoint-event/not-found")
            .description("Names an endpoint that returns HTTP 404")
            .on_event(|_, event| {
                if event.name.as_deref() == Some("endpoint") {
                    event.data = Some("/missing".into());
                }
            }),
        create_stream_fault(&DATA)
            .description("Appends a log line to the data of the response to tools/list")
            .on_event(|_, event| {
                if let Some(data) = event.data.as_mut().filter(|data| !data.is_empty()) {
                    data.extend(b"\ndone");
                }
            }),
        create_stream_fault(&ONLY_MESSAGES)
            .description("Sends a heartbeat as event data")
            .on_frame(|call, frame| {
                if call.framing == Framing::Event {
                    frame.extend(b"data: heartbeat\n\n")
                }
            }),
        create_stream_fault(&EVENT_TYPE)
            .description("Sends the response to tools/list as a `response` event")
            .on_event(|_, event| event.name = Some("response".into())),
        create_stream_fault(&EVENT_CLOSED)
            .description("Terminates the last event with a single newline")
            .transports(HTTP)
            .on_frame(|_, frame| frame.replace("}\n\n", "}\n")),
        create_stream_fault(&CLOSED_AFTER_RESPONSE)
            .description("Keeps the stream open after the response")
            .on_event(|call, _| call.hang_connection()),
        create_stream_fault(&PRIMED)
            .description("Omits the priming event")
            .on_event(|call, event| {
                if event.data.as_ref().is_none_or(Vec::is_empty) {
                    call.drop_message()
                }
            }),
        create_fixture_fault(&RETRY, ANY_METHOD)
            .description("Closes a stream early without `retry`")
            .on_event(|_, event| event.retry = None),
        create_fixture_fault(&NOT_CLOSED_EARLY, [Method::TOOLS_CALL])
            .description("Closes a stream before the response, in every revision")
            .on_event(|call, event| {
                let data = String::from_utf8_lossy(event.data.as_deref().unwrap_or_default());
                if event.id.is_some() && data.contains("notifications/progress") {
                    call.close_stream()
                }
            }),
        create_stream_fault(&UNIQUE_IDS)
            .description("Restarts event ids at 1 on each stream")
            .revisions(Revision::has_sessions)
            .on_event(|call, event| {
                call.exchange_state = (call.exchange_state.as_u64().unwrap_or_default() + 1).into();
                event.id = Some(call.exchange_state.to_string());
            }),
        create_fixture_fault(&ONE_STREAM, [Method::TOOLS_CALL])
            .description("Duplicates progress notifications on the GET stream")
            .revisions(Revision::has_sessions)
            .on_message(|call, message| {
                if message["method"] == "notifications/progress" {
                    call.broadcast_message(message.clone())
                }
            }),
        create_fixture_fault(&REPLAY, ANY_METHOD)
            .description("Replays the response of another stream")
            .when(|call| call.get_header("last-event-id").is_some())
            .send_message(json!({"jsonrpc": "2.0", "id": 1, "result": {}})),
        create_stream_fault(&UNBUFFERED)
            .description("Omits the X-Accel-Buffering header")
            .on_head(|_, head| head.remove_header("x-accel-buffering")),
    ]
}

/// Creates a fault for the response to `tools/list`, which it converts to an SSE stream over Streamable HTTP.
fn create_stream_fault(rule: &'static Rule) -> Layer {
    create_fault(rule, [Method::TOOLS_LIST]).on_head(|call, head| {
        if call.transport == Transport::Http {
            head.convert_to_stream();
        }
    })
}
