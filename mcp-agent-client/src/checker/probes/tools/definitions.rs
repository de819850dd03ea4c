//! Probes of tool definitions: names, order, schemas and header annotations.

use shared_protocol::conformance::rules::tools;
use shared_protocol::mirror::MirroredParam;

use crate::checker::catalog::Catalog;
use crate::checker::probes::prelude::*;
use crate::checker::probes::support::*;
use crate::checker::reporter::Reporter;
use crate::checker::schema::{SchemaCache, SchemaError};
use crate::checker::secrets::is_secret_property;
use crate::json_schema::{find_pattern_error, list_patterns};

pub(crate) static PROBES: &[Probe] = &[
    probe!(check_tool_names: tools::NAME_FORMAT, tools::NAMES_UNIQUE),
    probe!(check_tool_order: tools::ORDER),
    probe!(check_tool_schemas: tools::INPUT_SCHEMA, tools::OUTPUT_SCHEMA, tools::SELF_CONTAINED, tools::PATTERNS),
    probe!(check_header_annotations: tools::HEADER_ANNOTATION, tools::HEADER_SECRET),
];

async fn check_tool_names(cx: &ProbeContext) -> ProbeResult {
    validate_tool_names(cx.reporter(), &*TOOLS.get_cached_catalog(cx).await?);
    Ok(())
}

pub(crate) fn validate_tool_names(reporter: &Reporter, catalog: &Catalog) {
    catalog.expect_unique(reporter, &tools::NAMES_UNIQUE);
    for tool in catalog.iter_items() {
        let is_allowed =
            |character: char| character.is_ascii_alphanumeric() || "_-.".contains(character);
        let is_valid = (1..=128).contains(&tool.key.len()) && tool.key.chars().all(is_allowed);
        let violation = (!is_valid).then(|| format!("{:?}", tool.key));
        reporter
            .check_rule(&tools::NAME_FORMAT, tool.select_part("/name"))
            .expect_none(
                violation,
                "1 to 128 letters, digits or characters from `_-.`",
            );
    }
}

/// Reads the list twice more, because shuffling a short list often preserves its order.
async fn check_tool_order(cx: &ProbeContext) -> ProbeResult {
    let first = TOOLS.get_cached_catalog(cx).await?;
    require_that(first.is_complete, "the list was not read to its end")?;
    let rereads = tokio::join!(TOOLS.read_catalog(cx), TOOLS.read_catalog(cx));
    for reread in [rereads.0?, rereads.1?] {
        let is_stable = first.find_difference(&reread).is_none();
        require_that(is_stable, "the tools changed between two reads of the list")?;
        for (previous, current) in first.iter_items().zip(reread.iter_items()) {
            let violation = (previous.key != current.key)
                .then(|| format!("{:?} in place of {:?}", current.key, previous.key));
            cx.check_rule(&tools::ORDER, current.select_part("/name"))
                .expect_none(violation, "the order of the first `tools/list`");
        }
    }
    Ok(())
}

async fn check_tool_schemas(cx: &ProbeContext) -> ProbeResult {
    for tool in TOOLS.get_cached_catalog(cx).await?.iter_items() {
        let definition = parse_definition(tool).await;
        validate_tool_schemas(cx.reporter(), &cx.run_state().schemas, tool, &definition);
    }
    Ok(())
}

pub(crate) fn validate_tool_schemas(
    reporter: &Reporter,
    schemas: &SchemaCache,
    tool: Item<'_>,
    definition: &Value,
) {
    // The shape validator reports a schema that is not of type `object`.
    if definition["inputSchema"]["type"] == "object" {
        check_schema(
            reporter,
            schemas,
            tool,
            definition,
            "inputSchema",
            &tools::INPUT_SCHEMA,
        );
    }
    if definition["outputSchema"].is_object() && reporter.revision.has_structured_output() {
        check_schema(
            reporter,
            schemas,
            tool,
            definition,
            "outputSchema",
            &tools::OUTPUT_SCHEMA,
        );
    }
}

fn check_schema(
    reporter: &Reporter,
    schemas: &SchemaCache,
    tool: Item<'_>,
    definition: &Value,
    member: &str,
    validity_rule: &'static Rule,
) {
    let validity = schemas.validate_schema(&definition[member], reporter.revision);
    let subject = format_args!("`{member}` of {:?}", tool.key);
    let has_valid_patterns = check_patterns(reporter, tool, &definition[member], member);
    let (rule, pointer, expected, reason) = match validity {
        Ok(()) => {
            let rules = [validity_rule, &tools::SELF_CONTAINED];
            return rules
                .into_iter()
                .for_each(|rule| reporter.record_pass(rule));
        }
        Err(SchemaError::TooDeep) => {
            let limit = crate::json_schema::MAX_CHAIN_LENGTH;
            let reason = format!("the {subject} chains references past the limit of {limit} links");
            return reporter.record_skip(validity_rule, reason);
        }
        Err(SchemaError::TooLarge) => {
            let reason = format!("the patterns in {subject} would take over 512 MiB when compiled");
            reporter.diagnostics.add_note(&reason);
            return reporter.record_skip(validity_rule, reason);
        }
        Err(SchemaError::Invalid { pointer, reason }) => {
            (validity_rule, pointer, "a valid schema", reason)
        }
        Err(SchemaError::Pattern) => {
            let reason = match has_valid_patterns {
                true => Skip::new(format_args!(
                    "the checker cannot compile a pattern in {subject}"
                )),
                false => Skip::from_failed_rule(&tools::PATTERNS),
            };
            return reporter.record_skip(validity_rule, reason);
        }
        Err(SchemaError::External(uri)) => {
            let reason = format!("the external document {uri} is required");
            let expected = "a self-contained schema";
            (&tools::SELF_CONTAINED, String::new(), expected, reason)
        }
    };
    reporter
        .check_rule(rule, tool.select_part(&format!("/{member}{pointer}")))
        .record_failure(expected, format!("in {subject}, {reason}"));
}

/// Returns whether every pattern in `schema` is valid.
fn check_patterns(reporter: &Reporter, tool: Item<'_>, schema: &Value, member: &str) -> bool {
    let violation = list_patterns(schema)
        .into_iter()
        .find_map(|(pointer, pattern)| {
            let error = find_pattern_error(pattern)?;
            let pointer = format!("/{member}{pointer}");
            let actual = format!(
                "{pattern:?} at `{}` of {:?}: {error}",
                &pointer[1..],
                tool.key
            );
            Some((pointer, actual))
        });
    let (pointer, actual) = violation.unzip();
    reporter
        .check_rule(
            &tools::PATTERNS,
            tool.select_part(pointer.as_deref().unwrap_or_default()),
        )
        .expect_none(actual, "an ECMA-262 regular expression");
    pointer.is_none()
}

async fn check_header_annotations(cx: &ProbeContext) -> ProbeResult {
    for tool in TOOLS.get_cached_catalog(cx).await?.iter_items() {
        let definition = parse_definition(tool).await;
        let schema = &definition["inputSchema"];
        let mirrored = MirroredParam::collect_from_schema(schema).unwrap_or_else(|error| {
            let actual = format!("in {:?}, {error}", tool.key);
            cx.check_rule(&tools::HEADER_ANNOTATION, tool.select_part("/inputSchema"))
                .record_failure("a valid annotation", actual);
            Vec::new()
        });
        for MirroredParam { path, .. } in mirrored {
            cx.reporter().record_pass(&tools::HEADER_ANNOTATION);
            let property = path
                .iter()
                .fold(schema, |schema, name| &schema["properties"][name]);
            let secret = path
                .last()
                .filter(|name| is_secret_property(name, property));
            let violation = secret.map(|name| format!("`{name}` of {:?}", tool.key));
            cx.check_rule(&tools::HEADER_SECRET, tool.select_part("/inputSchema"))
                .expect_none(violation, "no secret in a header");
        }
    }
    Err(Skip::new("no tool has an `x-mcp-header`"))
}
