//! The result of applying a rule to a transcript, for server-side and client-side rules alike.

use serde::ser::{Serialize, SerializeStruct, Serializer};

use super::Rule;
use crate::Revision;

/// One way in which a peer violated a rule. Its text may come from the peer: escape it for display.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Finding {
    /// What the rule requires.
    pub expected: String,
    /// What the peer did.
    pub actual: String,
    /// The name of the tool that the finding concerns.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    /// The traffic that shows the violation.
    pub evidence: Evidence,
}

/// A truncated, redacted excerpt of one exchange. Either side may be empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Evidence {
    /// What the client sent.
    pub sent: String,
    /// What the client received.
    pub received: String,
}

/// A [`Finding`] with its rule and revision.
///
/// It serializes as `rule` (the id), `level`, `revision`, `clause`, `expected`, `actual`, `fix` and
/// `spec`. The evidence is omitted, because a violation is exported next to its exchange.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Violation {
    /// The violated rule.
    pub rule: &'static Rule,
    /// The revision of the exchange.
    pub revision: Revision,
    /// The expected and the actual behavior.
    pub finding: Finding,
}

impl Finding {
    /// Creates a finding with empty evidence.
    pub fn new(expected: impl Into<String>, actual: impl Into<String>) -> Self {
        Self {
            expected: expected.into(),
            actual: actual.into(),
            tool: None,
            evidence: Evidence::default(),
        }
    }
}

impl Violation {
    /// Creates a violation of `rule`, which should apply to `revision`.
    pub fn new(rule: &'static Rule, revision: Revision, finding: Finding) -> Self {
        Self {
            rule,
            revision,
            finding,
        }
    }
}

impl Serialize for Violation {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut members = serializer.serialize_struct("Violation", 8)?;
        members.serialize_field("rule", self.rule.id)?;
        members.serialize_field("level", &self.rule.get_level(self.revision))?;
        members.serialize_field("revision", &self.revision)?;
        members.serialize_field("clause", self.rule.clause)?;
        members.serialize_field("expected", &self.finding.expected)?;
        members.serialize_field("actual", &self.finding.actual)?;
        members.serialize_field("fix", self.rule.fix)?;
        members.serialize_field("spec", &self.rule.get_spec_url(self.revision))?;
        members.end()
    }
}
