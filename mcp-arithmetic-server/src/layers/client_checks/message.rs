//! Checks that need only one request.

use std::fmt;

use shared_protocol::conformance::rules::client::*;
use shared_protocol::headers;
use shared_protocol::jsonrpc::{Frame, Message};
use shared_protocol::mcp::{meta_key, method};

use super::context::{CheckContext, has_method};
use crate::layers::document::JsonNode;
use crate::layers::request::{ClientRequest, list_mirrored_members};

pub(super) fn check_request(context: &mut CheckContext, request: &ClientRequest) {
    let mut parameters = url::form_urlencoded::parse(request.query().as_bytes());
    let has_token = parameters.any(|(name, _)| name == "access_token");
    let (expected, actual) = ("no token in the URL", "`access_token` in the query");
    context.check_rule(&TOKEN_NOT_IN_URL, !has_token, expected, actual);
    check_accept(context, request);
    let has_message = match request.is_http {
        false => !request.body.is_empty(),
        true => request.verb == http::Method::POST && !request.is_body_unreadable,
    };
    if !has_message {
        return;
    }
    let (error, expected) = (find_syntax_error(request), "a JSON-RPC message");
    let actual = error.as_deref().unwrap_or_default();
    context.check_rule(&VALID_MESSAGE, error.is_none(), expected, actual);
    let is_single = !request.is_batch();
    context.check_rule(&NO_BATCH, is_single, "a single message", "a batch");
    let (expected, actual) = ("a request or a notification", "a response");
    context.check_rule(&NO_RESPONSES, !request.is_response(), expected, actual);
    if has_method(request, method::INITIALIZE) {
        let expected = "`initialize` as a single message";
        context.check_rule(&INITIALIZE_NOT_BATCHED, is_single, expected, "a batch");
    }
    check_roots(context, request);
    if request.method() == method::INITIALIZE {
        check_initialize_params(context, request.params());
    }
    if request.is_request() && context.revision.has_request_metadata() {
        check_metadata(context, request);
    }
    if request.is_request() && context.revision.has_mirrored_headers() {
        check_mirrored_headers(context, request);
    }
}

pub(super) fn check_ping_response(context: &mut CheckContext, response: &ClientRequest) {
    let message = response.message();
    let result = message["result"].as_object();
    let is_empty = result.is_some_and(|result| result.keys().all(|name| name == "_meta"));
    context.check_rule(&PING_ANSWERED, is_empty, "an empty result", message);
}

fn find_syntax_error(request: &ClientRequest) -> Option<String> {
    let (message, id) = (request.root(), request.id());
    // A typical request has exactly these four members, and needs no second pass.
    if message.children().count() == 4
        && message.get("jsonrpc").to_str() == Some("2.0")
        && (id.is_i64() || id.is_string())
        && !request.method().is_empty()
        && request.params().is_object()
    {
        return None;
    }
    let error = match Frame::parse(&request.body) {
        Ok(Frame::Single(_)) => None,
        Ok(Frame::Batch(members)) => {
            (members.iter()).find_map(|member| Message::parse(member.get().as_bytes()).err())
        }
        Err(error) => Some(error),
    };
    let has_invalid_params = request.params().exists() && !request.params().is_object();
    (error.map(|error| format!("an invalid message: {error}")))
        .or_else(|| has_invalid_params.then(|| "`params` that is not an object".into()))
}

fn check_accept(context: &mut CheckContext, request: &ClientRequest) {
    let required: &[&str] = match request.verb {
        _ if !request.is_http => return,
        http::Method::POST => &[headers::JSON, headers::EVENT_STREAM],
        http::Method::GET => &[headers::EVENT_STREAM],
        _ => return,
    };
    let is_listed = |media_type: &&str| {
        let mut ranges = headers::parse_accept(&request.headers);
        ranges.any(|(range, _weight)| range.eq_ignore_ascii_case(media_type))
    };
    if required.iter().all(is_listed) {
        return context.pass_rule(&ACCEPT);
    }
    let values = request.headers.get_all(http::header::ACCEPT).iter();
    let actual = match Vec::from_iter(values.filter_map(|value| value.to_str().ok())).join(", ") {
        value if value.is_empty() => "no Accept header".to_owned(),
        value => format!("Accept: {value}"),
    };
    context.fail_rule(&ACCEPT, &format!("Accept: {}", required.join(", ")), actual);
}

fn check_roots(context: &mut CheckContext, request: &ClientRequest) {
    let inputs = request.params().get("inputResponses");
    let responses = inputs.children().filter(|_| inputs.is_object());
    let results = responses.chain([request.root().get("result")]);
    let roots = results.filter_map(|result| result.get("roots").to_value().as_array());
    for uri in roots.flatten().map(|root| &root["uri"]) {
        let is_file = uri.as_str().is_some_and(|uri| uri.starts_with("file://"));
        context.check_rule(&ROOT_URI, is_file, "a `file://` URI", uri);
    }
}

fn check_initialize_params(context: &mut CheckContext, params: JsonNode<'_>) {
    let has_version = params.get("protocolVersion").to_str().is_some();
    let has_client_info = is_implementation(params.get("clientInfo"));
    let missing = describe_missing(&[
        ("protocolVersion", has_version),
        ("capabilities", params.get("capabilities").is_object()),
        ("clientInfo with a name and a version", has_client_info),
    ]);
    let expected = "`protocolVersion`, `capabilities` and `clientInfo`";
    context.check_rule(&INITIALIZE_PARAMS, missing.is_empty(), expected, missing);
}

fn check_metadata(context: &mut CheckContext, request: &ClientRequest) {
    let meta = request.params().get("_meta");
    let (version, capabilities) = (meta_key::PROTOCOL_VERSION, meta_key::CLIENT_CAPABILITIES);
    let missing = describe_missing(&[
        (version, meta.get(version).to_str().is_some()),
        (capabilities, meta.get(capabilities).is_object()),
    ]);
    let expected = "the protocol version and the client capabilities in `_meta`";
    context.check_rule(&REQUEST_META, missing.is_empty(), expected, &missing);
    // A client without this metadata has been reported once.
    if !missing.is_empty() {
        return;
    }
    let has_client_info = is_implementation(meta.get(meta_key::CLIENT_INFO));
    let expected = "`clientInfo` with a name and a version in `_meta`";
    context.check_rule(&CLIENT_INFO, has_client_info, expected, "none");
}

fn check_mirrored_headers(context: &mut CheckContext, request: &ClientRequest) {
    for (name, text) in list_mirrored_members(request.root()) {
        let value = request.headers.get(&name);
        let is_match = value.and_then(headers::decode_value).as_deref() == Some(text);
        let expected = format_args!("{name}: {text}");
        let actual = fmt::from_fn(|f| match value {
            Some(value) => write!(f, "{value:?}"),
            None => write!(f, "no {name} header"),
        });
        context.check_rule(&HEADERS_MATCH_BODY, is_match, expected, actual);
    }
}

fn is_implementation(info: JsonNode<'_>) -> bool {
    info.get("name").to_str().is_some() && info.get("version").to_str().is_some()
}

fn describe_missing(members: &[(&str, bool)]) -> String {
    let missing = members.iter().filter(|(_, is_present)| !is_present);
    Vec::from_iter(missing.map(|(name, _)| format!("no {name}"))).join(" and ")
}
