//! Client state that outlives a session: options, cache and notification routing.

use std::sync::atomic::{AtomicU64, Ordering};
use std::{collections::HashMap, fmt::Display, sync::Arc, time::Duration};

use futures_util::future::BoxFuture;
use http::HeaderValue;
use parking_lot::Mutex;
use serde_json::{Value, value::RawValue};
use shared_protocol::jsonrpc::decode_params;
use shared_protocol::mcp::{CallToolResult, LogParams, ProgressParams, method};
use shared_protocol::{RawJson, redact::Redactor};
use tokio_util::sync::CancellationToken;

use super::{cache::Cache, clock::Clock, handlers::HandlerResult, incoming::parse_request_id};
use super::{options::ClientOptions, outgoing::Call, subscribers::Subscribers};
use crate::transport::{Authorizer, Challenge, HttpTransport};
use crate::{Error, ErrorKind, Hint, Target, text::truncate_text};

const EXCERPT_CHARS: usize = 300;

pub(super) struct ClientContext {
    pub options: ClientOptions,
    /// All sessions share its connection pool.
    pub http: Option<HttpTransport>,
    pub clock: Arc<Clock>,
    pub cache: Arc<Cache>,
    pub subscribers: Subscribers,
    pub closed: CancellationToken,
    pub redactor: Redactor,
    /// An excerpt of the first unreported stdout line that is not only a message.
    pub stray_output: Mutex<Option<String>>,
    last_id: AtomicU64,
    progress_listeners: Mutex<HashMap<u64, ProgressListener>>,
}

/// Routes one call's progress to its callback, until dropped.
pub(super) struct ProgressRegistration<'a> {
    context: &'a ClientContext,
    pub token: u64,
}

type ProgressCallback = Arc<dyn Fn(ProgressParams) + Send + Sync>;

struct ProgressListener {
    callback: ProgressCallback,
    last_progress_at: Duration,
}

/// Pauses the clock during a sign-in, and invalidates the cache when the credentials change.
struct ObservedAuthorizer {
    inner: Arc<dyn Authorizer>,
    clock: Arc<Clock>,
    cache: Arc<Cache>,
}

impl ClientContext {
    pub(super) fn new(options: ClientOptions) -> Result<Self, Error> {
        let subscribers = Subscribers::default();
        let (clock, cache) = (Arc::new(Clock::new()), subscribers.cache.clone());
        let mut settings = options.settings.clone();
        if let Some(inner) = settings.authorizer.take() {
            settings.authorizer = Some(Arc::new(ObservedAuthorizer {
                inner,
                clock: clock.clone(),
                cache: cache.clone(),
            }));
        }
        let (redactor, http) = match &options.target {
            Target::Http(url) => {
                let http = HttpTransport::new(url.clone(), settings)?;
                (http.redactor().clone(), Some(http))
            }
            target => (target.create_redactor(&settings.headers), None),
        };
        Ok(Self {
            options,
            http,
            clock,
            cache,
            subscribers,
            closed: CancellationToken::new(),
            redactor,
            stray_output: Mutex::default(),
            last_id: AtomicU64::new(0),
            progress_listeners: Mutex::default(),
        })
    }

    /// Never returns 0, which some servers treat as a missing id.
    pub(super) fn allocate_id(&self) -> u64 {
        self.last_id.fetch_add(1, Ordering::Relaxed) + 1
    }

    pub(super) fn track_progress(&self, callback: ProgressCallback) -> ProgressRegistration<'_> {
        let token = self.allocate_id();
        let listener = ProgressListener {
            callback,
            last_progress_at: Duration::ZERO,
        };
        self.progress_listeners.lock().insert(token, listener);
        ProgressRegistration {
            context: self,
            token,
        }
    }

    pub(super) async fn handle_request(&self, name: &str, params: Value) -> HandlerResult {
        let _pause = (name != method::PING).then(|| self.clock.pause());
        self.options.handlers.handle_request(name, params).await
    }

    pub(super) fn handle_notification(&self, name: &str, params: Option<&RawValue>) {
        if let Some(handler) = self.options.handlers.notifications.get(name)
            && let Err(error) = handler(params)
        {
            self.emit_warning(format_args!("ignored an invalid {name}: {}", error.message));
        }
        match name {
            method::PROGRESS => drop(self.report_progress(params)),
            method::LOG_MESSAGE => {
                if let Some((min_level, handler)) = &self.options.handlers.log
                    && let Some(params) = params
                    && let Ok(log) =
                        serde_json::from_str::<LogParams>(&self.redactor.redact(params.get()))
                    && log.level >= *min_level
                {
                    handler(log);
                }
            }
            _ => self.subscribers.handle_notification(name, params),
        }
    }

    pub(super) fn emit_warning(&self, warning: impl Display) {
        if let Some(handler) = &self.options.handlers.warning {
            let warning = self.redactor.redact(&warning.to_string());
            handler(&format!("{}: {warning}", self.options.target));
        }
    }

    /// Registers the secret arguments of `call`, which the server may quote in an error or a log.
    pub(super) fn register_arguments(&self, call: &Call<'_>) {
        let input = format!("{{{}}}", call.input);
        for json in [call.arguments.unwrap_or_default(), call.params, &input] {
            self.redactor.add_message(json);
        }
    }

    /// Adds the target and `step` to `error` and redacts it. Every returned error passes through here.
    pub(super) fn add_location(&self, error: Error, step: impl Display) -> Error {
        let step = self.redactor.redact(&step.to_string());
        let location = format_args!("{}: {step}", self.options.target);
        error.with_location(location, &self.redactor)
    }

    /// Formats the start of `bytes` on one line. Redacts first, because truncation could split a secret.
    pub(super) fn format_excerpt(&self, bytes: &[u8]) -> String {
        let start = String::from_utf8_lossy(&bytes[..bytes.len().min(64 * EXCERPT_CHARS)]);
        let redacted = self.redactor.redact(&start);
        let line = Vec::from_iter(redacted.split_whitespace()).join(" ");
        match line.as_str() {
            "" => "an empty body".into(),
            line => truncate_text(line, EXCERPT_CHARS).into(),
        }
    }

    /// Redacts a tool's error result, which may echo credentials and often ends up in logs.
    pub(super) fn redact_tool_error(&self, call: &Call<'_>, result: &RawValue) -> Box<RawValue> {
        self.register_arguments(call);
        let redacted = self.redactor.redact(result.get());
        // An all-digit secret can match outside a string, which makes the redacted text invalid JSON.
        serde_json::from_str(&redacted)
            .unwrap_or_else(|_| RawJson::from_value(&CallToolResult::error(redacted)).0)
    }

    fn report_progress(&self, params: Option<&RawValue>) -> Option<()> {
        let mut progress: ProgressParams = decode_params(params).ok()?;
        let token = parse_request_id(&progress.progress_token.to_string())?;
        progress.message = progress.message.map(|text| self.redactor.redact(&text));
        let callback = {
            let mut progress_listeners = self.progress_listeners.lock();
            let listener = progress_listeners.get_mut(&token)?;
            listener.last_progress_at = self.clock.elapsed();
            listener.callback.clone()
        };
        callback(progress);
        Some(())
    }
}

pub(super) fn create_timeout_error(limit: Duration, diagnostics: &str) -> Error {
    let limit = humantime::format_duration(limit);
    let message = format!("no response within {limit}{diagnostics}");
    Error::new(ErrorKind::TimedOut, message).with_hint(Hint::RaiseTimeout)
}

impl ProgressRegistration<'_> {
    pub(super) fn last_progress_at(&self) -> Duration {
        self.context.progress_listeners.lock()[&self.token].last_progress_at
    }
}

impl Drop for ProgressRegistration<'_> {
    fn drop(&mut self) {
        self.context.progress_listeners.lock().remove(&self.token);
    }
}

impl Authorizer for ObservedAuthorizer {
    fn authorization(&self) -> BoxFuture<'_, Result<Option<HeaderValue>, Error>> {
        self.inner.authorization()
    }

    fn challenged<'a>(&'a self, challenge: Challenge<'a>) -> BoxFuture<'a, Result<bool, Error>> {
        Box::pin(async move {
            let _pause = self.clock.pause();
            let is_renewed = self.inner.challenged(challenge).await?;
            if is_renewed {
                self.cache.invalidate();
            }
            Ok(is_renewed)
        })
    }
}
