//! Clients on other SDKs against `mcp-agent mock`.

use std::process::Command;

use anyhow::Result;

use super::{Interop, implementations};
use crate::checklist::Checklist;
use crate::mcp::{ANSWER, TASK};
use crate::process::CommandExt;
use crate::workspace::Product;

/// The id that the ticket server gives to the first new ticket.
const TICKET_ID: &str = "TKT-7";
const ERAS: [(&str, Option<&str>); 2] = [("modern", None), ("legacy", Some("--legacy"))];

pub(super) fn test_mock(interop: &Interop, checklist: &mut Checklist) -> Result<()> {
    let directory = tempfile::tempdir()?;
    let format_path = |name: &str| directory.path().join(name).to_string_lossy().into_owned();
    replay_to_clients(interop, &format_path("arithmetic.jsonl"), checklist)?;
    for (era, flag) in ERAS {
        let path = format_path(&format!("{era}.jsonl"));
        record_ticket_app(interop, flag, &path)?;
        replay_to_ticket_app(interop, &format!("a {era} recording"), &path, checklist)?;
    }
    generate_for_ticket_app(interop, &format_path("contract.json"), checklist)
}

/// The clients replay a recording of `solve`, which spells the arguments in its own way.
fn replay_to_clients(
    Interop { product, peers }: &Interop,
    path: &str,
    checklist: &mut Checklist,
) -> Result<()> {
    let server = product.build_server_command(&["--stdio"]).to_shell_string();
    let proxy = product.build_agent_command(&["proxy", "--stdio", &server, "--record", path]);
    let mut solve =
        product.build_agent_command(&["solve", TASK, "--server", &proxy.to_shell_string()]);
    solve.capture_output()?.require_stdout_equals(ANSWER)?;
    let mock = product.start_mock(&[path])?;
    for (transport, target) in [
        ("HTTP", vec![mock.url.to_string()]),
        ("stdio", build_stdio_target(product, path)),
    ] {
        for mut client in implementations::build_clients(peers)? {
            let output = client.command.args(&target).capture_output()?;
            let label = format!("{} over {transport}", client.format_label());
            checklist.record_outcome(
                &label,
                output.require_stdout_equals(ANSWER).map(|()| ANSWER.into()),
            );
        }
    }
    Ok(())
}

fn record_ticket_app(interop: &Interop, era_flag: Option<&str>, path: &str) -> Result<()> {
    let server = interop
        .peers
        .build_node_command("tickets/server.mjs")?
        .to_shell_string();
    let mut app = build_ticket_app(interop, era_flag)?;
    app.arg("--stdio")
        .arg(interop.product.get_binary_path(Product::AGENT));
    app.args(["proxy", "--stdio", &server, "--record", path]);
    app.capture_output()?.require_stdout_equals(TICKET_ID)
}

fn replay_to_ticket_app(
    interop: &Interop,
    source: &str,
    path: &str,
    checklist: &mut Checklist,
) -> Result<()> {
    let mock = interop.product.start_mock(&[path])?;
    let over_stdio = [
        vec!["--stdio".into()],
        build_stdio_target(&interop.product, path),
    ]
    .concat();
    for (transport, target) in [("HTTP", vec![mock.url.to_string()]), ("stdio", over_stdio)] {
        for (era, flag) in ERAS {
            let output = build_ticket_app(interop, flag)?
                .args(&target)
                .capture_output()?;
            checklist.record_outcome(
                &format!("the ticket app ({era}) over {transport}, from {source}"),
                output
                    .require_stdout_equals(TICKET_ID)
                    .map(|()| TICKET_ID.into()),
            );
        }
    }
    Ok(())
}

/// The SDK validates each generated result, and the mock validates the generated id as an argument.
fn generate_for_ticket_app(interop: &Interop, path: &str, checklist: &mut Checklist) -> Result<()> {
    let server = interop
        .peers
        .build_node_command("tickets/server.mjs")?
        .to_shell_string();
    let mut snapshot = interop
        .product
        .build_agent_command(&["snapshot", &server, "--output", path]);
    snapshot.capture_output()?.require_success()?;
    let mock = interop.product.start_mock(&[path])?;
    let output = build_ticket_app(interop, None)?
        .arg(mock.url.as_str())
        .capture_output()?;
    checklist.record_outcome(
        "the ticket app, from a snapshot",
        output
            .require_stdout_contains("TKT-")
            .map(|()| output.stdout.trim().into()),
    );
    Ok(())
}

fn build_ticket_app(interop: &Interop, era_flag: Option<&str>) -> Result<Command> {
    let mut app = interop.peers.build_node_command("tickets/app.mjs")?;
    app.args(era_flag);
    Ok(app)
}

fn build_stdio_target(product: &Product, path: &str) -> Vec<String> {
    let agent = product.get_binary_path(Product::AGENT);
    [&agent.to_string_lossy(), "mock", "--stdio", path]
        .map(String::from)
        .into()
}
