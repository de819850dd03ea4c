//! The server configuration of one run: a scenario in one family of revisions.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use mcp_arithmetic_server::Builder;
use mcp_arithmetic_server::layers::{Call, JsonExt, Layer, LayerError, Layers};
use shared_protocol::jsonrpc::code;
use shared_protocol::mcp::{meta_key, method};
use shared_protocol::{Revision, Transport};

use super::backend::Backend;
use super::options::ClientCheckOptions;
use super::scenarios::{Scenario, ServerOption};
use super::traffic::{Operation, Traffic};

/// The time that a client has to react to its own request timeout.
pub(super) const TIMEOUT_MARGIN: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum RevisionFamily {
    Handshake,
    Stateless,
}

#[derive(Clone)]
pub(super) struct ServerSetup {
    pub scenario: &'static Scenario,
    pub family: RevisionFamily,
    /// The app's request at which the scenario is aimed. `None` for the arithmetic task.
    pub target: Option<CallSelector>,
}

/// The request of `operation` with this 1-based `number`. Without a tool, it counts the calls of all.
#[derive(Clone)]
pub(super) struct CallSelector {
    pub operation: Operation,
    pub number: u64,
}

impl ServerSetup {
    pub(super) fn new(scenario: &'static Scenario, family: RevisionFamily) -> Self {
        Self {
            scenario,
            family,
            target: None,
        }
    }

    /// Adds the scenario's quirks and faults to `layers`.
    pub(super) fn add_layers(
        &self,
        layers: Layers,
        options: &ClientCheckOptions,
    ) -> Result<Layers, LayerError> {
        let select_task_call = |layer: Layer| {
            let is_selected = self.get_selector().into_condition();
            layer.when(move |call| call.method() != method::TOOLS_CALL || is_selected(call))
        };
        let add_layer = |layers: Layers, option: &ServerOption| {
            let layer = match *option {
                ServerOption::Quirk(spec) => Layer::parse_quirk(spec)?,
                ServerOption::Fault(spec) => Layer::parse_fault(spec)?,
                ServerOption::CallFault(spec, _) => {
                    self.select_faulted_call(Layer::parse_fault(spec)?)
                }
                ServerOption::TaskQuirk(name) => select_task_call(Layer::parse_quirk(name)?),
                ServerOption::TaskFault(name) => {
                    select_task_call(Layer::parse_fault(&self.format_task_fault(name, options))?)
                }
                _ => return Ok(layers),
            };
            Ok(layers.with(layer))
        };
        self.scenario.options.iter().try_fold(layers, add_layer)
    }

    /// Restricts `layer` to the request at which the scenario is aimed.
    pub(super) fn select_faulted_call(&self, layer: Layer) -> Layer {
        layer.when(self.get_selector().into_condition())
    }

    /// Applies the options that are not layers.
    pub(super) fn configure_builder(&self, builder: Builder) -> Builder {
        let builder = builder.revisions(self.list_revisions());
        (self.scenario.options.iter()).fold(builder, |builder, option| match option {
            ServerOption::Configure(_, configure) => configure(builder),
            _ => builder,
        })
    }

    /// Creates the layer that restricts a server behind the proxy to the revisions of this setup.
    pub(super) fn create_revision_filter(&self) -> Layer {
        let revisions = self.list_revisions();
        let has_stateless = revisions.iter().any(|revision| !revision.has_handshake());
        let latest_handshake = revisions
            .into_iter()
            .rfind(|revision| revision.has_handshake());
        let is_excluded = move |call: &Call| match call.method() {
            method::INITIALIZE => latest_handshake.is_none(),
            name => {
                !has_stateless
                    && (name == method::DISCOVER
                        || !call.get_meta(meta_key::PROTOCOL_VERSION).is_null())
            }
        };
        let filter_request = move |call: &mut Call| match latest_handshake {
            _ if is_excluded(call) => {
                call.reject_request(400, code::METHOD_NOT_FOUND, "Method not found")
            }
            Some(latest) if call.method() == method::INITIALIZE && call.revision > Some(latest) => {
                call.edit_request()
                    .set("/params/protocolVersion", latest.as_str());
            }
            _ => {}
        };
        (Layer::from_name("revision-filter").when(|call| call.is_request()))
            .on_request(filter_request)
    }

    /// Formats the command line that starts an equivalent server.
    pub(super) fn format_server_command(
        &self,
        transport: Transport,
        options: &ClientCheckOptions,
    ) -> String {
        let mut words = vec![options.server_command.clone(), "--inspect".to_owned()];
        words.extend((transport == Transport::Stdio).then(|| "--stdio".to_owned()));
        words.extend(self.scenario.options.iter().filter_map(|option| {
            use ServerOption::*;
            Some(match option {
                Quirk(spec) | ProcessQuirk(spec) | TaskQuirk(spec) => format!("--quirk {spec}"),
                Fault(spec) => format!("--fault {spec}"),
                CallFault(spec, _) => format!("--fault {spec}@{}", self.get_selector()),
                TaskFault(name) => format!("--fault {}", self.format_task_fault(name, options)),
                Configure(flags, _) => (*flags).to_owned(),
                Only(_) | AllRevisions => return None,
            })
        }));
        let revisions = self.list_revisions();
        if revisions != Revision::ALL && !matches!(options.backend, Backend::Server(..)) {
            let names = Vec::from_iter(revisions.into_iter().map(Revision::as_str));
            words.push(format!("--revision {}", names.join(",")));
        }
        words.join(" ")
    }

    /// Returns the revisions that the server supports.
    pub(super) fn list_revisions(&self) -> Vec<Revision> {
        let list_for_option = |option: &ServerOption| match *option {
            ServerOption::Only(revision) => Some(vec![revision]),
            ServerOption::AllRevisions => Some(Revision::ALL.to_vec()),
            _ => None,
        };
        let is_in_family = |revision: &Revision| self.family.contains_revision(*revision);
        (self.scenario.options.iter().find_map(list_for_option))
            .unwrap_or_else(|| Revision::ALL.into_iter().filter(is_in_family).collect())
    }

    fn get_selector(&self) -> CallSelector {
        let get_number = |option: &ServerOption| match option {
            ServerOption::CallFault(_, number) => Some(*number),
            _ => None,
        };
        self.target.clone().unwrap_or_else(|| CallSelector {
            operation: Operation {
                method: method::TOOLS_CALL.to_owned(),
                tool: None,
            },
            number: self
                .scenario
                .options
                .iter()
                .find_map(get_number)
                .unwrap_or(1),
        })
    }

    /// A task that is to outlast the client's request timeout needs that duration.
    fn format_task_fault(&self, name: &str, options: &ClientCheckOptions) -> String {
        match options
            .request_timeout
            .filter(|_| self.scenario.awaits_timeout)
        {
            Some(timeout) => format!("{name}={}ms", (timeout + TIMEOUT_MARGIN).as_millis()),
            None => name.to_owned(),
        }
    }
}

impl CallSelector {
    /// Returns the index of the selected request in `traffic`.
    pub(super) fn find_index(&self, traffic: &Traffic) -> Option<usize> {
        let mut requests = traffic.filter_requests(&self.operation);
        Some(requests.nth(self.number as usize - 1)?.0)
    }

    /// Unlike [`Layer::only_match`], counts across stdio connections, so that a client that restarts
    /// its server meets the fault only once.
    fn into_condition(self) -> impl Fn(&Call) -> bool + Send + Sync + 'static {
        let match_count = AtomicU64::new(0);
        move |call| {
            let Operation { method, tool } = &self.operation;
            call.method() == method
                && tool.as_ref().is_none_or(|tool| call.name() == tool)
                && match_count.fetch_add(1, Ordering::Relaxed) + 1 == self.number
        }
    }
}

/// Formats the part of a layer specification after `@`, quoted for a shell.
impl fmt::Display for CallSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Operation { method, tool } = &self.operation;
        let subject = method.clone() + &tool.as_ref().map_or_default(|tool| format!("/{tool}"));
        let quoted = shlex::try_quote(&subject).unwrap_or_default();
        write!(f, "{quoted}:{}", self.number)
    }
}

impl RevisionFamily {
    pub(super) const ALL: [Self; 2] = [Self::Handshake, Self::Stateless];

    pub(super) fn contains_revision(self, revision: Revision) -> bool {
        revision.has_handshake() == (self == Self::Handshake)
    }
}

impl fmt::Display for RevisionFamily {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Handshake => "handshake revisions",
            Self::Stateless => "the stateless revision",
        })
    }
}
