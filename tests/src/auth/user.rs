//! Runs `mcp-agent` as a user who has a browser.

use std::fs;
use std::path::PathBuf;
use std::process::Stdio;

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

use super::provider::MockProvider;
use crate::support::{
    AGENT, CommandOutput, build_command, create_http_client, run_command, with_deadline,
};

/// A user with a private credentials file in a temporary directory.
pub(super) struct User {
    directory: TempDir,
    pub client_secret: Option<&'static str>,
}

impl User {
    pub(super) fn new() -> Self {
        Self {
            directory: tempfile::tempdir().unwrap(),
            client_secret: None,
        }
    }

    pub(super) fn get_store_path(&self) -> PathBuf {
        self.directory.path().join("store/credentials.json")
    }

    pub(super) fn read_store(&self) -> Value {
        serde_json::from_slice(&fs::read(self.get_store_path()).unwrap()).unwrap()
    }

    pub(super) fn expire_tokens(&self) {
        let mut stored = self.read_store();
        for account in stored["accounts"].as_array_mut().unwrap() {
            account["tokens"]["renew_at"] = json!(1);
        }
        fs::write(self.get_store_path(), stored.to_string()).unwrap();
    }

    pub(super) fn build_command(&self, args: &[&str]) -> Command {
        let mut command = build_command(AGENT, args);
        command.env("MCP_AGENT_CREDENTIALS", self.get_store_path());
        command.envs(
            self.client_secret
                .map(|secret| ("MCP_AGENT_CLIENT_SECRET", secret)),
        );
        command
    }

    pub(super) async fn run_agent(&self, args: &[&str]) -> CommandOutput {
        run_command(&mut self.build_command(args), "").await
    }

    pub(super) async fn call_add_tool(&self, url: &str) -> CommandOutput {
        let args = [
            "call",
            "wf_arithmetic_add",
            "number1=2",
            "number2=3",
            "--trace",
            "--server",
            url,
        ];
        let finished = self.run_agent(&args).await;
        assert!(!finished.stderr.contains("s3cret"), "{finished:#?}");
        finished
    }

    /// Writes a file in the user's directory, and returns its path.
    pub(super) fn write_file(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        let path = self.directory.path().join(name);
        fs::write(&path, contents).unwrap();
        path.to_str().unwrap().to_owned()
    }

    pub(super) async fn assert_refresh_succeeds(&self, provider: &MockProvider) {
        self.expire_tokens();
        provider.lock_state().access_tokens.clear();
        let output = self.call_add_tool(&provider.get_mcp_url()).await;
        assert_eq!(output.expect_success(), "5\n");
    }

    /// [`Self::try_login`] for a sign-in that must succeed.
    pub(super) async fn run_login(&self, args: &[&str]) -> CommandOutput {
        let output = self.try_login(args).await;
        output.assert_fails(0, "Signed in");
        output
    }

    /// Runs `login`, and visits each page that it prints.
    pub(super) async fn try_login(&self, args: &[&str]) -> CommandOutput {
        let mut login = self.build_command(&["login", "--no-browser"]);
        let mut login = login.args(args).stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(login.stderr.take().unwrap()).lines();
        let mut stderr = String::new();
        while let Some(line) = with_deadline("the output of `login`", lines.next_line())
            .await
            .unwrap()
        {
            if line.trim().starts_with("http://") {
                let page = create_http_client().get(line.trim()).send().await;
                assert_eq!(page.unwrap().status(), 200);
            }
            stderr += &(line + "\n");
        }
        let status = with_deadline("`login` to exit", login.wait()).await;
        assert!(!stderr.contains("s3cret"), "{stderr}");
        CommandOutput {
            code: status.unwrap().code().unwrap(),
            stdout: String::new(),
            stderr,
        }
    }
}
