//! HTTP and SSE helpers that are independent of `mcp-agent-client`.

use reqwest::{Method, RequestBuilder, Response};
use serde_json::{Value, json};
use shared_protocol::Revision;
use shared_protocol::mcp::meta_key;

use crate::support::{self, with_deadline};

pub(crate) const STATELESS: Revision = Revision::LATEST;
pub(crate) const WITH_SESSIONS: Revision = Revision::LATEST_WITH_HANDSHAKE;

/// Sends the requests of a conforming client of one revision.
#[derive(Clone)]
pub(crate) struct HttpClient {
    pub client: reqwest::Client,
    pub url: String,
    pub revision: Revision,
    pub session: Option<String>,
}

impl HttpClient {
    pub(crate) fn new(url: &str, revision: Revision) -> Self {
        Self {
            client: support::create_http_client(),
            url: url.into(),
            revision,
            session: None,
        }
    }

    /// Creates a client and, in a handshake revision, sends `initialize`.
    pub(crate) async fn connect(url: &str, revision: Revision) -> Self {
        let mut http = Self::new(url, revision);
        if revision.has_handshake() {
            let response = http
                .post_message(&build_initialize(revision, json!({})))
                .await;
            assert_eq!(response.status(), 200);
            http.session = get_header(&response, "mcp-session-id");
        }
        http
    }

    /// Builds a request with only the headers that do not depend on the message.
    pub(crate) fn build_base_request(&self, method: Method) -> RequestBuilder {
        let mut request = (self.client.request(method, &self.url))
            .header("accept", "application/json, text/event-stream");
        if let Some(session) = &self.session {
            request = request.header("mcp-session-id", session);
        }
        if self.revision.has_version_header() {
            request = request.header("mcp-protocol-version", self.revision.as_str());
        }
        request
    }

    pub(crate) fn build_post(&self, message: &Value) -> RequestBuilder {
        let params = &message["params"];
        let mirrored = [
            ("mcp-method", message["method"].as_str()),
            (
                "mcp-name",
                ["name", "uri", "taskId"]
                    .iter()
                    .find_map(|key| params[key].as_str()),
            ),
            ("mcp-param-region", params["arguments"]["region"].as_str()),
        ];
        (mirrored
            .into_iter()
            .filter(|_| self.revision.has_mirrored_headers()))
        .filter_map(|(name, value)| Some((name, value?)))
        .fold(
            self.build_base_request(Method::POST).json(message),
            |request, (name, value)| request.header(name, value),
        )
    }

    pub(crate) async fn post_message(&self, message: &Value) -> Response {
        with_deadline("a response", self.build_post(message).send())
            .await
            .unwrap()
    }

    /// Posts `message` with the header `name` set to `value`, or removed if `value` is `None`.
    pub(crate) async fn post_with_header(
        &self,
        message: &Value,
        name: &'static str,
        value: Option<&str>,
    ) -> Response {
        let mut request = self.build_post(message).build().unwrap();
        request.headers_mut().remove(name);
        request.headers_mut().extend(value.map(|value| {
            (
                name.parse::<http::HeaderName>().unwrap(),
                value.parse().unwrap(),
            )
        }));
        with_deadline("a response", self.client.execute(request))
            .await
            .unwrap()
    }

    pub(crate) fn build_request(&self, method: &str, params: Value) -> Value {
        build_request(self.revision, 1, method, params)
    }

    pub(crate) fn build_tool_call(&self, tool: &str, arguments: Value) -> Value {
        self.build_request(
            "tools/call",
            json!({ "name": tool, "arguments": arguments }),
        )
    }

    pub(crate) fn build_add_call(&self) -> Value {
        self.build_tool_call("wf_arithmetic_add", json!({ "number1": 25, "number2": 10 }))
    }

    pub(crate) async fn assert_add_succeeds(&self) {
        assert_eq!(
            get_text(&read_json(self.post_message(&self.build_add_call()).await).await),
            "35"
        );
    }
}

pub(crate) fn build_request(revision: Revision, id: i64, method: &str, mut params: Value) -> Value {
    if revision.has_request_metadata() {
        params["_meta"][meta_key::PROTOCOL_VERSION] = json!(revision);
        if params["_meta"].get(meta_key::CLIENT_CAPABILITIES).is_none() {
            params["_meta"][meta_key::CLIENT_CAPABILITIES] = json!({});
        }
    }
    json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params })
}

pub(crate) fn build_notification(method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "method": method, "params": params })
}

pub(crate) fn build_initialize(version: impl serde::Serialize, capabilities: Value) -> Value {
    let client = json!({ "name": "test", "version": "1" });
    let params =
        json!({ "protocolVersion": version, "capabilities": capabilities, "clientInfo": client });
    build_request(WITH_SESSIONS, 0, "initialize", params)
}

pub(crate) fn get_header(response: &Response, name: &str) -> Option<String> {
    Some(response.headers().get(name)?.to_str().unwrap().into())
}

pub(crate) async fn read_json(response: Response) -> Value {
    with_deadline("the response body", response.json())
        .await
        .unwrap()
}

/// Returns the HTTP status and the JSON-RPC error code.
pub(crate) async fn read_error(response: Response) -> (u16, i64) {
    let (status, reply) = (response.status().as_u16(), read_json(response).await);
    (status, get_error_code(&reply))
}

#[track_caller]
pub(crate) fn get_error_code(reply: &Value) -> i64 {
    reply["error"]["code"]
        .as_i64()
        .unwrap_or_else(|| panic!("not an error: {reply}"))
}

#[track_caller]
pub(crate) fn get_text(reply: &Value) -> &str {
    reply["result"]["content"][0]["text"]
        .as_str()
        .unwrap_or_else(|| panic!("no text: {reply}"))
}

pub(crate) struct EventReader {
    response: Response,
    buffer: Vec<u8>,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Event {
    pub id: Option<String>,
    pub data: String,
}

impl EventReader {
    #[track_caller]
    pub(crate) fn new(response: Response) -> Self {
        assert_eq!(
            get_header(&response, "content-type").as_deref(),
            Some("text/event-stream")
        );
        let buffer = Vec::new();
        Self { response, buffer }
    }

    pub(crate) async fn read_event(&mut self) -> Option<Event> {
        loop {
            let Some(end) = self.buffer.windows(2).position(|pair| pair == b"\n\n") else {
                self.buffer.extend(
                    with_deadline("an SSE chunk", self.response.chunk())
                        .await
                        .ok()??,
                );
                continue;
            };
            let block = String::from_utf8(self.buffer.drain(..end + 2).collect()).unwrap();
            let get_field = |name| {
                block
                    .lines()
                    .find_map(|line| line.strip_prefix(name))
                    .map(String::from)
            };
            if let Some(data) = get_field("data: ") {
                return Some(Event {
                    id: get_field("id: "),
                    data,
                });
            }
        }
    }

    pub(crate) async fn read_message(&mut self) -> Option<Value> {
        loop {
            let data = self.read_event().await?.data;
            if !data.is_empty() {
                return Some(serde_json::from_str(&data).unwrap());
            }
        }
    }
}
