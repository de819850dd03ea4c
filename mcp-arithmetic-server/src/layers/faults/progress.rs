//! Faults that violate the rules on progress.

use shared_protocol::conformance::rules::progress::*;

use super::support::*;

pub(super) fn create_faults() -> Vec<Layer> {
    vec![
        create_fault(&KNOWN_TOKEN, [Method::TOOLS_CALL])
            .description("Uses the request id as the progress token")
            .on_request(|call| call.send_message(create_progress(call.id(), 1))),
        create_fixture_fault(&KNOWN_TOKEN, ANY_METHOD)
            .name("progress/known-token/integer")
            .description("Converts an integer progress token to a string")
            .when(|call| get_token(call).is_number())
            .on_params(Method::PROGRESS, |_, params| {
                params.set("/progressToken", params["progressToken"].to_string())
            }),
        create_fixture_fault(&KNOWN_TOKEN, ANY_METHOD)
            .name("progress/known-token/string")
            .description("Converts a numeric string progress token to an integer")
            .on_params(Method::PROGRESS, |_, params| {
                if let Some(Ok(number)) = params["progressToken"].as_str().map(str::parse::<u64>) {
                    params.set("/progressToken", number)
                }
            }),
        create_fault(&KNOWN_TOKEN, [Method::TOOLS_CALL])
            .name("progress/known-token/stream")
            .description("Reports progress on the stream of another request")
            .transports(HTTP)
            .revisions(|revision| !revision.has_sessions())
            .on_request(|call| match get_token(call) {
                Value::Null if call.state.is_null() => {}
                Value::Null => call.send_message(create_progress(&call.state, 1)),
                token => call.state = token.clone(),
            }),
        create_fault(&INCREASES, [Method::TOOLS_CALL])
            .description("Reports the same progress value twice")
            .when(|call| !get_token(call).is_null())
            .on_request(|call| call.send_message(create_progress(get_token(call), -1)))
            .on_request(|call| call.send_message(create_progress(get_token(call), -1))),
        create_fault(&STOPS_AT_COMPLETION, [Method::TOOLS_CALL])
            .description("Reports progress after the response")
            .when(|call| !get_token(call).is_null())
            .on_request(|call| call.append_message(create_progress(get_token(call), 1000))),
    ]
}

fn get_token(call: &Call) -> &Value {
    call.get_meta("progressToken")
}

fn create_progress(token: &Value, progress: i32) -> Value {
    let params = json!({"progressToken": token, "progress": progress});
    create_notification(method::PROGRESS, params)
}
