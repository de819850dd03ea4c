//! Pagination, tool catalogs, caching hints and mirrored arguments.

use mcp_agent_client::client::ErrorKind;
use serde_json::{Value, json};

use super::{
    LineCollector, assert_fails, call_tool,
    scripted::{ReceivedRequest, ScriptedServer, build_response, build_sse_response},
};

async fn list_tool_names(server: &ScriptedServer) -> (String, String) {
    let warnings = LineCollector::default();
    let client = server
        .create_builder()
        .on_warning(warnings.create_sink())
        .connect()
        .await
        .unwrap();
    let names: Vec<_> = client
        .list_tools()
        .await
        .unwrap()
        .into_iter()
        .map(|tool| tool.name)
        .collect();
    (names.join(" "), warnings.join_lines())
}

fn build_page(name: &str, next_cursor: Value) -> Value {
    json!({"tools": [{"name": name}], "nextCursor": next_cursor})
}

fn get_cursor(request: &ReceivedRequest) -> Option<&str> {
    request.json["params"]["cursor"].as_str()
}

#[tokio::test]
async fn follows_empty_cursor_and_tolerates_its_rejection() {
    let server = ScriptedServer::with_handler("tools/list", |request| {
        request.respond_with_result(if get_cursor(request) == Some("") {
            build_page("b", json!(null))
        } else {
            build_page("a", json!(""))
        })
    });
    assert_eq!(
        list_tool_names(&server.await).await,
        ("a b".into(), String::new())
    );

    let server = ScriptedServer::with_handler("tools/list", |request| {
        request.respond_with_result(build_page("a", json!("")))
    });
    assert_eq!(
        list_tool_names(&server.await).await,
        ("a".into(), String::new())
    );

    let server = ScriptedServer::with_handler("tools/list", |request| match get_cursor(request) {
        None => request.respond_with_result(build_page("a", json!(""))),
        Some(_) => {
            request.respond_with_error(200, json!({"code": -32602, "message": "bad cursor"}))
        }
    });
    assert_eq!(
        list_tool_names(&server.await).await,
        ("a".into(), String::new())
    );
}

#[tokio::test]
async fn stops_unbounded_pagination() {
    let server = ScriptedServer::with_handler("tools/list", |request| {
        request.respond_with_result(build_page("a", json!("again")))
    })
    .await;
    let (listed, warnings) = list_tool_names(&server).await;
    assert!(
        listed == "a" && warnings.contains("repeated a `nextCursor`"),
        "{listed}: {warnings}"
    );

    let server = ScriptedServer::with_handler("tools/list", |request| {
        request.respond_with_result(build_page("a", request.ordinal.to_string().into()))
    })
    .await;
    assert_fails(
        server.connect_client().await.list_tools().await,
        ErrorKind::Protocol,
        &["limit of 1000 pages"],
    );
    assert_eq!(server.get_requests("tools/list").len(), 1000);
}

#[tokio::test]
async fn restarts_list_when_session_expires() {
    let start_paginated_server = |valid_session: &'static str| {
        ScriptedServer::with_handler("tools/list", move |request| {
            let session = request.get_header("mcp-session-id");
            match get_cursor(request) {
                None => request.respond_with_result(build_page("a", session.into())),
                Some(cursor) if cursor != session => {
                    request.respond_with_result(json!({"tools": []}))
                }
                Some(_) if session == valid_session => {
                    request.respond_with_result(build_page("b", json!(null)))
                }
                Some(_) => build_response(404, ""),
            }
        })
    };
    let server = start_paginated_server("session-2").await;
    assert_eq!(list_tool_names(&server).await.0, "a b");
    assert_eq!(server.get_requests("tools/list").len(), 4);

    let server = start_paginated_server("none").await;
    let outcome = server.connect_client().await.list_tools().await;
    assert_fails(outcome, ErrorKind::Protocol, &["4 consecutive sessions"]);
}

#[tokio::test]
async fn skips_invalid_tools_with_warning() {
    let server = ScriptedServer::start_stateless(|request| {
        let bad_header = json!({"properties": {"n": {"type": "number", "x-mcp-header": "N"}}});
        (request.method == "tools/list").then(|| {
            request.respond_with_result(json!({"tools": [
                {"name": "a", "annotations": "none"},
                {"title": "nameless"},
                {"name": "b", "inputSchema": bad_header},
                {"name": "c"},
            ]}))
        })
    });
    let (listed, warnings) = list_tool_names(&server.await).await;
    assert_eq!(listed, "a c");
    assert!(
        warnings.contains("nameless") && warnings.contains("the tool b: x-mcp-header"),
        "{warnings}"
    );
}

#[tokio::test]
async fn derives_schemas_from_logic_apps_parameters() {
    let server = ScriptedServer::with_handler("tools/list", |request| {
        request.respond_with_result(
            json!({"tools": [{"name": "sub", "parameters": {"y": "integer", "x": "integer"}}]}),
        )
    })
    .await;
    let tools = server.connect_client().await.list_tools().await.unwrap();
    assert_eq!(
        tools[0].input_schema.to_string(),
        r#"{"type":"object","properties":{"y":{"type":"integer"},"x":{"type":"integer"}},"required":["y","x"]}"#
    );
}

#[tokio::test]
async fn caches_result_until_ttl_or_change_notification() {
    let server = ScriptedServer::start_stateless(|request| match &*request.method {
        "resources/read" => {
            let ttl = if request.json["params"]["uri"] == "a:volatile" {
                0
            } else {
                3_600_000
            };
            let contents = json!([{"uri": "a:b", "text": request.ordinal.to_string()}]);
            Some(request.respond_with_result(json!({"contents": contents, "ttlMs": ttl})))
        }
        "tools/call" => {
            let method = "notifications/resources/updated";
            let updated = json!({"jsonrpc": "2.0", "method": method, "params": {"uri": "a:one"}});
            Some(build_sse_response(format!(
                "data: {updated}\n\ndata: {}\n\n",
                request.build_tool_reply()
            )))
        }
        _ => None,
    })
    .await;
    let client = server.connect_client().await;
    let read = async |uri| {
        client
            .read_resource(uri)
            .await
            .unwrap()
            .contents
            .remove(0)
            .text
            .unwrap()
    };
    for (uri, version) in [
        ("a:one", "1"),
        ("a:two", "2"),
        ("a:one", "1"),
        ("a:volatile", "3"),
        ("a:volatile", "4"),
    ] {
        assert_eq!(read(uri).await, version);
    }
    let generation = client.generation();
    call_tool(&client, "pay", json!({})).await.unwrap();
    assert_eq!(read("a:one").await, "5");
    assert!(client.generation() > generation);
}

#[tokio::test]
async fn adds_mirrored_headers_after_header_mismatch() {
    let server = ScriptedServer::start_stateless(|request| match &*request.method {
        "tools/list" => {
            let schema =
                json!({"properties": {"region": {"type": "string", "x-mcp-header": "Region"}}});
            Some(
                request.respond_with_result(
                    json!({"tools": [{"name": "pay", "inputSchema": schema}]}),
                ),
            )
        }
        "tools/call" if request.get_header("mcp-param-region") != "west" => Some(
            request.respond_with_error(400, json!({"code": -32020, "message": "header mismatch"})),
        ),
        _ => None,
    })
    .await;
    let client = server.connect_client().await;
    call_tool(&client, "pay", json!({"region": "west"}))
        .await
        .unwrap();
    let params = json!({"name": "pay", "arguments": {"region": "west"}});
    client
        .request("tools/call", &params, &Default::default())
        .await
        .unwrap();
    assert_eq!(
        server.join_methods(),
        "server/discover tools/call tools/list tools/call tools/call"
    );
}
