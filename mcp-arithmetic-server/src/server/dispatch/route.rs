//! Routes a request to the handler of its method.

use shared_protocol::mcp::{Empty, method};

use super::dispatcher::{DispatchResult, Dispatcher};
use super::params::ParsedRequest;
use super::request::RoutedRequest;
use super::response::redact_for_log;
use crate::server::session::Peer;

impl Dispatcher<'_> {
    pub(super) fn handle_request(
        self,
        parsed: &ParsedRequest,
        out: &mut Vec<u8>,
    ) -> DispatchResult {
        let (method, params, config) = (&*parsed.method, &parsed.params, self.config());
        let peer = match (self.resolve_stateless_peer(method, params)?, method) {
            (Some(peer), _) => peer,
            (None, method::INITIALIZE) => return self.handle_initialize(parsed, out),
            // `ping` is the only request allowed before `initialize`.
            (None, method::PING) if self.headers.is_none() => {
                let revision = config.find_handshake_revision();
                Peer::without_capabilities(revision.unwrap_or(config.get_latest_revision()))
            }
            (None, _) => self.resolve_session_peer()?,
        };
        let request = RoutedRequest {
            dispatcher: self,
            state: &self.server.0,
            peer,
            id: &parsed.id,
            method,
            params,
            bytes: parsed.bytes,
        };
        // A task id is a credential, so it is not logged.
        tracing::info!(
            id = %request.id,
            method,
            name = request.get_subject().ok().filter(|_| !method::is_task_method(method)).map(redact_for_log),
            revision = peer.revision.as_str(),
            client = params.meta().client.as_ref().map(|client| &*client.name),
            traceparent = request.get_traceparent(),
            "request"
        );
        let result = request.route_method(out);
        result.map_err(|rejection| rejection.with_revision_status(peer.revision))
    }
}

impl RoutedRequest<'_> {
    fn route_method(&self, out: &mut Vec<u8>) -> DispatchResult {
        if let Some(responder) = &self.state.config.responder
            && let Some(outcome) = self.delegate_request(responder.as_ref(), out)?
        {
            return Ok(outcome);
        }
        if self.method == method::TOOLS_CALL {
            return self.call_tool(out);
        }
        let revision = self.peer.revision;
        let features = self.state.catalog.read().features;
        let has_session = revision.has_sessions() && self.dispatcher.has_session_support();
        match self.method {
            method::DISCOVER if !revision.has_handshake() => self.handle_discover(out),
            method::PING if revision.has_handshake() => self.write_result(&Empty {}, out),
            method::TOOLS_LIST if features.tools => self.list_items(|catalog| &catalog.tools, out),
            method::SUBSCRIPTIONS_LISTEN if revision.has_subscriptions_listen() => {
                self.open_subscription(features)
            }
            method::RESOURCES_LIST if features.resources => {
                self.list_items(|catalog| &catalog.resources, out)
            }
            method::RESOURCES_TEMPLATES_LIST if features.resources => {
                self.list_items(|catalog| &catalog.templates, out)
            }
            method::RESOURCES_READ if features.resources => self.read_resource(),
            method::RESOURCES_SUBSCRIBE | method::RESOURCES_UNSUBSCRIBE
                if features.resources && has_session && self.state.config.announces_changes =>
            {
                self.update_subscription(out)
            }
            method::PROMPTS_LIST if features.prompts => {
                self.list_items(|catalog| &catalog.prompts, out)
            }
            method::PROMPTS_GET if features.prompts => self.get_prompt(),
            method::COMPLETE if features.completions => self.complete_argument(out),
            method::SET_LOG_LEVEL if features.logging && has_session => self.set_log_level(out),
            _ => self.call_extension_method(),
        }
    }
}
