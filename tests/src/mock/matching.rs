//! Tests which recorded call a request matches.

use shared_protocol::RawJson;

use super::*;

/// Asserts that each of `cases` gets the response with its text, or no response.
async fn check_matches(recording: &Recording, ignored: &[&str], cases: &[(&str, Option<&str>)]) {
    let mut options = Options::default();
    options.ignored_arguments = ignored.iter().map(|text| text.parse().unwrap()).collect();
    let mock = Mock::from_files(&recording.write_file().paths, &options).unwrap();
    let running = mock.create_builder().build().start().await.unwrap();
    let client = connect_client(&running, Revision::LATEST).await;
    for (arguments, expected) in cases {
        let outcome = call_tool(&client, "find", arguments.parse::<RawJson>().unwrap()).await;
        assert_eq!(
            outcome.as_deref().ok(),
            *expected,
            "{arguments}: {outcome:?}"
        );
    }
}

#[tokio::test]
async fn matches_canonical_arguments() {
    let mut recording = Recording::new("http");
    recording.add_call(
        "find",
        r#"{"b": [1.0, {"y": 1, "x": "\u00e9"}], "a": 1e2}"#,
        "nested",
    );
    recording.add_call("find", r#"{"id": 12345678901234567890123}"#, "large");
    recording.add_call("find", "null", "none");
    let cases = [
        (r#"{"a":100,"b":[1,{"x":"é","y":1}]}"#, Some("nested")),
        (r#"{"a":"100","b":[1,{"x":"é","y":1}]}"#, None),
        (r#"{"a":100,"b":[{"x":"é","y":1},1]}"#, None),
        (r#"{"id":12345678901234567890123}"#, Some("large")),
        (r#"{"id":12345678901234567890124}"#, None),
        ("{}", Some("none")),
        (r#"{"id":null}"#, None),
    ];
    check_matches(&recording, &[], &cases).await;
}

#[tokio::test]
async fn ignores_volatile_arguments() {
    let mut recording = Recording::new("http");
    let arguments = json!({"q": "a", "nonce": 1, "a.b": 1, "rows": [{"at": 1, "n": 1}]});
    recording.add_call("find", arguments, "found");
    let cases = [
        (
            r#"{"q":"a","nonce":{},"a.b":2,"rows":[{"at":9,"n":1}]}"#,
            Some("found"),
        ),
        (r#"{"q":"a","rows":[{"n":1}]}"#, Some("found")),
        (r#"{"q":"a","rows":[{"n":2}]}"#, None),
        (r#"{"q":"b","rows":[{"n":1}]}"#, None),
    ];
    check_matches(
        &recording,
        &["nonce", "find:rows.*.at", "/a.b", "other:q"],
        &cases,
    )
    .await;
}

#[tokio::test]
async fn redacted_value_matches_any() {
    let mut recording = Recording::new("http");
    recording.add_call("find", json!({"note": "***urgent***"}), "literal");
    recording.envelope["redacted"] = true.into();
    recording.add_call("find", json!({"user": "a", "auth": {"pin": "***"}}), "any");
    recording.add_call(
        "find",
        json!({"user": "a", "auth": {"pin": "known"}}),
        "exact",
    );
    recording.add_call("find", json!({"url": "db://***@host/1?key=***&é"}), "first");
    recording.add_call(
        "find",
        json!({"url": "db://***@host/2?key=***&é"}),
        "second",
    );
    let cases = [
        (r#"{"user":"a","auth":{"pin":1234}}"#, Some("any")),
        (r#"{"user":"a","auth":{"pin":"known"}}"#, Some("exact")),
        (r#"{"note":"***urgent***"}"#, Some("literal")),
        (r#"{"note":"not urgent at all"}"#, None),
        (r#"{"user":"a","auth":{}}"#, None),
        (r#"{"user":"b","auth":{"pin":1}}"#, None),
        (r#"{"url":"db://u:p@host/2?key=k&é"}"#, Some("second")),
        (r#"{"url":"db://u:p@host/3?key=k&é"}"#, None),
        (r#"{"url":"ééééé"}"#, None),
    ];
    check_matches(&recording, &[], &cases).await;
}

#[tokio::test]
async fn unmatched_call_shows_nearest_match_without_secrets() {
    let mut recording = Recording::new("http");
    for number in 0..1000 {
        recording.add_call(
            "get_ticket",
            json!({"id": format!("TKT-{number}"), "view": "full"}),
            "",
        );
    }
    let running = recording.write_file().start_mock().await;
    let client = connect_client(&running, Revision::LATEST).await;
    let error = call_tool(
        &client,
        "get_ticket",
        json!({"id": "TKT-700", "view": "short"}),
    )
    .await;
    assert_eq!(
        error.unwrap_err(),
        r#"mock: no response for the tool `get_ticket` with the arguments {"id":"TKT-700","view":"short"}; the nearest match is {"id":"TKT-700","view":"full"} (calls.jsonl:2102), which differs in `view`"#
    );
    let body = format!(
        r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{}}}"#,
        json!({"name": "get_ticket", "arguments": {"password": "hunter2-hunter2", "user": "hunter2-hunter2"}})
    );
    // The client library would redact the reply itself.
    let files = recording.write_file();
    let input = format!("{}\n{body}\n", command_line::INITIALIZE);
    let mut command =
        crate::support::build_command(crate::support::AGENT, &["mock", "--stdio", &files.paths[0]]);
    let output = crate::support::run_command(&mut command, input).await;
    for text in [output.expect_success(), &output.stderr] {
        assert!(
            text.contains("no response for") && !text.contains("hunter2"),
            "{text}"
        );
    }
    let error = client.call_tool("get_tickets", ()).await.unwrap_err();
    assert_contains(&error, "did you mean `get_ticket`?");
    assert_eq!(error.rpc_error().unwrap().code, -32602);
}
