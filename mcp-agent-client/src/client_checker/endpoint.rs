//! The running server of one run, as a URL or as a command.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use mcp_arithmetic_server::Server;
use mcp_arithmetic_server::layers::{Layer, Layers};
use mcp_arithmetic_server::net::Running;
use shared_protocol::Transport;
use shared_protocol::conformance::rules::scenarios::LOSE_REPLY;
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::sync::Notify;
use tokio::time::timeout;

use super::backend::Backend;
use super::options::{COMMAND_PLACEHOLDER, ClientCheckOptions, URL_PLACEHOLDER};
use super::scenarios::ServerOption;
use super::setup::{ServerSetup, TIMEOUT_MARGIN};
use super::stdio::{DelayedExit, StdioEndpoint};
use crate::proxy::{Proxy, RunningProxy};
use crate::{Error, ErrorKind};

/// How long a stdio server outlives a lost reply, if the client's request timeout is unknown.
const DEFAULT_EXIT_DELAY: Duration = Duration::from_secs(5);
const STOP_TIMEOUT: Duration = Duration::from_secs(3);

pub(super) enum Endpoint {
    Http(Running),
    HttpProxy(RunningProxy),
    Stdio(StdioEndpoint),
}

impl Endpoint {
    /// Starts the server of `setup`, whose layers follow `layers`.
    pub(super) async fn start(
        setup: &ServerSetup,
        mut layers: Layers,
        transport: Transport,
        options: &ClientCheckOptions,
    ) -> Result<Self, Error> {
        if let Backend::Server(..) = options.backend {
            layers = layers.with(setup.create_revision_filter());
        }
        layers = setup.add_layers(layers, options).map_err(to_start_error)?;
        let exit = find_exit_delay(setup, transport, options).map(|delay| DelayedExit {
            trigger: Arc::new(Notify::new()),
            delay,
        });
        if let Some(DelayedExit { trigger, .. }) = &exit {
            let trigger = trigger.clone();
            let layer = Layer::from_name("delayed-exit").on_request(move |_| trigger.notify_one());
            layers = layers.with(setup.select_faulted_call(layer));
        }
        let server = ScenarioServer::new(&options.backend, setup, layers);
        if transport != Transport::Stdio {
            return server.serve_http().await;
        }
        let missing_relay = "a stdio client requires `ClientCheckOptions::relay_command`";
        let relay = (options.relay_command.as_ref()).ok_or(Error::invalid_input(missing_relay))?;
        let quirks = (setup.scenario.options.iter()).filter_map(|option| match option {
            ServerOption::ProcessQuirk(spec) => Some(*spec),
            _ => None,
        });
        let serve = move |input, output| server.clone().serve_io(input, output);
        let endpoint = StdioEndpoint::start(relay, quirks.collect(), exit, serve).await;
        endpoint.map(Self::Stdio).map_err(to_start_error)
    }

    /// Replaces the placeholder of this endpoint's transport in `text`.
    pub(super) fn replace_placeholder(&self, text: &str) -> String {
        match self {
            Self::Http(running) => text.replace(URL_PLACEHOLDER, running.url()),
            Self::HttpProxy(running) => text.replace(URL_PLACEHOLDER, running.url()),
            Self::Stdio(endpoint) => text.replace(COMMAND_PLACEHOLDER, endpoint.command()),
        }
    }

    /// Waits for the messages that the client wrote just before it exited.
    pub(super) async fn drain_connections(&mut self) {
        if let Self::Stdio(endpoint) = self {
            endpoint.drain_connections().await;
        }
    }

    /// Lets a real server's processes save their state and exit before the next run starts.
    pub(super) async fn stop(self) {
        if let Self::HttpProxy(running) = self {
            timeout(STOP_TIMEOUT, running.stop()).await.ok();
        }
    }
}

#[derive(Clone)]
enum ScenarioServer {
    Local(Server),
    Proxy(Box<Proxy>),
}

impl ScenarioServer {
    fn new(backend: &Backend, setup: &ServerSetup, layers: Layers) -> Self {
        let builder = match backend {
            Backend::Reference => Server::builder(),
            Backend::Mock(mock) => mock.create_builder(),
            Backend::Server(target, settings) => {
                let proxy = Proxy::new(target.clone()).settings(settings.clone());
                return Self::Proxy(proxy.layers(layers).into());
            }
        };
        Self::Local(setup.configure_builder(builder).layers(layers).build())
    }

    async fn serve_http(self) -> Result<Endpoint, Error> {
        match self {
            Self::Local(server) => server
                .start()
                .await
                .map(Endpoint::Http)
                .map_err(to_start_error),
            Self::Proxy(proxy) => proxy.start().await.map(Endpoint::HttpProxy),
        }
    }

    async fn serve_io(self, input: OwnedReadHalf, output: OwnedWriteHalf) -> io::Result<()> {
        match self {
            Self::Local(server) => server.serve_io(input, output).await,
            Self::Proxy(proxy) => proxy
                .serve_io(input, output)
                .await
                .map_err(io::Error::other),
        }
    }
}

/// Over stdio, only a timeout or the server's exit reveals a lost reply. Returns the delay of that
/// exit, within which a client's timeout can expire.
pub(super) fn find_exit_delay(
    setup: &ServerSetup,
    transport: Transport,
    options: &ClientCheckOptions,
) -> Option<Duration> {
    let delay = match options.request_timeout {
        Some(timeout) => timeout + TIMEOUT_MARGIN,
        None => DEFAULT_EXIT_DELAY,
    };
    (transport == Transport::Stdio && *setup.scenario.rule == LOSE_REPLY).then_some(delay)
}

pub(super) fn to_start_error(cause: impl std::error::Error + Send + Sync + 'static) -> Error {
    let message = format!("could not start the server for the client: {cause}");
    Error::new(ErrorKind::Unreachable, message).with_source(cause)
}
