//! A session's SSE streams, which outlive their connections so that a client can
//! [resume](https://modelcontextprotocol.io/specification/2025-11-25/basic/transports#resumability-and-redelivery)
//! them. An event id consists of the stream id and the event's index, such as `3-1`.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};
use std::time::Duration;

use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use parking_lot::Mutex;
use shared_protocol::sse;
use tokio::sync::watch;

/// Retention limits per stream. The newest event is retained regardless of its size.
const MAX_STREAM_EVENTS: usize = 256;
const MAX_STREAM_BYTES: usize = 256 << 10;
/// Retention limits for finished streams, across all sessions.
const MAX_FINISHED_STREAMS: usize = 256;
const MAX_FINISHED_BYTES: usize = MAX_FINISHED_STREAMS * MAX_STREAM_BYTES;
/// The maximum number of GET streams per session. An additional stream closes the oldest.
const MAX_GET_STREAMS: usize = 4;

pub(super) struct ReplayStream {
    id: u64,
    log: watch::Sender<EventLog>,
}

/// One session's streams.
#[derive(Default)]
pub(super) struct SessionStreams {
    last_id: u64,
    all: Vec<Weak<ReplayStream>>,
    /// The streams opened by GET, oldest first.
    get_streams: Vec<Arc<ReplayStream>>,
}

/// Retains the most recently finished streams, so that they remain resumable.
#[derive(Default)]
pub(super) struct FinishedStreams(Mutex<VecDeque<Arc<ReplayStream>>>);

#[derive(Default)]
struct EventLog {
    frames: VecDeque<Bytes>,
    byte_count: usize,
    /// The number of events evicted from the front of `frames`.
    evicted_count: u64,
    /// Incremented for each new connection. Only the latest connection may read.
    generation: u64,
    /// The number of events that the current connection has read; `None` while disconnected.
    read_count: Option<u64>,
    finished: bool,
}

impl SessionStreams {
    pub(super) fn open_stream(&mut self) -> Arc<ReplayStream> {
        self.last_id += 1;
        let stream = Arc::new(ReplayStream {
            id: self.last_id,
            log: watch::Sender::default(),
        });
        self.all.retain(|stream| stream.strong_count() > 0);
        self.all.push(Arc::downgrade(&stream));
        stream
    }

    /// Opens a stream for unsolicited messages, and returns whether it is the session's first.
    pub(super) fn open_get_stream(&mut self) -> (Arc<ReplayStream>, bool) {
        let (stream, is_first) = (self.open_stream(), self.get_streams.is_empty());
        if self.get_streams.len() == MAX_GET_STREAMS {
            let disconnected = (self.get_streams.iter()).position(|stream| !stream.is_connected());
            let evicted = self.get_streams.remove(disconnected.unwrap_or(0));
            evicted.mark_finished();
        }
        self.get_streams.push(stream.clone());
        (stream, is_first)
    }

    /// Selects the stream for change notifications: the newest connected one, or else the newest.
    pub(super) fn select_get_stream(&self) -> Option<Arc<ReplayStream>> {
        let mut streams = self.get_streams.iter();
        let connected = streams.rfind(|stream| stream.is_connected());
        connected.or(self.get_streams.last()).cloned()
    }

    pub(super) fn has_connected_get_stream(&self) -> bool {
        self.get_streams.iter().any(|stream| stream.is_connected())
    }

    pub(super) fn is_get_stream(&self, stream: &ReplayStream) -> bool {
        self.get_streams.iter().any(|other| other.id == stream.id)
    }

    /// Returns the stream and the index of `event_id`. A call's stream can resume after evicted
    /// events, to deliver the reply; a GET stream cannot, because the client would miss a change.
    pub(super) fn find_event(&self, event_id: &str) -> Option<(Arc<ReplayStream>, u64)> {
        let (stream_id, index) = event_id.split_once('-')?;
        let (stream_id, index) = (stream_id.parse::<u64>().ok()?, index.parse().ok()?);
        let stream =
            (self.all.iter().filter_map(Weak::upgrade)).find(|stream| stream.id == stream_id)?;
        let is_resumable = {
            let log = stream.log.borrow();
            index <= log.count_events()
                && (index >= log.evicted_count || !self.is_get_stream(&stream))
        };
        is_resumable.then_some((stream, index))
    }
}

impl FinishedStreams {
    pub(super) fn retain_stream(&self, stream: Arc<ReplayStream>) {
        let mut streams = self.0.lock();
        let mut byte_count = stream.log.borrow().byte_count;
        let candidates = streams.iter().take(MAX_FINISHED_STREAMS - 1);
        let retained = candidates.take_while(|stream| {
            byte_count += stream.log.borrow().byte_count;
            byte_count <= MAX_FINISHED_BYTES
        });
        let retained_count = retained.count();
        streams.truncate(retained_count);
        streams.push_front(stream);
    }
}

impl ReplayStream {
    /// Encodes the empty event that gives the client an id to resume from and a retry delay.
    pub(super) fn encode_priming_event(&self) -> Bytes {
        let mut event = sse::Event::from_data("");
        event.id = Some(format!("{}-0", self.id));
        event.retry = Some(Duration::from_millis(500));
        event.to_bytes().into()
    }

    pub(super) async fn push_message(&self, message: &[u8]) {
        let encode = |index| sse::encode_message(Some(&format!("{}-{index}", self.id)), message);
        self.append_frame(encode).await;
    }

    /// Waits until a connected reader has read every event. Without a reader, the oldest
    /// events are evicted.
    async fn append_frame(&self, encode_frame: impl FnOnce(u64) -> Bytes) {
        self.wait_until(EventLog::is_fully_read).await;
        self.log.send_modify(|log| {
            let frame = encode_frame(log.count_events() + 1);
            log.byte_count += frame.len();
            log.frames.push_back(frame);
            while log.frames.len() > MAX_STREAM_EVENTS
                || (log.byte_count > MAX_STREAM_BYTES && log.frames.len() > 1)
            {
                log.byte_count -= log.frames.pop_front().map_or(0, |frame| frame.len());
                log.evicted_count += 1;
            }
        });
    }

    /// Closes the current connection; the stream remains resumable.
    pub(super) async fn close_connection(&self, retry: Duration) {
        let event = sse::Event {
            retry: Some(retry),
            ..Default::default()
        };
        self.append_frame(|_| event.to_bytes().into()).await;
        self.wait_until(EventLog::is_fully_read).await;
        self.log
            .send_modify(|log| (log.generation, log.read_count) = (log.generation + 1, None));
    }

    pub(super) fn mark_finished(&self) {
        self.log.send_modify(|log| log.finished = true);
    }

    /// Returns the events after `index` for a new connection, which replaces the current one.
    pub(super) fn read_after(self: Arc<Self>, index: u64) -> impl Stream<Item = Bytes> {
        let mut generation = 0;
        self.log.send_modify(|log| {
            generation = log.generation + 1;
            (log.generation, log.read_count) = (generation, Some(index));
        });
        let reader = StreamReader {
            stream: self,
            generation,
        };
        stream::unfold(reader, async |reader| {
            Some((reader.read_frame().await?, reader))
        })
        .fuse()
    }

    fn is_connected(&self) -> bool {
        self.log.borrow().read_count.is_some()
    }

    async fn wait_until(&self, condition: impl Fn(&EventLog) -> bool) {
        self.log.subscribe().wait_for(condition).await.ok();
    }
}

impl EventLog {
    /// Whether the current connection, if any, has read every event.
    fn is_fully_read(&self) -> bool {
        let event_count = self.count_events();
        self.read_count.is_none_or(|count| count == event_count)
    }

    fn count_events(&self) -> u64 {
        self.evicted_count + self.frames.len() as u64
    }
}

struct StreamReader {
    stream: Arc<ReplayStream>,
    generation: u64,
}

impl StreamReader {
    async fn read_frame(&self) -> Option<Bytes> {
        let is_current = |log: &EventLog| log.generation == self.generation;
        let is_ready = |log: &EventLog| {
            !is_current(log) || log.finished || log.read_count < Some(log.count_events())
        };
        self.stream.wait_until(is_ready).await;
        let mut frame = None;
        self.stream.log.send_if_modified(|log| {
            let index = log.read_count.unwrap_or_default().max(log.evicted_count);
            let next = log.frames.get((index - log.evicted_count) as usize);
            frame = next.filter(|_| is_current(log)).cloned();
            if frame.is_some() {
                log.read_count = Some(index + 1);
            }
            frame.is_some()
        });
        frame
    }
}

impl Drop for StreamReader {
    fn drop(&mut self) {
        (self.stream.log).send_if_modified(|log| {
            log.generation == self.generation && log.read_count.take().is_some()
        });
    }
}
