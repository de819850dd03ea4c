//! Child processes: commands that run to completion, and background servers.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use url::Url;

use crate::usage;

/// Long enough for a small language model on two cores; only a hang reaches it.
const RUN_TIMEOUT: Duration = Duration::from_secs(600);
const START_TIMEOUT: Duration = Duration::from_secs(60);

pub(crate) trait CommandExt {
    /// Runs with inherited output, and returns an error on a non-zero exit status.
    fn run_checked(&mut self) -> Result<()>;
    fn capture_with_input(&mut self, input: &str) -> Result<CommandOutput>;
    fn capture_output(&mut self) -> Result<CommandOutput> {
        self.capture_with_input("")
    }
    /// The program and its arguments, quoted as one shell string.
    fn to_shell_string(&self) -> String;
}

impl CommandExt for Command {
    fn run_checked(&mut self) -> Result<()> {
        eprintln!("$ {}", self.to_shell_string());
        // Stdout is reserved for the task's own report.
        let status = Process::spawn(self.stdout(std::io::stderr()))?.0.wait()?;
        ensure!(
            status.success(),
            "`{}` failed with {status}",
            self.to_shell_string()
        );
        Ok(())
    }

    fn capture_with_input(&mut self, input: &str) -> Result<CommandOutput> {
        // Temporary files, unlike pipes, never block the child.
        let mut stdin = tempfile::tempfile()?;
        stdin.write_all(input.as_bytes())?;
        stdin.rewind()?;
        let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
        self.stdin(stdin)
            .stdout(stdout.try_clone()?)
            .stderr(stderr.try_clone()?);

        let started = Instant::now();
        let mut process = Process::spawn(self)?;
        let mut peak_memory = 0;
        let status = loop {
            if let Some(status) = process.0.try_wait()? {
                break status;
            }
            let elapsed = started.elapsed();
            ensure!(
                elapsed < RUN_TIMEOUT,
                "`{}` timed out after {RUN_TIMEOUT:?}",
                self.to_shell_string()
            );
            peak_memory = usage::read_peak_memory(process.id()).unwrap_or(peak_memory);
            // A polling interval of 1% of the elapsed time bounds the timing error.
            std::thread::sleep((elapsed / 100).min(Duration::from_millis(20)));
        };
        Ok(CommandOutput {
            elapsed: started.elapsed(),
            command: self.to_shell_string(),
            status,
            stdout: read_file_lossy(stdout)?,
            stderr: read_file_lossy(stderr)?,
            peak_memory,
        })
    }

    fn to_shell_string(&self) -> String {
        let words = std::iter::once(self.get_program()).chain(self.get_args());
        let words: Vec<_> = words.map(|word| word.to_string_lossy()).collect();
        shlex::try_join(words.iter().map(AsRef::as_ref)).expect("no argument contains a NUL")
    }
}

pub(crate) struct CommandOutput {
    command: String,
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
    pub elapsed: Duration,
    /// In bytes; zero if `/proc` does not report it.
    pub peak_memory: u64,
}

impl CommandOutput {
    /// Stdout, trimmed, if the program succeeded.
    pub(crate) fn require_success(&self) -> Result<&str> {
        ensure!(self.status.success(), "{self}");
        Ok(self.stdout.trim())
    }

    pub(crate) fn parse_json(&self) -> Result<Value> {
        serde_json::from_str(self.require_success()?).with_context(|| self.to_string())
    }

    pub(crate) fn require_stdout_equals(&self, expected: &str) -> Result<()> {
        ensure!(
            self.require_success()? == expected,
            "expected {expected:.200}, but {self}"
        );
        Ok(())
    }

    pub(crate) fn require_stdout_contains(&self, expected: &str) -> Result<()> {
        ensure!(
            self.require_success()?.contains(expected),
            "expected {expected} in the output, but {self}"
        );
        Ok(())
    }
}

impl std::fmt::Display for CommandOutput {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self {
            command,
            status,
            stdout,
            stderr,
            ..
        } = self;
        write!(
            f,
            "`{command}` ended with {status}\n{stdout:.2000}\n{stderr:.2000}"
        )
    }
}

/// A child that is killed on drop.
pub(crate) struct Process(pub Child);

impl Process {
    pub(crate) fn spawn(command: &mut Command) -> Result<Self> {
        let child = command.spawn();
        Ok(Self(child.with_context(|| {
            format!("cannot start `{}`", command.to_shell_string())
        })?))
    }

    pub(crate) fn id(&self) -> u32 {
        self.0.id()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // An error means that the process has already exited.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// A server that listens on loopback.
pub(crate) struct Service {
    pub url: Url,
    pub process: Process,
}

impl Service {
    /// Starts a server that prints its URL once it listens.
    pub(crate) fn start_and_read_url(command: &mut Command) -> Result<Self> {
        let log = tempfile::tempfile()?;
        let mut process = Process::spawn(command.stdout(Stdio::piped()).stderr(log.try_clone()?))?;
        let mut line = String::new();
        let stdout = process.0.stdout.as_mut().expect("stdout is piped");
        BufReader::new(stdout).read_line(&mut line)?;
        let url = line
            .split_whitespace()
            .find(|word| word.starts_with("http://"));
        let Some(url) = url else {
            anyhow::bail!(
                "`{}` printed no URL\n{line}{}",
                command.to_shell_string(),
                read_file_lossy(log)?
            );
        };
        Ok(Self {
            url: url.parse()?,
            process,
        })
    }

    /// Starts a server that takes its port as a parameter, and waits until it listens.
    pub(crate) fn start_on_free_port(
        path: &str,
        command: impl FnOnce(u16) -> Result<Command>,
    ) -> Result<Self> {
        let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?
            .local_addr()?
            .port();
        let mut command = command(port)?;
        let log = tempfile::tempfile()?;
        let mut process =
            Process::spawn(command.stdout(log.try_clone()?).stderr(log.try_clone()?))?;
        let started = Instant::now();
        while TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_err() {
            ensure!(
                process.0.try_wait()?.is_none() && started.elapsed() < START_TIMEOUT,
                "`{}` is not listening on port {port}\n{}",
                command.to_shell_string(),
                read_file_lossy(log)?
            );
            std::thread::sleep(Duration::from_millis(10));
        }
        Ok(Self {
            url: format!("http://127.0.0.1:{port}{path}").parse()?,
            process,
        })
    }
}

fn read_file_lossy(mut file: File) -> Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
