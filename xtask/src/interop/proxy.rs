//! Other implementations on both sides of `mcp-agent proxy`.

use anyhow::Result;

use super::{Interop, implementations, suite};
use crate::checklist::Checklist;
use crate::mcp::ANSWER;
use crate::process::CommandExt;
use crate::workspace::Product;

pub(super) fn test_proxy(interop: &Interop, checklist: &mut Checklist) -> Result<()> {
    let server = interop.product.start_server(&["--fixtures"])?;
    let command = interop
        .product
        .build_server_command(&["--stdio", "--fixtures"]);
    for (transport, target) in [
        ("HTTP", server.url.to_string()),
        ("stdio", command.to_shell_string()),
    ] {
        let proxy = interop.product.start_proxy(&[&target])?;
        let label = format!("the official suite, HTTP to {transport}: ");
        suite::run_server_scenarios(&interop.peers, &label, &proxy, checklist)?;
    }
    test_clients(interop, server.url.as_str(), checklist)?;
    test_ticket_app(interop, checklist)
}

fn test_clients(
    Interop { product, peers }: &Interop,
    url: &str,
    checklist: &mut Checklist,
) -> Result<()> {
    let command = product.build_server_command(&["--stdio"]).to_shell_string();
    let (to_http, to_stdio) = (
        product.start_proxy(&[url])?,
        product.start_proxy(&[&command])?,
    );
    let agent = product.get_binary_path(Product::AGENT);
    for (path, target) in [
        ("HTTP to HTTP", &[to_http.url.as_str()][..]),
        ("HTTP to stdio", &[to_stdio.url.as_str()]),
        (
            "stdio to HTTP",
            &[&agent.to_string_lossy(), "proxy", "--stdio", url],
        ),
    ] {
        for mut client in implementations::build_clients(peers)? {
            let outcome = client
                .command
                .args(target)
                .capture_output()?
                .require_stdout_equals(ANSWER);
            let label = format!("{}, {path}", client.format_label());
            checklist.record_outcome(&label, outcome.map(|()| ANSWER.into()));
        }
    }
    Ok(())
}

/// Every run appends to one recording, which must then pass `check`.
fn test_ticket_app(Interop { product, peers }: &Interop, checklist: &mut Checklist) -> Result<()> {
    let directory = tempfile::tempdir()?;
    let path = directory.path().join("traffic.jsonl");
    let (path, agent) = (
        path.to_string_lossy(),
        product.get_binary_path(Product::AGENT),
    );
    let server = peers
        .build_node_command("tickets/server.mjs")?
        .to_shell_string();
    let proxy = product.start_proxy(&[&server, "--record", &path])?;
    let over_stdio = [
        "--stdio",
        &agent.to_string_lossy(),
        "proxy",
        "--stdio",
        &server,
        "--record",
        &path,
    ];
    for (variant, flag) in [("modern", None), ("legacy", Some("--legacy"))] {
        for (transport, target) in [("HTTP", &[proxy.url.as_str()][..]), ("stdio", &over_stdio)] {
            let output = peers
                .build_node_command("tickets/app.mjs")?
                .args(flag)
                .args(target)
                .capture_output()?;
            let outcome = output
                .require_stdout_contains("TKT-")
                .map(|()| output.stdout.trim().into());
            checklist.record_outcome(
                &format!("the ticket app ({variant}) over {transport}"),
                outcome,
            );
        }
    }
    let arguments = [
        "check",
        "--recording",
        &path,
        "--only",
        "tools,shape,jsonrpc,stdio",
    ];
    let output = product.build_agent_command(&arguments).capture_output()?;
    checklist.record_outcome(
        "its recording",
        output.require_success().map(|_| "passes `check`".into()),
    );
    Ok(())
}
