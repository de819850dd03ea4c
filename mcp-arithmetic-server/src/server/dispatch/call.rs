//! Runs an asynchronous request as a stream of events.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::task::{Poll, ready};

use futures_util::stream::{self, AbortHandle, Abortable};
use futures_util::{FutureExt, StreamExt};
use http::StatusCode;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;
use shared_protocol::RawJson;
use shared_protocol::jsonrpc::ErrorObject;
use shared_protocol::mcp::{JsonObject, TASKS_EXTENSION, meta_key};
use tokio::sync::mpsc;

use super::dispatcher::{DispatchResult, Dispatcher, Outcome};
use super::request::RoutedRequest;
use super::response::{Rejection, ResponseWriter};
use crate::server::caller::Caller;
use crate::server::context::{ContextState, ErrorKind, InputRound, create_panic_error};
use crate::server::event::Event;
use crate::server::limiter::InFlightLimiter;
use crate::{HandlerContext, HandlerError};

impl RoutedRequest<'_> {
    /// Acquires a permit from `limiter` and returns the call as an event stream. `run` returns the
    /// result's head and body. It must be an async closure, so that `catch_unwind` covers all of it.
    pub(super) fn start_call<F>(
        &self,
        limiter: &InFlightLimiter,
        round: Option<InputRound>,
        run: impl FnOnce(HandlerContext) -> F,
    ) -> DispatchResult
    where
        F: Future<Output = Result<(RawJson, RawJson), HandlerError>> + Send + 'static,
    {
        let permit = limiter.try_acquire(self.bytes.len())?;
        let (events, receiver) = mpsc::channel(16);
        let (server, meta) = (self.dispatcher.server.clone(), self.params.meta());
        let (
            extensions,
            Dispatcher {
                headers, session, ..
            },
        ) = (self.negotiate_extensions()?, self.dispatcher);
        let caller = match extensions.contains_key(TASKS_EXTENSION) {
            true => Caller::new(
                |headers| server.config().find_identity(headers),
                headers,
                session,
            ),
            false => Caller::Anonymous,
        };
        let context = HandlerContext(Arc::new(ContextState {
            server_state: server.0.clone(),
            input_timeout: server.config().limits.input_timeout,
            extensions,
            caller,
            request_bytes: self.bytes.len(),
            task: None,
            peer: self.peer,
            session: session.cloned(),
            events,
            progress_token: meta.progress_token.clone(),
            last_progress: Mutex::new(f64::NEG_INFINITY),
            log_level: meta.log_level,
            traceparent: self.get_traceparent().map(Into::into),
            round: round.map(Mutex::new),
        }));
        let future = AssertUnwindSafe(run(context.clone())).catch_unwind();

        let (id, revision) = (self.id.clone(), self.peer.revision);
        let (abort, aborted) = AbortHandle::new_pair();
        let guard = session.map(|session| session.track_request(id.clone(), abort));
        let reply = async move {
            let _guards = (permit, guard);
            let panic_error = |_| HandlerError::protocol(create_panic_error());
            let outcome = future.await.map_err(panic_error).flatten();
            let mut out = Vec::new();
            let (head, result) = match (outcome, &context.0.round) {
                (Ok(parts), _) => parts,
                (Err(HandlerError(ErrorKind::InputRequired)), Some(round)) => {
                    let (signer, lifetime) = (&server.config().signer, context.0.input_timeout);
                    let result = RawJson::from_value(&round.lock().take_result(signer, lifetime));
                    (server.0.heads.input_required.clone(), result)
                }
                (Err(error), _) => {
                    let rejection = Rejection::from(error.into_error_object(revision));
                    let rejection = rejection.with_revision_status(revision);
                    let status = rejection.write_response(Some(id), revision, &mut out);
                    return Event::Reply(status, out);
                }
            };
            ResponseWriter::new(&id, revision, &mut out).write_result(&head, &result);
            Event::Reply(StatusCode::OK, out)
        };
        let events = Abortable::new(chain_reply(reply, receiver), aborted);
        Ok(Outcome::Pending(events.boxed()))
    }

    /// Returns the client's settings for each extension that the server also has. The params are
    /// parsed again only if the server has extensions.
    pub(super) fn negotiate_extensions(&self) -> Result<JsonObject, ErrorObject> {
        #[derive(Deserialize)]
        struct MetaParams {
            _meta: Value,
        }

        let registered = &self.state.config.extensions;
        if registered.is_empty() || !self.peer.revision.has_extensions() {
            return Ok(JsonObject::new());
        }
        let MetaParams { _meta: meta } = self.decode_params()?;
        let declared = &meta[meta_key::CLIENT_CAPABILITIES]["extensions"];
        let get_settings =
            |id: &String| Some((id.clone(), declared[id].as_object()?.clone().into()));
        Ok(registered.keys().filter_map(get_settings).collect())
    }
}

/// Yields the `events` sent while `reply` is pending, and then the reply.
fn chain_reply(
    reply: impl Future<Output = Event> + Send + 'static,
    mut events: mpsc::Receiver<Event>,
) -> impl futures_util::Stream<Item = Event> {
    let mut future = reply.boxed().fuse();
    let mut reply = None;
    stream::poll_fn(move |cx| {
        if let Poll::Ready(event) = future.poll_unpin(cx) {
            reply = Some(event);
            events.close();
        }
        // `future` owns a sender, so the channel ends only after the reply is ready.
        Poll::Ready(ready!(events.poll_recv(cx)).or_else(|| reply.take()))
    })
}
