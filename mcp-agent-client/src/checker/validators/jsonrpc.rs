//! Validates error codes, server requests and stateless results.

use std::collections::HashSet;

use shared_protocol::conformance::rules::jsonrpc::{
    CODE_SEMANTICS, LEGACY_CODES, MCP_CODES, RESERVED_CODES, SERVER_REQUEST_ID,
};
use shared_protocol::conformance::rules::stateless::{NO_SERVER_REQUESTS, SERVER_INFO};
use shared_protocol::conformance::{Level, rules::list_server_rules};
use shared_protocol::jsonrpc::code::*;
use shared_protocol::{Revision, headers};

use super::prelude::*;
use crate::checker::request::ClientRequest;

pub(super) fn validate_messages(reporter: &Reporter, transcript: &DecodedTranscript) {
    let mut violations = HashSet::new();
    for exchange in &transcript.exchanges {
        let Some(code) = exchange.error_code() else {
            continue;
        };
        for (rule, is_valid, expected) in evaluate_error_code(reporter.revision, exchange, code) {
            if is_valid {
                reporter.record_pass(rule);
            } else if violations.insert((rule.id, code)) && !is_code_reported(reporter, rule, code)
            {
                reporter
                    .check_rule(rule, exchange)
                    .expect_response(false, expected);
            }
        }
    }
    // Over HTTP without a session, nothing relates the requests on two streams.
    let has_id_scope =
        |entry: &MessageEntry| reporter.transport != Transport::Http || entry.session.is_some();
    let mut request_ids = HashSet::new();
    for entry in transcript.iter_received() {
        let id = entry.message.get("id").filter(|_| entry.method().is_some());
        let actual = entry.method().unwrap_or_default();
        let assertion = reporter.check_rule(&NO_SERVER_REQUESTS, entry);
        assertion.expect_that(id.is_none(), "no request", actual);
        if let Some(id) = id.filter(|_| has_id_scope(entry)) {
            let is_new = request_ids.insert((&entry.session, id));
            let assertion = reporter.check_rule(&SERVER_REQUEST_ID, entry);
            assertion.expect_that(is_new, "a new id", format_args!("id {id} again"));
        }
        if let Some(result) = entry.message.get("result")
            && !reporter.has_failed(&SERVER_INFO)
        {
            let has_server_info = !result["_meta"][meta_key::SERVER_INFO].is_null();
            let method = entry.request_method().unwrap_or_default();
            let actual = format_args!("no such key in the result of {method}");
            let assertion = reporter.check_rule(&SERVER_INFO, entry.select_part("/result/_meta"));
            assertion.expect_that(has_server_info, meta_key::SERVER_INFO, actual);
        }
    }
}

/// Returns each rule that covers `code`, whether `code` satisfies it, and the expected behavior.
fn evaluate_error_code(
    revision: Revision,
    exchange: &Exchange,
    code: i64,
) -> impl Iterator<Item = (&'static Rule, bool, &'static str)> {
    let is_predefined = matches!(code, PARSE_ERROR | INTERNAL_ERROR..=INVALID_REQUEST);
    let is_reserved = !is_predefined && (-32768..=-32100).contains(&code);
    let is_defined = (UNSUPPORTED_PROTOCOL_VERSION..=HEADER_MISMATCH).contains(&code);
    let is_undefined =
        code == RESOURCE_NOT_FOUND || (-32099..=-32020).contains(&code) && !is_defined;
    let is_legacy = code != RESOURCE_NOT_FOUND && (-32019..=-32000).contains(&code);
    let is_misused = code == UNSUPPORTED_PROTOCOL_VERSION
        || code == HEADER_MISMATCH && has_valid_headers(exchange);
    let evaluations = [
        (
            &RESERVED_CODES,
            !is_reserved,
            "a code that JSON-RPC defines, or one outside its range",
        ),
        (
            &MCP_CODES,
            !is_undefined,
            "a code that this revision defines",
        ),
        (&LEGACY_CODES, !is_legacy, "a code outside -32019 to -32000"),
        (
            &CODE_SEMANTICS,
            !is_misused,
            "another code, because the version and headers are valid",
        ),
    ];
    // A server may have handled any other request by the rules of another revision.
    let is_in_revision =
        exchange.sent.is_conforming || has_valid_metadata(&exchange.sent, revision);
    evaluations
        .into_iter()
        .filter(move |(rule, ..)| is_in_revision || **rule == RESERVED_CODES)
}

/// Whether `request` has exactly the `_meta` members and headers that `revision` requires.
fn has_valid_metadata(request: &ClientRequest, revision: Revision) -> bool {
    let params = &request.message["params"];
    let expected = ClientRequest::from_call(revision, Some(1), request.method(), params.clone());
    // The revision defines no headers for a method that it has removed.
    request.kind == RequestKind::Request
        && request.method() != method::RESOURCES_UNSUBSCRIBE
        && request.has_token
        && request.headers == expected.headers
        && params["_meta"][meta_key::PROTOCOL_VERSION] == revision.as_str()
        && params["_meta"][meta_key::CLIENT_CAPABILITIES].is_object()
}

/// Whether a finding that is at least as severe as a violation of `rule` already quotes `code`.
fn is_code_reported(reporter: &Reporter, rule: &Rule, code: i64) -> bool {
    let is_must = |rule: &Rule| rule.get_level(reporter.revision) == Some(Level::Must);
    let quoted = format!("error {code} (");
    list_server_rules()
        .filter(|other| reporter.has_failed(other) && is_must(other) >= is_must(rule))
        .flat_map(|other| reporter.build_check(other))
        .any(|check| {
            check
                .findings
                .iter()
                .any(|finding| finding.actual.contains(&quoted))
        })
}

/// Whether the mirrored headers are certainly valid. A call with invalid arguments may lack one.
fn has_valid_headers(exchange: &Exchange) -> bool {
    let request = &exchange.sent;
    let lacks_name = method::get_name_param(request.method()).is_some()
        && !request.headers.contains_key(headers::NAME);
    let arguments = &request.message["params"]["arguments"];
    let may_mirror = request.is_tool_call() && get_members(arguments).count() > 0;
    exchange.head.is_none() || !(lacks_name || may_mirror)
}
