//! The requests that reproduce a finding.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use shared_protocol::redact::{MASK, Redactor};

/// A sequence of requests whose last response violates a rule, starting from the server's initial state.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Reproduction {
    /// The rule's id.
    pub rule: String,
    /// The requests, in order.
    pub steps: Vec<Step>,
    /// For a rule about state, the path that differs between the last response and the previous
    /// response to the same request. For `behavior/declared-value`, the path of the argument.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
}

/// One request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "a step with `call` and `arguments`, or with `read`"
)]
#[non_exhaustive]
pub enum Step {
    /// `tools/call`.
    Call {
        /// The tool's name.
        call: String,
        /// The arguments.
        arguments: Value,
        /// The id of the entity that the call created.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        returns: Option<ReturnedId>,
    },
    /// `resources/read`.
    Read {
        /// The resource's URI.
        read: String,
    },
}

/// An id that later steps use. A replay substitutes the id that the server returns then.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ReturnedId {
    /// The JSON Pointer of the id in `structuredContent`, or else in the JSON of the first text.
    pub path: String,
    /// The id in the original run.
    pub value: Value,
}

impl Step {
    pub(super) fn from_call(tool: &str, arguments: Value) -> Self {
        Self::Call {
            call: tool.to_owned(),
            arguments,
            returns: None,
        }
    }

    /// Returns the tool's name, if the step is a call.
    pub fn get_tool(&self) -> Option<&str> {
        match self {
            Self::Call { call, .. } => Some(call),
            Self::Read { .. } => None,
        }
    }

    pub(crate) fn get_arguments(&self) -> &Value {
        match self {
            Self::Call { arguments, .. } => arguments,
            Self::Read { .. } => &Value::Null,
        }
    }

    pub(super) fn get_returned_id(&self) -> Option<&ReturnedId> {
        match self {
            Self::Call { returns, .. } => returns.as_ref(),
            Self::Read { .. } => None,
        }
    }

    /// Whether `value` occurs anywhere in the arguments.
    pub(super) fn has_argument(&self, value: &Value) -> bool {
        fn contains(tree: &Value, value: &Value) -> bool {
            tree == value
                || crate::checker::json::iter_children(tree).any(|child| contains(child, value))
        }
        contains(self.get_arguments(), value)
    }

    /// Replaces each scalar in the arguments for which `replace` returns a value. It receives the scalar's JSON Pointer.
    pub(crate) fn replace_arguments(&mut self, replace: &impl Fn(&str, &Value) -> Option<Value>) {
        fn visit(
            tree: &mut Value,
            pointer: &str,
            replace: &impl Fn(&str, &Value) -> Option<Value>,
        ) {
            use crate::json_schema::generate::append_pointer;
            match tree {
                Value::Object(members) => (members.iter_mut()).for_each(|(name, member)| {
                    visit(member, &append_pointer(pointer, name), replace)
                }),
                Value::Array(items) => (items.iter_mut().enumerate())
                    .for_each(|(index, item)| visit(item, &format!("{pointer}/{index}"), replace)),
                _ if let Some(value) = replace(pointer, tree) => *tree = value,
                _ => {}
            }
        }
        if let Self::Call { arguments, .. } = self {
            visit(arguments, "", replace);
        }
    }
}

impl std::fmt::Display for Step {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Call {
                call, arguments, ..
            } => write!(f, "call {call} {arguments}"),
            Self::Read { read } => write!(f, "read {read}"),
        }
    }
}

impl Reproduction {
    /// Masks each argument that contains a secret, and drops the ids that no later step uses.
    pub(super) fn prepare_for_report(&mut self, redactor: &Redactor) {
        let mask_secret = |_: &str, value: &Value| {
            let text = value
                .as_str()
                .map_or_else(|| value.to_string(), str::to_owned);
            (redactor.redact(&text) != text).then(|| MASK.into())
        };
        let mut rest = &mut self.steps[..];
        while let Some((step, later)) = rest.split_first_mut() {
            step.replace_arguments(&mask_secret);
            match step {
                Step::Call { returns, .. } => drop(returns.take_if(|id| {
                    mask_secret("", &id.value).is_some()
                        || !later.iter().any(|other| other.has_argument(&id.value))
                })),
                Step::Read { read } => *read = redactor.redact(read),
            }
            rest = later;
        }
    }
}
