//! Compares two schemas by the values that they accept.
//!
//! `walk` locates and describes the differences, `solver` proves each one harmless or finds a
//! document that it affects, and `witness` confirms that document with the validator.

mod formula;
mod node;
mod rename;
mod solver;
#[cfg(test)]
mod tests;
mod walk;
mod witness;

use serde::Serialize;
use serde_json::Value;

use self::node::Document;
pub(crate) use self::rename::find_renamed;
use self::walk::Walker;
use super::{MAX_CHAIN_LENGTH, is_too_deep};

/// The step limit of one comparison.
const MAX_SCHEMA_STEPS: usize = 2_000_000;
const INITIAL_SHARED_STEPS: usize = 4 * MAX_SCHEMA_STEPS;
/// Each comparison adds this to the shared budget, so that an ordinary one is always decided.
const STEPS_PER_SCHEMA: usize = 50_000;

/// Which party produces the values that a schema describes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Direction {
    /// The caller, so the new schema may accept more values.
    Input,
    /// The server, so the new schema may accept fewer values.
    Output,
}

/// The effect of a change on existing callers, most severe first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ChangeKind {
    /// A caller that worked can fail.
    Breaking,
    /// Every call remains valid, but a model or a host may behave differently.
    Risky,
    /// Neither proved compatible nor shown to be breaking.
    Undecided,
    /// Proved not to affect existing callers.
    Compatible,
}

/// One difference between two schemas.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct SchemaChange {
    pub(crate) kind: ChangeKind,
    /// The location in the described value, as JSONPath.
    pub(crate) path: String,
    pub(crate) message: String,
    /// A document that one schema accepts and the other rejects. Every breaking change has one,
    /// except the removal of a property that accepts any value under both schemas. A risky change
    /// has one only if it is an additional property in a result.
    pub(crate) witness: Option<Value>,
}

impl SchemaChange {
    fn new(kind: ChangeKind, path: String, message: &str) -> Self {
        Self {
            kind,
            path,
            message: message.to_owned(),
            witness: None,
        }
    }
}

/// Compares the schemas of one catalog within a shared step budget, so that many pathological
/// schemas do not each use the limit of one comparison.
pub(crate) struct SchemaComparator {
    remaining_steps: usize,
}

impl Default for SchemaComparator {
    fn default() -> Self {
        Self {
            remaining_steps: INITIAL_SHARED_STEPS,
        }
    }
}

impl SchemaComparator {
    /// Lists the differences in meaning between `old` and `new`, most severe first.
    pub(crate) fn compare_schemas(
        &mut self,
        old: &Value,
        new: &Value,
        direction: Direction,
    ) -> Vec<SchemaChange> {
        if old == new {
            return Vec::new();
        }
        if is_too_deep(old) || is_too_deep(new) {
            let message = format!(
                "the schema changed, and has a cycle or a chain of more than {MAX_CHAIN_LENGTH} references and combinators"
            );
            return vec![SchemaChange::new(
                ChangeKind::Undecided,
                "$".to_owned(),
                &message,
            )];
        }
        self.remaining_steps += STEPS_PER_SCHEMA;
        let max_steps = self.remaining_steps.min(MAX_SCHEMA_STEPS);
        let documents = [old, new].map(Document::new);
        let mut walker = Walker::new(&documents, direction, max_steps);
        let changes = walker.list_changes();
        self.remaining_steps -= walker.get_step_count().min(max_steps);
        changes
    }
}
