//! Violates each client-side rule, and asserts that only that rule is reported.

use futures_util::future::join_all;
use mcp_arithmetic_server::layers::JsonExt;
use reqwest::Method;
use serde_json::json;
use shared_protocol::Revision;
use shared_protocol::conformance::rules::client;
use shared_protocol::mcp::meta_key;

use super::harness::{Harness, INVALID_HEADER_NAMES, TestClient, collect_violations};
use crate::server::wire::{self, EventReader, HttpClient, WITH_SESSIONS};
use crate::support::TaskClient;

#[tokio::test]
async fn each_rule_violation_is_reported_alone() {
    join_all(client::RULES.iter().map(async |rule| {
        let violations =
            collect_violations(async |harness| violate_rule(rule.id, harness).await).await;
        assert_eq!(violations, [rule.id]);
    }))
    .await;
}

async fn violate_rule(id: &str, harness: &mut Harness) {
    match id.trim_start_matches("client/") {
        "valid-message" => {
            harness
                .create_stateless_client("")
                .send_message(json!({"jsonrpc": "1.0", "method": "x"}))
                .await
        }
        "no-batch" => {
            harness
                .create_stateless_client("")
                .send_message(json!([wire::build_notification("x", json!({}))]))
                .await
        }
        "no-responses" => {
            harness
                .create_stateless_client("")
                .send_message(json!({"jsonrpc": "2.0", "id": 1, "result": {}}))
                .await
        }
        "unique-id" => {
            let client = harness.open_session("").await;
            client.send_message(client.0.build_add_call()).await;
            client.send_message(client.0.build_add_call()).await;
        }
        "initialize-first" => {
            let client = harness.create_client("", WITH_SESSIONS);
            client.send_message(client.0.build_add_call()).await;
        }
        "initialize-params" => {
            let mut initialize = wire::build_initialize(WITH_SESSIONS, json!({}));
            initialize.remove("/params/clientInfo/version");
            let client = harness.create_client("", WITH_SESSIONS);
            let session =
                wire::get_header(&client.0.post_message(&initialize).await, "mcp-session-id");
            harness.sessions.push(HttpClient {
                session,
                ..client.0
            });
        }
        "initialized" => {
            let client = harness.open_uninitialized_session("").await;
            client.0.assert_add_succeeds().await;
        }
        "initialize-not-cancelled" => {
            let cancel =
                wire::build_notification("notifications/cancelled", json!({"requestId": 0}));
            harness.open_session("").await.send_message(cancel).await;
        }
        "declared-capabilities" => {
            harness
                .open_session("")
                .await
                .send_request(1, "tasks/list", json!({}))
                .await
        }
        "ping-answered" => {
            let client = harness.open_session("quirk=ping-first").await;
            client.send_message(client.0.build_add_call()).await;
        }
        "request-meta" => {
            harness
                .create_stateless_client("")
                .send_sum_without_meta(meta_key::CLIENT_CAPABILITIES)
                .await
        }
        "client-info" => {
            harness
                .create_stateless_client("")
                .send_sum_without_meta(meta_key::CLIENT_INFO)
                .await
        }
        "request-state" => {
            let client = harness.create_stateless_client("quirk=input-required");
            let mut retry = client.create_sum();
            let state =
                wire::read_json(client.0.post_message(&retry).await).await["result"]["requestState"].take();
            retry.set("/id", 2);
            retry.set("/params/requestState", state.as_str().unwrap().trim());
            client.send_message(retry).await;
        }
        "accept" => {
            harness
                .create_stateless_client("")
                .send_sum_with_header("accept", Some("application/json"))
                .await
        }
        "version-header" => {
            harness
                .open_session("")
                .await
                .send_sum_with_header("mcp-protocol-version", None)
                .await
        }
        "negotiated-version" => {
            harness
                .open_session("")
                .await
                .send_sum_with_header("mcp-protocol-version", Some("2025-06-18"))
                .await
        }
        "headers-match-body" => {
            harness
                .create_stateless_client("")
                .send_sum_with_header("mcp-name", Some("wf_arithmetic_sqrt"))
                .await
        }
        "param-headers" => {
            let client = harness.create_stateless_client("quirk=param-header");
            client.send_request(1, "tools/list", json!({})).await;
            let product = json!({"name": "wf_arithmetic_multiply", "arguments": {"number1": 2, "number2": 3}});
            client.send_request(2, "tools/call", product).await;
        }
        "token-not-in-url" => {
            harness
                .create_stateless_client("access_token=abc")
                .send_request(1, "tools/list", json!({}))
                .await
        }
        "session-id" => {
            harness
                .open_session("")
                .await
                .send_sum_with_header("mcp-session-id", None)
                .await
        }
        "new-session-after-404" => {
            let client = harness.open_session("quirk=session-expires").await;
            client.send_message(client.0.build_add_call()).await;
        }
        "session-deleted" => {
            harness.open_session("").await;
            harness.sessions.clear();
        }
        "retry-respected" => {
            let TestClient(http) = harness.open_session("quirk=sse-resume=1h").await;
            let priming_event = EventReader::new(http.post_message(&http.build_add_call()).await)
                .read_event()
                .await
                .unwrap();
            let resumed = http
                .build_base_request(Method::GET)
                .header("last-event-id", priming_event.id.unwrap())
                .send()
                .await;
            assert_eq!(
                wire::get_text(
                    &EventReader::new(resumed.unwrap())
                        .read_message()
                        .await
                        .unwrap()
                ),
                "35"
            );
        }
        "cursor-opaque" => {
            harness
                .create_stateless_client("")
                .send_request(1, "tools/list", json!({"cursor": "2"}))
                .await
        }
        "pages-followed" => {
            harness
                .create_stateless_client("quirk=empty-cursor")
                .send_request(1, "tools/list", json!({}))
                .await
        }
        "response-id" => {
            let response = json!({"jsonrpc": "2.0", "id": "unknown", "result": {}});
            harness.open_session("").await.send_message(response).await;
        }
        "initialize-alone" => {
            let batch = json!([wire::build_initialize(Revision::V2025_03_26, json!({}))]);
            harness
                .create_client("", Revision::V2025_03_26)
                .send_message(batch)
                .await;
        }
        "initialize-awaited" => {
            let client = harness.create_client("fault=hang@initialize", WITH_SESSIONS);
            let _pending = harness
                .start_pending_request(&client, wire::build_initialize(WITH_SESSIONS, json!({})))
                .await;
            client.send_message(client.create_sum()).await;
        }
        "cancels-own-request" => {
            let cancel = wire::build_notification("notifications/cancelled", json!({"id": 1}));
            harness.open_session("").await.send_message(cancel).await;
        }
        "timeout-cancelled" => {
            let client = harness.open_session("fault=hang@tools/call").await;
            harness
                .start_pending_request(&client, client.create_sum())
                .await;
        }
        "progress-token" => {
            let client = harness.open_session("fault=latency=1h@tools/call").await;
            let mut sum = client.create_sum();
            sum["params"]["_meta"]["progressToken"] = json!("same");
            let _pending = harness.start_pending_request(&client, sum).await;
            client
                .send_request(2, "tools/list", json!({"_meta": {"progressToken": "same"}}))
                .await;
        }
        "root-uri" => {
            let client = harness.create_stateless_client("");
            let mut sum = client.create_sum();
            sum["params"]["inputResponses"] = json!({"roots": {"roots": [{"uri": "/work"}]}});
            client.send_message(sum).await;
        }
        "input-responses" => {
            let client = harness.create_stateless_client("");
            let mut params = json!({"name": "test_input_required_result_request_state"});
            let mut first = client.create_request(1, "tools/call", params.clone());
            first["params"]["_meta"][meta_key::CLIENT_CAPABILITIES] = json!({"elicitation": {}});
            params["requestState"] =
                wire::read_json(client.0.post_message(&first).await).await["result"]["requestState"].take();
            client.send_request(2, "tools/call", params).await;
        }
        "invalid-tool-rejected" => {
            let client = harness.create_stateless_client(INVALID_HEADER_NAMES);
            client.send_request(2, "tools/list", json!({})).await;
            client.send_message(client.create_sum()).await;
        }
        "stream-resumed" => {
            let client = harness.open_session("quirk=sse-resume").await;
            client.send_message(client.create_sum()).await;
        }
        name if name.starts_with("task-") => {
            let quirk = match name {
                "task-poll-interval" => "task-polling%3D1h",
                "task-input-keys" | "task-input-once" => "task-input",
                _ => "task-polling",
            };
            let TestClient(http) = harness.create_stateless_client(&format!("quirk={quirk}"));
            TaskClient::new(http, name)
                .call_tool("wf_arithmetic_add", [1, 2])
                .await;
        }
        _ => panic!("no test case violates {id}"),
    }
}
