//! Correlates backend messages with requests on stdio and HTTP+SSE, where all share one stream.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use serde_json::Value;
use shared_protocol::mcp::{meta_key, method};
use shared_protocol::sse::Event;
use shared_protocol::{Transport, headers};

use super::call::Call;
use super::exchange::{Action, Exchange};
use super::output::{Step, StepSender, Termination};
use super::response::Framing;
use super::stack::Stack;
use crate::layers::document::{JsonDocument, JsonNode};
use crate::layers::edit::JsonExt;
use crate::layers::request::{ClientRequest, is_response};

/// Above this many pending requests the oldest is evicted, and its response is relayed uncorrelated.
const MAX_PENDING_REQUESTS: usize = 4096;

pub(super) type SharedExchange = Arc<Mutex<Exchange>>;

pub(super) struct Channel {
    pub stack: Arc<Stack>,
    pub sender: StepSender,
    transport: Transport,
    framing: Framing,
    session: String,
    pending: Mutex<VecDeque<SharedExchange>>,
}

impl Channel {
    pub(super) fn new(
        stack: Arc<Stack>,
        transport: Transport,
        session: String,
        sender: StepSender,
    ) -> Self {
        let framing = match transport {
            Transport::Stdio => Framing::Line,
            _ => Framing::Event,
        };
        stack.register_stream(&sender, framing, Some(&session));
        Self {
            stack,
            sender,
            transport,
            framing,
            session,
            pending: Mutex::default(),
        }
    }

    /// Creates an exchange for `body` in the channel's session.
    pub(super) fn create_exchange(&self, body: Bytes) -> Exchange {
        let request = ClientRequest::new(self.transport, Some(self.session.clone()), body);
        let mut call = Call::new(request);
        call.framing = self.framing;
        Exchange::new(self.stack.clone(), call)
    }

    /// Performs `action`. Returns the body for the backend if the request is to be forwarded.
    pub(super) async fn perform_action(
        &self,
        exchange: &SharedExchange,
        action: Action,
    ) -> Option<Bytes> {
        let (steps, forwarded) = self.plan_steps(exchange, action);
        self.send_steps(steps).await;
        forwarded
    }

    /// Relays one message from the backend through the exchange to which it belongs.
    pub(super) async fn relay_event(&self, event: Event) {
        let message = JsonDocument::new(event.data.clone().unwrap_or_default());
        let steps = match self.find_exchange(message.root()) {
            Some(exchange) => exchange.lock().relay_event(event),
            None => self.create_exchange(Bytes::new()).relay_event(event),
        };
        self.send_steps(steps).await;
    }

    /// Stops expecting a response for `exchange` on the stream.
    pub(super) fn remove_exchange(&self, exchange: &SharedExchange) {
        let mut pending = self.pending.lock();
        pending.retain(|other| !Arc::ptr_eq(other, exchange));
    }

    fn plan_steps(&self, shared: &SharedExchange, action: Action) -> (Vec<Step>, Option<Bytes>) {
        let mut exchange = shared.lock();
        exchange.call.framing = self.framing;
        let (mut events, mut forwarded) = (Vec::new(), None);
        match action {
            Action::Terminate(termination) => return (vec![Step::End(termination)], None),
            Action::Respond(response) if response.0.has_media_type(headers::JSON) => {
                events = exchange.process_message(Event::from_data(response.1));
            }
            Action::Respond(_) => {}
            Action::Forward(body) => forwarded = Some(body),
        }
        let message = exchange.call.get_forwarded_message();
        let is_notification = message["method"].is_string() && !message.contains("/id");
        let expects_response = forwarded.is_some() && !is_notification && !is_response(message);
        let cancelled_id = (forwarded.is_some() && message["method"] == method::CANCELLED)
            .then(|| message.get_or_null("/params/requestId").clone());
        if !expects_response {
            events.extend(exchange.take_added_messages());
        }
        let steps = exchange.encode_events(events);
        drop(exchange);

        let mut pending = self.pending.lock();
        if let Some(id) = cancelled_id {
            pending.retain(|other| other.lock().call.get_forwarded_message()["id"] != id);
        }
        if expects_response {
            if pending.len() == MAX_PENDING_REQUESTS {
                pending.pop_front();
            }
            pending.push_back(shared.clone());
        }
        (steps, forwarded)
    }

    /// Returns the pending exchange to which `message` belongs. A response also removes it.
    fn find_exchange(&self, message: JsonNode<'_>) -> Option<SharedExchange> {
        let mut pending = self.pending.lock();
        let find_index = |predicate: &dyn Fn(&Value) -> bool| {
            let mut exchanges = pending.iter();
            exchanges.position(|exchange| predicate(exchange.lock().call.get_forwarded_message()))
        };
        if message.is_array() || message.is_response() {
            let is_valid_id = |id: &Value| id.is_string() || id.is_i64();
            let index = match message.get("id").to_value() {
                _ if message.is_array() => find_index(&Value::is_array),
                Value::Null => find_index(&|request| !is_valid_id(&request["id"])),
                id => find_index(&|request| request["id"] == *id),
            };
            return pending.remove(index?);
        }
        let token = message.resolve_pointer("/params/progressToken");
        let subscription_id = message
            .get_path(&["params", "_meta", meta_key::SUBSCRIPTION_ID])
            .to_value();
        let index = if !token.is_null() {
            find_index(&|request| request.get_or_null("/params/_meta/progressToken") == token)
        } else if !subscription_id.is_null() {
            find_index(&|request| request["id"] == *subscription_id)
        } else {
            pending.len().checked_sub(1)
        };
        pending.get(index?).cloned()
    }

    async fn send_steps(&self, mut steps: Vec<Step>) {
        // A hung exchange must not block the shared stream.
        steps.retain(|step| !matches!(step, Step::End(Termination::Hang)));
        if !steps.is_empty() {
            // The transport detects a disconnected client separately.
            let _ = self.sender.send(steps).await;
        }
    }
}
