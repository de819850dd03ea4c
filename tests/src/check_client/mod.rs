//! Tests `check-client` with `mcp-agent` and with deliberately broken clients.

#[cfg(unix)]
mod apps;
#[cfg(unix)]
mod broken_clients;
#[cfg(unix)]
mod levels;
#[cfg(unix)]
mod repeats;
#[cfg(unix)]
mod stdio;
#[cfg(unix)]
mod tasks;

use std::collections::BTreeSet;

use serde_json::Value;

use crate::support::{AGENT, CommandOutput, run_agent};

const SOLVE: [&str; 5] = [AGENT, "solve", "10 + 50 * 25", "--server", "{url}"];

#[tokio::test]
async fn built_in_client_passes_every_scenario() {
    let run = run_check_client(&["--strict"], &SOLVE).await;
    run.expect_success();
    assert_eq!(
        run.parse_json()["revisions"],
        serde_json::json!(["2025-11-25", "2026-07-28"])
    );
    let listed = run_agent(&[
        "check-client",
        "--list",
        "--only",
        "scenario",
        "--skip",
        "*/task-*",
    ])
    .await;
    let passed = list_ids_with_status(&run, "pass");
    let ids = listed
        .expect_success()
        .lines()
        .filter_map(|line| line.split(' ').next());
    let unpassed_ids = Vec::from_iter(ids.filter(|id| !passed.contains(*id)));
    let expected = [
        // This needs stdio.
        "scenario/noisy-stderr",
        // `solve` opens no GET stream.
        "scenario/get-405",
        // These need stdio.
        "scenario/discover-silent",
        "scenario/discover-exits",
        // These have separate tests.
        "scenario/hang",
        "scenario/repeated-write",
    ];
    assert_eq!(unpassed_ids, expected);
}

#[tokio::test]
async fn built_in_client_times_out_and_cancels_on_hang() {
    let flags = [
        "--gives-up-after",
        "3s",
        "--only",
        "*/hang,*/timeout-cancelled",
    ];
    let client_with_timeout =
        [&SOLVE[..], &["--timeout", "3s", "--revision", "2025-11-25"]].concat();
    let run = run_check_client(&flags, &client_with_timeout).await;
    assert_eq!(
        Vec::from_iter(list_ids_with_status(&run, "pass")),
        ["client/timeout-cancelled", "scenario/hang"],
        "{run:#?}"
    );
}

#[tokio::test]
async fn checks_only_the_revisions_a_client_supports() {
    for (revision, applicable, inapplicable) in [
        (
            "2025-06-18",
            "scenario/session-expires",
            "scenario/input-required",
        ),
        (
            "2026-07-28",
            "scenario/input-required",
            "scenario/session-expires",
        ),
    ] {
        let only = format!("scenario/plain,{applicable},{inapplicable}");
        let run = run_check_client(
            &["--only", &only],
            &[&SOLVE[..], &["--revision", revision]].concat(),
        )
        .await;
        assert!(
            run.expect_success().contains("supports only") && !run.stdout.contains(inapplicable),
            "{run:#?}"
        );
        assert_eq!(run.parse_json()["revisions"], serde_json::json!([revision]));
        assert!(
            list_ids_with_status(&run, "pass").contains(applicable),
            "{run:#?}"
        );
    }
}

#[tokio::test]
async fn must_violation_fails_its_rule_or_else_the_scenario() {
    let rule = "client/token-not-in-url";
    let client = [&SOLVE[..4], &["{url}?access_token=hunter2"]].concat();
    let run = run_check_client(
        &["--only", "client/token-*", "--skip", "scenario/s*"],
        &client,
    )
    .await;
    assert_failed(&run, &[rule], "`access_token` in the query");
    assert!(!run.stdout.contains("hunter2"), "{run:#?}");

    let run = run_check_client(&["--only", "scenario/plain"], &client).await;
    assert_failed(&run, &["scenario/plain"], rule);

    let run = run_check_client(&["--only", "scenario/plain", "--skip", rule], &client).await;
    assert!(
        list_ids_with_status(&run, "pass").contains("scenario/plain"),
        "{run:#?}"
    );
}

#[tokio::test]
async fn fails_client_that_makes_other_tool_calls() {
    let run = run_check_client(&[], &[AGENT, "solve", "1259 + 1", "--server", "{url}"]).await;
    assert_failed(
        &run,
        &["scenario/plain"],
        "no call of wf_arithmetic_multiply",
    );
}

#[tokio::test]
async fn rejects_invalid_client_command() {
    for (command, code, cause) in [
        (
            &["no-such-client", "{url}"][..],
            3,
            "could not start `no-such-client`",
        ),
        (&SOLVE[..3], 2, "must contain {url}"),
        (&["client", "{url}", "{command}"], 2, "but not both"),
        (&[""], 2, "must contain {url}"),
        (&["client '{url}"], 2, "unclosed quote"),
        (&[], 2, "COMMAND"),
    ] {
        let run = run_agent(&[&["check-client", "--"], command].concat()).await;
        run.assert_fails(code, cause);
        assert_eq!(run.stdout, "");
    }
    run_check_client(&["--only", "scenario/sse-crfl"], &SOLVE)
        .await
        .assert_fails(2, "did you mean scenario/sse-crlf");
}

pub(crate) async fn run_check_client(flags: &[&str], client: &[&str]) -> CommandOutput {
    run_agent(
        &[
            &["check-client", "--format", "json"],
            flags,
            &["--"],
            client,
        ]
        .concat(),
    )
    .await
}

pub(crate) fn list_ids_with_status(run: &CommandOutput, status: &str) -> BTreeSet<String> {
    let checks: Vec<Value> = serde_json::from_value(run.parse_json()["checks"].take()).unwrap();
    let matching = checks.iter().filter(|check| check["status"] == status);
    matching
        .map(|check| check["id"].as_str().unwrap().to_owned())
        .collect()
}

#[track_caller]
fn assert_failed(run: &CommandOutput, ids: &[&str], reason: &str) {
    assert_eq!(
        Vec::from_iter(list_ids_with_status(run, "fail")),
        ids,
        "{}",
        run.stdout
    );
    assert!(run.code == 1 && run.stdout.contains(reason), "{run:#?}");
}
