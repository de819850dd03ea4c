//! The result model that every output format renders.

use serde::{Serialize, Serializer};
use shared_protocol::conformance::{Level, Rule, finding::Finding};
use shared_protocol::{Revision, Transport};

use super::{CatalogSize, Change, Coverage};
use crate::Hint;

/// The results for one target. Strings may come from the target, so escape them before display.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The format version, [`Report::VERSION`].
    pub version: u32,
    /// The kind of run, which selects the title and the baseline entries that apply.
    #[serde(skip)]
    pub kind: ReportKind,
    /// The URL or command line, with secrets redacted.
    pub target: String,
    /// The transport, if one was detected.
    pub transport: Option<Transport>,
    /// The name and version that the target reported.
    pub server: Option<Identity>,
    /// The revisions that were checked, oldest first.
    pub revisions: Vec<Revision>,
    /// Revisions whose run ended early because the target failed or a limit was reached. A finding
    /// that is absent from one of them may still exist.
    #[serde(skip)]
    pub incomplete_revisions: Vec<Revision>,
    /// Set when no request after the handshake succeeded, in any revision.
    #[serde(skip)]
    pub all_requests_failed: bool,
    /// Whether inherited violations count toward the verdict. The default is `false`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub include_inherited: bool,
    /// Set when connecting, starting the process or authenticating failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<RunError>,
    /// Notes on sampling and on omitted checks.
    pub notes: Vec<String>,
    /// The duration of the run, in milliseconds.
    pub duration_ms: u64,
    /// The calls of each tool, if the target listed its tools.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub coverage: Option<Coverage>,
    /// The size of the tool definitions, if the target listed its tools.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub catalog: Option<CatalogSize>,
    /// The differences between two contracts, most severe first, if they were compared.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changes: Option<Vec<Change>>,
    /// One result per rule and revision, or several if they have a [`Check::subject`].
    pub checks: Vec<Check>,
}

/// The kind of run that produced a [`Report`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ReportKind {
    /// Conformance checks of a server or a client.
    #[default]
    Conformance,
    /// Generated tool calls. A subject is a tool's name.
    Fuzz,
    /// Test files. A subject identifies a test.
    Test,
    /// A comparison of two contracts. A subject is an item and a path in its definition.
    Diff,
}

/// The name and version that an implementation reports.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Identity {
    /// The implementation's name.
    pub name: String,
    /// The implementation's version.
    pub version: String,
}

/// The error that prevented a target from being checked.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct RunError {
    /// The error message.
    pub message: String,
    /// A suggested fix, serialized as its text.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[serde(serialize_with = "serialize_hint")]
    pub hint: Option<Hint>,
}

/// The result of one rule in one revision.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Check {
    /// The rule's id.
    pub id: &'static str,
    /// The revision in which the rule was checked.
    pub revision: Revision,
    /// The rule's requirement level in `revision`.
    pub level: Level,
    /// The tool, test or item that the result is limited to. A rule can have several such results.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    /// Where the subject is defined or failed, as `FILE:LINE`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<String>,
    /// The verdict.
    pub status: Status,
    /// The SDK and its version range, if the SDK causes the violation and no setting avoids it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inherited: Option<String>,
    /// The requirement, in one sentence.
    pub clause: &'static str,
    /// The URL of the clause in the specification. Empty if the rule has no clause there.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub spec: String,
    /// How to fix a violation.
    pub fix: &'static str,
    /// The skip reason.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The total number of violations.
    pub occurrences: usize,
    /// The first few distinct violations.
    pub findings: Vec<Finding>,
    /// The sorted names of the tools that the violations concern, including those beyond `findings`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<String>,
}

/// The verdict of a [`Check`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Status {
    /// The rule was exercised and never violated.
    Pass,
    /// A MUST was violated.
    Fail,
    /// A SHOULD was violated, or known hosts reject the behavior.
    Warn,
    /// The rule was not exercised.
    Skip,
}

impl Report {
    /// The version of the JSON format.
    pub const VERSION: u32 = 1;

    /// Creates an empty report for `target`.
    pub fn new(target: String) -> Self {
        Self {
            version: Self::VERSION,
            kind: ReportKind::default(),
            target,
            transport: None,
            server: None,
            revisions: Vec::new(),
            incomplete_revisions: Vec::new(),
            all_requests_failed: false,
            include_inherited: false,
            error: None,
            notes: Vec::new(),
            duration_ms: 0,
            coverage: None,
            catalog: None,
            changes: None,
            checks: Vec::new(),
        }
    }

    /// Returns the number of checks with `status`.
    pub fn count_checks(&self, status: Status) -> usize {
        let checks = self.checks.iter();
        checks.filter(|check| check.status == status).count()
    }

    /// Whether at least one check ran, none failed, and each required tool had a successful call.
    /// With `strict`, a warning is a failure. An inherited violation counts only if
    /// [`Report::include_inherited`] is set.
    pub fn has_passed(&self, strict: bool) -> bool {
        let is_failure = |check: &Check| {
            (check.status == Status::Fail || (strict && check.status == Status::Warn))
                && !self.is_exempt(check)
        };
        let mut unmet = (self.coverage.iter()).flat_map(Coverage::list_unmet_requirements);
        self.error.is_none()
            && !self.all_requests_failed
            && self.count_checks(Status::Skip) < self.checks.len()
            && unmet.next().is_none()
            && !self.checks.iter().any(is_failure)
    }

    /// Whether `check` is an inherited violation that does not count toward the verdict.
    pub(super) fn is_exempt(&self, check: &Check) -> bool {
        check.is_violation() && check.inherited.is_some() && !self.include_inherited
    }
}

impl ReportKind {
    pub(super) fn get_title(self) -> &'static str {
        match self {
            Self::Conformance => "MCP conformance report",
            Self::Fuzz => "MCP fuzzing report",
            Self::Test => "MCP test report",
            Self::Diff => "MCP contract changes",
        }
    }
}

impl RunError {
    /// Creates an error from its `message` and an optional suggested fix.
    pub fn new(message: impl Into<String>, hint: Option<Hint>) -> Self {
        let message = message.into();
        Self { message, hint }
    }
}

impl Check {
    /// Creates a result with no findings. Returns `None` if `rule` does not apply to `revision`.
    pub fn new(rule: &Rule, revision: Revision, status: Status) -> Option<Self> {
        Some(Self {
            id: rule.id,
            revision,
            level: rule.get_level(revision)?,
            subject: None,
            location: None,
            status,
            inherited: None,
            clause: rule.clause,
            spec: rule.get_spec_url(revision),
            fix: rule.fix,
            reason: None,
            occurrences: 0,
            findings: Vec::new(),
            tools: Vec::new(),
        })
    }

    /// Whether the status is `Fail` or `Warn`.
    pub fn is_violation(&self) -> bool {
        matches!(self.status, Status::Fail | Status::Warn)
    }
}

fn serialize_hint<S: Serializer>(hint: &Option<Hint>, serializer: S) -> Result<S::Ok, S::Error> {
    hint.as_ref().map(Hint::to_string).serialize(serializer)
}
