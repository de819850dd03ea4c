use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Host, HostSource};
use crate::{Revision, Transport};

const REVISION_COUNT: usize = Revision::ALL.len();

/// A requirement that can be observed in protocol messages.
///
/// A new rule applies to every revision and transport; the builder methods restrict it.
#[derive(Debug)]
pub struct Rule {
    /// A stable identifier, `section/name`. Baselines store it, so it never changes.
    pub id: &'static str,
    /// A summary of the requirement.
    pub clause: &'static str,
    /// How to correct a violation.
    pub fix: &'static str,
    /// The transports that the rule applies to.
    pub transports: &'static [Transport],
    /// The evidence that hosts reject a violation. Empty for a rule of the specification.
    pub sources: &'static [HostSource],
    levels: [Option<Level>; REVISION_COUNT],
    spec_locations: [&'static str; REVISION_COUNT],
}

/// The requirement level of a rule.
#[non_exhaustive]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// An absolute requirement.
    Must,
    /// A recommendation.
    Should,
    /// Not required by the specification, but known hosts reject a violation.
    Compat,
    /// A defect in a tool that breaks no clause.
    Behavior,
}

/// A server requirement that has no check.
#[derive(Debug)]
#[non_exhaustive]
pub struct UnobservableClause {
    /// The rule id section that the clause belongs to.
    pub section: &'static str,
    /// A summary of the requirement.
    pub clause: &'static str,
    /// The reason that a client cannot verify the clause, or cannot do so safely.
    pub reason: &'static str,
    /// The clause's location in the latest revision, in the format of [`Rule::spec`].
    pub spec: &'static str,
}

impl Rule {
    /// Creates a rule at [`Level::Must`].
    pub const fn must(id: &'static str) -> Self {
        Self::new(id, Level::Must)
    }

    /// Creates a rule at [`Level::Should`].
    pub const fn should(id: &'static str) -> Self {
        Self::new(id, Level::Should)
    }

    /// Creates a rule at [`Level::Compat`].
    pub const fn compat(id: &'static str) -> Self {
        Self::new(id, Level::Compat)
    }

    /// Creates a rule at [`Level::Behavior`].
    pub const fn behavior(id: &'static str) -> Self {
        Self::new(id, Level::Behavior)
    }

    /// Restricts the rule to `first` and later revisions.
    pub const fn since(mut self, first: Revision) -> Self {
        fill_from(self.levels.split_at_mut(first as usize).0, 0, None);
        self
    }

    /// Restricts the rule to `last` and earlier revisions.
    pub const fn until(mut self, last: Revision) -> Self {
        fill_from(&mut self.levels, last as usize + 1, None);
        self
    }

    /// Restricts the rule to `revision`.
    pub const fn only(self, revision: Revision) -> Self {
        self.since(revision).until(revision)
    }

    /// Sets the level for `first` and later revisions. Call it before [`Rule::until`].
    pub const fn level_since(mut self, first: Revision, level: Level) -> Self {
        fill_from(&mut self.levels, first as usize, Some(level));
        self
    }

    /// Restricts the rule to `transports`.
    pub const fn over(self, transports: &'static [Transport]) -> Self {
        Self { transports, ..self }
    }

    /// Sets the clause's location: `server/tools#anchor` (relative to the checked revision),
    /// `/2024-11-05/basic/transports` (in a fixed revision), or an absolute URL.
    pub const fn spec(mut self, location: &'static str) -> Self {
        self.spec_locations = [location; REVISION_COUNT];
        self
    }

    /// Sets the clause's location for `first` and later revisions.
    pub const fn spec_since(mut self, first: Revision, location: &'static str) -> Self {
        fill_from(&mut self.spec_locations, first as usize, location);
        self
    }

    /// Sets the evidence that hosts reject a violation, and links the rule to its first element.
    pub const fn sources(self, sources: &'static [HostSource]) -> Self {
        Self { sources, ..self }.spec(sources[0].url)
    }

    /// Sets the summary of the requirement.
    pub const fn clause(self, clause: &'static str) -> Self {
        Self { clause, ..self }
    }

    /// Sets the instructions for correcting a violation.
    pub const fn fix(self, fix: &'static str) -> Self {
        Self { fix, ..self }
    }

    /// Returns the part of the id before the slash.
    pub fn get_section(&self) -> &'static str {
        self.id.split('/').next().unwrap_or(self.id)
    }

    /// Returns the level in `revision`, or `None` if the rule does not apply to it.
    pub fn get_level(&self, revision: Revision) -> Option<Level> {
        self.levels[revision as usize]
    }

    /// Returns the revisions that the rule applies to, oldest first.
    pub fn list_revisions(&self) -> impl DoubleEndedIterator<Item = Revision> + '_ {
        let revisions = Revision::ALL.into_iter();
        revisions.filter(|revision| self.get_level(*revision).is_some())
    }

    /// Whether the rule applies to `revision` over `transport`.
    pub fn is_applicable(&self, revision: Revision, transport: Transport) -> bool {
        self.get_level(revision).is_some() && self.transports.contains(&transport)
    }

    /// Whether the rule matters to one of `hosts`. A rule of the specification matters to all.
    pub fn is_relevant_to(&self, hosts: &[Host]) -> bool {
        self.sources.is_empty() || (self.sources.iter()).any(|source| source.is_selected_by(hosts))
    }

    /// Returns the URL of the clause in `revision`, which is empty if the rule has no location.
    pub fn get_spec_url(&self, revision: Revision) -> String {
        resolve_spec_url(self.spec_locations[revision as usize], revision)
    }

    const fn new(id: &'static str, level: Level) -> Self {
        Self {
            id,
            clause: "",
            fix: "",
            transports: &[Transport::Stdio, Transport::Http, Transport::Sse],
            sources: &[],
            levels: [Some(level); REVISION_COUNT],
            spec_locations: [""; REVISION_COUNT],
        }
    }
}

impl PartialEq for Rule {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Eq for Rule {}

impl UnobservableClause {
    pub(super) const fn new(section: &'static str, spec: &'static str) -> Self {
        Self {
            section,
            clause: "",
            reason: "",
            spec,
        }
    }

    pub(super) const fn clause(self, clause: &'static str) -> Self {
        Self { clause, ..self }
    }

    pub(super) const fn reason(self, reason: &'static str) -> Self {
        Self { reason, ..self }
    }

    /// Returns the URL of the clause.
    pub fn get_spec_url(&self) -> String {
        resolve_spec_url(self.spec, Revision::LATEST)
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Must => "MUST",
            Self::Should => "SHOULD",
            Self::Compat => "COMPAT",
            Self::Behavior => "BEHAVIOR",
        })
    }
}

fn resolve_spec_url(location: &str, revision: Revision) -> String {
    if location.is_empty() || location.starts_with("https://") {
        return location.to_owned();
    }
    let pinned_url = location.strip_prefix('/').and_then(|path| {
        let (name, page) = path.split_once('/')?;
        Some(Revision::from_name(name)?.format_spec_url(page))
    });
    pinned_url.unwrap_or_else(|| revision.format_spec_url(location))
}

/// Sets `slots[index..]` to `value`. `slice::fill` is not `const`.
const fn fill_from<T: Copy>(slots: &mut [T], mut index: usize, value: T) {
    while index < slots.len() {
        slots[index] = value;
        index += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Revision::*;

    #[test]
    fn level_and_spec_url_depend_on_revision() {
        let rule = Rule::should("a/b")
            .since(V2025_03_26)
            .level_since(V2025_06_18, Level::Must)
            .until(V2025_11_25)
            .spec("old#x")
            .spec_since(V2025_11_25, "new#x");
        let (should, must) = (Some(Level::Should), Some(Level::Must));
        let levels = Revision::ALL.map(|revision| rule.get_level(revision));
        assert_eq!(levels, [None, should, must, must, None]);
        assert!(
            rule.get_spec_url(V2025_06_18)
                .ends_with("/2025-06-18/old#x")
        );
        assert!(
            rule.get_spec_url(V2025_11_25)
                .ends_with("/2025-11-25/new#x")
        );
    }
}
