//! Adds the headers of Streamable HTTP to a stdio client's messages.

use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_TYPE, USER_AGENT};
use http::{HeaderValue, Method, Request, Uri};
use mcp_arithmetic_server::MCP_PATH;
use serde_json::value::RawValue;
use shared_protocol::Revision;
use shared_protocol::headers::{self, PROTOCOL_VERSION, SESSION_ID};
use shared_protocol::mcp::method;

use crate::proxy::message::{ClientMessage, get_member, get_members, parse_string};
use crate::proxy::tool_headers::ToolHeaders;

const PRODUCT: &str = concat!("mcp-agent/", env!("CARGO_PKG_VERSION"));

pub(super) struct SessionState {
    pub uri: Uri,
    pub session_id: Option<HeaderValue>,
    /// Whether the client has sent a stateless request, and no `initialize`.
    pub is_stateless: bool,
    pub has_get_stream: bool,
    has_handshake: bool,
    version: Option<HeaderValue>,
}

impl Default for SessionState {
    fn default() -> Self {
        Self {
            uri: Uri::from_static(MCP_PATH),
            session_id: None,
            is_stateless: false,
            has_get_stream: false,
            has_handshake: false,
            version: None,
        }
    }
}

impl SessionState {
    /// Builds a request in the session.
    pub(super) fn build_request(&self, method: Method, body: Bytes) -> Request<Bytes> {
        let accept = match method {
            Method::GET => headers::EVENT_STREAM,
            _ => headers::ACCEPT_BOTH,
        };
        let mut request = Request::new(body);
        (*request.method_mut(), *request.uri_mut()) = (method, self.uri.clone());
        let headers = request.headers_mut();
        headers.insert(ACCEPT, HeaderValue::from_static(accept));
        headers.insert(USER_AGENT, HeaderValue::from_static(PRODUCT));
        headers.extend(self.session_id.clone().map(|id| (SESSION_ID, id)));
        headers.extend(self.version.clone().map(|name| (PROTOCOL_VERSION, name)));
        request
    }

    pub(super) fn build_post(
        &mut self,
        message: &ClientMessage,
        body: &Bytes,
        tools: &ToolHeaders,
    ) -> Request<Bytes> {
        let version = (message
            .version
            .as_deref()
            .filter(|_| message.is_stateless()))
        .and_then(|name| HeaderValue::try_from(name).ok());
        if message.is_request(method::INITIALIZE) && !self.has_handshake {
            (self.is_stateless, self.version) = (false, None);
        } else if version.is_some() && !self.has_handshake {
            (self.is_stateless, self.version) = (true, version.clone());
        }
        let mut request = self.build_request(Method::POST, body.clone());
        let headers = request.headers_mut();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static(headers::JSON));
        if let Some(version) = version {
            headers.remove(SESSION_ID);
            headers.insert(PROTOCOL_VERSION, version);
        } else if !self.is_stateless || message.method.is_empty() {
            return request;
        }
        headers.insert(headers::METHOD, headers::encode_value(&message.method));
        let name = message.get_name();
        headers.extend(name.map(|name| (headers::NAME, headers::encode_value(&name))));
        for param in tools
            .find_params(message)
            .iter()
            .flat_map(|params| params.iter())
        {
            let value =
                param.encode_header(message.get_param("arguments").unwrap_or(RawValue::NULL));
            headers.extend(value.map(|value| (param.header.clone(), value)));
        }
        request
    }

    /// Reads the negotiated revision from the response to `initialize`.
    pub(super) fn store_revision(&mut self, response: &[u8]) {
        let [result] = get_members(response, ["result"]);
        if let Some(name) = get_member(result, "protocolVersion").and_then(parse_string) {
            let has_header = Revision::from_name(&name).is_none_or(Revision::has_version_header);
            self.version = HeaderValue::try_from(&*name).ok().filter(|_| has_header);
            self.has_handshake = true;
        }
    }
}
