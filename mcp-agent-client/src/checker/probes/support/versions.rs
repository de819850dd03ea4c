//! Queries the versions that the server accepts in `initialize`.

use crate::checker::context::state::RevisionScope;
use crate::checker::probes::prelude::*;

pub(crate) use crate::checker::context::secondary::FUTURE_VERSION;

/// Returns the server's response to `initialize` for `version`, which is cached for the run.
pub(crate) async fn get_version_offer(cx: &ProbeContext, version: &str) -> Result<Exchange, Skip> {
    let offers = &cx.run_state().version_offers;
    let get_cached = || offers.lock().get(version).cloned();
    if let Some(handshake) = get_cached() {
        return Ok(handshake);
    }
    let _guard = cx.run_state().negotiation_lock.lock().await;
    if let Some(handshake) = get_cached() {
        return Ok(handshake);
    }
    let mut handshake = send_version_request(cx, version).await?;
    let version_codes = [code::INVALID_PARAMS, code::UNSUPPORTED_PROTOCOL_VERSION];
    if version == FUTURE_VERSION
        && handshake.result().is_none()
        && !handshake.has_error_code(&version_codes)
    {
        // The attempt competed with other connections, and the server may reject any second one.
        cx.open_connection(json!({}))
            .await?
            .close_connection()
            .await;
        handshake = send_version_request(cx, version).await?;
    }
    offers.lock().insert(version.into(), handshake.clone());
    Ok(handshake)
}

async fn send_version_request(cx: &ProbeContext, version: &str) -> Result<Exchange, Skip> {
    // A scope of its own keeps this exchange out of the revision's verdicts.
    let revision = Revision::LATEST_WITH_HANDSHAKE;
    let scope = RevisionScope::new(&cx.scope.run, revision, cx.transport(), &cx.scope.timeouts);
    let other = ProbeContext::connect_transport(&scope, json!({})).await;
    let other = other.map_err(|error| Skip::new(error.message()))?;
    let handshake = other.open_session(other.build_initialize(version)).await;
    other.close_connection().await;
    handshake
}

pub(crate) fn get_offered_version(handshake: &Exchange) -> Option<&str> {
    handshake.result()?["protocolVersion"].as_str()
}

/// Whether the server also accepts `initialize`.
pub(crate) async fn has_handshake(cx: &ProbeContext) -> Result<bool, Skip> {
    let newest = get_version_offer(cx, Revision::LATEST_WITH_HANDSHAKE.as_str()).await?;
    cx.reporter().require_readable(&newest)?;
    let offers = cx.run_state().version_offers.lock();
    Ok(offers.values().any(|offer| offer.result().is_some()))
}

pub(crate) async fn require_no_handshake(cx: &ProbeContext) -> ProbeResult {
    let reason = "the server also supports handshake revisions";
    require_that(!has_handshake(cx).await?, reason)
}
