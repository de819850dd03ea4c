//! The host rules, and the size of the catalog.

use mcp_agent_client::checker::{Options, Report, Status};
use mcp_agent_client::report::estimate_tool_tokens;
use mcp_arithmetic_server::Server;
use mcp_arithmetic_server::layers::Layers;
use mcp_arithmetic_server::layers::prelude::*;
use shared_protocol::conformance::{Host, rules};

use super::{TestServer, list_check_ids, select_revision};

const DRAFT_04: &str = "http://json-schema.org/draft-04/schema#";
const DRAFT_07: &str = "http://json-schema.org/draft-07/schema#";
const JPEG_HEADER: &str = "/9j/4AAQSkZJRgABAQAAAQABAAD/2Q==";

/// Selects the `only` rules in the newest handshake revision.
pub(super) fn select_rules(only: &[&str]) -> Options {
    Options {
        only: Vec::from_iter(only.iter().map(ToString::to_string)),
        ..select_revision(Revision::V2025_11_25)
    }
}

pub(super) async fn check_layer(layer: Layer, options: &Options) -> Report {
    let builder = Server::builder().layers(Layers::default().with(layer));
    TestServer::serve(Transport::Http, builder)
        .await
        .check(options)
        .await
}

/// Creates a layer that lists only `tools`.
pub(super) fn create_catalog_layer(tools: Vec<Value>) -> Layer {
    Layer::new("catalog", "").on_result(move |call, result| {
        if call.method() == "tools/list" {
            result["tools"] = tools.clone().into();
        }
    })
}

pub(super) fn create_tool(name: &str, input_schema: Value) -> Value {
    let mut tool = json!({"name": name, "inputSchema": input_schema});
    tool["inputSchema"]["type"] = "object".into();
    tool
}

fn create_argument_tool(schema: Value) -> Value {
    create_tool("tool", json!({"properties": {"value": schema}}))
}

fn create_output_tool(mut output_schema: Value) -> Value {
    output_schema["type"] = "object".into();
    json!({"name": "tool", "inputSchema": {"type": "object"}, "outputSchema": output_schema,
        "annotations": {"readOnlyHint": true}})
}

async fn check_definition(tool: Value, hosts: &[Host]) -> Report {
    let only = [
        "hosts/tool-*",
        "hosts/*-name",
        "hosts/description-*",
        "hosts/root-*",
        "hosts/array-*",
        "hosts/*-dialect",
        "hosts/schema-*",
        "hosts/type-*",
        "hosts/empty-*",
        "hosts/pattern-*",
        "hosts/output-*",
    ];
    let options = Options {
        hosts: hosts.to_vec(),
        no_calls: true,
        ..select_rules(&only)
    };
    check_layer(create_catalog_layer(vec![tool]), &options).await
}

/// Checks a server whose only tool has `output_schema` and always returns `result`.
async fn check_result(output_schema: Value, result: Value) -> Report {
    let layer =
        create_catalog_layer(vec![create_output_tool(output_schema)]).on_request(move |call| {
            if call.method() == "tools/call" && call.name() == "tool" {
                call.return_result(result.clone())
            }
        });
    check_layer(layer, &select_rules(&["hosts"])).await
}

/// Returns each violated rule, with the hosts of the products that its first finding names.
fn list_rejections(report: &Report) -> Vec<(&'static str, Vec<Host>)> {
    let violated = report.checks.iter().filter(|check| check.is_violation());
    Vec::from_iter(violated.map(|check| {
        let sources = rules::find_rule(check.id).unwrap().sources.iter();
        let named = sources.filter(|source| check.findings[0].expected.contains(source.product));
        (check.id, named.filter_map(|source| source.host).collect())
    }))
}

pub(super) fn list_actuals(report: &Report) -> Vec<&str> {
    let findings = report.checks.iter().flat_map(|check| &check.findings);
    findings.map(|finding| finding.actual.as_str()).collect()
}

#[test]
fn every_host_rule_has_a_dated_source_and_every_host_has_a_rule() {
    for rule in rules::hosts::RULES {
        assert!(!rule.sources.is_empty(), "{}", rule.id);
        for source in rule.sources {
            let lengths = Vec::from_iter(source.date.split('-').map(str::len));
            assert_eq!(lengths, [4, 2, 2], "{}", rule.id);
            assert!(source.url.starts_with("https://"), "{}", rule.id);
        }
    }
    for host in Host::ALL {
        let mut host_rules = rules::hosts::RULES.iter();
        assert!(
            host_rules.any(|rule| rule.is_relevant_to(&[host])),
            "{host:?}"
        );
    }
}

#[tokio::test]
async fn names_only_the_hosts_that_reject_a_definition() {
    use Host::*;
    let name_tool = |name: &str| create_tool(name, json!({}));
    let with_root = |schema| create_tool("tool", schema);
    let tuple = json!({"type": "array", "prefixItems": [{}], "items": false});
    let cycle = json!({"properties": {"filter": {"$ref": "#/$defs/And"}}, "$defs": {"And": {"required": ["left"],
        "properties": {"left": {"anyOf": [{"type": "string"}, {"$ref": "#/$defs/And"}]}}}}});
    let cases = [
        (
            create_argument_tool(json!({"pattern": r"a\_b"})),
            "pattern-unicode",
            vec![],
        ),
        (name_tool("a.b"), "tool-name", vec![Claude, OpenAi]),
        (name_tool(&"a".repeat(59)), "tool-name", vec![Cursor]),
        (
            name_tool(&"a".repeat(65)),
            "tool-name",
            vec![Claude, OpenAi, Cursor],
        ),
        (
            with_root(json!({"properties": {"$top": {}}})),
            "property-name",
            vec![Claude],
        ),
        (
            with_root(json!({"properties": {"ids[]": {}}})),
            "property-name",
            vec![Claude],
        ),
        (
            with_root(json!({"oneOf": [{}]})),
            "root-combinator",
            vec![Claude, OpenAi],
        ),
        (
            with_root(json!({"not": {"required": ["a"]}})),
            "root-combinator",
            vec![OpenAi],
        ),
        (
            create_argument_tool(json!({"type": "array"})),
            "array-items",
            vec![VsCode, OpenAi],
        ),
        (
            with_root(json!({"$defs": {"a": {"type": "array"}}})),
            "array-items",
            vec![OpenAi],
        ),
        (
            create_argument_tool(tuple.clone()),
            "array-items",
            vec![VsCode],
        ),
        (
            with_root(json!({"$schema": DRAFT_07, "properties": {"a": {"items": [{}]}}})),
            "input-dialect",
            vec![Claude],
        ),
        (
            with_root(
                json!({"$schema": DRAFT_04, "properties": {"a": {"minimum": 0, "exclusiveMinimum": true}}}),
            ),
            "input-dialect",
            vec![Claude, VsCode],
        ),
        (with_root(cycle), "schema-ref", vec![Gemini]),
        (
            create_argument_tool(json!({"items": {"enum": ["a", ""]}})),
            "empty-enum-value",
            vec![Gemini],
        ),
        (
            create_argument_tool(json!({"pattern": "[a](?<!b)"})),
            "pattern-lookaround",
            vec![OpenAi],
        ),
        (
            create_output_tool(json!({"$schema": DRAFT_07})),
            "output-dialect",
            vec![Claude],
        ),
        (
            create_output_tool(json!({"properties": {"a": tuple}})),
            "output-tuple",
            vec![Cursor, Gemini],
        ),
    ];
    for (tool, name, expected_hosts) in cases {
        let report = check_definition(tool.clone(), &Host::ALL).await;
        let id = format!("hosts/{name}");
        assert_eq!(
            list_rejections(&report),
            [(id.as_str(), expected_hosts)],
            "{tool}"
        );
    }
}

#[tokio::test]
async fn accepts_what_schema_generators_commonly_emit() {
    let mut tool = create_tool(
        &"a".repeat(58),
        json!({
            "$schema": DRAFT_07,
            "additionalProperties": false,
            "required": ["node"],
            "properties": {
                "node": {"$ref": "#/$defs/Node"},
                "a.b-c": {"anyOf": [{"type": "string", "pattern": r"\(?=[(?!](?<name>a)"}, {"type": "null"}], "default": ""},
                "query": {"type": "object", "properties": {"$top": {"type": "integer", "exclusiveMinimum": 0}}},
                "enum": {"type": "array", "items": {}},
            },
            "$defs": {"Node": {"required": ["children", "parent"], "properties": {
                "children": {"type": "array", "items": {"$ref": "#/$defs/Node"}},
                "parent": {"anyOf": [{"$ref": "#/$defs/Node"}, {"type": "null"}]},
                "next": {"$ref": "#/$defs/Node"},
            }}},
        }),
    );
    tool["description"] = "é".repeat(16_384).into();
    let report = check_definition(tool, &Host::ALL).await;
    assert_eq!(list_actuals(&report), [""; 0]);
    assert_eq!(report.count_checks(Status::Pass), report.checks.len());
}

#[tokio::test]
async fn selected_hosts_limit_the_rules_the_names_and_the_link() {
    let tool = create_tool("tool", json!({"properties": {"$top": {"type": "array"}}}));
    let report = check_definition(tool.clone(), &[Host::OpenAi]).await;
    assert_eq!(
        list_rejections(&report),
        [("hosts/array-items", vec![Host::OpenAi])]
    );
    assert_eq!(
        list_actuals(&report),
        [r#"in "tool", an array without `items` at /inputSchema/properties/$top"#]
    );
    let check = report
        .checks
        .iter()
        .find(|check| check.is_violation())
        .unwrap();
    assert_eq!(check.spec, rules::hosts::ARRAY_ITEMS.sources[1].url);
    assert_eq!(
        list_rejections(&check_definition(tool, &[Host::Cursor]).await),
        []
    );
    let dotted = check_definition(create_tool("a.b", json!({})), &[Host::Cursor]).await;
    assert_eq!(list_rejections(&dotted), []);
}

#[tokio::test]
async fn reports_a_defect_under_the_specification_rule_if_one_is_checked() {
    let tools = vec![create_tool(
        "a b",
        json!({"properties": {"a": {"items": [{}]}}}),
    )];
    let host_ids = ["hosts/tool-name", "hosts/input-dialect"];
    let specification_ids = ["tools/name-format", "tools/input-schema-valid"];
    let mut options = select_rules(&[host_ids, specification_ids].concat());
    for (revisions, expected_ids) in [
        (
            vec![Revision::V2025_06_18, Revision::V2025_11_25],
            specification_ids,
        ),
        (vec![Revision::V2025_06_18], host_ids),
    ] {
        options.revisions = revisions;
        let report = check_layer(create_catalog_layer(tools.clone()), &options).await;
        assert_eq!(
            Vec::from_iter(list_rejections(&report).iter().map(|(id, _)| *id)),
            expected_ids
        );
    }
}

#[tokio::test]
async fn limits_the_length_of_instructions() {
    for (length, expected_status) in [(4096, Status::Pass), (4097, Status::Warn)] {
        let layer = Layer::new("instructions", "")
            .methods([Method::INITIALIZE])
            .on_result(move |_, result| result.set("/instructions", "a".repeat(length)));
        let report = check_layer(layer, &select_rules(&["hosts/description-length"])).await;
        assert_eq!(report.checks[0].status, expected_status);
    }
}

#[tokio::test]
async fn counts_tools_against_the_limit_of_each_host() {
    for (tool_count, expected_hosts) in [
        (128, None),
        (129, Some(vec![Host::OpenAi])),
        (513, Some(vec![Host::OpenAi, Host::Gemini])),
    ] {
        let tools = (0..tool_count).map(|index| create_tool(&format!("tool{index}"), json!({})));
        let options = select_rules(&["hosts/tool-count"]);
        let report = check_layer(create_catalog_layer(tools.collect()), &options).await;
        assert_eq!(
            list_rejections(&report).pop().map(|(_, hosts)| hosts),
            expected_hosts
        );
    }
}

#[tokio::test]
async fn reports_only_the_formats_that_hosts_reject() {
    let schema = json!({"properties": {
        "times": {"items": {"anyOf": [{"type": "string", "format": "date-time"}, {"type": "null"}]}},
        "other": {"format": "iri"},
    }});
    let create_result = |times| json!({"content": [], "structuredContent": {"times": times, "other": "not an iri"}});
    let accepted = json!([
        "2026-09-02T14:00:57Z",
        "2026-09-02 14:00:57+0200",
        "2026-09-02T14:00:57-02",
        null
    ]);
    let report = check_result(schema.clone(), create_result(accepted)).await;
    assert_eq!(list_actuals(&report), [""; 0]);
    assert!(list_check_ids(&report, Status::Pass).contains(&"hosts/result-format"));

    let report = check_result(schema, create_result(json!([null, "2026-09-02T14:00:57"]))).await;
    let expected_hosts = vec![Host::Claude, Host::Cursor, Host::Gemini];
    assert_eq!(
        list_rejections(&report),
        [("hosts/result-format", expected_hosts)]
    );
    let expected =
        r#"in the result of "tool", "2026-09-02T14:00:57" at /structuredContent/times/1"#;
    assert_eq!(list_actuals(&report), [expected]);
}

#[tokio::test]
async fn reports_an_error_result_only_if_its_structured_content_violates_the_schema() {
    for (content, expected_ids) in [
        (json!({"value": 1}), vec![]),
        (
            json!({"error": "failed"}),
            vec!["hosts/error-structured-content"],
        ),
    ] {
        let result = json!({"content": [], "isError": true, "structuredContent": content});
        let report = check_result(json!({"required": ["value"]}), result).await;
        assert_eq!(list_check_ids(&report, Status::Warn), expected_ids);
    }
}

#[tokio::test]
async fn compares_image_bytes_with_the_mime_type() {
    for (data, mime_type, expected_ids) in [
        (JPEG_HEADER, "Image/JPEG", vec![]),
        (JPEG_HEADER, "image/png", vec!["hosts/image-mime-type"]),
        (JPEG_HEADER, "image/jpg", vec!["hosts/image-mime-type"]),
        // The header of a BMP file.
        (
            "Qk06AAAAAAAAADYAAAAoAAAA",
            "image/png",
            vec!["hosts/image-format"],
        ),
    ] {
        let image = json!({"type": "image", "data": data, "mimeType": mime_type});
        let report = check_result(
            json!({}),
            json!({"content": [image], "structuredContent": {}}),
        )
        .await;
        assert_eq!(
            list_check_ids(&report, Status::Warn),
            expected_ids,
            "{mime_type}"
        );
    }
}

#[tokio::test]
async fn checks_the_preflight_only_of_a_server_that_offers_cors() {
    for (allowed_headers, expected_status, expected_count) in [
        (Some("*"), Status::Pass, 0),
        (
            Some("Content-Type,MCP-Protocol-Version, Mcp-Session-Id"),
            Status::Pass,
            0,
        ),
        (Some("Content-Type, Mcp-Session-Id"), Status::Warn, 1),
        (Some("Content-Type"), Status::Warn, 2),
        (None, Status::Skip, 0),
    ] {
        let layer = Layer::new("cors", "").on_head(move |_, head| match allowed_headers {
            Some(names) => head.set_header("access-control-allow-headers", names),
            None => {
                head.remove_header("access-control-allow-headers");
                head.remove_header("access-control-allow-origin");
            }
        });
        let report = check_layer(layer, &select_rules(&["hosts/cors-allow-headers"])).await;
        let check = &report.checks[0];
        assert_eq!(
            (check.status, check.findings.len()),
            (expected_status, expected_count),
            "{allowed_headers:?}"
        );
    }
}

#[tokio::test]
async fn measures_what_a_model_receives_of_each_tool() {
    let small = create_tool("small", json!({}));
    let (mut large, mut hidden, mut annotated) = (
        create_tool("large", json!({})),
        create_tool("hidden", json!({})),
        small.clone(),
    );
    large["description"] = "Reads one file. ".repeat(100).into();
    hidden["_meta"] = json!({"ui": {"visibility": ["app"]}});
    annotated["outputSchema"] = json!({"type": "object", "description": "Not sent to a model."});
    let layer = create_catalog_layer(vec![annotated, hidden, large]);
    let catalog = check_layer(layer, &select_rules(&["hosts/tool-name"]))
        .await
        .catalog
        .unwrap();
    let names = Vec::from_iter(catalog.tools.iter().map(|tool| tool.name.as_str()));
    assert_eq!(names, ["large", "small"]);
    assert_eq!(catalog.tools[1].tokens, estimate_tool_tokens(&small));
    assert!((400..440).contains(&catalog.tools[0].tokens), "{catalog:?}");
    assert_eq!(
        catalog.tokens,
        catalog.tools[0].tokens + catalog.tools[1].tokens
    );
}
