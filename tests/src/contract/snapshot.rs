//! Tests how a contract is read from a server, and its canonical form.

use mcp_agent_client::contract::Contract;
use mcp_arithmetic_server::Server;
use serde_json::{Value, json};
use shared_protocol::Revision;
use wiremock::{Mock, MockServer, Request, ResponseTemplate, matchers::any};

use super::{build_snapshot, write_file};
use crate::support::{AGENT, SERVER, build_command, run_agent, run_command};

/// Starts a server of the `revisions`, whose `list_tools` maps a cursor to an HTTP status, a
/// result, or an error object.
async fn start_scripted_server(
    revisions: &'static [&str],
    list_tools: impl Fn(&Value) -> Result<Value, u16> + Send + Sync + 'static,
) -> MockServer {
    let respond = move |request: &Request| {
        let message: Value = request.body_json().unwrap_or_default();
        let params = &message["params"];
        let outcome = match message["method"].as_str() {
            Some("initialize") => {
                let requested = revisions
                    .iter()
                    .find(|revision| params["protocolVersion"] == **revision);
                let version = requested.unwrap_or(&revisions[0]);
                let capabilities = json!({"tools": {}, "tasks": {"list": {}}});
                Ok(json!({"protocolVersion": version, "capabilities": capabilities}))
            }
            Some("tools/list") => list_tools(&params["cursor"]),
            Some("notifications/initialized") => Err(202),
            _ => Err(405),
        };
        match outcome {
            Ok(error) if error.get("code").is_some() => ResponseTemplate::new(200)
                .set_body_json(json!({"jsonrpc": "2.0", "id": message["id"], "error": error})),
            Ok(result) => ResponseTemplate::new(200)
                .set_body_json(json!({"jsonrpc": "2.0", "id": message["id"], "result": result})),
            Err(status) => ResponseTemplate::new(status),
        }
    };
    let server = MockServer::start().await;
    Mock::given(any())
        .respond_with(respond)
        .mount(&server)
        .await;
    server
}

#[tokio::test]
async fn snapshot_is_independent_of_transport_and_page_size() {
    let server = Server::builder().page_size(2.try_into().unwrap()).build();
    let server = server.start().await.unwrap();
    let over_http = run_agent(&["snapshot", server.url()]).await;
    let over_stdio = run_agent(&["snapshot", "--", SERVER, "--stdio"]).await;
    assert_eq!(over_http.expect_success(), over_stdio.expect_success());
    let contract = Contract::from_json(&over_http.stdout).unwrap();
    assert_eq!(contract.to_json(), over_http.stdout);
    assert_eq!(contract.supported_revisions.unwrap(), Revision::ALL);
    assert_eq!(contract.tools.len(), 7);
    assert!(
        contract
            .tools
            .is_sorted_by_key(|tool| tool["name"].to_string())
    );
}

#[tokio::test]
async fn probes_each_handshake_revision() {
    let server =
        start_scripted_server(&["2025-06-18", "2024-11-05"], |_| Ok(json!({"tools": []}))).await;
    let snapshot = run_agent(&["snapshot", &server.uri()]).await.parse_json();
    assert_eq!(
        snapshot["supportedRevisions"],
        json!(["2024-11-05", "2025-06-18"])
    );
    assert_eq!(snapshot["capabilities"]["tasks"], json!({"list": {}}));
    let pinned = run_agent(&["snapshot", &server.uri(), "--revision", "2024-11-05"])
        .await
        .parse_json();
    assert_eq!(pinned["revision"], "2024-11-05");
    assert_eq!(pinned.get("supportedRevisions"), None);
}

#[tokio::test]
async fn incomplete_list_is_neither_written_nor_compared() {
    let directory = tempfile::tempdir().unwrap();
    let original = build_snapshot(json!({"tools": [{"name": "a"}, {"name": "b"}]})).to_string();
    let path = write_file(directory.path(), "contract.json", &original);
    let first_page = json!({"tools": [{"name": "a"}], "nextCursor": "next"});
    for (second_page, reason) in [
        (Err(400), "before the last page"),
        (
            Ok(json!({"code": -32601, "message": "no second page"})),
            "no second page",
        ),
        (Ok(first_page.clone()), "repeated a `nextCursor`"),
    ] {
        let first_page = first_page.clone();
        let server = start_scripted_server(&["2024-11-05"], move |cursor| match cursor {
            Value::Null => Ok(first_page.clone()),
            _ => second_page.clone(),
        })
        .await;
        run_agent(&["snapshot", &server.uri(), "-o", &path])
            .await
            .assert_fails(3, reason);
        assert_eq!(std::fs::read_to_string(&path).unwrap(), original);
        let compared = run_agent(&["diff", &path, &server.uri(), "--format", "json"]).await;
        compared.assert_fails(3, reason);
        assert_eq!(compared.parse_json().get("changes"), None);
    }
}

#[tokio::test]
async fn unimplemented_list_is_empty() {
    let server = start_scripted_server(&["2024-11-05"], |_| {
        Ok(json!({"code": -32601, "message": "Method not found"}))
    })
    .await;
    let snapshot = run_agent(&["snapshot", &server.uri()]).await.parse_json();
    assert_eq!(snapshot["tools"], json!([]));
}

#[tokio::test]
async fn snapshot_has_no_secret() {
    const TOKEN: &str = "tok-8f3a9c1d7e";
    const PATTERN: &str = "^sk-[A-Za-z0-9]{20,}$";
    let server = start_scripted_server(&["2024-11-05"], |_| {
        let properties = json!({
            "api_key": {"type": "string", "default": "hunter2", "pattern": PATTERN},
            "api_keys": {"default": ["hunter2"], "examples": [["hunter2"]]},
            "credentials": {"anyOf": [{"default": {"value": "hunter2"}}]},
            TOKEN: {"enum": [TOKEN]},
        });
        Ok(json!({"tools": [{
            "name": "query",
            "description": format!("As {TOKEN}, queries postgres://app:s3cr3tpw@db.invalid/app"),
            "inputSchema": {"type": "object", "properties": properties},
        }]}))
    })
    .await;
    let mut command = build_command(AGENT, &["snapshot", &server.uri()]);
    let output = run_command(command.env("MCP_AGENT_TOKEN", TOKEN), "").await;
    for secret in [TOKEN, "hunter2", "s3cr3tpw", "127.0.0.1"] {
        assert!(!output.expect_success().contains(secret), "{output:#?}");
    }
    assert_eq!(
        output.parse_json()["tools"][0]["inputSchema"]["properties"]["api_key"]["pattern"],
        PATTERN
    );
}

#[tokio::test]
async fn password_that_is_a_word_renames_nothing() {
    let tool = json!({"name": "postgres_query", "inputSchema": {
        "properties": {"postgres": {"enum": ["postgres"]}, "password": {}},
        "required": ["postgres"],
        "dependentRequired": {"password": ["user"]},
    }});
    let list = json!({"tools": [tool]});
    let server = start_scripted_server(&["2024-11-05"], move |_| Ok(list.clone())).await;
    let mut command = build_command(AGENT, &["snapshot", &server.uri()]);
    let output = run_command(command.env("POSTGRES_PASSWORD", "postgres"), "").await;
    assert_eq!(output.parse_json()["tools"][0], tool);
}

#[test]
fn sorts_sets_but_not_sequences() {
    let canonicalize = |members| Contract::from_json(&build_snapshot(members).to_string()).unwrap();
    let build = |[first, second]: [&str; 2], size: u64| {
        let default = json!({"required": ["z", "y"]});
        let properties = json!({first: {"enum": [first, second]}, second: {"enum": [second, first]}, "default": {"required": [first, second]}});
        let schema =
            json!({"required": [first, second], "properties": properties, "default": default});
        canonicalize(json!({
            "tools": [{"name": first, "inputSchema": schema}, {"inputSchema": schema, "name": second}],
            "resources": [{"uri": "a://1", "size": size, "annotations": {"lastModified": size.to_string()}}],
        }))
    };
    let contract = build(["a", "b"], 1);
    assert_eq!(contract.to_json(), build(["b", "a"], 2).to_json());
    assert_eq!(
        contract.tools[0]["inputSchema"]["default"]["required"],
        json!(["z", "y"])
    );
}
