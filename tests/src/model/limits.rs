//! Limits on turns, time, repeated calls, and the sizes of results and catalogs.

use std::time::Duration;

use serde_json::json;
use wiremock::ResponseTemplate;

use super::mock_model::*;
use super::mock_tools::{MockTools, create_tool};
use crate::support::run_command;

#[tokio::test]
async fn enforces_max_turns() {
    let turns =
        (0..30).map(|n| create_wrapper_turn(ADD, &json!({"number1": n, "number2": 1}).to_string()));
    let model = MockModel::start("chat", turns.collect::<Vec<_>>()).await;
    model
        .run_solve(TASK, &[])
        .await
        .assert_fails(1, "limit of 25 turns");
    assert_eq!(model.get_requests().await.len(), 25);
    model
        .run_solve(TASK, &["--max-turns", "2"])
        .await
        .assert_fails(1, "limit of 2 turns");
    assert_eq!(model.get_requests().await.len(), 27);
}

#[tokio::test]
async fn enforces_max_time() {
    let delayed_response = ResponseTemplate::new(200).set_delay(Duration::from_secs(3600));
    let model = MockModel::start("chat", [Turn::Http(delayed_response)]).await;
    let flags = ["--max-time", "50ms"];
    model
        .run_solve(TASK, &flags)
        .await
        .assert_fails(3, "limit of 50ms");
    assert_eq!(model.invoke_trigger(TASK, &flags).await.0, 504);

    let lines = run_command(
        model.create_command(&["solve", "-"]).args(flags),
        "1 + 1\n2 + 2\n",
    )
    .await;
    lines.assert_fails(3, "line 2: the model returned no final answer");
    assert_eq!(lines.stdout, "\n\n");
}

#[tokio::test]
async fn stops_after_three_identical_turns() {
    let (valid, unknown) = (
        create_wrapper_turn(ADD, r#"{"number1":1,"number2":1}"#),
        create_wrapper_turn("sum", "{}"),
    );
    for cycle in [
        vec![valid.clone()],
        vec![unknown.clone()],
        vec![valid, unknown],
    ] {
        let model = MockModel::start("chat", [&cycle[..]; 5].concat()).await;
        model
            .run_solve(TASK, &[])
            .await
            .assert_fails(1, "repeated the same call");
        assert_eq!(model.get_requests().await.len(), 2 * cycle.len() + 1);
    }
}

#[tokio::test]
async fn truncates_a_long_result_at_a_character_boundary_only_for_the_model() {
    let tools = MockTools::start([create_tool("echo", true)]).await;
    let arguments = json!({"text": "é".repeat(100)}).to_string();
    let model = MockModel::start(
        "chat",
        [
            create_wrapper_turn("echo", &arguments),
            create_text_turn("Long."),
        ],
    )
    .await;
    let flags = ["--server", &tools.url, "--max-result-bytes", "14", "--json"];
    assert_eq!(
        model.run_solve("Echo", &flags).await.parse_json()["steps"][0]["result"],
        arguments
    );
    assert_eq!(
        model.get_tool_results().await,
        [r#"{"text":"éé… [198 more bytes were cut]"#]
    );
}

#[tokio::test]
async fn accepts_1000_tools_in_wrapper_mode_and_rejects_them_in_native_mode() {
    let tools = MockTools::start((0..1000).map(|n| create_tool(&format!("tool_{n}"), true))).await;
    let model = MockModel::start(
        "chat",
        [
            create_wrapper_turn("tool_999", "{}"),
            create_text_turn("Done."),
        ],
    )
    .await;
    let native = model
        .run_solve("Go", &["--server", &tools.url, "--tool-mode", "native"])
        .await;
    native.assert_fails(2, "1000 tools, which exceeds the limit of 128");
    assert_eq!(
        model
            .run_solve("Go", &["--server", &tools.url])
            .await
            .expect_success(),
        "Done.\n"
    );
    assert_eq!(tools.get_called_tools(), ["tool_999"]);
    assert!(
        model.get_last_request().await["messages"][0]
            .to_string()
            .contains("tool_500")
    );
}

#[tokio::test]
async fn rejects_an_oversized_catalog_before_any_request() {
    let mut large_tool = create_tool("large", true);
    large_tool["description"] = "word ".repeat(300_000).into();
    let tools = MockTools::start([large_tool]).await;
    let model = MockModel::start("chat", [create_text_turn("Done.")]).await;
    model
        .run_solve("Go", &["--server", &tools.url])
        .await
        .assert_fails(2, "limit of 1 MiB");
    assert!(model.get_requests().await.is_empty());
}
