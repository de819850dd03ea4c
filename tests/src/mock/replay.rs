//! Tests how recorded responses are paired, ordered and adapted.

use mcp_agent_client::CallOptions;
use shared_protocol::mcp::Implementation;

use super::*;

async fn poll_status(client: &Client, call_count: usize) -> Vec<String> {
    let mut texts = Vec::new();
    for _ in 0..call_count {
        texts.push(call_tool(client, "poll", ()).await.unwrap());
    }
    texts
}

fn record_polling() -> Recording {
    let mut recording = Recording::new("http");
    for text in ["queued", "running", "done"] {
        recording.add_call("poll", "{}", text);
        recording.add_call("poll", json!({"job": 2}), "other");
    }
    recording
}

#[tokio::test]
async fn each_session_replays_in_order_and_repeats_the_last_response() {
    let running = record_polling().write_file().start_mock().await;
    let revision = Revision::LATEST_WITH_HANDSHAKE;
    let first = connect_client(&running, revision).await;
    assert_eq!(poll_status(&first, 1).await, ["queued"]);
    let second = connect_client(&running, revision).await;
    assert_eq!(
        poll_status(&second, 4).await,
        ["queued", "running", "done", "done"]
    );
    assert_eq!(poll_status(&first, 1).await, ["running"]);
}

#[tokio::test]
async fn stateless_session_is_a_client_name_since_its_discovery() {
    let running = record_polling().write_file().start_mock().await;
    let connect_as = async |name| {
        let builder = Client::builder(running.url().parse().unwrap());
        builder
            .info(Implementation::new(name, "1"))
            .connect()
            .await
            .unwrap()
    };
    let first = connect_as("first").await;
    assert_eq!(first.server().revision, Revision::LATEST);
    assert_eq!(poll_status(&first, 2).await, ["queued", "running"]);
    assert_eq!(
        poll_status(&connect_as("second").await, 1).await,
        ["queued"]
    );
    assert_eq!(poll_status(&first, 2).await, ["done", "done"]);
    assert_eq!(poll_status(&connect_as("first").await, 1).await, ["queued"]);
}

#[tokio::test]
async fn after_last_error_rejects_an_extra_call() {
    let text = record_polling().text;
    let files = MockFiles::new(&[("strict.yaml", "afterLast: error"), ("calls.jsonl", &text)]);
    let running = files.start_mock().await;
    let client = connect_client(&running, Revision::LATEST).await;
    assert_eq!(poll_status(&client, 3).await[2], "done");
    assert_contains(
        call_tool(&client, "poll", ()).await.unwrap_err(),
        "has used all 3 response(s)",
    );
}

#[tokio::test]
async fn one_recording_serves_every_revision() {
    let mut recording = Recording::new("http");
    let meta = json!({"io.modelcontextprotocol/serverInfo": {"name": "tickets", "version": "7"}, "app/view": 1});
    let discovery =
        json!({"capabilities": {"tools": {}}, "instructions": "Be brief.", "_meta": meta});
    recording.add_result("server/discover", json!({}), discovery);
    let result = json!({
        "resultType": "complete", "_meta": meta, "structuredContent": {"id": 7},
        "content": [{"type": "resource_link", "uri": "t://7", "name": "7"}],
    });
    recording.add_result("tools/call", json!({"name": "create"}), result);
    let running = recording.write_file().start_mock().await;
    for revision in Revision::ALL {
        let client = connect_client(&running, revision).await;
        let server = client.server();
        assert_eq!(server.info, Some(Implementation::new("tickets", "7")));
        assert_eq!(server.instructions.as_deref(), Some("Be brief."));
        assert_eq!(client.list_tools().await.unwrap()[0].name, "create");
        let mut expected = match revision.has_structured_output() {
            true => {
                json!({"structuredContent": {"id": 7}, "content": [{"type": "resource_link", "uri": "t://7", "name": "7"}]})
            }
            false => build_text_result("t://7"),
        };
        expected["_meta"] = json!({"app/view": 1});
        if revision.has_result_type() {
            (expected["resultType"], expected["_meta"]) = ("complete".into(), meta.clone());
        }
        let params = json!({"name": "create"});
        let result = client
            .request("tools/call", params, &CallOptions::default())
            .await
            .unwrap();
        assert_eq!(result.get().matches("_meta").count(), 1, "{result}");
        assert_eq!(
            serde_json::from_str::<Value>(result.get()).unwrap(),
            expected,
            "{revision}"
        );
    }
}

#[tokio::test]
async fn replays_errors_but_not_rejections() {
    let mut recording = Recording::new("http");
    let build_error =
        |code: i64| json!({"error": {"code": code, "message": "failed", "data": [1]}});
    for (status, code) in [(401, -32001), (404, -32001), (400, -32020), (400, -32000)] {
        recording.add_exchange(
            "tools/call",
            json!({"name": "create"}),
            status,
            build_error(code),
        );
    }
    recording.add_request("tools/call", json!({"name": "create"}));
    let input_request = json!({"resultType": "input_required", "requestState": "s"});
    recording.add_result("tools/call", json!({"name": "create"}), input_request);
    recording.add_exchange(
        "tools/call",
        json!({"name": "create"}),
        200,
        build_error(-32600),
    );
    let failure = json!({"content": [{"type": "text", "text": "quota"}], "isError": true});
    recording.add_result("tools/call", json!({"name": "create"}), failure);
    recording.add_exchange(
        "resources/read",
        json!({"uri": "t://9"}),
        200,
        build_error(-32002),
    );
    let running = recording.write_file().start_mock().await;
    for revision in [Revision::LATEST_WITH_HANDSHAKE, Revision::LATEST] {
        let client = connect_client(&running, revision).await;
        let error = client.call_tool("create", ()).await.unwrap_err();
        assert_eq!(json!({"error": error.rpc_error()}), build_error(-32600));
        assert_eq!(call_tool(&client, "create", ()).await.unwrap_err(), "quota");
        let error = client.read_resource("t://9").await.unwrap_err();
        assert_eq!(
            json!({"error": error.rpc_error()}),
            build_error(revision.get_resource_not_found_code())
        );
    }
}

#[tokio::test]
async fn replays_resources_prompts_and_completions() {
    let mut recording = Recording::new("http");
    recording.envelope["redacted"] = true.into();
    let templates = json!({"resourceTemplates": [{"uriTemplate": "t://{id}", "name": "ticket"}]});
    recording.add_result("resources/templates/list", json!({}), templates);
    let contents =
        json!({"contents": [{"uri": "t://1", "text": "a"}, {"uri": "t://1/log", "blob": "AA=="}]});
    recording.add_result(
        "resources/read",
        json!({"uri": "t://1?key=***"}),
        contents.clone(),
    );
    let prompt =
        json!({"messages": [{"role": "assistant", "content": {"type": "text", "text": "Hi"}}]});
    recording.add_result(
        "prompts/get",
        json!({"name": "triage", "arguments": {"id": "1"}}),
        prompt.clone(),
    );
    let mut completion = json!({"ref": {"type": "ref/prompt", "name": "triage"}, "argument": {"name": "id", "value": "1"}});
    recording.add_result(
        "completion/complete",
        completion.clone(),
        json!({"completion": {"values": ["10"]}}),
    );
    let running = recording.write_file().start_mock().await;
    let client = connect_client(&running, Revision::LATEST).await;

    assert_eq!(
        client.list_resource_templates().await.unwrap()[0].name,
        "ticket"
    );
    assert_eq!(client.list_resources().await.unwrap(), []);
    assert_eq!(
        json!(client.read_resource("t://1?key=k").await.unwrap()),
        contents
    );
    assert_contains(
        client.read_resource("t://2").await.unwrap_err(),
        "the nearest match is",
    );
    assert_eq!(
        json!(
            client
                .get_prompt("triage", json!({"id": "1"}))
                .await
                .unwrap()
        ),
        prompt
    );
    assert_contains(
        client
            .get_prompt("triage", json!({"id": "2"}))
            .await
            .unwrap_err(),
        "differs in `id`",
    );
    for (prefix, expected) in [("1", &["10"][..]), ("2", &[])] {
        completion["argument"]["value"] = prefix.into();
        let result = client
            .complete(&serde_json::from_value(completion.clone()).unwrap())
            .await;
        assert_eq!(result.unwrap().completion.values, expected);
    }
}

#[tokio::test]
async fn pairs_batches_and_resumed_streams() {
    let format_call = |id: u64| json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": {"name": "poll"}});
    let format_reply = |id, text| format_response(id, json!({"result": build_text_result(text)}));
    let mut stdio = Recording::new("stdio");
    stdio.add_event(
        Some(0),
        "request",
        json!({"body": json!([format_call(1), format_call(2)]).to_string()}),
    );
    for line in [
        "a log line".to_owned(),
        format_reply(2, "2"),
        format_reply(1, "1"),
    ] {
        stdio.add_event(None, "line", line.into());
    }
    let mut http = Recording::new("http");
    let build_head = |method, headers| json!({"method": method, "headers": headers});
    for (exchange, session) in [(0, "a"), (1, "b")] {
        let head = build_head("POST", json!([["mcp-session-id", session]]));
        http.add_event(
            Some(exchange),
            "request",
            json!({"head": head, "body": format_call(1).to_string()}),
        );
        http.add_event(Some(exchange), "sse", json!({"id": "0", "data": ""}));
    }
    for (exchange, session, text) in [(2, "b", "4"), (3, "a", "3")] {
        let head = build_head(
            "GET",
            json!([["mcp-session-id", session], ["last-event-id", "0"]]),
        );
        http.add_event(Some(exchange), "request", json!({"head": head}));
        http.add_event(
            Some(exchange),
            "sse",
            json!({"data": format_reply(1, text)}),
        );
    }
    let truncated = http.text + r#"{"connection":"c","exch"#;
    let files = MockFiles::new(&[("stdio.log", &stdio.text), ("http.jsonl", &truncated)]);
    assert_contains(
        files.load_mock().unwrap().warnings().concat(),
        "skipped 1 incomplete line",
    );
    let running = files.start_mock().await;
    let client = connect_client(&running, Revision::LATEST).await;
    assert_eq!(poll_status(&client, 4).await, ["1", "2", "3", "4"]);
}

#[tokio::test]
async fn later_listing_replaces_a_definition_and_other_errors_keep_their_code() {
    let mut recording = Recording::new("http");
    recording.add_result(
        "initialize",
        json!({}),
        json!({"protocolVersion": "2025-11-25"}),
    );
    let tool = json!({"name": "t", "inputSchema": {"type": "object"}});
    let mut earlier = tool.clone();
    earlier["annotations"] = json!({"readOnlyHint": true});
    for listed in [earlier, tool.clone()] {
        recording.add_result("tools/list", json!({}), json!({"tools": [listed]}));
    }
    let failure = json!({"content": [], "isError": true});
    recording.add_result("tools/call", json!({"name": "unknown"}), failure);
    let error = json!({"error": {"code": -32602, "message": "page must be a number"}});
    recording.add_exchange("resources/read", json!({"uri": "t://x"}), 200, error);
    let running = recording.write_file().start_mock().await;
    let client = connect_client(&running, Revision::LATEST_WITH_HANDSHAKE).await;
    assert_eq!(json!(client.list_tools().await.unwrap()), json!([tool]));
    let error = client.read_resource("t://x").await.unwrap_err();
    assert_eq!(error.rpc_error().unwrap().code, -32602);
}
