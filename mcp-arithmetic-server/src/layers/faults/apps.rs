//! Faults that violate the rules of the Apps extension.

use shared_protocol::conformance::rules::apps::*;

use super::support::*;

const VIEW_URI: &str = "ui://test/view";

pub(super) fn create_faults() -> Vec<Layer> {
    let snake_case_csp = json!({"csp": {"connect_domains": ["https://example.invalid"]}});
    vec![
        create_tool_fault(
            &RESOURCE_URI,
            json!({"ui": {"resourceUri": "https://example.invalid/view"}}),
        )
        .description("Refers to a view by a web URL"),
        create_tool_fault(&DEPRECATED_KEY, json!({"ui/resourceUri": VIEW_URI}))
            .description("Refers to a view only in `ui/resourceUri`")
            .required_option(ServerOption::Fixtures),
        create_tool_fault(&TOOL_META, json!({"ui": {"visibility": "app"}}))
            .description("Has a string as `visibility`"),
        create_tool_fault(
            &RESOURCE_EXISTS,
            json!({"ui": {"resourceUri": "ui://test/missing"}}),
        )
        .description("Refers to a view that does not exist"),
        create_view_fault(&MIME_TYPE, "/contents/0/mimeType", "text/html")
            .description("Returns a view as plain text/html"),
        create_view_fault(&HTML_CONTENT, "/contents/0/text", "dist/view.html")
            .description("Returns the path of a view instead of its HTML"),
        create_view_fault(
            &RESOURCE_META,
            "/contents/0/_meta/ui",
            json!({"permissions": {"camera": true}}),
        )
        .description("Requests a permission with `true`"),
        create_view_fault(&CSP_DOMAINS, "/contents/0/_meta/ui", snake_case_csp)
            .description("Lists origins in `connect_domains`"),
    ]
}

/// Creates a fault that sets the `_meta` of the first tool.
fn create_tool_fault(rule: &'static Rule, meta: Value) -> Layer {
    create_fault(rule, [Method::TOOLS_LIST]).set_in_result("/tools/0/_meta", meta)
}

/// Creates a fault that edits the contents of the fixtures' view.
fn create_view_fault(rule: &'static Rule, pointer: &'static str, value: impl Into<Value>) -> Layer {
    create_fixture_fault(rule, [Method::RESOURCES_READ])
        .when(|call| call.get_param("/uri") == VIEW_URI)
        .set_in_result(pointer, value)
}
