//! A conforming server has no finding, and every check passes on some conforming server.

use std::collections::HashSet;

use mcp_agent_client::checker::{Options, Report, Status};
use mcp_arithmetic_server::Server;
use mcp_arithmetic_server::layers::Layers;
use mcp_arithmetic_server::layers::prelude::*;
use mcp_arithmetic_server::net::Key;
use shared_protocol::conformance::rules;

use super::{
    KEY, TRANSPORTS, TestServer, describe_findings, is_prescribed, list_check_ids,
    run_concurrently, select_revision,
};
use crate::support::{SERVER, ServerProcess, run_agent};

#[tokio::test]
async fn reference_server_passes_in_strict_mode() {
    let server = ServerProcess::start_server(&[]).await;
    let (sse, stdio) = (
        server.url.replace("/api/mcp", "/sse"),
        format!("'{SERVER}' --stdio"),
    );
    let flags = ["--strict", "--arithmetic", "--format", "json"];
    let run = run_agent(&[&["check", &server.url, &sse, &stdio], &flags[..]].concat()).await;
    run.expect_success();
    let summarize = |report: &Value| json!([report["transport"], report["revisions"]]);
    let (all, json) = (Revision::ALL, run.parse_json());
    assert_eq!(
        Vec::from_iter(json["targets"].as_array().unwrap().iter().map(summarize)),
        [
            json!(["http", all]),
            json!(["sse", all[..4]]),
            json!(["stdio", all])
        ],
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn every_rule_passes_on_a_conforming_server() {
    let runs = TRANSPORTS.into_iter().flat_map(|transport| {
        let mut runs = vec![&["--fixtures"][..]];
        runs.extend((transport != Transport::Stdio).then_some(&["--auth"][..]));
        runs.extend((transport != Transport::Sse).then_some(&["--revision", "2026-07-28"][..]));
        runs.into_iter()
            .map(move |flags| check_reference_server(transport, flags))
    });
    let mut reports = run_concurrently(runs).await;
    reports.push(check_optional_features().await);
    for report in &reports {
        let violations = describe_findings(report, |check| !is_prescribed(check));
        assert!(
            report.has_passed(false) && violations.is_empty(),
            "{}: {violations:#?}",
            report.target
        );
    }
    // The reference server has no tasks. These faults implement them, and violate only their own rule.
    for fault in ["tasks/unknown-error", "tasks/required"] {
        let subject = TestServer::start(Transport::Http, &["--fault", fault]).await;
        reports.push(subject.check(&select_revision(Revision::V2025_11_25)).await);
    }

    // No fixture that `check` calls has a failed task.
    let subject = TestServer::start_small(
        Transport::Http,
        &["--fixtures", "--fault", "tasks/tool-error-completed"],
    )
    .await;
    reports.push(subject.check(&select_revision(Revision::LATEST)).await);

    let passed: HashSet<_> = (reports.iter())
        .flat_map(|report| list_check_ids(report, Status::Pass))
        .collect();
    // The tests of `fuzz` cover the `behavior` rules, some of which a check does not exercise.
    let never_passed = rules::list_server_rules()
        .filter(|rule| !passed.contains(rule.id) && rule.get_section() != "behavior");
    assert_eq!(Vec::from_iter(never_passed.map(|rule| rule.id)), [""; 0]);
}

#[tokio::test]
async fn unsupported_pinned_revision_is_an_error_and_no_violation() {
    let server = TestServer::start(Transport::Http, &["--revision", "2025-06-18"]).await;
    let report = server.check(&select_revision(Revision::V2025_11_25)).await;
    assert_eq!(list_check_ids(&report, Status::Fail), [""; 0]);
    let expected = r#"the server does not support 2025-11-25: the version "2025-06-18""#;
    assert_eq!(report.error.unwrap().message, expected);
}

async fn check_reference_server(transport: Transport, flags: &[&str]) -> Report {
    let options = Options {
        arithmetic: true,
        call: vec!["test_trigger_*".into(), "failing_job".into()],
        ..Options::default()
    };
    TestServer::start(transport, flags)
        .await
        .check(&options)
        .await
}

/// Checks a server with legal features that the reference server does not use.
async fn check_optional_features() -> Report {
    let layer = Layer::new("rare", "")
        .on_request(|call| {
            if call.revision == Some(Revision::V2025_11_25) && call.method() == "tools/list" {
                call.send_message(
                    json!({"jsonrpc": "2.0", "id": call.match_count, "method": "ping"}),
                );
            }
        })
        .on_result(|call, result| {
            if call.has_feature(Revision::has_request_metadata) {
                let parent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
                result.set("/_meta/traceparent", parent);
                result.for_each("/capabilities", |capabilities| {
                    capabilities.set("/extensions/com.example~1search", json!({}))
                });
            }
        })
        .on_message(|call, message| {
            if call.revision == Some(Revision::V2025_11_25)
                && call.get_param("/name") == "wf_arithmetic_sqrt"
            {
                let url = "https://example.invalid/sign-in";
                let elicitation =
                    json!({"mode": "url", "elicitationId": "1", "url": url, "message": "Sign in."});
                message.set_error(-32042, "Sign in first");
                message.set("/error/data/elicitations", json!([elicitation]));
            }
            if call.uri.path() == "/.well-known/oauth-authorization-server" {
                message.remove("/grant_types_supported");
                message.set("/code_challenge_methods_supported", json!(["S256"]));
                message.set("/client_id_metadata_document_supported", true);
                message.set("/authorization_response_iss_parameter_supported", true);
                message.set(
                    "/token_endpoint_auth_methods_supported",
                    json!(["private_key_jwt"]),
                );
                message.set(
                    "/token_endpoint_auth_signing_alg_values_supported",
                    json!(["ES256"]),
                );
            }
        })
        .on_head(|_, head| {
            if let Some(challenge) = head.get_header("www-authenticate") {
                head.set_header(
                    "www-authenticate",
                    format!(r#"{challenge}, scope="arithmetic""#),
                );
            }
        });
    let builder = Server::builder().require_key(Key::new(KEY).unwrap());
    let subject = TestServer::serve(
        Transport::Http,
        builder.layers(Layers::default().with(layer)),
    )
    .await;
    let options = Options {
        revisions: vec![Revision::V2025_11_25, Revision::LATEST],
        ..Options::default()
    };
    subject.with_key().check(&options).await
}
