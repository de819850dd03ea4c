//! Uses a server's error to choose other arguments.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::hints::SYNTHETIC_NAME;
use super::output::{GeneratedArguments, Leaf, Source};
use super::parts::Parts;
use super::prose::{extract_values, limit_text};
use super::role::Role;
use super::words::contains_term;

/// What the rejected calls of one tool have shown.
#[derive(Default)]
pub(crate) struct Feedback {
    /// By the JSON Pointer of the leaf.
    rejected_values: HashMap<String, Vec<Value>>,
    /// The values that errors proposed, by the JSON Pointer of the leaf.
    suggested_values: HashMap<String, Vec<String>>,
    /// The optional top-level properties to include.
    added_properties: HashSet<String>,
}

impl Feedback {
    /// Attributes `error` to the leaves whose value or name it mentions, or else to the least certain ones.
    pub(crate) fn record_rejection(
        &mut self,
        schema: &Value,
        arguments: &GeneratedArguments,
        error: &str,
    ) {
        let error = limit_text(error);
        let leaves = &arguments.leaves;
        let parts = Parts::new(schema, &[schema], 0);
        let absent = (parts.iter_properties().map(|(name, _)| name))
            .filter(|name| arguments.value.get(name).is_none());
        let quotes_value = |leaf: &Leaf| contains_term(error, &leaf.format_value());
        // One property at a time, because the error may list alternatives that exclude each other.
        if !leaves.iter().any(quotes_value)
            && let Some(name) = absent.into_iter().find(|name| contains_term(error, name))
        {
            self.added_properties.insert(name.clone());
            return;
        }
        let lowercase_error = error.to_lowercase();
        let has_name = |leaf: &Leaf| contains_term(&lowercase_error, &leaf.name.to_lowercase());
        let is_unconfirmed = |leaf: &Leaf| leaf.source <= Source::Described;
        let criteria: [&dyn Fn(&Leaf) -> bool; 4] =
            [&quotes_value, &has_name, &is_unconfirmed, &|_| true];
        let Some(is_suspect) = criteria
            .iter()
            .find(|criterion| leaves.iter().any(criterion))
        else {
            return;
        };
        // An error repeats the arguments and their names, which are not proposals.
        let mut suggestions = extract_values(error);
        suggestions.retain(|text| {
            let is_echo =
                |leaf: &Leaf| leaf.name == *text || contains_term(text, &leaf.format_value());
            !leaves.iter().any(is_echo)
        });
        for leaf in leaves.iter().filter(|leaf| is_suspect(leaf)) {
            let rejected = self
                .rejected_values
                .entry(leaf.pointer.clone())
                .or_default();
            rejected.push(leaf.value.clone());
            // Only a server that has itself offered `.` gets the absolute path of that directory.
            let base_directory = find_base_directory(error)
                .filter(|_| leaf.role == Role::Directory && rejected.contains(&".".into()));
            let values = base_directory
                .map(str::to_owned)
                .into_iter()
                .chain(suggestions.clone());
            self.suggested_values
                .insert(leaf.pointer.clone(), values.collect());
        }
    }

    pub(super) fn is_rejected(&self, pointer: &str, value: &Value) -> bool {
        (self.rejected_values.get(pointer)).is_some_and(|values| values.contains(value))
    }

    pub(super) fn get_suggestions(&self, pointer: &str) -> &[String] {
        self.suggested_values
            .get(pointer)
            .map_or(&[], Vec::as_slice)
    }

    pub(super) fn is_added(&self, name: &str) -> bool {
        self.added_properties.contains(name)
    }
}

/// Returns the directory against which `error` shows that the synthetic relative path was resolved.
fn find_base_directory(error: &str) -> Option<&str> {
    let (prefix, _) = error.split_once(&format!("/{SYNTHETIC_NAME}"))?;
    prefix.rsplit([' ', '\n', '\'', '"', '`']).next()
}
