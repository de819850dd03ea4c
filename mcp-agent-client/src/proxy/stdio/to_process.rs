//! Relays lines between a stdio client and a stdio server, unchanged.

use std::collections::HashSet;
use std::pin::pin;
use std::time::Duration;

use shared_protocol::jsonrpc::RequestId;
use shared_protocol::mcp::method;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::{ClientReader, DRAIN_TIMEOUT, convert_client_error, write_line};
use crate::Error;
use crate::proxy::context::ProxyContext;
use crate::proxy::message::{ClientMessage, MessageKind, list_response_ids};
use crate::proxy::process::{create_exit_error, start_process};

/// Longer than a host waits, so that the host still observes a server that does not exit.
const EXIT_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_TRACKED_REQUESTS: usize = 65_536;

pub(super) async fn relay_lines(
    context: &ProxyContext,
    mut client: ClientReader<impl AsyncRead + Unpin>,
    mut output: impl AsyncWrite + Unpin,
) -> Result<(), Error> {
    let (mut server_input, mut server_output, mut process) = start_process(context)?;
    let pending = watch::Sender::new(HashSet::new());
    let relay_input = async {
        while let Some(line) = client.read_line().await? {
            pending.send_modify(|ids| track_requests(ids, &ClientMessage::parse(&line)));
            if server_input
                .write_lines([line], client.get_terminator())
                .await
                .is_err()
            {
                break;
            }
        }
        drop(server_input);
        let _ = timeout(
            DRAIN_TIMEOUT,
            pending.subscribe().wait_for(HashSet::is_empty),
        )
        .await;
        sleep(EXIT_TIMEOUT).await;
        Ok(())
    };
    let relay_output = async {
        while let Some(line) = server_output.read_line().await? {
            if let Err(error) = write_line(&mut output, &line, server_output.get_terminator()).await
            {
                return convert_client_error(error);
            }
            for id in list_response_ids(&line) {
                pending.send_if_modified(|ids| ids.remove(&id));
            }
        }
        Ok(())
    };
    let (mut relay_input, mut relay_output) = (Box::pin(relay_input), pin!(relay_output));
    let (result, is_exit_expected) = tokio::select! {
        result = &mut relay_input => (result, true),
        () = context.shutdown.cancelled() => {
            #[cfg(unix)]
            process.send_sigterm();
            // A launcher such as `sh` exits at once, while the server behind it still has stdout open.
            let wait_for_exit = async { tokio::join!(relay_output, process.wait()).0 };
            (timeout(EXIT_TIMEOUT, wait_for_exit).await.unwrap_or(Ok(())), true)
        }
        result = &mut relay_output => (result, false),
        _ = process.wait() => {
            // Its descendants may keep stdout open. The client may be slow to read the remainder.
            process.stop().await;
            (timeout(DRAIN_TIMEOUT, relay_output).await.unwrap_or(Ok(())), false)
        }
    };
    // Closes the server's stdin.
    drop(relay_input);
    process.stop().await;
    result?;
    match process.wait().await {
        Some(status) if !status.success() && !is_exit_expected => {
            Err(create_exit_error(&process, Some(status)))
        }
        _ => Ok(()),
    }
}

fn track_requests(ids: &mut HashSet<RequestId>, message: &ClientMessage) {
    if let Some(id) = message.get_cancelled_id() {
        ids.remove(&id);
    } else if message.kind != MessageKind::Malformed
        && message.method != method::SUBSCRIPTIONS_LISTEN
        && ids.len() < MAX_TRACKED_REQUESTS
    {
        ids.extend(message.ids.iter().cloned());
    }
}
