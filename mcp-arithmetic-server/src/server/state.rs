use std::sync::Arc;

use parking_lot::RwLock;
use tokio::sync::broadcast;

use super::config::Config;
use super::heads::ResultHeads;
use super::limiter::InFlightLimiter;
use super::tasks::TaskStore;
use crate::server::catalog::Catalog;
use crate::{HandlerContext, Prompt, Resource, Tool};

/// An MCP server that can be served over HTTP or a pair of byte streams. Clones share its state.
#[derive(Clone)]
pub struct Server(pub(crate) Arc<ServerState>);

impl_debug!(Server);

pub(crate) struct ServerState {
    pub config: Config,
    pub catalog: RwLock<Catalog>,
    pub heads: ResultHeads,
    pub changes: broadcast::Sender<Change>,
    pub call_limiter: InFlightLimiter,
    pub subscription_limiter: InFlightLimiter,
    pub tasks: Arc<TaskStore>,
}

/// A change to a list or to a resource.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Change {
    Tools,
    Prompts,
    Resources,
    /// The contents of the resource at this URI.
    Contents(String),
}

impl Server {
    /// Adds or replaces a tool at run time. See
    /// [`Builder::announce_changes`](crate::Builder::announce_changes).
    pub fn add_tool(&self, tool: Tool) {
        self.0.catalog.write().add_tool(tool);
        self.broadcast_change(Change::Tools);
    }

    /// Adds or replaces a resource at run time.
    pub fn add_resource(&self, resource: Resource) {
        self.0.catalog.write().add_resource(resource);
        self.broadcast_change(Change::Resources);
    }

    /// Adds or replaces a prompt at run time.
    pub fn add_prompt(&self, prompt: Prompt) {
        self.0.catalog.write().add_prompt(prompt);
        self.broadcast_change(Change::Prompts);
    }

    /// Removes the tool `name`, and returns whether it was registered.
    pub fn remove_tool(&self, name: &str) -> bool {
        self.remove_entry(Change::Tools, |catalog| catalog.tools.remove(name))
    }

    /// Removes the resource at `uri`, and returns whether it was registered.
    pub fn remove_resource(&self, uri: &str) -> bool {
        self.remove_entry(Change::Resources, |catalog| catalog.resources.remove(uri))
    }

    /// Removes the prompt `name`, and returns whether it was registered.
    pub fn remove_prompt(&self, name: &str) -> bool {
        self.remove_entry(Change::Prompts, |catalog| catalog.prompts.remove(name))
    }

    /// Notifies the subscribers of `uri` that the resource's contents have changed.
    pub fn notify_resource_updated(&self, uri: &str) {
        self.broadcast_change(Change::Contents(uri.into()));
    }

    pub(crate) fn new(config: Config, catalog: Catalog) -> Self {
        Self(Arc::new(ServerState {
            catalog: RwLock::new(catalog),
            heads: ResultHeads::new(&config),
            changes: broadcast::Sender::new(64),
            call_limiter: InFlightLimiter::new(config.limits.in_flight),
            subscription_limiter: InFlightLimiter::new(config.limits.in_flight),
            tasks: Arc::new(TaskStore::new(config.limits.tasks)),
            config,
        }))
    }

    pub(crate) fn config(&self) -> &Config {
        &self.0.config
    }

    fn remove_entry(&self, change: Change, remove: impl FnOnce(&mut Catalog) -> bool) -> bool {
        let removed = remove(&mut self.0.catalog.write());
        if removed {
            self.broadcast_change(change);
        }
        removed
    }

    fn broadcast_change(&self, change: Change) {
        // `send` fails only when there are no subscribers.
        self.0.changes.send(change).ok();
    }
}

impl HandlerContext {
    /// Returns the server, for example to add or remove a tool.
    pub fn server(&self) -> Server {
        let state = self.0.server_state.clone().downcast();
        Server(state.expect("the dispatcher stores a ServerState"))
    }
}
