//! Classifies the stop reason of a reply. Only a known normal reason can yield an answer.

use crate::text::truncate_text;

#[derive(Default, PartialEq)]
pub(in crate::agent::model) enum StopReason {
    #[default]
    Done,
    ToolCalls,
    /// The provider could not parse the model's call, and omitted it.
    MalformedCall,
    /// The provider suspended the turn, and expects another request.
    Paused,
    Length,
    /// The provider aborted the reply. A retry may succeed.
    Interrupted,
    Filtered,
    Refusal,
    /// An unknown or missing reason. Contains the member and its value, for the error message.
    Abnormal(String),
}

impl StopReason {
    /// Classifies a `finish_reason` or `stop_reason`. One table serves both, because gateways pass
    /// on the reason of the provider behind them.
    pub(super) fn from_reason(member: &str, reason: Option<&str>) -> Self {
        // Gemini adds a detail, as in `content_filter: SAFETY`.
        let name = reason.and_then(|reason| reason.split(':').next());
        match name.unwrap_or_default().to_ascii_lowercase().as_str() {
            // `eos` is Together's, `eos_token` Hugging Face's and `complete` Cohere's.
            "stop" | "end_turn" | "stop_sequence" | "eos" | "eos_token" | "complete" => Self::Done,
            "tool_calls" | "tool_call" | "tool_use" | "function_call" => Self::ToolCalls,
            "function_call_filter" | "malformed_function_call" => Self::MalformedCall,
            "pause_turn" => Self::Paused,
            "length"
            | "max_tokens"
            | "max_output_tokens"
            | "model_length"
            | "model_context_window_exceeded" => Self::Length,
            "abort" | "aborted" | "error" | "network_error" | "insufficient_system_resource" => {
                Self::Interrupted
            }
            "content_filter" | "content_filtered" | "guardrail_intervened" | "safety" => {
                Self::Filtered
            }
            "refusal" => Self::Refusal,
            // Both APIs reserve null for a reply that is still being generated.
            _ => Self::from_abnormal_value(member, reason),
        }
    }

    pub(super) fn from_abnormal_value(member: &str, value: Option<&str>) -> Self {
        Self::Abnormal(match value {
            Some(value) => format!("`{member}` is {:?}", truncate_text(value, 100)),
            None => format!("`{member}` is missing"),
        })
    }
}
