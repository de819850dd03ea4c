//! `initialize` and `server/discover`: the server's identity and capabilities.

use shared_protocol::Revision;
use shared_protocol::jsonrpc::ErrorObject;
use shared_protocol::mcp::{
    DiscoverResult, InitializeResult, JsonObject, ListCapability, ResourcesCapability,
    ServerCapabilities, method,
};

use super::dispatcher::{DispatchResult, Dispatcher, Outcome, REPLIED};
use super::params::{ParsedRequest, require_param};
use super::request::RoutedRequest;
use super::response::ResponseWriter;
use crate::server::session::Peer;

impl Dispatcher<'_> {
    /// [Negotiates](https://modelcontextprotocol.io/specification/2025-11-25/basic/lifecycle#version-negotiation) a revision.
    pub(super) fn handle_initialize(
        self,
        request: &ParsedRequest,
        out: &mut Vec<u8>,
    ) -> DispatchResult {
        self.check_initialize_headers()?;
        let (id, params) = (&request.id, &request.params);
        let version = require_param("protocolVersion", params.protocol_version.as_deref())?;
        let capabilities = require_param("capabilities", params.capabilities)?;
        let client = require_param("clientInfo", params.client_info.as_ref())?;
        let revision = (self.config().find_revision(version))
            .filter(|revision| revision.has_handshake())
            .or(self.config().find_handshake_revision())
            .ok_or_else(|| self.reject_version(version))?;
        let peer = Peer {
            revision,
            capabilities,
        };
        if let Some(session) = self.session {
            let repeated = |_| ErrorObject::invalid_request("this session is already initialized");
            session.handshake.set(peer).map_err(repeated)?;
        }
        if let Some(responder) = &self.config().responder
            && !self.has_session_support()
        {
            responder.handle_sessionless_client("");
        }
        let (method, client) = (method::INITIALIZE, &*client.name);
        tracing::info!(%id, method, revision = revision.as_str(), client, "request");
        let result = InitializeResult {
            protocol_version: revision.as_str().into(),
            capabilities: self.build_capabilities(revision),
            server_info: self
                .config()
                .server_info
                .clone()
                .adapt_to_revision(revision),
            instructions: self.config().get_instructions(revision),
        };
        ResponseWriter::new(id, revision, out).write_result(&self.server.0.heads.complete, &result);
        Ok(Outcome::Initialized(peer))
    }

    fn build_capabilities(self, revision: Revision) -> ServerCapabilities {
        let (config, features) = (self.config(), self.server.0.catalog.read().features);
        // Handshake revisions store subscriptions and the log level in the session.
        let can_notify = !revision.has_sessions() || self.has_session_support();
        let list_changed = (config.announces_changes && can_notify).then_some(true);
        let extensions = (config.extensions.iter())
            .map(|(id, extension)| (id.clone(), extension.settings.clone().into()));
        let capabilities = ServerCapabilities {
            tools: features.tools.then_some(ListCapability { list_changed }),
            prompts: features.prompts.then_some(ListCapability { list_changed }),
            resources: features.resources.then_some(ResourcesCapability {
                subscribe: list_changed,
                list_changed,
            }),
            logging: (features.logging && can_notify).then(JsonObject::new),
            completions: features.completions.then(JsonObject::new),
            extensions: (!config.extensions.is_empty()).then(|| extensions.collect()),
            ..ServerCapabilities::default()
        };
        capabilities.adapt_to_revision(revision)
    }
}

impl RoutedRequest<'_> {
    pub(super) fn handle_discover(&self, out: &mut Vec<u8>) -> DispatchResult {
        let (config, revision) = (&self.state.config, self.peer.revision);
        if let (Some(responder), None) = (&config.responder, self.dispatcher.session) {
            responder.handle_sessionless_client(self.get_client_name());
        }
        let result = DiscoverResult {
            supported_versions: config.revisions.iter().map(Revision::to_string).collect(),
            capabilities: self.dispatcher.build_capabilities(revision),
            instructions: config.get_instructions(revision),
        };
        ResponseWriter::new(self.id, revision, out).write_result(&self.state.heads.list, &result);
        REPLIED
    }
}
