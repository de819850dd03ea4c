use std::fmt;

use serde::ser::{Serialize, SerializeStruct, Serializer};
use shared_protocol::Number;

use super::Step;

/// The final result of a task. It displays as the bare value, and serializes as
/// `{"result", "exact", "verified", "steps"}`.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Answer {
    /// The result.
    pub value: AnswerValue,
    /// Whether the value was compared with the exact value of the task.
    pub verified: bool,
    /// The tool calls, with the detail that [`StepDetail`](super::StepDetail) selects.
    pub steps: Vec<Step>,
}

/// The result of a task.
#[derive(Debug, Clone, PartialEq, serde::Serialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum AnswerValue {
    /// An exact or approximate number.
    Number(Number),
    /// The final text of a model that did not answer with a number.
    Text(String),
}

impl Answer {
    /// Returns the value if it is a number.
    pub fn as_number(&self) -> Option<&Number> {
        match &self.value {
            AnswerValue::Number(number) => Some(number),
            AnswerValue::Text(_) => None,
        }
    }
}

impl fmt::Display for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.value {
            AnswerValue::Number(number) => number.fmt(f),
            AnswerValue::Text(text) => f.write_str(text),
        }
    }
}

impl Serialize for Answer {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut answer = serializer.serialize_struct("Answer", 4)?;
        answer.serialize_field("result", &self.value)?;
        answer.serialize_field("exact", &self.as_number().and_then(Number::to_exact_string))?;
        answer.serialize_field("verified", &self.verified)?;
        answer.serialize_field("steps", &self.steps)?;
        answer.end()
    }
}
