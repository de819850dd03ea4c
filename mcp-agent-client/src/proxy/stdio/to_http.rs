//! Orders, cancels and drains the POSTs of a stdio client's lines.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use shared_protocol::jsonrpc::ErrorObject;
use shared_protocol::mcp::method;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::{Semaphore, mpsc};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{Instant, sleep_until, timeout};

use super::http_session::HttpSession;
use super::{ClientReader, DRAIN_TIMEOUT, convert_client_error, write_line};
use crate::proxy::context::ProxyContext;
use crate::proxy::message::{ClientMessage, MessageKind, encode_error};
use crate::proxy::upstream::Upstream;
use crate::{Error, ErrorKind};

const MAX_IN_FLIGHT: u32 = 1024;
const OUTPUT_QUEUE_LENGTH: usize = 8;
/// How long later lines wait for the acknowledgment of a notification, which keeps them in order.
const ORDERING_TIMEOUT: Duration = Duration::from_secs(5);
/// The minimum time between the POSTs of a request and of its cancellation, which keeps them in
/// order. A server acknowledges a request only with its response.
const CANCELLATION_DELAY: Duration = Duration::from_millis(250);
/// How long a request waits for a permit. The requests in flight may need a later line to complete.
const PERMIT_TIMEOUT: Duration = Duration::from_secs(5);

struct PendingRequest {
    task: AbortHandle,
    is_stateless: bool,
    posted_at: Instant,
}

pub(super) async fn relay_lines(
    context: &Arc<ProxyContext>,
    client: ClientReader<impl AsyncRead + Unpin>,
    mut output: impl AsyncWrite + Unpin,
) -> Result<(), Error> {
    let (sender, mut lines) = mpsc::channel(OUTPUT_QUEUE_LENGTH);
    let session = Arc::new(HttpSession::new(
        Upstream::new(context.clone())?,
        sender.clone(),
    ));
    let (expired, mut result) = (session.expired.clone(), Ok(()));
    // The output ends when every task has dropped the session.
    let relay_input = async {
        let message = "the server ended the session; restart the proxy to begin a new one";
        let posting = context
            .shutdown
            .run_until_cancelled(post_lines(session, client, sender));
        result = match expired.run_until_cancelled(posting).await {
            Some(posted) if !expired.is_cancelled() => posted.unwrap_or(Ok(())),
            _ => Err(Error::new(ErrorKind::Unreachable, message)),
        };
        std::future::pending().await
    };
    let relay_output = async {
        while let Some(line) = lines.recv().await {
            write_line(&mut output, &line, b"\n").await?;
        }
        Ok(())
    };
    let written = tokio::select! {
        biased;
        written = relay_input => written,
        written = relay_output => written,
    };
    written.or_else(convert_client_error).and(result)
}

async fn post_lines(
    session: Arc<HttpSession>,
    mut client: ClientReader<impl AsyncRead + Unpin>,
    output: mpsc::Sender<Bytes>,
) -> Result<(), Error> {
    let permits = Arc::new(Semaphore::new(MAX_IN_FLIGHT as usize));
    let (mut tasks, mut requests) = (JoinSet::new(), HashMap::<_, PendingRequest>::new());
    let mut permit_timeout = PERMIT_TIMEOUT;
    while let Some(line) = client.read_line().await? {
        let line = line.slice_ref(line.trim_ascii());
        if line.is_empty() {
            continue;
        }
        while tasks.try_join_next().is_some() {}
        requests.retain(|_, request| !request.task.is_finished());
        let message = ClientMessage::parse(&line);
        let cancelled = message
            .get_cancelled_id()
            .and_then(|id| requests.remove(&id));
        let is_stateless = cancelled
            .as_ref()
            .map_or(session.is_stateless(), |request| request.is_stateless);
        // In the stateless revision, closing the response is the cancellation.
        if is_stateless && message.method == method::CANCELLED {
            if let Some(request) = cancelled {
                request.task.abort();
            }
            continue;
        } else if let Some(request) = &cancelled {
            sleep_until(request.posted_at + CANCELLATION_DELAY).await;
        }
        let mut permit = None;
        // A response must not wait for the request that needs it, and a subscription has no end.
        if message.kind != MessageKind::OneWay && message.method != method::SUBSCRIPTIONS_LISTEN {
            permit = timeout(permit_timeout, permits.clone().acquire_owned())
                .await
                .ok();
            if permit.is_none() {
                permit_timeout = Duration::ZERO;
                let reason = format!(
                    "reached the proxy's limit of {MAX_IN_FLIGHT} requests in flight; retry later"
                );
                for id in &message.ids {
                    let error = ErrorObject::internal(reason.as_str());
                    let _ = output.send(encode_error(Some(id.clone()), error)).await;
                }
                continue;
            }
            permit_timeout = PERMIT_TIMEOUT;
        }
        let (done, is_done) = tokio::sync::oneshot::channel::<()>();
        let (posting, body) = (session.clone(), line.clone());
        let task = tasks.spawn(async move {
            posting.post_message(body).await;
            drop((permit, done));
        });
        let request = PendingRequest {
            task,
            is_stateless: message.is_stateless(),
            posted_at: Instant::now(),
        };
        requests.extend(message.get_id().map(|id| (id, request)));
        if message.is_request(method::INITIALIZE) {
            let _ = timeout(DRAIN_TIMEOUT, is_done).await;
        } else if message.kind == MessageKind::OneWay {
            let _ = timeout(ORDERING_TIMEOUT, is_done).await;
        }
        if let Some(request) = cancelled {
            request.task.abort();
        }
        if message.method == method::INITIALIZED && session.claim_get_stream() {
            tasks.spawn(session.clone().relay_get_stream());
        }
    }
    let _ = timeout(DRAIN_TIMEOUT, permits.acquire_many(MAX_IN_FLIGHT)).await;
    Ok(())
}
