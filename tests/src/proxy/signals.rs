//! The shutdown of the command on SIGTERM.

use std::process::Stdio;

use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::net::unix::pipe;
use tokio::process::Child;

use super::{build_call, build_post, make_stateless};
use crate::support::{AGENT, SERVER, ServerProcess, build_command, run_command, with_deadline};

/// Sends SIGTERM to `child`, and returns its exit code. Its stdin stays open.
async fn terminate_child(child: &mut Child) -> Option<i32> {
    let (pid, _stdin) = (child.id().unwrap().to_string(), child.stdin.take());
    run_command(&mut build_command("sh", &["-c", "kill $0", &pid]), "").await;
    with_deadline("the proxy to exit", child.wait())
        .await
        .unwrap()
        .code()
}

#[tokio::test]
async fn stdio_server_handles_sigterm_also_behind_a_launcher() {
    let server =
        "trap 'sleep 0.1; echo flushed; exit' TERM; echo ready; while :; do sleep 0.1; done";
    for launcher in [r#"exec sh -c "$0""#, r#"sh -c "$0"; :"#] {
        let mut command = build_command(
            AGENT,
            &["proxy", "--stdio", "--", "sh", "-c", launcher, server],
        );
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut child = command.spawn().unwrap();
        let (mut stdout, mut output) =
            (BufReader::new(child.stdout.take().unwrap()), String::new());
        with_deadline("the server", stdout.read_line(&mut output))
            .await
            .unwrap();
        let code = terminate_child(&mut child).await;
        stdout.read_to_string(&mut output).await.unwrap();
        assert_eq!(
            (code, &*output),
            (Some(0), "ready\nflushed\n"),
            "{launcher}"
        );
    }
}

#[tokio::test]
async fn sigterm_ends_a_proxy_whose_recording_is_blocked() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("fifo");
    let path = path.to_str().unwrap();
    run_command(&mut build_command("mkfifo", &[path]), "")
        .await
        .expect_success();
    let mut fifo = pipe::OpenOptions::new().open_receiver(path).unwrap();
    let mut command = build_command(
        AGENT,
        &[
            "proxy", "--port=0", "--record", path, "--", SERVER, "--stdio",
        ],
    );
    let mut proxy = ServerProcess::start(command.stderr(Stdio::null())).await;
    let call = make_stateless(build_call(1, "t", json!({"text": "x ".repeat(200_000)})));
    let _request = tokio::spawn(build_post(&proxy.url, &call).send());
    // The proxy is then inside the write of a line that exceeds the FIFO's capacity.
    with_deadline("the line", fifo.read_exact(&mut [0; 4096]))
        .await
        .unwrap();
    assert_eq!(terminate_child(&mut proxy.child).await, Some(3));
}
