//! Selects the tools that may be called, and records why the others are not.

use std::sync::Arc;

use shared_protocol::mirror::MirroredParam;
use wildmatch::WildMatch;

use crate::checker::probes::prelude::*;
use crate::checker::probes::support::lists::sample_items;
use crate::checker::schema::{EXPANSION_FACTOR, estimate_pattern_bytes};
use crate::checker::skip::{CALLS_DISABLED_REASON, NO_CALLABLE_TOOL_REASON};
use crate::json_schema::generate::{
    Access, Feedback, GenerationError, GenerationInput, ValuePool, generate_arguments,
};
use crate::report::CoverageGap;

/// The limit on the definitions of the tools that are called, which stay parsed and compiled.
const MAX_DEFINITION_BYTES: usize = 64 << 20;

/// Skips unless `tools/call` may be sent at all, even for a nonexistent tool.
pub(crate) fn require_calls_allowed(cx: &ProbeContext) -> Result<(), Skip> {
    cx.require_capability("tools")?;
    require_that(!cx.options().no_calls, CALLS_DISABLED_REASON)
}

/// Returns this revision's sample of the tools that may be called, with the best known arguments.
pub(crate) async fn get_callable_tools(cx: &ProbeContext) -> Result<Vec<Arc<CallableTool>>, Skip> {
    require_calls_allowed(cx)?;
    let select = async || select_callable_tools(cx, &*TOOLS.get_cached_catalog(cx).await?);
    let tools = cx
        .scope
        .cache
        .calls
        .callable_tools
        .get_or_init(select)
        .await
        .clone()?;
    Ok(tools
        .into_iter()
        .map(|tool| apply_working_arguments(cx, tool))
        .collect())
}

/// Adds the tools of `catalog` to the coverage, and returns those that may be called.
pub(crate) fn record_tool_list<'a>(cx: &ProbeContext, catalog: &'a Catalog) -> Vec<Item<'a>> {
    let (run, options) = (cx.run_state(), cx.options());
    run.coverage
        .record_listing(catalog.list_keys(), catalog.is_complete);
    let is_allowed = |tool: &Item<'_>| {
        let definition = tool.raw.parse_json();
        (options.arguments).register_secrets(
            tool.key,
            &definition["inputSchema"],
            &run.diagnostics.redactor,
        );
        let is_allowed = options.is_callable(tool.key, has_read_only_hint(&definition));
        let (gap, reason) = match options.arguments.get_sets(tool.key) {
            _ if is_allowed => (CoverageGap::SampledOut, "not in the sample"),
            _ if options.no_calls => (CoverageGap::CallsDisabled, CALLS_DISABLED_REASON),
            [] => (CoverageGap::NotReadOnly, "not declared read-only"),
            _ => (
                CoverageGap::NotReadOnly,
                "not declared read-only, and supplying arguments does not permit a call",
            ),
        };
        run.coverage.record_gap(tool.key, gap, reason);
        is_allowed
    };
    catalog.iter_items().filter(is_allowed).collect()
}

/// Returns the sample of the tools that may be called. It is not empty.
pub(crate) fn list_allowed_tools<'a>(
    cx: &ProbeContext,
    catalog: &'a Catalog,
) -> Result<Vec<Item<'a>>, Skip> {
    require_calls_allowed(cx)?;
    let mut tools = sample_tools(cx, record_tool_list(cx, catalog));
    require_that(!tools.is_empty(), NO_CALLABLE_TOOL_REASON)?;
    retain_within_memory_limit(cx, &mut tools);
    Ok(tools)
}

pub(crate) fn select_callable_tools(
    cx: &ProbeContext,
    catalog: &Catalog,
) -> Result<Vec<Arc<CallableTool>>, Skip> {
    let tools = list_allowed_tools(cx, catalog)?;
    let coverage = &cx.run_state().coverage;
    let usable = tools.into_iter().filter_map(|tool| {
        let callable = CallableTool::new(cx, tool);
        match &callable {
            Ok(_) => coverage.record_gap(
                tool.key,
                CoverageGap::NotSelected,
                "not called by the checks that ran",
            ),
            Err((gap, reason)) => coverage.record_gap(tool.key, *gap, reason),
        }
        Some(apply_working_arguments(cx, Arc::new(callable.ok()?)))
    });
    Ok(usable.collect())
}

/// A tool that the user requires or supplies arguments for is always in the sample.
fn sample_tools<'a>(cx: &ProbeContext, tools: Vec<Item<'a>>) -> Vec<Item<'a>> {
    let options = cx.options();
    let (mut requested, mut mirroring, mut others) = (Vec::new(), Vec::new(), Vec::new());
    for tool in tools {
        let is_required =
            (options.require_called.iter()).any(|glob| WildMatch::new(glob).matches(tool.key));
        match MirroredParam::collect_from_schema(&tool.raw.parse_json()["inputSchema"]) {
            _ if is_required || !options.arguments.get_sets(tool.key).is_empty() => {
                requested.push(tool)
            }
            // These are rare and the header rules need them, so they are sampled apart.
            Ok(params) if !params.is_empty() => mirroring.push(tool),
            _ => others.push(tool),
        }
    }
    requested.extend(sample_items(cx, "tools that may be called", others));
    requested.extend(sample_items(cx, "tools that mirror headers", mirroring));
    requested
}

fn retain_within_memory_limit(cx: &ProbeContext, tools: &mut Vec<Item<'_>>) {
    const REASON: &str = "more would take over 64 MiB when compiled";
    let (sampled_count, mut total_bytes) = (tools.len(), 0);
    tools.retain(|tool| {
        let pattern_bytes = estimate_pattern_bytes(&tool.raw.parse_json()["inputSchema"]);
        let bytes = tool.raw.len() * EXPANSION_FACTOR + pattern_bytes;
        let is_within_limit = total_bytes + bytes <= MAX_DEFINITION_BYTES;
        match is_within_limit {
            true => total_bytes += bytes,
            false => (cx.run_state().coverage).record_gap(
                tool.key,
                CoverageGap::Other,
                "past the memory limit for compiled schemas",
            ),
        }
        is_within_limit
    });
    if tools.len() < sampled_count {
        let note = format_args!(
            "called {} of {sampled_count} sampled tools: {REASON}",
            tools.len()
        );
        cx.run_state().diagnostics.add_note(note);
    }
}

fn apply_working_arguments(cx: &ProbeContext, tool: Arc<CallableTool>) -> Arc<CallableTool> {
    match cx.run_state().coverage.get_working_arguments(tool.name()) {
        Some(arguments) if tool.input_schema.is_valid(&arguments) => tool.with_arguments(arguments),
        _ => tool,
    }
}

fn has_read_only_hint(definition: &Value) -> bool {
    definition["annotations"]["readOnlyHint"] == true
}

impl CallableTool {
    /// Fails unless arguments can be generated, and each set that the user supplied can be completed.
    pub(crate) fn new(cx: &ProbeContext, tool: Item<'_>) -> Result<Self, (CoverageGap, String)> {
        let definition = tool.raw.parse_json();
        let schema = &definition["inputSchema"];
        let create_error = |reason: &str| (CoverageGap::Other, reason.to_owned());
        let input_schema = (cx.run_state().schemas.get_validator(schema, cx.revision()))
            .map_err(|_| create_error("its `inputSchema` cannot be compiled"))?;
        let mirrored_params = match cx.revision().has_mirrored_headers() {
            true => MirroredParam::collect_from_schema(schema)
                .map_err(|_| create_error("its `x-mcp-header` annotation is invalid"))?,
            false => Vec::new(),
        };
        let (pool, feedback) = (&ValuePool::default(), &Feedback::default());
        let generate = |supplied| {
            let input = GenerationInput {
                tool: &definition,
                supplied,
                pool,
                feedback,
            };
            generate_arguments(input, &input_schema).map_err(|error| match error {
                GenerationError::Supplied(_) => (CoverageGap::InvalidArguments, error.to_string()),
                _ => (CoverageGap::NoValidArguments, error.to_string()),
            })
        };
        let mut sets = cx.options().arguments.get_sets(tool.key).iter();
        let arguments = generate(sets.next().unwrap_or(&Value::Null))?.value;
        sets.try_for_each(|supplied| generate(supplied).map(drop))?;
        Ok(Self {
            is_read_only: has_read_only_hint(&definition)
                && Access::from_definition(&definition) == Access::Read,
            arguments,
            input_schema,
            mirrored_params,
            definition: Arc::new(definition),
        })
    }
}
