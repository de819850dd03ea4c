//! The state of a run. The other modules add the methods of each phase to it.

use std::collections::HashSet;
use std::fmt::Display;

use rand::SeedableRng;
use rand::rngs::StdRng;
use shared_protocol::conformance::Rule;

use super::findings::PendingFinding;
use super::history::History;
use super::observer::Observer;
use super::tool::FuzzedTool;
use super::{FuzzOptions, FuzzProgress};
use crate::checker::Options;
use crate::checker::session::CheckedSession;
use crate::json_schema::generate::{Policy, ValuePool};

pub(super) struct Fuzzer<'a> {
    pub session: CheckedSession,
    pub options: &'a Options,
    pub fuzz_options: &'a FuzzOptions,
    pub random: StdRng,
    /// In the order in which they are called: readers first, and destructive tools last.
    pub tools: Vec<FuzzedTool>,
    pub pool: ValuePool,
    pub observers: Vec<Observer>,
    pub history: History,
    pub findings: Vec<PendingFinding>,
    /// The ids of the `behavior` rules that some call has exercised.
    pub exercised_rules: HashSet<&'static str>,
    pub call_count: usize,
    pub restart_count: usize,
    /// The part of the budget of all tools that is spent or not needed.
    pub finished_case_count: usize,
    /// Why no further request is sent.
    pub stop_reason: Option<String>,
    /// Set when a case was lost, so that the absence of a finding proves nothing.
    pub is_incomplete: bool,
}

impl<'a> Fuzzer<'a> {
    pub(super) fn new(
        session: CheckedSession,
        options: &'a Options,
        fuzz_options: &'a FuzzOptions,
    ) -> Self {
        Self {
            session,
            options,
            fuzz_options,
            random: StdRng::seed_from_u64(fuzz_options.seed),
            tools: Vec::new(),
            pool: ValuePool::new(Policy::Fuzz),
            observers: Vec::new(),
            history: History::default(),
            findings: Vec::new(),
            exercised_rules: HashSet::new(),
            call_count: 0,
            restart_count: 0,
            finished_case_count: 0,
            stop_reason: None,
            is_incomplete: false,
        }
    }

    /// Whether the tool at `index` may still be called.
    pub(super) fn is_active(&self, index: usize) -> bool {
        self.stop_reason.is_none() && !self.tools[index].is_stopped
    }

    /// Returns the indices of the active tools that read, or else of those that write.
    pub(super) fn list_active_tools(&self, is_reader: bool) -> Vec<usize> {
        let indices = 0..self.tools.len();
        indices
            .filter(|index| {
                self.is_active(*index) && self.tools[*index].claims_to_read() == is_reader
            })
            .collect()
    }

    pub(super) fn stop_tool(&mut self, index: usize, reason: impl Display) {
        if !std::mem::replace(&mut self.tools[index].is_stopped, true) {
            self.add_note(format_args!(
                "stopped calling {}: {reason}",
                self.tools[index].name
            ));
        }
    }

    /// Records that the tool at `index` violates its `readOnlyHint`, and stops calling it.
    pub(super) fn add_write_finding(&mut self, index: usize, finding: PendingFinding) {
        self.add_finding(finding);
        self.tools[index].has_written = true;
        self.stop_tool(index, "it changes the server's state");
    }

    pub(super) fn stop_run(&mut self, reason: impl Display) {
        self.is_incomplete = true;
        self.stop_reason.get_or_insert_with(|| reason.to_string());
    }

    pub(super) fn add_note(&self, text: impl Display) {
        self.session
            .context()
            .run_state()
            .diagnostics
            .add_note(text);
    }

    pub(super) fn mark_exercised(&mut self, rule: &Rule) {
        self.exercised_rules.insert(rule.id);
    }

    pub(super) fn report_progress(&self, tool: &str) {
        if let Some(callback) = &self.fuzz_options.progress {
            let total = self.tools.len() as f64 * self.fuzz_options.cases as f64;
            callback(FuzzProgress {
                tool,
                calls: self.call_count,
                findings: self.findings.len(),
                fraction: (self.finished_case_count as f64 / total.max(1.0)).min(1.0),
            });
        }
    }
}
