//! The values that each position in a tool's arguments can take, for generating many calls.
//!
//! A schema is flattened into slots once. A case is then the working arguments with a few slots
//! changed, which costs no more than a clone. The caller validates each case.

mod build;
mod cases;
mod domain;
mod edges;
mod random;
mod shrink;
#[cfg(test)]
mod tests;

use serde_json::Value;

pub(crate) use self::cases::{DeclaredCase, InvalidCase};
use self::domain::ScalarDomain;

/// The slots of one tool. Each of their values is safe to send to it.
#[derive(Default)]
pub(crate) struct ArgumentSpace {
    /// A parent precedes its children.
    slots: Vec<Slot>,
}

/// One position in the arguments, within one branch of each union.
struct Slot {
    path: Vec<PathStep>,
    /// The JSON Pointer of `path`.
    pointer: String,
    /// The structural choices come first.
    choices: Vec<Choice>,
    /// Values that are likely to violate the schema.
    invalid_values: Vec<Value>,
    is_required: bool,
    scalar: Option<ScalarDomain>,
}

#[derive(Clone)]
struct PathStep {
    /// A member's name, or `None` for the first item of an array.
    name: Option<String>,
    /// The object or array to step into, if the arguments have none or have another branch.
    container: Value,
    is_branch: bool,
}

#[derive(Clone, PartialEq)]
struct Choice {
    /// `None` omits the member.
    value: Option<Value>,
    kind: ChoiceKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum ChoiceKind {
    Default,
    Example,
    /// Likely to select another code path: an `enum` value, null, an empty value or a bound.
    Structural,
    /// Likely to be accepted, such as an id from a result.
    Known,
    Edge,
}

impl Slot {
    /// Sets or removes the value at this slot. It creates the containers that `arguments` lacks.
    fn assign_value(&self, arguments: &mut Value, value: Option<Value>) {
        let mut target = arguments;
        for (index, step) in self.path.iter().enumerate() {
            let is_usable = match &step.name {
                Some(_) => target.is_object(),
                None => target.get(0).is_some(),
            };
            if !is_usable || step.is_branch {
                target.clone_from(&step.container);
            }
            target = match (&step.name, target) {
                (Some(name), Value::Object(members)) => {
                    if value.is_none() && index + 1 == self.path.len() {
                        return drop(members.shift_remove(name));
                    }
                    members.entry(name).or_insert(Value::Null)
                }
                (None, Value::Array(items)) if !items.is_empty() => &mut items[0],
                _ => return,
            };
        }
        *target = value.unwrap_or_default();
    }

    fn build_variant(&self, base: &Value, value: Option<Value>) -> Value {
        let mut arguments = base.clone();
        self.assign_value(&mut arguments, value);
        arguments
    }

    fn has_choice(&self, value: Option<&Value>) -> bool {
        (self.choices.iter()).any(|choice| choice.value.as_ref() == value)
    }

    /// Returns the name of the nearest enclosing member.
    fn get_name(&self) -> &str {
        let mut names = self
            .path
            .iter()
            .rev()
            .filter_map(|step| step.name.as_deref());
        names.next().unwrap_or_default()
    }
}

/// Returns the JSON Pointer of the member `name` of the object at `parent`.
pub(crate) fn append_pointer(parent: &str, name: &str) -> String {
    format!("{parent}/{}", name.replace('~', "~0").replace('/', "~1"))
}
