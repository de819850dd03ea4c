//! Input requests from the server: elicitation, sampling and roots.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use mcp_agent_client::client::{ClientBuilder, ErrorKind};
use serde_json::{Value, json};
use shared_protocol::{
    Revision,
    jsonrpc::ErrorObject,
    mcp::{ElicitAction, ElicitResult, Root},
};

use super::{
    assert_fails, call_tool,
    scripted::{ScriptedServer, build_open_sse_response},
};
use crate::support::wait_until;

fn build_form_request() -> Value {
    let properties = json!({"name": {"type": "string"}, "age": {"type": "integer", "default": 30}});
    let params = json!({"message": "Who?", "requestedSchema": {"properties": properties}});
    json!({"method": "elicitation/create", "params": params})
}

fn add_input_handlers(builder: ClientBuilder) -> ClientBuilder {
    builder
        .on_elicitation(|_| async {
            Ok(ElicitResult {
                action: ElicitAction::Accept,
                content: json!({"name": "Ada"}).as_object().cloned(),
            })
        })
        .on_roots(|| async {
            vec![Root {
                uri: "file:///a".into(),
                name: None,
            }]
        })
}

fn build_form_response() -> Value {
    json!({"action": "accept", "content": {"name": "Ada", "age": 30}})
}

#[tokio::test]
async fn advertises_only_capabilities_with_handlers() {
    for (revision, expected) in [
        (Revision::V2025_03_26, json!({"roots": {}})),
        (
            Revision::V2025_06_18,
            json!({"roots": {}, "elicitation": {}}),
        ),
        (
            Revision::V2025_11_25,
            json!({"roots": {}, "elicitation": {"form": {}}}),
        ),
    ] {
        let server = ScriptedServer::start(|_| None).await;
        server
            .create_builder()
            .revision(revision)
            .connect()
            .await
            .unwrap();
        add_input_handlers(server.create_builder().revision(revision))
            .connect()
            .await
            .unwrap();
        let declared = server
            .get_requests("initialize")
            .into_iter()
            .map(|request| request.json["params"]["capabilities"].clone());
        assert_eq!(declared.collect::<Vec<_>>(), [json!({}), expected]);
    }
}

#[tokio::test]
async fn responds_to_requests_on_get_stream() {
    let server = ScriptedServer::with_handler("GET", |_| {
        let requests = [
            build_form_request(),
            json!({"method": "sampling/createMessage"}),
        ]
        .into_iter()
        .zip(["a", "b"]);
        let events = requests.map(|(mut request, id)| {
            (request["jsonrpc"], request["id"]) = (json!("2.0"), json!(id));
            format!("data: {request}\n\n")
        });
        build_open_sse_response(events.collect())
    })
    .await;
    let _client = add_input_handlers(server.create_builder())
        .connect()
        .await
        .unwrap();
    wait_until("both responses", || {
        server.get_requests("response").len() == 2
    })
    .await;
    let response = |id| {
        server
            .get_requests("response")
            .into_iter()
            .find(|request| request.json["id"] == id)
            .unwrap()
            .json
    };
    assert_eq!(response("a")["result"], build_form_response());
    assert_eq!(response("b")["error"]["code"], -32601);
}

#[tokio::test]
async fn sends_only_current_round_responses_and_state() {
    let server = ScriptedServer::start_stateless(|request| match (&*request.method, request.ordinal) {
        ("tools/call", 1) => Some(request.respond_with_result(
            json!({
            "resultType": "input_required",
            "inputRequests": {"who": build_form_request()},
            "requestState": "s\"1",
        }),
        )),
        ("tools/call", 2) => Some(request.respond_with_result(
            json!({"resultType": "input_required", "inputRequests": {"where": {"method": "roots/list"}}}),
        )),
        _ => None,
    })
    .await;
    let client = add_input_handlers(server.create_builder())
        .connect()
        .await
        .unwrap();
    assert_eq!(
        call_tool(&client, "pay", json!({"sum": 1})).await.unwrap(),
        "é35"
    );
    let rounds = server
        .get_requests("tools/call")
        .into_iter()
        .map(|request| {
            let params = &request.json["params"];
            json!([
                request.json["id"],
                params["arguments"],
                params["inputResponses"],
                params["requestState"]
            ])
        });
    assert_eq!(
        rounds.collect::<Value>(),
        json!([
            [2, {"sum": 1}, null, null],
            [3, {"sum": 1}, {"who": build_form_response()}, "s\"1"],
            [4, {"sum": 1}, {"where": {"roots": [{"uri": "file:///a"}]}}, null],
        ])
    );
}

#[tokio::test]
async fn rejects_incomplete_results() {
    let start_with_result = |result: Value| {
        ScriptedServer::start_stateless(move |request| {
            (request.method == "tools/call").then(|| request.respond_with_result(result.clone()))
        })
    };
    let server = start_with_result(
        json!({"resultType": "input_required", "inputRequests": {"who": build_form_request()}}),
    )
    .await;
    let outcome = call_tool(&server.connect_client().await, "pay", json!({})).await;
    assert_fails(
        outcome,
        ErrorKind::Protocol,
        &["requires elicitation/create", "set an elicitation handler"],
    );
    let outcome = call_tool(
        &add_input_handlers(server.create_builder())
            .connect()
            .await
            .unwrap(),
        "pay",
        json!({}),
    )
    .await;
    assert_fails(outcome, ErrorKind::Protocol, &["25 rounds"]);

    let server = start_with_result(json!({"resultType": "other"})).await;
    assert_fails(
        call_tool(&server.connect_client().await, "pay", json!({})).await,
        ErrorKind::Protocol,
        &["resultType \"other\""],
    );
}

#[tokio::test]
async fn retries_call_after_url_elicitation() {
    let server = ScriptedServer::start(|request| {
        let page = json!({"mode": "url", "message": "Pay", "url": "https://pay.test/1", "elicitationId": "1"});
        let error = json!({"code": -32042, "message": "visit", "data": {"elicitations": [page]}});
        (request.method == "tools/call" && request.ordinal < 3)
            .then(|| request.respond_with_error(200, error))
    })
    .await;
    assert_fails(
        call_tool(&server.connect_client().await, "pay", json!({})).await,
        ErrorKind::Rejected,
        &["https://pay.test/1"],
    );

    let visited = Arc::new(std::sync::OnceLock::new());
    let visit = visited.clone();
    let builder = server.create_builder().on_url_elicitation(move |page| {
        visit.set(page.url.unwrap()).unwrap();
        async {
            Ok(ElicitResult {
                action: ElicitAction::Accept,
                content: None,
            })
        }
    });
    assert_eq!(
        call_tool(&builder.connect().await.unwrap(), "pay", json!({}))
            .await
            .unwrap(),
        "é35"
    );
    assert_eq!(visited.get().unwrap(), "https://pay.test/1");
}

#[tokio::test]
async fn rejects_sampling_with_tools_on_late_get_stream() {
    let is_ready = AtomicBool::new(false);
    let params = json!({"messages": [], "maxTokens": 1, "toolChoice": {"mode": "auto"}});
    let sampling =
        json!({"jsonrpc": "2.0", "id": 1, "method": "sampling/createMessage", "params": params});
    let server = ScriptedServer::start(move |request| {
        is_ready.fetch_or(
            request.method == "notifications/initialized",
            Ordering::Relaxed,
        );
        (request.method == "GET" && is_ready.load(Ordering::Relaxed))
            .then(|| build_open_sse_response(format!("data: {sampling}\n\n")))
    })
    .await;
    let builder = add_input_handlers(server.create_builder())
        .on_sampling(|_| async { Err(ErrorObject::internal("asked")) });
    let _client = builder.connect().await.unwrap();
    wait_until("the response", || {
        !server.get_requests("response").is_empty()
    })
    .await;
    assert_eq!(
        server.get_requests("response")[0].json["error"]["code"],
        -32602
    );
}
