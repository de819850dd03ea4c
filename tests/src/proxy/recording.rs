//! Writing and reading recordings.

use std::fs;

use axum::Router;
use axum::routing::post;
use mcp_agent_client::proxy::Proxy;
use mcp_agent_client::recording::{RecordedEntry, RecordingFile, RecordingReader};
use serde_json::json;
use shared_protocol::transcript::Event;

use super::{build_call, build_post, start_router};
use crate::support::{AGENT, ServerProcess, build_command, run_agent, wait_until};

const HEADER: &str = r#"{"version":1,"connection":"a","transport":"stdio"}"#;
const LINE: &str = r#"{"connection":"a","line":"é"}"#;

fn read_entries(bytes: &[u8]) -> Result<Vec<RecordedEntry>, String> {
    RecordingReader::new(bytes)
        .collect::<Result<_, _>>()
        .map_err(|error| error.to_string())
}

#[tokio::test]
async fn recording_has_no_secret_and_the_client_gets_every_one() {
    let secrets = [
        "bearer-4f1c9a",
        "query-77b2e0",
        "custom-19dd3c",
        "argument-5e8f21",
        "session-c0ffee42",
        "result-a91b07",
    ];
    let handler = async move || {
        let result = json!({"jsonrpc": "2.0", "id": 1, "result": {"echo": [secrets[0], secrets[1], secrets[3], secrets[4]], "api_key": secrets[5]}});
        let headers = [
            ("mcp-session-id", secrets[4]),
            ("content-type", "text/event-stream"),
        ];
        (headers, format!("id: {}_1\ndata: {result}\n\n", secrets[4]))
    };
    let server = start_router(Router::new().route("/mcp", post(handler))).await;
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("traffic.jsonl");
    let proxy = Proxy::new(
        format!("{}?key={}", server.url(), secrets[1])
            .parse()
            .unwrap(),
    );
    let proxy = proxy
        .record(RecordingFile::open(&path).unwrap())
        .start()
        .await
        .unwrap();
    let call = build_call(
        1,
        "sign_in",
        json!({"password": secrets[3], "note": secrets[3], "user": "ann"}),
    );
    let request = build_post(proxy.url(), &call)
        .bearer_auth(secrets[0])
        .header("x-acme", secrets[2]);
    let reply = request.send().await.unwrap().text().await.unwrap();
    assert!(
        reply.contains(secrets[5]) && !reply.contains("***"),
        "{reply}"
    );

    let text = fs::read_to_string(&path).unwrap();
    assert!(
        secrets.iter().all(|secret| !text.contains(secret)),
        "{text}"
    );
    let entries = read_entries(text.as_bytes()).unwrap();
    let Event::Request(request) = &entries[0].entry.event else {
        panic!("{text}")
    };
    let expected = build_call(
        1,
        "sign_in",
        json!({"password": "***", "note": "***", "user": "ann"}),
    );
    assert_eq!(request.body, expected.to_string());
    assert_eq!(
        Vec::from_iter(entries.iter().map(|entry| entry.is_redacted)),
        [true, false, true, false]
    );
}

#[tokio::test]
async fn killed_proxy_leaves_a_file_that_the_next_one_appends_to() {
    let server = mcp_arithmetic_server::start().await.unwrap();
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("traffic.jsonl");
    let path_text = path.to_str().unwrap();
    for run_count in 1..=2 {
        let args = ["proxy", server.url(), "--port=0", "--record", path_text];
        let mut proxy = ServerProcess::start(&mut build_command(AGENT, &args)).await;
        run_agent(&["solve", "1200 + 34", "--server", &proxy.url])
            .await
            .expect_success();
        let count_results = || {
            fs::read_to_string(&path)
                .unwrap()
                .matches(r#"text\":\"1234"#)
                .count()
        };
        wait_until("the result to be recorded", || count_results() == run_count).await;
        proxy.child.kill().await.unwrap();
        let text = fs::read_to_string(&path).unwrap();
        fs::write(&path, text + r#"{"connection":"cut sho"#).unwrap();
    }
    let mut reader = RecordingReader::open(&path).unwrap();
    assert_eq!(
        reader
            .by_ref()
            .map(|entry| entry.unwrap().connection_index)
            .max(),
        Some(1)
    );
    assert_eq!(reader.truncated_line_count(), 2);
    run_agent(&["check", "--recording", path_text])
        .await
        .expect_success();
}

#[tokio::test]
async fn other_file_is_not_appended_to() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("file");
    for (text, reason) in [
        ("console.log(1)\n", "not a recording"),
        ("{\n  \"version\": 1\n}\n", "not a recording"),
        (r#"{"version":2,"connection":"a"}"#, "version 2"),
    ] {
        fs::write(&path, text).unwrap();
        run_agent(&["proxy", "x", "--record", path.to_str().unwrap()])
            .await
            .assert_fails(2, reason);
        assert_eq!(fs::read_to_string(&path).unwrap(), text);
    }
}

#[test]
fn reader_accepts_files_as_editors_save_them() {
    let text = format!("\u{feff}{HEADER}\r\n\r\n{LINE}\r\n\r\n");
    let utf16 = Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    for bytes in [text.as_bytes(), &utf16] {
        let entries = read_entries(bytes).unwrap();
        assert_eq!(
            (&entries[0].entry.event, entries.len()),
            (&Event::Line("é".into()), 1)
        );
    }
}

#[test]
fn reader_skips_a_line_that_is_cut_at_any_byte() {
    for length in 1..LINE.len() {
        let bytes = [
            HEADER.as_bytes(),
            &LINE.as_bytes()[..length],
            LINE.as_bytes(),
        ]
        .join(&b'\n');
        assert_eq!(
            read_entries(&bytes).map(|entries| entries.len()),
            Ok(1),
            "{length}"
        );
    }
}

#[test]
fn reader_recovers_the_line_that_another_writer_appends_to_a_cut_one() {
    for length in 1..=LINE.len() {
        for appended in [LINE.to_owned(), format!("{HEADER}\n{LINE}")] {
            let bytes = [
                HEADER.as_bytes(),
                b"\n",
                &LINE.as_bytes()[..length],
                appended.as_bytes(),
            ]
            .concat();
            let mut reader = RecordingReader::new(&bytes[..]);
            let entry_count = reader.by_ref().map(Result::unwrap).count();
            assert_eq!(
                (entry_count, reader.truncated_line_count()),
                (1, 1),
                "{length}"
            );
        }
    }
}

#[test]
fn reader_names_an_invalid_line() {
    for (line, reason) in [
        ("text", "line 2: invalid JSON"),
        (
            r#"{"connection":"b","line":""}"#,
            "line 2: no earlier line opens",
        ),
        (
            r#"{"connection":"a","line":7}"#,
            "line 2: a missing or invalid member",
        ),
    ] {
        let error = read_entries(format!("{HEADER}\n{line}\n").as_bytes()).unwrap_err();
        assert!(error.starts_with(reason), "{error}");
    }
}
