//! Tests the classification of each kind of change.

use mcp_agent_client::contract::{Contract, compare_contracts, rules};
use mcp_agent_client::report::{Report, Status};
use serde_json::{Value, json};

use super::build_snapshot;

fn compare_snapshots(old: Value, new: Value) -> Report {
    let [old, new] = [old, new]
        .map(|members| Contract::from_json(&build_snapshot(members).to_string()).unwrap());
    compare_contracts(&old, &new)
}

/// Asserts the changes, each as `RULE SUBJECT: MESSAGE` with `compatible` for no rule.
#[track_caller]
fn assert_changes(old: Value, new: Value, expected: &[&str]) {
    let changes = compare_snapshots(old, new).changes.unwrap();
    let actual = changes.iter().map(|change| {
        let rule = change
            .rule
            .map_or("compatible", |id| id.trim_start_matches("contract/"));
        format!("{rule} {}: {}", change.format_subject(), change.message)
    });
    assert_eq!(Vec::from_iter(actual), expected);
}

fn wrap_tool(mut members: Value) -> Value {
    members["name"] = "t".into();
    json!({"tools": [members]})
}

#[test]
fn suggests_new_name_of_removed_item() {
    assert_changes(
        json!({
            "tools": [{"name": "search", "description": "Finds"}, {"name": "getUser"}, {"name": "ping"}],
            "resources": [{"uri": "a://1", "name": "board"}, {"uri": "a://long/2", "name": "x"}],
            "resourceTemplates": [{"uriTemplate": "a://{id}"}],
            "prompts": [{"name": "triage"}],
        }),
        json!({
            "tools": [{"name": "lookup", "description": "Finds"}, {"name": "get_user"}],
            "resources": [{"uri": "b://1", "name": "board"}, {"uri": "a://long/3", "name": "y"}],
        }),
        &[
            "tool-removed tool getUser: removed; probably renamed to `get_user`",
            "tool-removed tool ping: removed",
            "tool-removed tool search: removed; probably renamed to `lookup`",
            "resource-removed resource a://1: removed; probably renamed to `b://1`",
            "resource-removed resource a://long/2: removed",
            "template-removed template a://{id}: removed",
            "prompt-removed prompt triage: removed",
            "compatible tool get_user: added",
            "compatible tool lookup: added",
            "compatible resource a://long/3: added",
            "compatible resource b://1: added",
        ],
    );
}

#[test]
fn shared_prefix_is_no_rename() {
    let [old, new] =
        ["browser_install", "browser_find"].map(|name| json!({"tools": [{"name": name}]}));
    assert_changes(
        old,
        new,
        &[
            "tool-removed tool browser_install: removed",
            "compatible tool browser_find: added",
        ],
    );
}

#[test]
fn compares_revisions_only_as_far_as_they_are_known() {
    let all = json!({"supportedRevisions": ["2025-11-25", "2025-03-26"]});
    let pinned = json!({"supportedRevisions": null});
    assert_changes(
        json!({}),
        all.clone(),
        &[
            "revision-removed server revisions.2025-06-18: removed",
            "compatible server revisions.2025-03-26: added",
        ],
    );
    assert_changes(pinned.clone(), all.clone(), &[]);
    assert_changes(all.clone(), pinned.clone(), &[]);
    let report = compare_snapshots(all, pinned);
    assert_eq!(
        (report.checks[0].id, report.checks[0].status),
        (rules::REVISION_REMOVED.id, Status::Skip)
    );
}

#[test]
fn compares_capabilities() {
    assert_changes(
        json!({"capabilities": {
            "tools": {"listChanged": true}, "prompts": {"listChanged": true}, "experimental": {},
            "resources": {"subscribe": true, "listChanged": false}, "extensions": {"a.b/c": {}},
        }}),
        json!({"capabilities": {"tools": {}, "resources": {"subscribe": false}, "logging": {}}}),
        &[
            "capability-removed server capabilities.extensions.a.b/c: removed",
            "capability-removed server capabilities.prompts: removed",
            "capability-removed server capabilities.resources.subscribe: removed",
            "metadata server capabilities.tools.listChanged: removed",
            "compatible server capabilities.logging: added",
        ],
    );
}

#[test]
fn compares_nested_capabilities_but_not_settings_of_extensions() {
    assert_changes(
        json!({"capabilities": {
            "tasks": {"requests": {"tools": {"call": {}}}},
            "extensions": {"a": {}, "a.b": {}, "c": {"setting": 1}},
        }}),
        json!({"capabilities": {"tasks": {"requests": {"tools": {}}}, "extensions": {"c": {}}}}),
        &[
            "capability-removed server capabilities.extensions.a: removed",
            "capability-removed server capabilities.extensions.a.b: removed",
            "capability-removed server capabilities.tasks.requests.tools.call: removed",
        ],
    );
}

#[test]
fn new_property_of_closed_result_fails_only_in_strict_mode() {
    let [old, new] = [json!({"a": {}}), json!({"a": {}, "b": {}})].map(|properties| {
        let schema = json!({"properties": properties, "additionalProperties": false});
        wrap_tool(json!({"outputSchema": schema}))
    });
    let report = compare_snapshots(old, new);
    assert!(report.has_passed(false) && !report.has_passed(true));
    assert_eq!(
        report.changes.unwrap()[0].rule,
        Some(rules::OUTPUT_PROPERTY_ADDED.id)
    );
}

#[test]
fn added_stateless_revision_removes_nothing() {
    let tool = json!({"name": "t", "execution": {"taskSupport": "optional"}});
    assert_changes(
        json!({"capabilities": {"logging": {}}, "tools": [tool]}),
        json!({
            "revision": "2026-07-28",
            "supportedRevisions": ["2025-06-18", "2025-11-25", "2026-07-28"],
            "handshakeCapabilities": {"logging": {}},
            "tools": [{"name": "t"}],
        }),
        &["compatible server revisions.2026-07-28: added"],
    );
}

#[test]
fn applies_defaults_of_annotations() {
    let cases = [
        (
            json!({"readOnlyHint": true}),
            json!(null),
            &["readOnlyHint"][..],
        ),
        (
            json!({"readOnlyHint": true, "idempotentHint": true}),
            json!({"readOnlyHint": false}),
            &["readOnlyHint"],
        ),
        (
            json!({"destructiveHint": false}),
            json!({}),
            &["destructiveHint"],
        ),
        (
            json!({"idempotentHint": true, "openWorldHint": false}),
            json!({}),
            &["idempotentHint", "openWorldHint"],
        ),
        (
            json!({}),
            json!({"destructiveHint": true, "readOnlyHint": false, "openWorldHint": true}),
            &[],
        ),
        (
            json!({"destructiveHint": false}),
            json!({"readOnlyHint": true}),
            &[],
        ),
        (
            json!({"readOnlyHint": true, "destructiveHint": false}),
            json!({"readOnlyHint": true}),
            &[],
        ),
    ];
    for (old, new, expected) in cases {
        let report = compare_snapshots(
            wrap_tool(json!({"annotations": old})),
            wrap_tool(json!({"annotations": new})),
        );
        let changes = report.changes.iter().flatten();
        let lost = changes.filter(|change| change.rule == Some(rules::SAFETY_ANNOTATION.id));
        let hints =
            Vec::from_iter(lost.map(|change| change.path.trim_start_matches("annotations.")));
        assert_eq!(hints, expected, "{old} to {new}");
        assert!(report.has_passed(false));
        assert_eq!(report.has_passed(true), expected.is_empty());
    }
}

#[test]
fn compares_tool_members() {
    let output = wrap_tool(json!({"outputSchema": {"type": "object"}}));
    let plain = wrap_tool(json!({}));
    assert_changes(
        output.clone(),
        plain.clone(),
        &["output-schema-removed tool t output: `outputSchema` was removed"],
    );
    assert_changes(
        plain.clone(),
        output,
        &["compatible tool t output: `outputSchema` was added"],
    );
    assert_changes(
        plain,
        wrap_tool(json!({"title": "T", "execution": {"taskSupport": "required"}})),
        &[
            "task-support tool t execution.taskSupport: changed from `forbidden` to `required`",
            "compatible tool t title: added",
        ],
    );
}

#[test]
fn quotes_edited_words_of_description() {
    let describe = |text: &str| wrap_tool(json!({"description": text}));
    let old = describe("Reads one file from the disk and returns its text");
    assert_changes(
        old.clone(),
        describe("Reads one file from the network and returns its text"),
        &[
            r#"description tool t description: changed from "…from the disk and returns…" to "…from the network and returns…""#,
        ],
    );
    assert_changes(
        old,
        describe("Reads one file\nfrom the disk and returns its text "),
        &["compatible tool t description: white space changed"],
    );
    assert_changes(
        json!({}),
        json!({"instructions": "Call t first"}),
        &[r#"description server instructions: added: "Call t first""#],
    );
}

#[test]
fn compares_mime_types_and_template_variables() {
    let build = |template: &str, types: [Value; 3]| {
        let resources = types
            .iter()
            .zip(["a", "b", "c"])
            .map(|(mime_type, uri)| json!({"uri": uri, "mimeType": mime_type}));
        json!({"resources": Value::from_iter(resources), "resourceTemplates": [{"uriTemplate": template}]})
    };
    assert_changes(
        build(
            "x://{id}{?q}",
            [json!("text/csv"), json!("text/csv"), json!("text/csv")],
        ),
        build(
            "x://{key}{?q}",
            [
                json!("text/html"),
                json!("Text/CSV; charset=utf-8"),
                json!(null),
            ],
        ),
        &[
            "mime-type resource a mimeType: changed from `text/csv` to `text/html`",
            "metadata resource c mimeType: `text/csv` is no longer declared",
            "metadata template x://{id}{?q} uriTemplate: a variable was renamed, which affects completion: `x://{key}{?q}`",
        ],
    );
    let [old, new] = ["x://a{?q}", "x://a{?query}"]
        .map(|template| json!({"resourceTemplates": [{"uriTemplate": template}]}));
    assert!(!compare_snapshots(old, new).has_passed(false));
}

#[test]
fn compares_prompt_arguments() {
    let build = |arguments: &[(&str, bool)]| {
        let arguments = arguments
            .iter()
            .map(|(name, required)| json!({"name": name, "required": required}));
        json!({"prompts": [{"name": "p", "arguments": Value::from_iter(arguments)}]})
    };
    assert_changes(
        build(&[("id", true), ("tone", false), ("topic", true)]),
        build(&[
            ("ticket_id", true),
            ("topic", false),
            ("tone", true),
            ("team", true),
            ("limit", false),
        ]),
        &[
            "prompt-argument-removed prompt p arguments.id: removed; probably renamed to `ticket_id`",
            "prompt-argument-required prompt p arguments.tone: is now required",
            "prompt-argument-required prompt p arguments.team: added as a required argument",
            "metadata prompt p arguments: the order changed, which affects hosts that pass arguments by position",
            "compatible prompt p arguments.topic: is now optional",
            "compatible prompt p arguments.limit: added as an optional argument",
        ],
    );
}
