//! Faults that violate the rules on mirrored request headers.

use shared_protocol::conformance::rules::headers::*;

use super::support::*;

pub(super) fn create_faults() -> Vec<Layer> {
    vec![
        create_optional_header_fault(&VERSION_REQUIRED, headers::PROTOCOL_VERSION)
            .description("Accepts a request without MCP-Protocol-Version")
            .required_option(ServerOption::StatelessOnly),
        Layer::from_rule(&VERSION_MATCHES)
            .description("Does not compare MCP-Protocol-Version with the body")
            .when(|call| {
                call.get_header(headers::PROTOCOL_VERSION)
                    .is_some_and(|header| call.get_meta(meta_key::PROTOCOL_VERSION) != header)
            })
            .on_request(Call::mirror_headers),
        create_optional_header_fault(&METHOD_REQUIRED, headers::METHOD)
            .description("Accepts a request without Mcp-Method"),
        Layer::from_rule(&METHOD_MATCHES)
            .description("Compares Mcp-Method case-insensitively")
            .when(|call| {
                call.get_header("mcp-method").is_some_and(|header| {
                    header != call.method() && header.eq_ignore_ascii_case(call.method())
                })
            })
            .on_request(Call::mirror_headers),
        Layer::from_rule(&METHOD_MATCHES)
            .name("headers/method-matches/none-validated")
            .description("Validates none of the standard mirrored headers")
            .revisions(Revision::has_mirrored_headers)
            .on_request(Call::mirror_headers),
        create_optional_header_fault(&NAME_REQUIRED, headers::NAME)
            .description("Accepts a request without Mcp-Name")
            .methods([
                Method::TOOLS_CALL,
                Method::PROMPTS_GET,
                Method::RESOURCES_READ,
            ]),
        Layer::from_rule(&NAME_MATCHES)
            .description("Does not compare Mcp-Name with the body")
            .when(|call| call.get_header("mcp-name").is_some())
            .on_request(Call::mirror_headers),
        Layer::from_rule(&NAME_DECODED)
            .description("Compares Mcp-Name without decoding it")
            .when(|call| call.get_header("mcp-name").is_some_and(is_encoded))
            .on_request(reject_header_mismatch),
        create_suppressing_fault(&PARAM_REQUIRED, [Method::TOOLS_CALL])
            .description("Accepts a request without Mcp-Param-*")
            .when(|call| get_param_headers(call).count() < count_arguments(call)),
        create_suppressing_fault(&PARAM_MATCHES, [Method::TOOLS_CALL])
            .description("Does not compare Mcp-Param-* with the arguments")
            .when(|call| get_param_headers(call).count() >= count_arguments(call)),
        create_suppressing_fault(&PARAM_MATCHES, ANY_METHOD)
            .name("headers/param-matches/not-ascii")
            .description("Accepts unencoded UTF-8 in Mcp-Param-*")
            .when(|call| call.headers.values().any(|value| value.to_str().is_err())),
        create_fixture_fault(&PARAM_OPTIONAL, ANY_METHOD)
            .name("headers/param-optional/null")
            .description("Requires Mcp-Param-* for a null argument")
            .when(is_mirroring_call)
            .on_request(|call| {
                if get_arguments(call).any(Value::is_null) {
                    reject_header_mismatch(call)
                }
            }),
        create_fixture_fault(&PARAM_DECODED, ANY_METHOD)
            .description("Compares Mcp-Param-* without decoding it")
            .when(|call| get_param_headers(call).any(is_encoded))
            .on_request(reject_header_mismatch),
        create_fixture_fault(&PARAM_OPTIONAL, [Method::TOOLS_CALL])
            .description("Requires Mcp-Param-* for an absent argument")
            .when(is_mirroring_call)
            .on_request(|call| {
                let header_count = get_param_headers(call).count() as u64;
                match call.state.as_u64() {
                    Some(max_count) if header_count < max_count => reject_header_mismatch(call),
                    _ => call.state = header_count.into(),
                }
            }),
    ]
}

/// Creates a fault that accepts a request without the mirrored `header`.
fn create_optional_header_fault(rule: &'static Rule, header: http::HeaderName) -> Layer {
    Layer::from_rule(rule)
        .revisions(Revision::has_mirrored_headers)
        .when(move |call| call.get_header(&header).is_none())
        .on_request(Call::mirror_headers)
}

/// Creates a fault that replaces a header mismatch error of the mirroring fixture with a result.
fn create_suppressing_fault(rule: &'static Rule, methods: impl Into<Vec<Method>>) -> Layer {
    create_fixture_fault(rule, methods)
        .when(is_mirroring_call)
        .on_message(|_, message| {
            if message.get_or_null("/error/code") == code::HEADER_MISMATCH {
                message.set_result(json!({"resultType": "complete", "content": []}));
            }
        })
        .reset_error_status(code::HEADER_MISMATCH)
}

/// Whether `call` invokes the fixture tool with mirrored arguments, in a revision that mirrors them.
fn is_mirroring_call(call: &Call) -> bool {
    call.has_feature(Revision::has_mirrored_headers)
        && call.get_header(headers::NAME) == Some("test_custom_headers")
}

fn get_arguments(call: &Call) -> impl Iterator<Item = &Value> {
    let arguments = call.get_param("/arguments").as_object();
    arguments.into_iter().flat_map(|members| members.values())
}

fn count_arguments(call: &Call) -> usize {
    get_arguments(call).filter(|value| !value.is_null()).count()
}

fn get_param_headers(call: &Call) -> impl Iterator<Item = &str> {
    (call.headers.iter())
        .filter(|(name, _)| name.as_str().starts_with(headers::PARAM_PREFIX))
        .map(|(_, value)| value.to_str().unwrap_or_default())
}

fn is_encoded(value: &str) -> bool {
    value.starts_with("=?base64?")
}

fn reject_header_mismatch(call: &mut Call) {
    let message = "a header does not match the body";
    call.reject_request(400, code::HEADER_MISMATCH, message);
}
