//! Verdicts on server features: a failure needs a MUST, and one cause has one finding.

use mcp_agent_client::checker::{Options, Report, Status};
use mcp_arithmetic_server::Server;
use mcp_arithmetic_server::layers::Layers;
use mcp_arithmetic_server::layers::prelude::*;
use shared_protocol::Revision::{V2025_03_26, V2025_11_25, V2026_07_28};

use super::{TestServer, list_check_ids};

const LAYER: Layer = Layer::new("variant", "");

/// Runs the checks that `only` selects on the reference server, with its fixtures and `layer`.
async fn check_with_layer(layer: Layer, only: &str, revisions: &[Revision]) -> Report {
    let builder = Server::builder()
        .fixtures()
        .layers(Layers::default().with(layer));
    let options = Options {
        only: only.split(',').map(String::from).collect(),
        revisions: revisions.to_vec(),
        ..Options::default()
    };
    TestServer::serve(Transport::Http, builder)
        .await
        .check(&options)
        .await
}

#[track_caller]
fn assert_verdicts(report: &Report, failures: &[&str], warnings: &[&str]) {
    let actual = [Status::Fail, Status::Warn].map(|status| list_check_ids(report, status));
    assert_eq!(actual, [failures, warnings], "{:#?}", report.checks);
}

fn reject_methods(methods: impl Into<Vec<Method>>, code: i64) -> Layer {
    LAYER
        .methods(methods.into())
        .on_request(move |call| call.return_error(code, "Rejected"))
}

fn edit_results(methods: impl Into<Vec<Method>>, edit: fn(&mut Value)) -> Layer {
    LAYER
        .methods(methods.into())
        .on_result(move |_, result| edit(result))
}

#[tokio::test]
async fn missing_declared_method_fails_only_where_a_must_requires_it() {
    for (method, id, revision, is_failure) in [
        (Method::PROMPTS_LIST, "lists/served", V2025_11_25, false),
        (Method::PROMPTS_LIST, "lists/served", V2026_07_28, true),
        (
            Method::SET_LOG_LEVEL,
            "logging/set-level",
            V2025_11_25,
            false,
        ),
        (Method::COMPLETE, "completion/served", V2026_07_28, false),
        (
            Method::RESOURCES_SUBSCRIBE,
            "subscriptions/served",
            V2025_11_25,
            false,
        ),
        (
            Method::SUBSCRIPTIONS_LISTEN,
            "subscriptions/served",
            V2026_07_28,
            true,
        ),
    ] {
        let report = check_with_layer(reject_methods([method], -32601), id, &[revision]).await;
        match is_failure {
            true => assert_verdicts(&report, &[id], &[]),
            false => assert_verdicts(&report, &[], &[id]),
        }
    }
}

#[tokio::test]
async fn fails_server_whose_lists_all_return_an_internal_error() {
    let methods = [
        Method::TOOLS_LIST,
        Method::PROMPTS_LIST,
        Method::RESOURCES_LIST,
        Method::RESOURCES_TEMPLATES_LIST,
    ];
    let report = check_with_layer(reject_methods(methods, -32603), "lists", &[V2025_11_25]).await;
    assert_verdicts(&report, &["lists/usable"], &[]);
}

#[tokio::test]
async fn accepts_errors_that_no_clause_forbids() {
    for (method, code, only) in [
        (Method::RESOURCES_TEMPLATES_LIST, -32603, "lists/served"),
        (Method::SUBSCRIPTIONS_LISTEN, -32603, "subscriptions/served"),
        // The error does not concern the unknown resource, because the listed ones get it too.
        (Method::RESOURCES_READ, -32603, "resources/unknown-error"),
    ] {
        let report = check_with_layer(reject_methods([method], code), only, &[V2026_07_28]).await;
        assert_verdicts(&report, &[], &[]);
    }
}

#[tokio::test]
async fn notes_list_with_more_pages_than_the_limit() {
    let layer = LAYER.methods([Method::TOOLS_LIST]).on_request(|call| {
        let page = call
            .get_param("/cursor")
            .as_str()
            .map_or(1, |cursor| cursor.parse().unwrap());
        let mut result =
            json!({"tools": [{"name": format!("tool_{page}"), "inputSchema": {"type": "object"}}]});
        if page < 1200 {
            result["nextCursor"] = (page + 1).to_string().into();
        }
        call.return_result(result);
    });
    let report = check_with_layer(layer, "lists/pages-end", &[V2025_11_25]).await;
    assert_eq!(list_check_ids(&report, Status::Skip), ["lists/pages-end"]);
    assert_eq!(
        report.notes,
        ["read only the first 1000 pages of tools/list"]
    );
}

#[tokio::test]
async fn empty_cursor_that_restarts_the_list_fails_only_where_clients_must_follow_it() {
    let create_layer = || {
        edit_results([Method::TOOLS_LIST], |result| result.set("/nextCursor", ""))
            .on_request(|call| call.edit_request().remove("/params/cursor"))
    };
    let only = "lists/pages-end,lists/last-page-cursor";
    let report = check_with_layer(create_layer(), only, &[V2025_11_25]).await;
    assert_verdicts(&report, &[], &["lists/last-page-cursor"]);
    let report = check_with_layer(
        create_layer(),
        "lists/pages-end,lists/invalid-cursor",
        &[V2026_07_28],
    )
    .await;
    assert_verdicts(&report, &["lists/pages-end"], &[]);
}

#[tokio::test]
async fn accepts_list_that_changes_over_time() {
    let layer = LAYER
        .methods([Method::PROMPTS_LIST])
        .on_result(|call, result| {
            result.push(
                "/prompts",
                json!({"name": format!("prompt_{}", call.match_count)}),
            )
        });
    let report = check_with_layer(layer, "lists/same-on-every-connection", &[V2026_07_28]).await;
    assert_verdicts(&report, &[], &[]);
}

#[tokio::test]
async fn only_warns_of_a_logged_value_that_looks_like_a_credential() {
    for (key, warnings) in [
        ("sk-xxxxxxxx1234", &[][..]),
        ("sk-4f9a81c2d7e3", &["logging/likely-secret"]),
    ] {
        let layer = LAYER.on_params(Method::LOG_MESSAGE, move |_, params| {
            params.set("/data", json!({"api_key": key}))
        });
        let report = check_with_layer(layer, "logging", &[V2026_07_28]).await;
        assert_verdicts(&report, &[], warnings);
    }
}

#[tokio::test]
async fn only_warns_if_invalid_or_invented_input_is_served() {
    let layer = LAYER.methods([Method::RESOURCES_READ, Method::COMPLETE]).on_message(|call, message| {
        if message.contains("/error") {
            let contents = json!([{"uri": call.get_param("/uri"), "text": "Not found"}]);
            message.set_result(json!({"resultType": "complete", "contents": contents, "completion": {"values": []}}));
        }
    });
    let only = "resources/unknown-*,resources/uri-validated,completion/input-validated";
    let report = check_with_layer(layer, only, &[V2026_07_28]).await;
    assert_verdicts(
        &report,
        &[],
        &["resources/uri-validated", "completion/input-validated"],
    );
}

#[tokio::test]
async fn formats_fail_only_where_the_text_requires_them() {
    let create_layer = || {
        LAYER.on_result(|_, result| {
            result.replace("/resources/0/uri", "my notes");
            result.replace("/resources/1/mimeType", "txt");
            result.replace("/resourceTemplates/0/uriTemplate", "test://{item-id}");
            result.set("/prompts/*/icons", json!([{"src": "icon.png"}]));
        })
    };
    let mut warnings = vec![
        "content/metadata-format",
        "content/uri",
        "content/uri-template",
    ];
    assert_verdicts(
        &check_with_layer(create_layer(), "content", &[V2025_03_26]).await,
        &[],
        &warnings,
    );
    warnings.remove(1);
    warnings.push("content/icon-source");
    let report = check_with_layer(create_layer(), "content", &[V2025_11_25]).await;
    assert_verdicts(&report, &["content/uri"], &warnings);
}

#[tokio::test]
async fn accepts_update_of_a_sub_resource_with_an_unrelated_uri() {
    let layer = LAYER.on_params(Method::SUBSCRIPTIONS_ACKNOWLEDGED, |call, params| {
        if params.contains("/notifications/resourceSubscriptions/0") {
            let params = json!({"uri": "other://part", "_meta": params["_meta"]});
            call.append_message(json!({"jsonrpc": "2.0", "method": "notifications/resources/updated", "params": params}));
        }
    });
    assert_verdicts(
        &check_with_layer(layer, "subscriptions", &[V2026_07_28]).await,
        &[],
        &[],
    );
}

#[tokio::test]
async fn reports_missing_stateless_members_once() {
    for (members, id) in [
        (
            &["/resultType", "/ttlMs", "/cacheScope"][..],
            "shape/result-type",
        ),
        (&["/ttlMs", "/cacheScope"], "caching/ttl"),
    ] {
        let layer = LAYER.on_result(move |_, result| {
            if result["resultType"] == "complete" {
                members.iter().for_each(|member| result.remove(member));
            }
        });
        let report = check_with_layer(layer, "shape,caching", &[V2026_07_28]).await;
        assert_verdicts(&report, &[id], &[]);
        assert_eq!(
            report
                .checks
                .iter()
                .flat_map(|check| &check.findings)
                .count(),
            1
        );
    }
}

#[tokio::test]
async fn reports_repeated_shape_error_once() {
    let methods = [
        Method::TOOLS_LIST,
        Method::PROMPTS_LIST,
        Method::RESOURCES_READ,
    ];
    let layer = edit_results(methods, |result| {
        result.set("/_meta", Value::Null);
        result.set("/prompts/*/description", Value::Null);
    });
    let report = check_with_layer(layer, "shape", &[V2025_11_25]).await;
    assert_verdicts(&report, &["shape/tools-list", "shape/prompts-list"], &[]);
    let findings = report.checks.iter().flat_map(|check| &check.findings);
    assert_eq!(
        Vec::from_iter(findings.map(|finding| finding.expected.as_str())),
        [
            "an object at /result/_meta",
            "a string at /result/prompts/0/description (in \"test_input_required_result_prompt\")"
        ]
    );
}

#[tokio::test]
async fn reports_repeated_shape_error_once_per_tool() {
    let layer = edit_results([Method::TOOLS_CALL], |result| {
        result.replace("/content", json!([1, 2]))
    })
    .when(|call| call.name() == "wf_arithmetic_add");
    let report = check_with_layer(layer, "shape/tools-call", &[V2025_11_25]).await;
    let findings = report.checks[0].findings.iter();
    assert_eq!(
        Vec::from_iter(findings.map(|finding| finding.expected.as_str())),
        ["an object at /result/content/0"]
    );
}

#[tokio::test]
async fn reports_defective_resource_in_every_handshake_revision() {
    let layer = LAYER
        .methods([Method::RESOURCES_READ])
        .on_result(|call, result| {
            if call.get_param("/uri") == "test://squares/100" {
                result.set("/contents/0/uri", "test://other");
            }
        });
    let report = check_with_layer(
        layer,
        "resources/read-names-uri",
        &[V2025_03_26, V2025_11_25],
    )
    .await;
    assert_eq!(
        Vec::from_iter(report.checks.iter().map(|check| check.status)),
        [Status::Warn; 2]
    );
}

#[tokio::test]
async fn accepts_task_that_finishes_before_its_response() {
    let layer = LAYER.on_result(|_, result| result.replace("/task/status", "completed"));
    // This fault implements tasks.
    let layers = Layers::default()
        .with(layer)
        .fault("tasks/named-once")
        .unwrap();
    let options = Options {
        only: vec!["tasks/created".into()],
        ..Options::default()
    };
    let server = TestServer::serve(Transport::Http, Server::builder().layers(layers)).await;
    assert_eq!(
        list_check_ids(&server.check(&options).await, Status::Pass),
        ["tasks/created"]
    );
}
