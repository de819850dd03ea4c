//! The middleware: quirks, faults, hooks, client checks and the inspector.

mod backends;
mod client_checks;
mod example;
mod faults;
mod hooks;
mod inspector;
mod quirks;

use mcp_arithmetic_server::layers::Layers;
use mcp_arithmetic_server::{Running, Server};
use shared_protocol::Revision;

use crate::server::wire::HttpClient;

fn build_server(layers: Layers) -> Server {
    Server::builder().layers(layers).build()
}

/// Starts a server with `layers`, and returns it with a raw HTTP client that has initialized.
async fn start_and_connect(layers: Layers, revision: Revision) -> (Running, HttpClient) {
    let running = build_server(layers).start().await.unwrap();
    let http = HttpClient::connect(running.url(), revision).await;
    (running, http)
}
