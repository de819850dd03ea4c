//! Probes of the headers that mirror a stateless request's body.
//!
//! The futures of requests are boxed, because the nested joins would overflow a debug build's stack.

use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::future::join_all;
use shared_protocol::conformance::rules::headers::*;
use shared_protocol::jsonrpc::code::{HEADER_MISMATCH, UNSUPPORTED_PROTOCOL_VERSION};
use shared_protocol::mirror::MirroredParam;

use super::prelude::*;
use super::stateless::build_unknown_version_request;
use super::support::*;

/// The number of tools with mirrored arguments that are probed.
const MAX_PROBED_TOOLS: usize = 3;
const NON_ASCII_VALUE: &str = "tést";

/// Maps a correct header value to an incorrect one, or to `None` to omit the header.
type Mutation = fn(&str) -> Option<String>;

const NAME_MUTATIONS: [(&Rule, Mutation); 4] = [
    (&NAME_REQUIRED, |_| None),
    (&NAME_MATCHES, |name| Some(format!("{name}_other"))),
    (&NAME_MATCHES, |name| Some(name.to_uppercase())),
    (&NAME_MATCHES, |_| {
        Some(encode_base64("mcp_agent_check_other"))
    }),
];

/// For each header, the rules on a different and on a missing value.
const RULES_BY_HEADER: [[&Rule; 2]; 4] = [
    [&METHOD_MATCHES, &METHOD_REQUIRED],
    [&VERSION_MATCHES, &VERSION_REQUIRED],
    [&NAME_MATCHES, &NAME_REQUIRED],
    [&PARAM_MATCHES, &PARAM_REQUIRED],
];
const PARAM_RULES: [&Rule; 4] = [
    &PARAM_REQUIRED,
    &PARAM_MATCHES,
    &PARAM_DECODED,
    &PARAM_OPTIONAL,
];

pub(super) static PROBES: &[Probe] = &[
    probe!(check_headers: VERSION_REQUIRED, VERSION_MATCHES, METHOD_REQUIRED, METHOD_MATCHES,
        NAME_REQUIRED, NAME_MATCHES, NAME_DECODED, PARAM_REQUIRED, PARAM_MATCHES, PARAM_DECODED,
        PARAM_OPTIONAL),
];

/// A request with an invalid header that did not receive a header mismatch error.
#[derive(Clone)]
struct Violation {
    rule: &'static Rule,
    exchange: Exchange,
}

async fn check_headers(cx: &ProbeContext) -> ProbeResult {
    let (version, method, name, params) = tokio::join!(
        check_version_header(cx),
        check_method_header(cx),
        check_name_headers(cx),
        check_param_headers(cx)
    );
    let violations = [version, method, name, params].concat();
    let is_violated = |rule: &&Rule| violations.iter().any(|violation| violation.rule == *rule);
    // A server that does not validate `Mcp-Method` at all lacks the validation as a whole.
    match RULES_BY_HEADER[0].iter().all(is_violated) {
        true => report_cause(cx, RULES_BY_HEADER.as_flattened(), &violations),
        false => (RULES_BY_HEADER.iter()).for_each(|rules| report_cause(cx, rules, &violations)),
    }
    Ok(())
}

/// Reports the violations of `rules`, which have one cause, under the first selected rule.
fn report_cause(cx: &ProbeContext, rules: &[&Rule], violations: &[Violation]) {
    let selected = rules.iter().filter(|rule| cx.options().is_selected(rule));
    let mut violations =
        selected.filter_map(|rule| violations.iter().find(|violation| violation.rule == *rule));
    let Some(Violation { rule, exchange }) = violations.next() else {
        return;
    };
    let others = Vec::from_iter(violations.map(|violation| violation.rule));
    let mut actual = exchange.describe_response();
    if !others.is_empty() {
        let ids = Vec::from_iter(others.iter().map(|other| other.id));
        actual += &format!("; the same cause violates {}", ids.join(", "));
    }
    cx.check_rule(rule, exchange)
        .record_failure(format_args!("error {HEADER_MISMATCH}"), actual);
    let reason = Skip::from_failed_rule(rule);
    skip_rules(cx, &others, &reason);
    (cx.reporter()).invalidate_passes(others.into_iter(), &reason.to_string());
}

async fn check_version_header(cx: &ProbeContext) -> Vec<Violation> {
    let build_discover = || cx.build_request(method::DISCOVER, Value::Null);
    let newer_body = build_unknown_version_request(cx, method::DISCOVER)
        .header(headers::PROTOCOL_VERSION, cx.revision().as_str());
    let older_version = Revision::LATEST_WITH_HANDSHAKE.as_str();
    let older_header = build_discover().header(headers::PROTOCOL_VERSION, older_version);
    let without_header = build_discover().without_header(headers::PROTOCOL_VERSION);
    let (newer, older, missing) = tokio::join!(
        send_expecting_mismatch(cx, &VERSION_MATCHES, newer_body),
        send_expecting_mismatch(cx, &VERSION_MATCHES, older_header),
        send_expecting_mismatch(cx, &VERSION_REQUIRED, without_header)
    );
    let mut violations = Vec::from_iter(newer.into_iter().chain(older));
    if let Some(violation) = missing {
        match Box::pin(require_version_header_enforced(cx, &violation.exchange)).await {
            Ok(()) => violations.push(violation),
            Err(reason) => cx.reporter().record_skip(&VERSION_REQUIRED, reason),
        }
    }
    violations
}

/// Skips if `exchange`, which has no version header, may follow the rules of a handshake revision.
async fn require_version_header_enforced(cx: &ProbeContext, exchange: &Exchange) -> ProbeResult {
    if exchange.is_rejected() {
        return require_no_handshake(cx).await;
    }
    let assumed = Revision::HTTP_DEFAULT.as_str();
    let offer = get_version_offer(cx, assumed).await?;
    let offered = get_offered_version(&offer).and_then(Revision::from_name);
    let reason = format_args!("the server may treat a request without the header as {assumed}");
    require_that(offered.is_none_or(Revision::has_version_header), reason)
}

async fn check_method_header(cx: &ProbeContext) -> Vec<Violation> {
    let list = Box::pin(find_served_list_method(cx)).await.ok().flatten();
    let method = list.unwrap_or(method::DISCOVER);
    let request = || cx.build_request(method, Value::Null);
    let with_method = |value: &str| request().header(headers::METHOD, value);
    let requests = [
        (&METHOD_REQUIRED, request().without_header(headers::METHOD)),
        (
            &METHOD_MATCHES,
            with_method(method::RESOURCES_TEMPLATES_LIST),
        ),
        (&METHOD_MATCHES, with_method(&method.to_uppercase())),
    ];
    send_all_expecting_mismatch(cx, requests).await
}

async fn check_name_headers(cx: &ProbeContext) -> Vec<Violation> {
    let unknown_name = "mcp_agent_check_unknown";
    let unknown_uri = "example:///mcp-agent-check-unknown";
    let mut checks = Vec::new();
    for (capability, method, key, name) in [
        ("tools", method::TOOLS_CALL, "name", unknown_name),
        ("prompts", method::PROMPTS_GET, "name", unknown_name),
        ("resources", method::RESOURCES_READ, "uri", unknown_uri),
    ] {
        if cx.has_capability(capability) {
            checks.push(check_name_header(cx, method, key, name));
        }
    }
    let rules = [&NAME_REQUIRED, &NAME_MATCHES, &NAME_DECODED];
    if checks.is_empty() {
        skip_rules(
            cx,
            &rules,
            &Skip::new("the server declares no tools, prompts or resources"),
        );
    }
    collect_violations(cx, &rules, join_all(checks).await)
}

/// Starts with the nonexistent `name`, so that a conforming server runs no tool.
async fn check_name_header(
    cx: &ProbeContext,
    method: &str,
    key: &str,
    name: &str,
) -> Result<Vec<Violation>, Skip> {
    let request = || cx.build_request(method, json!({key: name}));
    let control = send_control(cx, request()).await?;
    let check_mutation = async |(rule, mutate): (&'static Rule, Mutation)| {
        let mutated = mutate_name_header(request(), key, mutate)?;
        let exchange = Box::pin(cx.try_request(mutated)).await;
        let get_code = Exchange::error_code;
        // The specification does not order the name lookup and the header comparison.
        if exchange.as_ref().map(get_code).ok() != Some(control.error_code()) {
            return validate_rejection(cx, rule, exchange);
        }
        let listed = Box::pin(build_listed_request(cx, method)).await;
        let listed = listed.map_err(|reason| cx.reporter().record_skip(rule, reason));
        send_expecting_mismatch(cx, rule, mutate_name_header(listed.ok()?, key, mutate)?).await
    };
    let encoded = request().header(headers::NAME, encode_base64(name));
    let (violations, ()) = tokio::join!(
        join_all(NAME_MUTATIONS.map(check_mutation)),
        send_expecting_match(cx, &NAME_DECODED, encoded)
    );
    Ok(violations.into_iter().flatten().collect())
}

/// Mutates the request's `Mcp-Name`. Returns `None` if `mutate` leaves the name unchanged.
fn mutate_name_header(
    request: ClientRequest,
    key: &str,
    mutate: Mutation,
) -> Option<ClientRequest> {
    let name = request.message["params"][key].as_str()?;
    let request = match mutate(name) {
        Some(mutated) if mutated == name => return None,
        Some(mutated) => request.header(headers::NAME, mutated),
        None => request.without_header(headers::NAME),
    };
    Some(request.nonconforming())
}

async fn check_param_headers(cx: &ProbeContext) -> Vec<Violation> {
    if !PARAM_RULES
        .iter()
        .any(|rule| cx.options().is_selected(rule))
    {
        return Vec::new();
    }
    let tools = match Box::pin(get_callable_tools(cx)).await {
        Ok(tools) => tools,
        Err(reason) => return collect_violations(cx, &PARAM_RULES, vec![Err(reason)]),
    };
    let mirroring = tools.iter().filter(|tool| !tool.mirrored_params.is_empty());
    let checks = Vec::from_iter(
        mirroring
            .take(MAX_PROBED_TOOLS)
            .map(|tool| check_tool(cx, tool)),
    );
    let mut outcomes = join_all(checks).await;
    if outcomes.is_empty() {
        outcomes.push(Err(Skip::new(
            "no callable tool has an `x-mcp-header` argument",
        )));
    }
    collect_violations(cx, &PARAM_RULES, outcomes)
}

async fn check_tool(cx: &ProbeContext, tool: &CallableTool) -> Result<Vec<Violation>, Skip> {
    let control = send_control(cx, tool.build_call(cx, json!({}))).await?;
    if control.result().is_none() {
        cx.require_control(
            control.require_success(),
            &[&PARAM_REQUIRED, &PARAM_MATCHES],
        );
    }
    let params = tool.mirrored_params.iter();
    let checks = Vec::from_iter(params.map(|param| check_param(cx, tool, param)));
    Ok(join_all(checks).await.concat())
}

async fn check_param(
    cx: &ProbeContext,
    tool: &CallableTool,
    param: &MirroredParam,
) -> Vec<Violation> {
    let (header, request) = (&param.header, || tool.build_call(cx, json!({})));
    let build_call_with = |value| {
        let mut arguments = tool.arguments.clone();
        replace_member(&mut arguments, &param.path, value);
        tool.build_call(cx, json!({"arguments": arguments}))
    };
    let sent = request().headers.remove(header);
    let sent = sent.and_then(|value| Some(headers::decode_value(&value)?.into_owned()));
    let Some(value) = sent else {
        return Vec::new();
    };
    let mismatched = match value.as_str() {
        "true" => "false".to_owned(),
        "false" => "true".to_owned(),
        _ => format!("1{value}"),
    };
    let invalid = [
        (&PARAM_REQUIRED, request().without_header(header)),
        (
            &PARAM_MATCHES,
            request().header(header, headers::encode_value(&mismatched)),
        ),
        (&PARAM_MATCHES, request().header(header, "=?base64?*?=")),
    ];
    let valid = [
        (
            &PARAM_DECODED,
            request().header(header, encode_base64(&value)),
        ),
        (&PARAM_OPTIONAL, build_call_with(None)),
        (&PARAM_OPTIONAL, build_call_with(Some(Value::Null))),
    ];
    let unencoded = build_call_with(Some(json!(NON_ASCII_VALUE))).header(header, NON_ASCII_VALUE);
    let (mut violations, unencoded, _) = tokio::join!(
        send_all_expecting_mismatch(cx, invalid),
        send_expecting_mismatch(cx, &PARAM_MATCHES, unencoded),
        join_all(valid.map(|(rule, request)| send_expecting_match(cx, rule, request)))
    );
    // Schema validation may reject the value before the header is compared.
    violations.extend(unencoded.filter(|violation| is_success(&violation.exchange)));
    violations
}

/// If a request with valid headers is rejected too, a rejection of invalid ones is not evidence.
async fn send_control(cx: &ProbeContext, request: ClientRequest) -> Result<Exchange, Skip> {
    let control = Box::pin(cx.try_request(request.nonconforming())).await?;
    cx.reporter().require_authorized(&control)?;
    let reason = format!(
        "valid headers are rejected too: {}",
        control.describe_response()
    );
    require_that(control.error_code() != Some(HEADER_MISMATCH), reason).map(|()| control)
}

async fn send_all_expecting_mismatch(
    cx: &ProbeContext,
    requests: [(&'static Rule, ClientRequest); 3],
) -> Vec<Violation> {
    let sends = requests.map(|(rule, request)| send_expecting_mismatch(cx, rule, request));
    join_all(sends).await.into_iter().flatten().collect()
}

async fn send_expecting_mismatch(
    cx: &ProbeContext,
    rule: &'static Rule,
    request: ClientRequest,
) -> Option<Violation> {
    validate_rejection(
        cx,
        rule,
        Box::pin(cx.try_request(request.nonconforming())).await,
    )
}

/// Records a pass or a skip of `rule`, or returns its violation.
fn validate_rejection(
    cx: &ProbeContext,
    rule: &'static Rule,
    exchange: Result<Exchange, Skip>,
) -> Option<Violation> {
    let exchange = exchange.and_then(|exchange| {
        cx.reporter().require_authorized(&exchange)?;
        let is_dropped = matches!(exchange.status(), None | Some(400..500 | 502..=504));
        let reason =
            "the request was rejected without a JSON-RPC error, possibly by an intermediary";
        require_that(exchange.reply().is_some() || !is_dropped, reason).map(|()| exchange)
    });
    let exchange = (exchange.map_err(|reason| cx.reporter().record_skip(rule, reason))).ok()?;
    // If one of the two versions is unsupported, the specification allows either error.
    let is_valid = exchange.has_error_code(&[HEADER_MISMATCH])
        || *rule == VERSION_MATCHES && exchange.has_error_code(&[UNSUPPORTED_PROTOCOL_VERSION]);
    if is_valid {
        cx.reporter().record_pass(rule);
    }
    (!is_valid).then_some(Violation { rule, exchange })
}

/// Expects any response other than a header mismatch error.
async fn send_expecting_match(cx: &ProbeContext, rule: &Rule, request: ClientRequest) {
    match Box::pin(cx.send_request(request.nonconforming())).await {
        Ok(_) if cx.reporter().has_failed(rule) => {}
        Ok(exchange) => {
            let is_valid = exchange.error_code() != Some(HEADER_MISMATCH);
            cx.check_rule(rule, &exchange)
                .expect_response(is_valid, "no header mismatch error (-32020)");
        }
        Err(reason) => cx.reporter().record_skip(rule, reason),
    }
}

/// Returns the violations in `outcomes`, and records their skips for `rules`.
fn collect_violations(
    cx: &ProbeContext,
    rules: &[&Rule],
    outcomes: Vec<Result<Vec<Violation>, Skip>>,
) -> Vec<Violation> {
    let skip = |reason| skip_rules(cx, rules, &reason);
    let outcomes = outcomes.into_iter().map(|outcome| outcome.map_err(skip));
    outcomes.flatten().flatten().collect()
}

fn skip_rules(cx: &ProbeContext, rules: &[&Rule], reason: &Skip) {
    (rules.iter()).for_each(|rule| cx.reporter().record_skip(rule, reason));
}

fn encode_base64(text: &str) -> String {
    format!("=?base64?{}?=", BASE64_STANDARD.encode(text))
}
