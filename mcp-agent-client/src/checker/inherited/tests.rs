use serde_json::json;
use shared_protocol::conformance::finding::Evidence;
use shared_protocol::conformance::rules::list_server_rules;

use super::*;
use crate::report::Status;

const REVISION: &str = "2025-11-25";
const CALL: &str = r#"POST
content-type: application/json

{"jsonrpc":"2.0","id":4,"method":"tools/call","params":{"name":"a"}}"#;

fn build_error(status: u16, code: i64, message: &str) -> String {
    let response = json!({"jsonrpc": "2.0", "id": 4, "error": {"code": code, "message": message}});
    format!("HTTP {status}\ncontent-type: application/json\n\n{response}")
}

/// Builds a failed check with one finding for each response to [`CALL`].
fn build_check(rule_id: &str, responses: &[String]) -> Check {
    let rule = list_server_rules().find(|rule| rule.id == rule_id).unwrap();
    let mut check = Check::new(rule, REVISION.parse().unwrap(), Status::Fail).unwrap();
    for received in responses.iter().cloned() {
        let mut finding = Finding::new("expected", "actual");
        let sent = CALL.to_owned();
        finding.evidence = Evidence { sent, received };
        check.findings.push(finding);
        check.occurrences += 1;
    }
    check
}

fn build_entry(rule_id: &str) -> Entry {
    let entry = json!({
        "sdk": "python1", "apis": ["high"], "rule": rule_id, "transport": Transport::Http,
        "request": "tools/call", "status": 200, "response": "error 0", "text": "Unknown tool:",
        "revisions": [REVISION],
    });
    serde_json::from_value(entry).unwrap()
}

#[test]
fn inherits_check_only_if_every_finding_matches() {
    let mut entry = build_entry("tools/unknown-error");
    let is_matched = |responses: &[String], entry: &Entry| {
        let check = build_check(&entry.rule, responses);
        is_inherited(&check, Transport::Http, [entry].into_iter())
    };
    let from_sdk = [build_error(200, 0, "Unknown tool: a")];
    assert!(is_matched(&from_sdk, &entry));
    assert!(!is_matched(&[], &entry));
    for own in [
        build_error(500, 0, "Unknown tool: a"),
        build_error(200, -32603, "Unknown tool: a"),
        build_error(200, 0, "KeyError: a"),
    ] {
        assert!(!is_matched(&[from_sdk[0].clone(), own], &entry));
    }
    let check = build_check(&entry.rule, &from_sdk);
    assert!(!is_inherited(&check, Transport::Sse, [&entry].into_iter()));
    entry.behavior.request = Some("prompts/get".to_owned());
    assert!(!is_matched(&from_sdk, &entry));
    entry.behavior.request = None;
    assert!(is_matched(&from_sdk, &entry));
    entry.revisions = vec!["2025-06-18".to_owned()];
    assert!(!is_matched(&from_sdk, &entry));
}

#[test]
fn omitted_findings_need_entry_for_any_request() {
    let mut entry = build_entry("tools/unknown-error");
    let mut check = build_check(
        &entry.rule,
        &vec![build_error(200, 0, "Unknown tool: a"); 3],
    );
    assert!(is_inherited(&check, Transport::Http, [&entry].into_iter()));
    check.occurrences += 1;
    assert!(!is_inherited(&check, Transport::Http, [&entry].into_iter()));
    entry.behavior.request = None;
    assert!(is_inherited(&check, Transport::Http, [&entry].into_iter()));
}

#[test]
fn never_inherits_origin_or_auth_even_with_matching_entry() {
    for rule_id in [
        "http/origin",
        "http/origin-status",
        "auth/status",
        "auth/challenge",
    ] {
        let (entry, response) = (build_entry(rule_id), build_error(200, 0, "Unknown tool: a"));
        let check = build_check(rule_id, &[response]);
        assert!(!is_inherited(&check, Transport::Http, [&entry].into_iter()));
    }
}

#[test]
fn table_names_only_existing_inheritable_rules() {
    assert!(!TABLE.is_empty());
    for Entry { rule: id, .. } in TABLE.iter() {
        assert!(list_server_rules().any(|rule| rule.id == id), "{id}");
        assert!(is_inheritable(id), "{id}");
    }
}

#[test]
fn reads_behavior_from_evidence() {
    let read = |sent, received| json!(Behavior::from_evidence(sent, received));
    assert_eq!(read("", ""), json!(null));
    assert_eq!(
        read(r#"[{"method":"ping"}]"#, ""),
        json!({"request": "batch", "response": "none"})
    );
    assert_eq!(
        read("GET\nmcp-session-id: ***", "HTTP 400\n\nBad Request"),
        json!({"request": "GET", "status": 400, "response": "none"})
    );
    assert_eq!(
        read(
            r#"{"method":"ping"}"#,
            r#"{"error":{"code":-32602,"message":"trunc…"#
        ),
        json!({"request": "ping", "response": "error -32602"})
    );
    assert_eq!(
        read(
            CALL,
            r#"{"result":{"content":[{"text":"No\n\"error\":1"}],"isError":true}}"#
        ),
        json!({"request": "tools/call", "response": "tool error", "text": "No"})
    );
    assert_eq!(
        read(
            "",
            r#"{"method":"notifications/message","params":{"data":"x","error":1}}"#
        ),
        json!({"request": "", "response": "notifications/message", "text": "x"})
    );
    assert_eq!(
        read(
            r#"{"method":"tools/list"}"#,
            r#"/result/tools/12/name: "a.b""#
        ),
        json!({"response": "/result/tools/name", "text": "a.b"})
    );
    assert_eq!(
        read(
            CALL,
            r#"{"jsonrpc":"2.0","id":"server-error","error":{"code":-32600}}"#
        ),
        json!({"response": "unknown id", "text": "server-error"})
    );
}
