//! Faults that violate the rules on host compatibility.

use shared_protocol::conformance::rules::hosts::*;

use super::support::*;

/// The Base64 of a JPEG file's header.
const JPEG_HEADER: &str = "/9j/4AAQSkZJRgABAQAAAQABAAD/2Q==";
/// The Base64 of an empty SVG image.
const EMPTY_SVG: &str = "PHN2ZyB4bWxucz0iaHR0cDovL3d3dy53My5vcmcvMjAwMC9zdmciLz4=";
const DRAFT_07: &str = "http://json-schema.org/draft-07/schema#";

pub(super) fn create_faults() -> Vec<Layer> {
    let required_cycle = json!({"type": "object", "required": ["next"],
        "properties": {"next": {"$ref": "#/properties/value"}}});
    let old_tuple = json!({"type": "array", "items": [{"type": "number"}, {"type": "number"}]});
    let tuple_tool = json!({"name": "extra", "inputSchema":
        {"$schema": DRAFT_07, "type": "object", "properties": {"point": old_tuple}}});
    let closed_tuple =
        json!({"type": "array", "prefixItems": [{"type": "number"}], "items": false});
    vec![
        create_fault(&TOOL_NAME, [Method::TOOLS_LIST])
            .description("Lists a tool with a dot in its name")
            .add_tool("math.add", json!({})),
        create_fault(&TOOL_COUNT, [Method::TOOLS_LIST])
            .description("Lists 128 additional tools")
            .when(|call| call.get_param("/cursor").is_null())
            .on_result(|_, result| {
                for index in 0..128 {
                    let tool = json!({"name": format!("extra_{index}"), "inputSchema": {"type": "object"}});
                    result.push("/tools", tool)
                }
            }),
        create_fault(&DESCRIPTION_LENGTH, [Method::TOOLS_LIST])
            .description("Lists a tool with a description of 18,000 characters")
            .set_in_result("/tools/0/description", "Adds two numbers. ".repeat(1000)),
        create_fault(&PROPERTY_NAME, [Method::TOOLS_LIST])
            .description("Declares an argument named $top")
            .add_tool("extra", json!({"$top": {"type": "integer"}})),
        create_fault(&ROOT_COMBINATOR, [Method::TOOLS_LIST])
            .description("Has anyOf at the root of an input schema")
            .set_in_result("/tools/0/inputSchema/anyOf", json!([{"required": ["number1"]}])),
        create_fault(&ARRAY_ITEMS, [Method::TOOLS_LIST])
            .description("Declares an array argument without `items`")
            .add_argument(json!({"type": "array"})),
        create_fault(&INPUT_DIALECT, [Method::TOOLS_LIST])
            .description("Declares a draft-07 tuple as an argument")
            .on_result(move |_, result| result.push("/tools", tuple_tool.clone())),
        create_fault(&SCHEMA_REF, [Method::TOOLS_LIST])
            .description("Has a $ref cycle of required properties in an input schema")
            .add_argument(required_cycle),
        create_fault(&TYPE_LIST, [Method::TOOLS_LIST])
            .description("Declares an argument with an array as `type`")
            .add_argument(json!({"type": ["number", "null"]})),
        create_fault(&EMPTY_ENUM_VALUE, [Method::TOOLS_LIST])
            .description("Has an empty string in an `enum`")
            .add_argument(json!({"type": "string", "enum": ["up", "down", ""]})),
        create_fault(&PATTERN_LOOKAROUND, [Method::TOOLS_LIST])
            .description("Has a `pattern` with a lookahead")
            .add_argument(json!({"type": "string", "pattern": "^(?!0)[0-9]+$"})),
        create_fault(&PATTERN_UNICODE, [Method::TOOLS_LIST])
            .description("Has a `pattern` with an escaped colon")
            .add_argument(json!({"type": "string", "pattern": r"^https\:"})),
        create_fault(&OUTPUT_DIALECT, [Method::TOOLS_LIST])
            .description("Declares draft-07 in an output schema")
            .on_result(|_, result| result.for_each("/tools/0/outputSchema", |schema| schema.set("/$schema", DRAFT_07))),
        create_fault(&OUTPUT_TUPLE, [Method::TOOLS_LIST])
            .description("Has `prefixItems` with `\"items\": false` in an output schema")
            .on_result(move |_, result| {
                result.for_each("/tools/0/outputSchema/properties", |properties| properties.set("/point", closed_tuple.clone()))
            }),
        create_fault(&RESULT_FORMAT, [Method::TOOLS_LIST, Method::TOOLS_CALL])
            .description("Returns a `date-time` without an offset")
            .on_result(|_, result| {
                result.for_each("/tools/*/outputSchema/properties", |properties| {
                    properties.set("/time", json!({"type": "string", "format": "date-time"}))
                });
                result.for_each("/structuredContent", |content| content.set("/time", "2026-09-02T14:00:57"));
            }),
        create_fault(&ERROR_STRUCTURED_CONTENT, [Method::TOOLS_CALL])
            .description("Describes a tool's error in `structuredContent`")
            .on_result(|call, result| {
                if result["isError"] == true && call.has_feature(Revision::has_structured_output) {
                    result.set("/structuredContent", json!({"error": "failed"}))
                }
            }),
        create_image_fault(&IMAGE_MIME_TYPE, JPEG_HEADER, "image/png")
            .description("Returns JPEG bytes as image/png"),
        create_image_fault(&IMAGE_FORMAT, EMPTY_SVG, "image/svg+xml")
            .description("Returns an SVG image"),
        create_fixture_fault(&RESULT_TYPE, [Method::SET_LOG_LEVEL])
            .description("Sends `resultType` in handshake revisions too")
            .set_in_result("/resultType", "complete"),
        create_fault(&CORS_ALLOW_HEADERS, ANY_METHOD)
            .description("Allows only Content-Type in a CORS preflight response")
            .on_head(|_, head| {
                if head.get_header("access-control-allow-headers").is_some() {
                    head.set_header("access-control-allow-headers", "content-type")
                }
            }),
        create_fault(&CORS_EXPOSE_SESSION, ANY_METHOD)
            .description("Does not expose Mcp-Session-Id to browsers")
            .on_head(|_, head| head.remove_header("access-control-expose-headers")),
    ]
}

/// Creates a fault that appends an image to each tool result.
fn create_image_fault(rule: &'static Rule, data: &str, mime_type: &str) -> Layer {
    let image = json!({"type": "image", "data": data, "mimeType": mime_type});
    create_fault(rule, [Method::TOOLS_CALL]).on_result(move |_, result| {
        if result.contains("/content") {
            result.push("/content", image.clone())
        }
    })
}
