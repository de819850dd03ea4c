//! Every feature against the reference server, over each transport and kind of revision.

use std::{collections::BTreeMap, sync::Arc};

use futures_util::future::try_join_all;
use mcp_agent_client::{
    client::{CallOptions, Change, Client, ClientBuilder, ErrorKind, Subscription, Target},
    transport::{CommandLine, Direction},
};
use mcp_arithmetic_server::{Running, Server, net::Listener};
use serde_json::{Value, from_value, json};
use shared_protocol::{Revision, Transport, mcp::LoggingLevel};

use super::{LineCollector, assert_fails, call_tool};
use crate::support::{OfficialSchema, SERVER, with_deadline};

const WATCHED: &str = "test://watched-resource";

fn build_fixture_server() -> Server {
    Server::builder().fixtures().build()
}

fn create_http_builder(running: &Running, path: &str) -> ClientBuilder {
    Client::builder(
        format!("http://{}{path}", running.address())
            .parse()
            .unwrap(),
    )
}

/// Returns a builder for each transport, with each kind of revision that it supports.
fn create_builders(running: &Running) -> [ClientBuilder; 5] {
    let command = CommandLine::new(SERVER, &["--stdio", "--fixtures"]);
    let stdio = Client::builder(Target::Stdio(command));
    let http = create_http_builder(running, "/api/mcp");
    [
        http.clone().revision(Revision::LATEST),
        http.revision(Revision::LATEST_WITH_HANDSHAKE),
        stdio.clone().revision(Revision::LATEST),
        stdio.revision(Revision::LATEST_WITH_HANDSHAKE),
        create_http_builder(running, "/sse").revision(Revision::V2024_11_05),
    ]
}

async fn add_ten(client: &Client, number: u32) -> String {
    call_tool(
        client,
        "wf_arithmetic_add",
        json!({"number1": number, "number2": 10}),
    )
    .await
    .unwrap()
}

async fn subscribe_to_changes(client: &Client) -> Subscription {
    let filter = json!({"toolsListChanged": true, "resourceSubscriptions": [WATCHED]});
    let subscription = client
        .subscribe(from_value(filter.clone()).unwrap())
        .await
        .unwrap();
    assert_eq!(json!(subscription.accepted()), filter);
    subscription
}

async fn receive_change(subscription: &mut Subscription) -> Option<Change> {
    with_deadline("a change", subscription.next()).await
}

#[tokio::test]
async fn detects_revision_and_transport() {
    for revision in Revision::ALL {
        let running = Server::builder()
            .revisions([revision])
            .build()
            .start()
            .await
            .unwrap();
        let (path, transport) = match revision.has_streamable_http() {
            true => ("/api/mcp", Transport::Http),
            false => ("/sse", Transport::Sse),
        };
        let client = create_http_builder(&running, path).connect().await.unwrap();
        assert_eq!(
            (client.server().revision, client.server().transport),
            (revision, transport)
        );
        assert!(client.server().info.is_some());
        assert_eq!(add_ten(&client, 25).await, "35");
    }
    let embedded = Client::connect(Target::Embedded).await.unwrap();
    assert_eq!(
        (embedded.server().revision, add_ten(&embedded, 25).await),
        (Revision::LATEST, "35".into())
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn matches_replies_to_concurrent_calls() {
    let running = build_fixture_server().start().await.unwrap();
    for builder in create_builders(&running) {
        let client = builder.connect().await.unwrap();
        let calls = (0..100).map(|number| {
            let client = client.clone();
            tokio::spawn(async move { add_ten(&client, number).await })
        });
        let sums: Vec<_> = (10..110).map(|sum| sum.to_string()).collect();
        assert_eq!(try_join_all(calls).await.unwrap(), sums);
    }
}

/// Uses every feature, and returns the revision and the JSON lines that the client sent.
async fn exercise_features(builder: ClientBuilder) -> (Revision, String) {
    let (sent, received) = (LineCollector::default(), LineCollector::default());
    let (record, log, progress) = (
        sent.create_sink(),
        received.create_sink(),
        received.create_sink(),
    );
    let client = builder
        .trace(Arc::new(move |direction, line| {
            if direction == Direction::Sent && line.starts_with('{') {
                record(line);
            }
        }))
        .on_log(LoggingLevel::Debug, move |_| log("log"))
        .on_elicitation(|_| async {
            let content = json!({"username": "ada", "email": "ada@example.test"});
            Ok(from_value(json!({"action": "accept", "content": content})).unwrap())
        })
        .on_sampling(|_| async {
            let content = json!({"type": "text", "text": "a sampled answer"});
            Ok(
                from_value(json!({"role": "assistant", "model": "none", "content": content}))
                    .unwrap(),
            )
        });
    let client = client.connect().await.unwrap();
    let revision = client.server().revision;

    let resources = client.list_resources().await.unwrap();
    assert!(resources.len() > 100, "both pages are read");
    assert!(!client.list_resource_templates().await.unwrap().is_empty());
    let read = client
        .read_resource("test://template/7/data")
        .await
        .unwrap();
    assert!(read.contents[0].text.as_ref().unwrap().contains("ID: 7"));
    assert_fails(
        client.read_resource("test://nothing").await,
        ErrorKind::Rejected,
        &["test://nothing"],
    );

    let prompt = "test_prompt_with_arguments";
    assert!(
        client
            .list_prompts()
            .await
            .unwrap()
            .iter()
            .any(|listed| listed.name == prompt)
    );
    let arguments = BTreeMap::from([("arg1", "a"), ("arg2", "b")]);
    let messages = client
        .get_prompt(prompt, &arguments)
        .await
        .unwrap()
        .messages;
    assert!(
        messages[0]
            .content
            .as_text()
            .unwrap()
            .ends_with("arg1='a', arg2='b'")
    );
    let params = json!({"ref": {"type": "ref/prompt", "name": prompt}, "argument": {"name": "arg1", "value": "pr"}});
    assert_eq!(
        client
            .complete(&from_value(params).unwrap())
            .await
            .unwrap()
            .completion
            .values,
        ["prime"]
    );

    let options = CallOptions {
        progress: Some(Arc::new(move |_| progress("progress"))),
        ..CallOptions::default()
    };
    client
        .request(
            "tools/call",
            &json!({"name": "test_tool_with_progress"}),
            &options,
        )
        .await
        .unwrap();
    call_tool(&client, "test_tool_with_logging", json!({}))
        .await
        .unwrap();
    assert_eq!(
        received.join_lines(),
        "progress\nprogress\nprogress\nlog\nlog\nlog"
    );
    assert!(
        call_tool(&client, "test_sampling", json!({"prompt": "?"}))
            .await
            .unwrap()
            .contains("a sampled answer")
    );
    if revision.has_elicitation() {
        let text = call_tool(&client, "test_elicitation", json!({"message": "?"}))
            .await
            .unwrap();
        assert!(text.contains("ada@example.test"), "{text}");
    }
    call_tool(&client, "test_reconnection", json!({}))
        .await
        .unwrap();
    drop(subscribe_to_changes(&client).await);
    client.close().await;

    (revision, sent.join_lines())
}

#[tokio::test]
async fn supports_every_feature() {
    let running = build_fixture_server().start().await.unwrap();
    for builder in create_builders(&running) {
        exercise_features(builder).await;
    }
}

#[tokio::test]
#[ignore = "needs MCP_SCHEMA_DIR"]
async fn sends_only_messages_that_match_official_schema() {
    let running = build_fixture_server().start().await.unwrap();
    for builder in create_builders(&running) {
        let (revision, sent) = exercise_features(builder).await;
        let schema = OfficialSchema::load(revision);
        for line in sent.lines() {
            let message: Value = serde_json::from_str(line).unwrap();
            match (message.get("method"), message.get("id")) {
                (Some(_), Some(_)) => schema.assert_valid("ClientRequest", &message),
                (Some(_), None) => schema.assert_valid("ClientNotification", &message),
                (None, _) => schema.assert_valid("ClientResult", &message["result"]),
            }
        }
    }
}

#[tokio::test]
async fn delivers_only_subscribed_changes() {
    let running = build_fixture_server().start().await.unwrap();
    for builder in create_builders(&running) {
        let client = builder.connect().await.unwrap();
        let mut subscription = subscribe_to_changes(&client).await;
        let before = client.list_tools().await.unwrap().len();
        for change in ["prompt_change", "tool_change", "resource_update"] {
            call_tool(&client, &format!("test_trigger_{change}"), json!({}))
                .await
                .unwrap();
        }
        assert_eq!(receive_change(&mut subscription).await, Some(Change::Tools));
        assert_eq!(
            receive_change(&mut subscription).await,
            Some(Change::Resource(WATCHED.into()))
        );
        assert_ne!(client.list_tools().await.unwrap().len(), before);
        client.close().await;
        assert_eq!(receive_change(&mut subscription).await, None);
    }
}

#[tokio::test]
async fn recovers_calls_and_subscriptions_after_restart() {
    let running = build_fixture_server().start().await.unwrap();
    let [stateless, with_session, _, _, sse] = create_builders(&running);
    let mut clients = Vec::new();
    for builder in [stateless, with_session, sse] {
        let client = builder.connect().await.unwrap();
        clients.push((subscribe_to_changes(&client).await, client));
    }
    let address = running.address();
    running.stop().await;
    let server = build_fixture_server();
    let _running = server.serve_http(Listener::bind(address).await.unwrap());

    for (subscription, client) in &mut clients {
        assert_eq!(add_ten(client, 25).await, "35");
        assert_eq!(receive_change(subscription).await, Some(Change::Unknown));
    }
    server.notify_resource_updated(WATCHED);
    for (subscription, _) in &mut clients {
        assert_eq!(
            receive_change(subscription).await,
            Some(Change::Resource(WATCHED.into()))
        );
    }
}
