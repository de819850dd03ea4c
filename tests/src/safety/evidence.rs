//! A pass requires evidence, and the checker's own limits never cause a verdict.

use mcp_arithmetic_server::layers::Layers;
use mcp_arithmetic_server::layers::prelude::*;
use mcp_arithmetic_server::{Running, Server};

use super::{build_agent_with_setup, list_statuses};
use crate::support::{CommandOutput, SERVER, ServerProcess, run_agent, run_command};

async fn start_server(layers: impl IntoIterator<Item = Layer>) -> Running {
    let layers = layers.into_iter().fold(Layers::default(), Layers::with);
    Server::builder()
        .fixtures()
        .layers(layers)
        .build()
        .start()
        .await
        .unwrap()
}

async fn run_check(server: &Running, flags: &[&str]) -> CommandOutput {
    run_agent(
        &[
            &[
                "check",
                server.url(),
                "--revision",
                "2025-11-25",
                "--format",
                "json",
            ],
            flags,
        ]
        .concat(),
    )
    .await
}

fn create_layer_after_handshake() -> Layer {
    Layer::new("after-handshake", "").when(|call| call.method() != "initialize")
}

#[tokio::test]
async fn fails_server_that_serves_nothing_after_handshake() {
    let server = start_server([create_layer_after_handshake()
        .on_request(|call| call.return_response(404, "text/plain", ""))])
    .await;
    let unfiltered = run_check(&server, &[]).await;
    assert_eq!(
        (
            unfiltered.code,
            list_statuses(&unfiltered.parse_json(), "jsonrpc/answered")
        ),
        (1, vec!["fail"])
    );
    assert_eq!(unfiltered.parse_json()["summary"]["pass"], 1);

    let directory = tempfile::tempdir().unwrap();
    let baseline = directory.path().join("b.json");
    let update = [
        "--baseline",
        baseline.to_str().unwrap(),
        "--update-baseline",
    ];
    for flags in [&["--only", "lifecycle/opens"][..], &update] {
        assert_eq!(run_check(&server, flags).await.code, 1, "{flags:?}");
    }
    assert!(!baseline.exists());
}

#[tokio::test]
async fn reports_exit_on_initialize_despite_served_list() {
    let script = r#"while read -r line; do
        id=${line#*\"id\":}; id=${id%%[,\}]*}
        case $line in
        *initialize*) echo database unavailable >&2; exit 1 ;;
        *tools/list*) reply='"result":{"tools":[]}' ;;
        *) reply='"error":{"code":-32601,"message":"Method not found"}' ;;
        esac
        printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$reply"
    done"#;
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, script).unwrap();
    let target = format!("sh {}", file.path().display());
    run_agent(&["check", &target, "--only", "jsonrpc"])
        .await
        .assert_fails(3, "database unavailable");
}

#[tokio::test]
async fn exits_3_when_access_is_denied_after_handshake() {
    let server = start_server([create_layer_after_handshake()
        .on_request(|call| call.return_response(403, "text/plain", ""))])
    .await;
    run_check(&server, &[])
        .await
        .assert_fails(3, "rejected every request after the handshake: HTTP 403");
}

#[tokio::test]
async fn does_not_count_409_as_origin_rejection() {
    let one_stream = Layer::new("one-stream", "")
        .when(|call| call.verb == "GET")
        .on_request(|call| {
            let session = call.session().unwrap_or_default().to_owned();
            call.remove_header("origin");
            if std::mem::replace(&mut call.state[session], true.into()) == true {
                call.return_response(409, "text/plain", "Only one stream is allowed");
            }
        });
    let no_stream = Layer::new("no-stream", "").when(|call| call.verb == "GET");
    let no_stream = no_stream.on_request(|call| call.return_response(409, "text/plain", ""));
    for (layer, expected) in [(one_stream, "fail"), (no_stream, "skip")] {
        let report = run_check(&start_server([layer]).await, &["--only", "http"])
            .await
            .parse_json();
        assert_eq!(list_statuses(&report, "http/origin"), [expected]);
    }
}

#[tokio::test]
async fn skips_rejection_checks_when_control_fails() {
    let reject_all = Layer::new("reject-all", "")
        .when(|call| ["tools/call", "resources/read", "prompts/get", "completion/complete"].contains(&call.method()))
        .on_request(|call| {
            let error = json!({"jsonrpc": "2.0", "id": call.id(), "error": {"code": -32602, "message": "No"}});
            call.return_response(200, "application/json", error.to_string());
        });
    let ids = [
        "tools/unknown-refused",
        "tools/malformed-call-refused",
        "resources/unknown-refused",
        "prompts/unknown-error",
        "completion/unknown-prompt",
    ];
    for (layer, expected) in [(None, "pass"), (Some(reject_all), "skip")] {
        let report = run_check(&start_server(layer).await, &["--only", &ids.join(",")])
            .await
            .parse_json();
        assert_eq!(
            ids.map(|id| list_statuses(&report, id)),
            ids.map(|_| vec![expected])
        );
    }
}

#[tokio::test]
async fn checks_many_targets_within_open_file_limit() {
    let server = ServerProcess::start_server(&[]).await;
    let mut check = build_agent_with_setup(
        "ulimit -n 256",
        &["check", "--only", "jsonrpc/concurrent-requests,http"],
    );
    run_command(check.args([&server.url; 20]), "")
        .await
        .expect_success();
}

#[tokio::test]
async fn exits_3_without_verdicts_when_descriptors_are_exhausted() {
    let server = ServerProcess::start_server(&[]).await;
    for target in [&server.url, &format!("{SERVER} --stdio")] {
        let mut check =
            build_agent_with_setup("ulimit -n 18", &["check", target, "--format", "json"]);
        let finished = run_command(&mut check, "").await;
        finished.assert_fails(3, "Too many open files");
        assert_eq!(finished.parse_json()["checks"], json!([]));
    }
}
