//! Repeats a request that the server has not executed: after a redirect, or a header mismatch.

use axum::response::Response;
use bytes::Bytes;
use http::header::LOCATION;
use http::{HeaderValue, Request, StatusCode};
use serde_json::json;
use shared_protocol::jsonrpc::code;
use shared_protocol::mcp::method;

use super::http_session::HttpSession;
use crate::proxy::events::{read_body, read_final_message};
use crate::proxy::message::{ClientMessage, ServerMessage};

const MAX_REDIRECTS: usize = 5;
const MAX_TOOL_PAGES: usize = 100;

impl HttpSession {
    /// Follows 307 and 308 within the origin, where the upstream has made `Location` relative.
    pub(super) async fn send_request(&self, mut request: Request<Bytes>) -> Response {
        for _ in 0..MAX_REDIRECTS {
            let response = self.upstream.handle_request(request.clone()).await;
            let location = response.headers().get(LOCATION).map(HeaderValue::as_bytes);
            let uri = (location.filter(|path| path.starts_with(b"/") && !path.starts_with(b"//")))
                .filter(|_| matches!(response.status().as_u16(), 307 | 308))
                .and_then(|path| http::Uri::try_from(path).ok());
            let Some(uri) = uri else { return response };
            self.state.lock().uri = uri.clone();
            *request.uri_mut() = uri;
        }
        self.upstream.handle_request(request).await
    }

    /// A stdio client may call a tool without listing it, so its `Mcp-Param-*` headers are unknown.
    /// The server has not executed a request that it rejects for a mismatch.
    pub(super) async fn repeat_after_mismatch(
        &self,
        response: Response,
        message: &ClientMessage<'_>,
        build_request: impl Fn() -> Request<Bytes>,
    ) -> Response {
        if response.status() != StatusCode::BAD_REQUEST {
            return response;
        }
        let (parts, body) = response.into_parts();
        let body = read_body(body).await.unwrap_or_default();
        if ServerMessage::parse(&body).get_error_code() != Some(code::HEADER_MISMATCH) {
            return Response::from_parts(parts, body.into());
        }
        let mut params = json!({"_meta": message.get_param("_meta")});
        for _ in 0..MAX_TOOL_PAGES {
            let list = json!({"jsonrpc": "2.0", "id": "mcp-agent-proxy", "method": method::TOOLS_LIST, "params": params});
            let list = Bytes::from(list.to_string());
            let request = (self.state.lock()).build_post(
                &ClientMessage::parse(&list),
                &list,
                &self.tool_headers,
            );
            let page = read_final_message(self.send_request(request).await).await;
            match page.and_then(|page| self.tool_headers.register_tools(&page)) {
                Some(cursor) => params["cursor"] = cursor.into(),
                None => break,
            }
        }
        self.send_request(build_request()).await
    }
}
