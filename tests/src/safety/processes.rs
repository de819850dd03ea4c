//! No child process outlives the agent, and an unwritable stderr causes no panic.

use std::fs;
use std::process::Stdio;

use super::build_agent_with_setup;
use crate::support::{
    AGENT, SERVER, ServerProcess, build_command, run_agent, run_command, wait_until,
};

/// Returns `false` for a zombie, which has exited but is not reaped yet.
fn is_running(pid: &str) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

#[tokio::test]
async fn signal_to_agent_terminates_all_descendants() {
    let target = "sh -c 'trap \"\" HUP INT QUIT TERM; timeout 600 sleep 600 & sleep 0.1; \
        echo $$ $! > new; mv new pids; wait'";
    for signal in ["KILL", "HUP", "QUIT", "TERM"] {
        let directory = tempfile::tempdir().unwrap();
        let mut agent = build_command(AGENT, &["tools", "--server", target]);
        let agent = agent
            .current_dir(&directory)
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let path = directory.path().join("pids");
        wait_until("the server to start", || path.exists()).await;
        let pids = fs::read_to_string(path).unwrap();
        assert_eq!(
            pids.split_whitespace()
                .filter(|pid| is_running(pid))
                .count(),
            2
        );

        let kill = format!("kill -s {signal} {}", agent.id().unwrap());
        run_command(&mut build_command("sh", &["-c", &kill]), "")
            .await
            .expect_success();
        wait_until(&format!("SIG{signal} to terminate {pids}"), || {
            !pids.split_whitespace().any(is_running)
        })
        .await;
    }
}

#[tokio::test]
async fn unwritable_stderr_does_not_change_exit_code_or_stdout() {
    for redirection in ["exec 2>/dev/full", "exec 2>&-", "exec 2> >(:); wait $!"] {
        for (args, code, stdout) in [
            (&["solve", "1+1", "--trace"][..], 0, "2\n"),
            (
                &[
                    "call",
                    "wf_arithmetic_add",
                    "number1=1",
                    "number2=1",
                    "--trace",
                ],
                0,
                "2\n",
            ),
            (&["logout", "http://127.0.0.1:1/mcp"], 0, ""),
            (&["solve", "1/0"], 1, ""),
            (&["solve", "--unknown"], 2, ""),
        ] {
            let finished = run_command(&mut build_agent_with_setup(redirection, args), "").await;
            assert_eq!(
                (finished.code, finished.stdout.as_str()),
                (code, stdout),
                "{redirection} {args:?}"
            );
        }
    }
    let mut server = build_command(
        SERVER,
        &["--port", "0", "--log-level", "debug", "--inspect"],
    );
    let full = fs::File::create("/dev/full").unwrap();
    let server = ServerProcess::start(server.stderr(full)).await;
    assert_eq!(
        run_agent(&["solve", "1+1", "--server", &server.url])
            .await
            .expect_success(),
        "2\n"
    );
}
