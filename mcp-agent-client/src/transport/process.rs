//! A stdio server's process and its descendants.

mod stderr;

use std::process::{ExitStatus, Stdio};
use std::{io, time::Duration};

use process_wrap::tokio::{ChildWrapper, CommandWrap};
use shared_protocol::redact::Redactor;
use tokio::process::{ChildStdin, ChildStdout, Command};
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

pub(crate) use self::stderr::{StderrListener, StderrTail};
use super::{
    CommandLine, is_toolkit_variable, is_variable_character, read_environment, trace::Tracer,
};
use crate::{Error, ErrorKind};

/// How long a server may take to exit, first after its stdin closes and again after SIGTERM.
const EXIT_GRACE_PERIOD: Duration = Duration::from_secs(1);
/// With the exit status, this fits in one text of a report.
const STDERR_SUMMARY_BYTES: usize = 640;

/// A running stdio server. Dropping it kills the process tree.
#[derive(Default)]
pub struct Process {
    child: Option<Box<dyn ChildWrapper>>,
    #[cfg(unix)]
    watchdog: Option<tokio::process::Child>,
    status: Option<ExitStatus>,
    stderr: StderrTail,
    /// The task that drains stderr or runs the embedded server.
    task: Option<AbortOnDropHandle<()>>,
}

impl Process {
    /// Waits for the server to exit. The embedded server has no status. Cancel-safe.
    pub async fn wait(&mut self) -> Option<ExitStatus> {
        if let Some(child) = &mut self.child {
            // Waits only for the direct child: the wrapper would wait for the entire process group.
            self.status = child.inner_mut().wait().await.ok();
        } else if let Some(task) = &mut self.task {
            let _ = task.await;
            self.task = None;
        }
        self.status
    }

    /// Returns the last lines of the server's stderr and the error line of a stack trace, redacted.
    pub fn format_stderr(&self) -> String {
        self.stderr.format_excerpt(STDERR_SUMMARY_BYTES)
    }

    pub(crate) fn stderr_tail(&self) -> StderrTail {
        self.stderr.clone()
    }

    /// Stops the process tree with a [graceful shutdown]. Close the server's stdin first.
    ///
    /// [graceful shutdown]: https://modelcontextprotocol.io/specification/2026-07-28/basic/transports/stdio#shutdown
    pub async fn stop(&mut self) {
        if timeout(EXIT_GRACE_PERIOD, self.wait()).await.is_err() {
            #[cfg(unix)]
            if self.child.is_some() {
                self.send_sigterm();
                let _ = timeout(EXIT_GRACE_PERIOD, self.wait()).await;
            }
        }
        if let Some(mut child) = self.child.take() {
            let _ = child.start_kill();
            self.status = child.inner_mut().wait().await.ok();
        }
        #[cfg(unix)]
        drop(self.watchdog.take());
        // After the process tree has exited, this drains stderr to EOF.
        let _ = timeout(EXIT_GRACE_PERIOD, self.wait()).await;
        self.task = None;
    }

    /// Sends SIGTERM to the process group.
    #[cfg(unix)]
    pub(crate) fn send_sigterm(&self) {
        const SIGTERM: i32 = 15;
        if let Some(child) = &self.child {
            let _ = child.signal(SIGTERM);
        }
    }

    pub(super) fn spawn(
        line: &CommandLine,
        redactor: Redactor,
        tracer: Option<Tracer>,
    ) -> Result<(Self, ChildStdin, ChildStdout), Error> {
        let mut command = CommandWrap::from(build_command(line));
        #[cfg(unix)]
        command.wrap(process_wrap::tokio::ProcessSession);
        #[cfg(windows)]
        command
            .wrap(process_wrap::tokio::KillOnDrop)
            .wrap(process_wrap::tokio::JobObject);
        let mut child = command
            .spawn()
            .map_err(|error| create_spawn_error(line, &error).with_source(error))?;
        let stdin = child.stdin().take().expect("stdin is piped");
        let stdout = child.stdout().take().expect("stdout is piped");
        let pipe = child.stderr().take().expect("stderr is piped");
        let stderr = StderrTail::new(redactor);
        let task = AbortOnDropHandle::new(tokio::spawn(stderr.clone().drain_pipe(pipe, tracer)));
        let mut process = Self::default();
        (process.child, process.stderr, process.task) = (Some(child), stderr, Some(task));
        #[cfg(unix)]
        process.start_watchdog()?;
        Ok((process, stdin, stdout))
    }

    /// On a system without `/bin/sh`, the server runs without a watchdog.
    #[cfg(unix)]
    fn start_watchdog(&mut self) -> Result<(), Error> {
        let session = self.child.as_ref().and_then(|child| child.id());
        match session.map(super::watchdog::spawn_watchdog).transpose() {
            Ok(watchdog) => self.watchdog = watchdog,
            Err(error) => return Error::from_resource_exhaustion(&error).map_or(Ok(()), Err),
        }
        Ok(())
    }

    #[cfg(feature = "embedded-server")]
    pub(super) fn from_task(server: impl Future<Output = ()> + Send + 'static) -> Self {
        let mut process = Self::default();
        process.task = Some(AbortOnDropHandle::new(tokio::spawn(server)));
        process
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if let Some(child) = &mut self.child {
            let _ = child.start_kill();
        }
    }
}

fn build_command(line: &CommandLine) -> Command {
    let mut command = Command::new(&line.program);
    command
        .args(&line.args)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let toolkit_variables = (read_environment().map(|(name, _)| name))
        .filter(|name| is_toolkit_variable(name) && !is_named_in_arguments(name, line));
    for name in toolkit_variables.chain(line.unset_env.iter().cloned()) {
        command.env_remove(name);
    }
    command.envs(line.env.iter().map(|(name, value)| (name, value)));
    if let Some(directory) = &line.cwd {
        command.current_dir(directory);
    }
    command
}

/// Whether the command references `variable`, as `docker run -e NAME` and `sh -c 'srv $NAME'` do.
fn is_named_in_arguments(variable: &str, line: &CommandLine) -> bool {
    let words = Vec::from_iter(line.args.iter().flat_map(|word| word.split([' ', '='])));
    let is_forwarded =
        |[flag, name]: &[&str; 2]| matches!(*flag, "-e" | "--env") && *name == variable;
    let mut references = words.iter().flat_map(|word| word.split('$').skip(1));
    let is_reference = |text: &str| {
        let text = text.trim_start_matches('{');
        text.split(|c| !is_variable_character(c)).next() == Some(variable)
    };
    // `MCP_AGENT_*` variables are forwarded only by an explicit `-e` or `--env`.
    words.array_windows().any(is_forwarded)
        || !variable.starts_with("MCP_AGENT_") && references.any(is_reference)
}

fn create_spawn_error(line: &CommandLine, error: &io::Error) -> Error {
    if let Some(error) = Error::from_resource_exhaustion(error) {
        return error;
    }
    let hint = match (&line.cwd, error.kind()) {
        (Some(cwd), _) if !cwd.is_dir() => {
            format!("the working directory {} does not exist", cwd.display())
        }
        (_, io::ErrorKind::NotFound) => {
            "check that the program is installed and on PATH; a URL begins with http:// or https://"
                .into()
        }
        _ => "to run a script, put its interpreter first, as in \"node server.js\"".into(),
    };
    let message = format!("could not start `{}`: {error}", line.program);
    Error::new(ErrorKind::Unreachable, message).with_hint(hint)
}
