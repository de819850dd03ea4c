//! The process that a stdio client starts as its server.

use std::io;

use mcp_arithmetic_server::layers::Layers;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, copy, stdin, stdout};
use tokio::net::TcpStream;

use crate::{Error, ErrorKind};

/// Connects this process's stdin and stdout to the server of a running
/// [`check_client`](crate::client_checker::check_client), which supplies `arguments`.
///
/// Returns whether the server ended normally, which is after the end of stdin.
pub async fn run_relay(arguments: &[String]) -> Result<bool, Error> {
    let [address, token, quirks @ ..] = arguments else {
        let message = "the relay requires an address and a token";
        return Err(Error::invalid_input(message));
    };
    let add_quirk = |layers: Layers, spec: &String| layers.quirk(spec);
    let layers = (quirks.iter().try_fold(Layers::default(), add_quirk))
        .map_err(|error| Error::invalid_input(error.to_string()))?;
    let stream = connect_to_server(address, token).await.map_err(|error| {
        let message = format!("the scenario's server at {address} has stopped: {error}");
        Error::new(ErrorKind::Unreachable, message).with_source(error)
    })?;
    // The middleware would complete a truncated line.
    let result = if layers.is_empty() {
        relay_streams(stream, stdin(), stdout()).await
    } else {
        let relay = |input, output| relay_streams(stream, input, output);
        layers.wrap_stdio(stdin(), stdout(), relay).await
    };
    Ok(result.is_ok())
}

async fn connect_to_server(address: &str, token: &str) -> io::Result<TcpStream> {
    let mut stream = TcpStream::connect(address).await?;
    stream.set_nodelay(true)?;
    stream.write_all(token.as_bytes()).await?;
    Ok(stream)
}

/// Fails if the server closes `stream` before the end of `input`.
async fn relay_streams(
    mut stream: TcpStream,
    mut input: impl AsyncRead + Unpin,
    mut output: impl AsyncWrite + Unpin,
) -> io::Result<()> {
    let (mut from_server, mut to_server) = stream.split();
    let mut has_input_ended = false;
    let send_input = async {
        // After a write error, the output that the server has already sent is still due.
        has_input_ended = copy(&mut input, &mut to_server).await.is_ok();
        to_server.shutdown().await.ok();
        std::future::pending().await
    };
    tokio::select! {
        result = copy(&mut from_server, &mut output) => result?,
        byte_count = send_input => byte_count,
    };
    has_input_ended.ok_or(io::ErrorKind::ConnectionAborted.into())
}
