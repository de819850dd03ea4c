//! Change notifications, through [`subscriptions/listen`] or its equivalents in older revisions.
//!
//! [`subscriptions/listen`]: https://modelcontextprotocol.io/specification/2026-07-28/basic/patterns/subscriptions

use std::sync::atomic::{AtomicU64, Ordering};
use std::{sync::Arc, time::Duration};

use backon::{ExponentialBuilder, Retryable};
use futures_util::{FutureExt, future::BoxFuture};
use parking_lot::Mutex;
use serde_json::{json, value::RawValue};
use shared_protocol::mcp::{ListCapability, SubscriptionFilter, method};
use tokio::sync::{broadcast, oneshot};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::subscribers::{Change, Subscriber};
use super::{Client, Error, outgoing::Call, session::Session};
use super::{connection::RetryClass, context::create_timeout_error};

const CHANGE_QUEUE_CAPACITY: usize = 256;
const RENEWAL_DELAY: Duration = Duration::from_millis(250);

/// A stream of changes that survives session expiry and server restarts. Dropping it unsubscribes.
pub struct Subscription {
    accepted: SubscriptionFilter,
    changes: broadcast::Receiver<Change>,
    _unsubscribe: DropGuard,
}

// A subscribed URI may contain credentials.
crate::text::impl_opaque_debug!(Subscription);

/// The accepted filter, and a future that completes when the subscription is lost.
type ActiveSubscription = (SubscriptionFilter, BoxFuture<'static, ()>);

impl Subscription {
    /// The subset of the filter that the server accepted.
    pub fn accepted(&self) -> &SubscriptionFilter {
        &self.accepted
    }

    /// Waits for the next change. Returns `None` once the client is closed. Cancel-safe.
    pub async fn next(&mut self) -> Option<Change> {
        match self.changes.recv().await {
            Ok(change) => Some(change),
            Err(broadcast::error::RecvError::Lagged(_)) => Some(Change::Unknown),
            Err(broadcast::error::RecvError::Closed) => None,
        }
    }
}

impl Client {
    /// Subscribes to changes. Returns after the server acknowledges, so no later change is missed.
    pub async fn subscribe(&self, filter: SubscriptionFilter) -> Result<Subscription, Error> {
        let context = &self.0.context;
        let (sender, changes) = broadcast::channel(CHANGE_QUEUE_CAPACITY);
        let subscriber = Arc::new(Subscriber {
            filter,
            changes: sender,
            request_id: AtomicU64::new(0),
            acknowledged: Mutex::default(),
            cancellation: Mutex::default(),
        });
        context.subscribers.add_subscriber(&subscriber);
        let outcome = self.establish_subscription(&subscriber).await;
        let (accepted, disconnection) =
            outcome.map_err(|error| context.add_location(error, "subscribe"))?;

        let (client, cancellation) = (self.clone(), context.closed.child_token());
        let unsubscribe = cancellation.clone().drop_guard();
        tokio::spawn(async move {
            let renewing = client.renew_subscription(&subscriber, disconnection);
            cancellation.run_until_cancelled(renewing).await;
            let uris = subscriber.get_uris().to_vec();
            drop(subscriber);
            client.unsubscribe_resources(uris).await;
        });
        Ok(Subscription {
            accepted,
            changes,
            _unsubscribe: unsubscribe,
        })
    }

    async fn renew_subscription(
        &self,
        subscriber: &Subscriber,
        mut disconnection: BoxFuture<'static, ()>,
    ) {
        let backoff = ExponentialBuilder::new()
            .with_min_delay(RENEWAL_DELAY)
            .with_jitter()
            .without_max_times();
        loop {
            disconnection.await;
            tokio::time::sleep(RENEWAL_DELAY).await;
            let establish = || self.establish_subscription(subscriber);
            let Ok((_, renewed)) = establish.retry(backoff).await else {
                return;
            };
            disconnection = renewed;
            self.0.context.cache.invalidate();
            let _ = subscriber.changes.send(Change::Unknown);
        }
    }

    async fn establish_subscription(
        &self,
        subscriber: &Subscriber,
    ) -> Result<ActiveSubscription, Error> {
        let session = self.get_session().await?;
        if session.server.revision.has_subscriptions_listen() {
            self.subscribe_with_listen(session, subscriber).await
        } else {
            self.subscribe_in_session(session, subscriber).await
        }
    }

    async fn subscribe_with_listen(
        &self,
        session: Arc<Session>,
        subscriber: &Subscriber,
    ) -> Result<ActiveSubscription, Error> {
        let context = &self.0.context;
        let (id, cancellation) = (context.allocate_id(), CancellationToken::new());
        let (acknowledge, acknowledged) = oneshot::channel();
        subscriber.request_id.store(id, Ordering::Relaxed);
        *subscriber.acknowledged.lock() = Some(acknowledge);
        *subscriber.cancellation.lock() = cancellation.clone();
        let params = format!(r#""notifications":{}"#, json!(subscriber.filter));
        let mut listening = async move {
            let call = Call::new(method::SUBSCRIPTIONS_LISTEN, &params);
            let outcome = session.send_request::<Box<RawValue>>(id, &call).await;
            let failure = outcome.err()?;
            if failure.retry_class == RetryClass::ProtocolMismatch {
                session.connection.closed.cancel();
            }
            Some(failure.error)
        }
        .boxed();
        let limit = context.options.timeout;
        let waiting = context.clock.run_with_timeout(limit, async {
            tokio::select! {
                biased;
                Ok(accepted) = acknowledged => Ok(accepted),
                error = &mut listening => Err(error.unwrap_or_else(|| {
                    Error::protocol("the server ended `subscriptions/listen` without acknowledging it")
                })),
            }
        });
        let outcome = waiting.await;
        let accepted = outcome.ok_or_else(|| create_timeout_error(limit, ""))??;
        let disconnection = cancellation.run_until_cancelled_owned(listening);
        Ok((accepted, disconnection.map(drop).boxed()))
    }

    async fn subscribe_in_session(
        &self,
        session: Arc<Session>,
        subscriber: &Subscriber,
    ) -> Result<ActiveSubscription, Error> {
        let disconnection = session.connection.closed.clone().cancelled_owned().boxed();
        if !session.ensure_get_stream().await {
            return Ok((SubscriptionFilter::default(), disconnection));
        }
        let (requested, offered) = (&subscriber.filter, &session.server.capabilities);
        let intersect = |requested: Option<bool>, offered: Option<bool>| {
            (requested == Some(true) && offered == Some(true)).then_some(true)
        };
        let get_list_changed = |list: &Option<ListCapability>| list.as_ref()?.list_changed;
        let tools = get_list_changed(&offered.tools);
        let prompts = get_list_changed(&offered.prompts);
        let capability = offered.resources.clone().unwrap_or_default();
        let resources = capability.list_changed;
        let uris = requested.resource_subscriptions.clone();
        let uris = uris.filter(|_| capability.subscribe == Some(true));
        for uri in uris.iter().flatten() {
            self.send_uri(method::RESOURCES_SUBSCRIBE, uri).await?;
        }
        let accepted = SubscriptionFilter {
            tools_list_changed: intersect(requested.tools_list_changed, tools),
            prompts_list_changed: intersect(requested.prompts_list_changed, prompts),
            resources_list_changed: intersect(requested.resources_list_changed, resources),
            resource_subscriptions: uris,
        };
        Ok((accepted, disconnection))
    }

    async fn unsubscribe_resources(&self, uris: Vec<String>) {
        let (context, server) = (&self.0.context, self.server());
        let resources = server.capabilities.resources.as_ref();
        if server.revision.has_subscriptions_listen()
            || resources.and_then(|resources| resources.subscribe) != Some(true)
            || context.closed.is_cancelled()
        {
            return;
        }
        for uri in uris {
            if !context.subscribers.is_subscribed(&uri) {
                let _ = self.send_uri(method::RESOURCES_UNSUBSCRIBE, &uri).await;
            }
        }
    }
}
