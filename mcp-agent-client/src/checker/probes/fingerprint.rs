//! Collects the responses by which an SDK is recognized.

use super::prelude::*;
use super::support::parse_definition;
use crate::checker::inherited::signatures::{
    Responses, UNKNOWN_METHOD, UNKNOWN_URI, list_candidates,
};
use crate::checker::inherited::table::{Api, Sdk};

/// A tool without parameters has a constant schema, so the first one may not identify the API.
const TOOL_SAMPLE_SIZE: usize = 8;

/// These run regardless of the selected rules.
pub(super) static PROBES: &[Probe] = &[probe!(always record_fingerprint)];

/// After a skip, such as on a lost connection, the next revision tries again.
async fn record_fingerprint(cx: &ProbeContext) -> ProbeResult {
    get_sdk(cx).await.map(drop)
}

/// Recognizes the SDK on first use.
pub(crate) async fn get_sdk(cx: &ProbeContext) -> Result<Option<(Sdk, Api)>, Skip> {
    let slot = cx.run_state().fingerprint.get_slot(cx.revision());
    slot.get_or_try_init(|| Box::pin(recognize_sdk(cx)))
        .await
        .copied()
}

async fn recognize_sdk(cx: &ProbeContext) -> Result<Option<(Sdk, Api)>, Skip> {
    // As nonconforming requests, they are no evidence for the validators.
    let send = |method, params| cx.try_request(cx.build_request(method, params).nonconforming());
    let unknown_method = send(UNKNOWN_METHOD, json!({})).await?;
    let candidates = list_candidates(unknown_method.error().unwrap_or(&Value::Null));
    // Only a server that resembles an SDK receives invalid params, which every SDK survives.
    if candidates.is_empty() {
        return Ok(None);
    }
    let list_method = cx.find_list_method().unwrap_or(method::TOOLS_LIST);
    let exchanges = tokio::try_join!(
        send(list_method, json!({"cursor": 7, "task": {"ttl": 1}})),
        send(method::PROMPTS_GET, json!({"name": UNKNOWN_NAME})),
        send(method::RESOURCES_READ, json!({"uri": UNKNOWN_URI})),
        send(method::RESOURCES_TEMPLATES_LIST, json!({})),
    )?;
    let tools = list_first_tools(cx).await;
    let responses = Responses {
        list_method,
        invalid_list: get_response(&exchanges.0),
        unknown_prompt: get_response(&exchanges.1),
        unknown_resource: get_response(&exchanges.2),
        template_list: get_response(&exchanges.3),
        tools: &tools,
        capabilities: &get_result(cx.handshake())["capabilities"],
    };
    let sdk = candidates.iter().find(|sdk| responses.is_from(**sdk));
    Ok(sdk.map(|&sdk| (sdk, responses.find_api(sdk))))
}

fn get_response(exchange: &Exchange) -> &Value {
    exchange.reply().map_or(&Value::Null, |reply| reply)
}

async fn list_first_tools(cx: &ProbeContext) -> Vec<Value> {
    let mut tools = Vec::new();
    if cx.has_capability("tools")
        && let Ok(catalog) = TOOLS.get_cached_catalog(cx).await
    {
        for tool in catalog.iter_items().take(TOOL_SAMPLE_SIZE) {
            tools.push(parse_definition(tool).await);
        }
    }
    tools
}
