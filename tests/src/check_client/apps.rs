//! Shell scripts as apps with their own task, against a real server and a mock.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use mcp_arithmetic_server::net::Key;
use mcp_arithmetic_server::{Builder, Running, Tool};
use serde_json::Value;

use super::{assert_failed, list_ids_with_status, run_check_client};
use crate::support::{AGENT, CommandOutput, SERVER, run_agent};

/// Defines `call TOOL KEY=VALUE...` for the server in `$1`.
const DEFINE_CALL: &str =
    r#"server=$1; call() { "$0" call "$@" --revision 2026-07-28 -s "$server"; }"#;
const CORRECT_APP: &str = "id=$(call create_ticket title=Printer) && call get_ticket id=$id";
pub(super) const RETRYING_APP: &str =
    "call create_ticket title=Printer || call create_ticket title=Printer";
const MOCK_DEFINITION: &str = "tools:
  create_ticket: {description: Creates a ticket, text: TKT-1}
  send_mail: {description: Sends a mail, responses: [{when: {to: a}, text: sent}]}
  get_ticket: {annotations: {readOnlyHint: true}, text: open}";

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct TicketArguments {
    #[serde(flatten)]
    _members: serde_json::Map<String, Value>,
}

pub(super) struct TicketServer {
    running: Running,
    ticket_count: Arc<AtomicU64>,
}

impl TicketServer {
    pub(super) async fn start(configure: fn(Builder) -> Builder) -> Self {
        let ticket_count = Arc::new(AtomicU64::new(0));
        let counter = ticket_count.clone();
        let create = move |_: TicketArguments| {
            Ok(format!("TKT-{}", counter.fetch_add(1, Ordering::Relaxed)))
        };
        let create_tool = |name| {
            Tool::new(name, "Test tool.", |_: TicketArguments| {
                Ok("done".to_owned())
            })
        };
        let builder = (Builder::empty().tool(Tool::new("create_ticket", "Test tool.", create)))
            .tool(create_tool("get_ticket").read_only())
            .tool(create_tool("send_mail"))
            .tool(create_tool("close_ticket").edit_definition(|tool| {
                tool.annotations.get_or_insert_default().idempotent_hint = Some(true);
            }));
        let running = configure(builder).build().start().await.unwrap();
        Self {
            running,
            ticket_count,
        }
    }

    pub(super) async fn check_app(&self, only: &str, script: &str) -> CommandOutput {
        check_app(
            &["--server", self.running.url(), "--only", only],
            script,
            "{url}",
        )
        .await
    }
}

#[tokio::test]
async fn correct_app_passes_although_its_ids_vary() {
    let server = TicketServer::start(|builder| builder).await;
    let only = "*/plain,*/sse-crlf,*/redirect,*/crash,*/tool-error,*/truncate,*/lose-reply,*/repeated-write";
    let run = server.check_app(only, CORRECT_APP).await;
    run.expect_success();
    assert_eq!(list_ids_with_status(&run, "pass").len(), 8, "{run:#?}");
    assert!(run.stderr.contains("runs the app's writes"), "{run:#?}");
    // Two plain runs and four scenarios: `crash` and `tool-error` are aimed at the write, and prevent it.
    assert_eq!(server.ticket_count.load(Ordering::Relaxed), 6);
}

#[tokio::test]
async fn plain_run_sets_the_exit_status_and_the_calls() {
    let server = TicketServer::start(|builder| builder).await;
    let run = server
        .check_app("scenario/sse-crlf", "call create_ticket && exit 7")
        .await;
    assert!(
        run.expect_success().contains("expects that status"),
        "{run:#?}"
    );
    assert!(list_ids_with_status(&run, "pass").contains("scenario/sse-crlf"));

    let run = server
        .check_app("scenario/tool-error", "call create_ticket; exit 0")
        .await;
    assert!(
        run.expect_success()
            .contains("0 of 1 successful calls of `create_ticket`"),
        "{run:#?}"
    );
    assert!(list_ids_with_status(&run, "warn").contains("scenario/tool-error"));

    for (script, reason) in [
        ("true", "no request"),
        ("call unknown_tool", "no successful call"),
    ] {
        let run = server.check_app("scenario/sse-crlf", script).await;
        assert_failed(&run, &["scenario/plain"], reason);
    }
}

#[tokio::test]
async fn does_not_blame_a_scenario_for_a_change_in_the_server_state() {
    let server = TicketServer::start(|builder| builder).await;
    let run = server
        .check_app("*/plain,*/sse-crlf", "call create_ticket | grep 'TKT-[01]'")
        .await;
    assert!(
        run.expect_success()
            .contains("a later plain run also ended"),
        "{run:#?}"
    );

    let server = TicketServer::start(|builder| builder).await;
    let run = server
        .check_app("scenario/sse-crlf", "call create_ticket | grep TKT-0")
        .await;
    assert_failed(&run, &["scenario/plain"], "exit status: 1 in the second");
}

#[tokio::test]
async fn reads_annotations_with_the_credentials_of_the_app() {
    let server =
        TicketServer::start(|builder| builder.require_key(Key::new("hunter2-hunter2").unwrap()))
            .await;
    let script = "export MCP_AGENT_TOKEN=hunter2-hunter2; call close_ticket || call close_ticket";
    let run = server.check_app("*/plain,*/repeated-write", script).await;
    assert!(
        run.expect_success()
            .contains("no tool that is unsafe to repeat"),
        "{run:#?}"
    );
}

#[tokio::test]
async fn checks_app_against_a_mock_over_both_transports() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("tickets.yaml");
    std::fs::write(&path, MOCK_DEFINITION).unwrap();
    let flags = [
        "--mock",
        path.to_str().unwrap(),
        "--only",
        "scenario/truncate",
    ];
    for placeholder in ["{url}", "{command}"] {
        let run = check_app(&flags, CORRECT_APP, placeholder).await;
        assert!(
            list_ids_with_status(&run, "pass").contains("scenario/truncate"),
            "{run:#?}"
        );
        assert_eq!(run.stderr, "");
        let run = check_app(&flags, RETRYING_APP, placeholder).await;
        assert_failed(&run, &["scenario/truncate"], "mcp-agent mock ");
    }
}

#[tokio::test]
async fn warns_if_a_call_fails_in_the_plain_run() {
    let exception = "echo 'TypeError: no ticket' >&2; exit 1";
    for (script, expected) in [
        (
            format!("call create_ticket; call send_mail to=b; {exception}"),
            "stderr: TypeError: no ticket",
        ),
        (
            "call create_ticket; call send_mail to=b; exit 0".to_owned(),
            "`send_mail` failed",
        ),
    ] {
        let run = check_app_on_mock(&["--only", "scenario/sse-crlf"], &script).await;
        let stdout = run.expect_success();
        assert!(
            stdout.contains(expected) && stdout.contains("--ignore-argument"),
            "{run:#?}"
        );
        assert!(
            list_ids_with_status(&run, "warn").contains("scenario/plain"),
            "{run:#?}"
        );
    }
}

#[tokio::test]
async fn checks_app_against_a_stdio_server() {
    let server = format!("{} --stdio", shlex::try_quote(SERVER).unwrap());
    let flags = [
        "--server",
        &server,
        "--only",
        "*/crash,*/notification-first",
    ];
    for placeholder in ["{url}", "{command}"] {
        let run = check_app(&flags, "call wf_arithmetic_sqrt number1=4", placeholder).await;
        assert_eq!(list_ids_with_status(&run, "pass").len(), 2, "{run:#?}");
    }
}

#[tokio::test]
async fn rejects_unusable_backend_before_the_app_runs() {
    for (flags, code, reason) in [
        (&["--mock", "missing.jsonl"][..], 2, "missing.jsonl"),
        (
            &["--server", "no-such-server"],
            3,
            "no-such-server: could not start `no-such-server`",
        ),
        (&["--server", "a", "--mock", "b"], 2, "cannot be used with"),
    ] {
        let run = run_agent(&[&["check-client"], flags, &["--", "false", "{url}"]].concat()).await;
        run.assert_fails(code, reason);
    }
}

pub(super) async fn check_app_on_mock(flags: &[&str], script: &str) -> CommandOutput {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("tickets.yaml");
    std::fs::write(&path, MOCK_DEFINITION).unwrap();
    let flags = [&["--mock", path.to_str().unwrap()], flags].concat();
    check_app(&flags, script, "{url}").await
}

async fn check_app(flags: &[&str], script: &str, placeholder: &str) -> CommandOutput {
    let script = format!("{DEFINE_CALL}\n{script}");
    run_check_client(flags, &["sh", "-c", &script, AGENT, placeholder]).await
}
