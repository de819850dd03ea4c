//! The findings on the server that `proxy --inspect` shows.

use std::collections::BTreeSet;

use mcp_agent_client::checker::{self, LiveValidator, Options};
use mcp_agent_client::proxy::Proxy;
use mcp_agent_client::transport::Settings;
use mcp_arithmetic_server::Server;
use mcp_arithmetic_server::layers::{Layers, Recorder};
use serde_json::json;
use shared_protocol::Revision;

use super::{build_call, build_initialize};
use crate::support::{AGENT, SERVER, build_command, run_command};

/// Returns the server rules that the inspector reports while the checker is the client.
async fn collect_violated_rules(layers: Layers, revision: Revision) -> BTreeSet<&'static str> {
    let server = Server::builder().fixtures().layers(layers).build();
    let running = server.start().await.unwrap();
    let (recorder, validator) = (Recorder::default(), LiveValidator::default());
    let layers = (Layers::default().record(recorder.clone()))
        .validate_server(move |transcript| validator.validate_exchange(transcript));
    let proxy = Proxy::new(running.url().parse().unwrap()).layers(layers);
    let proxy = proxy.start().await.unwrap();
    let options = Options {
        revisions: vec![revision],
        ..Options::default()
    };
    let target = proxy.url().parse().unwrap();
    Box::pin(checker::check(&target, &Settings::default(), &options)).await;
    let records = recorder.records().into_iter();
    let findings = records.flat_map(|record| record.server_findings);
    findings.map(|violation| violation.rule.id).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn correct_server_has_no_findings_despite_invalid_requests() {
    for revision in [
        Revision::V2025_03_26,
        Revision::LATEST_WITH_HANDSHAKE,
        Revision::LATEST,
    ] {
        let rules = collect_violated_rules(Layers::default(), revision).await;
        assert_eq!(Vec::from_iter(rules), [""; 0], "{revision}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn reports_statuses_and_results_that_violate_a_rule() {
    let rules = [
        "http/notification-accepted",
        "tools/structured-content-conforms",
    ];
    let layers = rules.into_iter().try_fold(Layers::default(), Layers::fault);
    let violated = collect_violated_rules(layers.unwrap(), Revision::LATEST_WITH_HANDSHAKE).await;
    assert_eq!(Vec::from_iter(violated), rules);
}

#[tokio::test]
async fn log_has_the_findings_of_both_sides_over_stdio() {
    let call = build_call(1, "wf_arithmetic_add", json!({"number1": 1, "number2": 2}));
    let arguments = [
        "proxy",
        "--stdio",
        "--inspect",
        "--",
        SERVER,
        "--stdio",
        "--fault",
        "shape/tools-call",
    ];
    let input = format!("{}\n{call}\n", build_initialize());
    let output = run_command(&mut build_command(AGENT, &arguments), input).await;
    assert!(output.stderr.contains(" client/initialize"), "{output:?}");
    assert!(
        output.stderr.contains("    Server: MUST shape/tools-call"),
        "{output:?}"
    );
    assert_eq!(output.stderr.matches("Server: ").count(), 1, "{output:?}");
}
