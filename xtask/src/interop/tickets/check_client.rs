//! `check-client` on the ticket app, and on its variant that retries `create_ticket` blindly.

use std::collections::BTreeSet;

use anyhow::Result;

use super::TicketServer;
use crate::checklist::Checklist;
use crate::interop::report::Report;
use crate::peers::Peers;
use crate::process::CommandExt;

const REPEATED_WRITE: &str = "scenario/repeated-write";

pub(super) fn check_app(
    server: &TicketServer,
    peers: &Peers,
    checklist: &mut Checklist,
) -> Result<()> {
    let app = peers.build_node_command("tickets/app.mjs")?;
    // One run that loses a reply is enough. Over stdio, `lose-reply` would add a delay.
    let only = format!("scenario/plain,{REPEATED_WRITE}");
    let flags = [
        "--only",
        &only,
        "--skip",
        "scenario/lose-reply",
        "--format",
        "json",
    ];
    for (transport, target) in [
        ("HTTP", &["{url}"][..]),
        ("stdio", &["--stdio", "{command}"]),
    ] {
        for retry_flag in [None, Some("--retry")] {
            let output = (server.product)
                .build_agent_command(&["check-client", "--server", &server.command])
                .args(flags)
                .arg("--")
                .arg(app.get_program())
                .args(app.get_args())
                .args(retry_flag)
                .args(target)
                .capture_output()?;
            let expected = BTreeSet::from_iter(retry_flag.map(|_| REPEATED_WRITE.to_owned()));
            let outcome = Report::parse(&output.stdout, &output)
                .and_then(|report| report.verify_own_failures(&expected, &output));
            let variant = retry_flag.map_or("app", |_| "retrying app");
            checklist.record_outcome(
                &format!("check-client, {variant} over {transport}"),
                outcome,
            );
        }
    }
    Ok(())
}
