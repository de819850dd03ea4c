//! Environment inheritance, the restriction of tokens to one origin, and `reproduce` lines.

use std::fs;

use serde_json::json;
use wiremock::MockServer;

use super::link_binaries;
use crate::support::{AGENT, SERVER, ServerProcess, build_command, run_command};

#[tokio::test]
async fn server_inherits_toolkit_variables_only_when_named() {
    let directory = tempfile::tempdir().unwrap();
    let script = format!("env > environment; exec {SERVER} --stdio");
    let env = json!({"MODE": null, "A": "${OPENAI_API_KEY}"});
    let entry = json!({"command": "sh", "args": ["-c", script], "env": env});
    let config = json!({"mcpServers": {"s": entry}}).to_string();
    fs::write(directory.path().join("mcp.json"), config).unwrap();
    let exported = [
        "GITHUB_TOKEN",
        "MCP_AGENT_TOKEN",
        "MCP_INPUT_X",
        "MCP_SERVER_KEY",
        "MODE",
        "OPENAI_API_KEY",
    ];
    for (args, expected) in [
        (
            ["--server", &format!("sh -c '{script}'")],
            "GITHUB_TOKEN MODE",
        ),
        (
            ["--server", &format!("sh -c '{script}' -e OPENAI_API_KEY")],
            "GITHUB_TOKEN MODE OPENAI_API_KEY",
        ),
        (
            [
                "--server",
                &format!("MCP_INPUT_X=${{MCP_INPUT_X}} sh -c '{script}'"),
            ],
            "GITHUB_TOKEN MCP_INPUT_X MODE",
        ),
        (
            [
                "--server",
                &format!("sh -c ': $OPENAI_API_KEY $MCP_AGENT_TOKEN; {script}'"),
            ],
            "GITHUB_TOKEN MODE OPENAI_API_KEY",
        ),
        (["--config", "mcp.json"], "A GITHUB_TOKEN"),
    ] {
        let mut agent = build_command(AGENT, &["info"]);
        agent
            .args(args)
            .current_dir(&directory)
            .envs(exported.map(|name| (name, "exported")));
        run_command(&mut agent, "").await.expect_success();
        let environment = fs::read_to_string(directory.path().join("environment")).unwrap();
        let mut names = Vec::from_iter(
            environment
                .lines()
                .filter_map(|line| line.strip_suffix("=exported")),
        );
        names.sort();
        assert_eq!(names.join(" "), expected, "{args:?}");
    }
}

#[tokio::test]
async fn rejects_one_credential_for_two_origins() {
    let servers = [MockServer::start().await, MockServer::start().await];
    let [first, second] = servers.each_ref().map(MockServer::uri);
    for args in [
        &["check", &first, &second][..],
        &["solve", "1+1", "--server", &first, "--server", &second],
    ] {
        let mut with_variable = build_command(AGENT, args);
        with_variable.env("MCP_AGENT_TOKEN", "token-1");
        let mut with_header = build_command(AGENT, args);
        with_header.args(["--header", "X-API-Key: key-1"]);
        for agent in [&mut with_variable, &mut with_header] {
            run_command(agent, "").await.assert_fails(2, "--config");
        }
    }
    for server in servers {
        assert_eq!(server.received_requests().await.unwrap().len(), 0);
    }
}

#[tokio::test]
async fn allows_token_for_one_origin_and_non_secret_header_for_two() {
    let (first, second) = (
        ServerProcess::start_server(&[]).await,
        ServerProcess::start_server(&[]).await,
    );
    let sibling = format!("{}?run=2", first.url);
    let mut agent = build_command(AGENT, &["check", "--only", "ping", &first.url, &sibling]);
    run_command(agent.env("MCP_AGENT_TOKEN", "token-1"), "")
        .await
        .expect_success();
    let args = [
        "check",
        "--only",
        "ping",
        &first.url,
        &second.url,
        "-H",
        "X-Region: west",
    ];
    run_command(&mut build_command(AGENT, &args), "")
        .await
        .expect_success();
}

#[tokio::test]
async fn reproduce_line_runs_with_variables_and_placeholders() {
    let directory = tempfile::tempdir().unwrap();
    let path = link_binaries(directory.path());
    let script = r#"[ "$MODE/$PASSWORD/$2" = "prod/two words/exported-1" ] && fault="--fault ping/empty-result"
        exec server --stdio $fault"#;
    fs::write(directory.path().join("srv"), script).unwrap();
    let run_line = async |line: &str| {
        let mut shell = build_command("sh", &["-c", &format!("{line} --format json")]);
        shell
            .current_dir(&directory)
            .env("PATH", &path)
            .env("GITHUB_TOKEN", "exported-1");
        run_command(&mut shell, "").await
    };
    let target = r#""MODE=prod PASSWORD='two words' sh srv --token exported-1""#;
    let first = run_line(&format!(
        "mcp-agent check {target} --revision 2025-11-25 --only ping"
    ))
    .await;
    let report = first.parse_json();
    let line = report["checks"][0]["reproduce"].as_str().unwrap();
    assert_eq!(
        line,
        concat!(
            r#"mcp-agent check "MODE=prod PASSWORD='${PASSWORD}' sh srv --token ${GITHUB_TOKEN}""#,
            " --revision 2025-11-25 --only ping/empty-result",
        )
    );
    assert_eq!(
        report["notes"],
        json!(["before running a `reproduce` line, export PASSWORD"])
    );
    let second = run_line(&format!("PASSWORD='two words'; {line}")).await;
    assert_eq!(
        (second.code, &second.parse_json()["checks"][0]["status"]),
        (1, &json!("fail"))
    );
}
