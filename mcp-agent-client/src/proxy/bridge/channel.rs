//! One server process or HTTP+SSE stream, and the task that reads it.

use std::mem::take;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use axum::response::Response;
use bytes::Bytes;
use http::HeaderMap;
use mcp_arithmetic_server::Limits;
use parking_lot::Mutex;
use shared_protocol::jsonrpc::RequestId;
use shared_protocol::mcp::method;
use tokio::sync::mpsc;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::legacy_sse::SseEndpoint;
use super::routing::{Delivery, Router};
use crate::proxy::context::ProxyContext;
use crate::proxy::events::{EventReader, get_message_data};
use crate::proxy::message::{convert_to_line, encode_error, encode_id};
use crate::proxy::process::{ServerInput, ServerOutput, create_exit_error, start_process};
use crate::transport::Process;
use crate::{Error, ErrorKind};

const INPUT_QUEUE_LENGTH: usize = 64;
const IDLE_CHECK_INTERVAL: Duration = Duration::from_mins(1);
/// How long stdout is read after the process has exited: a descendant can keep it open.
const OUTPUT_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) struct Channel {
    pub router: Mutex<Router>,
    /// Cancelled to close the channel, and when the server has closed it.
    pub closed: CancellationToken,
    /// Cancelled when the process has exited.
    pub exited: CancellationToken,
    /// Set on the shared process by the first request that is not a probe.
    pub has_state: AtomicBool,
    pub last_used: Mutex<Instant>,
    input: Input,
}

enum Input {
    Process(mpsc::Sender<Bytes>),
    Sse(Box<SseEndpoint>),
}

impl Channel {
    pub(super) fn start_process(
        context: &Arc<ProxyContext>,
        is_shared: bool,
    ) -> Result<Arc<Self>, Error> {
        let (input, output, process) = start_process(context)?;
        let (sender, lines) = mpsc::channel(INPUT_QUEUE_LENGTH);
        let this = Self::new(context, Input::Process(sender));
        this.router.lock().is_shared = is_shared;
        let run = this
            .clone()
            .run_process(context.clone(), (input, lines), output, process);
        context.tasks.spawn(run);
        Ok(this)
    }

    pub(super) fn from_sse(
        context: &Arc<ProxyContext>,
        endpoint: SseEndpoint,
        events: EventReader,
    ) -> Arc<Self> {
        let this = Self::new(context, Input::Sse(endpoint.into()));
        (context.tasks).spawn(this.clone().run_sse(context.clone(), events));
        this
    }

    fn new(context: &ProxyContext, input: Input) -> Arc<Self> {
        Arc::new(Self {
            router: Mutex::default(),
            closed: context.shutdown.child_token(),
            exited: CancellationToken::new(),
            has_state: AtomicBool::new(false),
            last_used: Mutex::new(Instant::now()),
            input,
        })
    }

    /// Whether no client is connected.
    pub(super) fn is_idle(&self) -> bool {
        let router = self.router.lock();
        router.routes.is_empty() && (router.get_stream.as_ref()).is_none_or(|get| get.is_closed())
    }

    /// Sends `body`. Returns the response of an HTTP+SSE server that rejects it.
    pub(super) async fn send_message(
        &self,
        body: Bytes,
        headers: &HeaderMap,
    ) -> Result<Option<Response>, Error> {
        match &self.input {
            // If the process has ended, its task fails the request.
            Input::Process(lines) => _ = lines.send(convert_to_line(body)).await,
            Input::Sse(endpoint) => return Box::pin(endpoint.post_message(body, headers)).await,
        }
        Ok(None)
    }

    /// Tells a process that the client of the request `id` has disconnected.
    pub(super) fn send_cancellation(&self, id: &RequestId) {
        let (name, id) = (method::CANCELLED, encode_id(id));
        let line =
            format!(r#"{{"jsonrpc":"2.0","method":"{name}","params":{{"requestId":{id}}}}}"#);
        if let (Input::Process(lines), Ok(runtime)) =
            (&self.input, tokio::runtime::Handle::try_current())
        {
            let lines = lines.clone();
            runtime.spawn(async move { lines.send(line.into()).await });
        }
    }

    async fn run_process(
        self: Arc<Self>,
        context: Arc<ProxyContext>,
        (mut input, mut lines): (ServerInput, mpsc::Receiver<Bytes>),
        mut output: ServerOutput,
        mut process: Process,
    ) {
        let _exited = self.exited.clone().drop_guard();
        let writer = tokio::spawn(async move {
            let mut batch = Vec::new();
            while lines.recv_many(&mut batch, INPUT_QUEUE_LENGTH).await > 0
                && input.write_lines(batch.drain(..), b"\n").await.is_ok()
            {}
        });
        let this = self.clone();
        let mut reader = tokio::spawn(async move {
            while let Some(line) = output.read_line().await? {
                this.deliver_message(line.slice_ref(line.trim_ascii()))
                    .await;
            }
            Ok::<_, Error>(())
        });
        let wait_for_exit = async {
            process.wait().await;
            sleep(OUTPUT_TIMEOUT).await;
        };
        let error = tokio::select! {
            result = &mut reader => result.ok().and_then(Result::err),
            () = wait_for_exit => None,
            () = self.wait_for_close() => Some(create_closed_error()),
        };
        self.closed.cancel();
        writer.abort();
        process.stop().await;
        reader.abort();
        let status = process.wait().await;
        self.fail_routes(
            &context,
            error.unwrap_or_else(|| create_exit_error(&process, status)),
        );
    }

    async fn run_sse(self: Arc<Self>, context: Arc<ProxyContext>, mut events: EventReader) {
        let read = async {
            while let Some(event) = events.read_event().await? {
                let data = get_message_data(event).unwrap_or_default();
                self.deliver_message(data.into()).await;
            }
            Err::<(), _>(Error::new(
                ErrorKind::Unreachable,
                "the server ended the event stream",
            ))
        };
        let error = tokio::select! {
            Err(error) = read => error,
            () = self.wait_for_close() => create_closed_error(),
        };
        self.closed.cancel();
        self.fail_routes(&context, error);
    }

    /// An idle channel expires, unless it holds the state of the stateless clients.
    async fn wait_for_close(&self) {
        while (self
            .closed
            .run_until_cancelled(sleep(IDLE_CHECK_INTERVAL))
            .await)
            .is_some()
        {
            if self.has_state.load(Ordering::Relaxed) || !self.is_idle() {
                *self.last_used.lock() = Instant::now();
            } else if self.last_used.lock().elapsed() > Limits::default().session_idle_timeout {
                return;
            }
        }
    }

    async fn deliver_message(&self, line: Bytes) {
        if line.is_empty() {
            return;
        }
        let routed = self.router.lock().route_message(line);
        if let Some((sender, delivery)) = routed {
            // The client may have disconnected.
            let _ = sender.send(delivery).await;
        }
    }

    fn fail_routes(&self, context: &ProxyContext, error: Error) {
        let mut router = self.router.lock();
        router.get_stream = None;
        router.is_closed = true;
        let error = std::cell::LazyCell::new(|| context.report_failure(&error));
        for route in take(&mut router.routes) {
            let body = encode_error(route.get_client_id().cloned(), (*error).clone());
            tokio::spawn(async move { route.sender.send(Delivery::Failure(body)).await });
        }
    }
}

pub(super) fn create_closed_error() -> Error {
    Error::new(
        ErrorKind::Unreachable,
        "the session ended before the response",
    )
}
