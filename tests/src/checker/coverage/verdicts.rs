//! Each `tools` rule fails only where the specification supports it.

use mcp_agent_client::checker::Status;
use mcp_arithmetic_server::layers::prelude::{Layer, Method};

use super::*;

/// Returns each violated rule with its status and its first `actual` text.
fn list_violations(report: &Report) -> Vec<(&str, Status, &str)> {
    let violated = report.checks.iter().filter(|check| check.is_violation());
    violated
        .map(|check| (check.id, check.status, &*check.findings[0].actual))
        .collect()
}

async fn check_latest(tools: impl IntoIterator<Item = MockTool>, layer: Layer) -> Report {
    let mock = MockServer::start(
        tools,
        Layers::default().with(layer.methods([Method::TOOLS_CALL])),
    )
    .await;
    mock.check_tools(select_revision(Revision::LATEST)).await
}

#[tokio::test]
async fn finds_a_violation_for_one_enum_value_in_every_revision() {
    let mut tool = define_tool(
        "list_tickets",
        true,
        json!({"status": {"enum": ["open", "closed"]}}),
    );
    tool["outputSchema"] = json!({"type": "object", "properties": {"owner": {"type": "string"}}});
    let run: fn(&Value) -> Value = |arguments| {
        let content = match arguments["status"].as_str() {
            Some("open") => json!({"owner": "ana"}),
            Some("closed") => json!({"owner": null}),
            _ => return build_error("Invalid status"),
        };
        json!({"content": [{"type": "text", "text": content.to_string()}], "structuredContent": content})
    };
    let mock = MockServer::start([(tool, run)], Layers::default()).await;
    let actual = r#"at `structuredContent/owner`, null is not of type "string""#;
    let expected = ("tools/structured-content-conforms", Status::Fail, actual);
    assert_eq!(
        list_violations(&mock.check_tools(Options::default()).await),
        [expected; 3]
    );
    assert_eq!(
        list_violations(
            &mock
                .check_tools(select_revision(Revision::V2025_06_18))
                .await
        ),
        [expected]
    );
}

#[tokio::test]
async fn does_not_take_a_masked_error_for_an_unknown_tool() {
    for template in [
        "Error executing tool {}",
        "Unknown error",
        "Tool {} not found or failed",
    ] {
        let mask = Layer::new("mask", "").on_request(move |call| {
            let message = template.replace("{}", call.name());
            call.return_error(-32602, &message)
        });
        assert_eq!(
            list_violations(&check_latest(list_ticket_tools(), mask).await),
            [],
            "{template}"
        );
    }
}

#[tokio::test]
async fn fails_only_the_revision_that_rejects_every_call() {
    let layer = Layer::new("uninitialized", "")
        .methods([Method::TOOLS_CALL])
        .revisions(|revision| !revision.has_handshake())
        .on_request(|call| call.return_error(-32600, "initialize is required"));
    let mock = MockServer::start(list_ticket_tools(), Layers::default().with(layer)).await;
    let report = mock.check_tools(Options::default()).await;
    let [(id, status, actual)] = list_violations(&report)[..] else {
        panic!("{report:#?}")
    };
    assert_eq!((id, status), ("tools/calls-served", Status::Fail));
    assert!(actual.contains("initialize is required"), "{actual}");
    assert!(report.coverage.unwrap().tools[0].successes > 0);
}

#[tokio::test]
async fn does_not_fail_a_server_that_lacks_its_credentials() {
    let layer = Layer::new("keyless", "")
        .on_request(|call| call.return_error(-32600, "The API key is missing"));
    let report = check_latest(list_ticket_tools(), layer).await;
    assert!(report.has_passed(false), "{report:#?}");
}

#[tokio::test]
async fn fails_only_a_tool_that_accepts_the_wrong_type() {
    let clamp: fn(&Value) -> Value = |arguments| match arguments["count"].is_number() {
        true => build_text("Done"),
        false => build_error("Invalid count"),
    };
    let reject_in_prose: fn(&Value) -> Value = |arguments| match arguments["count"] == 2 {
        true => build_text("Done"),
        false => build_text("The count must be between 1 and 9."),
    };
    for (run, expected) in [
        (clamp, Some(("tools/input-constraints", Status::Warn))),
        (reject_in_prose, None),
        (
            |_| build_text("Done"),
            Some(("tools/input-validated", Status::Fail)),
        ),
    ] {
        let tool = define_tool(
            "look",
            true,
            json!({"count": {"type": "integer", "minimum": 1}}),
        );
        let report = check_latest([(tool, run)], Layer::new("none", "")).await;
        let violations = list_violations(&report)
            .into_iter()
            .map(|(id, status, _)| (id, status));
        assert_eq!(Vec::from_iter(violations), Vec::from_iter(expected));
    }
}

#[tokio::test]
async fn warns_only_of_a_pattern_that_is_not_ecma_262() {
    for (pattern, expected) in [
        ("^(?P<id>[a-z]+)$", 1),
        ("(a", 1),
        ("^(?<id>[a-z]+)$", 0),
        (r"^[^]{1,99999}\-$", 0),
    ] {
        let tool = define_tool(
            "write",
            false,
            json!({"id": {"type": "string", "pattern": pattern}}),
        );
        let run: fn(&Value) -> Value = |_| build_text("Done");
        let report = check_latest([(tool, run)], Layer::new("none", "")).await;
        let violations = list_violations(&report)
            .into_iter()
            .map(|(id, status, _)| (id, status));
        assert_eq!(
            Vec::from_iter(violations),
            vec![("tools/schema-patterns", Status::Warn); expected],
            "{pattern}"
        );
    }
}
