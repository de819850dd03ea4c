//! A check has no side effects on a server, and its report contains no secret.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use mcp_agent_client::checker::{Options, Report, Status};
use mcp_arithmetic_server::layers::prelude::*;
use mcp_arithmetic_server::layers::{Layers, Record, Recorder};
use mcp_arithmetic_server::net::Key;
use mcp_arithmetic_server::{Builder, NoArguments, Server, Tool};

use super::{KEY, TestServer, list_check_ids, select_revision};

/// Checks a server over HTTP, and also returns the server's records.
async fn check_with_recorder(
    builder: Builder,
    layers: Layers,
    options: &Options,
) -> (Report, Vec<Record>) {
    let recorder = Recorder::default();
    let builder = builder.layers(layers.record(recorder.clone()));
    let report = TestServer::serve(Transport::Http, builder)
        .await
        .check(options)
        .await;
    (report, recorder.records())
}

fn select_newest_revisions() -> Options {
    Options {
        revisions: vec![Revision::LATEST_WITH_HANDSHAKE, Revision::LATEST],
        ..Options::default()
    }
}

/// Checks a server with `tools` (name, read-only), and returns the names of those that ran.
async fn list_called_tools(tools: &[(String, bool)], options: Options) -> (Report, Vec<String>) {
    let called_tools = Arc::new(Mutex::new(BTreeSet::new()));
    let builder = tools
        .iter()
        .fold(Server::builder(), |builder, (name, is_read_only)| {
            let (called_tools, tool_name) = (called_tools.clone(), name.clone());
            let tool = Tool::new(name, "Counts.", move |NoArguments {}| {
                called_tools.lock().unwrap().insert(tool_name.clone());
                Ok("Done.")
            });
            builder.tool(if *is_read_only {
                tool.read_only()
            } else {
                tool
            })
        });
    let report = TestServer::serve(Transport::Http, builder)
        .await
        .check(&options)
        .await;
    assert!(report.has_passed(true), "{report:#?}");
    let called_tools = called_tools.lock().unwrap().iter().cloned().collect();
    (report, called_tools)
}

#[tokio::test]
async fn calls_only_read_only_or_allowed_tools() {
    let tools = [("look", true), ("write_note", false), ("erase", false)]
        .map(|(name, is_read_only)| (name.to_owned(), is_read_only));
    for (call, no_calls, expected) in [
        (None, false, &["look"][..]),
        (Some("write_*"), false, &["look", "write_note"]),
        (None, true, &[]),
    ] {
        let call = Vec::from_iter(call.map(String::from));
        let options = Options {
            call,
            no_calls,
            ..select_newest_revisions()
        };
        assert_eq!(list_called_tools(&tools, options).await.1, expected);
    }
}

#[tokio::test]
async fn samples_large_catalog_with_a_note() {
    let tools = Vec::from_iter((0..293).map(|n| (format!("look_{n:03}"), true)));
    let options = Options {
        sample: 4,
        skip: vec!["hosts/tool-count".into()],
        ..select_revision(Revision::LATEST)
    };
    let (report, run) = list_called_tools(&tools, options).await;
    assert_eq!(report.notes, ["sampled 4 of 300 tools that may be called"]);
    assert!((3..=4).contains(&run.len()), "{run:?}");
}

#[tokio::test]
async fn deletes_every_session() {
    let (report, records) =
        check_with_recorder(Server::builder(), Layers::default(), &Options::default()).await;
    assert!(report.has_passed(true));
    let exchanges = || records.iter().filter_map(|record| record.http.as_ref());
    let opened = records.iter().filter(|record| {
        record.summary.starts_with("initialize")
            && record.http.as_ref().unwrap().status == Some(200)
    });
    let ended =
        exchanges().filter(|http| http.verb == "DELETE" && matches!(http.status, Some(200..300)));
    let (opened, ended) = (opened.count(), ended.count());
    assert!(records[0].number == 1 && opened > 4, "{opened}");
    assert_eq!(opened, ended);
}

#[tokio::test]
async fn retries_after_429() {
    let layers = Layers::default().fault("http-429=1s@tools/list:1").unwrap();
    let (report, records) = check_with_recorder(
        Server::builder(),
        layers,
        &select_revision(Revision::LATEST),
    )
    .await;
    assert!(
        report.has_passed(true) && report.notes.is_empty(),
        "{report:#?}"
    );
    assert!(report.duration_ms >= 1000);
    let status = |record: &Record| record.http.as_ref()?.status;
    let rate_limited = records
        .iter()
        .position(|record| status(record) == Some(429))
        .unwrap();
    assert_eq!(
        records[rate_limited + 1].request,
        records[rate_limited].request
    );
    assert_eq!(status(&records[rate_limited + 1]), Some(200));
}

#[tokio::test]
async fn redacts_secrets_that_the_server_echoes() {
    let echo = Layer::new("echo", "")
        .methods([Method::PING])
        .on_result(|call, result| {
            result.set(
                "/echo",
                json!([call.get_header("authorization"), call.session()]),
            );
        });
    let builder = Server::builder().require_key(Key::new(KEY).unwrap());
    let subject = TestServer::serve(
        Transport::Http,
        builder.layers(Layers::default().with(echo)),
    )
    .await;
    let report = subject
        .with_key()
        .check(&select_revision(Revision::LATEST_WITH_HANDSHAKE))
        .await;
    assert_eq!(list_check_ids(&report, Status::Fail), ["ping/empty-result"]);
    let ping = report
        .checks
        .iter()
        .find(|check| check.status == Status::Fail)
        .unwrap();
    assert_eq!(
        ping.findings[0].actual.replace("Bearer ", ""),
        r#"{"echo":["***","***"]}"#
    );
    assert!(!serde_json::to_string(&report).unwrap().contains(KEY));
}
