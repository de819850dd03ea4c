//! The members of the checker's JSON report that the interop tests read.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::process::CommandOutput;

#[derive(Deserialize)]
pub(super) struct Report {
    pub transport: Option<String>,
    pub coverage: Option<Coverage>,
    pub checks: Vec<Check>,
}

#[derive(Deserialize)]
pub(super) struct Coverage {
    pub tools: Vec<ToolCoverage>,
}

#[derive(Deserialize)]
pub(super) struct ToolCoverage {
    pub calls: usize,
    pub successes: usize,
}

#[derive(Deserialize)]
pub(super) struct Check {
    pub id: String,
    pub revision: String,
    pub status: String,
    pub inherited: Option<String>,
    #[serde(default)]
    pub occurrences: usize,
    #[serde(default)]
    pub findings: Vec<Finding>,
}

#[derive(Deserialize)]
pub(super) struct Finding {
    pub evidence: Evidence,
}

#[derive(Deserialize)]
pub(super) struct Evidence {
    pub sent: String,
    pub received: String,
}

impl Report {
    /// Parses `json`, which the run that ended with `output` wrote.
    pub(super) fn parse(json: &str, output: &CommandOutput) -> Result<Self> {
        serde_json::from_str(json).with_context(|| output.to_string())
    }

    /// Requires that the peer's own failures are `expected`, and that they decide the exit status.
    pub(super) fn verify_own_failures(
        &self,
        expected: &BTreeSet<String>,
        output: &CommandOutput,
    ) -> Result<String> {
        let list_ids = |status, is_inherited| -> BTreeSet<_> {
            (self.checks.iter())
                .filter(|check| check.status == status && check.inherited.is_some() == is_inherited)
                .map(|check| check.id.clone())
                .collect()
        };
        let failed = list_ids("fail", false);
        ensure!(
            failed == *expected,
            "unexpected failures: {:?}; expected failures that did not occur: {:?}",
            Vec::from_iter(failed.difference(expected)),
            Vec::from_iter(expected.difference(&failed)),
        );
        let [pass, warn, fail] =
            ["pass", "warn", "fail"].map(|status| list_ids(status, false).len());
        let inherited = list_ids("warn", true)
            .union(&list_ids("fail", true))
            .count();
        ensure!(
            pass > 0 && output.status.code() == Some(i32::from(fail > 0)),
            "{output}"
        );
        Ok(format!(
            "{pass} pass, {warn} warn, {inherited} inherited, {fail} fail as expected"
        ))
    }

    /// Returns the distinct values of `inherited`.
    pub(super) fn list_sdk_labels(&self) -> BTreeSet<&str> {
        let checks = self.checks.iter();
        checks
            .filter_map(|check| check.inherited.as_deref())
            .collect()
    }
}
