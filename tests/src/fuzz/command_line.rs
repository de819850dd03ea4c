//! Seeds, baselines, replays and test files.

use super::*;

/// `get_total` fails for an empty list until `fix` is called.
fn list_tools() -> [MockTool; 2] {
    let values = json!({"values": {"type": "array", "items": {"type": "number"}}, "label?": {"type": "string"}});
    [
        (
            define_reader("get_total", values),
            |arguments, state| match arguments["values"] == json!([]) && state["is_fixed"] != true {
                true => build_error("Reduce of empty array with no initial value"),
                false => build_text("1"),
            },
        ),
        (
            define_tool("fix", "idempotentHint", json!({})),
            |_, state| {
                state["is_fixed"] = true.into();
                build_text("ok")
            },
        ),
    ]
}

#[tokio::test]
async fn sends_the_same_calls_for_the_same_seed() {
    let mut runs = Vec::new();
    for seed in ["7", "7", "8"] {
        let server = MockServer::start(list_tools()).await;
        server.run_fuzz(&["--seed", seed, "--cases", "150"]).await;
        runs.push(server.list_arguments("get_total"));
    }
    assert!(runs[0] == runs[1] && runs[0] != runs[2]);
}

#[tokio::test]
async fn replay_baseline_and_test_file_follow_a_fix() {
    let (server, directory) = (
        MockServer::start(list_tools()).await,
        tempfile::tempdir().unwrap(),
    );
    let [baseline, tests] = ["baseline.json", "tests.yaml"]
        .map(|name| directory.path().join(name).display().to_string());
    let url = server.running.url();
    let check = list_failures(&server.run_fuzz(&["--write-tests", &tests]).await).remove(0);
    server
        .run_fuzz(&["--write-tests", &tests])
        .await
        .assert_fails(2, "exists already");
    server
        .run_fuzz(&["--baseline", &baseline, "--update-baseline"])
        .await
        .expect_success();
    let get_exit_codes = async || {
        let replay = run_reproduce_command(&check).await;
        let test = run_agent(&["test", &tests, "--server", url]).await;
        [
            replay.code,
            test.code,
            server
                .run_fuzz(&["--baseline", &baseline, "--cases", "200"])
                .await
                .code,
        ]
    };
    assert_eq!(get_exit_codes().await, [1, 1, 0]);
    run_agent(&["call", "fix", "--server", url])
        .await
        .expect_success();
    // The baseline's entry is now stale.
    assert_eq!(get_exit_codes().await, [0, 0, 1]);
    // A smaller budget is no evidence of that.
    server
        .run_fuzz(&["--baseline", &baseline])
        .await
        .expect_success();
}

#[tokio::test]
async fn rejects_invalid_input_and_an_unreachable_server() {
    let server = MockServer::start(list_tools()).await;
    server
        .run_fuzz(&["--cases", "0"])
        .await
        .assert_fails(2, "--cases");
    server
        .run_fuzz(&["--replay", r#"{"rule": "x", "steps": []}"#])
        .await
        .assert_fails(2, "no rule has the id");
    let write = r#"{"rule": "behavior/exception", "steps": [{"call": "fix", "arguments": {}}]}"#;
    assert_ne!(server.run_fuzz(&["--replay", write]).await.code, 0);
    assert!(server.list_arguments("fix").is_empty());
    run_agent(&["fuzz", "mcp-no-such-program"])
        .await
        .assert_fails(3, "mcp-no-such-program");
}
