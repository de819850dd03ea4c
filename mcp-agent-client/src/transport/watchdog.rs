//! Kills every process in a child's session when this process terminates for any reason.

use std::io;
use std::process::Stdio;

use tokio::process::{Child, Command};

/// `$1` is the session. Only Linux lists its other process groups, such as one that `timeout` creates.
const SCRIPT: &str = r#"trap '' HUP INT QUIT TERM
read _
kill -s KILL -- "-$1"
for file in $(grep -lE "\) [^Z] [0-9]+ [0-9]+ $1 " /proc/[0-9]*/stat); do
    pid=${file#/proc/}
    kill -s KILL -- "-${pid%/stat}" "${pid%/stat}"
done"#;

/// Spawns a shell that kills the session when its stdin closes: when the returned `Child` is
/// dropped, or when this process ends.
///
/// The kernel closes that pipe after SIGKILL too. `PR_SET_PDEATHSIG` would reach only the direct
/// child, and most servers are grandchildren, started by `npx`, `uvx` or a script.
pub(super) fn spawn_watchdog(session_id: u32) -> io::Result<Child> {
    Command::new("/bin/sh")
        .args(["-c", SCRIPT, "mcp-agent-watchdog", &session_id.to_string()])
        .env_clear()
        .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
        // A signal to this process's group must not reach it.
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
}
