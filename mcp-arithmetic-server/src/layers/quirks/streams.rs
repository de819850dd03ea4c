//! Quirks of framing, and of messages that precede the response.

use serde::Deserialize;
use shared_protocol::headers;
use shared_protocol::jsonrpc::code;
use shared_protocol::mcp::{LoggingLevel, meta_key, method};

use super::content::is_arithmetic_call;
use crate::layers::document::JsonDocument;
use crate::layers::edit::{evict_oldest, parse_json};
use crate::layers::prelude::*;
use crate::layers::request::is_response;

const RESUME_PREFIX: &str = "resume-";
const LOG_NOTIFICATION: &str = r#"{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"info","data":"Working on it"}}"#;

pub(super) fn create_quirks() -> Vec<Layer> {
    vec![
        create_sse_quirk("sse-replies")
            .description("Responds with SSE streams, with a priming event in 2025-11-25")
            .transports(HTTP),
        create_sse_quirk("sse-crlf")
            .description("Terminates SSE lines with CRLF")
            .on_frame(|call, frame| {
                if call.framing == Framing::Event {
                    frame.replace_all("\n", "\r\n");
                }
            }),
        create_sse_quirk("sse-comments")
            .description("Writes comment lines in and between events")
            .on_frame(|call, frame| {
                if call.framing == Framing::Event {
                    frame.prepend(": keep-alive\n\n:\n");
                }
            }),
        create_sse_quirk("sse-multiline")
            .description("Splits a JSON message over several data lines")
            .on_event(|_, event| {
                if let Some(data) = event.data.as_mut().filter(|data| data.starts_with(b"{\"")) {
                    data.insert(data.len() - 1, b'\n');
                    data.insert(1, b'\n');
                }
            }),
        create_sse_quirk("sse-stays-open")
            .description("Keeps the stream open after the response")
            .transports(HTTP)
            .methods([Method::TOOLS_LIST, Method::TOOLS_CALL])
            .on_result(|call, _| call.hang_connection()),
        create_sse_quirk("sse-resume")
            .description("Closes the stream of a call early and responds on resumption; 2025-11-25")
            .transports(HTTP)
            .duration(Duration::from_millis(300))
            .when(is_resumable)
            .on_event(store_response)
            .on_request(replay_response),
        create_sse_quirk("split-utf8")
            .description("Pauses in the middle of a UTF-8 sequence")
            .transports(ANY_TRANSPORT)
            .methods([Method::TOOLS_LIST, Method::TOOLS_CALL])
            .on_result(|_, result| result.set("/_meta/com.example~1symbols", "√ × ÷"))
            .on_frame(|call, frame| {
                if let Some(start) = frame.iter().position(|byte| !byte.is_ascii()) {
                    call.split_frame(start + 1);
                }
            }),
        Layer::from_name("json-charset")
            .description("Appends `; charset=utf-8` to Content-Type")
            .transports(ANY_HTTP)
            .on_head(|_, head| {
                if let Some(media_type) = head.get_header("content-type")
                    && !media_type.contains(';')
                {
                    head.set_header("content-type", format!("{media_type}; charset=utf-8"));
                }
            }),
        Layer::from_name("notification-first")
            .description("Sends progress or a log message before a tool result, where allowed")
            .on_document(notify_before_result),
        Layer::from_name("ping-first")
            .description("Pings before a tool result and awaits the response; handshake revisions")
            .methods([Method::TOOLS_CALL])
            .revisions(Revision::has_server_requests)
            .on_result(|call, _| call.send_ping()),
    ]
}

fn create_sse_quirk(name: &'static str) -> Layer {
    let layer = Layer::from_name(name).transports(ANY_HTTP);
    layer.on_head(|call, head| {
        if call.is_request() {
            head.convert_to_stream();
        }
    })
}

fn is_resumable(call: &Call) -> bool {
    let event_id = call.get_header(headers::LAST_EVENT_ID);
    let is_resumption = event_id.is_some_and(|id| id.starts_with(RESUME_PREFIX));
    let is_tool_call = call.method() == method::TOOLS_CALL;
    call.has_feature(Revision::has_stream_polling) && (is_resumption || is_tool_call)
}

/// Makes the priming event resumable, and stores the response under its id instead of sending it.
/// Other messages pass, because the response may depend on the client's reply to one.
fn store_response(call: &mut Call, event: &mut Event) {
    match (event.data.as_deref(), call.exchange_state.as_str()) {
        (Some([]), _) => {
            let id = format!("{RESUME_PREFIX}{}", uuid::Uuid::new_v4());
            call.exchange_state = json!(id);
            (event.id, event.retry) = (Some(id), Some(call.duration));
        }
        (Some(data), Some(id)) if is_response(&parse_json(data)) => {
            let mut replayed = Event::from_data(data);
            replayed.id = Some(uuid::Uuid::new_v4().to_string());
            call.state[id] = json!(String::from_utf8_lossy(&replayed.to_bytes()));
            call.drop_message();
            evict_oldest(&mut call.state);
        }
        _ => {}
    }
}

fn replay_response(call: &mut Call) {
    let id = call.get_header(headers::LAST_EVENT_ID).unwrap_or_default();
    if let Some(events) = call.state[id].as_str().map(str::to_owned) {
        call.return_response(200, headers::EVENT_STREAM, events);
    }
}

/// Also declares the logging capability and honors the log level, as a server that logs must.
fn notify_before_result(call: &mut Call, message: &mut JsonDocument) {
    let parse_level = |value: &Value| {
        value
            .as_str()
            .and_then(|_| LoggingLevel::deserialize(value).ok())
    };
    match call.method() {
        method::INITIALIZE | method::DISCOVER => {
            message.edit_value(&["result", "capabilities"], |value| {
                value.set("/logging", json!({}))
            });
        }
        method::SET_LOG_LEVEL if call.has_feature(Revision::has_sessions) => {
            if message.root().resolve_pointer("/error/code") == code::METHOD_NOT_FOUND {
                message.edit_value(&[], |message| match parse_level(call.get_param("/level")) {
                    Some(_) => message.set_result(json!({})),
                    None => message.set_error(code::INVALID_PARAMS, "unknown log level"),
                });
            }
            if message.root().get("result").exists() {
                let session = call.session().unwrap_or_default().to_owned();
                call.state[session] = call.get_param("/level").clone();
                evict_oldest(&mut call.state);
            }
        }
        method::TOOLS_CALL if message.root().get("result").exists() => {
            let token = call.get_meta("progressToken");
            // Other tools report their own progress, which this notification would contradict.
            if !token.is_null() && is_arithmetic_call(call) {
                let params = json!({"progressToken": token, "progress": 1, "total": 1});
                call.send_notification(method::PROGRESS, params);
            }
            let min_level = if call.has_feature(Revision::has_request_metadata) {
                parse_level(call.get_meta(meta_key::LOG_LEVEL))
            } else {
                parse_level(&call.state[call.session().unwrap_or_default()])
                    .or(Some(LoggingLevel::Info))
            };
            if min_level.is_some_and(|level| level <= LoggingLevel::Info) {
                call.send_text(LOG_NOTIFICATION);
            }
        }
        _ => {}
    }
}
