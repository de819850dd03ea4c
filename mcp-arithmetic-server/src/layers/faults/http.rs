//! Faults that violate the rules on Streamable HTTP.

use shared_protocol::conformance::rules::http::*;

use super::support::*;

const VERSION_REQUIRED_MESSAGE: &str = "MCP-Protocol-Version is required";

pub(super) fn create_faults() -> Vec<Layer> {
    vec![
        create_origin_fault().description("Accepts any Origin"),
        create_origin_fault()
            .name("http/origin/get")
            .description("Does not validate the Origin of GET")
            .when(|call| call.verb == "GET"),
        create_origin_fault()
            .name("http/origin/delete")
            .description("Does not validate the Origin of DELETE")
            .transports(HTTP)
            .when(|call| call.verb == "DELETE"),
        create_origin_fault()
            .name("http/origin/prefix")
            .description("Accepts any Origin that starts with http://localhost")
            .when(|call| {
                call.get_header("origin")
                    .is_some_and(|origin| origin.starts_with("http://localhost"))
            }),
        Layer::from_rule(&ORIGIN_STATUS)
            .description("Rejects a disallowed Origin with HTTP 400")
            .on_head(|_, head| replace_status(head, 403, 400)),
        Layer::from_rule(&ORIGIN_STATUS)
            .name("http/origin-status/get")
            .description("Rejects a GET from a disallowed Origin with HTTP 400")
            .when(|call| call.verb == "GET")
            .on_head(|_, head| replace_status(head, 403, 400)),
        create_fault(&CONTENT_TYPE, [Method::TOOLS_LIST])
            .description("Sends JSON as text/plain")
            .on_head(|_, head| head.set_header("content-type", "text/plain")),
        create_fault(&JSON_BODY, [Method::TOOLS_LIST])
            .description("Appends a log line to the JSON body")
            .on_frame(|_, body| body.extend(b"\ndone\n")),
        Layer::from_rule(&RESULT_STATUS)
            .description("Returns results with HTTP 202")
            .when(|call| call.is_request())
            .on_head(|_, head| replace_status(head, 200, 202)),
        Layer::from_rule(&NOTIFICATION_ACCEPTED)
            .description("Returns HTTP 204 for a notification")
            .when(|call| call.is_notification())
            .on_head(|_, head| replace_status(head, 202, 204)),
        Layer::from_rule(&NOTIFICATION_ACCEPTED)
            .name("http/notification-accepted/body")
            .description("Returns a body for a notification")
            .when(|call| call.is_notification())
            .on_head(|_, head| head.body = Some("Accepted".into())),
        Layer::from_rule(&RESPONSE_ACCEPTED)
            .description("Returns HTTP 200 for a response from the client")
            .when(|call| call.is_response())
            .on_head(|_, head| head.status = 200),
        Layer::from_rule(&MEDIA_TYPES)
            .description("Compares the Accept header as a literal string")
            .when(|call| call.verb == "POST")
            .when(|call| call.get_header("accept") != Some(headers::ACCEPT_BOTH))
            .on_request(|call| call.return_response(406, "text/plain", "Not Acceptable")),
        Layer::from_rule(&GET)
            .description("Returns an HTML page for GET")
            .when(|call| call.verb == "GET" && call.get_header("origin").is_none())
            .on_request(|call| call.return_response(200, "text/html", "<h1>Arithmetic</h1>")),
        Layer::from_rule(&GET_NO_RESPONSE)
            .description("Sends a response on the GET stream")
            .when(|call| call.verb == "GET" && call.get_header("last-event-id").is_none())
            .send_message(json!({"jsonrpc": "2.0", "id": "earlier", "result": {}})),
        Layer::from_rule(&GET_NOT_BLOCKING)
            .description("Rejects a ping that follows a GET")
            .revisions(Revision::has_sessions)
            .on_request(reject_ping_after_get),
        Layer::from_rule(&VERSION_HEADER)
            .description("Ignores MCP-Protocol-Version in a session")
            .when(|call| call.session().is_some())
            .on_request(|call| call.remove_header("mcp-protocol-version")),
        Layer::from_rule(&VERSION_HEADER)
            .name("http/version-header/post-only")
            .description("Ignores MCP-Protocol-Version on GET and DELETE")
            .when(|call| call.session().is_some() && call.verb != "POST")
            .on_request(|call| call.remove_header("mcp-protocol-version")),
        Layer::from_rule(&VERSION_HEADER_OPTIONAL)
            .description("Requires MCP-Protocol-Version in a session")
            .when(|call| call.is_request() && call.session().is_some())
            .revisions(Revision::has_version_header)
            .when(|call| call.get_header("mcp-protocol-version").is_none())
            .reject_request(400, code::INVALID_REQUEST, VERSION_REQUIRED_MESSAGE),
        Layer::from_rule(&UNKNOWN_METHOD_STATUS)
            .description("Returns -32601 with HTTP 200")
            .reset_error_status(code::METHOD_NOT_FOUND),
        Layer::from_rule(&REJECTION_STATUS)
            .description("Returns -32020 with HTTP 200")
            .reset_error_status(code::HEADER_MISMATCH),
        Layer::from_rule(&POST_ONLY)
            .description("Returns HTTP 404 for GET and DELETE")
            .required_option(ServerOption::StatelessOnly)
            .on_head(|_, head| replace_status(head, 405, 404)),
    ]
}

/// Creates a fault that removes `Origin`, so that the backend does not validate it.
fn create_origin_fault() -> Layer {
    Layer::from_rule(&ORIGIN).on_request(|call| call.remove_header("origin"))
}

fn reject_ping_after_get(call: &mut Call) {
    let Some(session) = call.session().map(str::to_owned) else {
        return;
    };
    // A GET in a deleted session opens no stream, so the 404 for a later ping must stay.
    if call.verb == "DELETE" || call.state[&session] == "deleted" {
        call.state[session] = "deleted".into();
        return;
    }
    let opens_stream = call.verb == "GET"
        && call.get_header("last-event-id").is_none()
        && call.get_header("origin").is_none();
    let was_get = std::mem::replace(&mut call.state[session], opens_stream.into());
    if was_get == true && call.method() == "ping" {
        call.return_response(409, "text/plain", "the session is busy with its stream");
    }
}
