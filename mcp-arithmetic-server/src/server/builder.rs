use std::num::NonZeroUsize;

use http::HeaderMap;
use shared_protocol::Revision;
use shared_protocol::mcp::Implementation;

use super::config::Config;
use super::extension::Extension;
use super::responder::{Description, Responder};
use super::signer::Signer;
use super::state::Server;
use super::tasks::create_tasks_extension;
use crate::layers::Layers;
use crate::net::{Guard, Key, Limits};
use crate::oauth::OAuthServer;
use crate::server::catalog::Catalog;
use crate::{Prompt, Resource, Template, Tool, arithmetic};

/// Configures a [`Server`]. By default it has the arithmetic tools, requires no key and supports
/// every revision.
#[must_use]
pub struct Builder {
    catalog: Catalog,
    config: Config,
}

impl_debug!(Builder);

impl Builder {
    /// Creates a builder without the arithmetic tools and their `instructions`. The server
    /// advertises only the capabilities for which something is registered.
    pub fn empty() -> Self {
        let config = Config {
            revisions: Revision::ALL.into_iter().rev().collect(),
            sessionless: false,
            announces_changes: false,
            page_size: 100,
            limits: Limits::default(),
            guard: Guard::default(),
            key: None,
            identify_caller: None,
            oauth: None,
            signer: Signer::random(),
            layers: Layers::default(),
            server_info: Implementation::new(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION")),
            get_instructions: None,
            responder: None,
            extensions: Default::default(),
        };
        let catalog = Catalog::default();
        Self { catalog, config }
    }

    /// Registers `tool`, replacing any tool with the same name.
    pub fn tool(mut self, tool: Tool) -> Self {
        let is_task = tool.is_task;
        self.catalog.add_tool(tool);
        if is_task { self.tasks() } else { self }
    }

    /// Registers `resource`, replacing any resource with the same URI.
    pub fn resource(mut self, resource: Resource) -> Self {
        self.catalog.add_resource(resource);
        self
    }

    /// Registers `template`, replacing any template with the same URI pattern.
    pub fn template(mut self, template: Template) -> Self {
        self.catalog.add_template(template);
        self
    }

    /// Registers `prompt`, replacing any prompt with the same name.
    pub fn prompt(mut self, prompt: Prompt) -> Self {
        self.catalog.add_prompt(prompt);
        self
    }

    /// Registers `extension`, replacing any extension with the same id.
    pub fn extension(mut self, extension: Extension) -> Self {
        let id = extension.id.clone();
        self.config.extensions.insert(id, extension);
        self.catalog.features.logging = true;
        self
    }

    /// Enables the tasks extension. Registering a tool from [`Tool::run_as_task`] also does.
    pub fn tasks(mut self) -> Self {
        let extension = create_tasks_extension();
        self.config
            .extensions
            .insert(extension.id.clone(), extension);
        self
    }

    /// Sets the function that returns the identity of an HTTP request's sender. Only requests with
    /// the identity that created a task can access it. By default the identity is the `iss`, `sub`
    /// and `client_id` of a JWT bearer token, the client of a token from [`Builder::oauth`], and `None`
    /// for any other request.
    pub fn identify_caller(
        mut self,
        identify: impl Fn(&HeaderMap) -> Option<String> + Send + Sync + 'static,
    ) -> Self {
        self.config.identify_caller = Some(Box::new(identify));
        self
    }

    /// Lists the items of `description`, and passes the requests for any item to `responder`.
    pub fn responder(mut self, description: Description, responder: impl Responder) -> Self {
        self.catalog.add_description(&description);
        if let Some(server_info) = description.server_info {
            self.config.server_info = server_info;
        }
        if let Some(instructions) = description.instructions {
            self.config.get_instructions = Some(Box::new(move |_| instructions.clone()));
        }
        self.config.responder = Some(Box::new(responder));
        self
    }

    /// Advertises `listChanged` and resource subscriptions, and notifies clients of each change
    /// made through [`Server`].
    pub fn announce_changes(mut self) -> Self {
        self.config.announces_changes = true;
        self
    }

    /// Restricts the server to `revisions`. An empty list enables all revisions.
    pub fn revisions(mut self, revisions: impl IntoIterator<Item = Revision>) -> Self {
        let selected: Vec<_> = revisions.into_iter().collect();
        self.config.revisions = (Revision::ALL.into_iter().rev())
            .filter(|revision| selected.is_empty() || selected.contains(revision))
            .collect();
        self
    }

    /// Serves the handshake revisions without session ids, so that any replica can handle any
    /// request. Capabilities that require a session are not advertised.
    pub fn sessionless(mut self) -> Self {
        self.config.sessionless = true;
        self
    }

    /// Sets the maximum number of entries in a page of a list result. The default is 100.
    pub fn page_size(mut self, page_size: NonZeroUsize) -> Self {
        self.config.page_size = page_size.get();
        self
    }

    /// Sets the resource limits and timeouts.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.config.limits = limits;
        self
    }

    /// Sets the allowed `Origin` and `Host` values.
    pub fn guard(mut self, guard: Guard) -> Self {
        self.config.guard = guard;
        self
    }

    /// Rejects HTTP requests that do not present `key`. Replaces [`Builder::oauth`].
    pub fn require_key(mut self, key: Key) -> Self {
        (self.config.key, self.config.oauth) = (Some(key), None);
        self
    }

    /// Serves the endpoints of `oauth`, and rejects HTTP requests without one of its access tokens.
    /// Replaces [`Builder::require_key`].
    pub fn oauth(mut self, oauth: OAuthServer) -> Self {
        (self.config.key, self.config.oauth) = (None, Some(oauth));
        self
    }

    /// Signs request state and access tokens with `secret` instead of a random key, so that
    /// replicas accept each other's signatures.
    pub fn signing_secret(mut self, secret: impl Into<Vec<u8>>) -> Self {
        self.config.signer = Signer(secret.into());
        self
    }

    /// Wraps the server in middleware: quirks, faults or a recorder.
    pub fn layers(mut self, layers: Layers) -> Self {
        self.config.layers = layers;
        self
    }

    /// Builds the server.
    pub fn build(self) -> Server {
        Server::new(self.config, self.catalog)
    }
}

impl Default for Builder {
    fn default() -> Self {
        let mut builder = Self::empty();
        builder.config.get_instructions = Some(Box::new(arithmetic::get_instructions));
        arithmetic::create_tools().fold(builder, Self::tool)
    }
}

impl Server {
    /// Returns a builder that starts with the arithmetic tools.
    pub fn builder() -> Builder {
        Builder::default()
    }
}

impl Default for Server {
    fn default() -> Self {
        Self::builder().build()
    }
}
