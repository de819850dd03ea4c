//! The definition of a layer: its name, its conditions and its hooks.

use std::borrow::Cow;
use std::fmt;
use std::num::NonZeroU64;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use shared_protocol::conformance::Rule;
use shared_protocol::mcp::method;
use shared_protocol::sse::Event;
use shared_protocol::{Revision, Transport};

use super::call::Call;
use super::response::ResponseHead;
use crate::layers::document::JsonDocument;

pub(crate) const ANY_TRANSPORT: &[Transport] = &[Transport::Http, Transport::Sse, Transport::Stdio];
pub(crate) const ANY_HTTP: &[Transport] = &[Transport::Http, Transport::Sse];
pub(crate) const HTTP: &[Transport] = &[Transport::Http];
pub(crate) const STDIO: &[Transport] = &[Transport::Stdio];

/// A closure that can edit a `T` before it is sent to the client.
pub trait Hook<T>: Fn(&mut Call, &mut T) + Send + Sync + 'static {}
impl<T, F: Fn(&mut Call, &mut T) + Send + Sync + 'static> Hook<T> for F {}

/// A JSON-RPC method name.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Method(Cow<'static, str>);

macro_rules! define_methods {
    ($($name:ident),*) => {$(
        #[doc = concat!("See [`method::", stringify!($name), "`].")]
        pub const $name: Self = Self(Cow::Borrowed(method::$name));
    )*};
}

impl Method {
    define_methods!(INITIALIZE, INITIALIZED, DISCOVER, PING, CANCELLED, PROGRESS);
    define_methods!(TOOLS_LIST, TOOLS_CALL, PROMPTS_LIST, PROMPTS_GET, COMPLETE);
    define_methods!(RESOURCES_LIST, RESOURCES_TEMPLATES_LIST, RESOURCES_READ);
    define_methods!(RESOURCES_SUBSCRIBE, SUBSCRIPTIONS_LISTEN);
    define_methods!(SUBSCRIPTIONS_ACKNOWLEDGED, CREATE_MESSAGE);
    define_methods!(SET_LOG_LEVEL, LOG_MESSAGE);
    define_methods!(TASKS_GET, TASKS_UPDATE, TASKS_CANCEL, TASK_UPDATED);

    /// Creates a method that has no constant, such as that of an extension.
    pub fn new(name: impl Into<Cow<'static, str>>) -> Self {
        Self(name.into())
    }
}

/// An option of the reference server without which a layer has no effect.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ServerOption {
    /// The server has the conformance fixtures.
    Fixtures,
    /// The server requires a key.
    Auth,
    /// The server has an [authorization server](crate::oauth).
    OAuth,
    /// The server supports only the stateless revision.
    StatelessOnly,
}

impl ServerOption {
    /// The command-line arguments of the reference server that enable the option.
    pub fn as_args(self) -> &'static [&'static str] {
        match self {
            Self::Fixtures => &["--fixtures"],
            Self::Auth => &["--auth"],
            Self::OAuth => &["--oauth"],
            Self::StatelessOnly => &["--revision", "2026-07-28"],
        }
    }
}

/// A named change to the behavior of a backend.
///
/// A layer applies to an exchange if all of its conditions are true. Its hooks run in the order in
/// which they were added, and can capture state.
///
/// ```
/// use mcp_arithmetic_server::layers::{JsonExt, Layer, Layers, Method};
///
/// let title = String::from("Renamed");
/// let layer = Layer::new("titles", "Replaces the title of every tool")
///     .methods([Method::TOOLS_LIST])
///     .on_result(move |_, result| result.set("/tools/*/title", title.as_str()));
/// assert!(!Layers::default().with(layer).is_empty());
/// ```
#[derive(Clone)]
pub struct Layer {
    /// The name that selects a built-in layer, and identifies the layer in records.
    pub name: &'static str,
    /// A one-line summary of the behavior.
    pub description: &'static str,
    /// The rule that the layer violates. `None` for quirks and operational faults.
    pub violated_rule: Option<&'static Rule>,
    /// The transports to which the layer applies.
    pub transports: &'static [Transport],
    /// The server option that the layer depends on.
    pub required_option: Option<ServerOption>,
    /// The value of [`Call::duration`]. `None` if the layer takes no duration.
    pub duration: Option<Duration>,
    pub(in crate::layers) only_match: Option<NonZeroU64>,
    pub(in crate::layers) tool: Option<String>,
    conditions: Vec<Arc<Condition>>,
    pub(super) request_hooks: Hooks<()>,
    pub(super) message_hooks: Hooks<JsonDocument>,
    pub(super) head_hooks: Hooks<ResponseHead>,
    pub(super) event_hooks: Hooks<Event>,
    pub(super) frame_hooks: Hooks<Vec<u8>>,
    pub(super) banner: &'static str,
    pub(super) exit_delay: Option<Duration>,
}

type Condition = dyn Fn(&Call) -> bool + Send + Sync;
pub(super) type Hooks<T> = Vec<Arc<dyn Hook<T>>>;

impl Layer {
    /// Creates a layer that applies to every exchange and has no hooks.
    pub const fn new(name: &'static str, description: &'static str) -> Self {
        Self {
            name,
            description,
            violated_rule: None,
            transports: ANY_TRANSPORT,
            required_option: None,
            duration: None,
            only_match: None,
            tool: None,
            conditions: Vec::new(),
            request_hooks: Vec::new(),
            message_hooks: Vec::new(),
            head_hooks: Vec::new(),
            event_hooks: Vec::new(),
            frame_hooks: Vec::new(),
            banner: "",
            exit_delay: None,
        }
    }

    /// Creates a layer without a description.
    pub fn from_name(name: &'static str) -> Self {
        Self::new(name, "")
    }

    /// Creates a fault that violates `rule`. Its name and transports are those of the rule.
    pub fn from_rule(rule: &'static Rule) -> Self {
        let mut layer = Self::from_name(rule.id).transports(rule.transports);
        layer.violated_rule = Some(rule);
        layer
    }

    /// Sets the name.
    pub fn name(self, name: &'static str) -> Self {
        Self { name, ..self }
    }

    /// Sets the description.
    pub fn description(mut self, description: &'static str) -> Self {
        self.description = description;
        self
    }

    /// Sets the transports to which the layer applies.
    pub fn transports(self, transports: &'static [Transport]) -> Self {
        Self { transports, ..self }
    }

    /// Declares that the layer depends on `option`.
    pub fn required_option(mut self, option: ServerOption) -> Self {
        self.required_option = Some(option);
        self
    }

    /// Sets the value of [`Call::duration`], which `NAME=DURATION` overrides.
    pub fn duration(mut self, duration: Duration) -> Self {
        self.duration = Some(duration);
        self
    }

    /// Applies the layer only to requests for which `condition` is true.
    pub fn when(mut self, condition: impl Fn(&Call) -> bool + Send + Sync + 'static) -> Self {
        self.conditions.push(Arc::new(condition));
        self
    }

    /// Applies the layer only to messages with one of `methods`.
    pub fn methods(self, methods: impl Into<Vec<Method>>) -> Self {
        let methods = methods.into();
        self.when(move |call| methods.iter().any(|method| method.0 == call.method()))
    }

    /// Applies the layer only to calls of the tool `name`.
    pub fn tool(mut self, name: impl Into<String>) -> Self {
        let name = name.into();
        self.tool = Some(name.clone());
        self.when(move |call| call.method() == method::TOOLS_CALL && call.name() == name)
    }

    /// Applies the layer only in revisions that have `feature`, such as [`Revision::has_sessions`].
    pub fn revisions(self, feature: fn(Revision) -> bool) -> Self {
        self.when(move |call| call.has_feature(feature))
    }

    /// Applies the layer only to the matching request with this 1-based `number`.
    pub fn only_match(mut self, number: NonZeroU64) -> Self {
        self.only_match = Some(number);
        self
    }

    /// Adds a hook that runs before the backend, and can edit the request or respond to it.
    pub fn on_request(mut self, hook: impl Fn(&mut Call) + Send + Sync + 'static) -> Self {
        let hook = move |call: &mut Call, (): &mut ()| hook(call);
        self.request_hooks.push(Arc::new(hook));
        self
    }

    /// Adds a hook for every outgoing JSON value.
    pub fn on_message(self, hook: impl Hook<Value>) -> Self {
        self.on_path(&[], hook)
    }

    /// Adds a hook for the `result` of a response.
    pub fn on_result(self, hook: impl Hook<Value>) -> Self {
        self.on_path(&["result"], hook)
    }

    /// Adds a hook for the `error` of a response.
    pub fn on_error(self, hook: impl Hook<Value>) -> Self {
        self.on_path(&["error"], hook)
    }

    /// Adds a hook for the `params` of each outgoing notification or request with `method`.
    pub fn on_params(self, method: Method, hook: impl Hook<Value>) -> Self {
        self.on_message(move |call, message| {
            if message["method"] == *method.0 {
                let mut missing = Value::Null;
                hook(call, message.get_mut("params").unwrap_or(&mut missing));
                if !missing.is_null() {
                    message["params"] = missing;
                }
            }
        })
    }

    /// Adds a hook for the HTTP status and headers. It runs after the message hooks for a JSON body,
    /// and before them for an SSE stream.
    pub fn on_head(mut self, hook: impl Hook<ResponseHead>) -> Self {
        self.head_hooks.push(Arc::new(hook));
        self
    }

    /// Adds a hook for every server-sent event.
    pub fn on_event(mut self, hook: impl Hook<Event>) -> Self {
        self.event_hooks.push(Arc::new(hook));
        self
    }

    /// Adds a hook for the encoded bytes of every frame, including the terminator.
    pub fn on_frame(mut self, hook: impl Hook<Vec<u8>>) -> Self {
        self.frame_hooks.push(Arc::new(hook));
        self
    }

    /// Writes `banner` to the output when a stdio connection starts.
    pub fn banner(self, banner: &'static str) -> Self {
        Self { banner, ..self }
    }

    /// Keeps a stdio connection open for `delay` after its input ends.
    pub fn exit_delay(mut self, delay: Duration) -> Self {
        self.exit_delay = Some(delay);
        self
    }

    pub(in crate::layers) fn is_applicable(&self, call: &Call) -> bool {
        self.transports.contains(&call.transport)
            && self.conditions.iter().all(|condition| condition(call))
    }

    /// Like [`Layer::on_message`], for a hook that parses only the members that it needs.
    pub(in crate::layers) fn on_document(mut self, hook: impl Hook<JsonDocument>) -> Self {
        self.message_hooks.push(Arc::new(hook));
        self
    }

    /// Adds a hook for the value at the member names `path` in each outgoing message that has one.
    pub(in crate::layers) fn on_path(self, path: &'static [&str], hook: impl Hook<Value>) -> Self {
        self.on_document(move |call, message| message.edit_value(path, |value| hook(call, value)))
    }
}

impl fmt::Debug for Layer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Layer").field(&self.name).finish()
    }
}
