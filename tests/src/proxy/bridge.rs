//! An HTTP client and a stdio server.

use std::path::Path;

use futures_util::future::join_all;
use mcp_agent_client::proxy::{Proxy, RunningProxy};
use mcp_agent_client::transport::{CommandLine, Target};
use serde_json::{Value, json};

use super::{
    build_call, build_initialize, build_post, create_stdio_target, make_stateless, read_messages,
};
use crate::support::{SERVER, create_http_client, wait_until};

/// `script` runs in `directory`, with the reference server as `$0`.
fn create_script_proxy(directory: &Path, script: &str) -> Proxy {
    let mut command = CommandLine::new("sh", &["-c", script, SERVER]);
    command.cwd = Some(directory.into());
    Proxy::new(Target::Stdio(command))
}

async fn open_session(proxy: &RunningProxy) -> String {
    let response = build_post(proxy.url(), &build_initialize())
        .send()
        .await
        .unwrap();
    response.headers()["mcp-session-id"]
        .to_str()
        .unwrap()
        .into()
}

async fn send_ping(proxy: &RunningProxy, session: &str) -> u16 {
    let request = build_post(
        proxy.url(),
        &json!({"jsonrpc": "2.0", "id": 1, "method": "ping"}),
    );
    request
        .header("mcp-session-id", session)
        .send()
        .await
        .unwrap()
        .status()
        .as_u16()
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn each_session_has_a_process_until_it_is_deleted_evicted_or_stopped() {
    let directory = tempfile::tempdir().unwrap();
    let proxy = create_script_proxy(directory.path(), r#"echo $$ >> pids; exec "$0" --stdio"#);
    let proxy = proxy
        .max_sessions(2.try_into().unwrap())
        .start()
        .await
        .unwrap();
    let list_running = || {
        let pids = std::fs::read_to_string(directory.path().join("pids")).unwrap();
        Vec::from_iter(
            pids.lines()
                .map(|pid| Path::new("/proc").join(pid).exists()),
        )
    };
    let (first, second) = (open_session(&proxy).await, open_session(&proxy).await);
    assert_eq!(send_ping(&proxy, &first).await, 200);
    let third = open_session(&proxy).await;
    assert_eq!(send_ping(&proxy, &second).await, 404);
    wait_until("the eviction", || list_running() == [true, false, true]).await;

    let client = create_http_client();
    let open_stream = |session| {
        client
            .get(proxy.url())
            .header("mcp-session-id", session)
            .send()
    };
    let _streams = (
        open_stream(&first).await.unwrap(),
        open_stream(&third).await.unwrap(),
    );
    assert_eq!(
        build_post(proxy.url(), &build_initialize())
            .send()
            .await
            .unwrap()
            .status(),
        503
    );

    let deleted = client
        .delete(proxy.url())
        .header("mcp-session-id", &first)
        .send()
        .await;
    assert_eq!(deleted.unwrap().status(), 204);
    wait_until("the deletion", || list_running() == [false, false, true]).await;
    proxy.stop().await;
    assert_eq!(list_running(), [false; 3]);
}

#[tokio::test]
async fn stateless_clients_can_use_the_same_id_and_progress_token() {
    let proxy = Proxy::new(create_stdio_target(&["--fixtures"]))
        .start()
        .await
        .unwrap();
    let send_call = async |call| {
        read_messages(
            build_post(proxy.url(), &make_stateless(call))
                .send()
                .await
                .unwrap(),
        )
        .await
    };
    let mut slow = build_call(1, "test_tool_with_progress", json!({}));
    slow["params"]["_meta"]["progressToken"] = 1.into();
    let sums = (0..16).map(|number| {
        build_call(
            1,
            "wf_arithmetic_add",
            json!({"number1": number, "number2": 0}),
        )
    });
    let replies = join_all(std::iter::repeat_n(slow, 4).chain(sums).map(send_call)).await;
    for messages in &replies[..4] {
        let summarize =
            |message: &Value| json!([message["params"]["progressToken"], message["id"]]);
        let summary = Value::from_iter(messages.iter().map(summarize));
        assert_eq!(summary, json!([[1, null], [1, null], [1, null], [null, 1]]));
    }
    for (number, messages) in replies[4..].iter().enumerate() {
        assert_eq!(messages[0]["id"], 1);
        assert_eq!(
            messages[0]["result"]["content"][0]["text"],
            number.to_string()
        );
    }
}

#[tokio::test]
async fn disconnection_cancels_a_stateless_request() {
    let directory = tempfile::tempdir().unwrap();
    let proxy = create_script_proxy(directory.path(), "cat > input; :")
        .start()
        .await
        .unwrap();
    let read_input = || std::fs::read_to_string(directory.path().join("input")).unwrap_or_default();
    let call = make_stateless(build_call(5, "slow", json!({})));
    tokio::select! {
        response = build_post(proxy.url(), &call).send() => drop(response),
        () = wait_until("the call", || !read_input().is_empty()) => {}
    }
    let cancellation =
        json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 5}});
    wait_until("the cancellation", || {
        read_input() == format!("{call}\n{cancellation}\n")
    })
    .await;
}

#[tokio::test]
async fn malformed_and_multiline_messages_reach_the_server() {
    let proxy = Proxy::new(create_stdio_target(&[])).start().await.unwrap();
    let session = open_session(&proxy).await;
    let send_text = async |text: &'static str| {
        let request = build_post(proxy.url(), &json!({})).header("mcp-session-id", &session);
        let response = request.body(text).send().await.unwrap();
        (
            response.status().as_u16(),
            response.json::<Value>().await.unwrap(),
        )
    };
    let (status, reply) =
        send_text("{\r\n\"jsonrpc\": \"2.0\",\n\"id\": \"é\", \"method\": \"ping\"\n}\n").await;
    assert_eq!(
        (status, reply),
        (200, json!({"jsonrpc": "2.0", "id": "é", "result": {}}))
    );
    let (status, reply) =
        send_text("{\"jsonrpc\": \"2.0\", \"id\": 1, \"method\": \"pi\nng\"}").await;
    assert_eq!((status, &reply["error"]["code"]), (400, &json!(-32700)));
}

#[tokio::test]
async fn failed_process_is_502_with_its_status_and_stderr() {
    let directory = tempfile::tempdir().unwrap();
    for (proxy, cause) in [
        (
            create_script_proxy(
                directory.path(),
                "read _; echo Error: no module >&2; exit 9",
            ),
            "9); its stderr ends with: Error: no module",
        ),
        (
            Proxy::new("./no-such-program".parse().unwrap()),
            "could not start `./no-such-program`",
        ),
    ] {
        let proxy = proxy.start().await.unwrap();
        let response = build_post(proxy.url(), &build_initialize())
            .send()
            .await
            .unwrap();
        assert_eq!(
            (
                response.status().as_u16(),
                response.headers().get("mcp-session-id")
            ),
            (502, None)
        );
        let text = response.text().await.unwrap();
        assert!(text.contains(cause), "{text}");
    }
}

#[tokio::test]
async fn client_falls_back_to_a_server_of_a_handshake_revision() {
    let proxy = Proxy::new(create_stdio_target(&["--revision=2025-06-18"]))
        .start()
        .await
        .unwrap();
    let client = mcp_agent_client::Client::connect(proxy.url().parse().unwrap())
        .await
        .unwrap();
    assert!(!client.list_tools().await.unwrap().is_empty());
}

/// Returns a proxy to a server that exits slowly, and holds a lock until then. It ignores all input
/// unless the first line is `initialize`.
fn create_locking_proxy(directory: &Path) -> Proxy {
    let script = r#"mkdir lock || exit 1; read -r line
        case $line in
            *'"initialize"'*) { echo "$line"; cat; } | "$0" --stdio ;;
            *) cat > input ;;
        esac
        sleep 0.1; rmdir lock"#;
    create_script_proxy(directory, script)
}

#[tokio::test]
async fn session_starts_after_the_exit_of_the_process_that_it_replaces() {
    let directory = tempfile::tempdir().unwrap();
    let proxy = create_locking_proxy(directory.path()).max_sessions(1.try_into().unwrap());
    let proxy = proxy.start().await.unwrap();
    let input = directory.path().join("input");
    let probe = make_stateless(json!({"jsonrpc": "2.0", "id": 1, "method": "server/discover"}));
    tokio::select! {
        response = build_post(proxy.url(), &probe).send() => panic!("{response:?}"),
        () = wait_until("the probe", || input.exists()) => {}
    }
    wait_until("the probe's cancellation", || {
        std::fs::read_to_string(&input)
            .unwrap()
            .contains("cancelled")
    })
    .await;
    // The sessions replace an ignored probe, an evicted session and a deleted session.
    open_session(&proxy).await;
    let session = open_session(&proxy).await;
    let delete = create_http_client().delete(proxy.url());
    delete
        .header("mcp-session-id", session)
        .send()
        .await
        .unwrap();
    assert_eq!(send_ping(&proxy, &open_session(&proxy).await).await, 200);
}

#[tokio::test]
async fn stateless_client_cannot_cancel_the_request_of_another() {
    let directory = tempfile::tempdir().unwrap();
    let script = r#"read -r _; touch called; read -r line; echo "$line" > input
        echo '{"jsonrpc":"2.0","id":1,"result":{}}'; cat > /dev/null"#;
    let proxy = create_script_proxy(directory.path(), script)
        .start()
        .await
        .unwrap();
    let call = build_post(
        proxy.url(),
        &make_stateless(build_call(1, "slow", json!({}))),
    );
    let send_notifications = async {
        wait_until("the call", || directory.path().join("called").exists()).await;
        for method in ["notifications/cancelled", "notifications/other"] {
            let message = json!({"jsonrpc": "2.0", "method": method, "params": {"requestId": 1}});
            let response = build_post(proxy.url(), &make_stateless(message))
                .send()
                .await;
            assert_eq!(response.unwrap().status(), 202);
        }
    };
    let (response, ()) = tokio::join!(call.send(), send_notifications);
    assert_eq!(
        read_messages(response.unwrap()).await,
        [json!({"jsonrpc": "2.0", "id": 1, "result": {}})]
    );
    let input = std::fs::read_to_string(directory.path().join("input")).unwrap();
    assert!(input.contains("notifications/other"), "{input}");
}
