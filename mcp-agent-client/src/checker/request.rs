//! The messages and HTTP requests that the client sends.

use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderMap, HeaderName, HeaderValue, Method};
use serde_json::value::to_raw_value;
use serde_json::{Value, json};
use shared_protocol::conformance::Rule;
use shared_protocol::mcp::method;
use shared_protocol::mirror::MirroredParam;
use shared_protocol::transcript::{self, RequestHead};
use shared_protocol::{Revision, Transport, headers};
use url::Url;

use super::json::get_text;
use super::message::parse_value;

/// The name that probes use for a nonexistent item.
pub(super) const UNKNOWN_NAME: &str = "mcp-check-no-such-item";

/// A message with its HTTP method and headers, which stdio ignores.
#[derive(Clone, Debug, Default)]
pub(super) struct ClientRequest {
    pub message: Value,
    pub http_method: Method,
    pub headers: HeaderMap,
    pub kind: RequestKind,
    /// Whether a conforming client might send it. Most validators ignore other requests.
    pub is_conforming: bool,
    /// Whether the connection adds its session id.
    pub is_in_session: bool,
    pub has_token: bool,
    /// Overrides the MCP endpoint.
    pub url: Option<Url>,
    /// The rule that the server violates if this message stops it, unless that is the default.
    pub outage_rule: Option<&'static Rule>,
    /// Overrides the serialized `message`.
    text: Option<String>,
}

/// Determines the response that the server must send.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum RequestKind {
    Request,
    Notification,
    /// The client's response to a server request.
    Response,
    Batch,
    Malformed,
    /// The GET that opens the stream of unsolicited messages.
    Listen,
    /// Any other HTTP request. Only the probe that sends it checks the response body.
    #[default]
    Http,
}

impl RequestKind {
    /// Whether the server might send a JSON-RPC response to it, even in violation of a rule.
    pub(super) fn is_answerable(self) -> bool {
        !matches!(self, Self::Response | Self::Listen | Self::Http)
    }
}

impl ClientRequest {
    /// Creates a request without headers or body.
    pub(super) fn new(http_method: Method) -> Self {
        Self {
            http_method,
            is_in_session: true,
            has_token: true,
            ..Self::default()
        }
    }

    /// Creates a request to the MCP endpoint, with the media type and version headers of `revision`.
    pub(super) fn from_method(revision: Revision, http_method: Method) -> Self {
        let mut request = Self::new(http_method).header(ACCEPT, headers::ACCEPT_BOTH);
        if request.http_method == Method::POST {
            request = request.header(CONTENT_TYPE, headers::JSON);
        }
        match revision.has_version_header() {
            true => request.header(headers::PROTOCOL_VERSION, revision.as_str()),
            false => request,
        }
    }

    /// Creates a POST of `message`, with the headers that `revision` requires.
    pub(super) fn from_message(revision: Revision, kind: RequestKind, message: Value) -> Self {
        let mut request = Self::from_method(revision, Method::POST);
        let method = get_text(&message["method"]);
        if revision.has_mirrored_headers() && !method.is_empty() {
            let name =
                method::get_name_param(method).and_then(|key| message["params"][key].as_str());
            if let Some(name) = name {
                request = request.header(headers::NAME, headers::encode_value(name));
            }
            request = request.header(headers::METHOD, method);
        }
        request.is_conforming = !matches!(kind, RequestKind::Batch | RequestKind::Malformed);
        (request.message, request.kind) = (message, kind);
        request
    }

    /// Creates a JSON-RPC request, or a notification if `id` is `None`. Null `params` are omitted.
    pub(super) fn from_call(
        revision: Revision,
        id: Option<u64>,
        method: &str,
        params: Value,
    ) -> Self {
        let (kind, mut message) = match id {
            Some(id) => (RequestKind::Request, json!({"jsonrpc": "2.0", "id": id})),
            None => (RequestKind::Notification, json!({"jsonrpc": "2.0"})),
        };
        message["method"] = method.into();
        if !params.is_null() {
            message["params"] = params;
        }
        Self::from_message(revision, kind, message)
    }

    /// Creates a GET that resumes a stream after the event `event_id`.
    pub(super) fn from_event_id(revision: Revision, event_id: &str) -> Self {
        let request =
            Self::from_method(revision, Method::GET).header(ACCEPT, headers::EVENT_STREAM);
        request.header(headers::LAST_EVENT_ID, event_id)
    }

    /// Parses a stored request, and infers its kind from its HTTP method and its body.
    pub(super) fn from_stored(stored: &transcript::Request) -> Self {
        let text = String::from_utf8_lossy(&stored.body);
        // Several lines in one write receive responses like a batch.
        let parse_lines = |_| text.lines().map(parse_value).collect();
        let mut request = Self::new(Method::POST).text(&*text);
        request.message = parse_value(&text).or_else(parse_lines).unwrap_or_default();
        if let Some(head) = &stored.head {
            request.http_method = head.method.parse().unwrap_or(Method::OPTIONS);
            request.headers = head.headers.clone();
        }
        let is_listen =
            !stored.is_nonconforming && !request.headers.contains_key(headers::LAST_EVENT_ID);
        request.kind = match request.http_method {
            Method::POST => classify_message(&request.message),
            Method::GET if is_listen => RequestKind::Listen,
            _ => RequestKind::Http,
        };
        let is_invalid = matches!(request.kind, RequestKind::Malformed | RequestKind::Http);
        request.is_conforming = !(stored.is_nonconforming || is_invalid);
        request
    }

    pub(super) fn to_stored(&self, transport: Transport) -> transcript::Request {
        let head = (transport != Transport::Stdio).then(|| RequestHead {
            method: self.http_method.to_string(),
            url: self.url.as_ref().map(Url::to_string),
            headers: self.headers.clone(),
        });
        let mut stored = transcript::Request::new(head, self.to_body());
        stored.is_nonconforming = !self.is_conforming;
        stored
    }

    /// Makes it the request for the stream of unsolicited messages.
    pub(super) fn into_listen(mut self) -> Self {
        (self.kind, self.is_conforming) = (RequestKind::Listen, true);
        self.header(ACCEPT, headers::EVENT_STREAM)
    }

    pub(super) fn id(mut self, id: Value) -> Self {
        self.message["id"] = id;
        self
    }

    /// Sets a header, unless `name` or `value` is invalid in HTTP.
    pub(super) fn header(mut self, name: impl AsRef<str>, value: impl AsRef<[u8]>) -> Self {
        let value = HeaderValue::from_bytes(value.as_ref());
        if let (Ok(name), Ok(value)) = (HeaderName::try_from(name.as_ref()), value) {
            self.is_in_session &= name != headers::SESSION_ID;
            self.headers.insert(name, value);
        }
        self
    }

    /// Adds the header of each of `params` that the arguments of this tool call have.
    pub(super) fn with_mirrored_params(mut self, params: &[MirroredParam]) -> Self {
        if !params.is_empty() {
            let arguments = to_raw_value(&self.message["params"]["arguments"]).unwrap_or_default();
            for param in params {
                if let Some(value) = param.encode_header(&arguments) {
                    self = self.header(&param.header, value);
                }
            }
        }
        self
    }

    pub(super) fn without_header(mut self, name: impl AsRef<str>) -> Self {
        self.is_in_session &= headers::SESSION_ID != name.as_ref();
        self.headers.remove(name.as_ref());
        self
    }

    /// Marks it as a request that a conforming client would not send.
    pub(super) fn nonconforming(mut self) -> Self {
        self.is_conforming = false;
        self
    }

    pub(super) fn with_outage_rule(mut self, rule: &'static Rule) -> Self {
        self.outage_rule = Some(rule);
        self
    }

    pub(super) fn without_token(mut self) -> Self {
        self.has_token = false;
        self.nonconforming()
    }

    /// Sets the exact body.
    pub(super) fn text(mut self, text: impl Into<String>) -> Self {
        self.text = Some(text.into());
        self
    }

    pub(super) fn method(&self) -> &str {
        get_text(&self.message["method"])
    }

    pub(super) fn is_tool_call(&self) -> bool {
        self.method() == method::TOOLS_CALL
    }

    /// Whether it may run the server's application code, which has no bound on its duration.
    pub(super) fn is_long_running(&self) -> bool {
        let method = self.method();
        [
            method::TOOLS_CALL,
            method::RESOURCES_READ,
            method::PROMPTS_GET,
            method::COMPLETE,
        ]
        .contains(&method)
            || method.starts_with("tasks/")
    }

    pub(super) fn to_body(&self) -> Bytes {
        match (&self.text, &self.message) {
            (Some(text), _) => text.clone().into(),
            (None, Value::Null) => Bytes::new(),
            (None, message) => message.to_string().into(),
        }
    }

    /// Returns the ids that its responses may have.
    pub(super) fn iter_ids(&self) -> impl Iterator<Item = &Value> {
        let messages = match (&self.message, self.kind) {
            (_, RequestKind::Response) => &[],
            (Value::Array(batch), _) => batch.as_slice(),
            (message, _) => std::slice::from_ref(message),
        };
        let ids = messages.iter().map(|message| &message["id"]);
        ids.filter(|id| !id.is_null())
    }
}

fn classify_message(message: &Value) -> RequestKind {
    let is_notification = |message: &Value| message.get("id").is_none();
    match message {
        Value::Array(batch) if !batch.iter().all(is_notification) => RequestKind::Batch,
        Value::Array(batch) if !batch.is_empty() => RequestKind::Notification,
        _ if message["jsonrpc"] != "2.0" || message["params"].is_string() => RequestKind::Malformed,
        _ if message.get("result").or(message.get("error")).is_some() => RequestKind::Response,
        _ if !message["method"].is_string() => RequestKind::Malformed,
        _ if is_notification(message) => RequestKind::Notification,
        _ if message["id"].is_string() || message["id"].is_number() => RequestKind::Request,
        _ => RequestKind::Malformed,
    }
}
