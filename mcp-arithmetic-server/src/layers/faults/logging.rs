//! Faults that violate the rules on logging.

use serde::Deserialize;
use shared_protocol::conformance::rules::logging::*;
use shared_protocol::mcp::LoggingLevel;

use super::support::*;

const LOG_LEVEL: &str = "/params/_meta/io.modelcontextprotocol~1logLevel";

pub(super) fn create_faults() -> Vec<Layer> {
    vec![
        create_fixture_fault(&SET_LEVEL, [Method::SET_LOG_LEVEL])
            .description("Rejects the log level `notice`")
            .on_request(|call| {
                if call.get_param("/level") == "notice" {
                    call.return_error(code::INVALID_PARAMS, "Unknown level")
                }
            }),
        create_fixture_fault(&INVALID_LEVEL, ANY_METHOD)
            .description("Accepts any log level")
            .on_request(|call| {
                if LoggingLevel::deserialize(call.get_meta(meta_key::LOG_LEVEL)).is_err() {
                    call.edit_request().replace(LOG_LEVEL, "info")
                }
            })
            .on_message(|call, message| {
                if call.method() == "logging/setLevel" && call.has_feature(Revision::has_sessions) {
                    replace_error(call, message, json!({}))
                }
            }),
        create_fixture_fault(&LEVEL_RESPECTED, ANY_METHOD)
            .description("Ignores the log level")
            .on_request(|call| {
                for level in [LOG_LEVEL, "/params/level"] {
                    if call.edit_request().get_or_null(level) == "emergency" {
                        call.edit_request().set(level, "debug")
                    }
                }
            }),
        create_fixture_fault(&ONLY_ON_REQUEST, [Method::TOOLS_CALL])
            .description("Sends log messages for requests that set no log level")
            .revisions(Revision::has_request_metadata)
            .when(|call| call.get_meta(meta_key::LOG_LEVEL).is_null())
            .on_request(|call| call.edit_request().set(LOG_LEVEL, "debug")),
        create_fault(&NO_SECRETS, [Method::DISCOVER, Method::TOOLS_CALL])
            .description("Logs the `Authorization` header of a request")
            .required_option(ServerOption::Auth)
            .transports(HTTP)
            .on_request(|call| {
                if call.get_meta(meta_key::LOG_LEVEL) == "debug" {
                    let data = json!({"authorization": call.get_header("authorization")});
                    call.send_notification(
                        method::LOG_MESSAGE,
                        json!({"level": "debug", "data": data}),
                    )
                }
            })
            .on_result(|_, result| {
                result.for_each("/capabilities", |declared| {
                    declared.set("/logging", json!({}))
                })
            }),
        create_fixture_fault(&NO_LIKELY_SECRETS, ANY_METHOD)
            .description("Logs a dummy password")
            .on_params(Method::LOG_MESSAGE, |_, params| {
                params.set("/data", json!({"password": "made-up-1234"}))
            }),
    ]
}
