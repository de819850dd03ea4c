//! `login`, a refresh and `logout` against the Python SDK's authorization servers.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use url::Url;

use super::Interop;
use crate::checklist::Checklist;
use crate::http::{Connection, block_on, encode_request};
use crate::peers::PythonEnvironment;
use crate::process::{CommandExt, Process, Service};
use crate::workspace::Product;

const MAX_REDIRECTS: usize = 5;

pub(super) fn test_login(
    Interop { product, peers }: &Interop,
    checklist: &mut Checklist,
) -> Result<()> {
    for (name, environment) in [
        ("1.x", PythonEnvironment::Sdk1),
        ("2.x", PythonEnvironment::Sdk2),
    ] {
        for variant in ["with-defaults", "without-defaults"] {
            let server = Service::start_on_free_port("/mcp", |port| {
                let mut command = peers.build_python_command(environment, "authorization.py")?;
                command.args([variant, &port.to_string()]);
                Ok(command)
            })?;
            let outcome = test_account_lifecycle(product, server.url.as_str());
            checklist.record_outcome(
                &format!("Python SDK {name}, {variant}"),
                outcome.map(|()| "login, call, refresh, logout".into()),
            );
        }
    }
    Ok(())
}

fn test_account_lifecycle(product: &Product, url: &str) -> Result<()> {
    let directory = tempfile::tempdir()?;
    let store = directory.path().join("credentials.json");
    let build_command = |arguments: &[&str]| {
        let mut command = product.build_agent_command(arguments);
        command
            .args(["--server", url])
            .env("MCP_AGENT_CREDENTIALS", &store);
        command
    };
    let call_tool = || {
        let mut call = build_command(&["call", "add", "number1=10", "number2=1250"]);
        call.capture_output()?.require_stdout_contains("1260")
    };
    run_login(&mut build_command(&["login", "--no-browser"]))?;
    call_tool()?;
    let first_token = expire_tokens(&store)?;
    call_tool()?;
    ensure!(
        expire_tokens(&store)? != first_token,
        "the token was not refreshed"
    );
    let logout = build_command(&["logout"]).capture_output()?;
    ensure!(
        logout.stderr.contains("The tokens were revoked"),
        "{logout}"
    );
    Ok(())
}

fn run_login(command: &mut Command) -> Result<()> {
    let mut login = Process::spawn(command.stderr(Stdio::piped()))?;
    let mut stderr = String::new();
    for line in BufReader::new(login.0.stderr.take().expect("stderr is piped")).lines() {
        let line = line?;
        if line.trim().starts_with("http://") {
            block_on(follow_redirects(line.trim().parse()?))?;
        }
        stderr += &(line + "\n");
    }
    ensure!(login.0.wait()?.success(), "`login` failed:\n{stderr}");
    Ok(())
}

/// Acts as the browser.
async fn follow_redirects(mut url: Url) -> Result<()> {
    for _ in 0..=MAX_REDIRECTS {
        let mut connection = Connection::open(&url).await?;
        connection
            .write_bytes(&encode_request("GET", &url, "", ""))
            .await?;
        let response = connection.read_response().await?;
        match (response.status, response.get_header("location")) {
            (200, _) => return Ok(()),
            (_, Some(location)) => url = url.join(location)?,
            (status, None) => bail!("{} returned HTTP {status}", url.path()),
        }
    }
    bail!("the sign-in redirects more than {MAX_REDIRECTS} times")
}

/// Makes a refresh due, and returns the stored access token.
fn expire_tokens(store: &Path) -> Result<Value> {
    let mut document: Value = serde_json::from_slice(&fs::read(store)?)?;
    let tokens = document
        .pointer_mut("/accounts/0/tokens")
        .context("no account is stored")?;
    tokens["renew_at"] = 1.into();
    let access_token = tokens["access"].clone();
    fs::write(store, document.to_string())?;
    Ok(access_token)
}
