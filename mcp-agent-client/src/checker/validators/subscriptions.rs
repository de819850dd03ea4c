//! Validates change notifications against the declared capabilities and the subscriptions.

use std::collections::{HashMap, HashSet};

use shared_protocol::conformance::rules::capabilities::CHANGES_DECLARED;
use shared_protocol::conformance::rules::subscriptions::*;

use super::prelude::*;
use crate::checker::uri::is_within;

/// Each change notification, the capability that declares it, and the filter that requests it.
#[rustfmt::skip]
pub(crate) const CHANGES: [(&str, &str, &str); 4] = [
    (method::TOOLS_CHANGED, "tools.listChanged", "toolsListChanged"),
    (method::PROMPTS_CHANGED, "prompts.listChanged", "promptsListChanged"),
    (method::RESOURCES_CHANGED, "resources.listChanged", "resourcesListChanged"),
    (method::RESOURCE_UPDATED, "resources.subscribe", "resourceSubscriptions"),
];

pub(super) fn validate_changes(
    reporter: &Reporter,
    transcript: &DecodedTranscript,
    handshake: &Exchange,
) {
    for entry in transcript.iter_received() {
        if let Some((method, flag, _)) = find_change(entry) {
            let actual = format!("{method} without that capability");
            let is_valid = handshake.has_capability(flag);
            let assertion = reporter.check_rule(&CHANGES_DECLARED, entry);
            assertion.expect_that(is_valid, format!("`{flag}` declared"), actual);
        }
    }
    match reporter.revision.has_subscriptions_listen() {
        true => validate_subscription_streams(reporter, transcript, handshake),
        false => validate_resource_updates(reporter, transcript),
    }
}

pub(crate) fn is_subscription_notification(entry: &MessageEntry) -> bool {
    find_change(entry).is_some() || entry.method() == Some(method::SUBSCRIPTIONS_ACKNOWLEDGED)
}

fn validate_resource_updates(reporter: &Reporter, transcript: &DecodedTranscript) {
    let mut subscribed = HashSet::new();
    // Updates may be in flight, so a subscription ends with the response to the next request.
    let (mut unsubscribed, mut barriers) = (Vec::new(), HashMap::new());
    for entry in &transcript.messages {
        let (id, uri) = (
            entry.message.get("id"),
            get_text(&entry.message["params"]["uri"]),
        );
        match entry.method() {
            Some(method::RESOURCES_SUBSCRIBE) => {
                subscribed.insert(uri);
                unsubscribed.retain(|other| *other != uri);
            }
            Some(method::RESOURCE_UPDATED) => {
                let is_requested = subscribed.iter().any(|parent| is_within(uri, parent));
                let assertion = reporter.check_rule(&ONLY_REQUESTED, entry);
                assertion.expect_that(is_requested, "a subscribed resource", uri);
            }
            Some(_) if !entry.is_from_server && id.is_some() && !unsubscribed.is_empty() => {
                barriers.insert(id, std::mem::take(&mut unsubscribed));
            }
            None if entry.is_from_server => {
                for uri in barriers.remove(&id).unwrap_or_default() {
                    subscribed.remove(uri);
                }
                // The GET stream may lag behind the responses by any amount.
                if entry.request_method() == Some(method::RESOURCES_UNSUBSCRIBE)
                    && reporter.transport != Transport::Http
                    && entry.message.get("result").is_some()
                {
                    unsubscribed.extend(
                        entry
                            .request()
                            .map(|request| get_text(&request["params"]["uri"])),
                    );
                }
            }
            _ => {}
        }
    }
}

fn validate_subscription_streams(
    reporter: &Reporter,
    transcript: &DecodedTranscript,
    handshake: &Exchange,
) {
    let mut filters = HashMap::new();
    let mut started_ids = HashSet::new();
    for entry in &transcript.messages {
        if entry.method() == Some(method::SUBSCRIPTIONS_LISTEN) {
            let filter = &entry.message["params"]["notifications"];
            filters.insert(&entry.message["id"], filter);
        } else if find_change(entry).is_some_and(|(_, flag, _)| !handshake.has_capability(flag)) {
            // Already reported as undeclared.
        } else if entry.is_from_server && is_subscription_notification(entry) {
            let Some((id, filter)) = find_subscription(reporter, entry, &filters) else {
                continue;
            };
            let is_acknowledgment = find_change(entry).is_none();
            if started_ids.insert(id) {
                let actual = entry.method().unwrap_or_default();
                let assertion = reporter.check_rule(&ACKNOWLEDGED_FIRST, entry);
                assertion.expect_that(is_acknowledgment, "an acknowledgment", actual);
            }
            match is_acknowledgment {
                true => validate_acknowledgment(reporter, entry, filter),
                false => expect_requested(reporter, entry, matches_filter(filter, entry)),
            }
        } else if entry.request_method() == Some(method::SUBSCRIPTIONS_LISTEN)
            && let Some(subscription_id) =
                entry.message["result"]["_meta"].get(meta_key::SUBSCRIPTION_ID)
        {
            let id = &entry.message["id"];
            let assertion = reporter.check_rule(&ID_PRESENT, entry);
            assertion.expect_that(subscription_id == id, id, subscription_id);
        }
    }
}

/// Returns the id and filter of the subscription that a notification belongs to.
fn find_subscription<'a>(
    reporter: &Reporter,
    entry: &'a MessageEntry,
    filters: &HashMap<&'a Value, &'a Value>,
) -> Option<(&'a Value, &'a Value)> {
    let subscription_id = entry.message["params"]["_meta"].get(meta_key::SUBSCRIPTION_ID);
    // Over HTTP the stream identifies the subscription. On a shared stream only the id does.
    let request_id = entry.request().map(|request| &request["id"]);
    let id = request_id.or(subscription_id);
    let subscription = id.and_then(|id| Some((id, *filters.get(id)?)));
    let is_expected = || {
        let is_requested = filters.values().any(|filter| matches_filter(filter, entry));
        // A server that notifies without a subscription has no id to send.
        find_change(entry).is_none() || (is_requested && !reporter.has_failed(&ONLY_REQUESTED))
    };
    if subscription.is_some() || (entry.request.is_none() && is_expected()) {
        let is_valid = subscription.is_some() && subscription_id == id;
        let actual = subscription_id.map_or("none".to_owned(), format_json);
        let assertion = reporter.check_rule(&ID_PRESENT, entry);
        assertion.expect_that(is_valid, "the id of the subscription's request", actual);
    } else {
        expect_requested(reporter, entry, false);
    }
    subscription
}

fn validate_acknowledgment(reporter: &Reporter, entry: &MessageEntry, filter: &Value) {
    let granted = &entry.message["params"]["notifications"];
    let is_subset = get_members(granted).all(|(name, value)| match value {
        Value::Array(uris) => uris
            .iter()
            .all(|uri| get_elements(&filter[name]).contains(uri)),
        _ => *value != true || filter[name] == true,
    });
    let expected = format!("a subset of {filter}");
    let assertion = reporter.check_rule(&ACKNOWLEDGES_SUBSET, entry);
    assertion.expect_that(is_subset, expected, format_json(granted));
}

fn expect_requested(reporter: &Reporter, entry: &MessageEntry, is_requested: bool) {
    let expected = "only notifications that the subscription requested";
    let assertion = reporter.check_rule(&ONLY_REQUESTED, entry);
    assertion.expect_that(is_requested, expected, entry.method().unwrap_or_default());
}

/// The MUST covers notification types. An update may name a sub-resource with an unrelated URI.
fn matches_filter(filter: &Value, entry: &MessageEntry) -> bool {
    find_change(entry)
        .is_some_and(|(_, _, name)| filter[name] == true || !get_elements(&filter[name]).is_empty())
}

fn find_change(entry: &MessageEntry) -> Option<(&'static str, &'static str, &'static str)> {
    CHANGES
        .into_iter()
        .find(|(method, ..)| entry.method() == Some(method))
}
