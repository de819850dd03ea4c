//! The connection flags and variables, through the binary.

use serde_json::json;

use super::scripted::{ScriptedServer, build_response};
use crate::support::{AGENT, CommandOutput, build_command, run_command};
#[cfg(unix)]
use crate::support::{wait_until, with_deadline};

async fn run_call_command(variables: &[(&str, &str)], args: &[&str]) -> CommandOutput {
    let mut command = build_command(AGENT, &["call", "pay"]);
    run_command(command.args(args).envs(variables.iter().copied()), "").await
}

#[tokio::test]
async fn reads_credentials_from_environment_and_redacts_them_in_trace() {
    let server = ScriptedServer::start(|_| None).await;
    let variables = [
        ("TENANT", "hunter2-key\n"),
        ("MCP_AGENT_TOKEN", "Bearer hunter2-token"),
    ];
    let output = run_call_command(
        &variables,
        &[
            "--server",
            &server.url,
            "-H",
            "X-Tenant: ${TENANT}",
            "--trace",
        ],
    )
    .await;
    assert_eq!(output.expect_success(), "é35\n");
    assert!(
        output.stderr.contains("> authorization: ***") && !output.stderr.contains("hunter2"),
        "{output:#?}"
    );
    let request = &server.get_requests("DELETE")[0];
    assert_eq!(
        (
            request.get_header("x-tenant"),
            request.get_header("authorization")
        ),
        ("hunter2-key", "Bearer hunter2-token")
    );

    run_call_command(&[], &["--server", &server.url, "-H", "X-Tenant: ${TENANT}"])
        .await
        .assert_fails(2, "TENANT");
}

#[tokio::test]
async fn uses_proxy_only_for_remote_hosts() {
    let (proxy, local) = (
        ScriptedServer::start(|_| None).await,
        ScriptedServer::start(|_| None).await,
    );
    let via_proxy = ("HTTP_PROXY", proxy.url.trim_end_matches("/mcp"));
    run_call_command(&[via_proxy], &["--server", &local.url])
        .await
        .expect_success();
    let remote = ["--server", "http://remote.test/mcp"];
    run_call_command(&[via_proxy, ("MCP_AGENT_TOKEN", "hunter2")], &remote)
        .await
        .assert_fails(2, "unencrypted");
    assert_eq!(proxy.join_methods(), "");

    assert_eq!(
        run_call_command(&[via_proxy], &remote)
            .await
            .expect_success(),
        "é35\n"
    );
    assert_eq!(proxy.get_requests("tools/call")[0].uri, remote[1]);
}

#[tokio::test]
async fn escapes_control_characters_and_redacts_token_in_errors() {
    let failures: [fn(&super::scripted::ReceivedRequest) -> _; 2] = [
        |request| {
            build_response(
                418,
                &format!("\u{1b}[2J{}", request.get_header("authorization")),
            )
        },
        |request| {
            let text = format!("\u{1b}[2J{}", request.get_header("authorization"));
            request.respond_with_result(json!({"isError": true, "content": text}))
        },
    ];
    for failure in failures {
        let server = ScriptedServer::with_handler("tools/call", failure).await;
        let output = run_call_command(
            &[("MCP_AGENT_TOKEN", "hunter2")],
            &["--server", &server.url],
        )
        .await;
        output.assert_fails(1, r"\u001b[2JBearer ***");
    }
}

#[cfg(unix)]
#[tokio::test]
async fn removes_toolkit_keys_from_child_environment() {
    let server = "sh -c 'echo \"key=$MCP_AGENT_API_KEY, other=$OTHER\" >&2'";
    let output = run_call_command(
        &[("MCP_AGENT_API_KEY", "hunter2"), ("OTHER", "kept")],
        &["--server", server],
    )
    .await;
    output.assert_fails(3, "key=, other=kept");
}

#[cfg(unix)]
#[tokio::test]
async fn kills_process_tree_on_interrupt() {
    use super::stdio::is_running;

    let directory = tempfile::tempdir().unwrap();
    let pid_file = directory.path().join("pid");
    let server = "sh -c 'sleep 600 & echo $! > new; mv new pid; wait'";
    let mut agent = build_command(AGENT, &["tools", "--server", server])
        .current_dir(&directory)
        .spawn()
        .unwrap();
    wait_until("the PID file", || pid_file.exists()).await;
    assert!(is_running(&pid_file));
    crate::support::send_sigint(&agent).await.expect_success();
    assert_eq!(
        with_deadline("the agent to exit", agent.wait())
            .await
            .unwrap()
            .code(),
        Some(130)
    );
    wait_until("the grandchild to exit", || !is_running(&pid_file)).await;
}

#[tokio::test]
async fn exits_with_1_when_is_error_is_a_string() {
    let server = ScriptedServer::with_handler("tools/call", |request| {
        request.respond_with_result(json!({"content": [], "isError": "true"}))
    })
    .await;
    for flags in [&[][..], &["--json"]] {
        let args = [&["-s", &server.url], flags].concat();
        run_call_command(&[], &args)
            .await
            .assert_fails(1, "pay failed\n");
    }
}

#[tokio::test]
async fn reports_undeclared_capability_when_list_is_rejected() {
    let server = ScriptedServer::with_handler("resources/list", |request| {
        request.respond_with_error(200, json!({"code": -32603, "message": "boom"}))
    })
    .await;
    let output = run_command(
        &mut build_command(AGENT, &["resources", "-s", &server.url]),
        "",
    )
    .await;
    output.assert_fails(1, "boom");
    output.assert_fails(1, "does not declare this capability");
}

#[tokio::test]
async fn reports_401_when_discovery_paths_return_502() {
    let server = ScriptedServer::start(|request| match request.uri.path() {
        "/mcp" => Some(build_response(401, "send X-Api-Key")),
        _ => Some(build_response(502, "")),
    })
    .await;
    run_call_command(&[], &["--server", &server.url])
        .await
        .assert_fails(3, "send X-Api-Key");
}

#[cfg(unix)]
#[tokio::test]
async fn cancels_call_and_deletes_session_on_interrupt() {
    for args in [["call", "add"], ["solve", "1 + 2"]] {
        let server = ScriptedServer::start(|request| match &*request.method {
            "tools/list" => {
                let schema =
                    json!({"properties": {"a": {"type": "number"}, "b": {"type": "number"}}});
                Some(request.respond_with_result(
                    json!({"tools": [{"name": "add", "inputSchema": schema}]}),
                ))
            }
            "tools/call" => Some(super::scripted::build_open_sse_response(
                ": busy\n\n".into(),
            )),
            _ => None,
        })
        .await;
        let mut agent = build_command(AGENT, &args)
            .args(["--server", &server.url])
            .spawn()
            .unwrap();
        wait_until("the tool call", || {
            !server.get_requests("tools/call").is_empty()
        })
        .await;
        crate::support::send_sigint(&agent).await.expect_success();
        assert_eq!(
            with_deadline("the agent to exit", agent.wait())
                .await
                .unwrap()
                .code(),
            Some(130)
        );
        wait_until("the cancellation and DELETE", || {
            server
                .join_methods()
                .ends_with("tools/call notifications/cancelled DELETE")
        })
        .await;
    }
}
