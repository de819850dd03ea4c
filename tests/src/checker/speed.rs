//! Tests of the number of process starts and requests.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use axum::Router;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn};
use axum::response::IntoResponse;
use mcp_agent_client::checker::{Options, Report};
use mcp_agent_client::transport::{CommandLine, Settings, Target};
use mcp_arithmetic_server::Server;
use shared_protocol::Revision;

use super::{TestServer, describe_findings, is_prescribed, select_revision};
use crate::support::SERVER;

/// Checks the reference server over stdio, started by the shell `script` with a scratch path in `$0`.
#[cfg(unix)]
async fn check_with_script(script: &str, options: &Options) -> (Report, String) {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("state");
    let arguments = [
        "-c",
        script,
        path.to_str().unwrap(),
        SERVER,
        "--stdio",
        "--fixtures",
    ];
    let server = TestServer {
        target: Target::Stdio(CommandLine::new("sh", &arguments)),
        settings: Settings::default(),
        running_server: None,
    };
    let report = server.check(options).await;
    assert_no_findings(&report);
    (report, std::fs::read_to_string(path).unwrap())
}

async fn check_router(router: Router, options: &Options) -> Report {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/api/mcp", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, router).into_future());
    let server = TestServer {
        target: url.parse().unwrap(),
        settings: Settings::default(),
        running_server: None,
    };
    server.check(options).await
}

#[track_caller]
fn assert_no_findings(report: &Report) {
    assert_eq!(
        describe_findings(report, |check| !is_prescribed(check)),
        [""; 0]
    );
    assert!(report.has_passed(false), "{:?}", report.error);
}

#[cfg(unix)]
#[tokio::test(flavor = "multi_thread")]
async fn starts_at_most_two_processes_more_than_revisions() {
    for options in Revision::ALL
        .map(select_revision)
        .into_iter()
        .chain([Options::default()])
    {
        let (report, log) = check_with_script(r#"echo >> "$0"; exec "$@""#, &options).await;
        let (start_count, revisions) = (log.lines().count(), report.revisions);
        assert!(
            start_count <= revisions.len() + 2,
            "{start_count} starts for {revisions:?}"
        );
    }
}

#[cfg(target_os = "linux")]
#[tokio::test(flavor = "multi_thread")]
async fn checks_every_revision_of_a_server_that_allows_one_process() {
    let script = r#"exec 9> "$0"; flock -n 9 && exec "$@""#;
    let (report, _) = check_with_script(script, &Options::default()).await;
    assert_eq!(report.revisions, Revision::ALL);
}

/// The queue is longer than the timeout.
#[tokio::test(flavor = "multi_thread")]
async fn bounds_requests_and_does_not_time_out_in_the_queue_of_a_serial_server() {
    let worker = Arc::new(tokio::sync::Mutex::new(()));
    let [in_flight, max_in_flight] = [(); 2].map(|()| Arc::new(AtomicUsize::new(0)));
    let observed_max = Arc::clone(&max_in_flight);
    let serialize = move |request: Request, next: Next| {
        let worker = Arc::clone(&worker);
        let (in_flight, max_in_flight) = (Arc::clone(&in_flight), Arc::clone(&max_in_flight));
        async move {
            max_in_flight.fetch_max(in_flight.fetch_add(1, SeqCst) + 1, SeqCst);
            let _guard = worker.lock().await;
            tokio::time::sleep(Duration::from_millis(250)).await;
            in_flight.fetch_sub(1, SeqCst);
            next.run(request).await
        }
    };
    let router = Server::builder().build().router().layer(from_fn(serialize));
    let options = Options {
        timeout: Duration::from_millis(1200),
        only: ["jsonrpc/unknown-method", "jsonrpc/request-ids"]
            .map(String::from)
            .into(),
        ..select_revision(Revision::LATEST)
    };
    assert_no_findings(&check_router(router, &options).await);
    assert_eq!(observed_max.load(SeqCst), 8);
}

#[cfg(unix)]
#[tokio::test]
async fn allows_more_than_the_request_timeout_for_startup() {
    let options = Options {
        timeout: Duration::from_secs(2),
        only: vec!["lifecycle/opens".into()],
        ..select_revision(Revision::LATEST_WITH_HANDSHAKE)
    };
    check_with_script(r#"echo >> "$0"; sleep 2.5; exec "$@""#, &options).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn has_no_failure_for_a_server_that_sheds_concurrent_requests() {
    let capacity = Arc::new(tokio::sync::Semaphore::new(6));
    let rejection_count = Arc::new(AtomicUsize::new(0));
    let observed_count = Arc::clone(&rejection_count);
    let shed_load = move |request: Request, next: Next| {
        let permit = Arc::clone(&capacity).try_acquire_owned();
        rejection_count.fetch_add(usize::from(permit.is_err()), SeqCst);
        async move {
            let Ok(_permit) = permit else {
                return StatusCode::SERVICE_UNAVAILABLE.into_response();
            };
            tokio::time::sleep(Duration::from_millis(10)).await;
            next.run(request).await
        }
    };
    let router = Server::builder().build().router().layer(from_fn(shed_load));
    assert_no_findings(&check_router(router, &Options::default()).await);
    assert!(observed_count.load(SeqCst) > 0);
}
