//! Probes of the handshake, version negotiation and ping.

use std::collections::BTreeSet;

use shared_protocol::conformance::rules::lifecycle::*;

use super::prelude::*;
use super::support::*;

pub(super) static PROBES: &[Probe] = &[
    probe!(check_ping: PING),
    probe!(require_open_connection: CONNECTS, INITIALIZED),
];

pub(super) static NEGOTIATION_PROBES: &[Probe] = &[
    probe!(check_client_capabilities: UNKNOWN_CAPABILITIES, NO_EARLY_REQUESTS),
    probe!(check_version_negotiation: UNKNOWN_VERSION, ALTERNATIVE_VERSION, SAME_VERSION, LATEST_VERSION),
];

async fn check_ping(cx: &ProbeContext) -> ProbeResult {
    let request = cx.build_request(method::PING, Value::Null);
    let exchange = cx.try_request(request).await?;
    cx.reporter().require_authorized(&exchange)?;
    cx.check_rule(&PING, &exchange).require_result()?;
    let result = get_result(&exchange);
    let is_empty = get_members(result).all(|(key, _)| key == "_meta");
    cx.check_rule(&PING, &exchange)
        .expect_that(is_empty, "{}", format_json(result));
    Ok(())
}

/// Both rules were checked during the handshake, so this only supplies a skip reason.
async fn require_open_connection(cx: &ProbeContext) -> ProbeResult {
    cx.connection.get_close_reason().map_or(Ok(()), Err)
}

async fn check_client_capabilities(cx: &ProbeContext) -> ProbeResult {
    let secondary = cx.get_secondary().await?;
    let mut handshake = secondary.first_exchange.clone();
    if handshake.result().is_none() {
        // The attempt competed with other connections, and the server may reject any second one.
        let _guard = cx.run_state().negotiation_lock.lock().await;
        cx.open_connection(json!({}))
            .await?
            .close_connection()
            .await;
        let other = cx
            .create_connection(secondary.cx.capabilities().clone())
            .await?;
        handshake = other.send_handshake().await?;
        other.close_connection().await;
        cx.reporter().require_readable(&handshake)?;
    }
    cx.check_rule(&UNKNOWN_CAPABILITIES, &handshake)
        .require_result()?;

    let is_early_request = |entry: &&MessageEntry| {
        let method = entry.method().filter(|method| *method != method::PING);
        entry.message.get("id").is_some() && method.is_some()
    };
    if let Some(early) = secondary.early_messages.iter().find(is_early_request) {
        let expected = "no request before `notifications/initialized`";
        cx.check_rule(&NO_EARLY_REQUESTS, early)
            .record_failure(expected, early.method().unwrap_or_default());
    } else {
        let reason = "the server did not respond to a ping before `notifications/initialized`";
        require_that(secondary.is_early_ping_answered, reason)?;
        cx.reporter().record_pass(&NO_EARLY_REQUESTS);
    }
    Ok(())
}

async fn check_version_negotiation(cx: &ProbeContext) -> ProbeResult {
    if cx.transport() == Transport::Stdio {
        // Its process may provide the counter-offer.
        let _ = cx.get_secondary().await;
    }
    let handshake = get_version_offer(cx, FUTURE_VERSION).await?;
    cx.reporter().require_readable(&handshake)?;
    let Some(version) = get_offered_version(&handshake) else {
        return check_version_rejection(cx, &handshake).await;
    };
    cx.reporter().record_pass(&ALTERNATIVE_VERSION);
    let evidence = handshake.select_part("/result/protocolVersion");
    let assertion = cx.check_rule(&UNKNOWN_VERSION, &evidence);
    assertion.require_that(version != FUTURE_VERSION, "a supported version", version)?;

    // The server must support every version that it counter-offers.
    let exchanges = cx.run_state().version_offers.lock().clone();
    let offers = BTreeSet::from_iter(exchanges.values().filter_map(get_offered_version));
    // A newer revision is outside this run, unless it has been tried.
    let is_relevant =
        |version: &&&str| exchanges.contains_key(**version) || **version < cx.revision().as_str();
    for version in offers.iter().filter(is_relevant) {
        let repeated = get_version_offer(cx, version).await?;
        if let Some(second) = get_offered_version(&repeated) {
            let part = repeated.select_part("/result/protocolVersion");
            cx.check_rule(&SAME_VERSION, part)
                .expect_that(second == *version, version, second);
        }
    }
    cx.require_not_failed(&SAME_VERSION)?;
    let revisions = offers.into_iter().filter_map(Revision::from_name);
    let latest = revisions.filter(|revision| revision.has_handshake()).max();
    if let (Some(latest), Some(version)) = (latest, Revision::from_name(version)) {
        cx.check_rule(&LATEST_VERSION, &evidence)
            .expect_that(version >= latest, latest, version);
    }
    Ok(())
}

/// The specification's prose requires a counter-offer and its example shows an error, so both pass.
async fn check_version_rejection(cx: &ProbeContext, handshake: &Exchange) -> ProbeResult {
    let has_result = handshake.result().is_some();
    require_that(!has_result, "the result of initialize names no version")?;
    let expected = "a supported version, or an error";
    let assertion = cx.check_rule(&UNKNOWN_VERSION, handshake);
    if assertion.expect_response(handshake.error().is_some(), expected) {
        let error_text = handshake.error().map(Value::to_string).unwrap_or_default();
        let names_version = Revision::ALL
            .iter()
            .any(|revision| error_text.contains(revision.as_str()));
        let expected = "a supported version, in a result or in the error";
        cx.check_rule(&ALTERNATIVE_VERSION, handshake)
            .expect_response(names_version, expected);
    }
    Err(Skip::new("the server makes no counter-offer"))
}
