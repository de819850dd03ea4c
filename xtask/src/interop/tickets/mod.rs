//! The regression commands against the ticket server, whose bugs and breaking changes are known.

mod check_client;
mod diff;
mod fuzz;
mod test;

use anyhow::Result;

use super::Interop;
use crate::checklist::Checklist;
use crate::process::CommandExt;
use crate::workspace::Product;

struct TicketServer<'a> {
    product: &'a Product,
    /// The command line that starts the server on stdio.
    command: String,
}

impl TicketServer<'_> {
    /// Formats the server as a target, with `variables` such as `V=2` or `BUGS=leak`.
    fn format_target(&self, variables: &str) -> String {
        format!("{variables} {}", self.command)
    }
}

pub(super) fn test_commands(
    Interop { product, peers }: &Interop,
    checklist: &mut Checklist,
) -> Result<()> {
    let command = peers
        .build_node_command("tickets/server.mjs")?
        .to_shell_string();
    let server = TicketServer { product, command };
    diff::compare_releases(&server, checklist)?;
    fuzz::find_bugs(&server, checklist);
    test::run_test_file(&server, checklist);
    check_client::check_app(&server, peers, checklist)
}
