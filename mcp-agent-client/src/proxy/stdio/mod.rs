//! Serves a stdio client.

mod http_session;
mod request;
mod retry;
mod to_http;
mod to_process;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::StreamExt;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio_util::codec::{AnyDelimiterCodecError, FramedRead};

use super::context::ProxyContext;
use crate::transport::{LineCodec, MAX_MESSAGE_BYTES, Target};
use crate::{Error, ErrorKind};

/// How long the requests in flight may take after the client has closed its output.
const DRAIN_TIMEOUT: Duration = Duration::from_mins(1);
/// How long the server may take to end an HTTP session.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(3);

struct ClientReader<R>(FramedRead<R, LineCodec>);

pub(super) async fn serve_client(
    context: Arc<ProxyContext>,
    input: impl AsyncRead + Unpin,
    output: impl AsyncWrite + Unpin,
) -> Result<(), Error> {
    let _shutdown = context.shutdown.clone().drop_guard();
    let layers = &context.config.layers;
    let mut result = Ok(());
    if layers.is_empty() {
        result = relay_lines(&context, input, output).await;
    } else {
        // The layers discard their queued output if the backend returns an error.
        let backend = async |input, output| {
            result = relay_lines(&context, input, output).await;
            Ok(())
        };
        let served = layers.wrap_stdio(input, output, backend).await;
        result = result.and(served.or_else(convert_client_error));
    }
    context.tasks.close();
    let _ = tokio::time::timeout(CLOSE_TIMEOUT, context.tasks.wait()).await;
    result
}

async fn relay_lines(
    context: &Arc<ProxyContext>,
    input: impl AsyncRead + Unpin,
    output: impl AsyncWrite + Unpin,
) -> Result<(), Error> {
    let input = ClientReader(FramedRead::new(input, LineCodec::default()));
    match context.config.target {
        Target::Http(_) => to_http::relay_lines(context, input, output).await,
        _ => to_process::relay_lines(context, input, output).await,
    }
}

impl<R: AsyncRead + Unpin> ClientReader<R> {
    fn get_terminator(&self) -> &'static [u8] {
        self.0.decoder().terminator
    }

    async fn read_line(&mut self) -> Result<Option<Bytes>, Error> {
        self.0
            .next()
            .await
            .transpose()
            .or_else(|error| match error {
                AnyDelimiterCodecError::MaxChunkLengthExceeded => {
                    Err(Error::too_large(MAX_MESSAGE_BYTES))
                }
                AnyDelimiterCodecError::Io(error) => convert_client_error(error).map(|()| None),
            })
    }
}

async fn write_line(
    output: &mut (impl AsyncWrite + Unpin),
    line: &[u8],
    terminator: &[u8],
) -> io::Result<()> {
    output.write_all(&[line, terminator].concat()).await?;
    output.flush().await
}

/// A client that has exited is not a failure.
fn convert_client_error(error: io::Error) -> Result<(), Error> {
    let message = format!("the connection to the client failed: {error}");
    match error.kind() {
        io::ErrorKind::BrokenPipe => Ok(()),
        _ => Err(Error::new(ErrorKind::Unreachable, message)),
    }
}
