use std::time::Duration;

use super::Consent;

/// The settings and limits of a [`Model`](super::Model).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ModelOptions {
    /// How the tools are offered to the model.
    pub tool_mode: ToolMode,
    /// Which tools the model may call.
    pub consent: Consent,
    /// Maximum number of model replies per task.
    pub max_turns: usize,
    /// Timeout per task, excluding the time spent in consent prompts.
    pub max_time: Duration,
    /// A longer tool result is truncated before it is sent to the model.
    pub max_result_bytes: usize,
    /// Maximum number of tokens per reply. Sent only if set, because some models reject it.
    pub max_tokens: Option<u32>,
    /// The sampling temperature. Sent only if set, because some models reject it.
    pub temperature: Option<f64>,
}

/// How the tools are offered to the model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum ToolMode {
    /// The catalog in the prompt, and one function: InvokeMCPTools.
    #[default]
    Wrapper,
    /// One function per tool.
    Native,
}

impl Default for ModelOptions {
    fn default() -> Self {
        Self {
            tool_mode: ToolMode::default(),
            consent: Consent::default(),
            max_turns: 25,
            max_time: Duration::from_secs(600),
            max_result_bytes: 32 << 10,
            max_tokens: None,
            temperature: None,
        }
    }
}
