//! A conforming server passes even if it is slow, is behind a gateway, or makes other legal choices.

use mcp_agent_client::checker::{Options, Report, Status};
use mcp_arithmetic_server::Server;
use mcp_arithmetic_server::layers::Layers;
use mcp_arithmetic_server::layers::prelude::*;

use super::{KEY, TestServer, describe_findings, list_check_ids, select_revision};

const LAYER: Layer = Layer::new("legal", "");

async fn check_without_failures(layer: Layer, transport: Transport, options: Options) -> Report {
    let builder = Server::builder().layers(Layers::default().with(layer));
    let report = TestServer::serve(transport, builder)
        .await
        .check(&options)
        .await;
    let failures = describe_findings(&report, |check| check.status == Status::Fail);
    assert!(
        failures.is_empty() && report.error.is_none(),
        "{failures:#?}"
    );
    report
}

fn select_checks(checks: &str, revision: Revision) -> Options {
    Options {
        only: checks.split(',').map(String::from).collect(),
        ..select_revision(revision)
    }
}

#[tokio::test]
async fn skips_header_rules_when_proxy_rejects_without_json_rpc_error() {
    let proxy = LAYER.on_request(|call| {
        if call.has_feature(Revision::has_request_metadata)
            && call.get_header("mcp-method") != Some(call.method())
        {
            call.return_response(400, "text/plain", "Bad Request");
        }
    });
    let report = check_without_failures(
        proxy,
        Transport::Http,
        select_checks("headers/method-*", Revision::LATEST),
    )
    .await;
    assert_eq!(list_check_ids(&report, Status::Skip).len(), 2);
}

#[tokio::test]
async fn accepts_tool_lookup_before_header_validation() {
    let lookup = LAYER.methods([Method::TOOLS_CALL]).on_request(|call| {
        if !call
            .get_param("/name")
            .to_string()
            .contains("wf_arithmetic")
        {
            call.return_error(-32602, "Unknown tool");
        }
    });
    let options = select_checks(
        "headers/name-required,headers/name-matches",
        Revision::LATEST,
    );
    let report = check_without_failures(lookup, Transport::Http, options).await;
    assert_eq!(list_check_ids(&report, Status::Pass).len(), 2);
}

#[tokio::test]
async fn skips_methods_outside_token_scope() {
    let guard = LAYER
        .methods([
            Method::TOOLS_LIST,
            Method::TOOLS_CALL,
            Method::SUBSCRIPTIONS_LISTEN,
        ])
        .on_request(|call| call.reject_request(403, 403, "Insufficient scope"));
    let options = select_checks("lists,tools,subscriptions,headers", Revision::LATEST);
    let report = check_without_failures(guard, Transport::Http, options).await;
    assert!(list_check_ids(&report, Status::Skip).contains(&"lists/served"));
}

#[tokio::test]
async fn accepts_403_from_custom_authentication_scheme() {
    let gateway = LAYER
        .when(|call| {
            !call
                .get_header("authorization")
                .is_some_and(|value| value.ends_with(KEY))
        })
        .on_request(|call| call.return_response(403, "text/plain", "Forbidden"));
    let builder = Server::builder().layers(Layers::default().with(gateway));
    let subject = TestServer::serve(Transport::Http, builder).await.with_key();
    let report = subject
        .check(&select_checks("auth", Revision::LATEST))
        .await;
    let found = [Status::Fail, Status::Warn].map(|status| list_check_ids(&report, status));
    assert_eq!(found, [vec![], vec!["auth/discoverable"]]);
}

#[tokio::test]
async fn notes_persistent_503_with_retry_after() {
    let busy = LAYER
        .methods([Method::TOOLS_LIST])
        .on_request(|call| call.return_response(503, "text/plain", "Busy"))
        .on_head(|_, head| head.set_header("retry-after", "3600"));
    let report = check_without_failures(
        busy,
        Transport::Http,
        select_checks("lists/served", Revision::LATEST),
    )
    .await;
    assert!(report.notes[0].contains("503"), "{:?}", report.notes);
}

#[tokio::test]
async fn accepts_response_slower_than_a_third_of_the_timeout() {
    let slow = LAYER
        .methods([Method::TOOLS_LIST])
        .on_message(|call, _| call.add_delay(Duration::from_millis(2200)));
    let options = Options {
        timeout: Duration::from_secs(6),
        ..select_checks("jsonrpc/optional-params", Revision::LATEST_WITH_HANDSHAKE)
    };
    let report = check_without_failures(slow, Transport::Sse, options).await;
    assert_eq!(
        list_check_ids(&report, Status::Pass),
        ["jsonrpc/optional-params"]
    );
}
