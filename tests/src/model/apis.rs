//! A well-behaved model, on each API and in each tool mode.

use serde_json::{Value, json};

use super::mock_model::*;
use super::mock_tools::{MockTools, create_tool};
use crate::support::run_command;

const MODES: [&str; 2] = ["wrapper", "native"];

#[track_caller]
fn assert_correct_answer(answer: &Value) {
    let steps = json!([
        {"tool": MULTIPLY, "arguments": {"number1": 50, "number2": 25}, "result": 1250},
        {"tool": ADD, "arguments": {"number1": 10, "number2": 1250}, "result": 1260},
    ]);
    assert_eq!(
        *answer,
        json!({"result": 1260, "exact": "1260", "verified": true, "steps": steps})
    );
}

#[tokio::test]
async fn solve_returns_1260_on_every_api_and_mode() {
    for api in APIS {
        for mode in MODES {
            let model = MockModel::start(api, create_correct_turns(mode)).await;
            assert_correct_answer(
                &model
                    .run_solve(TASK, &["--tool-mode", mode, "--json"])
                    .await
                    .parse_json(),
            );
            assert_eq!(model.get_tool_results().await, ["1250", "1260"]);
        }
    }
}

#[tokio::test]
async fn trigger_returns_1260_on_every_api_and_mode() {
    for api in APIS {
        for mode in MODES {
            let model = MockModel::start(api, create_correct_turns(mode)).await;
            let (status, answer) = model.invoke_trigger(TASK, &["--tool-mode", mode]).await;
            assert_eq!(status, 200, "{answer}");
            assert_correct_answer(&answer);
        }
    }
}

/// The snapshots show that the assistant's turn is sent back unchanged, with no default sampling options.
#[tokio::test]
async fn requests_match_the_format_of_each_api() {
    let tools = MockTools::start([create_tool("notes.read", true)]).await;
    for api in APIS {
        let turns = [
            create_wrapper_turn("notes.read", r#"{"n":"7"}"#),
            create_call_turn("notes_read", json!({"n": "7"})),
        ];
        for (mode, turn) in MODES.into_iter().zip(turns) {
            let model = MockModel::start(api, [turn, create_text_turn("Milk.")]).await;
            let flags = ["--tool-mode", mode, "--server", &tools.url];
            assert_eq!(
                model
                    .run_solve("Read note 7", &flags)
                    .await
                    .expect_success(),
                "Milk.\n"
            );
            insta::assert_json_snapshot!(format!("{api}_{mode}"), model.get_last_request().await);
        }
    }
    assert_eq!(tools.get_called_tools(), ["notes.read"; 6]);
}

#[tokio::test]
async fn sends_configured_sampling_options() {
    for (api, limit) in APIS
        .into_iter()
        .zip(["max_tokens", "max_output_tokens", "max_tokens"])
    {
        let model = MockModel::start(api, [create_text_turn("1260")]).await;
        model
            .run_solve(TASK, &["--max-tokens", "99", "--temperature", "0.5"])
            .await
            .expect_success();
        let request = model.get_last_request().await;
        assert_eq!(
            (&request[limit], &request["temperature"]),
            (&json!(99), &json!(0.5))
        );
    }
}

#[tokio::test]
async fn trace_shows_turns_calls_and_tokens_but_no_reasoning() {
    for api in APIS {
        let model = MockModel::start(api, create_correct_turns("wrapper")).await;
        let finished = model.run_solve(TASK, &["--trace"]).await;
        assert_eq!(finished.expect_success(), "1260\n");
        for expected in ["turn 3", MULTIPLY, "321", "45"] {
            assert!(
                finished.stderr.contains(expected),
                "{expected}: {finished:#?}"
            );
        }
        assert!(!finished.stderr.contains("PRIVATE"));
    }
}

#[tokio::test]
async fn runs_parallel_calls_concurrently_and_returns_each_result() {
    let tools = MockTools::start([create_tool("barrier", true)]).await;
    for api in APIS {
        let calls = create_parallel_turn(&[
            ("barrier", r#"{"n":1}"#),
            ("missing", "{}"),
            ("barrier", r#"{"n":2}"#),
        ]);
        let model = MockModel::start(api, [calls, create_text_turn("Done.")]).await;
        model
            .run_solve("Run both", &["--server", &tools.url])
            .await
            .expect_success();
        let unknown = r#"Error: there is no tool named "missing". The nearest names are: barrier"#;
        assert_eq!(
            model.get_tool_results().await,
            [r#"{"n":1}"#, unknown, r#"{"n":2}"#]
        );
    }
}

#[tokio::test]
async fn routes_duplicate_tool_names_to_their_own_servers() {
    let first = MockTools::start([create_tool("read", true)]).await;
    let second = MockTools::start([create_tool("read", true)]).await;
    let flags = [
        "--tool-mode",
        "native",
        "--server",
        &first.url,
        "--server",
        &second.url,
    ];
    let listing_model = MockModel::start("responses", [create_text_turn("Nothing.")]).await;
    listing_model
        .run_solve("Look", &flags)
        .await
        .expect_success();
    let definitions = listing_model.get_last_request().await["tools"].take();
    assert_ne!(definitions[0]["name"], definitions[1]["name"]);

    let turn = create_call_turn(definitions[1]["name"].as_str().unwrap(), json!({}));
    let model = MockModel::start("responses", [turn, create_text_turn("Read.")]).await;
    model.run_solve("Read", &flags).await.expect_success();
    assert_eq!(
        (first.get_called_tools(), second.get_called_tools()),
        (vec![], vec!["read".to_owned()])
    );
}

#[tokio::test]
async fn starts_a_new_conversation_for_each_input_line() {
    let model = MockModel::start("chat", [create_text_turn("4")]).await;
    let finished = run_command(&mut model.create_command(&["solve", "-"]), "2 + 2\n2 * 2\n").await;
    assert_eq!(finished.expect_success(), "4\n4\n");
    assert_eq!(
        model.get_last_request().await["messages"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
}

#[tokio::test]
async fn sends_embedded_text_and_placeholders_for_other_blocks() {
    let tools = MockTools::start([create_tool("attach", true)]).await;
    let model = MockModel::start(
        "chat",
        [
            create_wrapper_turn("attach", "{}"),
            create_text_turn("Milk."),
        ],
    )
    .await;
    model
        .run_solve("Read", &["--server", &tools.url])
        .await
        .expect_success();
    assert_eq!(
        model.get_tool_results().await,
        ["Milk.\n[link to note:2]\n[image/png]"]
    );
}
