/// Registers handlers for Ctrl-C and, on Unix, SIGTERM. The returned future completes on either.
pub fn listen_for_termination() -> std::io::Result<impl Future<Output = ()>> {
    cfg_select! {
        unix => {
            use tokio::signal::unix::{SignalKind, signal};

            let mut interrupt = signal(SignalKind::interrupt())?;
            let mut terminate = signal(SignalKind::terminate())?;
            Ok(async move {
                tokio::select! {
                    _ = interrupt.recv() => {}
                    _ = terminate.recv() => {}
                }
            })
        }
        windows => {
            let mut interrupt = tokio::signal::windows::ctrl_c()?;
            Ok(async move { interrupt.recv().await.unwrap_or_default() })
        }
    }
}
