use serde::Serialize;
use serde::de::DeserializeOwned;
use shared_protocol::headers::TRACEPARENT;
use shared_protocol::jsonrpc::{ErrorObject, Message, RequestId, decode_params};

use super::dispatcher::{DispatchResult, Dispatcher, REPLIED};
use super::params::Params;
use super::response::ResponseWriter;
use crate::server::session::Peer;
use crate::server::state::ServerState;

/// A request whose revision and client capabilities are resolved.
pub(super) struct RoutedRequest<'a> {
    pub dispatcher: Dispatcher<'a>,
    pub state: &'a ServerState,
    pub peer: Peer,
    pub id: &'a RequestId,
    pub method: &'a str,
    pub params: &'a Params<'a>,
    /// The complete serialized message.
    pub bytes: &'a [u8],
}

impl RoutedRequest<'_> {
    /// Decodes the params of less frequent methods, which [`Params`] does not include.
    pub(super) fn decode_params<P: DeserializeOwned>(&self) -> Result<P, ErrorObject> {
        match Message::parse(self.bytes) {
            Ok(Message::Request(request)) => decode_params(request.params),
            Ok(_) => Err(ErrorObject::invalid_request("the message is not a request")),
            Err(malformed) => Err(malformed.error),
        }
    }

    /// Returns the tool name, prompt name or resource URI that the request refers to.
    pub(super) fn get_subject(&self) -> Result<&str, ErrorObject> {
        self.params.get_subject(self.method)
    }

    /// Returns the name in the `clientInfo` of `_meta`, or else an empty string.
    pub(super) fn get_client_name(&self) -> &str {
        (self.params.meta().client.as_ref()).map_or("", |client| &client.name)
    }

    /// Writes `result` as a complete result that is not cacheable.
    pub(super) fn write_result(
        &self,
        result: &impl Serialize,
        out: &mut Vec<u8>,
    ) -> DispatchResult {
        let writer = ResponseWriter::new(self.id, self.peer.revision, out);
        writer.write_result(&self.state.heads.complete, result);
        REPLIED
    }

    /// Returns `traceparent` from `_meta` or else from the header, if it is valid W3C Trace
    /// Context.
    pub(super) fn get_traceparent(&self) -> Option<&str> {
        let from_header = || self.dispatcher.get_header(&TRACEPARENT)?.to_str().ok();
        let from_meta = self.params.meta().traceparent.as_deref();
        let is_allowed = |byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f' | b'-');
        from_meta.or_else(from_header).filter(|text| {
            text.split('-').map(str::len).eq([2, 32, 16, 2]) && text.bytes().all(is_allowed)
        })
    }
}
