//! Probes of `resources/read` with existing and nonexistent resources.

use shared_protocol::conformance::rules::content::URI_TEMPLATE;
use shared_protocol::conformance::rules::resources::*;
use shared_protocol::conformance::rules::shape::{RESOURCES_LIST, RESOURCES_READ, TEMPLATES_LIST};
use shared_protocol::jsonrpc::code::{INVALID_PARAMS, METHOD_NOT_FOUND, RESOURCE_NOT_FOUND};

use super::prelude::*;
use super::support::*;
use crate::checker::shape::validate_message;
use crate::checker::uri::{expand_template, is_within};

/// How many resources a revision reads if another handshake revision has read the entire sample.
const REREAD_COUNT: usize = 3;

pub(super) static PROBES: &[Probe] = &[
    probe!(check_resources: URIS_UNIQUE, READABLE, READ_URI, RESOURCES_LIST, RESOURCES_READ, UNKNOWN_REJECTED,
        UNKNOWN_ERROR, VALIDATES_URI),
    probe!(read_templated_resources: URIS_UNIQUE, TEMPLATES_LIST, URI_TEMPLATE, RESOURCES_READ),
];
pub(super) static INVALID_PROBES: &[Probe] = &[probe!(check_invalid_uris: VALIDATES_URI)];

async fn check_resources(cx: &ProbeContext) -> ProbeResult {
    let catalog = RESOURCES.get_cached_catalog(cx).await?;
    catalog.expect_unique(cx.reporter(), &URIS_UNIQUE);
    let sample = sample_items(cx, "resources", catalog.iter_items().filter(is_readable));
    let uris = Vec::from_iter(sample.iter().map(|resource| resource.key));
    let read_unknown = async {
        let params = json!({"uri": build_absent_uri(cx).await?});
        cx.call_method(method::RESOURCES_READ, params).await
    };
    let (outcomes, unknown) = tokio::join!(read_sample(cx, &uris), read_unknown);
    let listed = Vec::from_iter(outcomes.iter().flatten());
    for exchange in &listed {
        check_listed_resource(cx, exchange).await;
    }
    let is_served = listed.iter().any(|exchange| exchange.result().is_some());
    let control = require_that(is_served, "no listed resource was read");
    cx.require_control(control, &[&UNKNOWN_REJECTED, &UNKNOWN_ERROR]);
    match unknown {
        Ok(unknown) if is_evidence_of_absence(&unknown, &listed) => {
            check_unknown_resource(cx, &unknown)
        }
        Ok(_) => {}
        Err(reason) => {
            cx.reporter().record_skip(&UNKNOWN_REJECTED, &reason);
            cx.reporter().record_skip(&UNKNOWN_ERROR, &reason);
        }
    }
    outcomes
        .into_iter()
        .try_for_each(|outcome| outcome.map(drop))?;
    Err(Skip::new(
        "the server returned no resource or error that the rule covers",
    ))
}

/// Reads all of `uris`. The handshake revisions define nearly the same result, so only one of them
/// does. The others read a few, and those that showed a defect.
async fn read_sample(cx: &ProbeContext, uris: &[&str]) -> Vec<Result<Exchange, Skip>> {
    if !cx.revision().has_handshake() || uris.len() <= REREAD_COUNT {
        return read_resources(cx, uris).await;
    }
    let mut own_outcomes = None;
    let read_all = async {
        let outcomes = own_outcomes.insert(read_resources(cx, uris).await);
        let mut pairs = Vec::from_iter(uris.iter().zip(&*outcomes));
        pairs.retain(|(_, outcome)| !outcome.as_ref().is_ok_and(is_free_of_defects));
        pairs.into_iter().map(|(uri, _)| uri.to_string()).collect()
    };
    let defective_uris = cx.run_state().defective_uris.get_or_init(|| read_all).await;
    if let Some(outcomes) = own_outcomes {
        return outcomes;
    }
    let (first, others) = uris.split_at(REREAD_COUNT);
    let mut selected = first.to_vec();
    selected.extend(
        others
            .iter()
            .filter(|uri| defective_uris.iter().any(|defective| defective == *uri)),
    );
    read_resources(cx, &selected).await
}

async fn read_resources(cx: &ProbeContext, uris: &[&str]) -> Vec<Result<Exchange, Skip>> {
    let all_params = uris.iter().map(|uri| json!({"uri": uri})).collect();
    call_with_each(cx, method::RESOURCES_READ, all_params).await
}

/// Whether the result would pass in the strictest handshake revision.
fn is_free_of_defects(exchange: &Exchange) -> bool {
    let reply = exchange.reply().filter(|_| exchange.result().is_some());
    let (revision, request) = (Revision::LATEST_WITH_HANDSHAKE, exchange.request());
    reply.is_some_and(|reply| {
        validate_message(revision, reply, Some(request))
            .mismatches
            .is_empty()
    }) && get_single_uri(exchange)
        .is_none_or(|uri| is_within(uri, get_text(&request["params"]["uri"])))
}

fn get_single_uri(exchange: &Exchange) -> Option<&str> {
    match get_elements(&get_result(exchange)["contents"]) {
        [content] => content["uri"].as_str(),
        _ => None,
    }
}

async fn check_listed_resource(cx: &ProbeContext, exchange: &Exchange) {
    let requested = get_text(&exchange.request()["params"]["uri"]);
    let is_unknown =
        exchange.has_error_code(&[RESOURCE_NOT_FOUND, INVALID_PARAMS, METHOD_NOT_FOUND]);
    RESOURCES
        .expect_item_found(cx, &READABLE, requested, exchange, is_unknown)
        .await;
    if let Some(uri) = get_single_uri(exchange) {
        cx.check_rule(&READ_URI, exchange.select_part("/result/contents/0/uri"))
            .expect_that(is_within(uri, requested), requested, uri);
    }
}

fn check_unknown_resource(cx: &ProbeContext, exchange: &Exchange) {
    if exchange.error().is_some() {
        cx.reporter().record_pass(&UNKNOWN_REJECTED);
        // This code refers to the method, which a server without resources need not implement.
        if exchange.error_code() != Some(METHOD_NOT_FOUND) {
            cx.check_rule(&UNKNOWN_ERROR, exchange)
                .expect_error(&[cx.revision().get_resource_not_found_code()]);
        }
    } else if get_elements(&get_result(exchange)["contents"]).is_empty() {
        cx.check_rule(&UNKNOWN_REJECTED, exchange)
            .record_failure("an error", "a result without contents");
    } else {
        // The server may have unlisted resources, so contents do not prove a violation of the MUST.
        cx.check_rule(&VALIDATES_URI, exchange).record_failure(
            "an error",
            "contents for a URI that no resource or template matches",
        );
    }
}

async fn check_invalid_uris(cx: &ProbeContext) -> ProbeResult {
    cx.require_capability("resources")?;
    cx.require_not_failed(&UNKNOWN_REJECTED)?;
    cx.require_not_failed(&VALIDATES_URI)?;
    let all_params = vec![json!({}), json!({"uri": "not a uri"})];
    for exchange in call_with_each_invalid(cx, method::RESOURCES_READ, all_params).await {
        let exchange = exchange?;
        cx.check_rule(&VALIDATES_URI, &exchange)
            .expect_response(!is_success(&exchange), "an error");
    }
    let control = send_listed_control(cx, method::RESOURCES_READ).await;
    cx.require_control(control, &[&VALIDATES_URI]);
    Ok(())
}

/// Reads one resource of each template, so that the shape validator sees the results.
async fn read_templated_resources(cx: &ProbeContext) -> ProbeResult {
    let catalog = TEMPLATES.get_cached_catalog(cx).await?;
    catalog.expect_unique(cx.reporter(), &URIS_UNIQUE);
    let mut templates = sample_items(cx, "resource templates", catalog.list_keys());
    // A generated value in a web URL could direct the server to another host.
    templates.retain(|template| !template.starts_with("http") && !template.starts_with('{'));
    let build_params = |template: &&str| json!({"uri": expand_template(template)});
    let all_params = templates.iter().map(build_params).collect();
    let outcomes = call_with_each(cx, method::RESOURCES_READ, all_params).await;
    outcomes
        .into_iter()
        .try_for_each(|outcome| outcome.map(drop))
}

/// Builds a URI that matches no template, if possible a sibling of a listed URI.
async fn build_absent_uri(cx: &ProbeContext) -> Result<String, Skip> {
    let resources = RESOURCES.get_cached_catalog(cx).await?;
    let templates = TEMPLATES.get_cached_catalog(cx).await;
    let templates = templates.iter().flat_map(|catalog| catalog.list_keys());
    let prefixes: Vec<_> = templates
        .filter_map(|template| template.split('{').next())
        .collect();
    let sampled = resources.iter_items().take(cx.options().sample);
    let siblings = sampled
        .filter(|item| !item.key.starts_with("http") && !item.key.contains(['?', '#']))
        .map(|item| format!("{}-{UNKNOWN_NAME}", item.key));
    let mut candidates = siblings.chain([format!("mcp-check://{UNKNOWN_NAME}")]);
    (candidates.find(|uri| !prefixes.iter().any(|prefix| uri.starts_with(prefix))))
        .ok_or_else(|| Skip::new("a template of the server matches every URI"))
}
