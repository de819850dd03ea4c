use std::process::Stdio;

use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};

use super::with_deadline;

pub(crate) const AGENT: &str = env!("CARGO_BIN_EXE_mcp-agent-under-test");
pub(crate) const SERVER: &str = env!("CARGO_BIN_EXE_mcp-arithmetic-server-under-test");

/// Builds a command that inherits none of the developer's keys, proxies or stored credentials.
pub(crate) fn build_command(program: &str, args: &[&str]) -> Command {
    let mut command = Command::new(program);
    command.args(args).env_clear().kill_on_drop(true);
    command.envs(std::env::vars_os().filter(|(name, _)| name == "PATH" || name == "SYSTEMROOT"));
    command.env("HOME", env!("CARGO_TARGET_TMPDIR"));
    command
}

/// Runs `mcp-agent` to completion.
pub(crate) async fn run_agent(args: &[&str]) -> CommandOutput {
    run_command(&mut build_command(AGENT, args), "").await
}

/// Runs `command` to completion, with `input` on its stdin.
pub(crate) async fn run_command(command: &mut Command, input: impl AsRef<[u8]>) -> CommandOutput {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut stdin = child.stdin.take().unwrap();
    // The command may exit before it reads all of its input.
    let write_stdin = async move { stdin.write_all(input.as_ref()).await.ok() };
    let exit = async {
        tokio::join!(child.wait_with_output(), write_stdin)
            .0
            .unwrap()
    };
    let output = with_deadline(&format!("{command:?} to exit"), exit).await;
    CommandOutput {
        code: output.status.code().expect("the command was not killed"),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}

/// Sends SIGINT to `child`.
#[cfg(unix)]
pub(crate) async fn send_sigint(child: &Child) -> CommandOutput {
    let pid = child.id().unwrap().to_string();
    run_command(&mut build_command("sh", &["-c", "kill -INT $0", &pid]), "").await
}

#[derive(Debug)]
pub(crate) struct CommandOutput {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl CommandOutput {
    /// Asserts exit code 0, and returns stdout.
    #[track_caller]
    pub(crate) fn expect_success(&self) -> &str {
        assert_eq!(self.code, 0, "{self:#?}");
        &self.stdout
    }

    #[track_caller]
    pub(crate) fn parse_json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }

    #[track_caller]
    pub(crate) fn assert_fails(&self, code: i32, reason: &str) {
        assert!(
            self.code == code && self.stderr.contains(reason),
            "expected {code} and {reason:?}: {self:#?}"
        );
    }
}

/// A server process that has printed its URL. It is killed on drop.
pub(crate) struct ServerProcess {
    pub url: String,
    pub child: Child,
}

impl ServerProcess {
    /// Starts the reference server on a free port.
    pub(crate) async fn start_server(args: &[&str]) -> Self {
        Self::start(build_command(SERVER, &["--port", "0"]).args(args)).await
    }

    /// Starts the trigger on a free port.
    pub(crate) async fn start_trigger(args: &[&str]) -> Self {
        Self::start(build_command(AGENT, &["serve", "--port", "0"]).args(args)).await
    }

    pub(crate) async fn start(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut line = String::new();
        let mut stdout = BufReader::new(child.stdout.as_mut().unwrap());
        with_deadline("the server's URL", stdout.read_line(&mut line))
            .await
            .unwrap();
        let url = line
            .split_whitespace()
            .find(|word| word.starts_with("http://"));
        Self {
            url: url
                .unwrap_or_else(|| panic!("no URL in {line:?}"))
                .to_owned(),
            child,
        }
    }
}
