//! The checks of the Apps extension.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use mcp_agent_client::checker::{Report, Status};
use mcp_arithmetic_server::layers::prelude::*;
use shared_protocol::conformance::rules;

use super::hosts::{check_layer, create_catalog_layer, create_tool, list_actuals, select_rules};
use super::list_check_ids;

const VIEW_URI: &str = "ui://test/view";

/// Checks a server whose only tool has a view, and which sends `reply` for `resources/read`.
async fn check_view(reply: Result<Value, i64>) -> Report {
    let mut tool = create_tool("tool", json!({}));
    tool["_meta"] = json!({"ui": {"resourceUri": VIEW_URI}});
    let layer = create_catalog_layer(vec![tool]).on_request(move |call| match &reply {
        _ if call.method() != "resources/read" => {}
        Ok(content) => call.return_result(json!({"contents": [content]})),
        Err(code) => call.return_error(*code, "Failed"),
    });
    check_layer(layer, &select_rules(&["apps"])).await
}

#[tokio::test]
async fn accepts_a_view_with_every_specified_member() {
    let csp = json!({"connectDomains": ["wss://example.com:8443"], "resourceDomains": ["https://*.example.com"], "later": 1});
    let ui = json!({"csp": csp, "permissions": {"camera": {}}, "domain": "example.com", "prefersBorder": true});
    let content = json!({"uri": VIEW_URI, "mimeType": "text/html; profile=mcp-app", "blob": "PGh0bWw+", "_meta": {"ui": ui}});
    let report = check_view(Ok(content)).await;
    assert_eq!(report.count_checks(Status::Pass), rules::apps::RULES.len());
}

#[tokio::test]
async fn locates_an_invalid_origin_in_a_view() {
    let csp = json!({"frameDomains": ["https://a.example", "https://b.example; script-src *"]});
    let content = json!({"uri": VIEW_URI, "mimeType": "text/html;profile=mcp-app", "text": "<p>", "_meta": {"ui": {"csp": csp}}});
    let report = check_view(Ok(content)).await;
    assert_eq!(list_check_ids(&report, Status::Warn), ["apps/csp-domains"]);
    assert!(list_actuals(&report)[0].ends_with("at /_meta/ui/csp/frameDomains/1"));
}

#[tokio::test]
async fn fails_a_view_only_if_the_error_shows_that_it_is_missing() {
    for (code, expected_ids) in [(-32002, vec!["apps/resource-exists"]), (-32603, vec![])] {
        assert_eq!(
            list_check_ids(&check_view(Err(code)).await, Status::Fail),
            expected_ids
        );
    }
}

#[tokio::test]
async fn skips_the_apps_rules_without_a_request_if_no_tool_has_a_view() {
    let read_count = Arc::new(AtomicUsize::new(0));
    let counter = read_count.clone();
    let layer = Layer::new("counter", "").on_request(move |call| {
        if call.method() == "resources/read" {
            counter.fetch_add(1, Relaxed);
        }
    });
    let report = check_layer(layer, &select_rules(&["apps"])).await;
    assert_eq!(report.count_checks(Status::Skip), rules::apps::RULES.len());
    assert_eq!(read_count.load(Relaxed), 0);
}
