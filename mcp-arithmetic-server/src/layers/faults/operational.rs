//! Operational failures, which violate no rule. They match only JSON-RPC requests, so `:N` counts requests.

use memchr::memmem;

use crate::layers::prelude::*;
use crate::layers::request::is_response;

const INVALID_TOKEN_CHALLENGE: &str = r#"Bearer error="invalid_token""#;

pub(super) fn create_faults() -> Vec<Layer> {
    vec![
        create_request_fault("latency")
            .description("Delays the request")
            .duration(Duration::from_millis(500))
            .on_request(|call| call.add_delay(call.duration)),
        create_request_fault("hang")
            .description("Never responds, and keeps the connection open")
            .on_request(Call::hang_connection),
        create_request_fault("drop-connection")
            .description("Aborts the connection before the request runs")
            .on_request(Call::abort_connection),
        create_request_fault("truncate")
            .description("Sends half of the response, then aborts")
            .on_frame(|call, frame| {
                let contains = |member: &str| memmem::find(frame, member.as_bytes()).is_some();
                if contains("\"result\"") || contains("\"error\"") {
                    frame.truncate(frame.len() / 2);
                    call.abort_connection();
                }
            }),
        create_request_fault("lose-reply")
            .description("Runs the request and drops its response")
            // After the head of a stream, a client may wait for its timeout instead of failing.
            .on_request(Call::prefer_json_response)
            .on_message(|call, message| {
                if is_response(message) {
                    call.drop_message();
                    if call.transport == Transport::Http {
                        call.abort_connection();
                    }
                }
            }),
        create_request_fault("http-401")
            .description("Returns HTTP 401 with an invalid_token challenge")
            .transports(ANY_HTTP)
            .on_request(|call| call.return_response(401, "text/plain", "Invalid token\n"))
            .on_head(|_, head| head.set_header("www-authenticate", INVALID_TOKEN_CHALLENGE)),
        create_overload_fault("http-429")
            .description("Returns HTTP 429 with Retry-After")
            .on_request(|call| call.return_response(429, "text/plain", "Too many requests\n")),
        create_request_fault("http-500")
            .description("Returns HTTP 500 before the request runs")
            .transports(ANY_HTTP)
            .on_request(|call| call.return_response(500, "text/plain", "Internal server error\n")),
        create_overload_fault("http-503")
            .description("Returns HTTP 503 with Retry-After and an HTML body")
            .on_request(|call| {
                call.return_response(503, "text/html", "<h1>503 Service Unavailable</h1>\n")
            }),
        create_request_fault("tool-error")
            .description("Returns an isError result instead of running the tool")
            .methods([Method::TOOLS_CALL])
            .on_request(|call| {
                let text = "The tool failed: injected fault tool-error";
                let content = json!([{"type": "text", "text": text}]);
                call.return_result(json!({"content": content, "isError": true}));
            }),
        create_request_fault("crash")
            .description("Exits; over HTTP, aborts this and every later connection")
            .on_request(Call::simulate_crash),
    ]
}

fn create_request_fault(name: &'static str) -> Layer {
    Layer::from_name(name).when(|call| call.is_request())
}

fn create_overload_fault(name: &'static str) -> Layer {
    create_request_fault(name)
        .transports(ANY_HTTP)
        .duration(Duration::from_secs(1))
        .on_head(|call, head| {
            let seconds = call.duration.as_secs_f64().ceil();
            head.set_header("retry-after", seconds.to_string());
        })
}
