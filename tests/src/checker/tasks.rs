//! Which tools `check` and `fuzz` run as tasks.

use std::num::NonZeroU64;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use mcp_agent_client::checker::{Options, Report, Status};
use mcp_arithmetic_server::layers::{Call, Layer, Layers, Method};
use mcp_arithmetic_server::{Builder, NoArguments, TaskOptions, Tool};
use shared_protocol::{Revision, Transport};

use super::{TestServer, describe_findings, list_check_ids, select_revision};
use crate::support::{run_agent, wait_until};

fn require_task(tool: Tool, poll_interval: Duration) -> Tool {
    tool.run_as_task(TaskOptions {
        is_required: true,
        poll_interval: Some(poll_interval),
        ..TaskOptions::default()
    })
}

/// Runs the `tasks/*` rules, with permission to call `export`.
async fn check_tasks(builder: Builder, layer: Layer) -> Report {
    let options = Options {
        only: vec!["tasks".into()],
        call: vec!["export".into()],
        ..select_revision(Revision::LATEST)
    };
    let builder = builder.layers(Layers::default().with(layer));
    TestServer::serve(Transport::Http, builder)
        .await
        .check(&options)
        .await
}

#[tokio::test]
async fn calls_a_write_tool_only_if_allowed_and_only_once() {
    for (globs, expected_count) in [(vec![], 0), (vec!["export".to_owned()], 1)] {
        let run_count = Arc::new(AtomicUsize::new(0));
        let counter = run_count.clone();
        let export = Tool::new("export", "Exports rows.", move |NoArguments {}| {
            Ok(counter.fetch_add(1, Relaxed).to_string())
        });
        let builder = Builder::empty().tool(require_task(export, Duration::from_millis(20)));
        let options = Options {
            call: globs,
            ..select_revision(Revision::LATEST)
        };
        let report = TestServer::serve(Transport::Http, builder)
            .await
            .check(&options)
            .await;
        assert_eq!(describe_findings(&report, |_| true), [""; 0]);
        assert_eq!(run_count.load(Relaxed), expected_count);
        assert_eq!(
            list_check_ids(&report, Status::Pass).contains(&"tasks/retrievable"),
            expected_count == 1
        );
        assert_eq!(report.coverage.unwrap().tools[0].successes, expected_count);
    }
}

#[tokio::test]
async fn does_not_repeat_a_write_to_obtain_a_task() {
    let run_count = Arc::new(AtomicUsize::new(0));
    let counter = run_count.clone();
    let export = Tool::new("export", "Exports rows.", move |NoArguments {}| {
        Ok(counter.fetch_add(1, Relaxed).to_string())
    });
    let builder = Builder::empty().tool(export.run_as_task(TaskOptions::default()));
    let report = check_tasks(builder, Layer::new("plain", "")).await;
    assert_eq!(describe_findings(&report, |_| true), [""; 0]);
    assert_eq!(run_count.load(Relaxed), 1);
}

#[tokio::test]
async fn does_not_cancel_the_task_of_a_write() {
    let export = Tool::with_context("export", "Never finishes.", async |NoArguments {}, _| {
        std::future::pending::<()>().await;
        Ok("")
    });
    let builder = Builder::empty().tool(require_task(export, Duration::from_hours(1)));
    let cancellation_count = Arc::new(AtomicUsize::new(0));
    let counter = cancellation_count.clone();
    let layer = Layer::new("counter", "")
        .methods([Method::TASKS_CANCEL])
        .on_result(move |_, _| {
            counter.fetch_add(1, Relaxed);
        });
    let report = check_tasks(builder, layer).await;
    assert!(list_check_ids(&report, Status::Pass).contains(&"tasks/retrievable"));
    assert_eq!(cancellation_count.load(Relaxed), 0);
}

#[tokio::test]
async fn waits_for_one_poll_interval_that_exceeds_the_polling_time() {
    let read = Tool::new("get_total", "Returns the total.", |NoArguments {}| Ok("7"));
    let builder =
        Builder::empty().tool(require_task(read.read_only(), Duration::from_millis(2001)));
    let layer = Layer::new("slow-start", "")
        .methods([Method::TASKS_GET])
        .only_match(NonZeroU64::MIN)
        .on_result(|_, task| {
            task["status"] = "working".into();
            task.as_object_mut().unwrap().remove("result");
        });
    let report = check_tasks(builder, layer).await;
    assert_eq!(report.coverage.unwrap().tools[0].successes, 1);
}

#[tokio::test]
async fn accepts_a_rate_limit_on_polls() {
    let reject_poll = |call: &mut Call| call.return_error(-31029, "polling too fast");
    let limiter = || {
        let is_known = |call: &Call| {
            call.get_param("/taskId")
                .as_str()
                .is_some_and(|id| id.len() == 36)
        };
        Layer::new("rate-limit", "")
            .methods([Method::TASKS_GET])
            .when(is_known)
            .on_request(reject_poll)
    };
    for (layer, expected) in [
        (limiter().only_match(NonZeroU64::MIN), Status::Pass),
        (limiter(), Status::Skip),
    ] {
        let read = Tool::new("get_total", "Returns the total.", |NoArguments {}| Ok("7"));
        let builder =
            Builder::empty().tool(require_task(read.read_only(), Duration::from_millis(20)));
        let report = check_tasks(builder, layer).await;
        assert_eq!(describe_findings(&report, |_| true), [""; 0]);
        assert!(list_check_ids(&report, expected).contains(&"tasks/retrievable"));
    }
}

#[tokio::test]
async fn reports_a_rejected_call_whose_error_has_another_code() {
    let read = Tool::new("get_total", "Returns the total.", |NoArguments {}| Ok("7"));
    let builder = Builder::empty().tool(require_task(read.read_only(), Duration::from_millis(20)));
    let layer = Layer::new("wrong-code", "")
        .methods([Method::TOOLS_CALL])
        .on_error(|_, error| error["code"] = (-32600).into());
    let report = check_tasks(builder, layer).await;
    assert_eq!(
        list_check_ids(&report, Status::Fail),
        ["tasks/extension-named"]
    );
}

#[tokio::test]
async fn cancels_each_task_that_does_not_finish() {
    let token = Arc::new(());
    let weak_token = Arc::downgrade(&token);
    let watch = Tool::with_context("get_status", "Never finishes.", move |NoArguments {}, _| {
        let token = weak_token.upgrade();
        async move {
            let _token = token;
            std::future::pending::<()>().await;
            Ok("")
        }
    });
    let builder = Builder::empty().tool(require_task(watch.read_only(), Duration::from_hours(1)));
    let server = TestServer::serve(Transport::Http, builder).await;
    let report = server.check(&select_revision(Revision::LATEST)).await;
    assert_eq!(describe_findings(&report, |_| true), [""; 0]);
    assert!(list_check_ids(&report, Status::Pass).contains(&"tasks/cancel-acknowledged"));
    wait_until("the handlers stop", || Arc::strong_count(&token) == 1).await;
}

#[tokio::test]
async fn fuzz_follows_the_task_of_a_tool_that_requires_one() {
    let read = Tool::new("get_total", "Returns the total.", |NoArguments {}| Ok("7"));
    let builder = Builder::empty().tool(require_task(read.read_only(), Duration::from_millis(1)));
    let running = builder
        .revisions([Revision::LATEST])
        .build()
        .start()
        .await
        .unwrap();
    let output = run_agent(&[
        "fuzz",
        running.url(),
        "--cases",
        "3",
        "--require-called",
        "get_total",
    ])
    .await;
    output.expect_success();
}
