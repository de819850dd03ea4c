//! Which of a server's tools were called, and with what outcome.

use serde::Serialize;

/// The calls of each listed tool.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Coverage {
    /// One entry per tool, in the order of the server's list.
    pub tools: Vec<ToolCoverage>,
    /// Whether the list was read to its end, so that a tool that is absent does not exist.
    #[serde(skip)]
    pub is_complete: bool,
}

/// The calls of one tool, over all revisions.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct ToolCoverage {
    /// The tool's name.
    pub name: String,
    /// The number of `tools/call` requests.
    pub calls: usize,
    /// The number of calls that succeeded.
    pub successes: usize,
    /// Why the tool was not called, or never succeeded.
    pub reason: Option<String>,
    /// The category of `reason`.
    #[serde(skip)]
    pub gap: Option<CoverageGap>,
    /// Whether the run fails unless a call succeeds.
    #[serde(rename = "required", skip_serializing_if = "std::ops::Not::not")]
    pub is_required: bool,
}

/// Why no call of a tool succeeded. If the revisions differ, the greatest value is reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum CoverageGap {
    /// The entry is a required glob that matches no listed tool.
    NotListed,
    /// Tool calls are disabled.
    CallsDisabled,
    /// The tool does not declare `readOnlyHint`, and is not allowed by name.
    NotReadOnly,
    /// The tool is not in the sample.
    SampledOut,
    /// None of the selected checks calls the tool.
    NotSelected,
    /// A cause that no option removes.
    Other,
    /// No generated arguments are both valid and safe.
    NoValidArguments,
    /// The server returned an error.
    ToolError,
    /// The server did not respond within the timeout.
    TimedOut,
    /// The supplied arguments violate the tool's `inputSchema`.
    InvalidArguments,
}

impl Coverage {
    /// Returns the required tools for which no call succeeded.
    pub fn list_unmet_requirements(&self) -> impl Iterator<Item = &ToolCoverage> {
        (self.tools.iter()).filter(|tool| tool.is_required && tool.successes == 0)
    }
}
