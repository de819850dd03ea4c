//! Serves the inspector of a stdio server, which has no listener of its own.

use std::io;
use std::net::Ipv4Addr;
use std::time::Duration;

use backon::{ConstantBuilder, Retryable};
use serde_json::json;
use shared_protocol::redact::Redactor;
use tokio_util::sync::CancellationToken;

use super::{INSPECTOR_PATH, InspectorOptions};
use crate::layers::Layers;
use crate::net::{Listener, Running};

/// Fixed, so that an open page reconnects when a host restarts the server.
const DEFAULT_PORT: u16 = 7079;
/// A host may start the next process before the previous one has released the port.
const BIND_RETRIES: ConstantBuilder =
    (ConstantBuilder::new().with_delay(Duration::from_millis(100))).with_max_times(20);

impl Layers {
    /// Serves only the inspector, on loopback. Returns `None` without [`Layers::inspect`].
    pub async fn serve_inspector(&self) -> io::Result<Option<Running>> {
        if !self.has_inspector() {
            return Ok(None);
        }
        let routes = self.build_inspector(InspectorOptions {
            key: None,
            shutdown: CancellationToken::new(),
            target: json!({"command": format_process_command()}),
        });
        let listener = bind_listener(self.inspector_port).await?;
        let listener = listener.with_peer_addresses(true);
        Ok(routes.map(|routes| listener.serve(routes, INSPECTOR_PATH)))
    }
}

/// Without a `port`, binds the default port, or a free one if that is in use.
async fn bind_listener(port: Option<u16>) -> io::Result<Listener> {
    let bind = |port| Listener::bind((Ipv4Addr::LOCALHOST, port));
    let Some(port) = port else {
        return match bind(DEFAULT_PORT).await {
            Ok(listener) => Ok(listener),
            Err(_) => bind(0).await,
        };
    };
    let attempts = (|| bind(port)).retry(BIND_RETRIES);
    let result = attempts.when(|error| error.kind() == io::ErrorKind::AddrInUse);
    result.await.map_err(|error| {
        let message = format!("cannot serve the inspector on port {port}: {error}");
        io::Error::new(error.kind(), message)
    })
}

/// Returns the redacted command line of this process, without the flags that start an inspector.
fn format_process_command() -> String {
    let mut arguments = std::env::args_os().map(|word| word.to_string_lossy().into_owned());
    let mut words = Vec::new();
    while let Some(word) = arguments.next() {
        match word.as_str() {
            "--inspect" => {}
            "--inspect-port" => drop(arguments.next()),
            flag if flag.starts_with("--inspect-port=") => {}
            "--" => words.extend([word].into_iter().chain(arguments.by_ref())),
            _ => words.push(word),
        }
    }
    let line = shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default();
    Redactor::default().redact_command_line(&line)
}
