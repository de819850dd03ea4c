//! [Detects a server's revision and transport](https://modelcontextprotocol.io/specification/2026-07-28/basic/versioning#backward-compatibility-with-initialization-based-versions):
//! `server/discover`, then `initialize`, then `initialize` over HTTP+SSE.

use std::{pin::pin, sync::Arc, time::Duration};

use futures_util::{FutureExt, future::FusedFuture};
use serde_json::{Value, json, value::RawValue};
use shared_protocol::jsonrpc::{ErrorObject, code};
use shared_protocol::mcp::{InitializeParams, SetLevelParams, meta_key, method};
use shared_protocol::{Revision, Transport};
use tokio_util::sync::DropGuard;

use super::connection::{Connection, RequestFailure, RequestResult, RetryClass};
use super::context::{ClientContext, create_timeout_error};
use super::outgoing::{Call, OutgoingRequest, RequestTemplate, strip_braces};
use super::{Error, ErrorKind, ServerDescription, Target, repair, session::Session};
use crate::Hint;

/// If `server/discover` has no response after this timeout, `initialize` is sent concurrently.
const PROBE_TIMEOUT: Duration = Duration::from_secs(2);
/// Longer over HTTP, where older servers reject the probe, so a delay usually means a slow host.
const HTTP_PROBE_TIMEOUT: Duration = Duration::from_secs(10);
/// Allows every fallback in sequence, plus one version renegotiation.
const MAX_ATTEMPTS: usize = 5;

pub(super) async fn open_session(context: &Arc<ClientContext>) -> Result<Session, Error> {
    let mut handshake = Handshake::start(context)?;
    let pinned = context.options.revision;
    let mut candidate = pinned.unwrap_or(Revision::LATEST);
    let mut may_restart = pinned.is_none();
    let mut attempts = 0;
    let (step, error) = loop {
        attempts += 1;
        let (step, outcome) = match candidate.has_handshake() {
            false if pinned.is_none() && attempts == 1 => handshake.probe_revision(candidate).await,
            false => (method::DISCOVER, handshake.send_discover(candidate).await),
            true => (
                method::INITIALIZE,
                handshake.send_initialize(candidate).await,
            ),
        };
        let RequestFailure { error, retry_class } = match outcome {
            Ok(_) if attempts == 1 && handshake.connection.closed.is_cancelled() => {
                handshake = handshake.restart().await?;
                continue;
            }
            Ok(server) => return Ok(handshake.into_session(server, step).await),
            Err(failure) if attempts == MAX_ATTEMPTS => break (step, failure.error),
            Err(failure) => failure,
        };
        let rpc_error = error.rpc_error().into_iter();
        let offered = Vec::from_iter(rpc_error.flat_map(ErrorObject::supported_versions));
        let is_http_initialize =
            step == method::INITIALIZE && handshake.connection.transport() == Transport::Http;
        if !offered.is_empty() {
            match select_revision(&offered, pinned) {
                Some(revision) => candidate = revision,
                None => break (step, create_revision_error(&offered, pinned)),
            }
            if is_http_initialize {
                // The rejection may have carried an `Mcp-Session-Id` that identifies no session.
                handshake = handshake.restart().await?;
            }
            continue;
        }
        let should_try_sse = is_http_initialize && is_legacy_transport_error(&error, retry_class);
        if step == method::DISCOVER
            && (pinned.is_some() || !is_older_server_error(&error, retry_class))
        {
            break (step, error);
        } else if handshake.connection.closed.is_cancelled() && std::mem::take(&mut may_restart) {
            // Some older servers exit on an unknown method.
            handshake = handshake.restart().await?;
        } else if should_try_sse {
            // An error reply to this specific request is probably the real cause.
            let is_specific_error = retry_class == RetryClass::Permanent
                && error.status().is_some_and(|status| status != 405);
            let probe_timeout = match is_specific_error {
                true => PROBE_TIMEOUT,
                false => HTTP_PROBE_TIMEOUT,
            };
            match handshake.start_sse(probe_timeout).await {
                Ok(Some(connection)) => handshake = Handshake::new(connection),
                Err(error) if !is_specific_error => break ("GET", error),
                _ => break (step, error),
            }
        } else if step == method::INITIALIZE {
            break (step, error);
        }
        if !candidate.has_handshake() {
            candidate = Revision::LATEST_WITH_HANDSHAKE;
        }
    };
    let is_child = handshake.connection.transport() == Transport::Stdio;
    let error = match (error.kind(), pinned) {
        (ErrorKind::Rejected, Some(pinned)) => error.with_hint(Hint::UnpinRevision(pinned)),
        (ErrorKind::Rejected, None) => error.with_hint(Hint::CheckMcpServer),
        (ErrorKind::TimedOut, _) if is_child => error.with_hint(Hint::CheckStdioMode),
        _ => error,
    };
    Err(context.add_location(error, step))
}

/// A connection whose revision is not yet negotiated.
struct Handshake {
    connection: Arc<Connection>,
    close_guard: DropGuard,
}

type HandshakeResult = RequestResult<ServerDescription>;

impl Handshake {
    fn new(connection: Arc<Connection>) -> Self {
        Self {
            close_guard: connection.closed.clone().drop_guard(),
            connection,
        }
    }

    fn start(context: &Arc<ClientContext>) -> Result<Self, Error> {
        let connection =
            Connection::start(context).map_err(|error| context.add_location(error, "start"))?;
        Ok(Self::new(connection))
    }

    /// Replaces a connection that is closed or has no background tasks.
    async fn restart(self) -> Result<Self, Error> {
        self.connection.wait_for_tasks().await;
        Self::start(&self.connection.context)
    }

    /// No response can mean an older server or a slow start, so both requests stay pending.
    /// The connection is closed if a child process accepts both.
    async fn probe_revision(&self, revision: Revision) -> (&'static str, HandshakeResult) {
        let ClientContext { options, clock, .. } = &*self.connection.context;
        let probe_timeout = match options.target {
            Target::Http(_) => HTTP_PROBE_TIMEOUT.min(options.timeout / 2),
            Target::Stdio(_) => PROBE_TIMEOUT.min(options.timeout / 2),
            #[cfg(feature = "embedded-server")]
            Target::Embedded => options.timeout,
        };
        let mut discovering = pin!(self.send_discover(revision).fuse());
        let probing = clock.run_with_timeout(probe_timeout, &mut discovering);
        if let Some(outcome) = probing.await {
            return (method::DISCOVER, outcome);
        }
        let mut initializing = pin!(self.send_initialize(Revision::LATEST_WITH_HANDSHAKE));
        let outcome = tokio::select! {
            biased;
            Ok(server) = &mut discovering => {
                // The TypeScript SDK then locks the process to the handshake revision.
                if self.connection.transport() == Transport::Stdio
                    && let Some(Ok(_)) = clock.run_with_timeout(probe_timeout, initializing).await
                {
                    self.connection.closed.cancel();
                }
                return (method::DISCOVER, Ok(server));
            }
            outcome = &mut initializing => outcome,
        };
        // A stateless server may reject `initialize` before it responds to `server/discover`.
        if matches!(&outcome, Err(failure) if failure.error.kind() == ErrorKind::Rejected)
            && !discovering.is_terminated()
            && let Ok(server) = discovering.await
        {
            return (method::DISCOVER, Ok(server));
        }
        (method::INITIALIZE, outcome)
    }

    async fn send_discover(&self, revision: Revision) -> HandshakeResult {
        let call = Call::new(method::DISCOVER, "");
        let result = self.send_request(revision, &call).await?;
        let versions = result["supportedVersions"].as_array().into_iter().flatten();
        let versions = Vec::from_iter(versions.filter_map(Value::as_str).map(str::to_owned));
        if versions.is_empty() {
            return Err(Error::protocol("the result has no `supportedVersions`").into());
        }
        if !versions.iter().any(|version| version == revision.as_str()) {
            let error = ErrorObject::new(code::UNSUPPORTED_PROTOCOL_VERSION, "unsupported version");
            return Err(Error::from(error.with_data(json!({ "supported": versions }))).into());
        }
        Ok(self.describe_server(&result, revision, versions))
    }

    async fn send_initialize(&self, requested: Revision) -> HandshakeResult {
        let options = &self.connection.context.options;
        let params = json!(InitializeParams {
            protocol_version: requested.to_string(),
            capabilities: options.handlers.build_capabilities(requested),
            client_info: options.info.clone().adapt_to_revision(requested),
        });
        let params = params.to_string();
        let call = Call::new(method::INITIALIZE, strip_braces(&params));
        let result = self.send_request(requested, &call).await?;
        let returned = result["protocolVersion"].as_str();
        let returned = returned.unwrap_or(requested.as_str());
        let revision = select_revision(&[returned], options.revision)
            .ok_or_else(|| create_revision_error(&[returned], options.revision))?;
        Ok(self.describe_server(&result, revision, vec![returned.to_owned()]))
    }

    async fn send_request(&self, revision: Revision, call: &Call<'_>) -> RequestResult<Value> {
        let (connection, context) = (&self.connection, &self.connection.context);
        let (id, limit) = (context.allocate_id(), context.options.timeout);
        let template = &RequestTemplate::new(&context.options, revision);
        let sending = connection.send_request(OutgoingRequest { id, call, template });
        let outcome = context.clock.run_with_timeout(limit, sending).await;
        let result: Box<RawValue> = outcome
            .ok_or_else(|| create_timeout_error(limit, &connection.collect_diagnostics()))??;
        if let Ok(object @ Value::Object(_)) = repair::decode_json(&result) {
            return Ok(object);
        }
        let excerpt = context.format_excerpt(result.get().as_bytes());
        Err(Error::protocol(format!("the result is not a JSON object: {excerpt}")).into())
    }

    async fn start_sse(&self, probe_timeout: Duration) -> Result<Option<Arc<Connection>>, Error> {
        let context = &self.connection.context;
        let Some(http) = &context.http else {
            return Ok(None);
        };
        let limit = context.options.timeout.min(probe_timeout);
        let starting = Connection::start_sse(context, http, limit);
        let outcome = context.clock.run_with_timeout(limit, starting).await;
        outcome.unwrap_or(Ok(None))
    }

    fn describe_server(
        &self,
        result: &Value,
        revision: Revision,
        versions: Vec<String>,
    ) -> ServerDescription {
        let decode_info = |info| repair::decode_valid_members(info, &["name"]).ok();
        let info = decode_info(&result["_meta"][meta_key::SERVER_INFO]);
        ServerDescription {
            revision,
            transport: self.connection.transport(),
            info: info.or_else(|| decode_info(&result["serverInfo"])),
            capabilities: repair::decode_capabilities(&result["capabilities"]),
            instructions: result["instructions"].as_str().map(str::to_owned),
            supported_versions: versions,
        }
    }

    async fn into_session(self, server: ServerDescription, step: &str) -> Session {
        let session = Session::new(self.connection, self.close_guard, server);
        if step != method::INITIALIZE {
            return session;
        }
        let (connection, context) = (&session.connection, &session.connection.context);
        let handlers = &context.options.handlers;
        if handlers.roots.is_some() {
            // Servers request roots as soon as they receive `notifications/initialized`.
            session.open_get_stream_early().await;
        }
        connection.send_notification(method::INITIALIZED).await;
        if handlers.roots.is_some() {
            session.ensure_get_stream().await;
        }
        if let (Some((level, _)), Some(_)) = (&handlers.log, &session.server.capabilities.logging) {
            let params = json!(SetLevelParams { level: *level }).to_string();
            let call = Call::new(method::SET_LOG_LEVEL, strip_braces(&params));
            // The client also filters by level, so an error or a timeout is harmless.
            let sending = session.send_request::<Box<RawValue>>(context.allocate_id(), &call);
            context.clock.run_with_timeout(PROBE_TIMEOUT, sending).await;
        }
        session
    }
}

/// True unless delivery failed, or the error code exists only in stateless revisions.
fn is_older_server_error(error: &Error, retry_class: RetryClass) -> bool {
    let is_newer = matches!(
        error.rpc_code(),
        Some(code::HEADER_MISMATCH | code::MISSING_CLIENT_CAPABILITY)
    );
    match error.kind() {
        ErrorKind::InvalidInput | ErrorKind::Unauthorized | ErrorKind::TimedOut => false,
        ErrorKind::Unreachable => retry_class != RetryClass::Permanent,
        _ => !is_newer && error.status().is_none_or(|status| status != 429),
    }
}

/// Matches the fallback statuses of the specification, unless the error code implies a newer server.
fn is_legacy_transport_error(error: &Error, retry_class: RetryClass) -> bool {
    let is_newer = matches!(
        error.rpc_code(),
        Some(code::METHOD_NOT_FOUND | code::HEADER_MISMATCH | code::UNSUPPORTED_PROTOCOL_VERSION)
    );
    match error.status().map(|status| status.as_u16()) {
        Some(405) => true,
        Some(400 | 404) if !is_newer => true,
        _ => retry_class == RetryClass::ProtocolMismatch,
    }
}

fn select_revision(offered: &[&str], pinned: Option<Revision>) -> Option<Revision> {
    let known = offered.iter().copied().filter_map(Revision::from_name);
    let is_allowed = |revision: &Revision| pinned.is_none_or(|pinned| pinned == *revision);
    known.filter(is_allowed).max()
}

fn create_revision_error(offered: &[&str], pinned: Option<Revision>) -> Error {
    let (expected, hint) = match pinned {
        Some(pinned) => (pinned.to_string(), Hint::UnpinRevision(pinned)),
        None => (
            Revision::ALL.map(Revision::as_str).join(", "),
            "update the server or this client".into(),
        ),
    };
    let offered = offered.join(", ");
    let message = format!("the server supports revision {offered:.200}, not {expected}");
    Error::new(ErrorKind::Protocol, message).with_hint(hint)
}
