//! Shared test support: child processes, an HTTP client, deadlines and the official schemas.

mod deadline;
mod process;
mod schema;
pub(crate) mod scripted_tools;
mod task_client;

pub(crate) use deadline::{wait_until, with_deadline};
#[cfg(unix)]
pub(crate) use process::send_sigint;
pub(crate) use process::{
    AGENT, CommandOutput, SERVER, ServerProcess, build_command, run_agent, run_command,
};
pub(crate) use schema::OfficialSchema;
pub(crate) use task_client::TaskClient;

/// Creates an HTTP client that ignores the system proxy settings.
pub(crate) fn create_http_client() -> reqwest::Client {
    reqwest::Client::builder()
        .no_proxy()
        .timeout(deadline::DEADLINE)
        .tls_certs_only([])
        .build()
        .unwrap()
}
