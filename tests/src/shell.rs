//! The `shell` command, from a pipe and on a pseudoterminal.

use serde_json::Value;

use crate::support::{AGENT, CommandOutput, SERVER, build_command, run_command};

const ADD: &str = "call wf_arithmetic_add number1=1000 number2=234";

async fn run_script(server_flags: &str, flags: &[&str], script: impl AsRef<[u8]>) -> CommandOutput {
    let target = format!("'{SERVER}' --stdio --fixtures {server_flags}");
    let mut command = build_command(AGENT, &["shell", "--server", &target]);
    run_command(command.args(flags), script).await
}

#[tokio::test]
async fn keeps_the_state_of_a_stdio_server() {
    let script = "tools\ncall test_trigger_tool_change\ntools\n";
    let output = run_script("", &["--json", "--revision", "2025-11-25"], script).await;
    let lines = Vec::from_iter(output.expect_success().lines());
    assert!(
        lines
            .iter()
            .all(|line| serde_json::from_str::<Value>(line).is_ok())
    );
    let has_new_tool = [lines[0], lines[2]].map(|line| line.contains(r#""name":"test_transient""#));
    assert_eq!(has_new_tool, [false, true]);
}

#[tokio::test]
async fn reads_quotes_comments_and_each_encoding() {
    let script = format!(
        "# it's a comment\r\n\r\n  {ADD} # another\r\ncall\twf_arithmetic_add '{{\"number1\": 1}}' \"number2=2\"\r\nexit\r\n{ADD}"
    );
    let marked = format!("\u{feff}{script}");
    let utf_16 = Vec::from_iter(marked.encode_utf16().flat_map(u16::to_le_bytes));
    for input in [script.as_bytes(), marked.as_bytes(), &utf_16] {
        assert_eq!(
            run_script("", &[], input).await.expect_success(),
            "1234\n3\n"
        );
    }
    assert_eq!(run_script("", &[], "").await.expect_success(), "");
    let output = run_script("", &[], b"\ncall \xff\n").await;
    output.assert_fails(2, "cannot read line 2 of stdin");
}

#[tokio::test]
async fn continues_after_a_failure_unless_told_to_stop() {
    for (line, code, reason) in [
        (
            "call test_error_handling",
            1,
            "line 2: test_error_handling failed",
        ),
        ("call add", 2, "line 2: no tool is named `add`"),
        ("cal add", 2, "'call'"),
        ("call 'add", 2, "inside quotes"),
        ("call wf_arithmetic_add -", 2, "@FILE"),
        ("tools --server other", 2, "unexpected argument '--server'"),
        ("info extra", 2, "takes no argument"),
    ] {
        let output = run_script("", &[], format!("\n{line}\n{ADD}\n")).await;
        output.assert_fails(code, reason);
        assert_eq!(output.stdout, "1234\n");
    }
    let output = run_script("", &["--fail-fast"], format!("call add\n{ADD}\n")).await;
    assert_eq!((output.code, output.stdout.as_str()), (2, ""));
}

#[tokio::test]
async fn prints_help_without_connection_flags() {
    let output = run_script("", &[], "help\nhelp call\n").await;
    let help = output.expect_success();
    assert!(
        help.contains("resources") && help.contains("--save") && !help.contains("--server"),
        "{help}"
    );
}

#[tokio::test]
async fn restarts_a_server_that_exited_and_warns() {
    let script = format!("prompt test_simple_prompt\n{ADD}\n");
    let output = run_script("--fault crash@prompts/get", &[], script).await;
    output.assert_fails(3, "may have lost its state");
    assert_eq!(output.stdout, "1234\n");
}

#[cfg(unix)]
#[tokio::test]
async fn fails_if_the_server_exits_between_commands() {
    // The server's stdin ends after its first tool call, so it replies and exits.
    let filter = r#"while read -r line; do printf '%s\n' "$line"; case $line in *tools/call*) exit;; esac; done | "$0" --stdio"#;
    let target = shlex::try_join(["sh", "-c", filter, SERVER]).unwrap();
    let mut command = build_command(AGENT, &["shell", "--server", &target]);
    let output = run_command(&mut command, format!("{ADD}\n{ADD}\n")).await;
    output.assert_fails(3, "the server exited");
    assert_eq!(output.stderr.matches("error:").count(), 1, "{output:?}");
    assert_eq!(output.stdout, "1234\n1234\n");
}

#[tokio::test]
async fn warns_about_stray_stdout() {
    for (server_flags, is_expected) in [
        ("", false),
        ("--fault stdio/only-messages", true),
        ("--fault stdio/only-messages/json-log", true),
        ("--fault stdio/only-messages/prompt", true),
    ] {
        let output = run_script(server_flags, &[], format!("tools\n{ADD}\n")).await;
        assert!(output.expect_success().ends_with("1234\n"));
        assert_eq!(
            output.stderr.contains("not a message"),
            is_expected,
            "{output:?}"
        );
    }
}

#[cfg(unix)]
mod terminal {
    use std::fs::{self, File};
    use std::io::{Read, Write};
    use std::path::Path;

    use nix::pty::{Winsize, openpty};
    use nix::sys::termios::{LocalFlags, tcgetattr};
    use tokio::process::Child;
    use tokio::sync::mpsc;

    use super::*;
    use crate::support::{send_sigint, with_deadline};

    struct Terminal {
        child: Child,
        master: File,
        chunks: mpsc::UnboundedReceiver<String>,
        /// The output after the last expected text.
        output: String,
    }

    impl Terminal {
        async fn start_shell(history: &Path, flags: &[&str]) -> Self {
            let size = Winsize {
                ws_row: 50,
                ws_col: 200,
                ws_xpixel: 0,
                ws_ypixel: 0,
            };
            let pty = openpty(&size, None).unwrap();
            // Unlike the originals, the clones are not inherited by the processes of other tests.
            let [master, slave] =
                [pty.master, pty.slave].map(|it| File::from(it.try_clone().unwrap()));
            let target = format!("'{SERVER}' --stdio --fixtures");
            let child = build_command(AGENT, &["shell", "--server", &target])
                .args(flags)
                .env("TERM", "xterm")
                .env("MCP_AGENT_HISTORY", history)
                .stdin(slave.try_clone().unwrap())
                .stdout(slave.try_clone().unwrap())
                .stderr(slave)
                .spawn()
                .unwrap();
            let (sender, chunks) = mpsc::unbounded_channel();
            let (mut reader, mut buffer) = (master.try_clone().unwrap(), [0; 4096]);
            std::thread::spawn(move || {
                while let Ok(length @ 1..) = reader.read(&mut buffer) {
                    sender
                        .send(String::from_utf8_lossy(&buffer[..length]).into())
                        .ok();
                }
            });
            let mut terminal = Self {
                child,
                master,
                chunks,
                output: String::new(),
            };
            terminal.expect_text("mcp> ").await;
            terminal
        }

        async fn expect_text(&mut self, text: &str) {
            while !self.output.contains(text) {
                let description = format!("{text:?} in {:?}", self.output);
                let chunk = with_deadline(&description, self.chunks.recv()).await;
                self.output += &chunk.expect(&description);
            }
            self.output = self.output.split_once(text).unwrap().1.to_owned();
        }

        async fn send_keys(&mut self, keys: &str, expected_texts: &[&str]) {
            self.master.write_all(keys.as_bytes()).unwrap();
            for text in expected_texts {
                self.expect_text(text).await;
            }
        }

        async fn run_addition(&mut self) {
            self.send_keys(&format!("{ADD}\r"), &["1234", "mcp> "])
                .await;
        }

        async fn wait_for_exit(&mut self) -> Option<i32> {
            with_deadline("the shell to exit", self.child.wait())
                .await
                .unwrap()
                .code()
        }
    }

    #[tokio::test]
    async fn completes_names_and_stores_history_without_secrets() {
        let directory = tempfile::tempdir().unwrap();
        let history = directory.path().join("new/history");
        let mut terminal = Terminal::start_shell(&history, &[]).await;
        let keys = "ca\twf_arithmetic_ad\tnumber1\t1000 \t234\r";
        terminal.send_keys(keys, &["1234", "mcp> "]).await;
        terminal
            .send_keys(
                "call login password=hunter2\r",
                &["no tool is named", "mcp> "],
            )
            .await;
        terminal.send_keys("\x04", &[]).await;
        assert_eq!(terminal.wait_for_exit().await, Some(0));
        assert_eq!(fs::read_to_string(&history).unwrap(), format!("{ADD}\n"));

        let mut terminal = Terminal::start_shell(&history, &[]).await;
        terminal.send_keys("\x1b[A\r", &["1234"]).await;
    }

    #[tokio::test]
    async fn an_interrupt_cancels_only_the_running_command() {
        let mut terminal = Terminal::start_shell(Path::new(""), &["--trace"]).await;
        terminal
            .send_keys(
                "call test_sleep milliseconds=65000\r",
                &["notifications/progress"],
            )
            .await;
        send_sigint(&terminal.child).await;
        terminal.expect_text("notifications/cancelled").await;
        terminal.send_keys(&format!("{ADD}\r"), &["1234"]).await;
    }

    #[tokio::test]
    async fn elicitation_shares_the_terminal_with_the_prompt() {
        let call = "call test_input_required_result_elicitation\r";
        for revision in ["2025-11-25", "2026-07-28"] {
            let mut terminal =
                Terminal::start_shell(Path::new(""), &["--revision", revision]).await;
            terminal.send_keys(call, &["What is your name?"]).await;
            terminal
                .send_keys("Ana\ryes\r", &["Hello, Ana!", "mcp> "])
                .await;
            terminal.send_keys(call, &["What is your name?"]).await;
            send_sigint(&terminal.child).await;
            terminal.send_keys("", &["cancelled", "mcp> "]).await;
            terminal.send_keys("discarded\x03", &["\n", "mcp> "]).await;
            terminal.run_addition().await;
        }
    }

    #[tokio::test]
    async fn termination_at_the_prompt_restores_the_terminal() {
        let mut terminal = Terminal::start_shell(Path::new(""), &[]).await;
        let pid = terminal.child.id().unwrap().to_string();
        run_command(&mut build_command("sh", &["-c", "kill -TERM $0", &pid]), "").await;
        assert_eq!(terminal.wait_for_exit().await, Some(130));
        let mode = tcgetattr(&terminal.master).unwrap();
        assert!(
            mode.local_flags
                .contains(LocalFlags::ICANON | LocalFlags::ECHO)
        );
    }
}
