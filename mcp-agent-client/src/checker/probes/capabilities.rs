//! Probes of the declared capabilities against the methods that the server serves.

use shared_protocol::conformance::rules::capabilities::*;
use shared_protocol::conformance::rules::jsonrpc::UNKNOWN_METHOD;

use super::prelude::*;
use crate::checker::catalog::List;

pub(super) static PROBES: &[Probe] = &[
    probe!(check_list_capabilities: TOOLS_DECLARED, RESOURCES_DECLARED,
    PROMPTS_DECLARED, UNDECLARED_REJECTED),
];

async fn check_list_capabilities(cx: &ProbeContext) -> ProbeResult {
    let outcomes = tokio::join!(
        check_list_capability(cx, TOOLS, &TOOLS_DECLARED),
        check_list_capability(cx, RESOURCES, &RESOURCES_DECLARED),
        check_list_capability(cx, PROMPTS, &PROMPTS_DECLARED),
    );
    outcomes.0.and(outcomes.1).and(outcomes.2)
}

async fn check_list_capability(cx: &ProbeContext, list: &List, rule: &Rule) -> ProbeResult {
    if cx.has_capability(list.capability) {
        cx.reporter().record_pass(rule);
        return Ok(());
    }
    let exchange = cx.call_method(list.method, json!({})).await?;
    let item_count = list.list_page_keys(&exchange).len();
    let expected = format!("`{}` among the capabilities", list.capability);
    let actual = format!("{item_count} listed items without that capability");
    let assertion = cx.check_rule(rule, &exchange);
    let has_passed = assertion.expect_that(item_count == 0, expected, actual);
    if has_passed && cx.revision().has_strict_error_mapping() {
        expect_undeclared(cx, &exchange).await;
    }
    Ok(())
}

/// Checks the response to a request for a feature that the server does not declare.
pub(super) async fn expect_undeclared(cx: &ProbeContext, exchange: &Exchange) {
    if exchange.error_code() != Some(code::METHOD_NOT_FOUND)
        && has_same_error_as_unknown_method(cx, exchange).await
    {
        let reason = Skip::from_failed_rule(&UNKNOWN_METHOD);
        return cx.reporter().record_skip(&UNDECLARED_REJECTED, reason);
    }
    cx.check_rule(&UNDECLARED_REJECTED, exchange)
        .expect_error(&[code::METHOD_NOT_FOUND]);
}

/// Whether an unknown method gets the same wrong response. The probe of that rule may still be running.
async fn has_same_error_as_unknown_method(cx: &ProbeContext, exchange: &Exchange) -> bool {
    cx.reporter().has_failed(&UNKNOWN_METHOD)
        || (cx.call_method(UNKNOWN_NAME, json!({})).await)
            .is_ok_and(|unknown| unknown.error_code() == exchange.error_code())
}
