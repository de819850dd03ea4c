//! Event streams, in Streamable HTTP and in the older HTTP+SSE transport.

use super::http::create_streamable_must;
use super::{ANY_HTTP, STREAMABLE, limit_to_handshake, limit_to_stateless, limit_to_streamable};
use crate::Revision::*;
use crate::Transport;
use crate::conformance::Rule;

const HTTP_WITH_SSE: &str = "/2024-11-05/basic/transports#http-with-sse";
rules! {
    ENDPOINT = limit_to_handshake(Rule::must("sse/endpoint-event"))
        .over(&[Transport::Sse])
        .spec(HTTP_WITH_SSE)
        .clause("An HTTP+SSE stream has an `endpoint` event with a URI that accepts POST requests.")
        .fix("Send the `endpoint` event when the client connects. Its `data` is only the URI of the POST route, \
            including any proxy prefix.");

    DATA = Rule::must("sse/data-is-json")
        .over(ANY_HTTP)
        .spec(HTTP_WITH_SSE)
        .spec_since(V2025_03_26, "basic/transports#sending-messages-to-the-server")
        .spec_since(V2026_07_28, "basic/transports/streamable-http#receiving-messages")
        .clause("The `data` of an event that contains a JSON-RPC message is a single JSON value.")
        .fix("Serialize each message as JSON, and send it in one event.");

    ONLY_MESSAGES = Rule::compat("sse/only-messages")
        .over(ANY_HTTP)
        .spec(HTTP_WITH_SSE)
        .clause("Every `message` event with `data` contains a JSON-RPC message; clients report other data as an error.")
        .fix("Send heartbeats as SSE comment lines, which start with a colon.");

    EVENT_TYPE = Rule::compat("sse/event-type")
        .over(ANY_HTTP)
        .spec(HTTP_WITH_SSE)
        .clause("JSON-RPC messages are sent in events of type `message`; clients discard events of other types.")
        .fix("Write `event: message`, or omit the `event` field.");

    EVENT_CLOSED = Rule::must("sse/event-closed")
        .over(ANY_HTTP)
        .spec("https://html.spec.whatwg.org/multipage/server-sent-events.html#event-stream-interpretation")
        .clause("Every SSE event ends with a blank line; clients discard an unterminated event.")
        .fix("End each event with two newlines.");

    CLOSED_AFTER_RESPONSE = limit_to_streamable!(Rule::should("sse/ends-after-response"), "sending-messages-to-the-server")
        .spec_since(V2026_07_28, "basic/transports/streamable-http#receiving-messages")
        .clause("The SSE stream of a POST is closed after its response.")
        .fix("Close the stream after writing the response.");

    PRIMED = limit_to_streamable!(Rule::should("sse/primed"), "sending-messages-to-the-server")
        .only(V2025_11_25)
        .clause("The SSE stream of a POST starts with a priming event, which has an `id` and empty `data`.")
        .fix("Send the priming event immediately, so that the client can resume the stream. Most SDKs send it once \
            they have an event store.");

    RETRY = limit_to_streamable!(Rule::should("sse/retry-before-closing"), "sending-messages-to-the-server")
        .only(V2025_11_25)
        .clause("A server that closes the connection before the response first sends a `retry` field.")
        .fix("Send `retry` with the reconnection delay in milliseconds.");

    NOT_CLOSED_EARLY = limit_to_streamable!(Rule::should("sse/not-cut-short"), "sending-messages-to-the-server")
        .until(V2025_06_18)
        .clause("The SSE stream of a POST stays open until its response is sent.")
        .fix("Close the stream early only in 2025-11-25, where clients expect to resume it.");

    UNIQUE_IDS = limit_to_streamable!(create_streamable_must("sse/unique-ids"), "resumability-and-redelivery")
        .until(V2025_11_25)
        .clause("An event `id` is unique across all streams of a session.")
        .fix("Prefix the event's sequence number with a stream identifier.");

    ONE_STREAM = limit_to_streamable!(create_streamable_must("sse/one-stream"), "multiple-connections")
        .until(V2025_11_25)
        .clause("A message is sent on only one stream.")
        .fix("Choose one open stream for each message; do not broadcast.");

    REPLAY = limit_to_streamable!(create_streamable_must("sse/replays-own-stream"), "resumability-and-redelivery")
        .until(V2025_11_25)
        .clause("A resumed stream replays no events from another stream.")
        .fix("Identify the stream from `Last-Event-ID`, and replay only its events.");

    UNBUFFERED = limit_to_stateless(Rule::should("sse/unbuffered"))
        .over(STREAMABLE)
        .spec("basic/transports/streamable-http#receiving-messages")
        .clause("An SSE response has the header `X-Accel-Buffering: no`.")
        .fix("Set `X-Accel-Buffering: no`, so that proxies forward each event immediately.");
}
