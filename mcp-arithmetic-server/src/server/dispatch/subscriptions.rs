//! Change notifications, delivered through a session or a
//! [subscription](https://modelcontextprotocol.io/specification/2026-07-28/basic/patterns/subscriptions).

use std::collections::BTreeSet;
use std::sync::Arc;

use futures_util::future::join;
use futures_util::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use serde_json::json;
use shared_protocol::RawJson;
use shared_protocol::jsonrpc::{ErrorObject, RequestId};
use shared_protocol::mcp::{
    Empty, ListenParams, ResultType, ServerMeta, TASKS_EXTENSION, WithMeta, method,
};
use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::RecvError;

use super::dispatcher::DispatchResult;
use super::request::RoutedRequest;
use crate::server::catalog::Features;
use crate::server::event::{Event, EventStream};
use crate::server::heads::create_result_head;
use crate::server::session::Session;
use crate::server::state::Change;
use crate::{HandlerContext, Server};

/// The maximum total size of the subscribed URIs of one session or subscription.
const MAX_URI_BYTES: usize = 16 << 10;
const MAX_TASK_IDS: usize = 256;

impl Server {
    /// Returns the change notifications of an initialized `session`, until it closes.
    pub(crate) fn subscribe_to_changes(&self, session: Arc<Session>) -> Option<EventStream> {
        let is_enabled = self.config().announces_changes;
        let changes = is_enabled.then(|| self.0.changes.subscribe())?;
        let closed = session.closing.clone().cancelled_owned();
        let matching = stream::unfold((changes, session, self.clone()), async |mut state| {
            let (changes, session, server) = &mut state;
            let next = receive_matching(changes, || {
                let features = server.0.catalog.read().features;
                let lists = [features.tools, features.prompts, features.resources];
                list_changes(lists, &session.preferences.lock().subscriptions)
            });
            Some((stream::iter(next.await?), state))
        });
        let changes = matching.flatten().take_until(closed);
        Some(changes.map(|change| change.into_notification(None)).boxed())
    }
}

impl RoutedRequest<'_> {
    pub(super) fn update_subscription(&self, out: &mut Vec<u8>) -> DispatchResult {
        let uri = self.get_subject()?;
        match self.dispatcher.session {
            None => {}
            Some(session) if self.method == method::RESOURCES_UNSUBSCRIBE => {
                session.preferences.lock().subscriptions.remove(uri);
            }
            Some(session) => {
                self.find_resource(uri)?;
                let subscriptions = &mut session.preferences.lock().subscriptions;
                if !subscriptions.contains(uri) {
                    check_uri_size(subscriptions.iter().map(String::as_str).chain([uri]))?;
                    subscriptions.insert(uri.into());
                }
            }
        }
        self.write_result(&Empty {}, out)
    }

    pub(super) fn open_subscription(&self, features: Features) -> DispatchResult {
        let mut params: ListenParams = self.decode_params()?;
        let filter = &mut params.notifications;
        let requested_uris = filter.resource_subscriptions.iter().flatten();
        check_uri_size(requested_uris.map(String::as_str))?;
        let task_ids = self.decode_task_ids()?;
        if !self.dispatcher.can_stream {
            let reason = "subscriptions/listen requires Accept: text/event-stream";
            return Err(ErrorObject::invalid_request(reason).into());
        }

        // Reduce the filter to what the server supports; the acknowledgement echoes it.
        let is_enabled = self.state.config.announces_changes;
        let grant = |flag: &mut Option<bool>, is_supported: bool| {
            flag.take_if(|is_requested| !(*is_requested && is_supported && is_enabled));
            flag.is_some()
        };
        let lists = [
            grant(&mut filter.tools_list_changed, features.tools),
            grant(&mut filter.prompts_list_changed, features.prompts),
            grant(&mut filter.resources_list_changed, features.resources),
        ];
        let uris = &mut filter.resource_subscriptions;
        uris.take_if(|_| !(features.resources && is_enabled));
        let subscribed = list_changes(lists, &uris.iter().flatten().cloned().collect());

        let mut changes = self.state.changes.subscribe();
        let (id, closing) = (self.id.clone(), self.dispatcher.closing.clone());
        let shares_channel = self.dispatcher.headers.is_none();
        let run = async move |context: HandlerContext| {
            let mut params = json!(params);
            let (accepted_ids, mut tasks) =
                context.watch_tasks(task_ids.clone().unwrap_or_default());
            if task_ids.is_some() {
                context.require_extension(TASKS_EXTENSION)?;
                params["notifications"]["taskIds"] = accepted_ids.into();
            }
            let event = create_notification(method::SUBSCRIPTIONS_ACKNOWLEDGED, params, Some(&id));
            context.send_event(event).await;
            let forward = async {
                while let Some(next) = receive_matching(&mut changes, || subscribed.clone()).await {
                    for change in next {
                        let event = change.into_notification(Some(&id));
                        context.send_event(event).await;
                    }
                }
            };
            let forward_tasks = async {
                while let Some(task) = tasks.next().await {
                    let event = create_notification(method::TASK_UPDATED, task, Some(&id));
                    context.send_event(event).await;
                }
            };
            closing
                .run_until_cancelled(join(forward, forward_tasks))
                .await;
            if shares_channel {
                let params = json!({ "requestId": id, "reason": "the server is shutting down" });
                let event = create_notification(method::CANCELLED, params, Some(&id));
                context.send_event(event).await;
            }
            let head =
                create_result_head(context.server().config(), ResultType::Complete, Some(id));
            Ok((RawJson::from_value(&head), RawJson::from_value(&Empty {})))
        };
        self.start_call(&self.state.subscription_limiter, None, run)
    }

    /// Returns `notifications.taskIds`, which only a server with the tasks extension defines.
    fn decode_task_ids(&self) -> Result<Option<Vec<String>>, ErrorObject> {
        #[derive(Deserialize)]
        struct Params {
            notifications: Option<Filter>,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Filter {
            task_ids: Option<Vec<String>>,
        }

        if !self.state.config.extensions.contains_key(TASKS_EXTENSION) {
            return Ok(None);
        }
        let Params { notifications } = self.decode_params()?;
        match notifications.and_then(|filter| filter.task_ids) {
            Some(ids) if ids.len() > MAX_TASK_IDS => Err(ErrorObject::invalid_params(format!(
                "notifications.taskIds exceeds the limit of {MAX_TASK_IDS} ids"
            ))),
            ids => Ok(ids),
        }
    }
}

impl Change {
    fn into_notification(self, subscription: Option<&RequestId>) -> Event {
        let (method, params) = match self {
            Self::Tools => (method::TOOLS_CHANGED, json!({})),
            Self::Prompts => (method::PROMPTS_CHANGED, json!({})),
            Self::Resources => (method::RESOURCES_CHANGED, json!({})),
            Self::Contents(uri) => (method::RESOURCE_UPDATED, json!({ "uri": uri })),
        };
        create_notification(method, params, subscription)
    }
}

/// Returns the changes that a client subscribed to. `lists` selects tools, prompts and resources.
fn list_changes(lists: [bool; 3], uris: &BTreeSet<String>) -> Vec<Change> {
    let all_lists = [Change::Tools, Change::Prompts, Change::Resources];
    (all_lists.into_iter().zip(lists))
        .filter_map(|(change, is_selected)| is_selected.then_some(change))
        .chain(uris.iter().cloned().map(Change::Contents))
        .collect()
}

/// Waits for the next change, and returns it if the client subscribed to it. A lagging receiver
/// gets every change that it subscribed to.
async fn receive_matching(
    changes: &mut Receiver<Change>,
    get_subscribed: impl FnOnce() -> Vec<Change>,
) -> Option<Vec<Change>> {
    let received = match changes.recv().await {
        Ok(change) => Some(change),
        Err(RecvError::Lagged(_)) => None,
        Err(RecvError::Closed) => return None,
    };
    let mut subscribed = get_subscribed();
    subscribed.retain(|change| received.as_ref().is_none_or(|received| received == change));
    Some(subscribed)
}

fn create_notification(
    method: &str,
    params: impl Serialize,
    subscription: Option<&RequestId>,
) -> Event {
    let meta = subscription.map(|id| ServerMeta {
        server_info: None,
        subscription_id: Some(id.clone()),
    });
    Event::notification(method, WithMeta { params, meta })
}

fn check_uri_size<'a>(uris: impl Iterator<Item = &'a str>) -> Result<(), ErrorObject> {
    match uris.map(|uri| uri.len().max(16)).sum::<usize>() {
        ..=MAX_URI_BYTES => Ok(()),
        _ => Err(ErrorObject::invalid_params(
            "the subscribed URIs exceed the size limit of 16 KiB",
        )),
    }
}
