//! Probes of discovery, and of the metadata that every stateless request carries.

use futures_util::future::try_join_all;
use shared_protocol::conformance::rules::jsonrpc::UNKNOWN_METHOD;
use shared_protocol::conformance::rules::stateless::*;

use super::prelude::*;
use super::support::*;

pub(super) static PROBES: &[Probe] = &[
    probe!(check_discovery: DISCOVER, VERSIONS),
    probe!(check_request_without_discovery: NO_PRIOR_REQUEST),
    probe!(check_optional_client_info: CLIENT_INFO_OPTIONAL),
    probe!(check_unsupported_version: UNSUPPORTED_VERSION),
    probe!(check_removed_methods: REMOVED_METHODS),
    probe!(check_missing_meta: META_REQUIRED),
    probe!(check_initialize_rejection: INITIALIZE_REJECTION),
];

pub(crate) fn build_unknown_version_request(cx: &ProbeContext, method: &str) -> ClientRequest {
    build_versioned_request(cx, method, FUTURE_VERSION)
}

/// Builds a request with `version` in both `_meta` and the version header.
fn build_versioned_request(cx: &ProbeContext, method: &str, version: &str) -> ClientRequest {
    let params = json!({"_meta": {meta_key::PROTOCOL_VERSION: version}});
    let request = cx.build_request(method, params).nonconforming();
    request.header(headers::PROTOCOL_VERSION, version)
}

async fn check_discovery(cx: &ProbeContext) -> ProbeResult {
    cx.check_rule(&DISCOVER, cx.handshake()).require_result()?;
    let listed = get_result(cx.handshake())["supportedVersions"].as_array();
    let listed = listed.ok_or_else(|| Skip::new("supportedVersions is not a list"))?;
    let evidence = cx.handshake().select_part("/result/supportedVersions");
    let is_listed = listed.contains(&json!(cx.revision()));
    let expected = format!("a list with {}", cx.revision());
    let assertion = cx.check_rule(&VERSIONS, &evidence);
    assertion.expect_that(
        is_listed,
        expected,
        format_json(&get_result(cx.handshake())["supportedVersions"]),
    );

    let published = listed.iter().map(get_text).filter_map(Revision::from_name);
    // Over stdio, each revision that this run has not tried would be another process start.
    let is_checked = |revision: &Revision| {
        let is_tried = cx
            .run_state()
            .version_offers
            .lock()
            .contains_key(revision.as_str());
        is_tried
            || cx.transport() != Transport::Stdio
            || *revision == Revision::LATEST_WITH_HANDSHAKE
    };
    for revision in Vec::from_iter(
        published
            .filter(|revision| revision.has_handshake())
            .filter(is_checked),
    ) {
        let handshake = get_version_offer(cx, revision.as_str()).await?;
        cx.reporter().require_readable(&handshake)?;
        let version = get_offered_version(&handshake).unwrap_or(revision.as_str());
        let is_served = handshake.result().is_some() && version == revision.as_str();
        // A second process may fail to start, and a revision may be served only through `_meta`.
        if !is_served
            && handshake.is_complete()
            && discover_in_revision(cx, revision).await?.is_rejected()
        {
            let actual = format!("{revision} is in `supportedVersions` but is rejected");
            cx.check_rule(&VERSIONS, &handshake)
                .record_failure("support for each listed revision", actual);
        }
    }
    Ok(())
}

async fn discover_in_revision(cx: &ProbeContext, revision: Revision) -> Result<Exchange, Skip> {
    let request = build_versioned_request(cx, method::DISCOVER, revision.as_str());
    cx.try_request(request).await
}

async fn check_request_without_discovery(cx: &ProbeContext) -> ProbeResult {
    let list = find_served_list_method(cx).await?;
    let list = list.ok_or_else(|| Skip::new("the server serves no list method"))?;
    let secondary = cx.get_secondary().await?;
    let mut exchange = secondary.first_exchange.clone();
    if !exchange.is_answered() {
        // Control: the server may reject any second process, or be slow to start.
        cx.open_connection(json!({}))
            .await?
            .close_connection()
            .await;
        let other = cx.create_connection(json!({})).await?;
        exchange = other
            .send_first_request(other.build_request(list, Value::Null))
            .await?;
    }
    cx.reporter().require_readable(&exchange)?;
    cx.check_rule(&NO_PRIOR_REQUEST, &exchange).require_result()
}

async fn check_optional_client_info(cx: &ProbeContext) -> ProbeResult {
    cx.require_noop_served().await?;
    let request = remove_meta_key(cx.build_noop(), meta_key::CLIENT_INFO);
    let exchange = cx.try_request(request).await?;
    cx.check_rule(&CLIENT_INFO_OPTIONAL, &exchange)
        .require_result()
}

async fn check_unsupported_version(cx: &ProbeContext) -> ProbeResult {
    let methods = list_probe_methods(cx).await?.into_iter();
    let requests = methods.map(|method| cx.try_request(build_unknown_version_request(cx, method)));
    for exchange in try_join_all(requests).await? {
        let assertion = cx.check_rule(&UNSUPPORTED_VERSION, &exchange);
        if !assertion.expect_error(&[code::UNSUPPORTED_PROTOCOL_VERSION]) {
            break;
        }
        let data = &exchange.error().unwrap_or(&Value::Null)["data"];
        let supported = get_elements(&data["supported"]);
        let is_valid = data["requested"] == FUTURE_VERSION
            && supported.contains(&json!(cx.revision()))
            && supported.iter().all(Value::is_string);
        let revision = cx.revision();
        let expected =
            format!(r#"{{"supported": ["{revision}", …], "requested": "{FUTURE_VERSION}"}}"#);
        cx.check_rule(&UNSUPPORTED_VERSION, exchange.select_part("/error/data"))
            .expect_that(is_valid, expected, format_json(data));
    }
    Ok(())
}

async fn check_removed_methods(cx: &ProbeContext) -> ProbeResult {
    let uri = "example:///unknown";
    let removed = [
        (method::PING, json!({})),
        (method::SET_LOG_LEVEL, json!({"level": "info"})),
        (method::RESOURCES_UNSUBSCRIBE, json!({"uri": uri})),
    ];
    cx.require_not_failed(&UNKNOWN_METHOD)?;
    cx.require_noop_served().await?;
    let requests = removed
        .map(|(method, params)| cx.try_request(cx.build_request(method, params).nonconforming()));
    for exchange in try_join_all(requests).await? {
        let expected = format!("an error for {}", exchange.sent.method());
        cx.check_rule(&REMOVED_METHODS, &exchange)
            .require_response(exchange.is_rejected(), &expected)?;
    }
    Ok(())
}

async fn check_missing_meta(cx: &ProbeContext) -> ProbeResult {
    let (has_handshake, is_http) = (has_handshake(cx).await?, cx.transport() == Transport::Http);
    let mut cases = Vec::new();
    for method in list_probe_methods(cx).await? {
        let build_request = || cx.build_request(method, Value::Null).nonconforming();
        let codes = &[code::INVALID_PARAMS, code::HEADER_MISMATCH];
        cases.push((
            remove_meta_key(build_request(), meta_key::CLIENT_CAPABILITIES),
            &codes[..1],
        ));

        // Over stdio, a request without a version may belong to a handshake revision.
        if has_handshake && !is_http {
            continue;
        }
        let mut without_params = build_request();
        without_params.message["params"] = json!({});
        let without_version = remove_meta_key(build_request(), meta_key::PROTOCOL_VERSION);
        // The version header then matches nothing, which is also an error.
        let codes = &codes[..1 + usize::from(is_http)];
        cases.extend([(without_version, codes), (without_params, codes)]);
    }
    let (requests, codes): (Vec<_>, Vec<_>) = cases.into_iter().unzip();
    let exchanges =
        try_join_all(requests.into_iter().map(|request| cx.try_request(request))).await?;
    for (exchange, codes) in exchanges.iter().zip(codes) {
        let is_valid = cx.check_rule(&META_REQUIRED, exchange).expect_error(codes)
            && (!is_http || cx.check_rule(&META_REQUIRED, exchange).expect_status(400));
        if !is_valid {
            break;
        }
    }
    Ok(())
}

async fn check_initialize_rejection(cx: &ProbeContext) -> ProbeResult {
    require_no_handshake(cx).await?;
    let handshake = get_version_offer(cx, Revision::LATEST_WITH_HANDSHAKE.as_str()).await?;
    require_that(
        handshake.is_rejected(),
        "the server did not respond to initialize",
    )?;
    let body = String::from_utf8_lossy(&handshake.body);
    let error_text = handshake.error().map_or(body.into(), Value::to_string);
    let expected = format!("an error that names {}", cx.revision());
    cx.check_rule(&INITIALIZE_REJECTION, &handshake)
        .expect_response(error_text.contains(cx.revision().as_str()), expected);
    Ok(())
}

/// Returns `server/discover` and a list method, which servers often validate in separate code.
async fn list_probe_methods(cx: &ProbeContext) -> Result<Vec<&'static str>, Skip> {
    let list = find_served_list_method(cx).await?;
    Ok([method::DISCOVER].into_iter().chain(list).collect())
}

fn remove_meta_key(mut request: ClientRequest, key: &str) -> ClientRequest {
    replace_member(&mut request.message, &["params", "_meta", key], None);
    request
}
