//! Tests that `call` warns about an `outputSchema` violation and still prints the result.

use mcp_arithmetic_server::{Server, Tool};
use serde_json::{Value, json};
use shared_protocol::mcp::{self, CallToolResult};

use crate::support::run_agent;

/// Calls a tool that declares `schema` and returns `structured`, and returns the command's stderr.
async fn call_and_get_stderr(
    schema: &Value,
    structured: Option<&'static str>,
    flags: &[&str],
) -> String {
    let definition = mcp::Tool {
        output_schema: Some(schema.clone()),
        ..mcp::Tool::new("count", "Counts", json!({"type": "object"}))
    };
    let tool = Tool::raw(definition, move |_| {
        Ok(CallToolResult {
            structured_content: structured.map(|json| json.parse().unwrap()),
            ..CallToolResult::text("seven")
        })
    });
    let server = Server::builder().tool(tool).build().start().await.unwrap();
    let url = server.url().to_string();
    let called = run_agent(&[&["call", "count", "-s", &url], flags].concat()).await;
    assert!(called.expect_success().contains("seven"));
    called.stderr
}

#[tokio::test]
async fn reports_violation_without_the_value() {
    let schema = json!({"type": "object", "properties": {"n": {"type": "integer"}}});
    for flags in [&[][..], &["--json"], &["--revision", "2025-06-18"]] {
        assert_eq!(
            call_and_get_stderr(&schema, Some(r#"{"n":7}"#), flags).await,
            ""
        );
        assert_eq!(
            call_and_get_stderr(&schema, Some(r#"{"n":"hunter2"}"#), flags).await,
            "warning: count: structuredContent/n does not match the outputSchema: \
             the value is not of type \"integer\"\n"
        );
        assert_eq!(
            call_and_get_stderr(&schema, None, flags).await,
            "warning: count: the tool declares an outputSchema but returned no structuredContent\n"
        );
    }
}

#[tokio::test]
async fn prints_result_when_schema_is_invalid() {
    for schema in [
        json!({"type": "object", "$ref": "other.json"}),
        json!({"type": "object", "$ref": "#"}),
        json!({"type": "object", "required": 1}),
    ] {
        assert_eq!(
            call_and_get_stderr(&schema, Some("{}"), &[]).await,
            "",
            "{schema}"
        );
    }
}

#[tokio::test]
async fn prints_result_despite_long_ref_chain() {
    for depth in [31, 9_000] {
        let mut definitions = json!({ format!("d{depth}"): {} });
        for index in 0..depth {
            definitions[format!("d{index}")] =
                json!({"allOf": [{"$ref": format!("#/$defs/d{}", index + 1)}]});
        }
        let schema = json!({
            "type": "object",
            "$defs": definitions,
            "$ref": "#/$defs/d0",
            "unevaluatedProperties": false,
        });
        assert_eq!(call_and_get_stderr(&schema, Some("{}"), &[]).await, "");
    }
}

#[tokio::test]
async fn redacts_echoed_key_in_warning() {
    let schema = json!({"type": "object", "additionalProperties": {"type": "string"}});
    let warning =
        call_and_get_stderr(&schema, Some(r#"{"hunter2":1}"#), &["-H", "X-Key: hunter2"]).await;
    assert!(
        warning.contains("structuredContent/*** does not match"),
        "{warning}"
    );
}
