//! Handler execution that requests and tasks share.

use std::num::NonZeroUsize;
use std::sync::LazyLock;

use shared_protocol::Revision;
use shared_protocol::jsonrpc::ErrorObject;
use shared_protocol::mcp::CallToolResult;
use tokio::sync::Semaphore;

use super::HandlerError;

pub(crate) fn create_panic_error() -> ErrorObject {
    ErrorObject::internal("the handler panicked")
}

pub(crate) fn convert_tool_output(
    output: Result<CallToolResult, HandlerError>,
    revision: Revision,
) -> Result<CallToolResult, HandlerError> {
    let result = output.or_else(|error| error.into_tool_result(revision))?;
    Ok(result.adapt_to_revision(revision))
}

/// Runs `work` on the blocking thread pool, limited to one task per core.
pub(crate) async fn run_blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, HandlerError> + Send + 'static,
) -> Result<T, HandlerError> {
    static CORES: LazyLock<Semaphore> = LazyLock::new(|| {
        Semaphore::new(std::thread::available_parallelism().map_or(1, NonZeroUsize::get))
    });

    let permit = CORES.acquire().await?;
    let task = tokio::task::spawn_blocking(move || {
        let _permit = permit;
        work()
    });
    let panic_error = |_| HandlerError::protocol(create_panic_error());
    task.await.map_err(panic_error)?
}
