//! Parses a message and dispatches it by kind.

use shared_protocol::jsonrpc::{
    ErrorObject, Frame, MalformedMessage, Message, Notification, Request, RequestId, decode_params,
};
use shared_protocol::mcp::{CancelledParams, method};
use shared_protocol::{RawJson, Revision};

use super::dispatcher::{DispatchResult, Dispatcher, Outcome};
use super::params::{ParsedRequest, filter_params};
use super::response::{Rejection, redact_for_log};
use crate::server::session::ClientResponse;

impl Dispatcher<'_> {
    /// Handles one HTTP body or stdio line, and appends any reply to `out` as a single line.
    pub(crate) fn dispatch(self, bytes: &[u8], out: &mut Vec<u8>) -> Outcome {
        if let Some(request) = ParsedRequest::parse(bytes) {
            let result = self.handle_request(&request, out);
            return self.finish_message(Some(request.id), result, out);
        }
        match Frame::parse(bytes) {
            Ok(Frame::Single(message)) => self.handle_message(message, bytes, out),
            Ok(Frame::Batch(members)) => {
                let result = self.handle_batch(&members, out);
                self.finish_message(None, result, out)
            }
            Err(malformed) => self.reject_malformed(malformed, out),
        }
    }

    pub(super) fn reject_malformed(
        self,
        mut malformed: MalformedMessage,
        out: &mut Vec<u8>,
    ) -> Outcome {
        // Do not echo a response's id: the client would match it to one of its own requests.
        if malformed.is_response
            && let (Some(id), Some(session)) = (malformed.id.take(), self.session)
        {
            session.deliver_response(&id, Err(malformed.error.clone()));
        }
        let rejection = Rejection::bad_request(malformed.error);
        self.finish_message(malformed.id, Err(rejection), out)
    }

    pub(super) fn handle_message(
        self,
        message: Message,
        bytes: &[u8],
        out: &mut Vec<u8>,
    ) -> Outcome {
        let mut id = None;
        let result = match message {
            Message::Request(request) => {
                id = Some(request.id.clone());
                self.handle_raw_request(request, bytes, out)
            }
            Message::Notification(notification) => self.handle_notification(notification),
            Message::Success(success) => {
                self.handle_response(Some(success.id), Ok(success.result.into()))
            }
            Message::Failure(failure) => self.handle_response(failure.id, Err(failure.error)),
        };
        self.finish_message(id, result, out)
    }

    /// Writes the error response if `result` is a rejection.
    fn finish_message(
        self,
        id: Option<RequestId>,
        result: DispatchResult,
        out: &mut Vec<u8>,
    ) -> Outcome {
        result
            .unwrap_or_else(|rejection| Outcome::Replied(self.write_rejection(id, rejection, out)))
    }

    /// Handles a request that the single-pass parser rejected, and whose params may be invalid.
    fn handle_raw_request(
        self,
        request: Request,
        bytes: &[u8],
        out: &mut Vec<u8>,
    ) -> DispatchResult {
        let filtered;
        let mut params = decode_params(request.params);
        if params.is_err() {
            let filter = |params| filter_params(params, &request.method, self.config());
            filtered = request.params.and_then(filter);
            params = decode_params(filtered.as_ref().map(RawJson::as_ref).or(request.params));
        }
        let params = params.map_err(|error| match self.is_stateless_request() {
            true => Rejection::bad_request(error),
            false => error.into(),
        })?;
        let request = ParsedRequest {
            id: request.id,
            method: request.method,
            params,
            bytes,
        };
        self.handle_request(&request, out)
    }

    fn handle_notification(self, notification: Notification) -> DispatchResult {
        self.resolve_one_way_revision()?;
        if notification.method == method::CANCELLED
            && let Some(session) = self.session
            && let Ok(CancelledParams { request_id, reason }) = decode_params(notification.params)
        {
            let reason = reason.as_deref();
            tracing::info!(id = %request_id, reason = reason.map(redact_for_log), "cancelled");
            session.cancel_request(&request_id);
        }
        Ok(Outcome::NoReply)
    }

    fn handle_response(self, id: Option<RequestId>, response: ClientResponse) -> DispatchResult {
        let revision = self.resolve_one_way_revision()?;
        if !revision.is_none_or(Revision::has_server_requests) {
            let reason = "this revision has no client responses: use params.inputResponses";
            return Err(Rejection::bad_request(ErrorObject::invalid_request(reason)));
        }
        if let (Some(session), Some(id)) = (self.session, id) {
            session.deliver_response(&id, response);
        }
        Ok(Outcome::NoReply)
    }
}
