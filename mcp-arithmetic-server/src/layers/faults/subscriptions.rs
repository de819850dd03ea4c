//! Faults that violate the rules on subscriptions.

use shared_protocol::conformance::rules::subscriptions::*;

use super::support::*;

const SUBSCRIPTION_ID: &str = "/_meta/io.modelcontextprotocol~1subscriptionId";
const SUBSCRIBE_METHODS: [Method; 2] = [Method::RESOURCES_SUBSCRIBE, Method::SUBSCRIPTIONS_LISTEN];
const ACKNOWLEDGED: Method = Method::SUBSCRIPTIONS_ACKNOWLEDGED;

pub(super) fn create_faults() -> Vec<Layer> {
    vec![
        create_fixture_fault(&SERVED, SUBSCRIBE_METHODS)
            .description("Declares subscriptions but does not implement them")
            .on_request(reject_unknown_method),
        create_fixture_fault(&ONLY_REQUESTED, SUBSCRIBE_METHODS)
            .description("Sends updates for a resource without a subscription")
            .on_message(|call, message| {
                let is_acknowledgment = message["method"] == method::SUBSCRIPTIONS_ACKNOWLEDGED;
                if is_acknowledgment || call.has_feature(Revision::has_sessions) {
                    call.append_message(create_update(call, "test://unwatched"))
                }
            }),
        create_fixture_fault(&ACKNOWLEDGED_FIRST, ANY_METHOD)
            .description("Sends an update before the acknowledgment")
            .on_params(ACKNOWLEDGED, |call, params| {
                if let Some(uri) = params["notifications"]["resourceSubscriptions"][0].as_str() {
                    call.send_message(create_update(call, uri))
                }
            }),
        create_fixture_fault(&ACKNOWLEDGES_SUBSET, ANY_METHOD)
            .description("Acknowledges notifications that were not requested")
            .on_params(ACKNOWLEDGED, |_, params| {
                params.set("/notifications/promptsListChanged", true)
            }),
        create_fixture_fault(&ID_PRESENT, ANY_METHOD)
            .description("Omits the subscription id")
            .on_params(ACKNOWLEDGED, |_, params| params.remove(SUBSCRIPTION_ID)),
        create_fixture_fault(&GRACEFUL_CLOSURE, ANY_METHOD)
            .description("Closes a subscription stream after the acknowledgment")
            .on_params(ACKNOWLEDGED, |call, _| call.close_stream()),
    ]
}

fn create_update(call: &Call, uri: &str) -> Value {
    let mut params = json!({"uri": uri});
    if call.has_feature(Revision::has_subscriptions_listen) {
        params.set(SUBSCRIPTION_ID, call.id().clone());
    }
    create_notification(method::RESOURCE_UPDATED, params)
}
