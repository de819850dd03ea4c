//! A reply is used only if it has a known normal stop reason.

use serde_json::{Value, json};

use super::mock_model::*;
use super::mock_tools::{MockTools, create_tool};

/// Builds a reply with the text "Paris", or with a call of `echo`.
fn build_reply(api: &str, reason: Option<&str>, has_call: bool) -> Value {
    let text = |kind: &str| json!([{"type": kind, "text": "Paris"}]);
    let message = match (api, has_call) {
        ("chat", false) => json!({"content": "Paris"}),
        ("chat", true) => {
            json!({"tool_calls": [{"id": "a", "type": "function", "function": {"name": "echo", "arguments": "{}"}}]})
        }
        ("responses", false) => json!([{"type": "message", "content": text("output_text")}]),
        ("responses", true) => {
            json!([{"type": "function_call", "call_id": "a", "name": "echo", "arguments": "{}"}])
        }
        (_, false) => text("text"),
        (_, true) => json!([{"type": "tool_use", "id": "a", "name": "echo", "input": {}}]),
    };
    match api {
        "chat" => json!({"choices": [{"message": message, "finish_reason": reason}]}),
        "responses" => json!({"output": message, "status": reason}),
        _ => json!({"content": message, "stop_reason": reason}),
    }
}

/// Asserts that the task fails, prints nothing and calls no tool.
async fn assert_reply_rejected(api: &'static str, reply: Value, exit_code: i32, message: &str) {
    let tools = MockTools::start([create_tool("echo", true)]).await;
    let model = MockModel::start(api, [create_http_turn(200, reply)]).await;
    let finished = model
        .run_solve("Look it up", &["--server", &tools.url])
        .await;
    finished.assert_fails(exit_code, message);
    assert_eq!(finished.stdout, "");
    assert!(tools.get_called_tools().is_empty(), "{message}");
}

#[tokio::test]
async fn accepts_the_normal_stop_reason_of_each_provider() {
    let chat_reasons = ["stop", "STOP", "eos", "eos_token", "end_turn", "COMPLETE"];
    let others = [("responses", "completed"), ("anthropic", "stop_sequence")];
    for (api, reason) in chat_reasons
        .map(|reason| ("chat", reason))
        .into_iter()
        .chain(others)
    {
        let model = MockModel::start(
            api,
            [create_http_turn(200, build_reply(api, Some(reason), false))],
        )
        .await;
        assert_eq!(
            model.run_solve("Look it up", &[]).await.expect_success(),
            "Paris\n"
        );
    }
}

#[tokio::test]
async fn abnormal_stop_reason_yields_no_answer_and_no_call() {
    for (api, reason) in [
        ("chat", Some("repetition")),
        ("chat", Some("unknown")),
        ("chat", Some("")),
        ("chat", None),
        ("responses", Some("cancelled")),
        ("responses", Some("incomplete")),
        ("responses", Some("in_progress")),
        ("responses", Some("queued")),
        ("responses", Some("failed")),
        ("responses", Some("unknown")),
        ("anthropic", Some("schema_enforcement_failed")),
        ("anthropic", Some("unknown")),
        ("anthropic", None),
    ] {
        let message = reason.map_or("is missing".into(), |reason| format!("is {reason:?}"));
        for has_call in [false, true] {
            assert_reply_rejected(api, build_reply(api, reason, has_call), 1, &message).await;
        }
    }
}

#[tokio::test]
async fn retries_an_aborted_reply_without_using_it() {
    let assert_retried = |has_call| {
        assert_reply_rejected(
            "chat",
            build_reply("chat", Some("abort"), has_call),
            3,
            "aborted the reply",
        )
    };
    tokio::join!(assert_retried(false), assert_retried(true));
}

#[tokio::test]
async fn rejects_a_paused_or_malformed_turn() {
    for (api, reason) in [
        ("anthropic", "pause_turn"),
        ("chat", "MALFORMED_FUNCTION_CALL"),
    ] {
        assert_reply_rejected(
            api,
            build_reply(api, Some(reason), false),
            1,
            "no valid answer",
        )
        .await;
        assert_reply_rejected(
            api,
            build_reply(api, Some(reason), true),
            1,
            "did not end normally",
        )
        .await;
    }
}

#[tokio::test]
async fn rejects_a_response_with_an_incomplete_item() {
    for has_call in [false, true] {
        let mut reply = build_reply("responses", Some("completed"), has_call);
        reply["output"][0]["status"] = json!("incomplete");
        assert_reply_rejected(
            "responses",
            reply,
            1,
            r#"`output[].status` is "incomplete""#,
        )
        .await;

        let mut reply = build_reply("responses", Some("incomplete"), has_call);
        reply["incomplete_details"] = json!({"reason": "max_messages"});
        assert_reply_rejected("responses", reply, 1, "max_messages").await;
    }

    let mut reply = build_reply("responses", None, false);
    assert_reply_rejected("responses", reply.clone(), 1, "is missing").await;
    reply["output"][0]["status"] = json!("completed");
    let model = MockModel::start("responses", [create_http_turn(200, reply)]).await;
    assert_eq!(
        model.run_solve("Look it up", &[]).await.expect_success(),
        "Paris\n"
    );
}
