//! The log, the export and the access control of `--inspect`. `tests/peers` tests the page in Chromium.

use std::net::SocketAddr;
use std::process::Stdio;

use axum::Extension;
use axum::extract::ConnectInfo;
use mcp_arithmetic_server::layers::{JsonExt, Layer, Layers, Recorder};
use mcp_arithmetic_server::net::Listener;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};

use super::{build_server, start_and_connect};
use crate::server::wire::{self, EventReader, HttpClient, STATELESS, WITH_SESSIONS};
use crate::support::{
    self, AGENT, SERVER, ServerProcess, build_command, run_command, with_deadline,
};

const PATHS: [&str; 4] = [
    "/inspect",
    "/inspect/page.js",
    "/inspect/events",
    "/inspect/export.jsonl",
];

#[tokio::test]
async fn log_has_one_line_per_exchange_with_control_characters_escaped() {
    let mut server = ServerProcess::start(
        build_command(SERVER, &["--port", "0", "--inspect"]).stderr(Stdio::piped()),
    )
    .await;
    let mut log = BufReader::new(server.child.stderr.take().unwrap()).lines();
    let mut read_line = async || {
        with_deadline("a line", log.next_line())
            .await
            .unwrap()
            .unwrap()
    };
    assert_eq!(
        read_line().await,
        format!("Inspector: {}", server.url.replace("/api/mcp", "/inspect"))
    );

    let mut http = HttpClient::new(&server.url, WITH_SESSIONS);
    let mut initialize = wire::build_initialize(WITH_SESSIONS, json!({}));
    initialize["params"]["clientInfo"]["name"] = json!("a\u{1b}[2J\nb\u{202e}");
    http.session = wire::get_header(&http.post_message(&initialize).await, "mcp-session-id");
    let line = read_line().await;
    assert!(
        line.contains(r"#1 a\u{1b}[2J\nb\u{202e} 1: initialize -> 200 2025-11-25 ("),
        "{line}"
    );

    http.assert_add_succeeds().await;
    assert!(
        read_line()
            .await
            .contains("tools/call wf_arithmetic_add -> 200 35 (")
    );
    assert!(
        read_line()
            .await
            .starts_with("    MUST client/initialized: expected")
    );
    assert!(
        read_line()
            .await
            .ends_with("/2025-11-25/basic/lifecycle#initialization")
    );

    let params = json!({"taskId": "79108a94-03b3-4489-9cf3-e7abde4aa1a0"});
    let response = http
        .post_message(&http.build_request("tasks/get", params))
        .await;
    wire::read_json(response).await;
    let mut line = read_line().await;
    while !line.contains("tasks/get") {
        line = read_line().await;
    }
    assert!(line.contains("tasks/get 79108a94 -> "), "{line}");
}

#[tokio::test]
async fn log_is_flushed_after_a_burst_of_requests() {
    let mut command = build_command(SERVER, &["--port", "0", "--inspect"]);
    let mut server = ServerProcess::start(command.stderr(Stdio::piped())).await;
    let http = HttpClient::new(&server.url, STATELESS);
    let calls = (0..100).map(|_| http.assert_add_succeeds());
    futures_util::future::join_all(calls).await;
    let mut log = BufReader::new(server.child.stderr.take().unwrap()).lines();
    let mut exchange_count = 0;
    while exchange_count < 100 {
        let line = with_deadline("a line", log.next_line()).await;
        exchange_count += usize::from(line.unwrap().unwrap().contains("-> 200 35 ("));
    }
}

#[tokio::test]
async fn stdio_server_writes_log_and_inspector_url_to_stderr() {
    let sum = HttpClient::new("", STATELESS).build_add_call();
    let output = run_command(
        &mut build_command(SERVER, &["--stdio", "--inspect"]),
        format!("{sum}\n"),
    )
    .await;
    assert_eq!(wire::get_text(&output.parse_json()), "35");
    assert!(
        output.stderr.starts_with("Inspector: http://127.0.0.1:"),
        "{output:?}"
    );
    assert!(
        output.stderr.contains("wf_arithmetic_add -> 35"),
        "{output:?}"
    );
}

#[tokio::test]
async fn solve_prints_the_inspector_url_of_its_stdio_server() {
    let target = format!("{SERVER} --stdio --inspect");
    let mut command = build_command(AGENT, &["solve", "1 + 2", "--server", &target]);
    let output = run_command(&mut command, "").await;
    assert_eq!(output.stdout, "3\n");
    let url = output.stderr.strip_prefix("Inspector: http://127.0.0.1:");
    assert!(
        url.is_some_and(|url| url.ends_with("/inspect\n")),
        "{output:?}"
    );
}

#[tokio::test]
async fn stdio_server_reports_an_inspector_port_that_is_in_use() {
    let listener = Listener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.address().port().to_string();
    let mut command = build_command(SERVER, &["--stdio", "--inspect", "--inspect-port", &port]);
    let output = run_command(&mut command, "").await;
    let expected = format!("cannot serve the inspector on port {port}");
    assert!(output.stderr.contains(&expected), "{output:?}");
}

#[tokio::test]
async fn event_stream_sends_history_then_updates() {
    let (running, http) = start_and_connect(Layers::default().inspect(), STATELESS).await;
    let events =
        support::create_http_client().get(format!("http://{}/inspect/events", running.address()));
    let mut updates = EventReader::new(events.send().await.unwrap());
    assert_eq!(updates.read_message().await.unwrap()["records"], json!([]));
    http.assert_add_succeeds().await;
    with_deadline("the update with the outcome", async {
        while updates.read_message().await.unwrap()["records"][0]["outcome"] != "35" {}
    })
    .await;
    // An open event stream must not block the server's shutdown.
    running.stop().await;
    with_deadline("the end of the event stream", async {
        while updates.read_message().await.is_some() {}
    })
    .await;
}

#[tokio::test]
async fn export_contains_no_secrets() {
    let (running, session) = start_and_connect(Layers::default().inspect(), WITH_SESSIONS).await;
    let http = HttpClient {
        url: format!("{}?code=SECRET-query", session.url),
        ..session
    };
    let arguments = json!({"number1": "SECRET-bearer", "number2": 1, "deep": [{"apiKey": "SECRET-\"member"}], "again": "SECRET-\"member"});
    let call = http.build_tool_call("wf_arithmetic_add", arguments);
    let headers = [
        ("authorization", "Bearer SECRET-bearer"),
        ("x-api-key", "SECRET-key"),
        ("x-custom", "SECRET-custom"),
        ("cookie", "a=SECRET-cookie"),
    ];
    let request = headers
        .into_iter()
        .fold(http.build_post(&call), |request, (name, value)| {
            request.header(name, value)
        });
    request.send().await.unwrap();
    http.build_post(&call)
        .body(r#"{"password": "SECRET-broken"#)
        .send()
        .await
        .unwrap();
    let legacy_stream = support::create_http_client()
        .get(format!("http://{}/sse", running.address()))
        .send()
        .await;
    let endpoint = EventReader::new(legacy_stream.unwrap())
        .read_event()
        .await
        .unwrap()
        .data;

    let export = support::create_http_client()
        .get(format!("http://{}/inspect/export.jsonl", running.address()));
    let export = export.send().await.unwrap().text().await.unwrap();
    let records = Vec::from_iter(
        export
            .lines()
            .map(|line| serde_json::from_str::<Value>(line).unwrap()),
    );
    assert_eq!(records.len(), 4);
    assert!(
        records[1]["request"]
            .as_str()
            .unwrap()
            .contains(r#""number2":1"#)
    );
    for secret in [
        "SECRET",
        &http.session.unwrap(),
        endpoint.rsplit('=').next().unwrap(),
    ] {
        assert!(!export.contains(secret), "{secret} in {export}");
    }
}

#[tokio::test]
async fn secret_beyond_the_request_excerpt_is_masked_in_replies() {
    let recorder = Recorder::default();
    let echo = Layer::from_name("echo").on_result(|call, result| {
        let text = format!("got {}", call.get_param("/arguments/password"));
        result.set("/content/0/text", text);
    });
    let layers = Layers::default().with(echo).record(recorder.clone());
    let (_running, http) = start_and_connect(layers, STATELESS).await;
    for padding in [0, 100 << 10] {
        let arguments = json!({"padding": " ".repeat(padding), "password": "SECRET-value"});
        let reply = wire::read_json(
            http.post_message(&http.build_tool_call("wf_arithmetic_add", arguments))
                .await,
        )
        .await;
        assert!(wire::get_text(&reply).contains("SECRET-value"), "{reply}");
    }
    let records = recorder.records();
    assert!(
        records
            .iter()
            .all(|record| record.replies[0].contains("got"))
    );
    assert_eq!(records.len(), 2);
    assert!(!json!(records).to_string().contains("SECRET"));
}

#[tokio::test]
async fn history_length_and_record_size_are_bounded() {
    let recorder = Recorder::default();
    let (_running, http) =
        start_and_connect(Layers::default().record(recorder.clone()), STATELESS).await;
    for _ in 0..1002 {
        http.post_message(&wire::build_notification("x", json!({})))
            .await;
    }
    http.post_message(
        &http.build_tool_call(&"n".repeat(2000), json!({"number1": "é".repeat(1 << 20)})),
    )
    .await;
    let records = recorder.records();
    assert_eq!((records.len(), records[0].number), (1000, 4));
    assert!(json!(records[999]).to_string().len() < 32 << 10);
}

#[tokio::test]
async fn rejects_remote_and_forwarded_requests_with_403() {
    let inspected = build_server(Layers::default().inspect());
    let local = inspected.start().await.unwrap();
    // The extension simulates a remote peer, so that the test uses only loopback.
    let remote_peer = Extension(ConnectInfo(SocketAddr::from(([192, 0, 2, 1], 9))));
    let remote = Listener::bind("127.0.0.1:0")
        .await
        .unwrap()
        .serve(inspected.router().layer(remote_peer), "");
    for path in PATHS {
        let build_request = |address: SocketAddr| {
            support::create_http_client().get(format!("http://{address}{path}"))
        };
        assert_eq!(
            build_request(local.address())
                .send()
                .await
                .unwrap()
                .status(),
            200
        );
        assert_eq!(
            build_request(remote.address())
                .send()
                .await
                .unwrap()
                .status(),
            403
        );
        for (name, value) in [
            ("host", "rebound.example"),
            ("origin", "https://a.example"),
            ("x-forwarded-for", "192.0.2.1"),
        ] {
            assert_eq!(
                build_request(local.address())
                    .header(name, value)
                    .send()
                    .await
                    .unwrap()
                    .status(),
                403,
                "{name}"
            );
        }
    }
}

#[tokio::test]
async fn log_masks_echoed_secrets_in_similar_requests() {
    let (sender, log) = std::sync::mpsc::channel();
    let recorder = Recorder::with_log(move |text| sender.send(text.to_owned()).unwrap());
    let echo = Layer::from_name("echo").on_result(|call, result| {
        let text = format!("7654321 {:?}", call.get_header("x-api-key"));
        result.set("/content/0/text", text.replace(['"', ':'], " "));
    });
    let layers = Layers::default().with(echo).record(recorder);
    let (_running, http) = start_and_connect(layers, STATELESS).await;
    let cases = [
        (json!({"public": 7654321}), true),
        (json!({"pin": 7654321}), false),
        (json!({"public": "7654321", "name": "value"}), true),
        (json!({"pin": ["7654321"]}), false),
        (json!({"name": "pin", "value": "7654321"}), false),
        (json!({"public": ["--key", "7654321"]}), false),
        (json!({"public": "pin=7654321"}), false),
    ];
    // The second pass finds every string of a request in the cache of the first.
    for (index, (arguments, is_public)) in cases.iter().chain(&cases).enumerate() {
        let call = http.build_tool_call("wf_arithmetic_add", arguments.clone());
        let key = format!("SECRET-{index}");
        http.build_post(&call)
            .header("x-api-key", key)
            .send()
            .await
            .unwrap();
        let line = log
            .recv_timeout(std::time::Duration::from_secs(10))
            .unwrap();
        assert_eq!(line.contains("7654321"), *is_public, "{line}");
        assert!(!line.contains("SECRET"), "{line}");
    }
}
