//! `--arguments`, `--require-called` and `--call` on the command line.

use super::*;
use crate::support::{CommandOutput, run_agent};

/// Runs `check` in one revision, with `arguments` as the content of the `--arguments` file.
async fn run_check(mock: &MockServer, arguments: &[u8], flags: &[&str]) -> CommandOutput {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, arguments).unwrap();
    let (url, path) = (
        mock.server.target.to_string(),
        file.path().to_str().unwrap(),
    );
    let common = [
        "check",
        &url,
        "--revision",
        "2026-07-28",
        "--format",
        "json",
        "--arguments",
        path,
    ];
    run_agent(&[&common, flags].concat()).await
}

#[tokio::test]
async fn requires_a_success_even_if_no_selected_check_calls_tools() {
    let mock = MockServer::start(list_ticket_tools(), Layers::default()).await;
    for (glob, expected_code) in [("get_t*", 0), ("get_*", 1), ("delete_ticket", 1)] {
        let output = run_check(
            &mock,
            b"{}",
            &["--only", "lifecycle/opens", "--require-called", glob],
        )
        .await;
        assert_eq!(output.code, expected_code, "{glob}: {output:#?}");
    }
}

#[tokio::test]
async fn rejects_a_glob_or_arguments_that_fit_no_tool() {
    let mock = MockServer::start(list_ticket_tools(), Layers::default()).await;
    for (arguments, flags, expected) in [
        (
            "{}",
            &["--call", "delete_tiket"][..],
            "`delete_tiket` matches no tool; did you mean `delete_ticket`?",
        ),
        (
            "{}",
            &["--require-called", "zzz*"],
            "`zzz*` matches no tool; choose from delete_ticket, get_backup",
        ),
        (
            r#"{"get_tiket": {}}"#,
            &[],
            "no tool is named `get_tiket`; did you mean `get_ticket`?",
        ),
        (
            r#"{"get_ticket": [{}, {"id": 7}]}"#,
            &[],
            r#"`id` is not of type "string""#,
        ),
        (
            r#"{"get_ticket": "T7"}"#,
            &[],
            "the arguments of `get_ticket` must be an object",
        ),
        ("[]", &[], "expected an object that maps tool names"),
        ("{\n\"a\" 1}", &[], "line 2"),
    ] {
        let flags = [flags, &["--only", "lifecycle/opens"]].concat();
        run_check(&mock, arguments.as_bytes(), &flags)
            .await
            .assert_fails(2, expected);
    }
    assert_eq!(mock.calls.count_calls(), 0);
}

#[tokio::test]
async fn completes_supplied_arguments_and_masks_their_secrets() {
    let properties = json!({"api_key": {"type": "string"}, "pin": {"type": "string", "format": "password"}, "mode": {"const": "fast"}});
    let tools: [MockTool; 2] = [
        (define_tool("look", true, properties), |arguments| {
            build_error(&format!(
                "Rejected {} {}",
                arguments["api_key"], arguments["pin"]
            ))
        }),
        (define_tool("write", false, json!({})), |_| {
            build_text("Done")
        }),
    ];
    let mock = MockServer::start(tools, Layers::default()).await;
    let text = "\u{feff}// Comment\r\n{\"look\": [{\"api_key\": \"two words\", \"pin\": \"swordfish\",}], \"write\": {}}";
    let utf16 = Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    let output = run_check(&mock, &utf16, &["--only", "tools"]).await;
    assert_eq!(
        mock.list_arguments("look")[0],
        json!({"api_key": "two words", "pin": "swordfish", "mode": "fast"})
    );
    assert!(mock.list_arguments("write").is_empty());
    assert!(
        !output.stdout.contains("two words") && !output.stdout.contains("swordfish"),
        "{output:#?}"
    );
    assert!(
        output.stdout.contains("Rejected")
            && output
                .stdout
                .contains("supplying arguments does not permit"),
        "{output:#?}"
    );
}

#[tokio::test]
async fn call_gives_no_syntax_hint_for_a_missing_file() {
    let output = run_agent(&["call", "wf_arithmetic_add", "@no-such-file.json"]).await;
    output.assert_fails(2, "cannot read no-such-file.json");
    assert!(!output.stderr.contains("help"), "{output:#?}");
}
