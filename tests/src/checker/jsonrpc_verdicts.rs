//! The verdicts on JSON-RPC behavior: each is one finding, and a failure only where a MUST binds the server.

use mcp_agent_client::checker::{Options, Report, Status};
use mcp_arithmetic_server::Server;
use mcp_arithmetic_server::layers::Layers;
use mcp_arithmetic_server::layers::prelude::*;

use super::{TRANSPORTS, TestServer, describe_findings, list_check_ids, select_revision};

const LAYER: Layer = Layer::new("verdicts", "");
const HANDSHAKE: Revision = Revision::LATEST_WITH_HANDSHAKE;
const SHORT_TIMEOUT: Duration = Duration::from_millis(1500);

fn select_checks(checks: &str, revision: Revision) -> Options {
    Options {
        only: checks.split(',').map(String::from).collect(),
        ..select_revision(revision)
    }
}

async fn check_layer(layer: Layer, transport: Transport, options: &Options) -> Report {
    let builder = Server::builder().layers(Layers::default().with(layer));
    TestServer::serve(transport, builder)
        .await
        .check(options)
        .await
}

async fn check_fault(fault: &str, transport: Transport, options: &Options) -> Report {
    TestServer::start(transport, &["--fault", fault])
        .await
        .check(options)
        .await
}

/// Asserts that the report has exactly one finding, and returns its `actual` text.
#[track_caller]
fn expect_only_finding<'a>(report: &'a Report, status: Status, id: &str) -> &'a str {
    let violations = Vec::from_iter(report.checks.iter().filter(|check| check.is_violation()));
    match violations[..] {
        [check] if (check.status, check.id, check.findings.len()) == (status, id, 1) => {
            &check.findings[0].actual
        }
        _ => panic!(
            "expected one {status:?} of {id}: {violations:#?}, {:?}",
            report.error
        ),
    }
}

#[tokio::test]
async fn level_follows_the_text_of_each_revision() {
    use {Revision::*, Status::*};
    for (id, revision, status) in [
        ("jsonrpc/invalid-request", HANDSHAKE, Warn),
        ("jsonrpc/parse-error", V2026_07_28, Warn),
        ("jsonrpc/rejection-id", HANDSHAKE, Warn),
        ("jsonrpc/concurrent-requests", HANDSHAKE, Warn),
        ("jsonrpc/unknown-method", HANDSHAKE, Warn),
        ("jsonrpc/unknown-method", V2026_07_28, Fail),
        ("jsonrpc/method-case", V2026_07_28, Warn),
        ("jsonrpc/request-meta", V2025_03_26, Warn),
        ("jsonrpc/request-meta", V2025_06_18, Fail),
        ("batch/served", V2025_03_26, Fail),
        ("discovery/versions", V2026_07_28, Warn),
    ] {
        let report = check_fault(id, Transport::Http, &select_checks(id, revision)).await;
        expect_only_finding(&report, status, id);
    }
}

#[tokio::test]
async fn fails_unknown_method_without_response() {
    let layer = LAYER
        .when(|call| call.method().contains("unknown"))
        .on_request(Call::ignore_request);
    let report = check_layer(layer, Transport::Http, &select_checks("jsonrpc", HANDSHAKE)).await;
    expect_only_finding(&report, Status::Fail, "jsonrpc/answered");
}

#[tokio::test(flavor = "multi_thread")]
async fn warns_of_crash_on_invalid_json_in_every_revision() {
    let id = "jsonrpc/survives-invalid-input";
    for transport in TRANSPORTS {
        let options = Options {
            revisions: vec![Revision::V2025_03_26, HANDSHAKE],
            ..select_checks("jsonrpc,batch", HANDSHAKE)
        };
        let report = check_fault(id, transport, &options).await;
        let found = [Status::Fail, Status::Warn].map(|status| list_check_ids(&report, status));
        assert_eq!(found, [vec![], vec![id]], "{transport}");
    }
}

#[tokio::test]
async fn attributes_crash_on_invalid_cancellation_to_its_own_rule() {
    let layer = LAYER
        .when(|call| call.get_param("/requestId").is_object())
        .on_request(Call::simulate_crash);
    let report = check_layer(
        layer,
        Transport::Sse,
        &select_checks("cancellation,jsonrpc/stays-up", HANDSHAKE),
    )
    .await;
    expect_only_finding(&report, Status::Warn, "cancellation/invalid-ignored");
}

#[tokio::test]
async fn reports_ignored_malformed_messages_once() {
    let is_malformed = |call: &Call| {
        let has_method = !call.method().is_empty() && call.message()["jsonrpc"] == "2.0";
        !call.body.is_empty() && !has_method && !call.message().contains("/0")
    };
    for transport in [Transport::Http, Transport::Sse] {
        let layer = LAYER.when(is_malformed).on_request(Call::ignore_request);
        let options = select_checks(
            "jsonrpc/*-request,jsonrpc/parse-error,jsonrpc/malformed-answered,batch",
            Revision::V2025_03_26,
        );
        let report = check_layer(layer, transport, &options).await;
        expect_only_finding(&report, Status::Warn, "jsonrpc/malformed-answered");
    }
}

#[tokio::test]
async fn reports_one_wrong_code_for_all_malformed_messages_once() {
    let layer = LAYER.on_error(|_, error| {
        if error["code"] == -32600 || error["code"] == -32700 {
            error["code"] = json!(-32500);
        }
    });
    let options = select_checks("jsonrpc,batch,errors", Revision::V2025_03_26);
    let report = check_layer(layer, Transport::Http, &options).await;
    let actual = expect_only_finding(&report, Status::Warn, "jsonrpc/invalid-request-code");
    assert!(actual.contains("-32500"), "{actual}");
}

#[tokio::test]
async fn ignores_undeclared_log_that_reports_a_malformed_message() {
    let layer = LAYER
        .when(|call| call.is_invalid_json())
        .on_request(|call| {
            call.send_notification(
                "notifications/message",
                json!({"level": "error", "data": "invalid"}),
            )
        });
    let report = check_layer(layer, Transport::Sse, &select_revision(HANDSHAKE)).await;
    assert_eq!(describe_findings(&report, |_| true), [""; 0]);
}

#[tokio::test]
async fn reports_converted_ids_once() {
    let report = check_fault(
        "jsonrpc/response-id",
        Transport::Stdio,
        &select_checks("jsonrpc", HANDSHAKE),
    )
    .await;
    let actual = expect_only_finding(&report, Status::Fail, "jsonrpc/response-id");
    assert_eq!(actual, "the id converted to a string");
}

#[tokio::test(flavor = "multi_thread")]
async fn warns_of_slow_first_tool_calls_and_uses_their_results() {
    let first_call_at = std::sync::OnceLock::new();
    let layer = LAYER.methods([Method::TOOLS_CALL]).on_request(move |call| {
        let elapsed = first_call_at.get_or_init(std::time::Instant::now).elapsed();
        call.add_delay((SHORT_TIMEOUT * 5 / 4).saturating_sub(elapsed));
    });
    let options = Options {
        timeout: SHORT_TIMEOUT,
        ..select_checks("jsonrpc,tools", HANDSHAKE)
    };
    let report = check_layer(layer, Transport::Http, &options).await;
    let found = [Status::Fail, Status::Warn].map(|status| list_check_ids(&report, status));
    assert_eq!(found, [vec![], vec!["jsonrpc/tool-finishes"]]);
    assert!(list_check_ids(&report, Status::Pass).contains(&"tools/structured-content-conforms"));
}

#[tokio::test]
async fn warns_of_slow_list() {
    let layer = LAYER.methods([Method::TOOLS_LIST]).on_request(|call| {
        if call.match_count == 1 {
            call.add_delay(SHORT_TIMEOUT * 5 / 4);
        }
    });
    let options = Options {
        timeout: SHORT_TIMEOUT,
        ..select_checks("jsonrpc/answered*", HANDSHAKE)
    };
    let report = check_layer(layer, Transport::Http, &options).await;
    expect_only_finding(&report, Status::Warn, "jsonrpc/answered-in-time");
}

#[tokio::test(flavor = "multi_thread")]
async fn names_lone_surrogate_and_checks_the_rest_of_the_message() {
    let id = "encoding/lone-surrogate";
    for transport in TRANSPORTS {
        let report = check_fault(id, transport, &select_checks("encoding,shape", HANDSHAKE)).await;
        let actual = expect_only_finding(&report, Status::Warn, id);
        assert!(actual.contains(r"`\ud83d` at /result/tools/0/"), "{actual}");
        assert!(list_check_ids(&report, Status::Pass).contains(&"shape/tools-list"));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn names_non_finite_number() {
    let id = "encoding/finite-numbers";
    for transport in TRANSPORTS {
        let report = check_fault(id, transport, &select_revision(HANDSHAKE)).await;
        assert_eq!(
            expect_only_finding(&report, Status::Fail, id),
            "`NaN` at /result/mean"
        );
    }
}

/// Servers that are shell scripts around the reference server, which is `$0`.
#[cfg(unix)]
mod stdio {
    use mcp_agent_client::transport::{CommandLine, Target};

    use super::*;
    use crate::support::SERVER;

    async fn check_script(script: &str, options: &Options) -> Report {
        let server = TestServer {
            target: Target::Stdio(CommandLine::new("sh", &["-c", script, SERVER])),
            settings: Default::default(),
            running_server: None,
        };
        server.check(options).await
    }

    /// Forwards each line to the reference server, after running the `case` branches on it.
    fn build_filter(branches: &str) -> String {
        let forward = r#"printf '%s\n' "$line""#;
        format!(
            r#"while IFS= read -r line; do case $line in {branches};; esac; {forward}; done | "$0" --stdio"#
        )
    }

    #[tokio::test]
    async fn warns_of_exit_after_parse_error() {
        let script = build_filter(r#"*'not JSON'*) printf '%s\n' "$line"; exit"#);
        let report = check_script(&script, &select_checks("jsonrpc", HANDSHAKE)).await;
        let actual = expect_only_finding(&report, Status::Warn, "jsonrpc/survives-invalid-input");
        assert!(actual.starts_with("the process ended"), "{actual}");
    }

    #[tokio::test]
    async fn reports_crash_on_batch_once() {
        let options = select_checks("batch,jsonrpc/stays-up", Revision::V2025_03_26);
        let report = check_script(&build_filter("'[{'*) exit"), &options).await;
        expect_only_finding(&report, Status::Fail, "batch/served");
    }

    #[tokio::test]
    async fn warns_of_tool_that_blocks_every_other_request() {
        let script = build_filter("*tools/call*wf_arithmetic_sqrt*) sleep 60");
        let options = Options {
            timeout: SHORT_TIMEOUT,
            ..select_checks("jsonrpc", HANDSHAKE)
        };
        let report = check_script(&script, &options).await;
        let found = [Status::Fail, Status::Warn].map(|status| list_check_ids(&report, status));
        assert_eq!(found, [vec![], vec!["jsonrpc/tool-finishes"]]);
    }

    #[tokio::test]
    async fn reports_multiline_banner_once_and_quotes_it() {
        let script = r#"printf '\n> caf\351@1.0 start\n\n{"level":30}\n'; exec "$0" --stdio"#;
        let report = check_script(script, &select_checks("stdio,encoding", HANDSHAKE)).await;
        let actual = expect_only_finding(&report, Status::Fail, "stdio/only-messages");
        assert!(actual.ends_with("@1.0 start"), "{actual}");
    }

    #[tokio::test]
    async fn keeps_cause_of_crash_at_either_end_of_long_stack_trace() {
        let frames = r#"for n in $(seq 60); do echo "    in /srv/application/packages/module_$n/main, line $n"; done"#;
        for trace in [
            format!(r#"{frames}; echo "KeyError: 'DATABASE'""#),
            format!(r#"echo "Error: no DATABASE"; {frames}; echo Node.js"#),
        ] {
            let script = format!("{{ {trace}; }} >&2; exit 1");
            let error = check_script(&script, &select_revision(HANDSHAKE))
                .await
                .error
                .unwrap();
            assert!(error.message.contains("DATABASE"), "{}", error.message);
        }
    }
}

#[tokio::test]
async fn accepts_a_copy_of_an_invalid_jsonrpc_member() {
    let layer = LAYER
        .when(|call| call.message().contains("/jsonrpc") && call.message()["jsonrpc"] == "1.0")
        .on_message(|_, message| message.set("/jsonrpc", "1.0"));
    let options = select_checks("jsonrpc/version,jsonrpc/invalid-request", HANDSHAKE);
    let report = check_layer(layer, Transport::Http, &options).await;
    assert!(list_check_ids(&report, Status::Pass).contains(&"jsonrpc/version"));
}
