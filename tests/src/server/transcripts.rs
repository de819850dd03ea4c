//! Snapshots of the wire format in each revision, and validation against the official schemas.

use std::collections::HashMap;
use std::fmt::Write;

use reqwest::Method;
use serde_json::{Value, json};
use shared_protocol::mcp::meta_key;
use shared_protocol::{Revision, Transport};

use super::test_client::{TestClient, build_all_capabilities, build_fixture_server};
use super::wire::{self, HttpClient};
use crate::support::{OfficialSchema, with_deadline};

#[tokio::test]
async fn http_transcripts_match_snapshots() {
    let server = mcp_arithmetic_server::Server::builder()
        .page_size(1.try_into().unwrap())
        .build();
    let running = server.start().await.unwrap();
    for revision in Revision::ALL {
        let mut http = HttpClient::new(running.url(), revision);
        let first_request = match revision.has_handshake() {
            true => wire::build_initialize(revision, json!({})),
            false => http.build_request("server/discover", json!({})),
        };
        let messages = [
            first_request,
            wire::build_notification("notifications/initialized", json!({})),
            http.build_request("tools/list", json!({})),
            http.build_tool_call(
                "wf_arithmetic_divide",
                json!({ "number1": 1, "number2": 3 }),
            ),
            http.build_tool_call(
                "wf_arithmetic_divide",
                json!({ "number1": 1, "number2": 0 }),
            ),
            http.build_tool_call("wf_arithmetic_add", json!({ "number1": 1 })),
            http.build_tool_call("wf_arithmetic_log", json!({})),
            http.build_request("ping", json!({})),
            http.build_request("prompts/list", json!({})),
            json!([wire::build_request(revision, 1, "ping", json!({})), 7]),
            json!({ "jsonrpc": "2.0", "id": null, "method": "ping" }),
        ];
        let mut transcript = String::new();
        for message in messages {
            let response = http.post_message(&message).await;
            http.session = wire::get_header(&response, "mcp-session-id").or(http.session);
            record_exchange(&mut transcript, &format!("POST {message}"), response).await;
        }
        for method in [Method::DELETE, Method::GET] {
            let response = http
                .build_base_request(method.clone())
                .send()
                .await
                .unwrap();
            record_exchange(&mut transcript, method.as_str(), response).await;
        }
        if let Some(session) = &http.session {
            session.parse::<uuid::Uuid>().unwrap();
            transcript = transcript.replace(session, "[guid]");
        }
        insta::assert_snapshot!(
            revision.as_str(),
            transcript.replace(env!("CARGO_PKG_VERSION"), "[version]")
        );
    }
}

async fn record_exchange(transcript: &mut String, request: &str, response: reqwest::Response) {
    writeln!(transcript, "> {request}\n< {}", response.status()).unwrap();
    for name in ["content-type", "mcp-session-id", "allow"] {
        if let Some(value) = wire::get_header(&response, name) {
            writeln!(transcript, "< {name}: {value}").unwrap();
        }
    }
    let body = with_deadline("the response body", response.text())
        .await
        .unwrap();
    body.lines()
        .for_each(|line| writeln!(transcript, "< {line}").unwrap());
    transcript.push('\n');
}

#[tokio::test]
async fn every_fixture_returns_a_result() {
    for revision in Revision::ALL {
        collect_messages(revision).await;
    }
}

#[tokio::test]
#[ignore = "needs MCP_SCHEMA_DIR"]
async fn messages_match_official_schemas() {
    for revision in Revision::ALL {
        let schema = OfficialSchema::load(revision);
        let mut validators = HashMap::new();
        for (definition, message) in collect_messages(revision).await {
            let validator = (validators.entry(definition))
                .or_insert_with(|| schema.build_validator(definition));
            assert!(
                validator.is_valid(&message),
                "{revision} {definition}: {message}"
            );
        }
    }
}

/// Exercises every fixture, and returns each message received with its schema definition.
async fn collect_messages(revision: Revision) -> Vec<(&'static str, Value)> {
    let (server, capabilities) = (build_fixture_server(), build_all_capabilities());
    let mut client = TestClient::connect(&server, (revision, Transport::Stdio), capabilities).await;
    let definition = match revision.has_handshake() {
        true => "InitializeResult",
        false => "DiscoverResult",
    };
    let mut messages = vec![(definition, client.server_description.clone())];
    let uri = "test://watched-resource";
    if revision.has_subscriptions_listen() {
        let filter = json!({ "toolsListChanged": true, "resourceSubscriptions": [uri] });
        client
            .start_request("subscriptions/listen", json!({ "notifications": filter }))
            .await;
    } else {
        client
            .request_result("resources/subscribe", json!({ "uri": uri }))
            .await;
    }

    for (method, definition, all_params) in list_requests(&mut client).await {
        for params in all_params {
            let reply = client.send_with_retries(method, params).await;
            assert!(reply["result"].is_object(), "{revision} {method}: {reply}");
            messages.push((definition, reply["result"].clone()));
            messages.push(("JSONRPCMessage", reply));
        }
    }
    let missing = client
        .send_request("resources/read", json!({ "uri": "test://none" }))
        .await;
    messages.push(("JSONRPCMessage", missing));

    assert!(
        client.server_messages.len() > 15,
        "{:?}",
        client.server_messages
    );
    for message in client.server_messages {
        messages.push(match (message.get("result"), message.get("id")) {
            (Some(result), _) => ("InputRequiredResult", result.clone()),
            (None, Some(_)) => ("ServerRequest", message),
            (None, None) => ("ServerNotification", message),
        });
    }
    messages
}

/// Returns each method, its result's schema definition, and params that cover every listed item.
async fn list_requests(client: &mut TestClient) -> Vec<(&'static str, &'static str, Vec<Value>)> {
    let can_elicit = client.revision.has_elicitation();
    let mut map_listed = async |method: &str, member: &str, params: &dyn Fn(&Value) -> Value| {
        let listed = client.request_result(method, json!({})).await;
        listed[member]
            .as_array()
            .unwrap()
            .iter()
            .map(params)
            .collect::<Vec<_>>()
    };
    let call = |tool: &Value| {
        let meta = json!({ "progressToken": "p", meta_key::LOG_LEVEL: "debug" });
        let arguments = match tool["name"].as_str() {
            Some("json_schema_2020_12_tool") => json!({ "email": "ada@example.com" }),
            _ => {
                json!({ "number1": 2, "number2": 3, "prompt": "", "message": "", "region": "", "milliseconds": 1, "name": "", "filename": "" })
            }
        };
        json!({ "name": tool["name"], "arguments": arguments, "_meta": meta })
    };
    let arguments = json!({ "arg1": "", "arg2": "", "resourceUri": "a://b" });
    let get = |prompt: &Value| json!({ "name": prompt["name"], "arguments": arguments });
    let mut prompts = map_listed("prompts/list", "prompts", &get).await;
    prompts.retain(|prompt| can_elicit || prompt["name"] != "test_input_required_result_prompt");
    let mut calls = map_listed("tools/list", "tools", &call).await;
    // These can return a JSON-RPC error, and the tests of tasks call them.
    let task_tools = ["failing_job", "protocol_error_job", "test_tool_with_task"];
    calls.retain(|call| !task_tools.iter().any(|name| call["name"] == *name));
    let mut reads = map_listed(
        "resources/list",
        "resources",
        &|resource| json!({ "uri": resource["uri"] }),
    )
    .await;
    reads.push(json!({ "uri": "test://template/7/data" }));
    let completion = json!({
        "ref": { "type": "ref/resource", "uri": "test://template/{id}/data" },
        "argument": { "name": "id", "value": "" },
    });
    vec![
        ("tools/list", "ListToolsResult", vec![json!({})]),
        ("prompts/list", "ListPromptsResult", vec![json!({})]),
        ("resources/list", "ListResourcesResult", vec![json!({})]),
        (
            "resources/templates/list",
            "ListResourceTemplatesResult",
            vec![json!({})],
        ),
        ("tools/call", "CallToolResult", calls),
        ("prompts/get", "GetPromptResult", prompts),
        ("resources/read", "ReadResourceResult", reads),
        ("completion/complete", "CompleteResult", vec![completion]),
    ]
}

#[tokio::test]
async fn structured_results_match_output_schemas() {
    let configuration = (wire::STATELESS, Transport::Stdio);
    let mut client = TestClient::connect(&Default::default(), configuration, json!({})).await;
    let tools = client.request_result("tools/list", json!({})).await;
    assert_eq!(tools["tools"].as_array().unwrap().len(), 7);
    for tool in tools["tools"].as_array().unwrap() {
        let validator = jsonschema::validator_for(&tool["outputSchema"]).unwrap();
        for number1 in [json!(2), json!("1/3"), json!("1e400")] {
            let arguments = json!({ "number1": number1, "number2": 0.5 });
            assert!(jsonschema::is_valid(&tool["inputSchema"], &arguments));
            let reply = client
                .call_tool(tool["name"].as_str().unwrap(), arguments)
                .await;
            assert!(
                validator.is_valid(&reply["result"]["structuredContent"]),
                "{reply}"
            );
        }
    }
}
