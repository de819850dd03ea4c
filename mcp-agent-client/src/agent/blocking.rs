//! Runs CPU-bound work on the blocking thread pool.

use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use super::{AgentError, Expression, MemoryAccount};

/// A task up to this length evaluates in under 2 MiB, and neither queues nor reserves memory for it.
const MAX_SHORT_TASK_BYTES: usize = 256;
/// Longer tasks queue here. Without a limit their reservations would fill the memory budget, and
/// none of them could reserve enough to finish.
static LONG_EVALUATIONS: Semaphore = Semaphore::const_new(8);

/// Runs `evaluate`, which parses and evaluates `task`, on another thread and within `memory`.
pub(super) async fn spawn_evaluation<T: Send + 'static>(
    task: &str,
    memory: &MemoryAccount,
    evaluate: fn(&str, &CancellationToken) -> Result<T, AgentError>,
) -> Result<T, AgentError> {
    let mut resources = None;
    if task.len() > MAX_SHORT_TASK_BYTES && memory.is_limited() {
        let permit = LONG_EVALUATIONS.acquire().await;
        let reservation = memory.reserve(Expression::estimate_peak_memory(task))?;
        resources = Some((permit, reservation));
    }
    let task = task.to_owned();
    spawn_blocking_cancellable(move |cancellation| {
        let _resources = resources;
        evaluate(&task, cancellation)
    })
    .await
}

/// Runs `function` on the blocking pool. Dropping the returned future cancels the token passed to it.
pub(crate) async fn spawn_blocking_cancellable<T: Send + 'static>(
    function: impl FnOnce(&CancellationToken) -> T + Send + 'static,
) -> T {
    let cancellation = CancellationToken::new();
    let _drop_guard = cancellation.clone().drop_guard();
    let handle = tokio::task::spawn_blocking(move || function(&cancellation));
    handle.await.expect("the blocking task does not panic")
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;
    use crate::agent::Expression;

    #[tokio::test]
    async fn dropping_the_future_cancels_the_evaluation() {
        let (start_sender, start_receiver) = std::sync::mpsc::channel();
        let (result_sender, result_receiver) = tokio::sync::oneshot::channel();
        let future = spawn_blocking_cancellable(move |cancellation| {
            start_receiver.recv().unwrap();
            result_sender.send(
                Expression::parse("1 + 1")
                    .unwrap()
                    .evaluate_cancellable(cancellation),
            )
        });
        assert!(future.now_or_never().is_none());
        start_sender.send(()).unwrap();
        assert!(result_receiver.await.unwrap().is_err());
    }
}
