//! Tests the mock of a snapshot.

use super::*;
use crate::support::{SERVER, run_agent};

fn format_snapshot(tools: Value) -> String {
    let snapshot = json!({
        "version": 1, "revision": "2026-07-28", "capabilities": {}, "tools": tools,
        "resources": [{"uri": "t://board", "name": "board", "mimeType": "application/json"}],
        "resourceTemplates": [{"uriTemplate": "t://files/{+path}", "name": "file"}],
        "prompts": [{"name": "triage", "arguments": [{"name": "id", "required": true}]}],
    });
    snapshot.to_string()
}

fn build_ticket_tool() -> Value {
    let id = json!({"type": "string", "pattern": "^TKT-\\d+$"});
    json!({
        "name": "get_ticket",
        "inputSchema": {"type": "object", "properties": {"id": id}, "required": ["id"]},
        "outputSchema": {"type": "object", "properties": {"id": id, "title": {"type": "string"}, "votes": {"type": "integer"}}},
    })
}

#[tokio::test]
async fn generated_results_satisfy_their_schemas() {
    let build_object = |properties: Value| {
        let required = Vec::from_iter(properties.as_object().unwrap().keys().cloned());
        json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
    };
    let formats = "uuid date date-time time duration email uri hostname ipv4 ipv6".split(' ');
    let formatted = formats.map(|format| {
        (
            format.replace('-', "_") + "_x",
            json!({"type": "string", "format": format}),
        )
    });
    let mut recursive = build_object(json!({"root": {"$ref": "#/$defs/node"}}));
    recursive["$defs"] = json!({"node": build_object(json!({
        "next": {"anyOf": [{"$ref": "#/$defs/node"}, {"type": "null"}]},
        "children": {"type": "array", "items": {"$ref": "#/$defs/node"}},
    }))});
    let schemas = [
        build_object(formatted.collect()),
        build_object(json!({
            "id": {"type": "integer", "minimum": 1000, "multipleOf": 7},
            "ratio": {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1},
            "code": {"type": "string", "pattern": "^[A-Z]{3}-\\d{4}$"},
            "path": {"type": "string", "minLength": 2, "maxLength": 3},
            "action": {"enum": ["delete", null, 3]},
            "anything": {},
            "tags": {"type": "array", "items": {"enum": ["a", "b", "c"]}, "uniqueItems": true, "minItems": 3},
            "pair": {"type": "array", "prefixItems": [{"type": "boolean"}, {"type": "null"}], "items": false},
            "counts": {"type": "object", "additionalProperties": {"type": "integer"}, "minProperties": 2},
        })),
        json!({"type": "object", "oneOf": [build_object(json!({"kind": {"const": "a"}})), build_object(json!({"n": {"type": "number"}}))]}),
        json!({"type": "array", "items": {"type": "string"}, "minItems": 5}),
        recursive,
    ];
    let tools = schemas.iter().enumerate().map(|(index, schema)| {
        json!({"name": format!("delete_{index}"), "inputSchema": {"type": "object"}, "outputSchema": schema})
    });
    let running = MockFiles::new(&[("contract.json", &format_snapshot(tools.collect()))])
        .start_mock()
        .await;
    let client = connect_client(&running, Revision::LATEST).await;
    for (index, schema) in schemas.iter().enumerate() {
        let validator = jsonschema::options()
            .should_validate_formats(true)
            .build(schema)
            .unwrap();
        for id in 0..5 {
            let result = client
                .call_tool(&format!("delete_{index}"), json!({"id": id}))
                .await
                .unwrap();
            let text = result.joined_text();
            let value = result
                .structured_content
                .expect(&text)
                .decode_value()
                .unwrap();
            assert!(validator.is_valid(&value), "{value} for {schema}");
            assert_eq!(text, value.to_string());
        }
    }
}

#[tokio::test]
async fn result_depends_only_on_seed_and_arguments() {
    let files = MockFiles::new(&[(
        "contract.json",
        &format_snapshot(json!([build_ticket_tool()])),
    )]);
    let get_ticket = async |seed, id: &str| {
        let mut options = Options::default();
        options.seed = seed;
        let builder = Mock::from_files(&files.paths, &options)
            .unwrap()
            .create_builder();
        let running = builder.build().start().await.unwrap();
        let client = connect_client(&running, Revision::LATEST).await;
        let text = call_tool(&client, "get_ticket", json!({"id": id}))
            .await
            .unwrap();
        serde_json::from_str::<Value>(&text).unwrap()
    };
    let ticket = get_ticket(0, "TKT-5").await;
    assert!(
        ticket["id"] == "TKT-5" && ticket["votes"].is_u64(),
        "{ticket}"
    );
    assert_eq!(get_ticket(0, "TKT-5").await, ticket);
    assert_ne!(get_ticket(1, "TKT-5").await["title"], ticket["title"]);
    assert_ne!(get_ticket(0, "TKT-6").await["title"], ticket["title"]);
}

#[tokio::test]
async fn generated_id_is_a_valid_argument() {
    let output_schema = json!({"type": "object", "properties": {"id": {"type": "string"}}});
    let tools =
        json!([{"name": "create_ticket", "outputSchema": output_schema}, build_ticket_tool()]);
    let running = MockFiles::new(&[("contract.json", &format_snapshot(tools))])
        .start_mock()
        .await;
    let client = connect_client(&running, Revision::LATEST).await;
    let created = client
        .call_tool("create_ticket", ())
        .await
        .unwrap()
        .structured_content;
    call_tool(&client, "get_ticket", created).await.unwrap();
}

#[tokio::test]
async fn validates_arguments_and_serves_placeholders() {
    let impossible = json!({"name": "impossible", "inputSchema": {}, "outputSchema": {"not": {}}});
    let tools = json!([build_ticket_tool(), {"name": "plain"}, impossible]);
    let running = MockFiles::new(&[("contract.json", &format_snapshot(tools))])
        .start_mock()
        .await;
    let client = connect_client(&running, Revision::LATEST).await;
    let error = call_tool(&client, "get_ticket", json!({"id": "5"}))
        .await
        .unwrap_err();
    assert_contains(error, "invalid arguments: `id` does not match");
    assert_eq!(
        call_tool(&client, "plain", ()).await.unwrap(),
        "Mock response of the tool `plain`"
    );
    assert_contains(
        call_tool(&client, "impossible", ()).await.unwrap_err(),
        "cannot generate a result",
    );
    let board = client
        .read_resource("t://board")
        .await
        .unwrap()
        .contents
        .remove(0);
    serde_json::from_str::<Value>(&board.text.unwrap()).unwrap();
    assert_eq!(
        client
            .read_resource("t://files/a/b")
            .await
            .unwrap()
            .contents[0]
            .uri,
        "t://files/a/b"
    );
    assert_contains(
        client.read_resource("t://other").await.unwrap_err(),
        "no response for the resource",
    );
    assert_eq!(
        client
            .get_prompt("triage", json!({"id": "1"}))
            .await
            .unwrap()
            .messages
            .len(),
        1
    );
    assert_contains(
        client.get_prompt("triage", ()).await.unwrap_err(),
        "`id` is required",
    );

    let client = connect_client(&running, Revision::V2025_06_18).await;
    let error = client.call_tool("get_ticket", ()).await.unwrap_err();
    assert_eq!(error.rpc_error().unwrap().code, -32602);
}

#[tokio::test]
async fn recorded_item_gets_no_generated_result() {
    let mut recording = Recording::new("http");
    recording.add_call("get_ticket", json!({"id": "TKT-1"}), "recorded");
    recording.add_result(
        "resources/read",
        json!({"uri": "t://files/a"}),
        json!({"contents": []}),
    );
    let snapshot = format_snapshot(json!([build_ticket_tool()]));
    let files = MockFiles::new(&[
        ("calls.jsonl", &recording.text),
        ("contract.json", &snapshot),
    ]);
    assert_contains(
        files.load_mock().unwrap().warnings().concat(),
        "violates its outputSchema",
    );
    let running = files.start_mock().await;
    let client = connect_client(&running, Revision::LATEST).await;
    assert_eq!(
        call_tool(&client, "get_ticket", json!({"id": "TKT-1"}))
            .await
            .unwrap(),
        "recorded"
    );
    assert_contains(
        call_tool(&client, "get_ticket", json!({"id": "TKT-2"}))
            .await
            .unwrap_err(),
        "nearest match",
    );
    assert_contains(
        client.read_resource("t://files/b").await.unwrap_err(),
        "nearest match",
    );
    client.read_resource("t://board").await.unwrap();
}

#[tokio::test]
async fn mock_of_a_snapshot_has_the_same_contract_and_conforms() {
    for flags in [&["--fixtures"][..], &[]] {
        let original = run_agent(&[&["snapshot", "--", SERVER, "--stdio"], flags].concat()).await;
        let files = MockFiles::new(&[("contract.json", original.expect_success())]);
        let running = files.start_mock().await;
        assert_eq!(
            run_agent(&["snapshot", running.url()]).await.parse_json(),
            original.parse_json()
        );
        if flags.is_empty() {
            run_agent(&["check", running.url()]).await.expect_success();
        }
    }
}
