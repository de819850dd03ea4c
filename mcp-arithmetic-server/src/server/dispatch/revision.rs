//! Resolves a message's revision on a server that supports
//! [both handshake and stateless revisions](https://modelcontextprotocol.io/specification/2026-07-28/basic/versioning#backward-compatibility-with-initialization-based-versions),
//! and validates the HTTP headers against the body.

use http::{HeaderName, HeaderValue};
use shared_protocol::jsonrpc::{ErrorObject, code};
use shared_protocol::mcp::{meta_key, method};
use shared_protocol::{Revision, headers};

use super::dispatcher::Dispatcher;
use super::params::Params;
use super::response::Rejection;
use crate::server::session::Peer;

impl Dispatcher<'_> {
    /// Returns whether the configuration or the version header excludes every handshake revision.
    pub(crate) fn is_stateless_request(self) -> bool {
        let revision = self.get_header_revision();
        self.config().find_handshake_revision().is_none()
            || !revision.is_none_or(Revision::has_handshake)
    }

    /// Rejects a version header that names an unsupported revision.
    pub(crate) fn check_version_header(self) -> Result<(), Rejection> {
        match self.get_header(&headers::PROTOCOL_VERSION) {
            Some(value) if self.get_header_revision().is_none() => {
                Err(self.reject_version(&String::from_utf8_lossy(value.as_bytes())))
            }
            _ => Ok(()),
        }
    }

    /// `initialize` requires no headers and accepts any date as a version, but headers that are
    /// present are validated because a proxy may rely on them.
    pub(super) fn check_initialize_headers(self) -> Result<(), Rejection> {
        let is_date = |value: &HeaderValue| {
            let shape = (value.as_bytes().iter())
                .map(|&byte| if byte.is_ascii_digit() { b'0' } else { byte });
            shape.eq(*b"0000-00-00")
        };
        let version = self.get_header(&headers::PROTOCOL_VERSION);
        if !version.is_none_or(is_date) {
            self.check_version_header()?;
        }
        match self.get_header(&headers::METHOD) {
            Some(_) if self.is_stateless_request() => {
                self.check_header(&headers::METHOD, |value| value == method::INITIALIZE)
            }
            _ => Ok(()),
        }
    }

    /// Returns false for sessionless HTTP, where no state outlives a request.
    pub(super) fn has_session_support(self) -> bool {
        self.session.is_some() || !self.config().sessionless
    }

    /// Returns the peer of a stateless request, or `None` if the request uses a handshake revision.
    pub(super) fn resolve_stateless_peer(
        self,
        method: &str,
        params: &Params,
    ) -> Result<Option<Peer>, Rejection> {
        if !self.config().has_stateless_revision() {
            return Ok(None);
        }
        let meta = params.meta();
        let Some(version) = meta.version.as_deref() else {
            if !self.is_stateless_request() || method == method::INITIALIZE {
                return Ok(None);
            }
            self.check_version_header()?;
            self.check_header(&headers::PROTOCOL_VERSION, |_| true)?;
            return Err(reject_missing_meta(meta_key::PROTOCOL_VERSION));
        };
        let revision = self.config().find_revision(version);
        if revision.is_some_and(Revision::has_handshake) && !self.is_stateless_request() {
            return Ok(None);
        }
        self.check_header(&headers::PROTOCOL_VERSION, |value| value == version)?;
        // A request with a version in `_meta` belongs to no session, regardless of its headers.
        let sessionless = Dispatcher {
            session: None,
            ..self
        };
        let revision = revision.ok_or_else(|| sessionless.reject_version(version))?;
        let missing = || reject_missing_meta(meta_key::CLIENT_CAPABILITIES);
        let capabilities = meta.capabilities.ok_or_else(missing)?;
        self.check_header(&headers::METHOD, |value| value == method)?;
        if method::get_name_param(method).is_some()
            && let Ok(subject) = params.get_subject(method)
        {
            let matches_subject =
                |value: &_| headers::decode_value(value).is_some_and(|name| name == subject);
            self.check_header(&headers::NAME, matches_subject)?;
        }
        Ok(Some(Peer {
            revision,
            capabilities,
        }))
    }

    /// Returns the peer that `initialize` negotiated.
    pub(super) fn resolve_session_peer(self) -> Result<Peer, Rejection> {
        self.check_version_header()?;
        match self.session.and_then(|session| session.handshake.get()) {
            Some(&peer) if self.can_stream => Ok(peer),
            // A client that accepts no stream cannot receive server-to-client requests.
            Some(peer) => Ok(Peer::without_capabilities(peer.revision)),
            None if !self.has_session_support() => {
                Ok(Peer::without_capabilities(self.infer_revision()))
            }
            None => Err(Rejection::bad_request(match self.headers {
                Some(_) => ErrorObject::invalid_request(
                    "the Mcp-Session-Id header is missing: send initialize first",
                ),
                None if self.config().has_stateless_revision() => {
                    let key = meta_key::PROTOCOL_VERSION;
                    ErrorObject::invalid_params(format!(
                        "send initialize first, or put {key} in _meta"
                    ))
                }
                None => ErrorObject::invalid_request("not initialized: send initialize first"),
            })),
        }
    }

    /// Returns the revision of a notification or response, from the HTTP headers. On other
    /// transports these messages are never rejected, because they have no reply.
    pub(super) fn resolve_one_way_revision(self) -> Result<Option<Revision>, Rejection> {
        match self.headers {
            None => Ok(None),
            Some(_) if self.is_stateless_request() => Ok(Some(self.infer_revision())),
            Some(_) => Ok(Some(self.resolve_session_peer()?.revision)),
        }
    }

    /// Infers the revision of a message that does not declare one.
    pub(super) fn infer_revision(self) -> Revision {
        let config = self.config();
        let negotiated = self.session.and_then(|session| session.handshake.get());
        let assumed = || {
            self.headers?;
            (config.find_revision(Revision::HTTP_DEFAULT.as_str()))
                .or(config.find_handshake_revision())
        };
        (negotiated.map(|peer| peer.revision))
            .or_else(|| self.get_header_revision())
            .or_else(assumed)
            .unwrap_or(config.get_latest_revision())
    }

    pub(super) fn reject_version(self, version: &str) -> Rejection {
        let supported = &self.config().revisions;
        let names: Vec<_> = supported.iter().map(|revision| revision.as_str()).collect();
        let names = names.join(", ");
        let message = format!("unsupported protocol version; the server supports {names}");
        // The stateless revision's error code stops a client from falling back to `initialize`.
        let has_session = self.headers.is_some() && self.session.is_some();
        if has_session || !self.config().has_stateless_revision() {
            return Rejection::bad_request(ErrorObject::invalid_request(message));
        }
        let error = ErrorObject::unsupported_version(version, supported);
        Rejection::bad_request(ErrorObject { message, ..error })
    }

    fn get_header_revision(self) -> Option<Revision> {
        let value = self.get_header(&headers::PROTOCOL_VERSION)?;
        (self.config().revisions.iter().copied()).find(|revision| value == revision.as_str())
    }

    /// Validates every occurrence of the header, because a proxy may have read any of them.
    fn check_header(
        self,
        name: &HeaderName,
        is_valid: impl Fn(&HeaderValue) -> bool,
    ) -> Result<(), Rejection> {
        let Some(headers) = self.headers else {
            return Ok(());
        };
        let mut values = headers.get_all(name).iter();
        match values.next() {
            None => Err(reject_header(name, "is missing")),
            Some(first) if is_valid(first) && values.all(&is_valid) => Ok(()),
            Some(_) => Err(reject_header(name, "does not match the body")),
        }
    }
}

/// Creates the error for a failed
/// [header validation](https://modelcontextprotocol.io/specification/2026-07-28/basic/transports/streamable-http#server-validation).
pub(super) fn reject_header(header: &HeaderName, reason: &str) -> Rejection {
    let message = format!("the {header} header {reason}");
    Rejection::bad_request(ErrorObject::new(code::HEADER_MISMATCH, message))
}

fn reject_missing_meta(key: &str) -> Rejection {
    let reason = format!("params._meta is missing {key}");
    Rejection::bad_request(ErrorObject::invalid_params(reason))
}
