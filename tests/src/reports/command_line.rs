//! Tests how `check` takes its targets and its selection, and the commands that it prints.

use mcp_arithmetic_server::{NoArguments, Server, Tool};
use serde_json::json;

use super::*;
use crate::support::{AGENT, SERVER, ServerProcess, build_command};

const PING: [&str; 6] = [
    "--only",
    "ping",
    "--revision",
    "2025-11-25",
    "--format",
    "json",
];

#[tokio::test]
async fn reproduce_command_reproduces_finding_without_secrets() {
    let server = ServerProcess::start_server(&["--fault", FAULT]).await;
    let report = run_check(&server.url, &["--format", "json"])
        .await
        .parse_json();
    let words: Vec<_> = find_check(&report, FAULT)["reproduce"]
        .as_str()
        .unwrap()
        .split(' ')
        .skip(1)
        .collect();
    let rerun = run_agent(&words).await;
    assert!(
        rerun.code == 1 && rerun.stdout.contains("(0 pass, 1 fail)"),
        "{rerun:?}"
    );

    let with_key = run_check(
        &format!("{}?api_key=hunter2hunter2", server.url),
        &["-H", "X-Key: hunter3hunter3"],
    )
    .await;
    assert!(
        with_key.stdout.contains("X-Key: ${X_KEY}") && !with_key.stdout.contains("hunter"),
        "{with_key:?}"
    );
}

#[tokio::test]
async fn fails_when_no_check_runs() {
    let server = ServerProcess::start_server(&[]).await;
    let finished = run_agent(&[
        "check",
        &server.url,
        "--only",
        "arithmetic",
        "--format",
        "junit",
    ])
    .await;
    assert!(
        finished.code == 1 && finished.stdout.contains("nothing was checked"),
        "{finished:?}"
    );
    run_agent(&["check", "./no-such-server"])
        .await
        .assert_fails(3, "no-such-server");
    run_agent(&["check", &server.url, "--only", "http/orign"])
        .await
        .assert_fails(2, "did you mean http/origin?");
}

#[tokio::test]
async fn cli_names_flags_in_skip_reasons_notes_and_hints() {
    let server = ServerProcess::start_server(&[]).await;
    let skipped = run_agent(&[
        "check",
        &server.url,
        "--only",
        "arithmetic,tools",
        "--no-calls",
        "--verbose",
    ])
    .await;
    for flag in ["pass --arithmetic", "by --no-calls"] {
        assert!(skipped.stdout.contains(flag), "{skipped:?}");
    }

    let client = [AGENT, "solve", "10 + 50 * 25", "--server", "{url}"];
    let noted = run_agent(
        &[
            &["check-client", "--only", "scenario/plain", "--"][..],
            &client,
        ]
        .concat(),
    )
    .await;
    assert!(
        noted.expect_success().contains("--gives-up-after"),
        "{noted:?}"
    );

    let mut protected = build_command(SERVER, &["--port", "0", "--auth"]);
    let protected =
        ServerProcess::start(protected.env("MCP_SERVER_KEY", "a-key-that-is-long-enough")).await;
    let rejected = run_agent(&["check", &protected.url, "--format", "json"]).await;
    rejected.assert_fails(3, "--header");
    assert!(
        rejected.parse_json()["error"]["hint"]
            .as_str()
            .unwrap()
            .contains("--header")
    );
}

#[tokio::test]
async fn accepts_positional_flag_and_trailing_targets_together() {
    let server = ServerProcess::start_server(&[]).await;
    let (url, line) = (server.url.as_str(), format!("'{SERVER}' --stdio"));
    let targets = [url, "-s", url, "--server", &line, "--", SERVER, "--stdio"];
    let run = run_agent(&[&["check"], &PING[..], &targets].concat()).await;
    run.expect_success();
    let reports = run.parse_json()["targets"].take();
    let transports = reports
        .as_array()
        .unwrap()
        .iter()
        .map(|report| &report["transport"]);
    assert_eq!(
        Vec::from_iter(transports),
        ["http", "http", "stdio", "stdio"]
    );

    run_agent(&[&["check"], &PING[..], &["--", &line]].concat())
        .await
        .expect_success();
    run_agent(&["check", "--", url, "--strict"])
        .await
        .assert_fails(2, "pass flags before it");
}

#[cfg(unix)]
#[tokio::test]
async fn trailing_arguments_reach_the_server_and_the_reproduce_command_verbatim() {
    use crate::support::run_command;

    const SECRET: &str = "it's-hunter2-hunter2";
    const RULE: &str = "ping/empty-result";
    let directory = tempfile::tempdir().unwrap();
    let script = format!(
        r#"printf '%s\n' "$MODE" "$@" > arguments; exec '{SERVER}' --stdio --fault {RULE}"#
    );
    std::fs::write(directory.path().join("server.sh"), script).unwrap();
    std::os::unix::fs::symlink(AGENT, directory.path().join("mcp-agent")).unwrap();
    let arguments = ["~/x", "|", "", "a 'b' $c", "--strict", "--token", SECRET];
    let take_arguments = || {
        let path = directory.path().join("arguments");
        let text = std::fs::read_to_string(&path).unwrap();
        std::fs::remove_file(path).unwrap();
        text
    };
    let expected = format!("a b\n{}\n", arguments.join("\n"));

    let mut agent = build_command(AGENT, &["check"]);
    agent
        .args(PING)
        .args(["--", "MODE=a b", "sh", "server.sh"])
        .args(arguments);
    let run = run_command(agent.current_dir(&directory), "").await;
    assert!(run.code == 1 && !run.stdout.contains("hunter2"), "{run:#?}");
    assert_eq!(take_arguments(), expected);

    let line = format!(
        "./{}",
        find_check(&run.parse_json(), RULE)["reproduce"]
            .as_str()
            .unwrap()
    );
    let mut shell = build_command("sh", &["-c", &line]);
    let rerun = run_command(shell.current_dir(&directory).env("TOKEN", SECRET), "").await;
    assert!(
        rerun.code == 1 && rerun.stdout.contains(RULE),
        "{line}: {rerun:#?}"
    );
    assert_eq!(take_arguments(), expected);
}

#[tokio::test]
async fn selection_that_matches_nothing_is_a_usage_error() {
    for (flags, message) in [
        (
            &["--only", "ping", "--skip", "ping/*"][..],
            "no check matches --only with --skip",
        ),
        (
            &["--only", "batch/served", "--revision", "2026-07-28"],
            "--only with --revision",
        ),
        (&["--skip", "*"], "no check matches --skip"),
        (
            &["--host", "claude,clippy"],
            "possible values: claude, openai",
        ),
        (
            &["--only", "http/origin", "--revision", "2025-11-25"],
            "the server's transport",
        ),
    ] {
        let run = run_agent(&[&["check"], flags, &["--", SERVER, "--stdio"]].concat()).await;
        run.assert_fails(2, message);
        assert_eq!(run.stdout, "");
    }
    run_agent(&["check-client", "--skip", "*", "--", "client", "{url}"])
        .await
        .assert_fails(2, "no check matches --skip");
}

#[tokio::test]
async fn finding_names_every_affected_tool_and_reproduces_with_the_selected_hosts() {
    const RULE: &str = "tools/name-format";
    let names = Vec::from_iter((1..=7).map(|number| format!("tool {number}")));
    let tools = names
        .iter()
        .map(|name| Tool::new(name, "Does nothing.", |_: NoArguments| Ok(String::new())));
    let builder = tools.fold(Server::builder(), |builder, tool| builder.tool(tool));
    let server = builder.build().start().await.unwrap();
    let flags = [
        "check",
        server.url(),
        "--only",
        RULE,
        "--host",
        "Cursor,openai",
        "--host",
        "claude",
    ];

    let report = run_agent(&[&flags[..], &["--format", "json"]].concat())
        .await
        .parse_json();
    let check = find_check(&report, RULE);
    assert_eq!(
        (&check["tools"], &check["findings"][0]["tool"]),
        (&json!(names), &json!("tool 1"))
    );
    let command = check["reproduce"].as_str().unwrap();
    assert!(command.contains("cursor,openai,claude"), "{command}");
    let words = command
        .split(' ')
        .skip(1)
        .map(|word| word.trim_matches('\''));
    let rerun = run_agent(&Vec::from_iter(words)).await;
    assert!(
        rerun.code == 1
            && rerun
                .stdout
                .contains("7 tools: tool 1, tool 2, tool 3, tool 4, tool 5 and 2 more"),
        "{rerun:#?}"
    );
}

#[tokio::test]
async fn finding_on_a_call_names_its_tool() {
    const RULE: &str = "tools/structured-content-present";
    let server = ServerProcess::start_server(&["--fault", RULE]).await;
    let report = run_agent(&[
        "check",
        &server.url,
        "--only",
        RULE,
        "--revision",
        "2025-11-25",
        "--format",
        "json",
    ])
    .await
    .parse_json();
    let finding = &find_check(&report, RULE)["findings"][0];
    let (tool, sent) = (
        finding["tool"].as_str().unwrap(),
        finding["evidence"]["sent"].as_str().unwrap(),
    );
    assert!(sent.contains(&format!(r#""name":"{tool}""#)), "{finding:#}");
}

#[tokio::test]
async fn unquoted_command_gets_a_hint() {
    for words in [["node", "server.js"], [SERVER, "--stdio"]] {
        let run = run_agent(&[&["check"], &words[..]].concat()).await;
        run.assert_fails(2, "write `check -- PROGRAM ARGS...`");
    }
}
