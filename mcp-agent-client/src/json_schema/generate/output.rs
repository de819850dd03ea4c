//! Generated arguments, with the origin of each scalar.

use serde_json::Value;

use super::role::Role;

/// Arguments that satisfy their schema.
#[derive(Clone, Debug)]
pub(crate) struct GeneratedArguments {
    pub value: Value,
    /// The scalars in `value` that were not supplied.
    pub leaves: Vec<Leaf>,
}

/// One generated scalar.
#[derive(Clone, Debug)]
pub(crate) struct Leaf {
    pub(super) pointer: String,
    /// The name of the nearest enclosing property.
    pub(super) name: String,
    pub(super) value: Value,
    pub(super) source: Source,
    pub(super) role: Role,
}

/// The origin of a value, in ascending order of the confidence that the server accepts it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Source {
    /// Only satisfies the schema.
    Synthetic,
    /// Conventional for the format or the name.
    Typical,
    /// An example in the schema, a description or an error.
    Described,
    /// A `const`, `enum` or `default` value.
    Declared,
    /// In an earlier result.
    Observed,
}

impl Leaf {
    /// Whether it should denote an existing entity, and no result has supplied one.
    pub(crate) fn is_unresolved_reference(&self) -> bool {
        let is_reference = matches!(
            self.role,
            Role::Identifier | Role::File | Role::Directory | Role::Url
        );
        is_reference && self.source < Source::Declared
    }

    pub(super) fn format_value(&self) -> String {
        (self.value.as_str()).map_or_else(|| self.value.to_string(), str::to_owned)
    }
}
