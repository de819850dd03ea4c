//! Probes of behavior that is valid, but that known hosts reject.

mod analysis;
mod attribution;
mod cors;
mod restrictions;

use shared_protocol::conformance::Host;
use shared_protocol::conformance::rules::hosts::*;

use self::attribution::append_sources;
use self::restrictions::{Rejection, find_long_text};
use super::prelude::*;
use crate::checker::evidence::EvidenceSource;
use crate::report::{CatalogSize, ToolSize};

pub(in crate::checker) use self::{analysis::AnalysisCache, attribution::attribute_host_findings};
pub(super) use self::{analysis::get_analysis, cors::CORS_PROBES};

const MAX_INSTRUCTIONS_LENGTH: usize = 4096;
const MAX_TOOL_COUNTS: [(Host, usize); 2] = [(Host::OpenAi, 128), (Host::Gemini, 512)];

pub(super) static PROBES: &[Probe] = &[
    TOOL_DEFINITION_PROBE,
    probe!(check_tool_count: TOOL_COUNT),
    probe!(check_instructions: DESCRIPTION_LENGTH),
];

const TOOL_DEFINITION_PROBE: Probe = probe!(check_tool_definitions: TOOL_NAME, DESCRIPTION_LENGTH,
    PROPERTY_NAME, ROOT_COMBINATOR, ARRAY_ITEMS, INPUT_DIALECT, SCHEMA_REF, TYPE_LIST,
    EMPTY_ENUM_VALUE, PATTERN_LOOKAROUND, PATTERN_UNICODE, OUTPUT_DIALECT, OUTPUT_TUPLE);

/// Also measures the catalog, which needs the same parsed definitions.
async fn check_tool_definitions(cx: &ProbeContext) -> ProbeResult {
    let (catalog, run) = (TOOLS.get_cached_catalog(cx).await?, cx.run_state());
    let mut token_counts = Vec::new();
    for tool in catalog.iter_items() {
        let analysis = get_analysis(cx, tool).await;
        token_counts.extend(analysis.token_count.map(|count| (tool.key, count)));
        for rejection in &analysis.rejections {
            if !is_superseded(cx, rejection) {
                let evidence = tool.select_part(&rejection.pointer);
                record_rejection(cx, rejection, Some(tool.key), evidence);
            }
        }
    }
    run.catalog_size.get_or_init(|| {
        let sizes = token_counts.into_iter();
        let sanitize = |name| run.diagnostics.sanitize_text(name);
        CatalogSize::from_iter(sizes.map(|(name, tokens)| ToolSize::new(sanitize(name), tokens)))
    });
    let has_tools = catalog.iter_items().next().is_some();
    require_that(has_tools, "the server lists no tools")?;
    for rule in TOOL_DEFINITION_PROBE.rules {
        cx.reporter().record_pass(rule);
    }
    Ok(())
}

async fn check_tool_count(cx: &ProbeContext) -> ProbeResult {
    let catalog = TOOLS.get_cached_catalog(cx).await?;
    let tool_count = catalog.iter_items().count();
    let mut limits = MAX_TOOL_COUNTS.to_vec();
    limits.retain(|(host, limit)| tool_count > *limit && cx.options().hosts.contains(host));
    match limits.first() {
        Some((_, limit)) => {
            let hosts = Vec::from_iter(limits.iter().map(|(host, _)| *host));
            let expected = append_sources(&format!("at most {limit} tools"), &TOOL_COUNT, &hosts);
            cx.check_rule(&TOOL_COUNT, catalog.pages[0].select_part("/result/tools"))
                .record_failure(expected, format_args!("{tool_count} tools"));
        }
        None => cx.reporter().record_pass(&TOOL_COUNT),
    }
    Ok(())
}

async fn check_instructions(cx: &ProbeContext) -> ProbeResult {
    if let Some(rejection) = find_long_text(
        get_result(cx.handshake()),
        "instructions",
        MAX_INSTRUCTIONS_LENGTH,
    ) {
        let evidence = cx.handshake().select_part("/result/instructions");
        record_rejection(cx, &rejection, None, evidence);
    }
    Ok(())
}

fn record_rejection(
    cx: &ProbeContext,
    rejection: &Rejection,
    tool: Option<&str>,
    evidence: impl EvidenceSource,
) {
    let Rejection { rule, pointer, .. } = rejection;
    let expected = append_sources(rejection.expected, rule, &rejection.hosts);
    let actual = format_args!("{} at {pointer}", rejection.actual);
    let assertion = cx.check_rule(rule, evidence);
    match tool {
        Some(name) => assertion
            .with_tool(name)
            .record_failure(expected, format_args!("in {name:?}, {actual}")),
        None => assertion.record_failure(expected, actual),
    }
}

/// Whether this run reports the same defect under a rule of the specification.
fn is_superseded(cx: &ProbeContext, rejection: &Rejection) -> bool {
    let first_revision = Revision::V2025_11_25;
    (rejection.specification_rule).is_some_and(|rule| cx.options().is_selected(rule))
        && (cx.revision() >= first_revision || cx.run_state().is_primary_revision(first_revision))
}
