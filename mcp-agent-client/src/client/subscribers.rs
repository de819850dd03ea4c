//! Routes change notifications to the active subscriptions.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use serde_json::{Value, value::RawValue};
use shared_protocol::jsonrpc::decode_params;
use shared_protocol::mcp::{SubscriptionFilter, meta_key, method};
use tokio::sync::{broadcast, oneshot};
use tokio_util::sync::CancellationToken;

use super::{cache::Cache, incoming::parse_request_id};

/// A change that the server reported.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Change {
    /// The tool list changed.
    Tools,
    /// The prompt list changed.
    Prompts,
    /// The resource list changed.
    Resources,
    /// The resource with this URI was updated.
    Resource(String),
    /// Changes may have been missed after a disconnect or a queue overflow. Refresh all state.
    Unknown,
}

#[derive(Default)]
pub(super) struct Subscribers {
    /// Invalidated on every change.
    pub cache: Arc<Cache>,
    entries: Mutex<Vec<Weak<Subscriber>>>,
}

pub(super) struct Subscriber {
    pub filter: SubscriptionFilter,
    pub changes: broadcast::Sender<Change>,
    /// The id of the current `subscriptions/listen` request.
    pub request_id: AtomicU64,
    pub acknowledged: Mutex<Option<oneshot::Sender<SubscriptionFilter>>>,
    pub cancellation: Mutex<CancellationToken>,
}

impl Subscribers {
    pub(super) fn add_subscriber(&self, subscriber: &Arc<Subscriber>) {
        self.entries.lock().push(Arc::downgrade(subscriber));
    }

    pub(super) fn is_subscribed(&self, uri: &String) -> bool {
        self.list_live()
            .iter()
            .any(|subscriber| subscriber.get_uris().contains(uri))
    }

    pub(super) fn handle_notification(&self, name: &str, params: Option<&RawValue>) {
        let params: Value = decode_params(params).unwrap_or_default();
        let change = match (name, params["uri"].as_str()) {
            (method::TOOLS_CHANGED, _) => Some(Change::Tools),
            (method::PROMPTS_CHANGED, _) => Some(Change::Prompts),
            (method::RESOURCES_CHANGED, _) => Some(Change::Resources),
            (method::RESOURCE_UPDATED, Some(uri)) => Some(Change::Resource(uri.to_owned())),
            _ => None,
        };
        if change.is_some() {
            self.cache.invalidate();
        }
        let recipient_id = match name {
            method::CANCELLED => &params["requestId"],
            _ => &params["_meta"][meta_key::SUBSCRIPTION_ID],
        };
        let recipient_id = parse_request_id(&recipient_id.to_string());
        for subscriber in self.list_live() {
            let is_recipient =
                recipient_id.map(|id| id == subscriber.request_id.load(Ordering::Relaxed));
            match (name, &change, is_recipient) {
                (method::SUBSCRIPTIONS_ACKNOWLEDGED, _, Some(true) | None) => {
                    let accepted = serde_json::from_value(params["notifications"].clone());
                    if let Some(waiter) = subscriber.acknowledged.lock().take() {
                        let _ = waiter.send(accepted.unwrap_or_default());
                    }
                }
                (method::CANCELLED, _, Some(true)) => subscriber.cancellation.lock().cancel(),
                (_, Some(change), _)
                    if is_recipient.unwrap_or_else(|| subscriber.is_subscribed_to(change)) =>
                {
                    let _ = subscriber.changes.send(change.clone());
                }
                _ => {}
            }
        }
    }

    pub(super) fn report_gap(&self) {
        self.cache.invalidate();
        for subscriber in self.list_live() {
            let _ = subscriber.changes.send(Change::Unknown);
        }
    }

    fn list_live(&self) -> Vec<Arc<Subscriber>> {
        let mut subscribers = self.entries.lock();
        subscribers.retain(|subscriber| subscriber.strong_count() > 0);
        subscribers.iter().filter_map(Weak::upgrade).collect()
    }
}

impl Subscriber {
    pub(super) fn get_uris(&self) -> &[String] {
        let uris = &self.filter.resource_subscriptions;
        uris.as_deref().unwrap_or_default()
    }

    fn is_subscribed_to(&self, change: &Change) -> bool {
        match change {
            Change::Tools => self.filter.tools_list_changed == Some(true),
            Change::Prompts => self.filter.prompts_list_changed == Some(true),
            Change::Resources => self.filter.resources_list_changed == Some(true),
            // An update may identify a sub-resource of the subscribed URI.
            Change::Resource(uri) => self.get_uris().iter().any(|root| uri.starts_with(root)),
            Change::Unknown => true,
        }
    }
}
