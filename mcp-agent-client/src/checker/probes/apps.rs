//! Probes of the Apps extension: the `_meta.ui` of tools, and the views that they refer to.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::future::join_all;
use shared_protocol::conformance::rules::apps::*;
use shared_protocol::conformance::rules::resources::READABLE;

use super::hosts::get_analysis;
use super::prelude::*;
use super::support::*;

const VIEW_MIME_TYPE: &str = "text/html;profile=mcp-app";
const DOMAIN_LISTS: [&str; 4] = [
    "connectDomains",
    "resourceDomains",
    "frameDomains",
    "baseUriDomains",
];
const NOT_FOUND_CODES: [i64; 3] = [
    code::RESOURCE_NOT_FOUND,
    code::INVALID_PARAMS,
    code::METHOD_NOT_FOUND,
];

pub(super) static PROBES: &[Probe] = &[probe!(check_apps: RESOURCE_URI, DEPRECATED_KEY, TOOL_META,
    RESOURCE_EXISTS, MIME_TYPE, HTML_CONTENT, RESOURCE_META, CSP_DOMAINS)];

/// A JSON Pointer relative to `_meta.ui`, and a description of the value that is expected there.
type Mismatch = (String, &'static str);
/// The two parts of a [`Mismatch`], and the predicate that a valid value satisfies.
type MemberConstraint = (&'static str, &'static str, fn(&Value) -> bool);

async fn check_apps(cx: &ProbeContext) -> ProbeResult {
    let catalog = TOOLS.get_cached_catalog(cx).await?;
    // The URI of each view, and the first tool that refers to it.
    let mut views = BTreeMap::new();
    for tool in catalog.iter_items() {
        if get_analysis(cx, tool).await.has_app_meta
            && let Some(uri) = check_tool_meta(cx, tool)
        {
            views.entry(uri).or_insert(tool.key);
        }
    }
    require_that(
        !views.is_empty(),
        "no tool refers to a view of the Apps extension",
    )?;
    require_that(
        cx.is_primary_revision(),
        "the views are read in a newer revision",
    )?;
    let views = sample_items(cx, "views of the Apps extension", views);
    let outcomes = join_all(views.iter().map(|(uri, tool)| check_view(cx, uri, tool))).await;
    outcomes.into_iter().collect()
}

/// Returns the URI of the tool's view, if it has a valid one.
fn check_tool_meta(cx: &ProbeContext, tool: Item<'_>) -> Option<String> {
    let (definition, name) = (tool.raw.parse_json(), tool.key);
    let (meta, ui) = (&definition["_meta"], &definition["_meta"]["ui"]);
    let check_rule = |rule| {
        cx.check_rule(rule, tool.select_part("/_meta"))
            .with_tool(name)
    };
    match find_tool_mismatch(ui) {
        Some((pointer, expected)) => check_rule(&TOOL_META).record_failure(
            expected,
            format_args!("in {name:?}, {}", describe_member(ui, &pointer)),
        ),
        None => cx.reporter().record_pass(&TOOL_META),
    }
    let uri = [&ui["resourceUri"], &meta["ui/resourceUri"]]
        .into_iter()
        .find(|uri| !uri.is_null())?;
    check_rule(&DEPRECATED_KEY).expect_that(
        !ui["resourceUri"].is_null(),
        "`_meta.ui.resourceUri`",
        format_args!("in {name:?}, only `ui/resourceUri`"),
    );
    let is_valid = check_rule(&RESOURCE_URI).expect_that(
        get_text(uri).starts_with("ui://"),
        "a `ui://` URI",
        format_args!("in {name:?}, {}", format_json(uri)),
    );
    is_valid.then(|| get_text(uri).to_owned())
}

async fn check_view(cx: &ProbeContext, uri: &str, tool: &str) -> ProbeResult {
    let exchange = cx
        .call_method(method::RESOURCES_READ, json!({"uri": uri}))
        .await?;
    let contents = get_elements(&get_result(&exchange)["contents"]);
    let index = contents
        .iter()
        .position(|content| content["uri"] == uri)
        .unwrap_or(0);
    let Some(content) = contents.get(index) else {
        return report_missing_view(cx, uri, tool, &exchange).await;
    };
    cx.reporter().record_pass(&RESOURCE_EXISTS);
    let check_rule = |rule, member| {
        let evidence = exchange.select_part(format!("/result/contents/{index}/{member}"));
        cx.check_rule(rule, evidence).with_tool(tool)
    };
    let mime_type = get_text(&content["mimeType"]).replace([' ', '"'], "");
    let mut parameters = mime_type.split(';').map(str::to_lowercase);
    let is_view = parameters
        .next()
        .is_some_and(|essence| essence == "text/html")
        && parameters.any(|parameter| parameter == "profile=mcp-app");
    let actual = format!("in {uri}, {}", format_json(&content["mimeType"]));
    // Other types have other content, and other rules report a missing or malformed body.
    if check_rule(&MIME_TYPE, "mimeType").expect_that(is_view, VIEW_MIME_TYPE, actual)
        && let Some(body) = decode_body(content)
    {
        let has_tag = body
            .array_windows()
            .any(|[first, second]| *first == b'<' && second.is_ascii_alphabetic());
        let actual = format_args!("in {uri}, {} bytes without an HTML element", body.len());
        check_rule(&HTML_CONTENT, "text").expect_that(has_tag, "an HTML document", actual);
    }
    let ui = &content["_meta"]["ui"];
    let mismatches = [
        (&RESOURCE_META, find_resource_mismatch(ui)),
        (&CSP_DOMAINS, find_domain_mismatch(&ui["csp"])),
    ];
    for (rule, mismatch) in mismatches {
        match mismatch {
            Some((pointer, expected)) => check_rule(rule, "_meta").record_failure(
                expected,
                format_args!("in {uri}, {}", describe_member(ui, &pointer)),
            ),
            None => cx.reporter().record_pass(rule),
        }
    }
    Ok(())
}

/// Fails only if the response shows that the view does not exist, rather than that reading it failed.
async fn report_missing_view(
    cx: &ProbeContext,
    uri: &str,
    tool: &str,
    exchange: &Exchange,
) -> ProbeResult {
    let message = exchange
        .error()
        .map_or("", |error| get_text(&error["message"]))
        .to_lowercase();
    let is_missing = exchange.has_error_code(&NOT_FOUND_CODES)
        || ["unknown resource", "resource not found"]
            .iter()
            .any(|phrase| message.contains(phrase))
        || get_result(exchange)["contents"].is_array();
    let reason = format!("reading {uri} returned {}", exchange.describe_response());
    require_that(is_missing, reason)?;
    let is_reported = |catalog: &Catalog| {
        catalog.find_item(uri).is_some() && catalog.iter_items().count() <= cx.options().sample
    };
    if exchange.has_error_code(&NOT_FOUND_CODES)
        && cx.options().is_selected(&READABLE)
        && RESOURCES
            .get_cached_catalog(cx)
            .await
            .is_ok_and(|catalog| is_reported(&catalog))
    {
        return Err(Skip::from_failed_rule(&READABLE));
    }
    let expected = format_args!("the contents of {uri}, the view of {tool:?}");
    let assertion = cx.check_rule(&RESOURCE_EXISTS, exchange).with_tool(tool);
    match exchange.result() {
        Some(_) => assertion.record_failure(expected, "empty `contents`"),
        None => assertion.record_failure(expected, exchange.describe_response()),
    }
    Err(Skip::from_failed_rule(&RESOURCE_EXISTS))
}

fn decode_body(content: &Value) -> Option<Vec<u8>> {
    match content["text"].as_str() {
        Some(text) => Some(text.into()),
        None => BASE64_STANDARD.decode(content["blob"].as_str()?).ok(),
    }
}

fn describe_member(ui: &Value, pointer: &str) -> String {
    let value = ui.pointer(pointer).unwrap_or(ui);
    format!("{} at /_meta/ui{pointer}", format_json(value))
}

/// Returns the first of `members` that is present in `ui` and fails its predicate.
fn find_mismatch(ui: &Value, members: &[MemberConstraint]) -> Option<Mismatch> {
    members.iter().find_map(|(pointer, expected, is_valid)| {
        let value = ui.pointer(pointer).filter(|value| !value.is_null())?;
        (!is_valid(value)).then(|| (pointer.to_string(), *expected))
    })
}

fn find_tool_mismatch(ui: &Value) -> Option<Mismatch> {
    let is_visibility = |value: &Value| {
        value.is_array()
            && get_elements(value)
                .iter()
                .all(|scope| scope == "model" || scope == "app")
    };
    find_mismatch(
        ui,
        &[
            ("", "an object", Value::is_object),
            (
                "/visibility",
                r#"an array of "model" and "app""#,
                is_visibility,
            ),
            ("/csp", "`csp` on the resource", |_| false),
            ("/permissions", "`permissions` on the resource", |_| false),
        ],
    )
}

fn find_resource_mismatch(ui: &Value) -> Option<Mismatch> {
    let is_permissions = |value: &Value| {
        value.is_object()
            && iter_children(value).all(|permission| permission.is_object() || permission.is_null())
    };
    find_mismatch(
        ui,
        &[
            ("", "an object", Value::is_object),
            ("/csp", "an object", Value::is_object),
            (
                "/permissions",
                "an object with `{}` for each permission",
                is_permissions,
            ),
            ("/domain", "a string", Value::is_string),
            ("/prefersBorder", "a boolean", Value::is_boolean),
        ],
    )
}

fn find_domain_mismatch(csp: &Value) -> Option<Mismatch> {
    // These characters would end a source or a directive in the policy, or quote a keyword.
    let is_origin = |origin: &str| {
        !origin.is_empty() && !origin.contains(|c: char| c.is_whitespace() || ";,'\"".contains(c))
    };
    get_members(csp).find_map(|(name, list)| {
        let pointer = format!("/csp/{name}");
        if !DOMAIN_LISTS.contains(&name.as_str()) {
            // A later version may define other names, so only a misspelling is a violation.
            let letters = name.replace(['_', '-'], "");
            let is_misspelled = DOMAIN_LISTS
                .iter()
                .any(|known| known.eq_ignore_ascii_case(&letters));
            return is_misspelled
                .then_some((pointer, "a camel-case name, such as `connectDomains`"));
        }
        if !list.is_array() && !list.is_null() {
            return Some((pointer, "an array of origins"));
        }
        let index = get_elements(list)
            .iter()
            .position(|origin| !is_origin(get_text(origin)))?;
        Some((format!("{pointer}/{index}"), "an origin"))
    })
}
