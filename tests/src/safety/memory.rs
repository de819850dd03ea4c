//! The checker's memory, on large lists and on messages that expand when parsed.

use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use axum::routing::post;
use axum::{Json, Router};
use serde_json::{Map, Value, json};
use tokio::net::TcpListener;

use super::{build_agent_with_setup, list_statuses};

/// Checks a server whose `tools/list` result is `list`. Returns the report and the peak resident KiB.
async fn check_list(list: String, flags: &[&str]) -> (Value, u64) {
    let list = Arc::new(list);
    let handle = async move |Json(request): Json<Value>| {
        let member = match request["method"].as_str() {
            _ if request["id"].is_null() => {
                return (
                    StatusCode::ACCEPTED,
                    [("content-type", "text/plain")],
                    String::new(),
                );
            }
            Some("tools/list") => format!(r#""result":{list}"#),
            Some("ping") => r#""result":{}"#.to_owned(),
            Some("initialize") => format!(
                r#""result":{}"#,
                json!({
                    "protocolVersion": request["params"]["protocolVersion"],
                    "capabilities": {"tools": {}},
                    "serverInfo": {"name": "a", "version": "1"},
                })
            ),
            _ => r#""error":{"code":-32601,"message":"Method not found"}"#.to_owned(),
        };
        let body = format!(r#"{{"jsonrpc":"2.0","id":{},{member}}}"#, request["id"]);
        (StatusCode::OK, [("content-type", "application/json")], body)
    };
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, Router::new().route("/", post(handle))).into_future());

    let args = [
        &["check", &url, "--format", "json", "--timeout", "2m"],
        flags,
    ]
    .concat();
    let mut check = build_agent_with_setup("ulimit -v 4194304", &args);
    let child = check
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let status_path = format!("/proc/{}/status", child.id().unwrap());
    let read_peak = || {
        let status = std::fs::read_to_string(&status_path).ok()?;
        status
            .split_once("VmHWM:")?
            .1
            .split_whitespace()
            .next()?
            .parse()
            .ok()
    };
    let (mut output, mut peak_kib) = (std::pin::pin!(child.wait_with_output()), 0);
    let deadline = tokio::time::Instant::now() + Duration::from_secs(600);
    loop {
        tokio::select! {
            () = tokio::time::sleep_until(deadline) => panic!("`check` did not exit within 600 s"),
            output = &mut output => return (serde_json::from_slice(&output.unwrap().stdout).unwrap(), peak_kib),
            () = tokio::time::sleep(Duration::from_millis(10)) => peak_kib = read_peak().unwrap_or(peak_kib),
        }
    }
}

#[tokio::test]
async fn checks_10_mb_tool_list_within_200_mib() {
    let property = json!({"type": "string", "description": "x".repeat(100)});
    let properties = Map::from_iter((0..50).map(|index| (format!("p{index}"), property.clone())));
    let schema = json!({"type": "object", "properties": properties});
    let mut tools = Vec::from_iter(
        (0..1450).map(|index| json!({"name": format!("t{index}"), "inputSchema": schema})),
    );
    tools[1400]["description"] = json!(7);
    let list = json!({"tools": tools}).to_string();
    assert!(list.len() > 10_000_000);

    let (report, peak_kib) = check_list(list, &[]).await;
    assert!((1..200 << 10).contains(&peak_kib), "{peak_kib} KiB");
    assert_eq!(
        list_statuses(&report, "tools/input-schema-valid"),
        ["pass"; 4]
    );
    let checks = report["checks"].as_array().unwrap();
    let shape = checks
        .iter()
        .find(|check| check["id"] == "shape/tools-list")
        .unwrap();
    let received = &shape["findings"][0]["evidence"]["received"];
    assert_eq!(received, "/result/tools/1400/description: 7");
}

#[tokio::test]
async fn skips_schema_whose_patterns_exceed_memory_limit() {
    let create_property = |index| {
        (
            format!("p{index}"),
            json!({"pattern": format!(r"^\p{{L}}{{1,100}}{index}$")}),
        )
    };
    let schema =
        json!({"type": "object", "properties": Map::from_iter((0..2000).map(create_property))});
    let list = json!({"tools": [{"name": "a", "inputSchema": schema}]}).to_string();
    let (report, _) = check_list(list, &["--revision", "2025-11-25"]).await;
    assert_eq!(list_statuses(&report, "tools/input-schema-valid"), ["skip"]);
    assert!(
        report["notes"]
            .to_string()
            .contains("over 512 MiB when compiled"),
        "{report}"
    );
}

#[tokio::test]
async fn skips_message_that_exceeds_parsed_size_limit() {
    let list = format!(
        r#"{{"tools":[],"extra":[{}0]}}"#,
        r#"{"a":0},"#.repeat(2_000_000)
    );
    let (report, peak_kib) = check_list(
        list,
        &["--only", "lists/served", "--revision", "2025-11-25"],
    )
    .await;
    assert!(peak_kib < 200 << 10, "{peak_kib} KiB");
    assert_eq!(list_statuses(&report, "lists/served"), ["skip"]);
    assert!(
        report["notes"]
            .to_string()
            .contains("over 256 MiB when parsed"),
        "{report}"
    );
}
