//! Response serialization, including the members that the stateless revision adds.

use http::StatusCode;
use serde::Serialize;
use shared_protocol::jsonrpc::{ErrorObject, Failure, RequestId, code};
use shared_protocol::redact::Redactor;
use shared_protocol::{RawJson, Revision};

use crate::net::HttpRejection;
use crate::server::event::write_json;

/// A JSON-RPC error and its HTTP status.
pub(crate) struct Rejection {
    pub status: StatusCode,
    pub error: ErrorObject,
}

/// Writes the response to one request.
pub(super) struct ResponseWriter<'a> {
    id: &'a RequestId,
    revision: Revision,
    out: &'a mut Vec<u8>,
}

impl Rejection {
    pub(crate) fn bad_request(error: ErrorObject) -> Self {
        let status = StatusCode::BAD_REQUEST;
        Self { status, error }
    }

    pub(super) fn write_response(
        self,
        id: Option<RequestId>,
        revision: Revision,
        out: &mut Vec<u8>,
    ) -> StatusCode {
        let ErrorObject { code, message, .. } = &self.error;
        tracing::info!(
            id = id.as_ref().map(tracing::field::display),
            code,
            reason = redact_for_log(message),
            "rejected"
        );
        // This code exists only in the stateless revision, so use that revision's error format.
        let revision = match *code {
            code::UNSUPPORTED_PROTOCOL_VERSION => Revision::LATEST,
            _ => revision,
        };
        let failure = Failure::new(id, self.error).adapt_to_revision(revision);
        write_json(&failure, out);
        self.status
    }

    /// Applies the stateless revision's HTTP status for the error code. Handshake revisions use
    /// 200.
    pub(super) fn with_revision_status(mut self, revision: Revision) -> Self {
        match self.error.code {
            _ if !revision.has_strict_error_mapping() => {}
            code::METHOD_NOT_FOUND => self.status = StatusCode::NOT_FOUND,
            code::MISSING_CLIENT_CAPABILITY => self.status = StatusCode::BAD_REQUEST,
            _ => {}
        }
        self
    }
}

impl From<ErrorObject> for Rejection {
    fn from(error: ErrorObject) -> Self {
        let status = StatusCode::OK;
        Self { status, error }
    }
}

impl From<HttpRejection> for Rejection {
    fn from(HttpRejection { status, reason }: HttpRejection) -> Self {
        let error = match status.is_server_error() {
            true => ErrorObject::internal(reason),
            false => ErrorObject::invalid_request(reason),
        };
        Self { status, error }
    }
}

impl<'a> ResponseWriter<'a> {
    pub(super) fn new(id: &'a RequestId, revision: Revision, out: &'a mut Vec<u8>) -> Self {
        Self { id, revision, out }
    }

    /// `result` must serialize as an object.
    pub(super) fn write_result(self, head: &RawJson, result: &impl Serialize) {
        let Ok(()) = self.write_result_with(head, |out| {
            write_json(result, out);
            Ok::<_, std::convert::Infallible>(())
        });
    }

    /// `write_object` appends the result. If it fails, `out` is restored.
    pub(super) fn write_result_with<E>(
        self,
        head: &RawJson,
        write_object: impl FnOnce(&mut Vec<u8>) -> Result<(), E>,
    ) -> Result<(), E> {
        let (start, out) = (self.out.len(), self.out);
        out.extend_from_slice(br#"{"jsonrpc":"2.0","id":"#);
        write_json(self.id, out);
        out.extend_from_slice(br#","result":"#);
        write_object(out).inspect_err(|_| out.truncate(start))?;
        if self.revision.has_result_type() {
            merge_members(head, out);
        }
        out.push(b'}');
        Ok(())
    }
}

/// Adds the members of the non-empty `object` to the object at the end of `out`.
pub(super) fn merge_members(object: &RawJson, out: &mut Vec<u8>) {
    out.pop();
    out.extend((out.trim_ascii_end().last() != Some(&b'{')).then_some(b','));
    out.extend_from_slice(&object.as_str().as_bytes()[1..]);
}

/// Redacts and truncates client-supplied `text`, such as a URI, which may contain credentials.
pub(super) fn redact_for_log(text: &str) -> String {
    const MAX_LOGGED_BYTES: usize = 1024;
    Redactor::default().redact_excerpt(text, MAX_LOGGED_BYTES)
}
