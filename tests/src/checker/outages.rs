//! A server that crashes or hangs violates exactly one rule.

use mcp_agent_client::checker::{Options, Status};
use mcp_arithmetic_server::Server;
use mcp_arithmetic_server::layers::Layers;
use mcp_arithmetic_server::layers::prelude::*;

use super::{TRANSPORTS, TestServer, assert_no_problems, list_check_ids, select_revision};

#[tokio::test(flavor = "multi_thread")]
async fn crash_or_hang_fails_one_check() {
    let faults = [
        ("crash@tools/call", "jsonrpc/stays-up"),
        ("hang@tools/list", "jsonrpc/answered"),
        ("hang@initialize", "lifecycle/opens"),
    ];
    let run_fault = async |transport, (fault, rule)| {
        let options = Options {
            timeout: Duration::from_secs(3),
            ..select_revision(Revision::LATEST_WITH_HANDSHAKE)
        };
        let report = TestServer::start(transport, &["--fault", fault])
            .await
            .check(&options)
            .await;
        let found = [Status::Fail, Status::Warn].map(|status| list_check_ids(&report, status));
        let is_expected = found == [vec![rule], vec![]] && report.error.is_none();
        Vec::from_iter(
            (!is_expected)
                .then(|| format!("{fault} over {transport}: {found:?}, {:?}", report.error)),
        )
    };
    let trials = TRANSPORTS
        .into_iter()
        .flat_map(|transport| faults.map(|fault| run_fault(transport, fault)));
    assert_no_problems(trials).await;
}

#[tokio::test]
async fn warns_of_server_whose_tools_all_hang() {
    let unresponsive_layer = Layer::new("stuck", "")
        .when(|call| {
            call.get_param("/name")
                .to_string()
                .contains("wf_arithmetic")
        })
        .on_request(Call::hang_connection);
    let builder = Server::builder().layers(Layers::default().with(unresponsive_layer));
    let options = Options {
        timeout: Duration::from_secs(3),
        ..select_revision(Revision::LATEST_WITH_HANDSHAKE)
    };
    let report = TestServer::serve(Transport::Http, builder)
        .await
        .check(&options)
        .await;
    let found = [Status::Fail, Status::Warn].map(|status| list_check_ids(&report, status));
    assert_eq!(found, [vec![], vec!["jsonrpc/tool-finishes"]]);
}

#[tokio::test]
async fn attributes_404_in_valid_session_to_the_request() {
    let layer = Layer::new("plain-404", "")
        .methods([Method::new("com.example/unknown")])
        .on_request(|call| {
            call.return_response(404, "text/plain", "Not Found");
        });
    let builder = Server::builder().layers(Layers::default().with(layer));
    let subject = TestServer::serve(Transport::Http, builder).await;
    let report = subject
        .check(&select_revision(Revision::LATEST_WITH_HANDSHAKE))
        .await;
    assert_eq!(
        list_check_ids(&report, Status::Warn),
        ["jsonrpc/unknown-method"]
    );
}
