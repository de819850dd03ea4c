//! Operational faults, and their selection by flag, URL, method and request number.

use mcp_arithmetic_server::layers::{self, Interruption, Layers, Recorder};
use reqwest::Method;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt};

use super::{build_server, start_and_connect};
use crate::server::test_client::serve_over_pipes;
use crate::server::wire::{self, EventReader, HttpClient, STATELESS, WITH_SESSIONS};
use crate::support::{
    self, SERVER, ServerProcess, build_command, run_command, wait_until, with_deadline,
};

fn create_layers(spec: &str) -> Layers {
    Layers::default().fault(spec).unwrap()
}

async fn collect_statuses(http: &HttpClient, call_count: usize) -> Vec<u16> {
    let mut statuses = Vec::new();
    for _ in 0..call_count {
        statuses.push(
            http.post_message(&http.build_add_call())
                .await
                .status()
                .as_u16(),
        );
    }
    statuses
}

#[tokio::test]
async fn fault_selects_method_and_request_number() {
    let layers = create_layers("http-429=7s@tools/call:2")
        .fault("http-503:4")
        .unwrap();
    let (_running, http) = start_and_connect(layers, WITH_SESSIONS).await;
    http.assert_add_succeeds().await;
    let rejected = http.post_message(&http.build_add_call()).await;
    assert_eq!(rejected.status(), 429);
    assert_eq!(
        wire::get_header(&rejected, "retry-after").as_deref(),
        Some("7")
    );
    // `http-503:4` counts requests of every method, starting with `initialize`.
    assert_eq!(collect_statuses(&http, 2).await, [503, 200]);
}

#[tokio::test]
async fn connection_is_aborted_before_during_or_after_response() {
    let recorder = Recorder::default();
    let layers = ["truncate:2", "lose-reply:3", "crash:5"]
        .into_iter()
        .try_fold(create_layers("drop-connection:1"), Layers::fault);
    let (_running, http) =
        start_and_connect(layers.unwrap().record(recorder.clone()), STATELESS).await;
    let send_sum = || http.build_post(&http.build_add_call()).send();
    assert!(send_sum().await.is_err());

    let mut truncated = send_sum().await.unwrap();
    let received = truncated.chunk().await.unwrap().unwrap();
    assert!(received.starts_with(br#"{"jsonrpc""#));
    assert!(truncated.bytes().await.is_err());

    assert!(send_sum().await.is_err());
    http.assert_add_succeeds().await;
    assert!(send_sum().await.is_err() && send_sum().await.is_err());

    // The records show what the client received.
    let records = recorder.records();
    let statuses = records.iter().map(|record| record.http.as_ref()?.status);
    assert_eq!(
        Vec::from_iter(statuses),
        [None, Some(200), None, Some(200), None, None]
    );
    for (index, record) in records.iter().enumerate() {
        let expected = (index != 3).then_some(Interruption::Aborted);
        assert_eq!(record.interruption, expected, "{record:?}");
    }
    assert_eq!(records[1].outcome, "connection aborted");
    assert_eq!(records[1].replies[0].as_bytes(), received);
    assert_eq!(records[2].replies, [""; 0]);
}

#[tokio::test]
async fn rejection_faults_select_one_tool() {
    let specs = [
        "http-500@wf_arithmetic_add:2",
        "tool-error@wf_arithmetic_add:3",
        "crash@wf_arithmetic_divide",
    ];
    let layers =
        (specs.into_iter()).try_fold(create_layers("http-401@wf_arithmetic_add:1"), Layers::fault);
    let layers = layers.unwrap();
    for revision in [WITH_SESSIONS, STATELESS] {
        let (_running, http) = start_and_connect(layers.clone(), revision).await;
        let rejected = http.post_message(&http.build_add_call()).await;
        assert_eq!(rejected.status(), 401);
        let challenge = wire::get_header(&rejected, "www-authenticate");
        assert_eq!(challenge.unwrap(), r#"Bearer error="invalid_token""#);
        assert_eq!(collect_statuses(&http, 1).await, [500]);
        let failed = http.post_message(&http.build_add_call()).await;
        let response: serde_json::Value = failed.json().await.unwrap();
        assert_eq!(response["result"]["isError"], true, "{response}");
        http.assert_add_succeeds().await;
    }
}

#[tokio::test]
async fn hung_request_does_not_block_others() {
    let recorder = Recorder::default();
    let (_running, http) = start_and_connect(
        create_layers("hang@tools/list").record(recorder.clone()),
        STATELESS,
    )
    .await;
    let hung = tokio::spawn(
        http.build_post(&http.build_request("tools/list", json!({})))
            .send(),
    );
    let is_hung = || {
        recorder
            .records()
            .iter()
            .any(|record| record.layers == ["hang"])
    };
    wait_until("the request to hang", is_hung).await;
    http.assert_add_succeeds().await;
    assert!(!hung.is_finished());
}

#[tokio::test]
async fn latency_delays_by_at_least_the_duration() {
    let (_running, http) = start_and_connect(create_layers("latency=60ms"), STATELESS).await;
    let started = std::time::Instant::now();
    http.assert_add_succeeds().await;
    assert!(started.elapsed().as_millis() >= 60);
}

#[tokio::test]
async fn stdio_drops_responses_and_closes_output_on_crash() {
    let layers = ["lose-reply:2", "crash:4"]
        .into_iter()
        .try_fold(create_layers("hang:1"), Layers::fault);
    let (mut input, output) = serve_over_pipes(&build_server(layers.unwrap()), 4096);
    let create_ping = |id| {
        format!(
            "{}\n",
            wire::build_request(WITH_SESSIONS, id, "ping", json!({}))
        )
    };
    let mut lines = output.lines();
    input
        .write_all([1, 2, 3].map(create_ping).concat().as_bytes())
        .await
        .unwrap();
    assert!(
        with_deadline("a line", lines.next_line())
            .await
            .unwrap()
            .unwrap()
            .contains(r#""id":3"#)
    );
    input.write_all(create_ping(4).as_bytes()).await.unwrap();
    assert_eq!(
        with_deadline("a line", lines.next_line()).await.unwrap(),
        None
    );
}

#[tokio::test]
async fn per_url_faults_have_separate_counters() {
    let server = ServerProcess::start_server(&["--per-url"]).await;
    let create_client =
        |query: &str| HttpClient::new(&format!("{}?{query}", server.url), STATELESS);
    assert_eq!(
        collect_statuses(&create_client("fault=http-503:2&run=a"), 1).await,
        [200]
    );
    assert_eq!(
        collect_statuses(&create_client("fault=http-503:2&run=b"), 3).await,
        [200, 503, 200]
    );
    assert_eq!(
        collect_statuses(&create_client("fault=http-503:2&run=a"), 1).await,
        [503]
    );
    assert_eq!(
        collect_statuses(
            &create_client("fault=crash@ping,http-429%40tools%2Fcall"),
            1
        )
        .await,
        [429]
    );
    assert_eq!(collect_statuses(&create_client(""), 2).await, [200, 200]);

    let mistyped = create_client("quirk=sse-clrf");
    let rejected = mistyped.post_message(&mistyped.build_add_call()).await;
    assert_eq!(rejected.status(), 400);
    assert!(rejected.text().await.unwrap().contains("\"sse-clrf\""));
}

#[tokio::test]
async fn legacy_sse_post_uses_the_faults_of_its_stream() {
    let running = build_server(Layers::default().per_url())
        .start()
        .await
        .unwrap();
    let create_client =
        |path: &str| HttpClient::new(&format!("http://{}{path}", running.address()), STATELESS);
    let mut stream = EventReader::new(
        create_client("/sse?fault=http-503")
            .build_base_request(Method::GET)
            .send()
            .await
            .unwrap(),
    );
    let endpoint = stream.read_event().await.unwrap().data;
    assert_eq!(collect_statuses(&create_client(&endpoint), 1).await, [503]);
}

#[tokio::test]
async fn url_selects_no_layers_without_per_url_flag() {
    for flags in [&[][..], &["--quirk", "json-charset"]] {
        let server = ServerProcess::start_server(flags).await;
        HttpClient::new(&format!("{}?fault=http-503", server.url), STATELESS)
            .assert_add_succeeds()
            .await;
        let inspector = server.url.replace("/api/mcp", "/inspect");
        assert_eq!(
            support::create_http_client()
                .get(inspector)
                .send()
                .await
                .unwrap()
                .status(),
            404
        );
    }
}

#[tokio::test]
async fn list_flags_print_one_line_per_layer() {
    let lists = [
        ("--list-quirks", Vec::from_iter(layers::list_quirks())),
        ("--list-faults", Vec::from_iter(layers::list_faults())),
    ];
    for (flag, table) in lists {
        let listed = run_command(&mut build_command(SERVER, &[flag]), "").await;
        assert_eq!(listed.expect_success().lines().count(), table.len());
        for (line, layer) in listed.expect_success().lines().zip(table) {
            assert!(
                line.starts_with(layer.name) && line.contains(layer.description),
                "{line}"
            );
        }
    }
}

#[tokio::test]
async fn invalid_layer_flags_exit_with_status_2() {
    for (flags, reason) in [
        (&["--fault", "hnag"][..], "--list-faults"),
        (&["--quirk", "hang"], "is a fault"),
        (
            &["--stdio", "--quirk", "sse-crlf"],
            "has no effect with --stdio",
        ),
        (
            &["--quirk", "noisy-stderr"],
            "has no effect without --stdio",
        ),
    ] {
        run_command(&mut build_command(SERVER, flags), "")
            .await
            .assert_fails(2, reason);
    }
}
