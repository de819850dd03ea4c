//! Malformed model output, which the loop repairs or reports to the model.

use serde_json::{Value, json};
use wiremock::ResponseTemplate;

use super::mock_model::*;
use super::mock_tools::{MockTools, create_tool};

fn create_chat_turn(message: Value, reason: &str) -> Turn {
    create_http_turn(
        200,
        json!({"choices": [{"message": message, "finish_reason": reason}]}),
    )
}

#[tokio::test]
async fn returns_the_error_of_an_invalid_call_as_its_result() {
    let call_wrapper = |arguments| create_call_turn("InvokeMCPTools", arguments);
    let cases = [
        (
            create_wrapper_turn(ADD, r#"{"number1": 10,"#),
            "not a valid JSON object",
        ),
        (
            create_wrapper_turn(ADD, "[10, 50]"),
            "must be a JSON object",
        ),
        (
            create_wrapper_turn(ADD, r#"{"number1": 10}"#),
            r#""number2" is a required property"#,
        ),
        (
            create_wrapper_turn("add", "{}"),
            "The nearest names are: wf_arithmetic_add,",
        ),
        (
            create_wrapper_turn("InvokeMCPTools", "{}"),
            r#"no tool named "InvokeMCPTools""#,
        ),
        (
            create_call_turn("calculator", json!({})),
            r#"no tool named "calculator""#,
        ),
        (
            call_wrapper(json!({"number1": 1})),
            "missing field `mcpToolName`",
        ),
        (call_wrapper(Value::Null), "missing field `mcpToolName`"),
        (
            create_wrapper_turn("wf_arithmetic_divide", r#"{"number1":1,"number2":0}"#),
            "division by zero",
        ),
    ];
    for api in APIS {
        let turns = cases
            .iter()
            .map(|case| case.0.clone())
            .chain([create_text_turn("1260")]);
        let model = MockModel::start(api, turns.collect::<Vec<_>>()).await;
        assert_eq!(model.run_solve(TASK, &[]).await.expect_success(), "1260\n");
        let results = model.get_tool_results().await;
        assert_eq!(results.len(), cases.len());
        for (result, (_, expected)) in results.iter().zip(&cases) {
            assert!(
                result.starts_with("Error: ") && result.contains(expected),
                "{result}"
            );
        }
    }
}

#[tokio::test]
async fn accepts_unambiguous_call_variants() {
    let tools = MockTools::start([create_tool("echo", true)]).await;
    let call_wrapper = |arguments| create_call_turn("InvokeMCPTools", arguments);
    for api in APIS {
        let turns = [
            call_wrapper(json!({"mcpToolName": "echo", "mcpToolPayload": {"n": 1}})),
            call_wrapper(json!({"mcpToolName": "echo", "mcpToolPayload": null})),
            call_wrapper(json!({"mcpToolName": "echo"})),
            create_wrapper_turn("echo", ""),
            create_wrapper_turn("echo", r#"{"n": "2", "text": "3"}"#),
            create_call_turn("echo", json!({"n": 4})),
            create_text_turn("Done."),
        ];
        let model = MockModel::start(api, turns).await;
        model
            .run_solve("Echo", &["--server", &tools.url])
            .await
            .expect_success();
        let expected = [
            r#"{"n":1}"#,
            "{}",
            "{}",
            "{}",
            r#"{"n":2,"text":"3"}"#,
            r#"{"n":4}"#,
        ];
        assert_eq!(model.get_tool_results().await, expected);
    }
}

#[tokio::test]
async fn repairs_malformed_chat_calls_in_the_history() {
    let tools = MockTools::start([create_tool("echo", true)]).await;
    let call = |id: Value, arguments: Value| {
        let function = json!({"name": "echo", "arguments": arguments});
        json!({"id": id, "type": "function", "function": function})
    };
    let calls = [
        call(json!("a"), json!({"n": 1})),
        call(json!("a"), Value::Null),
        call(json!(""), json!("")),
        call(Value::Null, json!(r#"{"n": "#)),
    ];
    let parts = json!([{"type": "thinking", "text": "PRIVATE"}, {"type": "text", "text": "Done."}]);
    let turns = [
        create_chat_turn(json!({"tool_calls": calls}), "stop"),
        create_chat_turn(json!({"content": parts, "tool_calls": null}), "stop"),
    ];
    let model = MockModel::start("chat", turns).await;
    assert_eq!(
        model
            .run_solve("Echo", &["--server", &tools.url])
            .await
            .expect_success(),
        "Done.\n"
    );

    let results = model.get_tool_results().await;
    assert_eq!(results[..3], [r#"{"n":1}"#, "{}", "{}"]);
    assert!(results[3].contains("not a valid JSON object"));
    let echoed = model.get_last_request().await["messages"][2]["tool_calls"].take();
    let ids: std::collections::HashSet<_> =
        (0..4).map(|n| echoed[n]["id"].as_str().unwrap()).collect();
    assert!(ids.len() == 4 && !ids.contains(""));
    assert!((1..4).all(|n| echoed[n]["function"]["arguments"] == "{}"));
}

#[tokio::test]
async fn preserves_digits_in_object_arguments() {
    let long_number = "123456789012345678901234567890";
    let input = format!(r#"{{"number1":{long_number},"number2":0}}"#);
    let body = format!(
        r#"{{"stop_reason":"tool_use","content":[{{"type":"tool_use","id":"a","name":"{ADD}","input":{input}}}]}}"#
    );
    let turns = [
        Turn::Http(ResponseTemplate::new(200).set_body_string(body)),
        create_text_turn(long_number),
    ];
    let model = MockModel::start("anthropic", turns).await;
    model
        .run_solve(&format!("{long_number} + 0"), &["--tool-mode", "native"])
        .await
        .expect_success();
    assert_eq!(model.get_tool_results().await, [long_number]);
    assert!(String::from_utf8_lossy(&model.get_requests().await[1].body).contains(&input));
}

#[tokio::test]
async fn reprompts_when_a_call_is_announced_but_missing() {
    for first_turn in [
        create_chat_turn(json!({"content": "Let me look."}), "tool_calls"),
        create_chat_turn(
            json!({"content": "x"}),
            "function_call_filter: MALFORMED_FUNCTION_CALL",
        ),
        create_text_turn(r#"<tool_call>{"name": "look"}</tool_call>"#),
    ] {
        let model = MockModel::start("chat", [first_turn, create_text_turn("Paris.")]).await;
        assert_eq!(
            model.run_solve("Look it up", &[]).await.expect_success(),
            "Paris.\n"
        );
        assert!(
            model
                .get_last_request()
                .await
                .to_string()
                .contains("No function call arrived")
        );
    }
}

#[tokio::test]
async fn discards_calls_and_text_truncated_by_the_token_limit() {
    let tools = MockTools::start([create_tool("echo", true)]).await;
    for api in APIS {
        let calls = create_parallel_turn(&[("echo", r#"{"n":1}"#), ("echo", "{}")]);
        let turns = [calls, create_text_turn("It begins")].map(|turn| Turn::Truncated(turn.into()));
        let model = MockModel::start(api, turns).await;
        let finished = model.run_solve("Echo", &["--server", &tools.url]).await;
        finished.assert_fails(1, "truncated at the token limit");
        assert_eq!(finished.stdout, "");
        assert!(model.get_tool_results().await[1].starts_with("Error: the call was cut off"));
    }
    assert_eq!(tools.get_called_tools().len(), APIS.len());
}

#[tokio::test]
async fn reprompts_after_an_empty_reply_with_a_valid_history() {
    let empty = [
        json!({"choices": [{"message": {"role": "assistant", "content": null}, "finish_reason": "stop"}]}),
        json!({"output": [{"type": "reasoning", "id": "rs_1", "summary": []}]}),
        json!({"content": [], "stop_reason": "end_turn"}),
    ];
    for (api, empty) in APIS.into_iter().zip(empty) {
        let model = MockModel::start(
            api,
            [create_http_turn(200, empty), create_text_turn("Paris.")],
        )
        .await;
        assert_eq!(
            model.run_solve("Look it up", &[]).await.expect_success(),
            "Paris.\n"
        );
        let request = model.get_last_request().await;
        let history = request.get("messages").unwrap_or(&request["input"]);
        assert!(
            history
                .as_array()
                .unwrap()
                .iter()
                .all(|item| item["content"].is_string())
        );
    }
}

#[tokio::test]
async fn ignores_commentary_messages() {
    let message = |phase, text| {
        let content = json!([{"type": "output_text", "text": text}]);
        json!({"type": "message", "phase": phase, "content": content})
    };
    let output = [
        message("final_answer", "Paris."),
        message("commentary", "PRIVATE"),
    ];
    let model = MockModel::start(
        "responses",
        [create_http_turn(
            200,
            json!({"status": "completed", "output": output}),
        )],
    )
    .await;
    assert_eq!(
        model.run_solve("Look it up", &[]).await.expect_success(),
        "Paris.\n"
    );
}

#[tokio::test]
async fn retries_a_reply_that_the_provider_aborted() {
    let aborted = create_chat_turn(json!({"content": "Par"}), "insufficient_system_resource");
    let model = MockModel::start("chat", [aborted, create_text_turn("Paris.")]).await;
    assert_eq!(
        model.run_solve("Look it up", &[]).await.expect_success(),
        "Paris.\n"
    );
}

#[tokio::test]
async fn omits_blank_text_blocks_from_the_anthropic_history() {
    let input = json!({"number1": 1, "number2": 1});
    let call = json!({"type": "tool_use", "id": "1", "name": ADD, "input": input});
    let reply =
        json!({"content": [{"type": "text", "text": "\n\n"}, call], "stop_reason": "tool_use"});
    let model = MockModel::start(
        "anthropic",
        [create_http_turn(200, reply), create_text_turn("2")],
    )
    .await;
    model.run_solve("1 + 1", &[]).await.expect_success();
    assert_eq!(
        model.get_last_request().await["messages"][1]["content"],
        json!([call])
    );
}
