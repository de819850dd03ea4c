//! Each feature, in every revision and over every transport.

use mcp_arithmetic_server::Server;
use serde_json::{Value, json};
use shared_protocol::Transport;
use shared_protocol::mcp::meta_key;

use super::test_client::{TestClient, build_fixture_server, list_configurations};
use super::wire::{get_error_code, get_text};

#[tokio::test]
async fn arithmetic_returns_exact_results_and_tool_errors() {
    let power_of_two = "1267650600228229401496703205376";
    for configuration in list_configurations() {
        let mut client = TestClient::connect(&Server::default(), configuration, json!({})).await;
        for (operation, number1, number2, expected, fails) in [
            ("add", json!(0.1), json!(0.2), "0.3", false),
            ("subtract", json!(3), json!(5), "-2", false),
            ("multiply", json!("1/3"), json!(3), "1", false),
            ("modulo", json!(-7), json!(3), "-1", false),
            ("power", json!(2), json!(100), power_of_two, false),
            ("sqrt", json!(2.25), Value::Null, "1.5", false),
            ("divide", json!(1), json!(0), "division by zero", true),
            ("add", json!(1), Value::Null, "number2 is missing", true),
            ("add", json!([1]), json!(1), "number1: not a number", true),
            (
                "power",
                json!(9),
                json!(1_000_000_000),
                "10,000 digits",
                true,
            ),
        ] {
            let arguments = json!({ "number1": number1, "number2": number2 });
            let reply = client
                .call_tool(&format!("wf_arithmetic_{operation}"), arguments)
                .await;
            assert_eq!(reply["result"]["isError"] == true, fails, "{reply}");
            assert!(
                get_text(&reply) == expected || fails && get_text(&reply).contains(expected),
                "{reply}"
            );
        }
    }
}

#[tokio::test]
async fn default_server_advertises_only_tools() {
    for configuration in list_configurations() {
        let mut client = TestClient::connect(&Server::default(), configuration, json!({})).await;
        assert_eq!(
            client.server_description["capabilities"],
            json!({ "tools": {} })
        );
        for method in [
            "resources/list",
            "resources/subscribe",
            "prompts/list",
            "completion/complete",
            "logging/setLevel",
        ] {
            assert_eq!(
                get_error_code(&client.send_request(method, json!({})).await),
                -32601
            );
        }
    }
}

#[tokio::test]
async fn paginates_and_reads_resources() {
    for configuration in list_configurations() {
        let mut client =
            TestClient::connect(&build_fixture_server(), configuration, json!({})).await;
        let first = client.request_result("resources/list", json!({})).await;
        let second = client
            .request_result("resources/list", json!({ "cursor": first["nextCursor"] }))
            .await;
        assert_eq!(first["resources"][99]["uri"], "test://squares/96");
        assert_eq!(second["resources"][0]["uri"], "test://squares/97");
        assert_eq!(second.get("nextCursor"), None);
        for cursor in [json!(""), json!("from-9999"), json!(1)] {
            assert_eq!(
                get_error_code(
                    &client
                        .send_request("resources/list", json!({ "cursor": cursor }))
                        .await
                ),
                -32602
            );
        }

        let mut read = async |uri| {
            client
                .send_request("resources/read", json!({ "uri": uri }))
                .await
        };
        let square = json!([{ "uri": "test://squares/9", "mimeType": "text/plain", "text": "81" }]);
        assert_eq!(read("test://squares/9").await["result"]["contents"], square);
        assert!(
            read("test://template/a%20b/data")
                .await
                .to_string()
                .contains("Data for ID: a b")
        );
        let missing = read("test://template/a/b/data").await;
        assert_eq!(
            get_error_code(&missing),
            if configuration.0.has_strict_error_mapping() {
                -32602
            } else {
                -32002
            }
        );
        assert_eq!(missing["error"]["data"]["uri"], "test://template/a/b/data");
    }
}

#[tokio::test]
async fn renders_prompts_and_completes_arguments() {
    let name = "test_prompt_with_arguments";
    for configuration in list_configurations() {
        let mut client =
            TestClient::connect(&build_fixture_server(), configuration, json!({})).await;
        let rendered = client
            .request_result(
                "prompts/get",
                json!({ "name": name, "arguments": { "arg1": "a", "arg2": "b" } }),
            )
            .await;
        assert_eq!(
            rendered["messages"][0]["content"]["text"],
            "Prompt with arguments: arg1='a', arg2='b'"
        );
        for params in [
            json!({ "name": name, "arguments": { "arg1": "a" } }),
            json!({ "name": "none" }),
            json!({}),
        ] {
            assert_eq!(
                get_error_code(&client.send_request("prompts/get", params).await),
                -32602
            );
        }

        let mut complete = async |reference: Value, name, value| {
            let params = json!({ "ref": reference, "argument": { "name": name, "value": value } });
            client.send_request("completion/complete", params).await
        };
        let short_completion = complete(
            json!({ "type": "ref/prompt", "name": name }),
            "arg1",
            "Para",
        )
        .await;
        assert_eq!(
            short_completion["result"]["completion"],
            json!({ "values": ["parabola", "parallel"], "total": 2, "hasMore": false })
        );
        let long_completion = complete(
            json!({ "type": "ref/resource", "uri": "test://template/{id}/data" }),
            "id",
            "",
        )
        .await;
        let long_completion = &long_completion["result"]["completion"];
        assert_eq!(
            (
                long_completion["values"].as_array().unwrap().len(),
                &long_completion["total"],
                &long_completion["hasMore"]
            ),
            (100, &json!(150), &json!(true))
        );
        assert_eq!(
            get_error_code(
                &complete(json!({ "type": "ref/prompt", "name": "none" }), "a", "").await
            ),
            -32602
        );
    }
}

#[tokio::test]
async fn sends_progress_only_with_progress_token() {
    for configuration in list_configurations() {
        let mut client =
            TestClient::connect(&build_fixture_server(), configuration, json!({})).await;
        client.call_tool("test_tool_with_progress", json!({})).await;
        assert_eq!(client.server_messages, [Value::Null; 0]);

        client
            .request_result(
                "tools/call",
                json!({ "name": "test_tool_with_progress", "_meta": { "progressToken": 7 } }),
            )
            .await;
        let reports: Vec<_> = client
            .server_messages
            .iter()
            .map(|message| &message["params"])
            .collect();
        assert_eq!(
            reports
                .iter()
                .map(|report| &report["progress"])
                .collect::<Vec<_>>(),
            [0.0, 50.0, 100.0]
        );
        assert_eq!(reports[0]["progressToken"], 7);
        assert_eq!(
            reports[0].get("message").is_some(),
            configuration.0.has_progress_message()
        );
    }
}

#[tokio::test]
async fn filters_logs_by_requested_level() {
    for configuration in list_configurations() {
        let mut client =
            TestClient::connect(&build_fixture_server(), configuration, json!({})).await;
        client.call_tool("test_tool_with_logging", json!({})).await;
        assert_eq!(
            client.server_messages.drain(..).count(),
            if configuration.0.has_request_metadata() {
                0
            } else {
                3
            }
        );

        for (level, expected) in [("notice", Some(0)), ("info", Some(3)), ("loud", None)] {
            let mut params = json!({ "name": "test_tool_with_logging" });
            let mut reply = Value::Null;
            match configuration.0.has_request_metadata() {
                true => params["_meta"] = json!({ meta_key::LOG_LEVEL: level }),
                false => {
                    reply = client
                        .send_request("logging/setLevel", json!({ "level": level }))
                        .await
                }
            }
            if reply.get("error").is_none() {
                reply = client.send_request("tools/call", params).await;
            }
            match expected {
                Some(count) => assert_eq!(client.server_messages.drain(..).count(), count),
                None => assert_eq!(get_error_code(&reply), -32602),
            }
        }
    }
}

#[tokio::test]
async fn notifies_only_subscribed_changes() {
    let watched = "test://watched-resource";
    for configuration in list_configurations() {
        let server = build_fixture_server();
        let mut client = TestClient::connect(&server, configuration, json!({})).await;
        let mut subscription = Value::Null;
        if configuration.0.has_subscriptions_listen() {
            let filter = json!({ "toolsListChanged": true, "resourceSubscriptions": [watched] });
            subscription = client
                .start_request("subscriptions/listen", json!({ "notifications": filter }))
                .await
                .into();
            assert_eq!(
                client.receive_message().await["params"]["notifications"],
                filter
            );
            client
                .call_tool("test_trigger_prompt_change", json!({}))
                .await;
        } else {
            let other = json!({ "uri": "test://static-text" });
            client
                .request_result("resources/subscribe", json!({ "uri": watched }))
                .await;
            client
                .request_result("resources/subscribe", other.clone())
                .await;
            client.request_result("resources/unsubscribe", other).await;
        }
        // Changes arrive in order, so a wrongly sent notification would arrive first.
        server.notify_resource_updated("test://static-text");
        client
            .call_tool("test_trigger_resource_update", json!({}))
            .await;
        client
            .call_tool("test_trigger_tool_change", json!({}))
            .await;

        let (updated, changed) = (
            client.receive_server_message().await,
            client.receive_server_message().await,
        );
        assert_eq!(updated["method"], "notifications/resources/updated");
        assert_eq!(updated["params"]["uri"], watched);
        assert_eq!(changed["method"], "notifications/tools/list_changed");
        assert_eq!(
            changed["params"]["_meta"][meta_key::SUBSCRIPTION_ID],
            subscription
        );
        assert_eq!(
            get_text(&client.call_tool("test_transient", json!({})).await),
            "Transient content."
        );
    }
}

#[tokio::test]
async fn lagging_subscriber_receives_list_change() {
    let server = build_fixture_server();
    let configuration = (super::wire::STATELESS, Transport::Stdio);
    let mut client = TestClient::connect(&server, configuration, json!({})).await;
    client
        .start_request(
            "subscriptions/listen",
            json!({ "notifications": { "toolsListChanged": true } }),
        )
        .await;
    client.receive_message().await;
    // The subscriber cannot run during this loop, so the first change is evicted from the queue.
    server.remove_tool("test_simple_text");
    (0..1000).for_each(|_| server.notify_resource_updated("test://static-text"));
    assert_eq!(
        client.receive_message().await["method"],
        "notifications/tools/list_changed"
    );
}

#[tokio::test]
async fn adapts_content_types_to_revision() {
    for configuration in list_configurations() {
        let mut client =
            TestClient::connect(&build_fixture_server(), configuration, json!({})).await;
        for (tool, kind, exists) in [
            ("test_audio_content", "audio", configuration.0.has_audio()),
            (
                "test_resource_link",
                "resource_link",
                configuration.0.has_resource_links(),
            ),
            ("test_image_content", "image", true),
        ] {
            let reply = client.call_tool(tool, json!({})).await;
            assert_eq!(
                reply["result"]["content"][0]["type"],
                if exists { kind } else { "text" }
            );
        }
    }
}
