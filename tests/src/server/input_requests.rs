//! Elicitation, sampling and roots, as server requests and as multi round-trip results.

use std::time::Duration;

use mcp_arithmetic_server::Server;
use serde_json::{Value, json};
use shared_protocol::Transport;
use shared_protocol::mcp::meta_key;

use super::test_client::{
    TestClient, build_all_capabilities, build_fixture_server, build_input_response, build_limits,
    list_configurations,
};
use super::wire::{
    HttpClient, STATELESS, WITH_SESSIONS, get_error_code, get_text, read_error, read_json,
};

const MULTI_ROUND_TOOL: &str = "test_input_required_result_multi_round";

#[tokio::test]
async fn handler_requests_input_in_every_revision() {
    for configuration in list_configurations() {
        let mut client = TestClient::connect(
            &build_fixture_server(),
            configuration,
            build_all_capabilities(),
        )
        .await;
        assert_eq!(
            get_text(
                &client
                    .call_tool("test_sampling", json!({ "prompt": "?" }))
                    .await
            ),
            "LLM response: Paris"
        );
        let sequential = client.call_tool(MULTI_ROUND_TOOL, json!({})).await;
        if !configuration.0.has_elicitation() {
            assert_eq!(sequential["result"]["isError"], true);
            continue;
        }
        assert_eq!(get_text(&sequential), "Ada likes green.");

        client.server_messages.clear();
        let concurrent = client
            .call_tool("test_input_required_result_multiple_inputs", json!({}))
            .await;
        assert_eq!(
            get_text(&concurrent),
            "Hello, Ada!\nParis\nRoots: file:///work"
        );
        assert_eq!(
            client.server_messages.len(),
            if configuration.0.has_result_type() {
                1
            } else {
                3
            }
        );
    }
}

#[tokio::test]
async fn sends_no_input_request_without_client_capability() {
    for configuration in list_configurations() {
        let mut client = TestClient::connect(
            &build_fixture_server(),
            configuration,
            json!({ "elicitation": {} }),
        )
        .await;
        for (tool, required) in [
            ("test_missing_capability", json!({ "sampling": {} })),
            (
                "test_url_elicitation",
                json!({ "elicitation": { "url": {} } }),
            ),
        ] {
            let reply = client.call_tool(tool, json!({})).await;
            match configuration.0.has_strict_error_mapping() {
                true => assert_eq!(
                    (
                        get_error_code(&reply),
                        &reply["error"]["data"]["requiredCapabilities"]
                    ),
                    (-32021, &required)
                ),
                false => assert!(get_text(&reply).contains(&required.to_string()), "{reply}"),
            }
        }
        assert!(client.server_messages.is_empty());
    }
}

#[tokio::test]
async fn rejected_or_timed_out_input_request_fails_tool() {
    let configuration = (WITH_SESSIONS, Transport::Stdio);
    let call =
        json!({ "name": "test_missing_capability", "_meta": { "traceparent": TRACEPARENT } });
    let mut client = TestClient::connect(
        &build_fixture_server(),
        configuration,
        build_all_capabilities(),
    )
    .await;
    client.start_request("tools/call", call.clone()).await;
    let request = client.receive_message().await;
    assert_eq!(request["params"]["_meta"]["traceparent"], TRACEPARENT);
    let error = json!({ "code": -1, "message": "no" });
    client
        .send_message(json!({ "jsonrpc": "2.0", "id": request["id"], "error": error }))
        .await;
    assert_eq!(
        get_text(&client.receive_message().await),
        "the client rejected sampling/createMessage: no (code -1)"
    );

    let mut client = TestClient::connect(
        &build_zero_timeout_server(),
        configuration,
        build_all_capabilities(),
    )
    .await;
    client.start_request("tools/call", call).await;
    let (request, cancellation) = (
        client.receive_message().await,
        client.receive_message().await,
    );
    assert_eq!(cancellation["params"]["requestId"], request["id"]);
    assert_eq!(
        get_text(&client.receive_message().await),
        "the client did not respond to sampling/createMessage"
    );
}

const TRACEPARENT: &str = "00-0123456789abcdef0123456789abcdef-0123456789abcdef-01";

fn build_zero_timeout_server() -> Server {
    Server::builder()
        .fixtures()
        .limits(build_limits(|limits| limits.input_timeout = Duration::ZERO))
        .build()
}

/// Sends the first round, and returns the retry that responds to its input request.
async fn build_retry(http: &HttpClient, arguments: Value) -> Value {
    let mut call = http.build_tool_call(MULTI_ROUND_TOOL, arguments);
    call["params"]["_meta"][meta_key::CLIENT_CAPABILITIES] = build_all_capabilities();
    let round = read_json(http.post_message(&call).await).await["result"].take();
    call["params"]["requestState"] = round["requestState"].clone();
    call["params"]["inputResponses"] =
        json!({ "step1": build_input_response(&round["inputRequests"]["step1"]) });
    call
}

#[tokio::test]
async fn request_state_is_valid_across_replicas_only_for_same_request() {
    let replica = async |secret: &str| {
        let running = Server::builder()
            .fixtures()
            .signing_secret(secret)
            .build()
            .start()
            .await
            .unwrap();
        (HttpClient::new(running.url(), STATELESS), running)
    };
    let (first, second, other_secret) = (
        replica("shared").await,
        replica("shared").await,
        replica("other").await,
    );
    let mut retry = build_retry(&first.0, json!({ "a": 1, "b": 2 })).await;
    retry["params"]["arguments"] = json!({ "b": 2, "a": 1 });
    let round = read_json(second.0.post_message(&retry).await).await;
    assert!(
        round["result"]["inputRequests"]["step2"].is_object(),
        "{round}"
    );
    assert_eq!(
        read_error(other_secret.0.post_message(&retry).await).await,
        (200, -32602)
    );

    let state = retry["params"]["requestState"].as_str().unwrap();
    for (member, value) in [
        ("name", json!("test_input_required_result_elicitation")),
        ("arguments", json!({ "a": 1, "b": 3 })),
        ("requestState", json!(format!("X{state}"))),
        ("inputResponses", json!({ "step1": 5 })),
        ("inputResponses", json!([])),
    ] {
        let mut altered = retry.clone();
        altered["params"][member] = value;
        assert_eq!(
            read_error(first.0.post_message(&altered).await).await,
            (200, -32602),
            "{altered}"
        );
    }
}

#[tokio::test]
async fn rejects_expired_request_state() {
    let running = build_zero_timeout_server().start().await.unwrap();
    let http = HttpClient::new(running.url(), STATELESS);
    let reply = read_json(
        http.post_message(&build_retry(&http, json!({})).await)
            .await,
    )
    .await;
    assert_eq!(reply["error"]["message"], "requestState has expired");
}
