//! Custom tools registered through the library API.

use mcp_arithmetic_server::{
    Builder, HandlerContext, HandlerError, NoArguments, Resource, Server, Structured, Tool,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use shared_protocol::Transport;
use shared_protocol::mcp::CallToolResult;

use super::test_client::{TestClient, list_configurations};
use super::wire::{STATELESS, get_error_code, get_text};

#[derive(Deserialize, JsonSchema)]
struct Text {
    /// What to count
    text: String,
}

#[derive(Serialize, JsonSchema)]
struct Count {
    words: usize,
}

#[tokio::test]
async fn typed_tool_derives_schemas_and_validates_arguments() {
    let count = |Text { text }| {
        Ok(Structured(Count {
            words: text.split_whitespace().count(),
        }))
    };
    let server = Server::builder()
        .tool(Tool::new("count", "Counts words.", count))
        .build();
    for configuration in list_configurations() {
        let mut client = TestClient::connect(&server, configuration, json!({})).await;
        let listed = client.request_result("tools/list", json!({})).await["tools"][7].take();
        let properties = json!({ "text": { "type": "string", "description": "What to count" } });
        assert_eq!(
            listed["inputSchema"],
            json!({ "type": "object", "properties": properties, "required": ["text"] })
        );
        assert_eq!(
            listed["outputSchema"]["required"] == json!(["words"]),
            configuration.0.has_structured_output()
        );

        let counted = client.call_tool("count", json!({ "text": "a b" })).await;
        assert_eq!(get_text(&counted), r#"{"words":2}"#);
        assert_eq!(
            counted["result"]["structuredContent"]["words"] == 2,
            configuration.0.has_structured_output()
        );

        let rejected = client.call_tool("count", json!({ "text": 1 })).await;
        match configuration.0.has_argument_errors_in_result() {
            true => assert!(get_text(&rejected).contains("expected a string")),
            false => assert_eq!(get_error_code(&rejected), -32602),
        }
    }
}

#[tokio::test]
async fn handler_panic_returns_internal_error() {
    fn raise_panic(_: NoArguments) -> Result<String, HandlerError> {
        panic!("on purpose")
    }
    let server = (Server::builder().tool(Tool::new("direct", "", raise_panic)))
        .tool(Tool::new("offloaded", "", raise_panic).offload_if(|_| true))
        .tool(Tool::with_context("early", "", |arguments, _| {
            std::future::ready(raise_panic(arguments))
        }))
        .tool(Tool::with_context("late", "", async |arguments, _| {
            raise_panic(arguments)
        }));
    let mut client =
        TestClient::connect(&server.build(), (STATELESS, Transport::Stdio), json!({})).await;
    for tool in ["direct", "offloaded", "early", "late"] {
        assert_eq!(
            get_error_code(&client.call_tool(tool, json!({})).await),
            -32603
        );
    }
}

#[tokio::test]
async fn sanitizes_invalid_progress_and_multiline_json() {
    let handler = async |NoArguments {}, context: HandlerContext| {
        for progress in [1.0, 1.0, f64::NAN, 0.5, 2.0] {
            context.report_progress(progress, None, "").await;
        }
        Ok(CallToolResult {
            structured_content: Some("{\r\n\"a\": \"b\\n\"\n}".parse()?),
            ..CallToolResult::text("")
        })
    };
    let server = Server::builder()
        .tool(Tool::with_context("invalid", "", handler))
        .build();
    for transport in [Transport::Http, Transport::Stdio] {
        let mut client = TestClient::connect(&server, (STATELESS, transport), json!({})).await;
        let result = client
            .request_result(
                "tools/call",
                json!({ "name": "invalid", "_meta": { "progressToken": 1 } }),
            )
            .await;
        assert_eq!(result["structuredContent"], json!({ "a": "b\n" }));
        assert_eq!(
            client
                .server_messages
                .iter()
                .map(|message| &message["params"]["progress"])
                .collect::<Vec<_>>(),
            [1.0, 2.0]
        );
    }
}

#[test]
#[should_panic(expected = "x-mcp-header")]
fn panics_on_invalid_header_annotation() {
    let tool = Tool::new("t", "", |Text { text }| Ok(text));
    tool.edit_definition(|tool| {
        tool.input_schema["properties"]["text"]["x-mcp-header"] = json!("a b")
    });
}

#[tokio::test]
async fn empty_builder_advertises_only_registered_features() {
    let resource = Resource::from_contents("test://a", "a", "text/plain", "a");
    let with_resource = Builder::empty().resource(resource).build();
    let tool = Tool::new("echo", "", |Text { text }| Ok(text));
    let with_tool = Builder::empty().tool(tool).build();
    for configuration in list_configurations() {
        for (server, expected) in [
            (&Builder::empty().build(), json!({})),
            (&with_resource, json!({ "resources": {}, "logging": {} })),
            (&with_tool, json!({ "tools": {} })),
        ] {
            let mut client = TestClient::connect(server, configuration, json!({})).await;
            assert_eq!(client.server_description["capabilities"], expected);
            assert_eq!(client.server_description.get("instructions"), None);

            let listed = client.send_request("tools/list", json!({})).await;
            let called = client.call_tool("echo", json!({ "text": "a" })).await;
            if expected.get("tools").is_some() {
                assert_eq!(listed["result"]["tools"].as_array().unwrap().len(), 1);
                assert_eq!(get_text(&called), "a");
            } else {
                assert_eq!([&listed, &called].map(get_error_code), [-32601; 2]);
            }
        }
    }
}
