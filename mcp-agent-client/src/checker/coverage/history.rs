//! The calls that one revision has made, and the selection of those that another one repeats.

use std::collections::HashSet;

use serde_json::Value;

use crate::json_schema::generate::{Mutation, ValuePool};

#[derive(Default)]
pub(crate) struct CallHistory {
    /// In the order in which they were sent.
    pub calls: Vec<RecordedCall>,
    pub pool: ValuePool,
    /// The values of `Revision::has_handshake` for which a revision has called every tool.
    pub covered_eras: HashSet<bool>,
}

/// A call with valid arguments.
#[derive(Clone)]
pub(crate) struct RecordedCall {
    pub tool: String,
    pub arguments: Value,
    pub is_read_only: bool,
    /// It is the tool's first success, or else its last attempt.
    pub is_first: bool,
    pub is_success: bool,
    /// The server rejected the request before it reached the tool.
    pub is_undispatched: bool,
    /// The response is a JSON-RPC error other than -32602, violates the `outputSchema`, or has a behavior defect.
    pub is_defective: bool,
    /// It involved content or messages whose rules differ between revisions.
    pub is_revision_dependent: bool,
    /// Equal for two responses to which the same rules give the same verdicts.
    pub signature: String,
}

/// A call whose arguments violate the tool's schema.
#[derive(Clone)]
pub(crate) struct InvalidCall {
    pub tool: String,
    pub arguments: Value,
    pub mutation: Mutation,
}

impl CallHistory {
    pub(crate) fn has_tool(&self, tool: &str) -> bool {
        self.calls.iter().any(|call| call.tool == tool)
    }

    /// Selects one call per signature and at most one per tool, except to repeat a defect. With
    /// `is_exhaustive`, it selects every read-only tool.
    pub(crate) fn select_repeats(
        &self,
        is_listed: impl Fn(&str) -> bool,
        is_exhaustive: bool,
    ) -> Vec<RecordedCall> {
        let mut calls = Vec::from_iter(self.calls.iter().filter(|call| is_listed(&call.tool)));
        calls.sort_by_key(|call| (!call.is_read_only, !call.is_first, !call.is_success));
        let (mut signatures, mut tools) = (HashSet::new(), HashSet::new());
        let mut has_control = false;
        calls.retain(|call| {
            let is_new = !signatures.contains(&call.signature);
            let is_selected = match (call.is_read_only, call.is_first) {
                // A tool that may write is repeated only as the control of an era that has no other.
                (false, is_first) => is_first && is_exhaustive && !has_control,
                (true, true) => is_new || is_exhaustive || call.is_revision_dependent,
                (true, false) => {
                    is_new && (call.is_defective || call.is_success && !tools.contains(&call.tool))
                }
            };
            if is_selected {
                has_control |= call.is_success || !call.is_read_only;
                signatures.insert(&call.signature);
                tools.insert(&call.tool);
            }
            is_selected
        });
        calls.into_iter().cloned().collect()
    }
}
