//! Executes one request: timeout, session recovery, safe retries and input rounds.

use std::{pin::pin, time::Duration};

use serde::Deserialize;
use serde_json::value::RawValue;
use shared_protocol::{Revision, jsonrpc::code, mcp::TASK_RESULT_TYPE, mcp::method};
use tokio::time::sleep;

use super::connection::{MAX_RETRIES, RETRY_DELAY, RequestFailure, RetryClass};
use super::context::{ProgressRegistration, create_timeout_error};
use super::{Client, Error, Resolution, ServerDescription, repair};
use super::{outgoing::Call, result_type::ResultType, session::Session};
use crate::Hint;

/// With concurrent calls, a server that expires sessions often can also expire the new one.
const MAX_SESSION_REOPENS: u32 = 8;
const MAX_INPUT_ROUNDS: u32 = 25;

/// The members that determine how a result is handled. Raw, so one invalid member affects no other.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ResultMetadata<'a> {
    #[serde(borrow)]
    result_type: Option<&'a RawValue>,
    ttl_ms: Option<&'a RawValue>,
    is_error: Option<&'a RawValue>,
}

enum Outcome<T> {
    Complete(T),
    /// The result has an extension's `resultType`. The future yields the final result.
    Deferred(Resolution),
}

#[derive(Default)]
struct RetryState {
    reopen_count: u32,
    retry_count: u32,
    has_renegotiated: bool,
}

impl Client {
    pub(super) async fn execute_call<T: ResultType>(&self, mut call: Call<'_>) -> Result<T, Error> {
        let context = &*self.0.context;
        let callback = call.options.and_then(|options| options.progress.clone());
        let registration = callback.map(|callback| context.track_progress(callback));
        let progress = registration.as_ref();
        call.progress_token = progress.map(|progress| progress.token);
        let last_progress_at = || progress.map_or_default(ProgressRegistration::last_progress_at);
        // Without a log or progress handler only a failure can echo secrets, so a success skips the scan.
        if context.options.handlers.log.is_some() || registration.is_some() {
            context.register_arguments(&call);
        }
        let limit = call.get_timeout(&context.options);
        let (clock, rounds) = (&context.clock, pin!(self.run_input_rounds(&call)));
        let running = clock.run_with_renewable_timeout(limit, last_progress_at, rounds);
        let outcome = match running.await {
            Some(Ok(Outcome::Complete(result))) => return Ok(result),
            // Outside the timeout, which instead applies to each request that the resolver sends.
            Some(Ok(Outcome::Deferred(resolution))) => {
                resolution.await.map_err(Error::into_deferred)
            }
            Some(Err(error)) => Err(error),
            None => {
                let diagnostics = self.0.session.read().connection.collect_diagnostics();
                Err(create_timeout_error(limit, &diagnostics))
            }
        };
        match outcome {
            Ok(result) if ResultMetadata::parse(&result).is_error() => {
                Ok(context.redact_tool_error(&call, &result).into())
            }
            Ok(result) => Ok(result.into()),
            Err(error) => {
                context.register_arguments(&call);
                Err(context.add_location(error, call))
            }
        }
    }

    async fn run_input_rounds<T: ResultType>(&self, call: &Call<'_>) -> Result<Outcome<T>, Error> {
        let cache = &self.0.context.cache;
        let is_cacheable = method::is_cacheable(call.method) && call.meta.is_empty();
        let build_key = || format!("{} {}", call.method, call.params);
        let key = is_cacheable.then(|| (build_key(), cache.generation()));
        if let Some(result) = key.as_ref().and_then(|(key, _)| cache.get_result(key))
            && !self.0.session.read().connection.closed.is_cancelled()
        {
            return Ok(Outcome::Complete(result.into()));
        }
        let mut input = String::new();
        for round in 0..MAX_INPUT_ROUNDS {
            let call = Call {
                input: &input,
                ..*call
            };
            let result: T = match self.send_with_retries(&call).await {
                Ok(result) => result,
                Err(error) => {
                    Box::pin(self.handle_url_elicitations(error)).await?;
                    continue;
                }
            };
            let Some(json) = result.as_raw() else {
                return Ok(Outcome::Complete(result));
            };
            let metadata = ResultMetadata::parse(json);
            if metadata.is_error() {
                let redacted = self.0.context.redact_tool_error(&call, json);
                return Ok(Outcome::Complete(redacted.into()));
            }
            match metadata.result_type.map(RawValue::get) {
                None | Some(r#""complete""#) => {
                    let ttl = metadata.parse_ttl().filter(|_| round == 0);
                    if let Some(((key, generation), ttl)) = key.zip(ttl) {
                        cache.insert_result(key, json, ttl, generation);
                    }
                    return Ok(Outcome::Complete(result));
                }
                Some(r#""input_required""#) => {
                    input = Box::pin(self.collect_input(json, round)).await?
                }
                // Decoded, because a serializer may escape the `/` in an extension's type.
                Some(other)
                    if let Ok(name) = serde_json::from_str::<String>(other)
                        && let Some(resolver) = self.0.resolvers.get(&name)
                        && (name != TASK_RESULT_TYPE || self.can_create_task(call.method)) =>
                {
                    let options = call.options.cloned().unwrap_or_default();
                    let resolution = resolver(self.clone(), json.to_owned(), options);
                    return Ok(Outcome::Deferred(resolution));
                }
                Some(other) if self.server().revision.has_result_type() => {
                    return Err(Error::protocol(format!("unknown resultType {other:.100}")));
                }
                // `resultType` is not reserved in handshake revisions.
                Some(_) => return Ok(Outcome::Complete(result)),
            }
        }
        Err(Error::protocol(format!(
            "the server still requires input after the limit of {MAX_INPUT_ROUNDS} rounds"
        )))
    }

    async fn send_with_retries<T: ResultType>(&self, call: &Call<'_>) -> Result<T, Error> {
        let context = &self.0.context;
        let mut state = RetryState::default();
        loop {
            let session = self.get_session().await?;
            if let Some(server) = call.required_session
                && !std::ptr::eq(server, &*session.server)
            {
                return Err(Error::protocol("the cursor's session has expired"));
            }
            if context.options.handlers.has_server_message_handlers() && call.name.is_some() {
                session.ensure_get_stream().await;
            }
            let failure = match session.send_request(context.allocate_id(), call).await {
                Ok(result) => return Ok(result),
                Err(failure) => failure,
            };
            Box::pin(self.prepare_retry(failure, call, &session, &mut state)).await?;
        }
    }

    /// Prepares a retry of `call`, or returns the error if it must not be retried.
    async fn prepare_retry(
        &self,
        RequestFailure { error, retry_class }: RequestFailure,
        call: &Call<'_>,
        session: &Session,
        state: &mut RetryState,
    ) -> Result<(), Error> {
        let code = error.rpc_code();
        let is_mismatch = retry_class == RetryClass::ProtocolMismatch
            || code == Some(code::UNSUPPORTED_PROTOCOL_VERSION);
        let is_expired = retry_class == RetryClass::SessionExpired
            || (retry_class == RetryClass::SessionSuspect && session.is_expired().await);
        match retry_class {
            _ if is_expired && state.reopen_count < MAX_SESSION_REOPENS => {
                state.reopen_count += 1;
                session.connection.closed.cancel();
            }
            // The server may have restarted with a different revision.
            _ if is_mismatch && !state.has_renegotiated && code != Some(code::HEADER_MISMATCH) => {
                state.has_renegotiated = true;
                session.connection.closed.cancel();
            }
            RetryClass::Interrupted(delay)
                if state.retry_count < MAX_RETRIES
                    && delay < call.get_timeout(&self.0.context.options) =>
            {
                if !self.is_safe_to_retry(call).await {
                    let hint = "not retried: the server may have executed the request, \
                                which is not declared read-only or idempotent";
                    return Err(error.with_hint(hint));
                }
                sleep(delay.max(RETRY_DELAY * state.retry_count)).await;
                state.retry_count += 1;
            }
            _ => return Err(add_revision_hint(error, &session.server)),
        }
        Ok(())
    }

    fn can_create_task(&self, method: &str) -> bool {
        method == method::TOOLS_CALL && self.server().revision.has_extensions()
    }

    async fn is_safe_to_retry(&self, call: &Call<'_>) -> bool {
        match (call.method, call.name) {
            (method::TOOLS_CALL, Some(tool)) => self.is_tool_safe_to_retry(tool).await,
            (method::PING | method::PROMPTS_GET | method::COMPLETE, _) => true,
            (method::RESOURCES_SUBSCRIBE | method::RESOURCES_UNSUBSCRIBE, _) => true,
            // A server ignores a repeated input response or cancellation.
            (other, _) => method::is_cacheable(other) || method::is_task_method(other),
        }
    }
}

/// Names a handshake revision if a server that offered a stateless one demands `initialize`.
fn add_revision_hint(error: Error, server: &ServerDescription) -> Error {
    let is_handshake_required = error.rpc_error().is_some_and(|rpc_error| {
        // Other codes come from handlers, whose own resources may be uninitialized.
        matches!(rpc_error.code, code::INVALID_REQUEST | -32002..=-32000)
            && rpc_error.message.to_lowercase().contains("initializ")
    });
    if server.revision.has_handshake() || !is_handshake_required {
        return error;
    }
    let offered = server
        .supported_versions
        .iter()
        .filter_map(|version| Revision::from_name(version));
    let revision = offered.filter(|revision| revision.has_handshake()).max();
    error.with_hint(Hint::PinRevision(
        revision.unwrap_or(Revision::LATEST_WITH_HANDSHAKE),
    ))
}

impl<'a> ResultMetadata<'a> {
    fn parse(result: &'a RawValue) -> Self {
        serde_json::from_str(result.get()).unwrap_or_default()
    }

    fn is_error(&self) -> bool {
        self.is_error.is_some_and(repair::is_flag_set)
    }

    fn parse_ttl(&self) -> Option<Duration> {
        let milliseconds: f64 = self.ttl_ms?.get().parse().ok()?;
        let ttl = Duration::try_from_secs_f64(milliseconds / 1e3).ok();
        ttl.filter(|ttl| !ttl.is_zero())
    }
}
