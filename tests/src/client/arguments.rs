//! Serialization of tool and prompt arguments.

use std::collections::BTreeMap;

use mcp_agent_client::ErrorKind;
use serde::Serialize;
use serde_json::{Value, json, value::to_raw_value};

use super::{assert_fails, scripted::ScriptedServer};

#[tokio::test]
async fn accepts_any_serializable_object() {
    #[derive(Serialize)]
    struct Payment<'a> {
        payee: &'a str,
    }
    let server = ScriptedServer::start(|_| None).await;
    let client = server.connect_client().await;
    let expected = json!({"payee": "Ada"});
    let raw = to_raw_value(&expected).unwrap();
    client.call_tool("pay", &expected).await.unwrap();
    client.call_tool("pay", &raw).await.unwrap();
    client
        .call_tool("pay", Payment { payee: "Ada" })
        .await
        .unwrap();
    client.call_tool("pay", ()).await.unwrap();
    let requests = server.get_requests("tools/call").into_iter();
    let sent: Value = requests
        .map(|request| request.json["params"]["arguments"].clone())
        .collect();
    assert_eq!(sent, json!([expected, expected, expected, {}]));
}

#[tokio::test]
async fn rejects_non_object_arguments_without_sending() {
    let server = ScriptedServer::start_stateless(|_| None).await;
    let client = server.connect_client().await;
    for (arguments, expected) in [
        (json!([1]), "must be a JSON object, not an array"),
        (json!("{}"), "must be a JSON object, not a string"),
        (json!(-1), "must be a JSON object, not a number"),
        (json!(true), "must be a JSON object, not a boolean"),
    ] {
        let outcome = client.call_tool("pay", &arguments).await;
        assert_fails(
            outcome,
            ErrorKind::InvalidInput,
            &["tools/call pay", expected],
        );
        let outcome = client.get_prompt("greet", &arguments).await;
        assert_fails(outcome, ErrorKind::InvalidInput, &["prompts/get", expected]);
    }
    let outcome = client.call_tool("pay", BTreeMap::from([((1, 2), 3)])).await;
    assert_fails(outcome, ErrorKind::InvalidInput, &["cannot be serialized"]);
    assert_eq!(server.join_methods(), "server/discover");
}
