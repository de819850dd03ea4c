//! `solve` and the explore commands against other servers.

use anyhow::Result;

use super::Interop;
use super::implementations::{self, ServerKind};
use crate::checklist::Checklist;
use crate::mcp::{ANSWER, SESSION_REVISION, TASK};
use crate::process::CommandExt;

/// A command's arguments, and a substring that its stdout must contain.
type Script = &'static [(&'static [&'static str], &'static str)];

const ARITHMETIC: Script = &[
    (&["info"], "peer-"),
    (&["tools"], "wf_arithmetic_divide"),
    (
        &["call", "wf_arithmetic_multiply", "number1=50", "number2=25"],
        "1250",
    ),
    (&["solve", TASK], ANSWER),
    (&["solve", TASK, "--revision", SESSION_REVISION], ANSWER),
];

const EVERYTHING: Script = &[
    (&["info"], "mcp-servers/everything"),
    (&["tools"], "get-sum"),
    (&["call", "get-sum", "a=10", "b=1250"], "1260"),
    (&["call", "get-tiny-image"], "image/png"),
    (
        &[
            "call",
            "trigger-long-running-operation",
            "duration=0.2",
            "steps=2",
        ],
        "completed",
    ),
    (&["resources"], "demo://resource/dynamic/text/{resourceId}"),
    (&["read", "demo://resource/dynamic/text/7"], "Resource 7"),
    (&["prompts"], "args-prompt"),
    (&["prompt", "args-prompt", "city=Lisbon"], "Lisbon"),
];

const ENTITIES: &str =
    r#"entities=[{"name":"pi","entityType":"number","observations":["irrational"]}]"#;
const MEMORY: Script = &[
    (&["info"], "memory-server"),
    (&["tools"], "read_graph"),
    (&["call", "create_entities", ENTITIES], "irrational"),
    (&["call", "search_nodes", "query=pi"], "irrational"),
];

const FILESYSTEM: Script = &[
    (&["info"], "filesystem-server"),
    (&["tools"], "read_text_file"),
    (
        &["call", "write_file", "path=answer.txt", "content=1260"],
        "answer.txt",
    ),
    (&["call", "read_text_file", "path=answer.txt"], "1260"),
];

pub(super) fn explore_servers(
    Interop { product, peers }: &Interop,
    checklist: &mut Checklist,
) -> Result<()> {
    let data_directory = tempfile::tempdir()?;
    for server in implementations::start_servers(peers, data_directory.path())? {
        let script = match server.kind {
            ServerKind::Arithmetic => ARITHMETIC,
            ServerKind::Everything => EVERYTHING,
            ServerKind::Memory => MEMORY,
            ServerKind::Filesystem => FILESYSTEM,
        };
        let outcome = script.iter().try_for_each(|(arguments, expected)| {
            let mut command = product.build_agent_command(arguments);
            command
                .args(["--server", &server.target])
                .capture_output()?
                .require_stdout_contains(expected)
        });
        let mut commands: Vec<_> = script.iter().map(|(arguments, _)| arguments[0]).collect();
        commands.dedup();
        checklist.record_outcome(
            &server.format_label(),
            outcome.map(|()| commands.join(", ")),
        );
    }
    Ok(())
}
