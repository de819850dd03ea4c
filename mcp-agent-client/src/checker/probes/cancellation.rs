//! Probes of cancellations that the server receives.

use shared_protocol::conformance::rules::cancellation::*;
use shared_protocol::conformance::rules::jsonrpc::{REQUEST_IDS, RESPONSE_ID};

use super::prelude::*;

pub(super) static PROBES: &[Probe] = &[probe!(check_invalid_cancellations: INVALID_IGNORED)];

async fn check_invalid_cancellations(cx: &ProbeContext) -> ProbeResult {
    cx.require_noop_served().await?;
    // The last request has a string id.
    cx.require_not_failed(&REQUEST_IDS)?;
    cx.require_not_failed(&RESPONSE_ID)?;
    let completed_id = cx.connection.read_state(|decoder| {
        let mut exchanges = decoder.transcript.exchanges.iter();
        let noop = exchanges.find(|exchange| {
            exchange.sent.method() == cx.get_noop_method() && exchange.result().is_some()
        });
        noop.map(|noop| noop.request()["id"].clone())
    });
    let ids = [json!(UNKNOWN_NAME), json!({"not": "an id"})]
        .into_iter()
        .chain(completed_id);
    let notifications = ids.map(|id| {
        let params = json!({"requestId": id});
        let notification = ClientRequest::from_call(cx.revision(), None, method::CANCELLED, params);
        notification
            .nonconforming()
            .with_outage_rule(&INVALID_IGNORED)
    });
    cx.try_requests(notifications).await?;
    let exchange = cx
        .try_request(cx.build_noop().id(json!(UNKNOWN_NAME)))
        .await?;
    cx.check_rule(&INVALID_IGNORED, &exchange).require_result()
}
