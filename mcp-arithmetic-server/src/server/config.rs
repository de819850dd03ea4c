//! The settings that are fixed when a server is built.

use std::collections::BTreeMap;

use http::HeaderMap;
use shared_protocol::Revision;
use shared_protocol::mcp::Implementation;

use super::caller::{IdentifyCaller, read_token_identity};
use super::extension::Extension;
use super::responder::Responder;
use super::signer::Signer;
use crate::layers::Layers;
use crate::net::{Guard, Key, Limits, get_bearer_token};
use crate::oauth::OAuthServer;

pub(crate) struct Config {
    /// Sorted newest first; never empty.
    pub revisions: Vec<Revision>,
    pub sessionless: bool,
    pub announces_changes: bool,
    pub page_size: usize,
    pub limits: Limits,
    pub guard: Guard,
    pub key: Option<Key>,
    pub identify_caller: Option<IdentifyCaller>,
    pub oauth: Option<OAuthServer>,
    pub signer: Signer,
    pub layers: Layers,
    pub server_info: Implementation,
    /// Returns the `instructions` of `initialize` and `server/discover`.
    pub get_instructions: Option<Box<dyn Fn(Revision) -> String + Send + Sync>>,
    pub responder: Option<Box<dyn Responder>>,
    /// Keyed by extension id.
    pub extensions: BTreeMap<String, Extension>,
}

impl Config {
    pub(crate) fn get_instructions(&self, revision: Revision) -> Option<String> {
        self.get_instructions.as_ref().map(|get| get(revision))
    }

    /// Returns the revision called `name`, if the server supports it.
    pub(crate) fn find_revision(&self, name: &str) -> Option<Revision> {
        (self.revisions.iter().copied()).find(|revision| revision.as_str() == name)
    }

    /// Returns the identity of the sender of an HTTP request.
    pub(crate) fn find_identity(&self, headers: &HeaderMap) -> Option<String> {
        match (&self.identify_caller, &self.oauth) {
            (Some(identify), _) => identify(headers),
            (None, Some(oauth)) => oauth.find_client_id(get_bearer_token(headers)?),
            (None, None) => read_token_identity(headers),
        }
    }

    pub(crate) fn has_stateless_revision(&self) -> bool {
        self.get_latest_revision().has_request_metadata()
    }

    pub(crate) fn get_latest_revision(&self) -> Revision {
        self.revisions[0]
    }

    pub(crate) fn find_handshake_revision(&self) -> Option<Revision> {
        (self.revisions.iter().copied()).find(|revision| revision.has_handshake())
    }
}
