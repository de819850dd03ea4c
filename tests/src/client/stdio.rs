//! Misbehaving child processes, written as shell scripts.

use std::{path::Path, time::Duration};

use mcp_agent_client::{
    Hint,
    client::{CallOptions, Client, ClientBuilder, ErrorKind, Target},
    transport::CommandLine,
};
use serde_json::{json, value::RawValue};
use shared_protocol::Revision;
use tempfile::TempDir;

use super::{assert_fails, call_tool};
use crate::support::wait_until;

/// A server of revision 2025-11-25, whose shell functions a test redefines. It logs what it reads.
const SERVER: &str = r#"
reply() { printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$1"; }
send_sum() { reply '"result":{"content":[{"type":"text","text":"35"}]}'; }
discover() { reply '"error":{"code":-32601,"message":"no"}'; }
call() { send_sum; }
on_notification() { :; }
serve() {
  while read -r line; do
    printf '%s\n' "$line" >> log
    id=${line#*\"id\":}; id=${id%%,*}
    case $line in
      *server/discover*) discover ;;
      *notifications/*) on_notification ;;
      *initialize*) reply '"result":{"protocolVersion":"2025-11-25"}' ;;
      *tools/list*) reply '"result":{"tools":[{"name":"add","annotations":{"idempotentHint":true}}]}' ;;
      *) call ;;
    esac
  done
}
"#;

fn create_child_builder(script: &str) -> (ClientBuilder, TempDir) {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(
        directory.path().join("server.sh"),
        format!("{SERVER}{script}"),
    )
    .unwrap();
    let mut command = CommandLine::new("sh", &["server.sh"]);
    command.env = vec![("API_KEY".into(), "hunter2".into())];
    command.cwd = Some(directory.path().into());
    (Client::builder(Target::Stdio(command)), directory)
}

fn read_file(directory: &TempDir, file: &str) -> String {
    std::fs::read_to_string(directory.path().join(file)).unwrap_or_default()
}

/// A killed orphan stays a zombie where nothing reaps it.
pub(super) fn is_running(pid_file: &Path) -> bool {
    let pid = std::fs::read_to_string(pid_file).unwrap();
    let ps = std::process::Command::new("ps")
        .args(["-o", "stat=", "-p", pid.trim()])
        .output();
    ps.unwrap()
        .stdout
        .trim_ascii()
        .first()
        .is_some_and(|&state| state != b'Z')
}

#[tokio::test]
async fn tolerates_nonconforming_children() {
    for script in [
        "echo 'Server ready'; echo; echo '{\"level\":\"info\"}'; printf 'no newline'; serve",
        "call() { head -c 262144 /dev/zero >&2; send_sum; }; serve",
        "discover() { exit 1; }; serve",
        "discover() { reply '\"error\":{\"code\":1}'; exit 1; }; serve",
        "discover() { :; }; serve",
        "discover() { id=null; reply '\"error\":{\"code\":-32600}'; }; serve",
        "on_notification() { id=null; reply '\"error\":{\"code\":-32601}'; }; serve",
        r#"call() { id="\"$id\""; send_sum | tr '\n' '\r'; echo; }; serve"#,
        r#"call() { printf '{\n  "jsonrpc": "2.0",\n  "id": %s,\n  "result": {\n    "content": "35"\n  }\n}\n' $id; }
        serve"#,
        "call() { send_sum | tr -d '\\n'; exit; }; serve",
    ] {
        let (builder, _directory) = create_child_builder(script);
        let client = builder
            .connect()
            .await
            .unwrap_or_else(|error| panic!("{script}: {error}"));
        assert_eq!(
            call_tool(&client, "pay", json!({}))
                .await
                .map_err(|error| error.to_string()),
            Ok("35".into()),
            "{script}"
        );
    }
}

#[tokio::test]
async fn selects_stateless_revision_after_slow_start() {
    const SLOW: &str = r#"
discover() { reply '"result":{"supportedVersions":["2026-07-28"]}'; }
accept_discover() { id=1; discover; }
reject_initialize() { id=2; reply '"error":{"code":-32601,"message":"no"}'; }
accept_initialize() { id=2; reply '"result":{"protocolVersion":"2025-11-25"}'; }
echo start >> starts
[ -e warm ] && { serve; exit; }
touch warm; read -r probe; read -r fallback
"#;
    let cases = [
        ("accept_discover; reject_initialize", 1),
        ("reject_initialize; sleep 0.2; accept_discover", 1),
        // After accepting `initialize`, the process may support only the handshake revision.
        ("accept_discover; accept_initialize", 2),
    ];
    let checks = cases.map(async |(responses, starts)| {
        let (builder, directory) = create_child_builder(&format!("{SLOW}{responses}; serve"));
        let client = builder.connect().await.unwrap();
        assert_eq!(
            client.server().revision,
            Revision::V2026_07_28,
            "{responses}"
        );
        assert_eq!(call_tool(&client, "pay", json!({})).await.unwrap(), "35");
        assert_eq!(read_file(&directory, "starts").lines().count(), starts);
    });
    futures_util::future::join_all(checks).await;
}

#[tokio::test]
async fn quotes_redacted_output_of_failed_child() {
    let (builder, _directory) =
        create_child_builder("echo 'usage: serve DIR'; echo \"bad key $API_KEY\" >&2; exit 7");
    let expected_texts = [
        "sh server.sh",
        "exit status: 7",
        "usage: serve DIR",
        "bad key ***",
    ];
    assert_fails(
        builder.connect().await,
        ErrorKind::Unreachable,
        &expected_texts,
    );

    let outcome = Client::connect("./no-such-program --flag".parse().unwrap()).await;
    assert_fails(
        outcome,
        ErrorKind::Unreachable,
        &["could not start `./no-such-program`", "PATH"],
    );
}

#[tokio::test]
async fn keeps_cause_of_crash_at_either_end_of_long_stack_trace() {
    let frames = "for n in $(seq 60); do echo '    in module'; done";
    for trace in [
        format!("{frames}; echo 'KeyError: DATABASE'"),
        format!("echo 'Error: DATABASE'; {frames}"),
    ] {
        let (builder, _directory) = create_child_builder(&format!("{{ {trace}; }} >&2; exit 1"));
        assert_fails(
            builder.connect().await,
            ErrorKind::Unreachable,
            &["Error: DATABASE"],
        );
    }
}

#[tokio::test]
async fn names_non_finite_number_in_reply() {
    for number in ["NaN", "-Infinity"] {
        let script = format!(
            r#"call() {{ reply '"result":{{"structuredContent":{{"mean": {number}}}}}'; }}; serve"#
        );
        let (builder, _directory) = create_child_builder(&script);
        let outcome = call_tool(&builder.connect().await.unwrap(), "add", json!({})).await;
        assert_fails(
            outcome,
            ErrorKind::Protocol,
            &[&format!("`{number}` at /result/structuredContent/mean")],
        );
    }
}

#[tokio::test]
async fn names_handshake_revision_if_stateless_call_requires_initialize() {
    let (builder, _directory) = create_child_builder(
        r#"discover() { reply '"result":{"supportedVersions":["2025-06-18","2026-07-28"]}'; }
        call() { reply '"error":{"code":-32600,"message":"initialize is required"}'; }; serve"#,
    );
    let outcome = call_tool(&builder.connect().await.unwrap(), "add", json!({})).await;
    assert_eq!(
        outcome.unwrap_err().hint(),
        Some(&Hint::PinRevision(Revision::V2025_06_18))
    );
}

#[tokio::test]
async fn restarts_child_and_retries_only_idempotent_call() {
    let exits_once = "call() { [ -e died ] && send_sum || { touch died; exit 1; }; }; serve";
    let (builder, _directory) = create_child_builder(exits_once);
    assert_eq!(
        call_tool(&builder.connect().await.unwrap(), "add", json!({}))
            .await
            .unwrap(),
        "35"
    );

    let (builder, directory) = create_child_builder(exits_once);
    let client = builder.connect().await.unwrap();
    assert_fails(
        call_tool(&client, "pay", json!({})).await,
        ErrorKind::Unreachable,
        &["may have executed"],
    );
    assert_eq!(
        read_file(&directory, "log").matches("tools/call").count(),
        1
    );
    assert_eq!(call_tool(&client, "pay", json!({})).await.unwrap(), "35");
}

#[tokio::test]
async fn sends_arguments_on_one_line_without_losing_precision() {
    let (builder, directory) = create_child_builder("serve");
    let arguments: &RawValue =
        serde_json::from_str("{\n\"n\":\r\n0.10000000000000000001}").unwrap();
    builder
        .connect()
        .await
        .unwrap()
        .call_tool("pay", arguments)
        .await
        .unwrap();
    assert!(
        read_file(&directory, "log").contains(r#""arguments":{ "n":  0.10000000000000000001}"#)
    );
}

#[tokio::test]
async fn cancels_timed_out_stdio_request() {
    let (builder, directory) = create_child_builder("call() { :; }; serve");
    let client = builder.connect().await.unwrap();
    let options = CallOptions {
        timeout: Some(Duration::from_millis(50)),
        ..CallOptions::default()
    };
    assert_fails(
        client.request("slow", &(), &options).await,
        ErrorKind::TimedOut,
        &["slow: no response"],
    );
    wait_until("the cancellation", || {
        read_file(&directory, "log").contains(r#"cancelled","params":{"requestId":3"#)
    })
    .await;
}

#[tokio::test]
async fn rejects_line_over_size_limit() {
    let (builder, _directory) = create_child_builder("call() { cat /dev/zero; }; serve");
    let outcome = call_tool(&builder.connect().await.unwrap(), "add", json!({})).await;
    assert_fails(outcome, ErrorKind::Protocol, &["limit of 64 MiB"]);
}

#[tokio::test]
async fn kills_process_tree_on_close_and_drop() {
    for closes in [true, false] {
        let (builder, directory) = create_child_builder(
            "trap '' TERM; echo $$ > parent; sleep 600 & echo $! > child; serve; wait",
        );
        let client = builder.connect().await.unwrap();
        let tree = ["parent", "child"].map(|file| directory.path().join(file));
        assert!(tree.iter().all(|pid| is_running(pid)));
        if closes {
            client.close().await;
            assert!(!is_running(&tree[0]));
        }
        drop(client);
        wait_until("the process tree to exit", || {
            !tree.iter().any(|pid| is_running(pid))
        })
        .await;
    }
}
