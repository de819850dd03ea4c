//! The other implementations, under the names that `docs/interop.md` gives them.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::peers::{self, Peers, PythonEnvironment};
use crate::process::{CommandExt, Service};

#[derive(Clone, Copy)]
pub(super) enum ServerKind {
    Arithmetic,
    Everything,
    Memory,
    Filesystem,
}

pub(super) struct Server {
    pub name: &'static str,
    pub transport: &'static str,
    pub kind: ServerKind,
    /// The target argument of `mcp-agent`: a URL, or a command line.
    pub target: String,
    _running: Option<Service>,
}

impl Server {
    pub(super) fn format_label(&self) -> String {
        format!("{} over {}", self.name, self.transport)
    }

    fn from_service(
        name: &'static str,
        transport: &'static str,
        kind: ServerKind,
        service: Service,
    ) -> Self {
        Self {
            name,
            transport,
            kind,
            target: service.url.to_string(),
            _running: Some(service),
        }
    }

    fn from_command(name: &'static str, kind: ServerKind, command: &Command) -> Self {
        Self {
            name,
            transport: "stdio",
            kind,
            target: command.to_shell_string(),
            _running: None,
        }
    }
}

pub(super) struct Client {
    pub name: &'static str,
    pub variant: &'static str,
    /// Evaluates 10 + 50 * 25 against the URL or command in its arguments.
    pub command: Command,
}

impl Client {
    pub(super) fn format_label(&self) -> String {
        format!("{} ({})", self.name, self.variant)
    }
}

/// Starts every server on each of its transports. Servers store their files in `data_directory`.
pub(super) fn start_servers(peers: &Peers, data_directory: &Path) -> Result<Vec<Server>> {
    let mut servers = Vec::new();
    for ((name, http), (_, mut stdio)) in build_sdk_commands(peers, "server")?
        .into_iter()
        .zip(build_sdk_commands(peers, "server")?)
    {
        servers.push(Server::from_service(
            name,
            "HTTP",
            ServerKind::Arithmetic,
            peers::start_http_server(http)?,
        ));
        servers.push(Server::from_command(
            name,
            ServerKind::Arithmetic,
            stdio.arg("stdio"),
        ));
    }

    let name = "server-everything";
    for (transport, argument, path) in [
        ("HTTP", "streamableHttp", "/mcp"),
        ("HTTP+SSE", "sse", "/sse"),
    ] {
        let service = Service::start_on_free_port(path, |port| {
            build_official_server_command(peers, name, &[format!("PORT={port}")], &[argument])
        })?;
        servers.push(Server::from_service(
            name,
            transport,
            ServerKind::Everything,
            service,
        ));
    }
    servers.push(Server::from_command(
        name,
        ServerKind::Everything,
        &build_official_server_command(peers, name, &[], &["stdio"])?,
    ));

    let memory = format!(
        "MEMORY_FILE_PATH={}",
        data_directory.join("memory.jsonl").display()
    );
    let command = build_official_server_command(peers, "server-memory", &[memory], &[])?;
    servers.push(Server::from_command(
        "server-memory",
        ServerKind::Memory,
        &command,
    ));
    let command = build_official_server_command(
        peers,
        "server-filesystem",
        &[],
        &[&data_directory.to_string_lossy()],
    )?;
    servers.push(Server::from_command(
        "server-filesystem",
        ServerKind::Filesystem,
        &command,
    ));
    Ok(servers)
}

pub(super) fn build_clients(peers: &Peers) -> Result<Vec<Client>> {
    let mut clients = Vec::new();
    for (variant, flag) in [("modern", None), ("legacy", Some("--legacy"))] {
        for (name, mut command) in build_sdk_commands(peers, "client")? {
            command.args(flag);
            clients.push(Client {
                name,
                variant,
                command,
            });
        }
    }
    Ok(clients)
}

/// The `server` or the `client` on each SDK.
fn build_sdk_commands(peers: &Peers, role: &str) -> Result<[(&'static str, Command); 3]> {
    Ok([
        ("rmcp", peers.build_rust_command(&format!("rmcp-{role}"))?),
        (
            "TypeScript",
            peers.build_node_command(&format!("{role}.mjs"))?,
        ),
        (
            "Python",
            peers.build_python_command(PythonEnvironment::Sdk2, &format!("{role}.py"))?,
        ),
    ])
}

/// Builds the command of an official server with only `variables` in its environment, because
/// server-everything has a tool that returns the environment.
fn build_official_server_command(
    peers: &Peers,
    name: &str,
    variables: &[String],
    arguments: &[&str],
) -> Result<Command> {
    let program = peers.build_npm_command(&format!("mcp-{name}"))?;
    let mut command = Command::new("env");
    command.arg("-i").args(variables);
    command
        .arg(program.get_program())
        .args(program.get_args())
        .args(arguments);
    Ok(command)
}
