//! The `fail` verdicts on other implementations that were confirmed against the clause and the wire.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::Deserialize;

#[derive(Deserialize)]
pub(crate) struct ExpectedFailures {
    pub servers: FailureTable,
    pub clients: FailureTable,
}

#[derive(Deserialize)]
pub(crate) struct FailureTable(Vec<FailureRow>);

#[derive(Deserialize)]
struct FailureRow {
    peers: Vec<String>,
    /// Transports of a server, or lifecycle modes of a client.
    variants: Vec<String>,
    checks: Vec<String>,
    description: String,
}

impl ExpectedFailures {
    pub(crate) fn load() -> Result<Self> {
        Ok(serde_json::from_str(include_str!(
            "expected_failures.json"
        ))?)
    }
}

impl FailureTable {
    pub(crate) fn find_check_ids(&self, peer: &str, variant: &str) -> BTreeSet<String> {
        self.0
            .iter()
            .filter(|row| row.peers.iter().any(|name| name == peer))
            .filter(|row| row.variants.iter().any(|name| name == variant))
            .flat_map(|row| row.checks.clone())
            .collect()
    }

    /// Renders a Markdown table whose first two columns have the titles in `columns`.
    pub(crate) fn render_markdown(&self, columns: &str) -> String {
        let mut table = format!("| {columns} | Check | Behavior |\n|---|---|---|---|\n");
        for row in &self.0 {
            table += &format!(
                "| {} | {} | `{}` | {} |\n",
                row.peers.join(", "),
                row.variants.join(", "),
                row.checks.join("`, `"),
                row.description
            );
        }
        table
    }
}
