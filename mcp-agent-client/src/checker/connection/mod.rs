//! Does the I/O of one connection, and appends it to a transcript. It gives no verdict.

mod http;
mod limiter;
mod pending;
mod process_pool;
mod stdio;

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use tokio_util::task::TaskTracker;

use ::http::HeaderValue;
use ::http::header::AUTHORIZATION;
use futures_util::future::join_all;
use parking_lot::Mutex;
use serde_json::{Value, json};
use shared_protocol::jsonrpc::code;
use shared_protocol::mcp::method;
use shared_protocol::transcript::{self, Event, Transcript};
use shared_protocol::{Revision, Transport, headers};
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;
use url::Url;

use self::limiter::RequestLimiter;
use self::process_pool::ProcessPool;
use super::exchange::{DecodedTranscript, Exchange, MessageEntry};
use super::json::get_text;
use super::message::ItemPool;
use super::options::{Options, TranscriptCallback};
use super::reporter::Reporter;
use super::request::{ClientRequest, RequestKind};
use super::skip::Skip;
use super::timeouts::TimeoutPolicy;
use super::validators::decoder::Decoder;
use crate::Error;
use crate::transport::{CookieJar, HttpTransport, Settings, Target};

pub(super) use limiter::MAX_IN_FLIGHT_PER_REVISION;
pub(super) use pending::PendingRequest;

/// The permit of a tool call, and the permit of any request.
type RequestPermits = (Option<OwnedSemaphorePermit>, OwnedSemaphorePermit);

/// The transport settings and resources that all connections of a run share.
pub(super) struct Connector {
    pub target: Target,
    pub settings: Settings,
    /// The HTTP clients with and without the token.
    pub http: Option<[HttpTransport; 2]>,
    /// Ends every task of the run.
    pub stop: CancellationToken,
    pub item_pool: Arc<ItemPool>,
    pub limiter: RequestLimiter,
    pub is_sequential: bool,
    pub processes: ProcessPool,
    /// The error that aborted the run because a local resource was exhausted.
    pub resource_error: OnceLock<Error>,
    on_transcript: Option<TranscriptCallback>,
}

/// A session, a process, or a sequence of stateless requests.
pub(super) struct Connection {
    pub timeouts: Arc<TimeoutPolicy>,
    pub session: Mutex<Option<HeaderValue>>,
    /// The results for the next elicitations.
    pub elicitation_answers: Mutex<VecDeque<Value>>,
    revision: Revision,
    transport: Transport,
    connector: Arc<Connector>,
    call_permits: Arc<Semaphore>,
    /// Concurrent sessions may be pinned to different replicas, so each has its own cookies.
    pub cookies: CookieJar,
    opened_at: Instant,
    decoder: Mutex<Decoder>,
    /// The raw entries, which are retained only for [`Options::on_transcript`].
    transcript: Mutex<Option<Transcript>>,
    changed: Notify,
    /// Ends every task of this connection.
    stop: CancellationToken,
    /// The exchanges that may still append events, other than a long-lived stream.
    active_exchanges: TaskTracker,
    child: OnceLock<stdio::ChildProcess>,
}

impl Connector {
    pub(super) fn new(
        target: &Target,
        settings: &Settings,
        options: &Options,
    ) -> Result<Self, Error> {
        let mut http = None;
        if let Target::Http(url) = target {
            let with_token = HttpTransport::new(url.clone(), settings.clone())?;
            let mut anonymous = settings.clone();
            anonymous.authorizer = None;
            anonymous.headers.remove(AUTHORIZATION);
            let without_token = HttpTransport::new(with_token.url().clone(), anonymous)?;
            http = Some([with_token, without_token]);
        }
        Ok(Self {
            target: target.clone(),
            settings: settings.clone(),
            http,
            stop: CancellationToken::new(),
            item_pool: Arc::default(),
            limiter: RequestLimiter::new(),
            is_sequential: false,
            processes: ProcessPool::new(target.clone(), settings.trace.clone()),
            resource_error: OnceLock::new(),
            on_transcript: options.on_transcript.clone(),
        })
    }

    /// Returns the URL of an HTTP target.
    pub(super) fn get_url(&self) -> Option<&Url> {
        self.http.as_ref().map(|[client, _]| client.url())
    }

    /// Aborts the run without a verdict if `error` reports that a local resource is exhausted.
    pub(super) fn abort_if_exhausted(&self, error: &Error) {
        if error.is_resource_exhaustion() {
            self.resource_error.get_or_init(|| error.clone());
            self.stop.cancel();
        }
    }
}

impl Connection {
    /// Creates a connection without I/O. `reporter` receives the verdicts of its decoder.
    pub(super) fn new(
        connector: &Arc<Connector>,
        reporter: &Arc<Reporter>,
        timeouts: &Arc<TimeoutPolicy>,
        call_permits: &Arc<Semaphore>,
    ) -> Arc<Self> {
        let (revision, transport) = (reporter.revision, reporter.transport);
        let (item_pool, url) = (Arc::clone(&connector.item_pool), connector.get_url());
        let is_retained = connector.on_transcript.is_some();
        let transcript = is_retained.then(|| Transcript::new(transport, Some(revision)));
        Arc::new(Self {
            timeouts: Arc::clone(timeouts),
            session: Mutex::default(),
            elicitation_answers: Mutex::default(),
            revision,
            transport,
            connector: Arc::clone(connector),
            call_permits: Arc::clone(call_permits),
            cookies: CookieJar::default(),
            opened_at: Instant::now(),
            decoder: Decoder::new(Arc::clone(reporter), item_pool, url.cloned()).into(),
            transcript: transcript.into(),
            changed: Notify::new(),
            stop: connector.stop.child_token(),
            active_exchanges: TaskTracker::new(),
            child: OnceLock::new(),
        })
    }

    pub(super) fn read_state<T>(&self, read: impl FnOnce(&Decoder) -> T) -> T {
        read(&self.decoder.lock())
    }

    pub(super) fn has_exchange(&self, predicate: impl Fn(&Exchange) -> bool) -> bool {
        self.read_state(|decoder| decoder.transcript.exchanges.iter().any(predicate))
    }

    /// Whether a request for `method` has received a result.
    pub(super) fn has_served(&self, method: &str) -> bool {
        self.has_exchange(|exchange| {
            exchange.sent.method() == method && exchange.result().is_some()
        })
    }

    /// Returns the server's messages, from the message at `start_index` on.
    pub(super) fn list_received(&self, start_index: usize) -> Vec<MessageEntry> {
        let decoder = self.decoder.lock();
        let entries = decoder.transcript.messages.iter().skip(start_index);
        Vec::from_iter(entries.filter(|entry| entry.is_from_server).cloned())
    }

    /// Returns the reason for which no more requests can be sent.
    pub(super) fn get_close_reason(&self) -> Option<Skip> {
        self.decoder.lock().close_reason.clone()
    }

    pub(super) fn is_usable(&self) -> bool {
        self.read_state(|decoder| !decoder.is_stream_closed && decoder.close_reason.is_none())
    }

    pub(super) fn set_close_reason(&self, reason: Skip) {
        self.decoder.lock().close_reason = Some(reason);
    }

    /// Sends `request` in the current session, without waiting for a response.
    pub(super) async fn start_request(
        self: &Arc<Self>,
        mut request: ClientRequest,
    ) -> Result<PendingRequest, Skip> {
        let permits = self.acquire_permits(&request).await;
        self.get_close_reason().map_or(Ok(()), Err)?;
        let session = self.session.lock().clone();
        if let Some(session) = session.filter(|_| request.is_in_session) {
            request.headers.insert(headers::SESSION_ID, session);
        }
        let pending = self.transmit_request(request).await;
        if let Some(permits) = permits {
            tokio::spawn(pending.clone().hold_permits(permits));
        }
        Ok(pending)
    }

    /// Waits until `request` may be sent. A response and a long-lived stream need no permit.
    async fn acquire_permits(&self, request: &ClientRequest) -> Option<RequestPermits> {
        let is_exempt = matches!(request.kind, RequestKind::Response | RequestKind::Listen)
            || request.method() == method::SUBSCRIPTIONS_LISTEN;
        if is_exempt || self.connector.is_sequential || self.transport != Transport::Http {
            return None;
        }
        let mut call = None;
        if request.is_tool_call() {
            call = Arc::clone(&self.call_permits).acquire_owned().await.ok();
        }
        Some((call, self.connector.limiter.acquire_permit().await))
    }

    /// Sends `request` as it is, even if the connection has a close reason.
    pub(super) async fn transmit_request(
        self: &Arc<Self>,
        request: ClientRequest,
    ) -> PendingRequest {
        let request = Arc::new(request);
        let token = (request.kind != RequestKind::Listen).then(|| self.active_exchanges.token());
        let index = self.update_state(|decoder| {
            let index = decoder.begin_exchange(Arc::clone(&request));
            self.retain_event(Some(index), || {
                Event::Request(request.to_stored(self.transport))
            });
            index
        });
        let stop = self.stop.child_token();
        if self.transport == Transport::Stdio {
            self.write_line(&request.to_body()).await;
        } else {
            let exchange = Arc::clone(self).run_exchange(index, request);
            let exchange = async move {
                let _token = token;
                exchange.await;
            };
            tokio::spawn(stop.clone().run_until_cancelled_owned(exchange));
        }
        let connection = Arc::clone(self);
        PendingRequest {
            connection,
            index,
            stop,
        }
    }

    /// Returns the exchange at `index` once it meets `condition`, the server has closed the shared
    /// stream, or `timeout` has elapsed.
    pub(super) async fn wait_for_exchange(
        &self,
        index: usize,
        timeout: Duration,
        condition: impl Fn(&Exchange) -> bool,
    ) -> Exchange {
        let (started_at, limiter) = (Instant::now(), &self.connector.limiter);
        let position = limiter.get_queue_position();
        loop {
            let started_at = limiter
                .get_last_progress(position)
                .unwrap_or(started_at)
                .max(started_at);
            let changed = self.changed.notified();
            let deadline = {
                let decoder = self.decoder.lock();
                let exchange = decoder.get_exchange(index);
                let deadline = started_at + timeout + exchange.retry_delay;
                if condition(exchange) || decoder.is_stream_closed || deadline <= Instant::now() {
                    return exchange.clone();
                }
                deadline
            };
            let _ = timeout_at(deadline, changed).await;
        }
    }

    /// Waits for the end of each stream that has delivered its response.
    pub(super) async fn wait_for_stream_ends(&self) {
        let timeout = self.timeouts.get_stream_end_timeout();
        let has_ended = |exchange: &Exchange| exchange.end.is_some();
        let waits: Vec<_> = (self.decoder.lock().transcript.exchanges.iter())
            .filter(|exchange| !has_ended(exchange) && exchange.is_stream_end_expected())
            .map(|exchange| self.wait_for_exchange(exchange.index, timeout, has_ended))
            .collect();
        let is_within_timeout = join_all(waits).await.iter().all(has_ended);
        self.timeouts.record_close(is_within_timeout);
    }

    /// Passes the transcript to `validate`, and then discards it unless an exchange is still active.
    pub(super) async fn drain_transcript(&self, validate: impl FnOnce(&DecodedTranscript)) {
        let tracker = &self.active_exchanges;
        if !tracker.is_empty() {
            tracker.close();
            let _ = tokio::time::timeout(self.timeouts.get_grace_period(), tracker.wait()).await;
        }
        let mut decoder = self.decoder.lock();
        validate(&decoder.transcript);
        if tracker.is_empty() {
            decoder.clear_transcript();
        }
    }

    /// Returns the next scripted answer. The default declines, because accepting may confirm an action.
    pub(super) fn take_elicitation_answer(&self) -> Value {
        let answer = self.elicitation_answers.lock().pop_front();
        answer.unwrap_or_else(|| json!({"action": "decline"}))
    }

    /// Ends the process and every stream, and passes the transcript to its callback.
    pub(super) async fn shut_down(&self) {
        self.stop_process().await;
        self.stop.cancel();
        let reason = || Skip::new("the connection has been closed");
        self.update_state(|decoder| _ = decoder.close_reason.get_or_insert_with(reason));
        let transcript = self.transcript.lock().take();
        if let (Some(callback), Some(transcript)) = (&self.connector.on_transcript, transcript) {
            callback(transcript);
        }
    }

    /// Appends `event` to the transcript, and answers the server requests in it. Returns whether
    /// the connection is within its size limit.
    fn append_event(self: &Arc<Self>, index: Option<usize>, event: Event) -> bool {
        let (server_requests, is_within_limit) = self.update_state(|decoder| {
            decoder.apply_event(index, &event);
            self.retain_event(index, || event);
            let server_requests = std::mem::take(&mut decoder.server_requests);
            (server_requests, decoder.is_within_limit())
        });
        for entry in server_requests {
            let message = build_response(&entry.message, || self.take_elicitation_answer());
            let mut response =
                ClientRequest::from_message(self.revision, RequestKind::Response, message);
            if let Some(session) = entry.session {
                response = response.header(headers::SESSION_ID, session);
            }
            let connection = Arc::clone(self);
            let send = async move { drop(connection.start_request(response).await) };
            tokio::spawn(self.stop.clone().run_until_cancelled_owned(send));
        }
        is_within_limit
    }

    /// Must be called while the decoder is locked, so that both see the events in the same order.
    fn retain_event(&self, index: Option<usize>, build_event: impl FnOnce() -> Event) {
        if let Some(transcript) = &mut *self.transcript.lock() {
            let entry = transcript::Entry::new(self.opened_at.elapsed(), index, build_event());
            transcript.entries.push(entry);
        }
    }

    fn update_state<T>(&self, update: impl FnOnce(&mut Decoder) -> T) -> T {
        let result = update(&mut self.decoder.lock());
        self.changed.notify_waiters();
        result
    }
}

/// Responds to a server request as a client that has no roots and no model.
fn build_response(request: &Value, take_answer: impl FnOnce() -> Value) -> Value {
    let build_error = |code: i64, message| ("error", json!({"code": code, "message": message}));
    let (member, value) = match get_text(&request["method"]) {
        method::PING => ("result", json!({})),
        method::ROOTS_LIST => ("result", json!({"roots": []})),
        method::ELICIT => ("result", take_answer()),
        method::CREATE_MESSAGE => build_error(-1, "User rejected sampling request"),
        _ => build_error(code::METHOD_NOT_FOUND, "Method not found"),
    };
    json!({"jsonrpc": "2.0", "id": request["id"], member: value})
}
