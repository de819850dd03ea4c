//! The in-process reference server behind `Target::Embedded`.

use tokio::io::DuplexStream;

/// Serves MCP on the pipes until `input` closes.
pub(crate) async fn run_server(input: DuplexStream, output: DuplexStream) {
    let server = mcp_arithmetic_server::Server::default();
    // The client observes a failure as EOF on `output`.
    let _ = server.serve_io(input, output).await;
}
