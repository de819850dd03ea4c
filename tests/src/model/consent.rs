//! A tool that is not read-only runs only with consent.

use std::sync::{Arc, Mutex};

use futures_util::FutureExt;
use mcp_agent_client::agent::Agent;
use mcp_agent_client::agent::model::{Consent, ConsentPrompt, Endpoint, Model, ModelOptions};
use mcp_agent_client::client::Client;

use super::mock_model::*;
use super::mock_tools::{MockTools, create_tool};
use crate::support::run_command;

async fn start_note_tools() -> MockTools {
    let mut unannotated = create_tool("sync", false);
    unannotated.as_object_mut().unwrap().remove("annotations");
    MockTools::start([
        create_tool("read", true),
        create_tool("write_note", false),
        unannotated,
    ])
    .await
}

#[tokio::test]
async fn without_a_terminal_fails_with_the_allow_flag_and_runs_no_tool() {
    let tools = start_note_tools().await;
    for name in ["write_note", "sync"] {
        let model = MockModel::start(
            "chat",
            [create_parallel_turn(&[("read", "{}"), (name, "{}")])],
        )
        .await;
        let (flags, flag) = (
            ["--server", &tools.url, "--allow", "write"],
            format!("--allow {name}"),
        );
        model
            .run_solve("Write", &flags)
            .await
            .assert_fails(1, &flag);
        let mut command = model.create_command(&["solve", "-", "--json"]);
        let line = run_command(command.args(flags), "Write\n")
            .await
            .parse_json();
        assert!(line["error"].to_string().contains(&flag), "{line}");
        let (status, problem) = model.invoke_trigger("Write", &flags).await;
        assert!(
            status == 502 && problem.to_string().contains(&flag),
            "{status} {problem}"
        );
    }
    assert!(tools.get_called_tools().is_empty());
}

#[tokio::test]
async fn runs_tools_that_match_an_allow_pattern() {
    let tools = start_note_tools().await;
    let turns = [
        create_wrapper_turn("write_note", "{}"),
        create_wrapper_turn("sync", "{}"),
        create_text_turn("Done."),
    ];
    let model = MockModel::start("chat", turns).await;
    model
        .run_solve(
            "Write",
            &[
                "--server", &tools.url, "--allow", "write_*", "--allow", "sync",
            ],
        )
        .await
        .expect_success();
    assert_eq!(tools.get_called_tools(), ["write_note", "sync"]);
}

#[tokio::test]
async fn prompts_with_the_converted_arguments_and_skips_a_declined_call() {
    let tools = start_note_tools().await;
    let calls = create_parallel_turn(&[
        ("read", "{}"),
        ("write_note", r#"{"n": "1"}"#),
        ("sync", "{}"),
    ]);
    let mock = MockModel::start("chat", [calls, create_text_turn("Partly done.")]).await;

    let prompts = Arc::new(Mutex::new(Vec::new()));
    let recorded_prompts = prompts.clone();
    let prompt: ConsentPrompt = Arc::new(move |tool, arguments| {
        recorded_prompts
            .lock()
            .unwrap()
            .push(format!("{tool} {arguments}"));
        std::future::ready(tool == "write_note").boxed()
    });
    let mut options = ModelOptions::default();
    options.consent = Consent::new(&["other"], Some(prompt));
    let endpoint = Endpoint::new(&mock.base_url(), None).unwrap();
    let model = Model::new("scripted", endpoint, None, options).unwrap();
    let agent = Agent::new([Client::builder(tools.url.parse().unwrap())]).with_model(model);

    assert_eq!(
        agent.solve("Write").await.unwrap().to_string(),
        "Partly done."
    );
    assert_eq!(
        *prompts.lock().unwrap(),
        [r#"write_note {"n":1}"#, "sync {}"]
    );
    assert_eq!(tools.get_called_tools().len(), 2);
    assert!(mock.get_tool_results().await[2].contains("the user declined"));
}
