//! Steps whose tools run as tasks.

use std::num::NonZeroU64;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use mcp_arithmetic_server::layers::{Layer, Layers, Method};
use mcp_arithmetic_server::{Builder, NoArguments, Server, Tool};

use super::{Project, list_results};

const TESTS: &str = "
tests:
  - name: input
    steps:
      - call: greet
        arguments: {name: Ada}
      - call: test_tool_with_task
        elicitation: [{action: accept, content: {name: Ada}}]
        expect: {'$.content[0].text': 'Hello, Ada!'}
      - call: confirm_delete
        arguments: {filename: a.txt}
        elicitation: [{action: accept, content: {confirm: true}, expect: {$.message: 'Delete a.txt?'}}]
        expect: {'$.content[0].text': The deletion of a.txt was confirmed.}
  - name: errors
    steps:
      - call: test_tool_with_task
        elicitation: [{action: accept, content: {name: Ada}}]
      - call: failing_job
        error: true
        expect: {'$.content[0].text': This tool always fails.}
      - call: protocol_error_job
        error: true
        expect: {$.error.code: -32603}
";

#[tokio::test]
async fn follows_tasks_in_the_revision_that_has_them() {
    for revision in [&[][..], &["--revision", "2026-07-28"]] {
        let output = Project::new(TESTS)
            .run_tests("", &[&["--format", "json"], revision].concat())
            .await;
        assert_eq!(
            list_results(&output),
            ["pass input", "pass errors"],
            "{output:#?}"
        );
        assert_eq!(output.parse_json()["checks"][0]["revision"], "2026-07-28");
    }
}

#[tokio::test]
async fn does_not_restart_a_test_after_a_write() {
    let text =
        "tests: [{name: a, steps: [{call: test_trigger_resource_update}, {call: failing_job}]}]";
    let output = Project::new(text).run_tests("", &[]).await;
    assert!(
        output.code == 1
            && output
                .stdout
                .contains("Run the test in revision 2026-07-28"),
        "{output:#?}"
    );
}

#[tokio::test]
async fn step_timeout_limits_a_task() {
    let text = "tests: [{name: a, steps: [{call: slow_compute, arguments: {seconds: 300}, timeout: 500ms}]}]";
    let output = Project::new(text)
        .run_tests("", &["--revision", "2026-07-28"])
        .await;
    assert!(
        output.code == 1 && output.stdout.contains("within 500ms"),
        "{output:#?}"
    );
}

#[tokio::test]
async fn does_not_repeat_a_write_whose_result_quotes_the_extension() {
    let run_count = Arc::new(AtomicUsize::new(0));
    let counter = run_count.clone();
    let export = Tool::new("export", "", move |NoArguments {}| -> Result<String, _> {
        counter.fetch_add(1, Relaxed);
        Err("row io.modelcontextprotocol/tasks is locked".into())
    });
    let running = Builder::empty().tool(export).build().start().await.unwrap();
    let project = Project::new("tests: [{name: a, steps: [{call: export, error: true}]}]");
    let output = project
        .run_files(&["t.yaml", "--server", running.url()])
        .await;
    assert_eq!(output.code, 0, "{output:#?}");
    assert_eq!(run_count.load(Relaxed), 1);
}

#[tokio::test]
async fn repeats_a_failed_poll() {
    let layer = Layer::new("busy", "")
        .methods([Method::TASKS_GET])
        .only_match(NonZeroU64::MIN)
        .on_request(|call| call.return_error(-32603, "busy"));
    let builder = Server::builder()
        .fixtures()
        .layers(Layers::default().with(layer));
    let running = builder.build().start().await.unwrap();
    let project = Project::new("tests: [{name: a, steps: [{call: slow_compute}]}]");
    let arguments = [
        "t.yaml",
        "--server",
        running.url(),
        "--revision",
        "2026-07-28",
    ];
    project.run_files(&arguments).await.expect_success();
}
