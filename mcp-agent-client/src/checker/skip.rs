//! The reason for which a probe stops early.

use std::fmt::Display;

use shared_protocol::conformance::Rule;

/// The skip reason of a rule that needs a tool call, when no tool may be called.
pub const NO_CALLABLE_TOOL_REASON: &str = "no tool declares `readOnlyHint` or is allowed by name";
/// The skip reason of a rule that needs a tool call, when `Options::no_calls` is set.
pub const CALLS_DISABLED_REASON: &str = "tool calls are disabled";
/// The skip reason of the `arithmetic` rules, unless `Options::arithmetic` is set.
pub const ARITHMETIC_DISABLED_REASON: &str = "the arithmetic checks are not enabled";

/// The skip reason of a `behavior` rule that the few calls of a check do not exercise.
pub const NEEDS_FUZZING_REASON: &str =
    "not exercised: the rule needs more calls than a check makes";

/// `Err` skips those of the probe's rules that have no verdict yet.
pub(super) type ProbeResult = Result<(), Skip>;

/// The skip reason for an authorization server on another origin, without [`follow_issuer`](super::Options::follow_issuer).
pub const OTHER_ORIGIN_ISSUER_REASON: &str = "the authorization server is on another origin";

/// A user-facing skip reason. If its cause is a violation, that has already been recorded.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct Skip(String);

impl Skip {
    pub(super) fn new(reason: impl Display) -> Self {
        Self(reason.to_string())
    }

    /// Creates the reason for a skip that the failure of `rule` causes.
    pub(super) fn from_failed_rule(rule: &Rule) -> Self {
        Self(format!("blocked by {}", rule.id))
    }
}

/// Skips with `reason` unless `condition` is true.
pub(super) fn require_that(condition: bool, reason: impl Display) -> ProbeResult {
    condition.ok_or_else(|| Skip::new(reason))
}
