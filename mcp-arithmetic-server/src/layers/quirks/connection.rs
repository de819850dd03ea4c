//! Quirks of endpoints, sessions and revision discovery.

use std::io::Write;

use crate::layers::prelude::*;

const STDERR_NOISE_LINES: usize = 4096;

pub(super) fn create_quirks() -> Vec<Layer> {
    vec![
        Layer::from_name("get-405")
            .description("Returns HTTP 405 for the GET stream")
            .transports(HTTP)
            .when(|call| call.verb == "GET" && call.get_header("last-event-id").is_none())
            .on_head(reject_http_method),
        Layer::from_name("delete-405")
            .description("Returns HTTP 405 for DELETE of a session")
            .transports(HTTP)
            .when(|call| call.verb == "DELETE")
            .on_request(|call| {
                // A GET makes the backend validate the origin, key and session without deleting it.
                call.set_http_method(http::Method::GET);
                call.set_header("accept", "text/event-stream");
            })
            .on_head(reject_http_method),
        Layer::from_name("session-expires")
            .description("Expires every other session with HTTP 404 at its first tool call")
            .transports(HTTP)
            .methods([Method::TOOLS_CALL])
            .when(|call| call.has_feature(Revision::has_sessions) && call.session().is_some())
            .on_request(expire_session)
            .on_head(|call, head| {
                if call.exchange_state == true && head.status < 300 {
                    head.status = 404;
                }
            }),
        Layer::from_name("redirect")
            .description("Redirects with HTTP 307 to the path with a trailing slash")
            .transports(HTTP)
            .when(|call| call.is_for_mcp_endpoint())
            .on_request(|call| match *call.mcp_path == *call.uri.path() {
                true => call.return_response(307, "", ""),
                false => call.set_path(&call.mcp_path.clone()),
            })
            .on_head(|call, head| {
                if head.status == 307 {
                    let location = format!("{}/?{}", call.mcp_path, call.query());
                    head.set_header("location", location.trim_end_matches('?'));
                }
            }),
        create_discovery_quirk("discover-error")
            .description("Rejects a stateless request with -32000, like an older server")
            .on_request(|call| {
                call.reject_request(400, -32000, "Bad Request: server not initialized")
            }),
        create_discovery_quirk("discover-404")
            .description("Rejects a stateless request with HTTP 404, like an older server")
            .transports(HTTP)
            .on_request(|call| call.return_response(404, "text/plain", "Not Found\n")),
        create_discovery_quirk("discover-silent")
            .description("Ignores a stateless request, like an older server")
            .transports(STDIO)
            .on_request(Call::ignore_request),
        create_discovery_quirk("discover-exits")
            .description("Exits on a stateless request, like an older server")
            .transports(STDIO)
            .on_request(Call::simulate_crash),
        Layer::from_name("noisy-stderr")
            .description("Writes 256 KiB to stderr before the first response")
            .transports(STDIO)
            .on_request(|call| {
                if call.match_count == 1 {
                    let line = format!("{:<63}\n", "debug: still starting up");
                    // Intentionally blocks until the client drains stderr.
                    let _ = std::io::stderr().write_all(line.repeat(STDERR_NOISE_LINES).as_bytes());
                }
            }),
    ]
}

fn create_discovery_quirk(name: &'static str) -> Layer {
    Layer::from_name(name).when(|call| call.is_request() && call.has_stateless_form())
}

fn reject_http_method(call: &mut Call, head: &mut ResponseHead) {
    if head.status == 200 && call.is_for_mcp_endpoint() {
        head.status = 405;
        head.remove_header("content-type");
        head.set_header("allow", "POST");
        head.body = Some(Vec::new());
    }
}

/// Turns the request into a DELETE of its session. The next session is exempt, so that a client
/// can complete its task.
fn expire_session(call: &mut Call) {
    let session = json!(call.session());
    if call.state["expired"] == session || call.state["exempt"] == session {
        return;
    }
    if call.state["exempt_next"] == true {
        call.state["exempt"] = session;
        call.state["exempt_next"] = json!(false);
    } else {
        call.state["expired"] = session;
        call.state["exempt_next"] = json!(true);
        call.exchange_state = json!(true);
        call.set_http_method(http::Method::DELETE);
    }
}
