use serde_json::json;

use crate::support::{AGENT, SERVER, ServerProcess, build_command, run_agent, run_command};

#[tokio::test]
async fn runs_every_command_on_each_transport_and_revision() {
    let server = ServerProcess::start_server(&["--fixtures"]).await;
    let sse = server.url.replace("/api/mcp", "/sse");
    let stdio = format!("'{SERVER}' --stdio --fixtures");
    for (target, revision) in [
        (&server.url, "2026-07-28"),
        (&server.url, "2025-06-18"),
        (&sse, "2024-11-05"),
        (&stdio, "2025-11-25"),
    ] {
        let run_agent = async |words: &str| {
            let mut agent = build_command(AGENT, &words.split(' ').collect::<Vec<_>>());
            run_command(agent.args(["--server", target, "--revision", revision]), "").await
        };
        assert_eq!(
            run_agent("info --json").await.parse_json()["protocolVersion"],
            revision
        );
        assert!(
            run_agent("tools")
                .await
                .expect_success()
                .contains("test_simple_text")
        );
        assert_eq!(
            run_agent("call wf_arithmetic_add number1=0.1 number2=0.2")
                .await
                .expect_success(),
            "0.3\n"
        );
        let resources = run_agent("resources").await;
        assert!(resources.expect_success().contains("test://squares/100"));
        assert!(
            resources
                .expect_success()
                .contains("test://template/{id}/data")
        );
        assert_eq!(
            run_agent("read test://squares/12").await.expect_success(),
            "144\n"
        );
        assert!(
            run_agent("prompts")
                .await
                .expect_success()
                .contains("The second value")
        );
        assert_eq!(
            run_agent("prompt test_prompt_with_arguments arg1=1 arg2=a=b")
                .await
                .expect_success(),
            "user\n  Prompt with arguments: arg1='1', arg2='a=b'\n"
        );
    }
}

#[tokio::test]
async fn json_output_matches_server_result() {
    let server = ServerProcess::start_server(&["--fixtures"]).await;
    for (words, pointer, expected) in [
        ("tools", "/tools/0/inputSchema/type", json!("object")),
        ("tools test_sleep", "/name", json!("test_sleep")),
        (
            "call wf_arithmetic_divide number1=1 number2=3",
            "/structuredContent/exact",
            json!("1/3"),
        ),
        ("resources", "/resourceTemplates/0/name", json!("record")),
        ("read test://squares/3", "/contents/0/text", json!("9")),
        (
            "prompts",
            "/prompts/0/name",
            json!("test_input_required_result_prompt"),
        ),
        (
            "prompt test_simple_prompt",
            "/messages/0/role",
            json!("user"),
        ),
    ] {
        let args: Vec<_> = words
            .split(' ')
            .chain(["--json", "-s", &server.url])
            .collect();
        let finished = run_agent(&args).await;
        assert_eq!(finished.expect_success().lines().count(), 1);
        assert_eq!(
            finished.parse_json().pointer(pointer),
            Some(&expected),
            "{words}"
        );
    }
}

#[tokio::test]
async fn preserves_number_precision_in_every_argument_form() {
    let object = r#"{"number1": 123456789012345678901234567890, "number2": 1}"#;
    let utf16: Vec<u8> = format!("\u{feff}{object}\r\n")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, &utf16).unwrap();
    let at_file = format!("@{}", file.path().display());
    let forms: [&[&str]; 4] = [
        &["number1=123456789012345678901234567890", "number2=1"],
        &[object],
        &[&at_file],
        &["-"],
    ];
    for form in forms {
        let finished = run_command(
            build_command(AGENT, &["call", "wf_arithmetic_add"]).args(form),
            &utf16,
        )
        .await;
        assert_eq!(
            finished.expect_success(),
            "123456789012345678901234567891\n"
        );
    }
}

#[tokio::test]
async fn reports_errors_on_stderr_with_empty_stdout() {
    let server = ServerProcess::start_server(&["--fixtures"]).await;
    for (words, code, reason) in [
        ("call add", 2, "did you mean `wf_arithmetic_add`?"),
        (
            "call wf_arithmetic_add number1=1 numbr2=2",
            2,
            "did you mean `number2`?",
        ),
        (
            "call wf_arithmetic_add number1=1",
            2,
            "missing required argument: number2",
        ),
        ("call wf_arithmetic_add {", 2, "not a JSON object"),
        (
            "call wf_arithmetic_add @missing.json",
            2,
            "cannot read missing.json",
        ),
        ("call wf_arithmetic_divide number1=1 number2=0", 1, "zero"),
        (
            "read test://static-txt",
            1,
            "did you mean `test://static-text`?",
        ),
        (
            "prompt test_simple_promt",
            2,
            "did you mean `test_simple_prompt`?",
        ),
        (
            "prompt test_prompt_with_arguments arg1=x",
            2,
            "missing required argument: arg2",
        ),
    ] {
        let args: Vec<_> = words.split(' ').chain(["-s", &server.url]).collect();
        let finished = run_agent(&args).await;
        finished.assert_fails(code, reason);
        assert_eq!(finished.stdout, "");
    }
    let failed = run_agent(&["call", "test_error_handling", "--json", "-s", &server.url]).await;
    assert_eq!(
        (failed.code, &failed.parse_json()["isError"]),
        (1, &json!(true))
    );
}

#[tokio::test]
async fn lists_no_prompts_without_capability() {
    let listed = run_agent(&["prompts"]).await;
    assert_eq!(
        (listed.expect_success(), listed.stderr.as_str()),
        ("", "The server has no prompts.\n")
    );
    assert_eq!(
        run_agent(&["prompts", "--json"]).await.expect_success(),
        "{\"prompts\":[]}\n"
    );
}

#[tokio::test]
async fn rejects_positional_server_argument() {
    let url = "http://localhost:7071/api/mcp";
    let commands: [&[&str]; 4] = [
        &["info", url],
        &["tools", url],
        &["call", url, "add"],
        &["tools", "node server.js"],
    ];
    for words in commands {
        run_agent(words)
            .await
            .assert_fails(2, "must be passed with --server");
    }
}
