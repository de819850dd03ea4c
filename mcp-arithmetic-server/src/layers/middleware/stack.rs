//! The layers of one endpoint, with the state that its exchanges share.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use parking_lot::Mutex;
use serde_json::Value;
use shared_protocol::Revision;
use shared_protocol::sse::Event;
use tokio::sync::{mpsc, oneshot};

use super::call::Call;
use super::layer::Layer;
use super::output::{Step, StepSender};
use super::response::Framing;
use crate::layers::builder::Layers;
use crate::layers::cache::Cache;
use crate::layers::recorder::Recorder;

const MAX_SESSIONS: usize = 100_000;

pub(super) struct LayerInstance {
    pub layer: Layer,
    pub state: Mutex<Value>,
    match_count: AtomicU64,
}

impl LayerInstance {
    /// Counts `call` if it matches the layer. Returns the count if the layer is to act on `call`.
    pub(super) fn count_match(&self, call: &Call) -> Option<u64> {
        if !self.layer.is_applicable(call) {
            return None;
        }
        let count = self.match_count.fetch_add(1, Ordering::Relaxed) + 1;
        let selected = self.layer.only_match.map_or(count, u64::from);
        (selected == count).then_some(count)
    }
}

#[derive(Default)]
pub(super) struct Stack {
    pub instances: Vec<LayerInstance>,
    pub recorder: Option<Recorder>,
    pub has_crashed: AtomicBool,
    /// The negotiated revision by session id.
    pub sessions: Mutex<Cache<String, Revision, MAX_SESSIONS>>,
    /// The pings that layers have sent and are waiting for, by id.
    pub pending_pings: Mutex<HashMap<String, oneshot::Sender<()>>>,
    streams: Mutex<Vec<LongLivedStream>>,
}

struct LongLivedStream {
    sender: mpsc::WeakSender<Vec<Step>>,
    framing: Framing,
    session: Option<String>,
}

impl Stack {
    pub(super) fn new(layers: Layers) -> Arc<Self> {
        let create_instance = |layer| LayerInstance {
            layer,
            state: Mutex::default(),
            match_count: AtomicU64::new(0),
        };
        Arc::new(Self {
            instances: layers.layers.into_iter().map(create_instance).collect(),
            recorder: layers.recorder,
            ..Self::default()
        })
    }

    /// Subscribes a long-lived stream to the broadcasts of its `session`.
    pub(super) fn register_stream(
        &self,
        sender: &StepSender,
        framing: Framing,
        session: Option<&str>,
    ) {
        let mut streams = self.streams.lock();
        streams.retain(|stream| stream.sender.strong_count() > 0);
        streams.push(LongLivedStream {
            sender: sender.downgrade(),
            framing,
            session: session.map(Into::into),
        });
    }

    pub(super) fn broadcast_message(&self, message: &Value, session: Option<&str>) {
        for stream in self.streams.lock().iter() {
            if stream.session.as_deref() == session
                && let Some(sender) = stream.sender.upgrade()
            {
                let frame = stream
                    .framing
                    .encode_frame(Event::from_data(message.to_string()));
                // A stream with a full queue misses the message.
                let _ = sender.try_send(vec![Step::Write(frame)]);
            }
        }
    }

    /// If `call` is the response to a layer's ping, resumes the waiting output and returns true.
    pub(super) fn complete_ping(&self, call: &Call) -> bool {
        let id = call.is_response().then(|| call.id().as_str()).flatten();
        let sender = id.and_then(|id| self.pending_pings.lock().remove(id));
        sender.map(|sender| sender.send(())).is_some()
    }
}
