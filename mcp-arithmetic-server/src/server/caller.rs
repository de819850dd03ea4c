//! The identity of a request's sender, which restricts access to a task.

use std::sync::{Arc, Weak};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use http::HeaderMap;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::session::Session;
use crate::net::get_credentials;

pub(crate) type IdentifyCaller = Box<dyn Fn(&HeaderMap) -> Option<String> + Send + Sync>;

#[derive(Clone)]
pub(crate) enum Caller {
    /// All HTTP requests without an identity, including all that present the server's key.
    Anonymous,
    /// The digest of an HTTP request's identity.
    Identified([u8; 32]),
    /// A stdio or HTTP+SSE connection.
    Connection(Weak<Session>),
}

impl Caller {
    pub(crate) fn new(
        identify: impl FnOnce(&HeaderMap) -> Option<String>,
        headers: Option<&HeaderMap>,
        session: Option<&Arc<Session>>,
    ) -> Self {
        let caller = match headers {
            Some(headers) => {
                identify(headers).map(|name| Self::Identified(Sha256::digest(name).into()))
            }
            None => session.map(|session| Self::Connection(Arc::downgrade(session))),
        };
        caller.unwrap_or(Self::Anonymous)
    }
}

impl PartialEq for Caller {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Anonymous, Self::Anonymous) => true,
            (Self::Identified(left), Self::Identified(right)) => left == right,
            (Self::Connection(left), Self::Connection(right)) => left.ptr_eq(right),
            _ => false,
        }
    }
}

/// Returns the issuer, subject and client of a JWT bearer token, which a refresh preserves.
///
/// The signature is not verified: authentication precedes dispatch, and this only restricts access.
pub(crate) fn read_token_identity(headers: &HeaderMap) -> Option<String> {
    let mut parts = get_credentials(headers, "Bearer")?.split(|&byte| byte == b'.');
    let (payload, _signature) = (parts.nth(1)?, parts.next()?);
    let claims: Value =
        serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(payload).ok()?).ok()?;
    Some(json!(["iss", "sub", "client_id"].map(|name| &claims[name])).to_string())
}
